-- Structured arrays, and arrays of vectors and matrices, with NumPy itself on the other side.
local mw = require "moonwarp"
local support = require "support"
local numpy = require "files.python"

local Inner = mw.struct {{"z", "c64"}, {"on", "bool"}}
local FIELDS = {
  {"tag", "u8"}, {"pos", "vec3d"}, {"inner", Inner, 2}, {"F", "mat2"}, {"ids", "i16", 3},
  {"corners", "vec2i", 5}, {"h", "f16"},
}
local Body = mw.struct(FIELDS)

-- `bodies(align, order)` has the same values however it is laid out, and zeros in its gaps.
local BODIES = [[
def body(align, o="<"):
  inner = np.dtype([("z", o + "c8"), ("on", "?")], align=align)
  return np.dtype([("tag", "u1"), ("pos", o + "f8", 3), ("inner", inner, 2),
    ("F", o + "f4", (2, 2)), ("ids", o + "i2", 3), ("corners", o + "i4", (5, 2)), ("h", o + "f2")],
    align=align)
def fill(a, step=3):
  for n, name in enumerate(a.dtype.names):
    if a[name].dtype.names: fill(a[name], step + 1)
    else:
      counted = np.arange(a[name].size).reshape(a[name].shape) * step % 251 + n
      a[name] = counted * (1 - 2j) if a[name].dtype.kind == "c" else counted
  return a
def bodies(align, o="<", order="C", shape=(4, 3)):
  return fill(np.zeros(shape, body(align, o), order))
def save(name, a, version=None):
  with open(name + ".npy", "wb") as f:
    np.lib.format.write_array(f, a, version)
]]

local function refuses(message, path, type)
  local line = debug.getinfo(1, "l").currentline + 1
  support.raises(function() mw.load(path, type) end, "cannot load '" .. path .. "': " .. message,
    ("structured_spec.lua:%d: "):format(line))
end

local function with_type(descr, data)
  local header = ("{'descr': %s, 'fortran_order': False, 'shape': (1,)}"):format(descr)
  return support.temp_file("a.npy", "\x93NUMPY" .. ("<BBs4"):pack(2, 0, header) .. (data or ""))
end

local function counting(type, count)
  return mw.arange("i32", count):astype(type):contiguous()
end

