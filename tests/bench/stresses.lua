-- Kernels that are hard on the simulator's race checker, in the form of bench.kernels.
local mw = require "moonwarp"

local THREADS = 256
local stresses = {}

-- Every element is written once and then read by several threads, which fills its shadow.
local function smooth(dtype)
  return {
    fn = function(cells)
      local i, first = mw.global_x(), mw.block_idx_x() * THREADS
      cells[i] = i % 61
      mw.sync_threads()
      local sum = 0
      for step = 0, 2 do sum = sum + cells[first + (i + 85 * step) % THREADS] end
      mw.sync_threads()
      if i % 2 == 0 then cells[i] = sum end
    end,
    setup = function(n)
      local cells = mw.empty(dtype, n)
      return {cover = n, block = THREADS}, {cells}, cells
    end,
  }
end

stresses.smooth_words, stresses.smooth_bytes = smooth("i32"), smooth("u8")

-- Each block waits for the one before it, so its past holds every earlier block.
stresses.chain = {
  fn = function(ready, sums)
    local i, block = mw.global_x(), mw.block_idx_x()
    if mw.is_block_leader() and block > 0 then
      while mw.atomic_load(ready, block - 1) == 0 do end
    end
    mw.sync_threads()
    sums[i] = block > 0 and sums[i - THREADS] + sums[mw.thread_idx_x()] or 1
    mw.sync_threads()
    if mw.is_block_leader() then mw.atomic_store(ready, block, 1) end
  end,
  setup = function(n)
    local sums = mw.zeros("i32", n)
    return {cover = n, block = THREADS}, {mw.zeros("i32", n // THREADS), sums}, sums
  end,
}

-- The first lane of every warp takes one lock.
stresses.lock = {
  fn = function(lock, totals)
    if not mw.is_warp_leader() then return end
    while mw.atomic_cas(lock, 0, 0, 1) ~= 0 do end
    mw.thread_fence()
    totals[mw.warp_id()] = totals[mw.warp_id()] + 1
    mw.atomic_store(lock, 0, 0)
  end,
  setup = function(n)
    local totals = mw.zeros("i32", THREADS // 32)
    return {cover = 32 * n, block = THREADS}, {mw.zeros("i32", 1), totals}, totals
  end,
}

-- Values go round the grid, with a barrier of all its blocks at each step.
stresses.ring = {
  fn = function(cells)
    local i = mw.global_x()
    cells[i] = i
    for _ = 1, 3 do
      mw.sync_grid()
      local value = cells[(i + 1000) % #cells]
      mw.sync_grid()
      cells[i] = value
    end
  end,
  setup = function(n)
    local cells = mw.zeros("i32", n)
    return {cover = n, block = THREADS}, {cells}, cells
  end,
}

for name, kernel in pairs(stresses) do kernel.name, kernel.sizes = name, {quick = 2 * THREADS} end

return stresses
