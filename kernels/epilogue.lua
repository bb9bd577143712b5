-- The `epilogue` of K.matmul: how it is called, and the pass that applies it to sums in memory.
local mw = require "moonwarp"
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local host = require "moonwarp.kernels.host"

local epilogue = {}

---An epilogue that calls a function of one argument.
---@type fun(fn: any): function
epilogue.of_sum_alone = host.memoize(function(fn)
  return function(sum) return fn(sum) end
end)

local MOST_COPIES = 1024
local copies = 0

local function copy_code(code)
  copies = copies + 1
  return assert(load(code, nil, "b"))
end

local copy_for = host.memoize(copy_code)

local SPELLED = {number = true, string = true, boolean = true}

-- What a kernel's code depends on, of a value that it captures.
local function key_of(value)
  local kind = host.kind(value)
  if kind == "buffer" then return host.name_of(value.dtype) .. " " .. #value.shape end
  if kind == "param" then return math.type(value:get()) or "boolean" end
  return SPELLED[kind] and ("%q"):format(value) or value
end

local Loan = {__close = function(loan)
  for i = 1, loan.count do debug.setupvalue(loan.copy, i, nil) end
end}

-- An epilogue takes its buffers by capture, so a function such as `linear(x, w, bias)` makes a new
-- closure at each call, which would need a new kernel. Closures that differ only in their buffers
-- and params therefore share one copy of their code, and lend it their values for one call.
local function lend(fn)
  if copies >= MOST_COPIES then copy_for, copies = host.memoize(copy_code), 0 end
  local count, values, keys = debug.getinfo(fn, "u").nups, {}, {}
  for i = 1, count do
    values[i] = select(2, debug.getupvalue(fn, i))
    keys[i] = key_of(values[i])
  end
  local copy = copy_for(string.dump(fn), table.unpack(keys, 1, count))
  for i = 1, count do debug.setupvalue(copy, i, values[i]) end
  return copy, setmetatable({copy = copy, count = count}, Loan)
end

---Checks the option, and gives a Lua function of a sum and its place. An intrinsic or one of
---`math` would take the place for more operands, so it gets only the sum.
---@param given any
---@return function? fn, table? loan to close when `fn` has been launched
function epilogue.check(given)
  if given == nil then return nil end
  if not host.is_callable(given) then
    host.fail("the option 'epilogue' of 'matmul' must be a function, got %s", host.describe(given))
  end
  if type(given) ~= "function" or debug.getinfo(given, "S").what == "C" then
    return epilogue.of_sum_alone(given)
  end
  -- A plan reads the captures again at each run, and restricted mode has no `dump`.
  if fusion.is_recording() or not string.dump then return host.callable("matmul", given) end
  return lend(given)
end

---In a kernel, what an epilogue is told of an element of the matrix at the batch's indices `at`. If
---`shape` has more axes than that, the batch was joined into one tall matrix, whose row holds them.
---@param shape integer[] the result's, as the script knows it
---@param at integer[]
---@param row integer
---@param column integer
---@return integer[] # the row, the column and the batch's indices
function epilogue.place(shape, at, row, column)
  if #at == #shape - 2 then return {row, column, table.unpack(at)} end
  local indices = {}
  for axis = mw.unroll(#shape - 1), 2, -1 do
    local length = mw.max(shape[axis], 1)
    indices[axis], row = row % length, row // length
  end
  indices[1] = row
  return {indices[#shape - 1], column, table.unpack(indices, 1, #shape - 2)}
end

local kernel_for = host.memoize(function(fn)
  return mw.kernel(function(out, sums)
    local at, rank = {mw.index()}, #out.shape
    local row, column = at[rank - 1], at[rank]
    out:slice {table.unpack(at, 1, rank - 1)}[column] =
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

---Applies `fn` to no elements. That raises any refusal in words that need no knowledge of tiles.
---@param fn function
---@param result moonwarp.Type
---@param sums moonwarp.Type
---@param rank integer
function epilogue.rehearse(fn, result, sums, rank)
  local shape = {}
  for axis = 1, rank do shape[axis] = 0 end
  epilogue.apply(fn, mw.empty(result, shape), mw.empty(sums, shape))
end

return epilogue
