-- moonwarp --selftest: that it passes where all is well, and fails where anything is not.
local support = require "support"

local CHECKS = {"kernel", "fault", "shared memory and warps", "streams", "plan", "library"}

-- The exit status, and the block at the end of the output.
local function selftest(args, env)
  local result = support.run({"--selftest", table.unpack(args)}, {env = env, cwd = "/"})
  return result.status, assert(result.stdout:match("\n```text\n(.*)```\n$"), result.output)
end

describe("--selftest", function()
  support.each_device(function(kind)
    it("passes, and ends with a report", function()
      local status, report = selftest({}, {MOONWARP_DEVICE = kind})
      assert.are.equal(0, status, report)
      support.contains(report, "Moonwarp ", "\ndevice: " .. kind, "\nresult: passed on " .. kind)
      for _, name in ipairs(CHECKS) do support.contains(report, "\n" .. name .. ": ok\n") end
      assert.matches("\nbandwidth: [%d.e+-]+ GB/s[^\n]*\nlaunch: [%d.]+ %a?s each", report)
      local simulated = kind == "sim" or kind == "cuda" and not support.has_gpu
      assert.are.equal(simulated and 2 or 0, select(2, report:gsub("no GPU's", "")))
    end)
  end)

  it("fails every check on a driver whose launches do nothing", function()
    support.need_standin()
    local status, report = selftest({"--device", "cuda"},
      {MOONWARP_DRIVER = support.standin, STANDIN_IDLE = "1"})
    assert.are.equal(1, status)
    support.contains(report, "kernel: FAILED: element 1 of saxpy is 1.0, not 3.5",
      "fault: FAILED: a read past the end gave no error", "library: FAILED", "bandwidth: FAILED")
    assert.matches("\nresult: %d FAILED", report)
  end)

  it("reports a GPU that was asked for and does not start", function()
    local status, report = selftest({"--device", "cuda"}, {MOONWARP_DRIVER = "/nowhere.so"})
    assert.are.equal(1, status)
    support.contains(report, "device: FAILED: ", "/nowhere.so", "result: 1 FAILED")
  end)

  it("says why it is not on the GPU, where none was asked for", function()
    local status, report = selftest({}, {MOONWARP_DRIVER = "/nowhere.so", MOONWARP_DEVICE = false})
    assert.are.equal(0, status)
    support.contains(report, "cuda: not available: no CUDA driver", "passed on cpu")
  end)

  it("refuses a script, which it would not run", function()
    for _, args in ipairs {{"script.lua"}, {"-e", "x = 1"}, {"-i"}, {"-lmoonwarp"}} do
      local result = support.run {"--selftest", table.unpack(args)}
      assert.are.equal(1, result.status)
      support.contains(result.stderr, "option '--selftest' runs no other Lua")
    end
  end)
end)
