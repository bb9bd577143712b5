-- Views with gaps in what surrounds a launch: order, plans, tuning, and CUDA C++'s pointers.
local mw = require "moonwarp"
local support = require "support"
local raises = support.raises

local SIDE, LENGTH = 8, 3

local mix = mw.kernel(function(to, from)
  local i = mw.global_x()
  if i < #to then to[i] = to[i] * 3 + from[i] end
end)

-- Random steps, each between two runs of a vector with any stride, which share no element.
local function make_steps(seed, count)
  math.randomseed(seed)
  local function run()
    local step = math.random(2, 9) * (math.random(2) == 1 and 1 or -1)
    local reach = (LENGTH - 1) * math.abs(step)
    local first = math.random(0, SIDE * SIDE - 1 - reach) + (step < 0 and reach or 0)
    local made = {first = first, step = step, has = {}}
    for i = 0, LENGTH - 1 do made.has[first + i * step] = true end
    return made
  end
  local function share(a, b)
    for place in pairs(a.has) do
      if b.has[place] then return true end
    end
    return false
  end
  local steps = {}
  while #steps < count do
    local to, from = run(), run()
    if not share(to, from) then steps[#steps + 1] = {to = to, from = from} end
  end
  return steps, share
end

local function start()
  local values = {}
  for i = 1, SIDE * SIDE do values[i] = i end
  return values
end

local function outcome(steps)
  local values = start()
  for _, step in ipairs(steps) do
    for i = 0, LENGTH - 1 do
      local to = step.to.first + i * step.to.step + 1
      local from = step.from.first + i * step.from.step + 1
      values[to] = values[to] * 3 + values[from]
    end
  end
  return values
end

local function launch_all(steps, x, streams)
  local function view(run) return x:slice(run.first, LENGTH, run.step) end
  for n, step in ipairs(steps) do
    local config = {grid = 1, block = LENGTH, stream = streams[n % 5 + 1]}
    mix:launch(config, view(step.to), view(step.from))
  end
end

describe("views with gaps", function()
  support.each_device({"cuda"}, function()
    it("keep streams in order", function()
      local streams = {mw.stream(), mw.stream(), mw.stream(), mw.stream()}
      for seed = 1, 20 do
        local steps, x = make_steps(seed, 12), mw.buffer("i64", start())
        launch_all(steps, x, streams)
        assert.are.same(outcome(steps), x:totable(), "seed " .. seed)
      end
    end)
  end)

  support.each_device({"lua", "cuda"}, function()
    it("give a plan every edge that it needs", function()
      for seed = 1, 20 do
        local steps, share = make_steps(seed, 12)
        local x, follows = mw.buffer("i64", start()), {}
        local plan = mw.plan(function() launch_all(steps, x, {}) end)
        for later, b in ipairs(steps) do
          follows[later] = {}
          for _, edge in ipairs(plan:edges()) do
            if edge[2] == later then
              follows[later][edge[1]] = true
              for earlier in pairs(follows[edge[1]]) do follows[later][earlier] = true end
            end
          end
          for earlier = 1, later - 1 do
            local a = steps[earlier]
            local conflicts = share(a.to, b.to) or share(a.to, b.from) or share(a.from, b.to)
            assert.is_true(follows[later][earlier] or not conflicts, "seed " .. seed)
          end
        end
        plan:run()
        assert.are.same(outcome(steps), x:totable(), "seed " .. seed)
      end
    end)

    it("are put back by mw.tune, as pending results are", function()
      local m = mw.buffer("i64", {{1, 2}, {3, 4}, {5, 6}})
      local search = {config = {grid = 1}, space = {block = {3, 4}}, runs = 1, remember = false}
      local columns, before = m:t(), m + 1
      mw.tune(mix, search, columns[1]:slice(2, 3, -1), columns[0])
      local pending = columns[0] + 1
      mw.tune(mix, search, pending, columns[1])
      assert.are.same({{1, 2}, {3, 4}, {5, 6}}, m:totable())
      assert.are.same({{{2, 3}, {4, 5}, {6, 7}}, {2, 4, 6}}, {before:totable(), pending:totable()})

      local wide = m[0]:slice(0, 1):expand(3)
      raises(function() mw.tune(mix, search, wide, columns[1]) end, "no choice", "read-only")
      search.restore = {wide}
      raises(function() mw.tune(mix, search, pending, wide) end, "'restore' is read-only")
    end)
  end)

  it("are tuned again for other strides", function()
    assert.are.equal("false\tfalse\ttrue\n", support.succeeds(support.run_script([[
      local mw = require "moonwarp"
      local x, clear = mw.zeros("i64", 9), mw.kernel(function(v) v[0] = 0 end)
      local function is_remembered(step)
        local search = {config = {grid = 1}, space = {block = {1}}}
        return mw.tune(clear, search, x:slice(0, 3, step)).remembered
      end
      print(is_remembered(2), is_remembered(3), is_remembered(2))]],
      {env = {MOONWARP_CACHE = support.temp_dir(), MOONWARP_DEVICE = "lua"}})))
  end)

  support.each_device({"cpu", "cuda"}, function()
    it("are refused for a pointer, and a read-only buffer unless it is const", function()
      support.need_nvrtc()
      local module = mw.module [[
        extern "C" __global__ void get(int *const to, const volatile int *__restrict__ from) {
          *to = from[1];
        }]]
      local get, one = module:kernel("get"), {grid = 1, block = 1}
      local m, out = mw.buffer("i32", {{1, 2}, {3, 4}}), mw.zeros("i32", 1)
      local fixed = m[1]:expand(1, 2)
      mw.tune(get, {config = {grid = 1}, space = {block = {1}}, remember = false}, out, fixed)
        :launch(out, fixed)
      assert.are.equal(4, out[0])
      raises(function() get:launch(one, fixed, m) end, "argument 1 of kernel 'get' is read-only")
      raises(function() get:launch(one, out, m:t()) end, "argument 2", "gaps", ":contiguous()")
    end)
  end)
end)
