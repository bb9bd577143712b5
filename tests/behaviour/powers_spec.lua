-- Powers and logarithms that are whole in Lua are whole in a kernel, and fast_math keeps each
-- function's domain.
local mw = require "moonwarp"
local support = require "support"

local math = math
local INF, NAN = math.huge, 0 / 0

-- Applies `fn` to each pair of numbers, as elements of `dtype`.
local function apply(fn, dtype, pairs_of, options)
  local given, got = mw.buffer(dtype, pairs_of), mw.zeros(dtype, #pairs_of)
  mw.kernel(function()
    local i = mw.global_x()
    if i < #got then got[i] = fn(given[i][0], given[i][1]) end
  end, options):launch {cover = #got}
  return got:totable()
end

local function is_near(want, got, tolerance)
  if want ~= want then return got ~= got end
  if want == got then return 1 / want == 1 / got end
  return math.abs(want) < INF and math.abs(got - want) <= tolerance * math.abs(want)
end

local function expect(fn, dtype, pairs_of, tolerance, options)
  local wrong = {}
  for n, got in ipairs(apply(fn, dtype, pairs_of, options)) do
    local x, y = mw[dtype](pairs_of[n][1]), mw[dtype](pairs_of[n][2])
    local want = mw[dtype](fn(x, y))
    if not is_near(want, got, tolerance) and #wrong < 5 then
      wrong[#wrong + 1] = ("%.17g, %.17g gives %.17g, not %.17g"):format(x, y, got, want)
    end
  end
  assert.are.same({}, wrong)
end

local function product(xs, ys)
  local all = {}
  for _, x in ipairs(xs) do
    for _, y in ipairs(ys) do all[#all + 1] = {x, y} end
  end
  return all
end

-- Those whose result has at most `bits` significant bits.
local function exact_powers(bits, least, most)
  local all = {}
  for k = least, most do all[#all + 1] = {2, k} end
  for base = 3, 250 do
    for k = 0, math.floor((bits - 1) / math.log(base, 2)) do
      table.move({{base, k}, {-base, k}, {base / 16, k}, {base * base, k / 2}}, 1, 4, #all + 1, all)
    end
  end
  return all
end

local function power(x, y) return x ^ y end

local EDGES = {0.0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 2.5, -2.5, INF, -INF, NAN}

describe("powers and logarithms", function()
  support.each_device({"cpu", "sim", "cuda", cubins = true}, function()
    it("a power that a float can hold is exact", function()
      expect(power, "f64", exact_powers(53, -1074, 1023), 0)
      expect(power, "f32", exact_powers(24, -149, 127), 0)
    end)

    it("any other power of doubles is within the last bit, and nearly always Lua's", function()
      math.randomseed(1)
      local all = product(EDGES, {1e300, -1e300, 2 ^ 53 - 1, 1075, -1075, table.unpack(EDGES)})
      for _ = 1, 3000 do
        local x = 2 ^ ((math.random() - 0.5) * 2 ^ math.random(-20, 11))
        all[#all + 1] = {x, (math.random() - 0.5) * 2 ^ math.random(0, 10) / math.log(x, 2)}
      end
      expect(power, "f64", all, 2 ^ -52)
      local same = 0
      for n, got in ipairs(apply(power, "f64", all)) do
        if is_near(power(table.unpack(all[n])), got, 0) then same = same + 1 end
      end
      assert.is_true(same > 0.98 * #all, same)
    end)

    it("a constant power keeps its edges, and is exact where a float can hold it", function()
      local exponents = {3, 5, 7, 16, 0.5, 1.5, -0.5, -1, -1.5, -2}
      local function constant_power(x, y)
        for n = mw.unroll(1), #exponents do
          if y == exponents[n] then return x ^ exponents[n] end
        end
        return y
      end
      local bases, others = {2 ^ 70, 2 ^ -46, 2 ^ 98, 0.0, -0.0, -1, 4, INF, -INF, NAN}, {}
      local exact = product(bases, exponents)
      table.move({{-255, 3}, {27, 5}, {9, 7}, {225, 0.5}, {225, 1.5}}, 1, 5, #exact + 1, exact)
      for n = 1, 200 do others[n] = (n - 50) * 0.0371 end
      for dtype, tolerance in pairs {f32 = 2 ^ -22, f64 = 2 ^ -52} do
        expect(constant_power, dtype, exact, 0)
        expect(constant_power, dtype, product(others, exponents), tolerance)
      end
    end)

    it("the logarithm of a power of the base is whole", function()
      for dtype, reach in pairs {f64 = {[2] = 1022, [10] = 300}, f32 = {[2] = 126, [10] = 37}} do
        for base, most in pairs(reach) do
          local all = {}
          for k = -most, most do all[#all + 1] = {base ^ k, 0} end
          expect(function(x) return math.log(x, base) end, dtype, all, 0)
        end
      end
    end)

    it("the floor of a logarithm is Lua's, at each power and beside it", function()
      local all = {}
      for base = 2, 40 do
        for k = 1, math.floor(math.log(1e14, base)) do
          for off = -1, 1 do all[#all + 1] = {base ^ k + off, base} end
        end
      end
      expect(function(x, base) return math.floor(math.log(x, base)) end, "f64", all, 0)
      expect(function(x, base) return math.ceil(math.log(x) / math.log(base)) end, "f64", all, 0)
    end)

    it("logarithms keep their edges", function()
      expect(function(x, base) return math.log(x, base) end, "f64", product(EDGES, {2, 10, 3}),
        4e-16)
    end)

    it("fast_math keeps the domain of ^, / and //", function()
      local fast = {fast_math = true}
      expect(power, "f32", product(EDGES, EDGES), 1e-5, fast)
      expect(function(x) return x ^ 3 + x ^ 0 end, "f32", product(EDGES, {0}), 0, fast)
      local sizes = {2 ^ 127, -1.5 * 2 ^ 126, 8, INF, NAN}
      expect(function(x, y) return x / y end, "f32", product(sizes, sizes), 1e-6, fast)
      local multiples = {}
      for n = 1, 400 do multiples[n] = {n * (n % 7 + 1), n} end
      expect(function(x, y) return x // y + math.floor(x / y) end, "f32", multiples, 0, fast)
    end)

    it("fast_math keeps the domain of the other functions", function()
      local values = {2 ^ 127, -2 ^ 126, 100, -100, table.unpack(EDGES)}
      local functions = {math.sqrt, mw.rsqrt, math.log, math.asin, math.acos, mw.tanh, mw.erf,
        math.fmod, function(x, y) return math.atan(x, y) end, function(x) return math.exp(x) end}
      for n, fn in ipairs(functions) do
        local takes_two = fn == math.fmod or n == 9
        local function flushed(x, y)
          local result = takes_two and fn(x, y) or fn(x)
          return math.abs(result) < 1e-30 and 0.0 or result
        end
        expect(flushed, "f32", product(values, takes_two and values or {0}), 1e-3,
          {fast_math = true})
      end
    end)
  end)
end)
