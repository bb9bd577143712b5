-- Sets up a benchmark kernel, or its CUDA twin, to be launched on the current device.
local mw = require "moonwarp"
local shell = require "support.shell"

local cases = {}

function cases.twin_source(kernel)
  return assert(shell.read("tests/bench/twins/" .. kernel.name .. ".cu"))
end

-- A case has the `kernel`, `config`, `args` and `result` buffer, and `launch`, a function.
local function new(compiled, config, args, result)
  config = mw.config(config)
  return {
    kernel = compiled, config = config, args = args, result = result,
    launch = function() compiled:launch(config, table.unpack(args)) end,
  }
end

function cases.lua(kernel, size, checks)
  return new(mw.kernel(kernel.fn, {name = kernel.name, checks = checks}), kernel.setup(size))
end

function cases.twin(kernel, size)
  local module = mw.module(cases.twin_source(kernel), {name = kernel.name .. ".cu"})
  local config, args, result = kernel.setup(size)
  for _, extra in ipairs {kernel.extra(size)} do args[#args + 1] = extra end
  return new(module:kernel(kernel.name), config, args, result)
end

return cases
