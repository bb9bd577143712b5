-- The geometric mean and the worst of the ratios of many kernels.
local bench = require "bench.harness"

local summary = {}

local function print_rows(which, rows, targets)
  if #rows == 0 then return end
  local logs, worst = 0, rows[1]
  for _, row in ipairs(rows) do
    logs = logs + math.log(row.ours / row.theirs)
    if row.ours / row.theirs > worst.ours / worst.theirs then worst = row end
  end
  bench.row {name = "geometric mean of " .. which:format(#rows), ours = math.exp(logs / #rows),
    theirs = 1, at_most = targets.mean}
  bench.row {name = "worst of " .. which:format(#rows), ours = worst.ours / worst.theirs,
    theirs = 1, at_most = targets.worst, note = worst.name}
end

-- Prints them for the rows of bench.fields, and then for those together with the other lists of
-- rows. `targets` has the most for the `mean` and for the `worst`.
function summary.print(title, targets, from_fields, ...)
  local all = {}
  for _, rows in ipairs {from_fields, ...} do table.move(rows, 1, #rows, #all + 1, all) end
  bench.section(title)
  print_rows("the %d from several fields", from_fields, targets)
  print_rows("all %d kernels", all, targets)
end

return summary
