local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local cases = require "library.cases"

-- Random123's known answers for philox4x32 with 10 rounds: a counter, a key and the result.
local VECTORS = {
  {0, 0, 0, 0, 0, 0, 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8},
  {0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff,
    0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd},
  {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344, 0xa4093822, 0x299f31d0,
    0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1},
}

local SEED = 0xfedcba9876543210

describe("K.philox", function()
  it("gives the published answers on the host", function()
    for _, v in ipairs(VECTORS) do
      assert.are.same({table.unpack(v, 7)}, {K.philox(table.unpack(v, 1, 6))})
    end
  end)

  cases.each_device(nil, function()
    it("gives the published answers in a kernel", function()
      local rows = mw.buffer("u32", VECTORS)
      for i = 0, #rows - 1 do rows[i]:slice(6):fill(0) end
      mw.kernel(function()
        local v = rows[mw.thread_idx_x()]
        v[6], v[7], v[8], v[9] = K.philox(v[0], v[1], v[2], v[3], v[4], v[5])
      end):launch {grid = 1, block = #rows}
      assert.are.same(VECTORS, rows:totable())
    end)
  end)
end)

describe("K.random", function()
  cases.each_type(cases.ALL, {cpu = "f32 f64", sim = "i8 f16 f32 u64"}, function(dtype)
    it("makes its elements from Philox's words in order, at any length", function()
      for _, n in ipairs {0, 1, 33, 4096 + 37} do
        cases.same(cases.list(n, function(i) return cases.random(dtype, SEED, i - 1) end),
          K.random(dtype, SEED, n))
      end
    end)
  end)

  it("takes any shape, and a seed that is a whole float", function()
    local b = K.random("f32", 7.0, 2, 3, 4)
    assert.are.same({2, 3, 4}, b.shape)
    assert.are.equal(K.random("f32", 7, {6, 4}):bytes(), b:bytes())
    assert.are_not.equal(K.random("f32", 8, 24):bytes(), b:bytes())
  end)
end)

describe("K.generator", function()
  it("gives K.random's numbers from stream 0, and Philox's words from any", function()
    for _, dtype in ipairs {"f32", "f64"} do
      local generator = K.generator(SEED)
      cases.same(cases.list(9, function() return generator:uniform(dtype) end),
        K.random(dtype, SEED, 9))
    end
    local generator = K.generator(SEED, -5)
    for i = 0, 8 do assert.are.equal(cases.word(SEED, -5, i), generator:bits()) end
  end)

  it("draws normal numbers with the right mean, variance and tails", function()
    local generator, N, sum, squares, far = K.generator(1), 40000, 0, 0, 0
    for _ = 1, N do
      local x = generator:normal()
      sum, squares, far = sum + x, squares + x * x, far + (math.abs(x) > 1.96 and 1 or 0)
    end
    -- Each bound is four standard errors.
    assert.is_near(0, sum / N, 0.02)
    assert.is_near(1, squares / N, 0.03)
    assert.is_near(0.05, far / N, 0.0044)
  end)

  cases.each_device(nil, function()
    it("gives a kernel the host's numbers, through loops and branches", function()
      local function draw(stream)
        local generator, sum = K.generator(SEED, stream), mw.f64(0)
        for _ = 1, stream do
          if generator:bits() % 2 == 0 then sum = sum + generator:uniform() end
        end
        return sum, generator:normal("f64")
      end
      local sums, normals = mw.empty("f64", 40), mw.empty("f64", 40)
      mw.kernel(function()
        local i = mw.global_x()
        sums[i], normals[i] = draw(i)
      end):launch {grid = 1, block = 40}
      cases.same(cases.list(40, function(i) return (draw(i - 1)) end), sums)
      cases.same(cases.list(40, function(i) return (select(2, draw(i - 1))) end), normals, 1e-12)
    end)
  end)
end)
