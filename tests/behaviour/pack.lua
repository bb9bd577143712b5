-- Many small functions in one kernel, since a compile costs far more than a launch. Each is a test
-- of its own. Its arguments come from buffers, so that the compiler cannot fold them away, and its
-- results come back with their Lua types.
local busted = require "busted"
local mw = require "moonwarp"
local support = require "support"

local RESULTS = 12

local Pack = {}
Pack.__index = Pack

-- `options` are mw.kernel's; `exact` is on unless they turn it off.
function Pack.new(options)
  options = options or {}
  if options.exact == nil then options.exact = true end
  return setmetatable({options = options, cases = {}}, Pack)
end

local function add(self, case)
  table.insert(self.cases, case)
  return case
end

-- Each row is the arguments for one thread, then a list of the results that they must give.
function Pack:gives(name, fn, rows, tolerance)
  local wanted = {}
  for n, row in ipairs(rows) do
    wanted[n] = row[#row]
    rows[n] = table.move(row, 1, #row - 1, 1, {})
  end
  return add(self, {name = name, fn = fn, rows = rows, tolerance = tolerance,
    want = function(id) return table.unpack(wanted[id + 1]) end})
end

-- For each row of arguments, the results must be those of `reference`, or of `fn` in plain Lua.
function Pack:same(name, fn, rows, reference, tolerance)
  return add(self, {name = name, fn = fn, rows = rows, tolerance = tolerance,
    want = function(id) return (reference or fn)(table.unpack(rows[id + 1])) end})
end

-- In a launch of each of `configs`, thread number `id` must give `want(id, config)`.
function Pack:threads(name, configs, fn, want)
  return add(self, {name = name, fn = fn, rows = {{}}, configs = configs, want = want})
end

-- Every combination of one value from each list.
function Pack.product(first, ...)
  if not first then return {{}} end
  local rows = {}
  for _, rest in ipairs(Pack.product(...)) do
    for _, value in ipairs(first) do rows[#rows + 1] = {value, table.unpack(rest)} end
  end
  return rows
end

local function put(row, n, value)
  if value == nil then return end
  if type(value) == "boolean" then
    row[n][0] = value and 3 or 4
  elseif math.type(value) == "integer" then
    row[n][0], row[n][1] = 1, value
  else
    row[n][0], row[n][1] = 2, mw.float_bits64(value)
  end
end

local function take(cell)
  local tag, bits = cell[1], cell[2]
  return ({bits, mw.bits_float64(bits), true, false})[tag]
end

local LOADS = {integer = "row[%d]", float = "mw.bits_float64(row[%d])", boolean = "row[%d] ~= 0"}

local function encode(value)
  if type(value) == "boolean" then return value and 1 or 0 end
  return math.type(value) == "float" and mw.float_bits64(value) or value
end

local function build(self)
  local names, puts = {}, {}
  for n = 1, RESULTS do names[n], puts[n] = "r" .. n, ("put(to, %d, r%d)"):format(n - 1, n) end
  local lines = {
    "local mw, cases, put = ...",
    ("local function keep(to, %s) %s end"):format(table.concat(names, ", "),
      table.concat(puts, " ")),
    "return function(which, inputs, outputs, count)",
    "  local id = mw.global_id() if id >= count then return end",
    "  local row, to = inputs[id % #inputs], outputs[id]",
  }
  for which, case in ipairs(self.cases) do
    local loads = {}
    for n, value in ipairs(case.rows[1]) do
      loads[n] = LOADS[math.type(value) or type(value)]:format(n)
    end
    lines[#lines + 1] = ("  if which == %d then keep(to, cases[%d].fn(%s)) return end")
      :format(which, which, table.concat(loads, ", "))
  end
  local chunk = assert(load(table.concat(lines, "\n") .. "\nend", "=pack"))
  return mw.kernel(chunk(mw, self.cases, put), self.options)
end

local function agree(want, got, tolerance)
  if math.type(want) ~= math.type(got) then return false end
  if math.type(want) ~= "float" then return want == got end
  if want ~= want then return got ~= got end
  if tolerance and want ~= got then return math.abs(got - want) <= tolerance * math.abs(want) end
  return mw.float_bits64(want) == mw.float_bits64(got)
end

local function show(values)
  local words = {}
  for n, value in ipairs(values) do
    words[n] = math.type(value) == "float" and ("%.17g (float)"):format(value) or tostring(value)
  end
  return table.concat(words, ", ")
end

local function check(kernel, which, case, config, count)
  local inputs = {}
  for n, row in ipairs(case.rows) do
    inputs[n] = {0}
    for i, value in ipairs(row) do
      assert(math.type(value) == math.type(case.rows[1][i]), "an argument keeps one type")
      inputs[n][i + 1] = encode(value)
    end
  end
  local outputs = mw.zeros("i64", count, RESULTS, 2)
  kernel:launch(config, which, mw.buffer("i64", inputs), outputs, count)
  for n, cells in ipairs(outputs:totable()) do
    local want, got = {case.want(n - 1, config)}, {}
    assert(#want <= RESULTS, "too many results")
    for i, cell in ipairs(cells) do got[i] = take(cell) end
    for i = 1, RESULTS do
      busted.assert(agree(want[i], got[i], case.tolerance), ("%s gave (%s), not (%s)"):format(
        case.configs and ("thread %d of a %s"):format(n - 1, config.block)
          or "(" .. show(case.rows[n]) .. ")", show(got), show(want)))
    end
  end
end

-- Declares a test for each function on each of `kinds` of device (default: all), and one that
-- the kernel builds as a cubin.
function Pack:declare(title, kinds)
  local kernel
  busted.describe(title, function()
    support.each_device({cubins = true, table.unpack(kinds or {})}, function()
      for which, case in ipairs(self.cases) do
        busted.it(case.name, function()
          kernel = kernel or build(self)
          if not case.configs then
            return check(kernel, which, case, {cover = #case.rows, block = 32}, #case.rows)
          end
          for _, fields in ipairs(case.configs) do
            local config = mw.config(fields)
            check(kernel, which, case, config, config.grid:count() * config.block:count())
          end
        end)
      end
    end)
  end)
end

-- The devices that compute in f32 where the data is f32.
Pack.compiled = {"cpu", "sim", "cuda"}

return Pack
