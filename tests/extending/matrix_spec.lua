-- Matrices, quaternions, parts by index, mw.clamp and mw.lerp. svd_spec has :svd().
local mw = require "moonwarp"
local support = require "support"

local vec2, vec3, vec4, quat = mw.vec2, mw.vec3, mw.vec4, mw.quat
local mat2, mat3, mat4 = mw.mat2, mw.mat3, mw.mat4
local ONE, HALF = {grid = 1, block = 1}, math.sqrt(0.5)
local MOCK = mw.thread(0, 0, ONE) -- in which a vector takes brackets

local INPUT = {2, -1, 3, 0, 4, 5, 1, 7, -2, 6, 0.5, 8, -3, 2, 9, 1}

local Dual = {}
local function dual(x, slope) return setmetatable({x = x, slope = slope}, Dual) end
local function lift(v) return type(v) == "number" and dual(v, 0) or v end
function Dual.__add(a, b) return dual(lift(a).x + lift(b).x, lift(a).slope + lift(b).slope) end
function Dual.__sub(a, b) return a + b * -1 end
function Dual.__mul(a, factor) return dual(a.x * factor, a.slope * factor) end
function Dual.__lt(a, b) return lift(a).x < lift(b).x end

local Span = {}
Span.__index = Span
local function span(low, high) return setmetatable({low = low, high = high}, Span) end
function Span.lerp(a, b, t) return span(mw.lerp(a.low, b.low, t), mw.lerp(a.high, b.high, t)) end
function Span.clamp(s, low, high)
  return span(mw.clamp(s.low, low, high), mw.clamp(s.high, low, high))
end

local function flag(condition) return condition and 1 or 0 end
local function quarter_about_z(x) return quat(vec3(0, 0, x[0]), math.pi / 2) end

