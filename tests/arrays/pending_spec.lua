-- When results are computed: chains are fused, and each keeps the value that it had at its line.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local helpers = require "arrays.helpers"
local support = require "support"

local text, counting, launches = helpers.text, helpers.counting, helpers.launches
local one = {grid = 1, block = 1}
local poke = mw.kernel(function(b) b[0] = 100 end, {name = "poke"})

support.each_device({faultless = true}, function()
  describe("an expression", function()
    it("is one kernel, with a reduction at its end too, for any numbers", function()
      local x, y = mw.buffer("f32", {3, 5}), mw.buffer("f32", {4, 12})
      local function run(divisor, wanted)
        assert.are.equal(wanted, (mw.sqrt(x * x + y * y) / divisor)[1])
        assert.are.equal(18 / divisor, (mw.sqrt(x * x + y * y) / divisor):sum())
      end
      assert.are.equal("expression sum", (launches(function() run(2, 6.5) end)))
      assert.are.same({"expression sum", 0}, {launches(function() run(-0.5, -26.0) end)})
    end)

    it("faults in a plan at a line of the script", function()
      local x = counting("i32", 3)
      local plan = mw.plan(function() x:copy(x // x) end)
      support.raises(function() plan:run() mw.sync() end, "pending_spec.lua:", "divide by zero")
    end)

    it("is recorded in a plan, which reads its inputs and params at each run", function()
      local x, total, step = counting("i32", 3), mw.zeros("i64", 1), mw.param(1)
      local before, shifted = x + 1, nil
      local plan = mw.plan(function()
        x:copy(x + step)
        shifted = x + 1
        local stepped = step + x
        stepped:sum {out = total}
      end)
      plan:run()
      local between = x + 1
      step:set(10)
      plan:run(2)
      assert.are.same({"i32 {1,2,3}", "i32 {2,3,4}", "i32 {22,23,24}", 96},
        {text(before), text(between), text(shifted), total[0]})
      assert.are.equal(3, #plan)
    end)
  end)
end)

support.each_device({"lua"}, function()
  describe("a result", function()
    local captured
    local poke_captured = mw.kernel(function() captured[0] = 100 end)
    for name, change in pairs {
      ["an element is set"] = function(x) x[0] = 100 end,
      ["a view is filled"] = function(x) x:slice(2, nil, -2):fill(100) end,
      ["a table is copied in"] = function(x) x:copy {100, 100, 100} end,
      ["a buffer is copied in"] = function(x) x:copy(mw.ones("i32", 3)) end,
      ["an expression is copied in"] = function(x) x:copy(x + 1) end,
      ["a kernel writes it"] = function(x) poke:launch(one, x) end,
      ["a kernel that captures it does"] = function(x)
        captured = x
        poke_captured:launch(one)
      end,
      ["K.map writes it"] = function(x) K.map(function(v) return v + 1 end, x, x) end,
      ["a reduction writes it"] = function(x) x:sum {out = x:slice(0, 1)} end,
      ["a plan writes it"] = function(x) mw.plan(function() x:fill(100) end):run() end,
      ["it is freed"] = function(x) x:free() end,
    } do
      it("keeps its value, as does a part of it that is kept, when " .. name, function()
        local x = counting("i32", 3)
        local part = x * 2
        local whole = part + x
        change(x)
        assert.are.same({"i32 {0,2,4}", "i32 {0,3,6}"}, {text(part), text(whole)})
      end)
    end

    it("keeps its value after it is copied over its own input", function()
      local x = counting("i32", 3)
      local next = x * 2 + 1
      x:copy(next)
      assert.are.equal("i32 {2,4,6}", text(next + 1))
      x:fill(0)
      assert.are.equal("i32 {1,3,5}", text(next))
    end)

    it("is right when it is copied over a shifted input", function()
      local x = counting("i32", 4)
      x:slice(1):copy(x:slice(0, 3) + x:slice(1))
      assert.are.equal("i32 {0,1,3,5}", text(x))
    end)

    it("has memory of its own", function()
      local x = counting("i32", 2)
      local same = x:astype("i32")
      same[0] = 5
      assert.are.same({"i32 {0,1}", "i32 {5,1}"}, {text(x), text(same)})
    end)

    it("answers for its shape, and is freed, with no work", function()
      local x = counting("i32", 2, 3)
      assert.are.equal("", (launches(function()
        local z = x + 0.5
        assert.are.same({2, 3, {2, 3}, {24, 8}, "f64", false},
          {#z, z:dim(1), z.shape, z.strides, z.dtype, z.pinned})
        z:free()
        support.raises(function() return z + 1 end, "the buffer has been freed")
        mw.sync()
      end)))
    end)

    it("is left alone by a write to other bytes, and by a kernel that only reads", function()
      local x, out = counting("i32", 4), mw.zeros("i32", 1)
      local read = mw.kernel(function(from, to) to[0] = from[0] end, {name = "read"})
      assert.are.equal("read", (launches(function()
        local z <close> = x:slice(0, 2) + 1 -- luacheck: ignore 211
        x:slice(3):fill(0)
        read:launch(one, x, out)
      end)))
    end)

    it("is computed at a sync, and at once from memory that can change unseen", function()
      local x, pinned, exposed = counting("i32", 2), mw.pinned("i32", 2), counting("i32", 2)
      local kept = {}
      local function keep(z) kept[#kept + 1] = z end
      assert.are.equal("expression", (launches(function()
        keep(x * 2 + 1)
        mw.sync()
      end)))
      assert.are.equal("expression expression expression", (launches(function()
        keep(exposed + 1)
        assert.is_true(exposed.address ~= 0)
        keep(pinned + 1)
        keep(exposed + 1)
      end)))
    end)

    for _, mode in ipairs {"generational", "incremental"} do
      it("updates a large buffer in place by one kernel, with the collector " .. mode, function()
        mw.use("cpu")
        local x, before = mw.zeros("f32", 1 << 22), collectgarbage(mode)
        finally(function() collectgarbage(before) end)
        assert.are.equal("expression expression expression", (launches(function()
          for _ = 1, 3 do x:copy(x * x + 1) end
        end)))
        assert.are.equal(5.0, x[0])
      end)
    end

    it("may be a chain of any length", function()
      local x, one_more = counting("i64", 2), mw.ones("i64", 2)
      for i = 1, 500 do x = (x + one_more * i) ~ 1 ~ 1 end
      assert.are.equal("i64 {125250,125251}", text(x))
    end)

    it("repeats its kernels in a loop that extends several chains", function()
      local x, y, z = mw.ones("f64", 2), mw.ones("f64", 2), mw.ones("f64", 2)
      local a, b, c = 1.0, 1.0, 1.0
      local function step(p, q, r)
        local new_p = p + 10 * (q - p) * 0.01
        local new_q = q + (p * (28 - r) - q) * 0.01
        return new_p, new_q, r + (p * q - 2.5 * r) * 0.01
      end
      local _, compiled = launches(function()
        for _ = 1, 300 do
          x, y, z = step(x, y, z)
          a, b, c = step(a, b, c)
        end
      end)
      assert.is_true(compiled <= 12, compiled .. " kernels")
      assert.are.same({a, b, c}, {x[0], y[0], z[0]})
    end)

    it("lets go of large inputs that nothing else keeps", function()
      mw.use("cpu")
      local function add_up(make)
        return (launches(function()
          local total = 0
          for i = 1, 12 do total = total + make(i) end
          total:free()
        end))
      end
      local kept = {}
      assert.are.equal("", add_up(function() return mw.zeros("u8", 1 << 10) end))
      assert.matches("expression", add_up(function() return mw.zeros("u8", 64 << 20) end))
      assert.are.equal("", add_up(function(i)
        kept[i] = mw.zeros("u8", 64 << 20)
        return kept[i]
      end))
      for _, each in ipairs(kept) do each:free() end
    end)

    it("is kept once a third kernel needs it, unless it is vast", function()
      local x = counting("i32", 3)
      assert.are.equal("sum sum expression sum sum", (launches(function()
        local square = x * x
        for _ = 1, 4 do square:sum() end
      end)))
      mw.use("cpu")
      x = counting("i32", 2048)
      assert.are.equal("", (launches(function()
        local outer <close> = x:reshape(-1, 1) * x
        for _ = 1, 4 do outer:sum() end
      end):gsub("sum ?", "")))
    end)

    for name, step in pairs {
      ["before it is extended"] = function(x) return x:max() + x % 7 end,
      ["after it is extended"] = function(x) return x % 7 + x:max() end,
      ["with the next"] = function(x)
        local next = x % 7 + 2
        assert.is_true((next - x):max() < 7)
        return next
      end,
    } do
      it("does not grow for ever in a loop that reduces it " .. name, function()
        local x = counting("i64", 3)
        local _, compiled = launches(function() for _ = 1, 15 do x = step(x) end end)
        assert.is_true(compiled <= 8, compiled .. " kernels")
      end)
    end

    for name, change in pairs {
      written = function(x) x:fill(0) end, freed = function(x) x:free() end,
    } do
      it("is not computed when a small input is " .. name .. ", if it is vast", function()
        mw.use("cpu")
        local x = counting("i32", 40)
        assert.are.equal("sum sum", (launches(function()
          local vast <close> = x:slice(37, 2, -4):expand(1 << 22, 2) + 1
          change(x)
          assert.are.equal((38 + 34) << 22, vast:sum())
        end)))
      end)
    end

    it("stays whole if there is no memory for it, and fails one wait alone", function()
      local huge = counting("u8", 1):expand(1 << 60) + 1
      support.raises(mw.sync, "not enough memory", "an expression's u8[1152921504606846976]")
      mw.sync()
      support.raises(function() return huge[0] end, "not enough memory")
      assert.are.equal(1 << 60, #huge)
      huge:free()
    end)

    it("is right among hundreds that read rows of one buffer", function()
      local m, doubled = counting("i32", 300, 2), {}
      for i = 0, #m - 1 do doubled[i] = m[i] * 2 end
      for i = 0, #m - 1 do m[i]:fill(-1) end
      for i = 0, #m - 1 do assert.are.same({4 * i, 4 * i + 2}, doubled[i]:totable()) end
    end)

    it("is right when finalizers write and free its inputs meanwhile", function()
      for round = 1, 40 do
        local x = counting("i32", 3)
        local z = x * round + x:slice(1, 1)
        setmetatable({}, {__gc = function()
          if round % 2 == 0 then x:free() else x:fill(-1) end
        end})
        for _ = 1, round * 20 do local _ = {} end
        assert.are.equal(("i32 {1,%d,%d}"):format(round + 1, 2 * round + 1), text(z))
      end
    end)

    it("keeps a param's value if the plan that it was made in fails", function()
      local x, step, z = counting("i32", 2), mw.param(1), nil
      support.raises(function()
        mw.plan(function()
          z = x + step
          error("stop")
        end)
      end, "stop")
      step:set(7)
      assert.are.equal("i32 {1,2}", text(z))
    end)
  end)
end)
