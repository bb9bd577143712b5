-- What the library's functions share on the host: element types, argument checks, kernel caches.
local mw = require "moonwarp"
local dtypes = require "moonwarp.dtypes" --[[@as table<string, moonwarp.TypeFacts>]]
local fields_of = require "moonwarp.fields_of" --[[@as moonwarp.FieldsOf]]
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local failure = require "moonwarp.failure" --[[@as moonwarp.Failures]]

local host = {}

---@class moonwarp.kernels.TypeFacts
---@field size integer in bytes
---@field float boolean
---@field unsigned boolean
---@field complex boolean
---@field plain boolean a real number that a load and a store keep; those of 8-bit floats saturate
---@field part moonwarp.Type of each part of a complex element, and otherwise its own
---@field work moonwarp.Type the type that its arithmetic is done in, whose parts have 4 or 8 bytes
---@field bits moonwarp.Type the unsigned type of its size, unless it is complex
---@field zero number which changes no sum, as 0.0 would change -0.0

---@type table<string, moonwarp.kernels.TypeFacts>
host.types = {}

---The bits that each float narrower than a double holds exactly.
---@type table<string, integer>
host.precisions = {}

for name, dtype in pairs(dtypes) do
  host.types[name] = {
    size = dtype.size, float = dtype.is_float, unsigned = not dtype.is_signed, part = dtype.part,
    plain = dtype.is_integer or dtype.is_float and dtype.size > 1,
    complex = dtype.is_complex, bits = "u" .. 8 * dtype.size, zero = dtype.is_float and -0.0 or 0,
    work = dtype.is_complex and name
      or (dtype.is_float and "f" or "i") .. (dtype.size == 8 and 64 or 32),
  }
  if dtype.is_float and dtype.size < 8 then host.precisions[name] = dtype.fraction_bits + 1 end
end

---Whether a buffer's type is a struct, a vector, a matrix or a quaternion.
---@param type moonwarp.Type
---@return boolean
function host.is_compound(type)
  return not dtypes[type]
end

---The same of an argument, which may be no type at all.
---@param value any
---@return boolean
function host.names_compound(value)
  return not dtypes[value] and (pcall(fields_of, value))
end

---The unsigned type whose size is the alignment of a compound, and so divides its size.
---@param type moonwarp.Type
---@return moonwarp.Type
function host.word_of(type)
  return "u" .. 8 * mw.struct {{"only", type}}.alignment
end

---Raises an error at the line that called the library.
---@param format string
---@param ... any
function host.fail(format, ...)
  failure.raise(format:format(...))
end

---"buffer", "param" and so on for Moonwarp's objects, and otherwise the Lua type.
---@param value any
---@return string
function host.kind(value)
  local plain = type(value)
  local metatable = (plain == "userdata" or plain == "table") and getmetatable(value)
  local name = metatable and type(metatable) == "table" and metatable.__name
  if not name then return plain end
  if name == "moonwarp.buffer" then return "buffer" end -- the commonest, without a match
  return type(name) == "string" and name:match("^moonwarp%.(.*)") or plain
end

---A wrong value, for an error.
---@param value any
---@return string
function host.describe(value)
  local kind = host.kind(value)
  if kind == "buffer" then return host.spell(value) end
  if kind == "string" then return ("%q"):format(value:sub(1, 20)) end
  return kind == "number" and tostring(value) or kind
end

---@param name string the library's function
---@param position integer 0 for the object of a method
---@param wanted string
---@param value any
function host.refuse(name, position, wanted, value)
  local found = host.describe(value)
  if position == 0 then
    host.fail("calling '%s' on bad self (%s expected, got %s; call it with ':', not '.')", name,
      wanted, found)
  end
  host.fail("bad argument #%d to '%s' (%s expected, got %s)", position, name, wanted, found)
end

