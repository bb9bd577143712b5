-- A fill whose value is a param. In a plan it must be a kernel, whose arguments can change.
local mw = require "moonwarp"

local kernel = mw.kernel(function(elements, value)
  local i = mw.global_x()
  if i < #elements then elements[i] = value end
end, {name = "fill"})

---@param buffer any
---@param param any
return function(buffer, param)
  local count, current = 1, mw.device()
  for _, length in ipairs(buffer.shape) do count = count * length end
  local _ <close> = setmetatable({}, {__close = function() mw.use(current) end})
  mw.use(buffer.device)
  kernel:launch({cover = count}, buffer:reshape(count), param)
end
