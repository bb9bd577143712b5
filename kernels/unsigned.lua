-- A u64 loads as its bit pattern, so from 2^63 on it looks negative to a cast or a comparison. The
-- library knows the type, and puts these in the place of the functions whose meaning it knows.
local mw = require "moonwarp"
local host = require "moonwarp.kernels.host"

local unsigned = {}

---For each cast to a float, the one from u64. Half the number fits a signed integer. It keeps the
---bit that it loses in its lowest, far below where any float rounds, so there is one rounding.
---@type table<any, fun(x: integer): number>
unsigned.casts = {}

for name, facts in pairs(host.types) do
  local cast = mw[name]
  if facts.float then
    unsigned.casts[cast] = function(x)
      local scale = x < 0 and 2 or 1
      return cast(x < 0 and x >> 1 | x & 1 or x) * scale
    end
  end
end

local function larger(a, b) return math.ult(a, b) and b or a end

local function smaller(a, b) return math.ult(b, a) and b or a end

unsigned.larger, unsigned.smaller = larger, smaller

local EXTREMES = {[mw.max] = larger, [math.max] = larger, [mw.min] = smaller, [math.min] = smaller}

---The function and identity for a fold of u64 as integers. The ends of Lua's integers, which
---scripts give as identities, stand for those of u64.
---@param fn any
---@param identity integer
---@return any fn, integer identity
function unsigned.for_fold(fn, identity)
  local extreme = EXTREMES[fn]
  if extreme == larger and identity < 0 then identity = 0 end
  if extreme == smaller and identity == math.maxinteger then identity = -1 end
  return extreme or fn, identity
end

-- The function that gives the smaller or larger of two, as a number to store in `dtype`.
local extreme_for = host.memoize(function(extreme, dtype)
  local cast = unsigned.casts[mw[dtype]]
  return cast and function(a, b) return cast(extreme(a, b)) end or extreme
end)

local function is_u64(input) return host.kind(input) == "buffer" and input.dtype == "u64" end

local function is_never_negative(input)
  if host.kind(input) == "buffer" then return host.types[input.dtype].unsigned end
  return math.type(input) == "integer" and input >= 0
end

---The function for a map of these inputs into a buffer of `dtype`.
---@param fn any
---@param inputs table a list with a count `n`
---@param dtype moonwarp.Type
---@return any
function unsigned.for_map(fn, inputs, dtype)
  local a, b = inputs[1], inputs[2]
  if not is_u64(a) and not is_u64(b) then return fn end
  if inputs.n == 1 then return unsigned.casts[fn] or fn end
  local compares = inputs.n == 2 and EXTREMES[fn] and is_never_negative(a) and is_never_negative(b)
  return compares and extreme_for(EXTREMES[fn], dtype) or fn
end

return unsigned
