-- Writes the reference pages and the editor annotations from lua/moonwarp/manual, and the list of
-- what the simulator lacks.
--   moonwarp src/tools/docs.lua [folder]
local manual = require "moonwarp.manual"

local NOTICE = "Made by `make docs` from lua/moonwarp/manual and src/compiler/intrinsics.def."

local lines

local function add(format, ...)
  lines[#lines + 1] = format:format(...)
end

local function write(path, fill)
  lines = {}
  fill()
  local file = assert(io.open((arg[1] or ".") .. "/" .. path, "w"))
  assert(file:write(table.concat(lines, "\n"), "\n"))
  assert(file:close())
end

local function cell(text)
  return (text:gsub("|", "\\|"))
end

local function add_tables(sections, headings)
  for _, section in ipairs(sections) do
    add("\n## %s\n", section.title)
    if section.doc ~= "" then add("%s\n", section.doc) end
    add("%s\n%s", headings, (headings:gsub("[^|]+", "---")))
    for _, entry in ipairs(section) do
      local name = entry.kind == "class" and "**%s**" or "`%s`"
      add("| %s | %s |%s", name:format(cell(manual.signature(entry))), cell(entry.doc),
        entry.intrinsic and (" `%s` |"):format(cell(entry.intrinsic.cuda)) or "")
    end
  end
end

write("docs/reference.md", function()
  add("# Reference\n\n<!-- %s -->\n", NOTICE)
  add("`mw` is `require \"moonwarp\"`. Arguments in brackets are optional. What kernels call is")
  add("under [intrinsics](intrinsics.md). `help()` at the prompt reads the same descriptions.")
  add_tables(manual.sections, "| Name | Meaning |")
end)

write("docs/intrinsics.md", function()
  add("# Intrinsics\n\n<!-- %s -->\n", NOTICE)
  add("Each can be called in a kernel, and the maths and casts on the host too. The code follows")
  add("the operands' types; the last column gives the spelling for `float`.")
  add_tables(manual.intrinsic_sections, "| Call | Meaning | CUDA |")
end)

-- Of a pattern's terms, "mma|wgmma" and "sp" give "`mma`, `wgmma` with `.sp`".
local function spell_pattern(pattern)
  local terms = {}
  for term in pattern:gmatch("%S+") do
    terms[#terms + 1] = term:gsub("|", ", "):gsub("[^, ]+", #terms == 0 and "`%0`" or "`.%0`")
  end
  return table.concat(terms, " with ")
end

local function read(path)
  local file <close> = assert(io.open(path))
  return file:read("a")
end

local before, after = read("docs/simulator.md"):match(
  "^(.-<!%-%- The table is made by `make docs`[^\n]*\n)\n.-\n\n(.*)\n$")

write("docs/simulator.md", function()
  add("%s\n| It lacks | In PTX |\n|---|---|", before)
  local parts, forms = {}, {}
  for part, pattern in read("src/sim/ptx/lacking.def"):gmatch('\nLACKS%("(.-)", "(.-)"%)') do
    if not forms[part] then parts[#parts + 1] = part end
    forms[part] = (forms[part] and forms[part] .. ", " or "") .. spell_pattern(pattern)
  end
  for _, part in ipairs(parts) do
    add("| %s | %s |", part:gsub("^.", string.upper), forms[part])
  end
  add("\n%s", after)
end)

local function qualified(type)
  return (type:gsub("%f[%w]%u%w+", function(name)
    return assert(manual.entries[name], name) and "moonwarp." .. name
  end))
end

local function add_doc(entry)
  for line in (entry.doc .. " "):gmatch("%S" .. (".?"):rep(94) .. "%f[ ]") do add("---%s", line) end
end

local function add_function(entry)
  add("")
  add_doc(entry)
  local names = {}
  for i, param in ipairs(entry.params) do
    names[i] = param.name:gsub("%?", "")
    add("---@param %s %s", param.name, qualified(param.type))
  end
  if entry.type then add("---@return %s", qualified(entry.type)) end
  add("function %s(%s) end", entry.name, table.concat(names, ", "))
end

local OPERATORS = ("add sub mul div idiv mod pow band bor bxor shl shr "):gsub(" ", "(Operand) ") ..
  "unm bnot"
local OPERATORS_OF = {Buffer = OPERATORS, Tile = OPERATORS:gsub("Operand", "Tile|number")}

-- Declares a class or a module's table, with its members.
local function add_owner(owner, class)
  add("---@class %s", class)
  for operator in (OPERATORS_OF[owner] or ""):gmatch("%S+") do
    add("---@operator %s: %s", qualified(operator), class)
  end
  local functions = {}
  for _, entry in ipairs(manual.entries) do
    if entry.owner == owner and entry.kind == "field" then
      add("---@field %s %s # %s", entry.name:sub(#owner + 2):gsub("^(.*)$",
        entry.type:find("%?$") and "%1?" or "%1"), qualified(entry.type:gsub("%?$", "")), entry.doc)
    elseif entry.owner == owner then
      functions[#functions + 1] = entry
    end
  end
  if #functions > 0 or manual.modules[owner] then add("local %s = {}", owner) end
  for _, entry in ipairs(functions) do add_function(entry) end
end

for owner, module in pairs(manual.modules) do
  write("lua/annotations/" .. module:gsub("%.", "/") .. ".lua", function()
    add("---@meta %s\n-- %s", module, NOTICE)
    for _, entry in ipairs(owner == "mw" and manual.entries or {}) do
      if not entry.owner then
        add("")
        add_doc(entry)
      end
      if entry.kind == "alias" then
        add("---@alias %s %s", qualified(entry.name), qualified(entry.type))
      elseif entry.kind == "class" then
        add_owner(entry.name, qualified(entry.name .. (entry.type and ": " .. entry.type or "")))
      end
    end
    add("")
    add_owner(owner, module)
    add("\nreturn %s", owner)
  end)
end
