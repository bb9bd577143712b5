-- Sorts and their relatives on `cpu`, against NumPy on the same data. Both sort in place, and the
-- copy that they start from is not timed.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local sorter = require "moonwarp.sorter"
local bench = require "bench.harness"
local numpy = require "bench.numpy"

local N, ROUNDS = bench.quick and 1 << 14 or 1 << 22, bench.quick and 1 or 7
local ONLY = os.getenv("ROWS") or "" -- a pattern for the names of the rows to run

local python, version = numpy.find()
local vectors = select(2, sorter.exists(mw.use("cpu"))) or "no vectors"
bench.section("Sorting on cpu, 2^22 elements", "Moonwarp, " .. vectors, version or "NumPy")
if not python then
  return bench.not_measured({name = "every row", at_most = 1}, "NumPy is not installed")
end

local function random(dtype) return K.random(dtype, 1, N) end

local function few(dtype, count) return (random("u32") % count):astype(dtype) end

local INPUTS = {
  {"random", random},
  {"sorted", function(dtype) return (K.sort(random(dtype))) end},
  {"reversed", function(dtype) return (K.sort(random(dtype), {descending = true})) end},
  {"constant", function(dtype) return mw.ones(dtype, N) end},
  {"2 distinct", function(dtype) return few(dtype, 2) end},
  {"16 distinct", function(dtype) return few(dtype, 16) end},
  {"1000 distinct", function(dtype) return few(dtype, 1000) end},
}

local values = mw.empty("u32", N)

-- By their names in library/sort_numpy.py. Each gives the buffer that is compared.
local CALLS = {
  sort = function(x) return (K.sort(x)) end,
  pairs = function(x) return (select(2, K.sort(x, values))) end,
  argsort = function(x) return x:argsort() end,
  topk = function(x, k) return (select(2, x:topk(k))) end,
  argmax = function(x) return x:argmax(1) end,
}

local function measure(name, call, input, k)
  local source <close> = input()
  local x <close> = mw.empty(source.dtype, source.shape)
  source:save(bench.scratch .. "/x.npy")
  local ran = bench.shell.exec {python, "tests/bench/library/sort_numpy.py", call, bench.scratch,
    tostring(ROUNDS), tostring(k or 0)}
  assert(ran.status == 0, ran.output)
  local result
  local ours = bench.time({function()
    if result and result ~= x and result ~= values then result:free() end
    x:copy(source)
    if call == "pairs" then mw.arange("u32", N, {out = values}) end
    local start = mw.clock()
    result = CALLS[call](x, k)
    return mw.clock() - start
  end}, ROUNDS)
  bench.verify(name, result, mw.load(bench.scratch .. "/result.npy"))
  bench.row {name = name, ours = ours, theirs = tonumber(ran.stdout:match("seconds (%S+)")),
    unit = "s", at_most = 1}
end

local function row(name, ...)
  if name:find(ONLY) then bench.attempt(name, measure, name, ...) end
end

local function rows_of(dtype, length)
  return function() return random(dtype):reshape(-1, math.min(length, N)) end
end

for _, dtype in ipairs {"f32", "u32", "f64"} do
  for _, input in ipairs(INPUTS) do
    row(("sort %s, %s"):format(dtype, input[1]), "sort", function() return input[2](dtype) end)
  end
end
for _, dtype in ipairs {"f32", "f64"} do
  row("argsort " .. dtype, "argsort", rows_of(dtype, N))
  row(("sort %s with u32 values"):format(dtype), "pairs", function() return random(dtype) end)
end
for _, length in ipairs {16, 128, 2048} do
  for _, call in ipairs {"sort", "argsort", "argmax"} do
    row(("%s f32, rows of %d"):format(call, length), call, rows_of("f32", length))
  end
end
for _, k in ipairs {10, 1000} do row(("topk(%d) f32"):format(k), "topk", rows_of("f32", N), k) end
for _, k in ipairs {10, 100} do
  row(("topk(%d) f32, rows of 2048"):format(k), "topk", rows_of("f32", 2048), k)
end
