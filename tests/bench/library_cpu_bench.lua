-- The kernel library on `cpu`, against NumPy on the same data. Both maps write to an array that
-- exists, and both scans make a new one.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local bench = require "bench.harness"
local numpy = require "bench.numpy"

local N = bench.quick and 1 << 14 or 1 << 24

mw.use("cpu")
local python, version = numpy.find()
bench.section("The kernel library on cpu, 2^24 f32", "Moonwarp", version or "NumPy")
if not python then
  return bench.not_measured({name = "map, sum and scan", at_most = 1}, "NumPy is not installed")
end

-- The sums of these stay small whole numbers, so that any order gives the same bytes.
local function small(word) return word % 7 - 3 end
local x = K.map(small, mw.empty("f32", N), K.random("u32", 1, N))
local y, out = K.random("f32", 2, N), mw.zeros("f32", N)
x:save(bench.scratch .. "/x.npy")
y:save(bench.scratch .. "/y.npy")

local function add(a, b) return a + b end

for _, case in ipairs {
  {"map", function() return K.map(add, out, x, y) end},
  {"sum", function() return mw.buffer("f32", {K.sum(x)}) end},
  {"scan", function() return K.scan(x) end},
} do
  local name, run = table.unpack(case)
  local ran = bench.shell.exec {python, "tests/bench/library/with_numpy.py", name, bench.scratch,
    bench.quick and "1" or "21"}
  assert(ran.status == 0, ran.output)
  local ours = bench.time({function()
    local start, result = mw.clock(), run()
    local seconds = mw.clock() - start
    if result ~= out then result:free() end
    return seconds
  end}, 21)
  bench.verify(name, run(), mw.load(bench.scratch .. "/result.npy"))
  bench.row {name = name, ours = ours, theirs = tonumber(ran.stdout:match("seconds (%S+)")),
    unit = "s", at_most = 1}
end
