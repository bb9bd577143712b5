-- A batch is several random programs in one kernel, which runs the one that its first argument
-- names. Each device must do to the buffers just what the Lua VM does, or report one of its faults.
local mw = require "moonwarp"
local expressions = require "fuzz.expressions"
local generate = require "fuzz.programs"
local generator = require "support.generator"
local luadevice = require "moonwarp.luadevice"

local random, pick, one_in = math.random, generator.pick, generator.one_in

local BLOCKS, SLOTS = 2, 4

local PROLOGUE = [[
local mw = require "moonwarp"
local primes = {2, 3, 5, 7, 11, 13, 17, 4294967311}
local function both(n, x) if n & 1 == 0 then return n // 2, x end return n * 3 + 1, -x end
local function twice(f, n) return f(f(n)) end
local steps, pairs_of = {[-1] = 4, [0] = -3, 9}, {{1, 2}, {-3, 1 << 40}, {5, 6}}
local unary = {math.abs, mw.clz, function(n) return ~n end}
local near, far, below = {2, 3, 2, 3}, {1000000, 1000002, 1000001}, {-2, -1}
local function some(n) if n & 3 == 0 then return n elseif n & 1 == 1 then return 1, n end
  return n, -n, 5 end
local function few(n) if n & 1 == 1 then return some(n >> 1) end end
local Base = {on = true, n = 7, x = 0.25, scale = function(self, k) return self.n * k end}
local Derived = setmetatable({n = -4}, {__index = Base})
local Lazy = {__index = function(self, key) return #key + (rawget(self, "seed") or 0) end}
local Class = {__index = Derived}
local things = {setmetatable({on = false}, Class), setmetatable({}, Class),
  setmetatable({n = 1 << 35, x = -3.0}, Class), setmetatable({on = true, more = 2,
  scale = function(self, k) return k - self.n end}, Class)}
local lazies = {setmetatable({seed = 3}, Lazy), setmetatable({n = 9}, Lazy)}
local padded = setmetatable({4, -6}, {__index = function(_, i) return ~i end})
local layered = setmetatable({[0] = 8, 9}, {__index = setmetatable({1, 2, 3}, {__index = padded})})
local Tenfold = {__newindex = function(t, key, n) rawset(t, key, 10 * n) end}
local function range(a, b) a = a - 1 return function() a = a + 1 if a <= b then return a end end end
local function odd(last, n) n = n + 1 | 1 return n <= last and n or nil, n * n end
local function values(list) local n = 0 return function() n = n + 1 return list[n] end end
local function keep(test, source) return function()
  for n in source do if test(n) then return n end end end end
local function bits(n) local at = -1 return function()
  while n ~= 0 do local set = n & 1 == 1 n, at = n >> 1, at + 1 if set then return at end end
  return nil end end
local function pass(...) return ... end
local function total(n, ...) if select("#", ...) == 0 then return n end
  return n * 3 + total(...) end
local function weigh(...) local n = select("#", ...)
  for k = 1, n do n = n * 5 + (select(k, ...) or -1) end return n end
local cubes, roles = {0, 1, 8, 27, 64, 125, 216, 343, 512, 729, 1 << 40}, {5, mw.clz, {n = 3}, "x"}
local Evens = {__index = function(self, k) if k <= self.n then return 2 * k end end,
  __pairs = function(self) return odd, self.n, -1 end}
return function(which, out, same, reals, totals, ints, floats, words, bytes, naturals, grid, vast,
    count, wide, real, flag)
  local t = mw.thread_idx_x() + mw.block_dim_x() * mw.thread_idx_y()
  local g, size, scratch = %s, %d, mw.array("i64", 4)
  local any, other, word, byte = ints[g][0], ints[g][1], words[g %% #words], bytes[t %% #bytes]
  local x, y, z, p, hash = floats[g][0], floats[g][1], real, g %% 3 == 0, 0]]

local EPILOGUE = [[
  end
  out[g][2], out[g][3] = hash, p and 1 or 0
  reals[g][1], reals[g][2], reals[g][3] = x, y, z
end]]

-- Past 2^31 elements. Programs read only the last VAST_TAIL.
local VAST, VAST_TAIL = (1 << 31) + 64, 128

local Batch = {}
Batch.__index = Batch

-- The programs `first` to `first + count - 1`, in a kernel whose shape depends on `first`.
function Batch.new(first, count)
  math.randomseed(first, 1)
  local block = mw.block(pick {{32}, {32}, {7}, {33}, {64}, {8, 4}, {5, 3}})
  local self = setmetatable({
    first = first,
    config = mw.config {grid = BLOCKS, block = block},
    together = one_in(3),
    aliased = one_in(3),
    wide = pick {5, 0x7fffffff, -3, 1 << 40},
    vast = pick {VAST, VAST_TAIL},
    programs = {},
  }, Batch)
  for n = 1, count do self.programs[n] = generate(first + n - 1, block:count(), self.together) end
  return self
end

-- The same kernel and data, with other programs.
function Batch:with(programs) return setmetatable({programs = programs}, {__index = self}) end

function Batch:source()
  local block = self.config.block
  local lines = {PROLOGUE:format(block.y == 1 and "mw.global_x()" or "mw.global_id()",
    block:count())}
  if self.together then
    lines[2] = ('  local tile = mw.shared("i64", %d) tile[t] = t mw.sync_threads()')
      :format(block:count())
  end
  for n, program in ipairs(self.programs) do
    lines[#lines + 1] = #self.programs == 1 and "  do"
      or ("  %s which == %d then"):format(n == 1 and "if" or "elseif", n)
    for _, line in ipairs(program) do lines[#lines + 1] = "    " .. line end
  end
  return table.concat(lines, "\n") .. "\n" .. EPILOGUE
end

local function list(count, make)
  local values = {}
  for n = 1, count do values[n] = make() end
  return values
end

local function any_integer()
  return pick {pick(expressions.edge_integers), random(-4, 40), random(0), random(0) >> random(63)}
end

local function any_float()
  return pick {pick(expressions.edge_floats), random(-8, 8) / 2, (random() - 0.5) * 10 ^ random(20)}
end

-- The arguments after `which`, on the current device. The arrays of set 1 are longer than the
-- grid, and those of set 2 are shorter.
function Batch:arguments(set)
  math.randomseed(self.first, set + 1)
  local threads = BLOCKS * self.config.block:count()
  local function length() return set == 1 and threads + random(0, 9) or random(4, threads - 1) end
  local function rows(count, width, make)
    return list(count, function() return list(width, make) end)
  end
  local out, vast = mw.zeros("i64", threads, SLOTS), mw.empty("u8", self.vast)
  vast:slice(#vast - VAST_TAIL):copy(mw.buffer("u8", list(VAST_TAIL, any_integer)))
  return {
    out, self.aliased and out or mw.zeros("i64", threads, SLOTS), mw.zeros("f64", threads, SLOTS),
    mw.zeros("i64", 5), mw.buffer("i64", rows(threads, 2, any_integer)),
    mw.buffer("f64", rows(threads, 2, any_float)), mw.buffer("i32", list(length(), any_integer)),
    mw.buffer("u8", list(length(), any_integer)), mw.buffer("u32", list(length(), any_integer)),
    mw.buffer("i16", rows(random(3, 12), random(4, 12), any_integer)), vast,
    random(threads), self.wide, any_float(), set == 1,
  }
end

local OUTPUTS, VAST_ARGUMENT = {out = 1, reals = 3, totals = 4}, 11

local function clear(arguments)
  for _, position in pairs(OUTPUTS) do arguments[position]:fill(0) end
end

local function read(arguments)
  local bytes = {}
  for name, position in pairs(OUTPUTS) do bytes[name] = arguments[position]:bytes() end
  return bytes
end

-- What identifies a fault, however it is worded: its line and, for a plain index, the index.
local function fault_key(message, thread)
  local index = message:match("index (%-?%d+) out of bounds") or ""
  return ("%s %s"):format(thread, message:match("^fuzz:(%d+):") or "?"), index
end

local function line_of_error(message)
  for level = 2, math.huge do
    local frame = debug.getinfo(level, "Sl")
    if frame.short_src == "fuzz" then return ("fuzz:%d: %s"):format(frame.currentline, message) end
  end
end

-- Runs a program in the Lua VM. Every thread goes as far as it can, to learn all of the faults.
local function expect(fn, config, which, arguments)
  local faults = {}
  clear(arguments)
  luadevice.launch(function(...)
    local ok, message = xpcall(fn, line_of_error, ...)
    if ok then return end
    local key, index = fault_key(message, mw.context())
    faults[key] = {index = index, message = ("%s (%s)"):format(message, mw.context())}
  end, config, nil, which, table.unpack(arguments))
  return {faults = faults, bytes = read(arguments)}
end

-- All NaNs count as one: IEEE 754 does not fix their signs and payloads.
local function find_difference(name, expected, got)
  if expected == got then return nil end
  local format = name == "reals" and "d" or "i8"
  for at = 1, #expected, 8 do
    local want, have = format:unpack(expected, at), format:unpack(got, at)
    if expected:sub(at, at + 7) ~= got:sub(at, at + 7) and (want == want or have == have) then
      return ("%s[%d][%d] is %q, not %q"):format(name, at // 8 // SLOTS, at // 8 % SLOTS, have,
        want)
    end
  end
end

-- Returns nothing if the launch went as expected, or else a kind of failure and its details.
local function compare(kernel, config, which, arguments, expected)
  clear(arguments)
  local ok, message = pcall(function()
    kernel:launch(config, which, table.unpack(arguments))
    mw.sync()
  end)
  local _, example = next(expected.faults)
  if not ok then
    local thread = message:match("%((block [%d,]+ thread [%d,]+)%)")
    if not thread then return "refused", message end
    local key, index = fault_key(message, thread)
    local fault = expected.faults[key]
    if fault and (fault.index == index or fault.index == "" or index == "") then return nil end
    return "wrong fault", ("%s; Lua has %s"):format(message, (fault or example or {}).message)
  end
  if example then return "lost fault", example.message end
  for name, bytes in pairs(read(arguments)) do
    local difference = find_difference(name, expected.bytes[name], bytes)
    if difference then return "wrong result", difference end
  end
end

local function on_device(device, fn)
  local previous = mw.device()
  mw.use(device)
  local _ <close> = setmetatable({}, {__close = function() mw.use(previous) end})
  return fn()
end

-- Returns a list of {device, which, kind, detail}, and how many launches were to fault.
function Batch:check(devices)
  local fn = assert(load(self:source(), "=fuzz"))()
  local kernel, failures, faulting = mw.kernel(fn, {exact = true}), {}, 0
  -- Code made for the long arrays may assume their lengths, and is then made again for the short.
  for _, set in ipairs(#self.programs < 10 and {1, 2} or {2, 1}) do
    local expected = on_device("lua", function()
      local arguments, results = self:arguments(set), {}
      for which in ipairs(self.programs) do
        results[which] = expect(fn, self.config, which, arguments)
        if next(results[which].faults) then faulting = faulting + 1 end
      end
      arguments[VAST_ARGUMENT]:free()
      return results
    end)
    for _, device in ipairs(devices) do
      on_device(device, function()
        local arguments = self:arguments(set)
        for which in ipairs(self.programs) do
          local kind, detail = compare(kernel, self.config, which, arguments, expected[which])
          if kind then
            table.insert(failures, {device = device, which = which, kind = kind, detail = detail})
          end
          if kind == "refused" then break end
        end
        arguments[VAST_ARGUMENT]:free()
      end)
    end
  end
  return failures, faulting
end

return Batch
