-- Statements, functions and closures in kernels give plain Lua's answers.
local mw = require "moonwarp"
local Pack = require "behaviour.pack"

local math, product = math, Pack.product
local MAX, MIN = math.maxinteger, math.mininteger
local small = product {-3, 0, 1, 2, 5, 6, 27}

local function count_loop(first, last, step)
  local count, sum = 0, 0 * step
  for i = first, last, step do count, sum = count + 1, sum * 3 + i end
  return count, sum
end

local flow = Pack.new()

flow:same("if, elseif and else", function(n)
  if n < 0 then return -1 elseif n == 0 then return 10 elseif n % 2 == 0 then n = n // 2 end
  return n
end, small)
flow:same("while", function(n)
  local steps = 0
  while n > 1 do n, steps = n % 2 == 0 and n // 2 or 3 * n + 1, steps + 1 end
  return steps
end, small)
flow:same("repeat, whose test sees the body's locals", function(n)
  repeat
    local half = n // 2
    n = n - 4
  until half < 2
  return n
end, small)
flow:gives("for with a negative step from a variable", function(step)
  local digits = 0
  for i = 10, 1, step do digits = digits * 100 + i end
  return digits
end, {{-3, {10070401}}})
flow:same("for with any step", count_loop, product({-2, 0, 7}, {-5, 0, 7, 8}, {1, 3, -1, -4}))
flow:same("for does not wrap at the ends of the integers", count_loop, {
  {MAX - 2, MAX, 1}, {MIN + 2, MIN, -1}, {MIN, MAX, MAX}, {MAX, MIN, MIN}, {0, MAX, 1 << 62},
  {0x7ffffffe, 0x80000001, 1}, {MAX, MIN, 1},
})
flow:same("for with a float limit counts in integers", count_loop,
  {{1, 3.5, 1}, {3, 0.5, -1}, {MAX - 1, 1e100, 1}, {1, -1e100, 1}, {1, 0 / 0, 1}, {1, 1e100, -1}})
flow:same("for in floats", count_loop, {{0.0, 1.0, 0.1}, {1.0, 0.0, -0.25}, {1.0, 0.0, 0.5}})
flow:same("for reads its bounds once, and ignores stores to its counter", function(n)
  local sum = 0
  for i = 1, n do
    sum, n = sum + i, n + 1
    i = i * 2 -- luacheck: ignore
    sum = sum + i
  end
  return sum, n
end, small)
flow:same("break leaves the innermost loop, and return leaves all", function(n)
  local sum = 0
  for i = 1, 5 do
    for j = 1, 5 do
      if j > i then break end
      if i * j == n then return i, j end
      sum = sum + j
    end
  end
  return sum, 0
end, small)
flow:same("goto continues, and leaves nested loops", function(n)
  local sum = 0
  for i = 1, 4 do
    for j = 1, 4 do
      if (i + j) % 3 == 0 then goto continue end
      if sum > n then goto done end
      sum = sum + j
      ::continue::
    end
  end
  ::done::
  return sum
end, small)
flow:same("goto makes a loop with two ways in", function(n)
  local trail = 0
  if n % 2 == 0 then goto second end
  ::first::
  trail, n = trail * 10 + 1, n - 3
  ::second::
  trail = trail % 1000000 * 10 + 2
  if n > 0 then goto first end
  return trail
end, small)
flow:same("and and or are values, and stop early", function(a, b)
  local calls = 0
  local function note(v)
    calls = calls + 1
    return v
  end
  local pick = a > 0 and note(a) or b > 0 and note(b) or -1
  return pick, note(a > b) or note(a == b), a and b, a or b, calls
end, product({-1, 2}, {-1, 3}))
flow:same("multiple assignment reads before it writes", function(n)
  local a, b, c = 1, 2, 3
  for _ = 1, n do a, b, c = b, c, a + b end
  return a, b, c
end, small)
flow:same("a variable may start as nil and change type", function(n)
  local v
  if n > 1 then v = n else v = -n end
  local sum = v
  v = n / 2
  return sum, v
end, small)
flow:same("a variable may be nil or false on some paths", function(n)
  local function find(wanted)
    for i = 1, 5 do
      if i * i == wanted then return i, i / 2 end
    end
  end
  local root, half = find(n)
  local positive = n > 0 and n
  return root, half or -1.0, root == nil, positive or 0, not positive
end, product {-3, 0, 1, 2, 25})
flow:same("a variable may hold one of several strings", function(n)
  local state, trail = "start", 0
  for i = 1, n do
    if state == "start" then
      state = i % 2 == 0 and "even" or "odd"
    else
      state, trail = "start", trail * 3 + (state == "odd" and 1 or 2)
    end
  end
  return trail, state ~= "start"
end, small)
flow:same("locals may have the names of C and CUDA", function(int)
  local new, threadIdx, float, __syncthreads = int + 1, int * 2, int - 3, int % 5
  local double, main, NULL, _ = new * float, threadIdx // 3, __syncthreads + 1, 0
  return new, threadIdx, float, double, main, NULL
end, small)
flow:declare("control flow")

