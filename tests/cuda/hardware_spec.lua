-- What only the `cuda` device has. These specs use the real GPU where there is one,
-- and so assume nothing about its model.
local mw = require "moonwarp"
local support = require "support"

local function need_gpu() support.skip_unless(support.has_gpu, "it needs a real GPU") end

local bump = mw.kernel(function(x)
  local i = mw.global_x()
  if i < #x then x[i] = x[i] + 1 end
end, {name = "bump"})

describe("a GPU", function()
  support.each_device({"cuda"}, function()
    it("tells a kernel's resources, which bound its block and its cooperative grid", function()
      local hungry = mw.module([[
        __global__ void hungry(float *x, int n) {
          float held[100];
        #pragma unroll
          for (int i = 0; i < 100; i++) held[i] = x[i];
          for (int turn = 0; turn < n; turn++)
        #pragma unroll
            for (int i = 0; i < 100; i++) held[i] = held[i] * held[(i + 1) % 100] + 1;
        #pragma unroll
          for (int i = 0; i < 100; i++) x[i] = held[i];
        }]]):kernel("hungry")
      local x, device = mw.zeros("f32", 100), mw.device()
      local info = hungry:info({grid = 1, block = 128}, x, 0)
      assert.is_true(info.registers >= 100 and info.max_threads <= 512)
      assert.is_true(info.occupancy > 0 and info.occupancy <= 0.5)
      support.raises(function() hungry:launch({grid = 1, block = 1024}, x, 0) end,
        "1024 threads, over the limit of " .. info.max_threads)

      local config = mw.config {grid = 1, block = 1024, cooperative = true}
      local most = bump:info(config, x).blocks_per_multiprocessor * device.multiprocessors
      bump:launch(config:with {grid = most}, x)
      assert.are.equal(1, x[99])
      support.raises(function() bump:launch(config:with {grid = most + 1}, x) end,
        "over the limit of " .. most)
      support.raises(function() bump:info(config:with {shared = device.max_shared + 1}, x) end,
        "over the limit of " .. device.max_shared)
    end)

    it("takes its largest shared memory and its largest cluster", function()
      local x, device = mw.zeros("i32", 16), mw.device()
      bump:launch({grid = 16, block = 1, shared = device.max_shared}, x)
      local largest = device.max_cluster > 1 and device.max_cluster
      bump:launch({grid = 16, block = 1, cluster = largest}, x)
      assert.are.equal(2, x[15])
    end)

    it("keeps a graph node's attributes when a param changes", function()
      local fill = mw.kernel(function(x, value)
        mw.sync_grid()
        x[mw.global_x()] = value + mw.cluster_rank()
      end)
      local x, value, clusters = mw.zeros("i32", 2), mw.param(1), mw.device().max_cluster > 1
      local config = {grid = 2, block = 1, cluster = clusters and 2, shared = 50000, priority = -1}
      local plan = mw.plan(function() fill:launch(config, x, value) end)
      plan:run()
      value:set(10)
      plan:run()
      assert.are.same({10, clusters and 11 or 10}, x:totable())
    end)

    it("loses its context to a fault in CUDA C++, and resets it or says to restart", function()
      local printed = support.succeeds(support.run_script([[
        local mw = require "moonwarp"
        local poke = mw.module("__global__ void poke(long long at) { *(int *)at = 1; }")
        local held = mw.zeros("i32", 1)
        poke:kernel("poke"):launch({grid = 1, block = 1}, 8)
        print(select(2, pcall(mw.sync)))
        print(mw.device().lost, (pcall(held.totable, held)))
        local reset, why = pcall(mw.device().reset, mw.device())
        print(reset and mw.zeros("i32", 1):fill(7)[0] or why:match("restart the process"))
      ]], {device = "cuda"}))
      local ending = printed:match("illegal memory access[^\n]* is lost[^\n]*\ntrue\tfalse\n(.*)")
      assert.is_true(ending == "7\n" or ending == "restart the process\n", printed)
    end)

    it("exchanges data and events with a second GPU", function()
      local printed = support.succeeds(support.run_script([[
        local mw = require "moonwarp"
        if mw.devices()[2].kind ~= "cuda" then return end
        local bump = mw.kernel(function(x) x[mw.global_x()] = x[mw.global_x()] + 1 end)
        local config, first = mw.config {grid = 4, block = 64}, mw.zeros("i32", 256)
        local second, host = first:to("cuda:1"), mw.pinned("i32", 256)
        for _ = 1, 10 do
          bump:launch(config, first)
          local done = mw.event():record()
          mw.use("cuda:1")
          local stream = mw.stream():wait(done)
          bump:launch(config:with {stream = stream}, second:copy(first, stream))
          first:copy(second)
          mw.use("cuda:0")
        end
        print(first[255], host:copy(second)[0])
      ]], {device = "cuda", env = {STANDIN_GPUS = "2"}}))
      support.skip_unless(printed ~= "", "it needs two GPUs")
      assert.are.equal("20\t20\n", printed)
    end)

    -- It never fills the GPU, which other specs are using meanwhile.
    it("makes and drops 100 MB a thousand times, and refuses more than it has", function()
      for round = 1, 1000 do mw.empty("u8", 100e6):slice(0, 1):fill(round) end
      support.raises(function() mw.empty("u8", mw.device().memory + 1) end, "not enough memory on")
      assert.are.equal(0, mw.zeros("u8", 1)[0])
    end)

    it("launches over, fills and copies more than 2^32 bytes, at once and in a plan", function()
      need_gpu()
      local length = (1 << 32) + 10
      support.skip_unless(mw.device().memory > 6 * length, "this GPU has too little memory")
      local a <close> = mw.zeros("u8", length)
      local b <close> = mw.empty("u8", length)
      local function ends(x) return x:slice(0, 10):bytes() .. x:slice(length - 20):bytes() end
      bump:launch({cover = length}, a)
      assert.are.equal(("\1"):rep(30), ends(b:copy(a)))
      mw.plan(function()
        bump:launch({cover = length}, a:fill(6))
        b:copy(a)
      end):run()
      assert.are.equal(("\7"):rep(30), ends(b))
    end)
  end)
end)
