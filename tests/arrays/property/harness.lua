-- Runs the random programs that program.py writes, with the functions that they call.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local dtypes = require "moonwarp.dtypes"
local shell = require "support.shell"

local harness = {}

local function uncounted(bytes)
  local strings, at = {}, 1
  while at <= #bytes do strings[#strings + 1], at = ("<s4"):unpack(bytes, at) end
  return strings
end

local function read_record(bytes)
  local head, elements, lows, highs = table.unpack(uncounted(bytes))
  local type, lengths = head:match("(%S+) (.*)")
  return {type = type, lengths = lengths, bytes = elements, lows = lows, highs = highs}
end

local function on_host(type, bytes)
  local current = mw.device()
  mw.use("lua")
  local list = mw.from_bytes(type, bytes):totable()
  mw.use(current)
  return list
end

-- -0.0 is below 0.0 here. A NaN as both bounds asks for a NaN, and as only the first for nothing.
local function is_between(x, low, high)
  if low ~= low then return high == high or x ~= x end
  if x == 0 and (low == 0 and 1 / x < 1 / low or high == 0 and 1 / x > 1 / high) then
    return false
  end
  return low <= x and x <= high
end

-- `parts` has two numbers for each complex element.
local function compare(parts, record)
  local wanted = not record.lows and on_host(record.type, record.bytes)
  for i, part in ipairs(parts) do
    local place = dtypes[record.type].is_complex and ("%d's %s"):format((i - 1) // 2,
      i % 2 == 1 and "re" or "im") or i - 1
    if wanted and (part ~= wanted[i] or math.type(part) ~= math.type(wanted[i])) then
      error(("%s element %s is %s, not %s"):format(record.type, place, part, wanted[i]), 0)
    elseif not wanted then
      local low = ("<d"):unpack(record.lows, 8 * i - 7)
      local high = ("<d"):unpack(record.highs, 8 * i - 7)
      if math.type(part) ~= "float" or not is_between(part, low, high) then
        error(("%s element %s is %.17g, not from %.17g to %.17g"):format(record.type, place, part,
          low, high), 0)
      end
    end
  end
end

local function check_buffer(b, record)
  local found = b.dtype .. " " .. table.concat(b.shape, " ")
  local wanted = record.type .. " " .. record.lengths
  if found ~= wanted then error(("its type and shape are %s, not %s"):format(found, wanted), 0) end
  local bytes = b:bytes()
  if bytes == record.bytes then return end
  compare(on_host(dtypes[b.dtype].part, bytes), record)
  if not record.lows then error("its elements are right, but not their bytes", 0) end
end

-- Turns the first axis round.
local function mirror(to, from)
  local i = mw.global_x()
  if #to.shape == 1 then
    if i < #to then to[i] = from[#to - 1 - i] end
  elseif i < #to * to:dim(1) then
    local row, column = i // to:dim(1), i % to:dim(1)
    to[row][column] = from[#to - 1 - row][column]
  end
end

local POKE = [[
__global__ void poke(unsigned long long to, const unsigned char *from, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) ((unsigned char *)to)[i] = from[i];
}]]

local SHARED = {
  mw = mw, K = K, math = math, select = select, collectgarbage = collectgarbage,
  NAN = 0 / 0, INF = math.huge,
  add = function(a, b) return a + b end,
  subtract = function(a, b) return a - b end,
  mirror = mw.kernel(mirror),
  mirror_into = function(to) return mw.kernel(function(from) mirror(to, from) end) end,
  mirror_of = function(from) return mw.kernel(function(to) mirror(to, from) end) end,
  pinned = function(b) return mw.pinned(b.dtype, b.shape):copy(b) end,
}

