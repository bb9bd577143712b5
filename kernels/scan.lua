-- K.scan. Many lines are left to lines.lua. One takes a single pass, by Merrill and Garland's
-- "decoupled look-back".
--
-- A block scans its tile in registers and posts the tile's sum. To learn the sum of all that came
-- before, it reads earlier tiles' posts, nearest first, until one says that it includes everything
-- before it. Then the block posts such a sum of its own.
local mw = require "moonwarp"
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local axes = require "moonwarp.kernels.axes"
local host = require "moonwarp.kernels.host"
local lines = require "moonwarp.kernels.lines"
local Options = require "moonwarp.kernels.options"
local Tiling = require "moonwarp.kernels.tiling"

local scan = {}

-- What a post holds: nothing yet, the sum of its tile, or the sum of all up to its tile's end.
local EMPTY, OWN, INCLUSIVE = 0, 1, 2

-- The nanoseconds that a thread rests when it finds no post, leaving the L2 cache to the tiles that
-- it waits for. It is about one trip to that cache; a pause that grew would cost a register.
scan.PAUSE = 200

---The kernel's helpers for posts. A post is a row of 64-bit words, each with its state in the low
---two bits, so a word is complete in itself: it needs no fence, and no acquiring load, which would
---empty the L1 cache at each poll. Floats are carried from tile to tile as f64; the sums of
---narrower types can spare those two bits, and need only one word.
---@param dtype moonwarp.Type
---@param lanes integer the threads that look back together: 1 or 32
---@return {words: integer, post: function, look_back: function, OWN: integer, INCLUSIVE: integer}
function scan.protocol(dtype, lanes)
  local float, wide = host.types[dtype].float, host.types[dtype].size == 8
  local zero = float and -0.0 or 0
  local cast = float and mw.f64 or wide and mw.i64 or mw.i32
  local shift = (float or wide) and 0 or 32

  local function post(posts, tile, state, sum)
    local bits = float and mw.float_bits64(sum) or sum << shift
    mw.atomic_exch(posts[tile], 0, bits & ~3 | state)
    if wide then mw.atomic_exch(posts[tile], 1, bits << 2 | state) end
  end

  local function await(posts, tile)
    local first, second
    repeat
      first = mw.atomic_load_relaxed(posts[tile], 0)
      second = wide and mw.atomic_load_relaxed(posts[tile], 1) or first & 3
      local posted = first & 3 ~= EMPTY and first & 3 == second & 3
      if not posted then mw.nanosleep(scan.PAUSE) end
    until posted
    local bits = first & ~3 | second >> 2 & 3
    return first & 3, cast(float and mw.bits_float64(bits) or bits >> shift)
  end

  local function look_back(posts, tile, lane)
    local before = cast(zero)
    repeat
      local state, sum = INCLUSIVE, cast(zero)
      if tile - lane > 0 then state, sum = await(posts, tile - lane - 1) end
      local done = state == INCLUSIVE
      if lanes > 1 then
        local inclusive = mw.warp_ballot(done)
        local needed = inclusive & (1 << lane) - 1 == 0
        sum, done = mw.warp_sum(needed and sum or zero), inclusive ~= 0
      end
      before, tile = cast(sum + before), tile - lanes
    until done
    return before
  end

  return {words = wide and 2 or 1, post = post, look_back = look_back, OWN = OWN,
    INCLUSIVE = INCLUSIVE}
end

