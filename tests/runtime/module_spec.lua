-- Kernels in CUDA C++: signatures, variables, options, files, and their place in plans.
local mw = require "moonwarp"
local support = require "support"
local raises = support.raises

local source = [[
struct Pair { int *place; float value; };
__device__ int calls;
__constant__ float weights[3];
extern "C" __global__ void take(double *out, float f, int i, unsigned char c, bool b,
                                unsigned long long u) {
  out[0] = f, out[1] = i, out[2] = c, out[3] = b, out[4] = u;
}
__global__ void store(Pair pair) { *pair.place = pair.value; }
__global__ void gather(int *out, int *const *places) { *out = *places[0]; }
__global__ void wide(float4 *out) { *out = make_float4(1, 2, 3, 4); }
template <class T> __global__ void weigh(T *x) {
  x[threadIdx.x] *= weights[threadIdx.x];
  atomicAdd(&calls, 1);
}
]]

local one, three = mw.config {grid = 1, block = 1}, mw.config {grid = 1, block = 3}

describe("modules", function()
  support.each_device({"cpu", "sim", "cuda"}, function()
    local function load()
      support.need_nvrtc()
      return mw.module(source)
    end

    it("convert arguments by the signature", function()
      local take, out = load():kernel("take"), mw.zeros("f64", 5)
      take:launch(one, out, 2, -3.0, 255, true, -1)
      assert.are.same({2, -3, 255, 1, 2 ^ 64}, out:totable())
      take:launch(one, out, 2.5, mw.param(7), 0, false, 2 ^ 63)
      assert.are.same({2.5, 7, 0, 0, 2 ^ 63}, out:totable())
    end)

    it("refuse arguments that do not fit, by position", function()
      local module, out, floats = load(), mw.zeros("f64", 5), mw.zeros("f32", 8)
      local take = module:kernel("take")
      for message, args in pairs {
        ["argument 1 .*double%*.*f32%[8%]; it needs f64"] = {floats, 1, 1, 1, true, 1},
        ["argument 1 .*got 0"] = {0, 1, 1, 1, true, 1},
        ["argument 2 .*float.*got a buffer"] = {out, out, 1, 1, true, 1},
        ["argument 3 .*int.*1099511627776, which is out of its range"] =
          {out, 1, 1 << 40, 1, true, 1},
        ["argument 3 .*2.5, which is not whole"] = {out, 1, 2.5, 1, true, 1},
        ["argument 4 .*-1, which is out"] = {out, 1, 1, -1, true, 1},
        ["argument 5 .*bool.*got 1"] = {out, 1, 1, 1, 1, 1},
        ["argument 6 .*-1, which is out"] = {out, 1, 1, 1, true, -1.0},
        ["argument 6 .*is missing"] = {out, 1, 1, 1, true},
        ["argument 7 .*too many"] = {out, 1, 1, 1, true, 1, 1},
      } do
        assert.matches("module_spec.lua:%d+: " .. message,
          raises(function() take:launch(one, table.unpack(args)) end))
      end
      raises(function() module:kernel("wide"):launch(one, floats:slice(1)) end, "aligned to 16")
      raises(function() module:kernel("store"):launch(one, "short") end, "string of 16 bytes")
    end)

    it("share their variables between the host and every instance of a template", function()
      local module = load()
      local calls = module:global("calls", "i32")
      local x, y = mw.buffer("f32", {1, 1, 1}), mw.zeros("f64", 3)
      module:global("weights", "f32"):copy {2, 3, 4}
      module:kernel("weigh<float>"):launch(three, x)
      module:kernel("weigh<double>"):launch(three:with {stream = mw.stream()}, y:fill(0.5))
      raises(function() module:global("weights", "f64") end, "'weights'", "12 bytes")
      raises(function() module:global("absent", "i32") end, "absent")
      raises(function() module:kernel("absent") end, "absent")
      module = nil -- luacheck: ignore
      collectgarbage()
      assert.are.same({{6}, {2, 3, 4}, {1, 1.5, 2}}, {calls:totable(), x:totable(), y:totable()})
    end)

    it("are ordered in a plan by their variables, and against all if they take a struct", function()
      local module, x, y, cell = load(), mw.zeros("f32", 3), mw.zeros("f32", 3), mw.zeros("i32", 1)
      local weigh, store = module:kernel("weigh<float>"), module:kernel("store")
      local plan = mw.plan(function()
        module:global("weights", "f32"):fill(2)
        weigh:launch(three, x:fill(1))
        weigh:launch(three, y)
        cell:fill(1)
        store:launch(one, string.pack("i8fxxxx", cell.address, 9))
        x:slice(2):fill(0)
      end)
      collectgarbage()
      assert.are.same({{1, 3}, {2, 3}, {3, 4}, {4, 6}, {5, 6}, {6, 7}}, plan:edges())
      plan:run()
      assert.are.same({9, {2, 2, 0}}, {cell[0], x:totable()})
      store:launch(one:with {stream = mw.stream()}, string.pack("i8fxxxx", cell.address, 5))
      assert.are.equal(5, cell[0])
    end)

    it("keep alive, in a plan, the buffers that a struct or pointers may reach", function()
      local module, out = load(), mw.zeros("i32", 1)
      local plan = mw.plan(function()
        local cell = mw.empty("i32", 1)
        local address = cell.address
        module:kernel("store"):launch(one, string.pack("i8fxxxx", address, 9))
        cell:free()
        module:kernel("gather"):launch(one, out, mw.buffer("i64", {address}))
      end)
      collectgarbage()
      local other = mw.zeros("i32", 1)
      plan:run()
      assert.are.same({9, 0}, {out[0], other[0]})
      assert.are.same({{1, 2}, {2, 3}}, plan:edges())
    end)

    it("load from .cu and .ptx files, with defines and include folders", function()
      support.need_nvrtc()
      local header = support.temp_file("base.h", "#define BASE 100\n")
      local path = support.temp_file("sum.cu", [[
        #include <base.h>
        __global__ void sum(double *out) { *out = BASE + N + HALF + ON + EXTRA; }]])
      local kernel = mw.module_file(path, {defines = {N = 20, HALF = 0.5, ON = true},
        include = header:match("(.*)/"), options = {"-DEXTRA=2"}}):kernel("sum")
      local out, rows = mw.zeros("f64", 2), mw.zeros("f64", 2, 1)
      kernel:launch(one, out)
      local ptx = support.temp_file("sum.ptx", kernel:ptx("compute_75"))
      local loaded, module = pcall(mw.module_file, ptx)
      support.skip_unless(loaded or not module:find("PTX is too new"),
        "NVRTC is ahead of the driver")
      assert(loaded, module)
      module:kernel("sum"):launch(one, out:slice(1))
      assert.are.same({{123.5}, {123.5}}, rows:copy(out):totable())
    end)

    it("leave kernels with nothing in common unordered", function()
      support.need_nvrtc()
      local set = mw.module("__global__ void set(int *x) { *x = 1; }"):kernel("set")
      local b = mw.zeros("i32", 2, 1)
      assert.are.same({}, mw.plan(function()
        for row = 0, 1 do set:launch(one, b[row]) end
      end):edges())
    end)
  end)

  it("follow the current device, except to lua", function()
    support.need_nvrtc()
    local wide, before = mw.module(source):kernel("wide"), mw.device()
    finally(function() mw.use(before) end)
    mw.use("sim")
    local out = mw.zeros("f32", 4)
    wide:launch(one, out)
    assert.are.same({1, 2, 3, 4}, out:totable())
    assert.are.equal(source, wide:source())
    mw.use("lua")
    raises(function() wide:launch(one, out:to("lua")) end, "lua device cannot run CUDA C++")
  end)

  it("say what is wrong with a source, a file or an option", function()
    raises(function() mw.module(4) end, "source must be a string")
    raises(function() mw.module("", {define = {}}) end, "did you mean 'defines'")
    raises(function() mw.module("", {defines = {["A B"] = 1}}) end, "macro's name")
    raises(function() mw.module("", {options = {1}}) end, "each of 'options' must be a string")
    raises(function() mw.module_file("/nowhere/a.cu") end, "cannot open /nowhere/a.cu")
    raises(function() mw.module_file("a.txt") end, "must end in .cu")
    support.need_nvrtc()
    raises(function() mw.module("\n\nint x = ;", {name = "mine.cu"}) end, "mine.cu:3:")
    raises(function() mw.module("", {name = ("x"):rep(4097)}) end, "at most 4096 bytes, not 4097")
    mw.module("__global__ void k(int *x) { *x = 1; }", {name = ("x"):rep(4096)}):kernel("k")
  end)
end)
