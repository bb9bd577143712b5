-- The refusals of kernels with tiles: their words and lines, which every device shares.
local mw = require "moonwarp"
local raises_at = require "support.raises_at"
local refusals = require "tiles.refusals"
local support = require "support"

-- The body is line 3.
local TEMPLATE = [[
local mw = ... return function(m, n) local function fetch(k) return m:tile(4, 8, k, 0) end
  local t, w, id = mw.tile("f32", 4, 8), fetch(0), mw.thread_idx_x()
  %s
end]]

local function kernel_of(body)
  return mw.kernel(assert(load(TEMPLATE:format(body), "=kernel"))(mw))
end

support.each_device(function()
  for _, case in ipairs(refusals) do
    it("refuses " .. case[1], function()
      local message = support.raises(function()
        kernel_of(case[1]):launch({grid = 1}, mw.zeros("f32", 4, 8), 1)
      end)
      assert.are.equal("kernel:3: " .. case[2], message:sub(1, #case[2] + 10), message)
      assert.is_nil(message:find "moonwarp/", message)
    end)
  end

  it("refuses a config that does not suit tiles", function()
    local kernel, m = kernel_of "w:store(t)", mw.zeros("f32", 4, 8)
    for _, config in ipairs {{cover = 128}, {over = m}, {}} do
      raises_at(function() kernel:launch(config, m, 1) end, "tiles is launched with a grid")
    end
    for _, block in ipairs {1, 16, 96, {32, 2}} do
      raises_at(function() kernel:launch({grid = 1, block = block}, m, 1) end,
        "tiles cannot have a block of", "a power of two from 32 to 1024")
    end
  end)
end)

describe("only a GPU", function()
  local function refusal(body, arch, config)
    support.need_nvrtc()
    local kernel, m = kernel_of(body), mw.zeros("f32", 4, 8)
    return support.raises(function() kernel:ptx(arch, config, m, 1) end, "kernel:3: ")
  end

  it("refuses tiles that another's shared memory would hold", function()
    support.contains(refusal([[for x in mw.pipeline(n, function() return m:tile(256, 128, 0, 0) end)
      do end]], "sm_75", {grid = 1}), "they need 131072 bytes of shared memory, and sm_75 leaves")
  end)

  it("refuses more different pipelines than it can keep track of", function()
    local loops = {}
    for n = 1, 32 do
      loops[n] = ("for x in mw.pipeline(n, function() return m:tile(8, %d, 0, 0) end, \z
        {stages = 1}) do end"):format(8 * n)
    end
    support.contains(refusal(table.concat(loops, " "), "sm_90", {grid = 1}),
      "too many different pipelines")
  end)

  it("refuses a block that is too small for a tile", function()
    support.contains(refusal("mw.tile('f32', 128, 128)", "sm_90", {grid = 1, block = 32}),
      "a tile of 128 x 128 cannot fit a block of 32 threads")
  end)
end)

describe("outside a kernel", function()
  it("tiles are an error", function()
    local m, words = mw.zeros("f32", 4, 8), "tiles have no meaning outside a kernel"
    raises_at(function() mw.tile("f32", 4, 8) end, words)
    raises_at(function() m:tile(4, 8, 0, 0) end, words)
    raises_at(function() for _ in mw.pipeline(1, print) do end end, words)
  end)

  it("a mock thread stands for its whole block", function()
    local m = mw.buffer("i32", {{1, 2}, {3, 4}, {5, 6}})
    mw.thread(0, 1, {grid = 2, block = 32}):run(function()
      local window = m:tile(2, 2, mw.block_idx_x(), 0)
      window:store(window + window:rows(mw.max))
    end)
    assert.are.same({{1, 2}, {3, 4}, {11, 12}}, m:totable())
  end)
end)
