-- A short run of the random programs over structs. `make fuzz-elements` is the long one.
local Batch = require "fuzz.elements"
local support = require "support"

local COUNT = 4

local function declare(first, memory, kind)
  it(("do what they do to Lua's lists, in %s memory"):format(memory), function()
    local batch = Batch.new(first, COUNT)
    batch.memory = memory
    local failures, refused = batch:check {kind}
    assert.are.same({}, failures)
    assert.is_true(refused < COUNT, refused)
  end)
end

describe("random programs over structs, matrices and a table argument", function()
  support.each_device(function(kind) declare(20, "shared", kind) end)
  -- With two buffers that may overlap, the C compiler takes seconds.
  support.each_device({"sim", "lua"}, function(kind) declare(40, "buffer", kind) end)
end)
