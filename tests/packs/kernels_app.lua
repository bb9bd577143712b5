-- Lua kernels that check their own results. With no argument each runs once, as for a pack; with
-- "unseen", with sizes, blocks, addresses and integers that are new; with "fault", wrongly;
-- and with "print", so that one of them prints.
local mw = require "moonwarp"

local mode = ...

local function counting(count)
  local values = {}
  for i = 1, count do values[i] = i end
  return mw.buffer("i64", values)
end

local shift = mw.kernel(function(to, from, by, step)
  local i = mw.global_x()
  if i < #to then to[i] = from[i] * 3 + by // 2 + i * step end
end, {name = "shift"})

local function check_shift(to, from, by, step, block)
  local before = from:totable()
  shift:launch({cover = #to, block = block or 64}, to, from, by, step)
  for i, value in ipairs(to:totable()) do
    assert(value == before[i] * 3 + by // 2 + (i - 1) * step, "shift is wrong")
  end
end

local number = mw.kernel(function(m)
  local y, x = mw.index()
  m[y][x] = y * 1000 + x
end, {name = "number"})

local function check_number(m)
  number:launch({over = m}, m)
  for y, row in ipairs(m:totable()) do
    for x, value in ipairs(row) do assert(value == (y - 1) * 1000 + x - 1, "number is wrong") end
  end
end

-- Its mask may leave out a lane that comes, and so keeps `cpu` from running it in lockstep.
local mirror = mw.kernel(function(x, mask)
  local cells = mw.shared("i64", 1024)
  local count = mw.block_dim_x() * mw.block_dim_y() * mw.block_dim_z()
  local t = (mw.thread_idx_z() * mw.block_dim_y() + mw.thread_idx_y()) * mw.block_dim_x() +
    mw.thread_idx_x()
  cells[t] = x[t]
  mw.sync_threads()
  mw.sync_warp(mask)
  x[t] = cells[count - 1 - t]
end)

local function check_mirror(block, mask)
  local x = counting(block[1] * block[2] * block[3])
  mirror:launch({grid = 1, block = block}, x, mask or 0xffffffff)
  for i, value in ipairs(x:totable()) do assert(value == #x + 1 - i, "mirror is wrong") end
end

local peek = mw.kernel(function(x, i)
  print("element", i, "is",
    x[i])
end, {name = "peek"})

local function check_peek(count, i)
  peek:launch({grid = 1, block = 1}, counting(count), i)
  mw.sync()
end

local function check_plan(count)
  local x, y, by = counting(count), mw.empty("i64", count), mw.param(2)
  local plan = mw.plan(function()
    y:fill(1 << 40)
    shift:launch({cover = count, block = 64}, x, y, by, 0)
  end)
  for _, value in ipairs {4, -(1 << 50)} do
    by:set(value)
    plan:run()
    assert(x[count - 1] == (3 << 40) + value // 2, "the plan is wrong")
  end
end

if mode == "fault" then
  print(select(2, pcall(function() return check_shift(counting(9), counting(8), 0, 0) end)))
  print(select(2, pcall(check_peek, 3, -1)))
  if mw.device().kind == "cpu" then print(select(2, pcall(check_mirror, {32, 1, 1}, 1))) end
  return
end

check_shift(counting(64), counting(64), 7, 1)
check_number(mw.empty("i32", 16, 16))
check_mirror {32, 1, 1}
check_plan(10)
if not mode then -- its only launch, which must be packed though it faults
  assert(not pcall(check_peek, 3, 3))
  return
end
check_peek(30, 29)
if mode == "print" then return end

for _, count in ipairs {1, 63, 1000} do
  local x = counting(2 * count + 3)
  check_shift(counting(count), x, 7, 1)
  check_shift(x:slice(1, count), x:slice(count + 2, count), 7, 1)
  check_shift(x, x, 7, 1)
  check_shift(x, x, 7, 1, count)
end
for _, integer in ipairs {0, -5, 1 << 31, -(1 << 40), math.maxinteger, math.mininteger} do
  check_shift(counting(70), counting(70), integer, 1)
  check_shift(counting(70), counting(70), 1, integer)
end
for _, shape in ipairs {{1, 1}, {1, 700}, {700, 1}, {3, 300}, {300, 3}, {37, 53}} do
  check_number(mw.empty("i32", shape))
end
for _, block in ipairs {{64, 1, 1}, {8, 3, 4}, {1, 32, 32}} do check_mirror(block) end
check_plan(200)
print("all are right on " .. mw.device().kind)
