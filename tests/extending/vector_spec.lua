local mw = require "moonwarp"
local support = require "support"

local vec2, vec3, vec4 = mw.vec2, mw.vec3, mw.vec4
local ONE = {grid = 1, block = 1}

-- Each takes a = (1, 2, 3) and b = (4, -6, 12), which a kernel reads from a buffer.
local cases = {
  {function(a, b) return a + b end, {5, -4, 15}},
  {function(a, b) return a - b end, {-3, 8, -9}},
  {function(a, b) return a * b end, {4, -12, 36}},
  {function(a, b) return b / a end, {4, -3, 4}},
  {function(a, b) return b // (a + 2) end, {1, -2, 2}},
  {function(a, b) return b % (a + 2) end, {1, 2, 2}},
  {function(a) return a ^ 2 end, {1, 4, 9}},
  {function(a) return 6 / -a end, {-6, -3, -2}},
  {function(a, b) return a:cross(b) end, {42, 0, -14}},
  {function(a, b) return a:min(b) end, {1, -6, 3}},
  {function(_, b) return b:max(5) end, {5, 5, 12}},
  {function(_, b) return b:map(mw.abs) end, {4, 6, 12}},
  {function(a) return a:map(function(x) return x * x + a.z end) end, {4, 7, 12}},
  {function(a, b) return vec3(a:dot(b), b:length(), #a) end, {28, 14, 3}},
  {function(a) return vec3(0, a.y * 2, 0):normalize() end, {0, 1, 0}},
  {function(a, b) return vec3(a == b and 1 or 0, a == a * 1 and 1 or 0, 0) end, {0, 1, 0}},
  {function(a, b) return a.x > b.y and a or b end, {1, 2, 3}},
  {function(a, b) return vec3(vec2(a.x, a.y):dot(vec2(b.x)), (vec2(1, a.z) * 2):unpack()) end,
    {12, 2, 6}},
  {function(a)
    local v = vec4(a.x, a.y, a.z, 4) * vec4(a.y)
    return vec3(v.w, v:dot(v), #v)
  end, {8, 120, 4}},
  {function(a, b)
    local sum = vec3(0)
    for _ = 1, mw.i32(b.x) do sum = sum + a end
    return sum
  end, {4, 8, 12}},
}

local function assert_near(want, got, case)
  for i = 1, 3 do assert.near(want[i], got[i], 1e-5, "case " .. case) end
end

describe("vectors on the host", function()
  it("compute part by part", function()
    for n, case in ipairs(cases) do
      assert_near(case[2], {case[1](vec3(1, 2, 3), vec3(4, -6, 12)):unpack()}, n)
    end
  end)

  it("print, compare, and move to and from buffers", function()
    local b = mw.buffer("i32", {1, 2, 3, 4, 5})
    assert.equal("vec4(2, 3, 4, 5)", tostring(vec4(b, 1)))
    vec2(8, 9):store(b, 3)
    assert.same({1, 2, 3, 8, 9}, b:totable())
    assert.is_false(vec2(1) == vec3(1))
  end)

  it("refuse wrong parts and operands at the script's line", function()
    for _, make in ipairs {
      function() return vec3(1, 2) + 0 end, function() return vec3(1, 2, 3, 4) + 0 end,
      function() return vec3() + 0 end, function() return vec3("1", 2, 3) + 0 end,
    } do
      support.raises(make, "vector_spec.lua:", "vec3 takes 3 numbers")
    end
    support.raises(function() return vec2(1) + vec3(1) end, "vector_spec.lua:",
      "a vec2 combines with a vec2 or a number")
    support.raises(function() return vec2(1):cross(vec2(1)).x end, "only a vec3")
  end)
end)

describe("vectors in kernels", function()
  local all = mw.kernel(function(input, out)
    for n = mw.unroll(1), #cases do
      cases[n][1](vec3(input[0]), vec3(input[1])):store(out[n - 1])
    end
  end)

  support.each_device(function()
    it("compute part by part", function()
      local out = mw.zeros("f32", #cases, 3)
      all:launch(ONE, mw.buffer("f32", {{1, 2, 3}, {4, -6, 12}}), out)
      for n, got in ipairs(out:totable()) do assert_near(cases[n][2], got, n) end
    end)

    it("move 16 bytes at once", function()
      local b = mw.buffer("f32", {1, 2, 3, 4})
      mw.kernel(function(x)
        mw.store_vector(x, 0, (vec4(mw.load_vector(x, 0)) * 2):unpack())
      end):launch(ONE, b)
      assert.same({2, 4, 6, 8}, b:totable())
    end)

    it("report mistakes at the script's line", function()
      for body, cause in pairs {
        ["x[0] = mw.vec3(x, 1).x"] = "index 3 out of bounds for 'x' of length 3",
        ["x[0] = mw.vec3(1, 2).x"] = "vec3 takes 3 numbers",
        ["mw.vec3(0.5):store(x)"] = "cannot store a float in 'x'",
      } do
        local fn = load("local mw = ... return function(x)\n" .. body .. "\nend", "=mine")(mw)
        local message = support.raises(function()
          mw.kernel(fn):launch(ONE, mw.zeros("i32", 3))
          mw.sync()
        end, "mine:2: " .. cause)
        assert.not_matches("moonwarp/", message)
      end
    end)
  end)

  it("stay in registers, and in f32", function()
    support.need_nvrtc()
    local ptx = mw.kernel(function(x)
      local sum = vec3(0)
      for i = 0, #x - 1 do sum = sum + vec3(x[i]):normalize():cross(vec3(0.1, 1, 2)) end
      sum:store(x[0])
    end):ptx("sm_90", mw.zeros("f32", 1, 3))
    assert.not_matches("%.local", ptx)
    assert.not_matches("%.f64", ptx)
  end)
end)
