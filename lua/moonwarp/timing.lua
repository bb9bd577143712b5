-- kernel:time: how long a launch takes, once it is compiled and warm.
local mw = require "moonwarp"
---@type moonwarp.Failures
local failure = require "moonwarp.failure"
local display = require "moonwarp.display"
local Backup = require("moonwarp.tune").Backup
---@type any
local native = require "moonwarp.tuning"

local timing = {}

local WARM_UP, BUDGET = 0.02, 0.25 -- seconds
local MIN_RUNS, MAX_RUNS = 5, 1000

local Timing = {__name = "moonwarp.timing"}

---@return string
function Timing:__tostring()
  return ("median %s, spread %s (min %s, max %s, warm caches, %d runs on %s)"):format(
    display.seconds(self.median), display.seconds(self.spread), display.seconds(self.min),
    display.seconds(self.max), self.runs, self.device)
end

---Times `launch` by events on its stream.
---@param launch fun()
---@param stream? moonwarp.Stream
---@param backup moonwarp.tune.Backup put back after each launch, off the clock
---@return number[] seconds sorted
local function sample(launch, stream, backup)
  local start, stop, samples = mw.event(), mw.event(), {}
  local function once()
    start:record(stream)
    launch()
    stop:record(stream)
    local seconds = start:elapsed(stop)
    backup:restore(stream)
    return seconds
  end
  once() -- compiles it
  local deadline = mw.clock() + WARM_UP
  repeat once() until mw.clock() > deadline
  deadline = mw.clock() + BUDGET
  repeat
    samples[#samples + 1] = once()
  until #samples == MAX_RUNS or #samples >= MIN_RUNS and mw.clock() > deadline
  table.sort(samples)
  return samples
end

---@param samples number[] sorted
---@param fraction number
---@return number
local function quantile(samples, fraction)
  local place = 1 + fraction * (#samples - 1)
  local below = samples[math.floor(place)]
  return below + (samples[math.ceil(place)] - below) * (place % 1)
end

---@param kernel moonwarp.Kernel
---@param config moonwarp.ConfigLike
---@param ... any
---@return moonwarp.Timing
function timing.time(kernel, config, ...)
  if not (getmetatable(kernel) and kernel.launch) then
    failure.raise("time is a method: write kernel:time(config, ...)")
  end
  config = mw.config(config)
  local args = table.pack(...)
  local backup <close> = setmetatable({}, Backup)
  backup:add(native.written(kernel, config, ...))
  local samples = sample(function()
    kernel:launch(config, table.unpack(args, 1, args.n))
  end, config.stream, backup)
  return setmetatable({
    median = quantile(samples, 0.5),
    spread = quantile(samples, 0.75) - quantile(samples, 0.25),
    min = samples[1],
    max = samples[#samples],
    runs = #samples,
    device = mw.device().name,
  }, Timing)
end

return timing
