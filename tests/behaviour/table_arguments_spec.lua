-- Tables, strings, functions and nil as a kernel's arguments.
local mw = require "moonwarp"
local launches = require("arrays.helpers").launches
local support = require "support"

local one = mw.config {grid = 1, block = 1}

local function line_here() return ":" .. debug.getinfo(2, "l").currentline .. ":" end

-- A function that runs `fn` in a kernel, and gives its result.
local function kernel_of(fn)
  local kernel = mw.kernel(function(out, ...) out[0] = fn(...) end)
  return function(...)
    local out = mw.zeros("f64", 1)
    kernel:launch(one, out, ...)
    return out[0]
  end, kernel
end

-- How many times kernels are compiled while `fn` runs.
local function compilations(fn) return (select(2, launches(fn))) end

describe("a table as an argument", function()
  support.each_device({}, function()
    it("gives its values at each launch, and compiles nothing for them", function()
      local run = kernel_of(function(t)
        return t.inner.v:dot(t.inner.w) * t.scale + (t.on and t.b[1] or t.z.im) + (t.none or 0.5)
      end)
      local function world(n, on, scale)
        local v = mw.vec2(n, 1.0)
        local t = {inner = {v = v, w = on and v or mw.vec2(1.0, 0.0)}, scale = scale, on = on,
          b = mw.buffer("f64", {0, n}), z = mw.complex(0, 7), unread = on and "text" or {}}
        t.inner.outer = t
        return t
      end
      assert.are.equal(52.5, run(world(2.0, true, 10.0)))
      assert.are.equal(0, compilations(function()
        assert.are.equal(307.5, run(world(3.0, false, 100.0)))
        assert.are.equal(33.5, run(world(3.0, true, mw.param(3.0))))
      end))
      assert.are.equal(8.0, run(world(1.0, false, 0.5)))
      assert.are.equal(9.5, run(world(1.0, false, 2)))
    end)

    it("may be `self`, with what it inherits", function()
      local Base = {offset = 1}
      Base.__index = Base
      function Base:shift(x) return x + self.offset end
      local Scaler = setmetatable({factor = 2}, Base)
      Scaler.__index = Scaler
      function Scaler:apply(x) return self:shift(x * self.factor) end
      local run = kernel_of(function(self)
        return getmetatable(self) == Scaler and self:apply(10) or -self:apply(10)
      end)
      local function afresh(factor)
        return setmetatable({}, {__index = setmetatable({factor = factor}, Scaler)})
      end
      assert.are.same({21, -51}, {run(setmetatable({}, Scaler)), run(afresh(5))})
      assert.are.equal(0, compilations(function()
        Base.offset, Scaler.factor = 3, 4
        assert.are.same({43, -63}, {run(setmetatable({}, Scaler)), run(afresh(6))})
      end))
      assert.are.equal(Scaler, Scaler.__index)
      function Base.shift(_, x) return x end
      assert.are.equal(40, run(setmetatable({}, Scaler)))
    end)

    it("has a length, and takes run-time indices and joins", function()
      local run = kernel_of(function(t, i)
        local sum = t.start
        for _ = 1, i do sum = sum + t.bodies[i].at end
        return sum.y + t.numbers[i] + t.buffers[i][0] + #t.long
      end)
      local t = {start = mw.vec2(0.0, 1.0), numbers = {10, 20}, bodies = {}, long = {},
        buffers = {mw.buffer("i32", {100}), mw.buffer("i32", {200})}}
      for i = 1, 2 do
        t.bodies[i] = {at = mw.vec2(0.0, i + 0.0), owner = t.bodies}
        for unused = 1, 40 do t.bodies[i][unused] = unused end
      end
      for i = 1, 1000 do t.long[i] = i end
      assert.are.same({1112, 1225}, {run(t, 1), run(t, 2)})
      support.raises(function() run(t, 3) end)
    end)

    it("is taken by a plan when it records, but for its params", function()
      local Class = {rate = 10, live = mw.param(100)}
      Class.__index = Class
      local out = mw.zeros("i32", 1)
      local t = setmetatable({n = 1, out = out, inner = {p = mw.param(1000)}}, Class)
      local param, live = t.inner.p, Class.live
      local add = mw.kernel(function(self)
        assert(getmetatable(self) == Class)
        self.out[0] = self.out[0] + self.n + self.rate + self.live + self.inner.p
      end)
      local plan = mw.plan(function()
        add:launch(one, t)
        t.n = 2
        add:launch(one, t)
      end)
      t.n, t.out, t.inner, Class.rate = "gone", nil, nil, 50
      param:set(2000)
      live:set(200)
      collectgarbage()
      plan:run()
      assert.are.same({4423, 50, live}, {out[0], Class.rate, Class.live})
    end)
  end)

  support.each_device({"cpu", "lua"}, function()
    it("keeps a form for each string, function, type and shape", function()
      local run = kernel_of(function(op, fn, t)
        local x = t and (t.x or #t) or -1
        return fn(op == "double" and 2 * x or x)
      end)
      local function all()
        local long = ("long"):rep(20)
        assert.are.same({6, 3, 9, 1, 0.5, 2}, {run("double", math.abs, {x = 3}),
          run(long, math.abs, {x = 3}), run("same", mw.sqrt, {x = 81}), run("same", math.abs, nil),
          run("same", math.abs, {x = 0.5}), run("same", math.abs, {7, 7})})
      end
      all()
      assert.are.equal(0, compilations(all))
    end)

    it("may be an element of a buffer, or hold one", function()
      local bodies = mw.buffer(mw.struct {{"at", "vec2"}, {"id", "i32"}},
        {{at = {1, 2}, id = 10}, {at = {3, 4}, id = 20}})
      local run = kernel_of(function(body, t) return (body.at + t.shift).y + body.id end)
      local first = bodies[0]
      assert.are.equal(16, run(first, {shift = bodies[1].at}))
      assert.are.equal(0, compilations(function()
        bodies[0].id = 100
        assert.are.equal(104, run(first, {shift = first.at}))
        assert.are.equal(24.5, run(bodies[1], {shift = mw.vec2(0.0, 0.5)}))
      end))
    end)

    it("is stored in an element, and walked by pairs and ipairs", function()
      local Body = mw.struct {{"at", "vec2"}, {"mass", "f32"}}
      local bodies = mw.zeros(Body, 1)
      local store = mw.kernel(function(out, body, t)
        out[0] = body
        for _, weight in pairs(t.weights) do out[0].mass = out[0].mass + weight end
        for i, v in ipairs(t.moves) do out[0].at = out[0].at + v * i end
      end)
      local function run(weights)
        store:launch(one, bodies, {at = mw.vec2(1, 2), mass = 1},
          {weights = weights, moves = {mw.vec2(10, 0), mw.vec2(0, 10)}})
        return {bodies[0].at.x, bodies[0].at.y, bodies[0].mass}
      end
      assert.are.same({11, 22, 7}, run {a = 2, b = 4})
      assert.are.same({11, 22, 15}, run {a = 2, b = 4, c = 8})
      assert.are.same({11, 22, 6}, run {a = 2, c = 3})
    end)

    it("has a form of its own where two metatables turn out to be one", function()
      local run = kernel_of(function(a, b, n) return a.x + b.x + n end)
      local function inheriting(x) return {__index = {x = x}} end
      local shared, other = inheriting(1), inheriting(10)
      local function new(class) return setmetatable({}, class) end
      for _ = 1, 2 do
        assert.are.equal(11, run(new(shared), new(other), 0))
        assert.are.equal(-98, run(new(shared), new(shared), -100))
        assert.are.equal(-89, run(new(other), new(shared), -100))
      end
    end)

    it("may be a matrix with run-time indices", function()
      local run = kernel_of(function(m, i) return m[i][i] end)
      assert.are.same({1, 4}, {run(mw.mat2(1, 2, 3, 4), 0), run(mw.mat2(1, 2, 3, 4), 1)})
    end)

    it("may list objects that each have a metatable of their own", function()
      local Round, Square = {}, {factor = 4}
      function Round:around() return 6 * self.size end
      function Square:around() return self.factor * self.size end
      local run = kernel_of(function(shapes, i) return shapes[i]:around() end)
      local function new(class, size) return setmetatable({size = size}, {__index = class}) end
      local shapes = {new(Round, 1), new(Square, 2), new(Round, 3)}
      assert.are.same({6, 8, 18}, {run(shapes, 1), run(shapes, 2), run(shapes, 3)})
    end)

    it("may be a class", function()
      local Class = {size = 5}
      Class.__index = Class
      local run = kernel_of(function(class, object)
        return setmetatable({}, class).size + (getmetatable(object) == class and 10 or 0)
      end)
      assert.are.same({15, 5}, {run(Class, setmetatable({}, Class)), run(Class, {})})
    end)

    it("is compared by identity, and may be a key", function()
      local known = {}
      local values = {[known] = 100}
      local run = kernel_of(function(a, b)
        return (a == b.inner and 1 or 0) + (a == known and 10 or 0)
      end)
      local t = {}
      assert.are.same({0, 1, 11, 10, 0}, {run(t, {inner = {}}), run(t, {inner = t}),
        run(known, {inner = known}), run(known, {inner = t}), run({}, {inner = t})})
      local look_up = kernel_of(function(a, b) return (values[a] or 0) + (({[a] = 1})[b] or 0) end)
      assert.are.same({101, 0, 1}, {look_up(known, known), look_up(t, known), look_up(t, t)})
    end)

    it("has its pending results computed, and those that read it settled", function()
      local x = mw.buffer("f32", {1, 2})
      local doubled = x * 2
      mw.kernel(function(t) t.to[0] = t.from[1] + t.again[0] end)
        :launch(one, {to = x, from = x + 10, again = x})
      assert.are.same({{13, 2}, {2, 4}}, {x:totable(), doubled:totable()})
    end)

    it("is not held by the kernel, nor finalized for it", function()
      local finalized = 0
      local Class = {__gc = function() finalized = finalized + 1 end}
      local run = kernel_of(function(t) return t.absent or getmetatable(t) == Class and 1 or 0 end)
      assert.are.equal(1, run(setmetatable({}, Class)))
      collectgarbage()
      collectgarbage()
      assert.are.equal(1, finalized)
    end)

    it("is refused with its path and line", function()
      local cyclic, deep, wide = {}, {}, {}
      cyclic.next = {next = cyclic}
      for _ = 1, 40 do deep = {next = deep} end
      for i = 1, 3000 do wide[i] = i end
      local long = {table.unpack(wide, 1, 256)}
      local scene = {gravity = mw.vec2(0, 1), freed = mw.zeros("f32", 1)}
      local function walk(t) for _ = mw.unroll(1), 40 do t = t.next end return 0 end
      local walk_line = ":" .. debug.getinfo(walk, "S").linedefined .. ":"
      for _, case in ipairs {
        {line_here(), "assign to 'world.gravity'", function(t) t.gravity = 1 end},
        {line_here(), "assign to 'world.gravity.x'", function(t) t.gravity.x = 1 end},
        {line_here(), "assign to 'world.new'", function(t) rawset(t, "new", 1) end},
        {line_here(), "metatable of 'world'", function(t) setmetatable(t, {}) end},
        {line_here(), "(field 'world.gravty')", function(t) return t.gravty.y end},
        {line_here(), "(field 'world.gravity.q')", function(t) return t.gravity.q + 1 end},
        {line_here(), "(field 'world.dtt')", function(t) local dt = t.dtt return dt * 2 end},
        {walk_line, "a cycle: 'world.next.next' is 'world' again", walk, cyclic},
        {walk_line, "nested more than 32 deep", walk, deep},
        {line_here(), "is 'world' again", function(t) while t do t = t.next end end, cyclic},
        {line_here(), "'world' has a run-time index", function(t, i) return t[i] end, wide},
        {line_here(), "index into 'world' must be an integer", function(t, i) return t[i / 2] end},
        {line_here(), "'world.inner' cannot be copied", function(t) return t.inner.x end,
          {inner = setmetatable({}, {__plain = function() end})}},
        {line_here(), "one value too many", function(t, i) return t[i] end, long},
        {line_here(), "than 2048", function(t) for i = mw.unroll(1), 3000 do print(t[i]) end end,
          wide},
      } do
        local fn = case[3]
        local kernel = mw.kernel(function(out, world, i) out[0] = fn(world, i) or 0 end)
        local message = support.raises(function()
          kernel:launch(one, mw.zeros("f32", 1), case[4] or scene, 1)
        end)
        support.contains(message:match "[^\n]*", case[1], case[2]) -- the rest quotes the case
      end
      scene.freed:free()
      support.raises(function() kernel_of(function(t) return t.x end)(setmetatable({},
        {__index = rawequal})) end, "the fields of 'argument 2' are computed by a C function")
      support.raises(function() mw.kernel(function(t) t.freed[0] = 1 end):launch(one, scene) end,
        "the buffer 't.freed', in an argument of kernel", "has been freed")
    end)
  end)

  support.each_device({"cpu"}, function()
    it("is told from a config by source and tune", function()
      local kernel = mw.kernel(function(t) t.out[mw.global_x()] = t.value end)
      local t = {out = mw.zeros("i32", 32), value = 3}
      support.contains(kernel:source(t), "t_value")
      support.contains(kernel:source({grid = 1, block = 32}, t), "<= #t_out")
      support.raises(function() kernel:source {cover = 4} end, "takes 1 argument, got 0")
      local tuned = mw.tune(kernel, {config = {cover = 32}, space = {block = {32}}, runs = 1}, t)
      assert.are.equal(0, t.out[31])
      tuned:launch(t)
      assert.are.equal(3, t.out[31])
    end)
  end)

  support.each_device({"cpu", "lua"}, function()
    it("has only floats in a vector or matrix that has one", function()
      local run = kernel_of(function(t, m)
        return (math.type(t.v.x) == "float" and 100 or 0) + t.v.x + t.v.y
          + (math.type(m.x.x) == "float" and 1000 or 0) + m.x.x
      end)
      local mixed = mw.mat2(1, 0, 0, 1)
      mixed.y.y = 0.5
      assert.are.equal(1102.5, run({v = mw.vec3(1, 0.5, 0)}, mixed))
      assert.are.equal(0, compilations(function()
        assert.are.equal(1103, run({v = mw.vec3(0.5, 2, 0)}, mw.mat2(0.5, 0, 0, 1)))
        assert.are.equal(1106, run({v = mw.vec3(1, 2, 0.5)}, mw.mat2(3, 0, 0.5, 1)))
      end))
      assert.are.equal(6, run({v = mw.vec3(1, 2, 3)}, mw.mat2(3, 0, 0, 1)))
      assert.are.equal("integer", math.type(mixed.x.x))
    end)

    it("may give 250 numbers, beside the lengths of `over`", function()
      local pick = mw.kernel(function(out, t)
        local i = mw.index()
        out[i] = t[i + 1]
      end)
      local out, list, last = mw.zeros("i64", 250), {}, mw.param(0)
      for i = 1, 249 do list[i] = (i - 100) << 33 end
      list[250] = last
      local plan = mw.plan(function() pick:launch({over = out}, out, list) end)
      last:set(7)
      list[250] = 7
      plan:run()
      assert.are.same(list, out:totable())
    end)

    it("may have false for a field that is absent", function()
      local line, run = line_here(), kernel_of(function(t) return t.b and t.b[0] or t.x or 1 end)
      assert.are.equal(1, run {b = false, x = false})
      assert.are.equal(7, run {b = mw.buffer("i64", {7}), x = false})
      assert.are.equal(0, compilations(function()
        assert.are.equal(1, run {b = false, x = false})
      end))
      support.raises(function() run {b = true, x = false} end, line, "index a boolean value")
    end)
  end)

  it("is refused if its parameters would pass 4 KB", function()
    local numbers, views = {}, {}
    for i = 1, 200 do numbers[i] = i + 0.5 end
    for i = 1, 40 do views[i] = mw.zeros("f64", 2, 2, 2, 2, 2, 2):permute(5, 4, 3, 2, 1, 0) end
    local line, kernel = line_here(), mw.kernel(function(t, b, x)
      local product = b[1][x][x][x][x][x][x]
      for _, number in ipairs(t) do product = product * number end
      for _, view in ipairs(b) do view[x][x][x][x][x][x] = product end
    end)
    support.raises(function() kernel:source(numbers, views, 0) end, line,
      "bytes of parameters, and the limit is 4096")
  end)

  it("has a bounded number of forms, and one warning", function()
    local result = support.run_script([[
      local mw = require "moonwarp"
      local out, held = mw.zeros("i32", 1), setmetatable({}, {__mode = "k"})
      local kernel = mw.kernel(function(b, t) b[0] = b[0] + t.fn() end)
      for i = 1, 100 do
        local function fn() return i end
        held[fn] = true
        kernel:launch({cover = 1, block = 1}, out, {fn = fn})
      end
      collectgarbage()
      local count = 0
      for _ in pairs(held) do count = count + 1 end
      print(out[0], count)]], {device = "lua"})
    assert.are.equal("5050\t32\n", result.stdout)
    assert.are.equal(1, select(2, result.stderr:gsub("because its argument 't.fn' changes", "")))
  end)
end)
