-- Each way in which the cpu device's threads pass data to each other, with its result checked.
-- order_spec.lua runs it. The argument "racy" runs a kernel that is wrong instead.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"

local BLOCKS, TURNS = 64, 40
local config = {grid = BLOCKS, block = 32}

-- Enough work that the pool's helpers take some of the blocks.
local function worked(n)
  local hash = n
  for turn = 1, 200 do hash = (hash * 31 + turn) & 0xffff end
  return hash
end

local TOTAL = 0
for b = 0, BLOCKS - 1 do TOTAL = TOTAL + worked(b) end

-- Each leaves that total in out[0]. Their plain accesses are what must be ordered.
local kernels = {}

function kernels.last_block(out, parts, flags)
  local b, t = mw.block_idx_x(), mw.thread_idx_x()
  if t == 5 then parts[b] = worked(b) end
  mw.sync_threads()
  if t > 0 then return end
  mw.thread_fence()
  if mw.atomic_add(flags, 0, 1) < BLOCKS - 1 then return end
  for other = 0, BLOCKS - 1 do out[0] = out[0] + parts[other] end
end

function kernels.chain(out, _, flags)
  local b = mw.block_idx_x()
  if mw.thread_idx_x() > 0 then return end
  local own = worked(b)
  while b > 0 and mw.atomic_load(flags, b - 1) == 0 do end
  out[0] = out[0] + own
  mw.atomic_store(flags, b, 1)
end

function kernels.lock(out, _, flags)
  if mw.thread_idx_x() > 0 then return end
  local own = worked(mw.block_idx_x())
  while mw.atomic_cas(flags, 0, 0, 1) ~= 0 do end
  out[0] = out[0] + own
  mw.thread_fence()
  mw.atomic_exch(flags, 0, 0)
end

-- A maximum is a loop round a compare-and-swap.
function kernels.chain_of_maxima(out, _, flags)
  local b = mw.block_idx_x()
  if mw.thread_idx_x() > 0 then return end
  local own = worked(b)
  while mw.atomic_max(flags, 0, 0) < b do end
  out[0] = out[0] + own
  mw.thread_fence()
  mw.atomic_max(flags, 0, b + 1)
end

function kernels.grid(out, parts, _)
  local b, leads = mw.block_idx_x(), mw.thread_idx_x() == 0
  if leads then parts[b] = worked(b) end
  local half = BLOCKS // 2
  while half > 0 do
    mw.sync_grid()
    if leads and b < half then parts[b] = parts[b] + parts[b + half] end
    half = half // 2
  end
  if leads and b == 0 then out[0] = parts[0] end
end

local function total_of(kernel)
  local out = mw.zeros("i64", 1)
  kernel:launch(config, out, mw.zeros("i64", BLOCKS), mw.zeros("i32", BLOCKS))
  return out[0]
end

if ... == "racy" then
  local racy = mw.kernel(function(out, _, _) out[0] = worked(out[0]) end)
  for _ = 1, 100 * TURNS do total_of(racy) end
  return
end

for name, fn in pairs(kernels) do
  local kernel = mw.kernel(fn)
  for _ = 1, TURNS do assert(total_of(kernel) == TOTAL, name) end
end

local count = 1 << 17
local keys = mw.zeros("i32", count)
mw.kernel(function(x) x[mw.global_x()] = mw.global_x() * 40503 % count end):launch({cover = count},
  keys)
K.sort(keys)
for i = 0, count - 1, 997 do assert(keys[i] == i, "sort") end

local ones = mw.zeros("f32", 160, 160):fill(1)
assert(K.matmul(ones, ones):bytes() == mw.zeros("f32", 160, 160):fill(160):bytes(), "product")
