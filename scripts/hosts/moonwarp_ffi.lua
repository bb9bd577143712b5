-- Moonwarp from LuaJIT 2.1, through the FFI. Scripts run in a Lua 5.4 of Moonwarp's own, and arrays
-- go both ways with no copy. docs/embedding.md is the guide.
--
-- MOONWARP_LIBRARY is the path of libmoonwarp, where it is not installed beside this file and the
-- dynamic linker would not find it.
if not jit then error("moonwarp_ffi is for LuaJIT; in Lua 5.4, require \"moonwarp\"", 0) end
local ffi = require "ffi"

-- LuaJIT panics if a C function that compiled code has called calls back, and almost any of
-- Moonwarp's may. So nothing in this file is compiled, and no C function gets out of it.
jit.off(true, true)

-- A test holds these to moonwarp.h.
local DECLARATIONS = [[
typedef struct mw_state mw_state;
typedef struct mw_buffer mw_buffer;
typedef enum {
  MW_OK = 0, MW_ERROR = 1, MW_INVALID = 2, MW_NO_MEMORY = 3, MW_INTERRUPTED = 4, MW_TIMED_OUT = 5,
} mw_status;
typedef enum {
  MW_NIL = 0, MW_BOOLEAN = 1, MW_INTEGER = 2, MW_NUMBER = 3, MW_STRING = 4, MW_BUFFER = 5,
  MW_STREAM = 6, MW_TABLE = 7, MW_ELEMENT = 8,
} mw_kind;
enum { MW_RESTRICTED = 1, };
enum { MW_READ_ONLY = 1, };
enum { MW_MAX_RANK = 4, MW_MAX_STRIDED_RANK = 6 };
enum { MW_MAX_TABLE_DEPTH = 32, MW_MAX_TABLE_ENTRIES = 1 << 20 };
typedef struct {
  mw_kind kind;
  union {
    bool boolean; int64_t integer; double number; const char *string; mw_buffer *buffer;
    void *stream; const struct mw_table *table; const struct mw_element *element;
  };
} mw_value;
typedef struct { const char *name; mw_value value; } mw_entry;
typedef struct mw_table { const mw_entry *entries; size_t count; } mw_table;
typedef struct { const char *name; const char *type; size_t offset; size_t length; } mw_field;
typedef struct {
  size_t size; void *data; const char *device, *type; int rank; unsigned flags;
  int64_t shape[MW_MAX_STRIDED_RANK]; int64_t strides[MW_MAX_STRIDED_RANK];
  uint64_t bytes; void *host;
} mw_strided_array;
typedef void (*mw_output)(void *user, const char *text, size_t length);

const char *mw_version(void);
mw_status mw_open(unsigned flags, mw_state **state);
void mw_close(mw_state *state);
const char *mw_message(const mw_state *state);
mw_status mw_use(mw_state *state, const char *device);
mw_status mw_use_pack(mw_state *state, const char *path);
mw_status mw_use_pack_memory(mw_state *state, const void *bytes, size_t size);
void mw_set_output(mw_state *state, mw_output print, mw_output warn, void *user);
mw_status mw_set_limits(mw_state *state, uint64_t lua_bytes, uint64_t buffer_bytes, double seconds);
mw_status mw_load(mw_state *state, const char *name, const char *text, size_t length);
mw_status mw_load_file(mw_state *state, const char *path);
mw_status mw_reload(mw_state *state, bool *reloaded);
mw_status mw_revert(mw_state *state);
mw_status mw_call(mw_state *state, const char *function, const mw_value *args, size_t arg_count,
                  mw_value *results, size_t result_count);
mw_status mw_sync(mw_state *state);
mw_status mw_struct_define(mw_state *state, const char *name, const mw_field *fields,
                           size_t field_count, size_t size);
mw_status mw_buffer_new_strided(mw_state *state, const mw_strided_array *array, mw_buffer **buffer);
mw_status mw_buffer_lend_strided(mw_state *state, const mw_strided_array *array,
                                 void (*release)(void *user), void *user, mw_buffer **buffer);
mw_status mw_buffer_describe_strided(mw_buffer *buffer, mw_strided_array *array);
mw_status mw_buffer_wait(mw_buffer *buffer, bool writing);
mw_status mw_buffer_read(mw_buffer *buffer, uint64_t offset, void *to, uint64_t bytes);
mw_status mw_buffer_write(mw_buffer *buffer, uint64_t offset, const void *from, uint64_t bytes);
void mw_buffer_drop(mw_buffer *buffer);
void mw_buffer_free(mw_buffer *buffer);
]]
if not pcall(ffi.typeof, "mw_strided_array") then ffi.cdef(DECLARATIONS) end -- once for a VM

