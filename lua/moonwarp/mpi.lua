-- moonwarp.mpi: ranks that exchange buffers. This half checks arguments and stages gaps and a GPU's
-- memory; the calls themselves are in moonwarp_mpi.so, so that nothing else depends on MPI.
local mw = require "moonwarp"
local dtypes = require "moonwarp.dtypes" --[[@as table<string, moonwarp.TypeFacts>]]
---@type moonwarp.Failures
local failure = require "moonwarp.failure"
local fields_of = require "moonwarp.fields_of"
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
---@type moonwarp.Gate
local gate = require "moonwarp.gate"
local host = require "moonwarp.kernels.host"
---@type any
local node = require "moonwarp.node"

---What src/mpi/module.c supplies. Each waits for the work on the buffers that it is given.
---@class moonwarp.mpi.Native
---@field version string
---@field join fun(): table
---@field inspect fun(b, writing: boolean): integer the count of its elements
---@field agree fun(call: string) raises on every rank unless all give the same text
---@field collect fun(bytes: string): string every rank's, end to end
---@field needs_host fun(type: string, op: string): boolean
---@field allreduce fun(b, op: string)
---@field broadcast fun(b, root: integer)
---@field exchange fun(out, to: integer?, into, from: integer?, tag: integer)

-- The most in one collective call, and in the staging that is kept.
local PIECE, PIECE_BYTES = 1 << 24, 1 << 28
local MAX_TAG = 32766
local PARTS_TAG = MAX_TAG + 1 -- for gather and scatter; the last that every MPI allows

---@return moonwarp.mpi.Native
local function load_native()
  if not (package.searchpath and package.loadlib and package.cpath) then
    failure.raise("moonwarp.mpi needs package.loadlib, which this host has left out")
  end
  local home = node.home()
  local beside = ("@/?.so;@/lua/5.4/?.so;@/../lib/lua/5.4/?.so;@/../lib64/lua/5.4/?.so;")
    :gsub("@", {["@"] = home})
  local path = package.searchpath("moonwarp_mpi", beside .. package.cpath)
  if not path then
    return failure.raise("moonwarp.mpi is not built. Install an MPI (on Debian, " ..
      "libopenmpi-dev and openmpi-bin) and run `make mpi` in Moonwarp's source, then " ..
      "`make install` if you use that")
  end
  local open, problem = package.loadlib(path, "mw_mpi_native")
  local native = open and open(node.locate)
    or failure.raise("cannot load moonwarp.mpi: " .. tostring(problem))
  if native.version ~= mw.version then
    failure.raise(("%s is from Moonwarp %s, not %s; run `make mpi` again"):format(
      path, native.version, mw.version))
  end
  return native
end

---Raises a native call's error at the script's line. A kernel's fault has a line of its own.
local function checked(ok, ...)
  if ok then return ... end
  local problem = ...
  if failure.has_line(problem) then error(problem, 0) end
  failure.raise(tostring(problem))
end

local native = load_native()
local cuda_setting = os.getenv("MOONWARP_MPI_CUDA") or ""
if not cuda_setting:find("^[01]?$") then
  failure.raise(("MOONWARP_MPI_CUDA must be 0 or 1, not '%s'"):format(cuda_setting))
end

local job = checked(pcall(native.join))
local mpi_rank, size = job.rank, job.size
local cuda_aware = cuda_setting == "1" or cuda_setting == "" and job.cuda_aware
node.share(job.local_rank, job.cores)

local mpi = {
  rank = mpi_rank, size = size, local_rank = job.local_rank, local_size = job.local_size,
  cuda_aware = cuda_aware,
}

---Calls a native function that moves data. A CUDA-aware MPI works in the current context.
---@param fn function
local function move(fn, ...)
  if cuda_aware then return checked(node.in_context(fn, ...)) end
  return checked(pcall(fn, ...))
end

