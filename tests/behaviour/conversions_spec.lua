-- Every conversion between two element types, at its rounding boundaries: by a cast, by a store,
-- on a constant, and on the host. The reference rounds in integers, and shares no code with them.
local mw = require "moonwarp"
local support = require "support"

local math, type = math, type

-- A float type's significant bits, and the exponents of its least and greatest normal numbers.
-- One that saturates also has its largest value.
local FLOATS = {f16 = {11, -14, 15}, bf16 = {8, -126, 127}, f32 = {24, -126, 127},
  f64 = {53, -1022, 1023}, e4m3 = {4, -6, 8, 448.0}, e5m2 = {3, -14, 15, 57344.0}}
local INTEGERS = {i8 = 8, u8 = 8, i16 = 16, u16 = 16, i32 = 32, u32 = 32, i64 = 64, u64 = 64}
local TYPES = {"i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "bf16", "f32", "f64",
  "e4m3", "e5m2"}

-- A finite number's magnitude as an unsigned integer times a power of two.
local function take_apart(x)
  if math.type(x) == "integer" then return math.abs(x), 0 end
  local bits = ("<i8"):unpack(("<d"):pack(x))
  local field, fraction = bits >> 52 & 0x7ff, bits & (1 << 52) - 1
  return field == 0 and fraction or fraction | 1 << 52, math.max(field, 1) - 1075
end

local function round_to(dtype, x)
  local precision, least, greatest, largest = table.unpack(FLOATS[dtype])
  if largest and (x > largest or x < -largest) then return x < 0 and -largest or largest end
  if x ~= x or x == 0 or x == math.huge or x == -math.huge then return x * 1.0 end
  local digits, exponent = take_apart(x)
  local width = 0
  while digits >> width ~= 0 do width = width + 1 end
  local dropped = math.max(math.max(width + exponent - 1, least) - precision + 1 - exponent, 0)
  local kept, half = digits >> dropped, dropped > 0 and digits >> dropped - 1 & 1 == 1
  if half and (kept & 1 == 1 or digits & (1 << dropped - 1) - 1 ~= 0) then kept = kept + 1 end
  local size = kept * 2.0 ^ (exponent + dropped)
  if size >= 2.0 ^ (greatest + 1) then size = math.huge end
  return x < 0 and -size or size
end

local function wrap_to(dtype, n)
  local bits = INTEGERS[dtype]
  local low = n & (1 << bits) - 1
  return dtype:find "^i" and low >> bits - 1 == 1 and low - (1 << bits) or low
end

local function truncate_to(dtype, x)
  local signed = dtype:find "^i"
  local bits = INTEGERS[dtype] - (signed and 1 or 0)
  if x ~= x then return 0 end
  if x >= 2.0 ^ bits then return (1 << bits) - 1 end
  if x <= (signed and -2.0 ^ bits or 0) then return signed and -(1 << bits) or 0 end
  if x >= 2.0 ^ 63 then return math.tointeger(x - 2.0 ^ 64) end
  return x < 0 and math.ceil(x) or math.floor(x)
end

local function convert(dtype, x)
  if FLOATS[dtype] then return round_to(dtype, x) end
  return (math.type(x) == "integer" and wrap_to or truncate_to)(dtype, x)
end

-- Calls `add` with each power of two, and each kind of tie above it in each float type: one that
-- rounds down, one that rounds up, and one that carries into the next power.
local function each_boundary(exponents, power, add)
  for _, exponent in ipairs(exponents) do
    add(power(exponent))
    for _, format in pairs(FLOATS) do
      local half = power(math.max(exponent, format[2]) - format[1])
      if not format[4] or exponent >= format[2] - format[1] and exponent <= format[3] then
        add(power(exponent) + half)
        add(power(exponent) + 3 * half)
        add(2 * power(exponent) - half)
      end
    end
  end
end

local function spell(x) return x ~= x and "nan" or ("%q"):format(x) end

