-- Buffers of structs, vectors and matrices on the host: making, viewing, moving and printing them.
local mw = require "moonwarp"
local support = require "support"
local raises = require "support.raises_at"
local vec2, vec3 = mw.vec2, mw.vec3

local Particle = mw.struct {{"pos", "vec3"}, {"vel", "vec3"}, {"id", "i32"}}
local Padded = mw.struct {{"tag", "u8"}, {"mass", "f32"}, size = 12}
local Body = mw.struct {{"on", "bool"}, {"wave", "c64"}, {"ids", "i16", 3}, {"parts", Padded, 2}}

local function particle(n) return {pos = vec3(n, n + 0.5, -n), vel = vec3(0, n, 0), id = n} end

local function particles(count)
  local list = {}
  for n = 1, count do list[n] = particle(n - 1) end
  return mw.buffer(Particle, list)
end

local function body(n)
  return {on = true, wave = mw.complex(n, -1), ids = {n, 2, 3},
    parts = {{tag = 1, mass = 0.5}, {tag = 2, mass = n}}}
end

-- Words that are signalling NaNs, all different.
local function noise(bytes)
  local words = {}
  for n = 1, bytes // 4 do words[n] = string.pack("I4", 0x7f800000 + n) end
  return table.concat(words)
end

describe("buffers of compound elements", function()
  support.each_device(function()
    it("are made by every constructor, in C's layout", function()
      assert.are.equal(string.pack("ffffffi4", 2, 2.5, -2, 0, 2, 0, 2),
        mw.buffer(Particle, {particle(2)}):bytes())
      local bytes = string.pack("Bxxxffi2i2i2xxBxxxfxxxxBxxxfxxxx", 1, 7, -1, 7, 2, 3, 1, 0.5, 2, 7)
      assert.are.equal(bytes, mw.buffer(Body, {body(7)}):bytes())
      assert.are.same({body(7), body(7)}, mw.from_bytes(Body, bytes:rep(2)):totable())
      for _, make in ipairs {mw.zeros, mw.pinned} do
        local b = make(Particle, 2, 3)
        assert.are.same({("\0"):rep(168), {2, 3}, {84, 28}}, {b:bytes(), b.shape, b.strides})
        assert.are.equal(Particle, b.dtype)
      end
      assert.are.same({"mat3d", {72}}, {mw.empty("mat3d", 5).dtype, mw.empty("mat3d", 5).strides})
      assert.are.same({}, mw.buffer(Particle, {}):fill(particle(1)):totable())
    end)

    it("take a vector as a list, and a matrix as a list of rows", function()
      local m = mw.mat2(1, 2, 3, 4)
      for _, case in ipairs {
        {"vec2", {{1, 2}, vec2(3, 4), {x = 5, y = 6}}, {3}, {1, 2, 3, 4, 5, 6}},
        {"vec2", {{{1, 2}}, {vec2(3, 4)}}, {2, 1}, {1, 2, 3, 4}},
        {"mat2", {{{1, 2}, {3, 4}}}, {1}, {1, 2, 3, 4}},
        {"mat2", {{vec2(1, 2), vec2(3, 4)}, m}, {2}, {1, 2, 3, 4, 1, 2, 3, 4}},
        {"mat2", {{m, m}}, {1, 2}, {1, 2, 3, 4, 1, 2, 3, 4}},
        {"quat", {{1, 2, 3, 4}}, {1}, {1, 2, 3, 4}},
      } do
        local b = mw.buffer(case[1], case[2])
        assert.are.same({case[3], case[4]}, {b.shape, b:reshape(-1):reinterpret("f32"):totable()})
      end
      local read = mw.buffer("mat2d", {m}):totable()[1]
      assert.are.equal(getmetatable(m), getmetatable(read))
      assert.are.equal(vec2(3, 4), rawget(read, "y"))
      assert.are.equal("integer", math.type(mw.buffer("vec2i", {{1.0, 2}}):totable()[1].x))
    end)

    it("have every view, and a view of each field", function()
      local ps = particles(6)
      local grid = ps:reshape(2, 3)
      assert.are.same({{0, 3}, {1, 4}, {2, 5}}, grid:t():field("id"):totable())
      assert.are.same({particle(5), particle(3)}, ps:slice(5, 2, -2):totable())
      assert.are.same({{1, 1}}, ps:slice(1, 1):expand(1, 2):field("id"):totable())
      assert.are.same(particle(4), grid:slice {1, 1})
      local y = ps:field("pos"):field("y")
      assert.are.same({"f32", {28}, ps.address + 4}, {y.dtype, y.strides, y.address})
      assert.is_true(ps:field("pos") == ps:field("pos") and ps:field("pos") ~= ps:field("vel"))
      assert.is_true(ps:field("pos") ~= ps:field("pos"):reinterpret("vec3i"))
      local bodies = mw.buffer(Body, {body(5), body(6)})
      assert.are.same({{5, 2, 3}, {6, 2, 3}}, bodies:field("ids"):totable())
      assert.are.same({{0.5, 5}, {0.5, 6}}, bodies:field("parts"):field("mass"):totable())
      assert.are.same({5, 6}, bodies:field("wave"):field("re"):totable())
      assert.are.same({0, 3}, bodies:slice(0, 0):field("ids").shape)
      local seen = {}
      for i, p in pairs(ps:slice(0, 2)) do seen[i] = p.id end
      assert.are.same({[0] = 0, 1}, seen)
    end)

    it("give fields to expressions and reductions", function()
      local ps = particles(4)
      local x = ps:field("pos"):field("x")
      x:copy(x + ps:field("vel"):field("y"))
      assert.are.equal(12, x:sum())
      assert.are.same({pos = vec3(6, 3.5, -3), vel = vec3(0, 3, 0), id = 3}, ps[3])
    end)

    it("of vectors are added, scaled and summed", function()
      local ps = particles(3)
      local pos, vel = ps:field("pos"), ps:field("vel")
      pos:copy(pos + vel * 2)
      assert.are.same({vec3(0, 0.5, 0), vec3(1, 3.5, -1), vec3(2, 6.5, -2)}, pos:totable())
      assert.are.same({vec3(3, 10.5, -3), vec3(1, 3.5, -1)}, {pos:sum(), pos:mean()})
      assert.are.same({vec3(0, 1.5, 0)}, (-(vel - vec3(0, 2, 0)) / 2):sum(0):totable())
      assert.are.same({{3, 3}, "vec3"}, {(pos:reshape(3, 1) - pos).shape, (2 * pos).dtype})
    end)

    it("keep padding and the bits of NaNs in copies between views with gaps", function()
      local bytes = noise(12 * 6)
      local function each(...)
        local list = {}
        for n, i in ipairs {...} do list[n] = bytes:sub(12 * i + 1, 12 * i + 12) end
        return table.concat(list)
      end
      local b = mw.from_bytes(Padded, bytes)
      assert.are.equal(each(0, 3, 1, 4, 2, 5), b:reshape(2, 3):t():contiguous():bytes())
      assert.are.equal(each(4, 2), b:slice(4, 2, -2):to("lua"):bytes())
      assert.are.equal(each(5, 4, 3, 2, 1, 0), b:copy(b:slice(5, 6, -1)):bytes())
    end)

    it("copy views that have all six axes", function()
      local list = {}
      for n = 1, 128 do list[n] = n end
      local numbers = mw.buffer("i32", list)
      local cube = numbers:reinterpret("vec2i"):reshape(2, 2, 2, 2, 2, 2)
      local turned = cube:permute(5, 4, 3, 2, 1, 0)
      local dense = turned:contiguous():reshape(-1):totable()
      for i = 0, 63 do
        local from = 0
        for bit = 0, 5 do from = from | (i >> bit & 1) << 5 - bit end
        assert.are.equal(vec2(2 * from + 1, 2 * from + 2), dense[i + 1])
      end
    end)

    it("are filled and copied from tables, in views and in plans", function()
      local ps, other = particles(4), particles(4)
      ps:slice(0, 2, 2):fill(particle(9))
      ps:field("vel"):fill {7, 7, 7}
      ps:slice(1, 2, 2):field("pos"):copy {{1, 2, 3}, vec3(4, 5, 6)}
      assert.are.same({9, 1, 9, 3}, ps:field("id"):totable())
      assert.are.same({pos = vec3(4, 5, 6), vel = vec3(7), id = 3}, ps[3])
      assert.are.same({vec2(3), vec2(3)}, mw.empty("vec2", 2):fill(vec2(3)):totable())
      local cleared = mw.buffer(Particle, {particle(1), particle(2)})
      cleared:field("vel"):fill(0)
      assert.are.same({mw.vec3(0), particle(2).id}, {cleared:totable()[2].vel, cleared[1].id})
      assert.are.equal(("\0"):rep(2 * Particle.size), cleared:fill(0):bytes())
      local value = particle(8)
      local plan = mw.plan(function()
        ps:fill(value)
        ps:field("pos"):copy(other:field("vel"))
      end)
      value.id = 0
      for n = 1, 2 do
        collectgarbage()
        ps[1], other[1].vel = particle(0), vec3(n)
        plan:run()
        assert.are.same({pos = vec3(n), vel = vec3(0, 8, 0), id = 8}, ps[1])
      end
    end)
  end)

  it("print their elements with the fields in order", function()
    local function text(b) return (tostring(b):gsub(" on [%w:]+:", ":")) end
    assert.are.equal("{pos: vec3, vel: vec3, id: i32}[2]:\n" ..
      "{{pos = vec3(0.0, 0.5, 0.0), vel = vec3(0.0, 0.0, 0.0), id = 0},\n" ..
      " {pos = vec3(1.0, 1.5, -1.0), vel = vec3(0.0, 1.0, 0.0), id = 1}}", text(particles(2)))
    assert.are.equal("vec2i[11]:\n{" .. ("vec2(0, 0),\n "):rep(3) .. "...," ..
      ("\n vec2(0, 0)"):rep(3, ",") .. "}", text(mw.zeros("vec2i", 11)))
    local Odd = mw.struct {{"a b", "f32"}, {"list", "u8", 11}}
    local b = mw.buffer(Odd, {{["a b"] = 0.1, list = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}}})
    local element = b[0]
    assert.are.equal('{["a b"] = 0.1, list = {1, 2, 3, ..., 9, 10, 11}}', tostring(element))
    assert.are.equal(tostring(element), require("moonwarp.display").value(element))
    b:free()
    assert.are.equal('{["a b"] = 0.1, list = (freed)}', tostring(element))
  end)

  it("refuse a value that does not fit, and say where it is", function()
    local ps, bodies, v = particles(2), mw.buffer(Body, {body(1)}), vec3(1)
    local before = ps:bytes()
    for message, mistake in pairs {
      ["value lacks the field 'vel' of {pos: vec3, vel"] = function() ps[0] = {pos = v, id = 1} end,
      ["unknown field 'poss' (did you mean 'pos'?)"] = function() ps[0] = {poss = v} end,
      ["have names, such as 'pos', and 1 is none"] = function() ps[0] = {v} end,
      ["cannot store 1 (value) as {pos: vec3"] = function() ps:fill(1) end,
      ["cannot store 1.5 (table[2].id) as i32: it has no integer"] =
        function() ps:copy {particle(1), particle(1.5)} end,
      ["cannot store a string (pos[2]) as f32"] = function() ps[0].pos = {1, "2", 3} end,
      ["pos has length 2, where 3 is needed"] = function() ps[0].pos = {1, 2} end,
      ["pos has the key 'x', but must be a list"] = function() ps[0].pos = {1, 2, 3, x = 1} end,
      ["pos lacks the field 'z' of vec3"] = function() ps[0].pos = vec2(1) end,
      ["unknown field 'w'"] = function() ps[0].pos = mw.vec4(1) end,
      ["ids is 3, where a list or an array of length 3"] = function() bodies[0].ids = 3 end,
      ["ids is an array of i32[2], where one of length 3"] =
        function() bodies[0].ids = ps:field("id") end,
      ["the table is one element; put it in a list"] = function() mw.buffer("vec3", {1, 2, 3}) end,
      ["mw.buffer takes a table of elements, got 3"] = function() mw.buffer(Particle, 3) end,
      ["29 bytes, which is not a multiple of 28"] =
        function() mw.from_bytes(Particle, ("x"):rep(29)) end,
      ["types differ; copy one :field(name) at a time"] =
        function() ps:field("pos"):copy(mw.zeros("vec3i", 2)) end,
      ["unknown field 'Id' (did you mean 'id'?)"] = function() ps:field("Id") end,
      ["the array field 'ids' adds an axis, and a buffer has at most 6"] =
        function() bodies:reshape(1, 1, 1, 1, 1, 1):field("ids") end,
      ["(the axis has 32 bytes; the type has 28, aligned to 4)"] =
        function() mw.zeros("f32", 8):reinterpret(Particle) end,
      ["its elements would not be aligned"] =
        function() mw.zeros("u8", 30):slice(2):reinterpret(Particle) end,
    } do
      raises(mistake, message)
    end
    assert.are.equal(before, ps:bytes())
  end)

  it("are refused, with advice, by what takes only numbers", function()
    local ps, m, f = particles(4), mw.zeros("vec2", 2, 2), mw.zeros("f32", 4)
    for _, mistake in ipairs {
      function() return ps + ps end, function() return f * ps end, function() ps:eq(1) end,
      function() ps:astype("f32") end, function() mw.sqrt(ps) end, function() ps:plot() end,
      function() f:eq(1, {out = ps}) end, function() mw.where(f:eq(1), ps, ps) end,
    } do
      raises(mistake, "cannot take a buffer of {pos: vec3, vel: vec3, id: i32}", ':field("pos")')
    end
    raises(function() mw.cublas_matmul(m, m, m) end,
      'a buffer of vec2, whose elements have fields; use :field("x") or :reinterpret("f32")')
    raises(function() ps:reshape(2, 2):show() end, "{pos: vec3, vel: vec3, id: i32}", ":field")
    raises(function() ps:sum() end, "'sum' needs a buffer of numbers", ":field(name)")
    for message, mistake in pairs {
      ["'+' takes a buffer of vec2 with another of that type, or with one vec2; got 1"] =
        function() return m + 1 end,
      ["with one vec2; got f32[4]"] = function() return f - m end,
      ["a buffer of vec2 can only be multiplied or divided by a number"] =
        function() return 1 / m end,
      ["'*' on a buffer of vec2i would give numbers of f"] =
        function() return m:reinterpret("vec2i") * 0.5 end,
      ["needs one more axis than a buffer may have"] =
        function() return -m:reshape(1, 1, 1, 1, 2, 2) end,
      ["'%' cannot take a buffer of vec2"] = function() return m % 2 end,
    } do
      raises(mistake, message)
    end
    raises(function() f:astype("vec2") end, "must be one with no fields, such as \"f32\", got vec2")
  end)
end)
