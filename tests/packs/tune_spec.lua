-- mw.tune with a pack, on a machine that has no compiler.
local customer = require "packs.customer"
local support = require "support"

local script = support.temp_file("tune.lua", [[
local mw = require "moonwarp"
local x = mw.zeros("i32", tonumber(arg[1])):fill(1)
local function strided(choice)
  local each = choice.each
  return mw.kernel(function(v)
    local first = mw.global_x() * each
    for i = first, mw.min(first + each, #v) - 1 do v[i] = 2 * v[i] end
  end, {name = "double"}), {cover = (#x + each - 1) // each}
end
local best = mw.tune(strided, {space = {each = {1, 8}, block = {64}}, runs = 1}, x)
best:launch(x)
assert(x[0] == 2 and x[#x - 1] == 2)
for _, trial in ipairs(best.trials) do assert(trial.seconds, trial.error) end
print(best.remembered and "remembered" or #best.trials .. " trials", best.choice.each, best.seconds)
]])

support.each_device({"cpu", "cuda"}, function(kind)
  local pack, printed
  local function need_pack()
    if pack then return end
    pack, printed = customer.pack(customer.arch(kind), {"--device=" .. kind, script, 100})
  end

  it("the result is carried", function()
    need_pack()
    assert.equal("remembered" .. printed:match("\t.*"),
      support.succeeds(customer.run(kind, pack, {script, 100})))
    assert.matches("tuning +double", support.succeeds(support.run {"--pack-info", pack}))
  end)

  it("another size is tuned from the pack's choices", function()
    need_pack()
    support.contains(support.succeeds(customer.run(kind, pack, {script, 333})), "2 trials")
  end)

  it("a result that the cache had is packed with all of its choices", function()
    need_pack()
    local again, output = customer.pack(customer.arch(kind), {"--device=" .. kind, script, 100})
    support.contains(output, "remembered")
    support.contains(support.succeeds(customer.run(kind, again, {script, 100})), "remembered")
    support.contains(support.succeeds(customer.run(kind, again, {script, 333})), "2 trials")
  end)
end)

it("a GPU tunes for itself when the pack was made on cpu", function()
  support.need_standin()
  local pack = customer.pack("sm_90", {script, 100})
  support.contains(support.succeeds(customer.run(90, pack, {script, 100})), "2 trials")
end)
