local support = require "support"
local launcher = require "mpi.launcher"
local contains, succeeds = support.contains, support.succeeds

local PARTS = "integers\nfloats\nother types\nviews\ngaps\npending results\nread-only buffers\n" ..
  "gather and scatter\nmessages\ncompounds\nkernels\nwrong sizes\nwrong arguments\n"

local function launch(ranks, argv, options)
  local missing = launcher.missing(support.build)
  support.skip_unless(not missing, missing)
  options = options or {}
  options.timeout = options.timeout or 60
  return launcher.run(ranks, argv, options)
end

local function run(ranks, args, options)
  return launch(ranks, {support.moonwarp, table.unpack(args)}, options)
end

local function script(source)
  return support.temp_file("job.lua",
    'local mpi, mw = require "moonwarp.mpi", require "moonwarp" ' .. source)
end

local function on_standin(gpus)
  support.need_standin()
  return {env = {MOONWARP_DRIVER = support.standin, MOONWARP_DEVICE = false, STANDIN_GPUS = gpus,
    STANDIN_STRICT = "1"}}
end

local function sorted(text)
  local lines = {}
  for line in text:gmatch("[^\n]+") do lines[#lines + 1] = line end
  table.sort(lines)
  return lines
end

local function loading(name, open)
  return ("assert(package.loadlib(%q, %q))"):format(
    support.build .. "/tests/mpi/" .. name .. ".so", open)
end

describe("every operation", function()
  support.each_device({"cpu", "cuda"}, function(device)
    it("works among three ranks", function()
      assert.equal(PARTS, succeeds(run(3, {"--device", device, "tests/mpi/operations.lua"})))
    end)
  end)

  it("hands a CUDA-aware MPI device memory that it can share, in the GPU's context", function()
    local text = succeeds(run(2, {"-e", loading("aware", "*"), "tests/mpi/operations.lua"},
      on_standin(2)))
    contains(text, "allreduce of 524 device bytes", "broadcast of 4 device bytes",
      "send of 800000 device bytes", "receive of 800000 device bytes", "wrong arguments\n")
  end)

  it("hands it no device memory for a GPU that is full, for pinned buffers or for sim", function()
    local options = on_standin(1)
    options.env.STANDIN_MEMORY_MB = "10"
    assert.equal("3\n1\n7\n", succeeds(run(nil, {"-e", loading("aware", "*"), script [[
      print(mpi.allreduce(mw.empty("i32", 2 << 20):fill(3))[5])
      local pinned = mw.pinned("i32", 3):copy(mw.buffer("i32", {1, 2, 3}))
      print(mpi.sendrecv(pinned:slice(0, 2), 0, pinned:slice(1), 0)[0])
      mw.use("sim")
      print(mpi.broadcast(mw.buffer("i32", {7}))[0])]]}, options)))
  end)

  it("stages through pinned memory if told to, and again after a reset", function()
    local options = on_standin(1)
    options.env.MOONWARP_MPI_CUDA, options.env.STANDIN_TRACE = "0", "1"
    local result = run(nil, {"-e", loading("aware", "*"), script [[
      local x = mw.buffer("f32", {4})
      for _ = 1, 5 do mpi.allreduce(x) end
      print(mpi.cuda_aware, x[0])
      io.stderr:write("reset\n")
      pcall(function()
        mw.module("__global__ void crash() { __trap(); }"):kernel("crash"):launch {cover = 1}
        mw.sync()
      end)
      mw.device():reset()
      print(mpi.allreduce(mw.buffer("f32", {5}))[0])]]}, options)
    assert.equal("false\t4.0\n5.0\n", succeeds(result))
    local _, plain = result.stderr:match("^(.*)reset\n"):gsub("cuMemHostAlloc\n", "")
    local _, base = run(nil, {script "local _ = mw.buffer('f32', {4})[0]"}, options).stderr
      :gsub("cuMemHostAlloc\n", "")
    assert.equal(base + 1, plain)
  end)

  it("survives a finalizer that frees its buffers at any moment", function()
    assert.equal("true\n", succeeds(run(nil, {script [[
      local refused = false
      collectgarbage("incremental", 0, 400, 1)
      for delay = 0, 20 do
        local out, into, left = mw.zeros("u8", 1 << 18), mw.zeros("u8", 1 << 18), delay % 3
        local function arm()
          setmetatable({}, {__gc = function()
            left = left - 1
            if left >= 0 then return arm() end
            out:free()
            into:free()
          end})
        end
        arm()
        local ok, problem = pcall(function()
          while true do mpi.sendrecv(out, 0, into, 0) end
        end)
        refused = not ok and problem:find("freed") ~= nil or error(problem)
      end
      print(refused)]]})))
  end)

  -- The lesser count is still cut into pieces, by every operation.
  local power = support.thorough and 31 or 26
  it(("takes more than 2^%d elements"):format(power), function()
    assert.equal("done\n", succeeds(run(2, {script [[
      local edge = 1 << tonumber(arg[1])
      local count = edge + 10
      local x, marks = mw.zeros("u8", count), {0, edge - 1, edge, count - 1}
      local function step(value, wanted, operation)
        for i, at in ipairs(marks) do x[at] = value + i end
        operation()
        for i, at in ipairs(marks) do assert(x[at] == wanted + i) end
      end
      step(10 * mpi.rank, 10, function() mpi.allreduce(x, "max") end)
      step(20 + mpi.rank, 20, function() mpi.broadcast(x) end)
      step(30 + mpi.rank, 31, function()
        mpi.gather(x:slice(0, mpi.rank * count), x) -- as one message
      end)
      if mpi.rank == 0 then print("done") end]], power}, {timeout = 300})))
  end)
end)

describe("a rank", function()
  it("is alone without mpirun", function()
    assert.equal("0\t1\t0\t1\t3\n", succeeds(run(nil, {script [[
      print(mpi.rank, mpi.size, mpi.local_rank, mpi.local_size,
        mpi.allreduce(mw.buffer("i32", {3}))[0])]]})))
  end)

  it("takes the GPU of its place on the node, and opens no other", function()
    local show = script [[io.write(("%d %s\n"):format(mpi.local_rank, mw.zeros("u8", 1).device))]]
    local options = on_standin(2)
    local spread = {"0 device(cuda:0)", "1 device(cuda:1)", "2 device(cuda:0)"}
    assert.same(spread, sorted(succeeds(run(3, {show}, options))))
    assert.same({"0 device(cuda:1)", "1 device(cuda:1)"},
      sorted(succeeds(run(2, {"--device=cuda:1", show}, options))))
    options.env.STANDIN_TRACE = "1"
    local result = run(3, {"--device=cuda", show}, options)
    assert.same(spread, sorted(succeeds(result)))
    assert.equal(3, select(2, result.stderr:gsub("cuDevicePrimaryCtxRetain", "")))
  end)

  it("is warned if it took a GPU before it joined", function()
    local result = run(2, {"-e", "mw.zeros('u8', 1)", script ""}, on_standin(2))
    assert.equal(1, select(2, result.stderr:gsub("took cuda:0 before", "")), result.output)
  end)

  it("shares the cores, even if the cpu device was in use", function()
    local cores = tonumber(support.lines("nproc")[1])
    local args = {"-e", "mw.zeros('u8', 1 << 24):fill(1)", script [[
      mw.zeros("u8", 1 << 24):fill(1)
      io.write(mw.device().multiprocessors, "\n")]]}
    assert.equal(cores .. "\n", succeeds(run(1, args)))
    assert.equal((math.max(1, cores // 2) .. "\n"):rep(2), succeeds(run(2, args)))
    assert.equal("3\n3\n", succeeds(run(2, args, {env = {MOONWARP_THREADS = "3"}})))
  end)

  it("has a trace and a profile of its own", function()
    local path = support.temp_dir() .. "/trace"
    local result = run(2, {"--profile", "--trace", path .. ".json",
      script "mw.empty('u8', 77 + mpi.rank):fill(1)"})
    contains(result.stderr, "rank 0:\nkernel", "rank 1:\nkernel")
    contains(support.read(path .. ".json"), '"bytes":77')
    contains(support.read(path .. ".1.json"), '"bytes":78')
  end)
end)

describe("the job ends", function()
  local WAIT = "mpi.recv(mw.zeros('u8', 1), 1)"

  it("at an uncaught error, with its rank and line", function()
    local result = run(3, {script("\nif mpi.rank == 1 then error('boom') end " .. WAIT)})
    assert.equal(1, result.status)
    assert.matches("moonwarp: rank 1: %S*job.lua:2: boom", result.stderr)
  end)

  it("at os.exit with a status", function()
    local result = run(2, {script("if mpi.rank == 1 then os.exit(7) end " .. WAIT)})
    assert.equal(7, result.status)
    contains(result.stderr, "rank 1 of 2 ended with status 7")
  end)

  it("when one rank finishes while the others wait in a collective", function()
    local result = run(2, {script "if mpi.rank == 0 then mpi.barrier() end"})
    assert.equal(1, result.status)
    contains(result.stderr, "job.lua:1: the ranks disagree", "rank 1 is at the end of its script")
  end)

  it("at an error under a stock lua5.4, which finds the module too", function()
    support.skip_unless(not support.sanitized, "lua5.4 is not built with the sanitizer")
    local result = launch(2, {"lua5.4", script([[
      if mpi.rank == 1 then error(("sum %d"):format(mpi.allreduce(mw.buffer("u8", {2}))[0])) end
      mpi.allreduce(mw.buffer("u8", {3})) ]] .. WAIT)},
      {env = {LUA_CPATH = support.build .. "/?.so"}})
    assert.equal(1, result.status)
    contains(result.stderr, "job.lua:1: sum 5", "rank 1 of 2")
  end)
end)

describe("a host that has initialised MPI", function()
  it("keeps its own messages, and finalises it itself", function()
    local start = "host = " .. loading("host", "luaopen_mpi_host") .. "() host.init()"
    assert.equal("2\t1.5\tMPI has been finalised\n", succeeds(run(2, {"-e", start, script [[
      local x = mw.buffer("i32", {mpi.rank + 1})
      if mpi.rank == 1 then
        mpi.send(x, 0)
        host.send(0, 1.5)
        return host.finalize()
      end
      local number = host.receive()
      mpi.recv(x, 1)
      host.finalize()
      print(x[0], number, (select(2, pcall(mpi.barrier)):match(": (.*)")))]]})))
  end)
end)

describe("the core", function()
  it("links no MPI, and says how to build the module", function()
    local command = support.temp_dir() .. "/moonwarp"
    succeeds(support.exec {"cp", support.moonwarp, command})
    assert.is_nil(succeeds(support.exec {"ldd", command}):find("libmpi"))
    local result = support.exec({command, "-e", "require 'moonwarp.mpi'"},
      {env = {LUA_CPATH = "", LUA_CPATH_5_4 = false}})
    contains(result.stderr, "(command line):1: moonwarp.mpi is not built", "make mpi")
  end)
end)

describe("the manual", function()
  it("describes each of the module's names, and no other", function()
    local described = {}
    for _, entry in ipairs(require("moonwarp.manual").entries) do
      if entry.owner == "mpi" then described[#described + 1] = entry.name end
    end
    table.sort(described)
    assert.same(described,
      sorted(succeeds(run(nil, {script "for name in pairs(mpi) do print('mpi.' .. name) end"}))))
  end)
end)

describe("scripts/heat_mpi.lua", function()
  support.each_device({"cpu", "cuda"}, function(device)
    it("gives the same bytes on 1, 2 and 4 ranks", function()
      local plates, path = {}, support.temp_dir() .. "/plate"
      for _, ranks in ipairs {1, 2, 4} do
        contains(succeeds(run(ranks,
          {"--device", device, "scripts/heat_mpi.lua", 37, 25, path .. ranks .. ".npy"})),
          ("correct on %d x %s"):format(ranks, device))
        plates[ranks] = support.read(path .. ranks .. ".npy")
      end
      assert.equal(128 + 37 * 37 * 8, #plates[1])
      assert.is_true(plates[1] == plates[2] and plates[1] == plates[4])
    end)
  end)
end)
