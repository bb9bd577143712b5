-- K.attention: its checks, and the shape of the work that flash.lua's kernel is given.
local mw = require "moonwarp"
local axes = require "moonwarp.kernels.axes"
local flash = require "moonwarp.kernels.flash"
local host = require "moonwarp.kernels.host"
local Options = require "moonwarp.kernels.options"

local attention = {}

local TYPES = {f16 = true, bf16 = true, f32 = true, f64 = true}
local WIDEST = 256

---@return string? misfit
local function compare(q, k, v)
  local own, other = q.shape, k.shape
  local rank = #own
  if k.dtype ~= q.dtype or v.dtype ~= q.dtype then return "their types differ" end
  if table.concat(other, " ") ~= table.concat(v.shape, " ") then
    return "the keys and the values differ in shape"
  end
  if #other ~= rank then return "they differ in their number of axes" end
  if other[rank] ~= own[rank] then return "their heads differ in width" end
  if own[rank] > WIDEST then return ("a head is at most %d wide"):format(WIDEST) end
  for axis = 1, rank - 3 do
    if own[axis] ~= other[axis] then return "their batches differ" end
  end
  local heads, shared = own[rank - 2] or 1, other[rank - 2] or 1
  if heads > 0 and (shared == 0 or heads % shared ~= 0) then
    return ("%d heads of keys do not divide %d of queries"):format(shared, heads)
  end
end

local function check_scale(given, width)
  if given == nil then return 1 / math.sqrt(width) end
  if type(given) ~= "number" or given - given ~= 0 then
    host.fail("the option 'scale' of 'attention' must be a finite number, got %s",
      host.describe(given))
  end
  return given
end

