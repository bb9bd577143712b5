-- Sizes, launch configs, and the limits that a launch is checked against.
local mw = require "moonwarp"
local support = require "support"
local raises = support.raises

describe("grids and blocks", function()
  it("have three lengths, a count and a spelling", function()
    local grid = mw.grid(4, 2)
    assert.are.same({4, 2, 1, 8}, {grid.x, grid.y, grid.z, grid:count()})
    assert.are.equal("grid(4, 2, 1)", tostring(grid))
    assert.are.equal("block(4294967295, 1, 3)", tostring(mw.block(2 ^ 32 - 1, 1, 3)))
    assert.are.equal(2.0 ^ 93, mw.grid(1 << 31, 1 << 31, 1 << 31):count())
  end)

  it("compare by value, and convert from numbers and tables", function()
    for _, same in ipairs {mw.grid(4, 1, 1), mw.grid {4}, mw.grid {x = 4}, mw.grid(mw.grid(4.0))} do
      assert.is_true(same == mw.grid(4))
    end
    assert.is_false(mw.grid(4) == mw.grid(1, 4))
    assert.is_false(mw.grid(4) == mw.block(4))
    assert.is_false(mw.grid(4) == io.stdout)
  end)

  it("refuse what is not a length, at the script's line", function()
    for _, bad in ipairs {0, -1, 2.5, 1 << 32, 0 / 0, math.huge, "4"} do
      raises(function() mw.grid(1, bad) end, "config_spec.lua:",
        "grid y must be a whole number from 1 to 4294967295")
    end
    raises(function() mw.block() end, "block must be a block, a number or {x, y, z}")
    raises(function() mw.grid(1, 2, 3, 4) end, "at most 3 lengths")
    raises(function() mw.grid {1, 2, 3, 4} end, "up to three lengths")
    raises(function() mw.grid {} end, "got none")
    raises(function() mw.config {grid = mw.block(2)} end, "grid must be a grid", "got a block")
    raises(function() mw.grid(1).x = 2 end, "cannot be assigned")
    raises(function() mw.grid(1).count() end, "call it with ':'")
  end)
end)

describe("configs", function()
  it("read back, copy with changes and compare by value", function()
    local config = mw.config {grid = {4, 2}, block = 64, shared = 16}
    assert.is_true(config.grid == mw.grid(4, 2) and config.block == mw.block(64))
    assert.are.same({16, false}, {config.shared, config.cooperative, config.cover, config.stream})
    local changed = config:with {cover = {5, 6}, priority = -1}
    assert.are.same({{5, 6}, -1, 16}, {changed.cover, changed.priority, changed.shared})
    assert.is_nil(changed.grid)
    assert.is_nil(config.priority)
    assert.is_false(config == changed)
    assert.is_true(config == changed:with {grid = mw.grid(4, 2), priority = false})
    assert.are.equal("config{cover = {5, 6}, block = block(64, 1, 1), shared = 16, priority = -1}",
      tostring(changed))
    raises(function() config.shared = 1 end, "cannot be assigned")
  end)

  it("have a key for every launch attribute", function()
    local stream, event, buffer = mw.stream(), mw.event {timing = false}, mw.zeros("u8", 4)
    local all = {
      stream = stream, cooperative = true, cluster = mw.grid(2), preferred_cluster = mw.grid(4),
      cluster_scheduling = "balance", priority = -2, programmatic_serialization = true,
      programmatic_event = {event = event, at_block_start = true}, completion_event = event,
      access_window = {buffer = buffer, ratio = 0.5, hit = "streaming", miss = "normal"},
      sync_domain = "remote", sync_domain_map = {1, 0}, shared_carveout = 50,
      nvlink_scheduling = true, device_updatable = true,
    }
    local config, one_by_one = mw.config(all), mw.config {}
    for key, value in pairs(all) do
      one_by_one = one_by_one:with {[key] = value}
      assert.are.same(value, config[key])
      assert.are.same(value, one_by_one[key])
    end
    assert.is_true(config == one_by_one)
    assert.is_false(config == config:with {access_window = mw.zeros("u8", 4)})
    assert.are.equal("persisting", mw.config {access_window = buffer}.access_window.hit)
  end)

  it("name the nearest key, and what is wrong with a value", function()
    for message, keys in pairs {
      ["unknown config key 'blok' (did you mean 'block'?)"] = {blok = 1},
      ["did you mean 'shared'"] = {sharedMemBytes = 1},
      ["did you mean 'shared_carveout'"] = {carveout = 1},
      ["a config key needs a name"] = {4, 64},
      ["a grid or a cover, not both"] = {grid = 1, cover = 1},
      ["cover must be a whole number from 0 up, got -1"] = {cover = -1},
      ["up to three lengths"] = {cover = {1, 2, 3, 4}},
      ["shared must be a whole number"] = {shared = 1.5},
      ["stream must come from mw.stream(), got 1"] = {stream = 1},
      ["cooperative must be true or false"] = {cooperative = 1},
      ["shared_carveout must be a whole number from 0 to 100"] = {shared_carveout = 101},
      ["one of: default spread balance"] = {cluster_scheduling = "pack"},
      ["takes two numbers"] = {sync_domain_map = 1},
      ["completion_event must be an event"] = {completion_event = true},
      ["access_window takes a buffer"] = {access_window = {ratio = 1}},
      ["ratio must be from 0 to 1"] = {access_window = {ratio = 2}},
    } do
      raises(function() mw.config(keys) end, "config_spec.lua:", message)
    end
  end)
end)

