-- How rows of threads move memory under their masks, and how a kernel's schedules are chosen.
local accesses = require "cpu.accesses"
local mw = require "moonwarp"
local support = require "support"

describe("random accesses under masks", function()
  it("agree with the lua device", function()
    for seed = 1, 8 do accesses.check(seed) end
  end)

  local others = {["under clang"] = {MOONWARP_CC = "clang"}}
  if support.processor() == "x86_64" then
    others["with AVX2 at most"] = {MOONWARP_CFLAGS = "-mno-avx512f"}
    others["with neither that nor AVX-512"] = {MOONWARP_CFLAGS = "-mno-avx"}
  end
  for name, env in pairs(others) do
    it("agree " .. name, function()
      if env.MOONWARP_CC then support.need_program("clang") end
      local source = 'package.path = "tests/?.lua" for seed = 9, 11 do '
        .. 'require("cpu.accesses").check(seed) end'
      support.succeeds(support.run_script(source, {device = "cpu", env = env}))
    end)
  end
end)

describe("rows agree with the lua device at every edge,", function()
  local COUNT = 1000

  local function agree(dtype, fn, widths)
    local kernel, previous, results = mw.kernel(fn), mw.device(), {}
    finally(function() mw.use(previous) end)
    local numbers = {}
    for i = 1, 8 * COUNT do numbers[i] = i * 37 % 59 end
    for _, device in ipairs {"lua", "cpu"} do
      mw.use(device)
      local from, got = mw.buffer(dtype, numbers), {}
      for _, width in ipairs(widths) do
        local to = mw.zeros(dtype, COUNT)
        kernel:launch({cover = COUNT}, from, to, width)
        got[width] = to:bytes()
      end
      results[device] = got
    end
    assert.are.same(results.lua, results.cpu)
  end

  it("when two rows of bytes run as one", function()
    agree("u8", function(from, to, width)
      local i = mw.global_x()
      if i >= #to then return end
      if i < 768 then
        to[i] = from[i < width and i + 9 or i] + from[mw.min(i, width + 100)]
      else
        to[i] = from[i % 32] + from[i // 32]
      end
    end, {63, 64, 300, 319})
  end)

  it("when guarded loads come from windows", function()
    agree("i32", function(from, to, width)
      local i = mw.global_x()
      if i >= #to then return end
      local x, y, sum = i % width, i // width, 0
      for k = -1, 1 do
        if x + k >= 0 then sum = sum + from[(3 * y * width + 2 * (x + k) + y) % 7001] end
      end
      to[i] = sum + from[2 * x + y * (2 * width + 1)]
    end, {1, 3, 7, 15, 16, 17, 28, 100})
  end)
end)

describe("a loop of a few known turns", function()
  it("is written out if its counter picks the threads, and sums as a tree", function()
    local kernel = mw.kernel(function(x, sums)
      local partial, t = mw.shared("i32", 128), mw.thread_idx_x()
      partial[t] = x[t]
      local half = mw.block_dim_x() // 2
      while half > 0 do
        mw.sync_threads()
        if t < half then partial[t] = 2 * partial[t] + partial[t + half] end
        half = half // 2
      end
      if t == 0 then sums[0] = partial[0] end
    end)
    local numbers = {}
    for n = 1, 128 do numbers[n] = n * n % 101 end
    local config, x, sums = {grid = 1, block = 128}, mw.buffer("i32", numbers), mw.zeros("i32", 1)
    kernel:launch(config, x, sums)
    for level = 6, 0, -1 do
      for n = 1, 1 << level do numbers[n] = 2 * numbers[n] + numbers[n + (1 << level)] end
    end
    assert.are.equal(numbers[1], sums[0])
    assert.is_nil(kernel:c_source(config, x, sums):find("*mw_stop)", 1, true))
  end)
end)

describe("a short if", function()
  local kernel = mw.kernel(function(x, y, from, back)
    local i = mw.global_x()
    local v = y[i] + 1
    y[i] = v
    if i >= from then v = v + x[i - back] end
    y[i] = 2 * v
  end)
  local config = {grid = 1, block = 128}

  it("shares one loop with the work round it, which each thread does once", function()
    local x, y = mw.zeros("i32", 128):fill(5), mw.zeros("i32", 128)
    kernel:launch(config, x, y, 40, 40)
    for i = 0, 127 do assert.are.equal(i < 40 and 2 or 12, y[i]) end
    assert.is_truthy(kernel:c_source(config, x, y, 40, 40):find("mw_entered", 1, true))
  end)

  it("goes on to the next test in a row where a clamp takes effect", function()
    local clamped = mw.kernel(function(x, y, from, edge)
      local i, v = mw.global_x(), 1
      if i >= from then
        v = x[mw.min(i, edge)]
        if i > from + 3 then v = v + x[i] end
      end
      y[i] = v
    end)
    local x, y = mw.zeros("i32", 128):fill(5), mw.zeros("i32", 128)
    clamped:launch(config, x, y, 10, 70)
    for i = 0, 127 do assert.are.equal(i < 10 and 1 or i < 14 and 5 or 10, y[i]) end
  end)

  it("names the thread that faults, in a row that goes one way and in one that parts", function()
    for _, from in ipairs {64, 70} do
      local x, y = mw.zeros("i32", 128), mw.zeros("i32", 128)
      local ok, problem = pcall(kernel.launch, kernel, config, x, y, from, from + 1)
      assert.is_false(ok)
      assert.matches("index %-1 .*thread %(?" .. from, problem)
    end
  end)
end)

describe("a row of halves", function()
  it("is converted as single elements are, for every f16 and between them", function()
    local bits = {}
    for n = 0, 0xffff do bits[n + 1] = n end
    local halves = mw.buffer("u16", bits):reinterpret("f16")
    local kernel = mw.kernel(function(from, wide, to)
      local i = mw.global_x()
      wide[i], to[i] = from[i], from[i] * mw.f32(1 + 2 ^ -11)
    end)
    local results = {}
    for n, block in ipairs {1, 64} do
      local wide, to = mw.zeros("f32", #halves), mw.zeros("f16", #halves)
      kernel:launch({cover = #halves, block = block}, halves, wide, to)
      results[n] = wide:bytes() .. to:bytes()
    end
    assert.is_true(results[1] == results[2])
  end)
end)

describe("a kernel whose rows are ragged", function()
  local function sums(add)
    return mw.kernel(function(starts, at, x, y)
      local i = mw.global_x()
      if i >= #y then return end
      for j = starts[i], starts[i + 1] - 1 do add(y, i, x[at[j]] * mw.f32(0.1)) end
    end)
  end
  local function arguments(rows)
    local starts, at, x = {0}, {}, {}
    for i = 1, rows do
      starts[i + 1], x[i] = starts[i] + i % 7, 1 / i
      for j = starts[i], starts[i + 1] - 1 do at[j + 1] = j * 13 % rows end
    end
    return mw.buffer("i32", starts), mw.buffer("i32", at), mw.buffer("f32", x),
      mw.zeros("f32", rows)
  end

  it("has both schedules, which give the same bits", function()
    local kernel = sums(function(y, i, v) y[i] = y[i] + v end)
    local starts, at, x, y = arguments(20000)
    support.contains(kernel:c_source({cover = #y}, starts, at, x, y), "mw_run0", "mw_run1")
    kernel:launch({cover = #y, block = 1}, starts, at, x, y)
    local wanted = y:bytes()
    for _ = 1, 10 do
      kernel:launch({cover = #y}, starts, at, x, y:fill(0))
      assert.is_true(wanted == y:bytes())
    end
    at[#at - 1] = -1
    support.raises(function() kernel:launch({cover = #y}, starts, at, x, y) end,
      "index -1 out of bounds", "(block 78,0,0 thread 31,0,0)")
  end)

  it("has one, if the order of its threads could show", function()
    local kernel = sums(function(y, _, v) mw.atomic_add(y, 0, v) end)
    assert.not_matches("mw_run1", kernel:c_source({cover = 100}, arguments(100)))
  end)
end)

describe("a short last axis", function()
  it("is a constant of the code only for as long as launches have that length", function()
    local invert = mw.kernel(function(from, to)
      local i = mw.global_x()
      if i >= #to then return end
      for c = 0, to:dim(1) - 1 do to[i][c] = 255 - from[i][c] end
    end)
    for _, channels in ipairs {3, 4, 5} do
      local from, to = mw.zeros("u8", 300, channels):fill(5), mw.zeros("u8", 300, channels)
      local text = invert:c_source({cover = 300}, from, to)
      assert.are.equal(channels > 4, text:find("_dim1", 1, true) ~= nil)
      invert:launch({cover = 300}, from, to)
      assert.are.equal(("\250"):rep(300 * channels), to:bytes())
    end
  end)
end)

describe("a float past 2^32", function()
  it("keeps its low bits when it is floored", function()
    local out = mw.zeros("i64", 32)
    mw.kernel(function(x)
      x[mw.global_x()] = math.floor(mw.f64(mw.global_x()) * 0x1p33 + 6) & 7
    end):launch({grid = 1, block = 32}, out)
    assert.are.equal(6 * 32, out:sum())
  end)
end)
