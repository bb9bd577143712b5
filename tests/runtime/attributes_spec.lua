-- Launch attributes, and the intrinsics that go with them.
local mw = require "moonwarp"
local support = require "support"
local raises = support.raises

local add = mw.kernel(function(to, from, value)
  local i = mw.global_x()
  if i < #to then to[i] = from[i] + value end
end, {name = "add"})

-- It lets its dependent start before it has written anything.
local primary = mw.kernel(function(x)
  mw.dependency_trigger()
  x[mw.global_x()] = x[mw.global_x()] + 1
end, {name = "primary"})

local dependent = mw.kernel(function(to, from)
  mw.dependency_wait()
  to[mw.global_x()] = 10 * from[mw.global_x()]
end, {name = "dependent"})

local idle = mw.kernel(function(x, needed)
  if not needed then return end
  mw.dependency_wait()
  x[0] = 1
end, {name = "idle"})

local four = mw.config {grid = 4, block = 1}

local function untimed() return mw.event {timing = false} end

local function need_clusters()
  support.skip_unless(mw.device().max_cluster > 1, "this GPU has no clusters")
end

-- Each is tried alone first, so that a failure on a new GPU names its cause.
local function hints()
  return {
    {priority = -1}, {shared_carveout = 25}, {nvlink_scheduling = true}, {sync_domain = "remote"},
    {sync_domain_map = {0, 1}}, {access_window = mw.zeros("f32", 64)},
    {cluster_scheduling = "spread"}, {programmatic_serialization = true},
    mw.device().max_cluster > 1 and {cluster = 2, preferred_cluster = 4} or {},
  }
end

