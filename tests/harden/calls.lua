-- A good call of each function and method, and the values that abuse.lua puts in their places.
-- Each value is made anew for each call, which may free it.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"

local M = {}

local folder = os.getenv("HARDEN_FOLDER")
local other = mw.device().kind == "cpu" and "lua" or "cpu"
local has_nvrtc = mw.device().kind ~= "lua" and pcall(mw.device, "sim")

local function add(x, n)
  local i = mw.global_x()
  if i < #x then x[i] = x[i] + n end
end
local kernel = mw.kernel(add)
local SOURCE = "__device__ int total; __global__ void add(int *x, int n) { x[threadIdx.x] += n; }"

local function ints() return mw.buffer("i32", {4, 3, 2, 1}) end
local function matrix() return mw.buffer("f32", {{1, 2}, {3, 4}}) end
local function struct() return mw.struct {{"tag", "u8"}, {"at", "vec2"}, {"ids", "i32", 2}} end
local function record() return {tag = 1, at = {1, 2}, ids = {3, 4}} end
local function records() return mw.buffer(struct(), {record(), record()}) end
local function config() return {grid = 1, block = 4} end
local function plan(x) return mw.plan(function() kernel:launch(config(), x or ints(), 1) end) end
local function module() return mw.module(SOURCE) end
local function mapped()
  return mw.zeros("f32", 2, 4):to(mw.device().kind == "lua" and "cpu" or mw.device()),
    {box = {2, 4}, step = {1, 1}, swizzle = 32, fill = "nan", l2_promotion = 64, type = "tf32"}
end

local function elsewhere(make)
  local device = mw.device()
  mw.use(other)
  local value = make()
  mw.use(device)
  return value
end

local function freed(buffer)
  buffer:free()
  return buffer
end

-- As a finalizer finds an object that was finalized just before it.
function M.finalize(value)
  local metatable = type(value) == "userdata" and debug.getmetatable(value)
  if metatable and metatable.__gc then metatable.__gc(value) end
  return value
end

M.objects = {
  struct = struct,
  buffer = ints, matrix = matrix, plan = plan,
  config = function() return mw.config {grid = 1, block = 4, stream = mw.stream()} end,
  grid = function() return mw.grid(2) end,
  block = function() return mw.block(2) end,
  stream = mw.stream,
  event = function() return mw.event():record() end,
  param = function() return mw.param(1) end,
  kernel = function() return mw.kernel(add) end,
  device = mw.device,
  intrinsic = function() return mw.sqrt end,
  context = function() return mw.thread({0}, {0}, config()) end,
  vector = function() return mw.vec2(1, 2) end,
  complex = function() return mw.complex(1, 2) end,
  module = has_nvrtc and module or nil,
  tensor_map = function() return mw.tensor_map(mapped()) end,
  ["CUDA C++ kernel"] = has_nvrtc and function() return module():kernel("add") end or nil,
}

