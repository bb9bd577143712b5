-- The code made of each Lua kernel against its CUDA twin's, by measures that need no GPU.
local mw = require "moonwarp"
local bench = require "bench.harness"
local cases = require "bench.cases"
local fields = require "bench.fields"
local kernels = require "bench.kernels"
local sass = require "bench.sass"
local structs = require "bench.structs"
local summary = require "bench.summary"

local function size_of(kernel) return kernel.sizes[bench.quick and "quick" or "sim"] end

local function count_instructions(case)
  mw.counters(true)
  case.launch()
  mw.sync()
  local count = 0
  for _, line in ipairs(mw.counters(true)) do count = count + line.instructions end
  return count
end

local function instruction_rows(title, list, checks, at_most)
  bench.section("PTX instructions executed on sim, " .. title, "Lua", "CUDA twin")
  local rows = {}
  for i, kernel in ipairs(list) do
    local case = cases.lua(kernel, size_of(kernel), checks)
    local twin = cases.twin(kernel, size_of(kernel))
    local ours, theirs = count_instructions(case), count_instructions(twin)
    bench.verify(kernel.name, case.result, twin.result, kernel.tolerance, kernel.outliers)
    rows[i] = {name = kernel.name, ours = ours, theirs = theirs, at_most = at_most}
    bench.row(rows[i])
  end
  return rows
end

local ptxas, nvdisasm = sass.find_tool("ptxas"), sass.find_tool("nvdisasm")

-- An sm_90 multiprocessor runs 64 warps at most. Each of its quarters has 16,384 registers, which
-- a thread takes 8 at a time.
local function resident_warps(registers, block)
  local per_block = (block:count() + 31) // 32
  local warps = math.min(64, 4 * (16384 // (32 * 8 * ((registers + 7) // 8))))
  return warps // per_block * per_block
end

-- The registers, spilt bytes and machine instructions of the one kernel in `ptx` that is named so.
local function assemble(ptx, name)
  local entry = assert(ptx:match("%.entry (" .. name .. "[%w_]*)"))
  local path = bench.shell.write(bench.scratch .. "/kernel.ptx", ptx)
  local log = bench.run {ptxas, "-v", "-arch=sm_90", "-e", entry, path, "-o", path .. ".cubin"}
  local code = {registers = tonumber(log:match("Used (%d+) registers")), spilt = 0}
  for bytes in log:gmatch("(%d+) bytes spill") do code.spilt = code.spilt + tonumber(bytes) end
  local instructions = nvdisasm and sass.read(path .. ".cubin") or {}
  code.length = #instructions - sass.count(instructions, "NOP")
  return code
end

local function machine_code(kernel)
  local case, twin = cases.lua(kernel, size_of(kernel)), cases.twin(kernel, size_of(kernel))
  return {
    name = kernel.name, block = case.config.block or mw.block(256),
    ours = assemble(case.kernel:ptx("sm_90", case.config, table.unpack(case.args)), kernel.name),
    theirs = assemble(twin.kernel:ptx("sm_90"), kernel.name),
  }
end

local function register_row(code)
  local ours, theirs = code.ours, code.theirs
  bench.row {
    name = code.name, at_least = 1,
    ours = ours.spilt == 0 and resident_warps(ours.registers, code.block) or 0,
    theirs = resident_warps(theirs.registers, code.block),
    note = ("%d registers against %d, %d bytes spilt"):format(ours.registers, theirs.registers,
      ours.spilt),
  }
end

if not bench.has_nvrtc() then
  bench.section("PTX instructions and registers", "Lua", "CUDA twin")
  return bench.not_measured({name = "every kernel"}, "NVRTC is not installed")
end
mw.use("sim")
local regular = instruction_rows("checks on", kernels, true, 1.2)
instruction_rows("checks off", kernels, false, 1.05)
local on_structs = instruction_rows("checks on, with vectors and structs", structs, true, 1.05)
local from_fields = instruction_rows("checks on, in several fields", fields, true, 1.25)
summary.print("PTX instructions executed against the twin's, checks on",
  {mean = 1.05, worst = 1.25}, from_fields, regular, on_structs)

bench.section("Warps that registers allow on an sm_90 multiprocessor (0 if any spill)", "Lua",
  "CUDA twin")
if not ptxas then return bench.not_measured({name = "every kernel"}, "ptxas is not installed") end
local codes = {}
for _, list in ipairs {kernels, structs} do
  for _, kernel in ipairs(list) do
    codes[#codes + 1] = machine_code(kernel)
    register_row(codes[#codes])
  end
end

bench.section("SASS instructions in the sm_90 code, checks on", "Lua", "CUDA twin")
if not nvdisasm then
  return bench.not_measured({name = "every kernel"}, "nvdisasm is not installed")
end
for _, code in ipairs(codes) do
  bench.row {name = code.name, ours = code.ours.length, theirs = code.theirs.length}
end
