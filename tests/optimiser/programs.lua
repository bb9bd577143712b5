-- Random kernels for passes_test.c, rich in indices that guards and loop bounds prove or only
-- nearly prove. Returns a function that compiles the program of a seed, or raises with its text.
local mw = require "moonwarp"

local random = math.random

local function pick(list) return list[random(#list)] end

local CONSTANTS = {
  0, 1, 1, 1, 2, 2, 3, 4, 5, 7, 8, 16, 31, 32, 33, 63, 64, 255, -1, -1, -2, -4, 0xffff, 1 << 30,
  (1 << 30) - 1, (1 << 31) - 1, 1 << 31, -(1 << 31), 0xffffffff, 1 << 32, 2654435761, 1 << 53,
  "math.maxinteger", "math.mininteger",
}
local QUERIES = {
  "global_x", "global_x", "global_y", "global_id", "thread_idx_x", "thread_idx_y", "block_idx_x",
  "block_dim_x", "grid_dim_x", "lane_id", "warp_id",
}
local VECTORS = {"a", "a", "b", "bytes", "words", "own"}

-- In a template, %e is an expression, %v a variable, %k a small constant, %K any constant, %L a
-- length, %b a vector (the same throughout), %x an expression (likewise), and %c a condition.
local LEAVES = {"%v", "%v", "%v", "%v", "%v", "%k", "%K", "%L", "mw.%q()"}
local EXPRESSIONS = {
  "%v + %k", "%v - %k", "%e + %e", "%e + %e", "%e - %e", "%k * %e", "%v * %v + %v", "%e * %e",
  "-%e",
  "%e // %k", "%e % %k", "%e // %e", "%e % %L", "%e // %K", "%e % %K", "%e & %K", "%e & %e",
  "%e | %e",
  "%e ~ %e", "~%e", "%e << %k", "%e >> %k", "%e >> %K", "%e << %e", "%e >> (%e & 31)",
  "%e << (%e & 63)", "(%e * %K + %e) & 0xffffffff", "math.min(%e, %e)", "math.max(%e, %e)",
  "mw.min(%e, %L - 1)", "math.abs(%e)", "math.fmod(%e, %e)", "mw.i32(%e)", "mw.u32(%e)",
  "mw.u8(%e)",
  "mw.i16(%e)", "mw.popcount(%e)", "mw.popcount64(%e)", "mw.clz(%e)", "mw.clz64(%e)",
  "%c and %e or %e", "(g - %k) % #a", "%e * 4 % 8", "(%v * 8 + %v * 4) & %K",
  "(%e << 3) % (%v * 2)",
  "mw.block_idx_x() * %K + t", "(t + %k) % (t + 1)", "(%v + %k) % 5", "%e // %L",
  "%x < %L and %x or %L - 1", "%x >= n and %x - n or %x", "%b[%v]",
  "%b[%e % #%b]", "%x >= 0 and %x < #%b and %b[%x] or 0", "steps[(%e & 3) + 1]", "mw.i32(%e / 2)",
  "mw.warp_shfl(%e, 0)", "mw.grid_dim_x() * mw.block_dim_x()", "mw.atomic_add(a, %k, %e)",
}
local CONDITIONS = {
  "%e < %e", "%e <= %e", "%v < %v", "%v >= %v", "%v < %L", "%v + %k < %L", "%v <= %L - 1",
  "%v > %k",
  "%v >= 0", "%e == %e", "%v ~= %v", "%v ~= %k", "%c and %c", "%c or %c", "not %c", "flag",
  "math.ult(%e, %e)", "%e < 2.5", "-1.5 <= %e", "%e <= r", "%e == r", "%e > %L / 2",
}
local STATEMENTS = {
  "%w = %e", "%w = %e", "%w = %w + %k", "%w, %w = %v, %v", "flag = %c", "out[%k] = %e",
  "out[%k] = %v", "a[%k] = %e", "bytes[%k] = %e", "%b[%v] = %e", "%b[%v + %k] = %v",
  "%w = %w + %b[%v]", "%w = m[%v][%v]", "cube[%v][%v][%k] = %v", "%w = %b[%v * %v + %v]",
  "if %x >= 0 and %x < #%b then %b[%x] = %v end",
  "if %x >= 1 and %x < #%b then %b[%x - %k] = 1 end",
  "if %x >= 0 and %x + %k < #%b then %b[%x + %k] = %v end", "if %c then %w = %e end",
  "if %w < 0 then %w = 0 elseif %w >= %L then %w = %L - 1 end", "if %c then return end",
  "floats[%k] = %c and 0.1 or -r", "floats[%k] = %e", "real = %c and -real or 0.3",
  "floats[%k] = real", "%w = %b:slice(%v, %k)[%v]", "mw.sync_threads()", "p, q = q, p",
  "p[%v] = %v",
  "if %x >= 0 and %x < %L then %b[%k * %x + %k] = %v end", "%b[g] = %v", "%b[t + %k] = %v",
  "if g < n and t < k then %b[g * k + t] = %v end", "%b[mw.block_idx_x()] = %v", "%b[%L - %k] = %v",
  "if t < n then %b[(%L + %k) * t + %k] = %v end", "%b[mw.global_id() // (%k + 1)] = %v",
  "like[%x][t] = m[%x][t]", "like[g][%x] = m[g - %k][%x + %k] + m[g][%x] + m[g + %k][%x - %k]",
  "assert(%L <= %v + %k)", "assert(#a == #b)", "out[0] = mw.block_idx_x() * 65536 // 3",
  "own[%e * 2 % 8 + %k] = 1",
  "if (g + 1) * 4 <= %L then %w = %b:slice(g * 4, %k + 1)[%k] end", "%w = %b:slice(t)[%k]",
  "for j = %k, %L - 1 do %w = %w + %b[a[j]] end", "for j = t, 5 do %w = m[b[j]][bytes[j]] + j end",
  "for j = 0, 3 do local at = a[j] %w = %w ~ %b[at] + own[at] + at // %v end",
  "if %x >= 0 and %x < %L then out[%k] = (%x + %k - 2) % %L end",
}
local IN_LOOPS = {
  "%b[%i] = %v", "%w = %w + %b[%i + %k]", "%w = %w ~ %b[%v * %v + %i]", "%w = m[%v][%i]",
  "%w = m[%i][%v]", "%w = %b[%v - %i]", "%w = %b[%k * %i + %v]", "%w = %b[#%b - 1 - %i]",
  "cube[%v][%i][%v] = %i", "out[%k] = %i", "%w = %i // %v", "own[%i + %k] = %v",
  "%b[%i * %L + %i] = %v", "%b[%i // 2] = %v",
}
local LOOPS = {
  "for %n = 0, %L - 1 do", "for %n = 0, %L - 1 do", "for %n = 0, %k do", "for %n = %v, %v do",
  "for %n = %e, %e do", "for %n = %v, %L - %k, %k + 1 do", "for %n = %L - 1, 0, -1 do",
  "for %n = %v, %k, -1 - %k do", "for %n = %v, %L - 1, %v do", "for %n = %v, %K, %K do",
  "for %n = 4 * %v, %L, 2 * %v do", "for %n = %k, 5 + %k, 2 + %k do",
  "for %n = 5 + %k, -%k, -2 - %k do",
}
local WHILES = {
  {"%n < %L", "%n + %k + 1"}, {"%n > 0", "%n // 2"}, {"%n < %v", "%n * 2 + 1"}, {"%c", "%e"},
  {"%n >= %v", "%n - 3"}, {"%n < %v and %c", "%n + 1"}, {"%n ~= %v", "%n + 1"},
  {"%v < %n", "(%v + %n) // 2"},
}

local variables, counters, lines

local function expand(template, depth, name)
  local once = {}
  local function nested(list)
    if depth == 0 and list == CONDITIONS then return expand("(%v < %v)", 0) end
    local is_leaf = depth == 0 or list ~= CONDITIONS and random(2) == 1
    return "(" .. expand(pick(is_leaf and LEAVES or list),
      math.max(depth - 1, 0)) .. ")"
  end
  local function keep(key, make)
    once[key] = once[key] or make()
    return once[key]
  end
  local fill = {
    e = function() return nested(EXPRESSIONS) end,
    c = function() return nested(CONDITIONS) end,
    x = function() return keep("x", function() return nested(EXPRESSIONS) end) end,
    b = function() return keep("b", function() return pick(VECTORS) end) end,
    w = function()
      return random(4) == 1 and "t" or keep("w", function() return pick {"u", "v"} end)
    end,
    L = function()
      return keep("L", function() return pick {"#a", "#a", "#b", "#m", "m:dim(1)", "n", "#own"} end)
    end,
    v = function() return variables[math.max(random(#variables), random(#variables))] end,
    i = function() return counters[math.max(random(#counters), random(#counters))] end,
    k = function() return random(0, 4) end,
    K = function() return "(" .. pick(CONSTANTS) .. ")" end,
    q = function() return pick(QUERIES) end,
    n = function() return name end,
  }
  return (template:gsub("%%(%a)", function(key) return fill[key]() end))
end

local function add(template, name) lines[#lines + 1] = expand(template, 2, name) end

local function block(depth)
  local variable_count = #variables
  for _ = 1, random(depth == 3 and 5 or 3) do
    local kind, name = random(depth > 0 and 1 or 5, 12), "x" .. #lines
    if kind <= 3 then
      local loop = kind == 3 and pick(WHILES)
      add(loop and "local %n = %v while " .. loop[1] .. " do" or pick(LOOPS), name)
      variables[#variables + 1], counters[#counters + 1] = name, name
      block(depth - 1)
      if random(8) == 1 then add("if %c then break end") end
      add(loop and "%n = " .. loop[2] .. " end" or "end", name)
      counters[#counters] = nil
      if not loop then variables[#variables] = nil end
    elseif kind == 4 then
      add("if %c then")
      block(depth - 1)
      if random(2) == 1 then
        add("else")
        block(depth - 1)
      end
      add("end")
    elseif kind == 5 then
      add("local %n = %e", name)
      variables[#variables + 1] = name
    else
      add(pick(#counters > 0 and kind > 8 and IN_LOOPS or STATEMENTS))
    end
  end
  for i = #variables, variable_count + 1, -1 do variables[i] = nil end
end

local HEAD = [[local mw, steps = ..., {-1, 0, 2, 9}
return function(a, b, bytes, words, out, floats, m, like, cube, n, k, r)
local own, p, q, real, flag = mw.shared("i64", 8), a, b, mw.f64(0.7), n < k
local g, t, u, v = mw.global_x(), mw.thread_idx_x(), k, 1]]

mw.use("lua")
local function vector(dtype) return mw.zeros(dtype, 1) end
local arguments = {
  vector "i32", vector "i32", vector "u8", vector "u32", vector "i64", vector "f32",
  mw.zeros("i64", 1, 1), mw.zeros("i64", 1, 1), mw.zeros("i16", 1, 1, 1), 1, 1, 0.5,
}

return function(seed)
  math.randomseed(seed)
  variables, counters, lines = {"k", "n", "t", "u", "v", "g"}, {}, {HEAD}
  block(3)
  add(pick {"out[0] = u; a[0] = v", "a[0] = u + t", "out[0] = v - t"} .. " end")
  local text = table.concat(lines, "\n")
  local ok, message = pcall(function()
    local kernel = mw.kernel(assert(load(text, "=program"))(mw), {checks = seed % 8 ~= 0})
    kernel:source(table.unpack(arguments))
  end)
  if not ok then error(("%s\nseed %d: %s"):format(text, seed, message), 0) end
end
