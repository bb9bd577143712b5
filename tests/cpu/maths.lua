-- The maths functions that `cpu` computes inline, and the most that each may err, in units in the
-- last place: an f32 from the true value, and an f64 from the C library's.
local mw = require "moonwarp"

local functions = {
  {"sin", mw.sin, f32 = 2, f64 = 1},
  {"cos", mw.cos, f32 = 2, f64 = 1},
  {"tan", mw.tan, f32 = 4, f64 = 2},
  {"tanh", mw.tanh, f32 = 2, f64 = 4},
  {"exp", mw.exp, f32 = 2, f64 = 1},
  {"exp2", mw.exp2, f32 = 2, f64 = 1},
  {"log", mw.log, f32 = 1, f64 = 1},
  {"log2", mw.log2, f32 = 2, f64 = 1},
  {"log10", function(x) return math.log(x, 10) end, f32 = 1, f64 = 2},
  {"erf", mw.erf, f32 = 2},
  {"asin", math.asin, f32 = 3},
  {"acos", math.acos, f32 = 2},
  {"atan", math.atan, f32 = 2},
  {"x ^ 0.5", function(x) return x ^ 0.5 end, f32 = 0.5, f64 = 1},
  {"x ^ 13", function(x) return x ^ 13 end, f32 = 1, f64 = 1},
  {"x ^ -6", function(x) return x ^ -6 end, f32 = 1},
  {"x % 1", function(x) return x % 1 end, f32 = 0.5, f64 = 0},
  {"fmod(x, 8)", function(x) return math.fmod(x, 8) end, f32 = 0, f64 = 0},
  {"x ^ y", mw.pow, takes_two = true, f32 = 1, f64 = 1},
  {"atan(x, y)", math.atan, takes_two = true, f32 = 2},
  {"fmod(x, y)", math.fmod, takes_two = true, f32 = 0},
  {"x % y", function(x, y) return x % y end, takes_two = true, f32 = 0.5},
}

-- Only a Lua that was built for 5.3's scripts has these.
for _, name in ipairs {"sinh", "cosh"} do
  if math[name] then table.insert(functions, {name, math[name], f32 = 2}) end
end

return functions
