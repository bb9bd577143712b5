-- Shows the launches that some Lua makes, for a look at kernels that a library keeps to itself.
local mw = require "moonwarp"

-- Calls `work`, and `observe(kernel, config, ...)` before each launch that it makes. If that
-- returns "skip", the launch is not made.
return function(work, observe)
  local kernels = debug.getmetatable(mw.kernel(function() end))
  local index = kernels.__index
  local _ <close> = setmetatable({}, {__close = function() kernels.__index = index end})
  function kernels.__index(kernel, key)
    local found = index(kernel, key)
    if key ~= "launch" then return found end
    return function(...)
      if observe(...) ~= "skip" then return found(...) end
    end
  end
  work()
end
