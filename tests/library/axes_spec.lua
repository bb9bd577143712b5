-- Scans, folds, sorts and softmax along any axis of any view, and the methods made of them.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local dtypes = require "moonwarp.dtypes"
local cases = require "library.cases"
local shapes = require "library.shapes"

local NONE = {cpu = "", sim = "", cuda = ""}

local function sample(lua, sim) return {cpu = "f32", sim = sim or "f32", cuda = "", lua = lua} end

local function number(x) return x == true and 1 or x or 0 end

local function running(dtype, exclusive)
  return function(line)
    local sum = 0
    return cases.list(#line, function(n)
      local before = sum
      sum = sum + number(line[n])
      return mw[dtype](exclusive and before or sum)
    end)
  end
end

describe("running sums", function()
  local function check(dtype, shape, axis, given, exclusive)
    local list = cases.whole(dtype, shapes.count(shape), -9, 9)
    local b, type = shapes.input(dtype, list, shape), dtype == "bool" and "i64" or dtype
    cases.holds(type, shape, shapes.along(list, shape, axis, running(type, exclusive)),
      K.scan(b, {axis = given, exclusive = exclusive}))
    cases.same(list, b)
  end

  cases.each_type(cases.ALL, sample "f16 bool c64", function(dtype, kind)
    it("go along an axis", function()
      shapes.each(function(shape, axis, given) check(dtype, shape, axis, given) end)
    end)

    it("go through the chunks of a few long lines", function()
      check(dtype, {1, 1100, 2}, 1, 1)
      check(dtype, {kind == "cpu" and 1100 or 70, 9}, 0, 0)
    end)

    if not cases.is_thorough(kind) then return end
    it("can leave out each element's own", function()
      shapes.each(function(shape, axis, given) check(dtype, shape, axis, given, true) end)
      check(dtype, {1, 1100, 2}, 1, 1, true)
      check(dtype, {8192 + 37}, 0, nil, true)
    end)
  end)

  cases.each_device({"sim"}, function()
    it("are exclusive from tile to tile, and start at 0.0", function()
      check("f32", {8192 + 37}, 0, nil, true)
    end)
  end)

  cases.each_type(cases.ALL, NONE, function(dtype)
    it("have NumPy's type and shape as cumsum", function()
      local facts, list = dtypes[dtype], cases.whole(dtype, 60, 90, 120)
      local type = (dtype == "bool" or facts.is_integer and facts.is_signed) and "i64"
        or facts.is_integer and "u64" or facts.size == 1 and "f32" or dtype
      local b = shapes.input(dtype, list, {20, 3})
      cases.holds(type, {60}, running(type)(list), b:cumsum())
      cases.holds(type, {20, 3}, shapes.along(list, {20, 3}, 0, running(type)), b:cumsum(0))
    end)
  end)
end)

describe("K.reduce", function()
  -- Associative, and not commutative.
  local function last_nonzero(a, b) return b ~= 0 and b or a end
  local function last_nonzero_complex(a, b)
    if b.re ~= 0 then return b end
    return a
  end
  local function either(a, b) return a or b end

  local function check(dtype, shape, axis, given)
    local facts, list = dtypes[dtype], cases.whole(dtype, shapes.count(shape), 0, 2)
    local fn, identity = last_nonzero, 0
    local type = facts.is_integer and dtype ~= "u64" and "i64" or facts.size == 1 and "f32" or dtype
    if facts.is_complex then fn, identity = last_nonzero_complex, mw.complex(0, 0) end
    if dtype == "bool" then fn, identity, type = either, false, "bool" end
    local function fold(line)
      local result = identity
      for _, x in ipairs(line) do result = fn(result, x) end
      return {result}
    end
    local b = shapes.input(dtype, list, shape)
    cases.holds(type, shapes.with(shape, axis), shapes.along(list, shape, axis, fold),
      K.reduce(fn, identity, b, given))
    if cases.is_thorough(mw.device().kind) then
      cases.same(fold(list), {K.reduce(fn, identity, b)})
    end
  end

  cases.each_type(cases.ALL, sample("u64 e4m3 bool c64", "c64"), function(dtype)
    it("folds each line along an axis, in order", function()
      shapes.each(function(...) check(dtype, ...) end)
      check(dtype, {2, 1100}, 1, 1)
    end)
  end)

  cases.each_device({"lua"}, function()
    it("counts booleans if its identity is a number, and keeps u64 unsigned in `out`", function()
      local flags = mw.buffer("bool", {true, false, true})
      assert.are.equal(2, K.reduce(function(a, b) return a + b end, 0, flags))
      local large = mw.buffer("u64", {{1, 1 << 63}, {2, 3}})
      cases.same({0x1p63, 3}, K.reduce(mw.max, 0, large, {axis = 1, out = mw.empty("f64", 2)}))
    end)
  end)
end)

