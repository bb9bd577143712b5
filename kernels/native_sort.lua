-- Hands sorts to a device that has its own, as `cpu` does, with the spare memory that they need.
local mw = require "moonwarp"
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local host = require "moonwarp.kernels.host"

---src/bind/sort.c describes each of these.
---@class moonwarp.Sorter
---@field exists fun(device: moonwarp.Device): boolean, string?
---@field sort fun(keys: moonwarp.Buffer, spare: moonwarp.Buffer, direction: string)
---@field order fun(keys: moonwarp.Buffer, spare: moonwarp.Buffer, direction: string, ...: any)
local sorter = require "moonwarp.sorter"

local native = {}

native.WORD = 4 -- the bytes of the narrowest keys that it takes

---Whether the current device can sort rows of this length, and whether with vector instructions.
---@param length integer
---@return boolean, boolean
function native.takes(length)
  local exists, vectors = sorter.exists(mw.device())
  return exists and length <= 1 << 32, vectors ~= nil
end

-- A row for each thread. Most sorts never touch it, and then it takes no pages.
local function new_spare(rows, is_needed)
  return mw.empty(rows.dtype, is_needed and math.min(#rows, rows.device.multiprocessors) or 0,
    rows:dim(1))
end

local function as_matrix(b) return b:reshape(-1, b:dim(#b.shape - 1)) end

---Sorts along the last axis, in place.
---@param keys moonwarp.Buffer not empty, of integers or floats that have at least a word
---@param descending boolean
function native.sort(keys, descending)
  local copy <close> = not fusion.is_dense(keys) and keys:contiguous() or nil
  local rows = as_matrix(copy or keys)
  local spare <close> = new_spare(rows, host.types[keys.dtype].float)
  sorter.sort(rows, spare, descending and "descending" or "ascending")
  if copy then keys:copy(copy) end
end

---Fills each row of `places` with those of that row's first keys, in their stable order.
---@param places moonwarp.Buffer dense i64, apart from the keys, with their shape but for its rows
---@param keys moonwarp.Buffer as for a sort
---@param direction "ascending"|"descending"|"NaNs first" the last is otherwise ascending
---@param among_all boolean whether a place counts through all the rows, or from its own row's start
function native.order(places, keys, direction, among_all)
  local copy <close> = not fusion.is_dense(keys) and keys:contiguous() or nil
  local rows, wanted = as_matrix(copy or keys), as_matrix(places)
  local spare <close> = new_spare(rows, wanted:dim(1) > 1 and wanted:dim(1) < rows:dim(1))
  sorter.order(rows, spare, direction, wanted, among_all)
end

return native
