-- What the assembler says of a kernel's speed becomes one warning, at the line of Lua.
local support = require "support"

-- The sums on line 7 need `count` registers at once.
local SPILLS = [[
local mw = require "moonwarp"
local function make(count)
  return mw.kernel(function(v, n)
    local t = {}
    for i = mw.unroll(1), count do t[i] = v[i + mw.thread_idx_x()] end
    for _ = 0, n do
      for i = mw.unroll(1), count do t[i] = t[i] * t[i % count + 1] + t[(i + 9) % count + 1] end
    end
    for i = mw.unroll(1), count do v[i + mw.thread_idx_x()] = t[i] end
  end, {name = "wide", max_registers = 24, checks = false})
end
local x, one = mw.zeros("f32", 128), {grid = 1, block = 1}
]]

local PRODUCTS = [=[
local mw = require "moonwarp"
local multiply = mw.cuda_function {name = "multiply", params = {"f32*"}, source = [[
__device__ void multiply(float *p) {
  float a = p[0], b = p[1], c = p[2], d = p[3];
  asm volatile("wgmma.fence.sync.aligned;");
  for (int i = 0; i < 2; i++, a *= p[9])
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, "
                 "1, 1, 1, 0, 0;" : "+f"(a), "+f"(b), "+f"(c), "+f"(d) : "l"(((long long *)p)[i]));
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
  p[0] = a + b + c + d;
}]]}
local grow = mw.cuda_function {name = "grow", params = {}, source = [[
__device__ void grow() { asm volatile("setmaxnreg.inc.sync.aligned.u32 232;"); }]]}
mw.kernel(function(v)
  if v[0] == 0 then return end
  grow()
  multiply(v)
end, {name = "product", arch = "sm_90a"}):launch({grid = 1, block = 128}, mw.zeros("f32", 16))
]=]

-- What a script warns of, and how many times.
local function warnings(source, options)
  local result = support.run_script(source, options)
  support.succeeds(result)
  return result.stderr, select(2, result.stderr:gsub("warning:", ""))
end

describe("the assembler's remarks", function()
  before_each(support.need_nvrtc)

  it("tell once of spills, at their line, and again from the cache", function()
    support.need_nvrtc_from(12, 4) -- for max_registers
    for _, use in ipairs {"k:cubin('sm_90', x, 1)", "k:info(one, x, 1)"} do
      for _ = 1, 2 do
        local script = SPILLS .. "local k = make(64)\n" .. use .. use
        local text, count = warnings(script, {device = "sim"})
        assert.are.equal(1, count, text)
        assert.matches("script.lua:7: kernel 'wide' runs out of registers.*%(%d%d%d+ bytes of " ..
          "stores and %d%d%d+ of loads in each thread%); raise max_registers", text)
      end
    end
  end)

  it("say nothing of a few spills, or of PTX", function()
    support.need_nvrtc_from(12, 4) -- for max_registers
    assert.are.equal("", (warnings(SPILLS .. [[
      local count = 18
      while make(count):info(one, x, 1).local_bytes == 0 do count = count + 2 end
      make(64):ptx("sm_90", x, 1)]], {device = "sim"})))
  end)

  support.each_device({"cuda"}, function()
    it("come with a launch, but not with one that mw.tune tries", function()
      support.need_nvrtc_from(12, 4) -- for max_registers
      local text = warnings(SPILLS .. "make(64):launch(one, x, 1)", {device = "cuda"})
      support.contains(text, "script.lua:7: kernel 'wide' runs out of registers")
      local tuning = "mw.tune(function() return make(64), one end, {space = {a = {1, 2}}}, x, 1)"
      assert.are.equal(0, select(2, warnings(SPILLS .. tuning, {device = "cuda"})))
    end)
  end)

  it("tell under --check of a serialised wgmma and an ignored setmaxnreg", function()
    support.need_nvrtc_from(12, 2) -- for the lines of calls
    local text, count = warnings(PRODUCTS, {flags = {"--check"}})
    assert.are.equal(1, count, text)
    support.contains(text,
      "script.lua:17: the wgmma instructions of kernel 'product' are serialised",
      "script.lua:16: the assembler ignores setmaxnreg in kernel 'product' (unable to determine " ..
      "register count at entry); give the kernel max_registers")
  end)

  it("blame the script's lines for tiles that are too large, and not those of the layer", function()
    support.need_nvrtc_from(12, 4) -- for max_registers
    local text, count = warnings([[
      local mw = require "moonwarp"
      local x = mw.zeros("f32", 128, 128)
      mw.kernel(function(m)
        local a, b = m:tile(64, 64, 0, 0):load(), m:tile(64, 64, 0, 1):load()
        m:tile(64, 64, 0, 0):store(a * b)
        m:tile(64, 64, 0, 1):store(a + b)
      end, {max_registers = 32}):cubin("sm_80", {grid = 1, block = 128}, x)]])
    assert.are.equal(1, count, text)
    assert.matches("script.lua:[456]: .* spills .* or use smaller tiles", text)
  end)

  it("stay out of its errors", function()
    local mw = require "moonwarp"
    local wrong = mw.cuda_function {name = "wrong", params = {"f32*"}, source = [[
      __device__ void wrong(float *p) { __shared__ volatile float s[1 << 20]; *p = s[(int)*p]; }]]}
    local kernel = mw.kernel(function(v) wrong(v) end)
    local message = support.raises(function() kernel:cubin("sm_80", mw.zeros("f32", 1)) end,
      "ptxas error", "too much shared")
    assert.is_nil(message:find("ptxas info"))
  end)
end)
