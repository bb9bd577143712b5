-- One kernel on the `cuda` device, checked. It prints what the device is.
local mw = require "moonwarp"

local device = mw.use("cuda")
local squares = mw.zeros("i32", 64)
mw.kernel(function(x)
  local i = mw.global_x()
  x[i] = i * i
end, {name = "smoke"}):launch({grid = 2, block = 32}, squares)
for i, got in ipairs(squares:totable()) do
  assert(got == (i - 1) ^ 2, ("the first kernel made %d of %d squared"):format(got, i - 1))
end
print(device.model .. "; " .. device.details)
