-- The runners themselves: no run falls back to the stand-in, and none is lost to a test that hangs.
local support = require "support"

local function run(script, args, env)
  return support.run({script, table.unpack(args)}, {cwd = support.root, env = env})
end

-- The environment of a machine whose libcuda.so.1 is the stand-in, with these settings.
local function installed(settings)
  support.need_standin()
  local folder = support.temp_dir()
  support.succeeds(support.exec {"ln", "-s", support.standin, folder .. "/libcuda.so.1"})
  settings.MOONWARP_DRIVER = false
  settings.LD_LIBRARY_PATH = folder .. ":" .. (os.getenv("LD_LIBRARY_PATH") or "/nowhere")
  return settings
end

local function broken() return installed {STANDIN_INIT_ERROR = "803"} end

local function passing() return support.temp_file("a_spec.lua", "it('passes', function() end)") end

describe("a driver that does not start", function()
  it("stops the suite and the benchmarks with its error, asked for or not", function()
    for _, command in ipairs {{"tests/run.lua", passing()}, {"tests/bench/run.lua", "gpu"}} do
      for _, flag in ipairs {"--gpu", false} do
        local result = run(command[1], {command[2], flag or nil}, broken())
        assert.are.same({1, ""}, {result.status, result.stdout})
        support.contains(result.stderr, "the first kernel on the GPU failed", "DRIVER_MISMATCH")
      end
    end
  end)

  it("stops the bundle's run at its first part", function()
    local logs = support.temp_dir() .. "/new folder"
    local result = run("tests/bundle/run.lua", {"--logs", logs}, broken())
    assert.are.equal(1, result.status)
    assert.matches("== summary\nsmoke .- FAILED\n[^\n]*DRIVER_MISMATCH[^\n]*\nFAILED at the start",
      result.stdout)
    support.contains(support.read(logs .. "/smoke.log"), "DRIVER_MISMATCH", "Devices")
  end)
end)

describe("where a GPU is expected", function()
  for machine, case in pairs {
    ["no GPU"] = {{STANDIN_GPUS = "0"}, "finds no GPU"},
    ["one that computes nothing"] = {{STANDIN_IDLE = "1"}, "made 0 of 1 squared"},
    ["the stand-in under the driver's name"] = {{}, "ask for that with --standin"},
  } do
    it("the suite refuses " .. machine, function()
      local result = run("tests/run.lua", {"--gpu", passing()}, installed(case[1]))
      assert.are.same({1, ""}, {result.status, result.stdout})
      support.contains(result.stderr, case[2])
    end)
  end
end)

