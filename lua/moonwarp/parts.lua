-- What vectors, matrices and quaternions share. Each is a plain table with two to four parts, in
-- the fields from `x` to `w`, and its class as its metatable. The compiler keeps such tables in
-- registers, so all that their methods do is in the kernel language, where tests of `size` vanish.
--
-- An element of a buffer has its parts only through __index, so operands are read by indexing.
local mw = require "moonwarp"
local brackets = require "moonwarp.brackets"
local operands = require "moonwarp.operands"

local refuse, check_index, in_kernel = operands.refuse, operands.index, operands.in_kernel
local buffer_class = require("moonwarp.complex_class").buffer_class

local parts = {}

---@class moonwarp.Kind One class, and the functions that its methods are made of.
---@field name string "vec3"
---@field class table
---@field make fun(x: any, y: any, z: any, w: any): any It ignores what is past its size.
---@field unpack fun(v: table): ...
---@field map fun(v: table, fn: any): any
---@field zip fun(fn: any, a: table, b: table): any
---@field get fun(v: table, index: any): any
---@field set fun(v: table, index: any, part: any)
---@field add_sums fun(add: function, subtract: function)
---@field add_methods fun(functions: table<string, function>)
---@field add_symmetric fun(functions: table<string, function>)
---@field add_intrinsics fun(intrinsics: table<string, any>, apply: function)

-- By name: the casts to real types, and the maths intrinsics that take one number.
parts.casts, parts.unary = {}, {}
for name, intrinsic in pairs(mw.intrinsics) do
  local group = intrinsic.group
  if group == "cast" and name ~= "bool" and name ~= "c64" and name ~= "c128" then
    parts.casts[name] = intrinsic
  elseif group == "maths" and not intrinsic.params:find(",", 1, true) then
    parts.unary[name] = intrinsic
  end
end

---Makes a class that has `#`, `==` and `:unpack()`. Its `__index` and `__newindex` are the
---caller's to give; the methods are in its `__methods`.
---@param name string
---@param size integer
---@param family string The class's `__name`.
---@return moonwarp.Kind
function parts.define(name, size, family)
  local methods = {}
  ---@type table<string, any>
  local class = {__name = family, __methods = methods}
  local kind = {name = name, class = class}

  -- Any script can reach the class, and a restricted one may have no finalizers.
  local function make(x, y, z, w)
    if class.__gc ~= nil then refuse("__gc is not allowed for vectors, matrices or quaternions") end
    local v = {x = x, y = y}
    if size > 2 then v.z = z end
    if size > 3 then v.w = w end
    return setmetatable(v, class)
  end
  kind.make = make

  function kind.unpack(v)
    if size == 2 then return v.x, v.y end
    if size == 3 then return v.x, v.y, v.z end
    return v.x, v.y, v.z, v.w
  end

  function kind.map(v, fn)
    return make(fn(v.x), fn(v.y), size > 2 and fn(v.z), size > 3 and fn(v.w))
  end

  function kind.zip(fn, a, b)
    return make(fn(a.x, b.x), fn(a.y, b.y), size > 2 and fn(a.z, b.z), size > 3 and fn(a.w, b.w))
  end

  function kind.get(v, index)
    index = check_index(index, size, name)
    if index == 0 then return v.x end
    if size == 2 or index == 1 then return v.y end
    if size == 3 or index == 2 then return v.z end
    return v.w
  end

  function kind.set(v, index, part)
    index = check_index(index, size, name)
    if index == 0 then
      v.x = part
    elseif size == 2 or index == 1 then
      v.y = part
    elseif size == 3 or index == 2 then
      v.z = part
    else
      v.w = part
    end
  end

  local no_self = ("call a method of a %s on a %s, with a colon"):format(name, name)

  local function add_method(method, most, needs_self, fn)
    local too_many = "too many arguments to " .. name .. ":" .. method
    methods[method] = function(self, ...)
      if needs_self and getmetatable(self) ~= class then refuse(no_self) end
      if select(most, ...) ~= nil then refuse(too_many) end
      return fn(self, ...)
    end
  end

  -- A method takes no more arguments than its function has parameters.
  local function add_all(functions, needs_self)
    for method, fn in pairs(functions) do
      add_method(method, debug.getinfo(fn, "u").nparams, needs_self, fn)
    end
  end

  function kind.add_methods(functions) add_all(functions, true) end

  -- For the methods that intrinsics call, as in mw.min(0, v), where any argument may be the object.
  function kind.add_symmetric(functions) add_all(functions, false) end

  -- Gives each intrinsic a method of its name, which is `apply(v, intrinsic)`.
  function kind.add_intrinsics(intrinsics, apply)
    for method, intrinsic in pairs(intrinsics) do
      add_method(method, 1, true, function(v) return apply(v, intrinsic) end)
    end
  end

  -- On the host, the second term may be a buffer of such values.
  function kind.add_sums(add, subtract)
    for event, fn in pairs {add = add, sub = subtract} do
      class["__" .. event] = function(a, b)
        if type(b) ~= "userdata" or getmetatable(b) ~= buffer_class then return fn(a, b) end
        return require("moonwarp.fusion").operate(event, a, b)
      end
    end
  end

  function class.__len() return size end

  function class.__eq(a, b)
    return getmetatable(a) == getmetatable(b) and a.x == b.x and a.y == b.y
      and (size < 3 or a.z == b.z) and (size < 4 or a.w == b.w)
  end

  return kind
