-- K.sum: the reduction that buffers have as a method.
local host = require "moonwarp.kernels.host"
local Options = require "moonwarp.kernels.options"
local reductions = require "moonwarp.array.reduce"

---@param b moonwarp.Buffer
---@param axis? integer|integer[]|moonwarp.array.ReduceOptions
---@param options? moonwarp.array.ReduceOptions
---@return any
return function(b, axis, options, ...)
  host.refuse_extra("K.sum(b [, axis] [, options])", 3, ...)
  host.current("sum", 1, b)
  return reductions.reduce("sum", b, Options.with_axis("sum", 2, axis, options, "out", "keepdims"))
end
