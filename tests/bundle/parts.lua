-- The parts of a run on a GPU machine, the most valuable first. Each has one of
--   commands   the arguments of each moonwarp to run
--   benchmark  a name for tests/bench/run.lua
--   tests      files and folders for tests/run.lua, less those of earlier parts; on `devices`, by
--              default cuda, and with each file `split` among several processes if that is set
-- `shows` has patterns for the lines of output that the summary repeats.
-- `share` is the most of the run's time that a part may take. The shares add up to more than 1,
-- since few parts will need theirs. A part that is `apart` runs only when it is named.
local ROWS = {"^| %a[^|]*| %d", "FAILED", "not measured: .* not ", "^rows: "}

return {
  {name = "demo", share = 0.2, shows = {": correct on "}, commands = {
    {"--device", "cuda", "scripts/saxpy.lua"},
    {"--device", "cuda", "scripts/matmul.lua"},
    {"--device", "cuda", "scripts/histogram.lua"},
  }},
  {name = "selftest", share = 0.1, shows = {"^bandwidth: ", "^launch: ", "^result: ", "FAILED"},
    commands = {{"--device", "cuda", "--selftest"}}},
  {name = "tiles", share = 0.2, split = true, tests = {
    "tests/tiles", "tests/library/tensor_product_spec.lua", "tests/library/attention_spec.lua",
    "tests/library/norm_spec.lua",
  }},
  {name = "tile-speed", share = 0.3, shows = ROWS, benchmark = "tiles_gpu"},
  {name = "behaviour", share = 0.25, tests = {"tests/behaviour"}},
  {name = "kernel-speed", share = 0.2, shows = ROWS, benchmark = "gpu"},
  {name = "library-speed", share = 0.2, shows = ROWS, benchmark = "library_gpu"},
  {name = "array-speed", share = 0.1, shows = ROWS, benchmark = "arrays_gpu"},
  {name = "driver", share = 0.25,
    tests = {"tests/cuda", "tests/runtime", "tests/embed", "tests/extending", "tests/cli"}},
  {name = "packs", share = 0.1, tests = {"tests/packs"}},
  -- The same expected values, on the card and on the simulator.
  {name = "simulator", share = 0.15, devices = "cuda,sim,cpu", tests = {
    "tests/sim/instructions_spec.lua", "tests/sim/maths_spec.lua", "tests/sim/toolkit_spec.lua",
    "tests/sim/cuda_correct_spec.lua", "tests/sim/lua_correct_spec.lua",
  }},
  -- A GPU takes every type, which makes these few files long.
  {name = "arrays", share = 0.25, tests = {"tests/arrays"}},
  {name = "library", share = 0.4, split = true, tests = {"tests/library"}},
  {name = "rest", share = 1, tests = {"tests"}},
  {name = "peers", share = 1, apart = true, shows = {"^###", "^| %a", "^rows: "},
    benchmark = "gpu_peers"},
}