---Refuses any argument but nil past a function's last, since it would be dropped.
---@param usage string the call as it should be written, such as "K.sum(b)"
---@param last integer the position of the last argument that it takes
---@param ... any those that came after
function host.refuse_extra(usage, last, ...)
  for i = 1, select("#", ...) do
    if select(i, ...) ~= nil then
      host.fail("bad argument #%d to '%s' (it takes no such argument; write %s)",
        last + i, usage:match("K%.([%w_]+)"), usage)
    end
  end
end

---The arguments as a list with a count `n`, less any nils at its end.
---@param ... any
---@return table
function host.pack(...)
  local list = table.pack(...)
  while list.n > 0 and list[list.n] == nil do list.n = list.n - 1 end
  return list
end

---Whether a value is a table with no keys but 1, 2 and so on.
---@param value any
---@return boolean
function host.is_list(value)
  if type(value) ~= "table" then return false end
  local count = 0
  for _ in pairs(value) do count = count + 1 end
  for key in pairs(value) do
    if math.type(key) ~= "integer" or key < 1 or key > count then return false end
  end
  return true
end

---A type as messages call it: "f32", or "{pos: vec3, id: i32}".
---@param type moonwarp.Type
---@return string
function host.name_of(type)
  return tostring(type):match("{.*}") or tostring(type)
end

---A buffer's type and shape, as in "f32[2][3]".
---@param b moonwarp.Buffer
---@return string
function host.spell(b)
  return ("%s[%s]"):format(host.name_of(b.dtype), table.concat(b.shape, "]["))
end

---@param shape integer[]
---@return integer
function host.count(shape)
  local count = 1
  for _, length in ipairs(shape) do count = count * length end
  return count
end

---For the checks below, in a function that only moves elements or hands them to the script.
host.ANY_TYPE = true

---Checks that an argument is a buffer, and unless `any_type` that its elements have no fields.
---@param name string the library's function
---@param position integer
---@param b any
---@param any_type? boolean
function host.buffer(name, position, b, any_type)
  if host.kind(b) ~= "buffer" then host.refuse(name, position, "buffer", b) end
  if not any_type and host.is_compound(b.dtype) then
    host.fail("'%s' needs a buffer of numbers%s, got %s; take one field of it with :field(name)",
      name, position > 0 and " as argument #" .. position or "", host.spell(b))
  end
end

---The same, and that it is on the current device.
---@param name string
---@param position integer
---@param b any
---@param any_type? boolean
function host.current(name, position, b, any_type)
  host.buffer(name, position, b, any_type)
  if b.device ~= mw.device() then
    host.fail("bad argument #%d to '%s' (the buffer is on %s, but the current device is %s)",
      position, name, b.device.name, mw.device().name)
  end
end

---The same for a method's argument, which must be on the device of the method's buffer.
---@param name string
---@param position integer
---@param b any
---@param device moonwarp.Device
---@param any_type? boolean
function host.beside(name, position, b, device, any_type)
  host.buffer(name, position, b, any_type)
  if b.device ~= device then
    host.fail("bad argument #%d to '%s' (the buffers are on %s and %s; move one with :to)",
      position, name, device.name, b.device.name)
  end
end

---Refuses a call that would read its result on the host, if a plan is being recorded.
---@param name string
function host.refuse_in_plan(name)
  if fusion.is_recording() then
    host.fail("cannot read a buffer on the host while a plan is being recorded; " ..
      "give '%s' {out = buffer}", name)
  end
end

---The same as `current`, and gives its elements on one axis. Those of a view with gaps are a copy.
---@param name string
---@param position integer
---@param b any
---@return moonwarp.Buffer
function host.elements(name, position, b)
  host.current(name, position, b)
  return b:contiguous():reshape(host.count(b.shape))
end

---A buffer as it is if it has the type, and otherwise converted.
---@param b moonwarp.Buffer
---@param type moonwarp.Type
---@return moonwarp.Buffer
function host.as(b, type)
  return b.dtype == type and b or b:astype(type)
end

