local support = require "support"

local function piped(text, ...)
  return support.run({...}, {stdin = text})
end

local function prints(text, expected)
  assert.equal(expected, support.succeeds(piped(text)))
end

describe("piped input", function()
  it("prints expressions, with no prompts", function()
    prints("1 + 1\nx = 3\nx, nil, 'a'\n=x\nprint('b')", "2\n3\tnil\ta\n3\nb\n")
  end)

  it("joins the lines of an entry", function()
    prints("1 +\n2\nfor i = 1, 2 do\nprint(i)\nend\n#[[a\nb]]\n--[[\nx\n]]\n", "3\n1\n2\n3\n")
  end)

  it("takes CRLF, a BOM and #!", function()
    prints("\u{FEFF}#!/bin/moonwarp\r\n1\r\n", "1\n")
  end)

  it("goes on after an error, gives its line in the input, and then fails", function()
    local result = piped("x = 1\n\nerror('a')\nx = = 2\nx\nif x then\n")
    assert.equal(1, result.status)
    assert.equal("1\n", result.stdout)
    support.contains(result.stderr, "stdin:3: a\nstdin:4: unexpected symbol", "'end' expected")
  end)

  it("shows the user's own frames in a traceback", function()
    assert.equal("stdin:1: a\nstack traceback:\n\tstdin:1: in function 'f'\n" ..
      "\tstdin:2: in main chunk\n", piped("function f() error('a') end\nx = f()").stderr)
  end)

  it("survives a value that cannot be printed", function()
    local result = piped("setmetatable({}, {__tostring = function() error('no') end})\n2")
    assert.equal("2\n", result.stdout)
    support.contains(result.stderr, "stdin:1: no")
  end)

  it("shows how the library's functions are called", function()
    prints("help\nmw.zeros('u8', 1).dim",
      "function mw.help([topic])\nfunction Buffer:dim(axis) -> integer\n")
    assert.matches("^function: ", piped("print").stdout)
  end)

  it("ends at Ctrl-C", function()
    local result = piped("io.popen('kill -INT $PPID') while true do end\nprint(1)")
    assert.same({130, ""}, {result.status, result.stdout})
  end)

  it("uses _PROMPT with -i", function()
    support.contains(support.succeeds(piped("_PROMPT = 'mw: '\n1", "-i")), "> mw: 1\n")
  end)

  support.each_device(function(device)
    it("reports a fault at its own entry, and keeps the buffers", function()
      local result = piped([[
        local x = mw.buffer("i32", {1, 2})
        local k = mw.kernel(function(y, i)
          y[i] = 9
        end)
        k:launch({grid = 1, block = 1}, x, 2)
        k:launch({grid = 1, block = 1}, x, 1)
        x:totable()]], "--device", device)
      assert.equal("{1, 9}\n", result.stdout)
      assert.matches("^stdin:3: index 2 out of bounds for 'y' of length 2[^\n]*\n$", result.stderr)
    end)
  end)
end)

describe("a fault that destroys a CUDA context", function()
  local CRASH = [[
    mw.module("__global__ void crash() { __trap(); }"):kernel("crash"):launch {cover = 1}
    mw.zeros("i32", 1)
    mw.device("cuda:0"):reset()
  ]]

  -- How many offers of a reset two crashes bring, and what a new buffer then prints.
  local function crash_twice(env)
    local result = support.run({"--device=cuda"},
      {stdin = CRASH .. CRASH .. "mw.buffer('i32', {4})", env = env})
    local OFFER = 'Run mw.device%("cuda:0"%):reset%(%)[^\n]* may refuse'
    return select(2, result.stderr:gsub(OFFER, "")), result.stdout, result.stderr
  end

  it("is followed by one offer of a reset, where the driver grants that", function()
    support.need_standin()
    local offers, printed, errors = crash_twice {MOONWARP_DRIVER = support.standin}
    assert.same({2, "i32[1] on cuda:0: {4}\n"}, {offers, printed}, errors)
  end)

  it("is known from the device, and not from an error's words", function()
    support.need_standin()
    local function offers(input)
      local result = support.run({"--device=cuda"},
        {stdin = input, env = {MOONWARP_DRIVER = support.standin}})
      return select(2, result.stderr:gsub(":reset%(%) to ask", ""))
    end
    assert.same(0, offers "mw.zeros('i32', 1) error('the game is lost')")
    assert.same(1, offers("pcall(function() " .. CRASH:gsub("mw.device[^\n]*", "mw.sync()") ..
      " end) error('other words')"))
  end)

  it("is followed by advice to restart, where the driver refuses", function()
    support.need_standin()
    local offers, printed, errors =
      crash_twice {MOONWARP_DRIVER = support.standin, STANDIN_RECOVERS = "0"}
    assert.same({1, ""}, {offers, printed}, errors)
    support.contains(errors, "restart the process")
  end)

  -- NVIDIA promises neither.
  support.each_device({"cuda"}, function()
    it("ends in one of those two ways", function()
      local offers, printed, errors = crash_twice()
      assert.is_true(offers >= 1, errors)
      assert.is_true(printed == "i32[1] on cuda:0: {4}\n"
        or printed == "" and errors:find("restart the process") ~= nil, printed .. errors)
    end)
  end)
end)

