-- Buffers: making, indexing, viewing, moving and freeing them.
local mw = require "moonwarp"
local support = require "support"
local raises = support.raises

local function counting(count)
  local list = {}
  for i = 1, count do list[i] = i - 1 end
  return list
end

describe("buffers", function()
  support.each_device(function()
    it("hold every type, keeping an integer's low bits and rounding a float", function()
      for dtype, stored in pairs {
        i8 = {-1, 44}, u8 = {255, 44}, i16 = {-1, 300}, u16 = {65535, 300}, i32 = {-1, 300},
        u32 = {4294967295, 300}, i64 = {-1, 300}, u64 = {-1, 300},
        f16 = {-1.0, 300.0}, bf16 = {-1.0, 300.0}, f32 = {-1.0, 300.0}, f64 = {-1.0, 300.0},
      } do
        local b = mw.buffer(dtype, {-1, 300.0})
        assert.are.same(stored, b:totable())
        assert.are.equal(math.type(stored[1]), math.type(b[0]))
        assert.are.equal(dtype, b.dtype)
        assert.are.same(stored, mw.from_bytes(dtype, b:bytes()):totable())
        assert.are.same({stored[2], stored[2], stored[2]}, mw.empty(dtype, 3):fill(300):totable())
      end
      assert.are.equal(string.pack("f", 0.1), mw.buffer("f32", {0.1}):bytes())
      assert.are.equal(string.pack("d", 0.1):rep(1000), mw.empty("f64", 1000):fill(0.1):bytes())
    end)

    it("have up to four axes, and count from 0", function()
      local b = mw.buffer("i32", counting(24)):reshape(2, 3, 2, 2)
      assert.are.same({2, 2, 3, {2, 3, 2, 2}}, {#b, b:dim(0), b:dim(1), b.shape})
      assert.are.equal(mw.device(), b.device)
      assert.are.equal(23, b[1][2][1][1])
      b[1][0][1][0] = -5
      assert.are.same({{12, 13}, {-5, 15}}, b[1][0]:totable())
      assert.are.same(b:totable(), mw.buffer("i32", b:totable()):totable())
      local seen = {}
      for i, value in pairs(b[1][0][1]) do seen[i] = value end
      assert.are.same({[0] = -5, 15}, seen)
      assert.are.same(b.shape, mw.zeros("u8", b.shape).shape)
    end)

    it("share their memory with their views, which keep it alive", function()
      local whole = mw.buffer("i16", counting(12))
      local part = whole:reshape(4, 3):slice(1, 2)
      part[1]:fill(-1)
      assert.are.same({5, -1, -1, -1, 9}, whole:slice(5, 5):totable())
      assert.is_true(part[0] == whole:slice(3, 3) and part[0] ~= whole:slice(3))
      whole = nil -- luacheck: ignore
      collectgarbage()
      mw.zeros("i16", 12)
      assert.are.same({{3, 4, 5}, {-1, -1, -1}}, part:totable())
    end)

    it("copy between views that overlap, from tables, and to other devices", function()
      local b = mw.buffer("u8", counting(6))
      b:slice(1, 4):copy(b:slice(0, 4))
      assert.are.same({0, 0, 1, 2, 3, 5}, b:totable())
      b:slice(0, 4):copy(b:slice(2, 4))
      assert.are.same({{1, 2, 3}, {5, 3, 5}}, mw.empty("u8", 2, 3):copy(b):totable())
      b:reshape(3, 2)[1]:copy {8, 9}
      local there = b:to("lua")
      assert.are.equal("lua", there.device.name)
      there[0] = 7
      assert.are.same({1, 2, 8, 9, 3, 5}, b:totable())
      assert.are.same({7, 2, 8, 9, 3, 5}, b:copy(there):totable())
    end)

    it("may be empty", function()
      local none = mw.zeros("f32", 0)
      assert.are.same({0, "", {}}, {#none, none:bytes(), none:fill(1):copy(none):totable()})
      assert.are.same({{}, {}}, mw.buffer("f32", {{}, {}}):to("lua"):totable())
      assert.are.same({0, 5}, mw.empty("f32", 3, 5):slice(3, 0).shape)
      assert.are.equal(0, #mw.from_bytes("f64", "") + #mw.pinned("u8", 0))
      local sum = mw.zeros("f32", 1)
      mw.kernel(function(x, total)
        for i = 0, #x - 1 do total[0] = total[0] + x[i] end
      end):launch({grid = 1, block = 1}, none, sum)
      assert.are.equal(0, sum[0])
    end)

    it("are an error to use once freed, by any view", function()
      local row
      do
        local b <close> = mw.zeros("f32", 2, 2)
        row = b[1]
      end
      row:free()
      support.contains(tostring(row), "freed")
      for _, use in ipairs {
        function() return row[0] end, function() row[0] = 1 end, function() return #row end,
        function() return row.shape end, function() row:totable() end, function() row:bytes() end,
        function() row:fill(1) end, function() row:slice(0, 1) end, function() row:to("lua") end,
        function() mw.zeros("f32", 2):copy(row) end,
        function() mw.kernel(function(x) x[0] = 1 end):launch({cover = 1}, row) end,
        function() mw.kernel(function() row[0] = 1 end):launch({cover = 1}) end,
      } do
        raises(use, "buffer_spec.lua:", "has been freed")
      end
    end)

    it("that no memory can hold are an error", function()
      raises(function() mw.zeros("f64", 1 << 44) end, "not enough memory", "140737488355328 bytes")
      raises(function() mw.empty("f64", 1 << 40, 1 << 40) end, "too large")
      raises(function() mw.empty("f64", 0, 1 << 40, 1 << 40) end, "too large")
      assert.are.equal(0, mw.zeros("f64", 8)[7])
    end)
  end)

  it("say what is wrong with a request, at the script's line", function()
    local b, m = mw.zeros("i32", 3), mw.zeros("f32", 2, 3)
    for message, mistake in pairs {
      ["index 3 out of bounds for buffer of length 3"] = function() return b[3] end,
      ["index -1 out of bounds"] = function() b[-1] = 0 end,
      ["index 3 out of bounds"] = function() return m[1][3] end,
      ["index must be an integer, got 0.5"] = function() return b[0.5] end,
      ["index must be an integer, got a string"] = function() b.x = 1 end,
      ["cannot store 1.5 in a buffer of i32"] = function() b[0] = 1.5 end,
      ["cannot store a string in a buffer of f32"] = function() m:fill("1") end,
      ["cannot assign to a row"] = function() m[0] = 1 end,
      ["the axis must be a whole number from 0 to 1, got 2"] = function() m:dim(2) end,
      ["slice(2, 2) out of bounds for buffer of length 3"] = function() b:slice(2, 2) end,
      ["slice(1, 9223372036854775807) out"] = function() b:slice(1, math.maxinteger) end,
      ["cannot reshape f32[2][3] to f32[4]"] = function() m:reshape(4) end,
      ["cannot copy i32[3] into f32[3]: the types differ"] = function() m[0]:copy(b) end,
      ["f32[3][2] into f32[2][3]: the shapes differ"] = function() m:copy(m:reshape(3, 2)) end,
      ["unknown element type 'float'"] = function() mw.zeros("float", 1) end,
      ["element type (such as \"f32\") must be a string"] = function() mw.zeros(4) end,
      ["from 1 to 6 axes, got 0"] = function() mw.zeros("u8") end,
      ["from 1 to 6 axes, got 7"] = function() mw.zeros("u8", 1, 1, 1, 1, 1, 1, 1) end,
      ["the tables nest deeper"] = function() mw.buffer("u8", {{{{{{{1}}}}}}}) end,
      ["a whole number from 0 up, got -1"] = function() mw.empty("u8", -1) end,
      ["for a size, use mw.zeros"] = function() mw.buffer("u8", 4) end,
      ["table[2] has length 1, where 2 is needed"] = function() mw.buffer("u8", {{1, 2}, {3}}) end,
      ["table[2] is 3, where a row"] = function() mw.buffer("u8", {{1}, 3}) end,
      ["cannot store true (table[1][2])"] = function() mw.buffer("u8", {{1, true}}) end,
      ["elements count from 1"] = function() mw.buffer("u8", {[0] = 1, 2}) end,
      ["5 bytes, which is not a multiple of 4"] = function() mw.from_bytes("f32", "12345") end,
      ["call it with ':'"] = function() b.fill(1) end,
      ["unknown device 'gpu'"] = function() b:to("gpu") end,
    } do
      raises(mistake, "buffer_spec.lua:", message)
    end
  end)

  it("reach past 2^31 elements", function()
    local length = (1 << 31) + 10
    local allocated, big = pcall(mw.empty, "u8", length)
    support.skip_unless(allocated, "there is no room for 2 GiB")
    local _ <close> = big
    mw.kernel(function(b)
      local i = mw.global_x()
      if i < #b then b[i] = 7 end
    end):launch({cover = length}, big)
    assert.are.equal(("\7"):rep(20), big:slice(length - 20):bytes())
    big[length - 1] = 9
    assert.are.same({7, 9}, big:reshape(length // 2, 2)[length // 2 - 1]:totable())
  end)

  for _, mode in ipairs {"incremental", "generational"} do
    it("are collected as their size demands, by the " .. mode .. " collector", function()
      local script = ([[
        local mw = require "moonwarp"
        collectgarbage("%s")
        local alive, most = setmetatable({}, {__mode = "v"}), 0
        local recent = {} -- each lasts a few rounds, and so grows old
        for round = 1, 1000 do
          recent[round %% 4] = mw.empty("u8", 100e6)
          alive[round] = recent[round %% 4]
          local count = 0
          for _ in pairs(alive) do count = count + 1 end
          most = math.max(most, count)
        end
        print(most)
      ]]):format(mode)
      assert.is_true(tonumber(support.succeeds(support.run_script(script))) <= 16)
    end)
  end
end)
