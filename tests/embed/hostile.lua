-- More sections for hostile.c, in the form of harden/everything.lua. The script itself may be
-- running with traps on and denormals flushed, so it does no float arithmetic, and compares bits.
local mw = require "moonwarp"

local sections = {}
local function section(name, devices, body)
  sections[#sections + 1] = {name = name, devices = devices, body = body}
end

local ALL, ONE = "cpu sim lua cuda", {grid = 1, block = 1}

local function from_bits(dtype, format, ...)
  return mw.from_bytes(dtype, format:rep(select("#", ...)):pack(...))
end
local function f32(...) return from_bits("f32", "I4", ...) end
local function double(bits) return (("d"):unpack(("i8"):pack(bits))) end

local function same(buffer, wanted)
  assert(buffer:bytes() == wanted:bytes(), "WRONG RESULT: " .. tostring(buffer))
end

local function refuses(words, fn, ...)
  local ok, message = pcall(fn, ...)
  assert(not ok and message:find(words, 1, true), message)
end

local THIRD, TINY = double(0x3fd5555555555555), double(0x3730000000000000) -- 2^-140

section("denormals and rounding on every thread", ALL, function()
  local count = mw.device().kind == "cpu" and 1 << 18 or 64
  local function many(bytes) return mw.from_bytes("f32", bytes:rep(count)) end
  local x, y = many(f32(3):bytes()), many(f32(0x3f800000):bytes())
  mw.kernel(function(a, b)
    local i = mw.global_x()
    a[i], b[i] = a[i] + a[i], b[i] + a[i]
  end):launch({cover = count, block = 64}, x, y)
  same(x, many(f32(6):bytes()))
  same(y, many(f32(0x3f800000):bytes()))
end)

section("constants that are folded", ALL, function()
  local x, one, least, zero = mw.zeros("f64", 3), 1, double(1), 0
  mw.kernel(function(out)
    out[0], out[1], out[2] = one / 3, least + least, one / zero
  end):launch(ONE, x)
  same(x, from_bits("f64", "i8", 0x3fd5555555555555, 2, 0x7ff0000000000000))
end)

section("the host's conversions", ALL, function()
  local x = mw.buffer("f32", {TINY, 0, 0, 0, 0})
  x[1], x[2] = x[0], (1 << 24) + 1
  x:slice(3):fill(1e300)
  mw.kernel(function(out, v) out[4] = v end):launch(ONE, x, TINY)
  same(x, f32(512, 512, 0x4b800000, 0x7f800000, 512))
  assert(("d"):pack(mw.f32(TINY)) == ("d"):pack(TINY) and mw.float_bits(mw.sqrt(-1)) ~= 0)
  assert(tostring(mw.buffer("f32", {THIRD})):find("{0.33333", 1, true))
end)

section("what a kernel prints", ALL, function()
  mw.kernel(function(v) print(v) end):launch(ONE, 2.5)
end)

section("the kernel library", "cpu lua", function()
  local K = require "moonwarp.kernels"
  same(K.sort(f32(3, 0x7f800000, 1)), f32(1, 3, 0x7f800000))
  same(K.scan(f32(1, 2)), f32(1, 3))
  same(K.histogram(f32(0, 0x3f800000), 3, 0, 1), mw.buffer("i64", {1, 0, 1}))
  same(K.softmax(f32(0, 0)), f32(0x3f000000, 0x3f000000))
  assert(("d"):pack(K.sum(f32(512))) == ("d"):pack(TINY))
end)

section("pictures, help and timing", "cpu", function()
  mw.zeros("f32", 2, 2):save(os.getenv("HARDEN_FOLDER") .. "/flat.png")
  mw.help(mw.zeros)
  assert(mw.kernel(function() end):time(ONE).runs >= 5)
end)

section("a define with a fraction", "sim", function()
  local x = mw.zeros("f32", 1)
  mw.module("__global__ void set(float *x) { *x = SCALE; }", {defines = {SCALE = 1.5}})
    :kernel("set"):launch(ONE, x)
  same(x, f32(0x3fc00000))
end)

section("errors", "cpu", function()
  refuses("out of bounds", function() return mw.zeros("f32", 1)[1] end)
  refuses("bad argument #1 to 'wait'", function() return (mw.stream():wait(1)) end)
  refuses("thrown", mw.plan, function() error("thrown") end)
end)

section("long chains", "cpu", function()
  local view, nested, plan = mw.zeros("u8", 1), {}, mw.plan(function() end)
  for _ = 1, 20000 do view, nested = view:slice(0), {nested} end
  for _ = 1, 2000 do plan = mw.plan(function() plan:run() end) end
  refuses("nest deeper", mw.buffer, "u8", nested)
  collectgarbage()
end)

section("calls that nest through the library", ALL, function()
  local x = mw.zeros("i32", 1)
  -- The kernel is compiled with the least stack that a call can have.
  local function deepest()
    if pcall(mw.clock) then pcall(string.gsub, "x", "x", deepest) end
    if x[0] == 0 then mw.kernel(function(out) out[0] = mw.vec2(1, 2):dot(1) end):launch(ONE, x) end
  end
  deepest()
  assert(x[0] == 3)
  local function options()
    return mw.kernel(options, setmetatable({}, {__index = options}))
  end
  refuses("stack overflow", options)
  local function record() mw.plan(record) end
  refuses("stack overflow", record)
end)

section("calls that nest in Lua alone", "own state", function()
  local function replace() return (("x"):gsub("x", replace)) end
  refuses("stack overflow", replace)
  refuses("stack overflow", coroutine.wrap(replace))
  -- The parser and the matcher call nothing while they recurse, and so must fit in what is left.
  local function deepest()
    pcall(string.gsub, "x", "x", deepest)
    load("return " .. ("function() if x then return {(x("):rep(100))
    load(("if x then "):rep(300))
    load(("local function f() "):rep(300))
    pcall(string.find, ("a"):rep(300), ("a?"):rep(300))
  end
  deepest()
end)

section("a long unrolled loop", "cpu", function()
  local ok, message = pcall(function()
    mw.kernel(function(out, x)
      for _ = mw.unroll(1), 20000 do x = -x end
      out[0] = x
    end):launch(ONE, mw.zeros("f32", 1), 1.5)
  end)
  assert(ok or message:find("hostile.lua:"), message)
end)

local M = {}

function M.describe(n, device)
  local each = sections[n]
  if each then return each.name, each.devices:find(device) ~= nil end
end

function M.run(n, device)
  if device ~= "own state" then mw.use(device) end
  sections[n].body()
  mw.sync()
end

return M
