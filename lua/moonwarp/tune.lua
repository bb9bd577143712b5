-- mw.tune: times every choice of block size and factory parameters, and remembers the fastest.
local mw = require "moonwarp"
---@type moonwarp.Failures
local failure = require "moonwarp.failure"
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
---@type any
local native = require "moonwarp.tuning"

local M = {}

local MOST_CHOICES, DEFAULT_RUNS = 10000, 7
local HOPELESS = 4 -- a choice whose every run so far took this many times the best is given up

-- The blocks to try when the script names none, by the number of axes in the cover or `over`.
local DEFAULT_BLOCKS = {
  {32, 64, 128, 256, 512, 1024},
  {{8, 8}, {16, 8}, {16, 16}, {32, 4}, {32, 8}, {32, 16}, {32, 32}, {64, 4}, {128, 2}, {256, 1}},
  {{4, 4, 4}, {8, 8, 4}, {8, 8, 8}, {16, 4, 4}, {32, 4, 2}, {32, 8, 1}, {64, 2, 2}},
}

-- And those for a kernel with tiles, whose work is the same with any block.
local TILE_BLOCKS = {64, 128, 256, 512}

---@class moonwarp.tune.Trial
---@field choice table<string, any>
---@field kernel? any
---@field config? any
---@field seconds? number
---@field error? string

---@param value any
---@param name string
---@return boolean
local function is(value, name)
  return type(value) == "userdata" and (getmetatable(value) or {}).__name == "moonwarp." .. name
end

---@param type moonwarp.Type
---@return string
local function spell_type(type)
  if not is(type, "struct") then return type --[[@as string]] end
  local struct, parts = type --[[@as any]], {}
  for n, field in ipairs(struct.fields) do
    parts[n] = ("%q %s %d %d"):format(field[1], spell_type(field[2]), field[3] or 0, field.offset)
  end
  return ("{%s} %d"):format(table.concat(parts, ", "), struct.size)
end

---The same text in every process, where the value allows that.
---@param value any
---@return string
local function spell(value)
  if is(value, "buffer") then
    local strides = fusion.is_dense(value) and "" or " by " .. table.concat(value.strides, ",")
    return spell_type(value.dtype) .. "[" .. table.concat(value.shape, ",") .. "]" .. strides
  end
  if is(value, "param") then return spell(value:get()) end
  if is(value, "block") then return ("%dx%dx%d"):format(value.x, value.y, value.z) end
  if type(value) == "table" or type(value) == "function" then return type(value) end
  return tostring(value)
end

---@param map table<string, any>
---@return string[]
local function sorted_names(map)
  local names = {}
  for name in pairs(map) do
    if type(name) ~= "string" then failure.raise("'space' maps names to lists of values") end
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

---@param choice table<string, any>
---@return string
local function spell_choice(choice)
  local parts = {}
  for i, name in ipairs(sorted_names(choice)) do parts[i] = name .. " = " .. spell(choice[name]) end
  return table.concat(parts, ", ")
end

---@param value any
---@return boolean
local function is_list(value)
  if type(value) ~= "table" then return false end
  local count = 0
  for _ in pairs(value) do count = count + 1 end
  return count == #value or count == #value + 1 and value.n == #value
end

