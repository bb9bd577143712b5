-- Searches whose results a release stores, as a list of {name, devices, search}. Each snapshot
-- keeps the copy that it ran, because a kernel's file and lines are part of its key.
local mw = require "moonwarp"

local function saxpy()
  local kernel = mw.kernel(function(a, x, y)
    local i = mw.global_x()
    if i < #y then y[i] = a * x[i] + y[i] end
  end)
  return mw.tune(kernel, {config = {cover = 100}, runs = 1}, 2.5, mw.zeros("f32", 100),
    mw.zeros("f32", 100))
end

local function sums()
  local function factory(choice)
    local each = choice.each
    return mw.kernel(function(x, total, twice)
      local sum = 0
      for i = mw.global_x() * each, mw.min((mw.global_x() + 1) * each, #x) - 1 do
        sum = sum + x[i] // 3
      end
      sum = mw.block_sum(twice and 2 * sum or sum)
      if mw.thread_idx_x() == 0 then mw.atomic_add(total, 0, sum) end
    end), {cover = 128 // each}
  end
  return mw.tune(factory, {space = {each = {1, 2}, block = {64}}, runs = 1}, mw.zeros("i32", 128),
    mw.zeros("i64", 1), true)
end

local function transpose()
  local kernel = mw.kernel(function(from, to)
    local tile, x, y = mw.shared("f16", 8, 8), mw.thread_idx_x(), mw.thread_idx_y()
    tile[y][x] = from[mw.global_y()][mw.global_x()]
    mw.sync_threads()
    to[mw.block_idx_x() * 8 + y][mw.block_idx_y() * 8 + x] = tile[x][y]
  end, {fast_math = true})
  return mw.tune(kernel,
    {config = {cover = {16, 16}, block = {8, 8}}, space = {shared_carveout = {0, 50}}, runs = 1},
    mw.zeros("f16", 16, 16), mw.zeros("f16", 16, 16))
end

-- It has each thing whose generated code has been corrected since the first release.
local function corrected()
  local at = {1, 2, 3}
  local negate = mw.cuda_function {name = "negate", params = {"f16"}, result = "f16",
    source = "__device__ unsigned short negate(unsigned short x) { return x ^ 0x8000; }",
    lua = function(x) return -x end}
  local kernel = mw.kernel(function(x, whole, halves, n)
    local i, sum = mw.global_x(), 0
    if i >= #x then return end
    for k = 1, n do sum = sum + whole[at[k]] end
    halves[i] = sum
    x[i] = x[i] ^ 3 / negate(x[i]) + mw.f32(math.log(n, 2) ^ n) + mw.vec3(x[i]):length()
  end, {fast_math = true})
  return mw.tune(kernel, {config = {cover = 8}, space = {block = {32, 64}}, runs = 1},
    mw.zeros("f32", 8), mw.zeros("i32", 8), mw.zeros("bf16", 8), 3)
end

local function module()
  local kernel = mw.module [[
    template <class T> __global__ void scale(T *x, T factor, int n) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) x[i] *= factor;
    }]]:kernel("scale<float>")
  return mw.tune(kernel, {config = {cover = 100}, space = {block = {32, 64}}, runs = 1},
    mw.zeros("f32", 100), 2.0, 100)
end

local ALL = {"lua", "sim", "cuda", "cpu"}

return {
  {name = "default blocks", devices = ALL, search = saxpy},
  {name = "a factory", devices = ALL, search = sums},
  {name = "a launch attribute", devices = ALL, search = transpose},
  {name = "corrected code", devices = ALL, search = corrected},
  {name = "a CUDA C++ module", devices = {"sim", "cuda", "cpu"}, search = module},
}
