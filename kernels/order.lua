-- The order that sorts each row of a buffer, in a number of launches that the rows do not change.
--
-- Each key first becomes an unsigned code in the wanted order, so that one kernel serves every type
-- of a size. In a short row, a key's place is the count of the codes that go before it. Long rows
-- are sorted all together by code, and then by row: the second sort is stable, so it leaves each
-- row's codes in order. To find only the first few of a long row, each chunk of it keeps its own
-- first few, and those make a shorter row. A device with its own sort does all of this itself.
local mw = require "moonwarp"
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local axes = require "moonwarp.kernels.axes"
local each = require "moonwarp.kernels.each"
local gather = require "moonwarp.kernels.gather"
local host = require "moonwarp.kernels.host"
local native = require "moonwarp.kernels.native_sort"
local radix = require "moonwarp.kernels.radix"

local order = {}

local LONGEST_COUNTED = 128 -- each key of such a row is compared with all the others
local MOST_SIFTED = 64 -- keys that a chunk keeps, by insertion
local SHORTEST_CHUNK, CHUNK_PER_KEPT = 512, 32

local function is_below(a, b, codes)
  if codes.dtype == "u64" then return math.ult(a, b) end
  return a < b
end

local place_by_counting = each({name = "K.sort: rows"}, function(row, own, places, codes)
  local line, before = codes[row], 0
  local code = line[own]
  for other = 0, #line - 1 do
    local rival = line[other]
    local wins_tie = (rival == code and 1 or 0) & (other < own and 1 or 0)
    before = mw.i32(before + (is_below(rival, code, codes) and 1 or 0) + wins_tie)
  end
  places[row][before] = row * #line + own
end)

-- Keeps a chunk's lowest codes in order, with their places. The last chunk takes what is left over.
local sift = each({name = "topk", branches = true}, function(row, chunk, kept, places, codes)
  local line, own_codes, own_places = codes[row], kept[row][chunk], places[row][chunk]
  local size, room = #line // kept:dim(1), #own_codes
  local first, highest = chunk * size, 0
  for i = first, chunk == kept:dim(1) - 1 and #line - 1 or first + size - 1 do
    local code = line[i]
    if i - first < room or is_below(code, highest, codes) then
      local at = mw.min(i - first, room - 1)
      while at > 0 and is_below(code, own_codes[at - 1], codes) do
        own_codes[at], own_places[at], at = own_codes[at - 1], own_places[at - 1], at - 1
      end
      own_codes[at], own_places[at] = code, row * #line + i
      highest = own_codes[mw.min(i - first, room - 1)]
    end
  end
end)

local function quotient(place, length) return place // length end

local function remainder(place, length) return place % length end

local function type_to_count(count)
  return count <= 1 << 8 and "u8" or count <= 1 << 16 and "u16"
    or count <= 1 << 32 and "u32" or "u64"
end

---Refuses keys that have no order.
---@param name string
---@param keys moonwarp.Buffer
function order.check(name, keys)
  if host.types[keys.dtype].complex then
    host.fail("'%s' cannot order %s; take mw.abs of it, or its :field(\"re\")", name, keys.dtype)
  end
end

local function new_places(codes, ...)
  return mw.empty(host.count(codes.shape) <= 1 << 32 and "u32" or "i64", ...)
end

-- These two take a matrix of codes, which they may change, and give a matrix of places.

local function sort_codes(codes)
  local rows, length = table.unpack(codes.shape)
  local places = new_places(codes, rows, length)
  if length <= LONGEST_COUNTED then
    place_by_counting(rows, length, places, codes)
    return places
  end
  local list = mw.arange(places.dtype, rows * length, {out = places:reshape(-1)})
  radix.sort(codes:reshape(-1), list)
  if rows > 1 then
    local row_numbers <close> = mw.empty(type_to_count(rows), #list)
    fusion.map(quotient, row_numbers, list, length)
    radix.sort(row_numbers, list)
  end
  return places
end

local function lowest_codes(codes, count)
  local rows, length = table.unpack(codes.shape)
  if count == length then return sort_codes(codes) end
  local chunks = length // math.max(SHORTEST_CHUNK, CHUNK_PER_KEPT * count)
  if count > MOST_SIFTED or chunks == 0 then
    local all <close> = sort_codes(codes)
    return axes.part(all, 1, 0, count):to(all.device)
  end
  local kept <close> = mw.empty(codes.dtype, rows, chunks, count)
  local origins <close> = new_places(codes, kept.shape)
  sift(rows, chunks, kept, origins, codes)
  local among_kept <close> = lowest_codes(kept:reshape(rows, -1), count)
  local places = mw.empty(origins.dtype, rows, count)
  gather(places, axes.around(origins), among_kept:reshape(-1))
  return places
end

local function codes_of(keys, descending, type)
  local codes = mw.empty(type, keys.shape)
  fusion.map(radix.ordering(keys.dtype, descending), codes, keys)
  return codes
end

-- Keys that are too narrow for the device's sort go to it as codes.
local function order_natively(places, keys, descending, among_all)
  local is_narrow = host.types[keys.dtype].size < native.WORD
  local codes <close> = is_narrow and codes_of(keys, descending, "u32")
  local direction = descending and not is_narrow and "descending" or "ascending"
  native.order(places, codes or keys, direction, among_all)
  return places
end

---For each place of the sorted rows, the key that belongs there, by its row-major place among all.
---@param keys moonwarp.Buffer not empty; its rows are along its last axis
---@param descending boolean
---@param count? integer the places that are wanted at the start of each row, from 1; by default all
---@return moonwarp.Buffer # dense, with the axes of the keys, for the caller to free
function order.places(keys, descending, count)
  local shape = keys.shape
  local length = shape[#shape]
  shape[#shape] = count or length
  if native.takes(length) then
    return order_natively(mw.empty("i64", shape), keys, descending, true)
  end
  local codes <close> = codes_of(keys, descending, host.types[keys.dtype].bits)
  return lowest_codes(codes:reshape(-1, length), count or length):reshape(shape)
end

---Stores what `places` gave as indices into rows of that length.
---@param out moonwarp.Buffer
---@param places moonwarp.Buffer
---@param length integer
function order.store_indices(out, places, length)
  fusion.map(remainder, out, places, length)
end

---Stores the indices that sort each row.
---@param out moonwarp.Buffer of the keys' shape
---@param keys moonwarp.Buffer not empty; its rows are along its last axis
---@param descending boolean
function order.indices(out, keys, descending)
  local length = keys:dim(#keys.shape - 1)
  local holds_places = out.dtype == "i64" and fusion.is_dense(out) and not host.overlap(out, keys)
  if holds_places and native.takes(length) then
    order_natively(out, keys, descending, false)
    return
  end
  local places <close> = order.places(keys, descending)
  order.store_indices(out, places, length)
end

return order
