-- Heat diffusing through a square plate whose rows are dealt out among MPI ranks. Before each step,
-- neighbours swap their edge rows. The result is the same bytes for any number of ranks.
--   mpirun -n 4 moonwarp scripts/heat_mpi.lua [side [steps [plate.npy]]]
local mpi = require "moonwarp.mpi"
local mw = require "moonwarp"

local RATE = 0.2
local side, steps, path = math.tointeger(arg[1] or 512), math.tointeger(arg[2] or 1000), arg[3]
assert(side and steps and side >= math.max(3, mpi.size), "give a side with a row for each rank")

-- This rank holds the plate's rows from `first` on as its rows 1 to `rows`. Rows 0 and rows + 1 are
-- the halo: copies of its neighbours' edges.
local first = side * mpi.rank // mpi.size
local rows = side * (mpi.rank + 1) // mpi.size - first
local above, below = mpi.rank > 0 and mpi.rank - 1, mpi.rank < mpi.size - 1 and mpi.rank + 1

-- The edges are held at zero, and the plate starts as one sine mode, whose decay is known exactly.
local angle, wave = math.pi / (side - 1), {}
for i = 1, side do wave[i] = i < side and math.sin(angle * (i - 1)) or 0 end

local warm = mw.kernel(function(strip, sine, top)
  local x, y = mw.global_x(), mw.global_y()
  if x < side and y < #strip - 2 then strip[y + 1][x] = sine[x] * sine[top + y] end
end, {name = "warm"})

-- With `exact`, a cell's arithmetic does not depend on where in a strip it falls.
local diffuse = mw.kernel(function(from, to, top)
  local x, y = mw.global_x(), mw.global_y() + 1
  local row = top + y - 1
  if x > 0 and x < side - 1 and y < #from - 1 and row > 0 and row < side - 1 then
    local around = from[y][x - 1] + from[y][x + 1] + from[y - 1][x] + from[y + 1][x]
    to[y][x] = from[y][x] + RATE * (around - 4 * from[y][x])
  end
end, {name = "diffuse", exact = true})

local strip, spare = mw.zeros("f64", rows + 2, side), mw.zeros("f64", rows + 2, side)
local config = mw.config {cover = {side, rows}}
warm:launch(config, strip, mw.buffer("f64", wave), first)

mpi.barrier()
local start = mw.clock()
for _ = 1, steps do
  mpi.sendrecv(strip[1], above, strip[rows + 1], below)
  mpi.sendrecv(strip[rows], below, strip[0], above)
  diffuse:launch(config, strip, spare, first)
  strip, spare = spare, strip
end
local plate = mpi.gather(strip:slice(1, rows), mpi.rank == 0 and mw.empty("f64", side, side) or nil)
local seconds = mw.clock() - start

if plate then
  local middle = side // 2
  local expected = wave[middle + 1] ^ 2 * (1 - 8 * RATE * math.sin(angle / 2) ^ 2) ^ steps
  local found = plate[middle][middle]
  assert(math.abs(found - expected) <= 1e-9 * expected, "the plate cooled at the wrong rate")
  if path then plate:save(path) end
  print(("heat, %d x %d for %d steps: correct on %d x %s, centre %.6f, %.1f million cells/s")
    :format(side, side, steps, mpi.size, mw.device().kind, found, side ^ 2 * steps / seconds / 1e6))
end