function SHARED.refuses(cause, fn)
  local succeeded, message = pcall(fn)
  if succeeded then error("it was not refused", 0) end
  local line = ("program:%d: "):format(debug.getinfo(fn, "S").linedefined)
  if message:sub(1, #line) ~= line or not message:find(cause, 1, true) then
    error("it was refused with: " .. message, 0)
  end
end

-- The functions of one program, and a list of the buffers that must outlast its work.
local function environment(records, lend)
  local env = setmetatable({one = mw.stream(), other = mw.stream()}, {__index = SHARED})
  local owners = {}

  local function load_record(n) return mw.from_bytes(records[n].type, records[n].bytes) end

  function env.data(_, shape, n) return load_record(n):reshape(shape) end

  function env.check(b, n) check_buffer(b, records[n]) end

  -- What follows an inexact result starts from the model's values, so errors do not compound.
  function env.check_and_replace(b, n)
    check_buffer(b, records[n])
    b:copy(load_record(n))
  end

  function env.check_value(value, n)
    compare(dtypes[records[n].type].is_complex and {value.re, value.im} or {value}, records[n])
  end

  -- `sim` borrows the host's memory, and the other devices their own.
  function env.lent(b)
    local owner = b:to(b.device.kind == "sim" and "lua" or b.device)
    owners[#owners + 1] = owner
    owner:bytes() -- waits for the copy
    return lend(owner.address, b.dtype, #b:reshape(-1)):reshape(b.shape)
  end

  -- A function that overwrites a dense buffer with a record, by its address alone, and waits.
  function env.outside(b)
    owners[#owners + 1] = b
    local address = b.address
    return function(n)
      local bytes = mw.from_bytes("u8", records[n].bytes)
      if b.device.arch then
        mw.module(POKE):kernel("poke"):launch({cover = #bytes}, address, bytes, #bytes)
      else
        bytes = lend(address, "u8", #bytes):copy(bytes)
      end
      bytes:bytes()
    end
  end

  return env, owners
end

local function listing(source, failed_line)
  local lines = {}
  for line in source:gmatch("[^\n]+") do
    local number = #lines + 1
    lines[number] = ("%s%3d  %s"):format(number == failed_line and ">" or " ", number, line)
    if #lines == failed_line then break end
  end
  return table.concat(lines, "\n")
end

local function with_line(message)
  for level = 2, math.huge do
    local frame = debug.getinfo(level, "Sl")
    if not frame or frame.source == "=program" then
      return {message = message, line = frame and frame.currentline}
    end
  end
end

---@class arrays.Program
---@field seed integer
---@field source string
---@field records table[]

---Runs a program on the current device. If it fails, gives a report with the lines as far as that.
---@param program arrays.Program
---@param build string the build's folder
---@return string?
function harness.run(program, build)
  local lend = assert(package.loadlib(build .. "/tests/arrays/lending.so", "lend"))
  local env, owners = environment(program.records, lend)
  local chunk = assert(load(program.source, "=program", "t", env))
  local succeeded, failure = xpcall(function()
    chunk()
    mw.sync()
    local finding = mw.device().kind == "sim" and mw.findings(true)[1]
    if finding then error(finding.message, 0) end
  end, with_line)
  collectgarbage("restart")
  if owners[1] then collectgarbage() end -- the aliases go first
  if succeeded then return nil end
  local again = "Repeat it: make fuzz-arrays SEED=%d PROGRAMS=1 FUZZ_DEVICES=%s"
  return ("seed %d on %s: %s\n%s\n" .. again):format(
    program.seed, mw.device().kind, failure.message, listing(program.source, failure.line),
    program.seed, mw.device().kind)
end

---The programs of `count` seeds, each made while the one before it runs.
---@param python string one that has NumPy
---@param first integer
---@param count integer
---@param step integer between the seeds
---@return fun(): arrays.Program?, nil, nil, file*
function harness.programs(python, first, count, step)
  local command = "%s -B tests/arrays/property/program.py %d %d %d"
  local pipe = assert(io.popen(command:format(shell.quote(python), first, count, step)))
  local seed = first - step
  return function()
    seed = seed + step
    if seed == first + count * step then return nil end
    local length = ("<I4"):unpack(pipe:read(4) or error("program.py failed at seed " .. seed))
    local source, records = table.unpack(uncounted(pipe:read(length)))
    records = uncounted(records)
    for n, bytes in ipairs(records) do records[n] = read_record(bytes) end
    return {seed = seed, source = source, records = records}
  end, nil, nil, pipe
end

return harness