-- The values of a type that lie at a boundary, or next to one.
local function boundaries(dtype)
  local values, seen = {}, {}
  local function keep(x)
    x = convert(dtype, x)
    if not seen[spell(x)] then values[#values + 1], seen[spell(x)] = x, true end
  end
  if INTEGERS[dtype] then
    local exponents = {0, 7, 8, 11, 15, 16, 23, 24, 25, 30, 31, 32, 53, 54, 62, 63}
    each_boundary(exponents, function(e) return e < 0 and 0 or 1 << e end, function(n)
      for off = -1, 1 do keep(n + off) keep(-n - off) end
    end)
    return values
  end
  local exponents = {-150, -149, -134, -133, -127, -126, -25, -24, -17, -15, -14, -10,
    -7, -6, -1, 0, 7, 8, 15, 16, 31, 32, 63, 64, 127}
  each_boundary(exponents, function(e) return 2.0 ^ e end, function(x)
    local step = x * 2.0 ^ -FLOATS[dtype][1] * 1.25
    for off = -1, 1 do keep(x + off * step) keep(-x - off * step) end
  end)
  for _, x in ipairs {0.0, -0.0, 0 / 0, math.huge, -math.huge, 127.5, -128.5, 255.5} do keep(x) end
  return values
end

local function expect(how, from, to, values, got)
  for n, x in ipairs(values) do
    if spell(got[n]) ~= spell(convert(to, x)) then
      assert.are.equal(spell(convert(to, x)), spell(got[n]),
        ("%s of the %s %s to %s"):format(how, from, spell(x), to))
    end
  end
end

local function can_store(from, to) return FLOATS[to] or INTEGERS[from] end

-- A buffer for each type's casts, as Lua numbers, and for its stores.
local function make_outputs(from, count)
  local outputs = {}
  for n, to in ipairs(TYPES) do
    outputs[n] = {cast = mw[to], casts = mw.zeros(FLOATS[to] and "f64" or "i64", count),
      stores = can_store(from, to) and mw.zeros(to, count)}
  end
  return outputs
end

local function write_all(outputs, i, x)
  for n = mw.unroll(1), #outputs do
    local output = outputs[n]
    output.casts[i] = output.cast(x)
    if type(output.stores) == "userdata" then output.stores[i] = x end
  end
end

local function expect_all(from, values, outputs)
  for n, to in ipairs(TYPES) do
    expect("a cast", from, to, values, outputs[n].casts:totable())
    if outputs[n].stores then expect("a store", from, to, values, outputs[n].stores:totable()) end
  end
end

describe("conversions round once", function()
  support.each_device(function()
    -- elements_spec.lua loads every value of the last two.
    for _, from in ipairs {table.unpack(TYPES, 1, #TYPES - 2)} do
      it("from " .. from .. ", in a kernel", function()
        local values = boundaries(from)
        local given, outputs = mw.buffer(from, values), make_outputs(from, #values)
        mw.kernel(function()
          local i = mw.global_x()
          if i < #given then write_all(outputs, i, given[i]) end
        end):launch {cover = #given}
        expect_all(from, values, outputs)
      end)
    end

    it("from an argument or a constant", function()
      local ties = {(1 << 25) + (1 << 17) + 1, -(1 << 60) - (1 << 52) - 1,
        (1 << 60) + (1 << 36) + 1, 1 + 2 ^ -8 + 2 ^ -40, 1 + 2 ^ -11 + 2 ^ -40}
      for from, values in pairs {i64 = {table.unpack(ties, 1, 3)}, f64 = {table.unpack(ties, 4)}} do
        local outputs = make_outputs(from, #values)
        mw.kernel(function()
          for n = mw.unroll(1), #values do write_all(outputs, n - 1, values[n]) end
        end):launch {grid = 1, block = 1}
        expect_all(from, values, outputs)
        outputs = make_outputs(from, #values)
        local kernel = mw.kernel(function(i, x) write_all(outputs, i, x) end)
        for n, x in ipairs(values) do kernel:launch({grid = 1, block = 1}, n - 1, x) end
        expect_all(from, values, outputs)
      end
    end)
  end)

  for _, from in ipairs {"i64", "f64"} do
    it("from " .. from .. ", on the host", function()
      local values = boundaries(from)
      for _, to in ipairs(TYPES) do
        local casts, fills, one = {}, {}, mw.zeros(to, 1)
        for n, x in ipairs(values) do
          casts[n], fills[n] = mw[to](x), can_store(from, to) and one:fill(x)[0]
        end
        expect("a cast", from, to, values, casts)
        if can_store(from, to) then
          expect("a fill", from, to, values, fills)
          expect("a list", from, to, values, mw.buffer(to, values):totable())
        end
      end
    end)
  end
end)
