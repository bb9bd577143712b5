-- A vector is a record on the host, and takes brackets in kernels. matrix_spec has the latter.
local mw = require "moonwarp"
local support = require "support"

local vec2, vec3, mat2 = mw.vec2, mw.vec3, mw.mat2
local ONE = {grid = 1, block = 1}
local class = getmetatable(vec3(0))

local function assert_record(v)
  assert.same({}, {v[0], v[1], v[3], table.unpack(v)})
  for _ in ipairs(v) do error("a vector has no elements") end
  assert.is_table(getmetatable(v).__index)
  assert.is_nil(getmetatable(v).__newindex)
end

local function assert_stores(expected, fn, ...)
  local out = mw.zeros("i32", #expected)
  mw.kernel(fn):launch(ONE, out, ...)
  assert.same(expected, out:totable())
end

describe("on the host, a vector", function()
  it("is a record to generic code", function()
    local function copy(t)
      local made = {}
      for i, item in ipairs(t) do made[i] = item end
      for key, item in pairs(t) do made[key] = item end
      return setmetatable(made, getmetatable(t))
    end
    local v = vec3(1, 2, 3)
    assert_record(v)
    assert.equal(1, v[1] or v.x)
    assert.same({x = 1, y = 2, z = 3}, copy(v))
    v[1] = "mine"
    assert.same({"mine", 2}, {v[1], v.y})
  end)

  it("gives its parts to at and set", function()
    local v = vec3(1, 2, 3)
    v:set(0, v:at(2))
    assert.equal(vec3(3, 2, 3), v)
    support.raises(function() v:set(3, 0) end, "index 3 out of bounds for a vec3")
  end)

  it("is a record again after threads have run, or failed", function()
    local v = vec3(1, 2, 3)
    local thread = mw.thread(0, 0, ONE)
    assert.equal(3, thread:run(function() return thread:run(function() return 0 end) + v[2] end))
    assert_record(v)
    assert.is_false(pcall(thread.run, thread, error))
    assert_record(v)
    local before = mw.device()
    finally(function() mw.use(before) end)
    mw.use("lua")
    local out = mw.zeros("i32", 1)
    local launch = coroutine.create(function()
      mw.kernel(function(o, k) o[0] = v[k] end):launch(ONE, out, 3)
      out:totable()
    end)
    assert.matches("index 3 out of bounds for a vec3", select(2, coroutine.resume(launch)))
    assert_record(v)
  end)

  it("is a record while a mock thread is suspended", function()
    local v, thread = vec3(1, 2, 3), mw.thread(0, 0, ONE)
    local go = coroutine.wrap(function()
      return thread:run(function() return coroutine.yield(v[1]) or v[2] end)
    end)
    assert.equal(2, go())
    assert.is_nil(v[1])
    assert.equal(3, go())
  end)

  it("takes brackets as an element or a row", function()
    local points, m = mw.buffer("vec2i", {vec2(1, 2)}), mat2(1, 2, 3, 4)
    points[0][0], m[0][1] = m[1][0], points[0][1] * 5
    assert.equal(vec2(3, 2), points[0])
    assert.equal(mat2(1, 10, 3, 4), m)
    assert.equal(getmetatable(vec2(0)), getmetatable(m[0]))
    points[0] = m[0]
    assert.equal(vec2(2, 20), points[0] + m[0])
    support.raises(function() return points[0][2] end, "index 2 out of bounds for a vec2")
    support.raises(function() return m[0][2] end, "index 2 out of bounds for a vec2")
  end)
end)

describe("a vector's class", function()
  support.each_device(function()
    it("takes methods in its __index, for the host and for kernels", function()
      local methods = class.__index
      function methods.reflect(v, normal) return v - 2 * v:dot(normal) * normal end
      finally(function() methods.reflect = nil end)
      local up = vec3(0, 1, 0)
      assert.equal(vec3(1, -2, 3), vec3(1, 2, 3):reflect(up))
      assert.equal(vec3(0, -1, 0), mw.mat3(1)[1]:reflect(up))
      assert.equal(vec3(1, -2, 3), mw.buffer("vec3i", {vec3(1, 2, 3)})[0]:reflect(up))
      assert_stores({-2, -1}, function(out, v, k)
        out[0], out[1] = v:reflect(up)[k], mw.mat3(1)[k]:reflect(up)[1]
      end, vec3(1, 2, 3), 1)
    end)

    it("is a row's, when that meets a vector in a kernel", function()
      local m, given = mat2(1, 2, 3, 4), mat2(5, 6, 7, 8)
      local row = m[0]
      assert_stores({2, 8}, function(out, other, k)
        out[0], out[1] = (k > 0 and row or vec2(0))[k], (k > 0 and other or vec2(0))[k]
      end, given[1], 1)
    end)

    it("keeps an __index function of the script's", function()
      local methods = class.__index
      local NAMES = {"x", "y", "z", r = "x"}
      function class.__index(v, key) return NAMES[key] and v[NAMES[key]] or methods[key] end
      finally(function() class.__index = methods end)
      assert_stores({4, 4, 15, 77}, function(out, x)
        local v = vec3(x, 5, 6)
        out[0], out[1], out[3] = v.r, v[1], v:dot(v)
        for _, part in ipairs(v) do out[2] = out[2] + part end
      end, 4)
    end)
  end)
end)
