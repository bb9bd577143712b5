-- What a build offers to programs, as sets of short facts. record.lua takes them from a release,
-- and interface_spec.lua from today's build, which must have every one.
local shell = require "support.shell"

local surface = {}

local function output_of(argv, options)
  local result = shell.exec(argv, options)
  assert(result.status == 0, result.output)
  return result
end

-- The soname, and the functions of ours that the library, the Lua module and the command export.
function surface.symbols(build)
  local dynamic = output_of {"readelf", "-d", build .. "/libmoonwarp.so"}.stdout
  local facts = {["soname " .. dynamic:match("soname: %[(.-)%]")] = true}
  for _, file in ipairs {"libmoonwarp.so", "moonwarp.so", "moonwarp"} do
    local listing = output_of {"readelf", "--dyn-syms", "--wide", build .. "/" .. file}.stdout
    for name in listing:gmatch(" I?FUNC +GLOBAL +DEFAULT +%d+ (%S+)") do
      if name:find("^mw_") or name:find("moonwarp") then facts[file .. " " .. name] = true end
    end
  end
  return facts
end

local function kind_of(value)
  local metatable = debug.getmetatable(value)
  return metatable and rawget(metatable, "__call") and "function" or type(value)
end

-- The exports of the running build, and the methods, fields and operators of its types. The manual
-- adds what only a running job or a result has: moonwarp.mpi, and the fields of plain tables.
function surface.lua()
  local mw, manual, facts = require "moonwarp", require "moonwarp.manual", {}
  for _, module in ipairs {"moonwarp", "moonwarp.kernels"} do
    for name, value in pairs(require(module)) do
      facts[("%s.%s, a %s"):format(module, name, kind_of(value))] = true
    end
  end
  -- A type is registered when its first object is made.
  local objects = {
    mw.zeros("u8", 1), mw.kernel(function() end), mw.stream(), mw.event(), mw.plan(function() end),
    mw.param(1), mw.device(), mw.grid(1), mw.block(1), mw.config {}, mw.module "__device__ int x;",
  }
  for _, object in ipairs(objects) do
    local metatable = debug.getmetatable(object)
    for name, value in pairs(metatable) do
      if type(value) == "function" and name ~= "__gc" then
        facts[metatable.__name .. " " .. name] = true
      end
    end
  end
  for class, metatable in pairs(manual.metatables()) do
    for name in pairs(metatable.__methods) do facts[class .. ":" .. name] = true end
    for _, name in ipairs(metatable.__fields) do facts[class .. "." .. name] = true end
  end
  for _, entry in ipairs(manual.entries) do
    if entry.owner then facts["the manual's " .. entry.name] = true end
  end
  return facts
end

-- Which flags of a text from --help the command accepts, and whether each takes a value.
function surface.flags(build, help)
  local function accepts(...)
    return shell.exec {build .. "/moonwarp", "--help", ...}.status == 0
  end
  local facts = {}
  for spellings in help:gmatch("\n  (%-.-)  ") do
    for flag in (" " .. spellings):gmatch(" (%-[%w-]*)") do
      local use = accepts(flag) and "alone" or accepts(flag, "cpu") and "with a value"
      if use then facts[flag .. " " .. use] = true end
    end
  end
  return facts
end

local WORKLOAD = [[
  local mw = require "moonwarp"
  mw.kernel(function(x) x[0] = 1 end):launch({cover = 1}, mw.zeros("i32", 1))
  mw.use("cuda")
  mw.cublas_matmul(mw.zeros("f32", 4, 4), mw.zeros("f32", 4, 4), mw.zeros("f32", 4, 4))]]

-- Which of `names` the command asks its environment for, in a run that compiles a kernel and uses
-- the stand-in driver; `preload` ends with getenv.c's library. Others, such as those of the prompt,
-- can only be found as strings of its C or Lua code.
function surface.variables(build, names, preload)
  local home <close> = shell.scratch()
  local standin = build .. "/tests/standin/libcuda.so"
  local env = {
    LD_PRELOAD = preload, HOME = home.path, MOONWARP_CACHE = false, XDG_CACHE_HOME = false,
    MOONWARP_DEVICE = "cpu", MOONWARP_DRIVER = standin, MOONWARP_CUBLAS = standin,
    MOONWARP_CC = false,
  }
  local asked = output_of({build .. "/moonwarp", "-"}, {env = env, stdin = WORKLOAD}).stderr
  env.MOONWARP_NVRTC = false
  asked = asked .. output_of({build .. "/moonwarp", "--info"}, {env = env}).stderr
  local code, facts = shell.read(build .. "/moonwarp"), {}
  for _, name in ipairs(names) do
    facts[name .. " is read"] = asked:find("getenv " .. name .. "\n", 1, true) and true
    facts[name .. " is named"] = code:find(name .. '["\0]') and true
  end
  return facts
end

return surface
