-- A radix sort of one dense row, a byte at a time from the lowest, after Adinets and Merrill's
-- "Onesweep".
--
-- One kernel first counts every byte's digits. Then each pass reads and writes the keys once: a
-- block sorts its tile by digit in shared memory, learns by looking back (see scan.lua) where each
-- digit's run belongs, and writes the runs out.
local mw = require "moonwarp"
local host = require "moonwarp.kernels.host"
local PAUSE = require("moonwarp.kernels.scan").PAUSE
local Tiling = require "moonwarp.kernels.tiling"

local radix = {}

local DIGITS = 256
-- The low two bits of a post. The rest counts a digit's keys in one tile, or says where they end.
local EMPTY, OWN, END = 0, 1, 2

local MAGNITUDES = {
  -- Scaling gives an f32 the exponent of the f16, subnormal or not.
  f16 = function(x) return mw.min(mw.float_bits(x * 0x1p-112) >> 13, 0x7c00) end,
  e5m2 = function(x) return mw.min(mw.float_bits(x * 0x1p-112) >> 21, 0x7c) end,
  e4m3 = function(x) return mw.float_bits(x * 0x1p-120) >> 20 end,
  bf16 = function(x) return mw.float_bits(x) >> 16 end,
  f32 = mw.float_bits,
  f64 = mw.float_bits64,
}

-- A function from keys to unsigned integers in the same order, and keys that sort last and first.
local function ascending(dtype)
  if dtype == "bool" then return mw.u8, true, false end
  local facts, magnitude = host.types[dtype], MAGNITUDES[dtype]
  local middle, all = 1 << 8 * facts.size - 1, -1 >> 64 - 8 * facts.size
  if facts.unsigned then return mw[dtype], all, 0 end
  if not facts.float then return function(key) return (key ~ middle) & all end, middle - 1, -middle end
  return function(key)
    local distance = magnitude(mw.abs(key))
    if key ~= key then return all end
    return (key < 0 and middle - distance or middle + distance) & all
  end, 0 / 0, -math.huge
end

-- The same function for either direction, and a key that sorts last in it.
local ordering = host.memoize(function(dtype, descending)
  local ordinal, highest, lowest = ascending(dtype)
  if not descending then return ordinal, highest end
  local all = -1 >> 64 - 8 * host.types[dtype].size
  return function(key) return ordinal(key) ~ all end, lowest
end)

---The function, for kernels, that gives a key's place in the order as an unsigned integer of its size.
---@param dtype moonwarp.Type
---@param descending boolean
---@return function
function radix.ordering(dtype, descending) return (ordering(dtype, descending)) end

---Whether `sort` takes such keys. It moves them as numbers, and a store of an 8-bit float saturates.
---@param dtype moonwarp.Type
---@return boolean
function radix.takes(dtype)
  local facts = host.types[dtype]
  return dtype ~= "bool" and not facts.complex and not (facts.float and facts.size == 1)
end

