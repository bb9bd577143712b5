-- Kernels of tiles on `cpu`, against NumPy, whose products are OpenBLAS's. All data is f32. As in
-- matmul_bench.lua, the sides take turns, and each time is the least of all its rounds.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local bench = require "bench.harness"

mw.use("cpu")

local SECONDS, ROUNDS = bench.quick and 0 or 0.08, bench.quick and 1 or 5

local gemm = require "bench.tiles.gemm"(mw.zeros("f32", 1, 1), 128, 128, 64)

-- Each has a twin of its name in library/tiles.py.
local ours = {}
function ours.product(out, a, b)
  gemm:launch({grid = {(out:dim(1) + 127) // 128, (#out + 127) // 128}}, out, a, b)
end
function ours.attention(out, q, k, v) K.attention(q, k, v, {out = out}) end
function ours.causal_attention(out, q, k, v) K.attention(q, k, v, {out = out, causal = true}) end
function ours.layer_norm(out, x, weight, bias) K.layer_norm(x, weight, bias, {out = out}) end
function ours.rms_norm(out, x, weight) K.rms_norm(x, weight, {out = out}) end

local function heads(count, queries, keys, width)
  return {{count, queries, width}, {count, keys, width}, {count, keys, width}}
end

-- The row's name, the function, the shapes of its inputs, and the target.
local CASES = {
  {"Product, 1024³", "product", {{1024, 1024}, {1024, 1024}}, 1.3},
  {"Product, 1000³", "product", {{1000, 1000}, {1000, 1000}}, 1.3},
  {"Attention, 12 heads of 64, 1024 tokens", "attention", heads(12, 1024, 1024, 64), 1},
  {"The same, causal", "causal_attention", heads(12, 1024, 1024, 64), 1},
  {"Attention, 12 heads of 64, 1 query, 1000 keys", "attention", heads(12, 1, 1000, 64), 1},
  {"Attention, 16 heads of 128, 1 query, 4096 keys", "attention", heads(16, 1, 4096, 128), 1},
  {"K.layer_norm, 1024×768", "layer_norm", {{1024, 768}, {768}, {768}}, 1},
  {"K.rms_norm, 1024×4096", "rms_norm", {{1024, 4096}, {4096}}, 1},
}

local python, numpy_name = require("bench.numpy").find()
bench.section("Tiles on cpu", "Moonwarp", numpy_name or "NumPy")
if not python then
  return bench.not_measured({name = "every row", at_most = 1.3}, "NumPy is not installed")
end

local function file_of(n, name) return ("%s/%d.%s.npy"):format(bench.scratch, n, name) end

local command, rows = {python, "tests/bench/library/tiles.py", bench.scratch, SECONDS}, {}
for n, case in ipairs(CASES) do
  local inputs = {}
  for i, shape in ipairs(case[3]) do
    for axis = 1, bench.quick and #shape or 0 do shape[axis] = math.min(shape[axis], 50) end
    inputs[i] = K.random("f32", 4 * n + i, table.unpack(shape)) * 2 - 1
    inputs[i]:save(file_of(n, i))
  end
  command[#command + 1] = n .. ":" .. case[2]
  rows[n] = {name = case[1], unit = "s", at_most = case[4], ours = math.huge, theirs = math.huge,
    inputs = inputs}
end

local function time_numpy()
  -- Some machines hold OpenBLAS to old kernels, which would flatter us.
  local env = not bench.quick and {OPENBLAS_CORETYPE = false, OPENBLAS_L2_SIZE = false} or {}
  local ran = bench.shell.exec(command, {env = env})
  assert(ran.status == 0, ran.output)
  for number, seconds in ran.stdout:gmatch("seconds%s(%d+)%s(%S+)") do
    local row = rows[tonumber(number)]
    row.theirs = math.min(row.theirs, tonumber(seconds))
  end
end

local function time_ours(n)
  local row, run = rows[n], ours[CASES[n][2]]
  local want = mw.load(file_of(n, "out"))
  local out = mw.zeros("f32", want.shape)
  run(out, table.unpack(row.inputs))
  local last = mw.clock() + SECONDS
  repeat
    local start = mw.clock()
    run(out, table.unpack(row.inputs))
    row.ours = math.min(row.ours, mw.clock() - start)
  until start >= last
  bench.verify(row.name, out, want, 2e-4)
end

for _ = 1, ROUNDS do
  time_numpy()
  for n = 1, #CASES do time_ours(n) end
end
for _, row in ipairs(rows) do bench.row(row) end
