local mw = require "moonwarp"
local support = require "support"
local contains, succeeds = support.contains, support.succeeds

local function script(source, ...)
  return support.run_script("local mw = require 'moonwarp' " .. source, {flags = {...}})
end

local THREE_LAUNCHES = [[
  local add = mw.kernel(function(x) x[0] = x[0] + 1 end, {name = NAME})
  local x, y = mw.empty("i32", 512), mw.empty("i32", 512)
  x:fill(0)
  for _ = 1, 3 do add:launch({grid = 1, block = 1}, x) end
  y:copy(x)
]]

describe("--check", function()
  local NEIGHBOURS = [[
    local shift = mw.kernel(function(out)
      local t, cells = mw.thread_idx_x(), mw.shared("i32", 64)
      cells[t] = t
      BARRIER
      out[t] = cells[63 - t]
    end)
    shift:launch({grid = 1, block = 64}, mw.zeros("i32", 64))
  ]]

  it("passes correct code", function()
    support.need_nvrtc()
    local result = script(NEIGHBOURS:gsub("BARRIER", "mw.sync_threads()"), "--check")
    assert.same({0, "moonwarp --check: no findings\n"}, {result.status, result.stderr})
  end)

  it("fails on a race, even if the script exits by itself", function()
    support.need_nvrtc()
    for _, ending in ipairs {"", "os.exit(0)"} do
      local result = script(NEIGHBOURS:gsub("BARRIER", "") .. ending, "--check")
      assert.equal(1, result.status)
      contains(result.stderr, "data race", "script.lua:3", "script.lua:5", "finding")
    end
  end)

  it("fails on an index out of bounds, even if the script catches the error", function()
    support.need_nvrtc()
    local result = script([[pcall(function()
      mw.kernel(function(x) x[#x] = 1 end):launch({grid = 1, block = 1}, mw.zeros("i32", 4))
      mw.sync()
    end)]], "--check")
    assert.equal(1, result.status)
    contains(result.stderr, "script.lua:2", "out of bounds")
  end)

  it("says so when there is no NVRTC", function()
    local result = support.run({"--check", "-e", "mw.kernel(function() end):launch {cover = 1}"},
      {env = {MOONWARP_NVRTC = "/no/nvrtc.so"}})
    assert.equal(1, result.status)
    contains(result.stderr, "NVRTC")
  end)
end)

describe("--profile", function()
  support.each_device(function(device)
    it("counts launches and bytes, apart from the script's own output", function()
      local result = script(THREE_LAUNCHES:gsub("NAME", "'add'"), "--profile", "--device", device)
      assert.equal("", succeeds(result))
      local time = "[%d.]+ %a?s +"
      assert.matches("\nadd +" .. device .. "%S* +3 +" .. time .. time ..
        (device == "lua" and "" or time), result.stderr)
      assert.matches("\n%(copy on device%) +%S+ +1 [^\n]* 2 KiB\n", result.stderr)
    end)
  end)

  it("names the lines that waste the most on sim", function()
    support.need_nvrtc()
    local result = script([[
      local wasteful = mw.kernel(function(x)
        local t, cells = mw.thread_idx_x(), mw.shared("f32", 1024)
        local v = x[32 * t]
        cells[32 * t] = v
        mw.sync_threads()
        for _ = 1, t do v = v * v + cells[0] end
        x[t] = v
      end)
      wasteful:launch({grid = 1, block = 32}, mw.zeros("f32", 1024))
    ]], "--profile", "--device=sim")
    succeeds(result)
    assert.matches("coalescing:\n[^\n]*script.lua:3 [^\n]*32.0 sectors a request where 4.0",
      result.stderr)
    assert.matches("bank conflicts:\n[^\n]*script.lua:4 [^\n]*31 conflicts in 1 ", result.stderr)
    assert.matches("divergence:\n[^\n]*script.lua:6 ", result.stderr)
  end)

  it("blames an expression's line for its strides, and for nothing else", function()
    support.need_nvrtc()
    local result = script([[
      local m = mw.zeros("f32", 40, 67)
      local column = (m:slice {{}, 0} + 1)[0]
      local rows = (m:slice {{}, {1, 65}} + 1)[0], m:sum()
    ]], "--profile", "--device=sim")
    succeeds(result)
    assert.matches("coalescing:\n[^\n]*script.lua:2 +expression [^\n]*\n" ..
      "worst bank conflicts: none\nworst divergence: none\n$", result.stderr)
  end)
end)

describe("--trace", function()
  local path = support.temp_dir() .. "/trace.json"

  support.each_device(function(device)
    it("writes events in order, with any name as text, even after an error", function()
      local source = THREE_LAUNCHES:gsub("NAME", [['a"\\\n\255é']]) .. "error('late')"
      contains(script(source, "--trace", path, "--device", device).stderr, "late")
      assert.is_truthy(utf8.len(support.read(path)))
      local launches, finished, names = 0, 0, {}
      for _, event in ipairs(require("dkjson").decode(support.read(path)).traceEvents) do
        if event.ph == "M" then names[event.args.name] = event.name end
        if event.cat == "launch" then
          assert.same({'a"\\\n\u{FFFD}é', "X", {1, 1, 1}}, {event.name, event.ph, event.args.grid})
          assert.is_true(event.ts >= finished and event.dur >= 0)
          launches, finished = launches + 1, event.ts
        end
      end
      assert.equal(3, launches)
      assert.equal("process_name", names[mw.device().name])
      assert.equal("thread_name", names["stream 0"])
    end)
  end)

  it("gives each device and track an id of its own, and none 0, as Perfetto needs", function()
    succeeds(script([[for _, device in ipairs {"cpu", "lua"} do
      mw.use(device)
      mw.zeros("u8", 1):fill(1):fill(2, mw.stream())
    end]], "--trace", path))
    local taken, count = {[0] = true}, 0
    for _, event in ipairs(require("dkjson").decode(support.read(path)).traceEvents) do
      if event.ph == "M" then
        assert.is_nil(taken[event.tid])
        taken[event.tid], count = true, count + 1
      end
    end
    assert.equal(6, count)
  end)

  it("refuses a path that it cannot write before running anything", function()
    local result = script("print('ran')", "--trace", "/no/such/trace.json")
    assert.same({1, ""}, {result.status, result.stdout})
    contains(result.stderr, "cannot write the trace to /no/such/trace.json")
  end)

  it("reports a write that fails", function()
    local result = script("", "--trace", "/dev/full")
    assert.equal(1, result.status)
    contains(result.stderr, "No space left")
  end)

  it("does not write over the script when its file name is forgotten", function()
    local victim = support.temp_file("work.lua", "print(1)")
    contains(support.run {"--trace", victim}.stderr, "looks like a script")
    assert.equal("print(1)", support.read(victim))
  end)
end)

describe("--info", function()
  it("lists the devices and the cache", function()
    contains(succeeds(support.run {"--info"}), "Moonwarp ", "\n* cpu ", "\n  lua ",
      os.getenv("MOONWARP_CACHE"))
  end)

  it("gives NVRTC's version and file with no GPU", function()
    support.need_nvrtc()
    assert.matches("\n  sim:0 [^\n]*NVRTC %d+%.%d+ %([^\n]*libnvrtc",
      succeeds(support.run {"--info"}))
  end)

  it("says why there is no GPU and no simulator", function()
    local text = succeeds(support.run({"--info"}, {env = {
      MOONWARP_DEVICE = false, MOONWARP_DRIVER = "/no/driver.so", MOONWARP_NVRTC = "/no/nvrtc.so",
    }}))
    assert.matches("\n  cuda +not available: [^\n]*/no/driver.so", text)
    assert.matches("\n  sim +not available: [^\n]*/no/nvrtc.so", text)
  end)

  it("marks a GPU as the first choice, with its versions", function()
    support.need_standin()
    contains(succeeds(support.run({"--info"},
      {env = {MOONWARP_DEVICE = false, MOONWARP_DRIVER = support.standin}})),
      "\n* cuda:0 ", "NVRTC")
  end)
end)

describe("kernel:time", function()
  support.each_device(function()
    it("warms up, and then summarises runs that each saw the caller's data", function()
      local count, launches = mw.buffer("i32", {7}), 0
      local kernel = mw.kernel(function(x)
        if x[0] ~= 7 then error("not put back") end
        x[0] = x[0] + 1
      end)
      mw.trace(true)
      local timing = kernel:time({grid = 1, block = 1}, count)
      mw.trace(false)
      for event in mw.timeline(true) do
        if event.kind == "launch" then launches = launches + 1 end
      end
      assert.equal(7, count[0])
      assert.is_true(timing.runs >= 5 and launches >= timing.runs + 2)
      assert.is_true(timing.min <= timing.median and timing.median <= timing.max)
      assert.is_true(timing.spread >= 0 and timing.spread <= timing.max - timing.min)
      assert.matches("^median [%d.]+ %a?s, spread .*, warm caches, %d+ runs on " ..
        mw.device().name, tostring(timing))
    end)
  end)

  it("reports a bad config at the caller's line", function()
    support.raises(function() mw.kernel(function() end):time({gird = 1}) end,
      "reports_spec.lua:", "gird")
  end)
end)
