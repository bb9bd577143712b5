-- What --info prints.
local mw = require "moonwarp"
local display = require "moonwarp.display"
local product = require "moonwarp.product" --[[@as moonwarp.Product]]

local info = {}

---@param device moonwarp.Device
---@return string
function info.describe(device)
  local parts = {device.model}
  if device.memory then parts[#parts + 1] = display.bytes(device.memory) end
  if device.details ~= "" then parts[#parts + 1] = device.details end
  return table.concat(parts, "; ")
end

---@param problem any
---@return string
local function unavailable(problem)
  return "not available: " .. tostring(problem)
end

---@param banner string the command's name and version
function info.print(banner)
  local chosen, current = pcall(mw.device)
  local devices, absent = mw.devices()
  local rows = {}
  for _, kind in ipairs {"cuda", "cpu", "sim", "lua"} do
    if absent[kind] then rows[#rows + 1] = {"  " .. kind, unavailable(absent[kind])} end
    for _, device in ipairs(devices) do
      if device.kind == kind then
        local ok, text = pcall(info.describe, device)
        rows[#rows + 1] = {(device == current and "* " or "  ") .. device.name,
          ok and text or unavailable(text)}
      end
    end
  end
  print(banner)
  print("Devices (* is in use):")
  print(display.table(rows, 2))
  if not chosen then print("The device that was asked for is " .. unavailable(current)) end
  local ok, multiplier = pcall(function() return product.describe(mw.device("cpu")) end)
  if ok then print("Matrix products on cpu: " .. multiplier) end
  print("Cache: " .. (mw.cache_folder() or "none"))
end

return info
