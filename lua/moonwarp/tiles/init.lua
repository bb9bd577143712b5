-- Tiles as scripts see them: docs/tiles.md. This is in the kernel language, and is compiled with
-- each kernel that calls it. It checks the arguments, and leaves the work to a backend.
--
-- Code in this folder may write PTX, and only this file has checks. So it must use nothing that a
-- restricted script can replace: neither the table `mw`, nor the methods of strings.
local mw = require "moonwarp.intrinsics"
local operands = require "moonwarp.operands"
local forms = require "moonwarp.tiles.forms"
local plans = require "moonwarp.tiles.plan"
local primitives = require "moonwarp.tiles.primitives"

local constant, is_constant = primitives.constant, primitives.is_constant
local current_plan, precision_of = primitives.plan, primitives.precision_of
local form_of, unroll = primitives.form_of, mw.unroll

---@alias moonwarp.Held table
---@alias moonwarp.Advance fun(k: integer?, windows: moonwarp.Held[]?): table[]?

---Where a function makes a tile it returns its fields, which are then given their form. What it
---reads may be of any kind, and turned; the shapes and types have been checked.
---@class moonwarp.TileBackend
---@field begin fun()? Runs before the kernel.
---@field begin_turn fun(ring: moonwarp.TileRing?, fn: function)? Runs before each turn calls `fn`.
---@field map fun(form: moonwarp.TileForm, element: function, ...): table, moonwarp.Precision?
---  Casts `element(row, column, ...)` to the form's type, given the elements of the tiles among
---  `...` and the rest as they are. In plain Lua the type of `form` is not known unless `element`
---  is `tiles.same`, so there it casts nothing and says what it got.
---@field fold fun(form: moonwarp.TileForm, t: table, fn: function): table, moonwarp.Precision?
---@field copy fun(t: moonwarp.Held): table Of what is no window. A `multiply` changes only one.
---@field store fun(window: moonwarp.Held, t: moonwarp.Held)
---@field multiply fun(sum: moonwarp.Held, x: moonwarp.Held, y: moonwarp.Held, family: string?)
---  Adds to the fields of `sum`, which have the product's shape even if it is turned.
---@field pipeline fun(ring: moonwarp.TileRing?, count: integer, at: function): moonwarp.Advance
---  `at(k)` gives a turn's windows. The result is called in each turn, for a stage of each window;
---  and with nothing after the last.

local tiles, methods = {}, {}

local function refuse(format, ...) operands.refuse(constant(forms.message, format, ...)) end

---@return moonwarp.TileBackend
local function backend()
  if not operands.in_kernel() then refuse("tiles have no meaning outside a kernel") end
  return constant(plans.backend, current_plan())
end

local function refuse_more(call, ...)
  for n = unroll(1), select("#", ...) do
    if select(n, ...) ~= nil then refuse("too many arguments: the call is %s", call) end
  end
end

---@param value any
---@param what string
---@return moonwarp.Held, moonwarp.TileForm
local function check_tile(value, what)
  value = primitives.insist(value)
  local form, plan = form_of(value), current_plan()
  if not form then refuse("%s must be a tile, not %s", what, primitives.describe(value)) end
  if form.kind == "stage" and plan then
    constant(plans.check_turn, plan, primitives.turn(), is_constant(value.turn) and value.turn or 0)
  end
  return value, form
end

local SELF = "what a tile's method is called on, with a colon,"

local function check_integer(value, what)
  value = primitives.insist(value)
  if precision_of(value) == "integer" then return value end
  refuse("%s must be an integer, not %s", what, primitives.describe(value))
end

local function check_function(fn, call)
  if fn == nil or form_of(fn) or precision_of(fn) or type(fn) == "string" then
    refuse("%s needs a function, not %s", call, primitives.describe(fn))
  end
end