local function load_library()
  local path = os.getenv("MOONWARP_LIBRARY")
  local prefix = debug.getinfo(1, "S").source:match("^@(.*)/share/lua/5%.1/[^/]*$")
  for _, lib in ipairs(prefix and not path and {"/lib", "/lib64"} or {}) do
    local found, library = pcall(ffi.load, prefix .. lib .. "/libmoonwarp.so.0")
    if found then return library end
  end
  local found, library = pcall(ffi.load, path or "libmoonwarp.so.0")
  return found and library or error(library .. "; set MOONWARP_LIBRARY to libmoonwarp's path", 0)
end
local C = load_library()

local MOST_RESULTS, EXACT = 16, 2 ^ 53
local FAILURES = {"error", "invalid", "no memory", "interrupted", "timed out"}
local C_TYPES = {
  i8 = "int8_t", u8 = "uint8_t", i16 = "int16_t", u16 = "uint16_t", i32 = "int32_t",
  u32 = "uint32_t", i64 = "int64_t", u64 = "uint64_t", f32 = "float", f64 = "double", bool = "bool",
  c64 = "complex float", c128 = "complex double",
}
local TYPES = {} -- by LuaJIT's own spelling of each
for name, ctype in pairs(C_TYPES) do TYPES[tostring(ffi.typeof(ctype)):match("<(.*)>")] = name end

-- Lifetimes. C's handles may be given up in any order, so each lies in a box whose finalizer does
-- that and empties it. A buffer keeps its state, and a pointer its buffer's box. Lent memory is
-- kept in `loans` until Moonwarp releases it, whatever has become of the buffer and the state.
local states = setmetatable({}, {__mode = "v"})
local box_of_pointer = setmetatable({}, {__mode = "k"})
local loans, last_key = {}, 0

---Puts a value in a table, and returns its key as a callback's `user`.
local function register(list, value)
  last_key = last_key + 1
  list[last_key] = value
  return ffi.cast("void *", last_key)
end

local function key_of(user) return tonumber(ffi.cast("uintptr_t", user)) end

local function emptier(give_up)
  return function(box)
    local handle = box[0]
    box[0] = nil
    give_up(handle)
  end
end
local close_box, drop_box = emptier(C.mw_close), emptier(C.mw_buffer_drop)
local free_box = emptier(C.mw_buffer_free)

-- The only callbacks, as LuaJIT has room for few. No error may unwind through Moonwarp, so that of
-- a handler waits for the call to end.
local function output_to(field)
  local function deliver(state, text, length)
    if length > 0 and text[length - 1] == 10 then length = length - 1 end
    local handler = state and state.options[field] or print
    handler(ffi.string(text, length))
  end
  return ffi.cast("mw_output", function(user, text, length)
    local state = states[key_of(user)]
    local ok, problem = pcall(deliver, state, text, length)
    if state and not ok then state.raised = state.raised or {problem} end
  end)
end
local on_print, on_warning = output_to("print"), output_to("warn")
local on_release = ffi.cast("void (*)(void *)", function(user) loans[key_of(user)] = nil end)

local Mistake = {} -- the host's own, which is reported at the host's line

local function refuse(format, ...) error(setmetatable({format:format(...)}, Mistake)) end

local function raise(problem, level)
  if getmetatable(problem) == Mistake then error(problem[1], level + 1) end
  error(problem, 0)
end

local function check(state, status)
  if status == C.MW_OK then return end
  state.failure = FAILURES[tonumber(status)]
  local message = ffi.string(C.mw_message(state.box[0]))
  if status == C.MW_INVALID then refuse("%s", message) end
  error(message, 0)
end

local function expect(value, kind, what)
  if type(value) ~= kind then refuse("%s must be a %s, not %s", what, kind, type(value)) end
  return value
end

local function c_string(text, what)
  if expect(text, "string", what):find("\0", 1, true) then refuse("%s has a zero byte", what) end
  return text
end

local function check_options(options, kinds)
  for name, value in pairs(options == nil and {} or expect(options, "table", "the options")) do
    expect(value, kinds[name] or refuse("there is no option '%s'", name), "the option " .. name)
  end
  return options or {}
