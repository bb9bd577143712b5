-- The manual's text for moonwarp.mpi. init.lua gives the form.
return [[
= MPI
  `local mpi = require "moonwarp.mpi"`, after `make mpi`. Each call waits for the work on its
  buffers, and is done on return.
mpi.rank: integer
  This process's number in the job, from 0.
mpi.size: integer
  How many ranks the job has.
mpi.local_rank: integer
  Its number among the ranks on this node, which chooses its GPU.
mpi.local_size: integer
  How many ranks are on this node.
mpi.cuda_aware: boolean
  Whether a GPU's memory goes straight to MPI, and not through pinned memory.
mpi.barrier()
  Returns once every rank has called it.
mpi.allreduce(buffer: Buffer, op?: string): Buffer
  Replaces each element with its "sum" (the default), "min" or "max" over all ranks.
mpi.broadcast(buffer: Buffer, root?: integer): Buffer
  Overwrites every rank's buffer with the root's. The root is rank 0 by default.
mpi.gather(part: Buffer, whole?: Buffer, root?: integer): Buffer?
  Lays every rank's part end to end in the root's `whole`, and returns that on the root alone. Parts
  may differ in length.
mpi.scatter(whole?: Buffer, part: Buffer, root?: integer): Buffer
  The reverse of `mpi.gather`. It returns `part`.
mpi.send(buffer: Buffer, to: integer, tag?: integer)
  Sends a buffer, and may wait until it is received. A tag is from 0, the default, to 32766.
mpi.recv(buffer: Buffer, from: integer, tag?: integer): Buffer
  Receives into a buffer. A message of another type or length is an error.
alias Peer = integer|false
  A rank, or false for none.
mpi.sendrecv(out?: Buffer, to?: Peer, into?: Buffer, from?: Peer, tag?: integer): Buffer
  Sends and receives at once, as a halo exchange needs, and returns `into`. A rank of nil or false
  leaves out that half.
]]
