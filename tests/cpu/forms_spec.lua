local mw = require "moonwarp"
local programs = require "cpu.programs"
local support = require "support"

local function form_of(kernel, config, ...)
  return kernel:c_source(config, ...):find("mw_each_row", 1, true) and "lockstep" or "threads"
end

-- Runs `fn(out)` in the given form, with an element of `out` for each thread, and compares each
-- with `expected(global_id)`.
local function check(form, config, fn, expected)
  config = mw.config(config)
  local kernel, out = mw.kernel(fn), mw.zeros("i64", config.grid:count() * config.block:count())
  assert.are.equal(form, form_of(kernel, config, out))
  kernel:launch(config, out)
  local wanted = {}
  for i = 1, #out do wanted[i] = expected(i - 1) end
  assert.are.same(wanted, out:totable())
end

local function fault(form, config, fn, ...)
  local kernel, out = mw.kernel(fn), mw.zeros("i64", 100)
  assert.are.equal(form, form_of(kernel, config, out))
  support.raises(function() kernel:launch(config, out) end, "forms_spec.lua:", ...)
end

local function collatz(n)
  local steps = 0
  while n > 1 do n, steps = n % 2 == 0 and n // 2 or 3 * n + 1, steps + 1 end
  return steps
end

describe("the lockstep form", function()
  it("runs blocks inside, across and outside a guard", function()
    check("lockstep", {grid = 4, block = 64}, function(out)
      local i = mw.global_x()
      if i >= 3 and i < #out - 100 then out[i] = i * i end
    end, function(i) return i >= 3 and i < 156 and i * i or 0 end)
  end)

  it("keeps each thread's results when threads leave a loop on different turns", function()
    check("lockstep", {grid = 2, block = {16, 3}}, function(out)
      out[mw.global_id()] = collatz(mw.global_id())
    end, collatz)
  end)

  it("takes every turn of an unrolled loop, up to the largest integer", function()
    local kernel = mw.kernel(function(out, first, last)
      local t = mw.thread_idx_x()
      local hash = t
      for k = first, last, 2 do hash = hash * 3 + k end
      local k = first
      while k < last do hash, k = hash * 5 + k, k + 1 end
      out[t] = hash
    end)
    for _, first in ipairs {0, -7, math.maxinteger - 20} do
      for last = first - 1, first + 20 do
        local out, hash = mw.zeros("i64", 32), 31
        kernel:launch({grid = 1, block = 32}, out, first, last)
        for k = first, last, 2 do hash = hash * 3 + k end
        for k = first, last - 1 do hash = hash * 5 + k end
        assert.are.equal(hash, out[31])
      end
    end
  end)

  it("clamps, wraps and divides indices, whether or not a row crosses an edge", function()
    local function edges(i, n)
      return mw.max(i - 70, 0) + 3 * mw.min(i, n) + 5 * ((i - 40) % n) + 7 * ((i - 40) // n)
        + 11 * (mw.i32(i + 0x7fffff10) % 1000) + 13 * (i // -n)
    end
    check("lockstep", {grid = 5, block = 64}, function(out)
      out[mw.global_x()] = edges(mw.global_x(), #out // 3)
    end, function(i) return edges(i, 106) end)
  end)

  it("has exp and log of an f32 to within two units in the last place", function()
    local kernel = mw.kernel(function(x, results)
      local i = mw.global_x()
      if i < #x then results[0][i], results[1][i] = mw.exp(x[i]), mw.log(x[i]) end
    end)
    local numbers = {0.0, -0.0, 1.0, math.huge, -math.huge, 0 / 0, 88.72, 88.73, -103.9, -104.0}
    for bits = 1, 0xffffffff, 1000003 do numbers[#numbers + 1] = ("f"):unpack(("I4"):pack(bits)) end
    local x, results = mw.buffer("f32", numbers), mw.zeros("f32", 2, #numbers)
    kernel:launch({cover = #x}, x, results)
    for row, fn in pairs {[0] = math.exp, math.log} do
      for i = 0, #x - 1 do
        local got, wanted = results[row][i], mw.f32(fn(x[i]))
        local room = wanted - wanted == 0 and math.abs(wanted) * 2 ^ -22 + 2 ^ -149 or -1
        local same = got == wanted or got ~= got and wanted ~= wanted
        if not (same or math.abs(got - wanted) <= room) then
          error(("function %d of %a is %a, not %a"):format(row, x[i], got, wanted))
        end
      end
    end
  end)

  it("runs a loop of atomics that cannot be waiting for them", function()
    check("lockstep", {grid = 1, block = 32}, function(out)
      local i = mw.global_x()
      while i < 100 do
        mw.atomic_add(out, i % 32, 1)
        i = i + 32
      end
      mw.sync_threads()
    end, function(i) return i < 4 and 4 or 3 end)
  end)

  it("meets at barriers after some threads have returned", function()
    check("lockstep", {grid = 2, block = 50}, function(out)
      local t, tile = mw.thread_idx_x(), mw.shared("i64", 50)
      if t >= 40 then return end
      tile[t] = t
      mw.sync_threads()
      out[mw.global_x()] = tile[39 - t] + mw.block_sum(1)
    end, function(i) return i % 50 < 40 and 79 - i % 50 or 0 end)
  end)

  it("lets one warp work together while the others wait", function()
    check("lockstep", {grid = 1, block = 96}, function(out)
      local t, total = mw.thread_idx_x(), mw.shared("i64", 1)
      if mw.warp_id() == 1 then total[0] = mw.warp_sum(mw.warp_shfl_xor(t, 1)) end
      mw.sync_threads()
      out[t] = total[0]
    end, function() return (32 + 63) * 16 end)
  end)

  it("rounds a thread's floats the same way in a full row and in a short one", function()
    local kernel = mw.kernel(function(x, y)
      local i = mw.global_x()
      if i < #y then y[i] = x[i] * x[i] - 1 end
    end)
    local x, y = mw.zeros("f32", 37), mw.zeros("f32", 37)
    x:fill(1 + 2 ^ -13)
    assert.are.equal("lockstep", form_of(kernel, {cover = 37}, x, y))
    kernel:launch({cover = 37}, x, y)
    assert.is_true(y[0] > 0)
    assert.are.equal(y[0], y[36])
  end)

  it("names the first thread that is out of bounds", function()
    fault("lockstep", {grid = 1, block = 128}, function(out) out[mw.global_x()] = 1 end,
      "index 100 out of bounds", "(block 0,0,0 thread 100,0,0)")
    fault("lockstep", {grid = 1, block = 64}, function(out) out[40 - mw.global_x()] = 1 end,
      "index -1 out of bounds", "thread 41,0,0")
  end)

  it("reports a thread's own fault ahead of a later one that all threads share", function()
    fault("lockstep", {grid = 1, block = 32}, function(out)
      local own = out[mw.thread_idx_x() - 1]
      own = own + out[#out]
      out[mw.thread_idx_x()] = own * own + 1
    end, "index -1 out of bounds")
  end)
end)

describe("strips", function()
  local function paint(image)
    local x, y, z = mw.global_x(), mw.global_y(), mw.global_z()
    image[z][y][x] = image[z][y][x] + (z * 100 + y) * 10000 + x
  end

  it("run each thread of the launch once, and no other", function()
    for _, block in ipairs {{32, 2}, {7, 3, 2}, {100}, {300, 2}} do
      local config = mw.config {grid = {1100 // block[1], 2, 2}, block = block}
      local depth, height, width = 2 * config.block.z, 2 * config.block.y, config.grid.x * block[1]
      local kernel, image, wanted = mw.kernel(paint), mw.zeros("i32", depth, height, width + 1), {}
      support.contains(kernel:c_source(config, image), "mw_strip_x")
      kernel:launch(config, image)
      for line = 0, depth * height - 1 do
        local first = (line // height * 100 + line % height) * 10000
        for x = 0, width do wanted[#wanted + 1] = ("i4"):pack(x < width and first + x or 0) end
      end
      assert.is_true(table.concat(wanted) == image:bytes())
    end
  end)

  it("write only inside a guard, wherever it cuts a row", function()
    local window = mw.kernel(function(m, left, right)
      local x, y = mw.global_x(), mw.global_y()
      if x >= left and x < right and x >= 0 and x < m:dim(1) and y < #m then m[y][x] = x + 1 end
    end)
    for _, edges in ipairs {{0, 70}, {1, 69}, {3, 29}, {31, 33}, {32, 63}, {40, 41}, {50, 50}} do
      local m, want = mw.zeros("i32", 2, 70), {}
      window:launch({cover = {70, 2}, block = {16, 4}}, m, table.unpack(edges))
      for x = 0, 69 do want[x + 1] = x >= edges[1] and x < edges[2] and x + 1 or 0 end
      assert.are.same({want, want}, m:totable())
    end
  end)

  it("name the block and thread of a fault", function()
    local kernel = mw.kernel(function(b)
      if mw.global_x() == 600 and mw.global_y() == 4 and mw.global_z() == 1 then b[1] = 0 end
    end)
    local config = {grid = {900, 2}, block = {7, 3, 2}}
    support.raises(function() kernel:launch(config, mw.zeros("i32", 1)) end,
      "(block 85,1,0 thread 5,1,1)")
  end)
end)

describe("the form that runs threads in turn", function()
  it("meets at two barriers as one", function()
    check("threads", {grid = 2, block = 40}, function(out)
      local t, tile = mw.thread_idx_x(), mw.shared("i64", 40)
      if t % 2 == 0 then
        tile[t] = 1
        mw.sync_threads()
        out[mw.global_x()] = tile[t + 1]
      else
        tile[t] = 2
        mw.sync_threads()
        out[mw.global_x()] = -tile[t - 1]
      end
    end, function(i) return i % 2 == 0 and 2 or -1 end)
  end)

  it("passes a turn from the last thread of a block to the first", function()
    check("threads", {grid = 2, block = 40}, function(out)
      local t, turn = mw.thread_idx_x(), mw.shared("i32", 1)
      turn[0] = 39
      mw.sync_threads()
      repeat until mw.atomic_load(turn, 0) == t
      out[mw.global_x()] = mw.atomic_sub(turn, 0, 1)
    end, function(i) return i % 40 end)
  end)

  it("takes turns in a loop that counts, if another thread can end it sooner", function()
    check("threads", {grid = 1, block = 32}, function(out)
      local tries = 0
      while mw.thread_idx_x() == 0 and tries < 1 << 60 do
        if mw.atomic_load(out, 31) == 1 then
          if tries >= 0 then break end
        end
        tries = tries + 1
      end
      mw.atomic_store(out, mw.thread_idx_x(), 1)
    end, function() return 1 end)
  end)

  it("keeps the blocks of a cluster together", function()
    check("threads", {grid = {4, 2}, block = 1, cluster = {2, 2}}, function(out)
      local own, rank = mw.global_id(), mw.cluster_rank()
      out[own] = rank
      mw.sync_cluster()
      local below = out[own ~ 4]
      mw.sync_cluster()
      out[own] = below
    end, function(i) return i % 2 + (i < 4 and 2 or 0) end)
  end)

  it("holds arrays too large for a stack", function()
    check("threads", {grid = 2, block = 64}, function(out)
      local own, i = mw.array("i64", 30000), mw.global_x()
      for k = 0, #own - 1 do own[k] = k + i end
      mw.sync_threads()
      out[i] = own[#own - 1 - i]
    end, function() return 29999 end)
  end)

  it("reports threads that wait for each other in vain", function()
    fault("threads", {grid = 1, block = 64}, function(out)
      if mw.thread_idx_x() < 5 then mw.sync_threads() else out[0] = mw.warp_sum(1) end
    end, "deadlock: sync_threads waits for threads", "(block 0,0,0 thread 0,0,0)")
    fault("threads", {grid = 2, block = 2, cluster = 2}, function(_)
      if mw.cluster_rank() == 0 then mw.sync_cluster() else mw.sync_grid() end
    end, "deadlock: sync_cluster")
  end)

  it("reports a mask that leaves out its caller", function()
    fault("threads", {grid = 1, block = 32}, function(out) mw.sync_warp(out[0] + 1) end,
      "the mask 0x00000001 of sync_warp leaves out the calling lane", "thread 1,0,0")
  end)

  it("does not hang when the thread that others wait for faults", function()
    fault("threads", {grid = 50, block = 2}, function(out)
      if mw.global_id() == 99 then mw.atomic_store(out, #out, 1) end
      repeat until mw.atomic_load(out, 0) == 1
    end, "index 100 out of bounds", "(block 49,0,0 thread 1,0,0)")
  end)
end)

describe("an index that is a truth value", function()
  for name, index in pairs {
    ["chosen"] = function(n) return n < 63 and 0 or 1 end,
    ["chosen, plus a constant"] = function(n) return n < 63 and 3 or 2 end,
    ["chosen, times a constant"] = function(n) return n < 63 and 4 or 0 end,
    ["chosen twice"] = function(n) return (n < 63 and 1 or 0) & (n > 5 and 1 or 0) end,
    ["clamped"] = function(n) return mw.min(mw.u32(n), 1) end,
    ["a quotient"] = function(n) return mw.u32(n) // 0x80000001 end,
    ["a shift"] = function(n) return 1 >> mw.u32(n) end,
  } do
    it("reads the right element when it is " .. name, function()
      local numbers, wanted, total = {}, {}, 0
      for i = 1, 64 do
        numbers[i] = ({0, 7, 100, -1, 62})[i % 5 + 1]
        wanted[i] = 10 + 10 * index(numbers[i])
        total = total + wanted[i]
      end
      local x, out = mw.buffer("i32", numbers), mw.zeros("i64", 64)
      local tens = mw.buffer("i32", {10, 20, 30, 40, 50})
      mw.kernel(function(o, from, by)
        o[mw.thread_idx_x()] = from[index(by[mw.thread_idx_x()])]
      end):launch({grid = 1, block = 64}, out, tens, x)
      assert.are.same(wanted, out:totable())
      mw.kernel(function(o, from, by)
        local sum = 0
        for i = 0, 63 do sum = sum + from[index(by[i])] end
        o[0] = sum
      end):launch({grid = 1, block = 1}, out, tens, x)
      assert.are.equal(total, out[0])
    end)
  end
end)

describe("random kernels with divergent threads", function()
  it("agree with the lua device in both forms", function()
    local forms = {}
    for seed = 1, 16 do forms[programs.check(seed)] = true end
    assert.are.same({lockstep = true, threads = true}, forms)
  end)
end)
