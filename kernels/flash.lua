-- The kernels of K.attention. A block keeps a tile of queries, and goes through the keys a tile at
-- a time, so the matrix of scores is never stored.
--
-- For each query it holds `top`, the largest score so far; `mass`, the sum of 2^(score - top); and
-- `sum`, that of the values with those weights. When `top` rises, both sums decay to match:
--
--   scores 1, 3:  top = 3, mass = 1/4 + 1     then a 4:  top = 4, mass = (1/4 + 1) / 2 + 1
local mw = require "moonwarp"
local bands = require "moonwarp.kernels.bands"
local host = require "moonwarp.kernels.host"
local Inputs = require "moonwarp.array.inputs"

local flash = {}

local function add(x, y) return x + y end

-- A query that has seen no key has no mass, and gives zeros.
local function normalised(x, inverse) return inverse == math.huge and 0 or x * inverse end

-- Finite, so that a query that has seen no key yet gets weights of 0, and not inf - inf.
local LOWEST = {f32 = -0x1.fffffep127, f64 = -0x1.fffffffffffffp1023}

---@class moonwarp.kernels.FlashTile
---@field rows integer of queries
---@field keys integer
---@field width integer at least that of a head
---@field threads? integer

---@class moonwarp.kernels.FlashJob
---@field scale number for powers of 2, and not negative
---@field length integer|moonwarp.Param|moonwarp.Buffer a buffer has the axes of the batch, or one
---@field queries integer in each head. If `q` has more rows, they are of several heads
---@field band integer of heads, whose keys and values fit the L2 cache together
---@field logs? moonwarp.Buffer if the keys are taken in parts: for each, the logarithm of its mass

---The kernel takes `out, q, k, v, job`, which have an axis of heads. With `job.logs`, `out` has one
---of parts before all others. The grid has a block for each part of each tile of each head.
---@type fun(dtype: string, tile: moonwarp.kernels.FlashTile, causal: boolean): moonwarp.Kernel
flash.kernel_for = host.memoize(function(dtype, tile, causal)
  local rows, keys, width, work = tile.rows, tile.keys, tile.width, host.types[dtype].work
  local is_half = dtype ~= work

  -- The tiles of keys from `first` to `last` - 1. Every row sees all of those before `whole`, and
  -- of the rest each sees the keys before `limit(row)`.
  local function attend(queries, k, v, scale, first, whole, last, limit)
    -- A half would round again, so its scores are scaled instead, in the step that subtracts `top`.
    if not is_half then queries, scale = queries * scale, 1 end
    local top, mass = mw.tile(work, rows, 1, LOWEST[work]), mw.tile(work, rows, 1)
    local sum = mw.tile(work, rows, width)

    local function take(from, to, is_masked)
      local function fetch(n)
        return k:tile(keys, width, from + n, 0), v:tile(keys, width, from + n, 0), from + n
      end
      for key, value, n in mw.pipeline(to - from, fetch) do
        local scores, factor = mw.tile(work, rows, keys):mma(queries, key:t()), scale
        if is_masked then
          scores, factor = scores:map_at(function(y, x, score)
            return n * keys + x < limit(y) and score * scale or -math.huge
          end), 1
        end
        local risen = mw.max(top, scores:rows(mw.max) * factor)
        local weights, decay = mw.exp2(scores * factor - risen), mw.exp2(top - risen)
        top, mass = risen, mass * decay + weights:rows(add)
        sum = (sum * decay):mma(weights:astype(dtype), value)
      end
    end

    take(first, whole, false)
    take(whole, last, true)
    return sum:map(normalised, 1 / mass), top + mw.log2(mass)
  end

  -- Wide queries would leave too few registers for the sums. A pipeline of one turn keeps them in
  -- shared memory.
  local function holding(window, use)
    if not is_half or width <= 128 then return use(window:load()) end
    for queries in mw.pipeline(1, function() return window end, {stages = 1}) do use(queries) end
  end

  return mw.kernel(function(outs, qs, ks, vs, job)
    local axes, parts = #qs.shape - 2, job.logs and #job.logs or 1
    local heads, count = Inputs.count(qs, axes), qs:dim(axes)
    -- The last queries see the most keys, so the blocks go backward.
    local block = mw.grid_dim_x() - 1 - mw.block_idx_x()
    local head, i = bands.place(block // parts, heads, host.pieces(count, rows), job.band)
    local at, part = Inputs.unravel(qs, axes, head), block % parts
    local shared = {table.unpack(at, 1, axes)} -- the head of the keys and values
    shared[axes] = at[axes] // (qs:dim(axes - 1) // ks:dim(axes - 1))

    local length = job.length ---@type any
    if type(length) == "userdata" then
      length = length:slice(axes > 1 and {table.unpack(at, 1, axes - 1)} or {0})
    end
    assert(length >= 0 and length <= ks:dim(axes), "the length is more than the keys, or negative")
    local k, v = ks:slice(shared):slice(0, length), vs:slice(shared):slice(0, length)

    -- Each row sees from `least` to `most` keys. The rows of several heads may be any queries.
    local function limit(y)
      if not causal then return length end
      return length - job.queries + 1 + (i * rows + y) % job.queries
    end
    local least, most = limit(0), length
    if causal and count > job.queries then least = length - job.queries + 1 end
    if causal and count == job.queries then most = mw.min(least + rows - 1, length) end
    local tiles = host.pieces(mw.max(most, 0), keys)
    local first, last = tiles * part // parts, tiles * (part + 1) // parts
    local whole = mw.max(first, mw.min(least // keys, last))

    holding(qs:slice(at):tile(rows, width, i, 0), function(queries)
      local result, log = attend(queries, k, v, mw[work](job.scale), first, whole, last, limit)
      local out = job.logs and outs[part] or outs
      out:slice(at):tile(rows, width, i, 0):store(result)
      if job.logs then job.logs[part]:slice(at):tile(rows, 1, i, 0):store(log) end
    end)
  end, {name = "K.attention", fast_math = is_half})
end)

---Takes `out, results, logs` over `out`, and weighs each part's result by its mass.
flash.join = mw.kernel(function(out, results, logs)
  local at, rank = {mw.index()}, #out.shape
  local row = {table.unpack(at, 1, rank - 1)}
  local top, mass, sum = LOWEST[logs.dtype], 0, 0
  for _, log in pairs(logs) do top = mw.max(top, log:slice(row)[0]) end
  for part, log in pairs(logs) do
    local weight = mw.exp2(log:slice(row)[0] - top)
    mass, sum = mass + weight, sum + weight * results[part]:slice(at)
  end
  out:slice(row)[at[rank]] = normalised(sum, 1 / mass)
end, {name = "K.attention: parts"})

return flash
