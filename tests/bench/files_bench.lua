-- mw.load of 500 MB on `cpu`, from the page cache: its time, and the process's peak memory.
local mw = require "moonwarp"
local bench = require "bench.harness"
local native = require "bench.native"

local ARRAYS, EACH = 100, bench.quick and 2500 or 1250000 -- of f32

mw.use("cpu")
local whole, parts = mw.empty("f32", ARRAYS, EACH), {}
mw.kernel(function(x)
  local i = mw.global_x()
  if i < #x then x[i] = i % 1000003 end
end):launch({cover = ARRAYS * EACH}, whole:reshape(-1))
for i = 0, ARRAYS - 1 do parts["layer." .. i] = whole[i] end

local function peak_of_loading(path)
  local result = bench.shell.exec {bench.moonwarp, "--device=cpu", "-e", ([[
    local loaded = mw.load(%q)
    print(io.open("/proc/self/status"):read("a"):match("VmHWM:%%s*(%%d+)"))]]):format(path)}
  return assert(tonumber(result.stdout), result.output) / 1024
end

-- Has `fn` timed with the last round's buffers gone. If it returns a number, it has timed itself.
-- A virtual machine hands idle pages back to its host, and getting them again would hide every
-- other cost. So as many are used and freed just before.
local function with_new_memory(fn)
  return function()
    collectgarbage()
    mw.empty("f32", ARRAYS, EACH):fill(0):free()
    mw.sync()
    local start = mw.clock()
    local result = fn()
    return type(result) == "number" and result or mw.clock() - start
  end
end

local function measure(ending)
  local path = bench.scratch .. "/weights" .. ending
  if ending == ".npy" then whole:save(path) else mw.save(path, parts) end
  local sources = ending == ".npy" and {whole} or parts
  local ours, copy, read = bench.time({
    with_new_memory(function() return mw.load(path) end),
    with_new_memory(function()
      local copies = {}
      for name, source in pairs(sources) do copies[name] = source:to("cpu") end
      mw.sync()
      return copies
    end),
    with_new_memory(function() return native.read(path) end),
  }, 7)
  local loaded = mw.load(path)
  for i = 0, ARRAYS - 1 do
    bench.verify(ending, loaded[ending == ".npy" and i or "layer." .. i], whole[i])
  end
  bench.row {name = ending .. ", against copying its arrays into new buffers", ours = ours,
    theirs = copy, unit = "s", at_most = 1.25}
  bench.row {name = ending .. ", against one read() into huge pages", ours = ours, theirs = read,
    unit = "s"}
  local file <close> = assert(io.open(path))
  bench.row {name = ending .. ", peak memory against its size",
    ours = peak_of_loading(path), theirs = file:seek("end") / 2 ^ 20, unit = "MiB", at_most = 1.05}
  os.remove(path)
end

bench.section("Loading a file on cpu", "mw.load")
for _, ending in ipairs {".safetensors", ".npy", ".npz"} do
  bench.attempt(ending, measure, ending)
end
