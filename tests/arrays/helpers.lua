-- What the specs of arrays share.
local mw = require "moonwarp"

local helpers = {}

-- A buffer's type and elements as one short text, such as "i32 {{1,2},{3,4}}".
function helpers.text(b)
  local function spell(value)
    if type(value) ~= "table" then return value ~= value and "nan" or tostring(value) end
    if getmetatable(value) then return ("%g%+gi"):format(value.re, value.im) end
    for i, each in ipairs(value) do value[i] = spell(each) end
    return "{" .. table.concat(value, ",") .. "}"
  end
  return b.dtype .. " " .. spell(b:totable())
end

-- The numbers from 0 in a shape, made with no kernel.
function helpers.counting(dtype, ...)
  local values = {}
  for i = 1, #mw.empty("u8", ...):reshape(-1) do values[i] = i - 1 end
  return mw.buffer(dtype, values):reshape(...)
end

-- The names of the kernels that `work` launches, and how many it compiles.
function helpers.launches(work)
  collectgarbage()
  mw.sync()
  mw.trace(true)
  for _ in mw.timeline(true) do end -- luacheck: ignore 563
  local ok, problem = pcall(work)
  mw.trace(false)
  assert(ok, problem)
  local names, compiled = {}, 0
  for event in mw.timeline(true) do
    if event.kind == "launch" then names[#names + 1] = event.name end
    if event.kind == "compile" then compiled = compiled + 1 end
  end
  return table.concat(names, " "), compiled
end

return helpers
