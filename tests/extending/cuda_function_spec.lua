local mw = require "moonwarp"
local support = require "support"

local ONE = {grid = 1, block = 1}

local SOURCE = [[
namespace mine {
__device__ unsigned high(unsigned a, unsigned b) {
  unsigned out;
  asm("mul.hi.u32 %0, %1, %2;" : "=r"(out) : "r"(a), "r"(b));
  return out;
}
}
__device__ void scale(float *x, int n, float by) { for (int i = 0; i < n; i++) x[i] *= by; }
]]

local high = mw.cuda_function {name = "mine::high", source = SOURCE, params = {"u32", "u32"},
  result = "u32", lua = function(a, b) return a * b >> 32 end}
local scale = mw.cuda_function {name = "scale", source = SOURCE, params = {"f32*", "i32", "f32"},
  lua = function(x, n, by) for i = 0, n - 1 do x[i] = x[i] * by end end}
local reverse = mw.cuda_function {name = "__brev", params = {"u32"}, result = "u32"}

describe("a CUDA C++ function", function()
  support.each_device(function(kind)
    it("takes converted numbers, and buffers, views and shared arrays as pointers", function()
      local n, m = mw.buffer("i64", {-1, 0}), mw.buffer("f32", {{1, 2}, {3, 4}})
      mw.kernel(function(numbers, rows)
        numbers[1] = high(numbers[0], numbers[0])
        local tile = mw.shared("f32", 1)
        tile[0] = 5
        scale(tile, 1, 2)
        scale(rows[1], 2, tile[0])
      end):launch(ONE, n, m)
      assert.equal(0xfffffffe, n[1])
      assert.same({{1, 2}, {30, 40}}, m:totable())
    end)

    it("may wait for other threads", function()
      local count = mw.cuda_function {name = "__syncthreads_count", params = {"i32"},
        result = "i32", lua = function(p) return mw.block_sum(p ~= 0 and 1 or 0) end}
      local out = mw.zeros("i32", 40)
      mw.kernel(function(x) x[mw.global_x()] = count(mw.global_x() % 4) end)
        :launch({grid = 1, block = 40}, out)
      assert.equal(("i4"):pack(30):rep(40), out:bytes())
    end)

    it("needs a Lua twin only where there is no CUDA", function()
      local x = mw.buffer("u32", {1})
      local function run()
        mw.kernel(function(b) b[0] = reverse(b[0]) end):launch(ONE, x)
        return x[0]
      end
      if kind == "sim" or kind == "cuda" then return assert.equal(1 << 31, run()) end
      support.raises(run, "cuda_function_spec.lua:", "'__brev' is CUDA C++", "'lua' function")
    end)

    it("refuses arguments that do not fit", function()
      local x = mw.zeros("i32", 1)
      support.raises(function() mw.kernel(function(b) b[0] = high(1) end):launch(ONE, x) end,
        "'mine::high' takes 2 arguments, not 1")
      support.raises(function() mw.kernel(function(b) scale(b, 1, 1) end):launch(ONE, x) end,
        "cuda_function_spec.lua:", "scale", "f32")
    end)
  end)

  support.each_device({"sim", "cuda"}, function()
    it("uses the toolkit's headers, and takes halves as floats or as their bits", function()
      local mix = mw.cuda_function {name = "mix", params = {"f16*", "f32"}, result = "f32",
        source = [[
          #include <cuda_fp16.h>
          __device__ float mix(unsigned short *h, float y) {
            return __half2float(__hadd(__ushort_as_half(h[0]), __float2half(y)));
          }]]}
      local x = mw.buffer("f16", {1.5})
      mw.kernel(function(b) b[0] = mix(b, 2) end):launch(ONE, x)
      assert.equal(3.5, x[0])
    end)

    it("is compiled anew when it is replaced", function()
      local answer
      local kernel, x = mw.kernel(function(b) b[0] = answer() end), mw.zeros("i32", 1)
      for n = 1, 2 do
        answer = mw.cuda_function {name = "answer", result = "i32",
          source = ("__device__ int answer() { return %d; }"):format(n)}
        collectgarbage()
        kernel:launch(ONE, x)
        assert.equal(n, x[0])
      end
    end)

    it("reports an error in its source with the line there", function()
      local broken = mw.cuda_function {name = "broken", source = "\n__device__ void broken() {z;}"}
      support.raises(function() mw.kernel(function() broken() end):launch(ONE) end,
        "broken.cu", "2", '"z"')
    end)
  end)

  it("makes a plan order the steps that pass it a buffer", function()
    local x, step = mw.zeros("f32", 1), mw.kernel(function(b) scale(b, 1, 2) end)
    local plan = mw.plan(function() for _ = 1, 2 do step:launch(ONE, x) end end)
    assert.same({{1, 2}}, plan:edges())
  end)

  it("runs its twin on the host, and prints its signature", function()
    assert.equal(0xfffffffe, high(-1, -1))
    assert.equal("cuda_function mine::high(u32, u32) -> u32", tostring(high))
    assert.equal("cuda_function scale(f32*, i32, f32)", tostring(scale))
    support.raises(function() high(1, "2") end, "argument 2 of mine::high must be a number")
    support.raises(mw.cuda_function {name = "f", result = "i32", lua = function() end},
      "must return a number")
  end)

  it("refuses a bad description", function()
    for cause, description in pairs {
      ["takes one table"] = "f",
      ["'name'"] = {},
      ["is not a C++ function's name"] = {name = "f(); g"},
      ["at most 1024 bytes"] = {name = ("f"):rep(1025)},
      ["'a::' is not"] = {name = "a::"},
      ["'source'"] = {name = "f", source = "a\0b"},
      ["must be a list"] = {name = "f", params = "f32"},
      ["float"] = {name = "f", params = {"float*"}},
      ["at most 16"] = {name = "f", params = {("f32"):rep(17):byte(1, 17)}},
      ["f31"] = {name = "f", result = "f31"},
      ["'lua' must be a function"] = {name = "f", lua = 1},
      ["result"] = {name = "f", results = "f32"},
    } do
      support.raises(function() mw.cuda_function(description) end, cause)
    end
  end)
end)

