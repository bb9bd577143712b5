-- Vectors of two to four numbers, for kernels and the host alike. They are plain tables with
-- metamethods, which the compiler keeps in registers, so all of this is in the kernel language.
--
-- Generated code takes its names from the locals here, and tuning results are keyed by that code.
local mw = require "moonwarp"
local blend = require "moonwarp.blend"
local parts = require "moonwarp.parts"

local refuse = require("moonwarp.operands").refuse

local function add(a, b) return a + b end
local function subtract(a, b) return a - b end
local function multiply(a, b) return a * b end
local function divide(a, b) return a / b end
local function floor_divide(a, b) return a // b end
local function modulo(a, b) return a % b end
local function power(a, b) return a ^ b end
local function negate(a) return -a end

local function is_of_family(v, family)
  local class = getmetatable(v)
  return type(class) == "table" and class.__name == family
end

---@type table<string, any>
local vector = {classes = {}, kinds = {}}

---@param size integer
local function define(size)
  local name = "vec" .. size
  local usage = ("%s takes %d numbers, one number, a vector and the numbers that it lacks, " ..
    "or an array and an index"):format(name, size)
  local bad_operand = ("a %s combines with a %s or a number"):format(name, name)
  local bad_outer = ("%s:outer takes a %s"):format(name, name)
  local kind, construct = parts.define_numbers(name, size, "moonwarp.vector", usage)
  local class, make, zip, matrix = kind.class, kind.make, kind.zip, mw["mat" .. size]

  ---@param v number|moonwarp.Vector
  ---@return moonwarp.Vector
  local function widen(v)
    if type(v) == "number" then return make(v, v, v, v) end
    if getmetatable(v) ~= class then refuse(bad_operand) end
    return v
  end

  local function each_pair(fn)
    return function(a, b) return zip(fn, widen(a), widen(b)) end
  end

  local function each_triple(fn)
    return function(a, b, c)
      a, b, c = widen(a), widen(b), widen(c)
      return make(fn(a.x, b.x, c.x), fn(a.y, b.y, c.y), size > 2 and fn(a.z, b.z, c.z),
        size > 3 and fn(a.w, b.w, c.w))
    end
  end

  kind.add_sums(each_pair(add), each_pair(subtract))
  class.__div, class.__idiv = each_pair(divide), each_pair(floor_divide)
  class.__mod, class.__pow, class.__unm = each_pair(modulo), each_pair(power), each_pair(negate)

  function class.__mul(a, b)
    if type(b) == "table" and getmetatable(b) ~= class and is_of_family(b, "moonwarp.matrix") then
      return getmetatable(b).__mul(a, b)
    end
    return zip(multiply, widen(a), widen(b))
  end

  local function dot(a, b)
    b = widen(b)
    local sum = a.x * b.x + a.y * b.y
    if size > 2 then sum = sum + a.z * b.z end
    if size > 3 then sum = sum + a.w * b.w end
    return sum
  end

  local methods = {dot = dot}

  function methods.length(v) return mw.sqrt(dot(v, v)) end
  function methods.normalize(v) return v * mw.rsqrt(dot(v, v)) end

  function methods.cross(a, b)
    if size ~= 3 then refuse("only a vec3 has a cross product") end
    b = widen(b)
    return make(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)
  end

  function methods.outer(a, b)
    if getmetatable(b) ~= class then refuse(bad_outer) end
    return matrix(kind.unpack(kind.map(a, function(part) return part * b end)))
  end

  kind.add_methods(methods)
  kind.add_intrinsics(parts.unary, kind.map)
  kind.add_intrinsics(parts.casts, kind.map)
  kind.add_symmetric {
    min = each_pair(mw.min), max = each_pair(mw.max), pow = each_pair(mw.pow),
    fma = each_triple(mw.fma),
    clamp = each_triple(blend.clamp_numbers), lerp = each_triple(blend.lerp_numbers),
  }

  -- The first parts of a longer vector, or all of a shorter one and then numbers.
  local function resize(v, a, b)
    if #v == 2 or size == 2 then return construct(v.x, v.y, a, b) end
    if b ~= nil then refuse(usage) end
    if #v == 3 or size == 3 then return construct(v.x, v.y, v.z, a) end
    return construct(v.x, v.y, v.z, v.w, a)
  end

  vector.classes[name], vector.kinds[size] = class, kind
  vector[name] = function(x, y, z, w, ...)
    if type(x) == "number" and y == nil and z == nil and w == nil and (...) == nil then
      return make(x, x, x, x)
    end
    if type(x) == "table" and is_of_family(x, "moonwarp.vector") then
      if w ~= nil or (...) ~= nil then refuse(usage) end
      return resize(x, y, z)
    end
    return construct(x, y, z, w, ...)
  end
end

for size = 2, 4 do define(size) end

return vector
