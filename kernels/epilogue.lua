-- The `epilogue` of K.matmul: how it is called, and the pass that applies it to sums in memory.
local mw = require "moonwarp"
local host = require "moonwarp.kernels.host"

local epilogue = {}

local of_sum_alone = host.memoize(function(fn)
  return function(sum) return fn(sum) end
end)

---Checks the option, and gives a Lua function of a sum and its place. An intrinsic or one of
---`math` would take the place for more operands, so it gets only the sum.
---@param given any
---@return function?
function epilogue.check(given)
  if given == nil then return nil end
  if not host.is_callable(given) then
    host.fail("the option 'epilogue' of 'matmul' must be a function, got %s", host.describe(given))
  end
  local is_lua = type(given) == "function" and debug.getinfo(given, "S").what ~= "C"
  return is_lua and host.callable("matmul", given) or of_sum_alone(given)
end

local kernel_for = host.memoize(function(fn)
  return mw.kernel(function(outs, sums)
    local at, rank = {mw.index()}, #outs.shape
    local row, column = at[rank - 1], at[rank]
    outs:slice {table.unpack(at, 1, rank - 1)}[column] =
      fn(sums:slice(at), row, column, table.unpack(at, 1, rank - 2))
  end, {name = "K.matmul: epilogue"})
end)

---Stores `fn` of each sum. The sums are apart from `out`, so that `fn` may read what that held.
---@param fn function
---@param out moonwarp.Buffer a matrix, or a batch of them
---@param sums moonwarp.Buffer of the same shape
function epilogue.apply(fn, out, sums)
  local kernel = kernel_for(fn)
  host.call_for_script(nil, kernel.launch, kernel, {over = out}, out, sums)
end

return epilogue
