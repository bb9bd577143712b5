-- Random programs: bodies for the kernel in batch.lua. Every loop ends, and no two threads race.
local expressions = require "fuzz.expressions"
local generator = require "support.generator"

local random, pick, one_in = math.random, generator.pick, generator.one_in

-- A statement is a template, a line for each line of the program. Beside what expressions.lua
-- fills in, $(u), $(v) and $(w) are fresh names, and $(int), $(int2), $(float) and $(bool) are
-- variables that may be assigned. A line "..." is a nested block; the words after it say what the
-- block may see or do. `declares` puts $(v) in sight of the statements that follow.
local statements = generator.weighted {
  {"local $(v) = $I", declares = "int", weight = 3},
  {"local $(v) = $F", declares = "float", weight = 2},
  {"local $(v) = $B", declares = "bool"},
  {"$(int) = $I", weight = 4},
  {"$(float) = $F", weight = 3},
  {"$(bool) = $B"},
  {"$(int), $(float), $(int2) = $(int2), $F, $(int)"},
  {"hash = hash * 31 + $I", weight = 3},
  {"local $(u) = $I"},
  {"if $B then", "...", "end", weight = 2},
  {"if $B then", "...", "else", "...", "end", weight = 2},
  {"if $B then", "...", "elseif $B then", "...", "else", "...", "end"},
  {"if $(int) >= $n and $(int) < $p then", "...", "end"},
  {"for $(v) = $n, $n do", "... int loop", "end"},
  {"for $(v) = 0, $I & 3 do", "... int loop", "end"},
  {"for $(v) = $I % 5, $I % 3, -1 do", "... int loop", "end"},
  {"for $(v) = $n, $n, $I % 5 - 2 | 1 do", "... int loop", "end"},
  {"for $(v) = $c, $1 < 0 and $1 + 4 or $1 - 4, $1 < 0 and 2 or -2 do", "... int loop", "end"},
  {"for $(v) = math.maxinteger - ($I & 3), math.maxinteger do", "... int loop", "end"},
  {"for $(v) = $I, $I, $B and 1 << 62 or math.mininteger do", "... int loop", "end"},
  {"for $(v) = 0x7ffffffd + ($I & 1), 0x80000001, 2 do", "... int loop", "end"},
  {"for $(v) = 1, mw.min($F, 3.5) do", "... int loop", "end"},
  {"for $(v) = 0.25, $I % 3, 0.7 do", "... float loop", "end"},
  {"for $(v) = mw.unroll(1), 2 do", "... int loop", "end"},
  {"for $(v) = t, #$a - 1, 29 do hash = hash ~ $1[$(v)]", "... int loop", "end"},
  {"local $(u) = 0", "while $(u) < 3 and $B do $(u) = $(u) + 1", "... loop", "end"},
  {"local $(u) = 0", "repeat $(u) = $(u) + 1", "... loop", "until $(u) > 2 or $B"},
  {"for $(v) = 1, 3 do", "... int exit", "  ::$(w)::", "end"},
  {"do", "... exit", "end ::$(w)::"},
  {"local $(u) = 0", "::$(w):: do", "...", "end",
    "$(u) = $(u) + 1 if $(u) < 3 and $B then goto $(w) end"},
  -- A loop with two ways in.
  {"local $(u) = 0", "if $B then goto $(v) end", "::$(w):: do", "...", "end", "::$(v):: do", "...",
    "end", "$(u) = $(u) + 1 if $(u) < 3 and $B then goto $(w) end"},
  {"if $B then break end", needs = "loop", weight = 4},
  {"if $B then goto $(exit) end", needs = "exit", weight = 6},
  {"if $B then out[g][0] = hash return end", needs = "returns"},
  {"if $B then return $I end", needs = "inner", weight = 2},
  {"local function $(v)($(u), $(w))", "... inner", "end", declares = "calls"},
  {"local $(v), $(u) = both($I, $F)", "$(float) = $(u)", declares = "int"},
  {"$(int) = twice(function($(u)) return $(u) ~ $I end, $I)"},
  {"local $(u) = {x = $I, y = $F}", "if $B then $(u).x = $I end",
    "$(int), $(float) = $(u).x, $(u).y"},
  {"local $(u), $(w) = {n = $I}, {n = $I}",
    "for _ = 1, $I & 3 do $(u), $(w) = $(w), {n = $(u).n + $I} end",
    "$(int) = $(u).n - $(w).n"},
  {"local $(u)", "if $B then $(u) = $I end", "...", "$(int) = $(u) or $I"},
  {"local $(u) = $B and $F", "if $(u) then $(float) = $(u) end"},
  {"local $(u) = $B and mw.popcount or function(n) $(int) = $(int) + n return $I end",
    "hash = $(u)(hash) + $(u)($I)"},
  {"local $(u) = setmetatable({}, Class)", "if $B then $(u).n, $(u).on = $I, $B end", "...",
    "$(int), $(bool) = $(u):scale($I), $(u).on"},
  {"local $(u) = setmetatable({n = $I, x = $F}, Class)", "if $B then $(u).n = nil end",
    "for _ = 1, $I & 3 do $(u).n, $(u).x = $(u).n + $I, nil end",
    "$(int), $(float) = $(u).n, $(u).x"},
  {"local $(u) = setmetatable({}, Lazy)",
    "if $B then $(u).seed = $I elseif $B then $(u).n = $I end", "$(int) = $(u).n + $(u).other"},
  {"local $(u) = things[($I & 3) + 1]", "if $B then $(u) = setmetatable({x = $F}, Class) end",
    "$(int), $(float) = $(u).more or $(u):scale($I), $(u).x"},
  {"local $(u) = setmetatable({}, Tenfold)",
    "local $(w) = setmetatable({}, {__newindex = $(u), __index = $(u)})",
    "if $B then rawset($(w), 'n', $I) elseif $B then $(u).n = $I end",
    "for _ = 0, $I & 1 do $(w).n = $I end", "$(int) = $(w).n ~ ($(u).n or 1)"},
  {"local $(u) = {}", "if $B then $(u).__index = things[3] end",
    "if $B then function $(u).__len() return $I end end",
    "local $(w) = setmetatable({$I}, $(u))", "$(int) = ($(w).n or 0) + #$(w)"},
  {"local $(u) = setmetatable({$I}, {__index = padded, __len = function() return 3 end})",
    "$(int) = math.max(table.unpack($(u))) - select(-1, table.unpack($(u)))"},
  {"local $(v), $(u), $(w) = some($I)", "hash = hash + ($(u) or 1) * ($(w) or 3)",
    declares = "int"},
  {"for $(v) = 1, $I & 3 do local $(u) = near[$(v)] hash = hash + $a[$(u)] * $a[$(u) - 2] end"},
  {"for $(v) in range($I % 3, $I & 3) do", "... int loop", "end", weight = 2},
  {"for $(v) in range($c, $1 < 9 and $1 + 2 or 9) do", "... int loop", "end"},
  {"for $(v), $(u) in odd, $I & 7, $n do hash = hash + $(u)", "... int loop", "end"},
  {"for $(v) in bits($I & 0x107) do", "... int loop", "end"},
  {"for $(v) in keep(function($(u)) return $(u) ~= $I & 3 end, range(0, 3)) do", "... int loop",
    "end"},
  {"for $(v) in values(pairs_of[$I % 3 + 1]) do", "... int loop", "end"},
  {"for $(v) in values {$I, $I} do", "... int loop", "end"},
  {"for $(v) in values(near) do", "... int exit", "  ::$(w)::", "end"},
  {"for $(u), $(v) in ipairs {$I, $I} do hash = hash + $(u)", "... int loop", "end"},
  {"for _, $(v) in ipairs {$F, $F} do", "... float exit", "  ::$(w)::", "end"},
  {"for _, $(v) in ipairs {few($I)} do", "... int loop", "end"},
  {"for $(u), $(v) in ipairs(cubes) do hash = hash + $(u)", "... int loop", "end"},
  {"for $(v), $(u) in pairs(cubes) do hash = hash + $(u)", "... int loop", "end"},
  {"for $(v) in ipairs(setmetatable({n = $I & 3}, Evens)) do", "... int loop", "end"},
  {"for $(v) in pairs(setmetatable({n = $I & 7}, Evens)) do", "... int loop", "end"},
  {"for _, $(u) in ipairs(things) do $(int) = $(u).on and $(u):scale($I) or $(int) end"},
  {"for _, $(u) in ipairs(roles) do $(int) = type($(u)) == 'function' and $(u)($I) or " ..
    "type($(u)) == 'table' and $(u).n + $(int) or $(int) ~ $I end"},
  {"for $(u), $(v) in pairs(words:slice(1, $I & 3)) do hash = hash + $(u)", "... int loop", "end"},
  {"for $(v), $(u) in pairs(grid) do for _, n in pairs($(u)) do hash = hash + n * $(v) end end"},
  {"local $(u) = {a = $I, [2] = $I}", "if $B then $(u).b = $I elseif $B then $(u).a = nil end",
    "for key, n in pairs($(u)) do $(u)[key] = n & 1 == 0 and n // 2 or nil end",
    "for key, n in pairs($(u)) do hash = hash + n * (key == 'a' and 3 or 5) end",
    "$(bool) = next($(u)) == nil"},
  {"local $(u), $(w) = {}, 0", "for n in range(1, 3) do $(u)[n] = function() return n + $I end end",
    "for _, get in ipairs($(u)) do $(w) = $(w) * 3 + get() end", "$(int) = $(w)"},
  {"local function $(v)(...) local $(u), $(w) = ...", "... inner", "end",
    "$(int) = $(v)($I, $F, few($I))"},
  {"local function $(v)(...) local $(u) = ... for _ = 1, $I & 3 do if $B then " ..
    "select(2, ...).n = $I end end return $(u).n ~ select(2, ...).n, select(3, ...) end",
    "hash = hash + weigh($(v)({n = $I}, {n = $I}, few($I)))"},
  {"local $(u) = table.pack($I, few($I))", "...",
    "hash = hash + weigh(table.unpack($(u), 1, $(u).n))"},
  {"own[$I & 3] = $I", needs = "own", weight = 2},
  {"$(int) = own[$I % 4]", needs = "own", weight = 2},
  {"out[g][$I & 1] = $I"},
  {"$(int) = same[g][$I & 1]"},
  {"reals[g][0] = $F"},
  {"mw.atomic_add(totals, $I & 3, $I)"},
  {"if $B then mw.atomic_max(totals, 4, $I) end"},
  {"local $(u), $(w) = words, words:slice(1, 3)", "if $B then $(u), $(w) = $(w), $(u) end",
    "$(int) = $(u)[#$(u) - 1] - $(w)[0]"},

  {"if $x < #$a then hash = hash + $2[$1] end", needs = "risky"},
  {"if $x >= 0 then hash = hash + $a[$1] end", needs = "risky"},
  {"for $(v) = $n, #$a - $n, 7 do hash = hash + $a[$(v)] end", needs = "risky"},
  {"for $(v) = 0, $I & 7 do hash = hash + $a[g + $(v)] end", needs = "risky"},
  {"for $(v) = 1, $n do hash = hash + $a[$x] end", needs = "risky"},
  {"for $(v) = $n, -1, -1 do if $B then hash = hash + $a[$(v)] end end", needs = "risky"},
  {"for $(v) = 0, 200 do if $(v) >= #$a - $n then break end hash = hash + $1[$(v)] end",
    needs = "risky"},
  {"for $(v) = 0, $n do hash = hash + grid[t % 3][$(v)] * grid[$(v)][t % 4] end", needs = "risky"},
  {"for $(v) = 1, 2, $I & 7 do hash = hash + $(v) end", needs = "risky"},
  {"for $(v) = #vast - 3, #vast - $n do hash = hash + vast[$(v)] end", needs = "risky"},
  {"for $(v) = 1, $I & 3 do local $(u) = far[$(v)] hash = hash + $a[$(u)] + $a[$(u) - 1000000] end",
    needs = "risky"},
  {"for $(v) = 1, t % 3 do local $(u) = below[$(v)] hash = hash + $a[$(u)] + $a[$(u) + 2] end",
    needs = "risky"},
  {"for $(v) in range($n, #$a - $n) do hash = hash + $2[$(v)] end", needs = "risky"},
  {"for $(v) in pairs($a) do hash = hash + $a[$(v) + $n] end", needs = "risky"},
  {"local $(u) = $a[$x]", needs = "risky"},
  {"out[g][$x] = $I", needs = "risky"},
  {"assert($B or $B)", needs = "risky"},

  {"tile[t] = $I mw.sync_threads() $(int) = tile[$I % size] mw.sync_threads()",
    needs = "together", weight = 6},
  {"tile[t] = $I mw.sync_threads() if t + $n < size then $(int) = tile[(t + $2) % size] end " ..
    "mw.sync_threads()", needs = "together", weight = 3},
  {"mw.sync_threads()", needs = "together"},
  {"if t + $n >= size then hash = hash + tile[t + ($n & 1)] end mw.sync_threads()",
    needs = "strays", weight = 3},
  {"$(int) = mw.block_sum($I)", needs = "together"},
  {"$(int) = mw.block_max($I)", needs = "together"},
  {"$(int) = mw.warp_sum($I)", needs = "together"},
  {"$(int) = mw.warp_ballot($B)", needs = "together"},
  {"$(bool) = mw.warp_any($B)", needs = "together"},
  {"$(int) = mw.warp_shfl_xor($I, $I & 31)", needs = "full", weight = 2},
  {"$(float) = mw.warp_shfl_down($F, $n & 31)", needs = "full", weight = 2},
  {"for $(v) = 0, count % 3 do", "... int together", "end", needs = "together", weight = 4},
  {"for $(v) in range(0, count % 3) do", "... int together", "end", needs = "together"},
  {"if flag ~= (mw.block_idx_x() == 0) then", "... together", "else", "... together", "end",
    needs = "together", weight = 2},
}

