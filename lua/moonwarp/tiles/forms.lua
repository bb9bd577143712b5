-- The types of tiles, and the rules for what may be done with them. This all runs in the host, as a
-- kernel is compiled, and an error here refuses the kernel.
local mw = require "moonwarp.intrinsics"
---@type table<string, moonwarp.TypeFacts>
local dtypes = require "moonwarp.dtypes"
local layouts = require "moonwarp.tiles.layouts"

---A tile is a table that has its form as its metatable. Only its backend knows its fields, apart
---from a window's `view`, `top` and `left`, and a stage's `turn`.
---@class moonwarp.TileForm
---@field kind "held"|"window"|"stage" Its own elements; a place in a view; what a pipeline yields.
---@field dtype string
---@field size integer Of an element.
---@field cast function To that type.
---@field rows integer
---@field columns integer
---@field is_turned boolean Its fields are those of its transpose. A window is never turned.
---@field stored moonwarp.TileForm The form that its fields are of.

local forms = {MAX_SHARED = 227 * 1024, FIT_THREADS = 256}

-- What every form has beside its own fields: the methods' `__index`, and the operators.
---@type table<string, any>
forms.metamethods = {__metatable = {}, __name = "moonwarp.tile"}

-- Each form's name in messages. Only a table that has one of these as its metatable is a tile.
---@type table<moonwarp.TileForm, string>
forms.names = setmetatable({}, {__mode = "k"})

local MAX_REGISTERS, MAX_LENGTH = 192, 1 << 16
local NOUNS = {held = "tile", window = "window", stage = "pipeline's tile"}

---@param format string
---@param ... any
---@return string
function forms.message(format, ...) return string.format(format, ...) end

local function refuse(format, ...) error(string.format(format, ...), 0) end
forms.refuse = refuse

local make
make = layouts.memoize(function(kind, dtype, rows, columns, is_turned)
  local form = {
    kind = kind, dtype = dtype, size = dtypes[dtype].size, cast = mw[dtype],
    rows = rows, columns = columns, is_turned = is_turned,
  }
  forms.names[form] = string.format("a %s%d x %d %s of %s",
    is_turned and "transposed " or "", rows, columns, NOUNS[kind], dtype)
  form.stored = is_turned and make(kind, dtype, columns, rows, false) or form
  for event, handler in pairs(forms.metamethods) do form[event] = handler end
  return form
end)

local function name_of(form) return forms.names[form] end

---The registers that a tile takes in each of FIT_THREADS threads.
---@param form moonwarp.TileForm
---@return integer
function forms.registers(form)
  local words = (form.size + 3) // 4
  local least = form.rows * form.columns // forms.FIT_THREADS
  if least > MAX_REGISTERS then return least * words end
  return layouts.of(form.rows, form.columns, forms.FIT_THREADS).count * words
end

local function check_type(dtype, call)
  local facts = type(dtype) == "string" and dtypes[dtype]
  if facts and not facts.is_complex then return end
  if type(dtype) ~= "string" then refuse('%s needs a type name first, such as "f32"', call) end
  refuse('%s needs a real type or bool, such as "f32", and not "%s"', call, dtype)
end

---@param kind "held"|"window"
---@param dtype any
---@param rows any
---@param columns any
---@param call string For messages.
---@return moonwarp.TileForm
function forms.new(kind, dtype, rows, columns, call)
  check_type(dtype, call)
  for n = 1, 2 do
    local length = select(n, rows, columns)
    if math.type(length) ~= "integer" or length < 1 or length > MAX_LENGTH then
      refuse("the %s of a tile must be an integer from 1 to %d, not %s",
        n == 1 and "rows" or "columns", MAX_LENGTH, tostring(length))
    end
  end
  local form = make(kind, dtype, rows, columns, false)
  if kind == "held" and forms.registers(form) > MAX_REGISTERS then
    refuse("%s cannot fit: it needs %d registers in each of %d threads, and the limit is %d; use "
      .. "smaller tiles", name_of(form), forms.registers(form), forms.FIT_THREADS, MAX_REGISTERS)
  end
  return form
end

---The form of a new tile of the same shape.
---@param form moonwarp.TileForm
---@param dtype any
---@return moonwarp.TileForm
function forms.held(form, dtype)
  return forms.new("held", dtype, form.rows, form.columns, "astype")
end

---@param form moonwarp.TileForm
---@return moonwarp.TileForm
function forms.stage(form) return make("stage", form.dtype, form.rows, form.columns, false) end

---@param form moonwarp.TileForm
---@return moonwarp.TileForm
function forms.turned(form)
  return make(form.kind, form.dtype, form.columns, form.rows,
    form.kind ~= "window" and not form.is_turned)
end

local function fits_i32(dtype)
  local facts = dtypes[dtype]
  return dtype == "i32" or dtype == "bool" or facts.is_integer and facts.size < 4
