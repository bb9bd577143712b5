-- The examples in a release's README, docs and man page run on today's build, as they show.
local examples = require "docs.examples"
local releases = require "released.releases"
local support = require "support"

releases.each(function(release)
  for _, path in ipairs(examples.pages(release.folder)) do
    describe(path, function() examples.declare(release.folder, path) end)
  end

  it("the man page's example", function()
    local page = support.read(release.folder .. "/docs/moonwarp.1"):gsub("\\%-", "-")
    assert.are.equal("144.0\n", support.succeeds(support.run_script(page:match("%.EX\n(.*)%.EE"))))
  end)

  it("the C example in docs/embedding.md", function()
    local source = support.read(release.folder .. "/docs/embedding.md"):match("```c\n(.-)```")
    local program = support.temp_dir() .. "/example"
    support.succeeds(support.exec({"cc", "-I", release.folder .. "/include", "-xc", "-", "-o",
      program, "-L", support.build, "-Wl,-rpath," .. support.build, "-lmoonwarp"},
      {stdin = source}))
    -- The C compiler that it starts inherits the sanitizer, and leaks.
    local env = {LD_PRELOAD = support.sanitizer, ASAN_OPTIONS = "detect_leaks=0"}
    assert.are.equal(source:match("// (%S+)\n") .. "\n",
      support.succeeds(support.exec({program}, {env = env})))
  end)
end)
