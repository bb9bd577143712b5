-- Two warpgroups that alternate at their products never leave each other waiting.
local mw = require "moonwarp"
local support = require "support"

-- Each product adds 64 to every row.
local kernel = mw.kernel(function(out, left, right, turns, last, marks)
  local total, x = mw.tile("f32", 128, 1), left:tile(128, 64, 0, 0):load()
  local function add(y) total = total + mw.tile("f32", 128, 64):mma(x, y):rows(mw.max) end
  for y, k in mw.pipeline(turns, function(k) return right:tile(64, 64, k, 0), k end) do
    if k > last then break end
    if k == 6 then error("no such turn") end
    add(y)
  end
  marks[mw.thread_idx_x()] = 1
  add(right:tile(64, 64, 0, 0))
  out:tile(128, 1, 0, 0):store(total)
end)

support.each_device({"sim", "cuda"}, function()
  local function arguments(turns, last, marks)
    return {grid = 1}, mw.zeros("f32", 128, 1), mw.ones("bf16", 128, 64), mw.ones("bf16", 384, 64),
      turns, last, mw.zeros("f32", marks)
  end

  local function products_made(...)
    local given = {arguments(...)}
    kernel:launch(table.unpack(given))
    assert.are.equal(given[2][0][0], given[2][127][0])
    return given[2][0][0] / 64
  end

  it("warpgroups alternate through a whole loop, an empty one, and one that is left", function()
    assert.matches("bar.arrive", kernel:ptx("sm_90", arguments(6, 6, 256)))
    assert.are.same({7, 1, 3}, {products_made(6, 6, 256), products_made(0, 6, 256),
      products_made(6, 1, 256)})
  end)

  it("a fault in one warpgroup does not leave the other waiting for its turn", function()
    assert.error_matches(function() products_made(6, 6, 200) end, "out of bounds for 'marks'")
  end)

  it("a fault that the producer reaches first is put in one of the script's threads", function()
    local _, message = pcall(products_made, 7, 7, 256)
    assert.is_true(tonumber(message:match "no such turn %(block 0,0,0 thread (%d+)") < 256, message)
  end)
end)
