-- How the build finds its libraries. Fedora, Arch and the rest are mocks: folders laid out as
-- theirs are, with .pc files in their words, this machine's headers and a tiny library.
local support = require "support"

local LUA_PC = "Name: Lua\nDescription: Lua\nVersion: %s\nCflags: %s\nLibs: %s\n"

-- A folder with a "Lua" that has just what the search asks of it.
local function system(layout)
  support.need_source()
  support.need_program("pkg-config")
  local root = support.temp_dir() .. "/" .. (layout.name or "usr")
  local lib, include = root .. "/" .. layout.lib, root .. "/" .. layout.include
  support.make_folder(lib .. "/pkgconfig")
  support.write(support.make_folder(include) .. "/lua.h", "#define LUA_VERSION_NUM 504\n")
  local source = support.write(root .. "/lua.c",
    "int n; int *lua_resetthread(void) { return &n; } void luaL_openlibs(void) {}\n")
  support.succeeds(support.exec {"sh", "-ec", layout.build, "sh", source, lib})
  local escaped = root:gsub(" ", "\\ ")
  for name, version in pairs(layout.packages or {}) do
    local text = LUA_PC:format(version, "-I@/" .. layout.include, "-L@/" .. layout.lib .. " " ..
      layout.libs)
    support.write(("%s/pkgconfig/%s.pc"):format(lib, name), (text:gsub("@", escaped)))
  end
  return root, lib .. "/pkgconfig"
end

local function shared(name) return ('cc -shared -fPIC "$1" -o "$2/%s"'):format(name) end

local function static(flag)
  return ('cc -c %s "$1" -o "$1.o"; ar rc "$2/liblua.a" "$1.o"'):format(flag)
end

local function environment(given)
  local env = {MAKEFLAGS = false, MAKELEVEL = false, SANITIZE = false, CONDA_PREFIX = false,
    PKG_CONFIG_PATH = false, CC = "cc", PKG_CONFIG = "pkg-config"}
  for name, value in pairs(given) do env[name] = value end
  return {env = env}
end

-- The variables that are found.
local function search(env)
  local build, found = support.temp_dir(), {}
  support.succeeds(support.exec({"sh", "src/tools/libraries.sh", build}, environment(env)))
  for name, value in support.read(build .. "/libraries.mk"):gmatch("([%u_]+) .= ([^\n]*)") do
    found[name] = value
  end
  return found
end

-- A search takes most of a second.
local function it_if_thorough(...)
  if support.thorough then it(...) end
end

describe("the search for libraries", function()
  it("takes Fedora's lua.pc in lib64 before the system's, and does without a static Lua", function()
    local root, folder = system {lib = "lib64", include = "include", packages = {lua = "5.4.8"},
      libs = "-llua -lm -ldl", build = shared "liblua.so"}
    local found = search {PKG_CONFIG_PATH = folder}
    assert.are.equal("-isystem " .. root .. "/include", found.LUA_CFLAGS)
    local lib = root .. "/lib64"
    assert.are.equal(("-L%s -Wl,-rpath,%s -llua -lm -ldl"):format(lib, lib), found.LUA_LIBS)
    assert.is_nil(found.HAS_STATIC_LUA)
  end)

  it_if_thorough("takes Arch's lua54.pc before a later lua.pc, in a sysroot", function()
    local root, folder = system {lib = "lib", include = "include/lua5.4", libs = "-llua5.4 -lm",
      packages = {lua = "5.5.0"}, build = shared "liblua5.4.so"}
    support.write(folder .. "/lua54.pc", LUA_PC:format("5.4.8", "-I/usr/include/lua5.4",
      "-L/usr/lib -llua5.4 -lm"))
    local found = search {PKG_CONFIG_LIBDIR = folder, PKG_CONFIG_SYSROOT_DIR = root:match("(.*)/")}
    assert.are.equal("-isystem " .. root .. "/include/lua5.4", found.LUA_CFLAGS)
    assert.are.equal("-L" .. root .. "/lib -llua5.4 -lm", found.LUA_LIBS)
  end)

  it_if_thorough("takes a conda environment with a space in its name, and no pkg-config", function()
    local root = system {name = "my env", lib = "lib", include = "include",
      build = shared "liblua.so" .. ";" .. static "-fPIE"}
    local found = search {CONDA_PREFIX = root, PKG_CONFIG = "absent"}
    local lib = root:gsub(" ", "\\ ") .. "/lib"
    assert.are.equal("-Wl,-rpath," .. lib, found.RUN_PATHS)
    support.contains(found.LUA_STATIC_LIBS, lib .. "/liblua.a")
  end)

  it_if_thorough("passes over a static Lua without -fPIC, or says to rebuild it", function()
    local root, folder = system {lib = "lib", include = "include", packages = {lua = "5.4.8"},
      libs = "-llua", build = shared "liblua.so" .. ";" .. static "-fno-pic -mcmodel=large"}
    local found = search {PKG_CONFIG_PATH = folder}
    support.contains(found.LUA_LIBS, root)
    assert.is_nil(found.LUA_STATIC_LIBS)
    os.remove(root .. "/lib/liblua.so")
    support.contains(search {PKG_CONFIG_PATH = folder}.MISSING_FOR_REST, "MYCFLAGS=-fPIC")
  end)

  it("obeys the variables, and names the packages of all that is missing at once", function()
    support.need_source()
    local broken = support.temp_file("zip.h", "#error"):match("(.*)/")
    local result = support.exec({"make", "-s", "BUILD=" .. support.temp_dir(), "has-libraries",
      "CPPFLAGS=-I" .. broken, "LUA_LIBS=-labsent"}, environment {})
    assert.are_not.equal(0, result.status)
    assert.matches("^Moonwarp cannot be built without:\n  libzip: libzip%-dev %(Debian%), " ..
      "libzip%-devel %(Fedora%)[^\n]*\n  Lua 5.4: liblua5.4%-dev[^\n]*\ndocs/", result.stderr)
  end)
end)
