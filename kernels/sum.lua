-- K.sum: each block adds up its share of a buffer, and then one block adds up those sums.
-- Memory sets the pace, so it costs nothing to add in 64 bits, as Lua does.
local mw = require "moonwarp"
local host = require "moonwarp.kernels.host"
local Tiling = require "moonwarp.kernels.tiling"

local REGISTERS = 32 -- so that a multiprocessor holds its full 2,048 threads

local kernel_for = host.memoize(function(dtype, on_processor)
  local facts = host.types[dtype]
  local widen = facts.float and mw.f64 or mw.i64
  local tiling = Tiling.new(on_processor and {threads = 1024, rounds = 8}
    or {threads = 256, width = 16 // facts.size, rounds = math.min(facts.size, 4)})

  return mw.kernel(function(b, sums)
    local sum = widen(0)
    tiling:each(b, function(x) sum = sum + x end)
    sum = mw.block_sum(sum)
    if tiling:thread() == 0 then sums[mw.block_idx_x()] = sum end
  end, {name = "K.sum", max_registers = REGISTERS}), tiling
end)

---@param b moonwarp.Buffer
---@return number
return function(b, ...)
  host.refuse_extra("K.sum(b)", 1, ...)
  b = host.elements("sum", 1, b)
  local float, on_processor = host.types[b.dtype].float, host.on_processor()
  if #b == 0 then return float and 0.0 or 0 end
  local kernel, tiling = kernel_for(b.dtype, on_processor)
  local total <close> = mw.empty(float and "f64" or "i64", 1)
  local config = tiling:fill_device(kernel, 0, b, total)
  if config.grid == 1 then
    kernel:launch(config, b, total)
  else
    local sums <close> = mw.empty(total.dtype, config.grid)
    kernel:launch(config, b, sums)
    kernel_for(sums.dtype, on_processor):launch({grid = 1, block = config.block}, sums, total)
  end
  return total[0]
end
