---@meta moonwarp.mpi
-- Made by `make docs` from lua/moonwarp/manual and src/compiler/intrinsics.def.

---@class moonwarp.mpi
---@field rank integer # This process's number in the job, from 0.
---@field size integer # How many ranks the job has.
---@field local_rank integer # Its number among the ranks on this node, which chooses its GPU.
---@field local_size integer # How many ranks are on this node.
---@field cuda_aware boolean # Whether a GPU's memory goes straight to MPI, and not through pinned memory.
local mpi = {}

---Returns once every rank has called it.
function mpi.barrier() end

---Replaces each element with its "sum" (the default), "min" or "max" over all ranks.
---@param buffer moonwarp.Buffer
---@param op? string
---@return moonwarp.Buffer
function mpi.allreduce(buffer, op) end

---Overwrites every rank's buffer with the root's. The root is rank 0 by default.
---@param buffer moonwarp.Buffer
---@param root? integer
---@return moonwarp.Buffer
function mpi.broadcast(buffer, root) end

---Lays every rank's part end to end in the root's `whole`, and returns that on the root alone.
---Parts may differ in length.
---@param part moonwarp.Buffer
---@param whole? moonwarp.Buffer
---@param root? integer
---@return moonwarp.Buffer?
function mpi.gather(part, whole, root) end

---The reverse of `mpi.gather`. It returns `part`.
---@param whole? moonwarp.Buffer
---@param part moonwarp.Buffer
---@param root? integer
---@return moonwarp.Buffer
function mpi.scatter(whole, part, root) end

---Sends a buffer, and may wait until it is received. A tag is from 0, the default, to 32766.
---@param buffer moonwarp.Buffer
---@param to integer
---@param tag? integer
function mpi.send(buffer, to, tag) end

---Receives into a buffer. A message of another type or length is an error.
---@param buffer moonwarp.Buffer
---@param from integer
---@param tag? integer
---@return moonwarp.Buffer
function mpi.recv(buffer, from, tag) end

---Sends and receives at once, as a halo exchange needs, and returns `into`. A rank of nil or
---false leaves out that half.
---@param out? moonwarp.Buffer
---@param to? moonwarp.Peer
---@param into? moonwarp.Buffer
---@param from? moonwarp.Peer
---@param tag? integer
---@return moonwarp.Buffer
function mpi.sendrecv(out, to, into, from, tag) end

return mpi
