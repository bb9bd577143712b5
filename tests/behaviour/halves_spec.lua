-- The bits of f16 and bf16, and atomic sums of them.
local mw = require "moonwarp"
local support = require "support"

local INF, NAN = math.huge, 0 / 0

-- `step` is the gap above 1, and `least` the smallest denormal.
local TYPES = {
  f16 = {to_bits = mw.float_bits16, from_bits = mw.bits_float16, one = 0x3c00, infinity = 0x7c00,
    step = 0x1p-10, least = 0x1p-24, largest = 65504},
  bf16 = {to_bits = mw.bfloat_bits16, from_bits = mw.bits_bfloat16, one = 0x3f80, infinity = 0x7f80,
    step = 0x1p-7, least = 0x1p-133, largest = 0x1.fep127},
}

local function spell(value) return value ~= value and "nan" or ("%q"):format(value + -0.0) end

-- Each row is a double and its bits. The third would be a tie, if it were first rounded to f32.
local function roundings(type)
  local tie = 1 + type.step / 2
  return {{1, type.one}, {tie, type.one}, {tie + 0x1p-40, type.one + 1}, {-0.0, 0x8000},
    {type.least, 1}, {-type.largest, 0x7fff + type.infinity}, {1e300, type.infinity},
    {NAN, 0x7fff}}
end

-- Each row is the old value, the operand, their sum and their difference.
local function sums(type)
  local step, least, largest = type.step, type.least, type.largest
  return {{1.5, -2.25, -0.75, 3.75}, {1, step / 2, 1, 1 - step / 2},
    {1 + step, step / 2, 1 + 2 * step, 1}, {least, 2 * least, 3 * least, -least},
    {largest, largest, INF, 0}, {INF, -INF, NAN, INF}, {-0.0, 0.0, 0.0, -0.0}}
end

local function column(rows, n)
  local values = {}
  for i, row in ipairs(rows) do values[i] = row[n] end
  return values
end

for dtype, type in pairs(TYPES) do
  describe("the bits of " .. dtype, function()
    local rows = roundings(type)

    it("are found on the host", function()
      for _, row in ipairs(rows) do
        assert.are.equal(row[2], type.to_bits(row[1]))
        assert.are.equal(spell(mw[dtype](row[1])), spell(type.from_bits(row[2] - 0x10000)))
      end
    end)

    support.each_device({cubins = true}, function()
      it("are found in kernels and in expressions", function()
        local x, bits = mw.buffer("f64", column(rows, 1)), mw.zeros("i64", 3, #rows)
        local back = mw.zeros("f32", #rows)
        mw.kernel(function()
          local i = mw.thread_idx_x()
          bits[0][i], bits[1][i] = type.to_bits(x[i]), type.to_bits(i - 3)
          bits[2][i] = type.to_bits(type.from_bits(type.one + 0x10001))
          back[i] = type.from_bits(bits[0][i] | -1 << 16)
        end):launch {grid = 1, block = #rows}
        assert.are.same(column(rows, 2), bits[0]:totable())
        local of_buffer = type.to_bits(x)
        local halves = type.from_bits(of_buffer)
        assert.are.same({"u16", dtype, column(rows, 2)},
          {of_buffer.dtype, halves.dtype, of_buffer:totable()})
        for i, row in ipairs(rows) do
          local want = spell(mw[dtype](row[1]))
          assert.are.same({type.to_bits(i - 4), type.one + 1, want, want},
            {bits[1][i - 1], bits[2][i - 1], spell(back[i - 1]), spell(halves[i - 1])})
        end
      end)
    end)
  end)

  describe("atomic sums of " .. dtype, function()
    support.each_device({cubins = true, faultless = true}, function()
      it("round once, return the old value, and reach the end of an odd length", function()
        local rows = sums(type)
        local count, operands = #rows, mw.buffer("f64", column(rows, 2))
        local added, taken = mw.buffer(dtype, column(rows, 1)), mw.buffer(dtype, column(rows, 1))
        local results = mw.zeros(dtype, count, 4)
        mw.kernel(function()
          local i, tile = mw.thread_idx_x(), mw.shared(dtype, count)
          tile[i] = added[i]
          results[i][0] = mw.atomic_add(added, i, operands[i])
          results[i][1] = mw.atomic_sub(taken, i, operands[i])
          results[i][2] = mw.atomic_add(tile, i, operands[i])
          results[i][3] = tile[i]
        end):launch {grid = 1, block = count}
        for n, row in ipairs(rows) do
          local want = {row[1], row[1], row[1], row[3], row[3], row[4]}
          local got = results[n - 1]:totable()
          got[5], got[6] = added[n - 1], taken[n - 1]
          for k = 1, #want do assert.are.equal(spell(want[k]), spell(got[k]), n .. ", " .. k) end
        end
      end)

      it("lose no update, and hand each old value to one thread", function()
        local totals, seen = mw.zeros(dtype, 3), mw.zeros("i32", 3, 200)
        mw.kernel(function()
          local id = mw.global_x()
          mw.atomic_add(seen[id % 3], mw.i32(mw.atomic_add(totals, id % 3, 1)), 1)
        end):launch {grid = 6, block = 100}
        assert.are.same({200, 200, 200}, totals:totable())
        for _, counts in ipairs(seen:totable()) do
          for _, count in ipairs(counts) do assert.are.equal(1, count) end
        end
      end)

      it("are the only atomics that it has", function()
        local line = debug.getinfo(1, "l").currentline
        local kernel = mw.kernel(function(x) mw.atomic_max(x, 0, 1) end)
        support.raises(function() kernel:launch({cover = 1}, mw.zeros(dtype, 1)) end,
          "halves_spec.lua:" .. line + 1,
          "mw.atomic_max needs elements of a 32- or 64-bit type, not " .. dtype)
      end)
    end)
  end)
end
