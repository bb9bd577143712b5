-- Quaternions, for kernels and the host alike. `w` is the real part.
local class = {__name = "moonwarp.quaternion"}

local function make(x, y, z, w) return setmetatable({x = x, y = y, z = z, w = w}, class) end

return {quat = make, classes = {quat = class}}
