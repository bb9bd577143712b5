-- The methods that pick some of a buffer's elements: take by indices, and compress by a mask.
--
-- Outside a plan the host reads what could be wrong before anything is written, so that the error
-- is at the script's line and `out` is left as it was. In a plan it can only be a kernel's fault.
local mw = require "moonwarp"
local dtypes = require "moonwarp.dtypes" --[[@as table<string, moonwarp.TypeFacts>]]
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local axes = require "moonwarp.kernels.axes"
local each = require "moonwarp.kernels.each"
local gather = require "moonwarp.kernels.gather"
local host = require "moonwarp.kernels.host"
local Options = require "moonwarp.kernels.options"
local scan = require "moonwarp.kernels.scan"

local M = {}

local find_stray = each({name = "take: check"}, function(_, i, first, indices, length)
  local lowest = indices.dtype == "u64" and 0 or -length
  if indices[i] < lowest or indices[i] >= length then mw.atomic_min(first, 0, i) end
end)

local function check_range(indices, length, where)
  local first <close> = mw.empty("i64", 1):fill(#indices)
  find_stray(1, #indices, first, indices, length)
  local place = first[0]
  if place == #indices then return end
  local index = indices[place]
  local is_huge = index < 0 and indices.dtype == "u64"
  host.fail("'take' was given the index %s, at place %d, which is out of range for %s",
    (is_huge and "0x%x" or "%d"):format(index), place, where)
end

---@param b moonwarp.Buffer
---@param indices moonwarp.Buffer
---@param axis? integer|table
---@param options? {axis?: integer, out?: moonwarp.Buffer}
---@return moonwarp.Buffer
function M.take(b, indices, axis, options)
  host.buffer("take", 0, b, host.ANY_TYPE)
  host.beside("take", 1, indices, b.device)
  if not dtypes[indices.dtype].is_integer then
    host.refuse("take", 1, "buffer of integers", indices)
  end
  options = Options.with_axis("take", 2, axis, options, "out")
  local along = Options.axis_or("take", b, options)
  local _ <close> = host.using(b.device)
  local shape = along and axes.replace(b.shape, along, indices.shape) or indices.shape
  local out, close = Options.dense_output("take", options.out, b.dtype, shape,
    {converts = true, keeps_type = true, b, indices})
  local from, list = axes.around(b, along), axes.around(indices):slice {0, {}, 0}
  if #list > 0 and not fusion.is_recording() then
    local where = along and ("axis %d of %s"):format(along, host.spell(b))
      or ("the %d elements of %s"):format(from:dim(1), host.spell(b))
    check_range(list, from:dim(1), where)
  end
  gather(out, from, list)
  return close()
end

-- `ends` has the mask's running sums, so a place that is kept is one where they rise.
local function destination(ends, n, room)
  local place = n > 0 and ends[n - 1] or 0
  if place == ends[n] then return nil end
  if place >= room then
    error("the option 'out' of 'compress' is too short for what the mask selects")
  end
  return place
end

local COMPRESS = {name = "compress", faults = true}

local keep_elements = each(COMPRESS, function(outer, n, out, from, ends)
  local place = destination(ends, n, out:dim(1))
  if place then out[outer][place] = from[outer][n] end
end)

local function keep_slice(slice, inner, out, from, ends)
  local outer, n = slice // #ends, slice % #ends
  local place = destination(ends, n, out:dim(1))
  if place then out[outer][place][inner] = from[outer][n][inner] end
end

local keep_slices = each(COMPRESS, keep_slice)
local keep_words = each({name = "compress", faults = true, only_copies = true}, keep_slice)

local function keep(out, from, ends)
  local by_slices = host.is_compound(from.dtype) and keep_words or keep_slices
  out, from = axes.bits(out), axes.bits(from)
  local outer, length, inner = table.unpack(from.shape)
  if inner == 1 and by_slices == keep_slices then
    keep_elements(outer, length, out:slice {{}, {}, 0}, from:slice {{}, {}, 0}, ends)
  else
    by_slices(outer * length, inner, out, from, ends)
  end
end

local function check_mask(b, mask, axis)
  host.beside("compress", 1, mask, b.device)
  if mask.dtype ~= "bool" then host.refuse("compress", 1, "buffer of bool", mask) end
  local length = axis and b:dim(axis) or host.count(b.shape)
  if #mask.shape == 1 and #mask == length then return length end
  if not axis and table.concat(mask.shape, " ") == table.concat(b.shape, " ") then return length end
  local wanted = axis and ("along axis %d it must be bool[%d]"):format(axis, length)
    or "it must have the same shape, or be given an axis"
  host.fail("cannot compress %s by the mask %s: %s", host.spell(b), host.spell(mask), wanted)
end

-- The length that `out` has for the selection, if it is a buffer at all.
local function room_in(out, b, axis)
  if host.kind(out) ~= "buffer" then return 0 end
  if axis and #out.shape == #b.shape then return out:dim(axis) end
  local others = axis and host.count(axes.replace(b.shape, axis, {})) or 1
  return host.count(out.shape) // math.max(others, 1)
end

---With `out`, whose length along the axis may be more than is needed, it also gives the count.
---@param b moonwarp.Buffer
---@param mask moonwarp.Buffer
---@param axis? integer|table
---@param options? {axis?: integer, out?: moonwarp.Buffer}
---@return moonwarp.Buffer, moonwarp.Buffer?
function M.compress(b, mask, axis, options)
  host.buffer("compress", 0, b, host.ANY_TYPE)
  options = Options.with_axis("compress", 2, axis, options, "out")
  local along = Options.axis_or("compress", b, options)
  local length, given = check_mask(b, mask, along), options.out
  if given == nil then host.refuse_in_plan("compress") end
  local _ <close> = host.using(b.device)
  local ends <close> = mw.empty(length < 1 << 31 and "i32" or "i64", length)
  scan.into(ends:reshape(mask.shape), mask, nil, false)
  local function count() return length > 0 and ends[length - 1] or 0 end
  local room = given == nil and count() or room_in(given, b, along)
  local shape = along and axes.replace(b.shape, along, {room}) or {room}
  local out, close = Options.dense_output("compress", given, b.dtype, shape, {b})
  if given and room < length and not fusion.is_recording() and count() > room then
    host.fail("the option 'out' of 'compress' has room for %d, but the mask selects %d", room,
      count())
  end
  if given and not host.overlap(out, given) then out:copy(given) end -- its end must stay
  keep(axes.around(out, along), axes.around(b, along), ends)
  if not given then return close() end
  local kept = mw.zeros("i64", 1)
  if length > 0 then kept:copy(host.as(ends:slice(length - 1), "i64")) end
  return close(), kept
end

return M
