-- The order that sorts each row of a buffer, in a number of launches that the rows do not change.
--
-- Each key first becomes an unsigned code in the wanted order, so that one kernel serves every type
-- of a size. In a short row, a key's place is the count of the codes that go before it. Long rows
-- are sorted all together by code, and then by row: the second sort is stable, so it leaves each
-- row's codes in order.
local mw = require "moonwarp"
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local each = require "moonwarp.kernels.each"
local host = require "moonwarp.kernels.host"
local radix = require "moonwarp.kernels.radix"

local order = {}

local LONGEST_COUNTED = 128 -- each key of such a row is compared with all the others

local function is_below(a, b, codes)
  if codes.dtype == "u64" then return math.ult(a, b) end
  return a < b
end

local place_by_counting = each("K.sort: rows", function(i, places, codes)
  local length = codes:dim(1)
  local row, own = codes[i // length], i % length
  local code, before = row[own], 0
  for other = 0, length - 1 do
    local rival = row[other]
    local wins_tie = rival == code and other < own
    before = mw.i32(before + (is_below(rival, code, codes) and 1 or 0) + (wins_tie and 1 or 0))
  end
  places[i - own + before] = i
end)

local function quotient(place, length) return place // length end

local function remainder(place, length) return place % length end

local function type_to_count(count)
  return count <= 1 << 8 and "u8" or count <= 1 << 16 and "u16" or count <= 1 << 32 and "u32" or "u64"
end

---Refuses keys that have no order.
---@param name string
---@param keys moonwarp.Buffer
function order.check(name, keys)
  if host.types[keys.dtype].complex then
    host.fail("'%s' cannot order %s; take mw.abs of it, or its :field(\"re\")", name, keys.dtype)
  end
end

---For each place of the sorted rows, the key that belongs there, by its row-major place among all.
---@param keys moonwarp.Buffer not empty; its rows are along its last axis
---@param descending boolean
---@return moonwarp.Buffer # dense, with the shape of the keys, for the caller to free
function order.places(keys, descending)
  local shape = keys.shape
  local count, length = host.count(shape), shape[#shape]
  local codes <close> = mw.empty(host.types[keys.dtype].bits, shape)
  fusion.map(radix.ordering(keys.dtype, descending), codes, keys)
  local places = mw.empty(count <= 1 << 32 and "u32" or "i64", count)
  if length <= LONGEST_COUNTED then
    place_by_counting(count, places, codes:reshape(-1, length))
    return places:reshape(shape)
  end
  mw.arange(places.dtype, count, {out = places})
  radix.sort(codes:reshape(count), places)
  if count > length then
    local rows <close> = mw.empty(type_to_count(count // length), count)
    fusion.map(quotient, rows, places, length)
    radix.sort(rows, places)
  end
  return places:reshape(shape)
end

---Stores what `places` gave, or a part of it, as indices into rows of that length.
---@param out moonwarp.Buffer
---@param places moonwarp.Buffer
---@param length integer
function order.store_indices(out, places, length)
  fusion.map(remainder, out, places, length)
end

return order
