-- Holds each function of one f32 to its bound on `cpu`, for all 2^32 inputs, against the f64's.
-- Usage, from the root: moonwarp tests/cpu/every_f32.lua [NAME...]
package.path = "tests/?.lua;" .. package.path
local functions = require "cpu.maths"
local mw = require "moonwarp"

local THREADS, INF = 1 << 16, math.huge

-- Infinite if a NaN, an infinity or a sign is wrong.
local function ulps(got, wanted)
  local binade = mw.bits_float64(mw.float_bits64(wanted) & 0x7ff << 52)
  local distance = mw.abs(got - wanted) / (mw.max(binade, 0x1p-126) * 0x1p-23)
  local same = mw.float_bits(got) == mw.float_bits(wanted)
  local right_sign = mw.float_bits(got) ~ mw.float_bits(wanted) < 1 << 31
  if got ~= got and wanted ~= wanted or same and mw.abs(got) == INF then return 0 end
  return right_sign and distance == distance and distance or INF
end

local function worst_of(fn)
  local kernel = mw.kernel(function(worst, first)
    local i = mw.global_x()
    local x = mw.bits_float(first + i)
    worst[i] = mw.max(worst[i], ulps(fn(x), fn(mw.f64(x))))
  end)
  local worst = mw.zeros("f64", THREADS)
  for first = 0, (1 << 32) - 1, THREADS do kernel:launch({cover = THREADS}, worst, first) end
  return math.max(table.unpack(worst:totable()))
end

mw.use("cpu")
local chosen, passed = {}, true
for _, name in ipairs(arg) do chosen[name] = true end
for _, row in ipairs(functions) do
  if not row.takes_two and (#arg == 0 or chosen[row[1]]) then
    local worst = worst_of(row[2])
    print(("%-12s %.3f ulps, of %g allowed"):format(row[1], worst, row.f32))
    passed = passed and worst <= row.f32
  end
end
os.exit(passed)
