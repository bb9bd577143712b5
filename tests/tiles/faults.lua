-- Faults in each part of a tile kernel, as cases for everywhere.lua. Each is raised with its line,
-- leaves no thread waiting, and leaves the device able to run the same kernel.
local mw = require "moonwarp"
local matrices = require "tiles.matrices"

-- A persistent product. Each `$place` becomes a statement that may fault, or nothing. `bad` is the
-- element of `bias` past which an index is out of bounds.
local TEMPLATE = [[
local mw = ...
return function(c, a, b, bias, bad)
  $start
  for i = mw.block_idx_x(), #c // 64 - 1, mw.grid_dim_x() do
    local sum = mw.tile("f32", 64, 16)
    for x, y, turn in mw.pipeline(5, function(k)
      $fetch
      return a:tile(64, 16, i, k), b:tile(16, 16, k, 0), k
    end, {stages = 2}) do
      $body
      sum:mma(x, y)
    end
    c:tile(64, 16, i, 0):store(sum:map_at(function(row, column, v)
      $epilogue
      return v
    end))
    $after
  end
end]]

local cases = {has_faults = true}

-- `statement` faults if the argument `bad` is 1, and does no harm if it is 0.
local function case(description, place, statement, words)
  cases[#cases + 1] = {description, function()
    local _, line = TEMPLATE:match("(.*)%$" .. place):gsub("\n", "")
    local source = TEMPLATE:gsub("%$(%a+)", function(name)
      return name == place and statement or ""
    end)
    local kernel = mw.kernel(assert(load(source, "=kernel"))(mw))
    local a, b = matrices.varied("f16", 192, 80), matrices.varied("f16", 80, 16, 1)
    local c, bias = mw.empty("f32", 192, 16), mw.zeros("f32", 16)
    local passed, message = pcall(function()
      kernel:launch({grid = 2}, c, a, b, bias, 1)
      mw.sync()
    end)
    assert(not passed, "there was no fault")
    assert(message:find("^kernel:" .. line + 1 .. ": ") and message:find(words, 1, true), message)
    kernel:launch({grid = 2}, c, a, b, bias, 0)
    matrices.check(c, matrices.product(a, b))
  end}
end

local PAST_BIAS = "index 16 out of bounds for 'bias'"

case("in one thread, before any tile", "start",
  "if mw.thread_idx_x() == 5 then assert(bad == 0, 'too soon') end", "too soon")
case("in a pipeline's function, at a turn that is fetched ahead", "fetch",
  "if k == 3 and bad == 1 then error('no such turn') end", "no such turn")
case("in a pipeline's body, in every thread", "body",
  "assert(turn + i < 6 or bad == 0, 'too late')", "too late")
case("in a pipeline's body, in a map of some threads", "body",
  "sum = sum:map_at(function(r, n, v) return r == 9 and v + bias[n + bad * turn // 3] or v end)",
  PAST_BIAS)
case("in the epilogue of a persistent loop, while the next turn is fetched", "epilogue",
  "if row == 63 and i == 0 then v = v + bias[column + bad] end", PAST_BIAS)
case("in an operator, for some elements", "after",
  "local _ = 7 // (mw.i32(sum) | 1 - bad)", "attempt to divide by zero")
case("in a fold's function", "after",
  "bias:reshape(16, 1):tile(64, 1, 1, 0):store(sum:rows(function(p, q) " ..
  "assert(bad == 0 or p ~= 7, 'seven') return mw.max(p, q) end))", "seven")

return cases