---@param space table<string, any[]>
---@return table<string, any>[] choices every combination
local function combine(space)
  local choices = {{}}
  for _, name in ipairs(sorted_names(space)) do
    local values, longer = space[name], {}
    if not is_list(values) or #values == 0 then
      failure.raise(("'%s' in 'space' must be a list of values to try"):format(name))
    elseif #choices * #values > MOST_CHOICES then
      failure.raise(("'space' has more than %d combinations"):format(MOST_CHOICES))
    end
    for _, choice in ipairs(choices) do
      for _, value in ipairs(values) do
        local extended = {[name] = name == "block" and mw.block(value) or value}
        for other, held in pairs(choice) do extended[other] = held end
        longer[#longer + 1] = extended
      end
    end
    choices = longer
  end
  return choices
end

---@param what any a kernel or a factory
---@param search table
---@param ... any the kernel's arguments
---@return table<string, any[]>
local function find_space(what, search, ...)
  if type(search.space) == "table" then return search.space end
  if search.space ~= nil then failure.raise("'space' maps names to lists of values") end
  local config = search.config and mw.config(search.config)
  local cover = config and (config.cover or config.over)
  if not cover and config and not config.block and is(what, "kernel") then
    what:info(config, ...) -- which raises unless it has tiles, as any other kernel needs a block
    return {block = TILE_BLOCKS}
  end
  if not cover then
    failure.raise("nothing to tune: give a 'space', or a 'config' with a cover to try blocks for, "
      .. "or with 'over'")
  end
  return {block = DEFAULT_BLOCKS[type(cover) == "table" and math.min(#cover, 3) or 1]}
end

---What src/bind/failure.c knows of the errors that the library has raised.
---@class moonwarp.Failures
---@field is fun(problem: any, status: string): boolean whether it is or passes on such a failure
---@field has_line fun(problem: any): boolean whether it is one that says where it arose
---@field split fun(problem: any): string?, string? its file and its cause, if it has a place
---@field raise fun(message: string): any at the script's line

---@param problem any
---@return boolean
local function is_interruption(problem)
  -- Lua's own command tells of Ctrl-C by these words alone.
  return failure.is(problem, "interrupted") or tostring(problem):find("interrupted!$") ~= nil
end

---Calls `fn`, and notes its error in the trial. Ctrl-C and time limits end the whole search.
---@param trial moonwarp.tune.Trial
---@param fn function
local function attempt(trial, fn, ...)
  local ok, problem = pcall(fn, trial, ...)
  if ok then return end
  trial.error = tostring(problem)
  if is_interruption(problem) or mw.device().lost then error(problem, 0) end
end

---Gives the trial its kernel and config, unless the factory declines the choice.
---@param trial moonwarp.tune.Trial
---@param what any a kernel or a factory
---@param search table
local function build(trial, what, search)
  local kernel, config = what, search.config
  if not is(what, "kernel") then
    local own
    kernel, own = what(trial.choice)
    if not kernel then return end
    if not is(kernel, "kernel") then failure.raise("the factory must return a kernel, or nil") end
    config = own or config
  end
  if not config then failure.raise("mw.tune needs a 'config', unless the factory returns one") end
  config = mw.config(config)
  trial.config = config:with(is(what, "kernel") and trial.choice or {block = trial.choice.block})
  trial.kernel = kernel
end

---Copies of the buffers that trials write, which go back when this is closed.
---@class moonwarp.tune.Backup
---@field [integer] {buffer: any, copy: any}
local Backup = {}
Backup.__index = Backup
M.Backup = Backup -- kernel:time uses it too

---Call it only while every buffer holds the caller's data.
---@param buffers any[]
function Backup:add(buffers)
  for _, buffer in ipairs(buffers) do
    local known = false
    for _, entry in ipairs(self) do known = known or entry.buffer == buffer end
    if not known then self[#self + 1] = {buffer = buffer, copy = buffer:to(buffer.device)} end
  end
end

---@param stream? any
function Backup:restore(stream)
  for _, entry in ipairs(self) do entry.buffer:copy(entry.copy, stream) end
end

function Backup:__close()
  if mw.device().lost then return end
  self:restore()
  for _, entry in ipairs(self) do entry.copy:free() end
end

---The median time of the trial's launches, each on the caller's data. The first only warms up.
---@param trial moonwarp.tune.Trial
---@param backup moonwarp.tune.Backup
---@param runs integer
---@param best number the time to beat
local function measure(trial, backup, runs, best, ...)
  local stream, start, stop, times = trial.config.stream, mw.event(), mw.event(), {}
  backup:restore(stream)
  backup:add(native.written(trial.kernel, trial.config, ...))
  for run = 0, runs do
    start:record(stream)
    trial.kernel:launch(trial.config, ...)
    stop:record(stream)
    local seconds = start:elapsed(stop)
    backup:restore(stream)
    if run > 0 then times[run] = seconds end
    table.sort(times)
    if run >= 2 and times[1] > HOPELESS * best then break end
  end
  trial.seconds = times[(#times + 1) // 2]
end

---A pack needs every choice, since another machine or size is tuned afresh.
---@param trial moonwarp.tune.Trial
local function compile(trial, ...) trial.kernel:info(trial.config, ...) end

---Clears the progress line when it is closed.
local progress_line = setmetatable({}, {__close = function() native.progress("") end})

---@param trials moonwarp.tune.Trial[]
---@param search table
---@return integer? winner
local function time_trials(trials, search, ...)
  local _ <close> = progress_line
  local backup <close> = setmetatable({}, Backup)
  backup:add(search.restore or {})
  local winner, best = nil, math.huge
  for place, trial in ipairs(trials) do
    native.progress(("tuning %d/%d: %s%s"):format(place, #trials, spell_choice(trial.choice),
      winner and (" (best so far %.3g ms)"):format(best * 1e3) or ""))
    if trial.kernel and not trial.error then
      attempt(trial, measure, backup, search.runs or DEFAULT_RUNS, best, ...)
    end
    if trial.seconds and trial.seconds < best then winner, best = place, trial.seconds end
  end
  return winner
end

---Everything that the winner depends on: the device, the arguments' sizes, and each trial's code.
---@param parts string[] those for the device
---@param spell_code function
---@param trials moonwarp.tune.Trial[]
---@return string
local function identify(parts, spell_code, trials, ...)
  local codes = {}
  local function add_value(value)
    parts[#parts + 1] = math.type(value) == "float" and "float" or spell(value)
  end
  for i = 1, select("#", ...) do add_value((select(i, ...))) end
  local function add_code(trial, ...)
    parts[#parts + 1] = tostring(trial.config)
    if codes[trial.kernel] then return end
    parts[#parts + 1] = spell_code(trial.kernel, trial.config, ...)
    for _, value in ipairs(native.found(trial.kernel, trial.config, ...)) do add_value(value) end
    codes[trial.kernel] = true
  end
  for _, trial in ipairs(trials) do
    parts[#parts + 1] = spell_choice(trial.choice)
    if trial.kernel then attempt(trial, add_code, ...) end
  end
  return table.concat(parts, "\0")
end

---@param trials moonwarp.tune.Trial[]
local function raise_failure(trials)
  for _, trial in ipairs(trials) do
    if trial.error then
      failure.raise(("no choice could be run; with %s: %s"):format(
        spell_choice(trial.choice), trial.error))
    end
  end
  failure.raise("the factory declined every choice")
end

local Tuned = {__name = "moonwarp.tuned"}
Tuned.__index = Tuned

---@param ... any the kernel's arguments
function Tuned:launch(...) return self.kernel:launch(self.config, ...) end

---@return string
function Tuned:__tostring()
  return ("%s: %.3g ms%s"):format(spell_choice(self.choice), self.seconds * 1e3,
    self.remembered and " (remembered)" or "")
end

---@param what any a kernel, or a function from a choice to a kernel and perhaps its config
---@param search table
---@param ... any the kernel's arguments
---@return table
function M.tune(what, search, ...)
  if not is(what, "kernel") and type(what) ~= "function" then
    failure.raise("mw.tune takes a kernel, or a function that makes one, got " .. type(what))
  end
  native.check(search)
  if not is_list(search.restore or {}) then failure.raise("'restore' is a list of buffers") end
  for _, buffer in ipairs(search.restore or {}) do
    if not is(buffer, "buffer") then failure.raise("'restore' is a list of buffers") end
    if fusion.is_read_only(buffer) then failure.raise("a buffer in 'restore' is read-only") end
  end
  mw.sync() -- an earlier launch's fault is not a trial's
  local trials, choices = {}, combine(find_space(what, search, ...))
  if is(what, "kernel") then mw.config(choices[1]) end -- with no factory, each name is a config key
  for place, choice in ipairs(choices) do
    local _ <close> = progress_line
    native.progress("tuning: building " .. spell_choice(choice))
    trials[place] = {choice = choice}
    attempt(trials[place], build, what, search)
  end

  local device, packs, remembers = mw.device(), native.packs(), search.remember ~= false
  local key = remembers
    and identify({device.kind, device.model, device.details}, native.code, trials, ...)
  -- In a pack a result serves every GPU of one architecture, or every processor.
  local machine = device.kind == "cuda" and device.arch or device.kind
  local packed_key = remembers and packs and identify({machine}, native.digest, trials, ...)
  local result = key and native.recall(key) or packed_key and native.recall_packed(packed_key) or ""
  local place, seconds = result:match("^(%d+) (%S+)$")
  local winner = trials[tonumber(place)]
  local remembered = winner ~= nil and winner.kernel ~= nil
  if remembered then
    winner.seconds = tonumber(seconds)
    for _, trial in ipairs(packs == "making" and trials or {}) do
      if trial.kernel then attempt(trial, compile, ...) end
    end
  else
    place = time_trials(trials, search, ...) or raise_failure(trials)
    winner = trials[place]
    result = ("%d %a"):format(place, winner.seconds)
    if key then native.remember(key, result) end
  end
  if packed_key then native.pack(packed_key, result, machine, winner.kernel.name) end
  return setmetatable({
    kernel = winner.kernel,
    config = winner.config,
    choice = winner.choice,
    seconds = winner.seconds,
    remembered = remembered,
    trials = remembered and {} or trials,
  }, Tuned)
end

return M
