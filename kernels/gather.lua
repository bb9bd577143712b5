-- Picks places along an axis by a list of indices, for take, topk and the payloads of a sort.
local axes = require "moonwarp.kernels.axes"
local each = require "moonwarp.kernels.each"
local host = require "moonwarp.kernels.host"

local function checked(index, length, indices)
  if index < 0 and indices.dtype ~= "u64" then index = index + length end
  if index < 0 or index >= length then error("'take' was given an index that is out of range") end
  return index
end

local gather_elements = each("gather", function(i, out, from, indices)
  out[i] = from[checked(indices[i], #from, indices)]
end)

local gather_slices = each("gather", function(i, out, from, indices)
  local inner = from:dim(2)
  local slice = i // inner
  local index = checked(indices[slice % #indices], from:dim(1), indices)
  out[i] = from[slice // #indices][index][i % inner]
end)

---Sets `out[o][n][i]` to `from[o][indices[n]][i]`. A negative index counts from the end.
---@param out moonwarp.Buffer dense, of any shape with that many elements
---@param from moonwarp.Buffer with three axes
---@param indices moonwarp.Buffer with one
return function(out, from, indices)
  local count = host.count(out.shape)
  out, from = axes.bits(out:reshape(count)), axes.bits(from)
  if #from == 1 and from:dim(2) == 1 then
    gather_elements(count, out, from:slice {0, {}, 0}, indices)
  else
    gather_slices(count, out, from, indices)
  end
end
