-- The generic for: over tables, arrays, and iterators written in Lua.
local mw = require "moonwarp"
local Pack = require "behaviour.pack"
local support = require "support"

local ipairs, math, next, pairs = ipairs, math, next, pairs
local select, setmetatable, type = select, setmetatable, type
local rows = Pack.product({-2, 0, 1, 5}, {0.5, -4.0})
local ONE = {grid = 1, block = 1}

local function numbers(count, first)
  local list = {}
  for i = first or 1, count do list[i] = i * i - 7 end
  return list
end

local short, long, from_zero = {3, 0.5, -2}, numbers(300), numbers(20, 0)
local mixed = {1, 2, 3, 4, 5, 6, 7, 8, 9, 0.5}
local named = numbers(12)
named.extra = 1000
local steps = {math.abs, function(v) return v * 3 end, {gain = 2}, "skip", false, 4}
local settings = {gain = 2, bias = 0.25, [1] = 7, [2.5] = 9, [true] = 11}
local inherited = setmetatable({1, 2}, {__index = {0, 0, 30, 40}})

local function range(first, last)
  local i = first - 1
  return function()
    i = i + 1
    if i <= last then return i end
  end
end

local function values(list)
  local i = 0
  return function()
    i = i + 1
    return list[i]
  end
end

local function filter(keep, iterator)
  return function()
    for v in iterator do
      if keep(v) then return v end
    end
    return nil
  end
end

local function squares(last, i)
  if i < last then return i + 1, (i + 1) * (i + 1) end
end

local tables = Pack.new()

