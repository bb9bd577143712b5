-- Starts Open MPI jobs that stay on this machine and talk through shared memory.
local shell = require "support.shell"

local launcher = {}

-- `isolated` can start no other host. mpirun will not start without an interface for its own
-- control channel, so that is the loopback.
launcher.env = {
  OMPI_MCA_pml = "ob1",
  OMPI_MCA_btl = "self,vader",
  OMPI_MCA_osc = "sm",
  OMPI_MCA_plm = "isolated",
  OMPI_MCA_oob_tcp_if_include = "lo",
  OMPI_MCA_ess_singleton_isolated = "1",
  OMPI_MCA_btl_vader_single_copy_mechanism = "none", -- containers forbid the others
  OMPI_MCA_odls_base_sigkill_timeout = "0",
  OMPI_MCA_rmaps_base_oversubscribe = "1",
  OMPI_MCA_mpi_yield_when_idle = "1", -- other tests are running too
  ASAN_OPTIONS = "detect_leaks=0", -- Open MPI frees little, and unloads its plugins
  OMPI_ALLOW_RUN_AS_ROOT = "1",
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM = "1",
  HWLOC_COMPONENTS = "-gl,-opencl", -- the first looks for X servers
}

-- Why no job can be run from this build, or nil.
function launcher.missing(build)
  if not shell.exists(build .. "/moonwarp_mpi.so") then return "the MPI module is not built" end
  if not (shell.lines("mpirun --version 2>/dev/null")[1] or ""):find("Open MPI") then
    return "Open MPI is not installed"
  end
end

-- Runs `argv` as that many ranks, or alone if `ranks` is nil. The options are shell.exec's.
function launcher.run(ranks, argv, options)
  local env = {}
  for name, value in pairs(launcher.env) do env[name] = value end
  for name, value in pairs(options.env or {}) do env[name] = value end
  if ranks then
    argv = {"mpirun", "--bind-to", "none", "-n", ranks, table.unpack(argv)}
  end
  return shell.exec(argv, {env = env, cwd = options.cwd, timeout = options.timeout})
end

return launcher
