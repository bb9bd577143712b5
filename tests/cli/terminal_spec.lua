local support = require "support"
local Terminal = require "cli.terminal"

local UP, LEFT, TAB, DELETE = "\27[A", "\27[D", "\t", "\27[3~"
local CTRL_A, CTRL_C, CTRL_D, CTRL_LEFT = "\1", "\3", "\4", "\27[1;5D"

describe("the prompt on a terminal", function()
  it("prints expressions, and leaves on Ctrl-D with status 0 whatever went wrong", function()
    local terminal <close> = Terminal.prompt()
    assert.equal("42", terminal:enter("6 * 7"))
    assert.equal("stdin:1: oops", terminal:enter("error('oops')"))
    terminal:type(CTRL_D)
    assert.equal(0, (terminal:finish()))
  end)

  it("edits a line", function()
    local terminal <close> = Terminal.prompt()
    assert.equal("1123", terminal:enter("13" .. LEFT .. "2" .. CTRL_A .. "1"))
    assert.equal("13", terminal:enter("123" .. LEFT .. LEFT .. DELETE))
    assert.equal("133", terminal:enter("11 + 22" .. CTRL_LEFT .. "1"))
  end)

  it("takes text past ASCII in the C locale", function()
    local terminal <close> = Terminal.prompt({}, {LC_ALL = "C"})
    assert.equal("2", terminal:enter("#'é'"))
  end)

  it("continues an unfinished entry, and drops one on Ctrl-C", function()
    local terminal <close> = Terminal.prompt()
    terminal:enter("local function twice(x)", ">> ")
    terminal:enter("return 2 * x end")
    terminal:enter("if true then", ">> ")
    terminal:type("print(")
    terminal:expect("print(")
    terminal:pause(300)
    terminal:type(CTRL_C)
    terminal:expect("\n> ")
    assert.equal("8", terminal:enter("twice(4)"))
  end)

  it("runs a pasted script", function()
    local terminal <close> = Terminal.prompt()
    terminal:paste(table.concat({
      "#!/usr/bin/env moonwarp", 'local mw = require "moonwarp"', "",
      "local\tk = mw.kernel(function(x)", "\tx[mw.global_x()] = 21", "end)",
      'local x <close> = mw.zeros("i32", 2)',
      "k:launch({grid = 1, block = 2}, x)", "print('sum', x[0] + x[1])", "",
    }, "\r"))
    assert.is_nil(terminal:expect("sum\t42\n> "):find("stdin:"))
    assert.equal("i32", terminal:enter("x.dt" .. TAB))
  end)

  it("says how to leave", function()
    local terminal <close> = Terminal.prompt()
    support.contains(terminal:enter("exit"), "Ctrl-D")
    support.contains(terminal:enter("quit()"), "Ctrl-D")
    terminal:enter("local exit = 3")
    assert.equal("3", terminal:enter("exit"))
  end)

  it("keeps history between sessions, for the user alone", function()
    local path = support.temp_dir() .. "/history"
    local first <close> = Terminal.prompt({}, {MOONWARP_HISTORY = path})
    first:enter("11 * 11")
    assert.equal("121", first:enter(UP))
    local second <close> = Terminal.prompt({}, {MOONWARP_HISTORY = path})
    assert.equal("121", second:enter(UP))
    assert.same({"600"}, support.lines("stat -c %a " .. support.quote(path)))
  end)

  it("works where history cannot be saved", function()
    local terminal <close> = Terminal.prompt({}, {MOONWARP_HISTORY = "/no/such/folder/history"})
    terminal:enter("5 + 5")
    assert.equal("10", terminal:enter(UP))
  end)

  it("completes names, fields and methods", function()
    local terminal <close> = Terminal.prompt()
    terminal:enter("local numbers = mw.zer" .. TAB .. "('i32', 2)")
    assert.equal("i32", terminal:enter("numb" .. TAB .. ".dt" .. TAB))
    assert.equal("{0, 0}", terminal:enter("numbers:tot" .. TAB .. "()"))
    assert.equal("cpu", terminal:enter("numbers.device.ki" .. TAB))
    terminal:type("mw.warp_shfl" .. TAB)
    support.contains(terminal:expect("> mw.warp_shfl"), "warp_shfl_down", "warp_shfl_xor")
  end)

  it("completes K before anything has run, and plots in colour", function()
    local terminal <close> = Terminal.prompt()
    support.contains(terminal:enter("K.softm" .. TAB), "function K.softmax(")
    terminal:enter("b = mw.buffer('i32', {1, 2})")
    assert.equal("{4}", terminal:enter("b.stri" .. TAB))
    support.contains(terminal:enter("b:plo" .. TAB .. "()"), "└──")
  end)

  it("shows a picture in colour, at the terminal's width", function()
    local terminal <close> = Terminal.prompt()
    local row = terminal:enter("mw.zeros('u8', 2, 400):fill(9):show()")
    assert.equal(("\27[38;2;9;9;9;48;2;9;9;9m▀"):rep(100) .. "\27[0m", row)
  end)
end)