describe("structured arrays", function()
  local folder

  local function written()
    folder = folder or numpy(BODIES .. [[
open("aligned.bin", "wb").write(bodies(True).data)
open("long.bin", "wb").write(bodies(True, shape=(20001,)).data)
save("long", bodies(False, ">", shape=(20001,)))
for align in 0, 1:
  for o in "<>":
    for order in "CF":
      save(f"{align}{o}{order}", bodies(bool(align), o, order), (1 if o == "<" else 2 + align, 0))
np.savez_compressed("both", packed=bodies(False), aligned=bodies(True, ">"))]])
    return folder
  end

  -- NumPy leaves anything in the gaps of what it copies, so fields are compared.
  local function assert_bodies(expected, found)
    assert.same({Body, expected.shape}, {found.dtype, found.shape})
    local a, b = expected:bytes(), found:bytes()
    for at = 0, #a - 1, Body.size do
      for _, run in ipairs {{1, 1}, {9, 41}, {45, 53}, {57, 78}, {81, 122}} do
        assert(a:sub(at + run[1], at + run[2]) == b:sub(at + run[1], at + run[2]), at + run[1])
      end
    end
  end

  support.each_device(function()
    it("load in C's layout, however NumPy laid them out", function()
      local at = written()
      local expected = mw.load(at .. "aligned.bin", Body):reshape(4, 3)
      for name in ("0<C 0<F 0>C 0>F 1<C 1<F 1>C 1>F"):gmatch("%S+") do
        assert_bodies(expected, mw.load(at .. name .. ".npy"))
        assert_bodies(expected, mw.load(at .. name .. ".npy", Body))
      end
      local both = mw.load(at .. "both.npz")
      assert_bodies(expected, both.packed)
      assert_bodies(expected, both.aligned)
      assert(support.read(at .. "long.bin") == mw.load(at .. "long.npy"):bytes())
    end)

    it("save as NumPy's aligned types do, from views with gaps too", function()
      local at = written()
      local bodies = mw.load(at .. "aligned.bin", Body):reshape(4, 3)
      bodies:save(at .. "ours.npy")
      bodies:t():save(at .. "turned.npy")
      mw.save(at .. "ours.npz", {column = bodies:slice {{}, 1}})
      numpy(BODIES .. [[
a, ours, theirs = bodies(True), open("ours.npy", "rb").read(), open("1<C.npy", "rb").read()
assert len(ours) == len(theirs) and ours[:-a.nbytes] == theirs[:-a.nbytes]
for found, expected in ("ours", a), ("turned", a.T):
  assert np.load(found + ".npy").dtype == a.dtype and (np.load(found + ".npy") == expected).all()
assert (np.load("ours.npz")["column"] == a[:, 1]).all()]], at)
    end)
  end)

  it("keep offsets and a size that a struct can have, and drop titles", function()
    local at = numpy(BODIES .. [[
spread = np.dtype({"names": ["a", "b"], "formats": ["i2", "f8"], "offsets": [2, 16],
  "titles": ["it's (a), b", None], "itemsize": 32})
save("spread", fill(np.zeros(2, spread)))
save("odd", fill(np.zeros(2, [("b", "f8"), ("a", "i2")])))
save("shapes", np.zeros((), [("one", "f4", (1,)), ("five", "f4", (5, 5)), ("bytes", "u1", 3),
  ("ints", "i4", (3, 3)), ("many", ("f8", (3, 3)), (2, 5)), (((1, 2), "titled"), "i4", 4)]))]])
    local Spread = mw.struct {{"a", "i16", offset = 2}, {"b", "f64", offset = 16}, size = 32}
    assert.equal(Spread, mw.load(at .. "spread.npy").dtype)
    assert.equal(mw.struct {{"b", "f64"}, {"a", "i16"}}, mw.load(at .. "odd.npy").dtype)
    assert.equal(mw.struct {{"one", "f32", 1}, {"five", "f32", 25}, {"bytes", "u8", 3},
      {"ints", "vec3i", 3}, {"many", "mat3d", 10}, {"titled", "vec4i"}},
      mw.load(at .. "shapes.npy").dtype)
    local Backwards = mw.struct {{"a", "i16", offset = 10}, {"b", "f64", offset = 0}}
    local backwards = mw.load(at .. "spread.npy", Backwards)
    assert.equal(("dxxi2xxxx"):rep(2):pack(1, 0, 4, 3), backwards:bytes())
    backwards:save(at .. "backwards.npy")
    numpy([[assert np.load("backwards.npy").tolist() == [(1, 0), (4, 3)] ]], at)
  end)

  it("have the header that NumPy writes for any name, and for many", function()
    local many = {}
    for n = 1, 1000 do many[n] = ("%070d"):format(n) end
    local cases = {
      {"it's", [[a"b'\]], "\n\t\1\127", "two words"},
      {"é\u{a0}\u{ad}"}, {"é", "速度😀", "\xff\xc3"},
      many,
    }
    local at = numpy(BODIES .. [[
import warnings; warnings.simplefilter("ignore")
cases = [["it's", 'a"b\'\\', "\n\t\1\x7f", "two words"], ["\xe9\xa0\xad"],
  ["\xe9", "\u901f\u5ea6\U0001f600", "\udcff\udcc3"], ["%070d" % n for n in range(1, 1001)] ]
for n, names in enumerate(cases, 1): save(str(n), np.zeros(2, [(name, "u1") for name in names]))]])
    for n, names in ipairs(cases) do
      local fields = {}
      for i, name in ipairs(names) do fields[i] = {name, "u8"} end
      local loaded = mw.load(at .. n .. ".npy")
      assert.equal(mw.struct(fields), loaded.dtype)
      loaded:save(at .. "ours.npy")
      assert.equal(support.read(at .. n .. ".npy"), support.read(at .. "ours.npy"))
    end
  end)

  it("refuse by name a field that no struct can have", function()
    local at = numpy([[
for name, t in dict(text="U3", object=object, date="M8[s]", empty=("f4", 0)).items():
  np.save(name, np.zeros(2, [("id", "i4"), ("outer", [(name, t)])]))]])
    refuses("the field 'outer.text': the NumPy type '<U3' is not supported", at .. "text.npy")
    refuses("the field 'outer.object': the NumPy type '|O' is not supported", at .. "object.npy")
    refuses("the field 'outer.date': the NumPy type '<M8[s]' is not supported", at .. "date.npy")
    refuses("the field 'outer.empty': it has no elements", at .. "empty.npy")
    support.raises(function() mw.empty(mw.struct {{"w", "e4m3"}}, 1):save(at .. "a.npy") end,
      "NumPy's files have no type for e4m3, which the field 'w' has")
    support.raises(function() mw.save(at .. "a.safetensors", {b = mw.empty(Inner, 1)}) end,
      "array 'b': .safetensors has no type for a struct, such as {z: c64, on: bool}; use a .npz")
  end)

  it("refuse a header that is past a limit or malformed", function()
    for message, descr in pairs {
      ["structs nest at most 16 deep"] = ("[('a', "):rep(100000),
      ["a struct has from 1 to 1024 fields, not 1025"] = "[" .. ("('a', 'u1'),"):rep(1025) .. "]",
      ["a struct has from 1 to 1024 fields, not 0"] = "[('', '|V4')]",
      ["the struct has two fields named 'a'"] = "[('a', 'u1'), ('a', 'u1')]",
      ["the field 'a': a struct has at most 16777216 bytes"] = "[('a', 'u1', (65536, 65536))]",
      ["a struct has at most 16777216 bytes"] = "[('', '|V99999999999999999999')]",
      ["the field 'a': it has more than 6 axes"] = "[('a', 'u1', (1, 1, 1, 1, 1, 1, 1, 1, 1))]",
      ["the name of a field has a zero byte"] = [=[[('a\x00', 'u1')]]=],
      ["the .npy header is malformed: expected an escape"] = [=[[('\U00110000', 'u1')]]=],
      ["the .npy header is malformed: expected a name for each field"] = "[('', 'u1')]",
      ["the .npy header claims a length of"] = (" "):rep(1 << 20),
      ["the file is truncated: its header promises 9 bytes"] = "[('a', 'u1'), ('b', '<f8')]",
    } do
      refuses(message, with_type(descr))
    end
  end)

  it("are checked against the type that is asked for", function()
    local path = with_type("[('n', '>i2'), ('q', '<f4', (4,))]",
      "\1\2" .. ("ffff"):pack(1, 2, 3, 4))
    local function type(q, ...) return mw.struct {q, {"n", "i16"}, ...} end
    for _, q in ipairs {{"q", "quat"}, {"q", "f32", 4}} do
      assert.equal(("ffffi2xx"):pack(1, 2, 3, 4, 258), mw.load(path, type(q)):bytes())
    end
    local found = "the field 'q': the file has f32 with the shape (4,), but the type has "
    refuses(found .. "vec4d", path, type {"q", "vec4d"})
    refuses(found .. "mat2", path, type {"q", "mat2"})
    refuses(found .. "f32[3]", path, type {"q", "f32", 3})
    refuses("the field 'q': the file has it, and the type does not", path, mw.struct {{"n", "i16"}})
    refuses("the type has a field 'Q', and the file has none of that name", path,
      type {"Q", "quat"})
    local parts = with_type("[('y', '<f4'), ('x', '<f4')]", ("ff"):pack(1, 2))
    assert.equal(("ff"):pack(2, 1), mw.load(parts, "vec2"):bytes())
    refuses("its 5 bytes are not a whole number of vec2, which has 8",
      support.temp_file("a.bin", "12345"), "vec2")
    refuses("a .npz file cannot be read as vec2; leave the type out",
      written() .. "both.npz", "vec2")
  end)
end)

describe("a buffer of vectors or matrices", function()
  support.each_device({"cpu", "cuda"}, function()
    it("is an array with more axes in a file", function()
      local at, numbers = support.temp_dir() .. "/", counting("f32", 54)
      local matrices = numbers:reinterpret("mat3"):reshape(2, 3)
      matrices:save(at .. "m.npy")
      numpy([[
m = np.load("m.npy")
assert m.dtype == "f4" and (m == np.arange(54).reshape(2, 3, 3, 3)).all()
np.save("f.npy", m.astype(">f4", order="F"))
np.save("one.npy", np.asfortranarray(m[0, 0]))]], at)
      for _, name in ipairs {"m.npy", "f.npy"} do
        local loaded = mw.load(at .. name, "mat3")
        assert.same({"mat3", {2, 3}, numbers:bytes()}, {loaded.dtype, loaded.shape, loaded:bytes()})
      end
      assert.same({2, 3, 3}, mw.load(at .. "f.npy", "vec3").shape)
      assert.equal(numbers:slice(0, 9):bytes(), mw.load(at .. "one.npy", "mat3"):bytes())
      mw.save(at .. "m.safetensors", {m = matrices, d = numbers:reinterpret("vec3d")})
      local tensors = mw.load(at .. "m.safetensors")
      assert.same({{2, 3, 3, 3}, {9, 3}}, {tensors.m.shape, tensors.d.shape})
      assert.same({"f64", numbers:bytes()}, {tensors.d.dtype, tensors.m:bytes()})
    end)
  end)

  it("needs a file of its numbers and axes", function()
    local path = support.temp_dir() .. "/a.npy"
    counting("f32", 6):reshape(2, 3):save(path)
    local found = "it holds f32 with the shape (2, 3), but "
    refuses(found .. "vec2 needs f32 with a shape that ends in (2,)", path, "vec2")
    refuses(found .. "vec3d needs f64 with a shape that ends in (3,)", path, "vec3d")
    refuses(found .. "{z: c64, on: bool} needs a structured array", path, Inner)
    counting("i32", 2):reinterpret("vec2i"):reshape(1, 1, 1, 1, 1, 1):save(path)
    assert.equal(6, #mw.load(path, "vec2i").shape)
  end)

  it("is a picture whose channels are its parts", function()
    local at, numbers = support.temp_dir() .. "/", (counting("f32", 18) / 17):contiguous()
    numbers:reshape(2, 3, 3):save(at .. "numbers.png")
    numbers:reinterpret("vec3"):reshape(2, 3):save(at .. "vectors.png")
    assert.equal(support.read(at .. "numbers.png"), support.read(at .. "vectors.png"))
    support.raises(function() numbers:reinterpret("mat3"):reshape(1, 2):save(at .. "a.png") end,
      "a picture cannot be of mat3; take a number or a vector with :field(name)")
    support.raises(function() numbers:reinterpret("vec3"):reshape(1, 2, 3):save(at .. "a.png") end,
      "a picture needs the shape (height, width), and this is vec3[1][2][3]")
  end)
end)
