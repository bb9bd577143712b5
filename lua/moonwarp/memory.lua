-- The arrays, atomics and 16-byte accesses of a thread context.
local mw = require "moonwarp"
---@type table<string, moonwarp.TypeFacts>
local dtypes = require "moonwarp.dtypes"
---@type moonwarp.Failures
local failure = require "moonwarp.failure"
local native = require "moonwarp.native"
local partwise = require "moonwarp.partwise"

---@class moonwarp.Thread
local methods = {}

---A thread's nth call names its block's nth array.
---@param dtype string
---@param ... integer
function methods:shared(dtype, ...)
  local n, arrays = self.shared_calls + 1, self.block.arrays
  arrays[n] = arrays[n] or native.array(dtype, ...)
  self.shared_calls = n
  return arrays[n]
end

---@param dtype string
function methods:dynamic_shared(dtype)
  local block = self.block
  block.dynamic = block.dynamic or native.array("u8", self.launch.shared)
  return native.reinterpret(block.dynamic, dtype)
end

---@param dtype string
---@param ... integer
function methods.array(_, dtype, ...) return native.array(dtype, ...) end

---@param a number
---@param b number
---@return boolean
local function same_bits(a, b)
  if math.type(a) == "integer" then return a == b end
  return mw.float_bits64(a) == mw.float_bits64(b)
end

---@param choose fun(a: number, b: number): number
---@return fun(old: number, v: number, dtype: string): number
local function ordered(choose)
  return function(old, v, dtype)
    if dtypes[dtype].is_signed then return choose(old, v) end
    -- With the top bit flipped, Lua's order of integers is the unsigned one.
    return choose(old ~ math.mininteger, v ~ math.mininteger) ~ math.mininteger
  end
end

-- Each gives the element's new value, from the old one, the operand and the element's type.
local updates = {
  atomic_add = function(old, v) return old + v end,
  atomic_sub = function(old, v) return old - v end,
  atomic_min = ordered(mw.min),
  atomic_max = ordered(mw.max),
  atomic_exch = function(_, v) return v end,
  atomic_and = function(old, v) return old & v end,
  atomic_or = function(old, v) return old | v end,
  atomic_xor = function(old, v) return old ~ v end,
}

local BY_PARTS = {atomic_add = true, atomic_sub = true, atomic_min = true, atomic_max = true}

---Checks an atomic's array and index.
---@param name string
---@param array any
---@param i any
---@return boolean # whether the elements are vectors, quaternions or matrices
local function check_element(name, array, i)
  native.check_element(array, i)
  local dtype = array.dtype
  if dtypes[dtype] then return false end
  if type(dtype) ~= "string" or not BY_PARTS[name] then
    failure.raise(("%s cannot take elements of %s whole; give it one field, by the array's :field")
      :format(name, dtype))
  end
  return true
end

---An element of each compound type, to check and round an operand as a store does.
---@type table<string, any>
local scratch = {}

---Updates the parts of an element one by one, and gives the value of their old ones.
---@param thread moonwarp.Thread
---@param name string
---@param array any
---@param i integer
---@param v any
---@return any
local function update_parts(thread, name, array, i, v)
  local cell = scratch[array.dtype] or native.array(array.dtype, 1)
  scratch[array.dtype], cell[0] = cell, v
  local value = partwise.copy(cell[0])
  for n = 1, #value do
    local key = partwise.KEYS[n]
    value[key] = methods[name](thread, array:field(key), i, value[key])
  end
  return value
end

for name, update in pairs(updates) do
  methods[name] = function(self, array, i, v)
    if check_element(name, array, i) then return update_parts(self, name, array, i, v) end
    local old, dtype = array[i], array.dtype
    array[i] = update(old, mw[dtype](v), dtype)
    self:poll(same_bits(old, array[i]))
    return old
  end
end

function methods:atomic_cas(array, i, expected, v)
  check_element("atomic_cas", array, i)
  local old = array[i]
  if same_bits(old, mw[array.dtype](expected)) then array[i] = v end
  self:poll(same_bits(old, array[i]))
  return old
end

function methods:atomic_load(array, i)
  check_element("atomic_load", array, i)
  local value = array[i]
  self:poll(true)
  return value
end

methods.atomic_load_relaxed = methods.atomic_load

function methods.atomic_store(_, array, i, v)
  check_element("atomic_store", array, i)
  array[i] = v
end

function methods.load_vector(_, array, i)
  local values = {}
  for n = 1, native.check_vector(array, i) do values[n] = array[i + n - 1] end
  return table.unpack(values)
end

function methods.store_vector(_, array, i, ...)
  local count, given = native.check_vector(array, i), select("#", ...)
  if given ~= count then
    failure.raise(("store_vector takes %d values of %s, not %d"):format(count, array.dtype, given))
  end
  for n = 1, count do array[i + n - 1] = select(n, ...) end
end

return methods
