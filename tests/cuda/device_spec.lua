-- What the `cuda` device asks of the driver: memory, launches, graphs, peers and lost contexts.
local standin = require "cuda.standin"
local support = require "support"

local count, trace = standin.count, standin.trace

describe("memory on a GPU", function()
  local CHURN = [[
    local add = basics()
    for i = 1, 1000 do add:launch(one, mw.empty("i32", 25 * 1000 * 1000), i) end
    local huge = refusal(mw.empty, "u8", 2000 * 1000 * 1000)
    print(huge, mw.zeros("i32", 1)[0])
  ]]

  for _, pools in ipairs {1, 0} do
    it("makes and drops 100 MB a thousand times in 1 GB, with pools = " .. pools, function()
      local out, calls = trace(CHURN, {memory_mb = 1000, pools = pools})
      support.contains(out, "not enough memory on cuda:0 for 2000000000 bytes", "\t0\n")
      assert.are.equal(pools == 1, count(calls, "cuMemAlloc") == 0)
    end)
  end

  it("fills every size of element, at once and in a plan", function()
    trace([[
      for _, case in ipairs {{"i8", -2}, {"u16", 513}, {"bf16", 1.5}, {"f32", 0.5}, {"i64", -1},
                             {"i64", 1 << 40 | 3}, {"f64", 0.1}} do
        for _, make in ipairs {mw.zeros, mw.pinned} do
          local b = make(case[1], 700):fill(0)
          b:slice(1, 300):fill(case[2])
          mw.plan(function() b:slice(400, 299):fill(case[2]) end):run()
          for i, value in ipairs(b:totable()) do
            assert(value == ((i > 1 and i <= 301 or i > 400 and i < 700) and case[2] or 0))
          end
        end
      end
    ]])
  end)

  for _, case in ipairs {
    {"through a pool's access list", {gpus = 2}, "cuMemPoolSetAccess", 1},
    {"through peer access", {gpus = 2, pools = 0}, "cuCtxEnablePeerAccess", 1},
    {"with no direct path", {gpus = 2, peers = 0}, "cuMemPoolSetAccess", 0},
  } do
    it("is copied to another GPU " .. case[1], function()
      local out, calls = trace([[
        local add, x = basics(), mw.buffer("i32", {1})
        add:launch(one, x, 1)
        local y, z = x:to("cuda:1"), x:to("cuda:1")
        add:launch(one, x, 100)
        mw.use("cuda:1")
        add:launch(one, y, 10)
        print(x[0], y[0], z[0], mw.pinned("i32", 1):copy(x)[0])
      ]], case[2])
      assert.are.equal("102\t12\t2\t102\n", out)
      assert.are.equal(2, count(calls, "cuMemcpyPeerAsync"))
      assert.are.equal(case[4], count(calls, case[3]))
    end)
  end
end)

