-- Finds the kernels that a call of the library takes on each of a pack's machines, at any sizes.
--
-- The library chooses by the device and by the sizes: a short sum is one kernel, and a long one is
-- two others. So the call is made again on a device that poses as each machine, and runs nothing,
-- with twins of its buffers that have other lengths. Each length and each positive integer among
-- the arguments is a *slot*. Slots that must stay equal, or the call fails, are one *dimension*:
--
--   a:matmul(b), both f32[64][64]       slots a0, a1, b0, b1      dimensions {a0}, {b1}, {a1, b0}
--
-- The dimensions then go through lengths that lie either side of every power of two.
---@type moonwarp.Failures
local failure = require "moonwarp.failure"
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local host = require "moonwarp.kernels.host"
local packing = require "moonwarp.packing" --[[@as moonwarp.Packing]]

local MOST_POINTS, MOST_ELEMENTS, MOST_DEPTH, MOST_TIED = 3000, 2 ^ 33, 3, 8

local LENGTHS = {1, 2, 3}
for power = 2, 31 do
  LENGTHS[#LENGTHS + 1] = 1 << power
  if power <= 20 or power % 4 == 0 then LENGTHS[#LENGTHS + 1] = 3 * (1 << power - 1) - 1 end
end

---@alias moonwarp.rehearse.Maker fun(sizes: integer[], twins: table): any

---What a call's arguments are made of.
---@class moonwarp.rehearse.Survey
---@field sizes integer[] by slot
---@field axes integer[] by slot: how far it is from the last axis, or -1 for an integer
---@field words (string|integer)[] all else that could choose a kernel
---@field makers table<any, moonwarp.rehearse.Maker> by buffer
---@field buffers moonwarp.Buffer[]
---@field has_function? boolean whose captures may have changed since an equal call
---@field has_pending? boolean

---@param survey moonwarp.rehearse.Survey
---@param size integer
---@param axis integer
---@return integer
local function add_slot(survey, size, axis)
  local slot = #survey.sizes + 1
  survey.sizes[slot], survey.axes[slot] = size, axis
  return slot
end

local visit

---@param survey moonwarp.rehearse.Survey
---@param b moonwarp.Buffer
---@return moonwarp.rehearse.Maker
local function visit_stored(survey, b)
  local shape, strides, first, overlapped = b.shape, b.strides, #survey.sizes, nil
  local words = survey.words
  for axis, length in ipairs(shape) do
    add_slot(survey, length, #shape - axis)
    local stride, next_stride = strides[axis], strides[axis + 1] or 0
    words[#words + 1] = stride == 0 and "0" or stride < next_stride and "<" or ">"
  end
  words[#words + 1] = ("%s %s %d"):format(b.dtype, fusion.is_dense(b),
    fusion.is_dense(b) and 0 or math.min(table.unpack(strides)))
  for n, other in ipairs(survey.buffers) do
    if not overlapped and fusion.overlap(b, other) then overlapped, words[#words + 1] = other, n end
  end
  survey.buffers[#survey.buffers + 1] = b
  return function(sizes, twins)
    local lengths, count = {}, 1.0
    for axis = 1, #shape do
      lengths[axis], count = sizes[first + axis], count * sizes[first + axis]
    end
    if count > MOST_ELEMENTS and sizes ~= survey.sizes then error("too large") end
    twins[b] = twins[b] or packing.twin(b, lengths, twins[overlapped])
    return twins[b]
  end
end

---@param survey moonwarp.rehearse.Survey
---@param b moonwarp.Buffer
---@return moonwarp.rehearse.Maker
local function visit_buffer(survey, b)
  local parts = {packing.open(b)}
  if #parts == 0 then return visit_stored(survey, b) end
  survey.has_pending = true
  local make_parts = visit(survey, parts, 0)
  return function(sizes, twins)
    local made = make_parts(sizes, twins)
    twins[b] = twins[b] or packing.defer(made[1], twins.are_computed, table.unpack(made, 2))
    return twins[b]
  end
end

---Keys are taken in order, so that equal calls have equal surveys.
---@param survey moonwarp.rehearse.Survey
---@param fields table
---@param depth integer
---@return moonwarp.rehearse.Maker
local function visit_table(survey, fields, depth)
  local keys, makers = {}, {}
  for key in pairs(fields) do keys[#keys + 1] = key end
  table.sort(keys, function(a, b)
    if math.type(a) and math.type(b) then return a < b end
    return tostring(a) < tostring(b)
  end)
  for n, key in ipairs(keys) do
    survey.words[#survey.words + 1] = tostring(key)
    makers[n] = visit(survey, fields[key], depth + 1)
  end
  return function(sizes, twins)
    local copy = {}
    for n, key in ipairs(keys) do copy[key] = makers[n](sizes, twins) end
    return copy
  end
end

---@param survey moonwarp.rehearse.Survey
---@param value any
---@param depth integer
---@return moonwarp.rehearse.Maker
function visit(survey, value, depth)
  local kind, words = host.kind(value), survey.words
  if kind == "buffer" then
    if survey.makers[value] then words[#words + 1] = "again" end
    survey.makers[value] = survey.makers[value] or visit_buffer(survey, value)
    return survey.makers[value]
  elseif math.type(value) == "integer" and value > 0 then
    local slot = add_slot(survey, value, -1)
    words[#words + 1] = value < 8 and value or "n" -- it may be an axis
    return function(sizes) return sizes[slot] end
  elseif kind == "table" and depth < MOST_DEPTH and not getmetatable(value) then
    return visit_table(survey, value, depth)
  elseif kind == "outline" then
    local spelling, mapped = packing.spell(value)
    words[#words + 1], survey.has_function = spelling, survey.has_function or mapped ~= nil
  else
    words[#words + 1] = (kind == "string" or kind == "boolean") and tostring(value) or kind
    survey.has_function = survey.has_function or host.is_callable(value)
  end
  if kind == "stream" then value = nil end
  return function() return value end
end

---@class moonwarp.rehearse.Slots
---@field [integer] integer
---@field is_inner? boolean of a dimension: a later one has some of its slots too

---@alias moonwarp.rehearse.Attempt fun(sizes: integer[]): boolean

---@param sizes integer[]
---@param dimensions moonwarp.rehearse.Slots[]
---@param lengths integer[] for each dimension, or nil to leave it
---@return integer[]
local function resized(sizes, dimensions, lengths)
  local changed = table.move(sizes, 1, #sizes, 1, {})
  for d = #dimensions, 1, -1 do -- one that lies within another comes before it, and has the say
    for _, slot in ipairs(dimensions[d]) do changed[slot] = lengths[d] or changed[slot] end
  end
  return changed
end

---@param slots integer[]
---@param values integer[] by slot
---@return moonwarp.rehearse.Slots[]
local function group_by(slots, values)
  local groups, by_value = {}, {}
  for _, slot in ipairs(slots) do
    if not by_value[values[slot]] then
      groups[#groups + 1] = {}
      by_value[values[slot]] = groups[#groups]
    end
    table.insert(by_value[values[slot]], slot)
  end
  return groups
end

---The parts of a group of equal slots that might be dimensions, the smallest first.
---@param survey moonwarp.rehearse.Survey
---@param group integer[]
---@return moonwarp.rehearse.Slots[]
local function list_parts(survey, group)
  if #group > MOST_TIED then
    local parts = group_by(group, survey.axes)
    parts[#parts + 1] = group
    return parts
  end
  local parts = {}
  for count = 1, #group do
    for mask = 1, (1 << #group) - 1 do
      local part = {}
      for n, slot in ipairs(group) do part[#part + 1] = mask >> n - 1 & 1 == 1 and slot or nil end
      if #part == count then parts[#parts + 1] = part end
    end
  end
  return parts
end

---A dimension may hold an earlier one: the heads of keys can change alone, and those of queries
---only with them. Also gives the groups of equal slots that can change as a whole, if those differ.
---@param survey moonwarp.rehearse.Survey
---@param attempt moonwarp.rehearse.Attempt
---@return moonwarp.rehearse.Slots[], moonwarp.rehearse.Slots[]?
local function find_dimensions(survey, attempt)
  local sizes, all, dimensions, wholes, is_taken, is_split = survey.sizes, {}, {}, {}, {}, false
  for slot in ipairs(sizes) do all[slot] = slot end
  local function is_free(part)
    local size = sizes[part[1]]
    for _, other in ipairs {2 * size + 8, size // 2} do
      if other > 1 and attempt(resized(sizes, {part}, {other})) then return true end
    end
    return false
  end
  for _, group in ipairs(group_by(all, sizes)) do
    for _, part in ipairs(list_parts(survey, group)) do
      local is_new = false
      for _, slot in ipairs(part) do is_new = is_new or not is_taken[slot] end
      if is_new and is_free(part) then
        dimensions[#dimensions + 1], is_split = part, is_split or #part < #group
        for _, slot in ipairs(part) do
          if is_taken[slot] then is_taken[slot].is_inner = true end
          is_taken[slot] = part
        end
      end
    end
    if is_free(group) then wholes[#wholes + 1] = group end
  end
  return dimensions, is_split and wholes or nil
end

---Every combination of lengths, if they are few. Or else each dimension alone, and then a sample
---that is the same in every run, in which short lengths are the likelier.
---@param sizes integer[]
---@param dimensions moonwarp.rehearse.Slots[]
---@param attempt moonwarp.rehearse.Attempt
local function sweep(sizes, dimensions, attempt)
  for d in ipairs(dimensions) do
    for _, length in ipairs(LENGTHS) do attempt(resized(sizes, dimensions, {[d] = length})) end
  end
  if #dimensions < 2 then return end
  local is_whole, random = (#LENGTHS) ^ #dimensions <= MOST_POINTS, 1
  for point = 0, (is_whole and (#LENGTHS) ^ #dimensions or MOST_POINTS) - 1 do
    local lengths, rest = {}, point // 1 | 0
    for d in ipairs(dimensions) do
      random = random * 6364136223846793005 + 1442695040888963407
      local skewed = ((random >> 11) / 2 ^ 53) ^ (#dimensions / 2) * #LENGTHS // 1
      lengths[d], rest = LENGTHS[1 + (is_whole and rest % #LENGTHS or skewed)], rest // #LENGTHS
    end
    attempt(resized(sizes, dimensions, lengths))
    local has_inner = false
    for d, slots in ipairs(dimensions) do
      if slots.is_inner then lengths[d], has_inner = nil, true end
    end
    if has_inner then attempt(resized(sizes, dimensions, lengths)) end
  end
end

-- By function: the surveys that have been swept, and those that have been tried at their own sizes.
local seen = setmetatable({}, {__mode = "k"})

---@param fn function
---@param ... any its arguments
return function(fn, ...)
  local survey, count = {sizes = {}, axes = {}, words = {}, makers = {}, buffers = {}},
    select("#", ...)
  local make_arguments = visit(survey, {...}, 0)
  local kind = table.concat(survey.words, " ") .. tostring(fusion.is_recording())
  local exact = kind .. table.concat(survey.sizes, " ")
  seen[fn] = seen[fn] or {}
  local is_new = not seen[fn][kind]
  if seen[fn][exact] and not survey.has_function then return end
  seen[fn][kind], seen[fn][exact] = true, true

  local function call(sizes, are_computed)
    fn(table.unpack(make_arguments(sizes, {are_computed = are_computed}), 1, count))
  end
  local function attempt(sizes)
    local ok, problem = pcall(call, sizes, false)
    if ok and survey.has_pending then ok, problem = pcall(call, sizes, true) end
    if not ok and failure.is(problem, "interrupted") then error(problem, 0) end
    return ok
  end
  local function rehearse()
    local before = packing.count()
    if not attempt(survey.sizes) or not is_new and packing.count() == before then return end
    packing.vary()
    local dimensions, wholes = find_dimensions(survey, attempt)
    sweep(survey.sizes, dimensions, attempt)
    if wholes then sweep(survey.sizes, wholes, attempt) end
  end
  local n = 1
  local _ <close> = setmetatable({}, {__close = function() host.rehearsed = nil end})
  host.rehearsed = {}
  while packing.pose(n, rehearse) do n = n + 1 end
end
