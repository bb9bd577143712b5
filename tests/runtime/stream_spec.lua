-- Streams and events. The stand-in driver delays work as long as it may, so a missing wait shows.
local mw = require "moonwarp"
local support = require "support"
local raises = support.raises

local add = mw.kernel(function(to, from, value)
  local i = mw.global_x()
  if i < #to then to[i] = from[i] + value end
end, {name = "add"})

local function on(stream) return mw.config {cover = 4, block = 4, stream = stream} end

describe("streams", function()
  support.each_device(function(kind)
    it("are put in order wherever they touch the same bytes", function()
      local first, second, third = mw.stream(), mw.stream {priority = -1}, mw.stream()
      local a, b, c = mw.buffer("i32", {1, 2, 3, 4}), mw.empty("i32", 4), mw.empty("i32", 4)
      add:launch(on(first), b, a, 10)
      add:launch(on(second), c, b, 100) -- reads what the first wrote
      a:fill(0, third) -- writes what the first read
      b:copy(a, first) -- writes what the second read, and reads what the third wrote
      assert.are.same({0, 0, 0, 0}, b:totable())
      assert.are.same({111, 112, 113, 114}, c:totable())
    end)

    it("are waited for by a write from the host", function()
      local a, b = mw.buffer("i32", {1, 2, 3, 4}), mw.empty("i32", 4)
      add:launch(on(mw.stream()), b, a, 0)
      a[0] = 50
      assert.are.equal(1, b[0])
    end)

    it("keep a buffer that is freed or dropped while they read it", function()
      local stream, seen = mw.stream(), mw.empty("i32", 3, 4)
      for row, make in ipairs {mw.empty, mw.pinned, mw.empty} do
        local source = make("i32", 4):fill(row)
        add:launch(on(stream), seen[row - 1], source, 0)
        if row < 3 then source:free() end
      end
      collectgarbage()
      for _ = 1, 4 do mw.empty("i32", 4):fill(-1):totable() end
      assert.are.same({{1, 1, 1, 1}, {2, 2, 2, 2}, {3, 3, 3, 3}}, seen:totable())
    end)

    it("finish their work though they are collected, and live on in a config", function()
      local a, config = mw.zeros("i32", 4), on(mw.stream())
      for _ = 1, 3 do
        a:slice(0, 2):fill(7, mw.stream())
        collectgarbage()
        add:launch(config, a, a, 1)
      end
      assert.are.same({8, 8, 3, 3}, a:totable())
    end)

    it("carry copies to and from pinned buffers", function()
      local host, device = mw.pinned("i32", 4, 4), mw.empty("i32", 4, 4)
      assert.is_true(host.pinned and not device.pinned)
      for row = 0, 3 do
        local stream = mw.stream()
        host[row][row] = 10
        device[row]:copy(host[row], stream)
        add:launch(on(stream), device[row], device[row], row)
        host[row]:copy(device[row], stream)
      end
      assert.are.same({{10, 0, 0, 0}, {1, 11, 1, 1}, {2, 2, 12, 2}, {3, 3, 3, 13}}, host:totable())
    end)

    it("give the same bytes as one stream does, for random work on overlapping views", function()
      math.randomseed(5)
      local streams, want = {}, {}
      for i = 1, 11 do streams[i] = mw.stream() end
      for i = 1, 64 do want[i] = 0 end
      local b = mw.zeros("i32", 64)
      for value = 1, 600 do
        local stream, to, from = streams[math.random(12)], math.random(0, 60), math.random(0, 60)
        local choice = math.random(20)
        if choice == 1 then
          assert.are.equal(want[from + 1], b[from])
        elseif choice < 7 then
          b:slice(to, 4):fill(value, stream)
          table.move({value, value, value, value}, 1, 4, to + 1, want)
        else
          b:slice(to, 4):copy(b:slice(from, 4), stream)
          table.move(want, from + 1, from + 4, to + 1)
        end
      end
      assert.are.same(want, b:totable())
    end)

    it("wait for events, which time what lies between them", function()
      local stream, start, stop, a = mw.stream(), mw.event(), mw.event(), mw.zeros("i32", 4)
      raises(function() start:elapsed(stop) end, "stream_spec.lua:", "first event has not been")
      stream:wait(stop) -- as in CUDA, an event that was never recorded is done
      local before = mw.clock()
      start:record(stream)
      add:launch(on(stream), a, a, 1)
      mw.stream():wait(stop:record(stream)):sync()
      local seconds = start:elapsed(stop:sync())
      assert.is_true(seconds > 0 and seconds <= mw.clock() - before)
      raises(function() start:elapsed(mw.event {timing = false}:record()) end, "timing = false")
      assert.are.equal(mw.device(), stream.device)
    end)

    it("belong to one device", function()
      local here, event, a = mw.device(), mw.event(), mw.zeros("i32", 4)
      mw.use(kind == "lua" and "cpu" or "lua")
      local other = mw.stream()
      mw.use(here)
      raises(function() add:launch(on(other), a, a, 1) end,
        "the stream is on " .. other.device.name)
      raises(function() event:record(other) end, "the event is on " .. here.name)
      raises(function() mw.stream {priorty = 1} end, "did you mean 'priority'")
      other:wait(event:record()):sync()
    end)
  end)
end)
