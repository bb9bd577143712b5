-- Correct Lua kernels that look suspicious give their result and no finding.
local findings = require "sim.findings"
local mw = require "moonwarp"
local support = require "support"

local thread, block, id = mw.thread_idx_x, mw.block_idx_x, mw.global_x

-- What each does, its config, the first elements of its output, and the kernel.
local cases = {
  {"reduces a block again and again", {grid = 1, block = 100}, {3 * 4950 + 300 + 3 * 99},
    function(input, out, _)
      local total = 0
      for round = 0, input[2] do
        total = total + mw.block_sum(input[thread()] + round) + mw.block_max(input[thread()])
      end
      if thread() == 70 then out[0] = total end
    end},
  {"reduces what is left of a block", {grid = 1, block = 128}, {1 + 2 + 97, 97},
    function(input, out, _)
      local t = input[thread()]
      if t ~= 1 and t ~= 2 and t ~= 97 then return end
      local sum, top = mw.block_sum(t), mw.block_max(mw.f32(t))
      out[0], out[1] = sum, mw.i32(top)
    end},
  {"passes values round a grid that loses threads", {grid = 3, block = 40}, {23, 24, 25},
    function(input, out, empty)
      if id() >= 100 then return end
      local value = input[id()]
      for _ = 1, input[3] do
        empty[id()] = value
        mw.sync_grid()
        value = empty[(id() + 41) % 100]
        mw.sync_grid()
      end
      out[id()] = value
    end},
  {"passes values round a cluster", {grid = 2, block = 64, cluster = 2}, {127, 126},
    function(input, out, empty)
      empty[id()] = input[id()]
      mw.sync_cluster()
      out[id()] = empty[127 - id()]
    end},
  {"takes a lock in every lane", {grid = 2, block = 48}, {0, 95 * 48},
    function(input, out, _)
      while mw.atomic_cas(out, 0, 0, 1) ~= 0 do end
      out[1] = out[1] + input[id()]
      mw.atomic_store(out, 0, 0)
    end},
  {"reads a flag plainly once it has waited for it", {grid = 2, block = 32}, {7, 7, 7},
    function(_, out, empty)
      if id() == 63 then mw.atomic_store(out, 0, 7) end
      while mw.atomic_load(out, 0) == 0 do end
      empty[id()] = out[0]
      if id() < 2 then out[id() + 1] = empty[id()] end
    end},
  {"reads the first block's data at the end of a chain", {grid = 100, block = 1}, {1, 2, 3},
    function(_, out, empty)
      while block() > 0 and mw.atomic_load(out, block() - 1) == 0 do end
      empty[block()] = block() > 0 and empty[block() - 1] + empty[0] or 1
      mw.atomic_store(out, block(), empty[block()])
    end},
  {"finds a float maximum with atomics", {grid = 1, block = 96}, {95},
    function(input, out, _)
      local top = mw.shared("f32", 1)
      if thread() == 0 then top[0] = -1 end
      mw.sync_threads()
      mw.atomic_max(top, 0, input[thread()])
      mw.sync_threads()
      out[0] = mw.i32(top[0])
    end},
  {"packs halves and bytes side by side", {grid = 1, block = 63}, {124, 122},
    function(input, out, _)
      local halves, bytes, t = mw.shared("f16", 64), mw.shared("u8", 64), thread()
      halves[t], bytes[t] = input[t], input[t]
      mw.sync_threads()
      out[t] = mw.i32(halves[62 - t]) + bytes[62 - t]
    end},
  {"uses part of a vector", {grid = 1, block = 32}, {1, 3, 5},
    function(input, out, empty)
      local t = thread()
      empty[4 * t], empty[4 * t + 2] = input[t], input[t + 1]
      local a, _, c, _ = mw.load_vector(empty, 4 * t)
      out[t] = a + c
    end},
  {"guards a value that may be unset", {grid = 1, block = 64}, {0, 1, 0, 3},
    function(input, out, _)
      local odd, t = mw.shared("i32", 64), thread()
      if t % 2 == 1 then odd[t] = input[t] end
      mw.sync_threads()
      local value = odd[t]
      out[t] = t % 2 == 1 and value or 0
    end},
  {"reaches one barrier from both sides of a branch", {grid = 1, block = 64}, {-63, 62},
    function(input, out, _)
      local cells, t = mw.shared("i32", 64), thread()
      if input[t] % 2 == 0 then cells[t] = t else cells[t] = -t end
      mw.sync_threads()
      if input[t] % 2 == 0 then out[t] = cells[63 - t] else mw.atomic_add(out, t, cells[63 - t]) end
    end},
}

describe("a large buffer", function()
  support.each_device({"sim"}, function()
    it("keeps track of what was written, through fills and copies", function()
      local last = (1 << 23) - 1
      local pick = mw.kernel(function(from, out) out[0] = from[last] end)
      local out, large = mw.zeros("i32", 1), mw.empty("i32", last + 1):fill(7)
      pick:launch({grid = 1, block = 1}, large, out)
      findings.assert_none()
      assert.are.equal(7, out[0])
      pick:launch({grid = 1, block = 1}, large:copy(mw.empty("i32", last + 1)), out)
      assert.are.equal("uninitialized read", mw.findings(true)[1].kind)
      large:free()
    end)
  end)
end)

describe("a correct Lua kernel", function()
  support.each_device({"sim", "cuda"}, function()
    for _, case in ipairs(cases) do
      local name, config, expected, fn = table.unpack(case)
      it(name, function()
        local input, out, empty = findings.buffers()
        mw.kernel(fn):launch(config, input, out, empty)
        assert.are.same(expected, out:slice(0, #expected):totable())
        findings.assert_none()
      end)
    end
  end)
end)
