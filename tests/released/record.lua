-- Run by a release's own command, for snapshot.sh: fills stored/ with files that the release writes
-- and with recorded.lua, which describes them and its interface. It prints the release's version.
--   moonwarp record.lua SOURCE_TREE GETENV_LIBRARY
local mw = require "moonwarp"
local shell = require "support.shell"
local surface = require "released.surface"

local source, preload = ...
local build = source .. "/build"

local function sorted_keys(map)
  local keys = {}
  for key in pairs(map) do keys[#keys + 1] = key end
  table.sort(keys)
  return keys
end

local function serialise(value)
  if type(value) ~= "table" then return ("%q"):format(value) end
  local fields = {}
  for i, key in ipairs(sorted_keys(value)) do
    fields[i] = ("[%q] = %s,\n"):format(key, serialise(value[key]))
  end
  return "{\n" .. table.concat(fields) .. "}"
end

-- Ours are known by their prefix. Others' are the strings in capitals of a file that calls getenv.
local function variable_names()
  local names = {}
  for _, path in ipairs(shell.lines(("find %s/src %s/lua -name '*.c' -o -name '*.lua'"):format(
    shell.quote(source), shell.quote(source)))) do
    local text = shell.read(path):gsub("LUA_REGISTRYINDEX, %b\"\"", "") -- a key, not a variable
    local reads = text:find("%f[%w]getenv%(")
    for name in text:gmatch('"=?(%u[%u%d_][%u%d_]+)"') do
      if reads or name:find("^MOONWARP_") then names[name] = true end
    end
  end
  return sorted_keys(names)
end

local SHAPES = {{24}, {4, 6}, {2, 3, 4}, {2, 1, 3, 4}, {0}}

-- An element type is an export that also names a type of buffer. The bytes are of every size and
-- sign, and the first and last elements have all their bits set or clear.
local function save_arrays()
  local arrays = {}
  for _, dtype in ipairs(sorted_keys(mw)) do
    for _, shape in ipairs(pcall(mw.zeros, dtype, 1) and SHAPES or {}) do
      local bytes = {}
      for i = 1, #mw.zeros(dtype, table.unpack(shape)):bytes() do
        bytes[i] = string.char(i <= 8 and 255 or i <= 16 and 0 or i * 89 % 256)
      end
      local flat = mw.from_bytes(dtype, table.concat(bytes))
      local file = ("stored/%s-%s.npy"):format(dtype, table.concat(shape, "x"))
      flat:reshape(table.unpack(shape)):save(file)
      arrays[#arrays + 1] = {
        file = file, dtype = dtype, shape = shape, bytes = flat:bytes(), values = flat:totable(),
      }
    end
  end
  return arrays
end

-- Beside each result goes the text that it was stored under, for other machines: see stored_spec.
local function store_tunings()
  local native, tunings, writes = require "moonwarp.tuning", {}, {}
  local remember = native.remember
  function native.remember(key, value)
    writes[#writes + 1] = {key = key, value = value}
    remember(key, value)
  end
  for index, case in ipairs(dofile("stored/tunings.lua")) do
    for _, kind in ipairs(case.devices) do
      local device = mw.use(kind)
      case.search()
      local recalled, stored = case.search(), writes[#tunings + 1]
      assert(stored and recalled.remembered, "the release does not recall its own result")
      tunings[#tunings + 1] = {
        index = index, name = case.name, kind = kind, model = device.model,
        details = device.details, key = stored.key, value = stored.value,
        shown = tostring(recalled), config = tostring(recalled.config), seconds = recalled.seconds,
      }
    end
  end
  return tunings
end

-- Compiled code is keyed by the inodes of this machine's compilers, so no other could use it.
local function drop_compiled_code(tunings)
  local values = {}
  for _, tuning in ipairs(tunings) do values[tuning.value] = true end
  for _, path in ipairs(shell.lines("find stored/cache -type f")) do
    if not values[shell.read(path):sub(1, -17)] then assert(os.remove(path)) end
  end
end

mw.use("cpu")
local help, names = shell.exec {build .. "/moonwarp", "--help"}.stdout, variable_names()
local recorded = {
  help = help, variable_names = names,
  symbols = surface.symbols(build), lua = surface.lua(), flags = surface.flags(build, help),
  variables = surface.variables(build, names, preload),
  arrays = save_arrays(), tunings = store_tunings(),
}
drop_compiled_code(recorded.tunings)
shell.write("stored/recorded.lua", "return " .. serialise(recorded) .. "\n")
require("released.names").record("stored/names.lua")
print(mw.version)
