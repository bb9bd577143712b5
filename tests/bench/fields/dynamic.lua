-- Dynamic programming over two rows that change places.
local mw = require "moonwarp"
local sample = require "bench.sample"

local below = sample.below
local LONGEST = 32 -- letters in a word

-- Levenshtein's distance from each word of a list to one query.
local edit_distance = {
  name = "edit_distance",
  fn = function(words, lengths, query, distances)
    local w = mw.global_x()
    if w >= #words then return end
    local word, length = words[w], lengths[w]
    local above, row = mw.array("i32", LONGEST + 1), mw.array("i32", LONGEST + 1)
    for j = 0, length do above[j] = j end
    for i = 1, #query do
      row[0] = i
      for j = 1, length do
        local cost = query[i - 1] == word[j - 1] and 0 or 1
        row[j] = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + cost)
      end
      above, row = row, above
    end
    distances[w] = above[length]
  end,
  sizes = {quick = 10, sim = 250, cpu = 12000, gpu = 1 << 20},
  setup = function(n)
    local words = sample.computed("u8", n * LONGEST, function(i) return 97 + below(4, i, 1) end)
    local lengths = sample.integers(n, function(w) return LONGEST - below(24, w, 2) end)
    local query, distances = mw.from_bytes("u8", "abacbdcadbbcadca"), mw.zeros("i32", n)
    return {cover = n}, {words:reshape(n, LONGEST), lengths, query, distances}, distances
  end,
  extra = function(n) return n, 16 end,
}

local ITEMS, CAPACITY, ROOM = 40, 1000, 1024

-- The best value that fits, with a block for each knapsack.
local knapsack = {
  name = "knapsack",
  fn = function(weights, values, best, capacity)
    local before, after = mw.shared("i32", ROOM), mw.shared("i32", ROOM)
    local sack, t, threads = mw.block_idx_x(), mw.thread_idx_x(), mw.block_dim_x()
    for c = t, capacity, threads do before[c] = 0 end
    mw.sync_threads()
    for item = 0, weights:dim(1) - 1 do
      local weight, value = weights[sack][item], values[sack][item]
      for c = t, capacity, threads do
        local most = before[c]
        if c >= weight then most = math.max(most, before[c - weight] + value) end
        after[c] = most
      end
      mw.sync_threads()
      before, after = after, before
    end
    if t == 0 then best[sack] = before[capacity] end
  end,
  sizes = {quick = 1, sim = 2, cpu = 600, gpu = 16384},
  setup = function(n)
    local function amounts(seed)
      return sample.integers(n * ITEMS, function(i) return 1 + below(100, i, seed) end)
        :reshape(n, ITEMS)
    end
    local best = mw.zeros("i32", n)
    return {grid = n, block = 256}, {amounts(1), amounts(2), best, CAPACITY}, best
  end,
  extra = function(n) return n, ITEMS end,
}

return {edit_distance, knapsack}
