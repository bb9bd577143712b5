-- K.map: one kernel for a whole element-wise function, so its data crosses memory once.
local host = require "moonwarp.kernels.host"
local maps = require "moonwarp.array.map"

local USAGE = "write K.map(fn, out, ...), with an input after `out` for each parameter of fn"
local TOO_FEW = "'map' has too few inputs for its function, so `out` may be missing; " .. USAGE

---@param fn function
---@param out moonwarp.Buffer
---@param ... moonwarp.Buffer|moonwarp.Param|number|boolean
---@return moonwarp.Buffer out
return function(fn, out, ...)
  fn = host.callable("map", fn)
  host.current("map", 2, out, host.ANY_TYPE)
  local inputs = host.pack(...)
  for i = 1, inputs.n do
    local kind = host.kind(inputs[i])
    if kind == "table" then host.refuse_extra("K.map(fn, out, ...)", i + 1, inputs[i]) end
    if kind == "buffer" then host.current("map", i + 2, inputs[i], host.ANY_TYPE) end
  end
  maps.into(fn, out, inputs, maps.check_inputs(fn, inputs, 3, USAGE) and TOO_FEW or nil)
  return out
end