-- A buffer comes back with the batch's shape, or as one element if there is no batch.
local function check_lengths(given, k)
  local batch = {table.unpack(k.shape, 1, #k.shape - 3)}
  local count = host.count(given.shape)
  if given.device ~= k.device then
    host.fail("the option 'length' of 'attention' is on %s, but the keys are on %s",
      given.device.name, k.device.name)
  end
  local has_shape = #given.shape == 1 or table.concat(given.shape, " ") == table.concat(batch, " ")
  if count ~= 1 and not (has_shape and count == host.count(batch)) then
    host.fail("the option 'length' of 'attention' must have one element, or one for each of the " ..
      "batch's %d entries, got %s", host.count(batch), host.spell(given))
  end
  if count == 1 then return given:reshape(1):expand(batch[1] and batch or {1}) end
  return given:reshape(batch)
end

local function check_length(given, k)
  local kind, keys = host.kind(given), k:dim(#k.shape - 2)
  if given == nil then return keys end
  if kind == "buffer" and not host.is_compound(given.dtype) and Options.kind_of(given.dtype) == 1
  then
    return check_lengths(given, k)
  end
  if kind == "param" and math.type(given:get()) == "integer" then return given end
  local whole = kind == "number" and math.tointeger(given)
  if not whole or whole < 0 or whole > keys then
    host.fail("the option 'length' of 'attention' must be a whole number from 0 to %d, or a " ..
      "param or a buffer of integers, got %s", keys, host.describe(given))
  end
  return whole
end

---Equal shapes are one table.
---@type fun(rows: integer, keys: integer, width: integer, threads?: integer): table
attention.tile = host.memoize(function(rows, keys, width, threads)
  return {rows = rows, keys = keys, width = width, threads = threads}
end)

local function first_to_hold(count, ...)
  for _, size in ipairs {...} do
    if size >= count then return size end
  end
  return (select(-1, ...))
end

---@param q moonwarp.Buffer
---@return moonwarp.kernels.FlashTile
function attention.choose_tile(q)
  local count, head = table.unpack(q.shape, #q.shape - 1)
  local size = host.types[q.dtype].size
  if host.on_processor() then
    local keys = head * size > 1024 and 32 or 64
    return attention.tile(first_to_hold(count, 1, 4, 16, 64), keys, host.pieces(head, 16) * 16)
  end
  local width, capability = first_to_hold(head, 32, 64, 128, 256), host.capability()
  if size > 2 or capability < 80 then -- no tensor cores, and perhaps little shared memory
    local lines = (mw.device().max_shared < 96 * 1024 and 8192 or 16384) // (width * size)
    local rows = math.min(first_to_hold(count, 16, 64), math.max(2 * lines, 16), 8192 // width)
    return attention.tile(rows, math.min(lines, 64), width, 128)
  end
  local rows = first_to_hold(count, 16, 64, 128)
  local keys = (capability == 90 and rows == 128 and 128 or 64) // (width > 128 and 2 or 1)
  return attention.tile(rows, keys, width, rows == 128 and 256 or 128)
end

local LEAST_PART = 256 -- keys
local CACHED_BYTES = 16 << 20

---Launches the kernels for buffers that have an axis of heads, and are not empty apart from keys.
---@param out moonwarp.Buffer
---@param q moonwarp.Buffer
---@param k moonwarp.Buffer
---@param v moonwarp.Buffer
---@param job moonwarp.kernels.FlashJob
---@param causal boolean
local function launch(out, q, k, v, job, causal)
  local tile, shape = attention.choose_tile(q), q.shape
  local rank, kernel = #shape, flash.kernel_for(q.dtype, tile, causal)
  local blocks = host.count {table.unpack(shape, 1, rank - 2)}
    * host.pieces(shape[rank - 1], tile.rows)
  local head_bytes = 2 * math.max(k:dim(rank - 2), 1) * shape[rank] * host.types[q.dtype].size
  job.band = host.pieces(CACHED_BYTES, head_bytes) * (shape[rank - 2] // k:dim(rank - 3))
  -- Too few blocks to fill the device share out the keys. No length has a say, as it may change.
  local parts = math.min(mw.device().multiprocessors // blocks, k:dim(rank - 2) // LEAST_PART)
  if parts < 2 or rank > 5 then
    return kernel:launch({grid = blocks, block = tile.threads}, out, q, k, v, job)
  end
  local work = host.types[q.dtype].work
  table.insert(shape, 1, parts)
  local results <close> = mw.empty(work, shape)
  local logs <close> = mw.empty(work, axes.replace(shape, rank, {1}))
  job.logs = logs
  kernel:launch({grid = blocks * parts, block = tile.threads}, results, q, k, v, job)
  flash.join:launch({over = out}, out, results, logs)
end

local FEW_QUERIES = 32

-- The shape in which the heads that share their keys are the rows of one, if that saves tiles.
local function grouped_shape(q, k)
  local shape = q.shape
  local rank = #shape
  local heads, queries, shared = shape[rank - 2], shape[rank - 1], k:dim(rank - 3)
  if heads == shared or queries > FEW_QUERIES then return nil end
  shape[rank - 2], shape[rank - 1] = shared, heads // shared * queries
  return shape
end

local function with_heads(b) return #b.shape > 2 and b or b:reshape(1, #b, b:dim(1)) end

local function attend(out, q, k, v, job, causal)
  local shape, rank = grouped_shape(q, k), #q.shape
  local is_fit = not host.types[out.dtype].complex
    and (not shape or axes.can_join(out, rank - 3, rank - 2))
  for _, input in ipairs {q, k, v, host.kind(job.length) == "buffer" and job.length or nil} do
    is_fit = is_fit and not host.overlap(input, out)
  end
  local staged <close> = not is_fit and mw.empty(host.types[q.dtype].work, out.shape) or nil
  local target = staged or out
  if shape then
    q = (axes.can_join(q, rank - 3, rank - 2) and q or q:contiguous()):reshape(shape)
    target = target:reshape(shape)
  end
  launch(target, q, k, v, job, causal)
  if staged then out:copy(host.as(staged, out.dtype)) end
end

---@class moonwarp.kernels.AttentionOptions
---@field causal? boolean
---@field scale? number
---@field length? integer|moonwarp.Param|moonwarp.Buffer
---@field out? moonwarp.Buffer

---@param q moonwarp.Buffer
---@param k moonwarp.Buffer
---@param v moonwarp.Buffer
---@param options? moonwarp.kernels.AttentionOptions
---@return moonwarp.Buffer
function attention.attention(q, k, v, options, ...)
  host.refuse_extra("K.attention(q, k, v [, options])", 4, ...)
  for position = 1, 3 do
    local b = select(position, q, k, v)
    host.current("attention", position, b)
    if not TYPES[b.dtype] or #b.shape < 2 then
      host.refuse("attention", position, "f16, bf16, f32 or f64 with two axes or more", b)
    end
  end
  options = Options.check("attention", 4, options, "causal", "scale", "length", "out")
  local misfit = compare(q, k, v)
  if misfit then
    host.fail("cannot attend with queries %s, keys %s and values %s: %s", host.spell(q),
      host.spell(k), host.spell(v), misfit)
  end
  local queries, width = table.unpack(q.shape, #q.shape - 1)
  host.keep_length("size of head", width)
  local causal, scale = Options.flag("attention", options, "causal"),
    check_scale(options.scale, width)
  local job = {queries = queries, length = check_length(options.length, k),
    scale = math.abs(scale) / math.log(2)}
  local out = Options.output("attention", options.out, q.dtype, q.shape, true)
  if host.count(q.shape) > 0 then
    attend(with_heads(out), with_heads(scale < 0 and -q or q), with_heads(k), with_heads(v), job,
      causal)
  end
  return options.out or out
end

return attention
