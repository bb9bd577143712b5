-- Turns the steps of a recipe (src/fusion/recipe.h) into code for a kernel. Each step becomes a
-- closure, and the compiler inlines them all.
local mw = require "moonwarp"
local dtypes = require "moonwarp.dtypes" --[[@as table<string, moonwarp.TypeFacts>]]
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local operators = require "moonwarp.array.operators"

local M = {}

---src/bind/array.c describes each of these.
---@class moonwarp.Fusion
---@field operators table<integer, {name: string, operands: integer}>
---@field types table<integer, moonwarp.Type>
---@field operate fun(name: string, a: any, b: any): moonwarp.Buffer
---@field kernel fun(fn: function, name: string, ...: any): moonwarp.Kernel
---@field map fun(fn: any, out: moonwarp.Buffer, ...: any)
---@field open fun(b: moonwarp.Buffer, ...: any): string, any[], integer, integer
---@field overlap fun(a: moonwarp.Buffer, b: moonwarp.Buffer): boolean
---@field is_dense fun(b: moonwarp.Buffer): boolean
---@field is_read_only fun(b: moonwarp.Buffer): boolean
---@field promote fun(a: moonwarp.Type, b: moonwarp.Type): moonwarp.Type
---@field broadcast fun(...: any): integer[]
---@field check_options fun(options: table, ...: string)
---@field is_recording fun(): boolean
---@field capability fun(): integer, boolean

---@class moonwarp.array.Recipe
---@field run fun(inputs: any[]): any[] the value of each step, given an element of each input
---@field count integer of steps; the last is the result
---@field sizes table<integer, integer> the bytes in an element of each input that is a buffer
---@field can_fault boolean whether it divides integers

local STEP_BYTES = 8
local DIVISIONS = {idiv = true, mod = true}

local function leaf(name, type, input)
  local cast = mw[type]
  if name == "number" then return function(_, inputs) return cast(inputs[input]) end end
  return function(_, inputs) return inputs[input] end
end

-- A step that `is_stored` leaves its rounding to the store, which would only do it again.
local function operation(name, type, work, args, types, is_stored)
  local conversions, given = {}, {}
  is_stored = is_stored and dtypes[type].is_float and dtypes[type].size < 4
  local source = types[args[1]]
  if is_stored and name == "astype" and dtypes[source].is_float then work = source end
  for n, arg in ipairs(args) do
    given[n] = types[arg]
    conversions[n] = operators.conversion(given[n], name == "where" and n == 1 and "bool" or work)
  end
  local operator, round = operators.find(name, work, given), mw[type]
  local is_exact = is_stored or name == "complex" or name == "astype"
  return function(made)
    local operands = {}
    for n = mw.unroll(1), #args do operands[n] = conversions[n](made[args[n]]) end
    local result = operator(table.unpack(operands, 1, #args))
    if is_exact then return result end
    return round(result)
  end
end

---@param bytes string
---@param is_stored? boolean whether the result goes straight into a buffer of its type
---@return moonwarp.array.Recipe
function M.compile(bytes, is_stored)
  local steps, types, sizes, can_fault = {}, {}, {}, false
  for s = 1, #bytes // STEP_BYTES do
    local op, type, work, a, b, c = bytes:byte((s - 1) * STEP_BYTES + 1, s * STEP_BYTES)
    local row = fusion.operators[op]
    types[s] = fusion.types[type]
    if row.operands == 0 then
      steps[s] = leaf(row.name, types[s], a + 1)
      if row.name == "element" then sizes[a + 1] = dtypes[types[s]].size end
    else
      local args = table.move({a + 1, b + 1, c + 1}, 1, row.operands, 1, {})
      steps[s] = operation(row.name, types[s], fusion.types[work], args, types,
        is_stored and s * STEP_BYTES == #bytes)
      can_fault = can_fault or DIVISIONS[row.name] and dtypes[types[s]].is_integer or false
    end
  end
  local function run(inputs)
    local made = {}
    for s = mw.unroll(1), #steps do made[s] = steps[s](made, inputs) end
    return made
  end
  return {run = run, count = #steps, sizes = sizes, can_fault = can_fault}
end

return M