describe("a top-level local", function()
  it("lasts, without becoming a global", function()
    prints("local a, b = 1, 2\na + b\n_G.a", "3\nnil\n")
  end)

  it("is one variable for closures and later entries", function()
    prints("local n = 0 function up() n = n + 1 end\nup()\nn = n * 10\nup()\nn", "11\n")
  end)

  it("is shadowed, not changed, by another of its name", function()
    prints("local a = 1\nlocal function old() return a end\nlocal a = a + 1\na, old()", "2\t1\n")
  end)

  it("hides a global even while nil", function()
    prints("a = 1\nlocal a\na", "nil\n")
  end)

  it("may be constant, recursive, or followed by a comment", function()
    prints("local a <const> = 4 -- four\n" ..
      "local function f(n) return n < 2 and 1 or n * f(n - 1) end\nf(a)", "24\n")
  end)

  it("is closed at the end of the input, if it is <close>", function()
    prints([[
      local function noisy(n) return setmetatable({n}, {__close = function() print(n) end}) end
      local a <close> = noisy "a" -- local z <close>
      local b, c < close > = "local b <close>", noisy "c" do local d <close> = noisy "d" end
      local none <close> = nil
      a[1] .. c[1], b]], "d\nac\tlocal b <close>\nc\na\n")
    support.contains(piped("local n <close> = 1").stderr, "variable 'n' got a non-closable value")
  end)

  it("does not leak out of a block or a string", function()
    prints("do local a = 1 end\nfor i = 1, 1 do local b = i end\ns = 'local c = 1'\na, b, c",
      "nil\tnil\tnil\n")
  end)

  it("is one of any number", function()
    local lines = {}
    for i = 1, 300 do lines[i] = ("local v%d = %d"):format(i, i) end
    prints(table.concat(lines, "\n") .. "\nv1 + v300", "301\n")
  end)

  it("is captured by a kernel, which sees it change", function()
    prints([[
      local n, x = 1, mw.zeros("i32", 1)
      local k = mw.kernel(function() x[0] = n end)
      k:launch({cover = 1})
      x[0]
      n = 5
      k:launch({cover = 1})
      x[0] ]], "1\n5\n")
  end)
end)

describe("completion", function()
  require "moonwarp"
  local word = require("moonwarp.cli.complete").word

  it("extends to the common prefix, then lists", function()
    local locals = {apple = 1, apricot = 2}
    assert.same({"p"}, {word("x = t.a", {t = locals}, 80)})
    assert.same({nil, "apple    apricot  "}, {word("t.ap", {t = locals}, 80)})
  end)

  it("knows keywords, strings' methods and inherited fields", function()
    assert.equal("tion", word("func", {}, 80))
    assert.equal("er", word("'a'..s:upp", {s = ""}, 80))
    assert.equal("eld", word("o.fi", {o = setmetatable({}, {__index = {field = 1}})}, 80))
  end)

  it("offers a complex value's parts and methods", function()
    local z = require("moonwarp").complex(1, 2)
    assert.same({nil, "im  re  "}, {word("z.", {z = z}, 80)})
    assert.equal("j", word("z:con", {z = z}, 80))
  end)

  it("runs none of the user's code", function()
    local trap = setmetatable({}, {__index = error, __pairs = error})
    for _, text in ipairs {"t.a.b", "t:", "f().x", "1.5", "none.x"} do
      assert.is_nil((word(text, {t = trap, f = error}, 80)))
    end
  end)
end)
