local support = require "support"
local run, succeeds, contains = support.run, support.succeeds, support.contains

local function fails(result, ...)
  assert.equal(1, result.status, result.output)
  contains(result.stderr, ...)
end

describe("the command's options", function()
  it("runs statements in order, with mw", function()
    assert.equal("1\tgrid(2, 1, 1)\n", succeeds(run {"-e", "x = 1", "-eprint(x, mw.grid(2))"}))
  end)

  it("offers help to a statement, even where unknown globals are errors", function()
    local strict = {env = {LUA_INIT = "setmetatable(_G, {__index = error, __newindex = error})"}}
    contains(succeeds(run({"-e", "help(mw.sqrt)"}, strict)), "sqrtf")
  end)

  it("gives a script its arguments as lua does", function()
    local path = support.temp_file("args.lua", "print(#arg, arg[-1], arg[-2], arg[0], mw, ...)")
    assert.equal(("2\t--\t-W\t%s\tnil\t-v\tb c\n"):format(path),
      succeeds(run {"-W", "--", path, "-v", "b c"}))
  end)

  it("requires modules into globals", function()
    local folder = support.temp_file("seven.lua", "return 7"):match("^(.*)/")
    assert.equal("7\t7\n", succeeds(run({"-l", "seven", "-ln=seven", "-e", "print(seven, n)"},
      {env = {LUA_PATH = folder .. "/?.lua"}})))
    fails(run {"-l", "absent"}, "module 'absent' not found")
  end)

  it("runs standard input as a script", function()
    assert.equal("a\n", succeeds(run({"-", "a"}, {stdin = "print(\n...)"})))
    fails(run({"-"}, {stdin = "\nerror('no')\nprint(1)"}), "stdin:2: no")
  end)

  it("prints the version and the usage", function()
    assert.matches("^Moonwarp %d+%.%d+%.%d+ %(Lua 5%.4%.%d+%)\n$", succeeds(run {"-v"}))
    contains(succeeds(run {"--help"}), "usage: moonwarp", "--device NAME")
  end)

  it("runs LUA_INIT unless told not to", function()
    local from_file = {env = {LUA_INIT = "@" .. support.temp_file("init.lua", "x = 2")}}
    assert.equal("1\n", succeeds(run({"-e", "print(x)"}, {env = {LUA_INIT = "x = 1"}})))
    assert.equal("2\n", succeeds(run({"-e", "print(x)"}, from_file)))
    assert.equal("nil\n", succeeds(run({"-E", "-e", "print(x)"}, from_file)))
  end)

  it("turns warnings on", function()
    assert.equal("Lua warning: b\n", run {"-e", "warn('a')", "-W", "-e", "warn('b')"}.stderr)
  end)

  it("goes to the prompt after a script", function()
    contains(succeeds(support.run_script("x = 20", {flags = {"-i"}, stdin = "x + 1\n"})), "> 21\n")
  end)

  it("refuses a bad option by name", function()
    fails(run {"--chek"}, "option '--chek' is unknown", "usage:")
    fails(run {"-ix"}, "option '-ix' is unknown")
    fails(run {"-e"}, "option '-e' needs a value")
    fails(run {"--device", "--info"}, "option '--device' needs a value")
    fails(run {"--info=1"}, "option '--info' takes no value")
    fails(run {"--check", "--device", "cpu"}, "option '--check' runs on sim")
  end)

  it("prefers --device to MOONWARP_DEVICE, and never swaps it for another", function()
    local show = "print(mw.device().name)"
    assert.equal("lua\n", succeeds(run({"--device", "lua", "-e", show},
      {env = {MOONWARP_DEVICE = "nonsense"}})))
    fails(run {"--device=tpu", "-e", show}, "tpu")
    local result = run({"--device=cuda", "-e", show}, {env = {MOONWARP_DRIVER = "/no/driver.so"}})
    fails(result, "/no/driver.so")
    assert.equal("", result.stdout)
  end)
end)

describe("a script", function()
  it("fails with its line and a traceback", function()
    fails(support.run_script("\nerror('bad')"), "script.lua:2: bad", "stack traceback:")
    fails(support.run_script("x = = 1"), "script.lua:1: unexpected symbol")
    fails(support.run_script("error({})"), "(error object is a table value)")
    fails(support.run_script("error(setmetatable({}, {__tostring = function() return 'own' end}))"),
      "moonwarp: own")
    fails(run {"/no/such.lua"}, "cannot open /no/such.lua")
  end)

  it("chooses its exit status", function()
    assert.equal(3, run {"-e", "os.exit(3)"}.status)
  end)

  support.each_device(function(device)
    local FAULTY = table.concat({
      "\u{FEFF}#!/usr/bin/env moonwarp", "local mw = require 'moonwarp'",
      "local k = mw.kernel(function(x, i)", "  x[i] = 5", "end)", "local x = mw.zeros('i32', 1)",
      "k:launch({grid = 1, block = 1}, x, 0)", "print(x[0])",
      "k:launch({grid = 1, block = 1}, x, 1)", "",
    }, "\r\n")

    it("runs with CRLF, a BOM, #! and any path, and a last fault is not lost", function()
      local name = "é \"$(x)\" '%s\\ */\n??.lua"
      local result = run {"--device", device, support.temp_file(name:gsub("/", ""), FAULTY)}
      assert.equal("5\n", result.stdout)
      fails(result, name:gsub("/", "") .. ":4: index 1 out of bounds")
    end)
  end)

  it("loads no library that it does not need", function()
    local maps = succeeds(support.run_script([[
      local mw = require "moonwarp"
      mw.kernel(function(x) x[0] = 1 end):launch({cover = 1}, mw.zeros("f32", 1))
      io.write(io.open("/proc/self/maps"):read("a"))
      -- NVRTC would be in another process, at the far end of a socket.
      io.write(io.popen("ls -l /proc/$PPID/fd | grep -v ' [012] ->'"):read("a"))
      for name in pairs(package.loaded) do print("module " .. name) end]]))
    local found = support.read(support.build .. "/libraries.mk") or ""
    local has_static_libedit = not found:find(" %-ledit\n")
    for _, name in ipairs {
      "socket:", "libpng", "libjpeg", "libzip", "libjansson", "module moonwarp.",
      has_static_libedit and "libedit" or nil,
    } do
      assert.is_nil(maps:find(name, 1, true), name)
    end
  end)

  it("has K in -e and at the prompt, but loads it for no other script", function()
    local same = "print(K == require 'moonwarp.kernels')"
    assert.equal("true\n", succeeds(run {"-e", same}))
    assert.equal("true\n", succeeds(support.run({}, {stdin = same})))
    assert.equal("nil\n", succeeds(run {"-e", "print(package.loaded['moonwarp.kernels'])"}))
    assert.equal("nil\n", succeeds(support.run_script "print(K)"))
    support.contains(succeeds(support.run({"-i", support.temp_file("a.lua", "K = 273")},
      {stdin = "K"})), "273")
  end)

  it("runs the same under a stock lua5.4", function()
    support.skip_unless(not support.sanitized, "lua5.4 is not built with the sanitizer")
    assert.equal("i32[2] on cpu: {0, 3}\n", succeeds(support.exec({"lua5.4", "-e", [[
      assert(require("moonwarp.kernels").sum)
      local mw = require "moonwarp"
      local x = mw.zeros("i32", 2)
      mw.kernel(function(y) y[1] = 3 end):launch({cover = 1}, x)
      print(x)]]}, {env = {LUA_CPATH = support.build .. "/?.so"}})))
  end)
end)
