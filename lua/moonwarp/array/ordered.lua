-- The methods that follow or find an order along an axis: cumsum, argsort and topk.
local axes = require "moonwarp.kernels.axes"
local gather = require "moonwarp.kernels.gather"
local host = require "moonwarp.kernels.host"
local Options = require "moonwarp.kernels.options"
local order = require "moonwarp.kernels.order"
local reducers = require "moonwarp.array.reducers"
local scan = require "moonwarp.kernels.scan"

local M = {}

---@param b moonwarp.Buffer
---@param axis? integer|moonwarp.kernels.ScanOptions
---@param options? moonwarp.kernels.ScanOptions
---@return moonwarp.Buffer
function M.cumsum(b, axis, options)
  host.buffer("cumsum", 0, b)
  options = Options.with_axis("cumsum", 1, axis, options, "out", "exclusive")
  local _ <close> = host.using(b.device)
  local shape = options.axis == nil and {host.count(b.shape)} or b.shape
  return scan.run("cumsum", b, options, reducers("sum", b.dtype).element, shape)
end

---@param b moonwarp.Buffer
---@param axis? integer|table
---@param options? {axis?: integer, descending?: boolean, out?: moonwarp.Buffer}
---@return moonwarp.Buffer
function M.argsort(b, axis, options)
  host.buffer("argsort", 0, b)
  options = Options.with_axis("argsort", 1, axis, options, "descending", "out")
  local along, last = Options.axis_or("argsort", b, options, -1), #b.shape - 1
  local descending = Options.flag("argsort", options, "descending")
  order.check("argsort", b)
  local _ <close> = host.using(b.device)
  local out = Options.output("argsort", options.out, "i64", b.shape, true)
  if host.count(b.shape) > 0 then
    order.indices(axes.swap(out, along, last), axes.swap(b, along, last), descending)
  end
  return options.out or out
end

---@param out any
---@return any[]
local function check_pair(out)
  if out == nil then return {} end
  if not host.is_list(out) or #out ~= 2 then
    host.fail("the option 'out' of 'topk' must be a list {values, indices} of two buffers, got %s",
      host.describe(out))
  end
  return out
end

---@param b moonwarp.Buffer
---@param k integer
---@param axis? integer|table
---@param options? {axis?: integer, out?: moonwarp.Buffer[]}
---@return moonwarp.Buffer values, moonwarp.Buffer indices
function M.topk(b, k, axis, options)
  host.buffer("topk", 0, b)
  options = Options.with_axis("topk", 2, axis, options, "out")
  local along = Options.axis_or("topk", b, options, -1)
  local count, length, last = math.type(k) and math.tointeger(k), b:dim(along), #b.shape - 1
  if not count or count < 0 or count > length then
    host.refuse("topk", 1, ("count from 0 to %d"):format(length), k)
  end
  order.check("topk", b)
  local _ <close> = host.using(b.device)
  local shape = axes.replace(b.shape, along, {count})
  local outs = check_pair(options.out)
  local values = Options.output("topk", outs[1], b.dtype, shape, true)
  local indices = Options.output("topk", outs[2], "i64", shape, true)
  if host.overlap(values, indices) then host.fail("the two outputs of 'topk' overlap") end
  if host.count(shape) > 0 then
    local rows = axes.swap(b, along, last)
    local chosen <close> = order.places(rows, true, count)
    local picked, close = Options.dense_output("topk", axes.swap(values, along, last), b.dtype,
      chosen.shape, {converts = true, keeps_type = true, b})
    gather(picked, axes.around(rows), chosen:reshape(-1))
    close()
    order.store_indices(axes.swap(indices, along, last), chosen, length)
  end
  return outs[1] or values, outs[2] or indices
end

return M
