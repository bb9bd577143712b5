-- Random programs over structs, vectors, matrices and a table argument: bodies for the functions in
-- elements.lua. They hold elements under several names, whose indices are often equal at run time.
local generator = require "support.generator"

local random, pick, one_in = math.random, generator.pick, generator.one_in

-- In a template, $E is a struct, $V a vec3, $W a vec2 and $M a mat2, any of which may be in a
-- buffer; $I, $F and $B are an integer, a float and a boolean; $a is a list and $x an index of it;
-- $H is an element, never a plain table, and $T is an array field;
-- $2 would repeat the second symbol, so $k is the index of a vec3's part and $r that of a row.
local expressions = {
  struct = {"$a[$x]", "$a[$x]", "$a[$x]", "$a[$x]", "($B and $E or $E)", "same($E)"},
  held = {"$a[$x]"},
  array = {"$H.tags", "$H.tags", "$H.tags", "($B and ps[$x].tags or ps[$x].tags)", "same($T)"},
  vec3 = {
    "$E.pos", "$E.vel", "$E.pos", "places[$x]", "($B and $V or $V)", "($V + $V)", "($V * $F)",
    "($V - world.gravity)", "$V:cross($V)", "mw.vec3($F, $F, $F)", "($V:outer($V) * $V)",
    "(world.spin * $V)",
  },
  vec2 = {"$E.link.at", "$M[$r]", "$M.y", "($M * $W)", "mw.vec2($F, $F)", "$M:t().x"},
  mat2 = {"$E.turn", "$E.turn", "$E.turn", "($M * $M)", "$W:outer($W)", "($M - $M:t())"},
  int = {
    "$E.id", "$E.id", "$E.age", "$E.link.to", "$a[$x].tags[$r]", "($I + $I)", "($I * 3 ~ $I)",
    "($B and $I or $I)", "world.count", "world.steps[$x + 1]", "world.data[$x]", "world:scale($I)",
    "(world.extra or $I)", "world.bodies[$r + 1].mass", "$T[$r]", "$T[$r]",
  },
  float = {
    "$V.x", "$V.z", "$V[$k]", "$W.y", "$M:at($r, $r)", "$M[$r][$r]", "$M:det()", "$V:dot($V)",
    "($F + $F)", "($F * 0.5)", "world.gain", "world.gravity[$k]", "($I % 7 + 0.0)",
  },
  bool = {"$E.on", "($I & 1 == 0)", "($F < $F)", "($x == $x)", "(i < j)", "(k == 0)", "world.on"},
}

local leaves = {
  struct = {"$a[$x]"}, vec3 = {"$E.pos", "$E.vel"}, vec2 = {"$E.link.at"}, mat2 = {"$E.turn"},
  held = {"$a[$x]"}, array = {"$H.tags"},
  int = {"$E.id", "k", "5"}, float = {"$E.pos.x", "$E.vel.y", "0.25"}, bool = {"(i < j)", "$E.on"},
}

local symbols = {
  a = generator.any_of {"ps", "ps", "ps", "qs"},
  x = function(scope) return pick(scope.index) end,
  k = generator.any_of {"0", "2", "i", "k"},
  r = generator.any_of {"0", "1", "(i & 1)", "(k >> 1)"},
}

for letter, kind in pairs {E = "struct", V = "vec3", W = "vec2", M = "mat2", I = "int", F = "float",
  B = "bool", H = "held", T = "array"} do
  symbols[letter] = function(scope, depth)
    if #scope[kind] > 0 and one_in(2) then return generator.pick_late(scope[kind]) end
    return scope:fill(pick((depth > 0 and expressions or leaves)[kind]), depth - 1)
  end
end