describe("K.softmax", function()
  local function soften(line)
    local sum = 0
    for _, x in ipairs(line) do sum = sum + math.exp(x) end
    return cases.list(#line, function(n) return math.exp(line[n]) / sum end)
  end

  cases.each_type("f32 f64", NONE, function(dtype)
    it("goes along an axis", function()
      shapes.each(function(shape, axis, given)
        local list = cases.whole(dtype, shapes.count(shape), -3, 3)
        cases.holds(dtype, shape, shapes.along(list, shape, axis, soften),
          K.softmax(shapes.input(dtype, list, shape), given), 2e-6)
      end)
    end)
  end)
end)

describe("sorting", function()
  local function ordering(dtype, descending, count)
    return function(line)
      return {table.unpack(cases.order(dtype, line, descending), 1, count or #line)}
    end
  end

  local function sorting(dtype, descending, count)
    return function(line) return cases.permuted(line, ordering(dtype, descending, count)(line)) end
  end

  local function check_sort(dtype, shape, axis, given, descending)
    local list = cases.varied(dtype, shapes.count(shape))
    local places = shapes.along(list, shape, axis, function(line)
      return cases.list(#line, function(n) return n - 1 end)
    end)
    local keys, payload = shapes.target(dtype, list, shape), shapes.target("i32", places, shape)
    local results = {K.sort(keys, payload, {axis = given, descending = descending})}
    assert.are.same({keys, payload}, results)
    cases.same(shapes.along(list, shape, axis, sorting(dtype, descending)), keys)
    cases.same(shapes.along(list, shape, axis, ordering(dtype, descending)), payload)
  end

  cases.each_type(cases.ORDERED, sample "u64 f16 e4m3 bool", function(dtype, kind)
    it("is stable along short and long rows, with NaN first when descending", function()
      check_sort(dtype, {5, 50}, 1, nil, true)
      check_sort(dtype, {3, 131}, 1, nil, true)
    end)

    it("finds the first few of long rows, and the earliest of equal keys", function()
      local shape, k = {2, 1100}, 7
      for _, list in ipairs {cases.varied(dtype, 2200), cases.whole(dtype, 2200, 0, 400)} do
        local values, indices = shapes.dense(dtype, list, shape):topk(k)
        cases.same(shapes.along(list, shape, 1, sorting(dtype, true, k)), values)
        cases.same(shapes.along(list, shape, 1, ordering(dtype, true, k)), indices)
      end
    end)

    if not cases.is_thorough(kind) then return end
    it("goes along any axis, in either direction", function()
      for _, descending in ipairs {false, true} do
        shapes.each(function(shape, axis, given)
          check_sort(dtype, shape, axis, given, descending)
        end)
      end
      local list = cases.varied(dtype, 300)
      cases.same(sorting(dtype, true)(list), (K.sort(mw.buffer(dtype, list), {descending = true})))
    end)

    it("gives argsort and topk, which change nothing", function()
      local function check(shape, axis, given)
        local list, k = cases.varied(dtype, shapes.count(shape)), (shape[axis + 1] + 1) // 2
        local b, short = shapes.input(dtype, list, shape), shapes.with(shape, axis, k)
        local values, indices = b:topk(k, {axis = given})
        cases.holds("i64", shape, shapes.along(list, shape, axis, ordering(dtype)),
          b:argsort(given))
        cases.holds(dtype, short, shapes.along(list, shape, axis, sorting(dtype, true, k)), values)
        cases.holds("i64", short, shapes.along(list, shape, axis, ordering(dtype, true, k)),
          indices)
        cases.same(list, b)
        local outs = {mw.zeros(dtype, short), mw.zeros("i32", short)}
        assert.are.same(outs, {b:topk(k, {axis = given, out = outs})})
        assert.are.equal(values:bytes(), outs[1]:bytes())
        assert.are.same(indices:totable(), outs[2]:totable())
      end
      shapes.each(check)
      check({2, 150}, 1)
    end)
  end)

  cases.each_device(nil, function(kind)
    if not cases.is_thorough(kind) then return end
    if cases.every_type then
      it("keeps more than 256 long rows apart", function() check_sort("u8", {257, 129}, 1) end)
    end

    it("moves several payloads, of any type, and with more axes", function()
      local keys, order = mw.buffer("i8", {3, 1, 2, 1}), {1, 3, 2, 0}
      local z, rows = cases.varied("c128", 4), {{1, 2}, {3, 4}, {5, 6}, {7, 8}}
      local _, numbers, flags, points = K.sort(keys, mw.buffer("c128", z),
        mw.buffer("bool", {true, true, false, false}), mw.buffer("f16", rows))
      cases.same(cases.permuted(z, order), numbers)
      cases.same({true, false, false, true}, flags)
      assert.are.same(cases.permuted(rows, order), points:totable())
    end)

    it("sorts the rows of a matrix by one of its columns", function()
      local m = mw.buffer("f32", {{3, 30, 300}, {1, 10, 100}, {2, 20, 200}})
      K.sort(m:slice {{}, 0}, m:slice {{}, {1}})
      cases.same({1, 10, 100, 2, 20, 200, 3, 30, 300}, m)
    end)

    it("keeps the bits of an 8-bit infinity, which a store would not", function()
      local bits = mw.buffer("u8", {0x7c, 0x7b, 0xfc, 0x7f, 0})
      K.sort(bits:reinterpret("e5m2"))
      cases.same({0xfc, 0, 0x7b, 0x7c, 0x7f}, bits)
    end)

    it("leaves an expression's value alone when it sorts that into `out`", function()
      local doubled = mw.buffer("f32", {2, 3, 1}) * 2
      cases.same({2, 4, 6}, (K.sort(doubled, {out = mw.empty("f32", 3)})))
      cases.same({4, 6, 2}, doubled)
    end)

    it("leaves its inputs alone if it has an `out` for each", function()
      local keys, values = mw.buffer("f32", {2, 3, 1}):expand(3), mw.buffer("u8", {0, 1, 2})
      local outs = {mw.empty("f32", 3), mw.empty("u8", 3)}
      assert.are.same(outs, {K.sort(keys, values, {out = outs})})
      assert.are.same({{1, 2, 3}, {2, 0, 1}, {0, 1, 2}},
        {outs[1]:totable(), outs[2]:totable(), values:totable()})
    end)
  end)
end)
