-- The checks of --selftest. Each runs on the current device, against values from plain Lua.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local display = require "moonwarp.display"

---@type {name: string, run: fun(): string?}[]
local checks = {}

---@param name string
---@param run fun(): string? raises if the check fails, and may give a figure for the report
local function check(name, run)
  checks[#checks + 1] = {name = name, run = run}
end

---@param count integer
---@param value_at fun(i: integer): number from 0
---@return number[]
local function list(count, value_at)
  local values = {}
  for i = 1, count do values[i] = value_at(i - 1) end
  return values
end

---@param what string
---@param b moonwarp.Buffer with one axis
---@param wanted number[]
local function expect(what, b, wanted)
  local got = b:totable()
  for i = 1, math.max(#got, #wanted) do
    if got[i] ~= wanted[i] then
      error(("element %d of %s is %s, not %s"):format(i - 1, what, got[i], wanted[i]), 0)
    end
  end
end

local function identity(i) return i end

local saxpy = mw.kernel(function(a, x, y)
  local i = mw.global_x()
  if i < #y then y[i] = a * x[i] + y[i] end
end, {name = "saxpy"})

check("kernel", function()
  local x, y = mw.buffer("f32", list(1000, identity)), mw.empty("f32", 1000):fill(1)
  saxpy:launch({cover = #y}, 2.5, x, y)
  expect("saxpy", y, list(#y, function(i) return 2.5 * i + 1 end))
end)

check("fault", function()
  local whole = mw.zeros("f32", 8)
  local raised, message = pcall(function()
    saxpy:launch({cover = 5}, 1.0, mw.zeros("f32", 4), whole:slice(0, 5))
    mw.sync()
  end)
  if raised or not tostring(message):find("index 4 out of bounds", 1, true) then
    error("a read past the end gave " .. (raised and "no error" or message), 0)
  end
  mw.findings(true) -- the simulator has noted it too
  saxpy:launch({cover = 8}, 3.0, mw.empty("f32", 8):fill(1), whole)
  expect("a launch after the fault", whole, list(8, function() return 3 end))
end)

check("shared memory and warps", function()
  local THREADS, BLOCKS = 96, 3
  local out, total = mw.empty("i32", THREADS * BLOCKS), mw.zeros("i32", 1)
  mw.kernel(function()
    local cells, t = mw.shared("i32", THREADS), mw.thread_idx_x()
    cells[t] = mw.global_x()
    mw.sync_threads()
    local mirrored = cells[THREADS - 1 - t]
    out[mw.global_x()] = mw.warp_shfl_xor(mirrored, 1) + mw.popcount(mw.warp_ballot(t % 4 == 0))
    local sum = mw.block_sum(mirrored)
    if t == 0 then mw.atomic_add(total, 0, sum) end
  end, {name = "exchange"}):launch {grid = BLOCKS, block = THREADS}
  expect("the exchange", out, list(#out, function(i)
    return i // THREADS * THREADS + THREADS - 1 - (i % THREADS ~ 1) + 8
  end))
  expect("the sum", total, {#out * (#out - 1) // 2})
end)

check("streams", function()
  local x, y = mw.buffer("f32", list(500, identity)), mw.zeros("f32", 500)
  local first, second, pinned = mw.stream(), mw.stream(), mw.pinned("f32", 500)
  saxpy:launch({cover = #y, stream = first}, 2.0, x, y)
  second:wait(mw.event():record(first))
  saxpy:launch({cover = #y, stream = second}, 3.0, y, x)
  pinned:copy(x, first)
  x:fill(0, second)
  expect("work on two streams", pinned, list(#y, function(i) return 7 * i end))
end)

check("plan", function()
  local x, y, scale = mw.empty("f32", 300), mw.zeros("f32", 300), mw.param(1.0)
  local source = mw.buffer("f32", list(#x, identity))
  local plan = mw.plan(function()
    x:copy(source)
    saxpy:launch({cover = #y}, scale, x, y)
    x:fill(-1)
  end)
  plan:run(3)
  scale:set(10.0)
  plan:run()
  expect("a plan's result", y, list(#y, function(i) return 13 * i end))
end)

check("library", function()
  local COUNT, SIDE = 20011, 20 -- several tiles of each algorithm, and a prime
  local values = list(COUNT, function(i) return i * 7919 % COUNT end)
  local keys, running = mw.buffer("i32", values), 0
  expect("K.scan", K.scan(keys), list(COUNT, function(i)
    running = running + values[i + 1]
    return running
  end))
  expect("K.sum", mw.buffer("i64", {K.sum(keys)}), {running})
  expect("K.sort", (K.sort(keys)), list(COUNT, identity))

  local m = mw.buffer("f32", list(SIDE * SIDE, identity)):reshape(SIDE, SIDE)
  expect("K.matmul", K.matmul(m, m):reshape(SIDE * SIDE), list(SIDE * SIDE, function(i)
    local sum = 0
    for k = 0, SIDE - 1 do sum = sum + (i - i % SIDE + k) * (k * SIDE + i % SIDE) end
    return sum
  end))
end)

---@param text string a time or a speed
---@return string
local function figure(text)
  local simulated = mw.device().model:find("simulat")
  return simulated and text .. " (the simulator's own, and no GPU's)" or text
end

-- The buffers grow until a launch takes a while, or they are far larger than any cache.
check("bandwidth", function()
  local LAUNCHES, LONG = 5, 0.01
  local memory = mw.device().memory
  local most, count = memory and math.min(1 << 26, memory // 64) or 1 << 24, 1 << 10
  while true do
    local x <close> = mw.empty("f32", count):fill(1)
    local y <close> = mw.zeros("f32", count)
    saxpy:launch({cover = count}, 1.0, x, y)
    local start = mw.event():record()
    for _ = 1, LAUNCHES do saxpy:launch({cover = count}, 1.0, x, y) end
    local seconds = start:elapsed(mw.event():record()) / LAUNCHES
    expect("the timed saxpy's end", y:slice(count - 1), {LAUNCHES + 1})
    if seconds > LONG or count == most then
      return figure(("%.4g GB/s, for saxpy on %s"):format(12e-9 * count / seconds,
        display.bytes(8 * count)))
    end
    count = math.min(16 * count, most)
  end
end)

check("launch", function()
  local LAUNCHES = 200 -- too few to fill a driver's queue
  local x, y = mw.empty("f32", 1):fill(1), mw.zeros("f32", 1)
  local config = mw.config {grid = 1, block = 1}
  ---@param wait fun()
  local function time(wait)
    saxpy:launch(config, 1.0, x, y)
    mw.sync()
    local start = mw.clock()
    for _ = 1, LAUNCHES do
      saxpy:launch(config, 1.0, x, y)
      wait()
    end
    return display.seconds((mw.clock() - start) / LAUNCHES)
  end
  local queued, waited = time(function() end), time(mw.sync)
  expect("the timed launches", y, {2 * (LAUNCHES + 1)})
  return figure(("%s each, or %s with a wait"):format(queued, waited))
end)

return checks
