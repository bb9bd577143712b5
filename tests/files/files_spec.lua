local mw = require "moonwarp"
local support = require "support"
local raises = support.raises

local function npy(dictionary, data)
  return "\x93NUMPY\1\0" .. string.pack("<s2", dictionary) .. (data or "")
end

local function with_shape(shape, data)
  return npy(("{'descr': '<i2', 'fortran_order': False, 'shape': %s}"):format(shape), data)
end

local function list(folder)
  return support.lines("ls -A " .. support.quote(folder))
end

describe("mw.load", function()
  local path = support.temp_dir() .. "/a.npy"

  local function refuses(bytes, ...)
    support.write(path, bytes)
    raises(function() mw.load(path) end, "files_spec.lua:", "cannot load '" .. path, ...)
  end

  it("takes any order of keys, either quote and Python 2's integers", function()
    support.write(path, npy('{"shape":(2L,),"fortran_order":True,"descr":">i2",}', "\0\1\1\0"))
    assert.same({1, 256}, mw.load(path):totable())
  end)

  it("refuses a file cut at any byte", function()
    local whole = with_shape("(2, 1)", "abcd")
    for length = 1, #whole - 1 do refuses(whole:sub(1, length), "truncated") end
  end)

  it("refuses a header that lies, without making the buffer", function()
    refuses(with_shape("(1000000000000,)", "ab"), "promises 2000000000000 bytes of data, and 2")
    refuses(with_shape("(4294967296, 4294967296)"), "too large")
    refuses(with_shape("(99999999999999999999,)"), "too large")
    refuses("\x93NUMPY\2\0\255\255\255\255{}", "claims a length of 4294967295 bytes")
    refuses("\x93NUMPY\1\0\0\0{}", "claims a length of 0 bytes")
  end)

  it("says what is wrong with a header", function()
    refuses("", "not a .npy file")
    refuses("some text that is long enough", "not a .npy file")
    refuses("\x93NUMPY\4\0\9\0\0\0", "version 4.0 is not supported")
    refuses(with_shape("(-1,)"), "expected the length of an axis")
    refuses(with_shape("(1 2)"), "expected ')'")
    refuses(with_shape("[1]"), "expected a tuple")
    refuses(with_shape("(0,)} x"), "expected only spaces")
    refuses(with_shape("(0,), 'more': 1"), "unknown key 'more'")
    refuses(npy("{'descr': '<i2', 'shape': (0,)}"), "lacks 'fortran_order'")
    refuses(npy("{'fortran_order': 1}"), "expected True or False")
    refuses(npy("{'descr': '<f1'}"), "'<f1' does not say which 8-bit float it is")
    refuses(npy("{'descr"), "expected the end of a string")
  end)

  it("reads raw elements", function()
    support.write(path, string.pack("fff", 1, 2, 3))
    assert.same({1, 2, 3}, mw.load(path, "f32"):totable())
    raises(function() mw.load(path, "f64") end, "12 bytes are not a whole number of f64")
    assert.equal(0, #mw.load(support.write(path, ""), "u8"))
    raises(function() mw.load("/proc/self/status", "u8") end, "its size is not known")
  end)

  it("reads a .npy from a pipe, and notices when that ends early", function()
    local show = {"-e", "print(mw.load('/dev/stdin')[0])"}
    local function piped(bytes)
      return support.exec({"sh", "-c", 'cat | "$0" "$@"', support.moonwarp, table.unpack(show)},
        {stdin = bytes})
    end
    assert.equal("7\n", support.succeeds(piped(with_shape("(1,)", "\7\0"))))
    support.contains(piped(with_shape("(2,)", "\7\0")).stderr, "the file is truncated")
  end)

  it("gives the system's reason", function()
    raises(function() mw.load("/no/such.npy") end, "'/no/such.npy': No such file or directory")
    raises(function() mw.load("/") end, "Is a directory")
    raises(function() mw.load(path .. "\0.txt") end, "a path cannot hold a NUL")
  end)

  it("leaves no file open after an error", function()
    local lfs = require "lfs"
    local function open_files()
      local count = 0
      for _ in lfs.dir("/proc/self/fd") do count = count + 1 end
      return count
    end
    collectgarbage("stop")
    finally(function() collectgarbage("restart") end)
    local before = open_files()
    refuses(with_shape("(9,)"), "truncated")
    assert.equal(before, open_files())
  end)
end)

describe("b:save", function()
  it("writes raw bytes", function()
    local path = support.temp_dir() .. "/a.bin"
    mw.buffer("u8", {{1, 2}, {3, 4}})[1]:save(path)
    assert.equal("\3\4", support.read(path))
  end)

  it("writes every type so that it loads as itself, or refuses it", function()
    local path = support.temp_dir() .. "/a.npy"
    for dtype, facts in pairs(require "moonwarp.dtypes") do
      local function save() mw.zeros(dtype, 3):save(path) end
      if facts.is_float and facts.size == 1 then
        raises(save, "NumPy's files have no type for " .. dtype, ".safetensors")
      else
        save()
        assert.equal(dtype, mw.load(path).dtype)
      end
    end
  end)

  it("refuses what it cannot write", function()
    local buffer, folder = mw.zeros("u8", 1), support.temp_dir()
    raises(function() buffer:save(folder .. "/a.txt") end, "must end in .npy, .png or .bin")
    raises(function() buffer:save(folder .. "/a.npy", {}) end, "only .png takes options")
    raises(function() buffer:save(folder .. "/no/a.npy") end, "cannot save", "No such file")
    buffer:free()
    raises(function() buffer:save(folder .. "/a.npy") end, "freed")
    assert.same({}, list(folder))
  end)

  for _, name in ipairs {"old.npy", "old.png"} do
    it("leaves " .. name .. " whole when the disk fills", function()
      local path = support.temp_file(name, "precious")
      local result = support.exec {"sh", "-c", 'trap "" XFSZ; ulimit -f 8; exec "$0" "$@"',
        support.moonwarp, "--device=lua", "-e", ([[
          local noise = {}
          for i = 1, 40000 do noise[i] = math.random(255) end
          mw.buffer("u8", noise):reshape(200, 200):save(%q)]]):format(path)}
      support.contains(result.stderr, "cannot save", "File too large")
      assert.equal("precious", support.read(path))
      assert.same({name}, list(path:match("^(.*)/")))
    end)
  end

  it("keeps a file's permissions, and a link to it", function()
    local path = support.temp_file("a b\n'é.bin", "old")
    support.succeeds(support.exec {"chmod", "640", path})
    support.succeeds(support.exec {"ln", "-s", path, path .. "-link.bin"})
    mw.from_bytes("u8", "new"):save(path .. "-link.bin")
    assert.equal("new", support.read(path))
    assert.same({"640"}, support.lines("stat -c %a " .. support.quote(path)))
  end)

  it("follows links to a file that is not there yet, and never replaces one", function()
    local folder, new = support.temp_dir() .. "/", mw.from_bytes("u8", "new")
    support.succeeds(support.exec({"sh", "-c", [[mkdir d && ln -s "$PWD/d/b" a.bin && ln -s c d/b &&
      ln -s ring.bin ring.bin && ln -s none/x lost.bin]]}, {cwd = folder}))
    new:save(folder .. "a.bin")
    assert.equal("new", support.read(folder .. "d/c"))
    support.raises(function() new:save(folder .. "ring.bin") end, "levels of symbolic links")
    support.raises(function() new:save(folder .. "lost.bin") end, "No such file")
    assert.equal(4, #support.lines("find " .. folder .. " -type l"))
  end)

  support.each_device(function()
    it("waits for the kernel that fills the buffer", function()
      local path, buffer = support.temp_dir() .. "/a.npy", mw.zeros("i32", 2)
      mw.kernel(function(x) x[1] = 6 end):launch({grid = 1, block = 1}, buffer)
      buffer:save(path)
      local loaded = mw.load(path)
      assert.same({0, 6}, loaded:totable())
      assert.equal(mw.device(), loaded.device)
    end)
  end)
end)
