-- K.layer_norm and K.rms_norm. A block takes a few rows as one tile, and so reads them once. Rows
-- that are wider than the widest tile are read a tile at a time, once for each sum.
--
-- The mean is taken off twice. The first is only as exact as the elements' size allows, but the
-- differences from it are small, so their own mean says exactly what it missed:
--   x          1e7 + {0, 1, 1}    whose mean is rounded to 1e7 + 1
--   x - rough  {-1, 0, 0}         whose mean is -1/3, and that is taken off too
local mw = require "moonwarp"
local axes = require "moonwarp.kernels.axes"
local host = require "moonwarp.kernels.host"
local Options = require "moonwarp.kernels.options"

local norm = {}

local USUAL_EPS = 1e-5

-- Rows and columns. A width gets the first tile that holds it, or else the last.
local GPU_TILES = {{32, 64}, {16, 128}, {4, 512}, {2, 1024}, {1, 2048}, {1, 4096}, {1, 8192}}
local PROCESSOR_TILES = {{32, 16}, {8, 64}, {1, 256}}

local function add(a, b) return a + b end

local kernel_for = host.memoize(function(name, work, tile, is_whole, has_weight, has_bias)
  local rows, columns, cast = tile[1], tile[2], mw[work]

  local function load(m, i, j) return m:tile(rows, columns, i, j):load():astype(work) end

  return mw.kernel(function(out, x, weight, bias, eps)
    local i, width = mw.block_idx_x(), x:dim(1)
    local first, last = load(x, i, 0), is_whole and 0 or (width - 1) // columns

    local function mean(term)
      local sums = term(first, 0)
      for j = 1, last do sums = sums + term(load(x, i, j), j) end
      return sums:rows(add) / cast(width)
    end

    -- What lies past the end of a row is loaded as zeros, and has to stay so.
    local function less(part, j, amount)
      local inside = mw.i32(mw.min(width - j * columns, columns))
      return part:map_at(function(_, column, v, by) return column < inside and v - by or 0 end,
        amount)
    end

    local function centred(part) return part end
    if name == "layer_norm" then
      local rough = mean(centred)
      local rest = mean(function(part, j) return less(part, j, rough) end)
      centred = function(part, j) return less(part - rough, j, rest) end
    end
    local scale = 1 / mw.sqrt(mean(function(part, j) return centred(part, j) ^ 2 end) + cast(eps))

    local function write(j, part)
      part = centred(part, j) * scale
      if has_weight then part = part * load(weight, 0, j) end
      if has_bias then part = part + load(bias, 0, j) end
      out:tile(rows, columns, i, j):store(part)
    end
    write(0, first)
    for j = 1, last do write(j, load(x, i, j)) end
  end, {name = "K." .. name})
end)

local function tile_for(width)
  local tiles = host.on_processor() and PROCESSOR_TILES or GPU_TILES
  for _, tile in ipairs(tiles) do
    if width <= tile[2] then return tile end
  end
  return tiles[#tiles]
end

local function check_factor(name, position, given, x)
  if given == nil then return end
  if host.kind(given) ~= "buffer" then host.refuse(name, position, "buffer or nil", given) end
  host.current(name, position, given)
  if not host.types[given.dtype].float then
    host.refuse(name, position, "buffer of floats", given)
  end
  local width = x:dim(#x.shape - 1)
  if #given.shape ~= 1 or #given ~= width then
    host.refuse(name, position, ("buffer of shape [%d]"):format(width), given)
  end
end

local function check_eps(name, eps)
  if eps == nil then return USUAL_EPS end
  if type(eps) ~= "number" or not (eps >= 0 and eps < math.huge) then
    host.fail("the option 'eps' of '%s' must be a finite number from 0 up, got %s", name,
      host.describe(eps))
  end
  return eps + 0.0
end

local function has_rows(b) return axes.can_join(b, 0, #b.shape - 2) end

-- Whether the kernel can store straight into `out`. It reads each part of `x` before it writes it.
local function can_write(out, x, weight, bias)
  local function overlaps(input) return input and host.overlap(input, out) end
  return host.types[out.dtype].float and has_rows(out) and not overlaps(weight)
    and not overlaps(bias) and (rawequal(x, out) or not overlaps(x))
end

local function run(name, x, weight, bias, position, options)
  host.current(name, 1, x)
  if not host.types[x.dtype].float then host.refuse(name, 1, "buffer of floats", x) end
  check_factor(name, 2, weight, x)
  check_factor(name, 3, bias, x)
  options = Options.check(name, position, options, "eps", "out")
  local eps, shape = check_eps(name, options.eps), x.shape
  local out = Options.output(name, options.out, x.dtype, shape, true)
  if host.count(shape) == 0 then return options.out or out end

  if not has_rows(x) then x = x:contiguous() end
  local work = host.types[host.types[out.dtype].part == "f64" and "f64" or x.dtype].work
  local staged <close> = not can_write(out, x, weight, bias) and mw.empty(work, shape) or nil
  local width = shape[#shape]
  local tile, from = tile_for(width), x:reshape(-1, width)
  local kernel = kernel_for(name, work, tile, width <= tile[2], weight ~= nil, bias ~= nil)
  -- A tile of one row would be handed to the other rows' threads through shared memory.
  local function repeated(row) return row ~= nil and row:expand(tile[1], width) end
  kernel:launch({grid = host.pieces(#from, tile[1])}, (staged or out):reshape(-1, width), from,
    repeated(weight), repeated(bias), eps)
  if staged then out:copy(host.as(staged, out.dtype)) end
  return options.out or out
end

---@param x moonwarp.Buffer
---@param weight? moonwarp.Buffer
---@param bias? moonwarp.Buffer
---@param options? moonwarp.NormOptions
---@return moonwarp.Buffer
function norm.layer_norm(x, weight, bias, options, ...)
  host.refuse_extra("K.layer_norm(x, weight, bias [, options])", 4, ...)
  return run("layer_norm", x, weight, bias, 4, options)
end

---@param x moonwarp.Buffer
---@param weight? moonwarp.Buffer
---@param options? moonwarp.NormOptions
---@return moonwarp.Buffer
function norm.rms_norm(x, weight, options, ...)
  host.refuse_extra("K.rms_norm(x, weight [, options])", 3, ...)
  return run("rms_norm", x, weight, nil, 3, options)
end

return norm
