-- Kernels as users write them, of which no check and no 64-bit arithmetic should be left. That the
-- proofs are right is for passes_test.c to show.
local mw = require "moonwarp"

local min, max = math.min, math.max

local function floats(...) return mw.zeros("f32", ...) end
local function ints(...) return mw.zeros("i32", ...) end
local function bytes(...) return mw.zeros("u8", ...) end

local function clamp(i, n)
  if i < 0 then return 0 elseif i >= n then return n - 1 end
  return i
end

local LINE, PLANE, BLOCK = {cover = 10}, {cover = {10, 10}}, {grid = 1, block = 256}

-- Each is a name, a function, and a launch.
local CASES = {
  {"neighbours in a flat volume", function(a, out, w, h, d)
    local x, y, z = mw.global_x(), mw.global_y(), mw.global_z()
    if x >= w or y >= h or z < 1 or z >= d - 1 then return end
    local i = (z * h + y) * w + x
    out[i] = a[i - w * h] + a[i + w * h]
  end, {cover = {10, 10, 10}}, floats(1000), floats(1000), 10, 10, 10},
  {"an index that is taken apart", function(a, out, channels, h, w)
    local i = mw.global_x()
    if i >= #a then return end
    local x, y, c, n = i % w, i // w % h, i // (w * h) % channels, i // (w * h * channels)
    out[((n * h + y) * w + x) * channels + c] = a[i]
  end, {cover = 210}, floats(210), floats(210), 3, 5, 7},
  {"a remainder by subtraction, with a test on the quotient alone", function(a, scale, w, h)
    local i = mw.global_x()
    local y = i // w
    if y < h then a[i] = scale[i - y * w] end
  end, {cover = 60}, floats(60), floats(10), 10, 6},
  {"neighbours of a flat index, tested by row and column", function(a, out, w, h)
    local i = mw.global_x()
    if i >= w * h then return end
    local x, y = i % w, i // w
    if x > 0 and y > 0 then out[i] = a[i - 1] + a[i - w] end
    if x < w - 1 then out[i] = a[i + 1] end
    if y < h - 1 then out[i] = a[i + w] end
  end, {cover = 100}, floats(100), floats(100), 10, 10},
  {"an edge that is tested for equality", function(a, out)
    local i = mw.index()
    if i ~= 0 and i ~= #a - 1 then out[i] = a[i - 1] + a[i + 1] end
  end, {over = 10}, floats(10), floats(10)},
  {"tiles that are found by rounding down", function(a, out)
    local i = mw.global_x()
    if i < #out then out[i] = a[i - i % 8 + 7] + a[(i & -2) + 1] end
  end, {cover = 16}, floats(16), floats(16)},
  {"a convolution", function(a, weights, out, channels, h, w, size)
    local x, y, filter, sum = mw.global_x(), mw.global_y(), mw.block_idx_z(), 0
    if x >= w or y >= h then return end
    for c = 0, channels - 1 do
      for k = 0, size * size - 1 do
        local u, v = x + k % size - size // 2, y + k // size - size // 2
        if u >= 0 and u < w and v >= 0 and v < h then
          sum = sum + a[(c * h + v) * w + u] * weights[(filter * channels + c) * size * size + k]
        end
      end
    end
    out[(filter * h + y) * w + x] = sum
  end, {grid = {1, 1, 4}, block = {16, 16}}, floats(300), floats(108), floats(400), 3, 10, 10, 3},
  {"a row length that is a difference", function(out, w, h, size)
    local x, y = mw.global_x(), mw.global_y()
    if x <= w - size and y <= h - size then out[y * (w - size + 1) + x] = 1 end
  end, PLANE, floats(64), 10, 10, 3},
  {"clamps", function(a, out, w, h, r)
    local x, y, sum = mw.global_x(), mw.global_y(), 0
    if x >= w or y >= h then return end
    for d = -r, r do sum = sum + a[clamp(y + d, h) * w + max(0, min(x + d, w - 1))] end
    out[y * w + x] = sum
  end, PLANE, floats(100), floats(100), 10, 10, 2},
  {"a mirrored edge", function(a, out, r)
    local i, sum = mw.global_x(), 0
    if i >= #out then return end
    for d = -r, r do
      local j = math.abs(i + d)
      sum = sum + a[j < #out and j or 2 * #out - 2 - j]
    end
    out[i] = sum
  end, LINE, floats(10), floats(10), 3},
  {"a negative argument", function(a, out, shift)
    local i = mw.global_x()
    if i < #out and i + shift >= 0 then out[i] = a[i + shift] end
  end, LINE, floats(10), floats(10), -1},
  {"a packed triangle", function(out, n)
    local j, i = mw.global_x(), mw.global_y()
    if i < n and j <= i then out[i * (i + 1) // 2 + j] = 1 end
  end, PLANE, floats(55), 10},
  {"a butterfly", function(a, stage)
    local t, half = mw.global_x(), 1 << stage
    local i = (t >> stage) * 2 * half + (t & half - 1)
    if t < #a // 2 then a[i], a[i + half] = a[i + half], a[i ~ half] end
  end, {cover = 32}, floats(64), 2},
  {"steps of four", function(a, n)
    for j = 0, n - 1, 4 do a[j] = a[j + 3] end
  end, LINE, floats(8), 8},
  {"a place within a thread's share", function(a, n)
    local own, t = mw.shared("f32", 4), mw.thread_idx_x()
    for j = t * n, (t + 1) * n - 1 do own[j - t * n] = a[j] end
  end, BLOCK, floats(1024), 4},
  {"rows that swap", function(n)
    local rows, t, from, to = mw.shared("f32", 2, 256), mw.thread_idx_x(), 0, 1
    for _ = 1, n do
      if t > 0 then rows[to][t] = rows[from][t - 1] end
      from, to = to, from
    end
  end, BLOCK, 4},
  {"a running index", function(a, w, h)
    local at = mw.global_x()
    if at >= w then return end
    for _ = 1, h do a[at], at = 1, at + w end
  end, LINE, floats(80), 10, 8},
  {"a count of what is kept", function(a, kept)
    local count = 0
    for j = 0, #a - 1 do
      if a[j] > 0 then kept[count], count = a[j], count + 1 end
    end
  end, LINE, floats(8), floats(8)},
  {"a sum of bytes", function(a, out, size)
    local sum = 0
    for y = 0, size - 1 do
      for x = 0, size - 1 do sum = sum + a[y][x] end
    end
    out[0] = sum // 49
  end, LINE, bytes(7, 7), bytes(1), 7},
  {"the best so far", function(costs, counts)
    local best = 0
    for k = 1, #costs - 1 do
      if costs[k] < costs[best] then best = k end
    end
    counts[best] = 1
  end, LINE, floats(5), ints(5)},
  {"probes under a mask", function(keys, slots)
    local at = keys[0] * 31 & #slots - 1
    while slots[at] ~= 0 do at = at + 1 & #slots - 1 end
    slots[at] = 1
  end, LINE, ints(1), ints(32)},
  {"probes that wrap by a test", function(keys, slots, size)
    local at = keys[0] % size
    while slots[at] ~= 0 do
      at = at + 1
      if at == size then at = 0 end
    end
  end, LINE, bytes(1), ints(32), 32},
  {"a search by halves", function(sorted, n)
    local low, high = 0, n - 1
    while low <= high do
      local middle = low + (high - low) // 2
      if sorted[middle] < 7 then low = middle + 1 else high = middle - 1 end
    end
    sorted[0] = low
  end, LINE, ints(20), 20},
  {"a walk from where a search ended", function(a, b)
    local g = mw.global_x()
    local low, high = 0, min(g, #a)
    while low < high do
      local middle = (low + high) // 2
      if a[middle] < 7 then low = middle + 1 else high = middle end
    end
    local j = g - low
    while j < #b and b[j] > 0 do j = j + 1 end
    a[0] = j
  end, LINE, ints(20), ints(9)},
  {"floors of floats that were compared with the sizes", function(picture, at)
    local x, y, z = at[0], at[1], at[2]
    if x >= 0 and y >= 0 and z > 0 and z < 9 and x < picture:dim(1) and y < #picture then
      picture[math.floor(y)][math.floor(x)] = z
    end
  end, LINE, floats(5, 7), floats(3)},
}

describe("range analysis leaves nothing slow in", function()
  for _, case in ipairs(CASES) do
    it(case[1], function()
      local code = mw.kernel(case[2]):source(table.unpack(case, 3)):match("__global__.*")
      assert.is_nil(code:find("mw_fault", 1, true), code)
      assert.is_nil(code:find("long long", 1, true), code)
    end)
  end
end)
