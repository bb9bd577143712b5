-- One rank of a job that tries every operation. Each part that passes prints its name on rank 0.
local mpi = require "moonwarp.mpi"
local mw = require "moonwarp"

local rank, size = mpi.rank, mpi.size
local last, right, left = size - 1, (rank + 1) % size, (rank - 1) % size

local function text(buffer)
  return (table.concat(buffer:totable(), " "):gsub("%.0%f[^%d]", ""):gsub("%-nan", "nan"))
end

local function same(buffer, values)
  local found, wanted = text(buffer), text(mw.buffer(buffer.dtype, values))
  if found ~= wanted then error(("%s: %s is not %s"):format(buffer.dtype, found, wanted), 2) end
end

local function raises(wanted, fn)
  local ok, message = pcall(fn)
  if ok or not message:find("^[^:]*operations.lua:%d+: ") or not message:find(wanted, 1, true) then
    error(("wanted %q, got %s"):format(wanted, ok and "no error" or message), 2)
  end
end

local function list(count, fn)
  local values = {}
  for i = 1, count do values[i] = fn(i - 1) end
  return values
end

local function part(name, fn)
  fn()
  mpi.barrier()
  if rank == 0 then print(name) end
end

part("integers", function()
  for dtype in ("i8 u8 i16 u16 i32 u32 i64 u64"):gmatch("%S+") do
    local top = 1 << tonumber(dtype:sub(2)) - 1
    local less = dtype:find("u") and math.ult or function(a, b) return a < b end
    -- Long enough for vector code, with sums that wrap and values on both sides of the top bit.
    local function value(of, i) return mw[dtype](top - 40 + i * (of + 1) + of * (i % 2) * top) end
    for op, combine in ipairs {
      function(a, b) return a + b end,
      function(a, b) return less(a, b) and a or b end,
      function(a, b) return less(a, b) and b or a end,
    } do
      local buffer = mw.buffer(dtype, list(131, function(i) return value(rank, i) end))
      same(mpi.allreduce(buffer, ({"sum", "min", "max"})[op]), list(131, function(i)
        local result = value(0, i)
        for of = 1, last do result = combine(result, value(of, i)) end
        return result
      end))
    end
  end
end)

part("floats", function()
  for dtype in ("e4m3 e5m2 f16 bf16 f32 f64"):gmatch("%S+") do
    local nan = 0 / 0
    local values = {rank - 1.5, rank == 0 and nan or rank, rank == last and nan or -rank, nan}
    local function reduced(op) return mpi.allreduce(mw.buffer(dtype, values), op) end
    same(reduced(), {size * (size - 4) / 2, nan, nan, nan})
    same(reduced "min", {-1.5, 1, 1 - last, nan})
    same(reduced "max", {last - 1.5, last, 0, nan})
  end
end)

part("other types", function()
  local function flags() return mw.buffer("bool", {true, rank == last, false}) end
  local any, all = mpi.allreduce(flags(), "max"), mpi.allreduce(flags(), "min")
  assert(any[0] and any[1] and not any[2] and all[0] and not all[1] and not all[2])
  assert(mpi.broadcast(flags(), last)[1])
  raises('bool has no "sum"', function() mpi.allreduce(flags()) end)
  for dtype in ("c64 c128"):gmatch("%S+") do
    local z = mw.buffer(dtype, {mw.complex(1, rank), mw.complex(-2, 0.5)})
    raises(dtype .. ' has no "max"', function() mpi.allreduce(z, "max") end)
    local whole = mpi.gather(z:slice(0, 1), mw.zeros(dtype, size))
    assert(not whole or whole[last] == mw.complex(1, last))
    assert(mpi.sendrecv(z, right, mw.zeros(dtype, 2), left)[0] == mw.complex(1, left))
    mpi.allreduce(z)
    assert(z[0] == mw.complex(size, size * last / 2) and z[1] == mw.complex(-2 * size, size / 2))
  end
  same(mpi.allreduce(mw.buffer("e4m3", {384, -384})), {448, -448})
end)

part("views", function()
  local rows = mw.buffer("i32", {{1, 2}, {3, 4}, {5, rank}})
  mpi.allreduce(rows[1])
  mpi.broadcast(rows[2]:slice(1, 1), last)
  same(rows:reshape(6), {1, 2, 3 * size, 4 * size, 5, last})
  same(mpi.broadcast(mw.pinned("u8", 2):fill(rank + 7)), {7, 7})
  local nothing = mw.zeros("f32", 0)
  mpi.sendrecv(mpi.broadcast(mpi.allreduce(nothing)), right, nothing, left)
  mpi.scatter(mpi.gather(nothing, nothing), nothing)
end)

