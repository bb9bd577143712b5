-- Devices, and kernels as objects: options, arguments, variants and the code that they show.
local mw = require "moonwarp"
local support = require "support"
local raises = support.raises

describe("devices", function()
  it("are found by name, and listed", function()
    local cpu = mw.device("cpu")
    assert.are.same({"cpu", "cpu", 1024}, {cpu.name, cpu.kind, cpu.max_threads})
    assert.is_true(cpu.max_block == mw.block(1024, 1024, 64))
    assert.is_true(cpu.max_grid == mw.grid(2147483647, 65535, 65535))
    local listed, absent = mw.devices()
    local kinds = {}
    for _, device in ipairs(listed) do kinds[device.kind] = device end
    assert.is_true(rawequal(cpu, kinds.cpu))
    for _, kind in ipairs {"cuda", "cpu", "sim", "lua"} do
      assert.is_true((kinds[kind] == nil) ~= (absent[kind] == nil), kind)
    end
    for _, name in ipairs {"", "gpu", "cpu:0", "cuda:", "cuda:-1", "sim:1x"} do
      raises(function() mw.use(name) end, "kernel_spec.lua:", "unknown device")
    end
    raises(function() cpu:reset() end, "needs no reset")
  end)

  it("start from the environment, and one that is asked for is never swapped", function()
    local function start(name)
      return support.run_script("print(require('moonwarp').device().name)",
        {env = {MOONWARP_DEVICE = name, MOONWARP_DRIVER = "/nowhere/libcuda.so"}})
    end
    assert.are.equal("lua\n", support.succeeds(start("lua")))
    assert.are.equal("cpu\n", support.succeeds(start(false)))
    assert.are.equal(1, start("cuda").status)
    support.contains(start("cuda").stderr, "script.lua:1: cannot use cuda:0")
  end)
end)

