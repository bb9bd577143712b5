-- The globals of a script in restricted mode. This module itself runs with the full ones.
local M = {}

local SHARED = {
  "_VERSION", "assert", "collectgarbage", "error", "getmetatable", "ipairs", "math", "next",
  "pairs", "pcall", "print", "rawequal", "rawget", "rawlen", "rawset", "select", "setmetatable",
  "string", "table", "tonumber", "tostring", "type", "utf8", "warn",
}

---@param from table
---@param names string[]
---@return table
local function pick(from, names)
  local picked = {}
  for _, name in ipairs(names) do picked[name] = from[name] end
  return picked
end

---@param value any
---@param name string
---@param position integer
local function check_function(value, name, position)
  if type(value) == "function" then return end
  error(("bad argument #%d to '%s' (function expected, got %s)"):format(
    position, name, type(value)), 3)
end

---@param ok boolean
---@param ... any
---@return any ...
local function pass_on(ok, ...)
  if not ok then error((...), 0) end
  return ...
end

-- The error that stops a script comes from a hook, and hooks stay off until a pcall catches it. So
-- each coroutine gets a pcall, or its __close handlers would run with no time limit.
---@return table
local function guarded_coroutines()
  local library = pick(coroutine, {"isyieldable", "resume", "running", "status", "yield"})
  local made = setmetatable({}, {__mode = "k"})
  local function guard(body)
    return function(...) return pass_on(pcall(body, ...)) end
  end
  function library.create(body)
    check_function(body, "create", 1)
    local thread = coroutine.create(guard(body))
    made[thread] = true
    return thread
  end
  function library.wrap(body)
    check_function(body, "wrap", 1)
    return coroutine.wrap(guard(body))
  end
  function library.close(thread)
    if not made[thread] then error("close takes a coroutine from coroutine.create", 2) end
    return coroutine.close(thread)
  end
  return library
end

---Text only. A name that starts with @ would pass for a file, which compile errors quote from.
---@param chunk string|function
---@param name string?
---@param ... any  The mode, which is ignored, and the environment.
---@return function?, string?
local function load_text(chunk, name, ...)
  if type(name) == "string" and name:sub(1, 1) == "@" then name = "=" .. name:sub(2) end
  if select("#", ...) < 2 then return load(chunk, name, "t") end
  return load(chunk, name, "t", (select(2, ...)))
end

---Takes away from the shared libraries what no code in this state may have, and makes the globals.
---@param is_stopping fun(): boolean  Whether the script is interrupted, or out of time or stack.
---@return table
function M.globals(is_stopping)
  string.dump = nil -- luacheck: ignore 122
  package.searchers = {package.searchers[1]} -- luacheck: ignore 122

  local globals = pick(_G, SHARED)
  local own = {
    _G = globals,
    coroutine = guarded_coroutines(),
    os = pick(os, {"clock", "date", "difftime", "time"}),
  }
  for name, library in pairs(own) do globals[name] = library end
  globals.load = load_text

  -- A message handler runs before any pcall has turned hooks on again.
  function globals.xpcall(body, handler, ...)
    check_function(handler, "xpcall", 2)
    return xpcall(body, function(problem)
      if is_stopping() then return problem end
      return handler(problem)
    end, ...)
  end

  -- The host may have added modules of its own.
  function globals.require(name)
    if own[name] then return own[name] end
    local known = type(name) == "string" and (package.loaded[name] or package.preload[name])
    if not known or name == "package" or name == "debug" or
      (name:sub(1, 9) == "moonwarp." and name ~= "moonwarp.kernels") then
      error(("module '%s' is not available in restricted mode"):format(name), 2)
    end
    return (require(name))
  end
  return globals
end

return M
