-- Runs the examples in the README and the docs.
local examples = require "docs.examples"
local support = require "support"

for _, path in ipairs(examples.pages(support.root)) do
  describe(path, function() examples.declare(support.root, path) end)
end

describe("a wrong example is caught", function()
  for code, complaint in pairs {
    ["print(1 + 1) --> 3"] = 'the page shows "3", but it is "2"',
    ["if false then print(1) end --> 1"] = "the line printed nothing",
    ["print(1) --> error: boom"] = "no error",
    ["nonsense()"] = "page:2: attempt to call",
  } do
    it(code, function()
      local result = support.run({"tests/docs/session.lua", "page", "2"},
        {stdin = "```lua\n" .. code .. "\n```\n"})
      assert.equal(1, result.status)
      support.contains(result.stderr, complaint)
    end)
  end
end)
