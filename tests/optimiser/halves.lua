-- A script: runs formulas on vectors of halves on `sim` and on another device, and fails if a bit
-- differs. Its arguments are the type, that device, and how many random triples follow the edges.
local mw = require "moonwarp"

local TYPE, REFERENCE, RANDOM = arg[1], arg[2], math.tointeger(arg[3])
local round, f32 = mw[TYPE], mw.f32

-- The casts to f32 are for the `lua` device, which has only doubles.
local FORMULAS = {
  function(a, b) return a + b end,
  function(a, b) return a - b end,
  function(a, b) return a * b end,
  function(a, b) return mw.min(a, b) end,
  function(a, b, c) return -mw.abs(mw.max(round(a * b) + c, b)) end,
  function(a, b) return mw.max(a, 0.1) * 1 + 0 * b end,
  function(a, _, _, s) return round(a * round(s)) - 2.5 end,
  function(a, b, c) return round(round(f32(a / b)) + c) * a end,
  function(a, b, c) return a < b and c - a or b end,
  function(a, b, c, s)
    for _ = 1, s do a = round(round(a * b) + c) end
    return a
  end,
  -- None of these may be packed: an operand is not a half, or not one of this type.
  function(a, b, c) return f32(f32(a * b) + c) end,
  function(a) return f32(a + f32(0.1)) end,
  function(a, _, _, s) return f32(a * f32(s)) end,
  function(a, b) return f32((TYPE == "f16" and mw.bf16 or mw.f16)(a) + b) end,
}

local kernel = mw.kernel(function(out, x, s)
  local i = 8 * mw.global_x()
  if i >= x:dim(1) then return end
  local a, b = {mw.load_vector(x[0], i)}, {mw.load_vector(x[1], i)}
  local c = {mw.load_vector(x[2], i)}
  for f = mw.unroll(1), #FORMULAS + 1 do
    local results = {}
    for e = mw.unroll(1), 8 do
      -- The last takes its operands from opposite sides of their words.
      results[e] = f > #FORMULAS and a[e] + b[9 - e] or FORMULAS[f](a[e], b[e], c[e], s)
    end
    mw.store_vector(out[f - 1], i, table.unpack(results))
  end
end, {exact = true})

local INFINITY = TYPE == "f16" and 0x7c00 or 0x7f80
local ONE = TYPE == "f16" and 0x3c00 or 0x3f80
local EDGES = {0, 0x8000, 1, 0x8003, ONE, ONE + 1, 0x8000 + ONE, INFINITY - 1, INFINITY,
  0x8000 + INFINITY, INFINITY + 1, 0x7fff - INFINITY}

local bits = {{}, {}, {}}
local function add(...)
  for row, value in ipairs {...} do table.insert(bits[row], value) end
end
for i, a in ipairs(EDGES) do
  for j, b in ipairs(EDGES) do add(a, b, EDGES[(i + 5 * j) % #EDGES + 1]) end
end
math.randomseed(1)
for i = 1, RANDOM do
  -- Every other one is of numbers close enough in size for each to matter.
  local function any()
    return i % 2 == 0 and math.random(0, 0xffff) or ONE + math.random(-999, 999)
  end
  add(any(), any(), any())
end

-- With a `gap` of 1 few rows are aligned, and the others are moved an element at a time.
local function results(device, gap)
  mw.use(device)
  local count = #bits[1]
  local x = mw.zeros("u16", 3, count + gap):slice {{}, {0, count}}
  x:copy(mw.buffer("u16", bits))
  local out = mw.zeros(TYPE, #FORMULAS + 1, count + gap):slice {{}, {0, count}}
  kernel:launch({cover = count // 8}, out, x:reinterpret(TYPE), 3.1)
  return out:reinterpret("u16"):totable()
end

local wanted = results(REFERENCE, 8)
for _, gap in ipairs {8, 1} do
  for f, row in ipairs(results("sim", gap)) do
    for i, got in ipairs(row) do
      local are_nans = got & 0x7fff > INFINITY and wanted[f][i] & 0x7fff > INFINITY
      if got ~= wanted[f][i] and not are_nans then
        error(("formula %d of %04x, %04x and %04x gives %04x, not %04x"):format(f, bits[1][i],
          bits[2][i], bits[3][i], got, wanted[f][i]))
      end
    end
  end
end
print(#wanted .. " formulas agree")
