-- mw.clamp and mw.lerp, of numbers, objects and buffers. All of this is in the kernel language.
local mw = require "moonwarp"
local operands = require "moonwarp.operands"

local refuse, alike, min, max = operands.refuse, operands.alike, mw.min, mw.max

local blend = {}

local function clamp(x, low, high) return min(max(x, low), high) end

-- This form gives `a` at 0 and `b` at 1 exactly, and never takes `b - a`, which could overflow or,
-- in a buffer of unsigned integers, wrap.
local function lerp(a, b, t) return a - a * t + b * t end

function blend.clamp_numbers(x, low, high) return clamp(alike(x, low, high)) end
function blend.lerp_numbers(a, b, t) return lerp(alike(a, b, t)) end

local function has(object, event)
  local class = getmetatable(object)
  return type(class) == "table" and class[event] ~= nil
end

-- In a kernel the result is one kind of value on every path, so a number that is chosen beside an
-- object is made into one, where the object has the arithmetic for it.
local function like(object, chosen)
  if type(chosen) ~= "number" or not has(object, "__mul") or not has(object, "__add") then
    return chosen
  end
  return object * 0 + chosen
end

---Finds an object's own version of a function, where a maths intrinsic would look for it.
---@param name string
---@return fun(object: table): function|false
local function finder(name)
  local event = "__" .. name
  local function if_function(value) return type(value) == "function" and value end
  return function(object)
    local class = getmetatable(object)
    return if_function(class[name]) or if_function(class[event]) or if_function(object[name])
  end
end

local own_min, own_max = finder "min", finder "max"

local function clamp_objects(object, x, low, high)
  if own_min(object) and own_max(object) then return clamp(x, low, high) end
  if not has(object, "__lt") then
    refuse("clamp needs a table to have the method clamp, the methods min and max, or __lt")
  end
  if high < x or high < low then return like(object, high) end
  if x < low then return like(object, low) end
  return like(object, x)
end

local function lerp_objects(object, a, b, t)
  local has_operators = has(object, "__add") and has(object, "__sub") and has(object, "__mul")
  if not has_operators and getmetatable(object).__name ~= "moonwarp.complex" then
    refuse("lerp needs a table to have the method lerp, or __add, __sub and __mul")
  end
  return lerp(a, b, t)
end

local function is_object(v) return type(v) == "table" and type(getmetatable(v)) == "table" end
local function is_operand(v) return type(v) == "number" or type(v) == "userdata" or is_object(v) end

---As a maths intrinsic does, the function gives way to the first method of its name.
---@param name string
---@param params string
---@param of_numbers function
---@param of_buffers function
---@param of_objects function It takes the first object, and then the operands.
local function export(name, params, of_numbers, of_buffers, of_objects)
  local usage = ("%s(%s) takes three operands, each a number, a buffer or a table with a metatable")
    :format(name, params)
  local find = finder(name)
  local function method_of(v) return is_object(v) and find(v) end

  blend[name] = function(a, b, c, ...)
    if (...) ~= nil then refuse(usage) end
    if type(a) == "number" and type(b) == "number" and type(c) == "number" then
      return of_numbers(a, b, c)
    end
    if not (is_operand(a) and is_operand(b) and is_operand(c)) then refuse(usage) end
    local method = method_of(a) or method_of(b) or method_of(c)
    if method then return (method(a, b, c)) end
    local object = is_object(a) and a or is_object(b) and b or is_object(c) and c
    if object then return of_objects(object, a, b, c) end
    return of_buffers(a, b, c)
  end
end

export("clamp", "x, low, high", blend.clamp_numbers, clamp, clamp_objects)
export("lerp", "a, b, t", blend.lerp_numbers, lerp, lerp_objects)

return blend
