-- Values that a thread context takes part by part: complex values, vectors, quaternions and
-- matrices. All but the first can be changed, so each thread gets a table of its own.
local mw = require "moonwarp"
---@type moonwarp.Failures
local failure = require "moonwarp.failure"

local partwise = {}

local KEYS = {"x", "y", "z", "w"}
partwise.KEYS = KEYS

local COMPLEX = "moonwarp.complex"
local FAMILIES = {[COMPLEX] = true, ["moonwarp.vector"] = true, ["moonwarp.quaternion"] = true,
  ["moonwarp.matrix"] = true}

---@param value any
---@return string? # nil if it has no parts
local function family_of(value)
  local class = type(value) == "table" and getmetatable(value)
  local name = type(class) == "table" and rawget(class, "__name")
  return FAMILIES[name] and name or nil
end

---A new value, whose every number is `fn` of the numbers in that place in `a` and `b`.
---@param fn fun(a: number, b: number): number
---@param a any
---@param b any
---@return any
function partwise.zip(fn, a, b)
  local family = family_of(a)
  if not family then return fn(a, b) end
  if family == COMPLEX then return mw.complex(fn(a.re, b.re), fn(a.im, b.im)) end
  local made = {}
  for n = 1, #a do made[KEYS[n]] = partwise.zip(fn, a[KEYS[n]], b[KEYS[n]]) end
  return setmetatable(made, getmetatable(a))
end

local function same(part) return part end

---@param value any
---@return any
function partwise.copy(value) return partwise.zip(same, value, value) end

---@param name string  Of the intrinsic whose first argument it is.
---@param value any
---@param takes_complex boolean
---@return any # a copy, which later writes to the value leave as it is
function partwise.check(name, value, takes_complex)
  if type(value) == "number" then return value end
  local family = family_of(value)
  if not family or family == COMPLEX and not takes_complex then
    failure.raise(("argument 1 of %s must be a number, not %s"):format(name, type(value)))
  end
  return partwise.copy(value)
end

return partwise
