-- Sets up a benchmark kernel, or its CUDA twin, to be launched on the current device.
local mw = require "moonwarp"
local shell = require "support.shell"

local cases = {}

function cases.twin_source(kernel)
  return assert(shell.read("tests/bench/twins/" .. kernel.name .. ".cu"))
end

-- The arguments that a twin or a rival takes.
function cases.plain_args(kernel, size, args)
  if kernel.flatten then args = {kernel.flatten(table.unpack(args))} end
  for _, extra in ipairs {kernel.extra(size)} do args[#args + 1] = extra end
  return args
end

-- A result as numbers, to be compared.
function cases.numbers(kernel, result)
  return kernel.numbers and result:reinterpret(kernel.numbers) or result
end

-- A case has the `kernel`, `config`, `args` and `result` buffer, and `launch`, a function.
local function new(kernel, compiled, config, args, result)
  config = mw.config(config)
  return {
    kernel = compiled, config = config, args = args, result = cases.numbers(kernel, result),
    launch = function() compiled:launch(config, table.unpack(args)) end,
  }
end

function cases.lua(kernel, size, checks)
  local options = {name = kernel.name, checks = checks, float = kernel.float}
  return new(kernel, mw.kernel(kernel.fn, options), kernel.setup(size))
end

function cases.twin(kernel, size)
  local module = mw.module(cases.twin_source(kernel), {name = kernel.name .. ".cu"})
  local config, args, result = kernel.setup(size)
  if config.over then -- which a twin takes as the threads along x, and then y
    local shape = config.over.shape
    config = {cover = {shape[#shape], shape[#shape - 1]}, block = config.block}
  end
  args = cases.plain_args(kernel, size, args)
  return new(kernel, module:kernel(kernel.name), config, args, result)
end

return cases
