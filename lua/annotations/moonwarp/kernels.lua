---@meta moonwarp.kernels
-- Made by `make docs` from lua/moonwarp/manual and src/compiler/intrinsics.def.

---@class moonwarp.kernels
local K = {}

return K
