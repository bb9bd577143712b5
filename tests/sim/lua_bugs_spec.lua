-- Planted mistakes in Lua kernels, each beside its corrected twin.
local bugs = require "sim.bugs"
local findings = require "sim.findings"
local mw = require "moonwarp"
local support = require "support"

local BOUNDS, RACE, UNSET = "out of bounds", "data race", "uninitialized read"

local cases = {
  {"missing_guard", kind = BOUNDS, grid = 3, block = 100, buffer = "out", index = 256, thread = 56},
  {"counts_from_one", kind = BOUNDS, buffer = "input", index = 256, thread = 0},
  {"shared_overrun", kind = BOUNDS, buffer = "cells", index = 32, thread = 32},
  {"swapped_axes", kind = BOUNDS, buffer = "out", index = 8, thread = 8},
  {"slice_overrun", kind = BOUNDS, buffer = "input", index = 200, thread = 0},
  {"unchecked_neighbour", kind = BOUNDS, buffer = "input", index = -1, thread = 0},
  {"unchecked_dynamic", kind = BOUNDS, shared = 64, buffer = "cells", index = 16, thread = 16},
  {"unchecked_array", kind = BOUNDS, buffer = "own", index = 8, thread = 8},
  {"vector_offset", kind = "misaligned", block = 32, buffer = "input", index = 1, thread = 0},
  {"unchecked_vector", kind = "misaligned", block = 32, buffer = "out", index = 2, thread = 0},
  {"reverse", kind = RACE, buffer = "cells", index = 63, thread = 0},
  {"transpose", kind = RACE, buffer = "tile", index = 9, thread = 1, says = "[1][0] of 'tile'"},
  {"tree_sum", kind = RACE, buffer = "partial"},
  {"scan_in_place", kind = RACE, buffer = "sums"},
  {"lost_update", kind = RACE, block = 32, buffer = "out", index = 0},
  {"forgot_the_block", kind = RACE, grid = 2, buffer = "out", index = 0, thread = 0},
  {"race_in_helper", kind = RACE, buffer = "out", index = 0, thread = 1},
  {"stencil_in_place", kind = RACE, grid = 2, buffer = "out", index = 64, thread = 0},
  {"block_barrier_for_grid", kind = RACE, grid = 2, buffer = "empty"},
  {"flag_without_fence", kind = RACE, grid = 2, buffer = "empty", index = 0, thread = 0},
  {"write_after_handing_on", kind = RACE, grid = 64, block = 1, buffer = "empty", index = 3},
  {"two_locks", kind = RACE, grid = 2, buffer = "out", index = 2},
  {"plain_read_of_counter", kind = RACE, buffer = "count", index = 0},
  {"warp_lockstep", kind = RACE, block = 32, shared = 256, buffer = "cells", index = 1, thread = 0},
  {"adds_to_empty", kind = UNSET, buffer = "empty", index = 0, thread = 0},
  {"halo_not_loaded", kind = UNSET, buffer = "cells", index = 64, thread = 63},
  {"bins_not_cleared", kind = UNSET, buffer = "bins", index = 3},
  {"array_gap", kind = UNSET, buffer = "own", index = 7, thread = 7},
  {"branch_on_unset", kind = UNSET, buffer = "empty", index = 0, thread = 0},
  {"barrier_in_branch", kind = "barrier divergence", thread = 32},
  {"barrier_in_strided_loop", kind = "barrier divergence"},
  {"block_sum_in_branch", kind = "barrier divergence", thread = 32},
  {"short_warp", kind = "inactive lane", block = 20},
  {"lane_returned", kind = "inactive lane", thread = 0},
  {"mask_without_caller", kind = "inactive lane", thread = 16},
  {"flag_never_set", kind = "deadlock", grid = 2, buffer = "out", index = 0},
  {"returns_with_lock", kind = "deadlock", buffer = "out", index = 0},
  {"shuffle_in_branch", kind = "deadlock", thread = 0},
}

describe("the checker, on Lua kernels", function()
  support.each_device({"sim"}, function()
    local file = debug.getinfo(bugs.reverse, "S").source:sub(2)
    findings.declare(cases, file, "function bugs.%s(", function(name, bug)
      local kernel = bugs[name](bug)
      local arity = debug.getinfo(kernel, "u").nparams
      return mw.kernel(kernel, {checks = not name:find "^unchecked"}), arity
    end)
  end)
end)

describe("a kernel's own error, in the words of a bad index", function()
  local WORDS = "index %i out of bounds for buffer of 'x', not a multiple of 4"

  support.each_device({"sim", "lua"}, function()
    it("keeps its words, and is no finding", function()
      mw.findings(true)
      local kernel = mw.kernel(function(x) if x[0] == 0 then error(WORDS) end end)
      support.raises(function()
        kernel:launch({grid = 1, block = 1}, mw.zeros("i32", 1))
        mw.sync()
      end, WORDS)
      assert.are.same({}, mw.findings(true))
    end)
  end)
end)
