-- Kernels that do the same for each index up to a count, with no word between their threads.
local mw = require "moonwarp"
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local host = require "moonwarp.kernels.host"

local RUN = 1024 -- indices for a thread on `lua`, where a thread is a coroutine, and is dear

---Gives the function that calls `body(i, ...)` on the device for each `i` below `count`. It passes on
---up to four arguments.
---@param name string the kernel's
---@param body fun(i: integer, a: any, b: any, c: any, d: any)
---@return fun(count: integer, a: any, b: any, c: any, d: any)
return function(name, body)
  local by_thread = fusion.kernel(function(count, a, b, c, d)
    local i = mw.global_x()
    if i < count then body(i, a, b, c, d) end
  end, name, true)
  local by_run = fusion.kernel(function(count, a, b, c, d)
    local first = mw.block_idx_x() * RUN
    for i = first, mw.min(first + RUN, count) - 1 do body(i, a, b, c, d) end
  end, name, true)

  return function(count, a, b, c, d)
    if count == 0 then return end
    local kernel, config = by_thread, {cover = count}
    if mw.device().kind == "lua" then
      kernel, config = by_run, {grid = host.pieces(count, RUN), block = 1}
    end
    kernel:launch(config, count, a, b or false, c or false, d or false)
  end
end
