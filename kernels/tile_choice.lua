-- The shape of the tiles in which tensor cores make a product: by a rule at first, and by timing
-- once products of that class of sizes have kept a GPU busy for about as long as timing takes.
-- Every shape that is timed adds its terms in the same order, so the choice changes no result.
local mw = require "moonwarp"
local failure = require "moonwarp.failure" --[[@as moonwarp.Failures]]
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local host = require "moonwarp.kernels.host"
local tuning = require "moonwarp.tuning"

local choice = {}

---@class moonwarp.kernels.TileShape
---@field rows integer
---@field columns integer
---@field bytes integer of the inner axis, in one turn
---@field threads integer
---@field stages? integer

---@alias moonwarp.kernels.Prepare fun(tile: moonwarp.kernels.TileShape): moonwarp.Kernel, table

---Equal shapes are one table.
---@type fun(rows: integer, columns: integer, stages?: integer, threads?: integer): table
choice.tile = host.memoize(function(rows, columns, stages, threads)
  return {rows = rows, columns = columns, stages = stages, bytes = rows < 64 and 256 or 128,
    threads = threads or rows < 128 and 128 or 256}
end)

local WIDE, TALL, SQUARE = choice.tile(128, 256), choice.tile(256, 128), choice.tile(128, 128)
local FOUR_WARPS, SMALL, THIN = choice.tile(128, 128, nil, 128), choice.tile(64, 64),
  choice.tile(16, 64)

-- With mma.sync, a warp that has more rows needs fewer loads from shared memory for each product.
local WITH_WGMMA = {WIDE, SQUARE, SMALL, THIN}
local WITH_MMA = {TALL, FOUR_WARPS, SQUARE, SMALL, THIN}
choice.TIMED = {WIDE, choice.tile(128, 256, 3), TALL, SQUARE, choice.tile(128, 128, 6), FOUR_WARPS}

local function count_tiles(tile, out)
  local shape = out.shape
  local columns, rows = table.remove(shape), table.remove(shape)
  return host.count(shape) * host.pieces(rows, tile.rows) * host.pieces(columns, tile.columns)
end

---A block of 8 warps fills a multiprocessor, so one on each makes all the tiles. Smaller blocks
---make a tile each, as a multiprocessor holds several.
---@param tile moonwarp.kernels.TileShape
---@param out moonwarp.Buffer
---@return integer
function choice.blocks(tile, out)
  local device = mw.device()
  local most = tile.threads > 128 and device.multiprocessors or device.max_grid.x
  return math.min(count_tiles(tile, out), most)
end

local LOAD_COST = 64 -- of a factor's element, in multiplications

local MOST_SUMS = 128 -- in a thread

-- The kernel for 8-bit floats holds two tiles of sums.
local function fits(tile, a)
  local facts = host.types[a.dtype]
  local held = facts.float and facts.size == 1 and 2 or 1
  return held * tile.rows * tile.columns <= MOST_SUMS * tile.threads
end

---The least work for the busiest multiprocessor.
---@return moonwarp.kernels.TileShape
local function by_rule(out, a)
  local best, least, multiprocessors = THIN, math.huge, mw.device().multiprocessors
  for _, tile in ipairs(host.capability() == 90 and WITH_WGMMA or WITH_MMA) do
    local each = tile.rows * tile.columns + LOAD_COST * (tile.rows + tile.columns)
    local work = host.pieces(count_tiles(tile, out), multiprocessors) * each
    if work < least and fits(tile, a) then best, least = tile, work end
  end
  return best
end

-- In multiplications. An H100 takes about 20 microseconds for the first, and 3 s for the second.
local LARGE, WORTH_TIMING = 2 ^ 33, 2 ^ 50

-- Sizes count to the nearest power of two.
local function name_class(out, a, b)
  local device, rank = mw.device(), #out.shape
  local parts = {"K.matmul", mw.version, device.model, device.details, out.dtype}
  for _, m in ipairs {a, b} do
    local is_turned = m.strides[#m.shape] ~= host.types[m.dtype].size
    parts[#parts + 1] = m.dtype .. (is_turned and " turned" or "")
  end
  for _, size in ipairs {out:dim(rank - 2), out:dim(rank - 1), a:dim(#a.shape - 1),
    host.count(out.shape)} do
    parts[#parts + 1] = ("%.0f"):format(math.log(size, 2))
  end
  return table.concat(parts, "\0")
end

local function spell(tile)
  return table.concat({tile.rows, tile.columns, tile.bytes, tile.threads, tile.stages}, " ")
end

local class_for = host.memoize(function(name)
  local class, remembered = {work = 0}, tuning.recall(name)
  for _, tile in ipairs(choice.TIMED) do
    if spell(tile) == remembered then class.fastest = tile end
  end
  return class
end)

---The fastest tile, or nil if there is no memory for the copy of `out` that mw.tune keeps.
---@param out moonwarp.Buffer
---@param a moonwarp.Buffer
---@param b moonwarp.Buffer
---@param prepare moonwarp.kernels.Prepare
---@return moonwarp.kernels.TileShape?
function choice.time(out, a, b, prepare)
  local function factory(chosen)
    if fits(chosen.tile, a) then return prepare(chosen.tile) end
  end
  local search = {space = {tile = choice.TIMED}, runs = 3, remember = false}
  local ok, best = pcall(mw.tune, factory, search, out, a, b, out.shape)
  if ok then return best.choice.tile end
  if not failure.is(best, "no memory") then error(best, 0) end
end

---@param out moonwarp.Buffer
---@param a moonwarp.Buffer
---@param b moonwarp.Buffer
---@param prepare? moonwarp.kernels.Prepare without which nothing is timed
---@return moonwarp.kernels.TileShape
function choice.choose(out, a, b, prepare)
  local usual = by_rule(out, a)
  local work = 1.0 * host.count(out.shape) * a:dim(#a.shape - 1)
  if mw.device().kind ~= "cuda" or work < LARGE or usual.rows < 128 then return usual end
  local _, can_compile = fusion.capability()
  if not can_compile then return usual end
  local name = name_class(out, a, b)
  local class = class_for(name)
  if prepare and not class.fastest and not fusion.is_recording() then
    if class.work >= WORTH_TIMING then
      class.work = 0 -- so that a search that fails is not tried again at once
      class.fastest = choice.time(out, a, b, prepare)
      if class.fastest then tuning.remember(name, spell(class.fastest)) end
    end
    class.work = class.work + work
  end
  return class.fastest or usual
end

return choice
