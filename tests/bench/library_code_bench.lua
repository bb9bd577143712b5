-- The kernel library's GPU code, by measures that need no GPU: the simulator's counts and
-- scratch memory. Each result is checked against that of `cpu`.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local bench = require "bench.harness"
local measure = require "library.measure"

local SIDE = bench.quick and 128 or 512

local function axpy(a, x, y) return a * x + y end

-- `scatters` and `collides` say that the data decides which sectors, or which banks, are used.
local CASES = {
  {"map", function(m) return K.map(axpy, mw.empty("f32", m.shape), 2, m, m) end},
  {"reduce", function(m) return mw.buffer("f32", {K.reduce(mw.max, 0, m)}) end},
  {"sum", function(m) return mw.buffer("f64", {K.sum(m)}) end},
  {"scan", K.scan, tolerance = 1e-5},
  {"sort", function(m) return (K.sort(m:reshape(SIDE * SIDE))) end, scatters = true,
    collides = true},
  {"histogram", function(m) return K.histogram(m, 256, 0, 1) end, collides = true},
  {"transpose", K.transpose},
  {"matmul", function(m) return K.matmul(m:slice(0, 128), m) end, tolerance = 1e-5},
  {"softmax", K.softmax, tolerance = 1e-8},
  {"random", function(m) return K.random("f32", 5, m.shape) end},
}

if not bench.has_nvrtc() then
  bench.section("The kernel library on sim")
  return bench.not_measured({name = "every function"}, "NVRTC is not installed")
end

for _, case in ipairs(CASES) do
  mw.use("cpu")
  local want = case[2](K.random("f32", 1, SIDE, SIDE))
  mw.use("sim")
  local m, got = K.random("f32", 1, SIDE, SIDE), nil
  case.counts = measure.counts(function()
    case.scratch = measure.scratch(function()
      got = case[2](m)
      return got
    end)
  end)
  bench.verify(case[1], got, want, case.tolerance)
  assert(#mw.findings(true) == 0, case[1] .. " has findings")
end

local DATA = "the data decides"

bench.section("The kernel library on sim: sectors of global memory", "Touched", "If coalesced")
for _, case in ipairs(CASES) do
  bench.row {name = case[1], ours = case.counts.global_sectors, theirs = case.counts.ideal_sectors,
    at_most = not case.scatters and 1 or nil, note = case.scatters and DATA}
end

bench.section("The kernel library on sim: passes over shared memory", "Made", "With no conflicts")
for _, case in ipairs(CASES) do
  local requests = case.counts.shared_requests
  if requests > 0 then
    bench.row {name = case[1], ours = requests + case.counts.bank_conflicts, theirs = requests,
      at_most = not case.collides and 1 or nil, note = case.collides and DATA}
  end
end

bench.section("The kernel library's scratch memory", "Scratch", "Input")
for _, case in ipairs(CASES) do
  bench.row {name = case[1], ours = case.scratch, theirs = 4 * SIDE * SIDE, unit = "B", at_most = 2}
end
