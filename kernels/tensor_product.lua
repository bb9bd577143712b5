-- K.matmul on a GPU's tensor cores, written with tiles. tile_choice.lua picks their shape.
local mw = require "moonwarp"
local failure = require "moonwarp.failure" --[[@as moonwarp.Failures]]
local axes = require "moonwarp.kernels.axes"
local bands = require "moonwarp.kernels.bands"
local choice = require "moonwarp.kernels.tile_choice"
local epilogue = require "moonwarp.kernels.epilogue"
local host = require "moonwarp.kernels.host"
local Inputs = require "moonwarp.array.inputs"

local tensor = {}

-- Factors of one family go into one instruction.
local FAMILIES = {f16 = "f16", bf16 = "bf16", f32 = "tf32", e4m3 = "fp8", e5m2 = "fp8",
  i8 = "byte", u8 = "byte"}

local BAND = 8 -- rows of tiles, which puts those that an H100 makes at once near a square

-- A factor's matrix for the result's at those indices. It may lack axes, or repeat along them.
local function pick(factor, at)
  local own, count = {}, #factor.shape - 2
  for axis = mw.unroll(1), count do
    own[axis] = factor:dim(axis - 1) == 1 and 0 or at[#at - count + axis]
  end
  return factor:slice(own)
end

-- A block stays on its multiprocessor and makes one tile after another, so the next one's factors
-- are on their way while this one is stored.
local kernel_for = host.memoize(function(family, tile, finish, given_type)
  local rows, columns = tile.rows, tile.columns
  local sum_type = family == "byte" and "i32" or "f32"
  local precision = family == "tf32" and {tf32 = true} or nil

  local function multiply(a, b, i, j)
    local depth = tile.bytes // host.types[a.dtype].size
    local sum = mw.tile(sum_type, rows, columns)
    local function factors(k) return a:tile(rows, depth, i, k), b:tile(depth, columns, k, j) end
    for x, y in mw.pipeline(host.pieces(#b, depth), factors, {stages = tile.stages}) do
      if family == "fp8" then -- these tensor cores keep too few bits for a long sum
        sum = sum + mw.tile(sum_type, rows, columns):mma(x, y)
      else
        sum:mma(x, y, precision)
      end
    end
    return sum
  end

  return mw.kernel(function(outs, lefts, rights, shape)
    local batch = #outs.shape - 2
    local down = host.pieces(outs:dim(batch), rows)
    local across = host.pieces(outs:dim(batch + 1), columns)
    local matrices = Inputs.count(outs, batch)
    for n = mw.block_idx_x(), matrices * down * across - 1, mw.grid_dim_x() do
      local at = Inputs.unravel(outs, batch, bands.below(n // (down * across), matrices))
      local out, i, j = outs:slice(at), bands.place(n % (down * across), down, across, BAND)
      local sum = multiply(pick(lefts, at), pick(rights, at), i, j)
      if finish then
        sum = sum:astype(given_type):map_at(function(y, x, v)
          local row, column = i * rows + y, j * columns + x
          local where = epilogue.place(shape, at, row, column)
          if row >= #out or column >= out:dim(1) then return out.dtype ~= "bool" and 0 end
          return finish(v, table.unpack(where))
        end)
      end
      out:tile(rows, columns, i, j):store(sum)
    end
  end, {name = "K.matmul"})
end)

local LONGEST_EXACT = (1 << 31) // (255 * 255) -- a sum of so many products of bytes cannot wrap

---Whether the current device's tensor cores can make these sums.
---@param a moonwarp.Buffer
---@param b moonwarp.Buffer
---@param sums moonwarp.Type
---@param tf32 boolean
---@return boolean
function tensor.takes(a, b, sums, tf32)
  local family = FAMILIES[a.dtype]
  if not family or family ~= FAMILIES[b.dtype] or family == "tf32" and not tf32 then
    return false
  end
  if host.on_processor() or host.capability() < 80 then return false end
  if family ~= "byte" then return sums == "f32" end
  return sums == "i32" or sums == "u32" or sums == "f32" and a:dim(#a.shape - 1) <= LONGEST_EXACT
end

local WORTH_COPYING = 64 -- the uses of each element that pay for a better layout

-- Tensor cores are fed quickly from lines that start at multiples of 16 bytes, and that go along
-- the inner axis unless the type has 16 bits. This gives such a copy of a factor whose last axis is
-- the inner one, or nil if it is better left as it is.
local function rearranged(m, type, uses)
  local shape, strides, size = m.shape, m.strides, host.types[type].size
  local rank = #shape
  local is_turned = size == 2 and strides[rank] ~= host.types[m.dtype].size
  if is_turned then
    shape[rank - 1], shape[rank] = shape[rank], shape[rank - 1]
    strides[rank - 1], strides[rank] = strides[rank], strides[rank - 1]
  end
  local is_fast = strides[rank] == size
  for axis = 1, rank - 1 do is_fast = is_fast and strides[axis] % 16 == 0 end
  if m.dtype == type and (is_fast or uses < WORTH_COPYING) then return nil end
  local length = shape[rank]
  shape[rank] = host.pieces(length * size, 16) * 16 // size
  local copy = axes.part(mw.empty(type, shape), rank - 1, 0, length)
  return (is_turned and copy:t() or copy):copy(host.as(m, type))
end

---The launch that multiplies factors as they lie, with one shape of tile.
---@param tile moonwarp.kernels.TileShape
---@param out moonwarp.Buffer
---@param a moonwarp.Buffer
---@param fused? moonwarp.kernels.Fused
---@return moonwarp.Kernel kernel whose arguments are `out, a, b`, and the shape of `fused`
---@return moonwarp.ConfigLike config
function tensor.prepare(tile, out, a, fused)
  local kernel = kernel_for(FAMILIES[a.dtype], tile, fused and fused.finish, fused and fused.sums)
  return kernel, {grid = choice.blocks(tile, out), block = tile.threads}
end

---@class moonwarp.kernels.Fused
---@field finish function the epilogue
---@field sums moonwarp.Type of what it is given
---@field shape integer[] the result's, whose batch may since have been joined into one tall matrix

---Multiplies matrices or batches that are not empty, for which `takes` is true.
---@param out moonwarp.Buffer
---@param a moonwarp.Buffer
---@param b moonwarp.Buffer
---@param fused? moonwarp.kernels.Fused
function tensor.multiply(out, a, b, fused)
  local rows, columns = table.unpack(out.shape, #out.shape - 1)
  -- f16 holds every 8-bit float, and its tensor cores keep the bits that a wide result has.
  local widens = FAMILIES[a.dtype] == "fp8"
    and (host.capability() < 89 or host.types[out.dtype].size > 2)
  local a_copy <close> = rearranged(a, widens and "f16" or a.dtype, columns)
  local b_copy <close> = rearranged(b:t(), widens and "f16" or b.dtype, rows)
  local left, right = a_copy or a, b_copy and b_copy:t() or b
  -- The script's epilogue is left out of any timing, since it may print or fault.
  local tile = choice.choose(out, left, right, function(candidate)
    return tensor.prepare(candidate, out, left,
      fused and {finish = epilogue.of_sum_alone(mw[out.dtype]), sums = fused.sums})
  end)
  local kernel, config = tensor.prepare(tile, out, left, fused)
  local ok, problem = pcall(kernel.launch, kernel, config, out, left, right, fused and fused.shape)
  if ok then return end
  if fused and failure.is(problem, "compile") then
    epilogue.rehearse(fused.finish, out.dtype, fused.sums, #fused.shape)
  end
  host.call_for_script(nil, error, problem, 0)
end

return tensor
