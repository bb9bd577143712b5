-- t:mma on a GPU: by wgmma, by mma.sync or by plain arithmetic, whichever is the first that the GPU
-- has and the shapes allow. The right factor is always in shared memory, and so is the left unless
-- its registers are already as tensor cores want them.
local mw = require "moonwarp.intrinsics"
local layouts = require "moonwarp.tiles.layouts"
local primitives = require "moonwarp.tiles.primitives"
local ptx = require "moonwarp.tiles.ptx"
local registers = require "moonwarp.tiles.registers"
local shared = require "moonwarp.tiles.shared"

local assemble, constant, form_of = primitives.assemble, primitives.constant, primitives.form_of
local unroll = mw.unroll

local product = {}

-- The variable in which the kernel keeps its warp's number.
product.WARP = 0

local FIRST_CAPABILITIES = {f16 = 80, bf16 = 80, tf32 = 80, int8 = 80, fp8 = 89}

---The format that a factor has, or can most cheaply be given.
---@param t moonwarp.Held
---@return moonwarp.TileFormat
local function natural_format(t)
  local form = form_of(t)
  if form.kind == "window" then return shared.format_for(t) end
  if form.kind == "stage" then return shared.of_stage(t).format end
  return constant(layouts.format, form, form.is_turned)
end

local function is_in_place(t, format)
  return not format or form_of(t).kind == "stage" and natural_format(t) == format
end

---Has both factors in shared memory, in those formats. With none, the left stays in registers.
---@return moonwarp.PlacedTile?, moonwarp.PlacedTile
local function place_factors(x, left, y, right)
  local left_bytes = is_in_place(x, left) and 0 or left.bytes
  local bytes = left_bytes + (is_in_place(y, right) and 0 or right.bytes)
  local start = bytes > 0 and shared.scratch(bytes) or 0
  local a = left and (left_bytes == 0 and shared.of_stage(x) or shared.place(x, left, start))
  local b = bytes == left_bytes and shared.of_stage(y) or shared.place(y, right, start + left_bytes)
  if bytes > 0 then shared.publish() end
  return a, b
end

local function by_arithmetic(sum, layout, a, b)
  local cast, row, column = form_of(sum).cast, registers.corner(layout)
  local last_row = layout.is_padded and layout.rows - 1 or nil
  for k = 0, a.format.columns - 1 do
    local in_a = shared.cursor(a, row, k, last_row, a.format.columns - 1)
    local in_b = shared.cursor(b, k, column, last_row and a.format.columns - 1, layout.columns - 1)
    local lefts, rights = {}, {}
    registers.each(layout, function(n, run, e)
      local across = run.across + e
      lefts[run.slot] = lefts[run.slot] or cast(shared.element(a.format, in_a(run.down, 0)))
      rights[across] = rights[across] or cast(shared.element(b.format, in_b(0, across)))
      sum[n] = cast(sum[n] + lefts[run.slot] * rights[across])
    end)
  end
end

---Gives the function that loads a warp's matrices of 8 lines by 16 bytes. Each 8 lanes give the
---addresses of one's lines, and `row` and `column` are the corner of this lane's.
---@param tile moonwarp.PlacedTile
---@param is_left boolean
local function matrix_loader(tile, is_left, row, column, is_padded)
  local format, line = tile.format, mw.thread_idx_x() % 8
  local last_row, last_column = format.rows - 1, format.columns - 1
  if format.is_turned then
    column, last_row = column + line, format.rows - 16 // format.size
  else
    row, last_column = row + line, format.columns - 16 // format.size
  end
  local at = shared.cursor(tile, row, column, is_padded and last_row or nil, last_column)
  return function(count, down, across)
    local load = constant(ptx.load_matrices, count, format.is_turned == is_left)
    return {assemble(load, at(down, across))}
  end
end

