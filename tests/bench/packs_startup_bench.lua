-- A whole process whose kernels come from a pack, against one that finds them in a warm cache.
local bench = require "bench.harness"
local native = require "bench.native"
local packs = require "bench.packs"

local shell = bench.shell

local script = shell.write(bench.scratch .. "/library.lua", [[
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local n = tonumber(arg[1])
local saxpy = mw.kernel(function(a, x, y)
  local i = mw.global_x()
  if i < #y then y[i] = a * x[i] + y[i] end
end)
local x, y = mw.arange("f32", n), mw.ones("f32", n)
saxpy:launch({cover = n}, 2, x, y)
assert(K.sum(y) == n * n and (x * y + 1):max() == (n - 1) * (2 * n - 1) + 1)
]])
local image = shell.write(bench.scratch .. "/in.pgm", "P5 24 16 255\n" .. ("\0\40\90"):rep(128))
local EDGES = "scripts/hosts/edges.lua"

local gpu = bench.gpu()
local has_gpu = gpu or bench.has_nvrtc() and shell.exists(bench.standin)
local archs = bench.quick and {packs.levels()[1]} or packs.levels()
if has_gpu then table.insert(archs, gpu and gpu.arch or "sm_90") end
if has_gpu and not bench.quick then table.insert(archs, "sm_80,sm_90") end

local function make(name, ...) return packs.make(name, table.concat(archs, ","), ...) end
local edges_pack, library_pack = make("edges", EDGES), make("library", script, 100)

local function run_edges(pack)
  native.feed(image, bench.build .. "/tests/packs/edges", EDGES, table.unpack {pack})
end

local function run_library(count)
  return function(pack)
    local _ <close> = packs.with {MOONWARP_PACK = pack or false}
    native.spawn(bench.moonwarp, script, count)
  end
end

local CASES = {
  {"the example", edges_pack, run_edges},
  {"a script with the library, at the size that was packed", library_pack, run_library("100")},
  {"the same at another size", library_pack, run_library("2777")},
}

local function section(title, env, note)
  bench.section("A whole process on " .. title, "From a pack", "Warm cache")
  for _, case in ipairs(CASES) do
    local name, pack, run = table.unpack(case)
    local row = {name = name, unit = "s", at_most = 1.2,
      note = ("%.1f MB of pack%s"):format(#shell.read(pack) / 1e6, note or "")}
    if env then
      local _ <close> = packs.with(env)
      row.ours, row.theirs = bench.time({function()
        local _ <close> = packs.with(packs.BARE)
        run(pack)
      end, run}, 31)
      bench.row(row)
    else
      bench.not_measured(row, "no GPU, and the stand-in driver needs cuda.h and NVRTC")
    end
  end
end

section("cpu", {MOONWARP_DEVICE = "cpu"})
section(gpu and "cuda" or "the stand-in",
  has_gpu and {MOONWARP_DEVICE = "cuda", MOONWARP_DRIVER = not gpu and bench.standin or nil},
  not gpu and "; only the host's side" or nil)