local function divide(a, b) return a // b, a % b end
local function nothing() end
local function default(x, scale) return x * (scale or 10) end
local function apply(f, x) return f(f(x)) end
local function adder(n) return function(x) return x + n end end
local function square(x) return x * x end
local function power(x, n)
  local result = 1
  for _ = mw.unroll(1), n do result = result * x end
  return result
end
local shapes = {area = {circle = function(r) return 3 * square(r) end}}
local account = {rate = 3}
function account:interest(x) return self.rate * x end
local add_seven = adder(7)
local operators = {square, add_seven, mw.popcount}

local calls = Pack.new()

calls:same("give several results, cut or padded to fit", function(n)
  local q, r, missing = divide(n, 4) -- luacheck: ignore
  local first, last = divide(n, 3), 9
  return q, r, missing == nil, first, last, (divide(n, 5)), nothing() == nil,
    divide(divide(n, 50), 7)
end, small)
calls:same("pass all of a last call's results on", function(n) return default(divide(n, 4)) end,
  small)
calls:same("take missing arguments as nil, and drop spare ones",
  function(n) return default(n), default(n, 2), square(n, 1) end, small)
calls:same("are specialised for their arguments",
  function(n) return square(n), square(n / 2), power(n, 3), power(n / 2, 2) end, small)
calls:same("are found in tables, and as methods",
  function(n) return shapes.area.circle(n), account:interest(n), add_seven(n) end, small)
calls:same("are passed and returned", function(n)
  return apply(square, n), apply(math.abs, n), apply(adder(n), 1), apply(mw.popcount, n)
end, small)
calls:same("inside a kernel assign its locals", function(seed)
  local function random()
    seed = seed * 6364136223846793005 + 1442695040888963407
    return seed >> 40
  end
  local sum = 0
  for _ = 1, 5 do
    if random() % 2 == 0 then sum = sum + random() end
  end
  return sum, seed
end, small)
calls:same("keep their own upvalues after their maker returns", function(n)
  local function counter(count)
    return function()
      count = count + 1
      return count
    end
  end
  local a, b = counter(n), counter(100)
  for _ = 1, n do a() end
  return a(), b(), b()
end, small)
calls:same("share an upvalue, through two levels", function(n)
  local total = 0
  local function outer(k)
    local function inner() total = total + k end
    if k > 1 then inner() end
    inner()
  end
  for i = 1, n do outer(i) end
  return total
end, small)
calls:same("made in a loop see that turn's locals", function(n)
  local total = 0
  for i = 1, n do
    local own = i
    total = total + apply(function(x)
      own = own + 1
      return x + own
    end, i)
  end
  return total
end, small)
calls:same("are chosen at run time", function(n)
  local total = 0
  local f, g = n > 1 and square or math.abs, function(x)
    total = total + x
    return total
  end
  for i = 1, n % 5 do f, g, total = g, f, f(-i) + 1 end
  return total, f == square, operators[n % 3 + 1](n)
end, small)
calls:same("that only some paths make keep their upvalues", function(n)
  local kept
  local first, later = n + 1, nil
  if n > 1 then later = function() return first end end
  for i = 1, n do
    if later then n = n + later() end
    kept = i
    later = function() return kept end
  end
  return n
end, small)
calls:same("work when stripped", load(string.dump(function(n)
  local sum = 0
  for i = 1, n do sum = sum + i * i end
  return sum
end, true)), small)
calls:declare("functions")
