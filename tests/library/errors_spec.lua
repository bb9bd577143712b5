local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local support = require "support"

describe("the kernel library refuses, at the caller's line,", function()
  local list, ints = mw.zeros("f32", 6), mw.zeros("i32", 2, 3)
  local wide, elsewhere = list:reshape(2, 3), list:to("lua")
  local fixed, complex, mask = wide[0]:expand(2, 3), list:reinterpret("c64"), mw.zeros("bool", 2)
  local freed = mw.zeros("f32", 2, 2)
  freed:free()
  local function same(x) return x end

  local refusals = {
    {"#1 to 'map' (function expected, got f32[6])", K.map, list, same},
    {"#2 to 'map' (buffer expected, got table)", K.map, same, {1}},
    {"#4 to 'map' (buffer or number expected, got \"2\")", K.map, same, list, 1, "2"},
    {"cannot map f32[2][3] into f32[6]: their shapes differ", K.map, same, list, wide},
    {"#1 to 'reduce' (function expected, got \"+\")", K.reduce, "+", 0, list},
    {"#2 to 'reduce' (number expected, got f32[6])", K.reduce, same, list},
    {"#3 to 'reduce' (buffer expected, got nil)", K.reduce, same, 0},
    {"#1 to 'sum' (the buffer is on lua, but the current device is cpu)", K.sum, elsewhere},
    {"#1 to 'scan' (buffer expected, got grid)", K.scan, mw.grid(1)},
    {"#1 to 'sort' (buffer expected, got nil)", K.sort},
    {"#1 to 'sort' (the buffer is read-only", K.sort, fixed},
    {"#2 to 'sort' (the buffer is read-only", K.sort, ints, fixed},
    {"'sort' cannot order c64", K.sort, complex},
    {"'descending' of 'sort' must be true or false, got 1", K.sort, list, {descending = 1}},
    {"'out' of 'sort' must list 2 buffers", K.sort, wide, ints, {out = wide}},
    {"buffer 1 in the option 'out' of 'sort' overlaps", K.sort, ints[0], ints[1],
      {out = {ints[1], ints[0]}}},
    {"values i32[3] with values i32[3]: they overlap", K.sort, wide[0], ints[0], ints[0]},
    {"keys f32[3] with values f32[3]: they overlap", K.sort, list:slice(0, 3, 2),
      list:slice(4, 3, -2)},
    {"#2 to 'sort' (buffer expected, got function)", K.sort, list, same},
    {"keys f32[6] with values i32[3]: their shapes differ", K.sort, list, ints[0]},
    {"keys f32[3] with values i32[2][3]: their shapes differ", K.sort, list:slice(3), ints},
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
    {"multiply f32[6] by f32[3]: 6 columns do not fit 3 rows", K.matmul, list, wide[0]},
    {"batches of 2 and 3 do not broadcast", K.matmul, ints:reshape(2, 3, 1), list:reshape(3, 1, 2)},
    {"f32[6] by f32[6] into i32: that is a narrower kind", K.matmul, list, list, {type = "i32"}},
    {"'matmul' needs an element type", K.matmul, list, list, {type = "float"}},
    {"f64[1], in f32[1]: the types differ", K.matmul, list, list,
      {type = "f64", out = list:slice(5)}},
    {"#1 to 'histogram' (buffer of real numbers expected, got c64[3])", K.histogram,
      complex, 1, 0, 1},
    {"#1 to 'softmax' (buffer of floats expected, got c64[3])", K.softmax, complex},
    {"#2 to 'reduce' (number expected, got boolean)", K.reduce, same, true, list},
    {"axis of 'scan' must be a whole number from -2 to 1 for f32[2][3], got 2", K.scan, wide, 2},
    {"'scan' was given its axis twice", K.scan, wide, 0, {axis = 1}},
    {"'scan', f32[2][3], in i32[2][3]: the types differ", K.scan, wide, {out = ints}},
    {"'random', f32[4], in f32[6]: the shapes differ", K.random, "f32", 1, 4, {out = list}},
    {"the option 'out' of 'softmax' is read-only", K.softmax, wide, {out = fixed}},
    {"the option 'out' of 'transpose' is on lua", K.transpose, wide, {out = elsewhere}},
    {"'argsort' cannot order c64", list.argsort, complex},
    {"'topk' cannot order c64", list.topk, complex, 1},
    {"#1 to 'topk' (count from 0 to 3 expected, got 4)", list.topk, wide, 4},
    {"must be a list {values, indices}", list.topk, wide, 1, {out = list}},
    {"the two outputs of 'topk' overlap", list.topk, list, 6, {out = {list, list}}},
    {"calling 'cumsum' on bad self", list.cumsum, 0},
    {"#1 to 'take' (buffer of integers expected, got f32[6])", list.take, list, list},
    {"#1 to 'take' (buffer expected, got table)", list.take, list, {0}},
    {"#1 to 'take' (the buffers are on lua and cpu", list.take, elsewhere, ints},
    {"#1 to 'compress' (buffer of bool expected, got i32[2][3])", list.compress, wide, ints},
    {"f32[2][3] by the mask bool[2]: it must have the same shape", list.compress, wide, mask},
    {"along axis 1 it must be bool[3]", list.compress, wide, mask, 1},
    {"#1 to 'matmul' (the buffers are on cpu and lua", list.matmul, list, elsewhere},
    {"#1 to 'concat' (list of buffers expected, got f32[6])", mw.concat, list, list},
    {"it must list one buffer or more", mw.concat, {}},
    {"with no gap or other key", mw.concat, {list, axis = 0}},
    {"item 2 must be a buffer, got 1", mw.concat, {list, 1}},
    {"concat f32[2][3] and f32[6], item 2, along axis 0: their other", mw.concat, {wide, list}},
    {"#1 to 'concat' (the buffers are on cpu and lua", mw.concat, {list, elsewhere}},
    {"#1 to 'softmax' (buffer of floats expected, got i32[2][3])", K.softmax, ints},
    {[[#1 to 'random' (type such as "f32" expected, got "float")]], K.random, "float", 1, 1},
    {"#2 to 'random' (integer seed expected, got 0.5)", K.random, "f32", 0.5, 1},
    {"#2 to 'random' (integer seed expected, got 2.0)", K.random, "f32", mw.param(2.0), 1},
    {"#3 to 'random' (list of lengths expected", K.random, "f32", 1, {2, "x"}, {out = list}},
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