---@param format string
local function agree(format, ...)
  checked(pcall(native.agree, format:format(...)))
end

---A buffer that is ready to be sent or received.
---@class moonwarp.mpi.Side
---@field flat moonwarp.Buffer it with one axis, or a dense stand-in if it has gaps
---@field target? moonwarp.Buffer the view that a stand-in's elements are for, once they have come
---@field label string of its type, the same on every rank
---@field stands_in boolean
---@field on_host boolean
---@field address integer
---@field bytes integer
local Side = {}
Side.__index = Side

---Completes a call that has written `flat`.
function Side:deliver()
  if self.target then self.target:copy(self.flat) end
end

function Side:__close()
  if self.stands_in then self.flat:free() end
end

---@param value any
---@return string
local function spell(value)
  return type(value) == "number" and tostring(value)
    or type(value) == "string" and "'" .. value .. "'" or type(value)
end

---@param buffer any
---@param role string
---@param use "read"|"write"|"update"
---@param collective? string the call, if the other ranks are to fail with this one
---@return moonwarp.mpi.Side
local function check_side(buffer, role, use, collective)
  if host.kind(buffer) ~= "buffer" then
    failure.raise(("%s must be a buffer, got %s"):format(role, spell(buffer)))
  end
  local writing = use ~= "read"
  if writing and fusion.is_read_only(buffer) then
    if collective then agree("%s() into a read-only buffer", collective) end
    failure.raise(role .. " is read-only")
  end
  local count = checked(pcall(native.inspect, buffer, writing))
  local side = setmetatable({stands_in = not fusion.is_dense(buffer)}, Side)
  if side.stands_in then
    local _ <close> = host.using(buffer.device)
    side.flat, side.target = mw.empty(buffer.dtype, count), writing and buffer or nil
    if use ~= "write" then side.flat:copy(buffer) end
  else
    side.flat = buffer:reshape(count)
  end
  side.label, side.bytes, side.address, side.on_host = node.locate(side.flat)
  return side
end

---@param value any
---@param role string
---@param last integer
---@return integer
local function check_number(value, role, last)
  local number = type(value) == "number" and math.tointeger(value)
  if number and number >= 0 and number <= last then return number end
  return failure.raise(("%s must be from 0 to %d, got %s"):format(role, last, spell(value)))
end

---@param root any
---@return integer
local function check_root(root)
  return check_number(root or 0, "the root", size - 1)
end

---Staging is slow to allocate, so it is kept: by purpose, place, device and type.
---@type table<string, moonwarp.Buffer>
local kept = {}

---Memory that MPI can reach, to stand in for `flat`. A CUDA-aware MPI maps a GPU's memory into
---other ranks, and the driver refuses that for the pool that buffers come from. So it gets memory
---from outside the pool, on the same GPU. Any other staging is pinned.
---@param purpose string
---@param flat moonwarp.Buffer
---@param on_host? boolean whether it must be the host's memory
---@return moonwarp.Buffer
local function staging(purpose, flat, on_host)
  local current, count = mw.device(), #flat
  local on_gpu = cuda_aware and not on_host and flat.device == current and current.kind == "cuda"
  local label, bytes = node.locate(flat)
  local key = ("%s %s %s %s"):format(purpose, on_gpu, flat.device.name, label)
  local stage = kept[key]
  if stage and pcall(native.inspect, stage, true) and #stage >= count then
    return stage:slice(0, count)
  end
  if on_gpu then
    local fits, made = pcall(node.shareable, flat.dtype, count)
    if not fits then return staging(purpose, flat, true) end
    stage = made
  else
    local _ <close> = host.using(flat.device)
    stage = mw.pinned(flat.dtype, count)
  end
  if count <= PIECE and bytes <= PIECE_BYTES then kept[key] = stage end
  return stage
end

