-- The benchmarks' harness, and the rows for a GPU, whose code must work before there is one.
local support = require "support"

local function bench(...)
  return support.run({"tests/bench/run.lua", ...}, {cwd = support.root, timeout = 600})
end

local function harness(source)
  return support.run_script('local mw, bench = require "moonwarp", require "bench.harness" ' ..
    source, {env = {MOONWARP_BENCH_BUILD = support.build, LUA_PATH = support.root .. "/tests/?.lua",
      MOONWARP_BENCH_SCRATCH = support.temp_dir()}})
end

describe("make bench", function()
  it("runs the GPU's rows, and gives figures only on a GPU", function()
    if not support.has_gpu then support.need_standin() end
    local output = support.succeeds(bench("--quick", "gpu"))
    local names = {"saxpy |", "nbody", "pagerank", "host time for a launch",
      "replay of a 100-step plan"}
    for _, name in ipairs(names) do
      local row = output:sub((assert(output:find("| " .. name, 1, true)))):match("[^\n]*")
      support.contains(row, support.has_gpu and "quick run" or "| | | | <=")
    end
    support.contains(output, "0 met, 0 missed")
  end)

  it("verifies results of any type, shape and device, within a tolerance", function()
    local output = support.succeeds(harness([[
      local function try(...)
        print((select(2, pcall(bench.verify, "x", ...)) or "ok"):match("[^:]*$"))
      end
      local ones, some = mw.empty("f32", 300, 100):fill(1), mw.empty("f32", 300, 100):fill(1)
      some[299][99], some[200][1] = 1.5, 1.01
      try(some, ones) try(some, ones, 0.1) try(some, ones, 0.5) try(some, ones, 0.1, 1 / 20000)
      try(some:to("lua"), some:bytes()) try(some, ones:slice(1))
      try(mw.buffer("i64", {1 << 60}), mw.buffer("i64", {1 << 60 | 1}))
      try(mw.buffer("f64", {1}), mw.buffer("f64", {math.huge}), 0.1)]]))
    assert.are.equal(table.concat({
      " element 20001 is 1.0099999904633, not 1.0 (2 of 30000 differ)",
      " element 29999 is 1.5, not 1.0 (1 of 30000 differ)", "ok", "ok", "ok",
      " the results differ in size or type",
      " element 0 is 1152921504606846976, not 1152921504606846977 (1 of 1 differ)",
      " element 0 is 1.0, not inf (1 of 1 differ)", ""}, "\n"), output)
  end)

  it("fails a peer that imports and cannot run a kernel, but not one that is absent", function()
    local python, folder = support.need_numpy(), support.temp_dir()
    support.write(folder .. "/warp.py", "import something_that_it_needs")
    support.write(folder .. "/numba.py", [[
prange = range
def njit(*args, **options): return lambda *given: None]])
    local function peers(path)
      return support.run({"tests/bench/run.lua", "--quick", "peers"},
        {cwd = support.root, env = {PYTHON = python, PYTHONPATH = path}})
    end
    local result = peers(folder)
    assert.are.equal(1, result.status)
    support.contains(result.stdout, "FAILED: status 1, its saxpy is wrong",
      "No module named 'something_that_it_needs'", "0 not measured, 2 failed")
    python = "/nowhere/python"
    support.contains(support.succeeds(peers(false)), "2 not measured, 0 failed")
  end)

  it("names a benchmark that it does not have", function()
    local result = bench("nonesuch")
    assert.are.equal(2, result.status)
    support.contains(result.stderr, "there is no benchmark 'nonesuch'")
  end)

  it("judges rows, and refuses a wrong result", function()
    local output = support.succeeds(harness([[
      bench.row {name = "a", ours = 12, theirs = 10, at_most = 1.2}
      bench.row {name = "b", ours = 15, theirs = 10, at_most = 1.2}
      bench.row {name = "c", ours = 2, theirs = 4, at_least = 4, speedup = true}
      print(pcall(bench.verify, "d", mw.buffer("f32", {1, 0 / 0}), mw.buffer("f32", {1, 2}), 0.1))
    ]]))
    support.contains(output, "| a | 12 | 10 | 1.2x | <= 1.2x | met |",
      "1.5x | <= 1.2x | MISSED by 25.0%",
      "2x faster | >= 4x | MISSED by 50.0%", "false\td: element 1 is")
  end)
end)
