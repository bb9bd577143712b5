-- What `require "moonwarp"` says in a Lua that cannot use the module.
local support = require "support"

local MODULES = {"moonwarp", "moonwarp.kernels", "moonwarp.mpi"}
local JIT, STOCK = "libluajit-5.1.so.2", "liblua5.4.so.0"

local function try(module, program, ...)
  local code = ("package.cpath = %q print(pcall(require, %q))"):format(
    support.build .. "/?.so", module)
  local argv = program:find("/other_lua") and {program, code, ...} or {program, "-e", code}
  support.skip_unless(not program:find("/") or support.exists(program), "there is no static Lua")
  local result = support.exec(argv, {env = {LD_PRELOAD = support.sanitizer}})
  return support.succeeds(result), result.stderr
end

for program, name in pairs {
  luajit = "LuaJIT", ["lua5.1"] = "Lua 5.1", ["lua5.2"] = "Lua 5.2", ["lua5.3"] = "Lua 5.3",
} do
  it(name .. " is named, and told of the FFI module", function()
    support.need_program(program)
    for _, module in ipairs(MODULES) do
      support.contains(try(module, program), "false\tMoonwarp needs Lua 5.4, but this is " .. name,
        'require "moonwarp_ffi"')
    end
  end)
end

describe("a host with Lua 5.4 compiled in", function()
  local host = support.build .. "/tests/embed/other_lua_"

  it("uses the module if it exports that", function()
    assert.matches("^true\ttable", (try("moonwarp.kernels", host .. "exported")))
  end)

  it("is told how to export it", function()
    for _, module in ipairs(MODULES) do
      local output, errors = try(module, host .. "hidden")
      assert.matches("^false\t", output)
      support.contains(errors, "this program exports no Lua", "-Wl,-E")
    end
  end)

  it("is told which function it lacks", function()
    support.contains(try("moonwarp", host .. "partial"), "false\tmoonwarp.so needs Lua 5.4's lua",
      "which this program does not export")
  end)

  describe("that loads two more", function()
    local function two(...)
      support.need_program("luajit")
      support.skip_unless(not support.sanitized, "a sanitizer refuses RTLD_DEEPBIND")
      return (try("moonwarp", host .. "hidden", ...))
    end

    it("is told of the one that called, though 5.4 has the names", function()
      support.contains(two("+" .. STOCK, JIT), "false\tMoonwarp needs Lua 5.4, but this is LuaJIT")
    end)

    it("is told of the one that has the names, though 5.4 called", function()
      support.contains(two("+" .. JIT, STOCK), "false\t", "the functions of LuaJIT have its names")
    end)

    it("uses the module if 5.4 comes first", function()
      assert.matches("^true\ttable", two("+" .. STOCK, "+" .. JIT, "+" .. STOCK))
    end)
  end)
end)

it("a host that opens the module in mistake for the library is told so", function()
  support.need_program("luajit")
  local result = support.exec({"luajit", "-e", "require 'moonwarp_ffi'.open()"}, {env = {
    LUA_PATH = support.root .. "/scripts/hosts/?.lua", LD_PRELOAD = support.sanitizer,
    MOONWARP_LIBRARY = support.build .. "/moonwarp.so",
  }})
  assert.equal(1, result.status)
  support.contains(result.stderr, "libmoonwarp works beside another Lua")
end)
