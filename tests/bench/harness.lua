-- What benchmarks share: timing side by side, checking results, and printing Markdown rows.
-- A wrong result is an error. A missed target is only reported, since it depends on the machine.
local mw = require "moonwarp"
local host = require "moonwarp.kernels.host"
local shell = require "support.shell"

local bench = {shell = shell}

bench.build = assert(os.getenv("MOONWARP_BENCH_BUILD"), "start with tests/bench/run.lua")
bench.moonwarp = bench.build .. "/moonwarp"
bench.standin = bench.build .. "/tests/standin/libcuda.so"
bench.scratch = os.getenv("MOONWARP_BENCH_SCRATCH") -- a folder that is removed afterwards
bench.quick = os.getenv("MOONWARP_BENCH_QUICK") == "1" -- small sizes; no verdict is given

-- The output of a program that must succeed. The options are those of `shell.exec`.
function bench.run(argv, options)
  local ran = shell.exec(argv, options)
  assert(ran.status == 0, ran.output)
  return ran.output
end

function bench.median(samples)
  table.sort(samples)
  local middle = (#samples + 1) / 2
  return (samples[math.floor(middle)] + samples[math.ceil(middle)]) / 2
end

-- Calls the functions in turn, `rounds` times (default 11) after a warm-up, and returns the median
-- seconds of each. One that returns a number has timed itself.
function bench.time(functions, rounds)
  local samples = {}
  for i = 1, #functions do samples[i] = {} end
  for round = 0, bench.quick and 1 or rounds or 11 do
    for i, fn in ipairs(functions) do
      local start = mw.clock()
      local own = fn()
      local seconds = type(own) == "number" and own or mw.clock() - start
      if round > 0 then samples[i][round] = seconds end
    end
  end
  for i = 1, #functions do samples[i] = bench.median(samples[i]) end
  return table.unpack(samples)
end

local RUN = 64 -- elements that a thread compares

-- Adds to tally[0] the elements that agree, and lowers tally[1] to the first that does not. A
-- kernel that did nothing would so find none that agree.
local compare = mw.kernel(function(got, want, tolerance, tally)
  local agreeing, first = 0, #got
  for i = mw.global_x(), #got - 1, mw.grid_dim_x() * mw.block_dim_x() do
    local a, b = got[i], want[i]
    local room = tolerance * mw.max(1, mw.abs(mw.f64(b)))
    if a == b or room > 0 and mw.abs(mw.f64(a) - b) / room <= 1 then
      agreeing = agreeing + 1
    else
      first = mw.min(first, i)
    end
  end
  mw.atomic_add(tally, 0, agreeing)
  if first < #got then mw.atomic_min(tally, 1, first) end
end, {name = "verify"})

-- Raises unless buffer `got` equals `want` (a buffer, or its bytes). Elements may differ by
-- `tolerance` (default 0) times the larger of 1 and the wanted magnitude, and the share `outliers`
-- (default 0) of them by more. A NaN agrees with nothing. A GPU's results are compared on it, and
-- any others on `cpu`.
function bench.verify(name, got, want, tolerance, outliers)
  local previous = mw.device()
  local _ <close> = setmetatable({}, {__close = function() mw.use(previous) end})
  local device = mw.use(got.device.kind == "cuda" and got.device or "cpu")
  local function here(b)
    return host.elements("verify", 2, b.device == device and b or b:to(device))
  end
  got = here(got)
  want = type(want) == "string" and mw.from_bytes(got.dtype, want) or here(want)
  assert(#got > 0 and #got == #want and got.dtype == want.dtype,
    name .. ": the results differ in size or type")
  local tally = mw.buffer("i64", {0, #got})
  compare:launch({cover = (#got + RUN - 1) // RUN}, got, want, 1.0 * (tolerance or 0), tally)
  local wrong, first = #got - tally[0], tally[1]
  if wrong == 0 or wrong > 0 and wrong <= (outliers or 0) * #got then return end
  assert(first < #got, name .. ": the comparison did not run")
  error(("%s: element %d is %s, not %s (%d of %d differ)"):format(name, first, got[first],
    want[first], wrong, #got), 2)
end

-- Starts a table, whose two columns of figures are headed `ours` and `theirs`.
function bench.section(title, ours, theirs)
  print(("\n### %s\n\n| | %s | %s | Ratio | Target | |\n|---|--:|--:|--:|---|---|"):format(
    title, ours or "Moonwarp", theirs or "Reference"))
end

local function spell(figure, unit)
  if unit == "s" then
    for _, scale in ipairs {{1e-6, 1e9, "ns"}, {1e-3, 1e6, "us"}, {1, 1e3, "ms"}} do
      if figure < scale[1] then return ("%.4g %s"):format(figure * scale[2], scale[3]) end
    end
  end
  local digits = math.type(figure) == "integer" and "%d" or "%.4g"
  return digits:format(figure) .. (unit and " " .. unit or "")
end

local function target_of(row)
  if row.at_most then return ("<= %gx"):format(row.at_most) end
  return row.at_least and (">= %gx"):format(row.at_least) or ""
end

-- run.lua counts these.
local function tally(outcome)
  assert(io.open(bench.scratch .. "/outcomes", "a")):write(outcome, "\n"):close()
end

local function verdict_of(row, ratio)
  local limit = row.at_most or row.at_least
  if not limit then return nil end
  if bench.quick then return "quick run" end
  if row.at_most and ratio <= limit or row.at_least and ratio >= limit then return "met" end
  return ("MISSED by %.1f%%"):format(100 * math.abs(ratio / limit - 1))
end

-- Prints a row: {name, ours, theirs, unit (default none; "s" is scaled), note} and at most one of
-- `at_most` and `at_least`, which bound ours / theirs, or theirs / ours if `speedup` is set.
function bench.row(row)
  local ratio = row.speedup and row.theirs / row.ours or row.ours / row.theirs
  if row.ours == row.theirs then ratio = 1 end
  local remarks = {verdict_of(row, ratio)}
  if remarks[1] and not bench.quick then tally(remarks[1] == "met" and "met" or "missed") end
  remarks[#remarks + 1] = row.note
  print(("| %s | %s | %s | %.3gx%s | %s | %s |"):format(row.name, spell(row.ours, row.unit),
    spell(row.theirs, row.unit), ratio, row.speedup and " faster" or "", target_of(row),
    table.concat(remarks, "; ")))
  io.stdout:flush()
end

-- Prints a row ({name, and its target}) that has no figures, and why.
function bench.not_measured(row, why)
  tally("not measured")
  print(("| %s | | | | %s | not measured: %s |"):format(row.name, target_of(row), why))
end

-- Prints a row that went wrong, which fails the run.
function bench.fail(name, problem)
  tally("failed")
  print(("| %s | | | | | FAILED: %s |"):format(name, problem:match("[^\n]*")))
  io.stdout:flush()
end

-- Calls `measure(...)`, which prints rows. An error there fails the run, but lets later rows go on.
function bench.attempt(name, measure, ...)
  local ok, problem = xpcall(measure, debug.traceback, ...)
  collectgarbage()
  if ok then return end
  bench.fail(name, problem)
  io.stderr:write(problem, "\n")
end

-- The first GPU, if run.lua found a real one.
function bench.gpu()
  return os.getenv("MOONWARP_BENCH_GPU") and mw.device("cuda")
end

function bench.has_nvrtc()
  return not select(2, mw.devices()).sim
end

-- Runs the current benchmark again on the stand-in driver, with `env` added, unless this is that
-- run. Returns true in that run; otherwise false, and a reason if there is no stand-in.
function bench.on_standin(env)
  if arg[1] == "standin" then return true end
  if not shell.exists(bench.standin) or not bench.has_nvrtc() then
    return false, "the stand-in driver needs cuda.h and NVRTC"
  end
  env.MOONWARP_DRIVER = bench.standin
  io.stdout:flush()
  assert(os.execute(shell.command({bench.moonwarp, arg[0], "standin"}, env)))
  return false
end

-- Makes `cuda` current for a benchmark of a GPU, and returns the function that prints its rows.
-- With no GPU the benchmark is run again on the stand-in, at small sizes, to show that it works;
-- its times are thrown away. The first run then gets nil, and is to end.
function bench.use_gpu(title)
  local gpu = bench.gpu()
  if not gpu then
    local here, why = bench.on_standin {MOONWARP_CUBLAS = bench.standin}
    if why then
      bench.section(title)
      bench.not_measured({name = "every row"}, "no GPU, and " .. why)
    end
    if not here then return nil end
    bench.quick = true
  end
  mw.use("cuda")
  return gpu and bench.row or function(row) bench.not_measured(row, "no GPU") end
end

-- A function that gives the GPU's seconds for one call of `enqueue`. An untimed call goes first,
-- so that the GPU is not waiting for the host when the timed ones start.
function bench.by_events(enqueue)
  local start, stop, repeats = mw.event(), mw.event(), bench.quick and 1 or 5
  return function()
    enqueue()
    start:record()
    for _ = 1, repeats do enqueue() end
    stop:record()
    stop:sync()
    return start:elapsed(stop) / repeats
  end
end

return bench
