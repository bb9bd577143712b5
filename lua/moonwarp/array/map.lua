-- A script's function, applied to each element: b:map, and what it shares with K.map.
local mw = require "moonwarp"
local dtypes = require "moonwarp.dtypes" --[[@as table<string, moonwarp.TypeFacts>]]
local failure = require "moonwarp.failure"
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local compounds = require "moonwarp.array.map_compound"
local host = require "moonwarp.kernels.host"
local Options = require "moonwarp.kernels.options"
local tuning = require "moonwarp.tuning"
local unsigned = require "moonwarp.kernels.unsigned"

local M = {}

local INPUTS = {buffer = true, number = true, boolean = true, param = true, complex = true}

---Checks the inputs of a map, which are arguments from `position` on. An input that `fn` would drop
---is refused. It may do without some, so for too few this only says so.
---@param fn any
---@param inputs table a list with a count `n`
---@param position integer
---@param usage string
---@return boolean has_too_few
function M.check_inputs(fn, inputs, position, usage)
  for i = 1, inputs.n do
    local kind = host.kind(inputs[i])
    if not INPUTS[kind] and not compounds.VALUES[kind] then
      host.refuse("map", position + i - 1, "buffer or number", inputs[i])
    end
  end
  local facts = type(fn) == "function" and debug.getinfo(fn, "u")
  local takes = facts and not facts.isvararg and facts.nparams
  if takes and inputs.n > takes then
    host.fail("bad argument #%d to 'map' (its function has %d parameter%s; %s)",
      position + takes, takes, takes == 1 and "" or "s", usage)
  end
  return inputs.n < (takes or 1)
end

---@param fn any
---@param out moonwarp.Buffer
---@param inputs table a list with a count `n`
---@param suspicion string? what is likely to be the cause of any refusal
function M.into(fn, out, inputs, suspicion)
  if host.is_compound(out.dtype) or compounds.are_among(inputs) then
    return host.call_for_script(suspicion, compounds.into, fn, out,
      table.unpack(inputs, 1, inputs.n))
  end
  host.call_for_script(suspicion, fusion.map, unsigned.for_map(fn, inputs, out.dtype), out,
    table.unpack(inputs, 1, inputs.n))
end

local OWN_FILE = debug.getinfo(1, "S").short_src
local KINDS = {"is_boolean", "is_integer", "is_float", "is_complex"}
local WIDEST = {"bool", "i64", "f64", "c128"}

-- It is never launched. Which of the outputs it would write tells what `fn` returns.
local probe_for = host.memoize(function(fn)
  local function probe(truths, integers, floats, complexes, ...)
    local elements = {...}
    for a, input in ipairs(elements) do
      if type(input) == "userdata" then elements[a] = input[0] end
    end
    local result = fn(table.unpack(elements))
    if type(result) == "boolean" then
      truths[0] = result
    elseif type(result) == "table" then
      complexes[0] = result
    elseif math.type(result) == "integer" then
      integers[0] = result
    else
      floats[0] = mw.f64(result)
    end
  end
  return mw.kernel(probe, {name = "map"})
end)

local function kind_of_result(fn, inputs)
  local arguments = {}
  for kind, type in ipairs(WIDEST) do arguments[kind] = mw.empty(type, 0) end
  for a = 1, inputs.n do
    local input, kind = inputs[a], host.kind(inputs[a])
    local type = kind == "buffer" and input.dtype or kind == "complex" and "c64"
    arguments[#WIDEST + a] = type and mw.empty(type, 0) or input
  end
  local ok, written = pcall(tuning.written, probe_for(fn),
    table.unpack(arguments, 1, #WIDEST + inputs.n))
  if not ok and failure.split(written) == OWN_FILE and type(fn) == "function" then
    host.fail("the function of 'map' must return a number, a boolean or a complex value, " ..
      "of one kind on every path; for a struct, give {type = ...}")
  end
  if not ok then host.call_for_script(nil, error, written, 0) end
  for kind = #KINDS, 2, -1 do
    if rawequal(written[1], arguments[kind]) then return kind end
  end
  return 1
end

-- That of the buffers together if it is of the kind that `fn` returns, as for an operator.
local function promoted_type(kind, inputs)
  local promoted = "bool" ---@type moonwarp.Type
  for a = 1, inputs.n do
    local input = inputs[a]
    if host.kind(input) == "buffer" then promoted = fusion.promote(promoted, input.dtype) end
  end
  local facts = dtypes[promoted]
  if facts[KINDS[kind]] then return promoted end
  if KINDS[kind] == "is_float" and facts.is_complex then return facts.part end
  if KINDS[kind] == "is_complex" and facts.is_float then return fusion.promote(promoted, "c64") end
  return WIDEST[kind]
end

-- A table with no class is taken to be what the first buffer of compounds holds.
local function result_type(fn, inputs)
  local first = compounds.first_type(inputs)
  if not first and host.kind(fn) == "intrinsic" and dtypes[fn.name] then return fn.name end
  local in_doubles = first and host.word_of(first) == "u64" or inputs[1].dtype == "f64"
  local is_simple, kind = pcall(kind_of_result, fn, inputs)
  if is_simple and not first then return promoted_type(kind, inputs) end
  if not is_simple or KINDS[kind] == "is_complex" then
    return compounds.named_result(fn, inputs, in_doubles) or first or error(kind, 0)
  end
  return KINDS[kind] == "is_float" and not in_doubles and "f32" or WIDEST[kind]
end

---@param b moonwarp.Buffer
---@param fn function
---@param ... any more inputs, and then perhaps options
---@return moonwarp.Buffer
function M.map(b, fn, ...)
  host.buffer("map", 0, b, host.ANY_TYPE)
  fn = host.callable("map", fn)
  local inputs = host.pack(b, ...)
  local options = Options.pop("map", inputs, 0, "type", "out")
  M.check_inputs(fn, inputs, 1, "it is given an element of the buffer, and of each input after it")
  local _ <close> = host.using(b.device)
  local shape = compounds.broadcast(inputs)
  local type = options.type or host.kind(options.out) == "buffer" and options.out.dtype
    or result_type(fn, inputs)
  if not host.names_compound(type) then Options.type("map", type) end
  local out = Options.output("map", options.out, type, shape)
  M.into(fn, out, inputs)
  return out
end

return M