describe("a launch", function()
  local geometry = mw.kernel(function(out)
    if mw.global_id() == 0 then
      out[0], out[1], out[2] = mw.grid_dim_x(), mw.grid_dim_y(), mw.grid_dim_z()
      out[3], out[4], out[5] = mw.block_dim_x(), mw.block_dim_y(), mw.block_dim_z()
    end
  end, {name = "geometry"})

  local function run(config)
    local out = mw.zeros("i32", 6)
    geometry:launch(config, out)
    return out:totable()
  end

  local both_ends = mw.kernel(function(out)
    local fixed, rest = mw.shared("i32", 4), mw.dynamic_shared("i32")
    fixed[#out], rest[#rest - 1] = 7, 8
    mw.sync_threads()
    out[0], out[1], out[2] = fixed[3], rest[#rest - 1], #rest
  end, {name = "both_ends"})

  support.each_device(function()
    it("covers its threads with whole blocks", function()
      assert.are.same({2, 1, 1, 256, 1, 1}, run {cover = 257})
      assert.are.same({2, 1, 1, 16, 16, 1}, run {cover = {17, 16}})
      assert.are.same({1, 1, 2, 8, 8, 4}, run {cover = {1, 1, 5}})
      assert.are.same({0, 0, 0, 0, 0, 0}, run {cover = 0})
      assert.are.same({0, 0, 0, 0, 0, 0}, run {cover = {5, 0}})
    end)

    it("is refused past a limit, by axis, value and limit", function()
      for message, config in pairs {
        ["block x is 1025, over the limit of 1024"] = {grid = 1, block = 1025},
        ["block z is 65, over the limit of 64"] = {grid = 1, block = {1, 1, 65}},
        ["2048 threads (64 x 32 x 1), over the limit of 1024"] = {grid = 1, block = {64, 32}},
        ["grid x is 2147483648, over the limit of 2147483647"] = {grid = 1 << 31, block = 1},
        ["grid y is 65536, over the limit of 65535"] = {cover = {1, 65536 * 16}},
        ["grid x is 36028797018963968, over"] = {cover = math.maxinteger},
        ["needs a grid or a cover"] = {block = 32},
        ["needs a block"] = {grid = 1},
        ["device_updatable"] = {cover = 1, device_updatable = true},
        ["mw.event{timing = false}"] = {cover = 1, completion_event = mw.event()},
        ["expected a launch config"] = 4,
      } do
        raises(function() run(config) end, "config_spec.lua:", message)
      end
    end)

    it("opts in to shared memory past 48 KiB, up to the device's limit", function()
      local out, limit = mw.zeros("i32", 3), mw.device().max_shared
      both_ends:launch({grid = 1, block = 1, shared = 48 * 1024}, out)
      assert.are.same({7, 8, 12 * 1024}, out:totable())
      raises(function() both_ends:launch({grid = 1, block = 1, shared = limit}, out) end,
        ("needs %d bytes of shared memory"):format(limit + 16), "over the limit of " .. limit)
      raises(function() both_ends:launch({cover = 1, shared = 4}, out) end, "must be given a block")
      assert.are.equal(16, both_ends:info({grid = 1, block = 1}, out).shared_bytes)
    end)
  end)
end)
