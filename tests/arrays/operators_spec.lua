-- What operators and constructors mean. The kernels are the same on every device, where the
-- property test runs them, so these cases run on `lua`, which compiles nothing.
local mw = require "moonwarp"
local helpers = require "arrays.helpers"
local support = require "support"

local text, counting, raises = helpers.text, helpers.counting, support.raises
local function of(dtype, ...) return mw.buffer(dtype, {...}) end

support.each_device({"lua"}, function()
  describe("the type of a result", function()
    it("follows from two buffers' types, in either order", function()
      for a, b, wanted in ([[
        i8 i32 i32   u8 i8 i16   u8 i16 i16   u32 i16 i64   u64 i8 f64   u16 u64 u64   bool u8 u8
        i64 f16 f16   u8 f64 f64   f16 f32 f32   f16 bf16 f32   e4m3 e5m2 f16   e4m3 bf16 bf16
        f16 c64 c64   f64 c64 c128   i64 c64 c64   c64 c128 c128   bool bool bool
      ]]):gmatch("(%w+) (%w+) (%w+)") do
        local x, y = mw.zeros(a, 1), mw.zeros(b, 1)
        assert.are.same({a, b, wanted, wanted}, {a, b, (x * y).dtype, (y * x).dtype})
      end
    end)

    it("is a buffer's own with a number of no higher kind", function()
      local i = mw.complex(0, 1)
      for _, case in ipairs {
        {"u8", 1, "u8"}, {"u8", 1.0, "f64"}, {"u8", true, "u8"}, {"bool", 1, "i64"},
        {"f16", 1e10, "f16"},
        {"f32", i, "c64"}, {"f64", i, "c128"}, {"i8", i, "c128"}, {"c64", 0.1, "c64"},
        {"f32", mw.param(1.0), "f32"},
      } do
        local b = mw.zeros(case[1], 1)
        assert.are.same({case[3], case[3]}, {(b + case[2]).dtype, (case[2] + b).dtype})
      end
    end)
  end)

  describe("an operator", function()
    it("keeps Lua's meaning", function()
      local a = of("i32", -7, 7)
      assert.are.equal("i32 {-4,3}", text(a // 2))
      assert.are.equal("i32 {-1,-2}", text(a % -3))
      assert.are.equal("f64 {-3.5,3.5}", text(a / 2))
      assert.are.equal("f64 {49.0,49.0}", text(a ^ 2))
      assert.are.equal("i32 {-4,3}", text(a << -1))
      assert.are.equal("i32 {0,0}", text(a >> 64))
      assert.are.equal("i64 {1}", text(of("i64", -1) >> 63))
      assert.are.equal("i32 {1,3}", text(a & 3.0))
      assert.are.equal("f32 {0.5}", text(-7.5 % of("f32", 2)))
      assert.are.equal("f32 {-4.0}", text(-7.5 // of("f32", 2)))
    end)

    it("rounds and wraps at each step of a chain", function()
      assert.are.equal("u8 {22}", text((of("u8", 200) + 100) // 2))
      assert.are.equal("f16 {0.0}", text(of("f16", 2048) + 1 - 2048))
      assert.are.equal("f32 {0.0}", text(of("f32", 1 << 24) + 1 - (1 << 24)))
      assert.are.equal("e4m3 {448.0}", text(of("e4m3", 2) * 1000))
    end)

    it("takes u64 as unsigned, and compares integers exactly", function()
      local big = of("u64", -1, 5)
      assert.are.equal("u64 {6148914691236517205,1}", text(big // 3))
      assert.are.equal("u64 {1,5}", text(big % -2))
      assert.are.equal("bool {true,false}", text(big:gt(5)))
      assert.are.equal("bool {false,true}", text(big:eq(of("i64", -1, 5))))
      assert.are.equal("bool {true,true}", text(of("i8", -1, 4):lt(big)))
      assert.are.equal("u64 {-1,7}", text(mw.max(big, 7)))
      assert.are.equal(2.0 ^ 64, big:astype("f32")[0])
      assert.are.equal("bool {true,false}", text(of("u8", 255):lt(of("i32", 300, -1))))
      assert.are.equal("bool {true}", text(of("u8", 44):ne(300)))
    end)

    it("is logic on bool", function()
      local p, q = of("bool", true, true, false), of("bool", true, false, false)
      assert.are.equal("bool {false,true,false}", text(p & ~q))
      assert.are.equal("bool {false,true,false}", text(p ~ q))
      assert.are.equal("bool {true,true,false}", text(p + q))
      assert.are.equal("i64 {2,2,1}", text(p + 1))
    end)

    it("computes with complex numbers", function()
      local z = mw.complex(of("f32", 3, 0), of("f32", 4, 1))
      assert.are.equal("c64 {-4+3i,-1+0i}", text(mw.complex(0, 1) * z))
      assert.are.equal("f32 {5.0,1.0}", text(mw.abs(z)))
      assert.are.equal("bool {false,true}", text(z:eq(mw.complex(0, 1))))
    end)

    it("is there for every maths intrinsic and cast", function()
      local tried = 0
      for name, intrinsic in pairs(mw.intrinsics) do
        if intrinsic.group == "maths" or intrinsic.group == "cast" then
          local numbers, buffers = {}, {}
          for param in intrinsic.params:gmatch("%a+") do
            numbers[#numbers + 1] = param == "n" and 1000 or 1.75 + #numbers
            buffers[#numbers] = of(param == "n" and "i64" or "f64", numbers[#numbers])
          end
          assert.are.equal(intrinsic(table.unpack(numbers)),
            intrinsic(table.unpack(buffers))[0], name)
          tried = tried + 1
        end
      end
      assert.is_true(tried > 40)
    end)

    it("broadcasts", function()
      assert.are.equal("i32 {{0,1,2},{10,11,12}}",
        text(counting("i32", 2, 1) * 10 + counting("i32", 3)))
      assert.are.equal("i32 {{5,6}}", text(counting("i32", 2) + of("i32", {5})))
      assert.are.same({2, 0}, (counting("i32", 2, 1) + mw.zeros("i32", 0)).shape)
    end)

    it("stores in `out`", function()
      local a, out = counting("i32", 3), mw.zeros("bool", 3, 2)
      local column = out:slice {{}, 1}
      assert.are.equal(column, a:gt(0, {out = column}))
      assert.are.equal("bool {{false,false},{false,true},{false,true}}", text(out))
      assert.are.equal("i32 {7,1,2}", text(mw.where(column, a, 7, {out = a})))
      assert.are.equal("bool {true,true,true}", text(a:astype("bool", {out = column})))
      local wide = mw.zeros("f64", 3)
      assert.are.equal("f64 {1.0,0.0,1.0}", text(a:gt(1, {out = wide})))
      assert.are.equal("f64 {0.0,1.0,2.0}", text(mw.arange("i8", 3, {out = wide})))
      assert.are.equal("f64 {1.0,1.0,1.0}", text(mw.ones("bool", 3, {out = wide})))
    end)

    it("makes complex numbers of real parts alone", function()
      local z = mw.complex(counting("f32", 2))
      assert.are.same({"c64", 1.0, 0.0}, {z.dtype, z[1].re, z[1].im})
    end)

    it("reads a view that a step alone reverses", function()
      assert.are.equal("i32 {3,2,1}", text(counting("i32", 3):slice(nil, nil, -1) + 1))
    end)

    it("works on its buffers' device, whichever is current", function()
      local a = counting("i32", 3)
      mw.use("cpu")
      local results = {a + 1, a:sum(0), a:map(mw.abs)}
      assert.are.equal("cpu", mw.device().kind)
      for _, result in ipairs(results) do assert.are.equal("lua", result.device.kind) end
      assert.are.equal("i32 {1,2,3}", text(results[1]))
    end)

    it("is refused at its own line, with the cause", function()
      local gone = of("f32", 1)
      gone:free()
      local names = {
        mw = mw, x = of("f32", 1, 2), n = of("i32", 1, 0), u = of("u8", 1), big = of("u64", 1),
        p = of("bool", true), z = of("c64", 1), gone = gone, away = of("f32", 1):to("cpu"),
      }
      for code, cause in pairs {
        ["x + mw.zeros('f32', 3)"] = "cannot broadcast f32[2] with f32[3]",
        ["x + '1'"] = "'+' takes buffers and numbers, got a string",
        ["x * {1, 2}"] = "make a buffer of it with mw.buffer",
        ["x - nil"] = "got nil",
        ["x + gone"] = "the buffer has been freed",
        ["x + away"] = "cannot combine a buffer on lua with one on cpu",
        ["x & 1"] = "cannot apply '&' to f32 and an integer: it takes integers and bool",
        ["n | 0.5"] = "cannot apply '|' to i32 and a float",
        ["big ~ n"] = "no integer type holds both",
        ["-p"] = "use '~', or astype",
        ["u + 256"] = "256, which is out of its range",
        ["u & 256"] = "out of its range",
        ["n // 0"] = "attempt to perform 'n//0'",
        ["7 % (n * 2)"] = "attempt to perform 'n%%0'",
        ["z:lt(1)"] = "it takes real numbers",
        ["z:astype('f32')"] = "would lose the imaginary parts",
        ["x < x"] = "use its :lt",
        ["x:astype('float')"] = "unknown element type 'float'",
        ["x:eq(1, {output = x})"] = "unknown option 'output' (did you mean 'out'?)",
        ["x:eq(1, {out = 1})"] = "the option 'out' must be a buffer",
        ["mw.where(x:eq(1), x, 0, {out = n})"] = "the types differ",
        ["x:eq(1, {out = x:eq(1):to('cpu')})"] = "'out' is on cpu, but the result is on lua",
        ["mw.ones('f32', 3, {out = x})"] = "the shapes differ",
        ["x[x]"] = "use :take(indices) or :compress(mask)",
        ["x:map(function(a) return a > 1 and a or nil end)"] = "of one kind on every path",
        ["x:map(function(_) return 'a' end)"] = "must return a number",
        ["x:eq(1, {}, 2)"] = "was given 3 arguments",
        ["x:copy(x + n:astype('f64'))"] = "convert it with astype",
        ["mw.where(true, 1, 2)"] = "at least one buffer",
        ["mw.sqrt(x, x)"] = "was given 2 arguments",
        ["x:expand(1 << 40, 1, 2) + x:expand(1 << 40, 2)"] = "too large for any memory",
        ["x:map(function(a) return a end, 1)"] = "its function has 1 parameter",
        ["x:map(function(a) return a end, {kind = 1})"] = "unknown option 'kind'",
        ["x:map(function(a) return a / 2 end, {type = 'i32'})"] = "cannot store a float",
        ["x.map(print)"] = "call it with ':'",
        ["mw.arange('f32', -1)"] = "count from 0 up",
        ["mw.arange('f32', 1, 5)"] = "table of options expected",
        ["mw.arange(5)"] = "element type",
        ["mw.linspace('f32', 0, 1)"] = "bad argument #4",
      } do
        local chunk = assert(load("\nlocal _ = " .. code, "=case", "t", names))
        raises(chunk, "case:2: ", cause)
      end
    end)
  end)

  describe("map", function()
    it("gives the type of its buffers, if its function returns that kind", function()
      local x, n = of("f32", 1, 2), of("u8", 3, 4)
      assert.are.equal("f32 {5.0,10.0}", text(x:map(function(a, b, c) return a * b + c end, n, 2)))
      assert.are.equal("u8 {4,5}", text(n:map(function(a) return a + 1 end)))
      assert.are.equal("f64 {1.5,2.0}", text(n:map(function(a) return a / 2 end)))
      assert.are.equal("i64 {1,2}", text(x:map(function(a) return math.floor(a) end)))
      assert.are.equal("bool {false,true}", text(x:map(function(a) return a > 1 end)))
      assert.are.equal("c64 {0+1i,0+2i}",
        text(x:map(function(a, z) return a * z end, mw.complex(0, 1))))
      assert.are.equal("f16 {1.5,2.0}",
        text(n:map(function(a) return mw.f32(a) / 2 end, {type = "f16"})))
      assert.are.equal("i8 {1,2}", text(x:map(mw.i8)))
    end)

    it("broadcasts, and follows its function's captures", function()
      local scale, table_of = 1, of("i32", 10, 20)
      local function look_up(i, j) return table_of[i] * scale + j end
      local i, j = counting("i32", 2, 1), counting("i32", 2)
      assert.are.equal("i32 {{10,11},{20,21}}", text(i:map(look_up, j)))
      scale, table_of = 2, table_of + 1
      assert.are.equal("i32 {{22,23},{42,43}}", text(i:map(look_up, j)))
    end)
  end)

  describe("a constructor", function()
    it("gives NumPy's numbers", function()
      assert.are.equal("bool {{true,true}}", text(mw.ones("bool", 1, 2)))
      assert.are.equal("c64 {1+0i}", text(mw.ones("c64", {1})))
      assert.are.equal("u8 {0,1,2}", text(mw.arange("u8", 3)))
      assert.are.equal("f32 {}", text(mw.arange("f32", 0)))
      assert.are.equal("f64 {1.0,0.5,0.0}", text(mw.linspace("f64", 1, 0, 3)))
      assert.are.equal("i32 {-1,-1,0,1}", text(mw.linspace("i32", -1, 1, 4)))
      assert.are.equal("f64 {2.0}", text(mw.linspace("f64", 2, 3, 1)))
      assert.are.equal(0.3, mw.linspace("f64", 0.1, 0.3, 50)[49])
    end)
  end)
end)
