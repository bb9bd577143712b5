-- Measures a call of the library, for its specs and its benchmark.
local mw = require "moonwarp"
local host = require "moonwarp.kernels.host"

local measure = {}

-- The simulator's counters for all that `work` launches, added up.
function measure.counts(work)
  mw.counters(true)
  work()
  local totals = {global_sectors = 0, ideal_sectors = 0, shared_requests = 0, bank_conflicts = 0}
  for _, line in ipairs(mw.counters(true)) do
    for name, total in pairs(totals) do totals[name] = total + line[name] end
  end
  return totals
end

-- The bytes of the buffers that `work` makes, other than the one that it returns.
function measure.scratch(work)
  local constructors, sizes = {empty = mw.empty, zeros = mw.zeros}, {}
  for name, construct in pairs(constructors) do
    mw[name] = function(...)
      local b = construct(...)
      sizes[b] = #host.elements(name, 1, b) * host.types[b.dtype].size
      return b
    end
  end
  local ok, result = pcall(work)
  for name, construct in pairs(constructors) do mw[name] = construct end
  assert(ok, result)
  local total = 0
  for b, size in pairs(sizes) do total = total + (rawequal(b, result) and 0 or size) end
  return total
end

return measure