local counter_for = host.memoize(function(dtype, descending, on_processor)
  local passes, ordinal = host.types[dtype].size, ordering(dtype, descending)
  local tiling = Tiling.new(on_processor and {threads = 1, rounds = 2048}
    or {threads = 256, width = 16 // passes, rounds = math.min(passes, 2)})

  return mw.kernel(function(keys, totals)
    local counts = mw.shared("u32", passes * DIGITS)
    for i = tiling:thread(), #counts - 1, tiling.threads do counts[i] = 0 end
    tiling:sync()
    tiling:each(keys, function(key)
      for pass = mw.unroll(0), passes - 1 do
        mw.atomic_add(counts, pass * DIGITS + (ordinal(key) >> 8 * pass) % DIGITS, 1)
      end
    end)
    tiling:sync()
    for i = tiling:thread(), #counts - 1, tiling.threads do mw.atomic_add(totals, i, counts[i]) end
  end, {name = "K.sort: count"}), tiling
end)

---Where a tile's keys with this digit start in the output, from earlier tiles' posts. The first
---tile posts only its END, so the search stops there at the latest.
---@param posts moonwarp.Buffer
---@param tile integer
---@param digit integer
---@return integer
function radix.look_back(posts, tile, digit)
  local start = 0
  repeat
    local post = mw.atomic_load_relaxed(posts[tile - 1], digit)
    start = start + (post >> 2)
    if post & 3 == EMPTY then mw.nanosleep(PAUSE) else tile = tile - 1 end
  until post & 3 == END
  return start
end

-- The lanes of the warp that have the same digit.
local function peers_of(digit)
  local peers = 0xffffffff
  for bit = mw.unroll(0), 7 do
    local own = mw.i32(digit << 31 - bit) // (1 << 31) -- the bit, repeated in every place
    peers = peers & ~(mw.warp_ballot(own ~= 0) ~ own)
  end
  return peers
end

-- `value_type` is false if there are no values. `index` is the type of the offsets into the output.
local pass_for = host.memoize(function(key_type, value_type, index, descending, on_processor)
  local passes, ordinal, last_key = host.types[key_type].size, ordering(key_type, descending)
  -- As many keys as fit the registers, and with their values 36 KiB of shared memory.
  local rounds = math.min(20, 144 // (passes + (value_type and host.types[value_type].size or 0)))
  local tiling = Tiling.new(on_processor and {threads = 1, rounds = 256 * rounds}
    or {threads = DIGITS, team = 32, rounds = rounds})

  local function digit_of(key, pass) return (ordinal(key) >> pass % passes * 8) % DIGITS end

  -- How many of the team's keys so far have this digit. `counts` is the team's own.
  local function rank_in_team(counts, digit, lane)
    local earlier = counts[digit]
    if tiling.team == 1 then
      counts[digit] = earlier + 1
      return earlier
    end
    local peers = peers_of(digit)
    mw.sync_warp()
    counts[digit] = earlier + mw.popcount(peers)
    mw.sync_warp()
    return earlier + mw.popcount(peers & (1 << lane) - 1)
  end

  -- Calls `visit(digit, before)` with the sum of `count(d)` over all lower digits d.
  local function scan_digits(count, dtype, visit)
    local totals, cast, running = mw.shared(dtype, tiling.teams), mw[dtype], 0
    for digit = tiling:thread(), DIGITS - 1, tiling.threads do
      local in_team, team_total = tiling:scan_team(cast(count(digit)), 0, cast)
      local in_block, total = tiling:scan_teams(team_total, 0, cast, totals)
      visit(digit, running + in_block + in_team)
      running = running + total
    end
  end

  return mw.kernel(function(pass, totals, counter, posts, keys, keys_out, values, values_out)
    local counts = mw.shared("u32", tiling.teams, DIGITS)
    local sizes, moves = mw.shared("u32", DIGITS), mw.shared(index, DIGITS)
    local sorted_keys = mw.shared(key_type, tiling.size)
    local sorted_values = value_type and mw.shared(value_type, tiling.size)
    local own_keys, ranks = mw.array(key_type, tiling.slots), mw.array("u32", tiling.slots)
    local thread, team, lane = tiling:thread(), tiling:place()
    for digit = lane, DIGITS - 1, tiling.team do counts[team][digit] = 0 end
    local tile = tiling:claim(counter)

    -- Rank each key among its team's. The digit rides along in the rank's low byte.
    tiling:read(keys, tile, own_keys, last_key)
    for slot = tiling.unroll(0), tiling.slots - 1 do
      local digit = digit_of(own_keys[slot], pass)
      ranks[slot] = rank_in_team(counts[team], digit, lane) * DIGITS + digit
    end
    tiling:sync()

    -- Post the tile's counts, and turn each team's into where its keys start in the sorted tile.
    scan_digits(function(digit)
      local size = 0
      for other = mw.unroll(0), tiling.teams - 1 do size = size + counts[other][digit] end
      if tile > 0 and tile < #posts then mw.atomic_exch(posts[tile], digit, size << 2 | OWN) end
      sizes[digit] = size
      return size
    end, "u32", function(digit, start)
      moves[digit] = -start
      for other = mw.unroll(0), tiling.teams - 1 do
        counts[other][digit], start = start, start + counts[other][digit]
      end
    end)
    tiling:sync()

    for slot = tiling.unroll(0), tiling.slots - 1 do
      ranks[slot] = counts[team][ranks[slot] % DIGITS] + ranks[slot] // DIGITS
      sorted_keys[ranks[slot]] = own_keys[slot]
    end
    if value_type then
      local own_values = mw.array(value_type, tiling.slots)
      tiling:read(values, tile, own_values, 0)
      for slot = tiling.unroll(0), tiling.slots - 1 do
        sorted_values[ranks[slot]] = own_values[slot]
      end
    end

    -- Find how far each digit's run moves, from the sorted tile to the output. The first tile
    -- starts from the counts of all the keys, which are its own if it is the only one.
    scan_digits(function(digit)
      return tile > 0 and 0 or #posts > 0 and totals[digit] or sizes[digit]
    end, index, function(digit, start)
      if tile > 0 then start = radix.look_back(posts, tile, digit) end
      if tile < #posts then mw.atomic_exch(posts[tile], digit, start + sizes[digit] << 2 | END) end
      moves[digit] = moves[digit] + start
    end)
    tiling:sync()

    local function write(i)
      local key = sorted_keys[i]
      local place = mw[index](i + moves[digit_of(key, pass)])
      keys_out[place] = key
      if value_type then values_out[place] = sorted_values[i] end
    end
    if tiling:is_whole(keys, tile) then
      for round = tiling.unroll(0), tiling.rounds - 1 do write(round * tiling.threads + thread) end
    else
      for i = thread, #keys - tile * tiling.size - 1, tiling.threads do write(i) end
    end
  end, {name = "K.sort: pass", max_registers = 80}), tiling
end)

---Sorts dense buffers with one axis, which are not empty, in place.
---@param keys moonwarp.Buffer
---@param values? moonwarp.Buffer|false
---@param descending? boolean
---@param wide? boolean whether to count in 64 bits, as 2^30 keys do in any case
function radix.sort(keys, values, descending, wide)
  values, descending, wide = values or false, descending or false, wide or #keys >= 1 << 30
  local passes, on_processor = host.types[keys.dtype].size, host.on_processor()
  local kernel, tiling = pass_for(keys.dtype, values and values.dtype, wide and "i64" or "i32",
    descending, on_processor)
  local config = tiling:cover(#keys)

  -- One fill clears the digits' totals, and each pass's counter and posts. The last tile posts
  -- nothing, and a lone tile needs none of this. Counters are spaced to keep the rest aligned.
  local rows, counter_size = config.grid > 1 and 1 or 0, 8
  local posted = (config.grid - 1) * DIGITS
  local scratch <close> = mw.zeros(wide and "i64" or "u32",
    rows * passes * (DIGITS + counter_size + posted))
  local totals = scratch:slice(0, rows * passes * DIGITS)
  local states = scratch:slice(#totals):reshape(passes, rows * counter_size + posted)
  if config.grid > 1 then
    local counter, counting = counter_for(keys.dtype, descending, on_processor)
    counter:launch(counting:fill_device(counter, 0, keys, totals), keys, totals)
  end

  local spare_keys <close> = mw.empty(keys.dtype, #keys)
  local spare_values <close> = values and mw.empty(values.dtype, #values)
  local from, to = {keys, values}, {spare_keys, spare_values}
  for pass = 0, passes - 1 do
    local posts = states[pass]:slice(0, posted):reshape(config.grid - 1, DIGITS)
    kernel:launch(config, pass, totals:slice(rows * pass * DIGITS, rows * DIGITS),
      states[pass]:slice(posted), posts, from[1], to[1], from[2], to[2])
    from, to = to, from
  end
  if passes % 2 == 1 then
    keys:copy(spare_keys)
    if values and spare_values then values:copy(spare_values) end
  end
end

return radix
