-- The tables that --profile prints.
local display = require "moonwarp.display"

local profile = {}

local WORST = 5 -- lines shown for each kind of waste

---Adds up the timeline by what was done, and where.
---@param events fun(): moonwarp.TimelineEvent?
---@return table[] # the most time first
local function totals(events)
  local list, by_key = {}, {}
  for event in events do
    local is_kernel = event.kind == "launch" or event.kind == "compile"
    local name = is_kernel and event.name
      or event.kind == "fill" and "(fill)" or "(copy " .. event.name .. ")"
    local key = event.device .. "\0" .. name
    local total = by_key[key]
    if not total then
      total = {name = name, device = event.device, count = 0, time = 0, compile = 0, bytes = 0}
      by_key[key], list[#list + 1] = total, total
    end
    if event.kind == "compile" then
      total.compile = total.compile + event.duration
    else
      total.count, total.time = total.count + 1, total.time + event.duration
      total.bytes = total.bytes + event.bytes
    end
  end
  table.sort(list, function(a, b) return a.time > b.time end)
  return list
end

---@param amount number
---@param format fun(amount: number): string
---@return string
local function unless_zero(amount, format)
  return amount > 0 and format(amount) or "-"
end

---A row for each kernel and each kind of copy.
---@param events fun(): moonwarp.TimelineEvent?
---@return string
function profile.kernels(events)
  local rows = {{"kernel", "device", "launches", "time", "mean", "compile", "bytes"}}
  for _, total in ipairs(totals(events)) do
    rows[#rows + 1] = {
      total.name, total.device, total.count, unless_zero(total.time, display.seconds),
      unless_zero(total.time / math.max(total.count, 1), display.seconds),
      unless_zero(total.compile, display.seconds), unless_zero(total.bytes, display.bytes),
    }
  end
  return display.table(rows, 2)
end

local WASTES = {
  {
    title = "coalescing",
    -- Of what Moonwarp's own kernels waste, a script can mend only what its strides cause. The
    -- ragged ends of rows cost less than that.
    can_be_mended = function(c) return c.global_sectors >= 1.4 * c.ideal_sectors end,
    cost = function(c) return c.global_sectors - c.ideal_sectors end,
    text = function(c)
      return ("%.1f sectors a request where %.1f would do, in %d requests"):format(
        c.global_sectors / c.global_requests, c.ideal_sectors / c.global_requests,
        c.global_requests)
    end,
  },
  {
    title = "bank conflicts",
    cost = function(c) return c.bank_conflicts end,
    text = function(c)
      return ("%d conflicts in %d requests"):format(c.bank_conflicts, c.shared_requests)
    end,
  },
  {
    title = "divergence",
    cost = function(c) return c.divergent_branches end,
    text = function(c)
      return ("%d of %d branches split a warp"):format(c.divergent_branches, c.branches)
    end,
  },
}

---The source lines that waste the most, by the simulator's counts.
---@param counters moonwarp.Counters[]
---@return string
function profile.lines(counters)
  local sections = {}
  for i, waste in ipairs(WASTES) do
    table.sort(counters, function(a, b) return waste.cost(a) > waste.cost(b) end)
    local rows = {}
    for _, line in ipairs(counters) do
      if #rows == WORST or waste.cost(line) <= 0 then break end
      if not line.built_in or waste.can_be_mended and waste.can_be_mended(line) then
        local place = ("%s:%d"):format(line.file, line.line)
        rows[#rows + 1] = {"", place, line.kernel, waste.text(line)}
      end
    end
    sections[i] = ("worst %s:%s"):format(
      waste.title, #rows > 0 and "\n" .. display.table(rows, 4) or " none")
  end
  return table.concat(sections, "\n")
end

return profile
