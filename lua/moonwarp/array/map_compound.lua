-- Maps that read or write compound elements. A recipe holds only numbers, so each is a plain kernel
-- with a thread for each element.
local mw = require "moonwarp"
local fields_of = require "moonwarp.fields_of"
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local host = require "moonwarp.kernels.host"
local Inputs = require "moonwarp.array.inputs"

local M = {}

local function holds_compounds(value)
  return host.kind(value) == "buffer" and host.is_compound(value.dtype)
end

---The type of the first buffer of compounds in a list, if there is one.
---@param inputs table a list with a count `n`
---@return moonwarp.Type?
function M.first_type(inputs)
  for a = 1, inputs.n do
    if holds_compounds(inputs[a]) then return inputs[a].dtype end
  end
end

---Whether a value is a struct, or the name of a vector, a matrix or a quaternion.
---@param value any
---@return boolean
function M.is_type(value)
  local is_known, fields = pcall(fields_of, value)
  return is_known and fields ~= nil
end

---The shape of a map's result.
---@param inputs table a list with a count `n`
---@return integer[]
function M.broadcast(inputs)
  local numbers = {}
  for a, input in ipairs(inputs) do
    numbers[a] = holds_compounds(input) and mw.empty("u8", 1):expand(input.shape) or input
  end
  return fusion.broadcast(table.unpack(numbers))
end

local function row_at(array, at) return array:slice(at) end

local kernel_for = host.memoize(function(fn, rank)
  return mw.kernel(function(out, ...)
    local i = mw.global_x()
    if i >= Inputs.count(out, rank) then return end
    local length = out:dim(rank - 1)
    local at, last, elements = {}, i, {...}
    if rank > 1 then at, last = Inputs.unravel(out, rank - 1, i // length), i % length end
    for a, input in ipairs(elements) do
      if type(input) == "userdata" then elements[a] = row_at(input, at)[last] end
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
  kernel_for(fn, #arguments[1].shape):launch({cover = count}, table.unpack(arguments))
end

return M