for _, statement in ipairs(statements) do
  statement.nests = table.concat(statement):find("...", 1, true)
end

-- The scope of a nested block. `words` are those of its "..." line.
local function nest(scope, words, names)
  local inner = scope:nest()
  if not words:find("together") then
    inner.together, inner.full, inner.strays = false, false, false
  end
  for word in words:gmatch("%a+") do
    if word == "int" or word == "float" then inner:declare(word, names.v) end
    if word == "loop" then inner.loop = true end
    if word == "exit" then inner.exit = names.w end
    if word == "inner" then
      inner.inner, inner.loop, inner.exit, inner.returns = true, false, false, false
      inner:declare("int", names.u)
      inner:declare("float", names.w)
    end
  end
  return inner
end

local function add_line(scope, template, names) scope:line(template, names, random(2)) end

local function choose_names(scope)
  local names = {exit = scope.exit or nil}
  for _, name in ipairs {"u", "v", "w"} do names[name] = scope:fresh(name) end
  for _, kind in ipairs {"int", "float", "bool"} do names[kind] = pick(scope[kind]) end
  names.int2 = pick(scope.int)
  return names
end

local function add_block(scope, count)
  for _ = 1, count do
    local statement
    repeat
      statement = pick(statements)
    until (not statement.needs or scope[statement.needs])
      and not (statement.nests and (scope.level > 2 or #scope.lines > 20))
    local names = choose_names(scope)
    for _, line in ipairs(statement) do
      local words = line:match("^%.%.%.(.*)")
      if words then
        local inner = nest(scope, words, names)
        add_block(inner, random(2))
        add_line(inner, words:find("inner") and "return $I" or "hash = hash * 3 + $i")
      else
        add_line(scope, line, names)
      end
    end
    if statement.declares then scope:declare(statement.declares, names.v) end
  end
end

-- Returns the lines of program `seed`, for blocks of `size` threads. It uses shared memory and
-- waits for other threads only if `together`.
return function(seed, size, together)
  local scope = generator.begin(seed, expressions.symbols,
    {int = {"i", "j"}, float = {"x", "y"}, bool = {"p"}, calls = {}})
  scope.risky, scope.returns, scope.own, scope.together = one_in(3), one_in(3), one_in(6), together
  scope.strays = together and scope.risky
  scope.full = together and size % 32 == 0 and not scope.returns
  local sources = {"any", "other", "word", "byte", "g", "wide"}
  add_line(scope, ("local i, j = %s, %s"):format(pick {"any", "word"}, pick(sources)))
  if scope.own then
    add_line(scope, "local own = scratch for k = 0, 3 do own[k] = k end")
  end
  if scope.returns and one_in(2) then add_line(scope, "if g >= #$a then return end") end
  add_block(scope, random(2, 5))
  for _, name in ipairs(scope.int) do add_line(scope, "hash = hash * 1000003 + " .. name) end
  add_line(scope, "p, z = $b, $f")
  return scope.lines
end
