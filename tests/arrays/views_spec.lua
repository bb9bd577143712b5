-- Views on the host: their shapes and strides, and copies and fills through them.
local mw = require "moonwarp"
local helpers = require "arrays.helpers"
local support = require "support"

local text, counting, raises = helpers.text, helpers.counting, support.raises

describe("a view", function()
  local function layout(b)
    return table.concat(b.shape, " ") .. " by " .. table.concat(b.strides, " ")
  end

  it("takes ranges with steps, and picks axes", function()
    local m = counting("i32", 3, 4)
    assert.are.equal("i32 {{4,5,6,7},{8,9,10,11}}", text(m:slice(1)))
    assert.are.equal("i32 {{8,9,10,11},{0,1,2,3}}", text(m:slice(2, nil, -2)))
    assert.are.equal("i32 {1,5,9}", text(m:slice {{}, 1}))
    assert.are.equal("i32 {{7,5},{11,9}}", text(m:slice {{1}, {nil, 2, -2}}))
    assert.are.equal("2 2 by 16 -8", layout(m:slice {{1}, {nil, 2, -2}}))
    assert.are.equal(6, m:slice {1, 2})
    assert.are.equal(m, m:slice {})
    assert.are.equal("i32 {0}", text(m[0]:slice(0, nil, math.maxinteger)))
    assert.are.equal("i32 {3}", text(m[0]:slice(3, nil, math.mininteger)))
    assert.are.equal("i32 {}", text(m[0]:slice(-1, nil, -1)))
  end)

  it("reorders, repeats and regroups axes", function()
    local b = counting("i16", 2, 3, 4)
    assert.are.equal("4 2 3 by 2 24 8", layout(b:permute(2, 0, 1)))
    assert.are.equal(b:permute {0, 2, 1}, b:t())
    assert.are.equal("2 2 3 4 by 0 0 8 2", layout(b:slice(1, 1):expand(2, 2, 3, 4)))
    assert.are.equal("6 4 by 8 2", layout(b:reshape(-1, 4)))
    assert.are.equal("6 2 by 8 2", layout(b:slice {{}, {}, {0, 2}}:reshape(6, 2)))
    assert.are.equal("2 2 6 by 4 2 8", layout(b:permute(2, 0, 1):reshape(2, 2, 6)))
    assert.are.equal(23, counting("i8", 1, 2, 1, 3, 2, 2)[0][1][0][2][1][1])
  end)

  it("sees the same bytes as another type, or the parts of complex numbers", function()
    local words = mw.buffer("u32", {{0x3f800000, 0x40000000}, {0x40400000, 0}})
    assert.are.equal("f32 {{1.0,3.0},{2.0,0.0}}", text(words:t():reinterpret("f32")))
    assert.are.equal("u16 {0,16448,0,0}", text(words[1]:reinterpret("u16")))
    local z = words:reinterpret("c64")
    assert.are.equal("c64 {{1+2i},{3+0i}}", text(z))
    z:field("im")[1][0] = 2
    assert.are.same({"f32 {{1.0},{3.0}}", 0x40000000}, {text(z:field("re")), words[1][1]})
  end)

  it("is equal only to one of the same elements in the same order", function()
    local m = counting("i32", 2, 2)
    assert.are.equal(m, m:t():t())
    assert.are_not.equal(m, m:t())
    assert.are_not.equal(m, m:reinterpret("u32"))
    assert.is_true(rawequal(m, m:contiguous()))
  end)

  it("is refused with the cause", function()
    local m = counting("i32", 3, 4)
    for _, case in ipairs {
      {"step cannot be 0", m.slice, m, 0, 1, 0},
      {"slice(1, 2, 2) out of bounds for buffer of length 3", m.slice, m, 1, 2, 2},
      {"slice(3, 0, -1) out of bounds", m.slice, m, 3, nil, -1},
      {"index 4 out of bounds for buffer of length 4", m.slice, m, {0, 4}},
      {"index -1 out of bounds", m.slice, m, {-1}},
      {"at most one entry for each axis", m.slice, m, {0, 0, 0}},
      {"has no other keys", m.slice, m, {{first = 1}}},
      {"must be a whole number, got nil", m.slice, m, {nil, 1}},
      {"takes nothing after it", m.slice, m, {0}, 1},
      {"each axis of the buffer once", m.permute, m, 0, 0},
      {"each axis of the buffer once", m.permute, m, 0},
      {"the buffer has one", m.t, m[0]},
      {"cannot expand i32[3][4] to i32[4][4]", m.expand, m, 4, 4},
      {"cannot expand i32[3][4] to i32[4]", m.expand, m, 4},
      {"too large for any memory", m.expand, m, 1 << 62, 3, 4},
      {"call :contiguous() first", m.reshape, m:t(), 12},
      {"12 elements are not a multiple of 5", m.reshape, m, 5, -1},
      {"only one length", m.reshape, m, -1, -1},
      {"could be any length", m.reshape, m:slice(0, 0), 0, -1},
      {"from 1 to 6 axes, got 7", m.reshape, m, 1, 1, 1, 1, 1, 3, 4},
      {"its last axis has gaps", m.reinterpret, m:t(), "u8"},
      {"not a multiple of that type's size", m.reinterpret, m[0]:slice(1), "f64"},
      {"would not be aligned", m.reinterpret, m[0]:slice(1, 2), "f64"},
      {"have no fields", m.field, m, "re"},
      {"unknown field 'real' (did you mean 're'?)", m.field, m:reinterpret("c64"), "real"},
    } do
      local last = 10
      while case[last] == nil do last = last - 1 end
      raises(function() case[2](table.unpack(case, 3, last)) end, case[1])
    end
  end)
end)

