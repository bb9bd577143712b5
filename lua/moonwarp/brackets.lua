-- Lets `v[k]` be a vector's part while plain Lua runs as a kernel.
--
-- On the host a vector is a record: its class's `__index` is the table of its methods, which
-- scripts add to, and `v[1]` is nil. A table is not told whose key it is asked for, so while
-- threads run the class has its `__index_in_kernel` and `__newindex_in_kernel` instead. A handler
-- that a script has given the class stays. compiler/front/parts.c chooses in the same way.
local brackets = {}

local classes, runs = {}, 0

local function lend(class)
  if type(class.__index) ~= "table" then return end
  class.__methods, class.__index = class.__index, class.__index_in_kernel
  if class.__newindex == nil then class.__newindex = class.__newindex_in_kernel end
end

local function take_back(class)
  if class.__index == class.__index_in_kernel then class.__index = class.__methods end
  if class.__newindex == class.__newindex_in_kernel then class.__newindex = nil end
end

local run = setmetatable({}, {__close = function()
  runs = runs - 1
  if runs > 0 then return end
  for _, class in ipairs(classes) do take_back(class) end
end})

---@param class table Its module may be loaded by a thread.
function brackets.add(class)
  table.insert(classes, class)
  if runs > 0 then lend(class) end
end

---@return table # to close when the threads have run
function brackets.open()
  runs = runs + 1
  for _, class in ipairs(classes) do lend(class) end
  return run
end

return brackets
