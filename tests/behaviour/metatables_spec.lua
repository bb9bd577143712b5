-- Classes with defaults: fields and metamethods that a table has on only some paths, and chains.
local mw = require "moonwarp"
local Pack = require "behaviour.pack"
local support = require "support"

local getmetatable, rawget, rawset, select, setmetatable = getmetatable, rawget, rawset, select,
  setmetatable
local table, type, lua_assert = table, type, _G.assert
local rows = Pack.product({0, 1, 2, 3}, {0.5})

local Base = {on = true, mass = 2.0, size = 7}
Base.__index = Base
function Base:weigh(g) return self.mass * g end
local Derived = setmetatable({size = 9}, Base)
Derived.__index = Derived

local things = {
  setmetatable({on = false, mass = 3.0}, Derived),
  setmetatable({}, Derived),
  setmetatable({size = 1, weigh = function(_, g) return -g end, label = 5}, Derived),
  setmetatable({on = true}, Derived),
}

local Computed = {__index = function(self, key) return #key + rawget(self, "n") end}
local computed = {setmetatable({n = 1, ab = 50}, Computed), setmetatable({n = 2}, Computed)}

local padded = setmetatable({10, 20}, {__index = function(_, i) return -i end})
local extended = setmetatable({10, 20}, {__index = {[0] = 5, 0, 0, 30}})
local squares = setmetatable({}, {__index = function(_, i) return i * i end})
local with_methods = setmetatable({10, 20}, Base)
local strict = setmetatable({1, 2, 3, 4}, {__index = function(_, i) error("no " .. i) end})

local Aimed = {__index = {target = false}}
local aimed = {setmetatable({target = 3}, Aimed), setmetatable({target = false}, Aimed),
  setmetatable({}, Aimed)}
local shapes = {setmetatable({kind = 1, radius = 2}, getmetatable(strict)),
  setmetatable({kind = 2, width = 5}, getmetatable(strict))}
local bounded = setmetatable({1, 2, 3, (1 << 53) + 1}, {__index = function() return math.huge end})
local labelled = setmetatable({1, 2, 3, 4}, {__index = function() return "none" end})

local classes = Pack.new()

classes:same("captured objects inherit what they lack", function(n, x)
  local thing = things[n + 1]
  return thing.on, thing.mass, thing.size, thing.label, thing:weigh(x), rawget(thing, "size")
end, rows)
classes:same("a field that a branch sets or clears is otherwise inherited", function(n)
  local a, b = setmetatable({}, Derived), setmetatable({size = n}, Derived)
  if n > 1 then a.on, a.size, b.size = false, n, nil end
  return a.on, a.size, b.size
end, rows)
classes:same("a field that a loop sets starts as its default", function(n)
  local counter = setmetatable({}, Derived)
  for i = 1, n do counter.size = counter.size + i end
  return counter.size
end, rows)
classes:same("an __index function sees only what is missing", function(n)
  local calls = 0
  local t = setmetatable({}, {__index = function() calls = calls + 1 end})
  if n > 1 then t.x = n end
  return computed[n % 2 + 1].ab, t.x, calls
end, rows)
classes:same("a run-time index that a captured list lacks goes to its __index", function(n)
  return padded[n], extended[n], squares[n], with_methods[n] or 0, strict[n + 1],
    rawget(padded, n) or 0
end, rows)
classes:same("__newindex follows a chain", function(n)
  local last = setmetatable({}, {__newindex = function(t, k, v) rawset(t, k, 10 * v) end})
  local middle = setmetatable({y = 0}, {__newindex = last})
  local t = setmetatable({}, {__newindex = middle})
  t.x, t.y = n, n
  return last.x, middle.y, rawget(t, "x"), rawget(middle, "x")
end, rows)
classes:same("__newindex is passed over only where the field is", function(n)
  local writes = 0
  local t = setmetatable({}, {__newindex = function() writes = writes + 1 end})
  if n > 1 then rawset(t, "x", 0) end
  t.x = n
  return t.x, writes
end, rows)
classes:same("a metamethod may be there on only some paths", function(n)
  local class, store = {}, {}
  if n > 1 then
    class.__index, class.__metatable = {x = 4}, {mark = 1}
    function class.__newindex(_, key, value) store[key] = value end
    function class.__len() return 9 end
    function class.__eq() return true end
    function class.__add() return 1 end
  end
  local a, b = setmetatable({7}, class), setmetatable({}, {__add = function() return 2 end})
  local sum = a + b
  a.y = n
  return a.x, store.y, rawget(a, "y"), #a, a == b, sum, getmetatable(a).mark
end, rows)
classes:same("table.unpack uses __len and __index", function(n)
  local t = setmetatable({n}, {
    __len = function(_, again) return #type(again) - 2 end,
    __index = function(_, i) return n > 1 and {v = i} or {v = -i} end,
  })
  local first, second, third = table.unpack(t)
  return first, second.v, third.v, select("#", table.unpack(t))
end, rows)
classes:same("a string has a metatable, and a number none", function(n)
  return getmetatable("") == nil, getmetatable(n) == nil, "a\0b" < "a\0c"
end, rows)
classes:same("2^63 is not the key math.maxinteger", function(n)
  return ({[math.maxinteger] = n})[2 ^ 63], #{n, n, [100] = n}
end, rows)
classes:same("a default of false joins nil and false", function(n)
  return aimed[n % 3 + 1].target or -1, aimed[n % 3 + 1].target == false
end, rows)
classes:same("a handler that is never reached changes nothing", function(n)
  local shape = shapes[n % 2 + 1]
  return shape.kind == 1 and shape.radius or shape.width, bounded[n + 1] % 2, labelled[n + 1]
end, rows)
classes:same("an optional key may be a constant", function(n)
  local key
  if n > 1 then key = 3 end
  if n > 1 then return things[key].size, rawget(things, key).size end
end, rows)
classes:declare("metatables in kernels")

local function some(n)
  if n == 0 then return 3 end
  if n == 1 then return 1, 20 end
  return 4, 5, 6
end

local function none_or_nil(n)
  if n > 1 then return nil end
end

local function few(n)
  if n > 1 then return n end
end

local function pass_on(n) return n, some(n) end

local results = Pack.new()

results:same("are counted", function(n)
  return select("#", some(n)), select("#", none_or_nil(n)), select("#", pass_on(n)),
    select("#", select(2, some(n))), select("#", lua_assert(n, "a message", some(n))),
    select("#", (some(n)))
end, rows)
results:same("are counted from the end", function(n)
  return select(-1, some(n)), #{(select(-1, pass_on(n)))}, select(-2, pass_on(n))
end, rows)
results:same("go to math.min and math.max", function(n)
  return math.max(some(n)), math.min(some(n)), math.max(2, pass_on(n))
end, rows)
results:same("come from a function that is chosen at run time", function(n)
  local f = n > 1 and math.modf or some
  return select("#", f(n))
end, rows)
results:same("may leave out an optional argument", function(n)
  local function given()
    if n > 1 then return 1, 2 end
    return 1
  end
  local whole
  if n > 1 then whole = 3.0 end
  return math.log(given()), math.atan(given()) < 0.5, math.tointeger(whole),
    math.tointeger(n > 1 and n), select("#", table.unpack({7, 8, 9}, whole, whole))
end, rows)
results:same("may be empty on a path that is not taken", function(n)
  local function two() if n > 1 then return n, 5 end end
  if n > 1 then return math.max(two()), select(-1, two()), rawset({}, "x", two()).x end
end, rows)
results:declare("result lists of varying length")

describe("what a kernel cannot do, on a path that it may never take, is a fault:", function()
  local ring = setmetatable({10, 20}, {__index = function(t, k) return t[(k - 1) % #t + 1] end})

  support.each_device(Pack.compiled, function()
    for words, fn in pairs {
      ["index 3 out of bounds for 'ring'"] = function(n) return ring[n + 2] or 0 end,
      ["a kernel cannot build strings"] = function(n) return shapes[n].width end,
      ["bad argument #1 to 'math.max'"] = function(n) return math.max(few(n)) end,
      ["bad argument #3 to 'rawset'"] = function(n) return #rawset({}, "x", few(n)) end,
    } do
      it(words, function()
        local out = mw.zeros("i64", 1)
        support.raises(function()
          mw.kernel(function(n) out[0] = fn(n) end):launch({grid = 1, block = 1}, 1)
          mw.sync()
        end, words, "thread 0,0,0")
      end)
    end
  end)
end)
