-- Picks places along an axis by a list of indices, for take, topk and the payloads of a sort.
local axes = require "moonwarp.kernels.axes"
local each = require "moonwarp.kernels.each"
local host = require "moonwarp.kernels.host"

local function checked(index, length, indices)
  if index < 0 and indices.dtype ~= "u64" then index = index + length end
  if index < 0 or index >= length then error("'take' was given an index that is out of range") end
  return index
end

local GATHER = {name = "gather", faults = true}

local gather_elements = each(GATHER, function(outer, n, out, from, indices)
  out[outer][n] = from[outer][checked(indices[n], from:dim(1), indices)]
end)

local function move_slice(slice, inner, out, from, indices)
  local index = checked(indices[slice % #indices], from:dim(1), indices)
  out[slice][inner] = from[slice // #indices][index][inner]
end

local gather_slices = each(GATHER, move_slice)
local gather_words = each({name = "gather", faults = true, only_copies = true}, move_slice)

---Sets `out[o][n][i]` to `from[o][indices[n]][i]`. A negative index counts from the end.
---@param out moonwarp.Buffer dense, of any shape with that many elements
---@param from moonwarp.Buffer with three axes
---@param indices moonwarp.Buffer with one
return function(out, from, indices)
  local by_slices = host.is_compound(from.dtype) and gather_words or gather_slices
  out, from = axes.bits(out), axes.bits(from)
  local outer, _, inner = table.unpack(from.shape)
  if inner == 1 and by_slices == gather_slices then
    gather_elements(outer, #indices, out:reshape(outer, #indices), from:slice {{}, {}, 0}, indices)
  else
    by_slices(outer * #indices, inner, out:reshape(outer * #indices, inner), from, indices)
  end
end
