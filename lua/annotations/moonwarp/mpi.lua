---@meta moonwarp.mpi
-- Made by `make docs` from lua/moonwarp/manual and src/compiler/intrinsics.def.

---@class moonwarp.mpi
local mpi = {}

return mpi
