-- Compiles the entries typed at a prompt so that a top-level `local` lasts to later ones.
--
-- Each such local stays a real variable: an entry ends by making a closure over it, and a later
-- entry that mentions the name is joined to that closure's upvalue.

---@class moonwarp.Scope
---@field private cells table<string, function> for each local, a closure that returns it
---@field private open any[] the values of `<close>` locals, oldest first
local Scope = {}
Scope.__index = Scope

local KEEP = "_moonwarp_keep"

---@return moonwarp.Scope
function Scope.new()
  return setmetatable({cells = {}, open = {}}, Scope)
end

---Every word of `text` that could be a variable. Words in strings and comments do no harm.
---@param text string
---@return string[]
local function names_in(text)
  local names, seen = {}, {_ENV = true}
  for name in text:gmatch("%f[%w_][%a_][%w_]*") do
    if not seen[name] and load("local " .. name) then names[#names + 1] = name end
    seen[name] = true
  end
  return names
end

---Makes each top-level `<close>` a `<const>`, since it is to last past its entry.
---@param body string
---@return string body, string[] names
local function defer_closing(body)
  local names = {}
  return body:gsub("([%w_]+)(%s*)()<%s*close%s*>", function(name, space, at)
    -- Only at the top level is the text so far a whole chunk; only in a comment may "!" follow.
    local before = body:sub(1, at - 1)
    if not load(before, nil, "t") or load(before .. "!", nil, "t") then return nil end
    names[#names + 1] = name
    return name .. space .. "<const>"
  end), names
end

---@param value any
---@return function
local function new_cell(value)
  return function() return value end
end

---@private
---@param closures table<string, function>
---@param closing string[] the names among them that were declared `<close>`
function Scope:keep(closures, closing)
  for _, name in ipairs(closing) do
    local value = closures[name]()
    local metatable = debug.getmetatable(value)
    if value and not (metatable and rawget(metatable, "__close")) then
      error(("variable '%s' got a non-closable value"):format(name), 0)
    end
    self.open[#self.open + 1] = value
  end
  for name, closure in pairs(closures) do
    local upvalue = debug.getupvalue(closure, 1)
    if upvalue == name then
      self.cells[name] = closure
    elseif not upvalue then -- a <const> that Lua folded away
      self.cells[name] = new_cell(closure())
    end
  end
end

---@private
---@param body string a whole chunk
---@param chunk_name string
---@return function?, string?
function Scope:link(body, chunk_name)
  local known, closures = {KEEP}, {}
  for _, name in ipairs(names_in(body)) do
    if self.cells[name] then known[#known + 1] = name end
    closures[#closures + 1] = ("%s = function() return %s end"):format(name, name)
  end
  local head = ("local %s = ... return function(...) "):format(table.concat(known, ", "))
  local keep = ("\n;%s{%s} end"):format(KEEP, table.concat(closures, ", "))
  -- Nothing may follow a `return`, and then no local is left to keep.
  local lasting, closing = defer_closing(body)
  local outer, problem = body:find("local") and load(head .. lasting .. keep, chunk_name, "t"), nil
  if not outer then outer, problem = load(head .. body .. "\nend", chunk_name, "t") end
  if not outer then return nil, problem end

  local entry = outer(function(found) self:keep(found, closing) end)
  for i = 1, debug.getinfo(entry, "u").nups do
    local cell = self.cells[debug.getupvalue(entry, i)]
    if cell then debug.upvaluejoin(entry, i, cell, 1) end
  end
  return entry
end

---Compiles an expression or statements. On failure the third result says whether more lines
---might complete the text.
---@param text string
---@param chunk_name string
---@param first_line integer the number that messages give to the text's first line
---@return function? entry, string? problem, boolean? unfinished
function Scope:compile(text, chunk_name, first_line)
  local padding, problem, unfinished = ("\n"):rep(first_line - 1), nil, false
  for _, body in ipairs {"return " .. text, text} do
    local chunk
    chunk, problem = load(padding .. body, chunk_name, "t")
    if chunk then return self:link(padding .. body, chunk_name) end
    unfinished = unfinished or tostring(problem):sub(-5) == "<eof>"
  end
  return nil, problem, unfinished
end

---Closes the `<close>` locals, newest first, as the end of a script would.
function Scope:close()
  if #self.open == 0 then return end
  local _ <close> = table.remove(self.open, 1)
  self:close()
end

---The locals that are in scope, with their values (false for nil).
---@return table<string, any>
function Scope:locals()
  local values = {}
  for name, cell in pairs(self.cells) do values[name] = cell() or false end
  return values
end

return Scope
