-- Runs the Lua blocks of the page on standard input that start at the given lines, as one session.
--   moonwarp tests/docs/session.lua NAME LINE...
local mw = require "moonwarp"
local markdown = dofile(arg[0]:match(".*/") .. "markdown.lua")
local scope = require("moonwarp.cli.scope").new()

local name, wanted, expected = arg[1], {}, {}
for i = 2, #arg do wanted[tonumber(arg[i])] = true end

local function check(line, actual)
  local shown = expected[line]
  expected[line] = nil
  if shown and not markdown.matches(shown, actual) then
    error(("%s:%d: the page shows %q, but it is %q"):format(name, line, shown, actual), 0)
  end
end

rawset(_G, "mw", mw)
rawset(_G, "K", (require "moonwarp.kernels"))

-- The `print` of one line. The first thing that it prints is what its `-->` comment shows.
rawset(_G, "print_at", function(line)
  return function(...)
    local words = table.pack(...)
    for i = 1, words.n do words[i] = tostring(words[i]) end
    check(line, table.concat(words, " "))
  end
end)

rawset(_G, "expect_error", function(line, statement)
  local ok, message = pcall(function()
    statement()
    mw.sync()
  end)
  check(line, ok and "no error" or tostring(message))
end)

local function instrument(block)
  local number = block.line - 1
  return (block.text:gsub("([^\n]*)\n", function(line)
    number = number + 1
    local code, shown = line:match("^(.-)%-%-> (.*)")
    local failure = shown and shown:match("^error: (.*)")
    expected[number] = failure and "..." .. failure .. "..." or shown
    if failure then return ("expect_error(%d, function() %s end)\n"):format(number, code) end
    return shown and code:gsub("%f[%w_]print%(", "print_at(" .. number .. ")(") .. "\n"
  end))
end

for _, block in ipairs(markdown.blocks(io.read("a"))) do
  if wanted[block.line] then
    local previous = mw.device()
    for _, device in ipairs {"sim", "lua", "cuda"} do
      if block.words[device] then mw.use(device) end
    end
    if block.words.gpu then mw.use("cuda") end
    assert(scope:compile(instrument(block), "=" .. name, block.line))()
    mw.sync()
    mw.use(previous)
    for line in pairs(expected) do check(line, "\0nothing: the line printed nothing") end
  end
end
