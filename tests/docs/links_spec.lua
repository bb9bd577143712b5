-- Every page can be reached from the README's table, and every relative link leads somewhere.
local examples = require "docs.examples"
local markdown = require "docs.markdown"
local support = require "support"

local pages = examples.pages(support.root)

it("the README's table links to every page", function()
  local rows, linked = support.read("README.md"):match("\n## Documentation\n+(|.*|)\n"), {}
  for _, link in ipairs(markdown.links(rows)) do linked[link.file] = true end
  for _, path in ipairs(pages) do
    assert.is_true(linked[path] or path == "README.md", path .. " is not in the table")
  end
end)

for _, path in ipairs(pages) do
  it("the links of " .. path .. " lead to files and headings", function()
    support.need_source()
    for _, link in ipairs(markdown.links(support.read(path))) do
      local target = link.file == "" and path or (path:match(".*/") or "") .. link.file
      assert.is_true(support.exists(target), "there is no " .. target)
      if link.anchor then
        assert.is_true(markdown.anchors(support.read(target))[link.anchor],
          target .. " has no heading #" .. link.anchor)
      end
    end
  end)
end
