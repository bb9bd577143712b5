-- The command on a pseudo-terminal, with a user typing at it.
local support = require "support"
local pty = assert(package.loadlib(support.build .. "/tests/cli/pty.so", "luaopen_pty"))()

local PATIENCE = 40 -- seconds

local Terminal = {}
Terminal.__index = Terminal

-- Hold the result in a <close> variable.
function Terminal.open(args, env)
  env = env or {}
  env.TERM, env.NO_COLOR = env.TERM or "xterm", false
  env.MOONWARP_HISTORY = env.MOONWARP_HISTORY or ""
  local command = support.command({support.moonwarp, table.unpack(args or {})}, env)
  local descriptor, process = assert(pty.spawn("exec " .. command, 100, 30))
  return setmetatable({descriptor = descriptor, process = process, unread = "", notes = 0},
    Terminal)
end

-- Opens one and waits for its first prompt.
function Terminal.prompt(args, env)
  local self = Terminal.open(args, env)
  self:expect("\n> ")
  return self
end

function Terminal:type(keys)
  assert(pty.write(self.descriptor, keys))
end

-- Waits for plain `text`, or for the end if it is nil, and returns what came before.
function Terminal:expect(text)
  local deadline = os.time() + PATIENCE
  while true do
    local first, last = self.unread:find(text or "\0", 1, true)
    if first then
      local before = self.unread:sub(1, first - 1)
      self.unread = self.unread:sub(last + 1)
      return before
    end
    local more = pty.read(self.descriptor, 1000)
    if not more and not text then return self.unread end
    if not more or os.time() > deadline then
      error(("waited for %q and saw %q"):format(text or "the end", self.unread), 2)
    end
    self.unread = self.unread .. more:gsub("\r", "")
    self.unread = self.unread:gsub("\27%[%?2004([hl])", function(state)
      self.marks_pastes = state == "h"
      return ""
    end)
    -- On a busy machine any compilation may be slow enough for a note, which is erased again.
    local erased
    self.unread, erased = self.unread:gsub("\27%[K\0277.-\0278\27%[K", "")
    self.notes = self.notes + erased
  end
end

-- Pastes as a terminal does, between marks if the program has asked for them.
function Terminal:paste(text)
  self:type(self.marks_pastes and "\27[200~" .. text .. "\27[201~" or text)
end

-- Lets the program get on for a moment, as a user would before giving up on it.
function Terminal:pause(milliseconds)
  os.execute("sleep " .. milliseconds / 1000)
end

-- Types one line, and returns what is printed between it and the next prompt.
function Terminal:enter(line, prompt)
  self:type(line .. "\r")
  return (self:expect("\n" .. (prompt or "> ")):gsub("^[^\n]*\n?", ""))
end

-- Waits for the process to end, and returns its status and its last output.
function Terminal:finish()
  local output, process = self:expect(), self.process
  self.process = nil
  return pty.finish(self.descriptor, process), output
end

function Terminal:__close()
  if self.process then pty.finish(self.descriptor, self.process, true) end
end

return Terminal