---Whether two buffers may share a byte.
host.overlap = fusion.overlap

local Restoring = {__close = function(self) mw.use(self.device) end}

---Makes a device current, until what it returns is closed. A method works on its buffer's device.
---@param device moonwarp.Device
---@return table?
function host.using(device)
  local current = mw.device()
  if device == current then return nil end
  local restoring = setmetatable({device = current}, Restoring)
  mw.use(device)
  return restoring
end

local CALLABLE = {["function"] = true, intrinsic = true, cuda_function = true}

---Whether a kernel could call a value.
---@param value any
---@return boolean
function host.is_callable(value)
  return CALLABLE[host.kind(value)] == true
end

local closures = setmetatable({}, {__mode = "v"})

---Checks that a kernel can call an argument. A `function` expression in a loop makes a new closure
---at each turn, so this gives an earlier one with the same code and variables, whose kernel exists.
---A host whose strings have no metatable leaves us no `dump`, and then each closure is its own.
---@param name string the library's function
---@param fn any its first argument
---@return function
function host.callable(name, fn)
  if not host.is_callable(fn) then host.refuse(name, 1, "function", fn) end
  local info = string.dump and type(fn) == "function" and debug.getinfo(fn, "Su")
  if not info or info.what == "C" then return fn end
  local parts = {string.dump(fn)}
  for i = 1, info.nups do parts[i + 1] = ("%p"):format(debug.upvalueid(fn, i)) end
  local key = table.concat(parts, " ")
  fn = closures[key] or fn
  closures[key] = fn
  return fn
end

---Calls what compiles a script's function into a kernel of ours. If our own line is refused, as
---when that function returns the wrong type, the error goes to the line that called the library.
---@param suspicion string? what is likely to be the cause of any refusal
---@param call function
---@param ... any
---@return any
function host.call_for_script(suspicion, call, ...)
  local ok, problem = pcall(call, ...)
  if ok then return problem end
  local file, cause = failure.split(problem)
  local is_own_line = file and file:find("^moonwarp/")
  -- The first line leaves out the quoted source, which for the library's own is no help.
  local text = tostring(is_own_line and cause or problem):match("[^\n]*")
  if suspicion and failure.is(problem, "compile") then host.fail("%s (%s)", suspicion, text) end
  if is_own_line then host.fail("%s", text) end
  error(problem, 0)
end

---Set by `moonwarp --check`, to take the mistakes that only the library can see.
---@type fun(kind: string, message: string)?
host.report = nil

---Set while `moonwarp --pack` tries a call at other sizes.
---@type table<string, integer>?
host.rehearsed = nil

---Marks a length that belongs to the model, and not to its input, so that a pack need not have the
---kernels for any other.
---@param name string
---@param length integer
function host.keep_length(name, length)
  local first = host.rehearsed
  if not first then return end
  first[name] = first[name] or length
  if first[name] ~= length then host.fail("a pack keeps to one %s", name) end
end

---The quotient, rounded up.
---@param count integer
---@param each integer
---@return integer
function host.pieces(count, each)
  return (count + each - 1) // each
end

---Whether the current device runs kernels on the host's processor.
---@return boolean
function host.on_processor()
  local kind = mw.device().kind
  return kind == "cpu" or kind == "lua"
end

---The compute capability of the current device, which is a GPU or `sim`: 90 for an H100.
---@return integer
function host.capability()
  return (fusion.capability())
end

---Makes `build` run once for each list of arguments. What it made for a function lasts only as
---long as that function.
---@generic T: function
---@param build T
---@return T
function host.memoize(build)
  local weak, results = {__mode = "k"}, {}
  local root = setmetatable({}, weak)
  return function(...)
    local node = root
    for i = 1, select("#", ...) do
      local key = select(i, ...) or false
      node[key] = node[key] or setmetatable({}, weak)
      node = node[key]
    end
    node[results] = node[results] or table.pack(build(...))
    return table.unpack(node[results])
  end
end

return host
