-- Small tables as values in kernels, their metamethods, and the vector types built on them.
local mw = require "moonwarp"
local Pack = require "behaviour.pack"

local rawget, rawset, setmetatable, table, type = rawget, rawset, setmetatable, table, type
local weights = {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}
local rows = Pack.product({-2, 0, 3}, {0.5, -4.0})

local Complex = {}
Complex.__index = Complex
local function complex(re, im) return setmetatable({re = re, im = im}, Complex) end
function Complex.__add(a, b) return complex(a.re + b.re, a.im + b.im) end
function Complex.__sub(a, b) return complex(a.re - b.re, a.im - b.im) end
function Complex.__unm(a) return complex(-a.re, -a.im) end
function Complex.__div(a, k) return complex(a.re / k, a.im / k) end
function Complex.__eq(a, b) return a.re == b.re and a.im == b.im end
function Complex.__lt(a, b) return a:norm() < b:norm() end
function Complex.__le(a, b) return a:norm() <= b:norm() end
function Complex.__len() return 2 end
function Complex.__call(a, k) return a.re * k + a.im end
function Complex:norm() return self.re * self.re + self.im * self.im end
function Complex.__mul(a, b)
  if type(a) == "number" then return complex(a * b.re, a * b.im) end
  return complex(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re)
end
local unit = complex(0.0, 1.0)

local function bump(t) t.n = t.n + 1 end

local tables = Pack.new()

tables:same("have named and numbered fields", function(n, x)
  local p, list = {x = x, n = n, on = n > 0}, {n, n + 1, x}
  return p.x, p.n, p.on, p.missing == nil, list[1], list[3], #list
end, rows)
tables:same("nest", function(n, x)
  local ray = {from = {x, 1.0}, depth = n}
  ray.from[2] = ray.from[1] * 2
  return ray.from[2], ray.depth
end, rows)
tables:same("change in branches and loops", function(n, x)
  local state = {n = 0, x = x}
  for i = 1, n do
    if i % 2 == 1 then bump(state) else state.x = state.x * i end
  end
  return state.n, state.x
end, rows)
tables:same("are references", function(n)
  local a = {n = n}
  local b, c = a, {n = n}
  bump(b)
  return a.n, c.n, a == b, a == c
end, rows)
tables:same("join where paths do", function(n, x)
  local best = {n = 0, x = 0.0}
  for i = 1, n do
    if i * x > best.x then best = {n = i, x = i * x} end
  end
  return best.n, best.x
end, rows)
tables:same("swap in a loop", function(n, x)
  local a, b = {v = x}, {v = 1.0}
  for _ = 1, n do a, b = b, {v = a.v + b.v} end
  return a.v, b.v
end, rows)
tables:same("are filled and read by unrolled loops", function(n)
  local squares, sum = {}, 0
  for i = mw.unroll(1), 4 do squares[i] = (n + i) * (n + i) end
  for i = mw.unroll(#squares), 1, -1 do sum = sum * 2 + squares[i] end
  return sum
end, rows)
tables:same("are indexed by the counters of short constant loops", function(n, x)
  local m, powers, trace = {}, {}, 0
  for i = 1, 3 do
    m[i], powers[#powers + 1] = {}, x * i
    for j = 1, 3 do m[i][j] = n * i + j end
  end
  for i = 1, #m do trace = trace + m[i][i] * weights[i][4 - i] end
  return trace, table.unpack(powers)
end, rows)
tables:same("have __index and __newindex", function(n)
  local writes = 0
  local t = setmetatable({}, {
    __index = function(_, key) return key * n end,
    __newindex = function(self, key, value)
      writes = writes + 1
      rawset(self, key, value + 1)
    end,
  })
  t[1] = n
  t[1] = t[1] + t[2]
  return t[1], rawget(t, 2), writes
end, rows)
tables:same("have arithmetic metamethods", function(n, x)
  local z, c = complex(0.0, 0.0), complex(x / 8, 0.25)
  for _ = 1, n do z = z * z + c end
  z = -(2 * z - unit) / 4
  return z.re, z.im, z:norm()
end, rows)
tables:same("have metamethods for comparison, length and calls", function(n, x)
  local z = complex(n + 0.0, x)
  return z == complex(0.0, 0.5), z ~= unit, z < unit, z >= unit, #z, z(2)
end, rows)
tables:declare("tables in kernels")

local vectors = Pack.new()

vectors:gives("add, subtract, negate and scale", function(x)
  local v = -(mw.vec3(x, 2, 3) + mw.vec3(1, 1, 1) * 2 - 3 * mw.vec3(0, 1, x)) / 2
  return v.x + 0.0, v.y + 0.0, v.z + 0.0
end, {{4.0, {-3.0, -0.5, 3.5}}})
vectors:gives("multiply part by part", function(x)
  local a, b = mw.vec2(x, 2.0) * mw.vec2(3.0, x), mw.vec4(x, 1.0, 2.0, 3.0) * mw.vec4(x, x, x, x)
  return a.x, a.y, b.x, b.w
end, {{4.0, {12.0, 8.0, 16.0, 12.0}}})
vectors:gives("accumulate in a loop", function(n, x)
  local sum = mw.vec2(0.0, 0.0)
  for i = 1, n do sum = sum + mw.vec2(x, i * x) end
  return sum.x, sum.y
end, {{3, 0.5, {1.5, 3.0}}, {0, 0.5, {0.0, 0.0}}})
vectors:declare("vectors")
