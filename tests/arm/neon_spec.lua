-- Reads the machine code that aarch64 gets, since an emulator's times say nothing: kernels,
-- products and sorts must use NEON's vectors. On another processor there is nothing here to test.
local mw = require "moonwarp"
local support = require "support"

if support.processor() ~= "aarch64" then return end

local function disassemble(path)
  local objdump = support.lines("cc -print-prog-name=objdump")[1]
  return support.succeeds(support.exec {objdump, "-d", "--no-show-raw-insn", path})
end

-- The code of the only kernel that `body` compiles, for the oldest aarch64 processor.
local function code_of(types, body)
  local cache = support.temp_dir()
  local script = ([[
    local mw = require "moonwarp"
    local buffers = {}
    for name in (%q):gmatch("%%w+") do buffers[#buffers + 1] = mw.zeros(name, 256) end
    mw.kernel(function(out, x, y)
      local i = mw.global_x()
      %s
    end):launch({grid = 4, block = 64}, table.unpack(buffers))
  ]]):format(types, body)
  local compiler = support.temp_file("cc", ([[#!/bin/sh
    cc "$@" -march=armv8-a || exit
    for word; do case $word in *.so) cp "$word" %s/kernel.so ;; esac; done
  ]]):format(support.quote(cache)))
  support.succeeds(support.exec {"chmod", "+x", compiler})
  support.succeeds(support.run_script(script,
    {env = {MOONWARP_CC = compiler, MOONWARP_CACHE = cache}}))
  return disassemble(cache .. "/kernel.so")
end

local function count(code, pattern) return select(2, code:gsub(pattern, "")) end

local function assert_vectors(code, ...)
  for _, instruction in ipairs {...} do
    assert.is_true(count(code, "\t" .. instruction .. "\t{?v%d+%.") > 0, "no " .. instruction)
  end
  for _, scalar in ipairs {"fadd", "fsub", "fmul", "fdiv", "fmadd", "fmsub", "fcvt"} do
    assert.are.equal(0, count(code, "\t" .. scalar .. "\t[hsd]%d"), "a scalar " .. scalar)
  end
  assert.are.equal(0, count(code, "@plt"), "a call of a library")
end

describe("a kernel uses NEON", function()
  it("for products and sums, fused, in full rows and under masks", function()
    local code = code_of("f32 f32 f32", "if x[i] > 0 then out[i] = x[i] * y[i] + out[i] end")
    assert_vectors(code, "fmla", "fcmgt", "usra")
  end)

  it("for a gather's checks, and puts its elements straight into lanes", function()
    assert_vectors(code_of("f32 f32 i32", "out[i] = x[y[i]] * x[i]"), "cmhs", "ld1", "fmul")
  end)

  it("to convert halves", function()
    assert_vectors(code_of("f16 f16 f16", "out[i] = x[i] * y[i]"), "fcvtl", "fcvtn", "fmul")
  end)

  it("to shuffle", function()
    assert_vectors(code_of("f32 f32 i32", "out[i] = mw.warp_shfl(x[i], y[i])"), "tbl", "tbx")
  end)

  for dtype, calls in pairs {
    f32 = {"sin cos tan tanh", "exp exp2 log log2 erf", "asin acos atan pow fmod"},
    f64 = {"sin cos tan", "exp exp2 log log2 tanh pow"},
  } do
    for _, names in ipairs(calls) do
      it(("for %s of an %s"):format(names, dtype), function()
        local terms = {}
        for name in names:gmatch("%w+") do
          local takes_two = name == "pow" or name == "fmod"
          terms[#terms + 1] = ("%s.%s(x[i]%s)"):format(mw[name] and "mw" or "math", name,
            takes_two and ", y[i]" or "")
        end
        local types = (dtype .. " "):rep(3)
        assert_vectors(code_of(types, "out[i] = " .. table.concat(terms, " + ")), "fmla")
      end)
    end
  end
end)

describe("the device's own code", function()
  local function object(name)
    local path = ("%s/obj/src/devices/cpu/%s.o"):format(support.build, name)
    support.skip_unless(support.exists(path) and not support.sanitized, "it needs a plain build")
    return disassemble(path)
  end

  it("multiplies a tile with all 24 of its sums in registers", function()
    local code, found = object("multiply"), {}
    for stretch in code:gmatch("(.-)\tb%.%a+\t") do
      for _, lanes in ipairs {"4s", "2d"} do
        if count(stretch, "\tfmla\tv%d+%." .. lanes) == 24 then
          local sums = stretch:match("\tfmla\t.*\tfmla\t")
          assert.are.equal(0, count(sums, "\t%a+\tq[^\n]*%[sp"), "a vector is on the stack")
          found[lanes] = true
        end
      end
    end
    assert.are.same({["4s"] = true, ["2d"] = true}, found)
  end)

  it("sorts with vectors", function()
    assert_vectors(object("sort/neon"), "smin", "smax", "cmgt", "tbl", "zip1")
  end)
end)
