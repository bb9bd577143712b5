-- What each reduction does, in the kernel language: how it takes an element into its total's type,
-- combines two totals, and makes a result of the last.
local mw = require "moonwarp"
local dtypes = require "moonwarp.dtypes" --[[@as table<string, moonwarp.TypeFacts>]]
local host = require "moonwarp.kernels.host"
local operators = require "moonwarp.array.operators"

---@class moonwarp.array.Reducer
---@field name string
---@field total moonwarp.Type in which partial results are kept; never bool
---@field identity any
---@field take fun(element: any): any
---@field combine? fun(a: any, b: any): any
---@field beats? fun(a: any, b: any): boolean in its place, for one that gives an index
---@field direction? "descending"|"NaNs first" of the order in which its index is the first
---@field is_sum? boolean
---@field finish fun(total: any, count: number): any
---@field value moonwarp.Type of the result as a Lua value
---@field element moonwarp.Type of the result in a buffer
---@field needs_elements? boolean it has no result for none

local function same(x) return x end

local function add(a, b) return a + b end

local function multiply(a, b) return a * b end

local function is_true(total) return total ~= 0 end

-- Memory sets the pace, so it costs nothing to add in 64 bits, as Lua does.
local function arithmetic(type, identity, combine, always_float)
  local facts = dtypes[type]
  local is_whole = facts.is_integer or facts.is_boolean
  local total = facts.is_complex and "c128" or (always_float or not is_whole) and "f64"
    or facts.is_integer and not facts.is_signed and "u64" or "i64"
  return {
    total = total, identity = identity, take = operators.conversion(type, total), combine = combine,
    finish = same, value = total, element = is_whole and total or facts.size == 1 and "f32" or type,
    is_sum = combine == add,
  }
end

local function extreme(type, is_largest)
  local facts = dtypes[type]
  local total = (facts.is_float and "f" or "i") .. ((facts.size == 8 or type == "u32") and 64 or 32)
  local reducer = {
    total = total, take = mw[total], finish = facts.is_boolean and is_true or same, value = type,
    element = type, needs_elements = true,
  }
  local highest = facts.is_float and math.huge or total == "i64" and math.maxinteger or 0x7fffffff
  reducer.identity = is_largest and (facts.is_float and -highest or ~highest) or highest
  if type == "u64" then -- with its top bit flipped, it has the order of a signed integer
    reducer.take = function(x) return x ~ math.mininteger end
    reducer.finish = reducer.take
  end
  return reducer
end

local function above(a, b) return a > b end

local function below(a, b) return a < b end

local function of_value(is_largest)
  local passes = is_largest and above or below
  local function spreading_nan(a, b)
    if passes(b, a) then a = b end
    if b ~= b then a = b end
    return a
  end
  return function(type)
    local reducer = extreme(type, is_largest)
    reducer.combine = dtypes[type].is_float and spreading_nan or is_largest and mw.max or mw.min
    return reducer
  end
end

local function of_index(is_largest)
  -- A NaN beats every number, and nothing beats it.
  local function beats(a, b)
    if is_largest then return not (a <= b) and b == b end -- luacheck: ignore 581
    return not (a >= b) and b == b -- luacheck: ignore 581
  end
  return function(type)
    local reducer = extreme(type, is_largest)
    reducer.beats, reducer.value, reducer.element = beats, "i64", "i64"
    reducer.direction = is_largest and "descending" or "NaNs first"
    return reducer
  end
end

local function of_truth(identity, combine)
  return function()
    return {
      total = "i32", identity = identity, take = function(x) return mw.i32(mw.bool(x)) end,
      combine = combine, finish = is_true, value = "bool", element = "bool",
    }
  end
end

local makers = {
  sum = function(type) return arithmetic(type, 0, add) end,
  prod = function(type) return arithmetic(type, 1, multiply) end,
  mean = function(type)
    local reducer = arithmetic(type, 0, add, true)
    reducer.finish = function(total, count) return total / count end
    return reducer
  end,
  min = of_value(false), max = of_value(true), argmin = of_index(false), argmax = of_index(true),
  any = of_truth(0, mw.max), all = of_truth(1, mw.min),
}

---@param name string
---@param type moonwarp.Type of the elements
---@return moonwarp.array.Reducer
return host.memoize(function(name, type)
  local reducer = makers[name](type)
  reducer.name = name
  if reducer.needs_elements and dtypes[type].is_complex then
    host.fail("'%s' cannot order %s; take mw.abs of it, or its :field(\"re\")", name, type)
  end
  return reducer
end)