describe("the suite", function()
  it("says that it uses the stand-in on a machine with no GPU", function()
    local out = support.succeeds(run("tests/run.lua", {passing()}, installed {STANDIN_GPUS = "0"}))
    assert.matches("^cuda: the stand%-in driver, no GPU\n", out)
  end)

  it("names a test that hangs or dies, ends its processes, and runs the rest once each", function()
    local folder = support.temp_dir()
    local spec = support.write(folder .. "/a_spec.lua", ([[
      local support, folder = require "support", %q
      describe("some", function()
        for name in pairs {a = 1, b = 1, c = 1} do it("pass " .. name, function() end) end
        it("hang", function()
          support.exec {"sh", "-c", "echo $$ >" .. folder .. "/pid; exec sleep 100"}
        end)
        it("pass", function() end)
        it("die", function() os.exit(3) end)
        it("pass", function() end)
      end)]]):format(folder))
    local result = run("tests/run.lua", {"--patience", "5", "--logs", folder, spec})
    assert.are.equal(1, result.status)
    support.contains(result.stdout, "some hang\n    it hung: nothing happened for 5 s",
      "some die\n    the process ended with status 3", "\n5 passed, 2 failed, 0 skipped\n")
    local state = support.read(("/proc/%d/stat"):format(support.read(folder .. "/pid")))
    assert.is_true(not state or state:find(") Z ", 1, true) ~= nil, state)
    support.contains(support.read(support.lines("ls " .. folder .. "/*.log")[1]),
      "passed: some pass b\n", "failed: some hang\n")
  end)

  it("gives a new process to the tests after one that loses the context", function()
    support.need_standin()
    local result = run("tests/run.lua", {"--standin", support.temp_file("a_spec.lua", [[
      local mw = require "moonwarp"
      require "support".each_device({"cuda"}, function()
        it("traps", function()
          mw.module("__global__ void crash() { __trap(); }"):kernel("crash"):launch {cover = 1}
          mw.sync()
        end)
        it("works", function() assert.are.equal(0, mw.zeros("i32", 1)[0]) end)
      end)]])})
    support.contains(result.stdout, "on cuda traps", "left the CUDA context lost", "\n1 passed, ")
  end)

  it("has every kernel's IR verified", function()
    support.succeeds(run("tests/run.lua", {support.temp_file("a_spec.lua",
      "it('is set', function() assert.equal('verify', os.getenv 'MOONWARP_IR') end)")},
      {MOONWARP_IR = false}))
  end)

  it("checks for races and builds cubins in a spec that lies in any folder", function()
    support.need_nvrtc()
    local result = run("tests/run.lua", {support.temp_file("a_spec.lua", [[
      local mw, support = require "moonwarp", require "support"
      local store = mw.kernel(function(x, step) x[mw.global_x() * step] = mw.global_x() end)
      local function launch(step)
        pcall(store.launch, store, {grid = 2, block = 32}, mw.zeros("i32", 64), step)
        pcall(mw.sync)
      end
      local stray = mw.kernel(function(x) x[1] = 1 end, {checks = false})
      local function fault()
        pcall(stray.launch, stray, {grid = 1, block = 1}, mw.zeros("i32", 1))
        pcall(mw.sync)
      end
      support.each_device({"sim", cubins = true}, function()
        it("is correct", function() launch(1) end)
        it("races", function() launch(0) end)
        it("faults", fault)
      end)
      support.each_device({"sim", faultless = true}, function() it("faults", fault) end)]])})
    support.contains(result.stdout, ": data race: ", ": out of bounds: ",
      "\n5 passed, 2 failed, 0 skipped")
  end)

  it("runs each test once when a file is split", function()
    local out = support.succeeds(run("tests/run.lua", {"--split", "3",
      support.temp_file("a_spec.lua", "for i = 1, 30 do it('is ' .. i, function() end) end")}))
    support.contains(out, "a_spec.lua 3/3", "\n30 passed, 0 failed")
    assert.are.equal(1, select(2, out:gsub("30 passed", "")))
  end)

  it("fails what it has no time for", function()
    local slow = "it('is slow', function() os.execute('sleep 100') end)"
    local result = run("tests/run.lua", {"--jobs", "1", "--seconds", "2",
      support.temp_file("a_spec.lua", slow), support.temp_file("b_spec.lua", slow)})
    assert.are.equal(1, result.status)
    support.contains(result.stdout, "not run: out of time", "\n0 passed, 2 failed")
  end)
end)

describe("the bundle's run", function()
  local function bundle(...)
    support.need_standin()
    local logs = support.temp_dir()
    return run("tests/bundle/run.lua", {"--standin", "--logs", logs, ...}), logs
  end

  it("keeps each part's log, and ends with a summary that names the stand-in", function()
    local result, logs = bundle("kernel-speed")
    local summary = support.succeeds(result):match("== summary\n(.*)")
    assert.are.equal(summary, support.read(logs .. "/summary.txt"))
    assert.matches("^smoke +[%d.]+ s  ok\n.*\nkernel%-speed +[%d.]+ s  ok\n +rows: 0 met", summary)
    support.contains(summary, "Passed on the stand-in, with no GPU, in ")
    support.contains(support.read(logs .. "/kernel-speed.log"), "| saxpy | | | |")
  end)

  it("fails the parts that it has no time for", function()
    local result = bundle("--seconds", "11", "demo")
    assert.are.equal(1, result.status)
    support.contains(result.stdout, "\nFAILED on the stand-in")
    assert.is_truthy(result.stdout:find("OUT OF TIME") or result.stdout:find("NOT RUN"))
  end)

  it("refuses a part that it does not have", function()
    local result = bundle("nonesuch")
    assert.are.equal(2, result.status)
    support.contains(result.stderr, "there is no part 'nonesuch'", "behaviour")
  end)
end)
