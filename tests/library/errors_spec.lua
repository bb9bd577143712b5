local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local support = require "support"

describe("the kernel library refuses, at the caller's line,", function()
  local list, ints = mw.zeros("f32", 6), mw.zeros("i32", 2, 3)
  local wide, elsewhere = list:reshape(2, 3), list:to("lua")
  local freed = mw.zeros("f32", 2, 2)
  freed:free()
  local function same(x) return x end

  local refusals = {
    {"#1 to 'map' (function expected, got f32[6])", K.map, list, same},
    {"#2 to 'map' (buffer expected, got table)", K.map, same, {1}},
    {"#4 to 'map' (buffer or number expected, got \"2\")", K.map, same, list, 1, "2"},
    {"cannot map f32[2][3] into f32[6]: their shapes differ", K.map, same, list, wide},
    {"cannot map f32[5] into f32[5]: they overlap", K.map, same, list:slice(1), list:slice(0, 5)},
    {"#1 to 'reduce' (function expected, got \"+\")", K.reduce, "+", 0, list},
    {"#2 to 'reduce' (number expected, got f32[6])", K.reduce, same, list},
    {"#3 to 'reduce' (buffer expected, got nil)", K.reduce, same, 0},
    {"#1 to 'sum' (the buffer is on lua, but the current device is cpu)", K.sum, elsewhere},
    {"#1 to 'scan' (buffer expected, got grid)", K.scan, mw.grid(1)},
    {"#1 to 'sort' (buffer with one axis expected, got f32[2][3])", K.sort, wide},
    {"#2 to 'sort' (buffer expected, got function)", K.sort, list, same},
    {"keys f32[6] with values i32[3]: their shapes differ", K.sort, list, ints[0]},
    {"keys f32[2] with values i32[2][3]: their shapes differ", K.sort, list:slice(4), ints},
    {"keys f32[3] with values f32[3]: they overlap", K.sort, wide[0], list:slice(2, 3)},
    {"number of bins from 1 to 2^30-1 expected, got 0)", K.histogram, list, 0, 0, 1},
    {"number of bins from 1 to 2^30-1 expected, got 2.5)", K.histogram, list, 2.5, 0, 1},
    {"expected, got 1073741824)", K.histogram, list, 1 << 30, 0, 1},
    {"#3 to 'histogram' (finite number expected, got nil)", K.histogram, list, 2},
    {"#4 to 'histogram' (finite number expected, got inf)", K.histogram, list, 2, 0, math.huge},
    {"lo must be below its hi, not 1.0 and 1.0", K.histogram, list, 2, 1, 1},
    {"cannot divide the range from -1e+308 to 1e+308 into 2", K.histogram, list, 2, -1e308, 1e308},
    {"from 1 to 1.0000000000000002 into 9 bins", K.histogram, list, 9, 1, 1 + 0x1p-52},
    {"#1 to 'transpose' (buffer with two axes expected, got f32[6])", K.transpose, list},
    {"multiply f32[2][3] by f32[2][3]: 3 columns do not fit 2 rows", K.matmul, wide, wide},
    {"multiply f32[3][2] by i32[2][3]: their types differ", K.matmul, list:reshape(3, 2), ints},
    {"multiply f32[2][3] by f32[3]: each needs two axes", K.matmul, wide, wide[0]},
    {"#1 to 'softmax' (buffer of floats expected, got i32[2][3])", K.softmax, ints},
    {[[#1 to 'random' (type such as "f32" expected, got "float")]], K.random, "float", 1, 1},
    {"#2 to 'random' (integer seed expected, got 0.5)", K.random, "f32", 0.5, 1},
    {"#2 to 'random' (integer seed expected, got 2.0)", K.random, "f32", mw.param(2.0), 1},
    {"-1", K.random, "f32", 1, -1},
    {"the buffer has been freed", K.transpose, freed},
  }

  for _, refusal in ipairs(refusals) do
    it(refusal[1], function()
      local function call() refusal[2](table.unpack(refusal, 3)) end
      local place = "tests/library/errors_spec.lua:" .. debug.getinfo(call, "S").linedefined .. ": "
      assert.are.equal(place, support.raises(call, refusal[1]):sub(1, #place))
    end)
  end

  it("a float for a buffer of integers, and a generator's bad arguments", function()
    support.raises(function() K.map(same, ints, 0.5) end, "errors_spec.lua", "cannot store a float")
    support.raises(function() K.generator(0.5) end, "errors_spec.lua", "seed must be an integer")
    support.raises(function() K.generator(1, "x") end, "stream must be an integer")
    support.raises(function() K.generator(1):uniform("f16") end, '"f32" or "f64"')
  end)
end)
