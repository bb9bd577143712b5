-- Declares a module's cases on every device, and on the simulator's older GPUs. Those need a
-- process each, so the cases are plain functions: the module is a list of {description, function}.
local busted = require "busted"
local support = require "support"

local ALONE = [[
  package.path = "tests/?.lua;" .. package.path
  local mw, cases = require "moonwarp", require(arg[1])
  for _, case in ipairs(cases) do
    local passed, message = pcall(case[2])
    for _, finding in ipairs(mw.findings(true)) do
      if finding.kind ~= "out of bounds" or not cases.has_faults then message = finding.message end
    end
    if message or not passed then print(case[1] .. ": " .. message) end
  end
  print(mw.device().arch)]]

---@param module string
---@param older integer[] compute capabilities, such as 80
return function(module, older)
  local cases = require(module)
  support.each_device({faultless = not cases.has_faults}, function(kind)
    for _, case in ipairs(cases) do busted.it(case[1], case[2]) end
    for _, arch in ipairs(kind == "sim" and older or {}) do
      busted.it("does all that as sm_" .. arch, function()
        local ran = support.run_script(ALONE,
          {device = "sim", args = {module}, env = {MOONWARP_SIM_ARCH = arch}})
        busted.assert.matches("^%a+_" .. arch .. "\n$", support.succeeds(ran))
      end)
    end
  end)
end
