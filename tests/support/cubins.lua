-- Compiles each Lua kernel that a test launches to a cubin for three generations of GPU.
local mw = require "moonwarp"

local ARCHS = {"sm_75", require "support".newest_arch(), "sm_90"}

local methods = getmetatable(mw.kernel(function() end)).__methods
local launch = methods.launch

-- Under this chunk name, errors pass over the wrapper and still give the spec's own line.
local wrap = load([[
  local launch, note = ...
  return function(kernel, config, ...)
    local args = table.pack(...)
    local _ <close> = setmetatable({}, {__close = function() note(kernel, args) end})
    return launch(kernel, config, ...)
  end]], "@moonwarp/cubins")

local seen, distinct = {}, 0

local function build(kernel, args, tally, thorough)
  local compiles, source = pcall(methods.source, kernel, table.unpack(args, 1, args.n))
  if not compiles then return end -- a refusal, which the test itself is checking
  tally.kernels = tally.kernels + 1
  if seen[source] then return end
  local archs = thorough and ARCHS or {ARCHS[distinct % #ARCHS + 1]}
  seen[source], distinct = true, distinct + 1
  for _, arch in ipairs(archs) do
    local ok, result = pcall(methods.cubin, kernel, arch, table.unpack(args, 1, args.n))
    if not ok or result:sub(1, 4) ~= "\127ELF" then
      tally.failures[#tally.failures + 1] = ("%s, %s: %s"):format(kernel, arch, result)
    end
  end
end

local cubins = {}

-- Until `stop`, launches add to tally.kernels, and what does not build to tally.failures. Each
-- kernel is built for one generation, in turn, or with `thorough` for all.
function cubins.start(tally, thorough)
  methods.launch = wrap(launch, function(kernel, args) build(kernel, args, tally, thorough) end)
end

function cubins.stop()
  methods.launch = launch
end

return cubins
