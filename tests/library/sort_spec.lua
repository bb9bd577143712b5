local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local radix = require "moonwarp.kernels.radix"
local cases = require "library.cases"

local order_of, permuted = cases.order, cases.permuted

local function check_pairs(dtype, list, value_type, run)
  local order = order_of(dtype, list)
  local values = cases.list(#list, function(i) return mw[value_type](i) end)
  local key_buffer, value_buffer = mw.buffer(dtype, list), mw.buffer(value_type, values)
  run(key_buffer, value_buffer)
  cases.same(permuted(list, order), key_buffer)
  cases.same(permuted(values, order), value_buffer)
end

describe("K.sort", function()
  cases.each_type(cases.ORDERED, {cpu = "i8 f32", sim = "f16 i64"}, function(dtype, kind)
    it("sorts stably, with NaN last and -0.0 equal to 0.0, at any length", function()
      local tile = 256 * math.min(20, 144 // (cases.bits(dtype) // 8 + 4))
      for _, n in ipairs {0, 1, 33, (kind == "lua" and 1 or 2) * tile + 37} do
        check_pairs(dtype, cases.varied(dtype, n), "u32", K.sort)
      end
    end)
  end)

  cases.each_device({"cpu", "sim", "lua"}, function(kind)
    it("sorts keys alone: a whole number of tiles, equal keys, and part of a buffer", function()
      for _, list in ipairs {cases.varied("f32", 2 * 5120), cases.whole("f32", 5121, 7, 7)} do
        local keys = mw.buffer("f32", list)
        assert.are.equal(keys, (K.sort(keys)))
        cases.same(permuted(list, order_of("f32", list)), keys)
      end
      local b = mw.buffer("f32", {9, 8, 7, 6, 5, 4, 3, 2, 1})
      K.sort(b:slice(4, 4))
      cases.same({9, 8, 7, 6, 2, 3, 4, 5, 1}, b)
    end)

    it("counts in 64 bits, as it does from 2^30 keys, and moves wide values", function()
      check_pairs("u8", cases.varied("u8", 3 * 4096 + 1), "f64", function(keys, values)
        radix.sort(keys, values, false, true)
      end)
    end)

    if kind ~= "lua" then return end
    it("moves values of every type", function()
      for value_type in cases.ALL:gmatch("%S+") do
        check_pairs("i8", cases.varied("i8", 33), value_type, K.sort)
      end
    end)
  end)

  cases.each_device({"cpu", "sim"}, function()
    it("looks back past tiles that have posted only their own counts", function()
      local OWN, END = 1, 2
      local posts = mw.buffer("u32", {{100 << 2 | END, 7 << 2 | END}, {5 << 2 | OWN, 50 << 2 | END},
        {0 << 2 | OWN, 3 << 2 | OWN}})
      local starts = mw.empty("i32", 3, 2)
      mw.kernel(function()
        local tile, digit = mw.block_idx_x(), mw.thread_idx_x()
        starts[tile][digit] = radix.look_back(posts, tile + 1, digit)
      end):launch {grid = 3, block = 2}
      assert.are.same({{100, 7}, {105, 50}, {105, 53}}, starts:totable())
    end)
  end)
end)
