-- A pack that was made at one size has the library's kernels for every other.
local customer = require "packs.customer"
local support = require "support"

local CASES = "tests/packs/sizes_cases.lua"

-- These read back what a kernel wrote, so they cannot run where launches do nothing.
local READS_RESULTS = {take = true, compress = true}

local names = {"sum", "chain"}
if customer.is_long then
  names = {}
  for name in support.succeeds(support.run {CASES, "list"}):gmatch("%S+") do
    names[#names + 1] = name
  end
end

local function count_sound(printed)
  assert.is_nil(printed:match("[^\n]*FAILED[^\n]*"))
  return select(2, printed:gsub("\n", ""))
end

for _, name in ipairs(names) do
  for _, device in ipairs {"cpu", 90} do
    it(("%s, on %s"):format(name, device == "cpu" and "cpu" or "a GPU"), function()
      if device ~= "cpu" then support.need_standin() end
      local pack = customer.pack(device == "cpu" and "native" or "sm_90", {CASES, name, 0, 16})
      local few = {CASES, name, 1, customer.is_long and 8 or 2, 5000}
      local expected = support.succeeds(support.run(few))
      assert.equal(few[4], count_sound(expected))
      assert.equal(expected, support.succeeds(customer.run(device, pack, few)))

      local is_idle = device ~= "cpu" and not READS_RESULTS[name]
      local many = {CASES, name, 2, customer.is_long and 150 or 20,
        device == "cpu" and 1000000 or is_idle and 20000000 or 20000}
      local result = customer.run(device, pack, many, {STANDIN_IDLE = is_idle and "1"})
      assert.equal(many[4], count_sound(support.succeeds(result)))
    end)
  end
end