-- $(v) is a fresh name, and $(struct) and the like are variables of that kind, if it `needs` one.
-- A line "..." is a nested block, in which $(v) is of the kind that follows, if any.
local statements = generator.weighted {
  {"local $(v) = $E", declares = "struct", weight = 6},
  {"local $(v) = $B and $E or make($I, $F)", declares = "struct"},
  {"local $(v) = $E.pos", declares = "vec3", weight = 2},
  {"local $(v) = $V", declares = "vec3"},
  {"local $(v) = $W", declares = "vec2"},
  {"local $(v) = $M", declares = "mat2"},
  {"local $(v) = ($x + $I) % 3", declares = "index"},
  {"$(struct) = $E", needs = "struct", weight = 2},
  {"$(vec3) = $E.vel", needs = "vec3"},
  {"hash = hash * 31 + $I", weight = 4},
  {"sum = sum * 0.5 + $F", weight = 4},
  {";$E.id = $I", weight = 4},
  {";$E.age, $E.on = $I * 1000, $B"},
  {";$E.link.to = $I"},
  {";$E.link = {to = $I, at = $W}"},
  {";$E.link = $E.link"},
  {";$E.pos = $V", weight = 3},
  {";$E.pos = $1.pos + $V"},
  {";$E.pos.x = $F", weight = 2},
  {";$E.vel[$k] = $F"},
  {"$(vec3).z = $F", needs = "vec3", weight = 3},
  {"$(vec3)[$k] = $F", needs = "vec3"},
  {"$(vec2).y = $F", needs = "vec2", weight = 3},
  {"$(mat2)[$r][$r] = $F", needs = "mat2", weight = 3},
  {";$E.turn = $M"},
  {";$E.turn[$r] = $W"},
  {";$E.turn[$r][$r] = $F"},
  {";$E.link.at = $W"},
  {"$a[$x].tags[$r] = $I"},
  {"$H.tags = {$I, $I}", weight = 2},
  {"local $(v) = $H", declares = "held", weight = 2},
  {"local $(v) = $T", declares = "array", weight = 3},
  {"$(array) = $T", needs = "array", weight = 2},
  {"$(array)[$r] = $I", needs = "array"},
  {"$H.tags = $T", weight = 2},
  {"do local p, q = $H, $H p.tags, q.tags = q.tags, p.tags end", weight = 2},
  {"$a[$x], $a[$x] = with_tags($I, $T), $H"},
  {"for n, tag in pairs($T) do hash = hash + (n + 1) * tag end"},
  {"places[$x] = $V"},
  {"places[$x].y = $F"},
  {"$a[$x] = $E", weight = 2},
  {"$a[$x] = make($I, $F)", weight = 2},
  {"$a[$x], $a[$x] = $3[$4], $1[$2]", weight = 3},
  {"ps[i], ps[j], ps[k] = ps[j], ps[k], ps[i]"},
  {"do local p, q = $E, $E p.pos, q.vel = q.vel, p.pos end"},
  {"do local a, b = $x, $x local held = ps[a] ps[a] = ps[b] ps[b] = held end"},
  {"do local p = $a[$x] p.id = p.id + $I $1[$2] = p end"},
  {"bump($E, $E)", weight = 2},
  {"do local box = {$E, $E} box[1].id = $I hash = hash + box[2].id end"},
  {"local $(v) = $E", "local function get_$(v)() return $(v).id end", "...",
    "hash = hash * 7 + get_$(v)()"},
  {"for _, body in ipairs(world.bodies) do ps[body.at].id = ps[body.at].id + body.mass end"},
  {"for name, weight in pairs(world.weights) do hash = hash + #name * weight end"},
  {"if $B then", "...", "end", weight = 3},
  {"if $B then", "...", "else", "...", "end", weight = 2},
  {"for $(v) = 0, $x do", "... index", "end", weight = 3},
  {"for $(v) in each($a, $x) do", "... struct", "end"},
  {"for _, $(v) in ipairs {$E, $E} do", "... struct", "end"},
  {"if $B then break end", needs = "loop"},
}

local KINDS = {"struct", "vec3", "vec2", "mat2", "held", "array"}

local function suits(scope, statement)
  local needed = scope[statement.needs]
  if statement.needs and (not needed or needed ~= true and #needed == 0) then return false end
  return #statement == 1 or scope.level < 2
end

local function add_block(scope, count)
  for _ = 1, count do
    local names, statement = {v = scope:fresh "v"}
    repeat statement = pick(statements) until suits(scope, statement)
    for _, kind in ipairs(KINDS) do names[kind] = scope[kind][1] and pick(scope[kind]) end
    for _, line in ipairs(statement) do
      local kind = line:match("^%.%.%. ?(.*)")
      if kind then
        local inner = scope:nest()
        if kind ~= "" then
          inner.loop = true
          inner:declare(kind, names.v)
        end
        add_block(inner, random(3))
      else
        scope:line(line, names, random(0, 2))
      end
    end
    if statement.declares then scope:declare(statement.declares, names.v) end
  end
end

local READINGS = {
  struct = "hash, sum = hash * 5 + @.id + @.age + @.link.to, sum + @.pos.x - @.vel.z + @.turn.x.y",
  vec3 = "sum = sum * 0.5 + @.x + 2 * @.y + 3 * @.z", vec2 = "sum = sum * 0.5 + @.x - @.y",
  mat2 = "sum = sum * 0.5 + @.x.x + 2 * @.x.y + 3 * @.y.x - @.y.y",
  held = "hash = hash * 5 + @.id + 2 * @.tags[0] - @.tags[1]",
  array = "hash = hash * 5 + 2 * @[0] - @[1]",
}

-- Returns the lines of program `seed`.
return function(seed)
  local scope = generator.begin(seed, symbols, {struct = {}, vec3 = {}, vec2 = {}, mat2 = {},
    held = {}, array = {}, int = {}, float = {}, bool = {},
    index = {"i", "j", "k", "i", "j", "0", "2"}})
  for _ = 1, random(4) do
    local kind, name = one_in(3) and "struct" or pick(KINDS), scope:fresh "v"
    scope:line(("local %s = %s"):format(name, pick(leaves[kind])), nil, 0)
    scope:declare(kind, name)
  end
  add_block(scope, random(4, 10))
  for _, kind in ipairs(KINDS) do
    for _, name in ipairs(scope[kind]) do scope:line((READINGS[kind]:gsub("@", name))) end
  end
  return scope.lines
end
