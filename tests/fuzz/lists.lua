-- What a buffer of structs must act as: a Lua list of tables, in which a store keeps a copy.
-- It shares no code with the buffers, and the tables of vectors and matrices are plain ones.
local mw = require "moonwarp"

local lists = {}

local PARTS = {"x", "y", "z"}

-- A type is a name, or a list of fields as mw.struct takes them.
local ELEMENT = {
  {"id", "i64"}, {"pos", "vec3d"}, {"vel", "vec3d"}, {"on", "bool"}, {"age", "i16"},
  {"link", {{"to", "i32"}, {"at", "vec2d"}}}, {"turn", "mat2d"}, {"tags", "i64", 2},
}
local SHAPES = {vec2d = {"f64", 2}, vec3d = {"f64", 3}, mat2d = {"vec2d", 2}}

local function struct_of(fields)
  local own = {}
  for n, field in ipairs(fields) do
    own[n] = {field[1], type(field[2]) == "table" and struct_of(field[2]) or field[2], field[3]}
  end
  return mw.struct(own)
end

lists.Element = struct_of(ELEMENT)

-- Where each table was stored, even if it has been replaced since.
local addresses = setmetatable({}, {__mode = "k"})

-- Set when a table goes back to a place that it was taken from. It may then be the one that is
-- there, as in Lua, or have been copied; so whoever set this to false cannot judge what follows.
lists.is_open = false

-- Set when a table that has a place is copied to another, after which a write to it may be a fault.
lists.has_copied = false

-- Set when an entry is assigned in an array field that is no longer in its list.
lists.has_lost_write = false

-- For each table that was stored, the holder and the key.
local owners = setmetatable({}, {__mode = "k"})

local function is_attached(value)
  local owner = owners[value]
  return not owner or rawequal(owner.holder[owner.key], value) and is_attached(owner.holder)
end

local copy

-- A table whose keys have types, and whose fields keep copies.
local function holder(address, type_of, is_array)
  local fields = {}
  return setmetatable({}, {
    __index = fields,
    __pairs = function()
      return function(_, n) if fields[n + 1] then return n + 1, fields[n + 1] end end, nil, -1
    end,
    __newindex = function(self, key, value)
      if is_array and not is_attached(self) then lists.has_lost_write = true end
      if rawequal(fields[key], value) then return end
      local type, length = type_of(key)
      fields[key] = copy(type, length, value, address .. "." .. key)
      if addresses[fields[key]] then owners[fields[key]] = {holder = self, key = key} end
    end,
  })
end

local function copy_array(type, length, value, address)
  local array = holder(address, function() return type end, true)
  local first = addresses[value] and 0 or 1
  for n = 0, length - 1 do array[n] = value[first + n] end
  return array
end

local function copy_struct(fields, value, address)
  local struct = holder(address, function(key)
    for _, field in ipairs(fields) do
      if field[1] == key then return field[2], field[3] end
    end
  end)
  for _, field in ipairs(fields) do struct[field[1]] = value[field[1]] end
  return struct
end

local function copy_parts(type, value, address)
  local part, size = table.unpack(SHAPES[type])
  local made = mw[type:sub(1, 4)](0.0)
  for n = 1, size do made[PARTS[n]] = copy(part, nil, value[PARTS[n]], address .. "." .. n) end
  return made
end

function copy(type, length, value, address)
  local made
  if length then
    made = copy_array(type, length, value, address)
  elseif SHAPES[type] then
    made = copy_parts(type, value, address)
  elseif mw[type] then
    return mw[type](value)
  else
    made = copy_struct(type, value, address)
  end
  lists.is_open = lists.is_open or not length and addresses[value] == address
  lists.has_copied = lists.has_copied or addresses[value] ~= nil
  addresses[made] = address
  return made
end

-- A list from 0 of copies of `elements`, with the view `field` of a buffer.
function lists.new(name, elements)
  local list = copy(ELEMENT, #elements, elements, name)
  return rawset(list, "field", function(_, key)
    return setmetatable({}, {
      __index = function(_, n) return list[n][key] end,
      __newindex = function(_, n, value) list[n][key] = value end,
    })
  end)
end

local function flatten(type, length, value, path, into)
  if length then
    local first = addresses[value] and 0 or 1
    for n = 0, length - 1 do flatten(type, nil, value[first + n], path .. "[" .. n .. "]", into) end
  elseif SHAPES[type] then
    for n = 1, SHAPES[type][2] do
      flatten(SHAPES[type][1], nil, value[PARTS[n]], path .. "." .. PARTS[n], into)
    end
  elseif mw[type] then
    into[path] = value
  else
    for _, field in ipairs(type) do
      flatten(field[2], field[3], value[field[1]], path .. "." .. field[1], into)
    end
  end
end

-- Adds each number of a list, ours or one from `totable`, to `into`, under its path.
function lists.flatten(name, list, length, into) flatten(ELEMENT, length, list, name, into) end

return lists
