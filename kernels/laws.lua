-- For `moonwarp --check`: whether the function of a K.reduce kept the laws that a fold relies on.
--
-- One thread folds the elements again, from left to right. On its way it looks for a counterexample
-- among the running result r and the next two elements: fn(fn(r, x), y) unlike fn(r, fn(x, y)), or
-- an r that the identity changes. So the function sees only values of the kind that it was given.
--
-- For integers, a counterexample or another result is proof. Floats need both, since rounding alone
-- can change a long sum greatly, or tip one step over an edge as in (a + b) % 1.
local mw = require "moonwarp"
local host = require "moonwarp.kernels.host"
local unsigned = require "moonwarp.kernels.unsigned"
---@type any
local tuning = require "moonwarp.tuning"

local laws = {}

local TOLERANCE = 0x1p-14 -- of the largest value involved; a thousand roundings of an f32
local TINY = {f32 = 0x1p-50, f64 = 0x1p-500} -- below this, a product may have underflowed
local FIRST_SEARCH = 4096 -- elements; the rest are searched only if the results differ

-- The places in the kernel's output.
local IN_ORDER, BROKEN, R, X, Y, LEFT, RIGHT = 0, 1, 2, 3, 4, 5, 6
local GROUPING, IDENTITY = 1, 2 -- the law that is broken, or 0

local function is_finite(x) return x - x == 0 end

local function size(x) return is_finite(x) and mw.abs(x) or 0 end

local kernel_for = host.memoize(function(fn, dtype, work)
  local cast, tiny = mw[work], TINY[work]
  local convert = dtype == "u64" and unsigned.casts[cast] or cast

  local function apply(a, b) return cast((fn(a, b))) end

  -- `scale` is the size of the values that went into them.
  local function differ(left, right, scale)
    if not tiny then return left ~= right end
    scale = scale + size(left) + size(right)
    return is_finite(left - right) and scale > tiny and mw.abs(left - right) > TOLERANCE * scale
  end

  local function keep(found, law, r, x, y, left, right)
    found[BROKEN], found[R], found[X], found[Y] = law, r, x, y
    found[LEFT], found[RIGHT] = left, right
  end

  -- A counterexample to associativity is the more telling, so it replaces one to the identity.
  local function search(found, identity, r, x, y)
    local first, second = apply(r, x), apply(x, y)
    local left, right = apply(first, y), apply(r, second)
    local before, after = apply(identity, first), apply(first, identity)
    if differ(left, right, size(r) + size(x) + size(y) + size(first) + size(second)) then
      keep(found, GROUPING, r, x, y, left, right)
    elseif found[BROKEN] == 0 and (differ(before, first, 0) or differ(after, first, 0)) then
      keep(found, IDENTITY, first, identity, identity, before, after)
    end
  end

  return mw.kernel(function(found, b, identity, searched)
    local r = cast(identity)
    for i = 0, #b - 1 do
      local x = convert(b[i])
      if i < searched and found[BROKEN] ~= GROUPING then
        search(found, cast(identity), r, x, i + 1 < #b and convert(b[i + 1]) or cast(identity))
      end
      r = apply(r, x)
    end
    found[IN_ORDER] = r
  end, {name = "K.reduce: check"})
end)

local function results_differ(a, b)
  if a == b or a ~= a and b ~= b then return false end
  if math.type(a) == "integer" or not is_finite(a - b) then return true end
  return math.abs(a - b) > TOLERANCE * math.max(math.abs(a), math.abs(b))
end

local function report(found, identity, result, differs)
  local outcome = not differs and "so another device may give another result"
    or ("so it gives %s here and %s from left to right"):format(result, found[IN_ORDER])
  local r, x, y, left, right = found[R], found[X], found[Y], found[LEFT], found[RIGHT]
  if found[BROKEN] == IDENTITY then
    host.report("wrong identity", ("K.reduce needs an associative function that its identity " ..
      "leaves alone, but fn(%s, %s) is %s and fn(%s, %s) is %s, %s"):format(
      identity, r, left, r, identity, right, outcome))
    return
  end
  local example = found[BROKEN] ~= GROUPING and "the grouping matters to this function"
    or ("fn(fn(%s, %s), %s) is %s and fn(%s, fn(%s, %s)) is %s"):format(
      r, x, y, left, r, x, y, right)
  host.report("not associative", ("K.reduce also gives its function partial results, and %s, " ..
    "%s; do what concerns one element in a K.map first"):format(example, outcome))
end

---Reports a fold whose result depends on how a device groups the elements.
---@param fn any
---@param identity number
---@param b moonwarp.Buffer with one axis, and not empty
---@param work moonwarp.Type
---@param result number what the fold gave
function laws.check(fn, identity, b, work, result)
  local kernel, one_thread = kernel_for(fn, b.dtype, work), {grid = 1, block = 1}
  local found <close> = mw.zeros(work, RIGHT + 1)
  local has_effects = #tuning.written(kernel, found, b, identity, 0) > 1
  if has_effects then return end -- more calls would change what the script computes
  host.call_for_script(nil, kernel.launch, kernel, one_thread, found, b, identity, FIRST_SEARCH)
  local differs = results_differ(result, found[IN_ORDER])
  if differs and found[BROKEN] == 0 and #b > FIRST_SEARCH then
    host.call_for_script(nil, kernel.launch, kernel, one_thread, found, b, identity, #b)
  end
  local broken, is_exact = found[BROKEN] ~= 0, work == "i64"
  if broken and differs or is_exact and (broken or differs) then
    report(found, identity, result, differs)
  end
end

return laws
