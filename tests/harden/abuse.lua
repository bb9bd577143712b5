-- Lists calls of every export with wrong arguments, for abuse.c to make one at a time. Any result
-- or error will do; a crash or a hang will not.
local mw = require "moonwarp"
local calls = dofile "tests/harden/calls.lua"

local device = mw.device()
local verbose, only = os.getenv("HARDEN_VERBOSE"), os.getenv("HARDEN_ONLY")

local function sorted(t)
  local keys = {}
  for key in pairs(t) do keys[#keys + 1] = key end
  table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
  return keys
end

-- By name: the function, and what makes its object if it is a method.
local exports = {}
local function export_all(prefix, from, make)
  for name, value in pairs(from or {}) do
    local metatable = debug.getmetatable(value)
    -- Only Lua itself calls __gc, and only with the object that it belongs to.
    if name ~= "__gc" and (type(value) == "function" or (metatable and metatable.__call)) then
      exports[prefix .. name] = exports[prefix .. name] or {fn = value, make = make}
    end
  end
end
export_all("mw.", mw)
export_all("K.", calls.library)
export_all("native.", (require "moonwarp.native"))
export_all("command.", (require "moonwarp.command"))
export_all("failure.", (require "moonwarp.failure"))
export_all("tuning.", (require "moonwarp.tuning"))
for _, name in ipairs(sorted(calls.objects)) do
  local make = calls.objects[name]
  local metatable = debug.getmetatable(make())
  local prefix = (metatable.__name or name):gsub("^moonwarp%.", "") .. ":"
  export_all(prefix, metatable, make)
  export_all(prefix, getmetatable(make()).__methods, make)
end

local value_names = sorted(calls.values)
local current = {}

function calls.destroy_arguments()
  local function destroy(value, depth)
    if type(value) == "table" and depth < 3 then
      for _, part in next, value do destroy(part, depth + 1) end
    elseif value ~= io.stdin then
      local metatable = debug.getmetatable(value)
      if tostring(metatable and metatable.__name):find("buffer") then value:free() end
      calls.finalize(value)
    end
  end
  destroy(current, 0)
end

local function call(fn, args)
  current = args
  local results = table.pack(pcall(fn, table.unpack(args, 1, args.n)))
  for i = 2, results.n do
    if type(results[i]) == "userdata" then pcall(tostring, results[i]) end
  end
  return results[1], results[2]
end

-- Cases are listed as they are needed: a heap that held them all would slow every collection.
local function add(label, body)
  if not only or label:find(only, 1, true) then coroutine.yield(label, body) end
end

-- Each place in the arguments, and in the tables among them, as a list of keys.
local function places(value, path, found)
  for _, key in ipairs(sorted(value)) do
    if key ~= "n" then
      local place = {table.unpack(path)}
      place[#place + 1] = key
      found[#found + 1] = place
      if type(value[key]) == "table" and not getmetatable(value[key]) then
        places(value[key], place, found)
      end
    end
  end
  return found
end

local function put(args, place, value)
  local holder = args
  for i = 1, #place - 1 do holder = holder[place[i]] end
  holder[place[#place]] = value
  if #place == 1 then args.n = math.max(args.n, place[1]) end
  return args
end

-- Has the nth collection from now destroy the arguments, with one at nearly every allocation.
local function destroy_at_collection(n)
  local function count_down()
    n = n - 1
    if n > 0 then return setmetatable({}, {__gc = count_down}) end
    collectgarbage("incremental", 200, 100, 13)
    if n == 0 then calls.destroy_arguments() end
  end
  collectgarbage("incremental", 4, 1000, 40)
  collectgarbage()
  setmetatable({}, {__gc = count_down})
  return function()
    n = 0
    collectgarbage("incremental", 200, 100, 13)
  end
end

local function in_finalizer(body)
  setmetatable({}, {__gc = body})
  collectgarbage()
end

local function add_variations(name, fn, good)
  add(name .. " from a finalizer", function()
    local args = table.pack(good())
    in_finalizer(function() call(fn, args) end)
  end)
  add(name .. " while a plan is recorded", function()
    local args = table.pack(good())
    pcall(function() mw.plan(function() call(fn, args) end):run() end)
  end)
  for n = 1, 10 do
    add(("%s, its arguments destroyed by collection %d"):format(name, n), function()
      current = table.pack(good())
      local _ <close> = setmetatable({}, {__close = destroy_at_collection(n)})
      call(fn, current)
    end)
  end
  local args = table.pack(good())
  for _, place in ipairs(places(args, {}, {{args.n + 1}})) do
    for _, value in ipairs(value_names) do
      add(("%s with %s as %s"):format(name, value, table.concat(place, ".")), function()
        call(fn, put(table.pack(good()), place, (calls.values[value]())))
      end)
    end
  end
end

local function add_good(name)
  local export = assert(exports[name], name .. " is not an export")
  add("good " .. name, function()
    local ok, problem = call(export.fn, table.pack(calls.good[name]()))
    assert(ok or problem:find("interrupted"), problem)
  end)
end

local function add_wrong(name)
  local fn, make = exports[name].fn, exports[name].make
  if calls.good[name] then add_variations(name, fn, calls.good[name]) end
  add(name .. " with nothing", function() call(fn, {n = 0}) end)
  add(name .. " from a finalizer, on a finalized object", function()
    in_finalizer(function()
      call(fn, table.pack(calls.finalize((make or calls.objects.buffer)())))
    end)
  end)
  for _, value in ipairs(value_names) do
    local list = {value}
    for i = 2, math.random(4) do list[i] = value_names[math.random(#value_names)] end
    local function values(...)
      local args = table.pack(...)
      for _, each in ipairs(list) do put(args, {args.n + 1}, (calls.values[each]())) end
      return args
    end
    add(("%s(%s)"):format(name, table.concat(list, ", ")), function() call(fn, values()) end)
    if make then
      add(("%s(self, %s)"):format(name, table.concat(list, ", ")),
        function() call(fn, values((make()))) end)
    end
  end
end

local M = {}

local function cases_of(add_cases, names)
  return coroutine.wrap(function()
    for _, name in ipairs(sorted(names)) do add_cases(name) end
  end)
end

math.randomseed(7)
local next_good, next_wrong = cases_of(add_good, calls.good), cases_of(add_wrong, exports)
local chosen, run
local wrong_count = 0

-- Chooses the case that `try` runs, and returns whether there was one left. The good calls
-- come first and are never sampled: the variations of one that fails test little.
function M.choose(stride)
  if next_good then
    chosen, run = next_good()
    if chosen then return true end
    next_good = nil
  end
  repeat
    chosen, run = next_wrong()
    wrong_count = wrong_count + 1
  until not chosen or (wrong_count - 1) % stride == 0
  return chosen ~= nil
end

function M.label() return chosen end

function M.try()
  if verbose then io.stderr:write(chosen, "\n") end
  run()
end

-- Undoes what a call may have left: a fault, another device, a trace or a thread's context.
function M.recover()
  collectgarbage("incremental", 200, 100, 13)
  mw.use(device)
  mw.trace(false)
  pcall(mw.sync)
  if device.lost then device:reset() end
end

function M.check()
  local kernel, config, x = calls.good["kernel:info"]()
  kernel:launch(config, x, 1)
  assert(x[3] == 2)
end

-- For a finalizer that runs after the library has shut down.
function M.late_calls()
  local list = {}
  for _, name in ipairs(sorted(exports)) do
    local make = calls.good[name] or exports[name].make or calls.objects.buffer
    list[#list + 1] = {exports[name].fn, table.pack(make())}
  end
  return function()
    for _, each in ipairs(list) do call(each[1], each[2]) end
    return #list
  end
end

return M
