-- mw.ones, mw.arange and mw.linspace.
local mw = require "moonwarp"
local dtypes = require "moonwarp.dtypes" --[[@as table<string, moonwarp.TypeFacts>]]
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local host = require "moonwarp.kernels.host"
local Options = require "moonwarp.kernels.options"

local M = {}

local counting = host.memoize(function(type)
  local cast = mw[type]
  return fusion.kernel(function(out)
    local i = mw.global_x()
    if i < #out then out[i] = cast(i) end
  end, "arange")
end)

-- As NumPy's: doubles, the last element exact, and rounded down for an integer type.
local spacing = host.memoize(function(type)
  local cast, is_integer = mw[type], dtypes[type].is_integer
  return fusion.kernel(function(out, first, step, last)
    local i = mw.global_x()
    if i >= #out then return end
    local x = i == #out - 1 and last or i * step + first
    out[i] = cast(is_integer and mw.floor(x) or x)
  end, "linspace")
end)

---@return integer
local function check_count(name, position, count)
  local whole = type(count) == "number" and math.tointeger(count) or -1
  if whole < 0 then host.refuse(name, position, "count from 0 up", count) end
  return whole
end

local function make(name, type, count, options, kernel_for, ...)
  local out, close = Options.dense_output(name, options.out, type, {count},
    {converts = true, keeps_type = true})
  if count > 0 then kernel_for(type):launch({cover = count}, out, ...) end
  return close()
end

---@param type moonwarp.Type
---@param ... any the lengths or a list of them, and then perhaps options
---@return moonwarp.Buffer
function M.ones(type, ...)
  if host.names_compound(type) then Options.type("ones", type) end
  local lengths = host.pack(...)
  local out = (lengths.n > 1 and Options.pop("ones", lengths, 1, "out") or {}).out
  if out == nil then
    return mw.empty(type, table.unpack(lengths, 1, lengths.n)):fill(type == "bool" or 1)
  end
  local one <close> = mw.empty(type, 1)
  Options.output("ones", out, type, one:expand(table.unpack(lengths, 1, lengths.n)).shape, true)
  return out:fill(out.dtype == "bool" or 1)
end

---@param type moonwarp.Type
---@param count integer
---@param options? {out?: moonwarp.Buffer}
---@return moonwarp.Buffer
function M.arange(type, count, options)
  Options.type("arange", type)
  count = check_count("arange", 2, count)
  return make("arange", type, count, Options.check("arange", 3, options, "out"), counting)
end

---@param type moonwarp.Type
---@param first number
---@param last number
---@param count integer
---@param options? {out?: moonwarp.Buffer}
---@return moonwarp.Buffer
function M.linspace(type, first, last, count, options)
  Options.type("linspace", type)
  if not math.type(first) then host.refuse("linspace", 2, "number", first) end
  if not math.type(last) then host.refuse("linspace", 3, "number", last) end
  count = check_count("linspace", 4, count)
  first, last = first + 0.0, (count > 1 and last or first) + 0.0
  return make("linspace", type, count, Options.check("linspace", 5, options, "out"), spacing, first,
    (last - first) / math.max(count - 1, 1), last)
end

return M
