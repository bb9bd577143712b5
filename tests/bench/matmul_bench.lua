-- K.matmul on `cpu` against NumPy, with the built-in product and with a BLAS. A process chooses its
-- BLAS once, so each table is timed by another run of this script. Times are the least of several,
-- since NumPy's threads wait for each other by spinning, and suffer far more from any other load.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local product = require "moonwarp.product"
local bench = require "bench.harness"

-- Each case is repeated for this long, in which the scheduler spreads new threads over the cores.
local SECONDS, TARGET = bench.quick and 0 or 0.15, 1.2

-- The type, the shapes of the factors as they are stored, and which of them are then transposed.
local CASES = {
  {"f32", {1000, 1000}, {1000, 1000}, large = true},
  {"f32", {1024, 1024}, {1024, 1024}, large = true},
  {"f64", {1000, 1000}, {1000, 1000}, large = true},
  {"f64", {1024, 1024}, {1024, 1024}, large = true},
  {"f32", {1024, 1024}, {1024, 1024}, "a", large = true},
  {"f32", {1024, 1024}, {1024, 1024}, "b", large = true},
  {"c64", {512, 512}, {512, 512}, large = true},
  {"f32", {4096, 4096}, {4096}}, {"f64", {2048, 2048}, {2048}}, {"f32", {1000, 1000}, {1000}},
  {"f32", {4096}, {4096, 4096}}, {"f32", {1000, 1000}, {1000}, "a"}, {"f32", {1 << 22}, {1 << 22}},
  {"f32", {256, 256}, {256, 256}}, {"f32", {64, 64}, {64, 64}, untargeted = true},
  {"f32", {32, 1024}, {1024, 1024}, "b"}, {"f32", {8, 2048}, {2048, 2048}},
  {"f32", {2048, 2048}, {2048, 8}}, {"f32", {1000, 8}, {8, 1000}},
  {"f32", {1 << 20, 3}, {3, 3}}, {"f32", {1 << 20, 3}, {3}},
  {"f64", {1 << 18, 8}, {1 << 18, 8}, "a"},
  {"f32", {64, 128, 128}, {64, 128, 128}}, {"f32", {4096, 16, 16}, {4096, 16, 16}},
  {"f32", {1 << 16, 3, 3}, {1 << 16, 3, 3}},
}

local function file_of(n, name) return ("%s/%d.%s.npy"):format(bench.scratch, n, name) end

local function name_of(case)
  local function spell(shape, letter)
    return table.concat(shape, "×") .. (case[4] == letter and " transposed" or "")
  end
  return ("%s, %s by %s"):format(case[1], spell(case[2], "a"), spell(case[3], "b"))
end

local function measure(n, theirs)
  local case = CASES[n]
  local a, b, want = mw.load(file_of(n, "a")), mw.load(file_of(n, "b")), mw.load(file_of(n, "out"))
  a, b = case[4] == "a" and a:t() or a, case[4] == "b" and b:t() or b
  local options = {out = mw.zeros(case[1], want.shape)}
  K.matmul(a, b, options)
  local ours, last = math.huge, mw.clock() + SECONDS
  repeat
    local start = mw.clock()
    K.matmul(a, b, options)
    ours = math.min(ours, mw.clock() - start)
  until start >= last
  local part = case[1] == "c64" and "f32" or case[1]
  bench.verify(name_of(case), options.out:reinterpret(part), want:reinterpret(part))
  bench.row {name = name_of(case), ours = ours, theirs = theirs, unit = "s",
    at_most = not case.untargeted and TARGET or nil}
end

mw.use("cpu")
if arg[1] then
  local numpy_name, times, which = table.unpack(arg)
  bench.section("K.matmul: " .. product.describe(mw.device()), "Moonwarp", numpy_name)
  for number, seconds in times:gmatch("seconds (%d+) (%S+)") do
    local n = math.tointeger(number)
    if which == "all" or CASES[n].large then
      bench.attempt(name_of(CASES[n]), measure, n, tonumber(seconds))
    end
  end
  return
end

local python, numpy_name = require("bench.numpy").find()
if not python then
  bench.section("K.matmul", "Moonwarp", "NumPy")
  return bench.not_measured({name = "every row", at_most = TARGET}, "NumPy is not installed")
end

-- The sums of these stay small whole numbers, so that any order gives the same bytes.
local function small(word) return word % 7 - 3 end

local command = {python, "tests/bench/library/products.py", bench.scratch, SECONDS}
for n, case in ipairs(CASES) do
  for i, name in ipairs {"a", "b"} do
    local shape, count = {}, 1
    for axis, length in ipairs(case[i + 1]) do
      shape[axis] = bench.quick and math.min(length, 50) or length
      count = count * shape[axis]
    end
    local values = K.map(small, mw.empty("f32", count), K.random("u32", 2 * n + i, count))
    values:astype(case[1]):reshape(shape):save(file_of(n, name))
  end
  command[#command + 1] = n .. ":" .. (case[4] or "")
end

-- Some machines hold OpenBLAS to old kernels, for the sake of old versions. That would flatter us.
local function at_full_speed(env)
  if not bench.quick then env.OPENBLAS_CORETYPE, env.OPENBLAS_L2_SIZE = false, false end
  return env
end

local ran = bench.shell.exec(command, {env = at_full_speed {}})
assert(ran.status == 0, ran.output)

local function report(which, env)
  io.stdout:flush()
  assert(os.execute(bench.shell.command({bench.moonwarp, arg[0], numpy_name, ran.stdout, which},
    env)))
end

report("all", {MOONWARP_BLAS = "off"})
local library = ran.stdout:match("library ([^\n]*)")
if library then report("large", at_full_speed {MOONWARP_BLAS = library}) end
if product.describe(mw.device()):find("^OpenBLAS") then report("large", {}) end
