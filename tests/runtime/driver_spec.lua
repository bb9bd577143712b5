-- What the runtime asks of a GPU's driver, seen through the stand-in: graphs, attributes, limits,
-- several GPUs, and a lost context.
local support = require "support"

local PRELUDE = [[local mw = require "moonwarp"
local add = mw.kernel(function(to, from, value)
  local i = mw.global_x()
  if i < #to then to[i] = from[i] + value end
end, {name = "add"})
local four = mw.config {grid = 1, block = 4}
]]

-- Returns what the script printed, and the driver's trace.
local function run(script, env)
  support.need_standin()
  env = env or {}
  env.MOONWARP_DRIVER, env.STANDIN_STRICT = support.standin, "1"
  local result = support.run_script(PRELUDE .. script, {device = "cuda", env = env})
  return support.succeeds(result), result.stderr
end

local function count(trace, call) return select(2, trace:gsub(call, "")) end

describe("on the stand-in driver", function()
  it("a plan is one graph, and a param updates only the nodes that use it", function()
    local printed, trace = run([[
      local a, step = mw.zeros("i32", 4), mw.param(1)
      local plan = mw.plan(function()
        add:launch(four, a, a, step)
        add:launch(four, a, a, 100)
      end)
      plan:run(2)
      step:set(10)
      plan:run()
      plan:run()
      print(a[0])
    ]], {STANDIN_TRACE = "1"})
    assert.are.equal("422\n", printed)
    assert.are.same({1, 4, 1, 0}, {
      count(trace, "cuGraphInstantiate"), count(trace, "cuGraphLaunch"),
      count(trace, "cuGraphExecKernelNodeSetParams"), count(trace, "cuLaunchKernelEx")})
  end)

  it("streams wait for each other only when they must", function()
    local printed, trace = run([[
      local m = mw.buffer("i32", {{0, 0, 0, 0}, {0, 0, 0, 0}})
      local source = mw.buffer("i32", {1, 2, 3, 4})
      local configs = {four:with {stream = mw.stream()}, four:with {stream = mw.stream()}}
      for round = 1, 10 do
        for row = 0, 1 do add:launch(configs[row + 1], m[row], source, round) end
      end
      print(m[0][0], m[1][3])
    ]], {STANDIN_TRACE = "1"})
    assert.are.equal("11\t14\n", printed)
    assert.are.equal(0, count(trace, "cuStreamWaitEvent"))
  end)

  it("a dependent launch waits for its primary's event alone", function()
    local printed, trace = run([[
      local a, b, ready = mw.buffer("i32", {1}), mw.buffer("i32", {0}), mw.event {timing = false}
      local dependent = mw.kernel(function(to, from)
        mw.dependency_wait()
        to[0] = from[0]
      end)
      add:launch(four:with {stream = mw.stream(), programmatic_event = ready}, a, a, 1)
      dependent:launch({grid = 1, block = 1, stream = mw.stream():wait(ready),
        programmatic_serialization = true}, b, a)
      print(b[0])
    ]], {STANDIN_TRACE = "1"})
    local between = trace:match("cuLaunchKernelEx(.*)cuLaunchKernelEx")
    assert.are.same({"2\n", 1}, {printed, count(between, "cuStreamWaitEvent")})
    support.contains(trace, "serialization 1")
  end)

  it("attributes reach the driver, and a GPU that lacks one refuses it by name", function()
    local _, trace = run([[
      local a = mw.zeros("i32", 4)
      add:launch({grid = 2, block = 2, cluster = 2, shared_carveout = 25,
        access_window = {buffer = a, ratio = 0.5}, completion_event = mw.event {timing = false},
        programmatic_event = {event = mw.event {timing = false}, at_block_start = true}}, a, a, 1)
    ]], {STANDIN_TRACE = "1"})
    support.contains(trace, "window 16 0.5 2 1", "cluster 2 1 1", "carveout 25", "completion event",
      "programmatic event 1")
    support.contains(run([[
      local a = mw.zeros("i32", 4)
      add:launch(four:with {programmatic_serialization = true, sync_domain = "remote"}, a, a, 1)
      print(a[0], pcall(add.launch, add, {grid = 2, block = 2, cluster = 2}, a, a, 1))
    ]], {STANDIN_ARCH = "75"}), "1\tfalse",
      "cuda:0 does not support the launch attribute 'cluster'")
  end)

  it("registers and occupancy are readable, and limit a launch", function()
    local printed = run([[
      local a = mw.zeros("i32", 4)
      local info = add:info({grid = 1, block = 256}, a, a, 1)
      print(info.registers, info.max_threads, info.blocks_per_multiprocessor, info.occupancy)
      print(pcall(add.launch, add, {grid = 1, block = 1024}, a, a, 1))
      local fitting = info.blocks_per_multiprocessor * mw.device().multiprocessors
      print(pcall(add.launch, add, {grid = fitting + 1, block = 256, cooperative = true}, a, a, 1))
    ]], {STANDIN_REGISTERS = "128"})
    support.contains(printed, "128\t512\t2\t0.25\n", "1024 threads, over the limit of 512",
      "the cooperative grid has 265 blocks, over the limit of 264")
  end)

  for _, peers in ipairs {"1", "0"} do
    it("two GPUs exchange data and events, with peer access " .. peers, function()
      local printed = run([[
        local first, stream = mw.buffer("i32", {1, 2, 3, 4}), mw.stream()
        add:launch(four:with {stream = stream}, first, first, 10)
        local ready = mw.event():record(stream)
        local second = first:to("cuda:1")
        first:fill(0, stream)
        print(pcall(add.launch, add, four, first, second, 0))
        mw.use("cuda:1")
        add:launch(four:with {stream = mw.stream():wait(ready)}, second, second, 100)
        first:slice(1):copy(second:slice(0, 3))
        second:free()
        mw.empty("i32", 4):fill(-1):totable()
        print(table.concat(first:totable(), " "), mw.devices()[2])
        print(pcall(ready.elapsed, ready, mw.event():record()))
      ]], {STANDIN_GPUS = "2", STANDIN_PEERS = peers})
      support.contains(printed, "is a buffer on cuda:1, but the current device is cuda:0",
        "0 111 112 113\tdevice(cuda:1)", "from an event on cuda:0 to one on cuda:1")
    end)
  end

  it("making and dropping 100 MB a thousand times fits a device of 1 GB", function()
    assert.are.equal("done\n", run([[
      local ballast = {} -- a large heap, whose collector would otherwise be in no hurry
      for i = 1, 1e4 do ballast[i] = {} end
      collectgarbage("stop")
      for _ = 1, 1000 do mw.empty("u8", 100e6) end
      print("done")
    ]], {STANDIN_MEMORY_MB = "1024"}))
  end)

  it("a fault in CUDA C++ loses the context, which a reset replaces", function()
    local printed = run([[
      local module = mw.module("__global__ void wild(int *x, long long i) { x[i] = 1; }")
      local wild, a, stream = module:kernel("wild"), mw.zeros("i32", 4), mw.stream()
      local plan = mw.plan(function() add:launch(four, a, a, 1) end)
      wild:launch(four, a, 1 << 40)
      print(pcall(mw.sync))
      print(mw.device().lost, pcall(mw.zeros, "i32", 1))
      mw.device():reset()
      for _, use in ipairs {{a.totable, a}, {stream.sync, stream}, {plan.run, plan}} do
        print(pcall(table.unpack(use)))
      end
      local b = mw.zeros("i32", 4)
      wild:launch(four, b, 2)
      add:launch(four, b, b, 1)
      print(table.concat(b:totable(), " "))
    ]])
    assert.matches("^false[^\n]*context[^\n]*lost", printed)
    support.contains(printed, "true\tfalse", ':reset() starts a new one', "the buffer was lost",
      "the stream was lost", "the plan was lost", "1 1 2 1\n")
  end)

  it("a fault that nothing waited for is still told", function()
    support.need_standin()
    local result = support.run_script(PRELUDE .. [[
      add:launch(four, mw.zeros("i32", 4), mw.zeros("i32", 3), 0)
    ]], {device = "cuda", env = {MOONWARP_DRIVER = support.standin}})
    support.contains(result.stderr, "script.lua:4: index 3 out of bounds for 'from'")
  end)
end)
