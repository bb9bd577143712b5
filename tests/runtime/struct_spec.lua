-- mw.struct: layouts, identity, and what it refuses.
local mw = require "moonwarp"
local support = require "support"
local raises = require "support.raises_at"

local function offsets(struct)
  local list = {}
  for n, field in ipairs(struct.fields) do list[n] = field.offset end
  return list
end

local function many(count, element_type)
  local fields = {}
  for n = 1, count do fields[n] = {"f" .. n, element_type} end
  return fields
end

describe("a struct type", function()
  local Particle = mw.struct {{"pos", "vec3"}, {"vel", "vec3"}, {"id", "i32"}}

  it("has C's layout", function()
    assert.are.same({28, 4, {0, 12, 24}}, {Particle.size, Particle.alignment, offsets(Particle)})
    local Mixed = mw.struct {
      {"flag", "bool"}, {"half", "f16"}, {"wave", "c64"}, {"wide", "f64"}, {"bytes", "u8", 3},
      {"pair", Particle, 2}, {"turn", "mat2d"}, {"last", "i8"},
    }
    assert.are.same({0, 2, 4, 16, 24, 28, 88, 120}, offsets(Mixed))
    assert.are.same({128, 8}, {Mixed.size, Mixed.alignment})
  end)

  it("takes offsets in any order, and a size", function()
    local Sparse = mw.struct {{"b", "i16", offset = 8}, {"c", "i32"}, {"a", "u8", offset = 1},
      size = 32}
    assert.are.same({32, {8, 12, 1}}, {Sparse.size, offsets(Sparse)})
    assert.are.same({{"b", "i16", offset = 8}, {"c", "i32", offset = 12}, {"a", "u8", offset = 1},
      size = 32}, Sparse.fields)
    assert.are.equal(Sparse, mw.struct(Sparse.fields))
  end)

  it("is one object for equal descriptions, even after a collection", function()
    local b = mw.zeros(mw.struct {{"only here", "u16", 3}}, 1)
    collectgarbage()
    assert.is_true(rawequal(b.dtype, mw.struct {{"only here", "u16", 3, offset = 0}, size = 6}))
    local Outer = mw.struct {{"inner", Particle}}
    assert.are.equal(Particle, Outer.fields[1][2])
    for _, other in ipairs {
      {{"Inner", Particle}}, {{"inner", Particle, 1}}, {{"inner", Particle}, size = 32},
      {{"inner", Particle, offset = 4}}, {{"inner", "f32", 7}},
    } do
      assert.are_not.equal(Outer, mw.struct(other))
    end
  end)

  it("prints its fields, which a buffer's name cuts short between characters", function()
    assert.are.equal("struct {pos: vec3, vel: vec3, id: i32} of 28 bytes", tostring(Particle))
    local Long = mw.struct {{"%s\n" .. ("é"):rep(100), "u8", 2}}
    assert.are.equal("struct {%s\n" .. ("é"):rep(100) .. ": u8[2]} of 2 bytes", tostring(Long))
    support.contains(tostring(mw.zeros(Long, 0)), "{%s?" .. ("é"):rep(27) .. "...}[0] on ")
  end)

  it("reaches each of its limits", function()
    local Deep = mw.struct {{"n", "u8"}}
    for _ = 2, 16 do Deep = mw.struct {{"inner", Deep}} end
    assert.are.equal(1, Deep.size)
    raises(function() mw.struct {{"inner", Deep}} end, "structs nest at most 16 deep")
    assert.are.equal(1024, mw.struct(many(1024, "u8")).size)
    assert.are.equal(4096, mw.struct(many(64, "mat4")).size)
    assert.are.equal(1 << 24, mw.struct {{("n"):rep(255), "f32", 1 << 22}}.size)
  end)

  it("refuses a description that is wrong, at its line", function()
    for message, description in pairs {
      ["mw.struct takes a list of fields, such as {{\"id\", \"i32\"}}, got a string"] = "f32",
      ["a struct has from 1 to 1024 fields, not 0"] = {},
      ["a struct has from 1 to 1024 fields, not 1025"] = many(1025, "u8"),
      ["at most 1024 numbers outside its array fields, not 1040"] = many(65, "mat4"),
      ["a struct has at most 16777216 bytes"] = {{"a", "mat4d", 1 << 24}},
      ["the struct has the unknown key 'pos'; write {{name, type}"] = {pos = "vec3"},
      ["the struct has the unknown key 0"] = {[0] = {"a", "u8"}, {"b", "u8"}},
      ["field 1 of the struct must be {name, type [, length]"] = {"a", "u8"},
      ["field 2 of the struct has the unknown key 'ofset'"] = {{"a", "u8"}, {"b", "u8", ofset = 1}},
      ["field 1 of the struct has the unknown key 4"] = {{"a", "u8", 2, 2}},
      ["the name of field 1 of the struct must be a string, got 7"] = {{7, "u8"}},
      ["must not hold a zero byte"] = {{"a\0b", "u8"}},
      ["the name of a field has from 1 to 255 bytes, not 0"] = {{"", "u8"}},
      ["the name of a field has from 1 to 255 bytes, not 256"] = {{("n"):rep(256), "u8"}},
      ["the struct has two fields named 'a'"] = {{"a", "u8"}, {"a", "i8"}},
      ["the type of the field 'a' must be a name such as \"f32\", or a struct, got nil"] = {{"a"}},
      ["unknown element type 'vec5'"] = {{"a", "vec5"}},
      ["the length of the field 'a' must be a whole number from 1"] = {{"a", "u8", 0}},
      ["the offset of the field 'a' must be a whole number from 0"] = {{"a", "u8", offset = -1}},
      ["the field 'a' has the offset 2, which is not a multiple of 4, the alignment of vec2"] =
        {{"a", "vec2", offset = 2}},
      ["the field 'b' (bytes 4 to 4) overlaps 'a' (bytes 0 to 7)"] =
        {{"a", "i32", 2}, {"b", "u8", offset = 4}},
      ["the struct's size is 4, but its fields take 8 bytes"] = {{"a", "f64"}, size = 4},
      ["the struct's size is 12, which is not a multiple of 8"] = {{"a", "f64"}, size = 12},
      ["the struct's size must be a whole number from 1"] = {{"a", "f64"}, size = "8"},
    } do
      raises(function() mw.struct(description) end, message)
    end
    raises(function() Particle.size = 1 end, "the fields of a struct cannot be assigned")
  end)
end)
