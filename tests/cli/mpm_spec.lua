-- scripts/mpm.lua, against the same method in NumPy. In these steps the cubes meet the floor.
local support = require "support"
local read_png = require "files.png"

local SCRIPT, CELLS, STEPS = "scripts/mpm.lua", 6, 12

describe("the MLS-MPM script", function()
  support.each_device(function(device)
    it("moves its particles as NumPy does", function()
      local python, path = support.need_numpy(), support.temp_dir() .. "/particles.npy"
      local flag = device == "sim" and "--check" or "--device=" .. device
      local steps = device == "lua" and 2 or STEPS
      local run = support.run {flag, SCRIPT, path, CELLS, steps}
      support.contains(support.succeeds(run), "54 particles", "correct on " .. device)
      assert.not_matches("warning", run.stderr)
      local errors = {}
      local text = support.succeeds(support.exec {python, "tests/cli/mpm.py", CELLS, steps, path})
      for field, share in text:gmatch "(%a+) (%S+)" do errors[field] = tonumber(share) end
      for _, field in ipairs {"position", "velocity", "F", "C"} do
        assert.near(0, errors[field], 1e-4, field)
      end
    end)
  end)

  it("draws a red cube and a blue one", function()
    local path = support.temp_dir() .. "/mpm.png"
    support.succeeds(support.run {SCRIPT, path, CELLS, STEPS})
    local rows, red, blue = read_png(path), 0, 0
    for _, row in ipairs(rows) do
      for _, pixel in ipairs(row) do
        if pixel[1] > pixel[3] + 40 then red = red + 1 end
        if pixel[3] > pixel[1] + 40 then blue = blue + 1 end
      end
    end
    assert.is_true(red > 5000 and blue > 5000)
  end)

  for law, spoil in pairs {
    mass = {"at.z, share", "at.z, share * 1.01"},
    momentum = {"%(held %- free%) %* node.mass", "(held - free) * 0"},
  } do
    it("notices when " .. law .. " is lost", function()
      local source, count = support.read(SCRIPT):gsub(table.unpack(spoil))
      assert.equal(1, count)
      local run = support.run_script(source,
        {device = "lua", args = {support.temp_dir() .. "/particles.npy", 4, 1}})
      support.contains(run.stderr, law .. " is not conserved")
    end)
  end
end)
