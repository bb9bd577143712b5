-- The counters, and how findings are folded, named and handed to scripts.
local mw = require "moonwarp"
local support = require "support"

local source = [[
extern "C" __global__ void gather(const float *in, float *out, int stride) {
  float value = in[threadIdx.x * stride];
  out[threadIdx.x] = value;
}
template <class T> __global__ void banks(int stride) {
  __shared__ volatile T s[33 * 32];
  s[threadIdx.x * stride] = 1;
}
extern "C" __global__ void branch(int *out, int limit) {
  if (threadIdx.x < limit)
    atomicAdd(out, 1);
}
]]

describe("the simulator", function()
  support.each_device({"sim"}, function()
    local module

    before_each(function()
      module = module or support.has_nvrtc and mw.module(source, {name = "count.cu"})
      mw.findings(true)
    end)

    -- The counts of one launch, by line.
    local function count(name, threads, ...)
      mw.counters(true)
      module:kernel(name):launch({grid = 1, block = threads}, ...)
      local lines = {}
      for _, line in ipairs(mw.counters()) do
        assert.are.same({name, "count.cu"}, {line.kernel, line.file})
        lines[line.line] = line
      end
      return lines
    end

    it("counts the sectors of each global request", function()
      local input, out = mw.zeros("f32", 1024), mw.zeros("f32", 65)
      for stride, sectors in pairs {[0] = {2, 2}, {8, 8}, {16, 8}, [8] = {64, 8}, [16] = {64, 8}} do
        local line = count("gather", 64, input, out, stride)[2]
        assert.are.same({2, sectors[1], sectors[2]},
          {line.global_requests, line.global_sectors, line.ideal_sectors})
      end
      assert.are.equal(10, count("gather", 64, input, out:slice(1, 64), 1)[3].global_sectors)
    end)

    it("counts the extra passes over shared banks", function()
      for name, cases in pairs {
        ["banks<float>"] = {[0] = 0, 0, 1, 0, 3, [32] = 31, [33] = 0},
        ["banks<char>"] = {0, [4] = 0, [8] = 1},
        ["banks<double>"] = {0, 2, [16] = 30},
      } do
        for stride, conflicts in pairs(cases) do
          local line = count(name, 32, stride)[7]
          assert.are.same({1, conflicts}, {line.shared_requests, line.bank_conflicts})
        end
      end
    end)

    it("counts instructions and divergent branches", function()
      for limit, divergent in pairs {[32] = 0, [40] = 1} do
        local lines = count("branch", 96, mw.zeros("i32", 1), limit)
        assert.are.same({3, divergent}, {lines[10].branches, lines[10].divergent_branches})
        local warps = (limit + 31) // 32
        assert.are.equal(lines[11].instructions // warps * limit, lines[11].thread_instructions)
        assert.are.equal(warps, lines[11].global_requests)
      end
    end)

    it("adds up the counts of launches until they are cleared", function()
      local out = mw.zeros("i32", 1)
      local once = count("branch", 32, out, 32)[11].instructions
      module:kernel("branch"):launch({grid = 2, block = 32}, out, 32)
      for _, line in ipairs(mw.counters(true)) do
        if line.line == 11 then once = line.instructions / once end
      end
      assert.are.same({3, {}}, {once, mw.counters()})
    end)

    it("folds repeated findings, over threads and launches", function()
      for _ = 1, 2 do count("gather", 64, mw.empty("f32", 64), mw.zeros("f32", 64), 1) end
      local origin = {0, 0, 0}
      assert.are.same({{
        kind = "uninitialized read", kernel = "gather", file = "count.cu", line = 2, count = 128,
        block = origin, thread = origin, buffer = "argument 1", index = 0,
        other = {file = "count.cu", line = 3, block = origin, thread = origin},
        message = "count.cu:2: uninitialized read: read of index 0 of argument 1 "
          .. "(block 0,0,0 thread 0,0,0); the value is stored at count.cu:3",
      }}, mw.findings(true))
      assert.are.same({}, mw.findings())
    end)

    it("follows unset elements through copies and fills", function()
      local input, out = mw.zeros("f32", 32), mw.zeros("f32", 32)
      input:slice(8, 8):copy(mw.empty("f32", 8))
      input:slice(8, 4):fill(1)
      input[15] = 1
      count("gather", 32, input, out, 1)
      local found = mw.findings(true)
      assert.are.same({1, 12, 3}, {#found, found[1].index, found[1].count})
    end)

    it("keeps a kernel within the views that it was given", function()
      local whole = mw.zeros("f32", 64)
      support.raises(function() count("gather", 32, whole:slice(8, 16), mw.zeros("f32", 32), 1) end,
        "count.cu:2: out of bounds: read of index 16 of argument 1 of length 16")
    end)

    it("refuses a cooperative grid that is too large to hold", function()
      local config = {grid = 8193, block = 256, cooperative = true}
      support.raises(function() module:kernel("branch"):launch(config, mw.zeros("i32", 1), 0) end,
        "a cooperative grid of 8193 blocks is past the simulator's limit of 8192")
    end)

    it("refuses a clear flag that is not a boolean", function()
      support.raises(function() mw.findings "yes" end, "expected true, false or nothing")
    end)
  end)
end)
