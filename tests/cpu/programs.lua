-- Random kernels whose threads part, meet and exchange values without racing, so that every device
-- must give one result. They stress the control flow of the cpu device's two forms.
local mw = require "moonwarp"

local programs = {}

local BLOCKS = {
  {32}, {64}, {96}, {128}, {40}, {33}, {9}, {4}, {32, 2}, {16, 4}, {16, 3}, {8, 3, 2},
  {5, 7}, {1, 40},
}

-- How far the threads are known to be together at a statement, and which conditions keep them so.
local BLOCK, WARP, APART = 1, 2, 3

local Writer = {}
Writer.__index = Writer

function Writer:number(low, high)
  self.state = self.state * 6364136223846793005 + 1442695040888963407
  return low + (self.state >> 33) % (high - low + 1)
end

function Writer:pick(list) return list[self:number(1, #list)] end

-- Fills in $v (a variable), $k (a small number), $c (a loop counter), $e (an expression) and
-- $u (one that is the same in all threads).
function Writer:fill(text, depth)
  depth = depth or 0
  return (text:gsub("%$(%a)", function(kind)
    if kind == "v" then return self:pick {"a", "b", "c"} end
    if kind == "k" then return self:number(1, 6) end
    if kind == "c" then return self:pick(self.counters) end
    if kind == "u" then return self:fill(self:pick {"n", "$k", "bx", "data[$k] % 4", "u"}) end
    return self:fill(self:pick(depth > 1 and {"$v", "$v", "t", "x", "y", "$c", "$u"} or {
      "$v", "t", "g", "$c", "$u", "($e + $e)", "($e - $e)", "($e * $k)", "($e ~ $e)", "($e // $k)",
      "($e % 7)", "data[g + $k]", "data[x * 2 + y]", "data[$e % #data]", "own[$k - 1]", "cells[g]",
      "data[(t // 32) + $k]", "mw.min($e, $e)", "mw.i32($e)", "data[#data - 1 - t]",
      "data[mw.max(g - $k * 9, 0)]", "data[mw.min(limit, g + $k)]", "data[(g - $k) % limit]",
      "data[g // limit * 3 + g % limit]", "(g * $k // (limit - 50 | 1))", "mw.max(g, limit)",
      "(g % 300)",
    }), depth + 1)
  end))
end

function Writer:line(text) self.lines[#self.lines + 1] = self:fill(text) end

-- Returns a condition, and how far it leaves the threads together.
function Writer:condition(at_most)
  local level = self:number(BLOCK, at_most or APART + 1)
  if level == BLOCK then return self:pick {"$u < $k", "($u + $u) % 2 == 0"}, BLOCK end
  if level == WARP then
    return self:pick {"t < 32", "t // 32 == 1", "t // 32 % 2 == $u % 2"}, WARP
  end
  return self:pick {
    "t < $k * $k", "g + $k < limit", "x >= $k and y < $k", "$e % 3 == 0", "$v < $e", "t == $k",
    "$v % 2 == 0 or $e > $k", "t + $c > $k * 9",
    "x * $k + $u <= $k * n", "x - $u ~= $k and y >= $u", "not (x > $u or y == $k - 1)",
    "$u < $k and $k * 4 < 2 * x - bx",
  }, APART
end

local simple = {
  "$v = $e", "$v = $v + $e", "$v = $v * 3 + $c", "a, b = b, a", "cells[g] = $e", "own[$k - 1] = $e",
  "own[$v % 6] = $e", "mw.atomic_add(total, $e % 2, $e)", "$v = $u", "$v = t + $k",
  "twin[g] = $e", "$v = $v + twin[g]",
}

local sums = {
  "for k = 0, $k * $k do $v = $v * 3 + data[g + k] end",
  "for k = $u, n * $k, $k do a, b = b + k, a end",
  "for k = 1, n * $k do $v = $v * 5 + data[k + y] * $v end",
}

local collective = {
  [BLOCK] = {
    "tile[t] = $e; mw.sync_threads(); $v = $v + tile[(t + $k) % #tile]; mw.sync_threads()",
    "tile[t] = $e; mw.sync_threads(); u = tile[0] % 5; mw.sync_threads()",
    "$v = mw.block_sum($e)", "u = mw.block_max($e) % 4",
  },
  [WARP] = {
    "$v = mw.warp_sum($e)", "$v = $v + mw.warp_max($e)", "$v = mw.warp_ballot($e % 2 == 0)",
    "$v = mw.warp_shfl_down($e, $k)", "$v = mw.warp_shfl_xor($e, $k, 8)",
    "$v = mw.warp_shfl_up($e, $k, 16)", "$v = mw.warp_shfl_up($e, $u * 6)",
    "$v = mw.warp_shfl($e, $e)", "$v = mw.warp_all($e > 0) and 1 or $v",
  },
}

function Writer:branch(together, depth, loop)
  local condition, level = self:condition()
  self:line("if " .. condition .. " then")
  self:body(math.max(together, level), depth + 1, loop)
  if self:number(1, 2) == 1 then
    self:line("else")
    self:body(math.max(together, level), depth + 1, loop)
  end
  self:line("end")
end

function Writer:loop(together, depth)
  local level = math.max(together, self:number(BLOCK, APART))
  self.loops = self.loops + 1
  local name = "i" .. self.loops
  local range = self:pick(({
    {"0, $k - 2", "1, $u", "$k, 0, -2"},
    {"0, t // 32", "t // 32, 3, 2"},
    {"t, limit, #tile", "0, $e % 4", "x % 3, $k", "g, #data - 1, 100 + n"},
  })[self:number(BLOCK, level)])
  local bare = self:number(1, 4) == 1
  if bare then
    self:line(("do local %s = 0; while %s < $k do %s = %s + 1; do"):gsub("%%s", name))
  else
    self:line(("do for %s = %s do do"):format(name, range))
  end
  table.insert(self.counters, name)
  self:body(level, depth + 1, {name = name, level = level})
  table.remove(self.counters)
  self:line(("end ::%s:: end end"):format(name))
end

-- A thread leaves a loop's turn only with all of those that the loop's collectives wait for.
function Writer:leave(together, loop)
  if loop and together <= loop.level and self:number(1, 4) > 1 then
    local how = self:pick {"break", "goto " .. loop.name}
    self:line(("if %s then $v = $v + %s; %s end"):format(self:condition(loop.level), loop.name,
      how))
  else
    self:line(("if (%s) and $e %% 2 == 0 then %s return end"):format(self:condition(),
      self:pick {"", "cells[g] = $e"}))
  end
end

function Writer:body(together, depth, loop)
  for _ = 1, self:number(depth == 0 and 3 or 1, depth == 0 and 6 or 3) do
    local choice = self:number(1, depth < 3 and 15 or 8)
    if choice <= 2 and together < APART and self.meets then
      self:line(self:pick(collective[self:number(together, WARP)]))
    elseif choice == 3 then
      self:leave(together, loop)
    elseif choice == 4 and self.faults then
      self:line(self:pick {"$v = data[g * $k + $c]", "$v = data[g - $c]", "assert($e % 50 ~= 1)"})
    elseif choice <= 8 then
      self:line(self:pick(simple))
    elseif choice <= 11 or self.flat then
      self:branch(together, depth, loop)
    elseif choice == 15 then
      self:line(self:pick(sums))
    else
      self:loop(together, depth)
    end
  end
end

-- A flat kernel has no loops, and knows nothing of its blocks along x.
function Writer:open(block)
  self:line("local mw = ...\nreturn function(data, cells, twin, total, n, limit)")
  if self.flat then
    self:line("local x, y, bx = mw.global_x(), mw.thread_idx_y(), mw.block_idx_y()")
    self:line("local line = mw.global_z() * 2 * mw.block_dim_y() + mw.global_y()")
    self:line("local t, g = x, line * mw.grid_dim_x() * mw.block_dim_x() + x")
  else
    self:line("local x, y, bx = mw.thread_idx_x(), mw.thread_idx_y(), mw.block_idx_x()")
    self:line("local t, g = mw.warp_id() * 32 + mw.lane_id(), mw.global_id()")
    self:line(("local tile = mw.shared('i64', %d)"):format(block:count()))
  end
  self:line("local own, a, b, c, u = mw.array('i64', 6), g, data[g], 1, 2")
  self:line(("for i = %s, 5 do own[i] = i end"):format(self.flat and "mw.unroll(0)" or 0))
  if self.meets then self:line("tile[t] = 0; mw.sync_threads()") end
end

-- Returns the source of a chunk that takes `mw` and returns the kernel, and the kernel's config.
function programs.write(seed)
  local self = setmetatable({state = seed, lines = {}, counters = {"2"}, loops = 0}, Writer)
  self:number(1, 2)
  local block = mw.block(table.unpack(self:pick(BLOCKS)))
  self.flat, self.faults = self:number(1, 5) == 1, self:number(1, 6) == 1
  self.meets = not self.flat and self:number(1, 4) > 1
  self:open(block)
  self:body(BLOCK, 0)
  self:line("cells[g] = cells[g] + a + 3 * b + 5 * c + 7 * u + own[1]\nend")
  local grid = self.flat and {self:number(1, 1200 // block:count()), 2} or 2
  return table.concat(self.lines, "\n"), mw.config {grid = grid, block = block}
end

-- Leaves nonsense in the memory that the calling thread's next block will be given.
local litter = mw.kernel(function()
  local words = mw.dynamic_shared("i32")
  for i = 0, #words - 1 do words[i] = i * 0x9e3779b1 end
end)

-- With `aliased`, two of the arguments are one buffer.
local function arguments(config, aliased)
  local numbers, threads = {}, config.grid:count() * config.block:count()
  for i = 1, 2 * threads + 80 do numbers[i] = i * i * 7 % 101 end
  local cells = mw.zeros("i64", threads)
  local twin = aliased and cells or mw.zeros("i64", threads)
  return {mw.buffer("i32", numbers), cells, twin, mw.zeros("i64", 2), 3, threads * 3 // 4}
end

local function outcome(kernel, config, args)
  local ok, problem = pcall(kernel.launch, kernel, config, table.unpack(args))
  if ok then return args[2]:bytes() .. args[3]:bytes() .. args[4]:bytes() end
  assert(problem:find("out of bounds") or problem:find("assertion failed"), problem)
  return "a fault"
end

-- Raises unless the cpu device agrees with the lua device. Returns the form that ran.
function programs.check(seed)
  local source, config = programs.write(seed)
  local kernel, previous = mw.kernel(assert(load(source, "=random"))(mw)), mw.device()
  local ok, form = pcall(function()
    mw.use("lua")
    local wanted = outcome(kernel, config, arguments(config, seed % 3 == 0))
    mw.use("cpu")
    local args = arguments(config, seed % 3 == 0)
    litter:launch {grid = 1, block = 1, shared = 200 << 10}
    assert(outcome(kernel, config, args) == wanted, "the results differ")
    local text = kernel:c_source(config, table.unpack(args))
    return text:find("mw_each_row", 1, true) and "lockstep" or "threads"
  end)
  mw.use(previous)
  if not ok then error(("seed %d, %s: %s\n%s"):format(seed, config, form, source), 0) end
  return form
end

return programs
