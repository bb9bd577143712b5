-- Calls every function and method with one argument too many, and with an unknown option, and
-- prints each that lets it by. The manual lists them, and its own test holds it to the live module.
-- The kernel library, vectors, matrices, complex values, tiles and MPI are left to their own specs.
local mw = require "moonwarp"
local manual = require "moonwarp.manual"
local calls = dofile "tests/harden/calls.lua"

local ELSEWHERE = {K = true, Generator = true, Complex = true, mpi = true,
  Vector = true, Matrix = true, Quaternion = true, Tile = true, Window = true}
local TILE_MAKERS = {["mw.tile"] = true, ["mw.pipeline"] = true, ["Buffer:tile"] = true}
local MATHS = {vec = true, mat = true, quat = true, clamp = true, lerp = true}
local STRAY = {bogus = 1}
local tried = 0

local function is_elsewhere(entry)
  return ELSEWHERE[entry.owner] or TILE_MAKERS[entry.name]
    or MATHS[entry.name:match("^mw%.(%a+)%d?$")]
end

local function ints() return mw.zeros("i32", 4) end
local function config() return {grid = 1, block = 4} end
local kernel = calls.objects.kernel

local function add_good(name, make) calls.good[name] = calls.good[name] or make end
for name, make in pairs(calls.compiling) do add_good(name, make) end
for _, name in ipairs {"eq", "ne", "le", "gt", "ge"} do
  add_good("buffer:" .. name, calls.good["buffer:lt"])
end
add_good("mw.use", mw.device)
add_good("mw.param", function() return 1 end)
add_good("mw.trace", function() return false end)
add_good("kernel:time", function() return kernel(), config(), ints(), 1 end)
add_good("kernel:cubin", calls.good["kernel:ptx"])
calls.good["buffer:show"] = function() return calls.objects.matrix(), {color = false, rows = 1} end
calls.good["buffer:plot"] = calls.good["buffer:show"]
calls.good["mw.load"] = function() return os.getenv("HARDEN_FOLDER") .. "/saved.npy" end
add_good("tuned:launch", function() return mw.tune(calls.good["mw.tune"]()), ints(), 1 end)
add_good("context:run", function() return calls.objects.context(), mw.lane_id end)

-- For those that take `...`: what to add to the good call, and what is then said.
local AXES = {{1, 1, 1, 1, 1, 1}, "axes"}
local VARIADIC = {
  ["mw.zeros"] = AXES, ["mw.ones"] = AXES, ["mw.pinned"] = AXES, ["mw.empty"] = {{1}, "axis"},
  ["buffer:reshape"] = AXES, ["buffer:expand"] = AXES, ["buffer:permute"] = {{2}, "each axis"},
  ["buffer:map"] = {{1}, "map"},
  ["context:run"] = {{1}, "lane_id"},
}
local FOR_KERNEL = {{1}, "takes 2 arguments, got 3"}

local function complain(name, what, message) print(("%s %s: %s"):format(name, what, message)) end

local function refuses(name, what, words, fn, args)
  local ok, message = pcall(fn, table.unpack(args, 1, args.n))
  if ok then message = "no error" end
  if ok or not message:find(words, 1, true) then complain(name, what, message) end
  tried = tried + 1
end

local function append(args, at, value)
  args[at], args.n = value, math.max(args.n, at)
  return args
end

local function try_too_many(name, fn, make, slots, is_variadic)
  if is_variadic then
    local args, more = make(), VARIADIC[name] or FOR_KERNEL
    for _, value in ipairs(more[1]) do append(args, args.n + 1, value) end
    return refuses(name, "with too many", more[2], fn, args)
  end
  local words = name:match("^mw%.(grid)$") or name:match("^mw%.(block)$") or name .. "("
  refuses(name, "with one too many", words, fn, append(make(), slots + 1, 1))
  refuses(name, "with a false too many", words, fn, append(make(), slots + 2, false))
  local args = append(make(), slots + 1, nil)
  local ok, message = pcall(fn, table.unpack(args, 1, args.n))
  local is_refused_anyway = name == "device:reset" and message:find("needs no reset")
  if not ok and not is_refused_anyway then complain(name, "with a nil at the end", message) end
end

-- Each table among the arguments, at any depth, as a list of keys.
local function find_tables(value, path, found)
  for key, part in pairs(value) do
    if type(part) == "table" and not getmetatable(part) then
      found[#found + 1] = table.pack(table.unpack(path))
      table.insert(found[#found], key)
      find_tables(part, found[#found], found)
    end
  end
  return found
end

local function try_unknown_option(name, fn, make, first, slots)
  for _, path in ipairs(find_tables(make(), {}, {})) do
    local args = make()
    local holder = args
    for _, key in ipairs(path) do holder = holder[key] end
    holder[name == "mw.buffer" and 0 or "bogus"] = 1 -- a name beside data is only a warning
    local is_open = path[#path] == "defines" -- its keys are the script's to choose
    if not is_open then refuses(name, "with a key in " .. table.concat(path, "."), "", fn, args) end
  end
  -- Any value is a topic.
  for at = first, name == "mw.help" and 0 or slots do
    refuses(name, "with options as argument " .. at, "", fn, append(make(), at, STRAY))
  end
end

local function try_function(entry, owner)
  local short = entry.name:match("[^.:]*$")
  local is_method = owner ~= "mw"
  local name = is_method and owner .. ":" .. short or entry.name
  local good = calls.good[name] or calls.objects[owner] or not is_method and function() end
  local function make() return table.pack(good()) end
  local fn = (is_method and assert(good, name)() or mw)[short]
  local last = entry.params[#entry.params]
  local slots = #entry.params + (is_method and 1 or 0)
  try_too_many(name, fn, make, slots, last and last.name == "...")
  try_unknown_option(name, fn, make, is_method and 2 or 1, slots)
end

local VARIADIC_INTRINSICS = {
  array = {{"i32", 1, 1, 1, 1, 1, 1, 1}, "axes"}, shared = {{"i32", 1, 1, 1, 1, 1, 1, 1}, "axes"},
  store_vector = {{ints(), 0, 1, 2, 3, 4, 5}, "store_vector takes 4 values"},
}

-- In a thread's context, and as that context's methods.
local function try_intrinsic(entry)
  local name, context = entry.intrinsic.name, calls.objects.context()
  local function in_thread(...) return context:run(mw[name], ...) end
  local args, words = table.unpack(VARIADIC_INTRINSICS[name] or {{}, name .. "("})
  args.n = args[1] and #args or #entry.params + 1
  for i = #args + 1, args.n do args[i] = 1 end
  refuses(entry.name, "with too many", words, in_thread, args)
  local takes_any = entry.params[1] and entry.params[1].type == "boolean" -- a table is true
  if not takes_any then refuses(entry.name, "with options", "", in_thread, {STRAY, n = 1}) end
  if not context[name] then return end
  refuses("context:" .. name, "with too many", words,
    function(...) return context[name](context, ...) end, args)
end

for _, entry in ipairs(manual.entries) do
  local before = tried
  if entry.intrinsic then
    try_intrinsic(entry)
  elseif entry.kind == "function" and not is_elsewhere(entry) then
    local class = entry.owner:gsub("(%l)(%u)", "%1_%2"):lower()
    for _, owner in ipairs(class == "size" and {"grid", "block"} or {class}) do
      try_function(entry, owner)
    end
  end
  local is_missed = entry.kind == "function" and not is_elsewhere(entry) and tried == before
  if is_missed then complain(entry.name, "with anything", "it was not tried") end
end
print(("tried %d calls"):format(tried))