local function by_mma(sum, layout, x, a, y, b)
  local form, blocks = form_of(x), layout.blocks
  local depth, slabs = 32 // form.size, #layout.row_offsets // 2
  local warp, matrix = mw.thread_idx_x() // 32, mw.thread_idx_x() // 8 % 4
  local load_left = a and matrix_loader(a, true, warp % layout.warps_down * 16 + matrix % 2 * 8,
    matrix // 2 * (depth // 2), layout.is_padded)
  local column = warp // layout.warps_down * 8 * blocks + (blocks > 1 and matrix // 2 * 8 or 0)
  local load_right = matrix_loader(b, false, matrix % 2 * (depth // 2), column,
    layout.is_padded or blocks % 2 == 1)
  local instruction = constant(ptx.mma, form, form_of(y))
  for k = unroll(0), form.columns - 1, depth do
    local lefts = {}
    for slab = unroll(0), slabs - 1 do
      lefts[slab] = load_left and load_left(4, layout.row_offsets[2 * slab + 1], k)
        or registers.slice(x, (slab * form.columns + k) // 4 + 1, 4)
    end
    for pair = unroll(0), blocks - 1, 2 do
      local count = mw.min(blocks - pair, 2)
      local rights = load_right(2 * count, k, 8 * pair)
      for n = unroll(0), count * slabs - 1 do
        local block, slab = n // slabs, n % slabs
        local first = 4 * (slab * blocks + pair + block) + 1
        local sums = registers.slice(sum, first, 4)
        local right = registers.slice(rights, 2 * block + 1, 2)
        registers.assign(sum, first, {assemble(instruction, sums, lefts[slab], right)})
      end
    end
  end
end

local function suits_wgmma(layout, left, right, family)
  local columns = 8 * layout.blocks
  return primitives.plan().has_wgmma and not layout.is_padded and layout.warps_down % 4 == 0
    and columns <= 256 and (family ~= "int8" or columns <= 32 or columns % 16 == 0)
    and (not left or left.is_swizzled) and right.is_swizzled
    and (right.is_turned or columns * right.size % right.width == 0)
end

local function is_all_zero(sum, count)
  for n = unroll(1), count do
    if not primitives.is_constant(sum[n]) or sum[n] ~= 0 then return false end
  end
  return true
end

local function by_wgmma(sum, layout, x, a, b)
  local warp = primitives.variable(product.WARP, "warp")[0]
  local is_fresh = is_all_zero(sum, layout.count)
  -- ptxas would sink the arithmetic that makes earlier sums past the wait, and hold up both groups.
  local alternates = is_fresh and primitives.plan().alternates
  local instruction = constant(ptx.wgmma, layout, form_of(x), a and a.format, b.format, is_fresh,
    alternates)
  local top = layout.warps_down > 4 and warp % layout.warps_down // 4 or 0
  local side = layout.warps_across > 1 and warp // layout.warps_down or 0
  local left = a and a.base + top * constant(layouts.corner, a.format, 64, 0)
    or registers.all_of(x, form_of(x))
  local right = b.base + side * constant(layouts.corner, b.format, 0, 8 * layout.blocks)
  local sums = registers.slice(sum, 1, is_fresh and 0 or layout.count)
  registers.assign(sum, 1, {assemble(instruction, sums, left, right,
    alternates and {warp // 4} or {})})
end

---@param sum moonwarp.Held
---@param x moonwarp.Held
---@param y moonwarp.Held
---@param family string
function product.multiply(sum, x, y, family)
  local form, layout = form_of(x), registers.layout_of(form_of(sum).stored)
  local left, right = natural_format(x), natural_format(y)
  local has_cores = primitives.plan().target.capability >= (FIRST_CAPABILITIES[family] or math.huge)
  local has_shape = layout.is_striped and layout.columns > 1 and form.columns * form.size % 32 == 0
  if not has_cores or not has_shape then
    return by_arithmetic(sum, layout, place_factors(x, left, y, right))
  end
  -- Only 16-bit elements can be transposed on their way in, and only in whole pieces.
  if form.size ~= 2 or left.width % 16 ~= 0 then left = constant(layouts.format, form, false) end
  if form.size ~= 2 or right.width % 16 ~= 0 then
    right = constant(layouts.format, form_of(y), true)
  end
  local stays = form.kind == "held" and not form.is_turned and form.size == 2
    and layout.warps_across == 1
  local a, b = place_factors(x, not stays and left or nil, y, right)
  primitives.together()
  if suits_wgmma(layout, a and left, right, family) then return by_wgmma(sum, layout, x, a, b) end
  by_mma(sum, layout, x, a, y, b)
end

return product
