-- MOONWARP_IR shows and verifies the IR after every stage, in the emitters too.
local support = require "support"

local SCRIPT = [[
local mw = require "moonwarp"
local x, config = mw.zeros("f32", 4096), mw.config {grid = 4, block = {16, 4}}
local sum = mw.kernel(function(out, v)
  local total = mw.f32(0)
  for i = mw.thread_idx_x() + 64 * mw.thread_idx_y(), #v - 1, 64 * mw.grid_dim_x() do
    total = total + v[i] * v[i]
  end
  for i = 0, #v // 64 do total = total + v[i + mw.thread_idx_x()] end
  out[mw.global_id()] = mw.warp_sum(total)
end)
local flat = mw.kernel(function(out) out[mw.global_x()] = 1 end)
local tree = mw.kernel(function(out)
  local t, s, half = mw.thread_idx_x(), mw.shared("f32", 64), 32
  s[t] = out[t]
  while half > 0 do
    mw.sync_threads()
    if t < half then s[t] = s[t] + s[t + half] end
    half = half // 2
  end
  out[t] = s[t]
end)
local twice = mw.kernel(function(out, v)
  local i = mw.global_x()
  local j = i * i & 63
  if v[j] > 1 then out[i] = v[j] end
end)
local padded = mw.kernel(function(out, v)
  local i, value = mw.global_x(), mw.f32(0)
  if i * i < #v then value = v[i * i] end
  out[i] = value
end)
local tiled = mw.kernel(function(m) m:tile(8, 8, 0, 0):store(mw.tile("f32", 8, 8)) end)
tiled:source(x:reshape(64, 64))
tiled:c_source(x:reshape(64, 64))
twice:c_source({grid = 1, block = 64}, x, mw.zeros("f32", 64))
padded:c_source({grid = 1, block = 64}, x, mw.zeros("f32", 64))
tree:c_source({grid = 1, block = 64}, x)
sum:source(config, x, x)
sum:c_source(config, x, x)
flat:c_source(config, x)
]]

local function dump(wanted)
  local result = support.run_script(SCRIPT, {env = {MOONWARP_IR = wanted}})
  support.succeeds(result)
  local stages = {}
  for stage in result.stderr:gmatch("== %S+, after ([%w_]+)") do stages[stage] = true end
  return stages, result.stderr
end

describe("MOONWARP_IR", function()
  it("reaches every stage that the source names", function()
    support.need_source()
    local named = {}
    for _, line in ipairs(support.lines [[grep -rhE 'ir_inspect\(.*"|RUN\w*\(' src/compiler]]) do
      if not line:find("#define") then
        named[line:match('"(%w+)"') or line:match("RUN[%u_]*%(([%w_]+)%)")] = true
      end
    end
    assert.are.same(named, (dump("dump")))
  end)

  it("shows one stage by its name, with the C dialect's own operations", function()
    local stages, text = dump("copies")
    assert.are.same({copies = true}, stages)
    support.contains(text, "PREFETCH $v", "MULTIPLY_ADD", "COPY", "REDUCE.warp_sum", "STRIP.x")
  end)

  it("prints nothing when it only verifies", function()
    assert.are.equal("", select(2, dump("verify")))
  end)
end)