describe("f16 and bf16 reach a CUDA C++ function", function()
  local HALVES = [[
    #include <cuda_fp16.h>
    #include <cuda_bf16.h>
    __device__ __half by_reference(const __half &x, int n) { return x * __half(n); }
    __device__ unsigned short negate_bits(unsigned short x) { return x ^ 0x8000; }
    __device__ unsigned wide_bits(unsigned x) { return x; }
    __device__ float overloaded(float x) { return -1; }
    __device__ __half overloaded(__half x) { return x + x; }
    template <class T> __device__ T deduced(T x) { return x ^ 0x8000; }
    __device__ __nv_bfloat16 other_half(__nv_bfloat16 x) { return x + x; }
    __device__ __half second(const __half *x) { return x[1]; }
    __device__ unsigned short second_bits(unsigned short *x) { return x[1]; }
    __device__ float half_and_bits(__half a, unsigned b) { return (float)a + b; }
    __device__ float by_value(const float &x) { return x; }
    __device__ float by_value(int x) { return -1; }
    __device__ unsigned short by_bits(float x) { return 0; }
    __device__ unsigned short by_bits(unsigned short x) { return x; }
    __device__ void mixed(__half *x, unsigned short bits) { x[0] = __ushort_as_half(bits); }]]

  local function declare(name, result, ...)
    return mw.cuda_function {name = name, params = {...}, result = result, source = HALVES}
  end

  support.each_device({"sim", "cuda"}, function()
    it("as CUDA's own types, as floats, or as bits, whichever it takes", function()
      local fma, brain_fma = declare("__hfma", "f16", "f16", "f16", "f16"),
        declare("__hfma", "bf16", "bf16", "bf16", "bf16")
      local by_reference, mixed = declare("by_reference", "f16", "f16", "i32"),
        declare("mixed", nil, "f16*", "f16")
      local second, second_bits = declare("second", "f32", "f16*"),
        declare("second_bits", "f16", "f16*")
      local unary = {declare("wide_bits", "u32", "f16")}
      for n, name in ipairs {"negate_bits", "overloaded", "deduced", "other_half", "fabsf"} do
        unary[n + 1] = declare(name, "f16", "f16")
      end
      local x, out = mw.buffer("f16", {2, 3}), mw.zeros("f32", 11)
      mw.kernel(function()
        for n = mw.unroll(1), #unary do out[n - 1] = unary[n](x[0]) end
        out[6], out[7], out[8] = fma(x[0], x[1], 1), brain_fma(x[0], x[1], 1), by_reference(x[1], 5)
        out[9], out[10] = second(x), second_bits(x)
        mixed(x, 9)
      end):launch(ONE)
      assert.same({0x4000, -2, 4, -2, 4, 2, 7, 7, 15, 3, 3}, out:totable())
      assert.equal(9, x[0])
    end)

    it("each in its own way, and past overloads", function()
      local both, larger = declare("half_and_bits", "f32", "f16", "f16"),
        declare("max", "f16", "f16", "f16")
      local by_value, by_bits = declare("by_value", "f32", "f16"), declare("by_bits", "f16", "f16")
      local x, out = mw.buffer("f16", {2, -3}), mw.zeros("f32", 4)
      mw.kernel(function()
        out[0], out[1] = both(x[1], x[0]), larger(-x[0], x[1])
        out[2], out[3] = by_value(x[1]), by_bits(x[1])
      end):launch(ONE)
      assert.same({0x4000 - 3, -2, -3, -3}, out:totable())
    end)
  end)
end)
