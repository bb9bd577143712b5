-- help(): the manual, at the prompt.
local manual = require "moonwarp.manual"

local help = {}

local WIDTH = 79

local INTRODUCTION = [[
Moonwarp runs Lua functions as GPU kernels. Try:

  x = mw.buffer("f32", {1, 2, 3})
  mw.sqrt(x * x + 16):max()
  double = mw.kernel(function(v) v[mw.global_x()] = 2 * v[mw.global_x()] end)
  double:launch({grid = 1, block = #x}, x)
  x

double:source(x) shows its CUDA C++, and double:time(config, x) times it.
help(mw.zeros) and help(x) describe a value; help("atomic") searches.
Tab completes a name, Ctrl-C stops what is running, and Ctrl-D leaves.
]]

---@param text string
---@return string # indented and wrapped
local function paragraph(text)
  local lines = {}
  for word in text:gmatch("%S+") do
    if #lines == 0 or #lines[#lines] + #word >= WIDTH then lines[#lines + 1] = "   " end
    lines[#lines] = lines[#lines] .. " " .. word
  end
  return table.concat(lines, "\n")
end

---@param entry moonwarp.ManualEntry
---@return string
local function describe(entry)
  return manual.signature(entry) .. "\n" .. paragraph(entry.doc) ..
    (entry.intrinsic and "\n" .. paragraph("In CUDA: " .. entry.intrinsic.cuda) or "")
end

---@param accept fun(entry: moonwarp.ManualEntry): any
---@return string? # nil if it accepts none
local function describe_all(accept)
  local texts = {}
  for _, entry in ipairs(manual.entries) do
    if accept(entry) then texts[#texts + 1] = describe(entry) end
  end
  return texts[1] and table.concat(texts, "\n")
end

---A section's title, its modules' members, and a paragraph of methods for each of its classes.
---@param section moonwarp.ManualSection
---@return string
local function index(section)
  local title, names, classes, methods = section.title, {}, {}, {}
  for _, entry in ipairs(section) do
    local owner = entry.owner or ""
    local module, method = manual.modules[owner], entry.name:match(":.*")
    if module then
      names[#names + 1] = entry.name
      if owner ~= "mw" then
        title = ("%s, after %s = require %q"):format(section.title, owner, module)
      end
    elseif methods[owner] and method then
      methods[owner] = methods[owner] .. " " .. method
    elseif method then
      classes[#classes + 1], methods[owner] = owner, entry.name
    end
  end
  local lines = {title, names[1] and paragraph(table.concat(names, " "))}
  for _, class in ipairs(classes) do lines[#lines + 1] = paragraph(methods[class]) end
  return table.concat(lines, "\n")
end

---@return string
local function overview()
  local lines = {INTRODUCTION}
  for _, section in ipairs(manual.sections) do lines[#lines + 1] = index(section) end
  local titles = {}
  for i, section in ipairs(manual.intrinsic_sections) do titles[i] = section.title:lower() end
  lines[#lines + 1] = 'Intrinsics, as in help("indices")\n' .. paragraph(table.concat(titles, ", "))
  return table.concat(lines, "\n")
end

---A class or a module, with its members.
---@param owner string
---@return string?
local function describe_owner(owner)
  return describe_all(function(entry) return entry.name == owner or entry.owner == owner end)
end

---@param section moonwarp.ManualSection
---@return string
local function introduce(section) return section.title .. "\n" .. paragraph(section.doc) end

---@param word string in lower case
---@return string? # every section with that title, in full
local function describe_titled(word)
  local texts = {}
  for _, sections in ipairs {manual.sections, manual.intrinsic_sections} do
    for _, section in ipairs(sections) do
      if section.title:lower() == word then
        if section.doc ~= "" then texts[#texts + 1] = introduce(section) end
        for _, entry in ipairs(section) do texts[#texts + 1] = describe(entry) end
      end
    end
  end
  return texts[1] and table.concat(texts, "\n")
end

---Tries a full name and a section's title. Failing those, it describes the entries that match best:
---by short name, by part of a name, or by description. Then it points to the rest with the word.
---@param text string
---@return string?
local function search(text)
  local word = text:lower()
  local whole = manual.entries[text] and describe_owner(text) or describe_titled(word)
  if whole then return whole end
  local function has_word(prose) return prose:gsub("%s+", " "):lower():find(word, 1, true) end
  local tests = {
    function(entry) return entry.name:match("[^.:]*$") == text end,
    function(entry) return has_word(entry.name) end,
    function(entry) return has_word(describe(entry)) end,
  }
  local texts, others = {}, {}
  for _, is_best in ipairs(tests) do
    texts[1] = describe_all(is_best)
    if texts[1] then
      for _, entry in ipairs(manual.entries) do
        local is_other = not is_best(entry) and has_word(describe(entry))
        if is_other then others[#others + 1] = entry.name end
      end
      break
    end
  end
  for _, section in ipairs(manual.sections) do
    if has_word(section.doc) then texts[#texts + 1] = introduce(section) end
  end
  if others[1] then texts[#texts + 1] = "See also\n" .. paragraph(table.concat(others, " ")) end
  return texts[1] and table.concat(texts, "\n")
end

---The entry of one of the library's functions, methods or intrinsics.
---@param value any
---@return moonwarp.ManualEntry?
local function find_function(value)
  local members = {}
  for owner, module in pairs(manual.modules) do members[owner] = package.loaded[module] end
  for class, metatable in pairs(manual.metatables()) do members[class] = metatable.__methods end
  for _, entry in ipairs(manual.entries) do
    local holder = entry.kind == "function" and members[entry.owner]
    if holder and rawequal(holder[entry.name:match("[^.:]*$")], value) then return entry end
  end
end

---@param value any
---@return string?
local function identify(value)
  for owner, module in pairs(manual.modules) do
    if rawequal(package.loaded[module], value) then return describe_owner(owner) end
  end
  local entry, class = find_function(value), manual.class_of(getmetatable(value))
  return entry and describe(entry) or class and describe_owner(class)
end

---How one of the library's functions is called; nil for any other.
---@param fn function
---@return string?
function help.signature(fn)
  local entry = find_function(fn)
  return entry and "function " .. manual.signature(entry)
end

---@param topic? any
function help.help(topic)
  if topic == nil or rawequal(topic, require "moonwarp") then return print(overview()) end
  local is_text = type(topic) == "string"
  print((is_text and search or identify)(topic) or ("No help for %s. help() lists the topics.")
    :format(is_text and "'" .. topic .. "'" or "this " .. type(topic)))
end

return help
