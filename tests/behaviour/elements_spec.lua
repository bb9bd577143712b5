-- Elements that are not plain numbers, or have one byte: bool, c64, c128, e4m3 and e5m2. Rounding
-- is in conversions_spec.lua, and complex arithmetic in complex_spec.lua.
local mw = require "moonwarp"
local support = require "support"

local ONE = {grid = 1, block = 1}
local complex = mw.complex

local function list(count, value)
  local values = {}
  for i = 0, count - 1 do values[i + 1] = value(i) end
  return values
end

local SAMPLES = {
  {"bool", 16, function(i) return i % 3 == 0 end},
  {"e4m3", 16, function(i) return i % 15 - 7.0 end},
  {"e5m2", 16, function(i) return 2.0 ^ (i % 29 - 16) end},
  {"c64", 2, function(i) return complex(i, 0.5 - i) end},
  {"c128", 1, function(i) return complex(i / 3, -i / 7) end},
}

describe("on the host", function()
  it("a bool element is a boolean, and any byte but 0 is true", function()
    assert.are.same({false, true, true}, mw.from_bytes("bool", "\0\1\200"):totable())
    assert.are.equal("\1\0\0\1", mw.buffer("bool", {{true, false}, {false, true}}):bytes())
    assert.is_true(mw.zeros("bool", 2):fill(true)[1])
  end)

  it("a complex element is a value and not a row, and a real number may be stored", function()
    local z = mw.buffer("c64", {{complex(1, 2), 3}})
    assert.are.same({1, 2}, z.shape)
    assert.are.equal(("ffff"):pack(1, 2, 3, 0), z:bytes())
    z[0]:copy {0.5, complex(0, -1)}
    assert.are.same({{complex(0.5, 0), complex(0, -1)}}, z:totable())
    assert.are.equal(complex(0.1, 0.2), mw.zeros("c128", 3):fill(complex(0.1, 0.2))[2])
  end)

  it("a value of the wrong kind is refused, with the way to convert it", function()
    support.raises(function() mw.buffer("bool", {1}) end, "cannot store 1 (table[1])", "mw.bool")
    support.raises(function() mw.zeros("i16", 1)[0] = true end, "cannot store true", "mw.i16")
    support.raises(function() mw.zeros("c64", 1)[0] = false end, "cannot store false", "mw.c64")
    support.raises(function() mw.zeros("f64", 1):fill(complex(1)) end, "a complex value", ".re")
    support.raises(function() mw.buffer("c64", {{1}, complex(1)}) end, "table[2] is a complex")
    support.raises(function() mw.buffer("c64", complex(1)) end, "got a complex value")
    support.raises(function() mw.f32(complex(1)) end, "argument 1 of f32", ".re")
    support.raises(function() mw.bool "yes" end, "argument 1 of bool")
    support.raises(function() mw.cuda_function {name = "f", params = {"c64*"}} end, "use f32")
  end)

  it("a cast to an 8-bit float saturates", function()
    assert.are.same({448, -57344}, {mw.e4m3(math.huge), mw.e5m2(math.mininteger)})
  end)

  it("an assignment to a part of an element is refused", function()
    support.raises(function() mw.zeros("c64", 1)[0].re = 1 end, "elements_spec.lua:",
      "cannot be changed")
  end)
end)

