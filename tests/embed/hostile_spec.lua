-- Hosts that are as awkward as they can be. hostile.c says how.
local support = require "support"

local LOCALES = support.build .. "/tests/embed/locales"

-- The path of another Lua's library.
local function need_library(name)
  local path = support.lines("cc -print-file-name=" .. name)[1]
  support.skip_unless(path:find("^/"), name .. " is not installed")
  return path
end

local function hostile(kind, way, other_lua)
  local output = support.succeeds(support.exec({support.build .. "/tests/embed/hostile", kind, way,
    "tests/harden/everything.lua", "tests/embed/hostile.lua"}, {env = {
      LOCPATH = LOCALES, HARDEN_FOLDER = support.temp_dir(), MOONWARP_THREADS = "3",
      LD_PRELOAD = other_lua and (support.sanitizer or "") .. " " .. other_lua,
    }}))
  support.contains(output, "a launch\n", "calls that nest through the library\n")
end

support.each_device(function(kind)
  it("a hostile host uses the C API", function()
    hostile(kind, "api")
  end)

  it("a hostile host calls a script in its own Lua, with no globals", function()
    hostile(kind, "lua")
  end)
end)

describe("a host that uses another Lua itself", function()
  local function two_luas(other, ...)
    local program = support.temp_dir() .. "/host"
    support.succeeds(support.exec {"cc", "-Iinclude", "tests/embed/two_luas.c", "-o", program,
      need_library(other), ...})
    local result = support.exec({program}, {env = {LD_PRELOAD = support.sanitizer}})
    assert.equal("Lua 5.4 2\nLua 5.1\n", support.succeeds(result))
    return result.stderr
  end
  local function shared(other)
    return two_luas(other, "-L" .. support.build, "-Wl,-rpath," .. support.build, "-lmoonwarp")
  end

  it("links the shared library beside LuaJIT, and scripts are refused C modules", function()
    support.contains(shared("libluajit-5.1.so.2"), "C modules cannot be loaded")
  end)

  it("links the static library beside LuaJIT", function()
    support.need_source()
    two_luas("libluajit-5.1.so.2", support.build .. "/public/libmoonwarp.a", "-llua5.4", "-lxxhash",
      "-lm", support.sanitized and "-fsanitize=address,undefined" or nil)
  end)

  it("loads LuaJIT after the library", function()
    local program = support.temp_dir() .. "/host"
    support.succeeds(support.exec {"cc", "-Iinclude", "tests/embed/late_lua.c", "-o", program})
    assert.equal("Lua 5.4 3", support.succeeds(support.exec(
      {program, support.build .. "/libmoonwarp.so", need_library "libluajit-5.1.so.2"},
      {env = {LD_PRELOAD = support.sanitizer}})))
  end)

  for _, other in ipairs {"libluajit-5.1.so.2", "liblua5.3.so.0"} do
    it("is hostile too, and has loaded " .. other .. " ahead of ours", function()
      hostile("lua", "api", need_library(other))
    end)
  end
end)

describe("a script", function()
  it("that sets a decimal comma still gets a trace that is JSON", function()
    local trace = support.temp_dir() .. "/trace.json"
    support.succeeds(support.run({"--trace", trace, "-e",
      "assert(os.setlocale('de_DE', 'numeric')) mw.zeros('u8', 1):fill(1)"},
      {env = {LOCPATH = LOCALES}}))
    assert.matches('"ts":%d+%.%d+,"dur":%d+%.%d+,', support.read(trace))
  end)

  it("that clears package.loaded gets the same modules again", function()
    support.succeeds(support.run_script([[
      package.cpath = ...
      local mw, K = require "moonwarp", require "moonwarp.kernels"
      local x, v = mw.buffer("i32", {1, 2}), mw.vec2(1, 2)
      for name in pairs(package.loaded) do
        if name:find("^moonwarp") then package.loaded[name] = nil end
      end
      assert(require "moonwarp.kernels" == K and require "moonwarp" == mw)
      assert(K.sum(x) == 3 and v + mw.vec2(1, 1) == mw.vec2(2, 3))]],
      {args = {support.build .. "/?.so"}, device = "lua"}))
  end)
end)
