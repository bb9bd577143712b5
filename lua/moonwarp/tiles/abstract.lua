-- The backend with which every kernel is first translated. It makes no code that is run. One value
-- stands for all of a tile's elements, so the script's functions are compiled and its memory is
-- read and written, while the plan takes note of what there is.
local mw = require "moonwarp.intrinsics"
local plans = require "moonwarp.tiles.plan"
local primitives = require "moonwarp.tiles.primitives"

local form_of, together, anywhere = primitives.form_of, primitives.together, mw.thread_idx_x

---@type moonwarp.TileBackend
local abstract = {} ---@diagnostic disable-line: missing-fields

local function note(form, use) primitives.constant(plans.note, primitives.plan(), form, use) end

-- Its `value` differs among threads anyway, but its `identity` only if they choose among tiles.
local function new_tile(value)
  local number = primitives.constant(plans.count_tile, primitives.plan())
  return {value = value, identity = mw.block_idx_x() + number}
end

local function row_of(window)
  together(window.view, window.top, window.left)
  primitives.layout_of(window.view)
  return window.view[anywhere()]
end

local function value_of(t)
  local form = form_of(t)
  if form and form.kind == "window" then return row_of(t)[anywhere()] end
  if not form then
    together(t)
    return t
  end
  together(t.identity)
  return t.value
end

local function values_of(first, ...)
  if select("#", ...) == 0 then return value_of(first) end
  return value_of(first), values_of(...)
end

-- Only some threads call the script's function, so whatever else it changes will vary.
local function make(form, fn, ...)
  note(form, "held")
  local value = form.cast(anywhere())
  if anywhere() > 0 then value = form.cast((fn(...))) end
  return new_tile(value)
end

function abstract.map(form, element, ...)
  return make(form, element, anywhere(), anywhere(), values_of(...))
end

function abstract.fold(form, t, fn)
  note(form_of(t), "fold")
  return make(form, fn, form.cast(value_of(t)), form.cast(anywhere()))
end

function abstract.copy(t) return {value = t.value, identity = t.identity} end

function abstract.store(window, t)
  note(form_of(t), "held")
  row_of(window)[anywhere()] = value_of(t)
end

function abstract.multiply(sum, x, y, family)
  local form = form_of(sum)
  if family ~= "plain" and family ~= "mixed" then note(form.stored, "product") end
  sum.value = form.cast(value_of(sum) + value_of(x) * value_of(y))
end

-- A window that the function only hands on may have come from an earlier turn too.
local function use_windows(fn)
  local values = table.pack(fn(anywhere()))
  for n = mw.unroll(1), primitives.is_constant(values.n) and values.n or 0 do
    local form = form_of(values[n])
    if form and form.kind == "window" then row_of(primitives.insist(values[n])) end
  end
end

function abstract.begin_turn(ring, fn) primitives.watch(ring, use_windows, fn) end

function abstract.pipeline(_, count)
  together(count)
  return function(_, windows)
    together()
    local stages = {}
    for n = mw.unroll(1), windows and #windows or 0 do
      stages[n] = new_tile(value_of(windows[n]))
    end
    return stages
  end
end

return abstract
