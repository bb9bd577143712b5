-- Calls of the library whose kernels depend on sizes. Each case takes up to three lengths.
--
--   moonwarp sizes_cases.lua NAMES SEED COUNT MOST
--
-- runs those cases, which have commas between them, or "all". With SEED 0 each runs once, at the
-- lengths COUNT; otherwise COUNT times, at random ones of up to MOST elements in all. It prints a
-- line for each run: a hash of the results, or the error.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"

-- Small whole numbers, so that sums are exact in any order.
local scramble = mw.kernel(function(x)
  local i = mw.global_x()
  if i < #x then x[i] = (i * 7919 + i // 13) % 7 end
end)

local function new(type, ...)
  local b = mw.empty(type, ...)
  scramble:launch({cover = #b:reshape(-1)}, b:reshape(-1))
  return b
end

local function f32(...) return new("f32", ...) end
local function twice(v) return 2 * v end
local function larger(a, b) return mw.max(a, b) end
local Particle = mw.struct {{"at", "vec3"}, {"id", "i32"}}

local cases = {
  ones = function(a, b) return mw.ones("f64", a, b), mw.arange("i32", a),
    mw.linspace("f32", 0, 0, b) end,
  expression = function(a) return (f32(a) * 2 + f32(a)):astype("i32") end,
  in_place = function(a) local x = f32(a) return x:copy(x * x + 1) end,
  broadcast = function(a, b) return f32(a, b) * f32(b) + f32(a, 1) end,
  crossed = function(a, b) return f32(a, b) + f32(b, a):t() end,
  strided = function(a, b) return f32(a, b + 3):slice {{}, {0, b}}:contiguous() end,
  divide = function(a) return new("i32", a) // (new("i32", a) + 1) end,
  chain = function(a, b)
    local x = f32(a)
    for _ = 1, b % 14 do x = x * 0.5 + 1 end
    return x
  end,
  vectors = function(a) return (mw.zeros("vec3", a) * 2):sum() end,
  fields = function(a) local p = mw.zeros(Particle,
    a) p:field("id"):fill(3) return p:field("id"):sum() end,
  map = function(a, b) return K.map(twice, mw.empty("f32", a, b), f32(a, b)), f32(a):map(twice) end,
  sum = function(a) return K.sum(f32(a)) end,
  sum_rows = function(a, b) return f32(a, b):sum(1) end,
  sum_columns = function(a, b) return f32(a, b):sum(0) end,
  sum_middle = function(a, b, c) return new("i32", a, b, c):sum(1) end,
  fused_max = function(a, b) return (f32(a, b) * f32(b)):max(1) end,
  argmax = function(a, b) return f32(a, b):argmax(1), f32(a):argmin() end,
  dot = function(a) return f32(a):dot(f32(a)) end,
  reduce = function(a, b) return K.reduce(larger, 0, f32(a)), K.reduce(larger, 0, f32(a, b), 0) end,
  scan = function(a) return K.scan(new("i32", a)) end,
  scan_axis = function(a, b) return new("i32", a, b):cumsum(0), new("i32", a, b):cumsum(1) end,
  sort = function(a) return K.sort(f32(a)) end,
  sort_pairs = function(a) return K.sort(new("u16", a), new("i32", a)) end,
  sort_rows = function(a, b) return K.sort(new("i32", a, b)) end,
  argsort = function(a, b) return f32(a, b):argsort(1) end,
  topk = function(a, b, c) return f32(a, b):topk(math.min(b, c), 1) end,
  histogram = function(a, b) return K.histogram(f32(a), b, 0, 7) end,
  transpose = function(a, b) return K.transpose(f32(a, b)) end,
  take = function(a, b, c) return f32(a, b):take(mw.zeros("i32", c), 0) end,
  compress = function(a) local x = f32(a) return x:compress(x:gt(2)) end,
  concat = function(a, b, c) return mw.concat({f32(a, b), f32(a, c)}, 1) end,
  random = function(a, b) return K.random("u32", 1, a, b) end,
  matmul = function(a, b, c) return K.matmul(f32(a, b), f32(b, c)) end,
  matvec = function(a, b) return K.matmul(f32(a, b), f32(b)), K.matmul(f32(a), f32(a, b)) end,
  matmul_f16 = function(a, b, c) return K.matmul(new("f16", a, b), new("f16", c, b):t(),
    {type = "f32"}) end,
  epilogue = function(a, b, c)
    return K.matmul(new("bf16", a, b), new("bf16", b, c), {type = "f32", epilogue = twice})
  end,
  softmax = function(a, b) return #K.softmax(f32(a, b)), #K.softmax(f32(a, b), 0) end,
  norm = function(a, b) return #K.layer_norm(f32(a, b), f32(b), f32(b)) end,
  attention = function(a, b, c)
    return #K.attention(new("f16", c, a, 32), new("f16", c, b, 32), new("f16", c, b, 32))
  end,
  planned = function(a, b)
    local x, out = f32(a, b), mw.empty("f32", a)
    mw.plan(function() (x * 2):sum(1, {out = out}) end):run()
    return out
  end,
}

local function hash(...)
  local total = 0
  for _, value in ipairs {...} do
    local bytes = type(value) == "userdata" and value:bytes() or tostring(value)
    for at = 1, #bytes, 1 + #bytes // 1000 do total = total * 31 + bytes:byte(at) end
  end
  return total
end

local function choose_lengths(count, most)
  local lengths, room = {}, math.log(most, 2)
  for n = 1, count do
    local power = math.random() ^ (n < count and 1.5 or 1) * room
    room = room - power
    local length = math.random(3) == 1 and 1 << math.floor(power) or math.floor(2 ^ power)
    table.insert(lengths, math.random(n), length)
  end
  return lengths
end

local names = {}
for name in arg[1]:gmatch("[^,]+") do names[#names + 1] = name end
if arg[1] == "all" or arg[1] == "list" then
  names = {}
  for name in pairs(cases) do names[#names + 1] = name end
  table.sort(names)
  if arg[1] == "list" then return print(table.concat(names, " ")) end
end

local seed, count, most = tonumber(arg[2]), tonumber(arg[3]), tonumber(arg[4])
for _, name in ipairs(names) do
  local rank = debug.getinfo(cases[name], "u").nparams
  math.randomseed(seed)
  for _ = 1, seed == 0 and 1 or count do
    local lengths = seed == 0 and {count, count, count} or choose_lengths(rank, most)
    local ok, result = pcall(function() return hash(cases[name](table.unpack(lengths))) end)
    print(name, table.concat(lengths, "x"), ok and result or "FAILED " .. result)
    collectgarbage()
  end
end
