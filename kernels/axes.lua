-- Views that bring any axis of a buffer to where a kernel expects it.
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local host = require "moonwarp.kernels.host"

local axes = {}

---Two axes swapped.
---@param b moonwarp.Buffer
---@param one integer
---@param other integer
---@return moonwarp.Buffer
function axes.swap(b, one, other)
  if one == other then return b end
  local order = {}
  for n = 1, #b.shape do order[n] = n - 1 end
  order[one + 1], order[other + 1] = other, one
  return b:permute(order)
end

---`count` places of an axis, from `first` on.
---@param b moonwarp.Buffer
---@param axis integer
---@param first integer
---@param count integer
---@param step? integer
---@return moonwarp.Buffer
function axes.part(b, axis, first, count, step)
  local ranges = {}
  for n = 1, axis do ranges[n] = {} end
  ranges[axis + 1] = {first, count, step}
  return b:slice(ranges)
end

---A shape with some lengths in the place of an axis. If none is left, it is one element's.
---@param shape integer[]
---@param axis integer
---@param lengths integer[]
---@return integer[]
function axes.replace(shape, axis, lengths)
  local made = table.move(shape, 1, axis, 1, {})
  table.move(lengths, 1, #lengths, #made + 1, made)
  table.move(shape, axis + 2, #shape, #made + 1, made)
  made[1] = made[1] or 1
  return made
end

---Whether one stride goes through the elements of the axes from `first` to `last`, in order.
---@param b moonwarp.Buffer
---@param first integer
---@param last integer
---@return boolean
function axes.can_join(b, first, last)
  if fusion.is_dense(b) then return true end
  local shape, strides, wanted = b.shape, b.strides, nil
  for n = last + 1, first + 1, -1 do
    if shape[n] > 1 then
      if wanted and strides[n] ~= wanted then return false end
      wanted = strides[n] * shape[n]
    end
  end
  return true
end

---The elements on three axes: all those before `axis`, that one, and all after it. With no axis
---they are all on the middle one. It is a view if strides allow, and otherwise a copy.
---@param b moonwarp.Buffer
---@param axis? integer
---@return moonwarp.Buffer
function axes.around(b, axis)
  local shape = b.shape
  local first, last = axis or 0, axis or #shape - 1
  local lengths = {1, 1, 1}
  for n, length in ipairs(shape) do
    local group = n - 1 < first and 1 or n - 1 > last and 3 or 2
    lengths[group] = lengths[group] * length
  end
  local is_view = axes.can_join(b, 0, first - 1) and axes.can_join(b, first, last)
    and axes.can_join(b, last + 1, #shape - 1)
  return (is_view and b or b:contiguous()):reshape(lengths)
end

---The same memory as unsigned integers, for code that only moves elements: that keeps every NaN's
---bits, and makes for few kernels. Complex elements stay as they are, being aligned only as parts.
---A compound becomes its words, padding included, along the last axis. That takes a copy if the
---axis has gaps.
---@param b moonwarp.Buffer
---@return moonwarp.Buffer
function axes.bits(b)
  if host.is_compound(b.dtype) then
    local has_gaps = b:dim(#b.shape - 1) > 1 and not fusion.is_dense(b)
    return (has_gaps and b:contiguous() or b):reinterpret(host.word_of(b.dtype))
  end
  local facts = host.types[b.dtype]
  return facts.complex and b or b:reinterpret(facts.bits)
end

return axes