---Runs a collective over a buffer, in pieces that are the same on every rank.
---@param side moonwarp.mpi.Side
---@param how {reads: boolean, writes: boolean, needs_host: boolean?, as: moonwarp.Type?}
---@param fn function
---@param argument any
local function in_pieces(side, how, fn, argument)
  local flat, staged = how.as and side.flat:reinterpret(how.as) or side.flat, not side.on_host
  local most = #flat > 0 and math.min(PIECE, PIECE_BYTES // (side.bytes // #flat)) or PIECE
  for first = 0, #flat - 1, most do
    local piece = flat:slice(first, math.min(most, #flat - first))
    local place = staged and staging("in", piece, how.needs_host) or piece
    if staged and how.reads then place:copy(piece) end
    move(fn, place, argument)
    if staged and how.writes then piece:copy(place) end
  end
  side:deliver()
end

---Sends `out` while it receives `into`. Either may be absent, and they may overlap.
---@param out? moonwarp.mpi.Side
---@param to? integer
---@param into? moonwarp.mpi.Side
---@param from? integer
---@param tag integer
local function exchange(out, to, into, from, tag)
  local source, place = out and out.flat, into and into.flat
  local overlap = out and into and out.address < into.address + into.bytes
    and into.address < out.address + out.bytes
  if out and (overlap or not out.on_host) then
    source = staging("out", out.flat, out.on_host):copy(out.flat)
  end
  if into and not into.on_host then place = staging("in", into.flat) end
  move(native.exchange, source, to, place, from, tag)
  if into and place and place ~= into.flat then into.flat:copy(place) end
  if into then into:deliver() end
end

function mpi.barrier()
  agree("barrier()")
end

---The type itself, or that of the parts of a vector or a matrix; nil for a struct.
---@param type moonwarp.Type
---@return moonwarp.Type?
local function number_in(type)
  local fields, class = fields_of(type)
  if not fields then return type end
  return class and number_in(fields[1][2])
end

---@param buffer moonwarp.Buffer
---@param op? "sum"|"min"|"max"
---@return moonwarp.Buffer
function mpi.allreduce(buffer, op)
  op = op or "sum"
  if op ~= "sum" and op ~= "min" and op ~= "max" then
    failure.raise(('the operation must be "sum", "min" or "max", got %s'):format(spell(op)))
  end
  local side <close> = check_side(buffer, "what is reduced", "update", "allreduce")
  agree('allreduce(%s[%d], "%s")', side.label, #side.flat, op)
  local number = number_in(buffer.dtype) or failure.raise(
    ("cannot reduce %s; take one field of it with :field(name)"):format(host.spell(buffer)))
  if number == "bool" and op == "sum" then
    failure.raise('bool has no "sum"; use "max" for any and "min" for all, or count with astype')
  elseif dtypes[number].is_complex and op ~= "sum" then
    failure.raise(('%s has no "%s", as complex numbers have no order'):format(buffer.dtype, op))
  end
  local how = {reads = true, writes = true, needs_host = native.needs_host(number, op), as = number}
  in_pieces(side, how, native.allreduce, op)
  return buffer
end

---@param buffer moonwarp.Buffer
---@param root? integer
---@return moonwarp.Buffer
function mpi.broadcast(buffer, root)
  root = check_root(root)
  local is_root = mpi_rank == root
  local side <close> =
    check_side(buffer, "what is broadcast", is_root and "read" or "write", "broadcast")
  agree("broadcast(%s[%d], root %d)", side.label, #side.flat, root)
  in_pieces(side, {reads = is_root, writes = not is_root}, native.broadcast, root)
  return buffer
end

---Checks, alike on every rank, that the parts make up the whole.
---@param name string
---@param part moonwarp.Buffer flat
---@param whole? moonwarp.Buffer flat; on the root alone
---@param root integer
---@return moonwarp.Buffer[] # on the root, each rank's place in the whole, from 0
local function divide(name, part, whole, root)
  local label = node.locate(part)
  agree("%s(%s, root %d)", name, label, root)
  local format = "jjc80"
  local records = checked(pcall(native.collect,
    format:pack(#part, whole and #whole or 0, whole and node.locate(whole) or "")))
  local function record(each) return format:unpack(records, 1 + each * format:packsize()) end
  local starts, _, whole_count, whole_type = {[0] = 0}, record(root)
  for each = 0, size - 1 do starts[each + 1] = starts[each] + record(each) end
  whole_type = whole_type:match("[^\0]*")
  if starts[size] ~= whole_count or whole_type ~= label then
    failure.raise(("the parts add up to %s[%d], but the whole is %s[%d]"):format(
      label, starts[size], whole_type, whole_count))
  end
  local places = {}
  for each = 0, whole and size - 1 or -1 do
    places[each] = whole and whole:slice(starts[each], starts[each + 1] - starts[each])
  end
  return places
end

---@param part moonwarp.Buffer
---@param whole? moonwarp.Buffer
---@param root? integer
---@return moonwarp.Buffer?
function mpi.gather(part, whole, root)
  root = check_root(root)
  local mine <close> = check_side(part, "the part", "read")
  local all <close> =
    mpi_rank == root and check_side(whole, "the root's whole", "write", "gather") or nil
  local places = divide("gather", mine.flat, all and all.flat, root)
  if not all then return exchange(mine, root, nil, nil, PARTS_TAG) end
  places[root]:copy(mine.flat) -- first, since the part may lie anywhere in the whole
  for from = 0, size - 1 do
    if from ~= root then
      exchange(nil, nil, check_side(places[from], "a part", "write"), from, PARTS_TAG)
    end
  end
  all:deliver()
  return whole
end

---@param whole? moonwarp.Buffer
---@param part moonwarp.Buffer
---@param root? integer
---@return moonwarp.Buffer
function mpi.scatter(whole, part, root)
  root = check_root(root)
  local mine <close> = check_side(part, "the part", "write", "scatter")
  local all <close> = mpi_rank == root and check_side(whole, "the root's whole", "read") or nil
  local places = divide("scatter", mine.flat, all and all.flat, root)
  if mpi_rank ~= root then
    exchange(nil, nil, mine, root, PARTS_TAG)
    return part
  end
  for to = 0, size - 1 do
    if to ~= root then
      exchange(check_side(places[to], "a part", "read"), to, nil, nil, PARTS_TAG)
    end
  end
  mine.flat:copy(places[root])
  mine:deliver()
  return part
end

---@param out? moonwarp.Buffer
---@param to? integer|false
---@param into? moonwarp.Buffer
---@param from? integer|false
---@param tag? integer
---@return moonwarp.Buffer?
function mpi.sendrecv(out, to, into, from, tag)
  to = to and check_number(to, "the rank to send to", size - 1) or nil
  from = from and check_number(from, "the rank to receive from", size - 1) or nil
  tag = check_number(tag or 0, "the tag", MAX_TAG)
  if (to == mpi_rank) ~= (from == mpi_rank) then
    failure.raise(("rank %d would wait for itself; it must send and receive in one sendrecv")
      :format(mpi_rank))
  end
  local sent <close> = to and check_side(out, "what is sent", "read")
  local received <close> = from and check_side(into, "what is received", "write")
  exchange(sent, to, received, from, tag)
  return into
end

---@param buffer moonwarp.Buffer
---@param to integer
---@param tag? integer
function mpi.send(buffer, to, tag)
  mpi.sendrecv(buffer, check_number(to, "the rank to send to", size - 1), nil, nil, tag)
end

---@param buffer moonwarp.Buffer
---@param from integer
---@param tag? integer
---@return moonwarp.Buffer
function mpi.recv(buffer, from, tag)
  mpi.sendrecv(nil, nil, buffer, check_number(from, "the rank to receive from", size - 1), tag)
  return buffer
end

return gate.all("mpi.", mpi)