end

---A number that only a run of the kernel knows is no key of a table, so the compiler hands it to
---`__index_variable` and `__newindex_variable`.
---
---That is also why a matrix's row `m[r]` cannot be one of its tables there. It is a vector with no
---parts of its own, which reads and writes those of the row `_row` of `_rows`.
---@param kind moonwarp.Kind
---@param size integer
---@param is_record boolean Whether a number is a key like any other on the host: see brackets.lua.
---@return function # sets a part, which must be a number
local function add_indexing(kind, size, is_record)
  local class, get, set = kind.class, kind.get, kind.set
  local is_part = {x = true, y = true, z = size > 2, w = size > 3}
  local bad_part = ("a part of a %s must be a number"):format(kind.name)

  local function set_number(v, index, part)
    if type(part) ~= "number" then refuse(bad_part) end
    set(v, index, part)
  end

  local function is_index(key) return type(key) == "number" and (not is_record or in_kernel()) end

  function class.__index_in_kernel(v, key)
    if is_index(key) then return get(v, key) end
    local rows = is_part[key] and rawget(v, "_rows")
    if not rows then return class.__methods[key] end
    if v._row == 0 then return rows[1][key] end
    if size == 2 or v._row == 1 then return rows[2][key] end
    if size == 3 or v._row == 2 then return rows[3][key] end
    return rows[4][key]
  end

  function class.__newindex_in_kernel(v, key, value)
    if is_index(key) then return set_number(v, key, value) end
    local rows = is_part[key] and rawget(v, "_rows")
    if not rows then
      rawset(v, key, value)
    elseif v._row == 0 then
      rows[1][key] = value
    elseif size == 2 or v._row == 1 then
      rows[2][key] = value
    elseif size == 3 or v._row == 2 then
      rows[3][key] = value
    else
      rows[4][key] = value
    end
  end

  class.__index_variable, class.__newindex_variable = get, set_number
  if is_record then
    class.__index = class.__methods
    brackets.add(class)
  else
    class.__index, class.__newindex = class.__index_in_kernel, class.__newindex_in_kernel
  end
  return set_number
end

---Makes a class whose parts are numbers. It also has `at`, `set`, `map`, `store` and `tostring`.
---@param name string
---@param size integer
---@param family string
---@param usage string The error for arguments that the constructor does not take.
---@return moonwarp.Kind
---@return function # makes one from its numbers, from an array and an index, or as a copy
function parts.define_numbers(name, size, family, usage)
  local kind = parts.define(name, size, family)
  local class, make, unpack = kind.class, kind.make, kind.unpack
  local bad_array = ("%s takes an array with one axis; give it a row, as in m[y]"):format(name)
  local bad_function = ("%s:map takes a function or an intrinsic"):format(name)
  local bad_target = ("%s:store takes an array, and optionally an index"):format(name)
  local set_number = add_indexing(kind, size, family == "moonwarp.vector")

  function class.__tostring(v)
    local texts = {unpack(v)}
    for i = 1, size do texts[i] = tostring(texts[i]) end
    return ("%s(%s)"):format(name, table.concat(texts, ", "))
  end

  kind.add_methods {
    unpack = unpack,
    at = function(v, index) return kind.get(v, index) end,
    set = set_number,
    map = function(v, fn)
      if fn == nil or type(fn) == "number" then refuse(bad_function) end
      return kind.map(v, fn)
    end,
    store = function(v, array, first)
      if type(array) ~= "userdata" and type(array) ~= "table" then refuse(bad_target) end
      first = first or 0
      if type(first) ~= "number" then refuse(bad_target) end
      array[first], array[first + 1] = v.x, v.y
      if size > 2 then array[first + 2] = v.z end
      if size > 3 then array[first + 3] = v.w end
    end,
  }

  local function fits(part, place) return type(part) == (place <= size and "number" or "nil") end

  return kind, function(x, y, z, w, ...)
    if (...) ~= nil then refuse(usage) end
    if fits(x, 1) and fits(y, 2) and fits(z, 3) and fits(w, 4) then return make(x, y, z, w) end
    if z ~= nil or w ~= nil then refuse(usage) end
    if type(x) == "table" and getmetatable(x) == class and y == nil then return make(unpack(x)) end
    if type(x) ~= "userdata" then refuse(usage) end
    local first = y or 0
    if type(first) ~= "number" then refuse(usage) end
    local v = make(x[first], x[first + 1], size > 2 and x[first + 2], size > 3 and x[first + 3])
    if type(v.x) ~= "number" then refuse(bad_array) end
    return v
  end
end

return parts
