-- The kernels of K.matmul that need no tensor cores. Each takes matrices, or batches of them with
-- one shape, whose elements it converts to `work` as it loads them.
local mw = require "moonwarp"
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local each = require "moonwarp.kernels.each"
local host = require "moonwarp.kernels.host"
local Inputs = require "moonwarp.array.inputs"

local product = {}

-- The matrices that the `n`th of a batch is made from, in a kernel.
local function pick(n, out, a, b)
  local at = Inputs.unravel(out, #out.shape - 2, n)
  return out:slice(at), a:slice(at), b:slice(at)
end

-- The block's matrices, and its number among the `blocks(matrix)` that make one of them.
local function share(out, a, b, blocks)
  local rank, block = #out.shape, mw.block_idx_x()
  if rank == 2 then return out, a, b, block end
  local count = blocks(out:dim(rank - 2), out:dim(rank - 1))
  out, a, b = pick(block // count, out, a, b)
  return out, a, b, block % count
end

local THREADS, DEPTH = 256, 8
local REGISTERS = 128 -- so that a multiprocessor holds two blocks

-- A block makes a square of the product, going along the inner axis DEPTH at a time. While it
-- multiplies one pair of strips from shared memory, the next pair is on its way from global memory.
-- Each thread keeps 8 x 8 sums in registers (4 x 4 of a 64-bit type), so four 16-byte loads feed 64
-- multiply-adds. `vectors` says that global memory can be read in 16 bytes too. A factor that is
-- `turned` is given as its transpose, so that it is read along its own rows.
local gpu_kernel_for = host.memoize(function(work, vectors, a_is_turned, b_is_turned)
  local pack = 16 // host.types[work].size
  local side, own, width = 32 * pack, 2 * pack, vectors and pack or 1
  local rounds = side * DEPTH // (THREADS * width)

  -- Calls `visit(slot, y, x)` for each run of `width` elements that the thread moves, in a strip
  -- with that many columns.
  local function each_run(columns, visit)
    for round = mw.unroll(0), rounds - 1 do
      local first = (round * THREADS + mw.thread_idx_x()) * width
      visit(round * width, first // columns, first % columns)
    end
  end

  local function fetch(m, top, left, columns, slots)
    each_run(columns, function(slot, y, x)
      if top + y >= #m or left + x + width > m:dim(1) then
        for e = mw.unroll(0), width - 1 do slots[slot + e] = 0 end
      else
        local row = m[top + y]
        local run = vectors and {mw.load_vector(row, left + x)} or {row[left + x]}
        for e = mw.unroll(0), width - 1 do slots[slot + e] = run[e + 1] end
      end
    end)
  end

  local function put(row, x, slots, first)
    local run = {}
    for e = mw.unroll(1), width do run[e] = slots[first + e - 1] end
    if vectors then mw.store_vector(row, x, table.unpack(run)) else row[x] = run[1] end
  end

  -- A thread's rows are two runs, half a square apart, and so are its columns. That keeps a warp's
  -- vectors side by side, free of bank conflicts.
  local function offset(i) return i // pack * (side // 2) + i % pack end

  local function read_runs(row, first)
    local values = {mw.load_vector(row, first)}
    local second = {mw.load_vector(row:slice(side // 2), first)}
    for e = mw.unroll(1), pack do values[pack + e] = second[e] end
    return values
  end

  -- The same matrix, in terms that show the compiler that each row is aligned.
  local function aligned(m) return vectors and m:reshape(#m, m:dim(1) // width * width) or m end

  local function count_blocks(rows, columns)
    return host.pieces(rows, side) * host.pieces(columns, side)
  end

  -- A strip has a row for each step of the inner axis. A matrix whose own rows go along that axis
  -- is transposed on its way in, and padding keeps a column's stores in different banks.
  local function factor(m, goes_along)
    local strips = mw.shared(work, 2, DEPTH, goes_along and side + pack or side)
    local next = mw.array(work, rounds * width)
    local function fetch_strip(step, first)
      if goes_along then return fetch(m, first, step * DEPTH, DEPTH, next) end
      fetch(m, step * DEPTH, first, side, next)
    end
    local function stage(strip)
      if not goes_along then
        return each_run(side, function(slot, k, column) put(strip[k], column, next, slot) end)
      end
      each_run(DEPTH, function(slot, row, k)
        for e = mw.unroll(0), width - 1 do strip[k + e][row] = next[slot + e] end
      end)
    end
    return strips, fetch_strip, stage
  end

  return mw.kernel(function(outs, lefts, rights)
    local out, a, b, block = share(outs, lefts, rights, count_blocks)
    out, a, b = aligned(out), aligned(a), aligned(b)
    local a_strips, fetch_a, stage_a = factor(a, not a_is_turned)
    local b_strips, fetch_b, stage_b = factor(b, b_is_turned)
    local sums = mw.array(work, own * own)
    for i = mw.unroll(0), #sums - 1 do sums[i] = 0 end

    local across = host.pieces(out:dim(1), side)
    local top, left = block // across * side, block % across * side
    -- A warp is 4 x 8 threads, which needs fewer distinct loads than 2 x 16.
    local warp, lane = mw.thread_idx_x() // 32, mw.thread_idx_x() % 32
    local y, x = (warp // 2 * 4 + lane // 8) * pack, (warp % 2 * 8 + lane % 8) * pack

    local function fetch_strips(step)
      fetch_a(step, top)
      fetch_b(step, left)
    end

    fetch_strips(0)
    for step = 0, host.pieces(b:dim(b_is_turned and 1 or 0), DEPTH) - 1 do
      local a_strip, b_strip = a_strips[step % 2], b_strips[step % 2]
      stage_a(a_strip)
      stage_b(b_strip)
      fetch_strips(step + 1)
      -- One barrier is enough: a thread that runs ahead writes to the other pair of strips.
      mw.sync_threads()
      for k = mw.unroll(0), DEPTH - 1 do
        local column, row = read_runs(a_strip[k], y), read_runs(b_strip[k], x)
        for i = mw.unroll(0), own * own - 1 do
          sums[i] = sums[i] + column[i // own + 1] * row[i % own + 1]
        end
      end
    end

    for i = mw.unroll(0), own - 1 do
      if top + y + offset(i) < #out then
        local row = out[top + y + offset(i)]
        for j = mw.unroll(0), own - 1, width do
          local at = left + x + offset(j)
          if at + width <= #row then put(row, at, sums, i * own + j) end
        end
      end
    end
  end, {name = "K.matmul", max_registers = REGISTERS}), count_blocks
end)

-- On a processor, a block's threads become the lanes of vectors and the cache does the staging.
-- Each thread makes ROWS sums of one column, taking STEP terms of each at a time.
local ROWS, STEP, COLUMNS = 4, 4, 128

local function count_strips(rows, columns)
  return host.pieces(rows, ROWS) * host.pieces(columns, COLUMNS)
end

local processor_kernel_for = host.memoize(function(work)
  local cast = mw[work]

  return mw.kernel(function(outs, lefts, rights)
    local out, a, b, block = share(outs, lefts, rights, count_strips)
    local down = host.pieces(#out, ROWS)
    local top = block % down * ROWS
    local x = block // down * COLUMNS + mw.thread_idx_x()
    if x >= out:dim(1) then return end
    local rows, sums = {}, {}
    for i = mw.unroll(1), ROWS do rows[i], sums[i] = a[mw.min(top + i, #out) - 1], cast(0) end

    local function add_terms(k)
      local factor = b[k][x]
      if work == "f64" then factor = cast(factor) end
      for i = mw.unroll(1), ROWS do sums[i] = cast(sums[i] + rows[i][k] * factor) end
    end
    for k = 0, #b - STEP, STEP do
      for next = mw.unroll(0), STEP - 1 do add_terms(k + next) end
    end
    for k = #b - #b % STEP, #b - 1 do add_terms(k) end
    for i = mw.unroll(1), ROWS do
      if top + i <= #out then out[top + i - 1][x] = sums[i] end
    end
  end, {name = "K.matmul"})
end)

-- Small matrices would leave most of either kernel's block idle. Here a thread makes one sum.
local small_kernel_for = host.memoize(function(work)
  local cast = mw[work]

  return each({name = "K.matmul: small"}, function(row, x, outs, lefts, rights)
    local rows = outs:dim(#outs.shape - 2)
    local out, a, b = pick(row // rows, outs, lefts, rights)
    local y, sum = row % rows, cast(0)
    for k = 0, #b - 1 do sum = cast(sum + a[y][k] * cast(b[k][x])) end
    out[y][x] = sum
  end)
end)

local LARGEST_SMALL = {gpu = 32 * 32, processor = 8 * 8} -- elements in each result of a batch

---Whether a result is a batch of matrices that would each leave most of a block idle.
---@param out moonwarp.Buffer
---@return boolean
function product.is_small(out)
  local rank, largest = #out.shape, LARGEST_SMALL[host.on_processor() and "processor" or "gpu"]
  return rank > 2 and out:dim(rank - 2) * out:dim(rank - 1) <= largest
end

-- Whether neighbouring elements of a row, or with `back` 1 of a column, are neighbours in memory.
local function is_dense_along(m, back)
  local axis = #m.shape - back
  return m.strides[axis] == host.types[m.dtype].size or m.shape[axis] == 1
end

local function takes_vectors(m, work)
  local size = host.types[m.dtype].size
  return size == host.types[work].size and fusion.is_dense(m)
    and m:dim(#m.shape - 1) * size % 16 == 0
end

local function launch_on_gpu(out, a, b, work, batch)
  local a_is_turned = not is_dense_along(a, 0) and is_dense_along(a, 1)
  local b_is_turned = not is_dense_along(b, 0) and is_dense_along(b, 1)
  a, b = a_is_turned and a:t() or a, b_is_turned and b:t() or b
  local vectors = takes_vectors(out, work) and takes_vectors(a, work) and takes_vectors(b, work)
  local kernel, count_blocks = gpu_kernel_for(work, vectors, a_is_turned, b_is_turned)
  local grid = batch * count_blocks(table.unpack(out.shape, #out.shape - 1))
  kernel:launch({grid = grid, block = THREADS}, out, a, b)
end

---The type in which the products are added, given the result and a factor.
---@param out moonwarp.Buffer
---@param a moonwarp.Buffer
---@return moonwarp.Type
function product.work(out, a)
  return host.types[host.types[out.dtype].size >= 8 and out.dtype or a.dtype].work
end

---Multiplies real matrices that fit and are not empty, with the library's own kernels. The factors
---have one type, of the kind that `out` has, and their batches broadcast to that of `out`.
---@param out moonwarp.Buffer
---@param a moonwarp.Buffer
---@param b moonwarp.Buffer
function product.multiply(out, a, b)
  local shape, on_processor = out.shape, host.on_processor()
  local rank, count = #shape, host.count(shape)
  local rows, inner, columns = shape[rank - 1], b:dim(#b.shape - 2), shape[rank]
  local work, is_small = product.work(out, a), product.is_small(out)
  -- A processor's vectors go along the rows of `b`, and a copy costs far less than the product.
  if on_processor and not is_small and not is_dense_along(b, 0) then b = b:contiguous() end
  if rank > 2 then
    shape[rank - 1], shape[rank] = rows, inner
    a = a:expand(shape)
    shape[rank - 1], shape[rank] = inner, columns
    b = b:expand(shape)
  end
  local batch = count // (rows * columns)
  if is_small then
    small_kernel_for(work)(batch * rows, columns, out, a, b)
  elseif on_processor then
    local config = {grid = batch * count_strips(rows, columns), block = COLUMNS}
    processor_kernel_for(work):launch(config, out, a, b)
  else
    launch_on_gpu(out, a, b, work, batch)
  end
end

return product
