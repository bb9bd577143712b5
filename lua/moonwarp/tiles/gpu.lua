-- The backend for GPUs. Tiles are held in registers (registers.lua), and pass through shared memory
-- (shared.lua) to be multiplied, turned, or repeated down another's rows.
local mw = require "moonwarp.intrinsics"
local global = require "moonwarp.tiles.global"
local layouts = require "moonwarp.tiles.layouts"
local pipelines = require "moonwarp.tiles.pipelines"
local primitives = require "moonwarp.tiles.primitives"
local product = require "moonwarp.tiles.product"
local ptx = require "moonwarp.tiles.ptx"
local registers = require "moonwarp.tiles.registers"
local shared = require "moonwarp.tiles.shared"

local assemble, constant, form_of = primitives.assemble, primitives.constant, primitives.form_of
local unroll = mw.unroll

---@type moonwarp.TileBackend
local gpu = {} ---@diagnostic disable-line: missing-fields
gpu.pipeline = pipelines.start

function gpu.begin()
  local plan = primitives.plan()
  if not plan.has_wgmma then return end
  local warp = assemble(ptx.warp_number)
  primitives.variable(product.WARP, "warp")[0] = warp
  if plan.producers == 0 then return end
  if warp == 0 and mw.thread_idx_x() == 0 then
    for n = unroll(1), #plan.rings do pipelines.init_barriers(plan.rings[n]) end
    assemble(ptx.proxy_fence)
  end
  mw.sync_threads()
  primitives.split(warp >= plan.threads // 32)
  if plan.producers > 32 then
    assemble(ptx.give_registers, plan.threads + 32)
    assemble(ptx.take_registers)
  end
  if plan.alternates and warp >= 4 then assemble(ptx.let_first_group_start) end
end

---@param window moonwarp.Held
---@param layout moonwarp.TileLayout
---@return moonwarp.TileReader
local function read_window(window, layout)
  local _, _, may_change = primitives.layout_of(window.view)
  if may_change then shared.barrier() else primitives.together() end
  local read = global.read(window, layout)
  if may_change then shared.barrier() end
  return read
end

---Calls `use` with a tile whose format is known. That of a stage is not, if a branch has chosen it
---among some whose views lie differently in memory.
---@param t moonwarp.Held
---@param use fun(t: moonwarp.Held): any
local function with_known_format(t, use)
  local form = form_of(t)
  if form.kind ~= "stage" or primitives.is_constant(t.is_turned) then return use(t) end
  if t.is_turned then return use(setmetatable({base = t.base, is_turned = true}, form)) end
  return use(setmetatable({base = t.base, is_turned = false}, form))
end

---@param t moonwarp.Held
---@param layout moonwarp.TileLayout
---@return moonwarp.TileReader
local function read_stage(t, layout)
  local function read(stage) return shared.read(shared.of_stage(stage), form_of(t), layout) end
  if primitives.is_constant(t.is_turned) then return read(t) end
  local values = with_known_format(t, function(stage)
    local list, reader = {}, read(stage)
    registers.each(layout, function(n, run, e) list[n] = reader(n, run, e) end)
    return list
  end)
  return function(n) return values[n] end
end

---Gives the thread its part of an operand, as it would be held in that layout.
---@param t any
---@param layout moonwarp.TileLayout
---@return moonwarp.TileReader
local function reader_of(t, layout)
  local form = form_of(t)
  if not form then return function() return t end end
  if form.kind == "window" then return read_window(t, layout) end
  if form.kind == "stage" then return read_stage(t, layout) end
  if not form.is_turned and form.rows == layout.rows then return registers.reader(t, form) end
  local format = constant(layouts.format, form, form.is_turned)
  local tile = shared.place(t, format, shared.scratch(format.bytes))
  shared.barrier()
  return shared.read(tile, form, layout)
end

---Makes a vector whose elements are each computed once, and then given to the threads that repeat
---them.
---@param form moonwarp.TileForm
---@param compute moonwarp.TileReader
---@return table
local function build_once(form, compute)
  local layout, format = registers.layout_of(form), constant(layouts.format, form, false)
  local _, column = registers.origin(layout)
  local held = registers.build(form, function(...)
    if column ~= 0 then return form.cast(0) end
    return compute(...)
  end)
  local tile = shared.place(setmetatable(held, form), format, shared.scratch(format.bytes))
  shared.barrier()
  return registers.build(form, shared.read(tile, form, layout))
end

function gpu.map(form, element, ...)
  local layout, readers, cast = registers.layout_of(form), {}, registers.caster(form)
  for n = unroll(1), select("#", ...) do readers[n] = reader_of(select(n, ...), layout) end
  local row, column = registers.corner(layout)
  local function compute(n, run, e)
    if layout.is_padded and not registers.is_inside(layout, row, column, run, e) then
      return form.cast(0)
    end
    local values = {}
    for i = unroll(1), #readers do values[i] = readers[i](n, run, e) end
    return cast((element(row + run.down, column + run.across + e, table.unpack(values))))
  end
  if form.columns == 1 and primitives.has_effects(compute, 1, layout.runs[1], 0) then
    return build_once(form, compute)
  end
  return registers.build(form, compute)
end

---Folds one value from each of the lanes that share a row, by halves. A lane whose first column is
---past the edge has none, and neither has any after it.
local function fold_lanes(layout, value, combine, is_inside)
  local _, column = registers.origin(layout)
  local lanes, distance = layout.is_striped and 4 or mw.min(layout.row_threads, 32), 1
  for _ = unroll(1), 31 - mw.clz(lanes) do
    local other, span = mw.warp_shfl_xor(value, distance), distance * layout.run_length
    if not layout.is_padded then
      value = combine(value, other)
    else
      if column & span ~= 0 then value, other = other, value end
      if is_inside and (column & -span | span) < layout.columns then
        value = combine(value, other)
      end
    end
    distance = 2 * distance
  end
  return value
end

---Folds the results of the warps that share each row, in place.
local function fold_warps(form, layout, folds, combine)
  local span = layout.is_striped and 8 * layout.blocks or 32 * layout.run_length
  local warps = layout.is_striped and layout.warps_across or layout.row_threads // 32
  if warps < 2 then return end
  local first = shared.scratch(warps * form.rows * form.size) // form.size
  local memory, row, column = primitives.memory(form.dtype), registers.origin(layout)
  for slot = unroll(1), #folds do
    local y = row + layout.row_offsets[slot]
    if column % span == 0 and y < form.rows then
      memory[first + column // span * form.rows + y] = folds[slot]
    end
  end
  shared.barrier()
  for slot = unroll(1), #folds do
    local y = row + layout.row_offsets[slot]
    if y < form.rows then
      local value = memory[first + y]
      for warp = 1, mw.min(warps - 1, (layout.columns - 1) // span) do
        value = combine(value, memory[first + warp * form.rows + y])
      end
      folds[slot] = value
    end
  end
end

function gpu.fold(form, t, fn)
  local layout, folds = registers.layout_of(form_of(t)), {}
  local read, row, column = reader_of(t, layout), registers.corner(layout)
  local function combine(a, b) return form.cast((fn(a, b))) end
  registers.each(layout, function(n, run, e)
    local value = form.cast(read(n, run, e))
    if folds[run.slot] == nil then
      folds[run.slot] = value
    elseif registers.is_inside(layout, row, column, run, e) then
      folds[run.slot] = combine(folds[run.slot], value)
    end
  end)
  if layout.columns == 1 then return folds end
  primitives.together()
  for slot = unroll(1), #folds do
    local is_inside = row + layout.row_offsets[slot] < layout.rows
    folds[slot] = fold_lanes(layout, folds[slot], combine, is_inside)
  end
  fold_warps(form, layout, folds, combine)
  return folds
end

function gpu.multiply(sum, left, right, family)
  with_known_format(left, function(x)
    with_known_format(right, function(y) product.multiply(sum, x, y, family) end)
  end)
end

function gpu.copy(t)
  local form = form_of(t).stored
  if form.kind == "stage" then return {base = t.base, is_turned = t.is_turned} end
  return registers.all_of(t, form)
end

function gpu.store(window, t)
  local read = reader_of(t, registers.layout_of(form_of(window)))
  shared.barrier()
  global.write(window, read)
  shared.barrier()
end

return gpu
