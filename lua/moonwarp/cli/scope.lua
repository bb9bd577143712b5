-- Compiles the entries typed at a prompt so that a top-level `local` lasts to later ones.
--
-- Each such local stays a real variable: an entry ends by making a closure over it, and a later
-- entry that mentions the name is joined to that closure's upvalue.

---@class moonwarp.Scope
---@field private cells table<string, function> for each local, a closure that returns it
local Scope = {}
Scope.__index = Scope

local KEEP = "_moonwarp_keep"

---@return moonwarp.Scope
function Scope.new()
  return setmetatable({cells = {}}, Scope)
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

---@param value any
---@return function
local function new_cell(value)
  return function() return value end
end

---@private
---@param closures table<string, function>
function Scope:keep(closures)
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
  local head = ("local %s = ... return function(...) %s\n"):format(table.concat(known, ", "), body)
  local keep = (";%s{%s}"):format(KEEP, table.concat(closures, ", "))
  -- Nothing may follow a `return`, and then no local is left to keep.
  local outer, problem = body:find("local") and load(head .. keep .. " end", chunk_name, "t"), nil
  if not outer then outer, problem = load(head .. "end", chunk_name, "t") end
  if not outer then return nil, problem end

  local entry = outer(function(found) self:keep(found) end)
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

---The locals that are in scope, with their values (false for nil).
---@return table<string, any>
function Scope:locals()
  local values = {}
  for name, cell in pairs(self.cells) do values[name] = cell() or false end
  return values
end

return Scope
