-- Vectors of two to four numbers, for kernels and the host alike. They are plain tables with
-- metamethods, which the compiler keeps in registers, so all of this is in the kernel language.
-- There, an error that has a level is raised when the kernel is compiled.
local mw = require "moonwarp"

local function add(a, b) return a + b end
local function subtract(a, b) return a - b end
local function multiply(a, b) return a * b end
local function divide(a, b) return a / b end
local function floor_divide(a, b) return a // b end
local function modulo(a, b) return a % b end
local function power(a, b) return a ^ b end
local function negate(a) return -a end

local classes = {}

---Makes the constructor of one size. Tests of `size` vanish when a kernel is compiled.
---@param size integer
---@return function
local function define(size)
  local name = "vec" .. size
  local bad_parts = ("%s takes %d numbers, one number, or an array and an index"):format(name, size)
  local bad_array = ("%s takes an array with one axis; give it a row, as in m[y]"):format(name)
  local bad_operand = ("a %s combines with a %s or a number"):format(name, name)
  local methods = {}
  local class = {__name = "moonwarp.vector", __index = methods}
  classes[name] = class

  local function make(x, y, z, w)
    local v = {x = x, y = y}
    if size > 2 then v.z = z end
    if size > 3 then v.w = w end
    return setmetatable(v, class)
  end

  ---@param v number|moonwarp.Vector
  ---@return moonwarp.Vector
  local function widen(v)
    if type(v) == "number" then return make(v, v, v, v) end
    if getmetatable(v) ~= class then error(bad_operand, 3) end
    return v
  end

  local function zip(fn, a, b)
    return make(fn(a.x, b.x), fn(a.y, b.y), size > 2 and fn(a.z, b.z), size > 3 and fn(a.w, b.w))
  end

  local function each_pair(fn)
    return function(a, b) return zip(fn, widen(a), widen(b)) end
  end

  ---A kernel has no varargs, so each method has a parameter for the first argument too many.
  ---@param method string
  ---@return fun(extra: any)
  local function refuser(method)
    local message = ("too many arguments to %s:%s"):format(name, method)
    return function(extra)
      if extra ~= nil then error(message, 3) end
    end
  end

  local refuse = {}
  for method in ("min max unpack map dot length normalize cross store"):gmatch "%a+" do
    refuse[method] = refuser(method)
  end

  class.__add, class.__sub = each_pair(add), each_pair(subtract)
  class.__mul, class.__div = each_pair(multiply), each_pair(divide)
  class.__idiv, class.__mod = each_pair(floor_divide), each_pair(modulo)
  class.__pow, class.__unm = each_pair(power), each_pair(negate)

  for _, method in ipairs {"min", "max"} do
    local choose = mw[method]
    methods[method] = function(a, b, extra)
      refuse[method](extra)
      return zip(choose, widen(a), widen(b))
    end
  end

  function class.__len() return size end

  function class.__eq(a, b)
    return getmetatable(a) == getmetatable(b) and a.x == b.x and a.y == b.y and a.z == b.z
      and a.w == b.w
  end

  function class.__tostring(v)
    return ("%s(%s)"):format(name, table.concat({v:unpack()}, ", "))
  end

  function methods.unpack(v, extra)
    refuse.unpack(extra)
    if size == 2 then return v.x, v.y end
    if size == 3 then return v.x, v.y, v.z end
    return v.x, v.y, v.z, v.w
  end

  function methods.map(v, fn, extra)
    refuse.map(extra)
    return make(fn(v.x), fn(v.y), size > 2 and fn(v.z), size > 3 and fn(v.w))
  end

  function methods.dot(a, b, extra)
    refuse.dot(extra)
    b = widen(b)
    local sum = a.x * b.x + a.y * b.y
    if size > 2 then sum = sum + a.z * b.z end
    if size > 3 then sum = sum + a.w * b.w end
    return sum
  end

  function methods.length(v, extra)
    refuse.length(extra)
    return mw.sqrt(v:dot(v))
  end

  function methods.normalize(v, extra)
    refuse.normalize(extra)
    return v * mw.rsqrt(v:dot(v))
  end

  function methods.cross(a, b, extra)
    refuse.cross(extra)
    if size ~= 3 then error("only a vec3 has a cross product", 2) end
    b = widen(b)
    return make(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)
  end

  function methods.store(v, array, first, extra)
    refuse.store(extra)
    first = first or 0
    array[first], array[first + 1] = v.x, v.y
    if size > 2 then array[first + 2] = v.z end
    if size > 3 then array[first + 3] = v.w end
  end

  local function fits(part, place) return type(part) == (place <= size and "number" or "nil") end

  return function(x, y, z, w, extra)
    if extra ~= nil then error(bad_parts, 2) end
    if fits(x, 1) and fits(y, 2) and fits(z, 3) and fits(w, 4) then return make(x, y, z, w) end
    if type(x) == "number" and y == nil and z == nil and w == nil then return make(x, x, x, x) end
    if type(x) ~= "userdata" or z ~= nil or w ~= nil then error(bad_parts, 2) end
    local first = y or 0
    local v = make(x[first], x[first + 1], size > 2 and x[first + 2], size > 3 and x[first + 3])
    if type(v.x) ~= "number" then error(bad_array, 2) end
    return v
  end
end

return {vec2 = define(2), vec3 = define(3), vec4 = define(4), classes = classes}
