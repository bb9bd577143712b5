-- Maps that read or write compound elements. A recipe holds only numbers, so each is a plain kernel
-- with a thread for each element.
local mw = require "moonwarp"
local fields_of = require "moonwarp.fields_of"
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local host = require "moonwarp.kernels.host"
local Inputs = require "moonwarp.array.inputs"
local tuning = require "moonwarp.tuning"

local M = {}

local function holds_compounds(value)
  return host.kind(value) == "buffer" and host.is_compound(value.dtype)
end

---The kinds of value, beside numbers, that a map can pass to its function as they are.
M.VALUES = {vector = true, matrix = true, quaternion = true}

---Whether a list of inputs has anything that a recipe cannot hold.
---@param inputs table a list with a count `n`
---@return boolean
function M.are_among(inputs)
  for a = 1, inputs.n do
    if holds_compounds(inputs[a]) or M.VALUES[host.kind(inputs[a])] then return true end
  end
  return false
end

---The type of the first buffer of compounds in a list, if there is one.
---@param inputs table a list with a count `n`
---@return moonwarp.Type?
function M.first_type(inputs)
  for a = 1, inputs.n do
    if holds_compounds(inputs[a]) then return inputs[a].dtype end
  end
end

---The shape of a map's result.
---@param inputs table a list with a count `n`
---@return integer[]
function M.broadcast(inputs)
  local numbers = {}
  for a, input in ipairs(inputs) do
    numbers[a] = holds_compounds(input) and mw.empty("u8", 1):expand(input.shape)
      or M.VALUES[host.kind(input)] and 0 or input
  end
  return fusion.broadcast(table.unpack(numbers))
end

local function row_at(array, at) return array:slice(at) end

local function unchanged(value) return value end

local function read_only(array) return array:expand(#array) end

-- A function, for kernels, that copies an element. A write to the element itself would change the
-- map's input.
local copier_for
copier_for = host.memoize(function(type)
  local fields, class = fields_of(type)
  if not fields or class then return class and mw[class] or unchanged end
  local copiers = {}
  for _, field in ipairs(fields) do
    copiers[field[1]] = field[3] and read_only or copier_for(field[2])
  end
  return function(element)
    local copy = {}
    for name, copier in pairs(copiers) do copy[name] = copier(element[name]) end
    return copy
  end
end)

local function copiers_for(...)
  local copiers = {}
  for a, input in ipairs {...} do
    copiers[a] = holds_compounds(input) and copier_for(input.dtype) or unchanged
  end
  return copiers
end

local kernel_for = host.memoize(function(fn, rank)
  return mw.kernel(function(out, copiers, ...)
    local i = mw.global_x()
    if i >= Inputs.count(out, rank) then return end
    local length = out:dim(rank - 1)
    local at, last, elements = {}, i, {...}
    if rank > 1 then at, last = Inputs.unravel(out, rank - 1, i // length), i % length end
    for a, input in ipairs(elements) do
      if type(input) == "userdata" then elements[a] = copiers[a](row_at(input, at)[last]) end
    end
    row_at(out, at)[last] = fn(table.unpack(elements))
  end, {name = "map"})
end)

local function broadcasts(from, to)
  local lead = #to - #from
  for axis, length in ipairs(from) do
    if lead < 0 or length ~= 1 and length ~= to[lead + axis] then return false end
  end
  return true
end

-- An input in the shape of `out`. It is a copy if a thread could read what another has written.
local function spread(input, out)
  if not broadcasts(input.shape, out.shape) then
    host.fail("cannot map %s into %s: their shapes differ, and it does not broadcast",
      host.spell(input), host.spell(out))
  end
  if input.device ~= out.device then
    host.fail("the buffers are on %s and %s; move one with :to", out.device.name, input.device.name)
  end
  if host.overlap(input, out) and not rawequal(input, out) then input = input:to(input.device) end
  local fits = table.concat(input.shape, " ") == table.concat(out.shape, " ")
  return fits and input or input:expand(out.shape)
end

---@param fn any
---@param out moonwarp.Buffer
---@param ... any the inputs
function M.into(fn, out, ...)
  local arguments, count, is_dense = table.pack(out, ...), host.count(out.shape), true
  for a, argument in ipairs(arguments) do
    if host.kind(argument) == "buffer" then
      arguments[a] = a > 1 and spread(argument, out) or out
      is_dense = is_dense and fusion.is_dense(arguments[a])
    end
  end
  for a, argument in ipairs(is_dense and arguments or {}) do
    if host.kind(argument) == "buffer" then arguments[a] = argument:reshape(count) end
  end
  kernel_for(fn, #arguments[1].shape):launch({cover = count}, arguments[1], copiers_for(...),
    table.unpack(arguments, 2))
end

local NAMED = {
  ["moonwarp.vector"] = {[2] = "vec2", [3] = "vec3", [4] = "vec4"},
  ["moonwarp.matrix"] = {[2] = "mat2", [3] = "mat3", [4] = "mat4"},
  ["moonwarp.quaternion"] = {[4] = "quat"},
}
local INTEGERS = {vec2 = "vec2i", vec3 = "vec3i", vec4 = "vec4i"}

-- It is never launched. Which of the outputs it would write tells what `fn` returns.
local probe_for = host.memoize(function(fn)
  return mw.kernel(function(outs, copiers, ...)
    local elements = {...}
    for a, input in ipairs(elements) do
      if type(input) == "userdata" then elements[a] = copiers[a](input[0]) end
    end
    local result = fn(table.unpack(elements))
    local name = NAMED[getmetatable(result).__name][#result]
    if math.type(result.x) == "integer" and INTEGERS[name] then name = INTEGERS[name] end
    outs[name][0] = result
  end, {name = "map"})
end)

---The type of the vectors, matrices or quaternions that a function returns, if it returns such.
---@param fn any
---@param inputs table a list with a count `n`
---@param in_doubles boolean
---@return moonwarp.Type?
function M.named_result(fn, inputs, in_doubles)
  local outs, arguments = {}, {}
  for _, names in pairs(NAMED) do
    for _, name in pairs(names) do outs[name] = mw.empty(in_doubles and name .. "d" or name, 0) end
  end
  for _, name in pairs(INTEGERS) do outs[name] = mw.empty(name, 0) end
  for a = 1, inputs.n do
    arguments[a] = host.kind(inputs[a]) == "buffer" and mw.empty(inputs[a].dtype, 0) or inputs[a]
  end
  local is_named, written = pcall(tuning.written, probe_for(fn), outs,
    copiers_for(table.unpack(arguments)), table.unpack(arguments))
  return is_named and written[1] and written[1].dtype or nil
end

return M
