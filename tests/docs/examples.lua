-- Makes tests of the examples in a README and its docs, marked as docs/development.md says.
local busted = require "busted"
local support = require "support"
local markdown = require "docs.markdown"
local launcher = require "mpi.launcher"

local assert, it = busted.assert, busted.it
local examples = {}

local function why_not(block)
  local words = block.words
  if words.mpi then return launcher.missing(support.build) end
  if words.gpu and not support.has_gpu then return "it needs a real GPU" end
  if (words.sim or words.nvrtc or words.cuda) and not support.has_nvrtc then
    return "NVRTC is not installed"
  end
  if words.cuda and not support.has_gpu and not support.exists(support.standin) then
    return "the stand-in driver needs cuda.h"
  end
end

-- A folder that looks like the top of the repository, with the page's own files in it.
local function workspace(root, blocks)
  local folder = support.temp_dir()
  support.succeeds(support.exec {"ln", "-s", support.build, folder .. "/build"})
  support.succeeds(support.exec {"ln", "-s", root .. "/scripts", folder})
  for _, block in ipairs(blocks) do
    if block.words.file then support.write(folder .. "/" .. block.words.file, block.text) end
  end
  return folder
end

-- Each "$ " line is a command, "> " and ">> " lines are its input, and the rest is its output.
local function run_console(block, folder)
  for command, rest in block.text:gsub("\n%$ ", "\n\0$ "):gmatch("%$ ([^\n]*)\n([^\0]*)") do
    local input, shown = {}, {}
    for line in rest:gmatch("[^\n]+") do
      local typed = line:match("^>>? (.*)")
      table.insert(typed and input or shown, typed or line)
    end
    local result = support.exec({"sh", "-c", "exec 2>&1; " .. command}, {
      cwd = folder, stdin = table.concat(input, "\n"),
      env = {PATH = support.build .. ":" .. os.getenv("PATH")},
    })
    assert.is_true(markdown.matches(table.concat(shown, "\n"), result.stdout), result.stdout)
    assert.is_true(result.status == 0 or block.words.fails == true, result.stdout)
  end
end

-- Runs the lines of a shell block that start the command. Those that build or install are left to
-- the tests of the build.
local function describe_commands(root, block, blocks)
  for line in block.text:gmatch("[^\n]+") do
    local command = line:match("^(.-) *#") or line
    local is_job = command:find("^mpirun .*build/moonwarp")
    if is_job or command:find("^build/moonwarp ") then
      it(command, function()
        if command:find("--check", 1, true) then support.need_nvrtc() end
        local missing = is_job and launcher.missing(support.build)
        support.skip_unless(not missing, missing)
        support.succeeds(support.exec({"sh", "-c", command},
          {cwd = workspace(root, blocks), env = is_job and launcher.env}))
      end)
    end
  end
end

local function is_run_by_console(file, blocks)
  for _, block in ipairs(blocks) do
    if block.language == "console" and block.text:find(file, 1, true) then return true end
  end
  return false
end

-- The README and every page at any depth of docs, as paths from `root`.
function examples.pages(root)
  return support.lines(("cd %s && find README.md docs -name '*.md' | sort"):format(
    support.quote(root)))
end

-- Declares a test for each example of a page. They run on today's build, with `root`'s scripts.
function examples.declare(root, path)
  local page = support.read(root .. "/" .. path)
  local blocks, session = markdown.blocks(page), {}
  for _, block in ipairs(blocks) do
    local title, reason = "the example at line " .. block.line, why_not(block)
    if reason then
      it(title, function() support.skip(reason) end)
    elseif block.language == "console" then
      it(title, function() run_console(block, workspace(root, blocks)) end)
    elseif block.language == "sh" then
      describe_commands(root, block, blocks)
    elseif block.words.mpi then
      it(title .. " runs on three ranks", function()
        support.succeeds(
          launcher.run(3, {support.moonwarp, support.temp_file("example.lua", block.text)}, {}))
      end)
    elseif block.language == "lua"
      and not (block.words.file and is_run_by_console(block.words.file, blocks)) then
      session[#session + 1] = block.line
    end
  end
  if #session > 0 then
    it("its Lua examples run and print what they show", function()
      local folder = workspace(root, blocks)
      -- A page that tunes has a cache of its own, so that no result is remembered.
      local env = {MOONWARP_CACHE = page:find("mw.tune", 1, true) and folder .. "/cache"}
      support.succeeds(support.run(
        {support.root .. "/tests/docs/session.lua", path, table.unpack(session)},
        {stdin = page, cwd = folder, env = env}))
    end)
  end
end

return examples
