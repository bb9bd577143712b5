-- mw.concat: each buffer is copied to its part of the result, so a pending one is computed there.
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local axes = require "moonwarp.kernels.axes"
local host = require "moonwarp.kernels.host"
local Options = require "moonwarp.kernels.options"

local M = {}

local function check_list(list)
  if host.kind(list) ~= "table" then host.refuse("concat", 1, "list of buffers", list) end
  local parts = {}
  for key, part in pairs(list) do parts[key] = part end
  if parts.n == #parts then parts.n = nil end -- as table.pack gives
  if not host.is_list(parts) or #parts == 0 then
    host.fail("bad argument #1 to 'concat' (it must list one buffer or more, " ..
      "with no gap or other key)")
  end
  for n, part in ipairs(parts) do
    if host.kind(part) ~= "buffer" then
      host.fail("bad argument #1 to 'concat' (item %d must be a buffer, got %s)", n,
        host.describe(part))
    end
    host.beside("concat", 1, part, parts[1].device, host.ANY_TYPE)
  end
  return parts
end

local function other_lengths(b, axis) return table.concat(axes.replace(b.shape, axis, {0}), " ") end

---@param list moonwarp.Buffer[]
---@param axis? integer|table
---@param options? {axis?: integer, out?: moonwarp.Buffer}
---@return moonwarp.Buffer
function M.concat(list, axis, options)
  local parts = check_list(list)
  options = Options.with_axis("concat", 2, axis, options, "out")
  local first = parts[1]
  local along, type, length = Options.axis_or("concat", first, options, 0), first.dtype, 0
  for n, part in ipairs(parts) do
    if #part.shape ~= #first.shape or other_lengths(part, along) ~= other_lengths(first, along) then
      host.fail("cannot concat %s and %s, item %d, along axis %d: their other axes differ",
        host.spell(first), host.spell(part), n, along)
    end
    if not host.is_compound(type) and not host.is_compound(part.dtype) then
      type = fusion.promote(type, part.dtype)
    elseif part.dtype ~= type then
      host.fail("cannot concat %s and %s, item %d: their types differ", host.spell(first),
        host.spell(part), n)
    end
    length = length + part:dim(along)
  end
  local _ <close> = host.using(first.device)
  local rules = table.move(parts, 1, #parts, 1, {converts = true})
  local shape = axes.replace(first.shape, along, {length})
  local out, close = Options.dense_output("concat", options.out, type, shape, rules)
  local at = 0
  for _, part in ipairs(parts) do
    axes.part(out, along, at, part:dim(along)):copy(host.as(part, out.dtype))
    at = at + part:dim(along)
  end
  return close()
end

return M
