-- K.sort. One dense row, with at most one payload like it, can go straight to the radix sort. For
-- anything else the keys' order is found first, and then each buffer is gathered in that order. A
-- device that has its own sort does the keys with that, which is quicker than gathering them.
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local axes = require "moonwarp.kernels.axes"
local gather = require "moonwarp.kernels.gather"
local host = require "moonwarp.kernels.host"
local native = require "moonwarp.kernels.native_sort"
local Options = require "moonwarp.kernels.options"
local order = require "moonwarp.kernels.order"
local radix = require "moonwarp.kernels.radix"

local function is_plain_row(b)
  return #b.shape == 1 and fusion.is_dense(b) and not host.is_compound(b.dtype)
    and host.types[b.dtype].plain
end

-- Narrow keys take few passes, and narrow buffers would be dwarfed by their places. With no vector
-- instructions, a quicksort beats eight passes but not four.
local function suits_radix(buffers)
  local keys, values = buffers[1], buffers[2]
  if #buffers > 2 or not is_plain_row(keys) or values and not is_plain_row(values) then
    return false
  end
  local has_own, has_vectors = native.takes(#keys)
  local size = host.types[keys.dtype].size
  return not has_own or size < native.WORD or size == native.WORD and not has_vectors
    or values and host.types[values.dtype].size < native.WORD
end

---@param buffers moonwarp.Buffer[] the keys, which are not empty, and then the payloads
---@param axis integer
---@param descending boolean
local function sort_in_place(buffers, axis, descending)
  local keys = buffers[1]
  if suits_radix(buffers) then return radix.sort(keys, buffers[2], descending) end
  local last, count = #keys.shape - 1, host.count(keys.shape)
  local is_native = native.takes(keys:dim(axis)) and host.types[keys.dtype].size >= native.WORD
  local along = axes.swap(keys, axis, last)
  if is_native and #buffers == 1 then return native.sort(along, descending) end
  local places <close> = order.places(along, descending)
  if is_native then native.sort(along, descending) end
  for _, b in ipairs {table.unpack(buffers, is_native and 2 or 1)} do
    local rows = axes.swap(b, axis, last)
    local unsorted <close> = rows:to(rows.device)
    local sorted, close = Options.dense_output("sort", rows, rows.dtype, rows.shape)
    gather(sorted, unsorted:reshape(1, count, host.count(rows.shape) // count),
      places:reshape(count))
    close()
  end
end

local function check_shapes(buffers)
  local keys = buffers[1]
  for n = 2, #buffers do
    local own = buffers[n].shape
    for axis, length in ipairs(keys.shape) do
      if own[axis] ~= length then
        host.fail("cannot sort keys %s with values %s: their shapes differ", host.spell(keys),
          host.spell(buffers[n]))
      end
    end
  end
end

local function check_targets(buffers)
  for n, b in ipairs(buffers) do
    if fusion.is_read_only(b) then
      host.fail("bad argument #%d to 'sort' (the buffer is read-only; give it {out = buffer})", n)
    end
    for earlier = 1, n - 1 do
      if host.overlap(buffers[earlier], b) then
        host.fail("cannot sort %s %s with values %s: they overlap",
          earlier == 1 and "keys" or "values", host.spell(buffers[earlier]), host.spell(b))
      end
    end
  end
end

-- Copies each buffer to its `out`, once all are checked. Gives those in the buffers' shapes.
local function copy_to_outputs(buffers, outs)
  if not host.is_list(outs) or #outs ~= #buffers then
    host.fail("the option 'out' of 'sort' must list %d buffer%s: one for the keys, " ..
      "and one for each payload", #buffers, #buffers == 1 and "" or "s")
  end
  local targets = {}
  for n, b in ipairs(buffers) do
    targets[n] = Options.output("sort", outs[n], b.dtype, b.shape)
    for other = 1, #buffers do
      if other ~= n and host.overlap(targets[n], buffers[other])
        or other < n and host.overlap(targets[n], targets[other]) then
        host.fail("buffer %d in the option 'out' of 'sort' overlaps another that is sorted", n)
      end
    end
  end
  for n, b in ipairs(buffers) do targets[n]:copy(b) end
  return targets
end

---@param ... any the keys, any payloads, and then perhaps an axis and options
---@return moonwarp.Buffer ...
return function(...)
  local buffers = host.pack(...)
  local count, axis, given = buffers.n, nil, nil
  if count > 1 and host.kind(buffers[count]) == "table" then
    given, count = buffers[count], count - 1
  end
  if count > 1 and type(buffers[count]) == "number" then
    axis, count = buffers[count], count - 1
  end
  -- A nil may stand for a payload or an axis that is not given.
  while count > 1 and buffers[count] == nil do count = count - 1 end
  for n = 1, math.max(count, 1) do host.current("sort", n, buffers[n], n > 1) end
  buffers = table.move(buffers, 1, count, 1, {})
  local options = Options.with_axis("sort", count + 1, axis, given, "descending", "out")
  local keys, descending = buffers[1], Options.flag("sort", options, "descending")
  axis = Options.axis_or("sort", keys, options, -1)
  order.check("sort", keys)
  check_shapes(buffers)
  local results, targets = buffers, buffers
  if options.out == nil then
    check_targets(buffers)
  else
    results = host.kind(options.out) == "table" and options.out or {options.out}
    targets = copy_to_outputs(buffers, results)
  end
  if keys:dim(axis) > 1 and host.count(keys.shape) > 0 then
    sort_in_place(targets, axis, descending)
  end
  return table.unpack(results, 1, count)
end
