-- What --pack and --pack-info do and print.
local mw = require "moonwarp"
local display = require "moonwarp.display"

---src/bind/packing.c and rehearsal.c describe each of these.
---@class moonwarp.Packing
---@field begin fun(path: string, archs?: string)
---@field finish fun(): string
---@field list fun(path: string): {arch: string, nvrtc: integer}[], moonwarp.PackItem[]
---@field open fun(b: moonwarp.Buffer): ...
---@field spell fun(outline: any): string, function?
---@field defer fun(outline: any, is_computed: boolean, ...: moonwarp.Buffer): moonwarp.Buffer
---@field twin fun(b: moonwarp.Buffer, shape: integer[], other?: moonwarp.Buffer): moonwarp.Buffer
---@field pose fun(n: integer, fn: function): boolean
---@field vary fun()
---@field count fun(): integer
local packing = require "moonwarp.packing"

---@alias moonwarp.PackItem {kind: string, arch: string, name: string, size: integer}

local pack = {}

local KINDS = {program = "kernel", module = "CUDA C++", tuning = "tuning"}

---@param machine {arch: string, nvrtc: integer}
---@return string
local function describe(machine)
  local major, minor = machine.nvrtc // 1000, machine.nvrtc % 1000 // 10
  local capability = tonumber(machine.arch:match("_(%d+)$"))
  if not capability then return "processors" end
  local spelled = ("%d.%d"):format(capability // 10, capability % 10)
  if machine.arch:find("^sm_") then
    return ("GPUs from %s to %d.x, with a driver for CUDA %d"):format(
      spelled, capability // 10, major)
  end
  return ("PTX for GPUs from %s on, with a driver for CUDA %d.%d"):format(spelled, major, minor)
end

---@param items moonwarp.PackItem[]
---@return string[][]
local function list_items(items)
  local entries, by_name = {}, {}
  for _, item in ipairs(items) do
    local key = KINDS[item.kind] and KINDS[item.kind] .. "\0" .. item.name
    if key and not by_name[key] then
      by_name[key] = {key = key, kind = KINDS[item.kind], name = item.name, archs = {}, size = 0}
      entries[#entries + 1] = by_name[key]
    end
    if key then
      local entry = by_name[key]
      if not entry.archs[item.arch] then table.insert(entry.archs, item.arch) end
      entry.archs[item.arch], entry.size = (entry.archs[item.arch] or 0) + 1, entry.size + item.size
    end
  end
  table.sort(entries, function(a, b) return a.key < b.key end)
  local rows = {{"  kind", "name", "size", "variants"}}
  for _, entry in ipairs(entries) do
    local counts = {}
    for n, arch in ipairs(entry.archs) do
      counts[n] = ("%s (%d)"):format(arch, entry.archs[arch])
    end
    table.sort(counts)
    rows[#rows + 1] = {"  " .. entry.kind, entry.name, display.bytes(entry.size),
      table.concat(counts, ", ")}
  end
  return rows
end

---@param path string
function pack.print(path)
  local machines, items = packing.list(path)
  local rows, is_listed = {}, {}
  for _, machine in ipairs(machines) do
    if not is_listed[machine.arch] then
      rows[#rows + 1] = {"  " .. machine.arch, describe(machine)}
    end
    is_listed[machine.arch] = true
  end
  print(("%s, made by Moonwarp %s, is for:"):format(path, mw.version))
  print(display.table(rows, 2))
  print(#items == 0 and "It is empty." or "It holds:\n" .. display.table(list_items(items), 4))
end

---@param path string
---@param archs? string with commas between them
---@param say fun(text: string)
---@return fun(completed: boolean): boolean finish
function pack.begin(path, archs, say)
  if path:find("%.lua$") then
    error(("--pack takes the file to write, and '%s' looks like a script"):format(path), 0)
  end
  packing.begin(path, archs)
  return function(completed)
    if not completed then
      say(("moonwarp: the script failed, so nothing is added to %s"):format(path))
      return false
    end
    local ok, notes = pcall(packing.finish)
    if notes ~= "" then say("moonwarp: " .. notes:gsub("\n$", "")) end
    return ok
  end
end

return pack
