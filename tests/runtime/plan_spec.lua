-- Plans and params.
local mw = require "moonwarp"
local support = require "support"
local raises = support.raises

local add = mw.kernel(function(to, from, value)
  local i = mw.global_x()
  if i < #to then to[i] = from[i] + value end
end, {name = "add"})

local four = mw.config {grid = 1, block = 4}

describe("params", function()
  it("keep their first type, and refuse to lose a value", function()
    local whole, real, flag = mw.param(1), mw.param(0.5), mw.param(true)
    assert.are.equal("integer", math.type(whole:set(3.0):get()))
    assert.are.equal("float", math.type(real:set(2):get()))
    assert.is_false(flag:set(false):get())
    raises(function() whole:set(2.5) end, "plan_spec.lua:", "holds an integer, and cannot hold 2.5")
    raises(function() real:set((1 << 53) + 1) end, "holds a float")
    raises(function() real:set(math.maxinteger) end, "holds a float")
    raises(function() flag:set(1) end, "holds a boolean")
    raises(function() mw.param("1") end, "a number or a boolean, got a string")
    assert.are.same({7.0, -3, true, "param(3)"},
      {1 + whole * real, -whole, real < 3, tostring(whole)})
  end)
end)

describe("plans", function()
  support.each_device(function(kind)
    it("record without running, and run as often as asked", function()
      local a, b = mw.zeros("i32", 4), mw.zeros("i32", 4)
      local plan = mw.plan(function()
        add:launch(four, b, a, 1)
        a:copy(b)
        b:fill(-1)
      end)
      plan:run(0)
      assert.are.equal(0, a[0])
      plan:run()
      plan:run(5, mw.stream())
      assert.are.same({6, -1, 3}, {a[3], b[3], #plan})
      assert.are.equal("plan of 3 steps on " .. mw.device().name, tostring(plan))
      mw.plan(function() end):run(3)
    end)

    it("take up the values of params, passed or captured, and may run other plans", function()
      local a, step, factor = mw.zeros("i64", 4), mw.param(1), mw.param(2)
      local scale = mw.kernel(function() a[mw.global_x()] = a[mw.global_x()] * factor end)
      local inner = mw.plan(function() add:launch(four, a, a, step) end)
      local outer = mw.plan(function()
        inner:run(2)
        scale:launch(four)
      end)
      inner = nil -- luacheck: ignore
      collectgarbage()
      outer:run()
      step:set(-(1 << 40))
      factor:set(3)
      outer:run()
      step:set(0)
      assert.are.equal((4 - (2 << 40)) * 3, a[3])
      assert.are.same({{1, 2}, {2, 3}}, outer:edges())
    end)

    it("fill with a param's value at each run, on the buffer's own device", function()
      local m, wide, value = mw.zeros("f32", 2, 3), mw.zeros("i64", 2), mw.param(2)
      local here = mw.device()
      local elsewhere = mw.use(kind == "lua" and "cpu" or "lua")
      local plan = mw.plan(function()
        m:slice(1):fill(value)
        wide:fill(value)
      end)
      assert.are.equal(elsewhere, mw.device())
      mw.use(here)
      plan:run()
      assert.are.same({{0, 0, 0}, {2, 2, 2}}, m:totable())
      value:set(1 << 40 | 1)
      plan:run()
      assert.are.same({2 ^ 40, 1 << 40 | 1, {}}, {m[1][2], wide[1], plan:edges()})
    end)

    it("keep the checks that a param's first value would pass", function()
      local x, count = mw.zeros("i32", 4), mw.param(4)
      local clear = mw.kernel(function(v, n) if mw.global_x() < n then v[mw.global_x()] = 1 end end)
      local config = mw.config {grid = 1, block = 8}
      clear:launch(config, x, 4)
      local plan = mw.plan(function() clear:launch(config, x, count) end)
      count:set(5)
      raises(function() return plan:run() or mw.sync() end, "index 4 out of bounds for 'v'")
    end)

    it("initialise their temporaries at each run, and outlive the collector", function()
      local total = mw.zeros("i32", 4)
      local plan = mw.plan(function()
        local zeros <close> = mw.zeros("i32", 4)
        local given = mw.buffer("i32", {1, 2, 3, 4})
        collectgarbage()
        add:launch(four, zeros, zeros, mw.param(10))
        add:launch(four, given, given, 100)
        mw.kernel(function(sum)
          local i = mw.global_x()
          sum[i] = sum[i] + zeros[i] + given[i]
        end):launch(four, total)
        collectgarbage()
      end)
      collectgarbage()
      mw.buffer("i32", {-1, -1, -1, -1})
      plan:run(2)
      plan = nil -- luacheck: ignore
      collectgarbage()
      assert.are.same({222, 224, 226, 228}, total:totable())
    end)

    it("find their edges from the bytes that steps read and write", function()
      local a, m, c = mw.zeros("i32", 4), mw.zeros("i32", 2, 4), mw.zeros("i32", 8)
      local plan = mw.plan(function()
        a:fill(1)
        add:launch(four, m[0], a, 1)
        add:launch(four, m[1], a, 2)
        c:copy(m)
        add:launch({cover = 0}, m[0], a, 1)
        a:fill(0)
        add:launch(four, m[0], c:slice(4), 0)
      end)
      assert.are.same({{1, 2}, {1, 3}, {2, 4}, {3, 4}, {2, 6}, {3, 6}, {4, 7}}, plan:edges())
      support.contains(plan:dot(), "digraph", '2 [label="2: add"];', "3 -> 4;")
      plan:run()
      assert.are.same({{3, 3, 3, 3}, {3, 3, 3, 3}}, m:totable())
    end)

    it("refuse what cannot be recorded, and leave recording after an error", function()
      local a, event, param = mw.zeros("i32", 4), mw.event(), mw.param(1)
      local elsewhere = a:to(kind == "lua" and "cpu" or "lua")
      for message, body in pairs {
        ["cannot read a buffer on the host while a plan"] = function() return a[0] end,
        ["cannot read a buffer"] = function() a:bytes() end,
        ["cannot write a buffer from the host"] = function() a[0] = 1 end,
        ["cannot wait"] = function() mw.sync() end,
        ["cannot record an event"] = function() event:record() end,
        ["cannot copy between devices"] = function() a:copy(elsewhere) end,
        ["cannot set a param"] = function() param:set(2) end,
        ["i32 from a param that holds a float"] = function() a:fill(mw.param(1.0)) end,
        ["a plan runs on one device"] = function() elsewhere:fill(a:fill(1) and 1) end,
        ["mine"] = function() error("mine" .. #a:fill(1)) end,
      } do
        raises(function() mw.plan(body) end, "plan_spec.lua:", message)
      end
      raises(coroutine.wrap(function() mw.plan(coroutine.yield) end), "yield")
      assert.are.equal(0, a[0])
    end)

    it("raise if a capture has changed, and raise a kernel's fault", function()
      local place, target = 0, mw.zeros("i32", 2)
      local first, by = target, mw.param(0)
      local put = mw.kernel(function() target[place + by] = 1 end, {name = "put"})
      local inner = mw.plan(function() put:launch {grid = 1, block = 1} end)
      local plan = mw.plan(function() inner:run() end)
      place = 1
      raises(function() plan:run() end, "plan_spec.lua:", "'place' of kernel 'put' has changed")
      place, target = 0, mw.zeros("i32", 2)
      raises(function() plan:run() end, "kernel 'put' has changed to another buffer")
      target = first
      by:set(2)
      raises(function() return plan:run() or mw.sync() end, "index 2 out of bounds for 'target'")
      by:set(1)
      plan:run()
      assert.are.same({0, 1}, target:totable())
    end)

    it("hold kernels that wait for the whole grid", function()
      local a = mw.buffer("i32", {1, 2, 3, 4})
      local rotate = mw.kernel(function(x)
        local value = x[(mw.global_x() + 1) % 4]
        mw.sync_grid()
        x[mw.global_x()] = value
      end)
      mw.plan(function() rotate:launch({grid = 2, block = 2}, a) end):run(3)
      assert.are.same({4, 1, 2, 3}, a:totable())
    end)

    -- One thread does each launch, so that views may overlap without a race.
    local mix = mw.kernel(function(to, from, salt)
      for i = 0, #to - 1 do to[i] = to[i] * 3 + from[i % #from] + salt end
    end)

    it("give the bytes of their steps run one by one, for random steps", function()
      local one, salt = mw.config {grid = 1, block = 1}, mw.param(0)
      local function perform(buffers, steps)
        for _, step in ipairs(steps) do
          local to = buffers[step.to]:slice(step.to_start, step.length)
          local from = buffers[step.from]:slice(step.from_start, step.length)
          if step.kind == 1 then to:fill(step.value)
          elseif step.kind == 2 then to:copy(from)
          else mix:launch(one, to, from, salt) end
        end
      end
      for seed = 1, 40 do
        math.randomseed(seed)
        local steps, planned, direct = {}, {}, {}
        for i = 1, 3 do planned[i], direct[i] = mw.zeros("u32", 24), mw.zeros("u32", 24) end
        for i = 1, math.random(40) do
          local length = math.random(0, 1) == 0 and math.random(0, 4) or math.random(24)
          steps[i] = {kind = math.random(4), value = math.random(1000), length = length,
            to = math.random(3), to_start = math.random(0, 24 - length),
            from = math.random(3), from_start = math.random(0, 24 - length)}
        end
        local plan = mw.plan(function() perform(planned, steps) end)
        for round = 1, 2 do
          salt:set(round * seed)
          plan:run(1, round == 1 and mw.stream() or nil)
          perform(direct, steps)
        end
        for i = 1, 3 do assert.are.equal(direct[i]:bytes(), planned[i]:bytes(), "seed " .. seed) end
      end
    end)

    it("run the heat and n-body scripts", function()
      for script, args in pairs {heat = {"12", "8"}, nbody = {"130", "1"}} do
        local path = "scripts/" .. script .. ".lua"
        local result = support.run {"--device", kind, path, table.unpack(args)}
        support.contains(support.succeeds(result), "correct on " .. kind)
      end
    end)
  end)

  it("keep thousands of independent steps independent", function()
    local rows, source = mw.zeros("i32", 3000, 4), mw.zeros("i32", 4)
    local plan = mw.plan(function()
      source:fill(2)
      for row = #rows - 1, 0, -1 do rows[row]:copy(source) end
    end)
    for i, edge in ipairs(plan:edges()) do assert(edge[1] == 1 and edge[2] == i + 1) end
    assert.are.equal(3000, #plan:edges())
  end)

  it("draw any name as text", function()
    local odd = mw.kernel(function() end, {name = '"];\\N\n&x'})
    support.contains(mw.plan(function() odd:launch(four) end):dot(),
      [[1 [label="1: \"];\\N &amp;x"];]])
  end)
end)