end

local function whole(value, what)
  if expect(value, "number", what) % 1 == 0 and value >= 0 and value <= EXACT then return value end
  refuse("%s must be a whole number from 0, not %s", what, value)
end

-- A state is busy while it has `waiting`: what is to be done to boxes when the call ends.
local function finish(state, ok, ...)
  local waiting, raised = state.waiting, state.raised
  state.waiting, state.raised = nil, nil
  for box, action in pairs(waiting) do action(box) end
  if not ok then raise(..., 2) end
  if raised then error(raised[1], 0) end
  return ...
end

---Does `action(box)` now, or else after the call in progress, so a handler or a finalizer may ask.
local function when_idle(state, action, box)
  if state.waiting then
    state.waiting[box] = action
  else
    state.waiting = {}
    finish(state, pcall(action, box))
  end
end

---Makes `body(state, ...)` a method of states, and `body(buffer, ...)` one of buffers.
local function method(class, body)
  return function(self, ...)
    if getmetatable(self) ~= class then error("call this as a method, with a colon", 2) end
    local state = self.state or self
    if state.box[0] == nil then error("the state is closed", 2) end
    if self.box[0] == nil then error("the buffer has been freed", 2) end
    if state.waiting then error("a handler or a finalizer cannot call into a busy state", 2) end
    state.waiting, state.failure = {}, nil
    return finish(state, pcall(body, self, ...))
  end
end

---@class moonwarp_ffi.State
---@field failure string? Why Moonwarp failed the latest call, if it did: one of FAILURES.
local State = {}
State.__index = State

---@class moonwarp_ffi.Buffer
---@field type string
---@field shape integer[]
---@field bytes integer
---@field device string
---@field read_only boolean
local Buffer = {}
Buffer.__index = Buffer

local function new_box() return ffi.gc(ffi.new("mw_buffer *[1]"), drop_box) end

local function describe(state, box)
  local array = ffi.new("mw_strided_array", ffi.sizeof("mw_strided_array"))
  check(state, C.mw_buffer_describe_strided(box[0], array))
  return array
end

-- The collector cannot see a buffer's memory, so it is made to work as if it had allocated that.
local uncharged = 0
local function charge(bytes)
  uncharged = uncharged + bytes
  if uncharged < 2 ^ 20 or not collectgarbage("isrunning") then return end
  collectgarbage("step", math.min(uncharged / 1024, 2 ^ 20))
  uncharged = 0
end

local function new_buffer(state, box)
  local array, shape = describe(state, box), {}
  for axis = 1, array.rank do shape[axis] = tonumber(array.shape[axis - 1]) end
  charge(tonumber(array.bytes))
  return setmetatable({
    state = state, box = box, type = ffi.string(array.type), device = ffi.string(array.device),
    shape = shape, bytes = tonumber(array.bytes), read_only = array.flags == C.MW_READ_ONLY,
  }, Buffer)
end

local function size_of(state, name)
  if not state.sizes[name] then
    local array, box = ffi.new("mw_strided_array", {ffi.sizeof("mw_strided_array")}), new_box()
    array.type, array.rank = name, 1
    check(state, C.mw_buffer_new_strided(state.box[0], array, box))
    state.sizes[name] = tonumber(describe(state, box).strides[0])
    drop_box(box)
  end
  return state.sizes[name]
end