-- Each takes INPUT, and 1, 2 and 0.25 as arguments of the kernel. mat3(x) is
--   2 -1  3
--   0  4  5
--   1  7 -2
local cases = {
  {function(x) return mat2(x[0], x[1], x[2], x[3]):unpack() end, {2, -1, 3, 0}},
  {function(x) return mat2(vec2(x, 4), vec2(x)):unpack() end, {4, 5, 2, -1}},
  {function(x) return mat3(x[0]):unpack() end, {2, 0, 0, 0, 2, 0, 0, 0, 2}},
  {function(x) return mat3(vec3(x)):unpack() end, {2, 0, 0, 0, -1, 0, 0, 0, 3}},
  {function(x, one) return mat2(x, one):unpack() end, {-1, 3, 0, 4}},
  {function(x) return mat2(x:reshape(8, 2), 2):unpack() end, {4, 5, 1, 7}},
  {function(x) return (mat2(x) + mat2(x, 4) - -mat2(1)):unpack() end, {7, 4, 4, 8}},
  {function(x) return (2 * mat2(x) * 3 / 4):unpack() end, {3, -1.5, 4.5, 0}},
  {function(x) return (mat3(x) * mat3(x, 1)):unpack() end, {15, -5, 17, 51, 10, 34, 13, 42, -5}},
  {function(x) return (mat3(x) * vec3(1, 2, 3)):unpack() end, {9, 23, 9}},
  {function(x) return (vec3(1, 2, 3) * mat3(x)):unpack() end, {5, 28, 7}},
  {function(x) return (mat4(x) * vec4(1, 0, 0, 2)):unpack() end, {2, 18, 14, -1}},
  {function(x) return (vec4(1, 0, 0, 2) * mat4(x)):unpack() end, {-4, 3, 21, 2}},
  {function(x) return mat3(x):t():unpack() end, {2, 0, 1, -1, 4, 7, 3, 5, -2}},
  {function(x) return mat2(x):trace(), mat3(x):trace(), mat4(x):trace() end, {2, 4, 8.5}},
  {function(x) return mat2(x):det(), mat3(x):det(), mat4(x):det() end, {3, -103, -532.5}},
  {function(x) return mat2(x):inverse():unpack() end, {0, 1 / 3, -1, 2 / 3}},
  {function(x) return (mat3(x):inverse() * mat3(x)):unpack() end, {1, 0, 0, 0, 1, 0, 0, 0, 1}},
  {function(x) return (mat4(x) * mat4(x):inverse()):unpack() end,
    {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1}},
  {function(x) return flag(mat3(x) == mat3(x)), flag(mat3(x) == mat3(x):t()), #mat4(x) end,
    {1, 0, 4}},
  {function(x) return mat2(x):map(mw.abs):unpack() end, {2, 1, 3, 0}},
  {function(x) return mw.i32(mat2(x) / 2):unpack() end, {1, 0, 1, 0}},
  {function(x) return vec2(x):outer(vec2(x, 4)):unpack() end, {8, 10, -4, -5}},

  -- From one size to another.
  {function(x, one) return vec3(mat4(x) * vec4(vec3(x), one)):unpack() end, {14, 13, -0.5}},
  {function(x, one, two) return vec4(vec2(vec4(x)), one, two):unpack() end, {2, -1, 1, 2}},
  {function(x, one) return vec3(vec2(mat3(x)[one]), x[2]):unpack() end, {0, 4, 3}},
  {function(x) return mat3(mat4(x)):unpack() end, {2, -1, 3, 4, 5, 1, -2, 6, 0.5}},
  {function(x) return mat4(mat2(x)):unpack() end,
    {2, -1, 0, 0, 3, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1}},

  -- Parts by index.
  {function(x, one, two) return vec3(x)[0], vec3(x)[one], vec4(x):at(one + two) end, {2, -1, 0}},
  {function(x, one, two)
    local v = vec3(x)
    v[two], v[0] = v[one], 9
    return v:unpack()
  end, {9, -1, -1}},
  {function(x, one, two)
    local m = mat3(x)
    return m:at(one, two), m[two][one], m[0][two], m[one].y, m[two]:dot(m[one])
  end, {5, 7, 3, 4, 18}},
  {function(x, one, two)
    local m = mat3(x)
    local row = m[one]
    m[one][two], m[two].x, m[0][0] = 50, 10, 20
    row.x = row[two] + 1
    return m:unpack()
  end, {20, -1, 3, 51, 4, 50, 10, 7, -2}},
  {function(x, one)
    local m = mat2(x)
    m[0], m[one] = m[one], m[0]
    return m:unpack()
  end, {3, 0, 2, -1}},
  {function(x, _, two)
    local m = mat3(x)
    m[0], m[two] = vec3(m[two]), vec3(m[0])
    m[0][0], m[two][1] = 8, 9
    return m:unpack()
  end, {8, 7, -2, 0, 4, 5, 2, 9, 3}},
  {function(x, one)
    local axis = mat3(x)[one]
    if x[1] < 0 then axis = -axis end
    return axis:unpack()
  end, {0, -4, -5}},
  {function(x, _, two)
    local m = mat3(0)
    for r = 0, 2 do
      for c = 0, two - 1 do m[r][c] = x[r] + c end
    end
    return m:unpack()
  end, {2, 3, 0, -1, 0, 0, 3, 4, 0}},
  {function(x)
    local v = vec2(x)
    local m = mat2(v, v)
    local copy, part = mat2(m), vec2(v)
    m[0][0], copy[1][1], part.y = 7, 8, 9
    return v.x, v.y, m[1][0], m[1][1], copy[0][0]
  end, {2, -1, 2, -1, 2}},
  {function(x, one, two)
    local v, m = vec3(x), mat2(x)
    v:set(two, 8)
    m:set(one, 0, 9)
    m:set(0, one, 7)
    return v.z, m:unpack()
  end, {8, 2, 7, 9, 0}},

  -- Intrinsics, part by part.
  {function(x) return mw.floor(vec3(x) / 2):unpack() end, {1, -1, 1}},
  {function(x) return mw.sqrt(mw.abs(vec2(x) * vec2(8, 9))):unpack() end, {4, 3}},
  {function(x) return (mw.i32(vec3(x) * 0.75) // 2):unpack() end, {0, 0, 1}},
  {function(x) return mw.fma(2, vec2(x), mw.pow(vec2(x, 4), 2)):unpack() end, {20, 23}},

  -- Quaternions.
  {function(x) return (quat(x) * quat(x, 4)):unpack() end, {-2, 3, 35, -6}},
  {function(x) return (2 * quat(x) - quat(x, 4) / 2 + -quat(x):conj()):unpack() end,
    {4, -5.5, 8.5, -3.5}},
  {function(x) return (quat(x, 4) * quat(x, 4):inverse()):unpack() end, {0, 0, 0, 1}},
  {function(x) return quat(x):dot(quat(x, 4)), quat(x):length(), quat(x):normalize().z end,
    {6, math.sqrt(14), 3 / math.sqrt(14)}},
  {function(x) return quarter_about_z(x):unpack() end, {0, 0, HALF, HALF}},
  {function(x, _, _, t) return quat(vec3(x[3]), t):unpack() end, {0, 0, 0, 1}},
  {function(x) return (quarter_about_z(x) * vec3(x)):unpack() end, {1, 2, 3}},
  {function(x) return quarter_about_z(x):matrix():unpack() end, {0, -1, 0, 1, 0, 0, 0, 0, 1}},
  {function(x)
    local q = quat(x, 4):normalize()
    return (q:rotate(vec3(x)) - q:matrix() * vec3(x)):unpack()
  end, {0, 0, 0}},
  {function(x, _, _, t) return quat(0, 0, 0, 1):slerp(-quarter_about_z(x), t):unpack() end,
    {0, 0, math.sin(math.pi / 16), math.cos(math.pi / 16)}},
  {function(x, _, _, t) return quarter_about_z(x):slerp(quarter_about_z(x), t):unpack() end,
    {0, 0, HALF, HALF}},

  -- mw.clamp and mw.lerp.
  {function(x, one, two) return mw.clamp(x[2], one, two), mw.clamp(x[1], 0, 1) end, {2, 0}},
  {function(x, one) return x[mw.clamp(one + 20, 0, 2)], mw.clamp(x[0], 5, 4) end, {3, 4}},
  {function(x) return mw.clamp(vec3(x), 0, vec3(1, 5, 5)):unpack() end, {1, 0, 3}},
  {function(x, _, _, t) return mw.lerp(x[0], x[9], t), mw.lerp(t, t, x[10]) end, {3, 0.25}},
  {function(x, _, _, t) return mw.lerp(vec2(x), vec2(t, 3), t):unpack() end, {1.5625, 0}},
  {function(x) return mw.lerp(0, 10, vec2(x)):unpack() end, {20, -10}},
  {function(x, _, _, t) return mw.lerp(mat2(x), mat2(6), t):unpack() end, {3, -0.75, 2.25, 1.5}},
  {function(x, _, _, t) return mw.lerp(quat(x), quat(x, 4), t).w end, {1.75}},
  {function(x, _, _, t) return mw.lerp(mw.complex(x[0], x[1]), mw.complex(x[9]), t).im end,
    {-0.75}},
  {function(x, _, _, t)
    local mixed = mw.lerp(dual(x[0], x[4]), dual(x[9], x[3]), t)
    local inside, outside = mw.clamp(mixed, 0, 5), mw.clamp(mixed, 0, 1)
    return inside.x, inside.slope, outside.x, outside.slope
  end, {3, 3, 1, 0}},
  {function(x, _, _, t)
    local s = mw.clamp(mw.lerp(span(x[1], x[0]), span(x[1], x[9]), t), 0, 10)
    return s.low, s.high
  end, {0, 3}},
}

local function assert_cases(find)
  for n, case in ipairs(cases) do
    local got, line = find(n), debug.getinfo(case[1], "S").linedefined
    for i, want in ipairs(case[2]) do
      assert.near(want, got[i], 1e-5 * math.max(1, math.abs(want)), "the case on line " .. line)
    end
  end
end

local function store_all(row, ...)
  for i = mw.unroll(1), select("#", ...) do row[i - 1] = select(i, ...) end
end

local every_case = mw.kernel(function(out, x, one, two, t)
  for n = mw.unroll(1), #cases do store_all(out[n - 1], cases[n][1](x, one, two, t)) end
end)

local PRELUDE = "local mw = ... local vec2, vec3, mat2, mat3, quat = " ..
  "mw.vec2, mw.vec3, mw.mat2, mw.mat3, mw.quat return function(x, k) local _\n"

local function compile(body) return assert(load(PRELUDE .. body .. "\nend", "=mine"))(mw) end

-- These are errors on the host, and refusals of a kernel.
local MISTAKES = {
  {"mat3(1) * vec2(1)", "a mat3 multiplies a mat3, a vec3 or a number"},
  {"vec2(1) * mat3(1)", "a mat3 multiplies a mat3, a vec3 or a number"},
  {"mat2(1) * mat3(1)", "a mat2 multiplies a mat2, a vec2 or a number"},
  {"vec3(1) + mat3(1)", "a vec3 combines with a vec3 or a number"},
  {"mat3(1) + vec3(1)", "a mat3 is added to or subtracted from a mat3"},
  {"1 - mat3(1)", "a mat3 is added to or subtracted from a mat3"},
  {"1 / mat3(1)", "a mat3 is divided by a number"},
  {"mat3()", "mat3 takes 9 numbers, 3 rows, one number, a vec3, a matrix, or an array and an"},
  {"mat2(1, 2, 3)", "mat2 takes 4 numbers"},
  {"mat2(1, 2, 3, 4, 5)", "mat2 takes 4 numbers"},
  {"mat2(1, 2, 3, true)", "mat2 takes 4 numbers"},
  {"mat2(vec2(1), vec3(1))", "mat2 takes 4 numbers"},
  {"mat2(vec2(1), vec2(1), vec2(1))", "mat2 takes 4 numbers"},
  {"mat2(vec3(1))", "mat2 takes 4 numbers"},
  {"mat2(x, 0, 0)", "mat2 takes 4 numbers"},
  {"mat2(x, 'a')", "mat2 takes 4 numbers"},
  {"mat2(x:reshape(4, 2, 2))", "mat2 takes an array of numbers with one axis or two"},
  {"mat2(1):det(1)", "too many arguments to mat2:det"},
  {"mat2(1).det()", "call a method of a mat2 on a mat2, with a colon"},
  {"mat2(1):map()", "mat2:map takes a function or an intrinsic"},
  {"mat2(1):store(1)", "mat2:store takes an array"},
  {"mat2(1):at(0)", "the index of a mat2 must be an integer, not "},
  {"mw.mat4(1):svd()", "only a mat2 or a mat3 has an svd"},
  {"nil mat2(1)[k] = vec3(1)", "a row of a mat2 must be a vec2"},
  {"nil mat2(1)[k][k] = true", "a part of a vec2 must be a number"},
  {"vec2(1):set(k, true)", "a part of a vec2 must be a number"},
  {"mat2(1):set(k, k)", "a part of a vec2 must be a number"},
  {"mw.vec4(vec3(1))", "vec4 takes 4 numbers, one number, a vector and the numbers that it lacks"},
  {"mw.vec4(vec3(1), 1, 1)", "vec4 takes 4 numbers"},
  {"mw.vec4(vec2(1), vec2(1))", "vec4 takes 4 numbers"},
  {"vec3(mw.vec4(1), 1)", "vec3 takes 3 numbers"},
  {"vec2(vec3(1), nil, 1)", "vec2 takes 2 numbers"},
  {"vec2(1):at('x')", "the index of a vec2 must be an integer, not "},
  {"vec2(1):outer(vec3(1))", "vec2:outer takes a vec2"},
  {"vec2(1):map(2)", "vec2:map takes a function or an intrinsic"},
  {"vec2(1):store()", "vec2:store takes an array"},
  {"quat(1, 2, 3)", "quat takes 4 numbers, a vec3 and an angle, or an array and an index"},
  {"quat(vec3(1))", "quat takes 4 numbers"},
  {"quat(vec3(1), 1, 1)", "quat takes 4 numbers"},
  {"quat(x) + 1", "a quat is added to or subtracted from a quat"},
  {"quat(x) * vec2(1)", "a quat multiplies a quat, a vec3 or a number"},
  {"vec3(1) * quat(x)", "a vec3 combines with a vec3 or a number"},
  {"quat(x) / quat(x)", "a quat is divided by a number"},
  {"quat(x):dot(1)", "quat:dot takes a quat"},
  {"quat(x):rotate(quat(x))", "quat:rotate takes a vec3"},
  {"quat(x):slerp(quat(x))", "quat:slerp takes a quat and a number"},
  {"mw.clamp(1, 2)", "clamp(x, low, high) takes three operands"},
  {"mw.clamp({}, 1, 2)", "clamp(x, low, high) takes three operands"},
  {"mw.lerp(1, 2, 3, 4)", "lerp(a, b, t) takes three operands"},
  {"mw.clamp(mat2(1), 0, 1)", "clamp needs a table to have the method clamp"},
  {"mw.lerp(setmetatable({}, {}), 0, 1)", "lerp needs a table to have the method lerp"},
  {"mw.lerp(vec2(1), vec3(1), 1)", "a vec2 combines with a vec2 or a number"},
  {"mw.lerp(mat2(1), 0, 1)", "lerp takes two of mat2 and a number"},
  {"mw.lerp(quat(x), 0, 1)", "lerp takes two of quat and a number"},
}

-- With k = 0 to 3, one of these indices is out of range.
local function index_with(_, k)
  local v, m = vec3(1), mat2(1)
  v[k == 0 and -1 or 0] = v[k == 1 and 3 or 0]
  m[k == 2 and 2 or 0][k == 3 and 2 or 0] = v.x
end

local function assert_out_of_range(run)
  local first = debug.getinfo(index_with, "S").linedefined + 2
  for k, cause in ipairs {"-1 out of bounds for a vec3", "3 out of bounds for a vec3",
    "2 out of bounds for a mat2", "2 out of bounds for a vec2"} do
    support.raises(function() run(k - 1) end,
      ("matrix_spec.lua:%d: index %s, which counts from 0"):format(first + flag(k > 2), cause))
  end
end

describe("on the host, matrices and quaternions", function()
  it("compute as they should", function()
    assert_cases(function(n)
      return {MOCK:run(cases[n][1], mw.buffer("f32", INPUT), 1, 2, 0.25)}
    end)
  end)

  it("print as they are made", function()
    assert.equal("mat2(vec2(1, 2), vec2(3, 4.5))", tostring(mat2(1, 2, 3, 4.5)))
    assert.equal("quat(1, 2, 3, 4)", tostring(quat(1, 2, 3, 4)))
    assert.is_false(quat(1, 2, 3, 4) == vec4(1, 2, 3, 4))
  end)

  it("are lists of their parts to mw.buffer", function()
    assert.same({{1, 2}, {3, 4}}, mw.buffer("i32", mat2(1, 2, 3, 4)):totable())
    assert.same({1, 2, 3, 4}, mw.buffer("i32", quat(1, 2, 3, 4)):totable())
  end)

  it("are stored in arrays of one axis or two", function()
    local flat, square = mw.zeros("i32", 5), mw.zeros("i32", 3, 2)
    mat2(1, 2, 3, 4):store(flat, 1)
    mat2(1, 2, 3, 4):store(square, 1)
    assert.same({0, 1, 2, 3, 4}, flat:totable())
    assert.same({{0, 0}, {1, 2}, {3, 4}}, square:totable())
  end)

  it("raise mistakes at the script's line", function()
    for _, mistake in ipairs(MISTAKES) do
      local fn = compile("_ = " .. mistake[1])
      support.raises(function() fn(mw.zeros("f32", 16), 1) end, "mine:2: " .. mistake[2])
    end
    assert_out_of_range(function(k) MOCK:run(index_with, nil, k) end)
    support.raises(compile "_ = vec3(1):at(0.5)", "mine:2: the index of a vec3 must be an integer")
  end)

  it("take no finalizer, which would outlast a restricted script's time limit", function()
    local class = getmetatable(vec2(1))
    class.__gc = print
    finally(function() class.__gc = nil end)
    support.raises(compile "_ = vec2(1)", "mine:2: __gc is not allowed")
  end)

  it("are not loaded until they are used", function()
    support.succeeds(support.run_script [[
      local mw = require "moonwarp"
      assert(not package.loaded["moonwarp.parts"] and not package.loaded["moonwarp.blend"])
      assert(mw.vec2(1).y == 1 and not package.loaded["moonwarp.matrix"])]])
  end)
end)

describe("a vector", function()
  it("goes on either side of a buffer of vectors", function()
    local points = mw.buffer("vec2", {vec2(1, 2)})
    assert.is_true((vec2(5, 9) - points)[0] == vec2(4, 7))
    assert.is_true((mat2(1) + mw.buffer("mat2", {mat2(2)}))[0] == mat2(3))
  end)

  it("is still a mock thread's index", function()
    local thread = mw.thread(vec3(1, 2, 3), vec2(4, 5), {grid = {9, 9}, block = {4, 4, 4}})
    assert.same({1, 3, 4}, {thread:thread_idx_x(), thread:thread_idx_z(), thread:block_idx_x()})
  end)
end)

describe("mw.clamp and mw.lerp", function()
  it("keep integers, and meet their ends exactly", function()
    assert.equal("integer", math.type(mw.clamp(7, 0, 5)))
    assert.equal(math.maxinteger - 1, mw.clamp(math.maxinteger, 0, math.maxinteger - 1))
    assert.equal("float", math.type(mw.clamp(7, 0.5, 5)))
    assert.same({1e20, 0.1}, {mw.lerp(1e20, 0.1, 0), mw.lerp(1e20, 0.1, 1)})
  end)

  support.each_device(function()
    it("take buffers", function()
      local a, b = mw.buffer("u8", {200, 0, 40}), mw.buffer("u8", {0, 100, 40})
      local clamped = mw.clamp(a, 10, 100)
      assert.same({"u8", {100, 10, 40}}, {clamped.dtype, clamped:totable()})
      assert.same({150, 25, 40}, mw.lerp(a, b, 0.25):totable())
    end)
  end)
end)

describe("in kernels, matrices and quaternions", function()
  local checked = mw.kernel(index_with)
  local move_rows = mw.kernel(function(matrices, rows, k)
    local row = matrices[0][k]
    rows[0], matrices[1][1 - k], matrices[1][k][k] = row, row, row[k]
    if k > 0 then row = -row end
    rows[1] = row
  end)

  support.each_device(function()
    it("compute as they should", function()
      local out = mw.zeros("f32", #cases, 16)
      every_case:launch(ONE, out, mw.buffer("f32", INPUT), 1, 2, 0.25)
      local rows = out:totable()
      assert_cases(function(n) return rows[n] end)
    end)

    it("move rows by run-time indices between elements", function()
      local matrices, rows = mw.buffer("mat2", {mat2(1, 2, 3, 4), mat2(0)}), mw.zeros("vec2", 2)
      move_rows:launch(ONE, matrices, rows, 1)
      assert.same({3, 4, 0, 4}, {matrices[1]:unpack()})
      assert.same({3, 4, -3, -4}, rows:reinterpret("f32"):totable())
    end)

    it("fault at an index out of range", function()
      assert_out_of_range(function(k)
        checked:launch(ONE, mw.zeros("f32", 1), k)
        mw.sync()
      end)
    end)
  end)

  it("have their mistakes refused at the script's line", function()
    local function refuses(body, cause)
      local message = support.raises(function()
        mw.kernel(compile(body)):source(mw.zeros("f32", 16), 1)
      end, "mine:2: " .. cause)
      assert.not_matches("moonwarp/", message)
    end
    for _, mistake in ipairs(MISTAKES) do refuses("_ = " .. mistake[1], mistake[2]) end
    refuses("vec2(1)[k] = true", "a part of a vec2 must be a number")
    refuses("_ = vec3(1)[k / 2]", "cannot index a vec3 with a float")
  end)

  it("stay in registers, and in f32", function()
    local source = every_case:source(mw.zeros("f32", 1, 1), mw.zeros("f32", 1), 1, 2, 0.25)
    for line in source:gmatch "[^\n]*double[^\n]*" do
      assert.matches("__global__", line, 1, true) -- the argument 0.25
    end
  end)

  it("unroll a loop over their parts", function()
    local source = mw.kernel(function(x)
      local m, sum = mat3(x), 0
      for r = 0, 2 do
        for c = 0, 2 do sum = sum + m[r][c] end
      end
      x[0] = sum
    end, {checks = false}):source(mw.zeros("f32", 9))
    assert.not_matches("for %(", source)
    assert.not_matches("while %(", source)
    assert.not_matches("%?", source)
  end)
end)
