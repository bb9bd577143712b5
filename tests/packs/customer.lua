-- What the specs of packs share: a developer's machine that makes them, and a customer's that has
-- no PATH, no NVRTC and no cache.
local mw = require "moonwarp"
local support = require "support"

local customer = {}

local is_arm = support.processor() == "aarch64"
customer.processor = is_arm and "armv8-a" or "x86-64"
customer.foreign = is_arm and "x86-64" or "armv8-a"

-- Whether this run is `make test-packs`.
customer.is_long = os.getenv("MOONWARP_TEST_PACKS") == "1"

-- What to pack for, so that the run's `cpu` or `cuda` is served.
function customer.arch(kind)
  if kind == "cpu" then return customer.processor end
  return support.has_gpu and mw.device("cuda").arch or "sm_90"
end

-- The variables of a machine with no compiler. `device` is a kind, or the architecture of a
-- stand-in GPU, as 86. `more` has the last word.
function customer.env(device, pack, more)
  local env = {
    PATH = "", MOONWARP_CC = false, MOONWARP_NVRTC = "/nowhere", MOONWARP_CACHE_MB = "0",
    MOONWARP_PACK = pack or false, MOONWARP_DEVICE = device,
  }
  if math.type(device) then
    support.need_standin()
    env.MOONWARP_DEVICE, env.MOONWARP_DRIVER, env.STANDIN_ARCH = "cuda", support.standin, device
  end
  for name, value in pairs(more or {}) do env[name] = value end
  return env
end

function customer.run(device, pack, args, more)
  return support.run(args, {env = customer.env(device, pack, more)})
end

-- Runs the command with --pack, which must have nothing to say. Returns the pack's path, and what
-- the script printed.
function customer.pack(archs, args, path, env)
  path = path or support.temp_dir() .. "/app.pack"
  local result = support.run({"--pack", path, "--arch", archs, table.unpack(args)}, {env = env})
  assert(result.status == 0 and result.stderr == "", result.output)
  return path, result.stdout
end

-- A function that makes that pack at its first call, and then remembers it.
function customer.shared_pack(archs, args)
  local path
  return function()
    path = path or customer.pack(type(archs) == "function" and archs() or archs, args)
    return path
  end
end

-- Asserts that a process ended with an error, not a signal, and said each of the plain strings.
function customer.fails(result, ...)
  assert(result.status == 1, ("status %d: %s"):format(result.status, result.output))
  support.contains(result.stderr, ...)
end

return customer
