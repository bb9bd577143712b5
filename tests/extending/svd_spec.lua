-- :svd() of hard matrices, in both precisions, against NumPy.
local mw = require "moonwarp"
local support = require "support"

-- It writes the matrices, in the type, and then their singular values, as doubles.
local MAKE = [=[
import sys
import numpy as np
n, dtype, path = int(sys.argv[1]), np.dtype(sys.argv[2]), sys.argv[3]
info, rng = np.finfo(dtype), np.random.default_rng(7)
def turn(): return np.linalg.qr(rng.normal(size=(n, n)))[0]  # half are reflections
eps, made = float(info.eps), []
for values in [(1, 1, 1), (2, 2, 1), (2, 1, 1), (1, 1, 0), (1, 0, 0), (0, 0, 0), (3, 2, -1),
               (1 + eps, 1, 1 - eps), (1.001, 1, 0.999), (1, eps ** 0.5, eps), (1, eps, eps ** 2)]:
    d = np.diag(values[:n])
    made += [d, -d, d[::-1], d[::-1, ::-1]] + [turn() @ d @ turn() for _ in range(4)]
made += list(rng.integers(-1, 2, size=(30, n, n))) + list(rng.normal(size=(30, n, n)))
made += list(rng.normal(size=(20, n, n)) * 10.0 ** rng.integers(-15, 15, size=(20, n, n)))
for scale in [float(info.max) / 4, float(info.max) ** 0.5, float(info.tiny) ** 0.5, info.tiny * 4]:
    made += list(rng.uniform(-1, 1, size=(4, n, n)) * float(scale))
made = np.array(made, dtype=float).astype(dtype)
made.tofile(path + "/matrices")
np.linalg.svd(made.astype(float), compute_uv=False).tofile(path + "/values")
]=]

local EPSILON = {f32 = 2 ^ -23, f64 = 2 ^ -52}
local made = {}

local function hard_matrices(size, dtype)
  local key = size .. dtype
  if not made[key] then
    made[key] = support.temp_dir()
    support.succeeds(support.exec {support.need_numpy(), "-c", MAKE, tostring(size),
      dtype == "f32" and "float32" or "float64", made[key]})
  end
  return mw.from_bytes(dtype, support.read(made[key] .. "/matrices")):reshape(-1, size, size),
    mw.from_bytes("f64", support.read(made[key] .. "/values")):reshape(-1, size):totable()
end

local function largest(m)
  local most = 0
  for _, x in ipairs {m:unpack()} do
    if x ~= x then return math.huge end
    most = math.max(most, math.abs(x))
  end
  return most
end

-- `out` has U, V and sigma for each matrix, one under another.
local function assert_decomposed(matrices, values, out, epsilon)
  local size = matrices:dim(1)
  local mat, vec = mw["mat" .. size], mw["vec" .. size]
  for i = 0, #matrices - 1 do
    local m, u, v, sigma = mat(matrices[i]), mat(out[i]), mat(out[i], size), vec(out[i][2 * size])
    local want = values[i + 1]
    local unit = want[1] > 0 and want[1] or 1
    local function check(what, deviation)
      if math.abs(deviation) <= 16 * epsilon then return end
      error(("%s is off by %g for %s, which gave %s"):format(what, deviation, m, sigma))
    end
    for name, rotation in pairs {U = u, V = v} do
      check(name .. " times its transpose", largest(rotation * rotation:t() - mat(1)))
      check(name .. "'s determinant", rotation:det() - 1)
    end
    check("the product", largest(u * mat(sigma / unit) * v:t() - m / unit))
    for k = 0, size - 1 do
      check("a value", (math.abs(sigma:at(k)) - want[k + 1]) / unit)
      check("the order", (k == 0 or sigma:at(k - 1) >= math.abs(sigma:at(k))) and 0 or 1)
    end
  end
end

local function decomposer(size)
  local mat = mw["mat" .. size]
  return function(matrices, out, i)
    local u, sigma, v = mat(matrices[i]):svd()
    u:store(out[i])
    v:store(out[i], size)
    sigma:store(out[i][2 * size])
  end
end

for size = 2, 3 do
  local decompose = decomposer(size)
  local kernel = mw.kernel(function(matrices, out)
    if mw.global_x() < #matrices then decompose(matrices, out, mw.global_x()) end
  end)

  describe("the svd of a mat" .. size, function()
    support.each_device(function()
      for _, dtype in ipairs {"f32", "f64"} do
        it("is accurate in " .. dtype, function()
          local matrices, values = hard_matrices(size, dtype)
          local out = mw.empty(dtype, #matrices, 2 * size + 1, size)
          kernel:launch({cover = #matrices}, matrices, out)
          assert_decomposed(matrices:to("cpu"), values, out:to("cpu"), EPSILON[dtype])
        end)
      end
    end)

    it("uses no doubles for f32", function()
      local empty = mw.zeros("f32", 1, 1, 1)
      assert.not_matches("double", kernel:source(empty, empty))
    end)
  end)
end

describe("the svd on the host", function()
  it("is exact for a diagonal of integers", function()
    local u, sigma, v = mw.mat3(mw.vec3(1, -3, 2)):svd()
    assert.equal("vec3(3.0, 2.0, -1.0)", tostring(sigma))
    assert.is_true(u * mw.mat3(sigma) * v:t() == mw.mat3(mw.vec3(1, -3, 2)))
  end)

  it("keeps small values of a graded matrix, and denormal ones", function()
    assert.equal(mw.vec3(1, 1e-100, 1e-150), (select(2, mw.mat3(mw.vec3(1e-150, 1, 1e-100)):svd())))
    assert.equal(mw.vec2(0x1p-1070, 0x1p-1074),
      (select(2, mw.mat2(0, 0x1p-1074, -0x1p-1070, 0):svd())))
  end)

  it("ends, with a NaN, for a matrix that is not finite", function()
    for _, bad in ipairs {0 / 0, math.huge} do
      for place = 0, 8 do
        local m = mw.mat3(1)
        m[place // 3][place % 3] = bad
        local sum = select(2, m:svd()):dot(1)
        assert.is_true(sum ~= sum, tostring(m))
      end
    end
  end)
end)