describe("in a kernel", function()
  support.each_device({cubins = true}, function()
    it("each type passes through every kind of memory, singly and in vectors", function()
      local sets = {}
      for n, sample in ipairs(SAMPLES) do
        local dtype = sample[1]
        sets[n] = {dtype = dtype, width = sample[2], from = mw.buffer(dtype, list(64, sample[3])),
          singly = mw.zeros(dtype, 64):slice(63, nil, -2), vectors = mw.zeros(dtype, 2, 33)}
      end
      mw.kernel(function()
        local t = mw.thread_idx_x()
        for n = mw.unroll(1), #sets do
          local set = sets[n]
          local own, dynamic = mw.array(set.dtype, 2, 2), mw.dynamic_shared(set.dtype)
          own[t % 2][1] = set.from[t]
          dynamic[31 - t] = own[t % 2][1]
          mw.sync_threads()
          set.singly[t] = dynamic[t]
          if t % set.width == 0 then
            mw.store_vector(set.vectors[0], t, mw.load_vector(set.from, t))
            mw.store_vector(set.vectors[1], t, mw.load_vector(set.from:slice(1, 32, 2), t))
          end
          mw.sync_threads()
        end
      end):launch {grid = 1, block = 32, shared = 512}
      for n, set in ipairs(sets) do
        local value = SAMPLES[n][3]
        local rows = {set.vectors[0]:slice(0, 32):totable(), set.vectors[1]:slice(0, 32):totable()}
        assert.are.same(list(32, value), list(32, function(i) return set.singly[31 - i] end))
        assert.are.same({list(32, value), list(32, function(i) return value(2 * i + 1) end)}, rows)
      end
    end)

    it("every byte loads as the host reads it, and stores as the host writes it", function()
      local bytes = mw.buffer("u8", list(256, function(i) return i end))
      local from, loaded, stored = {}, mw.zeros("f32", 3, 256), {}
      for n = 1, 3 do
        from[n], stored[n] = bytes:reinterpret(SAMPLES[n][1]), mw.zeros(SAMPLES[n][1], 256)
      end
      mw.kernel(function()
        local i = mw.global_x()
        for n = mw.unroll(1), 3 do
          loaded[n - 1][i], stored[n][i] = mw.f32(from[n][i]), from[n][i]
        end
      end):launch {grid = 1, block = 256}
      local function spell(x) return x ~= x and "nan" or tostring(mw.f32(x)) end
      for n = 1, 3 do
        local wanted, got = from[n]:totable(), loaded[n - 1]:totable()
        for i = 1, 256 do assert.are.equal(spell(wanted[i]), spell(got[i])) end
        assert.are.equal(mw.buffer(SAMPLES[n][1], wanted):bytes(), stored[n]:bytes())
      end
    end)

    it("casts, shuffles, sums and atomics by field take the new values", function()
      local x, flags = mw.buffer("f64", {0, 0 / 0, 1e-300, 0.1}), mw.zeros("bool", 4, 4)
      local out, total = mw.zeros("c128", 4, 5), mw.zeros("c64", 1)
      mw.kernel(function()
        local t, tile = mw.thread_idx_x(), mw.shared("c64", 4)
        tile[t] = complex(t, 1)
        local z, flag, row = tile[t], flags[t], out[t]
        flag[0], flag[1], flag[2] = mw.bool(x[t]), mw.bool(complex(0, t)), mw.bool(t == 1)
        flag[3] = t > 0 and t < 3
        row[0], row[1] = mw.c64(complex(x[3], t)), mw.c128(flag[3]) * mw.i8(t > 1)
        row[2], row[3], row[4] = mw.warp_shfl_xor(z, 1, 32, 15), mw.block_sum(z), mw.warp_sum(z)
        mw.atomic_add(total:field "im", 0, z.re)
      end):launch {grid = 1, block = 4}
      assert.are.same({{false, false, false, false}, {true, true, true, true},
        {true, true, false, true}, {true, true, false, false}}, flags:totable())
      assert.are.same(list(4, function(t)
        return {complex(mw.f32(0.1), t), complex(t == 2 and 1 or 0), complex(t ~ 1, 1),
          complex(6, 4), complex(6, 4)}
      end), out:totable())
      assert.are.equal(complex(0, 6), total[0])
    end)
  end)

  support.each_device(function()
    it("print shows them as the host does", function()
      assert.are.equal("complex(1.5, -2.0)\ttrue\n", support.succeeds(support.run_script(([[
        local mw = require "moonwarp"
        mw.use %q
        local z, b = mw.buffer("c64", {mw.complex(1.5, -2)}), mw.buffer("bool", {true})
        mw.kernel(function() print(z[0], b[0]) end):launch {grid = 1, block = 1}
        mw.sync()]]):format(mw.device().kind))))
    end)

    it("a c64 buffer need only be aligned to its parts", function()
      local parts = mw.buffer("f32", {0, 1, 2, 3, 4})
      mw.kernel(function(z) z[1] = z[0] * z[1] end):launch(ONE, parts:slice(1):reinterpret "c64")
      assert.are.same({0, 1, 2, -5, 10}, parts:totable())
    end)
  end)

  it("an aligned c64 element is one access", function()
    local z = mw.zeros("c64", 4, 4)
    support.contains(mw.kernel(function(a, i) a[i][1] = -a[1][i] end):source(z, 2),
      "mw_load_c64(&a[", "mw_store_c64(&a[")
  end)
end)

describe("a CUDA C++ kernel", function()
  support.each_device({"sim", "cuda"}, function()
    it("takes the buffers that match its pointers, and those of their parts", function()
      local module = mw.module [[
        struct __nv_fp8_e4m3 { unsigned char bits; };
        namespace cuda { namespace std { inline namespace v1 {
          template <class T> struct complex { T re, im; };
        } } }
        __device__ float2 pairs[2] = {{1, 2}, {3, 4}};
        __global__ void k(bool *b, __nv_fp8_e4m3 *f, float2 *z, cuda::std::complex<double> *w) {
          *b = true, f->bits = 0x38, z->y = 2, w->im = 3;
        }]]
      local function launch(...)
        local args = {}
        for n, dtype in ipairs {...} do args[n] = mw.zeros(dtype, 2) end
        module:kernel("k"):launch(ONE, table.unpack(args))
        return {args[1][0], args[2][0], args[3][0], args[4][0]}
      end
      assert.are.same({true, 1, complex(0, 2), complex(0, 3)},
        launch("bool", "e4m3", "c64", "c128"))
      assert.are.same({1, 0x38, 0, 0}, launch("u8", "u8", "f32", "f64"))
      support.raises(function() launch("i8", "u8", "f32", "f64") end, "it needs u8 or bool")
      support.raises(function() launch("u8", "e5m2", "f32", "f64") end, "it needs e4m3")
      support.raises(function() launch("u8", "u8", "c128", "f64") end, "it needs f32 or c64")
      support.raises(function() launch("u8", "u8", "c64", "c64") end, "it needs c128")
      assert.are.same({complex(1, 2), complex(3, 4)}, module:global("pairs", "c64"):totable())
    end)
  end)
end)
