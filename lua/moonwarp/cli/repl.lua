-- The prompt: reads entries from a terminal or a pipe, runs them and prints their results.
local Scope = require "moonwarp.cli.scope"
---@type {open_devices: fun(): moonwarp.Device[]}
local command = require "moonwarp.command"
local display = require "moonwarp.display"

---@class moonwarp.Editor
---@field read fun(self, prompt: string, completer: function): string|false|nil false after Ctrl-C
---@field remember fun(self, line: string)

---What the command supplies from C.
---@class moonwarp.Terminal
---@field is_terminal boolean whether standard input is one
---@field editor fun(): moonwarp.Editor
---@field call fun(fn: function, ...): boolean, ... pcall that Ctrl-C stops; kernels are waited for
---@field interrupted fun(): boolean whether Ctrl-C was pressed since the last `call` began
---@field columns fun(): integer
---@field create_private fun(path: string) makes a missing file, for the user alone to read

local repl = {}

---@alias moonwarp.Reader fun(prompt: string): string|false|nil

---@param terminal moonwarp.Terminal
---@param scope moonwarp.Scope
---@param prepare fun()
---@return moonwarp.Reader
local function editing_reader(terminal, scope, prepare)
  local editor, complete = terminal.editor(), require "moonwarp.cli.complete"
  local remember = require("moonwarp.cli.history").attach(terminal, editor)
  local function completer(text)
    prepare()
    return complete.word(text, scope:locals(), terminal.columns())
  end
  return function(prompt)
    local line = editor:read(prompt, completer)
    if line then remember(line) else print() end
    return line
  end
end

---@param prompts boolean
---@return moonwarp.Reader
local function plain_reader(prompts)
  return function(prompt)
    io.stdout:write(prompts and prompt or ""):flush()
    local line = io.stdin:read("l")
    if not line and prompts then print() end
    return line and (line:gsub("\r$", ""))
  end
end

---Prints an error. A traceback is kept only as far as it tells of the user's own functions.
---@param problem any
local function complain(problem)
  local text = tostring(problem)
  local message, traceback = text:match("^(.*)\nstack traceback:(.-\n[^\n]*)\n[^\n]*'call'")
  if message then
    local frames = {}
    for frame in traceback:gmatch("\n\t[^\n]*") do
      if not (frame:find("^\n\t[[(]") or frame:find("^\n\tmoonwarp/")) then
        frames[#frames + 1] = frame:gsub("local 'entry'$", "main chunk")
      end
    end
    text = #frames > 1 and message .. "\nstack traceback:" .. table.concat(frames) or message
  end
  io.stdout:flush()
  io.stderr:write(text, "\n")
end

local function print_results(...)
  local texts = table.pack(...)
  for i = 1, texts.n do
    local value = texts[i]
    texts[i] = type(value) == "function" and require("moonwarp.help").signature(value)
      or display.value(value)
  end
  if texts.n > 0 then print(table.unpack(texts, 1, texts.n)) end
end

---@param entry function
local function evaluate(entry)
  print_results(entry())
end

---@class moonwarp.Session
---@field terminal moonwarp.Terminal
---@field scope moonwarp.Scope
---@field read moonwarp.Reader
---@field prompts boolean
---@field lines integer how many have been read
---@field told table<moonwarp.Device, true> the lost devices that the user knows of
local Session = {}
Session.__index = Session

---Whether `text` is another shell's way out, and means nothing here.
---@param text string
---@return boolean
function Session:wants_to_leave(text)
  local name = text:match("^%s*(%l+)[ ()]*$")
  return (name == "exit" or name == "quit") and self.prompts
    and rawget(_G, name) == nil and self.scope:locals()[name] == nil
end

---Reads lines until they make an entry. Ctrl-C starts afresh.
---@return function? entry nil with no problem at the end of input
---@return string? problem
function Session:read_entry()
  -- With no prompts the input is a script, whose messages should give its own line numbers.
  local first_line, text, problem = self.prompts and 1 or self.lines + 1, nil, nil
  while true do
    local prompt = rawget(_G, text and "_PROMPT2" or "_PROMPT") or text and ">> " or "> "
    local line = self.read(tostring(prompt))
    if line == nil then return nil, problem end
    if line then
      self.lines = self.lines + 1
      text = text and text .. "\n" .. line
        or line:gsub("^\u{FEFF}", ""):gsub("^#!.*", ""):gsub("^=", "")
      if self:wants_to_leave(text) then return nil, "To leave, press Ctrl-D or call os.exit()." end
      local entry, unfinished
      entry, problem, unfinished = self.scope:compile(text, "=stdin", first_line)
      if not unfinished then return entry, problem end
    else
      text, problem = nil, nil
    end
  end
end

---Says, once for each loss, that a device's context is gone and how to ask for a new one.
function Session:offer_reset()
  for _, device in ipairs(command.open_devices()) do
    if device.lost and not self.told[device] then
      complain(("Run mw.device(%q):reset() to ask for a new context. The driver may refuse; " ..
        "then restart moonwarp."):format(device.name))
    end
    self.told[device] = device.lost or nil
  end
end

---Runs until the input ends.
---@param terminal moonwarp.Terminal
---@param prompts boolean whether someone is typing, so that errors do not count as failure
---@param finish_start fun() the slow part of the start, which waits for the first entry or Tab
---@return boolean ok
function repl.run(terminal, prompts, finish_start)
  local scope, all_ok, is_prepared = Scope.new(), true, false
  local function prepare()
    if not is_prepared then finish_start() end
    is_prepared = true
  end
  local session = setmetatable({
    terminal = terminal, scope = scope, prompts = prompts, lines = 0, told = {},
    read = terminal.is_terminal and editing_reader(terminal, scope, prepare)
      or plain_reader(prompts),
  }, Session)
  while true do
    local entry, problem = session:read_entry()
    if not prompts and terminal.interrupted() then return false end
    if not entry and not problem then break end
    prepare()
    local ok = false
    if entry then ok, problem = terminal.call(evaluate, entry) end
    if entry and terminal.is_terminal and terminal.interrupted() then print() end -- past the ^C
    if not ok then complain(problem) end
    if not prompts and terminal.interrupted() then return false end
    all_ok = all_ok and ok
    session:offer_reset()
  end
  local closed, problem = terminal.call(scope.close, scope)
  if not closed then complain(problem) end
  return all_ok and closed or prompts
end

return repl
