-- K.transpose: a block reads a square by rows into shared memory and writes its columns out as
-- rows, so both the loads and the stores are coalesced.
local mw = require "moonwarp"
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local host = require "moonwarp.kernels.host"
local Options = require "moonwarp.kernels.options"

local SIDE = 64

local kernel_for = host.memoize(function(dtype, on_processor)
  local block = mw.block(SIDE, 4)
  -- A word of padding puts the elements of a column in different banks.
  local pitch = SIDE + host.pieces(4, host.types[dtype].size)

  -- Calls `move(y, x)` for the thread's places in a square, as far as the matrix goes.
  local function each_place(rows, columns, move)
    local x, y = mw.thread_idx_x(), mw.thread_idx_y()
    if not on_processor and rows >= SIDE and columns >= SIDE then
      for step = mw.unroll(0), SIDE - 1, block.y do move(y + step, x) end
    elseif x < columns then
      for row = y, mw.min(rows, SIDE) - 1, block.y do move(row, x) end
    end
  end

  return mw.kernel(function(m, out)
    local square = mw.shared(dtype, SIDE, pitch)
    -- The grid has one axis, as its others are too short for a long matrix.
    local across = host.pieces(m:dim(1), SIDE)
    local top, left = mw.block_idx_x() // across * SIDE, mw.block_idx_x() % across * SIDE
    local rows, columns = #m - top, m:dim(1) - left
    each_place(rows, columns, function(y, x) square[y][x] = m[top + y][left + x] end)
    mw.sync_threads()
    each_place(columns, rows, function(y, x) out[left + y][top + x] = square[x][y] end)
  end, {name = "K.transpose"}), block
end)

---@param m moonwarp.Buffer
---@param options? {out?: moonwarp.Buffer}
---@return moonwarp.Buffer
return function(m, options, ...)
  host.refuse_extra("K.transpose(m [, options])", 2, ...)
  host.current("transpose", 1, m, host.ANY_TYPE)
  if #m.shape ~= 2 then host.refuse("transpose", 1, "buffer with two axes", m) end
  options = Options.check("transpose", 2, options, "out")
  local rows, columns = m:dim(0), m:dim(1)
  local out = Options.output("transpose", options.out, m.dtype, {columns, rows}, true)
  local is_plain = rows > 1 and columns > 1 and out.dtype == m.dtype
    and not host.is_compound(m.dtype) and host.types[m.dtype].plain
    and fusion.is_dense(m) and fusion.is_dense(out) and not host.overlap(m, out)
  if is_plain then
    local kernel, block = kernel_for(m.dtype, host.on_processor())
    kernel:launch({grid = host.pieces(rows, SIDE) * host.pieces(columns, SIDE), block = block},
      m, out)
  else
    out:copy(host.as(m:t(), out.dtype))
  end
  return options.out or out
end
