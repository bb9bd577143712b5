-- Which of a pack's code each GPU takes. Tiles show it best, as each architecture has its own.
local customer = require "packs.customer"
local support = require "support"

local script = support.temp_file("tiles.lua", [[
local mw = require "moonwarp"
local function pieces(count, each) return (count + each - 1) // each end
local product = mw.kernel(function(c, a, b)
  local i, j, sum = mw.block_idx_y(), mw.block_idx_x(), mw.tile("f32", 64, 16)
  local function factors(k) return a:tile(64, 16, i, k), b:tile(16, 16, k, j) end
  for x, y in mw.pipeline(pieces(#b, 16), factors) do sum:mma(x, y) end
  c:tile(64, 16, i, j):store(sum)
end, {name = "product"})
local function matrix(rows, columns)
  local values = {}
  for y = 1, rows do
    values[y] = {}
    for x = 1, columns do values[y][x] = (y * 3 + x * x) % 5 end
  end
  return values
end
for _, sizes in ipairs(arg) do
  local m, k, n = table.unpack(load("return {" .. sizes .. "}")())
  local a, b, c = matrix(m, k), matrix(k, n), mw.empty("f32", m, n)
  product:launch({grid = {pieces(n, 16), pieces(m, 64)}}, c,
    mw.buffer("f16", a), mw.buffer("f16", b))
  for y, row in ipairs(c:totable()) do
    for x, value in ipairs(row) do
      for i = 1, k do value = value - a[y][i] * b[i][x] end
      assert(value == 0, "the product is wrong")
    end
  end
end
if #arg > 1 then -- a factor in the product's own memory
  local words = mw.zeros("f32", 64, 16)
  local halves = words:reinterpret("f16"):reshape(-1):slice(0, 64 * 16)
  product:launch({grid = 1}, words, halves:reshape(64, 16), mw.zeros("f16", 16, 16))
  assert(words[63][15] == 0)
end
print("right")
]])

local function shared_pack(archs)
  return customer.shared_pack(archs, {"--device=lua", script, "64,16,16"})
end

-- The last two have rows that are not aligned.
local function run(device, pack)
  if math.type(device) then support.need_standin() end
  return customer.run(device, pack(), {script, "70,40,24", "5,19,3", "65,16,17"})
end

local function serves(pack, ...)
  for _, device in ipairs {...} do assert.equal("right\n", support.succeeds(run(device, pack))) end
end

describe("a pack for sm_90", function()
  local pack = shared_pack("sm_90")
  it("serves an H100, and a newer GPU by its PTX", function() serves(pack, 90, 120) end)
  it("is refused by an older GPU, by name", function()
    customer.fails(run(86, pack), "kernel 'product' is not in the pack (which is for sm_90)")
  end)
end)

if not customer.is_long then return end

it("a pack for sm_80 serves every GPU from 8.0 on", function()
  serves(shared_pack("sm_80"), 80, 86, 89, 90, 120)
end)

it("a pack for sm_75 and sm_90 serves the GPUs between them", function()
  serves(shared_pack("sm_75,sm_90"), 75, 86, 90)
end)

it("a pack of PTX alone serves the GPUs from its own on", function()
  serves(shared_pack("compute_80"), 80, 90)
end)

support.each_device({"cpu", "cuda"}, function(kind)
  it("a pack serves this machine", function() serves(shared_pack(customer.arch(kind)), kind) end)
end)
