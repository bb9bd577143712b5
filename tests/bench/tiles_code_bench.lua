-- The code of the tile kernels against that of their Triton twins at the same tile, by measures
-- that need no GPU. sim's GPU is chosen as it starts, so each is a run of its own.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local attention = require "moonwarp.kernels.attention"
local choice = require "moonwarp.kernels.tile_choice"
local tensor = require "moonwarp.kernels.tensor_product"
local bench = require "bench.harness"
local gemm = require "bench.tiles.gemm"
local launches = require "bench.launches"
local measure = require "library.measure"
local sass = require "bench.sass"
local triton = require "bench.tiles.triton"

local lack = triton.lack()
if lack then
  bench.section("Tile kernels against Triton's")
  return bench.not_measured({name = "every row"}, lack)
end
if not arg[1] then
  for _, arch in ipairs {"90", "80"} do
    assert(os.execute(bench.shell.command({bench.moonwarp, arg[0], arch},
      {MOONWARP_SIM_ARCH = arch})))
  end
  return
end

local ARCH = tonumber(arg[1])
local SIDE, INNER, HEADS, TOKENS, WIDTH = 256, 512, 2, 384, 128

-- `tile` has the extents of one turn's products, of which there are `products`.
local PRODUCT = {twin = "product", products = 1, sizes = {SIDE, SIDE, INNER}, stages = 3,
  shape = {SIDE, SIDE}, inputs = {{"a", SIDE, INNER}, {"b", INNER, SIDE}}, tolerance = 0.005}
local HEAD_SHAPE = {HEADS, TOKENS, WIDTH}
local ATTENTION = {twin = "attention", products = 2, sizes = HEAD_SHAPE, stages = 2,
  shape = HEAD_SHAPE, tolerance = 0.01, inputs = {{"q", table.unpack(HEAD_SHAPE)},
    {"k", table.unpack(HEAD_SHAPE)}, {"v", table.unpack(HEAD_SHAPE)}}}

mw.use("sim")
local square = mw.empty("bf16", SIDE, SIDE)
local library_tile = choice.choose(square, square, square)
local flash_tile = attention.choose_tile(mw.empty("bf16", HEAD_SHAPE))

local function short_product(warps)
  return {name = "the short product", problem = PRODUCT, tile = {128, 128, 64}, warps = warps,
    run = function(out, a, b)
      local kernel, config = gemm(out, 128, 128, 64)
      kernel:launch({grid = config.grid, block = 32 * warps}, out, a, b)
    end}
end

