-- Kernels as users write them, which between them reach every pass of the optimiser: see names.lua.
-- Each is a function and example arguments.
local mw = require "moonwarp"

local function floats(...) return mw.zeros("f32", ...) end
local function ints(...) return mw.zeros("i32", ...) end
local function bytes(...) return mw.zeros("u8", ...) end

local function shifted(a, out, d)
  local i = mw.global_x()
  if i < #out and i + d >= 0 and i + d < #a then out[i] = a[i + d] end
end

local WEIGHTS = {0.25, 0.5, 0.25}

return {
  forward = {shifted, floats(8), floats(8), 1},
  backward = {shifted, floats(8), floats(8), -1},
  far = {shifted, floats(8), floats(8), 1 << 40},
  lerp = {function(a, b, out, t)
    local i = mw.global_x()
    if i < #out then out[i] = (1 - t) * a[i] + t * b[i] end
  end, floats(8), floats(8), floats(8), 0.3},
  flat = {function(a, out, w, h, b)
    local x, y = mw.global_x(), mw.global_y()
    if x < 1 or x >= w - 1 or y >= h then return end
    local i = (b * h + y) * w + x
    out[i] = a[i - 1] + a[i] + a[i + 1]
  end, floats(8), floats(8), 2, 2, 1},
  blur = {function(a, out)
    local x, y = mw.global_x(), mw.global_y()
    if y >= #out or x >= out:dim(1) then return end
    local sum = 0
    for d = -1, 1 do
      sum = sum + WEIGHTS[d + 2] * a[math.min(math.max(y + d, 0), #a - 1)][(x + d) % a:dim(1)]
    end
    out[y][x] = sum
  end, floats(4, 4), floats(4, 4)},
  channels = {function(a, out)
    local x, y = mw.global_x(), mw.global_y()
    if y >= #out or x >= out:dim(1) then return end
    for c = 0, 2 do out[y][x][c] = mw.u8(a[y][x][c] * mw.f32(1.2)) end
  end, bytes(2, 2, 3), bytes(2, 2, 3)},
  sparse = {function(start, column, value, x, y)
    local row = mw.global_x()
    if row >= #y then return end
    local sum = 0
    for j = start[row], start[row + 1] - 1 do sum = sum + value[j] * x[column[j]] end
    for j = start[row], start[row + 1] do sum = sum + x[column[j] - 1] end
    y[row] = sum
  end, ints(8), ints(8), floats(8), floats(8), floats(8)},
  scatter = {function(start, to, out, count)
    local i = mw.global_x()
    if i >= #start - 1 then return end
    for j = start[i], start[i + 1] - 1 do out[to[j]] = 2 * out[j] end
    for j = start[i], start[i + 1] - 1 do
      if out[j] > 0 then mw.atomic_add(count, 0, 1) end
    end
  end, ints(8), ints(8), floats(8), ints(1)},
  lookup = {function(x, t, out)
    local i = mw.global_x()
    if i >= #out then return end
    out[i] = t[math.floor(x[i])] + t[math.floor(x[i] * 2) % #t] + t[mw.i32(x[i]) % #t]
  end, floats(8), floats(8), floats(8)},
  histogram = {function(data, counts)
    local own, t = mw.shared("u32", 256), mw.thread_idx_x()
    for i = t, 255, mw.block_dim_x() do own[i] = 0 end
    mw.sync_threads()
    for i = mw.global_x(), #data - 1, mw.grid_dim_x() * mw.block_dim_x() do
      mw.atomic_add(own, data[i], 1)
    end
    mw.sync_threads()
    mw.atomic_add(counts, t >> 2, own[t & 255])
  end, bytes(8), mw.zeros("u32", 64)},
  swap = {function(out, n)
    local rows, t = mw.shared("f32", 2, 256), mw.thread_idx_x()
    local p, q = 0, 1
    for _ = 1, n do
      if t > 0 then rows[q][t] = rows[p][t - 1] end
      p, q = q, p
      mw.sync_threads()
    end
    out[t] = rows[p][t]
  end, floats(8), 4},
  halve = {function(x, out)
    local part, t = mw.shared("f32", 256), mw.thread_idx_x()
    part[t] = x[mw.global_x()]
    local step = mw.block_dim_x() // 2
    while step > 0 do
      mw.sync_threads()
      if t < step then part[t] = part[t] + part[t + step] end
      step = step // 2
    end
    if t == 0 then out[mw.block_idx_x()] = part[0] end
  end, floats(8), floats(8)},
  search = {function(sorted, keys, out)
    local i = mw.global_x()
    if i >= #keys then return end
    local low, high = 0, #sorted
    while low < high do
      local middle = (low + high) // 2
      if sorted[middle] < keys[i] then low = middle + 1 else high = middle end
    end
    out[i] = low
  end, floats(8), floats(8), ints(8)},
  hash = {function(keys, slots)
    local i = mw.global_x()
    if i >= #keys then return end
    local h = keys[i] * 2654435761 & 0xffffffff
    h = (h ~ h >> 15) % #slots
    while mw.atomic_cas(slots, h, 0, keys[i]) ~= 0 do h = (h + 1) & (#slots - 1) end
  end, mw.zeros("u32", 8), mw.zeros("u32", 8)},
  norm = {function(x, out, epsilon)
    local row, lane, n = mw.global_x() // 32, mw.lane_id(), x:dim(1)
    local sum = 0
    for j = lane, n - 1, 32 do sum = sum + x[row][j] ^ 2 end
    local scale = 1 / math.sqrt(mw.warp_sum(sum) / n + epsilon)
    for j = lane, n - 1, 32 do out[row][j] = mw.tanh(x[row][j] * scale) + math.exp(x[row][j]) end
  end, mw.zeros("f16", 2, 4), mw.zeros("f16", 2, 4), 1e-5},
  product = {function(a, b, c, m, n, k)
    local i = mw.global_x()
    local row, column, sum = i // n, i % n, 0
    if row >= m then return end
    for j = 0, k - 1 do sum = sum + a[row * k + j] * b[j * n + column] end
    c[i] = math.max(sum, 0)
  end, floats(8), floats(8), floats(8), 2, 2, 2},
  whole = {function(a, b, out)
    local i = mw.global_x()
    if i >= #out then return end
    out[i] = math.max(a[i] + b[i], 0) + a[i] % b[i] + math.abs(a[i] - b[i]) // 3
    out[i] = mw.block_sum(a[i]) + (a[i] < b[i] and math.sin(a[i]) > math.cos(b[i]) and 1 or 0)
  end, ints(8), ints(8), ints(8)},
}
