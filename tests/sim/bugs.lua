-- Each function makes a kernel with one mistake if `bug` is true, and none otherwise. The comments
-- "here" and "other" mark the lines that the finding must give. See findings.buffers.
local mw = require "moonwarp"

local thread, block, id = mw.thread_idx_x, mw.block_idx_x, mw.global_x
local bugs = {}

local function acquire(lock)
  while mw.atomic_cas(lock, 0, 0, 1) ~= 0 do end
  mw.thread_fence()
end

function bugs.missing_guard(bug)
  return function(_, out)
    if bug or id() < #out then out[id()] = 1 end -- here
  end
end

function bugs.counts_from_one(bug)
  return function(input, out)
    local sum = 0
    for i = bug and 1 or 0, bug and #input or #input - 1 do
      sum = sum + input[i] -- here
    end
    out[thread()] = sum
  end
end

function bugs.shared_overrun(bug)
  return function(_, out)
    local cells = mw.shared("i32", bug and 32 or 64)
    cells[thread()] = thread() -- here
    mw.sync_threads()
    out[thread()] = cells[thread() // 2]
  end
end

function bugs.swapped_axes(bug)
  return function(_, out)
    local image, x, y = out:reshape(8, 32), thread() % 32, thread() // 32
    image[bug and x or y][bug and y or x] = 1 -- here
  end
end

function bugs.slice_overrun(bug)
  return function(input, out)
    local part = input:slice(bug and 200 or 192, 64) -- here
    out[thread()] = part[thread()]
  end
end

function bugs.unchecked_neighbour(bug)
  return function(input, out)
    if bug or thread() > 0 then out[thread()] = input[thread() - 1] end -- here
  end
end

function bugs.unchecked_dynamic(bug)
  return function(_, out)
    local cells = mw.dynamic_shared("i32")
    if bug or thread() < #cells then cells[thread()] = thread() end -- here
    mw.sync_threads()
    out[thread()] = cells[thread() % #cells]
  end
end

function bugs.unchecked_array(bug)
  return function(input, out)
    local own = mw.array("i32", 8)
    for i = 0, 7 do own[i] = input[i] end
    out[thread()] = own[thread() % (bug and 9 or 8)] -- here
  end
end

function bugs.vector_offset(bug)
  return function(input, out)
    local a, b, c, d = mw.load_vector(input, 4 * thread() + (bug and 1 or 0)) -- here
    out[thread()] = a + b + c + d
  end
end

function bugs.unchecked_vector(bug)
  return function(_, out)
    mw.store_vector(out, 4 * thread() + (bug and 2 or 4), 1, 2, 3, 4) -- here
  end
end

function bugs.reverse(bug)
  return function(input, out)
    local cells, t = mw.shared("i32", 64), thread()
    cells[t] = input[t] -- other
    if not bug then mw.sync_threads() end
    out[t] = cells[63 - t] -- here
  end
end

function bugs.transpose(bug)
  return function(input, out)
    local tile, x, y = mw.shared("f32", 8, 9), thread() % 8, thread() // 8
    tile[y][x] = input[thread()] -- other
    if not bug then mw.sync_threads() end
    out[thread()] = mw.i32(tile[x][y]) -- here
  end
end

function bugs.tree_sum(bug)
  return function(input, out)
    local partial, t = mw.shared("i32", 64), thread()
    partial[t] = input[t]
    mw.sync_threads()
    local half = mw.block_dim_x() // 2
    while half > 0 do
      if t < half then partial[t] = partial[t] + partial[t + half] end -- here, other
      if half > 16 or not bug then mw.sync_threads() end
      half = half // 2
    end
    if t == 0 then out[0] = partial[0] end
  end
end

function bugs.scan_in_place(bug)
  return function(input, out)
    local sums, t = mw.shared("i32", 64), thread()
    sums[t] = input[t]
    for level = 0, input[5] do
      mw.sync_threads()
      local before = t >= 1 << level and sums[t - (1 << level)] or 0 -- here
      if not bug then mw.sync_threads() end
      sums[t] = sums[t] + before -- other
    end
    out[t] = sums[t]
  end
end

function bugs.lost_update(bug)
  return function(input, out)
    local bin = input[thread()] % 4
    if bug then out[bin] = out[bin] + 1 else mw.atomic_add(out, bin, 1) end -- here, other
  end
end

function bugs.forgot_the_block(bug)
  return function(_, out)
    out[bug and thread() or id()] = id() + 1 -- here, other
  end
end

function bugs.race_in_helper(bug)
  local function put(buffer, i, value)
    buffer[i] = value -- here, other
  end
  return function(_, out)
    put(out, bug and thread() // 2 or thread(), thread())
  end
end

function bugs.stencil_in_place(bug)
  return function(_, out, empty)
    if thread() > 0 then return end
    local right = out[id() + 64] -- here
    local to = bug and out or empty
    to[id()] = right + 1 -- other
  end
end

function bugs.block_barrier_for_grid(bug)
  return function(input, out, empty)
    empty[id()] = input[id()] -- other
    if bug then mw.sync_threads() else mw.sync_grid() end
    out[id()] = empty[127 - id()] -- here
  end
end

function bugs.flag_without_fence(bug)
  return function(_, out, empty)
    if id() == 0 then
      empty[0] = 42 -- other
      if bug then mw.atomic_exch(out, 0, 1) else mw.atomic_store(out, 0, 1) end
    elseif id() == 64 then
      while mw.atomic_load(out, 0) == 0 do end
      out[1] = empty[0] -- here
    end
  end
end

function bugs.write_after_handing_on(bug)
  return function(_, out, empty)
    local late = bug and block() == 3
    while block() > 0 and mw.atomic_load(out, block() - 1) == 0 do end
    if not late then empty[block()] = 1 end
    local earlier = empty[block() > 50 and block() - 48 or 0] -- here
    mw.atomic_store(out, block(), late and 1 or earlier)
    if late then empty[block()] = 2 end -- other
  end
end

function bugs.two_locks(bug)
  return function(_, out)
    local lock = out:slice(bug and block() or 0, 1)
    acquire(lock)
    out[2] = id() -- here, other
    mw.thread_fence()
    mw.atomic_exch(lock, 0, 0)
  end
end

function bugs.plain_read_of_counter(bug)
  return function(_, out)
    local count = mw.shared("i32", 1)
    if thread() == 0 then count[0] = 0 end
    mw.sync_threads()
    mw.atomic_add(count, 0, 1) -- other
    if not bug then mw.sync_threads() end
    out[thread()] = count[0] -- here
  end
end

function bugs.warp_lockstep(bug)
  return function(input, out)
    local cells, t = mw.dynamic_shared("i64"), thread()
    cells[t] = input[t] -- other
    if not bug then mw.sync_warp() end
    out[t] = cells[t ~ 1] -- here
  end
end

function bugs.adds_to_empty(bug)
  return function(input, _, empty)
    if not bug then empty[thread()] = 0 end
    local old = empty[thread()] -- here
    empty[thread()] = old + input[thread()] -- other
  end
end

function bugs.halo_not_loaded(bug)
  return function(input, out)
    local cells, t = mw.shared("i32", 65), thread()
    cells[t] = input[t]
    if t == 0 and not bug then cells[64] = input[64] end
    mw.sync_threads()
    local right = cells[t + 1] -- here
    out[t] = right - cells[t] -- other
  end
end

function bugs.bins_not_cleared(bug)
  return function(input, out)
    local bins, t = mw.shared("u32", 4), thread()
    if t < (bug and 3 or 4) then bins[t] = 0 end
    mw.sync_threads()
    mw.atomic_add(bins, input[t] % 4, 1) -- here
    mw.sync_threads()
    if t < 4 then out[t] = bins[t] end -- other
  end
end

function bugs.array_gap(bug)
  return function(input, out)
    local own = mw.array("i32", 8)
    for i = 0, input[bug and 6 or 7] do own[i] = i end
    local value = own[thread() % 8] -- here
    if value > 3 then mw.atomic_add(out, 0, 1) end -- other
  end
end

function bugs.branch_on_unset(bug)
  return function(input, _, empty)
    local from = bug and empty or input
    if from[0] == 77 then print(thread()) end -- here, other
  end
end

function bugs.barrier_in_branch(bug)
  return function(_, out, empty)
    if thread() < 32 then
      out[thread()] = 1
      if bug then mw.sync_threads() end -- other
      empty[thread()] = 1
    end
    mw.sync_threads() -- here
    out[thread() + 64] = 2
  end
end

function bugs.barrier_in_strided_loop(bug)
  return function(input, out)
    for _ = bug and thread() or 0, input[99], 64 do
      mw.atomic_add(out, 0, 1)
      mw.sync_threads() -- other
    end
    mw.atomic_add(out, 1, 1)
    mw.sync_threads() -- here
  end
end

function bugs.block_sum_in_branch(bug)
  return function(input, out)
    local value = input[thread()]
    if not bug or thread() < 32 then value = mw.block_sum(value) end -- other
    out[thread()] = value
    mw.sync_threads() -- here
  end
end

function bugs.short_warp(bug)
  return function(input, out)
    local sum = input[thread()]
    for level = 4, 0, -1 do
      local more = mw.warp_shfl_down(sum, 1 << level) -- here
      if bug or thread() + (1 << level) < mw.block_dim_x() then sum = sum + more end
    end
    if thread() == 0 then out[0] = sum end -- other
  end
end

function bugs.lane_returned(bug)
  return function(input, out)
    if thread() >= 16 then return end
    local value = mw.warp_shfl(input[thread()], bug and 16 or 15) -- here
    out[thread()] = value -- other
  end
end

function bugs.mask_without_caller(bug)
  return function(input, out)
    out[thread()] = mw.warp_ballot(input[thread()] > 3, bug and 0xFFFF or 0xFFFFFFFF) -- here
  end
end

function bugs.flag_never_set(bug)
  return function(_, out)
    if id() == 64 and not bug then mw.atomic_store(out, 0, 1) end
    while mw.atomic_load(out, 0) == 0 do end -- here
  end
end

function bugs.returns_with_lock(bug)
  return function(input, out)
    while mw.atomic_cas(out, 0, 0, 1) ~= 0 do end -- here
    if bug and input[thread()] == 5 then return end
    mw.atomic_exch(out, 0, 0)
  end
end

function bugs.shuffle_in_branch(bug)
  return function(input, out)
    local value = input[thread()]
    if thread() < 16 then value = mw.warp_shfl_xor(value, 1, 32, bug and -1 or 0xFFFF) end -- here
    mw.sync_threads() -- other
    out[thread()] = value
  end
end

return bugs
