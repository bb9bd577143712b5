-- What the library's specs share: which types run where, data for them, and comparisons.
local busted = require "busted"
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local support = require "support"

local assert = busted.assert
local cases = {}

cases.TYPES = "i8 u8 i16 u16 i32 u32 i64 u64 f16 bf16 f32 f64"
cases.FLOATS = "f16 bf16 f32 f64"
cases.every_type = os.getenv("MOONWARP_TEST_EVERY_TYPE") == "1"

function cases.is_float(dtype) return dtype:find("f") ~= nil end

function cases.bits(dtype) return tonumber(dtype:match("%d+")) end

-- As support.each_device, where the simulator must find nothing at all.
function cases.each_device(kinds, body)
  support.each_device({faultless = true, table.unpack(kinds or {})}, body)
end

-- Declares `body(dtype, kind)` for each of `types` on each device. Compiling is what takes the
-- time, so a plain run gives cpu, sim and the stand-in driver only the types that `sample` lists
-- for them. The lua device, a real GPU and `make test-library` take them all.
function cases.each_type(types, sample, body)
  cases.each_device(nil, function(kind)
    local all = cases.every_type or kind == "lua" or kind == "cuda" and support.has_gpu
    for dtype in (all and types or sample[kind] or "f32"):gmatch("%S+") do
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
  return cases.list(count, function() return mw[dtype](math.random(low, high)) end)
end

local SPECIAL_FLOATS = {0.0, -0.0, math.huge, -math.huge, 0 / 0, -(0 / 0), 0x1p-24, -0x1p-24,
  0x1p-133, -0x1p-149, 0x1p-1074, 65504.0, -65504.0}

-- Numbers from all over the type, with many repeats and every edge.
function cases.varied(dtype, count)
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
  local precision = ({f16 = 11, bf16 = 8, f32 = 24, f64 = 53})[dtype]
  local wide = cases.bits(dtype) == 64
  local bits = cases.word(seed, 0, wide and 2 * i or i)
  if wide then bits = cases.word(seed, 0, 2 * i + 1) << 32 | bits end
  if not precision then return mw[dtype](bits) end
  return (bits >> (wide and 64 or 32) - precision) / 2 ^ precision
end

-- A buffer's elements as one list.
function cases.read(b)
  local count = 1
  for _, length in ipairs(b.shape) do count = count * length end
  return b:reshape(count):totable()
end

local function alike(a, b, tolerance)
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

return cases
