-- Compile errors: their words, their places, and that every device gives the same.
local mw = require "moonwarp"
local refusals = require "lang.refusals"
local support = require "support"

local ONE = {grid = 1, block = 1}

-- The body is line 2.
local TEMPLATE = "local mw, list, host = ... return function(x, m, n, r, p)\n%s\nend"

local function chain(depth)
  local inner = depth > 1 and chain(depth - 1) or math.abs
  return load("local inner = ... return function(n) return inner(n) end", "=chain")(inner)
end

local function comparable()
  local file = assert(io.tmpfile())
  file:close()
  return debug.setmetatable(file, {__eq = rawequal})
end

local function make_host()
  local host = {
    computed = setmetatable({}, {__index = rawequal}),
    raising = setmetatable({}, {__index = string.pack}),
    twice = mw.cuda_function {name = "twice", params = {"i32"}},
    first = mw.cuda_function {name = "first", params = {"f32*"}, result = "f32",
      lua = function() end},
    deep = chain(101),
    cells = mw.zeros(
      mw.struct {{"pos", "vec3"}, {"id", "i32"}, {"few", "f32", 2}, {"many", "u8", 257}}, 2),
    equals = {comparable(), comparable()},
    long = {},
    buffers = {},
  }
  for n = 1, 65537 do host.long[n] = n end
  for n = 1, 65 do host.buffers[n] = mw.zeros("u8", 1) end
  return host
end

local function message_of(body, host)
  local fn = assert(load(TEMPLATE:format(body), "=kernel"))(mw, {1, 2}, host)
  return support.raises(function()
    mw.kernel(fn):launch(ONE, mw.zeros("f32", 4), mw.zeros("i16", 2, 2), 1, 0.5, true)
  end)
end

describe("a kernel is refused, at its line, with", function()
  support.each_device(function()
    local host
    for _, case in ipairs(refusals) do
      it(case[2], function()
        host = host or make_host()
        local message = message_of(case[1], host)
        local place, cause = message:match "^(%S+) (.*)"
        assert.are.equal(case[2], cause:sub(1, #case[2]), message)
        assert.is_true(place == (case.whole and "kernel:1:" or "kernel:2:")
          or message:find "called from kernel:2$" ~= nil, message)
      end)
    end
  end)
end)

describe("the refusals above", function()
  -- These need forged bytecode or a device of one kind, and have tests of their own.
  local ELSEWHERE = {"not well%-formed", "which this device cannot call"}
  -- These need a table as an argument, and are in behaviour/table_arguments_spec.lua.
  for _, words in ipairs {"argument is read%-only", "this argument has", "pass a plain table",
    "fields of its arguments", "one value too many", "cannot be copied to a plain table",
    "has a run%-time index, so"} do
    ELSEWHERE[#ELSEWHERE + 1] = words
  end
  -- These are in tiles/refusals_spec.lua, or are about mistakes in the tile layer itself.
  for _, words in ipairs {"^a tile cannot", "pipeline", "the tile layer"} do
    ELSEWHERE[#ELSEWHERE + 1] = words
  end

  it("include each message in the compiler", function()
    support.need_source()
    local host, messages, missing, count = make_host(), {}, {}, 0
    for n, case in ipairs(refusals) do messages[n] = message_of(case[1], host) end
    local all = table.concat(messages, "\n")
    local source = table.concat(
      support.lines "cd src/compiler && cat front/*.c bytecode/read.c", "\n")
    source = source:gsub('"%s+"', ""):gsub('\\"', "\1")
    for _, call in ipairs {"refuse%(%s*[ft],", "front_give_up%(%s*[%w>-]+,", "conflict%("} do
      for format in source:gmatch(call .. '%s*"(.-)"') do
        local pattern = format:gsub("\1", '"'):gsub("%%[.%dl]*[sdf]", "\2"):gsub("%p", "%%%0")
        local found = all:find((pattern:gsub("^\2", ""):gsub("\2", "[^\n]-")))
        for _, words in ipairs(ELSEWHERE) do found = found or format:find(words) end
        missing[#missing + 1], count = not found and format or nil, count + 1
      end
    end
    assert.are.same({}, missing)
    assert.is_true(count > 80, count)
  end)
end)

describe("a compile error", function()
  local function refuse(source, name, ...)
    local kernel, args = mw.kernel(assert(load(source, name))()), table.pack(...)
    return support.raises(function() kernel:launch(ONE, table.unpack(args, 1, args.n)) end)
  end

  local HELPERS = table.concat({
    "local function inner(v)",
    "  return v .. 'x' -- here",
    "end",
    "local function outer(v) return inner(v) + 1 end",
    "return function(n)",
    "  print(outer(n))",
    "end",
  }, "\r\n")

  it("quotes its line from the file, and lists the calls that led there", function()
    local path = support.temp_file("k.lua", HELPERS)
    assert.are.equal(([[
FILE:2: a kernel cannot build strings; pass the pieces to print as separate arguments
    return v .. 'x' -- here
  called from FILE:4
  called from FILE:6]]):gsub("FILE", path), refuse(HELPERS, "@" .. path, 1))
  end)

  it("quotes its line from a string that was loaded", function()
    support.contains(refuse(HELPERS, HELPERS, 1), "]:2: ", "\n    return v .. 'x' -- here\n")
  end)

  it("does without the line where the file is gone, or is not a plain one", function()
    for _, path in ipairs {"gone.lua", "/dev/zero", "/"} do
      support.contains(refuse(HELPERS, "@" .. path, 1), "arguments\n  called from " .. path .. ":4")
    end
  end)

  it("has no line number in stripped code", function()
    local stripped = string.dump(assert(load(HELPERS)), true)
    assert.matches("^%?:%?: a kernel cannot build strings", refuse(stripped, "=stripped", 1))
  end)

  it("shortens a long chain of calls", function()
    local _, calls = message_of("host.deep(1)", {deep = chain(101)}):gsub("called from", "")
    assert.are.equal(9, calls)
  end)

  it("says so if the kernel is given the wrong number of arguments", function()
    support.contains(refuse("return function(a, b, ...) end", "=k", 1),
      "takes at least 2 arguments")
    support.contains(refuse("return function(a, b) end", "=k", 1), "takes 2 arguments, got 1")
  end)

  it("is the error of the loop's final types, not of a guess at them", function()
    local out = mw.zeros("i32", 1)
    mw.kernel(function()
      local last
      for i = 1, #out + 2 do
        if i > 1 then out[0] = out[0] + last end
        last = i
      end
    end):launch(ONE)
    assert.are.equal(3, out[0])
  end)

  it("refuses a function of over 2^20 instructions before reading it", function()
    support.contains(refuse("return function(a) " .. ("a=a+a "):rep(1 << 19) .. "end", "=k", 1),
      "the kernel is too large; split it")
  end)

  it("refuses forged bytecode", function()
    -- The first instruction becomes a jump out of the function.
    local bytes = string.dump(function() local _ = 1 end, true)
    local at = bytes:find("\1\0\0\128", 33, true)
    local forged = bytes:sub(1, at - 1) .. "\56\255\255\255" .. bytes:sub(at + 4)
    support.raises(function() mw.kernel(assert(load(forged))):launch(ONE) end, "not well-formed")
  end)
end)
