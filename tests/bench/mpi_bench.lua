-- mpi.allreduce against MPI_Allreduce called from C, by the same two ranks on the same memory.
local bench = require "bench.harness"
local launcher = require "mpi.launcher"

local row = {name = "sum of 64 MiB of f32", unit = "s", at_most = 1.1}

if arg[1] ~= "rank" then
  bench.section("Allreduce between two ranks, through shared memory", "Moonwarp", "C")
  local missing = launcher.missing(bench.build)
  if missing then return bench.not_measured(row, missing) end
  local result = launcher.run(2, {bench.moonwarp, "--device=cpu", arg[0], "rank"},
    {timeout = 300, env = {OMPI_MCA_mpi_yield_when_idle = false}})
  assert(result.status == 0, result.output)
  return io.write(result.stdout)
end

local mpi = require "moonwarp.mpi"
local mw = require "moonwarp"
local host = require "mpi.host"

local count = bench.quick and 1 << 16 or 1 << 24
local x, total = mw.empty("f32", count), string.pack("f", 3):rep(count)

local function timed(name, reduce)
  return function()
    x:fill(mpi.rank + 1)
    mpi.barrier()
    local start = mw.clock()
    reduce()
    local seconds = mw.clock() - start
    mpi.barrier()
    bench.verify(name, x, total)
    return seconds
  end
end

row.ours, row.theirs = bench.time({
  timed("mpi.allreduce", function() mpi.allreduce(x, "sum") end),
  timed("MPI_Allreduce", function() host.sum(x.address, count) end),
}, 21)
if mpi.rank == 0 then bench.row(row) end