part("gaps", function()
  local m = mw.buffer("i32", {{1, rank, 7}, {2, 10 + rank, 8}})
  local flat, columns = m:reshape(6), m:t()
  local first = columns[0]
  assert(mpi.allreduce(first) == first)
  mpi.broadcast(columns[1], last)
  same(flat, {size, last, 7, 2 * size, 10 + last, 8})
  m[0][1] = rank
  mpi.sendrecv(columns[1], right, columns[2], left) -- a halo of columns
  same(flat, {size, rank, left, 2 * size, 10 + last, 10 + last})
  raises("but the buffer for it is i32[2]", function() mpi.sendrecv(flat, right, first, left) end)
  same(first, {size, 2 * size})

  local whole = mw.zeros("i32", size, 2, 2)
  local spaced = whole:slice {{}, {}, 1}
  if mpi.gather(columns[1], spaced) then
    same(whole:reshape(-1), list(4 * size, function(i)
      return i % 2 == 0 and 0 or i % 4 == 1 and i // 4 or 10 + last
    end))
  end
  same(mpi.scatter(spaced, first), {rank, 10 + last})
end)

part("pending results", function()
  local x = mw.buffer("i32", {rank, 1})
  local before = x + 1
  same(mpi.allreduce(x + 1), {size * (size + 1) // 2, 2 * size})
  mpi.sendrecv(x + 5, right, x, left)
  same(before, {rank + 1, 2})
  before = x + 1
  mpi.broadcast(x, last)
  same(before, {left + 6, 7})

  -- A buffer that has been through MPI is still read as late as can be.
  mw.trace(true)
  local later = x + 1
  for event in mw.timeline() do assert(event.kind ~= "launch") end
  mw.trace(false)
  same(later, {last + 5, 7})
end)

part("read-only buffers", function()
  local wide, place = mw.buffer("i32", {rank}):expand(2), mw.zeros("i32", 2)
  same(mpi.sendrecv(wide, right, place, left), {left, left})
  same(mpi.broadcast(rank == last and wide or place, last), {last, last})
  raises("what is reduced is read-only", function() mpi.allreduce(wide) end)
  raises("what is received is read-only", function() mpi.recv(wide, left) end)
  raises("the part is read-only", function() mpi.scatter(place, wide) end)
  -- Where only some ranks would write it, all fail.
  raises("rank 1 is at broadcast() into a read-only buffer", function() mpi.broadcast(wide) end)
  raises("rank 0 is at gather() into a read-only buffer", function() mpi.gather(place, wide) end)
end)

part("gather and scatter", function()
  local count = size * last // 2 -- rank r has r elements
  local whole = mpi.gather(mw.zeros("i16", rank):fill(rank), mw.zeros("i16", count), last)
  assert((whole ~= nil) == (rank == last))
  if whole then same(whole, size == 2 and {1} or {1, 2, 2}) end
  same(mpi.scatter(whole, mw.zeros("i16", rank), last), list(rank, function() return rank end))
  -- The root's part lies where another rank's belongs.
  local square = mw.zeros("f32", size, 2):fill(rank + 1)
  square[last]:fill(-rank - 1)
  if mpi.gather(square[last], square) then
    same(square:reshape(2 * size), list(2 * size, function(i) return -1 - i // 2 end))
  end
end)

part("messages", function()
  local buffer = mw.zeros("i64", 100000):fill(rank) -- too long to be sent without a receiver
  assert(mpi.sendrecv(buffer, right, buffer, left)[99999] == left)
  assert(mpi.sendrecv(buffer:slice(0, 1), rank, mw.zeros("i64", 1), rank)[0] == left)
  assert(mpi.sendrecv(nil, nil, buffer, false)[0] == left)
  if rank == 0 then
    mpi.sendrecv(buffer:fill(5), 1, buffer, 1, 9)
    assert(buffer[99999] == 6)
    mpi.send(mw.buffer("u8", {1}), 1, 1)
    mpi.send(mw.buffer("u8", {2}), 1, 32766)
  elseif rank == 1 then
    mpi.send(buffer:fill(mpi.recv(buffer, 0, 9)[99999] + 1), 0, 9)
    same(mpi.recv(mw.zeros("u8", 1), 0, 32766), {2})
    same(mpi.recv(mw.zeros("u8", 1), 0, 1), {1})
  end
end)

part("compounds", function()
  local Body = mw.struct {{"id", "u8"}, {"pos", "vec3d"}}
  local function body(id) return {id = id, pos = {id, 0, -id}} end
  local function bodies(count, fn) return mw.buffer(Body, list(count, fn)) end
  local function has(buffer, ids)
    same(buffer:field("id"), ids)
    same(buffer:field("pos"):field("x"), ids)
  end
  local mine = bodies(4, function(i) return body(10 * rank + i) end)
  local evens, whole = mine:slice(0, 2, 2), mw.zeros(Body, 2 * size)
  has(mpi.sendrecv(evens, right, mw.zeros(Body, 2), left), {10 * left, 10 * left + 2})
  mpi.gather(evens, whole)
  has(mpi.broadcast(whole), list(2 * size, function(i) return i // 2 * 10 + i % 2 * 2 end))
  mpi.scatter(whole, mine:slice(1, 2, 2), last)
  has(mine, {10 * rank, 10 * rank, 10 * rank + 2, 10 * rank + 2})
  mpi.allreduce(mine:field("pos"), "max")
  same(mine:field("pos"):field("x"), {10 * last, 10 * last, 10 * last + 2, 10 * last + 2})
  same(mine:field("pos"):field("z"), {0, 0, -2, -2})
  same(mpi.allreduce(mw.buffer("mat2", {{{1, 2}, {3, 4}}})):reinterpret("f32"),
    {size, 2 * size, 3 * size, 4 * size})
  raises("take one field of it with :field(name)", function() mpi.allreduce(mine) end)
  raises("sent vec3[4], but the buffer for it is vec4[3]", function()
    mpi.sendrecv(mw.zeros("vec3", 4), right, mw.zeros("vec4", 3), left)
  end)
  local Moved = mw.struct {{"id", "u8", offset = 1}, {"pos", "vec3d"}}
  raises("but the buffer for it is {id: u8, pos: vec3d}#", function()
    mpi.sendrecv(mine, right, mw.zeros(Moved, 4), left)
  end)
end)

part("kernels", function()
  local add = mw.kernel(function(to, from, i) to[i] = from[0] + 1 end)
  local one = mw.config {grid = 1, block = 1, stream = mw.stream()}
  local x, seen = mw.zeros("i32", 1), mw.zeros("i32", 1)
  add:launch(one, x, x, 0)
  same(mpi.allreduce(x), {size})
  add:launch(one, x, x, 0)
  same(mpi.sendrecv(x, right, seen, left), {size + 1})
  -- A kernel that only reads must be over before a message lands, and a later one must see it.
  add:launch(one, seen, x, 0)
  mpi.sendrecv(mw.buffer("i32", {20}), right, x, left)
  add:launch(one, x, x, 0)
  same(seen, {size + 2})
  same(x, {21})
  raises("index 1 out of bounds", function()
    add:launch(one, x, x, 1)
    mpi.allreduce(x)
  end)
end)

part("wrong sizes", function()
  local buffer = mw.buffer("f32", {7, 7})
  for _, sent in ipairs {{"f32", 1}, {"f32", 100000}, {"f32", 0}, {"i32", 2}} do
    raises(("rank %d sent %s[%d], but the buffer for it is f32[2]"):format(left, sent[1], sent[2]),
      function() mpi.sendrecv(mw.zeros(table.unpack(sent)), right, buffer, left) end)
  end
  same(buffer, {7, 7})
  same(mpi.sendrecv(mw.buffer("f32", {1, rank}), right, buffer, left), {1, left})
  raises(('rank 0 is at allreduce(u8[0], "sum"), but rank %d is at allreduce(u8[1],'):format(last),
    function() mpi.allreduce(mw.zeros("u8", rank // last)) end)
  raises("rank 1 is at broadcast(f32[2], root 1)", function() mpi.broadcast(buffer, rank) end)
  raises("rank 0 is at barrier()",
    rank == 0 and mpi.barrier or function() mpi.allreduce(buffer) end)
  raises(("the parts add up to f32[%d], but the whole is f32[2]"):format(2 * size),
    function() mpi.gather(buffer, buffer) end)
  raises("but the whole is i32[", function() mpi.scatter(mw.zeros("i32", 2 * size), buffer) end)
end)

part("wrong arguments", function()
  local buffer, freed = mw.zeros("u8", 1), mw.zeros("u8", 1)
  freed:free()
  raises('must be "sum", "min" or "max", got \'mean\'',
    function() mpi.allreduce(buffer, "mean") end)
  raises("must be a buffer, got 3", function() mpi.allreduce(3) end)
  raises("must be a buffer, got userdata", function() mpi.broadcast(io.stdout) end)
  raises("the root's whole must be a buffer, got nil", function() mpi.gather(buffer, nil, rank) end)
  raises("freed", function() mpi.send(freed, right) end)
  raises(("from 0 to %d, got %d"):format(last, size), function() mpi.send(buffer, size) end)
  raises("to receive from must be from 0", function() mpi.recv(buffer) end)
  raises("the root must be from 0", function() mpi.broadcast(buffer, 0.5) end)
  raises("the tag must be from 0 to 32766", function() mpi.send(buffer, right, -1) end)
  raises("would wait for itself", function() mpi.recv(buffer, rank) end)
  raises("plan", function() mw.plan(function() mpi.allreduce(buffer) end) end)
  for name, fn in pairs(mpi) do
    local entry = require("moonwarp.manual").entries["mpi." .. name]
    if type(fn) == "function" then
      local count = #entry.params + 1
      raises(entry.name .. "(", function() fn(table.unpack({[count] = 1}, 1, count)) end)
    end
  end
  raises("the root must be from 0", function() mpi.broadcast(buffer, {bogus = 1}) end)
  mpi.barrier(nil)
end)