tables:same("ipairs stops at the first nil, and not at false", function(n, x)
  local sum, last = 0.0, 0
  for i, v in ipairs {n, x, false, 2, nil, 9} do sum, last = sum + (v or 100) * i, i end
  for _ in ipairs {} do last = -1 end
  return sum, last
end, rows)
tables:same("ipairs takes elements of any kind", function(n)
  for _, step in ipairs(steps) do
    if type(step) == "function" then
      n = step(n)
    elseif type(step) == "table" then
      n = n * step.gain
    elseif type(step) == "number" then
      n = n - step
    end
  end
  return n
end, rows)
tables:same("ipairs walks captured numbers, each with its type", function(n)
  local a, b, c, integers = 0.0, 0, 0, 0
  for i, v in ipairs(short) do a = a + v * i * n end
  for i, v in ipairs(long) do b = b + (v ~ n) * i end
  for i, v in ipairs(from_zero) do c = c + v * i end
  for _, v in ipairs(mixed) do integers = integers + (math.type(v) == "integer" and 1 or 0) end
  return a, b, c, integers
end, rows)
tables:same("a long list's index may be a table's key", function(n)
  local copy = {}
  for i, v in ipairs(named) do copy[i] = v + n end
  return #copy, copy[1], copy[12]
end, rows)
tables:same("ipairs sees elements that some paths lack, or that the loop adds", function(n)
  local list, count, grown = {1}, 0, {n}
  if n > 0 then list[2] = 10 end
  if n ~= 1 then list[3] = 100 end
  for _, v in ipairs(list) do count = count + v end
  for i, v in ipairs(grown) do
    if i < 4 then grown[i + 1] = v * 2 end
  end
  return count, grown[4]
end, rows)
tables:same("ipairs follows __index", function(n)
  local a, b, c = 0, 0, 0
  local counting = {__index = function(_, i) return i <= n * 100 and i * 2 or nil end}
  local methods = {__index = function(_, key) return settings[key] end}
  for _, v in ipairs(inherited) do a = a + v end
  for _, v in ipairs(setmetatable({}, counting)) do b = b + v end
  for _, v in ipairs(setmetatable({nil, n}, methods)) do c = c + v end
  return a, b, c
end, rows)
tables:same("pairs visits each key once", function(n, x)
  local a, b, c, d, strings = 0.0, 0, 0, 0, 0
  for key, v in pairs(settings) do
    a, strings = a + v * x, strings + (type(key) == "string" and #key or 0)
  end
  for key, v in pairs(from_zero) do b = b + (key + n) * v end
  for _, v in pairs(named) do c = c + v end
  for key, v in pairs(long) do d = d + key * v end
  return a, b, c, d, strings
end, rows)
tables:same("pairs takes a list in order", function(n)
  local digits = 0
  for _, v in pairs {n, 2, 3} do digits = digits * 10 + v end
  for _, v in next, {4, 5} do digits = digits * 10 + v end
  return digits
end, rows)
tables:same("pairs skips the fields that a path lacks", function(n, x)
  local p, copy, count = {a = 1, gone = 5}, {}, 0
  if n > 0 then p.b = n end
  if x > 0 then p.a = nil end
  p.c = n > 1 and 6
  p.gone = nil
  for key, v in pairs(p) do copy[key], count = v, count + 1 end
  return count, copy.a or -1, copy.b or -1, copy.c == false, copy.gone
end, rows)
tables:same("fields may be assigned and cleared on the way", function(n)
  local p, left = {a = 1, b = n, c = -3, 4}, 0
  for key, v in pairs(p) do p[key] = v > 0 and v * 2 or nil end
  for _ in pairs(p) do left = left + 1 end
  return left, p.a, p.b, p.c, p[1]
end, rows)
tables:same("pairs follows __pairs", function(n)
  local sum = 0
  local wrapped = setmetatable({items = {n, 3}}, {__pairs = function(t) return ipairs(t.items) end})
  local counted = setmetatable({}, {__pairs = function() return squares, n, 0, "dropped" end})
  for i, v in pairs(wrapped) do sum = sum + i * v end
  for i, v in pairs(counted) do sum = sum + 100 * i * v end
  return sum
end, rows)
tables:same("next and the iterator of ipairs may be called", function(n)
  local some, step, sum = {}, ipairs(short), 0
  if n > 0 then some.a = n elseif n < 0 then some[1] = true end
  local p = {a = 1, b = n, c = 4}
  local key, v = next(p)
  while key do
    sum = sum + v
    key, v = next(p, key)
  end
  return next({}), next(some) == nil, sum, (select(2, step(long, n * 100))), next({n, 8}, 1)
end, rows)
tables:same("a table that is chosen at run time is walked", function(n)
  local sum = 0
  for _, v in pairs(n > 0 and {a = 1, b = n} or {b = 20, c = 300}) do sum = sum + v end
  for i, v in ipairs(n > 1 and from_zero or {n}) do sum = sum + i * v end
  return sum
end, rows)
tables:declare("a generic for over tables:")

local iterators = Pack.new()

iterators:same("a closure, for a run-time number of turns", function(n, x)
  local sum = 0.0
  for i in range(-1, n) do
    for j in range(i, n) do sum = sum + i * x + j end
  end
  return sum
end, rows)
iterators:same("a stateless function, with its control value", function(n)
  local sum = 0
  for i, square, none in squares, n, 0 do sum = sum + i * square + (none or 0) end
  for i in function(...) return squares(...) end, n, -2 do sum = sum + i end
  for i in function(_, last) return (last or 0) < n and (last or 0) + 2 or nil end do
    sum = sum * 3 + i
  end
  return sum
end, rows)
iterators:same("one with a loop of its own", function(n)
  local sum = 0
  for v in filter(function(v) return v % 3 == 0 end, range(n, 20)) do sum = sum * 2 + v end
  return sum
end, rows)
iterators:same("one that ends at a list's end", function(n, x)
  local a, b = 0, x
  for v in values(long) do a = a + v * n end
  for v in values {n, x, 3} do b = b * 2 + v end
  for step in values(steps) do
    if type(step) == "function" then a = step(a) end
  end
  return a, b
end, rows)
iterators:same("one whose values are a table's keys", function(n)
  local list = {}
  for i in range(1, 3) do
    for j in range(1, i) do list[i] = (list[i] or 0) + j * n end
  end
  return list[1], list[2], list[3]
end, rows)
iterators:same("one that gives false, or tables", function(n)
  local i, falses, sum = 0, 0, 0
  for v in function() i = i + 1 if i <= n then return i % 2 == 0 end end do
    if not v then falses = falses + 1 end
  end
  for p in function() i = i - 1 if i > -3 then return {v = i} end end do
    p.v = p.v * 2
    sum = sum + p.v
  end
  return falses, sum
end, rows)
iterators:same("a callable table, or one of two functions", function(n)
  local sum = 0
  local down = setmetatable({left = n}, {__call = function(self)
    self.left = self.left - 1
    return self.left >= 0 and self.left or nil
  end})
  for v in down do sum = sum + v end
  for v in n > 0 and range(1, n) or values(from_zero), nil, nil, false do sum = sum + v end
  return sum
end, rows)
iterators:same("break, goto and return leave or go on", function(n)
  local function find(list, wanted)
    for i, v in ipairs(list) do
      if v > wanted then return i end
    end
  end
  local sum = 0
  for i in range(1, 9) do
    for _, v in ipairs {1, 2, 3} do
      if v == n then goto continue end
      if i == n then break end
      if i * v > 20 then goto done end
      sum = sum + i * v
    end
    sum = sum + 100
    ::continue::
  end
  ::done::
  return sum, find(long, n * 50), find(short, n)
end, rows)
iterators:same("each turn has variables of its own", function(n)
  local getters, last, turns = {}, function() return -1 end, 0
  for i, v in ipairs {n, 5} do getters[i] = function() return i * v end end
  for i in range(1, n) do
    last = function() return i end
    i, turns = i * 10, turns + 1
  end
  return getters[1](), getters[2](), last(), turns
end, rows)
iterators:declare("an iterator may be")

describe("a generic for", function()
  support.each_device({faultless = true}, function()
    it("gives an array's indices from 0, with its elements or rows", function()
      local out, m = mw.zeros("i32", 5), mw.buffer("i32", {{1, 2, 3}, {4, 5, 6}})
      mw.kernel(function(a)
        for y, row in pairs(a) do
          for x, v in pairs(row) do out[0] = out[0] + v * (10 * y + x) end
        end
        for _, v in pairs(a:t()[2]) do out[1] = out[1] * 10 + v end
        for _ in pairs(a[0]:slice(0, 0)) do out[2] = 1 end
        local own, list = mw.array("i32", 3), {}
        for i in pairs(own) do own[i] = i + 7 end
        for i, v in pairs(own) do list[i + 1] = v end
        out[3] = list[3]
        local step, state, before = pairs(a[1])
        out[4] = select(2, step(state, before)) + select("#", step(state, 2))
      end):launch(ONE, m)
      assert.are.same({175, 36, 0, 9, 4}, out:totable())
    end)

    it("walks a list of buffers, and is compiled again when a table's keys change", function()
      local parts = {mw.buffer("i32", {1, 2}), mw.buffer("u8", {30})}
      local gains, out = numbers(300), mw.zeros("i64", 2)
      local kernel = mw.kernel(function()
        out[0], out[1] = 0, 0
        for _, part in ipairs(parts) do
          for _, v in pairs(part) do out[0] = out[0] + v end
        end
        for _ in pairs(gains) do out[1] = out[1] + 1 end
      end)
      kernel:launch(ONE)
      assert.are.same({33, 300}, out:totable())
      gains.name = 1
      support.raises(function() kernel:launch(ONE) end, "a kernel can walk a list of up to")
      parts[3], gains = parts[1], {a = 1, b = 2}
      kernel:launch(ONE)
      assert.are.same({36, 2}, out:totable())
    end)

    it("walks a buffer of structs, and their fields", function()
      local Pair = mw.struct {{"a", "i32"}, {"bb", "f32"}}
      local ps = mw.buffer(Pair, {{a = 1, bb = 2}, {a = 3, bb = 4}})
      mw.kernel(function()
        for i, p in pairs(ps) do
          for name, v in pairs(p) do p[name] = v * #name + i end
        end
      end):launch(ONE)
      assert.are.same({{a = 1, bb = 4}, {a = 4, bb = 9}}, ps:totable())
      support.raises(function()
        mw.kernel(function() for _, v in next, ps[0] do print(v) end end):launch(ONE)
      end, "next", "element")
    end)

    it("walks the tables that are arguments, with the values of each launch", function()
      local out = mw.zeros("f64", 2)
      local kernel = mw.kernel(function(world)
        local pull, weights = 0, 0
        for i, body in ipairs(world.bodies) do pull = pull + i * body.mass * body.at[0] end
        for name, weight in pairs(world.weights) do weights = weights + #name * weight end
        out[0], out[1] = pull, weights
      end)
      local function body(mass, at) return {mass = mass, at = mw.buffer("i32", {at})} end
      kernel:launch(ONE, {bodies = {body(0.5, 2), body(3, 4)}, weights = {a = 1, bb = 10}})
      assert.are.same({25, 21}, out:totable())
      kernel:launch(ONE, {bodies = {body(1.5, 2), body(1, 1)}, weights = {a = 2, ccc = 10}})
      assert.are.same({5, 32}, out:totable())
      kernel:launch(ONE, {bodies = {body(1.5, 2), body(1, 1), body(2, 2)}, weights = {}})
      assert.are.same({17, 0}, out:totable())
    end)
  end)

  local function source_of(fn) return mw.kernel(fn):source(mw.zeros("f32", 8, 8)) end

  local function up(last, i) if i < last then return i + 1 end end
  local function down(last, i) if i > last then return i - 1 end end
  local function by_two(last, i) if i <= last then return i + 2 end end

  support.each_device(function()
    it("by a stateless iterator counts to the ends of i32", function()
      local function count(ends, out)
        local first, last = ends[0], ends[1]
        for i in up, last - 1, first - 1 do out[0] = out[0] * 3 + i end
        for i in down, first + 1, last + 1 do out[1] = out[1] * 3 + i end
        for i in by_two, last - 4, first - 2 do out[2] = out[2] * 3 + i end
        for i in up, last, first - 1 do out[3] = out[3] * 3 + i end
      end
      local kernel, top = mw.kernel(count), (1 << 31) - 1
      for _, ends in ipairs {{-top - 1, -top + 5}, {top - 6, top}, {top, top}, {top, -top - 1}} do
        local out, want = mw.zeros("i64", 4), {[0] = 0, 0, 0, 0}
        kernel:launch(ONE, mw.buffer("i32", ends), out)
        count({[0] = ends[1], ends[2]}, want)
        assert.are.same(table.move(want, 0, 3, 1, {}), out:totable())
      end
    end)
  end)

  it("by a stateless iterator has a counter of 32 bits between loaded bounds", function()
    local text = mw.kernel(function(ends, x)
      for i in up, ends[1] - 1, ends[0] - 1 do x[i] = 0 end
    end):source(mw.zeros("i32", 2), mw.zeros("f32", 2))
    assert.matches("\n *int i;", text)
    assert.does_not.match("\n *long long", text:match 'extern "C".*')
  end)

  it("over an array has no bounds check", function()
    local text = source_of(function(m)
      for _, row in pairs(m) do
        for x, v in pairs(row) do row[x] = v * 2 end
      end
    end)
    assert.matches("mw_fault", source_of(function(m) m[8][8] = 1 end))
    assert.does_not.match("mw_fault", text)
  end)

  it("over a long captured list stays a loop", function()
    local function size_with(list)
      local _, products = source_of(function(m)
        for _, v in ipairs(list) do m[0][0] = m[0][0] * v end
        for _, v in pairs(list) do m[0][1] = m[0][1] * v end
      end):gsub("\n", "")
      return products
    end
    assert.is_true(size_with(numbers(200)) < size_with(numbers(20)) + 50)
  end)

  it("over closures may nest deep", function()
    local source = "local range = ... return function(m) %s print(1) %s end"
    local nest = load(source:format(("for _ in range(1, #m) do "):rep(24), ("end "):rep(24)))(range)
    assert.are.equal(24, select(2, source_of(nest):gsub("while", "")))
  end)

  it("takes keys in an order that does not change from run to run", function()
    local digits, out = {b = 6, ab = 5, a = 4, [true] = 3, [0.5] = 2, [7] = 1}, mw.zeros("i32", 1)
    mw.kernel(function()
      for _, v in pairs(digits) do out[0] = out[0] * 10 + v end
    end):launch(ONE)
    assert.are.equal(123456, out[0])
  end)
end)