describe("launch attributes", function()
  support.each_device(function()
    it("that are hints are accepted one by one, at once and in a plan", function()
      local from = mw.buffer("i32", {1, 2, 3, 4})
      for _, hint in ipairs(hints()) do
        local config, to = four:with(hint), mw.zeros("i32", 2, 4)
        local ok, problem = pcall(function()
          dependent:launch(config, to[0], from)
          mw.plan(function() dependent:launch(config, to[1], from) end):run()
        end)
        assert(ok, ("%s: %s"):format(config, problem))
        assert.are.same({{10, 20, 30, 40}, {10, 20, 30, 40}}, to:totable(), tostring(config))
      end
    end)

    it("that are hints are accepted all together", function()
      local triggered, started, x = untimed(), untimed(), mw.zeros("i32", 4)
      local config = four:with {programmatic_event = triggered, completion_event = started}
      for _, hint in ipairs(hints()) do config = config:with(hint) end
      dependent:launch(config, x, mw.buffer("i32", {1, 2, 3, 4}))
      mw.stream():wait(triggered):wait(started):sync()
      assert.are.same({10, 20, 30, 40}, x:totable())
    end)

    it("group blocks in clusters, whose barrier and ranks work, at once and in a plan", function()
      need_clusters()
      local pass = mw.kernel(function(ranks, seen)
        local block, rank = mw.block_idx_x(), mw.cluster_rank()
        if mw.thread_idx_x() == 1 then ranks[block] = rank + 10 * block end
        mw.sync_cluster()
        if mw.thread_idx_x() == 0 then seen[block] = ranks[block - rank + (rank + 1) % 4] end
      end)
      local config, ranks = mw.config {grid = 8, block = 2, cluster = 4}, mw.zeros("i32", 8)
      local seen, wanted = mw.zeros("i32", 2, 8), {11, 22, 33, 0, 51, 62, 73, 40}
      pass:launch(config, ranks, seen[0])
      mw.plan(function() pass:launch(config, ranks:fill(0), seen[1]) end):run()
      assert.are.same({wanted, wanted}, seen:totable())
    end)

    it("round a cover up to whole clusters, and refuse clusters that do not fit", function()
      local blocks = mw.zeros("i32", 1)
      local count = mw.kernel(function(n)
        if mw.global_id() == 0 then n[0] = mw.grid_dim_x() end
      end)
      local function run(config) return count:launch(config, blocks) or blocks[0] end
      if mw.device().max_cluster == 1 then
        return raises(function() run {cover = 513, cluster = 2} end, "attribute 'cluster'")
      end
      assert.are.equal(4, run {cover = 513, cluster = 2})
      for message, config in pairs {
        ["does not divide the grid's 3"] = {grid = 3, cluster = 2},
        ["the cluster has 32 blocks"] = {grid = {8, 4}, cluster = {8, 4}},
        ["the preferred_cluster has 32 blocks"] = {grid = 32, cluster = 2, preferred_cluster = 32},
        ["preferred_cluster needs a cluster"] = {grid = 2, preferred_cluster = 2},
        ["must be a multiple of the cluster's 2"] = {grid = 6, cluster = 2, preferred_cluster = 3},
      } do
        config.block = 1
        raises(function() run(config) end, "attributes_spec.lua:", message)
      end
    end)

    it("let a grid meet again and again, with or without asking to be cooperative", function()
      local rotate = mw.kernel(function(x, turns)
        local i = mw.global_x()
        if i >= #x then return end
        for _ = 1, turns do
          local value = x[(i + 1) % #x]
          mw.sync_grid()
          x[i] = value
          mw.sync_grid()
        end
      end)
      local start, wanted = {}, {}
      for i = 1, 100 do start[i], wanted[i] = i, (i + 6) % 100 + 1 end
      local x = mw.buffer("i32", start)
      rotate:launch({cover = #x, block = 40}, x, 4)
      rotate:launch({cover = #x, block = 40, cooperative = true, stream = mw.stream()}, x, 3)
      assert.are.same(wanted, x:totable())
    end)

    it("let a dependent kernel start early, and it still sees its primary's data", function()
      local x, y = mw.buffer("i32", {1, 2, 3, 4}), mw.zeros("i32", 2, 4)
      local early = four:with {programmatic_serialization = true}
      primary:launch(four, x)
      dependent:launch(early, y[0], x)
      local ready = untimed()
      primary:launch(four:with {stream = mw.stream(), programmatic_event = ready}, x)
      dependent:launch(early:with {stream = mw.stream():wait(ready)}, y[1], x)
      assert.are.same({{20, 30, 40, 50}, {30, 40, 50, 60}}, y:totable())
    end)

    it("never take an early event for the end of its kernel", function()
      local early = four:with {programmatic_serialization = true}
      for name, follow in pairs {
        ["the host"] = function(event, y, x) y:copy(event:sync() and x:totable()) end,
        ["a copy"] = function(event, y, x) y:copy(x, mw.stream():wait(event)) end,
        ["a kernel that does not wait"] = function(event, y, x)
          add:launch(early:with {stream = mw.stream():wait(event)}, y, x, 0)
        end,
        ["work after a dependent kernel that had no need to wait"] = function(event, y, x)
          idle:launch(early:with {stream = mw.stream():wait(event)}, x, false)
          y:copy(x)
        end,
        ["a dependent kernel that is not next"] = function(event, y, x)
          local stream = mw.stream():wait(event)
          dependent:launch(early:with {stream = stream}, y:fill(0, stream), x)
        end,
      } do
        for _, key in ipairs {"programmatic_event", "completion_event"} do
          local x, y, event = mw.buffer("i32", {-1, -1, -1, -1}), mw.zeros("i32", 4), untimed()
          local stream = mw.stream()
          mw.sync()
          primary:launch(four:with {stream = stream, [key] = event}, x)
          follow(event, y, x)
          assert.are.same({0, 0, 0, 0}, y:totable(), name .. " after a " .. key)
        end
      end
    end)
  end)

  it("keep a dependent kernel's loads after its wait", function()
    support.need_nvrtc()
    local x, y = mw.zeros("i32", 4), mw.zeros("i32", 4)
    support.contains(add:ptx("sm_90", x, y, 1), "ld.global.nc")
    local ptx = dependent:ptx("sm_90", x, y)
    assert.matches("griddepcontrol%.wait.*ld%.global", ptx)
    assert.not_matches("ld.global.nc", ptx, 1, true)
  end)
end)