describe("a launch on a GPU", function()
  local SET_ASIDE = "  set aside " .. (30 << 20)
  local HINTS = [[
    local add, x = basics(), mw.zeros("i32", 64)
    local config = mw.config {
      grid = 4, block = 1, priority = -2, shared_carveout = 25, nvlink_scheduling = true,
      sync_domain = "remote", sync_domain_map = {2, 3}, cluster_scheduling = "balance",
      access_window = {buffer = x, ratio = 0.5}, programmatic_serialization = true,
    }
  ]]
  local LINES = {"  priority -2", "  carveout 25", "  nvlink 1", "  domain 1", "  default domain 2",
    "  remote domain 3", "  cluster scheduling 2", "  window 256 0.5 2 1", "  cluster 2 1 1",
    "  preferred cluster 4 1 1", "  cooperative 1"}

  it("hands every attribute to the driver, at once and in a graph", function()
    local out, calls = trace(HINTS .. [[
      config = config:with {cluster = 2, preferred_cluster = 4, cooperative = true}
      local early, started = mw.event {timing = false}, mw.event {timing = false}
      add:launch(config:with {
        programmatic_event = {event = early, at_block_start = true}, completion_event = started,
      }, x, 1)
      early:sync()
      started:sync()
      mw.plan(function() add:launch(config:with {device_updatable = true}, x, 1) end):run()
      print(x[3])
    ]], {arch = 100})
    assert.are.equal("2\n", out)
    for _, line in ipairs(LINES) do assert.are.equal(2, count(calls, line), line) end
    for _, line in ipairs {"  serialization 1", "  programmatic event 1", "  completion event",
      "  updatable 1", "  flags 8", SET_ASIDE} do
      assert.are.equal(1, count(calls, line), line)
    end
  end)

  it("drops the hints that an older GPU lacks, and refuses the rest by name", function()
    local out = trace(HINTS .. [[
      add:launch(config, x, 5)
      print(x[3], refusal(add.launch, add, config:with {cluster = 2}, x, 1))
    ]], {arch = 75})
    assert.matches("^5\t.*cluster", out)
  end)

  it("keeps nvlink_scheduling from a GPU before sm_100", function()
    local out, calls = trace(HINTS .. "add:launch(config, x, 5) print(x[3])", {arch = 90})
    assert.are.same({"5\n", 0, 1}, {out, count(calls, "  nvlink 1"), count(calls, "  carveout 25")})
  end)

  it("gives back the L2 cache with the last buffer that was to persist there", function()
    local _, calls = trace([[
      local add, x, y, z = basics(), mw.zeros("i32", 1), mw.zeros("i32", 1), mw.zeros("i32", 1)
      local function use(window) add:launch({grid = 1, block = 1, access_window = window}, z, 1) end
      local function mark(text) io.stderr:write("  set aside: ", text, "\n") end
      use {buffer = z, hit = "streaming"} mark "streamed"
      use(x) use(x) use(y) x:free() mark "one freed"
      y:free() mark "both freed"
      use(z)
    ]])
    local said = {}
    for line in calls:gmatch("  set aside:? ([^\n]*)") do said[#said + 1] = line end
    assert.are.same({"streamed", "31457280", "one freed", "0", "both freed", "31457280", "0"}, said)
    assert.are.equal(2, count(calls, "cuCtxResetPersistingL2Cache"))
  end)

  it("that is cooperative has room only for whole clusters, given or compiled in", function()
    local out, calls = trace([[
      local add, x = basics(), mw.zeros("i32", 132)
      local fixed = mw.module("__global__ void __cluster_dims__(2, 2, 1) k() {}"):kernel("k")
      local config = mw.config {grid = 132, block = 1, shared = 200000, cooperative = true}
      add:launch(config, x, 1)
      add:launch(config:with {grid = 128, cluster = 4}, x, 1)
      print(x[127], x[128], refusal(add.launch, add, config:with {cluster = 4}, x, 1))
      print(refusal(fixed.launch, fixed, config:with {grid = {66, 2}}))
    ]])
    assert.matches("^2\t1\t", out)
    local _, refusals = out:gsub("132 blocks, over the limit of 128 .- in whole clusters", "")
    assert.are.equal(2, refusals)
    assert.are.equal(2, count(calls, "cuLaunchKernelEx"))
  end)

  it("opts in to large shared memory and large clusters, once each", function()
    local out, calls = trace([[
      local add, x = basics(), mw.zeros("i32", 16)
      for _, shared in ipairs {48 * 1024, 100 * 1024, 60 * 1024, 100 * 1024} do
        add:launch({grid = 16, block = 1, shared = shared, cluster = 16}, x, 1)
      end
      print(x[15], refusal(add.launch, add, {grid = 1, block = 1, shared = 300000}, x, 1))
    ]])
    support.contains(out, "4\t", "300000", "232448")
    assert.are.equal(2, count(calls, "cuFuncSetAttribute"))
  end)

  it("is checked against the kernel's and the GPU's limits before the driver sees it", function()
    local out, calls = trace([[
      local add, x = basics(), mw.zeros("i32", 1)
      for _, config in ipairs {
        {grid = 1, block = 1024}, {grid = 5000, block = 32, cooperative = true},
        {grid = 1, block = 1, sync_domain_map = {0, 4}},
      } do print(refusal(add.launch, add, config, x, 1)) end
    ]], {registers = 128})
    support.contains(out, "1024 threads, over the limit of 512", "over the limit of 2112",
      "domains are 0 to 3")
    assert.are.equal(0, count(calls, "cuLaunchKernelEx"))
  end)

  it("is one driver call", function()
    local _, calls = trace([[
      local add, x = basics(), mw.zeros("i32", 1)
      io.stderr:write("<")
      for i = 1, 3 do add:launch(one, x, i) end
      io.stderr:write(">")
    ]])
    assert.are.equal(("cuLaunchKernelEx\n"):rep(3), calls:match("<(.*)>"))
  end)
end)

describe("the command's thread", function()
  local WORK = [[
    do
      local add, x = basics(), mw.zeros("i32", 1)
      io.stderr:write("<")
      add:launch(one, x, 2)
      assert(x[0] == 2)
      io.stderr:write(">")
    end
  ]]

  it("stays in the current GPU's context, through a change of GPU and a reset", function()
    local _, calls = trace(WORK .. "mw.use('cuda:1')" .. WORK .. [[
      select(2, basics()):launch(one, 8)
      pcall(mw.sync)
      mw.device():reset()
    ]] .. WORK, {trace = 2, gpus = 2})
    local parts = {}
    for part in calls:gmatch("<(.-)>") do parts[#parts + 1] = count(part, "cuCtxPushCurrent") end
    assert.are.same({0, 0, 0}, parts)
    assert.is_true(count(calls, "cuCtxPushCurrent") > 0)
  end)
end)

describe("a small result on a GPU", function()
  it("is read with one wait, on the stream that makes it", function()
    local out, calls = trace([[
      local K, x = require "moonwarp.kernels", mw.empty("f32", 10000):fill(1)
      local add, y, side = basics(), mw.buffer("i32", {1}), mw.stream()
      K.sum(x)
      io.stderr:write("<")
      print(K.sum(x))
      add:launch({grid = 1, block = 1, stream = side}, y, 2)
      print(y[0])
      io.stderr:write(">")
    ]])
    assert.are.equal("10000.0\n3\n", out)
    assert.are.equal(2, count(calls:match("<(.*)>"), "cuStreamSynchronize"))
  end)

  it("waits for each of several streams that write it, and for a fault", function()
    local out = trace([[
      local add, x, kept = basics(), mw.buffer("i32", {1, 2}), mw.buffer("i32", {8, 9}):to("cpu")
      for i = 0, 1 do add:launch({grid = 1, block = 1, stream = mw.stream()}, x:slice(i), 10) end
      print(table.unpack(x:totable()))
      mw.kernel(function(b) b[2] = 1 end):launch(one, x)
      print(refusal(kept.copy, kept, x):match("out of bounds"), kept[0])
    ]])
    assert.are.equal("11\t12\nout of bounds\t8\n", out)
  end)
end)

describe("a kernel's local memory", function()
  local HUNGRY = [[
    local x, hungry = mw.buffer("i32", {5}), mw.kernel(function(b)
      local own = mw.array("i32", 65536)
      for i = 0, b[0] do own[i] = i end
      b[0] = own[b[0] // 2]
    end, {name = "hungry"})
  ]]
  local COST = "66.0 GiB for kernel 'hungry': its 262144 bytes of local memory (mw.array), for " ..
    "each of the 270336 threads"

  for way, start in pairs {
    launch = "hungry:launch(one, x)",
    plan = "mw.plan(function() x:fill(5) hungry:launch(one, x) end):run()",
  } do
    it("is named where a " .. way .. " has no room for it, which harms nothing", function()
      local out = trace(HUNGRY .. ("print(refusal(function() %s end)) print(x[0])"):format(start),
        {memory_mb = 40000})
      support.contains(out, "script.lua:6: not enough memory on cuda:0", "needs " .. COST, "\n5\n")
    end)

    it("is named where a buffer has no room after a " .. way, function()
      local out = trace(HUNGRY .. start .. " print(x[0], refusal(mw.empty, 'u8', 20 << 30))")
      support.contains(out, "2\t", "not enough memory on cuda:0 for", "holds " .. COST)
    end)
  end
end)

describe("a plan on a GPU", function()
  it("is one graph, whose parameters change in place and only for later runs", function()
    local out, calls = trace([[
      local add, x, y, n = basics(), mw.zeros("i32", 1), mw.zeros("i32", 1), mw.param(1)
      local plan = mw.plan(function()
        add:launch(one, x, n)
        y:copy(x)
        add:launch(one, y, 1000)
      end)
      plan:run(3)
      n:set(10)
      plan:run(2)
      print(x[0], y[0])
    ]])
    assert.are.equal("23\t1023\n", out)
    for line, times in pairs {cuGraphInstantiateWithFlags = 1, cuGraphAddKernelNode = 2,
      cuGraphAddMemcpyNode = 1, cuGraphExecKernelNodeSetParams = 1, cuGraphLaunch = 5,
      cuLaunchKernelEx = 0} do
      assert.are.equal(times, count(calls, line), line)
    end
  end)

  it("copies more than the longest row that a node takes, as a chain", function()
    local _, calls = trace([[
      local from, to = mw.empty("u8", (2 << 30) + 10), mw.empty("u8", (2 << 30) + 10)
      mw.plan(function() to:copy(from) end)
    ]])
    assert.are.same({3, 2}, {count(calls, "cuGraphAddMemcpyNode"), count(calls, "  after 1")})
  end)

  it("goes without a hint that a node refuses, but not without a cluster", function()
    local script = [[
      local add, x = basics(), mw.zeros("i32", 2)
      local config = {grid = 2, block = 1, cluster = 2, shared_carveout = 50}
      print(pcall(function() mw.plan(function() add:launch(config, x, 1) end):run() end), x[1])
    ]]
    local before = select(2, trace(script)):match("^(.-)cuGraphKernelNodeSetAttribute")
    local first = select(2, ("\n" .. before):gsub("\ncu", "")) + 1
    assert.are.equal("false\t0\n", (trace(script, {fail_at = first, fail_with = 1})))
    assert.are.equal("true\t1\n", (trace(script, {fail_at = first + 1, fail_with = 1})))
  end)
end)

describe("a fault in CUDA C++", function()
  local FAULT = [[
    local add, poke = basics()
    local x, stream, event = mw.zeros("i32", 1), mw.stream(), mw.event()
    local pinned, plan = mw.pinned("f64", 4):fill(0.1), mw.plan(function() x:fill(1) end)
    poke:launch(one, 8)
    print(refusal(mw.sync))
  ]]

  it("loses the context, says so, and leaves nothing behind", function()
    local out = trace(FAULT .. "print(mw.device().lost, refusal(add.launch, add, one, x, 1))")
    assert.matches("^[^\n]*illegal memory access[^\n]*\ntrue\t[^\n]*is lost[^\n]*\n$", out)
  end)

  for _, pools in ipairs {1, 0} do
    it("is mended by a reset, with pools = " .. pools, function()
      local out = trace(FAULT .. [[
        mw.device():reset()
        local y = mw.zeros("i32", 1)
        add:launch(one, y, 7)
        print(mw.device().lost, y[0], mw.zeros("f64", 1):fill(0.1)[0], (pcall(x.totable, x)))
      ]], {pools = pools})
      assert.matches("\nfalse\t7\t0.1\tfalse\n$", out)
    end)
  end

  it("that outlasts its context is told apart from one that a reset mends", function()
    local out = trace(FAULT .. [[
      print(refusal(mw.device().reset, mw.device()))
      print(mw.device().lost)
    ]], {recovers = 0})
    assert.matches("cannot be reset .*DEVICE_UNAVAILABLE.*restart the process\ntrue\n$", out)
  end)

  it("spares another GPU", function()
    local out = trace(FAULT .. "mw.use('cuda:1') print(mw.zeros('i32', 1):fill(3)[0])", {gpus = 2})
    assert.matches("\n3\n$", out)
  end)
end)