describe("Ctrl-C", function()
  local function run_and_stop(terminal, statement)
    terminal:type("print('go' .. 'ing') " .. statement .. "\r")
    terminal:expect("going")
    terminal:pause(300)
    terminal:type(CTRL_C)
    return terminal:expect("\n> ")
  end

  it("stops a loop, in a coroutine too, as often as asked", function()
    local terminal <close> = Terminal.prompt()
    for _ = 1, 2 do
      support.contains(run_and_stop(terminal, "while true do end"), "stdin:1: interrupted")
      support.contains(run_and_stop(terminal, "coroutine.wrap(function() while true do end end)()"),
        "interrupted")
    end
  end)

  it("stops a read, naming no line of the command's own", function()
    local terminal <close> = Terminal.prompt()
    assert.is_nil(run_and_stop(terminal, "return io.read()"):find("moonwarp/"))
  end)

  it("stops the recording of a plan, and a C compiler", function()
    local slow = support.temp_file("cc", "#!/bin/sh\nsleep 30\n")
    support.succeeds(support.exec {"chmod", "+x", slow})
    local terminal <close> = Terminal.prompt({}, {MOONWARP_CC = slow})
    terminal:enter("x = mw.buffer('i32', {7})")
    support.contains(run_and_stop(terminal, "mw.plan(function() x:fill(1) while x do end end)"),
      "interrupted")
    support.contains(run_and_stop(terminal, "mw.kernel(function() end):launch {cover = 1}"),
      "interrupted")
    assert.equal("7", terminal:enter("x[0]"))
  end)

  it("ends a script with status 130", function()
    local terminal <close> = Terminal.open {"-e", "print('going') while true do end"}
    terminal:expect("going")
    terminal:type(CTRL_C)
    local status, output = terminal:finish()
    assert.equal(130, status)
    support.contains(output, "interrupted")
  end)

  it("ends a loop that swallows errors at the third press", function()
    local terminal <close> = Terminal.open {"-e",
      "while true do pcall(function() print('going') while true do end end) end"}
    for _ = 1, 3 do
      terminal:expect("going")
      terminal:type(CTRL_C)
    end
    assert.equal(130, (terminal:finish()))
  end)

  support.each_device({"cpu", "sim", "lua"}, function(device)
    for name, body in pairs {
      ["that only computes"] = "local s = 0 while s ~= n do s = s * 6 + 2 end x[1] = s",
      ["with barriers"] = "local s = 0 while s ~= n do s = s + 2 mw.sync_threads() end",
      ["with a long count"] = "local s = 1 for i = 0, n << 62 do s = s * s + i end x[1] = s",
    } do
      it("stops an endless kernel " .. name .. ", and keeps the buffers", function()
        local terminal <close> = Terminal.prompt {"--device", device}
        terminal:enter("local x = mw.buffer('i32', {7, 8})")
        terminal:enter("local k = mw.kernel(function(x, n) " .. body .. " end)")
        local launch = "k:launch({grid = 4, block = 32}, mw.zeros('i32', 2), %d)"
        assert.equal("", terminal:enter(launch:format(0)))
        support.contains(run_and_stop(terminal, launch:format(1)), "interrupted")
        assert.equal("", terminal:enter(launch:format(0)))
        assert.equal("{7, 8}", terminal:enter("x:totable()"))
      end)
    end
  end)
end)
