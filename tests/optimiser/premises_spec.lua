-- Checks that the host decides: code that relies on a launch's sizes is used for no other launch.
local mw = require "moonwarp"
local support = require "support"

local function copy(from, to)
  local i = mw.global_x()
  if i < #to then to[i] = from[i] end
end

local function zeros(...) return mw.zeros("i32", ...) end

local function counting(count)
  local numbers = {}
  for i = 1, count do numbers[i] = i end
  return mw.buffer("i32", numbers)
end

-- The premises in the code for a launch, sorted, and whether any check is left in it.
local function premises_of(fn, ...)
  local source, found = mw.kernel(fn):source(...), {}
  for premise in source:gmatch("\n//   ([^\n]*)") do found[#found + 1] = premise end
  table.sort(found)
  return found, source:find("mw_fault", 1, true) ~= nil
end

describe("premises", function()
  local cases = {
    {"a guard on another buffer", copy, {{cover = 8}, zeros(8), zeros(8)}, {"#to <= #from"}},
    {"an exact launch", function(y) y[mw.global_x()] = 1 end,
      {{grid = 2, block = 4}, zeros(8)}, {"block.x * grid.x <= #y"}},
    {"a matrix kept flat", function(a, rows, cols)
      local x, y = mw.global_x(), mw.global_y()
      if x < cols and y < rows then a[y * cols + x] = 1 end
    end, {{cover = {3, 4}}, zeros(12), 4, 3}, {"rows * cols <= #a"}},
    {"records", function(a, n)
      for i = 0, n - 1 do a[3 * i + 2] = a[3 * i] + a[3 * i + 1] end
    end, {{grid = 1, block = 1}, zeros(12), 4}, {"3 * n <= #a"}},
    {"bytes as indices", function(bytes, counts) mw.atomic_add(counts, bytes[0], 1) end,
      {{cover = 1}, mw.zeros("u8", 1), zeros(256)}, {"1 <= #bytes", "256 <= #counts"}},
    {"dynamic shared memory", function() mw.dynamic_shared("i32")[mw.thread_idx_x()] = 1 end,
      {{grid = 1, block = 8, shared = 32}}, {"32 <= config.shared"}},
    {"a divisor", function(y, n)
      local i = mw.global_x()
      if i < #y then y[i] = i // n end
    end, {{cover = 8}, zeros(8), 3}, {"1 <= n"}},
  }
  for _, case in ipairs(cases) do
    it("replace the checks of " .. case[1], function()
      assert.are.same({case[4], false}, {premises_of(case[2], table.unpack(case[3]))})
    end)
  end

  it("name the quotients that the host works out", function()
    local source = mw.kernel(function(a, scale, cols)
      local i = mw.global_x()
      if i < #a then a[i] = scale[i // cols] end
    end):source({cover = 6}, zeros(6), zeros(2), 3)
    support.contains(source, "//   $1 + 1 <= #scale\n// where $1 is (#a - 1) // cols\n")
  end)

  it("do not limit a product that is a hash, or is only stored", function()
    assert.are.same({{}, false}, {premises_of(function(y, seed)
      local i = mw.global_x()
      if i < #y then y[i] = (seed * 747796405 >> 7) + i * seed end
    end, {cover = 8}, zeros(8), 1)})
  end)

  it("are not made when the launch breaks them", function()
    assert.are.same({{}, true}, {premises_of(copy, {cover = 8}, zeros(7), zeros(8))})
  end)

  it("are not made for code that is asked for without a config", function()
    assert.are.same({{}, true}, {premises_of(copy, zeros(8), zeros(8))})
  end)

  it("leave the checks of indices that come from data", function()
    assert.are.same({{"#y <= #at"}, true}, {premises_of(function(x, at, y)
      local i = mw.global_x()
      if i < #y then y[i] = x[at[i]] end
    end, {cover = 8}, zeros(8), zeros(8), zeros(8))})
  end)
end)

support.each_device({"cpu", "sim", "cuda"}, function()
  local function faults(kernel, message, ...)
    local args = {...}
    support.raises(function()
      kernel:launch(table.unpack(args))
      mw.sync()
    end, message)
  end

  it("faults when a later launch breaks a premise, and goes on after it", function()
    local kernel, to = mw.kernel(copy), zeros(8)
    kernel:launch({cover = 8}, counting(8), to)
    faults(kernel, "index 7 out of bounds for 'from' of length 7", {cover = 8}, zeros(7), zeros(8))
    local longer = zeros(9)
    kernel:launch({cover = 9}, counting(10), longer)
    assert.are.same({counting(8):totable(), counting(9):totable()},
      {to:totable(), longer:totable()})
  end)

  it("works out a quotient again for each launch", function()
    local kernel = mw.kernel(function(a, scale, cols)
      local i = mw.global_x()
      if i < #a then a[i] = scale[i // cols] end
    end)
    local a, scale = zeros(6), counting(2)
    kernel:launch({cover = 6}, a, scale, 3)
    assert.are.same({1, 1, 1, 2, 2, 2}, a:totable())
    faults(kernel, "index 2 out of bounds for 'scale' of length 2", {cover = 6}, a, scale, 2)
    faults(kernel, "attempt to divide by zero", {cover = 6}, a, scale, 0)
  end)

  it("computes in 64 bits once a product of sizes needs them", function()
    local kernel = mw.kernel(function(out, a, b, c) out[0] = a * b * c // 3 end)
    local out = mw.zeros("i64", 1)
    for _, size in ipairs {10, 1023, 1 << 20} do
      kernel:launch({cover = 1}, out, size, size, size + 9)
      assert.are.equal(size * size * (size + 9) // 3, out[0])
    end
  end)

  it("sums in 64 bits once a loop is long enough to need them", function()
    local kernel = mw.kernel(function(x, out, turns)
      local sum = 0
      for _ = 1, turns do sum = sum + x[0] end
      out[0] = sum // 3
    end)
    local x, out = mw.buffer("u16", {65535}), mw.zeros("i64", 1)
    for _, turns in ipairs {2049, 70000} do
      kernel:launch({cover = 1}, x, out, turns)
      assert.are.equal(65535 * turns // 3, out[0])
    end
  end)

  it("tests the grid, and an argument that a plan may change", function()
    local kernel = mw.kernel(function(y, skip) y[mw.block_idx_x() + skip] = 1 end)
    local y, skip = zeros(4), mw.param(1)
    kernel:launch({grid = 3, block = 1}, y, 1)
    faults(kernel, "index 4 out of bounds for 'y' of length 4", {grid = 4, block = 1}, y, 1)
    local plan = mw.plan(function() kernel:launch({grid = 3, block = 1}, y, skip) end)
    plan:run()
    skip:set(2)
    support.raises(function()
      plan:run()
      mw.sync()
    end, "index 4 out of bounds for 'y' of length 4")
  end)

  it("stops sharing a row length when the rows differ", function()
    local kernel = mw.kernel(function(from, to)
      to[mw.thread_idx_y()][mw.thread_idx_x()] = from[mw.thread_idx_y()][mw.thread_idx_x()]
    end)
    local from = counting(4):reshape(2, 2)
    local same, wider = zeros(2, 2), zeros(2, 3)
    kernel:launch({grid = 1, block = {2, 2}}, from, same)
    kernel:launch({grid = 1, block = {2, 2}}, from, wider)
    assert.are.same({{{1, 2}, {3, 4}}, {{1, 2, 0}, {3, 4, 0}}}, {same:totable(), wider:totable()})
  end)
end)
