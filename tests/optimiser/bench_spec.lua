-- The benchmarks' harness, and the rows for a GPU, whose code must work before there is one.
local support = require "support"

local function bench(...)
  return support.run({"tests/bench/run.lua", ...}, {cwd = support.root, timeout = 600})
end

describe("make bench", function()
  it("runs the GPU's rows, and gives figures only on a GPU", function()
    if not support.has_gpu then support.need_standin() end
    local output = support.succeeds(bench("--quick", "gpu"))
    local names = {"saxpy", "nbody", "host time for a launch", "replay of a 100-step plan"}
    for _, name in ipairs(names) do
      local row = output:sub((assert(output:find("| " .. name, 1, true)))):match("[^\n]*")
      support.contains(row, support.has_gpu and "quick run" or "| | | | <=")
    end
    support.contains(output, "0 met, 0 missed")
  end)

  it("names a benchmark that it does not have", function()
    local result = bench("nonesuch")
    assert.are.equal(2, result.status)
    support.contains(result.stderr, "there is no benchmark 'nonesuch'")
  end)

  it("judges rows, and refuses a wrong result", function()
    local output = support.succeeds(support.run_script([[
      local mw, bench = require "moonwarp", require "bench.harness"
      bench.row {name = "a", ours = 12, theirs = 10, at_most = 1.2}
      bench.row {name = "b", ours = 15, theirs = 10, at_most = 1.2}
      bench.row {name = "c", ours = 2, theirs = 4, at_least = 4, speedup = true}
      print(pcall(bench.verify, "d", mw.buffer("f32", {1, 0 / 0}), mw.buffer("f32", {1, 2}), 0.1))
    ]], {env = {MOONWARP_BENCH_BUILD = support.build, MOONWARP_BENCH_SCRATCH = support.temp_dir(),
      LUA_PATH = support.root .. "/tests/?.lua"}}))
    support.contains(output, "| a | 12 | 10 | 1.2x | <= 1.2x | met |",
      "1.5x | <= 1.2x | MISSED by 25.0%",
      "2x faster | >= 4x | MISSED by 50.0%", "false\td: element 1 is")
  end)
end)
