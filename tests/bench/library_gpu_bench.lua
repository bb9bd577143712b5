-- The kernel library on a GPU, against a copy, CUB and cuBLAS.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local product = require "moonwarp.kernels.product"
local bench = require "bench.harness"

local TITLE = "The kernel library on a GPU"

local gpu, report = bench.gpu(), bench.use_gpu(TITLE)
if not report then return end

local N, SIDE = bench.quick and 20000 or 1 << 27, bench.quick and 132 or 4096

-- A function that gives the seconds from an idle GPU until `work` is done.
local function timed(work, prepare)
  return function()
    if prepare then prepare() end
    mw.sync()
    local start = mw.clock()
    work()
    mw.sync()
    return mw.clock() - start
  end
end

local function map_row()
  local function affine(x, a, b) return a * x + b end
  local x <close> = K.random("f32", 1, N)
  local out <close> = mw.empty("f32", N)
  local copy, map = bench.time {timed(function() out:copy(x) end),
    timed(function() K.map(affine, out, x, -1, 1) end)}
  -- Both 1 - x and its inverse are exact.
  bench.verify("map", out:slice(0, 1), ("f"):pack(1 - x[0]))
  bench.verify("map", K.map(affine, out, out, -1, 1), x)
  report {name = "map against a device-to-device copy", ours = 8e-9 * N / map,
    theirs = 8e-9 * N / copy, unit = "GB/s", at_least = 0.9}
end

-- The program that times CUB, or nil and the reason.
local function build_cub()
  local home = (os.getenv("CUDA_HOME") or "/usr/local/cuda") .. "/bin/nvcc"
  local nvcc = bench.shell.exists(home) and home or bench.shell.lines("command -v nvcc")[1]
  if not nvcc then return nil, "nvcc is not installed" end
  local program = bench.scratch .. "/cub"
  local argv = {nvcc, "-std=c++17", "-o", program, "tests/bench/library/cub.cu"}
  local rest = gpu and {"-O2", "-arch=" .. gpu.arch}
    or {"-arch=compute_90", "-code=compute_90", "--no-compress", "-cudart=none", "-nodlink",
      "-cudadevrt=none", "tests/bench/library/cudart.cpp", "-Xlinker", bench.standin}
  local built = bench.shell.exec(table.move(rest, 1, #rest, #argv + 1, argv), {timeout = 600})
  assert(built.status == 0, "nvcc failed\n" .. built.output)
  return program
end

-- `ours` times the library, and `result` gives what it makes of the input.
local function cub_row(program, row, input, ours, result)
  local from, to = bench.scratch .. "/input.bin", bench.scratch .. "/output.bin"
  input:save(from)
  local ran = bench.shell.exec({program, row.algorithm, from, to, bench.quick and "1" or "11"},
    {timeout = 600})
  assert(ran.status == 0, ran.output)
  row.ours = 1e-9 * N / bench.time {ours}
  row.theirs, row.unit = 1e-9 * N / tonumber(ran.stdout:match("seconds (%S+)")), "G elements/s"
  local got = result()
  bench.verify(row.name, got, mw.load(to, got.dtype))
  report(row)
end

local function cub_rows()
  local rows = {
    {name = "sum of f32 against CUB", algorithm = "sum", at_least = 0.9},
    {name = "scan of f32 against CUB", algorithm = "scan", at_least = 0.9},
    {name = "sort of u32 against CUB", algorithm = "sort", at_least = 0.6},
  }
  local program, why = build_cub()
  if not program then
    for _, row in ipairs(rows) do bench.not_measured(row, why) end
    return
  end
  local words <close> = K.random("u32", 2, N)
  -- The sums of these stay small whole numbers, so that any order gives the same bytes.
  local x <close> = K.map(function(word) return word % 7 - 3 end, mw.empty("f32", N), words)
  local keys <close> = mw.empty("u32", N)
  bench.attempt(rows[1].name, cub_row, program, rows[1], x, timed(function() K.sum(x) end),
    function() return mw.buffer("f32", {K.sum(x)}) end)
  bench.attempt(rows[2].name, cub_row, program, rows[2], x, timed(function() K.scan(x):free() end),
    function() return K.scan(x) end)
  bench.attempt(rows[3].name, cub_row, program, rows[3], words,
    timed(function() K.sort(keys) end, function() keys:copy(words) end), function() return keys end)
end

local function matmul_row()
  local row = {name = "the Lua matmul of f32 against cuBLAS", unit = "TFLOP/s", at_least = 0.7}
  local a, b = K.random("f32", 3, SIDE, SIDE), K.random("f32", 4, SIDE, SIDE)
  local got, want = mw.empty("f32", SIDE, SIDE), mw.empty("f32", SIDE, SIDE)
  local available, why = mw.cublas_matmul(want, a, b)
  if not available then return bench.not_measured(row, why) end
  local ours, theirs = bench.time {timed(function() product.multiply(got, a, b) end),
    timed(function() mw.cublas_matmul(want, a, b) end)}
  bench.verify("matmul", got, want, 1e-4)
  row.ours, row.theirs = 2e-12 * SIDE ^ 3 / ours, 2e-12 * SIDE ^ 3 / theirs
  report(row)
end

bench.section(TITLE)
bench.attempt("map", map_row)
bench.attempt("matmul", matmul_row)
bench.attempt("against CUB", cub_rows)