M.values = {
  ["nil"] = function() return nil end,
  ["empty table"] = function() return {} end,
  ["list"] = function() return {1, 2, 3} end,
  ["list of huge numbers"] = function() return {1 << 62, 1 << 62, -1} end,
  ["ragged list"] = function() return {{1}, {}, "x"} end,
  ["table in itself"] = function()
    local t = {}
    t[1], t.grid, t.space, t.buffer, t.event = t, t, t, t, t
    return t
  end,
  ["lying table"] = function()
    return setmetatable({},
      {__len = function() return 1 << 40 end, __index = function(t) return t end})
  end,
  ["failing table"] = function()
    return setmetatable({}, {__index = error, __len = error, __tostring = error, __pairs = error})
  end,
  ["table that frees the arguments"] = function()
    return setmetatable({}, {__index = function() M.destroy_arguments() end})
  end,
  ["imitation of a buffer"] = function() return setmetatable({}, getmetatable(ints())) end,
  ["Lua function"] = function() return function() end end,
  ["C function"] = function() return rawlen end,
  ["coroutine"] = function() return coroutine.create(add) end,
  ["file"] = function() return io.stdin end,
  ["light userdata"] = function() return debug.upvalueid(add, 1) end,
  ["empty buffer"] = function() return mw.zeros("f32", 0) end,
  ["empty buffer with huge axes"] = function() return mw.zeros("u8", 1 << 31, 0, 1 << 31) end,
  ["buffer with 4 axes"] = function() return mw.zeros("f16", 1, 2, 1, 3) end,
  ["view with gaps"] = function() return matrix():t() end,
  ["buffer of structs"] = records,
  ["buffer of vectors"] = function() return mw.zeros("vec2", 2, 2) end,
  ["element"] = function() return records()[0] end,
  ["element of a freed buffer"] = function()
    local b = records()
    return b[0], freed(b)
  end,
  ["kernel with tiles"] = function()
    return mw.kernel(function(x, n)
      local window = x:reshape(1, #x):tile(2, 2, 0, 0)
      window:store(window + n)
    end)
  end,
  ["mock thread's window"] = function()
    return M.objects.context():run(function() return matrix():tile(2, 2, 0, 0) end)
  end,
  ["read-only view"] = function() return ints():expand(4) end,
  ["pending result"] = function() return ints():astype("i32") end,
  ["freed buffer"] = function() return freed(ints()) end,
  ["view of a freed buffer"] = function()
    local m = matrix()
    return m[1], freed(m)
  end,
  ["plan over a freed buffer"] = function()
    local x = ints()
    return plan(x), freed(x)
  end,
  ["another device's buffer"] = function() return elsewhere(ints) end,
  ["another device's stream"] = function() return elsewhere(mw.stream) end,
  ["another device's event"] = function() return elsewhere(M.objects.event) end,
}
for name, make in pairs(M.objects) do
  M.values[name] = make
  if debug.getmetatable(make()).__gc then
    M.values["finalized " .. name] = function() return M.finalize(make()) end
  end
end
for _, value in ipairs {
  true, false, 0, 1, -1, 0.5, 1 << 31, 1 << 32, -(1 << 31) - 1, 1 << 53, math.maxinteger,
  math.mininteger, 1e308, -math.huge, 0 / 0, "", "f32", "1", "a\0b", "%s%n\xff\n", ("x"):rep(70000),
} do
  M.values[("%q"):format(value):sub(1, 24)] = function() return value end
end

local function path(name) return folder .. "/" .. name end
ints():save(path("saved.npy"))
assert(io.open(path("add.cu"), "w")):write(SOURCE):close()
assert(io.open(path("empty.pack"), "w")):write(("<c8c24i8i8"):pack("MOONPACK", "0.1.0", 0, 48),
  "\x98\x2d\xa7\x5d\xb6\x86\x65\x85\x34\x44\x9b\xce\x8a\xf5\x99\xf4"):close()

local function stream_config()
  return {grid = {1, 1}, block = 4, shared = 0, stream = mw.stream(), cluster = 1, priority = 0,
    cooperative = false, cluster_scheduling = "spread", sync_domain_map = {0, 1},
    access_window = {buffer = ints()}, programmatic_event = {event = mw.event {timing = false}}}
end

local function picture() return {min = 0, max = 1, colormap = "heat"} end

-- By name: a function that returns the arguments, with a method's object first.
M.good = {
  ["mw.buffer"] = function() return "f32", {{1, 2}, {3, 4}} end,
  ["mw.struct"] = function() return {{"a", "u8", 2, offset = 4}, {"b", struct()}, size = 32} end,
  ["mw.zeros"] = function() return "f32", 2, 3 end,
  ["mw.empty"] = function() return "f32", {2, 3} end,
  ["mw.pinned"] = function() return "f32", 2 end,
  ["mw.from_bytes"] = function() return "i32", "abcd" end,
  ["mw.save"] = function() return path("saved.npz"), {a = ints(), b = matrix()} end,
  ["mw.load"] = function() return path("saved.npy"), "u8" end,
  ["mw.use_pack"] = function() return path("empty.pack") end,
  ["mw.parse_json"] = function() return '{"a": [1, "b"]}' end,
  ["mw.regex_matches"] = function() return "a b", "\\p{L}" end,
  ["mw.grid"] = function() return 1, 2, 3 end,
  ["mw.block"] = function() return 1, 2, 3 end,
  ["mw.config"] = stream_config,
  ["mw.kernel"] = function()
    return add, {name = "add", checks = true, float = "f32", arch = "sm_90a"}
  end,
  ["mw.stream"] = function() return {priority = 0} end,
  ["mw.event"] = function() return {timing = true} end,
  ["mw.plan"] = function() return function() ints():fill(1) end end,
  ["mw.thread"] = function() return {0, 0, 0}, {0}, config() end,
  ["mw.cublas_matmul"] = function() return matrix(), matrix(), matrix(), mw.stream() end,
  ["mw.cuda_function"] = function()
    return {name = "f", source = "", params = {"u32"}, result = "u32", lua = function() end}
  end,
  ["mw.tune"] = function()
    return kernel, {config = {grid = 1}, space = {block = {4}}, runs = 1, restore = {ints()},
      remember = false}, ints(), 1
  end,
  ["buffer:dim"] = function() return matrix(), 1 end,
  ["buffer:slice"] = function() return matrix(), 1, 1, -1 end,
  ["buffer:permute"] = function() return matrix(), 1, 0 end,
  ["buffer:t"] = matrix,
  ["buffer:expand"] = function() return ints(), 2, 4 end,
  ["buffer:reinterpret"] = function() return ints(), "u8" end,
  ["buffer:field"] = function() return mw.zeros("c64", 2), "im" end,
  ["buffer:reshape"] = function() return matrix(), 1, 4 end,
  ["buffer:fill"] = function() return matrix(), 1, mw.stream() end,
  ["buffer:copy"] = function() return matrix(), matrix(), mw.stream() end,
  ["buffer:to"] = function() return matrix(), other end,
  ["buffer:totable"] = matrix,
  ["buffer:bytes"] = matrix,
  ["buffer:save"] = function() return matrix(), path("saved.png"), picture() end,
  ["buffer:show"] = function() return matrix(), {columns = 4, rows = 2, color = true, min = 0} end,
  ["buffer:cumsum"] = function() return matrix(), 0, {exclusive = true} end,
  ["buffer:argsort"] = function() return matrix(), 0, {descending = true} end,
  ["buffer:topk"] = function() return matrix(), 1, 0, {} end,
  ["buffer:take"] = function() return matrix(), mw.zeros("i32", 2), 0, {out = matrix()} end,
  ["buffer:compress"] = function() return matrix(), mw.zeros("bool", 2), 0, {out = matrix()} end,
  ["buffer:matmul"] = function() return matrix(), matrix(), {type = "f32"} end,
  ["mw.concat"] = function() return {ints(), ints()}, 0, {} end,
  ["buffer:plot"] = function() return matrix(), {columns = 9, rows = 4, color = true, min = 0} end,
  ["buffer:__index"] = function() return matrix(), 1 end,
  ["buffer:__newindex"] = function() return ints(), 1, 2 end,
  ["buffer:__tostring"] = matrix,
  ["config:with"] = function() return M.objects.config(), stream_config() end,
  ["config:__index"] = function() return mw.config(stream_config()), "access_window" end,
  ["config:__tostring"] = function() return mw.config(stream_config()) end,
  ["kernel:launch"] = function() return mw.kernel(add), stream_config(), ints(), 1 end,
  ["kernel:info"] = function() return kernel, config(), ints(), 1 end,
  ["kernel:source"] = function() return kernel, config(), ints(), 1 end,
  ["kernel:c_source"] = function() return kernel, config(), ints(), 1 end,
  ["stream:wait"] = function() return mw.stream(), M.objects.event() end,
  ["event:record"] = function() return mw.event(), mw.stream() end,
  ["event:elapsed"] = function() return M.objects.event(), M.objects.event() end,
  ["plan:run"] = function() return plan(), 2, mw.stream() end,
  ["plan:edges"] = plan,
  ["plan:dot"] = plan,
  ["param:set"] = function() return mw.param(1), 2 end,
  ["mw.tensor_map"] = mapped,
}
if has_nvrtc then
  for name, make in pairs {
    ["mw.module"] = function()
      return SOURCE, {name = "m", options = {"-DB=2"}, defines = {A = 1}, include = {folder},
        arch = (mw.device().arch or ""):find "_90$" and "sm_90a" or nil}
    end,
    ["mw.module_file"] = function() return path("add.cu"), {} end,
    ["kernel:ptx"] = function() return kernel, "sm_90", ints(), 1 end,
    ["module:kernel"] = function() return module(), "add" end,
    ["module:global"] = function() return module(), "total", "i32" end,
  } do
    M.good[name] = make
  end
end
-- Off `lua` each costs a compilation for every type, and only shared code checks their arguments.
M.compiling = {
  ["buffer:__add"] = function() return ints(), ints() end,
  ["buffer:__idiv"] = function() return ints(), ints() end,
  ["buffer:lt"] = function() return ints(), 2, {out = mw.zeros("bool", 4)} end,
  ["buffer:astype"] = function() return ints(), "f32", {} end,
  ["buffer:map"] = function() return ints(), mw.max, 2, {type = "f32"} end,
  ["buffer:sum"] = function() return matrix(), 0, {out = matrix()[0], keepdims = false} end,
  ["buffer:dot"] = function() return ints(), ints(), {} end,
  ["mw.where"] = function() return ints(), ints(), 1, {} end,
  ["mw.ones"] = function() return "f32", 2, 3 end,
  ["mw.arange"] = function() return "i32", 4, {out = ints()} end,
  ["mw.linspace"] = function() return "i32", 0, 1, 4, {out = ints()} end,
  ["K.map"] = function() return mw.abs, ints(), ints() end,
  ["K.reduce"] = function() return mw.max, 0, ints() end,
  ["K.sort"] = function() return ints(), ints() end,
  ["K.histogram"] = function() return ints(), 2, 0, 5 end,
  ["K.matmul"] = function() return matrix(), matrix(), {epilogue = mw.abs, tf32 = true} end,
  ["K.attention"] = function()
    return matrix(), matrix(), matrix(), {causal = true, scale = 1, length = 1, out = matrix()}
  end,
  ["K.layer_norm"] = function() return matrix(), matrix()[0], matrix()[1], {eps = 1} end,
  ["K.rms_norm"] = function() return matrix(), matrix()[0], {out = matrix()} end,
  ["K.random"] = function() return "f32", 1, 2 end,
}
if mw.device().kind == "lua" then
  for name, make in pairs(M.compiling) do M.good[name] = make end
  M.library = K
end

return M