---Gives the value of the one key that a table of options may have.
local function only_option(options, key, call)
  if options == nil then return nil end
  if type(options) ~= "table" or form_of(options) then
    refuse("the options of %s must be a table, not %s", call, primitives.describe(options))
  end
  for given in pairs(options) do
    if given ~= key then refuse("unknown option '%s' of %s; it takes '%s'", given, call, key) end
  end
  if not is_constant(options[key]) then
    refuse("the option '%s' must be a constant; use a literal or a captured value", key)
  end
  return options[key]
end

local function new_form(kind, dtype, rows, columns, call)
  if type(rows) == "table" then refuse("a tile's shape is two arguments, not a list") end
  if not is_constant(rows) or not is_constant(columns) then
    refuse("the rows and columns of a tile must be constants; use literals or captured numbers")
  end
  return constant(forms.new, kind, is_constant(dtype) and dtype or nil, rows, columns, call)
end

-- The forms of some operands; and, for a trial, values like their elements.
local function forms_of(first, ...)
  if select("#", ...) == 0 then return form_of(first) end
  return form_of(first), forms_of(...)
end

local function samples_of(first, ...)
  local form = form_of(first)
  if form then first = form.cast(mw.thread_idx_x()) end
  if select("#", ...) == 0 then return first end
  return first, samples_of(...)
end

local function check_operands(first, ...)
  first = primitives.insist(first)
  if not precision_of(first) then
    first = check_tile(first, "an operand that is no number or boolean")
  end
  if select("#", ...) == 0 then return first end
  return first, check_operands(...)
end

local function try_element(element, ...)
  return precision_of((element(mw.thread_idx_x(), mw.thread_idx_x(), samples_of(...))))
end

local function apply(element, ...)
  local run, is_compiled = backend(), current_plan() ~= nil
  local precision = not is_compiled and "bool" or primitives.trial(try_element, element, ...)
  local form = constant(forms.result, precision, forms_of(...))
  local fields, found = run.map(form, element, ...)
  return setmetatable(fields, is_compiled and form or forms.result(found, forms_of(...)))
end

-- What the script gives may be one of Lua's own functions, whose checks are those of its caller.
local function checked(fn) return function(...) return fn(...) end end

local function map(fn, ...)
  return apply(function(_, _, ...) return fn(...) end, check_operands(...))
end

---The element function of a conversion.
function tiles.same(_, _, value) return value end

local function convert(form, value)
  return setmetatable(backend().map(form, tiles.same, value), form)
end

function tiles.tile(dtype, rows, columns, value, ...)
  refuse_more("mw.tile(type, rows, columns [, value])", ...)
  local form = new_form("held", dtype, rows, columns, "mw.tile")
  if value == nil then value = 0 end
  value = primitives.insist(value)
  if not precision_of(value) then
    refuse("a new tile's value must be a number or a boolean, not %s", primitives.describe(value))
  end
  return convert(form, value)
end

