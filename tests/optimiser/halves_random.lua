-- A script: runs random programs on neighbouring halves, on `sim` and on `lua`, and fails if their
-- results differ. Its arguments are the first seed, and how many.
local mw = require "moonwarp"

local function pick(...) return (select(math.random(select("#", ...)), ...)) end

-- A thread has eight elements of each array, which in `w` are not aligned.
local function element(array, e)
  return ("%s[8 * i + %d]"):format(array, e % 8 + (array == "w" and 1 or 0))
end

-- A formula for element `e`. The same seed gives the same one for each, as a loop over them would.
local function formula(depth, e)
  if depth == 0 or math.random(5) == 1 then
    local at = e + pick(0, 0, 0, 0, 2, 1)
    return pick(element("x", at), element("y", at), element("s", at), element("w", at),
      ("v[%d]"):format(at % 8 + 1), pick("round(n)", "f32(n)", "f32(0.5)", "f32(0.3)"))
  end
  local shape = pick("(%s + %s)", "(%s - %s)", "(%s * %s)", "(%s / %s)", "mw.max(%s, -%s)",
    "mw.min(mw.abs(%s), %s)", "(i > 0 and %s or %s)")
  local text = shape:format(formula(depth - 1, e), formula(depth - 1, e))
  return pick("round", "round", "round", "f32") .. "(f32(" .. text .. "))"
end

local function statement()
  local seed, first, kind = math.random(1 << 30), pick(0, 2, 4, 6, 1), pick("x", "y", "s", "w", "v")
  local lines = {}
  for n = 0, kind == "v" and 7 or 1 do
    math.randomseed(seed)
    local e = kind == "v" and n or first + (n ~ seed & 1)
    lines[n + 1] = (kind == "v" and "" or element(kind, e) .. " = ") .. formula(3, e)
  end
  if kind ~= "v" then return table.concat(lines, "\n") end
  return pick("%s", "for _ = 1, n do %s end", "if i == 1 then %s end")
    :format("v = {" .. table.concat(lines, ",\n") .. "}")
end

local function program(type)
  local lines = {}
  for n = 1, 6 do lines[n] = statement() end
  return ([[
    local mw = require "moonwarp"
    local round, f32 = mw.%s, mw.f32
    return mw.kernel(function(x, y, w, out, n)
      local i, s = mw.thread_idx_x() & 3, mw.shared("%s", 32)
      local v = {mw.load_vector(y, 8 * i)}
      mw.store_vector(s, 8 * i, mw.load_vector(x, 8 * i))
      %s
      mw.store_vector(out[0], 8 * i, table.unpack(v))
      mw.store_vector(out[1], 8 * i, mw.load_vector(s, 8 * i))
    end, {exact = true})]]):format(type, type, table.concat(lines, "\n"))
end

-- Every fourth seed has `x` and `y` be one buffer.
local function run(kernel, device, type, seed)
  mw.use(device)
  math.randomseed(seed)
  local values = {}
  for i = 1, 33 do values[i] = 4 * math.random() - 2 end
  local w, out = mw.buffer(type, values), mw.zeros(type, 2, 32)
  local x = mw.buffer(type, {table.unpack(values, 2)})
  local y = seed % 4 == 0 and x or mw.buffer(type, {table.unpack(values, 1, 32)})
  kernel:launch({grid = 1, block = 4}, x, y, w, out, 2.1)
  local results = {}
  for _, b in ipairs {x, y, w, out[0], out[1]} do
    for _, value in ipairs(b:totable()) do
      results[#results + 1] = value ~= value and "nan" or ("%a"):format(value)
    end
  end
  return table.concat(results, " ")
end

local first, count = math.tointeger(arg[1]), math.tointeger(arg[2])
for seed = first, first + count - 1 do
  math.randomseed(seed)
  local type = pick("f16", "bf16")
  local source = program(type)
  local kernel = assert(load(source, "=program"))()
  if run(kernel, "sim", type, seed) ~= run(kernel, "lua", type, seed) then
    error(("seed %d differs:\n%s"):format(seed, source))
  end
end
print(count .. " programs agree")
