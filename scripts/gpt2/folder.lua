-- The folder of a checkpoint: reads its files, and names them in errors.
local mw = require "moonwarp"

---@class gpt2.Folder
---@field path string
local Folder = {}
Folder.__index = Folder

---@param path string
---@return gpt2.Folder
function Folder.new(path)
  return setmetatable({path = path:gsub("([^/])$", "%1/")}, Folder)
end

---Raises an error about a file, unless the condition holds.
---@param condition any
---@param name string
---@param format string
---@param ... any
function Folder:need(condition, name, format, ...)
  if not condition then error(("%s%s: %s"):format(self.path, name, format:format(...)), 0) end
end

---@param name string
---@return boolean
function Folder:has(name)
  local file <close> = io.open(self.path .. name, "rb")
  return file ~= nil
end

---@param name string
---@return string
function Folder:read(name)
  local file <close>, problem = io.open(self.path .. name, "rb")
  if not file then error("cannot open " .. problem, 0) end
  local text, cause = file:read "a"
  self:need(text, name, "%s", cause)
  return text
end

---@param name string of a file that holds a JSON object
---@return table
function Folder:read_json(name)
  local ok, value = pcall(mw.parse_json, self:read(name))
  self:need(ok, name, "%s", ok or value:gsub("^.-:%d+: ", "", 1))
  self:need(type(value) == "table", name, "it is not a JSON object")
  return value
end

return Folder
