-- A tuning result is stored under its kernel's generated code, so that text must stay as it was. A
-- failure means that some change to the compiler must be left out when pass_as_released is true.
local mw = require "moonwarp"
local names = require "released.names"
local releases = require "released.releases"

releases.each(function(release)
  local recorded = dofile(release.folder .. "/stored/names.lua")
  setup(function() mw.use("lua") end)

  it("its names for written kernels are today's", function()
    assert.are.same(recorded.written, names.of_written(recorded.source))
  end)

  it("its names for generated kernels are today's", function()
    assert.is_true(#recorded.generated >= 100)
    for _, program in ipairs(recorded.generated) do
      assert.are.equal(program.digest, names.of_generated(program.source), program.source)
    end
  end)
end)
