-- Each of Lua 5.4's opcodes is compiled to Lua's answer, or refused on purpose.
local mw = require "moonwarp"
local Pack = require "behaviour.pack"
local support = require "support"

local NAMES = {}
for name in ([[
  MOVE LOADI LOADF LOADK LOADKX LOADFALSE LFALSESKIP LOADTRUE LOADNIL GETUPVAL SETUPVAL GETTABUP
  GETTABLE GETI GETFIELD SETTABUP SETTABLE SETI SETFIELD NEWTABLE SELF ADDI ADDK SUBK MULK MODK
  POWK DIVK IDIVK BANDK BORK BXORK SHRI SHLI ADD SUB MUL MOD POW DIV IDIV BAND BOR BXOR SHL SHR
  MMBIN MMBINI MMBINK UNM BNOT NOT LEN CONCAT CLOSE TBC JMP EQ LT LE EQK EQI LTI LEI GTI GEI TEST
  TESTSET CALL TAILCALL RETURN RETURN0 RETURN1 FORLOOP FORPREP TFORPREP TFORCALL TFORLOOP SETLIST
  CLOSURE VARARG VARARGPREP EXTRAARG]]):gmatch("%w+") do
  NAMES[#NAMES + 1] = name
end

-- The set of opcodes in a function and in those that it defines.
local function opcodes_of(fn)
  local bytes, at, found = string.dump(fn, true), 33, {}
  local function size()
    local value = 0
    repeat
      local byte = bytes:byte(at)
      value, at = value << 7 | byte & 0x7f, at + 1
    until byte >= 0x80
    return value
  end
  local function skip(count) at = at + count end
  local function read_function()
    for _ = 1, 3 do size() end
    skip(3)
    for _ = 1, size() do
      found[NAMES[(bytes:byte(at) & 0x7f) + 1]] = true
      skip(4)
    end
    for _ = 1, size() do
      local kind = bytes:byte(at) & 0xf
      skip(1)
      skip(kind == 3 and 8 or kind == 4 and size() - 1 or 0)
    end
    skip(3 * size())
    for _ = 1, size() do read_function() end
    for _ = 1, 4 do size() end
  end
  read_function()
  return found
end

local function many_constants()
  local constants = {}
  for n = 1, 1 << 17 do constants[n] = n + 0.5 end
  return "if never then local _ = {" .. table.concat(constants, ",") ..
    "} end return a + 0.25, 0.125"
end

-- Each is some opcodes, and the body of a function(a, b) that has them.
local compiled = {
  {"MOVE LOADI LOADF LOADK LOADNIL",
    "local c, d, e, f, g = a, 1, 2.0, 1e9 return c, d, e, f, g == nil"},
  {"LOADFALSE LFALSESKIP LOADTRUE", "return false, true, a < b"},
  {"GETUPVAL GETTABUP GETFIELD CALL", "return up + math.abs(a)"},
  {"CLOSURE SETUPVAL RETURN0", "local function f() a = a + b end f() return a"},
  {"SETTABUP", "local t = {n = 0} local function f() t.n = a end f() return t.n"},
  {"NEWTABLE EXTRAARG SETLIST GETI SETI LEN", "local t = {a, b} t[1] = t[2] return t[1], #t"},
  {"GETTABLE SETTABLE SETFIELD", "local t, k = {x = a}, 'x' t[k] = t[k] + b return t.x"},
  {"SELF TAILCALL RETURN", "return ({f = function(self, n) return self.k + n end, k = a}):f(b)"},
  {"ADDI ADDK SUBK MULK MODK POWK DIVK IDIVK MMBINI MMBINK",
    "return a + 1, a + 1000, a - 1000, a * 3, a % 5, a ^ 2, a / 4, a // 4, 2 * a, 1 + a"},
  {"BANDK BORK BXORK SHRI SHLI", "return a & 6, a | 6, a ~ 6, a >> 1, a << 1, 3 << b"},
  {"ADD SUB MUL MOD POW DIV IDIV MMBIN",
    "local two = 2 return a + b, a - b, a * b, a % b, a ^ two, a / b, a // b"},
  {"BAND BOR BXOR SHL SHR UNM BNOT NOT",
    "return a & b, a | b, a ~ b, a << b, a >> b, -a, ~a, not a"},
  {"JMP EQ LT LE", "return a == b, a < b, a <= b"},
  {"EQK EQI LTI LEI GTI GEI", "return a == 1e9, a == 2, a < 2, a <= 2, a > 2, a >= 2.0"},
  {"TEST TESTSET", "local p = a < b local c = p and a > 0 if c then return b end return a"},
  {"FORPREP FORLOOP CLOSE", "for i = 1, b do (function() a = a + i end)() end return a"},
  {"TFORPREP TFORCALL TFORLOOP", "for i, v in ipairs {a, b} do a = a + i * v end return a"},
  {"VARARG VARARGPREP", "return (function(...) return ... end)(a, b)"},
  {"RETURN1", "return a"},
  {"LOADKX", many_constants()},
}

-- Each also has words of its message.
local refused = {
  {"SETUPVAL", "up = a", "'up'"},
  {"SETTABUP", "total = a", "'total'"},
  {"CONCAT", "print(a .. b)", "string"},
  {"TBC", "local _ <close> = setmetatable({}, {__close = function() end})", "<close>"},
}

local function make(body)
  return assert(load("local up = 5\nreturn function(a, b) " .. body .. " end", "=opcodes"))()
end

describe("the 83 opcodes", function()
  it("are each in a function below", function()
    local covered = {}
    for _, list in ipairs {compiled, refused} do
      for _, case in ipairs(list) do
        local found = opcodes_of(make(case[2]))
        for name in case[1]:gmatch("%w+") do covered[name] = assert(found[name], name) end
      end
    end
    assert.are.equal(83, #NAMES)
    for _, name in ipairs(NAMES) do assert(covered[name], name) end
  end)

  -- tests/lang shows that every device refuses the same kernels.
  for _, case in ipairs(refused) do
    it("refuse " .. case[1], function()
      support.raises(function() mw.kernel(make(case[2])):launch({cover = 1}, 1, 2) end,
        "opcodes:2:", case[3])
    end)
  end
end)

local pack = Pack.new()
for _, case in ipairs(compiled) do
  pack:same(case[1], make(case[2]), Pack.product({-7, 2, 3}, {-2, 3}))
end
pack:declare("the opcodes")
