-- Layers of neural networks, mostly on n tokens.
local mw = require "moonwarp"
local sample = require "bench.sample"

local WIDTH = 768 -- numbers for each token

local function tokens(n) return n, WIDTH end

-- With a bias, in the approximation by tanh.
local gelu = {
  name = "gelu",
  fn = function(x, bias, y)
    local i = mw.global_x()
    if i >= #y then return end
    local v = x[i] + bias[i % #bias]
    y[i] = 0.5 * v * (1 + mw.tanh(math.sqrt(2 / math.pi) * (v + 0.044715 * v ^ 3)))
  end,
  sizes = {quick = 1, sim = 8, cpu = 600, gpu = 65536},
  setup = function(n)
    local bias = sample.computed("f32", WIDTH, function(j) return j * 37 % 64 / 16 - 2 end)
    local y = mw.zeros("f32", n * WIDTH)
    return {cover = #y}, {sample.random("f32", 1, #y), bias, y}, y
  end,
  extra = tokens,
  tolerance = 1e-5,
}

-- A warp for each token.
local layer_norm = {
  name = "layer_norm",
  fn = function(x, gain, bias, y, epsilon)
    local row, lane, n = mw.global_x() // 32, mw.lane_id(), x:dim(1)
    if row >= #x then return end
    local sum, squares = 0, 0
    for j = lane, n - 1, 32 do sum = sum + x[row][j] end
    local mean = mw.warp_sum(sum) / n
    for j = lane, n - 1, 32 do squares = squares + (x[row][j] - mean) ^ 2 end
    local scale = mw.rsqrt(mw.warp_sum(squares) / n + epsilon)
    for j = lane, n - 1, 32 do y[row][j] = (x[row][j] - mean) * scale * gain[j] + bias[j] end
  end,
  sizes = {quick = 2, sim = 32, cpu = 6000, gpu = 65536},
  setup = function(n)
    local gain, bias = sample.random("f32", 2, WIDTH), sample.random("f32", 3, WIDTH)
    local x, y = sample.random("f32", 1, n, WIDTH), mw.zeros("f32", n, WIDTH)
    return {cover = 32 * n, block = 128}, {x, gain, bias, y, 1e-5}, y
  end,
  extra = tokens,
  tolerance = 1e-4,
}

local WIDE = 4096

-- In halves, with a block for each token.
local rms_norm = {
  name = "rms_norm",
  fn = function(x, gain, y, epsilon)
    local row, t, n = mw.block_idx_x(), mw.thread_idx_x(), x:dim(1)
    local squares = 0
    for j = t, n - 1, mw.block_dim_x() do
      local v = x[row][j]
      squares = squares + v * v
    end
    local scale = mw.rsqrt(mw.block_sum(squares) / n + epsilon)
    for j = t, n - 1, mw.block_dim_x() do y[row][j] = x[row][j] * scale * gain[j] end
  end,
  sizes = {quick = 1, sim = 8, cpu = 600, gpu = 16384},
  setup = function(n)
    local x, y = sample.random("f16", 1, n, WIDE), mw.zeros("f16", n, WIDE)
    return {grid = n, block = 256}, {x, sample.random("f16", 2, WIDE), y, 1e-5}, y
  end,
  extra = function(n) return n, WIDE end,
  tolerance = 2e-3,
}

local HEADS, PAIRS = 4, 32

-- Turns each pair of numbers in each head by an angle that grows with the token's position.
local rotary = {
  name = "rotary",
  fn = function(x, positions, frequencies, y)
    local pair, token = mw.global_x(), mw.global_y()
    if pair >= #frequencies or token >= #x then return end
    local angle = positions[token] * frequencies[pair]
    local sin, cos = math.sin(angle), math.cos(angle)
    for head = 0, x:dim(1) - 1 do
      local a, b = x[token][head][2 * pair], x[token][head][2 * pair + 1]
      y[token][head][2 * pair] = a * cos - b * sin
      y[token][head][2 * pair + 1] = a * sin + b * cos
    end
  end,
  sizes = {quick = 5, sim = 64, cpu = 10000, gpu = 1 << 17},
  setup = function(n)
    local positions = sample.integers(n, function(token) return token % 2048 end)
    local frequencies = sample.computed("f32", PAIRS, function(i) return 10000 ^ (-i / PAIRS) end)
    local x = sample.random("f32", 1, n, HEADS, 2 * PAIRS)
    local y = mw.zeros("f32", x.shape)
    return {cover = {PAIRS, n}, block = {32, 8}}, {x, positions, frequencies, y}, y
  end,
  extra = function(n) return n, HEADS, PAIRS end,
  tolerance = 1e-5,
}

local BAG, WORDS, FEATURES = 12, 20000, 96

-- The mean of the vectors of the words in each bag.
local embedding_bag = {
  name = "embedding_bag",
  fn = function(vectors, starts, words, out)
    local feature, bag = mw.global_x(), mw.global_y()
    if feature >= out:dim(1) or bag >= #out then return end
    local first, last, sum = starts[bag], starts[bag + 1], 0
    for j = first, last - 1 do sum = sum + vectors[words[j]][feature] end
    out[bag][feature] = sum / math.max(last - first, 1)
  end,
  sizes = {quick = 5, sim = 64, cpu = 15000, gpu = 1 << 18},
  setup = function(n)
    local starts, count = sample.rows(n, BAG)
    local known = math.min(WORDS, count)
    local words = sample.integers(count, function(j) return sample.below(known, j, 1) end)
    local vectors, out = sample.random("f32", 1, known, FEATURES), mw.zeros("f32", n, FEATURES)
    return {cover = {FEATURES, n}, block = {32, 8}}, {vectors, starts, words, out}, out
  end,
  extra = function(n) return n, FEATURES end,
  tolerance = 1e-5,
}

local SIDE = 56

-- Over 3 by 3 windows that are 2 apart, with a padding of 1, in each of n planes.
local max_pool = {
  name = "max_pool",
  fn = function(input, output, height, width)
    local i = mw.global_x()
    if i >= #output then return end
    local out_height, out_width = (height + 1) // 2, (width + 1) // 2
    local ox, oy = i % out_width, i // out_width % out_height
    local plane, most = i // (out_width * out_height), -math.huge
    for ky = -1, 1 do
      for kx = -1, 1 do
        local y, x = 2 * oy + ky, 2 * ox + kx
        if y >= 0 and y < height and x >= 0 and x < width then
          most = math.max(most, input[(plane * height + y) * width + x])
        end
      end
    end
    output[i] = most
  end,
  sizes = {quick = 1, sim = 8, cpu = 1024, gpu = 16384},
  setup = function(n)
    local input = sample.random("f32", 1, n * SIDE * SIDE)
    local output = mw.zeros("f32", #input // 4)
    return {cover = #output}, {input, output, SIDE, SIDE}, output
  end,
  extra = function(n) return n * SIDE * SIDE // 4 end,
}

return {gelu, layer_norm, rms_norm, rotary, embedding_bag, max_pool}