support.each_device({faultless = true}, function()
  describe("a view with gaps", function()
    it("is read and written by element, table and bytes", function()
      local m = counting("i32", 3, 4)
      local column = m:slice {{nil, nil, -1}, 1}
      column[0] = -9
      assert.are.equal(string.pack("<i4i4i4", -9, 5, 1), column:bytes())
      m:slice {{}, 3}:copy {30, 70, 110}
      assert.are.equal("i32 {{0,1,2,30},{4,5,6,70},{8,-9,10,110}}", text(m))
    end)

    it("is filled and copied, with nothing in its gaps touched", function()
      local m = counting("i32", 3, 4)
      m:slice {{}, 0}:fill(-1)
      m:slice {{}, 2}:copy(m:slice {{}, 1})
      assert.are.equal("i32 {{-1,1,1,3},{-1,5,5,7},{-1,9,9,11}}", text(m))
    end)

    it("is copied onto itself as if through a temporary", function()
      local m, row = counting("i32", 2, 2), counting("i32", 5)
      assert.are.equal("i32 {{0,2},{1,3}}", text(m:copy(m:t())))
      assert.are.equal("i32 {4,3,2,1,0}", text(row:copy(row:slice(4, nil, -1))))
    end)

    it("is copied to and from one axis, and other devices", function()
      local m, other = counting("i32", 2, 3), mw.device().kind == "lua" and "cpu" or "lua"
      assert.are.equal("i32 {0,3,1,4,2,5}", text(mw.empty("i32", 6):copy(m:t())))
      local away = m:t():to(other)
      assert.are.same({"i32 {{0,3},{1,4},{2,5}}", {8, 4}}, {text(away), away.strides})
      m:fill(0):t():copy(away:slice(2, nil, -1))
      assert.are.equal("i32 {{2,1,0},{5,4,3}}", text(m))
    end)

    it("keeps every bit when it is transposed in squares", function()
      local rows, columns, words = 37, 70, {}
      for i = 1, rows * columns do words[i] = 0x7f800000 + i end -- signalling NaNs
      local m = mw.buffer("u32", words):reshape(rows, columns)
      local turned = m:reinterpret("f32"):t():contiguous():reinterpret("u32"):totable()
      for i, word in ipairs(words) do
        assert(turned[(i - 1) % columns + 1][(i - 1) // columns + 1] == word)
      end
    end)

    it("is read-only if it comes from expand", function()
      local row = counting("i32", 2)
      local wide = row:expand(2, 2)
      assert.are.equal("i32 {{0,1},{0,1}}", text(wide))
      raises(function() wide[0][0] = 1 end, "read-only")
      raises(function() wide:t():fill(1) end, "read-only")
      raises(function() wide[1]:copy(row) end, "read-only")
      raises(function() wide[1]:copy {1, 2} end, "read-only")
      local write = mw.kernel(function(out) out[0] = 1 end, {name = "write"})
      raises(function() write:launch({grid = 1, block = 1}, wide[0]) end,
        "argument 1 ('out') of kernel 'write' is read-only")
    end)
  end)
end)
