-- Random expressions. Each has one type, "int", "float" or "bool", and one right value: nothing
-- here rounds in a way that IEEE 754 leaves open, but for powers and logarithms that are made
-- whole. A scope has the names `int`, `float`, `bool`
-- and `calls`, and is `risky` where the program is allowed to fault.
local generator = require "support.generator"

local random, pick, one_in = math.random, generator.pick, generator.one_in

local M = {}

M.edge_integers = {
  0, 1, -1, 2, -2, 3, 7, -9, 31, 32, 33, 63, 64, 65, -63, -64, 127, 128, -128, 255, 256, 32767,
  65535, 65536, 46341, 0x7ffffffe, 0x7fffffff, 0x80000000, -0x80000000, -0x80000001, 0xffffffff,
  0x100000000, 1 << 53, (1 << 53) + 1, -(1 << 53) - 1, 1 << 62, math.maxinteger,
  math.maxinteger - 1, math.mininteger, math.mininteger + 1, 0x9e3779b97f4a7c15,
}

M.edge_floats = {
  0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, -2.5, 0.1, 3.0, -7.25, 1e-3, 1e10, 1e300, -1e300,
  5e-324, 2.0 ^ 31, 2.0 ^ 32, 2.0 ^ 53, 2.0 ^ 63, -2.0 ^ 63, 2.0 ^ 64, 0.49999999999999994,
  math.huge, -math.huge, 0 / 0,
}

local function literal(value)
  if value ~= value then return "(0 / 0)" end
  if value == math.huge or value == -math.huge then return value > 0 and "1e999" or "(-1e999)" end
  local text = ("%q"):format(value)
  return text:find("^-") and "(" .. text .. ")" or text
end

-- In a template, $I, $F and $B are expressions and $i, $f and $b are leaves; $n is a small
-- constant, $c any integer constant, $p a positive one, $x an index that is often near an edge,
-- $a a read-only array and $< a comparison.
local templates = {
  int = {
    "($I + $I)", "($I - $I)", "($I * $I)", "($I + $n)", "($I * $c)", "($c - $I)", "(- $I)",
    "(~$I)", "($I & $I)", "($I | $I)", "($I ~ $I)", "($I & $p)", "($I << $I)", "($I >> $I)",
    "($I << $n)", "($I >> $n)", "($n << $I)", "($I // $p)", "($I % $p)", "($I // -$p)",
    "($I % -$p)", "($I // ($I | 1))", "($I % ($I | 1))", "($I % (($I & 255) + 1))",
    "($i ~= 0 and $I // $1 or $c)", "($i > 0 and $I % $1 or $c)", "($B and $I or $I)",
    "math.abs($I)", "math.min($I, $I)", "math.max($I, $I, $c)", "math.fmod($I, $I | 1)",
    "mw.min($I, $I)", "mw.max($I, $c)", "mw.i8($I)", "mw.u8($I)", "mw.i16($I)", "mw.u16($I)",
    "mw.i32($I)", "mw.u32($I)", "mw.i32($F)", "mw.u8($F)", "mw.u32($F)", "mw.i64($F)",
    "mw.u64($F)", "mw.popcount($I)", "mw.clz($I)", "mw.popcount64($I)", "mw.clz64($I)",
    "(math.abs($f) < 1e18 and math.floor($1) or $c)",
    "(math.abs($f) < 1e18 and math.ceil($1) or $c)",
    "$a[$I % #$1]", "$a[$I & 3]", "grid[$I % #grid][$I % grid:dim(1)]", "primes[$I % #primes + 1]",
    "($i >= 0 and $1 < #$a and $2[$1] or $c)", "(g < #$a and $1[g] or $n)",
    "(math.abs($f) < 1e18 and math.modf($1) or $c)", "(math.tointeger($F) or $c)",
    "(steps[$i % 5 - 2] or $I)", "pairs_of[$I % 3 + 1][($I & 1) + 1]", "unary[$I % 3 + 1]($I)",
    "vast[#vast - 1 - ($I & 127)]", "vast:reshape(#vast // 64, 64)[#vast // 64 - 1][$I & 63]",
    "things[($I & 3) + 1].n", "things[$I % 4 + 1]:scale($I)", "(things[($I & 3) + 1].more or $I)",
    "lazies[($I & 1) + 1].n", "padded[$I % 5 - 1]", "layered[$I % 7 - 1]", "$a[near[($I & 3) + 1]]",
    "select('#', some($I))", "select('#', $I, few($I))", "math.max(some($I))",
    "math.min($I, few($I))", "(select(-1, $c, few($I)))", "(select(2, some($I)) or $c)",
    "total($I, $I, $c)", "total(some($I))", "weigh($I, nil, few($I))", "(pass(few($I)) or $I)",
    "math.floor(2 ^ ($I % 63))", "math.ceil(($I % 9 + 2) ^ ($I & 15))",
    "math.floor(math.log(($I >> 16 >> ($I & 63)) + 1, 2))", "math.ceil(math.log(1 << $I % 63, 2))",
    "math.floor(math.log(10 ^ ($I % 15) + $I % 2, 10))", "math.floor((($I & 0xffff) ^ 2) ^ 0.5)",
    "math.floor(math.sqrt($I & 0xffffffff))", "math.floor($I % 1000 / $p + 0.5)",
    "(2 ^ ($I & 31) // 1 | 0)",
  },
  float = {
    "($F + $F)", "($F - $F)", "($F * $F)", "($F / $F)", "($F * $F + $F)", "($F % $F)",
    "($F // $F)", "(- $F)", "($F ^ 2)", "($I / $I)", "($F + $I)", "($I * $F)", "($F % $n)",
    "($I + 0.0)", "($B and $F or $F)", "math.abs($F)", "math.sqrt($F)", "math.min($F, $F)",
    "math.max($F, $F)", "math.fmod($F, $F)", "mw.floor($F)", "mw.ceil($F)", "mw.round($F)",
    "mw.fma($F, $F, $F)", "mw.min($F, $F)", "mw.max($F, $F)", "mw.f64(mw.f32($F))",
    "mw.f64(mw.f16(mw.f32($F)))", "mw.f64($I)", "mw.f64(mw.bf16($F))",
    "mw.f64(mw.f32(mw.f32($F) * mw.f32($I)))", "mw.f64(mw.f32(mw.f32($F) / mw.f32($F)))",
    "($f $< 0 and $1 or 0.0)", "(select(2, math.modf($I % 99 / 4)))",
    "things[($I & 3) + 1].x", "mw.f64(mw.bf16($I))", "mw.f64(mw.f16($I))",
    "(2 ^ ($I % 2200 - 1100))",
  },
  bool = {
    "($I $< $I)", "($I $< $c)", "($i $< $n)", "($i $< $i)", "($F $< $F)", "($F $< $n)",
    "($I $< $F)", "($F $< $I)", "(not $B)", "($B and $B)", "($B or $B)", "($B == $B)",
    "math.ult($I, $I)", "($I & 1 == 0)", "(g $< #$a)", "(t $< $n)",
    "things[($I & 3) + 1].on",
  },
}

