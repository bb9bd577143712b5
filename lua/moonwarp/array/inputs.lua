-- A fused kernel's inputs, as the kernel reaches them. They are a list of numbers and of buffers
-- with one shape, and `lies` says how each lies along the last axis (src/fusion/walk.h).
local mw = require "moonwarp"

---@class moonwarp.array.Inputs
---@field lies string[]
local Inputs = {}
Inputs.__index = Inputs

Inputs.NUMBER, Inputs.DENSE, Inputs.UNIFORM = "n", "d", "u"
Inputs.STRIDED, Inputs.CROSSED = "s", "x"

---@param lies string a letter for each input
---@return moonwarp.array.Inputs
function Inputs.new(lies)
  local list = {}
  for a = 1, #lies do list[a] = lies:sub(a, a) end
  return setmetatable({lies = list}, Inputs)
end

---How many elements a GPU thread can load at once from all that are not uniform: those in 16 bytes,
---if they are dense and of this size, and otherwise 1.
---@param sizes table<integer, integer> of each buffer's elements
---@param size integer
---@return integer
function Inputs:width(sizes, size)
  for a, own in pairs(sizes) do
    local lie = self.lies[a]
    if lie ~= Inputs.UNIFORM and (lie ~= Inputs.DENSE or own ~= size) then return 1 end
  end
  return 16 // size
end

-- The rest is for kernels.

---The indices along the first `axes` axes of an array of the `flat`th place among them.
---@param array moonwarp.Buffer
---@param axes integer
---@param flat integer
---@return integer[]
function Inputs.unravel(array, axes, flat)
  local at = {}
  for axis = mw.unroll(axes - 1), 1, -1 do
    local length = array:dim(axis)
    at[axis + 1], flat = flat % length, flat // length
  end
  if axes > 0 then at[1] = flat end
  return at
end

---The product of the lengths of an array's first `axes` axes.
---@param array moonwarp.Buffer
---@param axes integer
---@return integer
function Inputs.count(array, axes)
  local count = 1
  for axis = mw.unroll(0), axes - 1 do count = count * array:dim(axis) end
  return count
end

---A list with `pick(input, its lie, its place)` in the place of each input that is not a number.
---@param list any[]
---@param pick fun(input: any, lie: string, place: integer): any
---@return any[]
function Inputs:pick(list, pick)
  local picked = {}
  for a = mw.unroll(1), #self.lies do
    local lie = self.lies[a]
    if lie == Inputs.NUMBER then picked[a] = list[a] else picked[a] = pick(list[a], lie, a) end
  end
  return picked
end

---The inputs at some indices of their first axes.
---@param list any[]
---@param at integer[]
---@return any[]
function Inputs:at(list, at)
  return self:pick(list, function(input) return input:slice(at) end)
end

---Element `i` of inputs with one axis.
---@param rows any[]
---@param i integer
---@return any[]
function Inputs:elements(rows, i)
  return self:pick(rows, function(row, lie) return row[lie == Inputs.UNIFORM and 0 or i] end)
end

---The thread's share of a whole tile of inputs with one axis: for each round, a list of `width`
---lists of elements.
---@param rows any[]
---@param tiling moonwarp.kernels.Tiling
---@param tile integer
---@return any[][][]
function Inputs:load(rows, tiling, tile)
  local views = self:pick(rows, function(row, lie)
    if lie == Inputs.UNIFORM then return row[0] end
    return tiling:view(row, tile)
  end)
  local rounds = {}
  for round = mw.unroll(0), tiling.rounds - 1 do
    local loaded = self:pick(views, function(view, lie)
      if lie == Inputs.UNIFORM then return view end
      return tiling:load(view, round)
    end)
    rounds[round] = {}
    for e = mw.unroll(1), tiling.width do
      rounds[round][e] = self:pick(loaded, function(values, lie)
        if lie == Inputs.UNIFORM then return values end
        return values[e]
      end)
    end
  end
  return rounds
end

return Inputs