describe("kernels", function()
  local shift = mw.kernel(function(to, from, by)
    for i = 0, #to - 1 do to[i] = from[i] + by end
  end, {name = "shift"})
  local one = mw.config {grid = 1, block = 1}

  support.each_device(function(kind)
    it("run right whatever an earlier launch let them assume", function()
      local a, b = mw.buffer("i64", {1, 2, 3, 4}), mw.zeros("i64", 4)
      shift:launch(one, b, a, 1)
      assert.are.same({2, 3, 4, 5}, b:totable())
      shift:launch(one, b, a, -(1 << 40))
      assert.are.equal(4 - (1 << 40), b[3])
      shift:launch(one, a:slice(1), a, 10)
      assert.are.same({1, 11, 21, 31}, a:totable())
    end)

    it("never take a new buffer, size or number for that of the last launch", function()
      local copy = mw.kernel(function(to, from, count)
        if mw.global_x() < count then to[mw.global_x()] = from[mw.global_x()] end
      end)
      local to, from = mw.zeros("i32", 4), mw.zeros("i32", 8)
      local function try(config, length, count)
        collectgarbage() -- so that the view may get the last one's address
        local view = from:slice(0, length)
        for _ = 1, 3 do copy:launch(config, to, view, count) end
        mw.sync()
      end
      local four, eight = mw.config {grid = 1, block = 4}, mw.config {grid = 1, block = 8}
      try(four, 4, 4)
      raises(function() try(four, 3, 4) end, "out of bounds for 'from'")
      for _, config in ipairs {four, eight} do
        for _ = 1, 3 do copy:launch(config, to, from, config == four and 5 or 4) end
        raises(function() copy:launch(eight, to, from, 5) mw.sync() end, "out of bounds for 'to'")
      end
    end)

    it("refuse another device's buffer, and arguments that are no use", function()
      local here = mw.zeros("i64", 4)
      local there = here:to(kind == "lua" and "cpu" or "lua")
      raises(function() shift:launch(one, here, there, 1) end, "kernel_spec.lua:",
        "argument 2 ('from') of kernel 'shift' is a buffer on " .. there.device.name,
        "the current device is " .. mw.device().name)
      raises(function() shift:launch(one, here, here) end, "takes 3 arguments, got 2")
      raises(function() shift:launch(one, here, io.stdout, 1) end, "argument 2", "is a userdata")
      raises(function() shift:launch(one, here, here, nil) end, "a nil value (local 'by')")
      raises(function() shift:launch(one, here, here, "1") end, "arithmetic on a string")
      raises(function() shift:launch(here, here, 1) end, "expected a launch config")
      raises(function() shift:launch(one, ("x"):rep(65):byte(1, -1)) end, "at most 64 arguments")
    end)

    it("print, and report a fault, even after they have been collected", function()
      local result = support.run_script([[
        local mw = require "moonwarp"
        local b, one = mw.buffer("i32", {5}), {grid = 1, block = 1}
        print(pcall(function()
          mw.kernel(function(x) print("has", x[0]); x[x[0] ] = 1 end):launch(one, b)
          collectgarbage()
          mw.sync()
        end))
        mw.sync()
        print(b[0])
      ]], {device = kind})
      assert.matches("^has\t5\nfalse\t%S*script.lua:4: index 5 out of bounds for 'x' of length 1 "
        .. "%(block 0,0,0 thread 0,0,0%)\n5\n$", support.succeeds(result))
    end)
  end)

  it("tell on sim the registers and occupancy that ptxas gives them on an H100", function()
    support.need_nvrtc()
    local ptxas, before = support.need_ptxas(), mw.device()
    finally(function() mw.use(before) end)
    mw.use("sim")
    local scatter = mw.kernel(function(x)
      local own, tile = mw.array("i32", 100), mw.shared("i32", 5000)
      for i = 0, 99 do own[i] = x[i] end
      tile[x[0]] = own[x[1]]
      mw.sync_threads()
      x[0] = tile[x[2]]
    end)
    local config, x = mw.config {grid = 1, block = 64, shared = 1000}, mw.zeros("i32", 100)
    local template = mw.module("template <class T> __global__ void set(T *x) { *x = 1; }")
    for kernel, blocks in pairs {[scatter] = 10, [template:kernel("set<int>")] = 32} do
      local info, ptx = kernel:info(config, x), support.temp_file("k.ptx", kernel:ptx(config, x))
      local said = support.exec({ptxas, "-v", "-arch=sm_90", ptx, "-o", ptx .. ".cubin"}).output
      local own = said:gsub("properties for %S*moonwarp_type_of.-registers", "")
      assert.are.same({own:match("(%d+) bytes stack frame.-Used (%d+) registers")},
        {tostring(info.local_bytes), tostring(info.registers)})
      assert.are.same({blocks, blocks / 32}, {info.blocks_per_multiprocessor, info.occupancy})
    end
  end)

  it("run with more kinds of launch than they keep code for", function()
    support.need_nvrtc()
    local count = mw.kernel(function(out) out[0] = #out end)
    local before = mw.device()
    finally(function() mw.use(before) end)
    for round = 0, 35 do
      mw.use(({[16] = "cpu", [17] = "lua"})[round % 18] or "sim:" .. round % 18)
      local out = mw.zeros("i32", round + 1)
      count:launch(one, out)
      assert.are.equal(round + 1, out[0])
    end
  end)

  it("launch without allocating", function()
    local a, b, literal = mw.zeros("i64", 4), mw.zeros("i64", 4), {grid = 1, block = 1}
    local function launch()
      shift:launch(one, b, a, 1)
      shift:launch(literal, b, a, 1)
    end
    collectgarbage("stop")
    finally(function() collectgarbage("restart") end)
    launch()
    local before = collectgarbage("count")
    for _ = 1, 100 do launch() end
    local after = collectgarbage("count")
    assert.are.equal(before, after)
  end)

  it("check their options", function()
    local function nothing() end
    raises(function() mw.kernel(nothing, {check = false}) end, "did you mean 'checks'")
    raises(function() mw.kernel(nothing, {exact = 1}) end, "'exact' must be true or false")
    raises(function() mw.kernel(nothing, {float = "f16"}) end, 'must be "f32" or "f64"')
    raises(function() mw.kernel(nothing, {name = "a\0b"}) end, "zero byte")
    raises(function() mw.kernel(print) end, "got a C function")
    raises(function() mw.kernel("__global__") end, "use mw.module")
    raises(function() shift(one) end, "not called but launched")
    assert.matches("^kernel_spec.lua:%d+$", mw.kernel(nothing).name)
    assert.are.equal("kernel shift", tostring(shift))
  end)

  it("show their CUDA C++, C, PTX and cubin with no GPU", function()
    local b = mw.zeros("i64", 4)
    support.contains(shift:source(b, b, 1), "__global__")
    assert.not_matches("__global__", shift:c_source(one, b, b, 1))
    assert.not_matches("__global__", shift:c_source(b, b, 1))
    raises(function() mw.kernel(function() mw.shared("u8", 1)[0] = 1 end):c_source() end,
      "must be given a block; pass a config")
    support.need_nvrtc()
    support.contains(shift:ptx("sm_90", b, b, 1), ".target sm_90", ".entry")
    assert.are.equal("\127ELF", shift:cubin("sm_90", b, b, 1):sub(1, 4))
    assert.are.equal(shift:ptx("sm_90", b, b, 1), shift:ptx(b, b, 1))
    raises(function() shift:ptx("sm_9", b, b, 1) end, "sm_9")
    raises(function() shift:cubin("compute_90", b, b, 1) end, "real architecture")
  end)
end)

describe("the kernel option max_registers", function()
  local function copy(x) x[0] = x[1] end

  it("reaches the PTX", function()
    support.need_nvrtc()
    local x = mw.zeros("f32", 2)
    assert.matches("%.maxnreg 40\n", mw.kernel(copy, {max_registers = 40}):ptx("sm_90", x))
    assert.is_nil(mw.kernel(copy):ptx("sm_90", x):find("maxnreg"))
  end)

  it("is a whole number in a GPU's range", function()
    for _, wrong in ipairs {0, 23, 256, 64.5, "64", true} do
      support.raises(function() mw.kernel(copy, {max_registers = wrong}) end, "from 24 to 255")
    end
  end)
end)
