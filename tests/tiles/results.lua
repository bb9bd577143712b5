-- Whole tile programs and their results, as cases for everywhere.lua.
local mw = require "moonwarp"
local matrices = require "tiles.matrices"

local cases = {}
local function case(description, fn) cases[#cases + 1] = {description, fn} end

case("gives a product with an epilogue, ragged at every edge", function()
  -- luacheck: push no max line length
  local gemm = mw.kernel(function(c, a, b)
    local i, j = mw.block_idx_y(), mw.block_idx_x()
    local sum = mw.tile("f32", 128, 128)                          -- zeros
    for x, y in mw.pipeline((#b + 63) // 64, function(k) return a:tile(128, 64, i, k), b:tile(64, 128, k, j) end) do
      sum:mma(x, y)
    end
    c:tile(128, 128, i, j):store(sum:map(function(v) return mw.max(v, 0) end))
  end)
  -- luacheck: pop
  local m, n = 130, 24
  local a, b, c = matrices.varied("bf16", m, 72), matrices.varied("bf16", 72, n, 1),
    mw.empty("f32", m, n)
  gemm:launch({grid = {(n + 127) // 128, (m + 127) // 128}}, c, a, b)
  local product = matrices.product(a, b)
  matrices.check(c, function(r, column) return math.max(product(r, column), 0) end)
end)

case("gives causal attention, with its running maximum and sum", function()
  local function add(a, b) return a + b end
  local attend = mw.kernel(function(out, q, k, v)
    local i = mw.block_idx_x()
    local query, sum = q:tile(64, 16, i, 0):load(), mw.tile("f32", 64, 16)
    local high, total = mw.tile("f32", 64, 1, -math.huge), mw.tile("f32", 64, 1)
    local function windows(j) return k:tile(32, 16, j, 0), v:tile(32, 16, j, 0), j end
    for keys, values, j in mw.pipeline(2 * i + 2, windows) do
      local scores = mw.tile("f32", 64, 32):mma(query, keys:t()):map_at(function(r, c, score)
        return j * 32 + c <= i * 64 + r and score / 4 or -math.huge
      end)
      local higher = mw.max(high, scores:rows(mw.max))
      local weights, decay = mw.exp(scores - higher), mw.exp(high - higher)
      high, total = higher, total * decay + weights:rows(add)
      sum = (sum * decay):mma(weights:astype("f16"), values)
    end
    out:tile(64, 16, i, 0):store(sum / total)
  end)
  local tokens = 75
  local q, k, v = matrices.varied("f16", tokens, 16), matrices.varied("f16", tokens, 16, 1),
    matrices.varied("f16", tokens, 16, 2)
  local out = mw.empty("f32", tokens, 16)
  attend:launch({grid = 2}, out, q, k, v)
  local score, values = matrices.product(q, k:t()), v:totable()
  matrices.check(out, function(r, c)
    local sum, total = 0, 0
    for j = 0, r do
      local weight = math.exp(score(r, j) / 4)
      sum, total = sum + weight * values[j + 1][c + 1], total + weight
    end
    return sum / total
  end, 2 * 2 ^ -11) -- each weight is rounded to f16, and no value is over 2
end)

case("follows a param that moves and resizes the views of a plan's kernel", function()
  local first, count = mw.param(0), mw.param(16)
  local a, b = matrices.varied("f16", 64, 96), matrices.varied("f16", 96, 8, 1)
  local c = mw.empty("f32", 64, 8)
  local kernel = mw.kernel(function()
    local sum = mw.tile("f32", 64, 8)
    local left, right = a:slice {{}, {0, count}}, b:slice(first, count)
    local function windows(k) return left:tile(64, 16, 0, k), right:tile(16, 8, k, 0) end
    for x, y in mw.pipeline(4, windows) do sum:mma(x, y) end
    c:tile(64, 8, 0, 0):store(sum)
  end)
  local plan = mw.plan(function() kernel:launch {grid = 1} end)
  for _, range in ipairs {{0, 16}, {3, 16}, {3, 61}, {95, 1}, {7, 0}, {0, 16}} do
    first:set(range[1])
    count:set(range[2])
    plan:run()
    matrices.check(c, range[2] == 0 and function() return 0 end or
      matrices.product(a:slice {{}, {0, range[2]}}, b:slice(range[1], range[2])))
  end
end)

case("orders a plan's steps by the buffers that they share, and no more", function()
  local multiply = matrices.multiplier(16, 8, 16)
  local a, b = matrices.varied("f32", 16, 16), matrices.varied("f32", 16, 8, 1)
  local one, other, last = mw.empty("f32", 16, 8), mw.empty("f32", 16, 8), mw.empty("f32", 16, 8)
  local plan = mw.plan(function()
    multiply:launch({grid = 1}, one, a, b)
    multiply:launch({grid = 1}, other, a, b)
    multiply:launch({grid = 1}, last, a, one)
  end)
  local edges = plan:edges()
  assert(#edges == 1 and edges[1][1] == 1 and edges[1][2] == 3, plan:dot())
  plan:run()
  matrices.check(other, matrices.product(a, b))
  matrices.check(last, matrices.product(a, other))
end)

case("keeps tiles apart from dynamic shared memory, and counts the block's threads", function()
  local kernel = mw.kernel(function(out, a, sizes)
    local own, thread = mw.dynamic_shared("i32"), mw.thread_idx_x()
    for n = thread, #own - 1, mw.block_dim_x() do own[n] = n end
    local sum = mw.tile("f32", 16, 16)
    for x in mw.pipeline(2, function(k) return a:tile(16, 16, k, 0) end) do sum = sum + x:t() end
    mw.sync_threads()
    out:tile(16, 16, 0, 0):store(sum:map_at(function(r, c, v) return v + own[r * 16 + c] end))
    mw.atomic_add(sizes, 0, 1)
    if thread == 0 then sizes[1], sizes[2] = mw.block_dim_x(), #own end
  end)
  local a, out, sizes = matrices.varied("f32", 32, 16), mw.empty("f32", 16, 16), mw.zeros("i32", 3)
  kernel:launch({grid = 1, block = 64, shared = 1024}, out, a, sizes)
  local list = a:totable()
  matrices.check(out, function(r, c)
    return list[c + 1][r + 1] + list[c + 17][r + 1] + r * 16 + c
  end)
  assert(table.concat(sizes:totable(), " ") == "64 64 256", tostring(sizes))
end)

case("fetches nothing early whose place an earlier turn decides", function()
  local kernel = mw.kernel(function(out, a, place)
    local sum, row = mw.tile("f32", 8, 8), 0
    local function next_window()
      row = row + 2
      return a:tile(8, 8, row - 2, 0)
    end
    for x in mw.pipeline(3, next_window) do sum = sum + x end
    local function placed(k) return a:tile(8, 8, place[0][0], 0), k end
    for x, k in mw.pipeline(3, placed, {stages = 2}) do
      sum = sum + 10 * x
      place:tile(1, 1, 0, 0):store(mw.tile("i32", 1, 1, 3 - 2 * k))
    end
    out:tile(8, 8, 0, 0):store(mw.lerp(0, mw.clamp(sum, -20, 20), 2))
  end)
  local a, out = matrices.varied("f32", 40, 8), mw.empty("f32", 8, 8)
  kernel:launch({grid = 1}, out, a, mw.zeros("i32", 1, 1))
  local list = a:totable()
  matrices.check(out, function(r, c)
    local function at(tile) return list[8 * tile + r + 1][c + 1] end
    return 2 * math.max(-20, math.min(at(0) + at(2) + at(4) + 10 * (at(0) + at(3) + at(1)), 20))
  end)
end)

case("calls a map's function once for each element of a vector, where that can be seen", function()
  local kernel = mw.kernel(function(totals, before, a)
    local sums = a:tile(20, 16, 0, 0):rows(function(x, y) return x + y end)
    local old = sums:map_at(function(r, _, sum) return mw.atomic_add(totals[r], 0, sum) end)
    before:tile(20, 16, 0, 0):store(old + mw.tile("f32", 1, 16))
  end)
  local a = matrices.varied("f32", 20, 16)
  local totals, before = mw.arange("f32", 20):reshape(20, 1), mw.empty("f32", 20, 16)
  kernel:launch({grid = 1}, totals, before, a)
  local sum = matrices.product(a, mw.ones("f32", 16, 1))
  matrices.check(totals, function(r) return r + sum(r, 0) end)
  matrices.check(before, function(r) return r end)
end)

case("takes a window that a turn leaves, and chooses among stages that lie differently", function()
  local kernel = mw.kernel(function(out, a, b)
    local sum, window = mw.tile("f32", 16, 16), a:tile(16, 16, 0, 0)
    local function windows(k) return window, b:t():tile(16, 16, 0, 0), k end
    for x, y, k in mw.pipeline(3, windows) do
      local chosen = k == 1 and y or x
      sum, window = (sum + chosen):mma(chosen, x), a:tile(16, 16, 2, 0)
    end
    out:tile(16, 16, 0, 0):store(sum)
  end)
  local a, b = matrices.varied("f16", 48, 16), matrices.varied("f16", 16, 16, 1)
  local out, first, later = mw.empty("f32", 16, 16), a:slice(0, 16), a:slice(32)
  kernel:launch({grid = 1}, out, a, b)
  local products = {matrices.product(first, first), matrices.product(b:t(), later),
    matrices.product(later, later)}
  local added = (first + b:t() + later):totable()
  matrices.check(out, function(r, c)
    return added[r + 1][c + 1] + products[1](r, c) + products[2](r, c) + products[3](r, c)
  end)
end)

return cases
