-- The code made of each Lua kernel against its CUDA twin's, by measures that need no GPU.
local mw = require "moonwarp"
local bench = require "bench.harness"
local cases = require "bench.cases"
local kernels = require "bench.kernels"

local function size_of(kernel) return kernel.sizes[bench.quick and "quick" or "sim"] end

local function count_instructions(case)
  mw.counters(true)
  case.launch()
  mw.sync()
  local count = 0
  for _, line in ipairs(mw.counters(true)) do count = count + line.instructions end
  return count
end

local function instruction_rows()
  local rows = {[true] = {}, [false] = {}}
  for i, kernel in ipairs(kernels) do
    local twin = cases.twin(kernel, size_of(kernel))
    local theirs = count_instructions(twin)
    for checks, list in pairs(rows) do
      local case = cases.lua(kernel, size_of(kernel), checks)
      list[i] = {name = kernel.name, ours = count_instructions(case), theirs = theirs,
        at_most = checks and 1.2 or 1.05}
      bench.verify(kernel.name, case.result, twin.result, kernel.tolerance, kernel.outliers)
    end
  end
  for _, checks in ipairs {true, false} do
    bench.section("PTX instructions executed on sim, checks " .. (checks and "on" or "off"),
      "Lua", "CUDA twin")
    for _, row in ipairs(rows[checks]) do bench.row(row) end
  end
end

local function find_ptxas()
  local home = (os.getenv("CUDA_HOME") or "/usr/local/cuda") .. "/bin/ptxas"
  return bench.shell.lines("command -v ptxas")[1] or bench.shell.exists(home) and home
end

-- An sm_90 multiprocessor runs 64 warps at most. Each of its quarters has 16,384 registers, which
-- a thread takes 8 at a time.
local function resident_warps(registers, block)
  local per_block = (block:count() + 31) // 32
  local warps = math.min(64, 4 * (16384 // (32 * 8 * ((registers + 7) // 8))))
  return warps // per_block * per_block
end

local function assemble(ptxas, ptx)
  local path = bench.shell.write(bench.scratch .. "/kernel.ptx", ptx)
  local run = bench.shell.exec {ptxas, "-v", "-arch=sm_90", path, "-o", path .. ".cubin"}
  assert(run.status == 0, run.output)
  local spilt = 0
  for bytes in run.output:gmatch("(%d+) bytes spill") do spilt = spilt + tonumber(bytes) end
  return tonumber(run.output:match("Used (%d+) registers")), spilt
end

local function register_row(ptxas, kernel)
  local case, twin = cases.lua(kernel, size_of(kernel)), cases.twin(kernel, size_of(kernel))
  local ours, spilt = assemble(ptxas,
    case.kernel:ptx("sm_90", case.config, table.unpack(case.args)))
  local theirs = assemble(ptxas, twin.kernel:ptx("sm_90"))
  local block = case.config.block or mw.block(256)
  bench.row {
    name = kernel.name, at_least = 1,
    ours = spilt == 0 and resident_warps(ours, block) or 0, theirs = resident_warps(theirs, block),
    note = ("%d registers against %d, %d bytes spilt"):format(ours, theirs, spilt),
  }
end

if not bench.has_nvrtc() then
  bench.section("PTX instructions and registers", "Lua", "CUDA twin")
  return bench.not_measured({name = "every kernel"}, "NVRTC is not installed")
end
mw.use("sim")
instruction_rows()
bench.section("Warps that registers allow on an sm_90 multiprocessor (0 if any spill)", "Lua",
  "CUDA twin")
local ptxas = find_ptxas()
if not ptxas then return bench.not_measured({name = "every kernel"}, "ptxas is not installed") end
for _, kernel in ipairs(kernels) do register_row(ptxas, kernel) end
