-- Sums, differences and multiples of buffers of vectors, matrices and quaternions. Each is done on
-- a view of their numbers, which has one more axis.
local mw = require "moonwarp"
local fields_of = require "moonwarp.fields_of" --[[@as moonwarp.FieldsOf]]
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local host = require "moonwarp.kernels.host"

local MAX_RANK = 6
local SIGNS = {add = "+", sub = "-", mul = "*", div = "/", unm = "-"}

local M = {}

---@param value any
---@return string? # the class of its elements, if it is a buffer of vectors or the like
local function class_in(value)
  return host.kind(value) == "buffer" and select(2, fields_of(value.dtype)) or nil
end

---@param b moonwarp.Buffer
---@return moonwarp.Buffer
local function numbers_of(b)
  local shape, part = b.shape, b.dtype
  if #shape == MAX_RANK then
    host.fail("arithmetic on %s needs one more axis than a buffer may have", host.spell(b))
  end
  while fields_of(part) do part = fields_of(part)[1][2] end
  shape[#shape + 1] = 1
  return b:reshape(shape):reinterpret(part)
end

---The reverse of numbers_of, if the result still has the numbers of `like`.
---@param name string
---@param numbers moonwarp.Buffer
---@param like moonwarp.Buffer
---@return moonwarp.Buffer
local function gathered(name, numbers, like)
  if numbers.dtype ~= numbers_of(like).dtype then
    host.fail("'%s' on a buffer of %s would give numbers of %s; use :field(name) or " ..
      ":reinterpret(\"%s\")", name, like.dtype, numbers.dtype, numbers_of(like).dtype)
  end
  local shape = numbers.shape
  shape[#shape] = nil
  return numbers:reinterpret(like.dtype):reshape(#shape > 0 and shape or {1})
end

---@param name string the operator's
---@param value any
---@param like moonwarp.Buffer one of the operands, which has vectors
---@return any
local function term(name, value, like)
  if type(value) == "table" then
    local _ <close> = host.using(like.device)
    value = mw.empty(like.dtype, 1):fill(value)
  end
  if host.kind(value) ~= "buffer" or value.dtype ~= like.dtype then
    host.fail("'%s' takes a buffer of %s with another of that type, or with one %s; got %s",
      SIGNS[name], like.dtype, class_in(like), host.describe(value))
  end
  return numbers_of(value)
end

---@param name string the operator's
---@param a any
---@param b any  This or `a` is a buffer of vectors.
---@return moonwarp.Buffer
function M.operate(name, a, b)
  local like = class_in(a) and a or b
  if name == "add" or name == "sub" then
    a, b = term(name, a, like), term(name, b, like)
  elseif name == "unm" then
    a = numbers_of(a)
  else
    local factor = rawequal(like, a) and b or a
    local is_number = type(factor) == "number" or host.kind(factor) == "param"
    if not is_number or (name == "div" and not rawequal(like, a)) then
      host.fail("a buffer of %s can only be multiplied or divided by a number; " ..
        "use :field(name), or a kernel", like.dtype)
    end
    a, b = numbers_of(like), factor
  end
  return gathered(SIGNS[name], fusion.operate(name, a, b), like)
end

---One value, or along an axis a buffer.
---@param name string
---@param b moonwarp.Buffer
---@param axis any
---@param options any
---@return any
local function reduce(name, b, axis, options)
  local Options = require "moonwarp.kernels.options"
  axis = Options.axis_or(name, b, Options.with_axis(name, 1, axis, options))
  local numbers = numbers_of(b)
  if axis then return gathered(name, numbers[name](numbers, axis), b) end
  host.refuse_in_plan(name)
  local axes = {}
  for n = 1, #b.shape do axes[n] = n - 1 end
  return mw[class_in(b)](table.unpack(numbers[name](numbers, axes):totable()))
end

for _, name in ipairs {"sum", "mean"} do
  M[name] = function(b, axis, options)
    if class_in(b) then return reduce(name, b, axis, options) end
    return require("moonwarp.array.reduce")[name](b, axis, options)
  end
end

return M