end

---The form of a map's result.
---@param precision moonwarp.Precision? What its function returns.
---@param ... moonwarp.TileForm? Those of its operands, with nil for a number.
---@return moonwarp.TileForm
function forms.result(precision, ...)
  if not precision then refuse("a tile's function must return a number or a boolean") end
  local shape, widest = {rows = 1, columns = 1}, {}
  local all_fit_i32, has_f64 = true, precision == "f64"
  for n = 1, select("#", ...) do
    local form = select(n, ...)
    for axis, length in pairs(form and shape or {}) do
      if length > 1 and form[axis] > 1 and form[axis] ~= length then
        refuse("shapes do not agree: %s and %s; their %s must be as many, or 1",
          name_of(widest[axis]), name_of(form), axis)
      end
      if form[axis] > 1 then shape[axis], widest[axis] = form[axis], form end
    end
    all_fit_i32 = all_fit_i32 and (not form or fits_i32(form.dtype))
    has_f64 = has_f64 or precision == "float" and form and form.dtype == "f64"
  end
  return forms.held(shape, precision == "bool" and "bool"
    or precision == "integer" and (all_fit_i32 and "i32" or "i64") or has_f64 and "f64" or "f32")
end

---The form of the folds of a tile's rows.
---@param precision moonwarp.Precision?
---@param form moonwarp.TileForm
---@return moonwarp.TileForm
function forms.folded(precision, form)
  return forms.result(precision, make("held", form.dtype, form.rows, 1, false))
end

---@param window moonwarp.TileForm
---@param form moonwarp.TileForm
function forms.check_store(window, form)
  if window.kind ~= "window" then
    refuse("only a window, as m:tile gives, can be stored into; this is %s", name_of(window))
  elseif window.rows ~= form.rows or window.columns ~= form.columns then
    refuse("shapes do not agree: cannot store %s in %s", name_of(form), name_of(window))
  end
end

---@param sum moonwarp.TileForm
---@param x moonwarp.TileForm
---@param y moonwarp.TileForm
function forms.check_product(sum, x, y)
  if sum.kind ~= "held" then
    refuse("mma cannot add to %s; :load() it, or start from mw.tile", name_of(sum))
  elseif x.columns ~= y.rows then
    refuse("shapes do not agree: cannot multiply %s by %s, since %d columns do not fit %d rows",
      name_of(x), name_of(y), x.columns, y.rows)
  elseif sum.rows ~= x.rows or sum.columns ~= y.columns then
    refuse("shapes do not agree: cannot add a product of %d x %d to %s", x.rows, y.columns,
      name_of(sum))
  end
  local bytes = layouts.format(x, false).bytes + layouts.format(y, false).bytes
  if bytes > forms.MAX_SHARED then
    refuse("%s and %s cannot fit: they need %d bytes of shared memory, and the limit is %d",
      name_of(x), name_of(y), bytes, forms.MAX_SHARED)
  end
end

-- The factors that tensor cores take together, and the sums that they make of them.
local FAMILIES = {f16 = "f16", bf16 = "bf16", e4m3 = "fp8", e5m2 = "fp8", i8 = "int8", u8 = "int8"}

---How a product is made: by tensor cores for a family of types, or else by plain arithmetic.
---@param sum moonwarp.TileForm
---@param x moonwarp.TileForm
---@param y moonwarp.TileForm
---@param tf32 boolean?
---@return "f16"|"bf16"|"fp8"|"int8"|"tf32"|"mixed"|"plain"
function forms.family(sum, x, y, tf32)
  local a, b, total = dtypes[x.dtype], dtypes[y.dtype], sum.dtype
  local are_floats, are_integers = a.is_float and b.is_float, a.is_integer and b.is_integer
  local family = FAMILIES[x.dtype] == FAMILIES[y.dtype] and FAMILIES[x.dtype]
  local widest = math.max(a.size, b.size)
  if tf32 and (x.dtype ~= "f32" or y.dtype ~= "f32" or total ~= "f32") then
    refuse("tf32 is only for tiles of f32, not %s times %s into %s", x.dtype, y.dtype, total)
  elseif not are_integers and not (are_floats and (family or widest >= 4 or total == "f64")) then
    refuse("mma cannot multiply %s by %s; convert one with :astype", x.dtype, y.dtype)
  end
  local narrow, wide = are_floats and "f32" or "i32", are_floats and "f64" or "i64"
  if total ~= wide and (total ~= narrow or widest == 8) then
    refuse("mma adds a product of %s and %s to a tile of %s, not of %s", x.dtype, y.dtype,
      widest == 8 and wide or narrow, total)
  end
  if total == wide then return "plain" end
  return tf32 and "tf32" or family or are_floats and a.size ~= b.size and "mixed" or "plain"
end

return forms