local risky_integers = {
  "$a[$x]", "$a[$x]", "($i < #$a and $2[$1] or 0)", "(g <= #$a and $1[g] or 0)",
  "(g < #$a and $1[g + $n] or 0)", "(g < #$a and $a[g] or 0)", "grid[$x][$x]",
  "(primes[$x + t // 64] + 0)", "vast[#vast - 1 - $i % 5 + t % 2]",
  "$a[$I % (#$1 + 1)]", "$a[$I & 63]", "$a[mw.u8($I)]", "($B and $a[$x] or 0)", "($I // $I)",
  "($I % $i)", "math.floor($F)", "$a:slice($x, 2)[1]",
}

local indices = {
  "g", "t", "(g + $n)", "(g // 2)", "(g - 1)", "(#$a - g)", "(#$a - 1)", "(count - 1 - t)", "$n",
  "($i & 7)", "($i % 5)", "(t * 2)", "(g + 0x100000000)", "(g << 32)", "$i",
}

local leaves = {
  int = {"g", "t", "count", "wide", "#words", "mw.lane_id()", "mw.block_idx_x()", "$n", "$c"},
  float = {"real", "$r", "$r"},
  bool = {"flag", "true", "false", "(t & 1 == 0)"},
}

local function leaf(scope, kind)
  if #scope[kind] > 0 and not one_in(4) then return pick(scope[kind]) end
  return scope:fill(pick(leaves[kind]), 0)
end

local function expression(scope, kind, depth)
  if depth <= 0 or one_in(6) then return leaf(scope, kind) end
  if kind == "int" and #scope.calls > 0 and one_in(6) then
    return scope:fill("(" .. pick(scope.calls) .. "($I, $F))", depth - 1)
  end
  local risky = kind == "int" and scope.risky and one_in(12)
  return scope:fill(pick(risky and risky_integers or templates[kind]), depth - 1)
end

M.symbols = {
  n = function() return literal(random(-3, 9)) end,
  c = function() return literal(pick(M.edge_integers)) end,
  r = function() return literal(pick(M.edge_floats)) end,
  p = function() return pick {1, 2, 3, 4, 7, 8, 10, 32, 255, 1000, 0x7fffffff, 1 << 32} end,
  a = generator.any_of {"words", "bytes", "naturals"},
  x = generator.any_of(indices),
  ["<"] = generator.any_of {"<", "<=", ">", ">=", "==", "~="},
}

for letter, kind in pairs {i = "int", f = "float", b = "bool"} do
  M.symbols[letter] = function(scope) return leaf(scope, kind) end
  M.symbols[letter:upper()] = function(scope, depth) return expression(scope, kind, depth) end
end

return M