-- A tile that is outside the matrix starts at its end, so that no edge but the far one need be
-- tested, and nothing overflows.
local function first_of(index, size, length)
  return mw.min(mw.max(index, -1) & math.maxinteger, (length + size - 1) // size) * size
end

function tiles.window(view, rows, columns, i, j, ...)
  backend()
  refuse_more("m:tile(rows, columns, i, j)", ...)
  if type(view) ~= "userdata" then refuse("call tile on a buffer, with a colon") end
  if #view.shape ~= 2 then
    refuse("a tile is taken from a view with two axes, and this has %d; pick with [i], or reshape",
      #view.shape)
  end
  local form = new_form("window", view.dtype, rows, columns, "tile")
  local top = first_of(check_integer(i, "a tile's i"), rows, #view)
  local left = first_of(check_integer(j, "a tile's j"), columns, view:dim(1))
  return setmetatable({view = view, top = top, left = left}, form)
end

function methods.astype(self, dtype, ...)
  refuse_more("t:astype(type)", ...)
  local t, form = check_tile(self, SELF)
  return convert(constant(forms.held, form, is_constant(dtype) and dtype or nil), t)
end

function methods.load(self, ...)
  refuse_more("t:load()", ...)
  local t, form = check_tile(self, SELF)
  return convert(constant(forms.held, form, form.dtype), t)
end

function methods.store(self, value, ...)
  refuse_more("window:store(t)", ...)
  local window, place = check_tile(self, SELF)
  local t, form = check_tile(value, "what is stored")
  constant(forms.check_store, place, form)
  constant(forms.held, form, form.dtype)
  backend().store(window, t)
end

local function turn(t, form)
  local turned = constant(forms.turned, form)
  if form.kind == "window" then
    return setmetatable({view = t.view:t(), top = t.left, left = t.top}, turned)
  end
  local fields = backend().copy(t)
  if form.kind == "stage" then fields.turn = t.turn end
  return setmetatable(fields, turned)
end

function methods.t(self, ...)
  refuse_more("t:t()", ...)
  return turn(check_tile(self, SELF))
end

function methods.map(self, fn, ...)
  check_function(fn, "map")
  return map(fn, (check_tile(self, SELF)), ...)
end

function methods.map_at(self, fn, ...)
  check_function(fn, "map_at")
  return apply(checked(fn), check_operands((check_tile(self, SELF)), ...))
end

local function try_fold(fn, t) return precision_of((fn(samples_of(t, t)))) end

function methods.rows(self, fn, ...)
  refuse_more("t:rows(fn)", ...)
  check_function(fn, "rows")
  local t, form = check_tile(self, SELF)
  constant(forms.held, form, form.dtype)
  local run, is_compiled = backend(), current_plan() ~= nil
  local precision = not is_compiled and "bool" or primitives.trial(try_fold, fn, t)
  local folded = constant(forms.folded, precision, form)
  local fields, found = run.fold(folded, t, checked(fn))
  return setmetatable(fields, is_compiled and folded or forms.folded(found, form))
end

function methods.mma(self, left, right, options, ...)
  refuse_more("t:mma(x, y [, options])", ...)
  local sum, form = check_tile(self, SELF)
  local x, x_form = check_tile(left, "the first factor")
  local y, y_form = check_tile(right, "the second factor")
  local tf32 = only_option(options, "tf32", "mma")
  if tf32 ~= nil and precision_of(tf32) ~= "bool" then refuse("tf32 must be true or false") end
  constant(forms.check_product, form, x_form, y_form)
  local family = current_plan() and constant(forms.family, form, x_form, y_form, tf32)
  if family == "mixed" then
    primitives.warn("tensor cores cannot multiply f32 by a narrower float, so this product is \z
      slow on a GPU; convert the f32 factor with :astype")
  end
  if form.is_turned then x, y = turn(y, y_form), turn(x, x_form) end
  backend().multiply(sum, x, y, family)
  return sum
end

local CHANGING_WINDOWS =
  "a pipeline's function must return as many values each time, with the same kinds of windows"

local function is_window(value) return form_of(value) ~= nil and form_of(value).kind == "window" end

---@param values table
---@param ring moonwarp.TileRing? That they are for.
---@return moonwarp.Held[]
local function windows_among(values, ring)
  if not is_constant(values.n) then refuse(CHANGING_WINDOWS) end
  local windows = {}
  for n = unroll(1), values.n do
    if is_window(values[n]) then
      if not is_constant(not values[n]) then refuse(CHANGING_WINDOWS) end
      windows[#windows + 1] = values[n]
    end
  end
  if not ring then return windows end
  for n = unroll(1), #windows + 1 do
    if form_of(windows[n]) ~= ring.forms[n] then refuse(CHANGING_WINDOWS) end
  end
  return windows
end

local function try_ring(fn, stages)
  local windows = windows_among(table.pack(fn(mw.thread_idx_x())))
  for n = unroll(1), #windows do windows[n] = form_of(windows[n]) end
  return constant(plans.ring, current_plan(), primitives.turn(), stages, table.unpack(windows))
end

function tiles.pipeline(count, fn, options, ...)
  local run, plan = backend(), current_plan()
  refuse_more("mw.pipeline(count, fn [, options])", ...)
  count = check_integer(count, "a pipeline's count")
  check_function(fn, "mw.pipeline")
  if not primitives.heads_loop() then
    refuse("mw.pipeline must be called in the head of its loop: for x in mw.pipeline(...) do")
  end
  local stages = only_option(options, "stages", "mw.pipeline")
  local ring, outer = plan and primitives.trial(try_ring, fn, stages), primitives.turn()
  local function begin_turn()
    if plan then primitives.set_turn(constant(plans.new_turn, plan, ring, outer)) end
  end
  begin_turn()
  local advance = run.pipeline(ring, count, function(k)
    return windows_among(table.pack(fn(k)), ring)
  end)
  primitives.set_turn(outer)

  local k = -1
  return function()
    begin_turn()
    k = k + 1
    if k >= count then
      advance()
      return nil
    end
    if run.begin_turn then run.begin_turn(ring, fn) end
    local values = table.pack(fn(k))
    if not values[1] then refuse("a pipeline's function must return a tile or a number first") end
    local fetched, taken = advance(k, windows_among(values, ring)) --[[@as table[] ]], 0
    for n = unroll(1), values.n do
      if is_window(values[n]) then
        taken = taken + 1
        fetched[taken].turn = primitives.turn() or 0
        values[n] = setmetatable(fetched[taken], constant(forms.stage, form_of(values[n])))
      end
    end
    return table.unpack(values, 1, values.n)
  end
end

---What the compiler translates in place of a kernel, for its target.
---@param kernel function
---@param ... any
function tiles.main(kernel, ...)
  local begin = backend().begin
  if begin then begin() end
  kernel(...)
end

-- A maths intrinsic that is given a tile calls the method of its name.
for name, intrinsic in pairs(mw) do
  if intrinsic.group == "cast" then
    methods[name] = function(t, ...) return methods.astype(t, name, ...) end
  elseif intrinsic.group == "maths" then
    methods[name] = function(...) return map(intrinsic, ...) end
  end
end

function methods.clamp(x, low, high) return mw.min(mw.max(x, low), high) end
function methods.lerp(a, b, t) return a - a * t + b * t end

local metamethods = forms.metamethods
for event, fn in pairs {
  __add = function(a, b) return a + b end,
  __sub = function(a, b) return a - b end,
  __mul = function(a, b) return a * b end,
  __div = function(a, b) return a / b end,
  __idiv = function(a, b) return a // b end,
  __mod = function(a, b) return a % b end,
  __pow = function(a, b) return a ^ b end,
  __band = function(a, b) return a & b end,
  __bor = function(a, b) return a | b end,
  __bxor = function(a, b) return a ~ b end,
  __shl = function(a, b) return a << b end,
  __shr = function(a, b) return a >> b end,
} do
  metamethods[event] = function(a, b) return map(fn, a, b) end
end

-- The intrinsics look here first. As methods, these two are folds on a buffer, with an axis.
for _, name in ipairs {"min", "max"} do
  metamethods[name] = methods[name]
  methods[name] = function()
    refuse("a tile has no method '%s'; t:rows(mw.%s) folds each row, and mw.%s(t, x) is element \z
      by element", name, name, name)
  end
end

function metamethods.__unm(t) return map(function(a) return -a end, t) end
function metamethods.__bnot(t) return map(function(a) return ~a end, t) end
function metamethods.__len(t) return form_of(t).rows end

function metamethods.__index(t, key)
  local form = form_of(t)
  if type(key) ~= "string" then
    refuse("a tile's elements cannot be indexed; use :map_at, or :store it in a shared array")
  end
  if key == "shape" then return {form.rows, form.columns} end
  if key == "dtype" then return form.dtype end
  return methods[key] or refuse("a tile has no '%s'; it has shape, dtype, load, store, mma, map, \z
    map_at, rows, t and astype", key)
end

return tiles
