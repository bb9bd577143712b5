-- K.matmul: the matrix product, tiled in registers, or by cuBLAS where that is faster.
local mw = require "moonwarp"
local host = require "moonwarp.kernels.host"

local matmul = {}

local THREADS, DEPTH = 256, 8
local REGISTERS = 128 -- so that a multiprocessor holds two blocks

-- A block makes a square of the product, going along the inner axis DEPTH at a time. While it
-- multiplies one pair of strips from shared memory, the next pair is on its way from global memory.
-- Each thread keeps 8 x 8 sums in registers (4 x 4 of a 64-bit type), so four 16-byte loads feed 64
-- multiply-adds. `vectors` says that global memory can be read in 16 bytes too.
local gpu_kernel_for = host.memoize(function(dtype, vectors)
  local work = host.types[dtype].work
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
  local function aligned(m) return m:reshape(#m, m:dim(1) // width * width) end

  return mw.kernel(function(out, a, b)
    out, a, b = aligned(out), aligned(a), aligned(b)
    -- The strips of `a` are transposed, and padded so that storing a column meets no bank twice.
    local a_strips = mw.shared(work, 2, DEPTH, side + pack)
    local b_strips = mw.shared(work, 2, DEPTH, side)
    local a_next, b_next = mw.array(work, rounds * width), mw.array(work, rounds * width)
    local sums = mw.array(work, own * own)
    for i = mw.unroll(0), #sums - 1 do sums[i] = 0 end

    local across = host.pieces(out:dim(1), side)
    local top, left = mw.block_idx_x() // across * side, mw.block_idx_x() % across * side
    -- A warp is 4 x 8 threads, which needs fewer distinct loads than 2 x 16.
    local warp, lane = mw.thread_idx_x() // 32, mw.thread_idx_x() % 32
    local y, x = (warp // 2 * 4 + lane // 8) * pack, (warp % 2 * 8 + lane % 8) * pack

    local function fetch_strips(step)
      fetch(a, top, step * DEPTH, DEPTH, a_next)
      fetch(b, step * DEPTH, left, side, b_next)
    end

    fetch_strips(0)
    for step = 0, host.pieces(#b, DEPTH) - 1 do
      local a_strip, b_strip = a_strips[step % 2], b_strips[step % 2]
      each_run(DEPTH, function(slot, row, k)
        for e = mw.unroll(0), width - 1 do a_strip[k + e][row] = a_next[slot + e] end
      end)
      each_run(side, function(slot, k, column) put(b_strip[k], column, b_next, slot) end)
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
  end, {name = "K.matmul", max_registers = REGISTERS}), side
end)

-- On a processor, a block's threads become the lanes of vectors and the cache does the staging.
-- Each thread makes ROWS sums of one column, taking STEP terms of each at a time.
local ROWS, STEP, COLUMNS = 4, 4, 128

local processor_kernel_for = host.memoize(function(dtype)
  local cast = mw[host.types[dtype].work]

  return mw.kernel(function(out, a, b)
    local down = host.pieces(#out, ROWS)
    local top = mw.block_idx_x() % down * ROWS
    local x = mw.block_idx_x() // down * COLUMNS + mw.thread_idx_x()
    if x >= out:dim(1) then return end
    local rows, sums = {}, {}
    for i = mw.unroll(1), ROWS do rows[i], sums[i] = a[mw.min(top + i, #out) - 1], cast(0) end

    local function add_terms(k)
      local factor = b[k][x]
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

---Multiplies matrices that fit and are not empty, with the library's own kernels.
---@param out moonwarp.Buffer
---@param a moonwarp.Buffer
---@param b moonwarp.Buffer
function matmul.in_lua(out, a, b)
  local rows, columns = out:dim(0), out:dim(1)
  if host.on_processor() then
    local grid = host.pieces(rows, ROWS) * host.pieces(columns, COLUMNS)
    processor_kernel_for(a.dtype):launch({grid = grid, block = COLUMNS}, out, a, b)
  else
    local size = host.types[a.dtype].size
    local vectors = size >= 4 and (#b * size) % 16 == 0 and (columns * size) % 16 == 0
    local kernel, side = gpu_kernel_for(a.dtype, vectors)
    local grid = host.pieces(rows, side) * host.pieces(columns, side)
    kernel:launch({grid = grid, block = THREADS}, out, a, b)
  end
end

-- The steps along the inner axis that a multiprocessor must have to take, in the kernel above, for
-- cuBLAS to be worth its 600 MB. It has tensor cores for the 16-bit types, so it gains sooner.
local CUBLAS_STEPS = {f32 = 2048, f16 = 512, bf16 = 512}
local CUBLAS_MULTIPLICATIONS, SQUARE = 256 ^ 3, 128

---The answer depends on the shapes and the GPU alone, so equal calls round alike.
---@param a moonwarp.Buffer
---@param b moonwarp.Buffer
---@return boolean
local function is_worth_cublas(a, b)
  local rows, inner, columns, least = #a, #b, b:dim(1), CUBLAS_STEPS[a.dtype]
  if not least or 1.0 * rows * inner * columns < CUBLAS_MULTIPLICATIONS then return false end
  local squares = host.pieces(rows, SQUARE) * host.pieces(columns, SQUARE)
  return host.pieces(squares, mw.device().multiprocessors) * inner >= least
end

---@param a moonwarp.Buffer
---@param b moonwarp.Buffer
---@return moonwarp.Buffer
function matmul.matmul(a, b, ...)
  host.refuse_extra("out = K.matmul(a, b)", 2, ...)
  host.elements("matmul", 1, a)
  host.elements("matmul", 2, b)
  local misfit = (#a.shape ~= 2 or #b.shape ~= 2) and "each needs two axes"
    or a.dtype ~= b.dtype and "their types differ"
    or a:dim(1) ~= #b and ("%d columns do not fit %d rows"):format(a:dim(1), #b)
  if misfit then host.fail("cannot multiply %s by %s: %s", host.spell(a), host.spell(b), misfit) end
  if #a == 0 or #b == 0 or b:dim(1) == 0 then return mw.zeros(a.dtype, #a, b:dim(1)) end
  local out = mw.empty(a.dtype, #a, b:dim(1))
  if not (is_worth_cublas(a, b) and mw.cublas_matmul(out, a, b)) then matmul.in_lua(out, a, b) end
  return out
end

return matmul
