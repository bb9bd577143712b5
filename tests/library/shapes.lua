-- Arrays as row-major lists, for references in plain Lua; and the ways that a buffer can hold one.
local mw = require "moonwarp"
local cases = require "library.cases"

local shapes = {}

function shapes.count(shape, first, last)
  local count = 1
  for n = first or 1, last or #shape do count = count * shape[n] end
  return count
end

function shapes.with(shape, axis, ...)
  local made = {table.unpack(shape, 1, axis)}
  for _, length in ipairs {...} do made[#made + 1] = length end
  for n = axis + 2, #shape do made[#made + 1] = shape[n] end
  return made[1] and made or {1}
end

-- The array that has `change(line)` in the place of each line along an axis.
function shapes.along(list, shape, axis, change)
  local length, inner, made = shape[axis + 1], shapes.count(shape, axis + 2), {}
  for outer = 0, shapes.count(shape, 1, axis) - 1 do
    for i = 1, inner do
      local line = change(cases.list(length, function(n)
        return list[(outer * length + n - 1) * inner + i]
      end))
      for n, x in ipairs(line) do made[(outer * #line + n - 1) * inner + i] = x end
    end
  end
  return made
end

function shapes.dense(dtype, list, shape) return mw.buffer(dtype, list):reshape(shape) end

local function holding(view, list)
  if #list > 0 then view:copy(shapes.dense(view.dtype, list, view.shape):totable()) end
  return view
end

-- With the axes in memory in the reverse order.
function shapes.turned(dtype, list, shape)
  local order = cases.list(#shape, function(n) return #shape - n end)
  return holding(mw.zeros(dtype, cases.permuted(shape, order)):permute(order), list)
end

-- With every other element of the last axis, backward.
function shapes.spaced(dtype, list, shape)
  local ranges, length = cases.list(#shape, function() return {} end), shape[#shape]
  ranges[#shape] = {2 * length, length, -2}
  return holding(mw.zeros(dtype, shapes.with(shape, #shape - 1, 2 * length + 1)):slice(ranges), list)
end

function shapes.read_only(dtype, list, shape) return shapes.dense(dtype, list, shape):expand(shape) end

function shapes.pending(dtype, list, shape)
  local b = shapes.dense(dtype, list, shape)
  return mw.where(mw.ones("bool", 1), b, b)
end

local TARGETS = {shapes.dense, shapes.turned, shapes.spaced, shapes.pending}
local INPUTS = {shapes.read_only, table.unpack(TARGETS)}

local turn = 0

local function next_of(layouts, ...)
  turn = turn + 1
  return (cases.is_thorough(mw.device().kind) and layouts[turn % #layouts + 1] or shapes.dense)(...)
end

-- A buffer with these contents. Where every case is run, each call lays it out in another way.
function shapes.input(dtype, list, shape) return next_of(INPUTS, dtype, list, shape) end

-- The same for one that may be written.
function shapes.target(dtype, list, shape) return next_of(TARGETS, dtype, list, shape) end

local SAMPLE = {{{3, 50}, 1}, {{37, 9}, 0}}
local EVERY = {{{7}, 0}, {{1, 1}, 1}, {{0, 3}, 1}, {{0, 3}, 0}, {{40, 3}, 0}, {{5, 3}, -1},
  {{2, 1, 3, 2, 2, 3}, 2}, {{2, 1, 3, 2, 2, 3}, -1}, {{2, 3, 4}, -3}, table.unpack(SAMPLE)}

-- Calls `check(shape, axis, given)` for many shapes, or a sample. `given` may count from the end.
function shapes.each(check)
  for _, case in ipairs(cases.is_thorough(mw.device().kind) and EVERY or SAMPLE) do
    check(case[1], case[2] % #case[1], case[2])
  end
end

return shapes
