-- .npz and .safetensors files: tables of buffers by name.
local mw = require "moonwarp"
local support = require "support"
local python = require "files.python"
local raises = support.raises

local TYPES = {
  i8 = "I8", u8 = "U8", i16 = "I16", u16 = "U16", i32 = "I32", u32 = "U32", i64 = "I64",
  u64 = "U64", f16 = "F16", bf16 = "BF16", f32 = "F32", f64 = "F64", bool = "BOOL", c64 = "C64",
  e4m3 = "F8_E4M3", e5m2 = "F8_E5M2",
}
local ENDINGS = {".npz", ".safetensors"}
local BYTES = ("\1\0\0\1\1\1\0"):rep(7):sub(1, 48)

local function contents(buffers)
  local all = {}
  for name, buffer in pairs(buffers) do all[name] = {buffer.dtype, buffer.shape, buffer:bytes()} end
  return all
end

local function refuses(path, ...)
  raises(function() mw.load(path) end, "archive_spec.lua:", "cannot load '" .. path, ...)
end

local function refuses_every_cut(path)
  local whole = support.read(path)
  for length = 0, #whole - 1 do refuses(support.write(path, whole:sub(1, length)), "truncated") end
end

describe("a .safetensors file", function()
  local path = support.temp_dir() .. "/a.safetensors"

  local function file(header, data)
    return support.write(path, string.pack("<s8", header) .. (data or ""))
  end

  local function entry(name, dtype, shape, from, to)
    return ('"%s":{"dtype":"%s","shape":[%s],"data_offsets":[%s,%s]}'):format(name, dtype, shape,
      from, to)
  end

  local function object(...) return "{" .. table.concat({...}, ",") .. "}" end

  support.each_device(function()
    it("gives every type, at any offset", function()
      for dtype, name in pairs(TYPES) do
        local count = #mw.from_bytes(dtype, BYTES)
        file(object(entry("x", name, "2," .. count // 2, 1, 49), entry("odd", "U8", 1, 0, 1)),
          "\9" .. BYTES)
        assert.same({x = {dtype, {2, count // 2}, BYTES}, odd = {"u8", {1}, "\9"}},
          contents(mw.load(path)))
      end
    end)

    it("gives scalars, empty arrays, six axes and escaped names, and no metadata", function()
      file(object('"__metadata__":{"note":"\\"' .. ("["):rep(40) .. '"}',
        entry("deep", "U8", "1,2,1,1,1,1", 2, 4), entry("\\u00e9.b", "I16", "", 0, 2),
        entry("none", "F32", "3,0", 2, 2)) .. "  \n", "abcd")
      assert.same({
        ["é.b"] = {"i16", {1}, "ab"}, none = {"f32", {3, 0}, ""},
        deep = {"u8", {1, 2, 1, 1, 1, 1}, "cd"},
      }, contents(mw.load(path)))
    end)
  end)

  it("is written with each array aligned, by size of element and then by name", function()
    mw.save(path, {b = mw.from_bytes("u8", "xyz"), a = mw.from_bytes("e4m3", "w"),
      ['"\n'] = mw.from_bytes("f16", "1234"):reshape(1, 2)})
    local header = object(entry('\\"\\n', "F16", "1,2", 0, 4), entry("a", "F8_E4M3", 1, 4, 5),
      entry("b", "U8", 3, 5, 8))
    assert.equal(string.pack("<s8", header .. (" "):rep(-#header % 8)) .. "1234wxyz",
      support.read(path))
  end)

  it("loads under any name, and from a pipe", function()
    local bytes = support.read(file(object(entry("x", "U8", 1, 0, 1)), "\7"))
    assert.equal(7, mw.load(support.temp_file("model.bin", bytes)).x[0])
    assert.equal("7\n", support.succeeds(support.exec({"sh", "-c",
      [[cat | "$0" -e "print(mw.load('/dev/stdin').x[0])"]], support.moonwarp}, {stdin = bytes})))
  end)

  it("may have white space before its header, under any name", function()
    for _, space in ipairs {" ", "\r\n\t", (" "):rep(99)} do
      local bytes = support.read(file(space .. object(entry("x", "U8", 1, 0, 1)), "\7"))
      assert.equal(7, mw.load(support.temp_file("model", bytes)).x[0])
    end
    refuses(file("    []"), "its JSON header is not an object")
  end)

  it("may have a NUL in its metadata, but not in a name or a type", function()
    file(object([["__metadata__":{"a\u0000":"b\u0000c"}]], entry([[\\u0000]], "U8", 1, 0, 1)), "\7")
    assert.same({["\\u0000"] = {"u8", {1}, "\7"}}, contents(mw.load(path)))
    refuses(file(object(entry([[a\u0000b]], "U8", 1, 0, 1)), "\7"), "name must not hold a zero")
    refuses(file(object(entry("a", [[U8\u0000]], 1, 0, 1)), "\7"), "is not supported")
  end)

  it("is refused when cut at any byte", function()
    refuses_every_cut(file(object(entry("x", "U8", 4, 0, 4)), "abcd"))
  end)

  it("is refused when its table lies", function()
    local first = entry("a", "U8", 2, 0, 2)
    for cause, header in pairs {
      ["the data of 'a' and 'b' overlap"] = object(first, entry("b", "U8", 3, 1, 4)),
      ["a hole of 1 bytes before 'b'"] = object(first, entry("b", "U8", 1, 3, 4)),
      ["its last 2 bytes belong to no array"] = object(first),
      ["promises 1000000000000 bytes of data, and 4 follow"] =
        object(entry("a", "U8", 1000000000000, 0, 1000000000000)),
      ["array 'a': its shape and size disagree: f32[2] takes 8 bytes, and its offsets give 4"] =
        object(entry("a", "F32", 2, 0, 4)),
      ["duplicate object key near '\"a\"'"] = object(first, entry("a", "U8", 2, 2, 4)),
      ["the type 'F8_E8M0' is not supported"] = object(entry("a", "F8_E8M0", 4, 0, 4)),
      ["more than 6 axes"] = object(entry("a", "U8", "1,1,1,1,1,1,4", 0, 4)),
      ["too large for any memory"] = object(entry("a", "U8", "4294967296,4294967296", 0, 0)),
      ["a list of lengths as its 'shape'"] = object(entry("a", "U8", "-2,-2", 0, 4)),
      ["lengths as its 'shape'"] = object(entry("a", "U8", "4.5", 0, 4)),
      ["a start and an end as its 'data_offsets'"] = object(entry("a", "U8", 4, 4, 0)),
      ["a string as its 'dtype'"] = '{"a":1}',
      ["its JSON header is not valid, at byte 6"] = '{"a":}',
      ["nests more than 32 deep"] = '{"a":' .. ("["):rep(5000),
    } do
      refuses(file(header, "abcd"), cause)
    end
    refuses(support.write(path, string.pack("<I8", 1 << 60) .. "{}"),
      "claims a length of 1152921504606846976 bytes, and must have from 2 to 16777216")
    refuses(support.write(path, "version https://git-lfs.github.com/spec/v1\n"), "Git LFS pointer")
  end)

  it("is refused when it has too many arrays", function()
    local entries = {}
    for i = 1, 100001 do entries[i] = entry(i, "U8", 0, 0, 0) end
    refuses(file("{" .. table.concat(entries, ",") .. "}"), "more than 100000 arrays")
  end)

  it("is refused at once when its arrays fit in memory only one at a time", function()
    local each = support.read("/proc/meminfo"):match("MemTotal:%s*(%d+)") * 256
    local entries = {}
    for i = 1, 64 do entries[i] = entry(i, "U8", each, (i - 1) * each, i * each) end
    file(object(table.unpack(entries)))
    local grown = support.exec {"truncate", "-s", "+" .. 64 * each, path}
    support.skip_unless(grown.status == 0, "the file system has no room for a sparse file")
    raises(function() mw.load(path) end, "not enough memory on cpu for " .. 64 * each .. " bytes")
    os.remove(path)
  end)
end)

describe("a .npz file", function()
  local folder

  local function made(name)
    folder = folder or python [[
import io, struct, warnings, zipfile
warnings.simplefilter("ignore")
arrays = {
  "arr_0": np.arange(6, dtype="i2").reshape(2, 3), "scalar": np.float64(2), "a/é": np.zeros((0, 2)),
  "fortran": np.asfortranarray(np.arange(24).reshape(2, 3, 4) * (1 + 2j)).astype(">c8"),
  "long": np.arange(300000) % 3 == 0, "longer": np.arange(300000), "zeros": np.zeros(1 << 19)}
np.savez("stored.npz", **arrays)
np.savez_compressed("deflated.npz", **arrays)
for name, a in arrays.items():
  np.save(name.replace("/", "-"), np.ascontiguousarray(a, a.dtype.newbyteorder("=")))
np.savez("none.npz")
np.savez_compressed("small.npz", a=np.arange(3))
np.savez("objects.npz", a=np.zeros(1), b=np.array([None]))

def npy(count, claimed=None):
  out = io.BytesIO()
  header = {"descr": "|u1", "fortran_order": False, "shape": (claimed or count,)}
  np.lib.format.write_array_header_1_0(out, header)
  return out.getvalue() + b"\7" * count

def archive(name, members, method=zipfile.ZIP_DEFLATED, change=lambda z: None):
  with zipfile.ZipFile(name + ".npz", "w", method) as z:
    for member, data in members: z.writestr(member, data)
    change(z)

def claim(size): return lambda z: setattr(z.filelist[0], "file_size", size)

def share(z):
  for key in "header_offset", "file_size", "compress_size", "CRC":
    for info in z.filelist: setattr(info, key, getattr(z.filelist[0], key))

archive("by-hand", [("d/", b""), ("d/a.NPY", npy(1)), ("__MACOSX/d/._a.NPY", b"junk")])
archive("twice", [("a.npy", npy(1)), ("b.npy", npy(1)), ("a.npy", npy(2))])
archive("pickle", [("model/data.pkl", b"\x80\2}q\0X\1\0\0\0aq\1K\1s.")])
archive("shape", [("a.npy", npy(4, 5))])
archive("bomb", [("a.npy", npy(4, 10**12))], change=claim(128 + 10**12))
archive("less", [("a.npy", npy(4, 5000))], change=claim(128 + 5000))
archive("more", [("a.npy", npy(5000, 4))], change=claim(128 + 4))
archive("shared", [(f"{i}.npy", npy(0 if i else 5000)) for i in range(3)], 0, share)
archive("bzip2", [("a.npy", npy(1))], zipfile.ZIP_BZIP2)
archive("locked", [("a.npy", npy(1))], change=lambda z: setattr(z.filelist[0], "flag_bits", 1))
archive("changed", [("a.npy", npy(4))], 0, lambda z: setattr(z.filelist[0], "CRC", 1))
zipfile.ZIP64_LIMIT = zipfile.ZIP_FILECOUNT_LIMIT = 1
np.savez("zip64.npz", **arrays)
assert b"PK\6\6" in open("zip64.npz", "rb").read()[-200:]
]]
    return folder .. name
  end

  support.each_device(function()
    it("gives what NumPy put in it: stored, deflated or as zip64", function()
      local wanted = {}
      for name in ("arr_0 scalar a/é fortran long longer zeros"):gmatch("%S+") do
        wanted[name] = mw.load(made(name:gsub("/", "-") .. ".npy"))
      end
      for _, name in ipairs {"stored.npz", "deflated.npz", "zip64.npz"} do
        assert.same(contents(wanted), contents(mw.load(made(name))))
      end
    end)
  end)

  it("may be empty, or zipped by hand", function()
    assert.same({}, mw.load(made "none.npz"))
    assert.same({["d/a"] = {"u8", {1}, "\7"}}, contents(mw.load(made "by-hand.npz")))
  end)

  it("is written so that NumPy reads it", function()
    mw.save(made "ours.npz", mw.load(made "deflated.npz"))
    mw.save(made "our-none.npz", {})
    python([[
import zipfile
ours, theirs = np.load("ours.npz"), np.load("stored.npz")
assert ours.files == sorted(theirs.files) and ours.zip.testzip() is None
for name in ours.files: assert np.array_equal(ours[name], np.atleast_1d(theirs[name]))
for info in ours.zip.infolist():
  assert info.date_time == (1980, 1, 1, 0, 0, 0) and info.compress_type == zipfile.ZIP_STORED
assert np.load("our-none.npz").files == [] ]], folder)
  end)

  it("is refused when cut at any byte", function() refuses_every_cut(made "small.npz") end)

  it("is refused when it lies, or holds something else", function()
    for name, cause in pairs {
      objects = "array 'b': the NumPy type '|O' is not supported", twice = "a duplicate name, 'a'",
      pickle = "array 'model/data.pkl': it is not a .npy file",
      shape = "its shape and size disagree: its header promises 133 bytes",
      bomb = "claims to unpack 1000000000128 bytes from", less = "array 'a': the file is truncated",
      more = "unpacks to more than the size it claims", shared = "overlaps another's",
      bzip2 = "zip method 12", locked = "it is encrypted", changed = "its checksum is wrong",
    } do
      refuses(made(name .. ".npz"), cause)
    end
  end)
end)

describe("mw.save", function()
  support.each_device(function()
    it("writes what mw.load gives back, after the kernels that fill it", function()
      for _, ending in ipairs(ENDINGS) do
        local path = support.temp_dir() .. "/a" .. ending:upper()
        local buffers = {none = mw.zeros("f32", 0, 2), [""] = mw.zeros("i32", 2)}
        for dtype in pairs(TYPES) do buffers[dtype] = mw.from_bytes(dtype, BYTES):reshape(2, -1) end
        if ending == ".npz" then
          buffers.e4m3, buffers.e5m2, buffers.c128 = nil, nil, mw.from_bytes("c128", BYTES)
        end
        mw.kernel(function(x) x[1] = 6 end):launch({grid = 1, block = 1}, buffers[""])
        mw.save(path, buffers)
        assert.same(contents(buffers), contents(mw.load(path)))
        assert.same({0, 6}, mw.load(path)[""]:totable())
      end
    end)

    it("writes views with gaps, as b:save does", function()
      local turned, folder = mw.buffer("i32", {{1, 2, 3}, {4, 5, 6}}):t(), support.temp_dir()
      local wanted = {{1, 4}, {2, 5}, {3, 6}}
      for _, ending in ipairs(ENDINGS) do
        mw.save(folder .. "/a" .. ending, {t = turned})
        assert.same(wanted, mw.load(folder .. "/a" .. ending).t:totable())
      end
      turned:save(folder .. "/a.npy")
      assert.same(wanted, mw.load(folder .. "/a.npy"):totable())
    end)

    it("cannot be recorded in a plan, and nor can a load", function()
      for _, ending in ipairs(ENDINGS) do
        local path, buffers = support.temp_dir() .. "/a" .. ending, {x = mw.zeros("u8", 1)}
        mw.save(path, buffers)
        raises(function() mw.plan(function() mw.save(path, buffers) end) end, "plan is being rec")
        raises(function() mw.plan(function() mw.load(path) end) end, "plan is being recorded")
      end
    end)
  end)

  for _, ending in ipairs(ENDINGS) do
    it("refuses what " .. ending .. " cannot hold, and leaves the old file", function()
      local path, x = support.temp_file("old" .. ending, "precious"), mw.zeros("u8", 1)
      local freed = mw.zeros("u8", 1)
      freed:free()
      local cases = {
        ["a table of buffers by name, got a buffer"] = x, ["name, got 1"] = {x},
        ["only buffers, and 'b' is a table"] = {a = x, b = {}}, ["freed"] = {a = freed},
        ["zero byte"] = {["a\0"] = x}, ["its name is not UTF-8"] = {a = x, ["z\xff"] = x},
        ["has __pairs"] = setmetatable({}, {__pairs = pairs}),
      }
      if ending == ".npz" then
        cases["array 'q': NumPy's files have no type for e5m2"] = {q = mw.zeros("e5m2", 1)}
        cases["more than 65531 bytes"] = {[("n"):rep(65532)] = x}
      else
        cases["array 'z': .safetensors has no type for c128"] = {z = mw.zeros("c128", 1)}
        cases["keeps that name for itself"] = {__metadata__ = x}
      end
      for cause, buffers in pairs(cases) do
        raises(function() mw.save(path, buffers) end, "archive_spec.lua:", cause)
      end
      local full = support.exec {"sh", "-c", 'trap "" XFSZ; ulimit -f 8; exec "$0" "$@"',
        support.moonwarp, "-e", ("mw.save(%q, {a = mw.zeros('u8', 99999)})"):format(path)}
      support.contains(full.stderr, "cannot save", "File too large")
      assert.equal("precious", support.read(path))
      assert.same({"old" .. ending}, support.lines("ls -A " .. path:match("^(.*)/")))
    end)
  end

  it("loses no array whose name is like an archiver's own", function()
    local buffers = {}
    for name in ("__MACOSX/a __MACOSX/._a __MACOSX/ d/ / a a.npy .DS_Store ../a"):gmatch("%S+") do
      buffers[name] = mw.from_bytes("u8", name)
    end
    for _, ending in ipairs(ENDINGS) do
      local path = support.temp_dir() .. "/a" .. ending
      mw.save(path, buffers)
      assert.same(contents(buffers), contents(mw.load(path)))
    end
  end)

  it("and b:save each point to the other", function()
    local x = mw.zeros("u8", 1)
    raises(function() mw.save("a.npy", {x = x}) end, "must end in .npz or .safetensors", "b:save")
    raises(function() x:save("a.npz") end, "use mw.save(path, {name = b})")
  end)
end)

it("a library that will not load is an error that names its package", function()
  local has_rpath = support.exec({"readelf", "-d", support.moonwarp}).stdout:find "%(RPATH%)"
  support.skip_unless(not has_rpath, "LD_LIBRARY_PATH cannot hide a library in this build's RPATH")
  local folder = support.temp_dir() .. "/"
  for name in ("png16.so.16 jpeg.so.62 jpeg.so.8 zip.so.4 zip.so.5 jansson.so.4"):gmatch("%S+") do
    support.write(folder .. "lib" .. name, "")
  end
  for package, bytes in pairs {
    ["libpng16-16"] = "\x89PNG", libjpeg = "\xff\xd8\xff", libzip4 = "PK\3\4",
    libjansson4 = string.pack("<s8", "{}"),
  } do
    local result = support.run({"-e", ("mw.load(%q)"):format(support.write(folder .. "a", bytes))},
      {env = {LD_LIBRARY_PATH = folder .. ":" .. (os.getenv("LD_LIBRARY_PATH") or folder)}})
    support.contains(result.stderr, "install the package " .. package)
  end
end)
