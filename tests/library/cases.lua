-- What the library's specs share: which types run where, data for them, and comparisons.
local busted = require "busted"
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local dtypes = require "moonwarp.dtypes"
local support = require "support"

local assert = busted.assert
local cases = {}

cases.TYPES = "i8 u8 i16 u16 i32 u32 i64 u64 f16 bf16 f32 f64" -- those that NumPy is asked about
cases.FLOATS = "f16 bf16 f32 f64 e4m3 e5m2"
cases.REALS = cases.TYPES .. " e4m3 e5m2"
cases.ORDERED = cases.REALS .. " bool"
cases.ALL = cases.ORDERED .. " c64 c128"
cases.every_type = os.getenv("MOONWARP_TEST_EVERY_TYPE") == "1"

function cases.is_float(dtype) return dtypes[dtype].is_float end

function cases.bits(dtype) return 8 * dtypes[dtype].size end

-- Whether a device is given every case, or only a sample.
function cases.is_thorough(kind)
  return cases.every_type or kind == "lua" or kind == "cuda" and support.has_gpu
end

-- As support.each_device, where the simulator must find nothing at all.
function cases.each_device(kinds, body)
  support.each_device({faultless = true, table.unpack(kinds or {})}, body)
end

-- Declares `body(dtype, kind)` for each of `types` on each device. Compiling is what takes the
-- time, so a plain run gives cpu, sim and the stand-in driver only the types that `sample` lists
-- for them. The lua device, a real GPU and `make test-library` take them all.
function cases.each_type(types, sample, body)
  cases.each_device(nil, function(kind)
    for dtype in (cases.is_thorough(kind) and types or sample[kind] or "f32"):gmatch("%S+") do
      busted.describe(dtype, function() body(dtype, kind) end)
    end
  end)
end

function cases.list(count, value)
  local list = {}
  for i = 1, count do list[i] = value(i) end
  return list
end

-- Whole numbers from `low` to `high` in the type, which sums and products keep exact.
function cases.whole(dtype, count, low, high)
  math.randomseed(count, high)
  return cases.list(count, function()
    local x = math.random(low, high)
    if dtype == "bool" then return x % 2 == 1 end
    return mw[dtype](dtypes[dtype].is_complex and mw.complex(x, math.random(low, high)) or x)
  end)
end

local SPECIAL_FLOATS = {0.0, -0.0, math.huge, -math.huge, 0 / 0, -(0 / 0), 0x1p-24, -0x1p-24,
  0x1p-133, -0x1p-149, 0x1p-1074, 65504.0, -65504.0}

-- Numbers from all over the type, with many repeats and every edge.
function cases.varied(dtype, count)
  if dtype == "bool" or dtypes[dtype].is_complex then return cases.whole(dtype, count, -99, 99) end
  local cast, top = mw[dtype], 1 << cases.bits(dtype) - 1
  local edges = cases.is_float(dtype) and SPECIAL_FLOATS or {0, 1, -1, top, top - 1}
  math.randomseed(count)
  return cases.list(count, function(i)
    if i % 3 == 0 then return cast(edges[i // 3 % #edges + 1]) end
    if not cases.is_float(dtype) then return cast(math.random(0)) end
    return cast((math.random() - 0.5) * 2.0 ^ math.random(-20, 16))
  end)
end

-- Word i of a random sequence, and element i of a random buffer, as docs/library.md defines them.
function cases.word(seed, stream, i)
  return (select(i % 4 + 1, K.philox(i // 4, 0, stream & 0xffffffff, stream >> 32,
    seed & 0xffffffff, seed >> 32)))
end

function cases.random(dtype, seed, i)
  local part = dtypes[dtype].part
  if part ~= dtype then
    return mw.complex(cases.random(part, seed, 2 * i), cases.random(part, seed, 2 * i + 1))
  end
  if dtype == "bool" then return cases.word(seed, 0, i) % 2 == 1 end
  local precision = ({f16 = 11, bf16 = 8, f32 = 24, f64 = 53, e4m3 = 4, e5m2 = 3})[dtype]
  local wide = cases.bits(dtype) == 64
  local bits = cases.word(seed, 0, wide and 2 * i or i)
  if wide then bits = cases.word(seed, 0, 2 * i + 1) << 32 | bits end
  if not precision then return mw[dtype](bits) end
  return (bits >> (wide and 64 or 32) - precision) / 2 ^ precision
end

-- A buffer's elements as one list.
function cases.read(b)
  local list = {}
  local function take(rows, depth)
    if depth == 1 then return table.move(rows, 1, #rows, #list + 1, list) end
    for _, row in ipairs(rows) do take(row, depth - 1) end
  end
  take(b:totable(), #b.shape)
  return list
end

local function alike(a, b, tolerance)
  if type(a) ~= "number" or type(b) ~= "number" then return a == b end
  if a ~= a or b ~= b then return a ~= a and b ~= b end
  if a == b then return a ~= 0 or 1 / a == 1 / b end
  return tolerance and math.abs(b) < math.huge and math.abs(a - b) <= tolerance * math.abs(b)
end

-- Asserts that a buffer or a list holds `want`. NaN equals NaN, and -0.0 differs from 0.0.
function cases.same(want, got, tolerance)
  if type(got) ~= "table" then got = cases.read(got) end
  assert.are.equal(#want, #got)
  for i = 1, #want do
    if not alike(got[i], want[i], tolerance) then
      error(("element %d of %d is %s, not %s"):format(i - 1, #want, got[i], want[i]), 2)
    end
  end
end

-- The same for a buffer's type and shape too.
function cases.holds(dtype, shape, want, got, tolerance)
  assert.are.same({dtype, shape}, {got.dtype, got.shape})
  cases.same(want, got, tolerance)
end

-- The places of a list's elements in sorted order, from 0. A NaN is the largest.
function cases.order(dtype, list, descending)
  local order = cases.list(#list, function(i) return i - 1 end)
  table.sort(order, function(i, j)
    local a, b = list[i + 1], list[j + 1]
    if a == b or a ~= a and b ~= b then return i < j end
    if descending then a, b = b, a end
    if dtype == "u64" then return math.ult(a, b) end
    if dtype == "bool" then return b end
    return a < b or b ~= b
  end)
  return order
end

function cases.permuted(list, order)
  return cases.list(#order, function(i) return list[order[i] + 1] end)
end

return cases
