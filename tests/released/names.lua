-- The text that names a kernel's tuning results, for many kernels. A release records a digest of
-- each, with the kernels' sources, so later changes to kernels.lua or the generator do not matter.
local mw = require "moonwarp"
local shell = require "support.shell"
local tuning = require "moonwarp.tuning"

local names = {}

local GENERATED = 300

local function digest(text)
  local hash, padded = #text, text .. ("\0"):rep(8)
  for at = 1, #text, 8 do
    hash = (hash ~ string.unpack("<i8", padded, at)) * 0x9e3779b97f4a7c15
    hash = hash ~ hash >> 29
  end
  return ("%016x"):format(hash)
end

local function digest_of(options, body, ...)
  return digest(tuning.code(mw.kernel(body, options), ...))
end

-- The digests of the kernels in a text like kernels.lua, by name, with checks and without.
function names.of_written(source)
  local digests = {}
  for name, case in pairs(assert(load(source, "=kernels"))()) do
    digests[name] = digest_of({}, table.unpack(case))
    digests[name .. ", unchecked"] = digest_of({checks = false}, table.unpack(case))
  end
  return digests
end

-- The digest of a program from tests/optimiser/programs.lua.
function names.of_generated(source)
  return digest_of({}, assert(load(source, "=program"))(mw))
end

-- Run by a release's own command: writes what names_spec.lua needs to `path`.
function names.record(path)
  local written = shell.read(assert(package.searchpath("released.kernels", package.path)))
  local lines = {("return {source = %q, written = {"):format(written)}
  local digests = {}
  for name, sum in pairs(names.of_written(written)) do
    digests[#digests + 1] = ("[%q] = %q,"):format(name, sum)
  end
  table.sort(digests)
  lines[2] = table.concat(digests, "\n") .. "}, generated = {"
  local generate = require "optimiser.programs"
  for seed = 1, GENERATED do
    local is_accepted, source = pcall(generate, seed) -- it may use what the release lacks
    if is_accepted then
      lines[#lines + 1] = ("{source = %q, digest = %q},"):format(source, names.of_generated(source))
    end
  end
  shell.write(path, table.concat(lines, "\n") .. "}}\n")
end

return names