-- A twin has as many warps as we have that multiply.
local CASES = {
  short_product(8),
  short_product(4),
  {name = "K.matmul", problem = PRODUCT, run = tensor.multiply, warps = library_tile.threads // 32,
    tile = {library_tile.rows, library_tile.columns, library_tile.bytes // 2}},
  {name = "K.attention", problem = ATTENTION, tile = {flash_tile.rows, flash_tile.keys, WIDTH},
    warps = flash_tile.threads // 32,
    run = function(out, q, k, v) K.attention(q, k, v, {causal = true, out = out}) end},
}

-- Runs a kernel on sim, checks what it gave against NumPy's answer, and returns its counters.
local function counts_of(case, folder, work, result)
  local counts = measure.counts(work)
  local finding = mw.findings(true)[1]
  assert(not finding, finding and finding.message)
  bench.verify(case.name, result():astype("f32"), mw.load(folder .. "/answer.npy"),
    case.problem.tolerance)
  return counts
end

local function run_twin(case, folder)
  local problem = case.problem
  triton.run(bench.build .. "/oracles/triton", "build_twin.py", folder, problem.twin, ARCH,
    case.warps, problem.stages, table.concat(case.tile, ","), table.concat(problem.sizes, ","))
  local launch = assert(loadfile("tests/oracles/launch.lua", "t",
    setmetatable({arg = {folder}}, {__index = _G})))
  return {cubin = folder .. "/kernel.cubin", counts = counts_of(case, folder, launch,
    function() return mw.load(folder .. "/result.bin", "bf16") end)}
end

-- On the twin's data.
local function run_ours(case, folder)
  local out, inputs = mw.empty("bf16", case.problem.shape), {}
  for i, input in ipairs(case.problem.inputs) do
    inputs[i] = mw.load(("%s/%s.bin"):format(folder, input[1]), "bf16")
      :reshape(table.unpack(input, 2))
  end
  local ours, arch = {}, "sm_" .. ARCH
  local function keep_code(kernel, ...)
    assert(not ours.cubin, case.name .. " is more than one kernel")
    ours.cubin = bench.shell.write(folder .. "/ours.cubin", kernel:cubin(arch, ...))
    ours.ptx = bench.shell.write(folder .. "/ours.ptx", kernel:ptx(arch, ...))
  end
  ours.counts = counts_of(case, folder, function()
    launches(function() case.run(out, table.unpack(inputs)) end, keep_code)
  end, function() return out end)
  return ours
end

local function shortest(loops, is_wanted)
  local best
  for _, loop in ipairs(loops) do
    if is_wanted(loop) and (not best or #loop < #best) then best = loop end
  end
  return best
end

-- The main loop is the shortest that has products: a longer one is round it, or masks its scores.
-- `total` is what all of a block's warps issue for one turn. However the work is unrolled or shared
-- among warps, the loop runs as often as it takes to make the turn's multiplications.
local function read_loops(case, cubin)
  local code = sass.read(cubin)
  local loops = sass.loops(code)
  local main = assert(shortest(loops, function(loop) return sass.multiplications(loop) > 0 end),
    "no loop has tensor-core instructions")
  local producer = sass.count(main, "UTMALDG") == 0
    and shortest(loops, function(loop) return sass.count(loop, "UTMALDG") > 0 end) or {}
  local turn = case.problem.products * case.tile[1] * case.tile[2] * case.tile[3]
  return {code = code, main = main, producer = producer,
    total = #main * turn // sass.multiplications(main) + #producer}
end

local function quality_row(case)
  local loops, faults = case.ours.loops, {}
  local notes = bench.run {sass.find_tool("ptxas"), "-v", "-arch=sm_90a", case.ours.ptx, "-o",
    case.ours.ptx .. ".cubin"}
  local checks = {
    {"no HGMMA", sass.count(loops.main, "HGMMA") == 0},
    {"no TMA", sass.count(loops.main, "UTMALDG") + #loops.producer == 0},
    {"it spills", sass.count(loops.code, "LDL", "STL") > 0},
    {"it is serialised", notes:find("serialized")},
  }
  for _, check in ipairs(checks) do faults[#faults + 1] = check[2] and check[1] or nil end
  bench.row {name = case.title, ours = #checks - #faults, theirs = #checks, at_least = 1,
    note = faults[1] and table.concat(faults, ", ")}
end

local function loop_row(case)
  local ours, theirs = case.ours.loops, case.theirs.loops
  bench.row {name = case.title, ours = ours.total, theirs = theirs.total, at_most = 1,
    note = ("loops of %d and a producer's %d, against %d"):format(#ours.main, #ours.producer,
      #theirs.main)}
end

local function sector_row(case)
  bench.row {name = case.title, ours = case.ours.counts.global_sectors,
    theirs = case.theirs.counts.global_sectors, at_most = 1}
end

local function bank_row(case)
  local counts = case.ours.counts
  bench.row {name = case.title, ours = counts.shared_requests + counts.bank_conflicts,
    theirs = counts.shared_requests, at_most = 1,
    note = ("%d conflicts, and Triton has %d"):format(counts.bank_conflicts,
      case.theirs.counts.bank_conflicts)}
end

local function print_table(title, ours, theirs, print_row)
  bench.section(title, ours, theirs)
  for _, case in ipairs(CASES) do bench.attempt(case.title, print_row, case) end
end

for i, case in ipairs(CASES) do
  local folder = ("%s/sm%d-%d"):format(bench.scratch, ARCH, i)
  case.title = ("%s, %s, %d warps"):format(case.name, table.concat(case.tile, "x"), case.warps)
  case.theirs = run_twin(case, folder)
  case.ours = run_ours(case, folder)
  for _, side in ipairs(ARCH == 90 and {case.ours, case.theirs} or {}) do
    side.loops = read_loops(case, side.cubin)
  end
end

if ARCH == 90 then
  print_table("Tiles on sm_90a: HGMMA, TMA, no spill and no serialisation", "Held", "Wanted",
    quality_row)
  print_table("Tiles on sm_90a: SASS instructions of all warps, for one turn of the main loop",
    "Lua", "Triton", loop_row)
end
print_table(("Tiles on sim as sm_%d: sectors of global memory"):format(ARCH), "Lua", "Triton",
  sector_row)
print_table(("Tiles on sim as sm_%d: passes over shared memory"):format(ARCH), "Made",
  "With no conflicts", bank_row)