local function love_memory(data)
  local memory = {address = data:getPointer(), bytes = data:getSize(), type = "u8", owner = data}
  -- A view has a reference of its own, so the memory outlasts even data:release().
  local love_data = package.loaded["love.data"]
  if love_data then memory.owner = love_data.newDataView(data, 0, memory.bytes) end
  if not data:typeOf("ImageData") then return memory end
  local channels, bits, float = data:getFormat():match("^(rg?b?a?)(%d+)(f?)$")
  if bits == "8" or bits == "16" or bits == "32" then
    memory.type = (float == "f" and "f" or "u") .. bits
    memory.shape = {data:getHeight(), data:getWidth(), #channels}
  end
  return memory
end

---The address and owner of an FFI array or pointer or a LÖVE Data, and what else it tells.
local function memory_of(state, value, what)
  if type(value) == "userdata" and getmetatable(value) and value.getPointer then
    return love_memory(value)
  end
  local spelling = type(value) == "cdata" and tostring(ffi.typeof(value)):match("<(.*)>") or ""
  local element, axes = spelling:match("^([%w_ ]-) ?(%[.*%])$")
  element = element or spelling:match("^([%w_ ]-) ?%*$")
  if not element then
    refuse("%s must be a whole FFI array, a pointer or a LÖVE Data, not %s", what,
      spelling ~= "" and spelling or type(value))
  end
  local plain, consts = element:gsub("^const ", "")
  local memory = {
    address = ffi.cast("void *", value), bytes = axes and ffi.sizeof(value), owner = value,
    type = TYPES[plain] or state.struct_names[plain], read_only = consts > 0,
  }
  if axes and memory.type then
    local shape, row = {0}, size_of(state, memory.type)
    for length in axes:gsub("^%b[]", ""):gmatch("%d+") do
      shape[#shape + 1], row = tonumber(length), row * tonumber(length)
    end
    shape[1] = row > 0 and memory.bytes / row or 0
    memory.shape = shape
  end
  return memory
end

local function share(state, value, options, what)
  options = check_options(options, {type = "string", shape = "table", read_only = "boolean"})
  local memory = memory_of(state, value, what or "what is shared")
  local name = c_string(options.type or memory.type or refuse("sharing %s needs a type", value),
    "the type")
  local step, shape = size_of(state, name), options.shape or name == memory.type and memory.shape
  if not shape then
    shape = {(memory.bytes or refuse("sharing a pointer needs a shape")) / step}
    if shape[1] % 1 ~= 0 then refuse("%d bytes are no whole number of %s", memory.bytes, name) end
  end
  if #shape < 1 or #shape > C.MW_MAX_STRIDED_RANK then
    refuse("a shape has from 1 to %d axes, not %d", C.MW_MAX_STRIDED_RANK, #shape)
  end
  local array = ffi.new("mw_strided_array", {ffi.sizeof("mw_strided_array"), memory.address})
  array.type, array.rank = name, #shape
  array.flags = (options.read_only or memory.read_only) and C.MW_READ_ONLY or 0
  for axis = #shape, 1, -1 do
    array.shape[axis - 1], array.strides[axis - 1] = whole(shape[axis], "a length"), step
    step = step * shape[axis]
  end
  if step > (memory.bytes or step) then
    refuse("that shape needs %.0f bytes, but there are only %d", step, memory.bytes)
  end
  local box, loan = new_box(), register(loans, memory.owner)
  local status = C.mw_buffer_lend_strided(state.box[0], array, on_release, loan, box)
  if status == C.MW_INVALID then -- a GPU refuses the host's memory, unless it is pinned
    array.device = "cpu"
    status = C.mw_buffer_lend_strided(state.box[0], array, on_release, loan, box)
  end
  if status ~= C.MW_OK then loans[key_of(loan)] = nil end
  check(state, status)
  return new_buffer(state, box)
end

local set_value

---`call` has the state and the count of entries, and keeps all that the values point to.
local function to_table(call, source, what, depth)
  local keys, length = {}, 0
  while rawget(source, length + 1) ~= nil do length, keys[length + 1] = length + 1, length + 1 end
  for key in next, source do
    if keys[key] ~= key or type(key) ~= "number" then
      keys[#keys + 1] = c_string(key, "a key outside the list in " .. what)
    end
  end
  call.entries = call.entries + #keys
  if depth == C.MW_MAX_TABLE_DEPTH or call.entries > C.MW_MAX_TABLE_ENTRIES then
    refuse("%s is too deep or too large; is it cyclic?", what)
  end
  local entries = ffi.new("mw_entry[?]", #keys)
  for i, key in ipairs(keys) do
    if i > length then entries[i - 1].name = key end
    set_value(call, entries[i - 1].value, source[key], what, depth + 1)
  end
  local result = ffi.new("mw_table", entries, #keys)
  call[entries], call[result] = true, true
  return result
end

function set_value(call, to, value, what, depth)
  local kind = type(value)
  if kind == "boolean" then
    to.kind, to.boolean = C.MW_BOOLEAN, value
  elseif kind == "number" and value % 1 == 0 and math.abs(value) <= EXACT and 1 / value ~= -1 / 0
    or ffi.istype("int64_t", value) or ffi.istype("uint64_t", value) then
    to.kind, to.integer = C.MW_INTEGER, value
  elseif kind == "number" or ffi.istype("double", value) then
    to.kind, to.number = C.MW_NUMBER, value
  elseif kind == "string" then
    to.kind, to.string = C.MW_STRING, c_string(value, what)
  elseif getmetatable(value) == Buffer then
    if value.box[0] == nil then refuse("%s is a buffer that has been freed", what) end
    to.kind, to.buffer = C.MW_BUFFER, value.box[0]
  elseif kind == "table" then
    to.kind, to.table = C.MW_TABLE, to_table(call, value, what, depth)
  elseif kind == "cdata" or kind == "userdata" then
    local box = share(call.state, value, nil, what).box
    call.state.waiting[box] = drop_box
    to.kind, to.buffer = C.MW_BUFFER, box[0]
  elseif kind ~= "nil" then
    refuse("%s is a %s, which cannot go to a script", what, kind)
  end
end

local function from_value(value)
  if value.kind == C.MW_BOOLEAN then return value.boolean end
  if value.kind == C.MW_NUMBER then return value.number end
  if value.kind == C.MW_STRING then return ffi.string(value.string) end
  if value.kind == C.MW_INTEGER then
    local integer = value.integer
    return integer >= -EXACT and integer <= EXACT and tonumber(integer) or integer
  end
  if value.kind == C.MW_BUFFER then
    local box = new_box()
    box[0] = value.buffer
    return box
  end
end

---Calls a function of the script, waits for its kernels, and returns its results.
---@type fun(self, name: string, ...): ...
State.call = method(State, function(state, name, ...)
  local call, count = {state = state, ...}, select("#", ...)
  local args, values = ffi.new("mw_value[?]", count), ffi.new("mw_value[?]", MOST_RESULTS + 1)
  for i = 1, count do
    call.entries = 0
    set_value(call, args[i - 1], call[i], "argument " .. i, 0)
  end
  local ok, problem = pcall(check, state, C.mw_call(state.box[0], c_string(name, "the name"), args,
    count, values, MOST_RESULTS + 1))
  local results, last = {}, 0
  for i = 1, MOST_RESULTS + 1 do
    if values[i - 1].kind ~= C.MW_NIL then results[i], last = from_value(values[i - 1]), i end
  end
  local waited = C.mw_sync(state.box[0]) -- even after a failure, as kernels may use lent memory
  if not ok then error(problem, 0) end
  check(state, waited)
  if last > MOST_RESULTS then refuse("%s returned more than %d results", name, MOST_RESULTS) end
  for i = 1, last do
    if values[i - 1].kind == C.MW_BUFFER then results[i] = new_buffer(state, results[i]) end
  end
  return unpack(results, 1, last)
end)

---Runs a script. `name` stands for it in messages.
---@type fun(self, text: string, name: string?)
State.load = method(State, function(state, text, name)
  name = c_string(name or "script", "the name")
  check(state, C.mw_load(state.box[0], name, expect(text, "string", "the script"), #text))
end)

---@type fun(self, path: string)
State.load_file = method(State, function(state, path)
  check(state, C.mw_load_file(state.box[0], c_string(path, "the path")))
end)

---Loads that file again if it has changed, and says whether it did.
---@type fun(self): boolean
State.reload = method(State, function(state)
  local reloaded = ffi.new("bool[1]")
  check(state, C.mw_reload(state.box[0], reloaded))
  return reloaded[0]
end)

---Brings back the version from before the last load.
State.revert = method(State, function(state) check(state, C.mw_revert(state.box[0])) end)

---Makes `name` the type of an FFI struct. A field is a type, or a list of a type and a length.
---@type fun(self, name: string, ctype: ffi.ctype*|string, fields: table<string, string|table>)
State.struct = method(State, function(state, name, ctype, fields)
  local list = {}
  for key, field in pairs(expect(fields, "table", "the fields")) do
    field = type(field) == "table" and field or {field, 0}
    local offset = ffi.offsetof(ctype, c_string(key, "a field's name"))
    list[#list + 1] = {key, c_string(field[1], "a field's type"),
      offset or refuse("%s has no field '%s'", ctype, key), whole(field[2], "a field's length")}
  end
  table.sort(list, function(a, b) return a[3] < b[3] end)
  check(state, C.mw_struct_define(state.box[0], c_string(name, "the name"),
    ffi.new("mw_field[?]", #list, list), #list, ffi.sizeof(ctype)))
  state.structs[name] = ffi.typeof(ctype)
  state.struct_names[tostring(ffi.typeof(ctype)):match("<(.*)>")] = name
end)

---A buffer of the memory itself, which is kept alive for as long as the script can reach it.
---@type fun(self, memory: any, options: {type: string?, shape: integer[]?, read_only: boolean?}?)
State.share = method(State, function(state, value, options)
  return share(state, value, options)
end)

---Ends the state. Pointers into its buffers stay good.
function State:close() when_idle(self, close_box, self.box) end

---The buffer's own memory, which lasts while this very pointer does, unless the host frees it.
---@type fun(self): ffi.cdata*
Buffer.pointer = method(Buffer, function(buffer)
  local state, name = buffer.state, buffer.type
  local array, step = describe(state, buffer.box), size_of(state, name)
  if array.host == nil and array.bytes > 0 then
    refuse("the host cannot reach this buffer on %s; use :read, or mw.pinned", buffer.device)
  end
  for axis = array.rank - 1, 0, -1 do
    if array.bytes > 0 and array.shape[axis] > 1 and array.strides[axis] ~= step then
      refuse("the buffer has gaps or is not row-major; use :read, or have the script clone it")
    end
    step = step * array.shape[axis]
  end
  check(state, C.mw_buffer_wait(buffer.box[0], not buffer.read_only))
  local suffix = name:match("^vec%d(%a?)$") or name:match("^mat%d(%a?)$")
    or name:match("^quat(d?)$")
  local element = C_TYPES[name] or ({[""] = "float", d = "double", i = "int32_t"})[suffix]
    or name:find("^b?f16$") and "uint16_t" or "uint8_t"
  local form = buffer.read_only and "const $ *" or "$ *"
  local pointer = ffi.cast(ffi.typeof(form, state.structs[name] or ffi.typeof(element)), array.host)
  box_of_pointer[pointer] = buffer.box
  return pointer
end)

local function copier(copy, writes_memory)
  return method(Buffer, function(buffer, value)
    local memory = memory_of(buffer.state, value, "the memory")
    if writes_memory and memory.read_only then refuse("the memory is const") end
    if (memory.bytes or buffer.bytes) ~= buffer.bytes then
      refuse("the buffer has %d bytes, but the memory has %d", buffer.bytes, memory.bytes)
    end
    check(buffer.state, copy(buffer.box[0], 0, memory.address, buffer.bytes))
    return value
  end)
end

---Each copies every element, on any device, to or from anything that `share` takes.
Buffer.read, Buffer.write = copier(C.mw_buffer_read, true), copier(C.mw_buffer_write, false)

---Frees it without waiting for either collector. The script loses it too, and its pointers end.
function Buffer:free() when_idle(self.state, free_box, self.box) end

local OPTIONS = {
  device = "string", restricted = "boolean", print = "function", warn = "function",
  lua_bytes = "number", buffer_bytes = "number", seconds = "number",
  pack = "string", pack_bytes = "string",
}

local function set_up(state, options)
  state.options = check_options(options, OPTIONS)
  options = state.options
  check(state, C.mw_open(options.restricted and C.MW_RESTRICTED or 0, state.box))
  local handle = state.box[0]
  C.mw_set_output(handle, on_print, options.warn and on_warning, register(states, state))
  check(state, C.mw_set_limits(handle, whole(options.lua_bytes or 0, "lua_bytes"),
    whole(options.buffer_bytes or 0, "buffer_bytes"), options.seconds or 0))
  local path, bytes = options.pack, options.pack_bytes -- they must come before any device
  if path then check(state, C.mw_use_pack(handle, c_string(path, "the pack's path"))) end
  if bytes then check(state, C.mw_use_pack_memory(handle, bytes, #bytes)) end
  if options.device then check(state, C.mw_use(handle, c_string(options.device, "the device"))) end
end

---@param options table? Any of OPTIONS.
---@return moonwarp_ffi.State
local function open(options)
  local box = ffi.gc(ffi.new("mw_state *[1]"), close_box)
  local state = setmetatable({box = box, sizes = {}, structs = {}, struct_names = {}}, State)
  local ok, problem = pcall(set_up, state, options)
  if state.raised then ok, problem, state.raised = false, state.raised[1], nil end
  if ok then return state end
  state:close()
  raise(problem, 2)
end

return {open = open, version = ffi.string(C.mw_version())}
