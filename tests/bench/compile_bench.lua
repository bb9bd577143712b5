-- The time from bytecode to CUDA text, and how it grows with the kernel.
local bench = require "bench.harness"
local mw = require "moonwarp"

-- Ten lines with a loop, a branch, a helper and checked accesses. @ is the paragraph's number.
local PARAGRAPH = [[
  do local j = (i * @ + n) % #x
    local v = x[j] * @.5
    for k = 0, n - 1 do
      sum = sum + x[k] * v
    end
    if v > sum and j + @ < #y then
      y[j + @] = clamp(v, -1, 1)
    else
      count = count + (j >> 2) // 3
    end end
]]

local function kernel_of(lines)
  local parts = {[[
local mw = ...
local function clamp(v, low, high)
  if v < low then return low end
  return v > high and high or v
end
return function(x, y, n)
  local i, sum, count = mw.global_x(), 0, 0
  if i >= #y then return end
]]}
  for paragraph = 1, lines // 10 - 1 do parts[#parts + 1] = PARAGRAPH:gsub("@", paragraph) end
  return assert(load(table.concat(parts) .. "  y[i] = sum + count\nend", "=compile"))(mw)
end

local x = mw.zeros("f32", 4)

local function compile(lines)
  local fn = kernel_of(lines)
  return function() assert(#mw.kernel(fn):source(x, x, 3) > 20 * lines) end
end

local short, medium, long = bench.time({compile(50), compile(200), compile(2000)}, 21)
bench.section("Bytecode to CUDA text", "Time", "Against")
bench.row {name = "50 lines, against 1 ms", ours = short, theirs = 1e-3, unit = "s", at_most = 1}
bench.row {name = "200 lines, against 4 times 50", ours = medium, theirs = 4 * short, unit = "s"}
bench.row {name = "2,000 lines, against 10 times 200", ours = long, theirs = 10 * medium,
  unit = "s", at_most = 1.5}
