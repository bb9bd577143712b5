-- Tab completion of names, fields and methods. It calls nothing that the user has typed.
local complete = {}

local KEYWORDS = [[and break do else elseif end false for function goto if in local nil not or
  repeat return then true until while]]
local MAX_INHERITANCE = 8

---Calls `visit` with each table that gives `value` fields, nearest first.
---@param value any
---@param visit fun(fields: table)
local function each_table(value, visit)
  for _ = 1, MAX_INHERITANCE do
    if type(value) == "table" then visit(value) end
    local metatable = getmetatable(value)
    if type(metatable) ~= "table" then return end
    value = rawget(metatable, "__methods") or rawget(metatable, "__index")
  end
end

---The fields that one of Moonwarp's own userdata, or a complex value, declares.
---@param value any
---@return string[]
local function declared_fields(value)
  local metatable = getmetatable(value)
  local is_ours = type(value) == "userdata"
    or rawequal(metatable, package.loaded["moonwarp.complex"])
  return is_ours and type(metatable) == "table" and rawget(metatable, "__fields") or {}
end

---@param value any
---@param name string
---@return any
local function field_of(value, name)
  for _, field in ipairs(declared_fields(value)) do
    if field == name then return value[name] end
  end
  local found
  each_table(value, function(fields)
    if found == nil then found = rawget(fields, name) end
  end)
  return found
end

---The names that may follow `path`, such as "mw." or "b:" or "".
---@param path string
---@param locals table<string, any>
---@return table<string, true>
local function names_after(path, locals)
  local value, names = setmetatable(locals, {__index = _G}), {}
  for name in path:gmatch("[%w_]+") do value = field_of(value, name) end
  local wants_method = path:sub(-1) == ":"
  local fields = declared_fields(value)
  if not wants_method and #fields > 0 then
    for _, name in ipairs(fields) do names[name] = true end
    return names
  end
  each_table(value, function(members)
    for name, member in next, members do
      if type(name) == "string" and (not wants_method or type(member) == "function") then
        names[name] = true
      end
    end
  end)
  for keyword in (path == "" and KEYWORDS or ""):gmatch("%a+") do names[keyword] = true end
  return names
end

---@param names string[]
---@param columns integer
---@return string
local function listing(names, columns)
  local width, lines = 0, {}
  for _, name in ipairs(names) do width = math.max(width, #name + 2) end
  local height = math.ceil(#names / math.max(1, columns // width))
  for i, name in ipairs(names) do
    local row = (i - 1) % height + 1
    lines[row] = (lines[row] or "") .. name .. (" "):rep(width - #name)
  end
  return (table.concat(lines, "\n"):gsub(" +\n", "\n"))
end

---Completes the word that ends `text`.
---@param text string
---@param locals table<string, any> the prompt's locals
---@param columns integer the terminal's width
---@return string? insert, string? choices
function complete.word(text, locals, columns)
  if not text:find("[%w_.:]$") then return "  " end -- spacing, as in pasted code
  local path, prefix = text:match("[%w_.:]*$"):gsub("^.*%.%.", ""):match("^(.-)([%w_]*)$")
  if path:find("^[.:%d]") then return end -- after a call, an index or a number

  local matches = {}
  for name in pairs(names_after(path, locals)) do
    local hidden = name:find("^__") and not prefix:find("^_")
    if name:sub(1, #prefix) == prefix and name:find("^[%a_][%w_]*$") and not hidden then
      matches[#matches + 1] = name
    end
  end
  if #matches == 0 then return end
  table.sort(matches)
  local common = matches[1]
  while matches[#matches]:sub(1, #common) ~= common do common = common:sub(1, -2) end
  if #common > #prefix then return common:sub(#prefix + 1) end
  return nil, #matches > 1 and listing(matches, columns) or nil
end

return complete
