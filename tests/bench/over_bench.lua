-- mw.index against the same kernel with a cover and a guard written by hand.
local mw = require "moonwarp"
local bench = require "bench.harness"

local CASES = {
  {shape = {4000}, function(from, to)
    local i = mw.index()
    to[i] = from[i] + 1
  end, function(from, to)
    local i = mw.global_x()
    if i < #to then to[i] = from[i] + 1 end
  end},
  {shape = {60, 70}, function(from, to)
    local y, x = mw.index()
    to[y][x] = from[y][x] + 1
  end, function(from, to)
    local x, y = mw.global_x(), mw.global_y()
    if x < to:dim(1) and y < #to then to[y][x] = from[y][x] + 1 end
  end},
  {shape = {10, 20, 30}, function(from, to)
    local z, y, x = mw.index()
    to[z][y][x] = from[z][y][x] + 1
  end, function(from, to)
    local x, y, z = mw.global_x(), mw.global_y(), mw.global_z()
    if x < to:dim(2) and y < to:dim(1) and z < #to then to[z][y][x] = from[z][y][x] + 1 end
  end},
}

local function count_instructions(fn, config, shape)
  local to = mw.zeros("f32", shape)
  mw.counters(true)
  mw.kernel(fn):launch(config, mw.zeros("f32", shape), to)
  mw.sync()
  local count = 0
  for _, line in ipairs(mw.counters(true)) do count = count + line.instructions end
  assert(to:bytes() == ("<f"):pack(1):rep(#to:bytes() // 4), "an element was missed")
  return count
end

bench.section("PTX instructions executed on sim, with `over`", "mw.index", "A guard by hand")
if not bench.has_nvrtc() then
  return bench.not_measured({name = "every shape"}, "NVRTC is not installed")
end
mw.use("sim")
for _, case in ipairs(CASES) do
  local shape, cover = case.shape, {}
  for axis = #shape, 1, -1 do cover[#cover + 1] = shape[axis] end
  bench.row {name = table.concat(shape, " x "), at_most = 1,
    ours = count_instructions(case[1], {over = shape}, shape),
    theirs = count_instructions(case[2], {cover = cover}, shape)}
end
