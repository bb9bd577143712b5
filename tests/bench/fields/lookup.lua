-- Hashing and searching.
local mw = require "moonwarp"
local sample = require "bench.sample"

local below = sample.below
local LOW = 0xffffffff

local function rotate(x, by) return (x << by | x >> 32 - by) & LOW end

-- The bucket of each 32-bit key, by MurmurHash3.
local murmur = {
  name = "murmur",
  fn = function(keys, bucket, seed, buckets)
    local i = mw.global_x()
    if i >= #keys then return end
    local k = rotate(keys[i] * 0xcc9e2d51 & LOW, 15) * 0x1b873593 & LOW
    local h = (rotate(seed ~ k, 13) * 5 + 0xe6546b64 & LOW) ~ 4
    h = (h ~ h >> 16) * 0x85ebca6b & LOW
    h = (h ~ h >> 13) * 0xc2b2ae35 & LOW
    bucket[i] = (h ~ h >> 16) % buckets
  end,
  sizes = {quick = 100, sim = 4000, cpu = 2000000, gpu = 1 << 26},
  setup = function(n)
    local keys, bucket = sample.random("u8", 1, 4 * n):reinterpret("u32"), mw.zeros("u32", n)
    return {cover = n}, {keys, bucket, 42, 1000003}, bucket
  end,
}

local GOLDEN, INVERSE = 0x9e3779b1, 0x0e8b2f51 -- whose product is 1 in 32 bits

-- The key in a slot of a table that is 60% full, or 0. It is made from its hash, whose high bits
-- name this slot or one of the full ones just before it.
local function key_in(slot, shift)
  local function is_full(at) return at >= 0 and below(10, at, 1) < 6 end
  if not is_full(slot) then return 0 end
  local moved = 0
  while is_full(slot - moved - 1) and below(2, slot, 2 + moved) == 0 do moved = moved + 1 end
  return ((slot - moved << shift) + moved + 1) * INVERSE & LOW
end

-- Looks keys up in a table with linear probing. A missing one gives -1.
local probe = {
  name = "probe",
  fn = function(keys, values, wanted, found, shift)
    local i = mw.global_x()
    if i >= #wanted then return end
    local key = wanted[i]
    local slot = mw.u32(key * GOLDEN) >> shift
    while keys[slot] ~= key do
      if keys[slot] == 0 then
        found[i] = -1
        return
      end
      slot = (slot + 1) & (#keys - 1)
    end
    found[i] = values[slot]
  end,
  sizes = {quick = 128, sim = 4096, cpu = 1 << 19, gpu = 1 << 23},
  setup = function(n)
    local shift = 32 - math.floor(math.log(n, 2))
    local keys = sample.computed("u32", n, function(slot) return key_in(slot, shift) end)
    local wanted = sample.computed("u32", n, function(i)
      local key = key_in(below(n, i, 0), shift)
      return key ~= 0 and key or 1 + below(1 << 30, i, 1)
    end)
    local values, found = sample.integers(n, function(slot) return slot end), mw.zeros("i32", n)
    return {cover = n}, {keys, values, wanted, found, shift}, found
  end,
  extra = function(n) return n, n end,
}

local PACKET = 100 -- bytes

-- The CRC-32 of each packet, a byte at a time from a table.
local crc = {
  name = "crc",
  fn = function(packets, remainders, sums)
    local i = mw.global_x()
    if i >= #packets then return end
    local packet, sum = packets[i], LOW
    for j = 0, #packet - 1 do sum = remainders[(sum ~ packet[j]) & 0xff] ~ (sum >> 8) end
    sums[i] = sum ~ LOW
  end,
  sizes = {quick = 20, sim = 500, cpu = 40000, gpu = 1 << 20},
  setup = function(n)
    local remainders = sample.computed("u32", 256, function(bits)
      for _ = 1, 8 do bits = bits >> 1 ~ (bits & 1) * 0xedb88320 end
      return bits
    end)
    local sums = mw.zeros("u32", n)
    return {cover = n}, {sample.random("u8", 1, n, PACKET), remainders, sums}, sums
  end,
  extra = function(n) return n, PACKET end,
}

-- The first place in a sorted array that holds each key, or more.
local search = {
  name = "search",
  fn = function(sorted, wanted, found)
    local i = mw.global_x()
    if i >= #found then return end
    local low, high, key = 0, #sorted, wanted[i]
    while low < high do
      local middle = (low + high) // 2
      if sorted[middle] < key then low = middle + 1 else high = middle end
    end
    found[i] = low
  end,
  sizes = {quick = 100, sim = 2048, cpu = 1 << 17, gpu = 1 << 22},
  setup = function(n)
    local sorted, found = sample.integers(n, function(i) return 2 * i end), mw.zeros("i32", n)
    local wanted = sample.integers(n, function(i) return i * 40503 % (2 * n) end)
    return {cover = n}, {sorted, wanted, found}, found
  end,
}

return {murmur, probe, crc, search}
