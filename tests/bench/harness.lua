-- What benchmarks share: timing side by side, checking results, and printing Markdown rows.
-- A wrong result is an error. A missed target is only reported, since it depends on the machine.
local mw = require "moonwarp"
local shell = require "support.shell"

local bench = {shell = shell}

bench.build = assert(os.getenv("MOONWARP_BENCH_BUILD"), "start with tests/bench/run.lua")
bench.moonwarp = bench.build .. "/moonwarp"
bench.standin = bench.build .. "/tests/standin/libcuda.so"
bench.scratch = os.getenv("MOONWARP_BENCH_SCRATCH") -- a folder that is removed afterwards
bench.quick = os.getenv("MOONWARP_BENCH_QUICK") == "1" -- small sizes; no verdict is given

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

local formats = {
  i8 = "i1", u8 = "I1", i16 = "i2", u16 = "I2", i32 = "i4", u32 = "I4", i64 = "i8", u64 = "i8",
  f32 = "f", f64 = "d",
}

-- Raises unless buffer `got` equals `want` (a buffer, or its bytes). Elements may differ by
-- `tolerance` (default 0) times the larger of 1 and the wanted magnitude, and the share `outliers`
-- (default 0) of them by more.
function bench.verify(name, got, want, tolerance, outliers)
  local format, ours = formats[got.dtype], got:bytes()
  local theirs = type(want) == "string" and want or want:bytes()
  assert(#ours > 0 and #ours == #theirs, name .. ": the results differ in size")
  if ours == theirs then return end
  local size = string.packsize(format)
  local spare = (outliers or 0) * (#ours // size)
  for at = 1, #ours, size do
    local a, b = format:unpack(ours, at), (format:unpack(theirs, at))
    local close = math.abs(a - b) <= (tolerance or 0) * math.max(1, math.abs(b))
    if not close then spare = spare - 1 end
    if spare < 0 then
      error(("%s: element %d is %s, not %s"):format(name, (at - 1) // size, a, b), 2)
    end
  end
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

-- The first real GPU, or nil and the reason. A driver named by MOONWARP_DRIVER does not count.
function bench.gpu()
  if os.getenv("MOONWARP_DRIVER") then return nil, "the driver is a stand-in" end
  local ok, device = pcall(mw.device, "cuda")
  if ok then return device end
  return nil, "no GPU"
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

return bench