local kernel_for = host.memoize(function(dtype, exclusive, on_processor)
  local facts = host.types[dtype]
  local work, cast, zero = facts.work, mw[facts.work], facts.zero
  -- Tiles are large, as the look-back limits how many can finish in a given time.
  local tiling = Tiling.new(on_processor and {threads = 1, rounds = 4000}
    or {threads = 256, team = 32, width = 16 // facts.size, rounds = math.min(2 * facts.size, 8)})
  local protocol = scan.protocol(dtype, tiling.team)

  -- Turns a thread's slots into running sums over its team's part, and returns that part's sum.
  local function scan_slots(slots)
    local running = cast(zero)
    for round = tiling.unroll(0), tiling.rounds - 1 do
      local first, last = round * tiling.width, (round + 1) * tiling.width - 1
      for e = mw.unroll(1), tiling.width - 1 do
        slots[first + e] = slots[first + e - 1] + slots[first + e]
      end
      local before, total = tiling:scan_team(slots[last], zero, cast)
      local earlier = 0
      for e = mw.unroll(0), tiling.width - 1 do
        local own = slots[first + e]
        slots[first + e] = running + before + (exclusive and earlier or own)
        earlier = own
      end
      running = cast(running + total)
    end
    return running
  end

  return mw.kernel(function(b, out, counter, posts)
    local slots = mw.array(work, tiling.slots)
    local totals, carry = mw.shared(work, tiling.teams), mw.shared(work, 1)
    local tile, team, lane = tiling:claim(counter), tiling:place()
    tiling:read(b, tile, slots, zero)
    local before, total = tiling:scan_teams(scan_slots(slots), zero, cast, totals)
    if team == 0 then
      local posting = lane == 0 and tile < #posts
      if posting then protocol.post(posts, tile, OWN, total) end
      local earlier = protocol.look_back(posts, tile, lane)
      if posting then protocol.post(posts, tile, INCLUSIVE, earlier + total) end
      if lane == 0 then carry[0] = earlier end
    end
    tiling:sync()
    before = carry[0] + before
    tiling:write(out, tile, function(slot) return before + slots[slot] end)
  end, {name = "K.scan", max_registers = 64}), tiling, protocol.words
end)

local function scan_line(from, out, exclusive)
  local kernel, tiling, words = kernel_for(from.dtype, exclusive, host.on_processor())
  local config = tiling:cover(#from)
  -- One fill clears the counter and the posts. The last tile posts nothing, and a lone tile needs
  -- no counter. That has a 32-byte sector to itself, away from the polling.
  local counter_size = config.grid > 1 and 4 or 0
  local scratch <close> = mw.zeros("i64", counter_size + (config.grid - 1) * words)
  kernel:launch(config, from, out, scratch:slice(0, counter_size),
    scratch:slice(counter_size):reshape(config.grid - 1, words))
end

---Stores running sums, which are made in the type of `out`.
---@param out moonwarp.Buffer dense, with the shape of `b`. It is `b`, or is apart from it
---@param b moonwarp.Buffer
---@param axis? integer with none, all the elements are one line
---@param exclusive boolean
function scan.into(out, b, axis, exclusive)
  if host.count(b.shape) == 0 then return end
  -- What needs a copy is copied to `out`, and summed there.
  if b.dtype ~= out.dtype or not fusion.is_dense(b) then b = out:copy(host.as(b, out.dtype)) end
  local from, to = axes.around(b, axis), axes.around(out, axis)
  if host.types[out.dtype].complex then -- each part makes a line of its own
    local part = host.types[out.dtype].part
    from, to = from:reinterpret(part), to:reinterpret(part)
  end
  if #from == 1 and from:dim(2) == 1 then
    scan_line(from:reshape(-1), to:reshape(-1), exclusive)
  else
    lines.scan(from, to, exclusive)
  end
end

---@class moonwarp.kernels.ScanOptions
---@field axis? integer
---@field out? moonwarp.Buffer
---@field exclusive? boolean

---Running sums for checked options, in a result of this type and shape unless they have an `out`.
---@param name string
---@param b moonwarp.Buffer
---@param options moonwarp.kernels.ScanOptions
---@param type moonwarp.Type
---@param shape integer[]
---@return moonwarp.Buffer
function scan.run(name, b, options, type, shape)
  local axis, exclusive = Options.axis_or(name, b, options), Options.flag(name, options, "exclusive")
  local out, close = Options.dense_output(name, options.out, type, shape,
    {converts = true, b ~= options.out and b or nil})
  scan.into(out:reshape(b.shape), b, axis, exclusive)
  return close()
end

---@param b moonwarp.Buffer
---@param axis? integer|moonwarp.kernels.ScanOptions
---@param options? moonwarp.kernels.ScanOptions
---@return moonwarp.Buffer
function scan.scan(b, axis, options, ...)
  host.refuse_extra("K.scan(b [, axis] [, options])", 3, ...)
  host.current("scan", 1, b)
  options = Options.with_axis("scan", 2, axis, options, "out", "exclusive")
  return scan.run("scan", b, options, b.dtype == "bool" and "i64" or b.dtype, b.shape)
end

return scan
