-- The tile kernels on a GPU, against cuBLAS, Triton and PyTorch. Each way of solving a problem is a
-- trial, which is checked, timed and printed in turn. PYTHON names the peers' interpreter.
local bench = require "bench.harness"

local print_row = bench.use_gpu("Tiles on a GPU")
if not print_row then return end

local choice = require "moonwarp.kernels.tile_choice"
local problems = require "bench.tiles.problems"
local trials = require "bench.trials"

local PATIENCE = bench.gpu() and 30 or 300 -- seconds for one trial

-- The ways to solve each kind of problem, in groups of which the fastest counts. A tile is
-- followed by its warps, and perhaps its stages.
local TUNED = {}
for i, tile in ipairs(choice.TIMED) do
  TUNED[i] = ("K.matmul %dx%dx%d %d%s"):format(tile.rows, tile.columns, tile.bytes // 2,
    tile.threads // 32, tile.stages and " " .. tile.stages or "")
end
local OURS = {
  product = {
    {"cuBLAS", "cuBLAS"},
    {"K.matmul by rule", "K.matmul"},
    {"the short product", "short 128x128x64 8", "short 128x256x64 8"},
    {"K.matmul tuned", table.unpack(TUNED)},
    {"other tiles", "K.matmul 128x256x32 8 8", "K.matmul 128x256x128 8 2",
      "K.matmul 128x192x64 8 5"},
  },
  attention = {
    {"K.attention", "K.attention"},
    {"other tiles", "K.attention 128x64x128 8", "K.attention 128x192x128 8",
      "K.attention 64x64x128 4", "K.attention 64x128x128 4"},
  },
}
local PEERS = {
  product = {
    {"Triton", "persistent 128x256x64 8 3", "persistent 256x128x64 8 3",
      "persistent 128x128x64 4 4", "maps 128x256x64 8 3", "maps 128x256x64 8 4",
      "maps 128x128x64 4 3", "pointers 128x256x64 8 3"},
  },
  attention = {
    {"PyTorch's flash", "flash"},
    {"Triton", "maps 128x128x128 8 3", "maps 128x128x128 8 2", "maps 128x64x128 8 3",
      "maps 128x64x128 8 2", "maps 64x64x128 4 3", "pointers 128x128x128 8 3"},
    {"cuDNN", "cuDNN"},
  },
}

-- Rows, as our group, theirs and the target.
local BESIDE_CUBLAS = {
  product = {{"K.matmul tuned", "cuBLAS", 0.9}, {"K.matmul by rule", "cuBLAS"},
    {"the short product", "cuBLAS"}, {"other tiles", "cuBLAS"}},
  attention = {},
}
local BESIDE_PEERS = {
  product = {{"K.matmul tuned", "Triton", 1}},
  attention = {{"K.attention", "Triton", 1}, {"K.attention", "PyTorch's flash", 1},
    {"K.attention", "cuDNN"}, {"other tiles", "Triton"}},
}

-- By problem and group: the fastest {way, speed}, or why there is none.
local fastest = {}

local function run_trials(title, ways, worker)
  local names, facts = {}, {}
  for _, problem in ipairs(problems.all) do
    for _, group in ipairs(ways[problem.kind]) do
      for i = 2, #group do
        names[#names + 1] = problem.name .. " " .. group[i]
        facts[names[#names]] = {problem, group[1], group[i]}
      end
    end
  end
  print(("\n### %s\n\n| Trial | TFLOP/s |\n|---|--:|"):format(title))
  trials.run(worker, names, function(name, outcome)
    local problem, group, way = table.unpack(facts[name])
    if outcome.failed then return bench.fail("`" .. name .. "`", outcome.failed) end
    local speed = outcome.seconds and 1e-12 * problem.operations / outcome.seconds
    local best = fastest[problem][group]
    if not best or speed and speed > (best.speed or 0) then
      fastest[problem][group] = {way = way, speed = speed, why = outcome.skipped}
    end
    print(("| `%s` | %s |"):format(name,
      outcome.skipped or bench.gpu() and ("%.0f"):format(speed) or "right, with no GPU to time"))
    io.stdout:flush()
  end)
end

local function print_rows(title, rows, lack)
  bench.section(title)
  for _, problem in ipairs(problems.all) do
    for _, each in ipairs(rows[problem.kind]) do
      local ours, theirs = fastest[problem][each[1]] or {}, fastest[problem][each[2]] or {}
      local row = {name = ("%s, %s, against %s"):format(problem.name, each[1], each[2]),
        ours = ours.speed, theirs = theirs.speed, unit = "TFLOP/s", at_least = each[3]}
      if row.ours and row.theirs then
        row.note = ("`%s` and `%s`"):format(ours.way, theirs.way)
        print_row(row)
      else
        bench.not_measured(row, lack or ours.why or theirs.why or "its trials failed")
      end
    end
  end
end

local function lack_of_peers(python)
  if not bench.gpu() then return "no GPU" end
  local ran = bench.shell.exec {python, "-c", "import importlib.util as u, sys; " ..
    "sys.exit(not all(map(u.find_spec, ['torch', 'triton'])))"}
  return ran.status ~= 0 and "PyTorch and Triton are not installed" or nil
end

for _, problem in ipairs(problems.all) do
  fastest[problem] = {}
  problems.save(problem)
  collectgarbage()
end

run_trials("Trials of our kernels and cuBLAS, on bf16", OURS, {patience = PATIENCE,
  argv = {bench.moonwarp, "tests/bench/tiles/time_ours.lua"},
  env = {MOONWARP_BENCH_QUICK = bench.quick and "1"}})
print_rows("Tiles on a GPU, against cuBLAS", BESIDE_CUBLAS)

local python = os.getenv("PYTHON") or "python3"
local lack = lack_of_peers(python)
if not lack then
  -- The first trial also waits for PyTorch to be read from the disk.
  run_trials("Trials of Triton and PyTorch, on bf16", PEERS, {patience = 2 * PATIENCE,
    argv = {python, "-B", "tests/bench/tiles/time_peers.py", bench.scratch},
    env = {PYTHONPATH = "tests/bench/peers:" .. (os.getenv("PYTHONPATH") or "")}})
end
print_rows("Tiles on a GPU, against Triton and PyTorch", BESIDE_PEERS, lack)
