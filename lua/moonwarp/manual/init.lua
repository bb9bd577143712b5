-- The description of every export, from which come help(), the reference pages and the editor
-- annotations. The other files here hold its text, in this form:
--
--   = A section's title
--   class Name [: Parent]          alias Name = TYPE
--   owner.field: TYPE              owner.fn(name: TYPE, name?: TYPE): TYPE      Class:method(...)
--     Indented lines describe what stands above them.
--
-- Types are spelled as LuaLS spells them, with no "moonwarp." before the capitalised names.
local mw = require "moonwarp"

---@class moonwarp.ManualEntry
---@field kind "function"|"field"|"class"|"alias"
---@field name string such as "mw.zeros", "Buffer:slice" or "Buffer"
---@field owner? string "mw", "K", "mpi" or a class
---@field params? {name: string, type: string}[]
---@field type? string a field's type, a function's results, a class's parent or an alias's meaning
---@field doc string
---@field intrinsic? moonwarp.Intrinsic

---@class moonwarp.ManualSection
---@field title string
---@field doc string
---@field [integer] moonwarp.ManualEntry

local manual = {}

---The module that each lower-case owner stands for.
manual.modules = {mw = "moonwarp", K = "moonwarp.kernels", mpi = "moonwarp.mpi"}

---@param text string such as "a: integer, b?: fun(x, y)"
---@return {name: string, type: string}[]
local function parse_params(text)
  local params = {}
  local function hide_commas(group) return (group:gsub(",", "\0")) end
  for param in text:gsub("%b()", hide_commas):gsub("%b<>", hide_commas):gmatch("[^,]+") do
    local name, type = param:gsub("\0", ","):match("^ *([^:]+): (.*)")
    params[#params + 1] = {name = assert(name, text), type = type}
  end
  return params
end

---@param line string
---@return moonwarp.ManualEntry
local function parse_entry(line)
  local kind, name, type = line:match("^(%l+) (%w+) ?[:=]? ?(.*)")
  if kind then return {kind = kind, name = name, type = type ~= "" and type or nil, doc = ""} end
  local owner, rest
  name, owner, rest = line:match("^((%w+)[.:][%w_%[%]]+)(.*)")
  local params = assert(rest, line):match("^%b()")
  return {
    kind = params and "function" or "field", name = name, owner = owner, doc = "",
    params = params and parse_params(params:sub(2, -2)),
    type = rest:sub(params and #params + 1 or 1):match("^: (.*)"),
  }
end

---@type moonwarp.ManualSection[]
manual.sections = {}

local PARTS = {"core", "arrays", "kernels", "tiles", "extending", "scheduling", "modules", "mpi"}

for _, part in ipairs(PARTS) do
  local section, latest
  for line in require("moonwarp.manual." .. part):gmatch("[^\n]+") do
    if line:find("^= ") then
      section = {title = line:sub(3), doc = ""}
      manual.sections[#manual.sections + 1], latest = section, section
    elseif line:find("^  ") then
      latest.doc = latest.doc .. line:sub(latest.doc == "" and 3 or 2)
    else
      latest = parse_entry(line)
      section[#section + 1] = latest
    end
  end
end

local GROUPS = {
  {"index", "Indices"}, {"derived", "Derived indices"}, {"barrier", "Barriers and fences"},
  {"memory", "Memory"}, {"atomic", "Atomics"}, {"warp", "Warp operations"},
  {"reduction", "Reductions"}, {"maths", "Maths"}, {"cast", "Casts"}, {"loop", "Loops"},
}
local PARAM_TYPES = {array = "Buffer", type = "Type", p = "boolean", x = "any", y = "any",
  z = "any", v = "any", expected = "number", ["..."] = "any", re = "number", im = "number"}
local RESULTS = {index = "integer", derived = "integer", loop = "integer", memory = "Buffer",
  is_block_leader = "boolean", is_warp_leader = "boolean", warp_all = "boolean",
  warp_any = "boolean", load_vector = "any ...", barrier = false, atomic_store = false,
  store_vector = false, context = "Context", bool = "boolean", complex = "Complex",
  c64 = "Complex", c128 = "Complex", warp_scan = "any ...", block_scan = "any ..."}

---@param intrinsic moonwarp.Intrinsic
---@return moonwarp.ManualEntry
local function intrinsic_entry(intrinsic)
  local params, optional = {}, ""
  for word in intrinsic.params:gsub("%[", "[ "):gmatch("[^%s,%]]+") do
    if word == "[" then
      optional = "?"
    else
      params[#params + 1] = {name = word .. optional, type = PARAM_TYPES[word] or "integer"}
    end
  end
  local result = RESULTS[intrinsic.name]
  if result == nil then result = RESULTS[intrinsic.group] end
  return {
    kind = "function", name = "mw." .. intrinsic.name, owner = "mw", params = params,
    type = result == nil and "any" or result or nil, doc = intrinsic.doc, intrinsic = intrinsic,
  }
end

---The intrinsics describe themselves, from the compiler's table.
---@type moonwarp.ManualSection[]
manual.intrinsic_sections = {}

for i, group in ipairs(GROUPS) do
  ---@type moonwarp.ManualSection
  local section = {title = group[2], doc = ""}
  for _, intrinsic in pairs(mw.intrinsics) do
    if intrinsic.group == group[1] then section[#section + 1] = intrinsic_entry(intrinsic) end
  end
  table.sort(section, function(a, b) return a.name < b.name end)
  manual.intrinsic_sections[i] = section
end

---Every entry, in order and by name.
---@type table<integer|string, moonwarp.ManualEntry>
manual.entries = {}

for _, sections in ipairs {manual.sections, manual.intrinsic_sections} do
  for _, section in ipairs(sections) do
    for _, entry in ipairs(section) do
      assert(not manual.entries[entry.name], entry.name)
      manual.entries[#manual.entries + 1], manual.entries[entry.name] = entry, entry
    end
  end
end

---The class of one of Moonwarp's objects, from its metatable: "moonwarp.buffer" gives "Buffer".
---@param metatable any
---@return string?
function manual.class_of(metatable)
  local name = type(metatable) == "table" and rawget(metatable, "__name")
  name = type(name) == "string" and name:match("^moonwarp%.(.*)")
  if name == "thread" then return "Context" end
  return name and (("_" .. name):gsub("[_ ](%l)", string.upper)) or nil
end

---What `getmetatable` gives for each type of userdata, by its class.
---@return table<string, table>
function manual.metatables()
  local found = {}
  for _, value in pairs(debug.getregistry()) do
    local class = manual.class_of(value)
    if class then found[class] = rawget(value, "__metatable") end
  end
  return found
end

---An entry as a reader sees it: "mw.zeros(type, d0, ...) -> Buffer".
---@param entry moonwarp.ManualEntry
---@return string
function manual.signature(entry)
  if entry.intrinsic then return ("%s(%s)"):format(entry.name, entry.intrinsic.params) end
  if entry.kind == "alias" then return entry.name .. " = " .. entry.type end
  if entry.kind == "class" then return entry.name end
  if entry.kind == "field" then return entry.name:gsub("%.%[", "[") .. ": " .. entry.type end
  local names = {}
  for i, param in ipairs(entry.params) do names[i] = param.name:gsub("(.*)%?", "[%1]") end
  return ("%s(%s)%s"):format(entry.name, table.concat(names, ", "),
    entry.type and " -> " .. entry.type or "")
end

return manual
