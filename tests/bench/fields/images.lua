-- Filters and conversions of pictures. One of size n has n rows, and half as many columns again.
local mw = require "moonwarp"
local sample = require "bench.sample"

local function shape(n) return n, n + n // 2 end

local function over_pixels(image)
  return {cover = {image:dim(1), image:dim(0)}, block = {16, 16}}
end

-- From interleaved red, green and blue bytes.
local grey = {
  name = "grey",
  fn = function(rgb, out)
    local i = mw.global_x()
    if i >= #out then return end
    local r, g, b = rgb[3 * i], rgb[3 * i + 1], rgb[3 * i + 2]
    out[i] = mw.u8(0.299 * r + 0.587 * g + 0.114 * b + 0.5)
  end,
  float = "f32",
  sizes = {quick = 500, sim = 10000, cpu = 3840 * 2160, gpu = 1 << 26},
  setup = function(n)
    local out = mw.zeros("u8", n)
    return {cover = n}, {sample.random("u8", 1, 3 * n), out}, out
  end,
  outliers = 0.002, -- the share of pixels whose value hangs on fused rounding
}

local min, max = math.min, math.max

local function middle(a, b, c) return max(min(a, b), min(max(a, b), c)) end
local function sorted(a, b, c) return min(a, b, c), middle(a, b, c), max(a, b, c) end

-- Of 3 by 3 bytes. The border is copied.
local median = {
  name = "median",
  fn = function(from, to)
    local x, y = mw.global_x(), mw.global_y()
    local height, width = from:dim(0), from:dim(1)
    if x >= width or y >= height then return end
    if x == 0 or y == 0 or x == width - 1 or y == height - 1 then
      to[y][x] = from[y][x]
      return
    end
    local function row(at) return sorted(from[at][x - 1], from[at][x], from[at][x + 1]) end
    local low1, mid1, high1 = row(y - 1)
    local low2, mid2, high2 = row(y)
    local low3, mid3, high3 = row(y + 1)
    to[y][x] = middle(max(low1, low2, low3), middle(mid1, mid2, mid3), min(high1, high2, high3))
  end,
  sizes = {quick = 20, sim = 84, cpu = 3000, gpu = 6000},
  setup = function(n)
    local to = mw.zeros("u8", shape(n))
    return over_pixels(to), {sample.random("u8", 1, shape(n)), to}, to
  end,
  extra = shape,
}

local function smaller(n) return shape(n * 5 // 8) end

-- Bilinear, between the centres of pixels.
local resize = {
  name = "resize",
  fn = function(from, to)
    local x, y = mw.global_x(), mw.global_y()
    if x >= to:dim(1) or y >= to:dim(0) then return end
    local height, width = from:dim(0), from:dim(1)
    local u = math.max((x + 0.5) * (width / to:dim(1)) - 0.5, 0)
    local v = math.max((y + 0.5) * (height / to:dim(0)) - 0.5, 0)
    local x0, y0 = math.floor(u), math.floor(v)
    local x1, y1 = math.min(x0 + 1, width - 1), math.min(y0 + 1, height - 1)
    local s, t = u - x0, v - y0
    local top = (1 - s) * from[y0][x0] + s * from[y0][x1]
    local bottom = (1 - s) * from[y1][x0] + s * from[y1][x1]
    to[y][x] = (1 - t) * top + t * bottom
  end,
  float = "f32",
  sizes = {quick = 20, sim = 84, cpu = 1080, gpu = 4000},
  setup = function(n)
    local to = mw.zeros("f32", shape(n))
    return over_pixels(to), {sample.random("f32", 1, smaller(n)), to}, to
  end,
  extra = function(n)
    local height, width = smaller(n)
    return height, width, shape(n)
  end,
  tolerance = 1e-3,
}

local function clamp(at, length) return math.min(math.max(at, 0), length - 1) end

-- The mean of a square, whose pixels outside the picture are those of its edge.
local box_blur = {
  name = "box_blur",
  fn = function(from, to, radius)
    local x, y = mw.global_x(), mw.global_y()
    local height, width = from:dim(0), from:dim(1)
    if x >= width or y >= height then return end
    local sum = 0
    for dy = -radius, radius do
      for dx = -radius, radius do
        sum = sum + from[clamp(y + dy, height)][clamp(x + dx, width)]
      end
    end
    to[y][x] = sum / ((2 * radius + 1) * (2 * radius + 1))
  end,
  sizes = {quick = 12, sim = 42, cpu = 500, gpu = 4000},
  setup = function(n)
    local to = mw.zeros("f32", shape(n))
    return over_pixels(to), {sample.random("f32", 1, shape(n)), to, 2}, to
  end,
  extra = shape,
  tolerance = 1e-5,
}

local CHANNELS, FILTERS, SIDE = 8, 4, 30

-- A batch of square pictures by 3 by 3 filters, without padding. Every array is flat.
local convolve = {
  name = "convolve",
  fn = function(input, weights, output, channels, filters, height, width)
    local x, y = mw.global_x(), mw.global_y()
    local image, filter = mw.block_idx_z() // filters, mw.block_idx_z() % filters
    local out_height, out_width = height - 2, width - 2
    if x >= out_width or y >= out_height then return end
    local sum = 0
    for c = 0, channels - 1 do
      for ky = 0, 2 do
        for kx = 0, 2 do
          local pixel = input[((image * channels + c) * height + y + ky) * width + x + kx]
          sum = sum + pixel * weights[((filter * channels + c) * 3 + ky) * 3 + kx]
        end
      end
    end
    output[((image * filters + filter) * out_height + y) * out_width + x] = sum
  end,
  sizes = {quick = 1, sim = 1, cpu = 200, gpu = 8192},
  setup = function(n)
    local input = sample.random("f32", 1, n * CHANNELS * SIDE * SIDE)
    local weights = sample.random("f32", 2, FILTERS * CHANNELS * 9)
    local output = mw.zeros("f32", n * FILTERS * (SIDE - 2) * (SIDE - 2))
    return {cover = {SIDE - 2, SIDE - 2, n * FILTERS}, block = {16, 16}},
      {input, weights, output, CHANNELS, FILTERS, SIDE, SIDE}, output
  end,
  tolerance = 1e-5,
}

return {grey, median, resize, box_blur, convolve}
