-- A matrix product in tiles of shared memory, checked against plain Lua.
--   moonwarp scripts/matmul.lua [size]
local mw = require "moonwarp"
local report = dofile((arg[0]:match(".*/") or "") .. "report.lua")

local TILE = 16

local matmul = mw.kernel(function(a, b, c)
  local a_tile, b_tile = mw.shared("f32", TILE, TILE), mw.shared("f32", TILE, TILE)
  local tx, ty = mw.thread_idx_x(), mw.thread_idx_y()
  local column, row = mw.global_x(), mw.global_y()
  local rows, inner, columns = #a, #b, b:dim(1)
  local sum = 0
  for start = 0, inner - 1, TILE do
    a_tile[ty][tx] = row < rows and start + tx < inner and a[row][start + tx] or 0
    b_tile[ty][tx] = start + ty < inner and column < columns and b[start + ty][column] or 0
    mw.sync_threads()
    for k = 0, TILE - 1 do sum = sum + a_tile[ty][k] * b_tile[k][tx] end
    mw.sync_threads()
  end
  if row < rows and column < columns then c[row][column] = sum end
end, {name = "matmul"})

local n = assert(math.tointeger(arg[1] or 1000), "the size must be a whole number")

-- Small whole numbers, whose products and sums f32 holds exactly.
local function random_list()
  local list = {}
  for i = 1, n do list[i] = math.random(-8, 8) end
  return list
end

local function times(matrix, vector)
  local product = {}
  for i, row in ipairs(matrix) do
    local sum = 0
    for j = 1, n do sum = sum + row[j] * vector[j] end
    product[i] = sum
  end
  return product
end

local left, right = {}, {}
for i = 1, n do left[i], right[i] = random_list(), random_list() end
local a, b, c = mw.buffer("f32", left), mw.buffer("f32", right), mw.empty("f32", n, n)
local config = {cover = {n, n}, block = {TILE, TILE}}
matmul:launch(config, a, b, c)

-- Freivalds' check covers every element in n^2 steps: C v must equal A (B v) for a random v.
local v = {}
for i = 1, n do v[i] = math.random(1 << 20) end
local got, expected = times(c:totable(), v), times(left, times(right, v))
for i = 1, n do assert(got[i] == expected[i], "the product is wrong") end

report(("tiled matmul, %d x %d"):format(n, n), 2 * n ^ 3 / 1e9, "GFLOP/s", matmul, config, a, b, c)
