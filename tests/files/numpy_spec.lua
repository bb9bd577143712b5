-- .npy files, with NumPy itself on the other side.
local mw = require "moonwarp"
local support = require "support"
local numpy = require "files.python"

local TYPES = {
  i8 = "i1", u8 = "u1", i16 = "i2", u16 = "u2", i32 = "i4", u32 = "u4", i64 = "i8", u64 = "u8",
  f16 = "f2", f32 = "f4", f64 = "f8", bool = "b1", c64 = "c8", c128 = "c16",
}
local SHAPES = {{5}, {0}, {3, 4}, {2, 0, 3}, {2, 3, 1, 2, 4, 3}}

-- Writes each type and shape as NumPy does by default, and in every other form that it has.
local WRITE_ALL = [[
for t in "i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 b1 c8 c16".split():
  for n, shape in enumerate([(5,), (0,), (3, 4), (2, 0, 3), (2, 3, 1, 2, 4, 3)], 1):
    a = np.arange(np.prod(shape)).reshape(shape) * 259 - 100
    a = (a % 3 if t == "b1" else a * (1 + 0.5j) if t[0] == "c" else a).astype(t)
    np.save(f"{t}-{n}.npy", a)
    a.tofile(f"{t}-{n}.bin")
    for version in 1, 2, 3:
      for order in "<>":
        for layout in "CF":
          with open(f"{t}-{n}-{version}{order}{layout}.npy", "wb") as f:
            np.lib.format.write_array(f, a.astype(order + t, order=layout), (version, 0))
]]

describe("beside NumPy", function()
  local folder

  local function each_case(check)
    folder = folder or numpy(WRITE_ALL)
    for dtype, code in pairs(TYPES) do
      for n, shape in ipairs(SHAPES) do check(("%s%s-%d"):format(folder, code, n), dtype, shape) end
    end
  end

  support.each_device({"cpu", "cuda"}, function()
    it("mw.load reads every type, version, byte order and layout", function()
      each_case(function(stem, dtype, shape)
        for form in ("1<C 1<F 1>C 1>F 2<C 2<F 2>C 2>F 3<C 3<F 3>C 3>F"):gmatch("%S+") do
          local buffer = mw.load(stem .. "-" .. form .. ".npy")
          assert.same({dtype, shape, support.read(stem .. ".bin")},
            {buffer.dtype, buffer.shape, buffer:bytes()}, stem .. form)
        end
      end)
    end)

    it("b:save writes the very bytes that NumPy does", function()
      each_case(function(stem, dtype, shape)
        mw.load(stem .. ".bin", dtype):reshape(table.unpack(shape)):save(stem .. "-ours.npy")
        assert.equal(support.read(stem .. ".npy"), support.read(stem .. "-ours.npy"))
      end)
    end)
  end)

  it("a swapped column-major array of several MiB goes there and back", function()
    local make = "a = np.arange(701 * 503 * 3).reshape(701, 503, 3) / 7\n"
    local at = numpy(make .. "np.save('a.npy', a.astype('>f8', order='F'))")
    mw.load(at .. "a.npy"):slice(1, 699):save(at .. "b.npy")
    numpy(make .. "assert np.array_equal(np.load('b.npy'), a[1:700])", at)
  end)

  it("bf16 is two opaque bytes, and a scalar is one element", function()
    local at = support.temp_dir() .. "/"
    mw.buffer("bf16", {1, -2.5}):save(at .. "a.npy")
    numpy([[
a = np.load("a.npy")
assert (a.view("<u2").astype("<u4") << 16).view("<f4").tolist() == [1, -2.5]
np.save("b.npy", a[::-1])
np.save("c.npy", np.float32(3))]], at)
    assert.same({-2.5, 1}, mw.load(at .. "b.npy"):totable())
    assert.same({3}, mw.load(at .. "c.npy"):totable())
  end)

  it("what has no buffer type is refused by name", function()
    local at = numpy([[
for name, t in dict(eight="V1", wide="c32", text="U2", object=object).items():
  np.save(name, np.zeros(2, t))
np.save("deep", np.zeros((1,) * 7))]])
    for name, cause in pairs {
      ["eight.npy"] = "'|V1' does not say which 8-bit float it is; use .safetensors",
      ["wide.npy"] = "the NumPy type '<c32' is not supported",
      ["text.npy"] = "'<U2'", ["object.npy"] = "'|O'",
      ["deep.npy"] = "more than 6 axes",
    } do
      support.raises(function() mw.load(at .. name) end, "cannot load '" .. at .. name, cause)
    end
  end)
end)
