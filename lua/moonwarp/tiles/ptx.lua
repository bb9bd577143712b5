-- The PTX that the GPU's backend is made of. These run in the host, as a kernel is compiled.
local layouts = require "moonwarp.tiles.layouts"

---Inline PTX, for primitives.assemble. A letter stands for each operand, and the results, which all
---have one letter, come first among the `%n` of the text.
---  r, l  an integer of 32 or 64 bits          w  32 bits that are carried in an f32, as a pair is
---  f     an f32                               s  an address, given as a byte of the tiles' memory
---  g     the address of an element, given as two arguments: an array with one axis, and an index
---@class moonwarp.Instruction
---@field text string
---@field older_text string? The same work for an NVRTC before 12.4, which lacks an instruction.
---@field results string?
---@field inputs string?
---@field updates boolean? The results' earlier values are given before the inputs.
---@field is_producer boolean? Only the producer runs it.
---@field of table? What it is remembered by, which must last lest its address be reused.

local ptx = {}
local format, rep, memoize = string.format, string.rep, layouts.memoize

---"{%4, %5}", for two operands from the fifth.
---@param first integer
---@param count integer
---@return string
local function vector(first, count)
  local names = {}
  for n = 1, count do names[n] = "%" .. first + n - 1 end
  return "{" .. table.concat(names, ", ") .. "}"
end

local function add(lines, ...) lines[#lines + 1] = format(...) end

local function scope(lines) return "{ " .. table.concat(lines, "; ") .. "; }" end

-- Waiting

---A barrier for the threads that hold tiles, which leaves out the producer.
ptx.barrier = memoize(function(threads) return {text = format("bar.sync 1, %d;", threads)} end)

ptx.proxy_fence = {text = "fence.proxy.async.shared::cta;"}
ptx.commit_copies = {text = "cp.async.commit_group;"}
ptx.wait_for_copies = {text = "cp.async.wait_all;"}
ptx.wait_for_groups = memoize(function(left)
  return {text = format("cp.async.wait_group %d;", left)}
end)

ptx.init_barrier = {text = "mbarrier.init.shared::cta.b64 [%0], %1;", inputs = "sr"}

local WAIT =
  "{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra AGAIN; }"
ptx.wait_until_full = {text = WAIT, inputs = "sr"}
ptx.wait_until_empty = {text = WAIT, inputs = "sr", is_producer = true}

local ELECT = ".reg .pred p; elect.sync _|p, -1"

---One lane arrives, after all the warp's reads, unless the second operand is 0.
ptx.release = {
  text = scope {"bar.warp.sync -1", ELECT, "setp.ne.and.u32 p, %1, 0, p",
    "@p mbarrier.arrive.shared::cta.b64 _, [%0]"},
  inputs = "sr",
}

-- Roles

---The warp's number, with the producer's counted. The shuffle tells ptxas that its lanes agree.
ptx.warp_number = {
  text = scope {".reg .b32 t", "mov.u32 t, %%tid.x", "shr.u32 t, t, 5",
    "shfl.sync.idx.b32 %0, t, 0, 31, -1"},
  results = "r",
}

-- Three warpgroups start with 168 registers a thread. The third then needs few, and its threads
-- from the operand's on end.
ptx.take_registers = {text = "setmaxnreg.inc.sync.aligned.u32 232;"}
ptx.give_registers = {
  text = scope {"setmaxnreg.dec.sync.aligned.u32 40", ".reg .b32 t", ".reg .pred p",
    "mov.u32 t, %%tid.x", "setp.ge.u32 p, t, %0", "@p exit"},
  inputs = "r", is_producer = true,
}

-- Copies

---The last operand is how many of the 16 bytes to read; the rest become zeros.
ptx.copy_piece = {text = "cp.async.cg.shared.global [%0], [%1], 16, %2;", inputs = "sgr"}

---Copies whole pieces that are evenly spaced: (to, row, index, the bytes between their sources).
---@type fun(count: integer, apart: integer): moonwarp.Instruction
ptx.copy_pieces = memoize(function(count, apart)
  local lines = {".reg .b64 from", "mov.b64 from, %1"}
  for n = 0, count - 1 do
    add(lines, "cp.async.cg.shared.global [%%0 + %d], [from], 16", n * apart)
    add(lines, "add.s64 from, from, %%2")
  end
  return {text = scope(lines), inputs = "sgl"}
end)

ptx.expect_bytes = {
  text = scope {ELECT, "@p mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1"},
  inputs = "sr", is_producer = true,
}

---Copies a tile, a box at a time: (to, barrier, map, first element, first line [, offset]).
---@type fun(tile: moonwarp.TileFormat, has_offset: boolean): moonwarp.Instruction
ptx.copy_tensor = memoize(function(tile, has_offset)
  local lines = {ELECT, ".reg .b32 x, y"}
  for byte = 0, tile.length * tile.size - 1, tile.width do
    for line = 0, tile.lines - 1, tile.box_lines do
      add(lines, "add.s32 x, %%3, %d; add.s32 y, %%4, %d", byte // tile.size, line)
      add(lines, "@p cp.async.bulk.tensor.%dd%s [%%0 + %d], [%%2, {x, y%s}], [%%1]",
        has_offset and 3 or 2, ".shared::cluster.global.mbarrier::complete_tx::bytes",
        layouts.start(tile, line, byte), has_offset and ", %5" or "")
    end
  end
  local inputs = has_offset and "sslrrr" or "sslrr"
  return {text = scope(lines), inputs = inputs, is_producer = true, of = tile}
end)

local function access(is_store, space, suffix, address, value)
  if is_store then return format("st.%s%s [%s], %s", space, suffix, address, value) end
  return format("ld.%s%s %s, [%s]", space, suffix, value, address)
end

local function access_words(is_store, space, words, offset)
  return access(is_store, space, words > 1 and format(".v%d.b32", words) or ".b32",
    format("%%%d + %d", words, offset), words > 1 and vector(0, words) or "%0")
end

local function mover(is_store, text, words, inputs)
  if is_store then return {text = text, inputs = words .. inputs} end
  return {text = text, results = words, inputs = inputs}
end

---Moves some words of shared memory: ([the words,] address).
---@type fun(is_store: boolean, letter: string, words: integer): moonwarp.Instruction
ptx.move_shared = memoize(function(is_store, letter, words)
  return mover(is_store, access_words(is_store, "shared", words, 0) .. ";", rep(letter, words), "s")
end)

---Moves some words of a buffer whose elements have `size` bytes: ([the words,] row, index, count).
---The last is how many elements there are from that index on. The words start `skip` past it, so
---that a row's runs share one address. Only if the view `is_ragged` can some and not all of their
---elements be there. What is not there is read as zero.
---@type fun(is_store: boolean, letter: string, words, size, is_ragged: boolean, skip: integer): any
ptx.move_global = memoize(function(is_store, letter, words, size, is_ragged, skip)
  local count, there, has_halves = 4 * words // size, "%" .. words + 1, is_ragged and size == 2
  local lines = {".reg .pred whole, p", ".reg .b16 h<4>"}
  add(lines, "setp.ge.s32 whole, %s, %d", there, skip + count)
  for n = 0, words - 1 do
    if not is_store then add(lines, "mov.b32 %%%d, 0", n) end
    if has_halves then add(lines, "mov.b32 {h%d, h%d}, %%%d", 2 * n, 2 * n + 1, n) end
  end
  for n = 0, is_ragged and count - 2 or -1 do
    local address = format("%%%d + %d", words, (skip + n) * size)
    local element = (has_halves and "h" or "%") .. n
    add(lines, "setp.gt.and.s32 p, %s, %d, !whole", there, skip + n)
    add(lines, "@p %s", access(is_store, "global", ".b" .. 8 * size, address, element))
  end
  for n = 0, has_halves and not is_store and words - 1 or -1 do
    add(lines, "mov.b32 %%%d, {h%d, h%d}", n, 2 * n, 2 * n + 1)
  end
  add(lines, "@whole %s", access_words(is_store, "global", words, skip * size))
  return mover(is_store, scope(lines), rep(letter, words), "gr")
end)

---An even lane's second word and the next lane's first change places: (two words, is odd).
ptx.trade_words = {
  text = scope {".reg .pred odd", ".reg .b32 t", "setp.ne.u32 odd, %2, 0",
    "selp.b32 t, %0, %1, odd", "shfl.sync.bfly.b32 t, t, 1, 31, -1",
    "selp.b32 %0, t, %0, odd", "selp.b32 %1, %1, t, odd"},
  results = "ww", inputs = "r", updates = true,
}

-- Products

local TYPE_NAMES = {f32 = "tf32", i8 = "s8", i32 = "s32"}

---@param x moonwarp.TileForm
---@param y moonwarp.TileForm
---@return string factors, string sum, string letter of a sum
local function types_of(x, y)
  local factors = format(".%s.%s", TYPE_NAMES[x.dtype] or x.dtype, TYPE_NAMES[y.dtype] or y.dtype)
  if x.dtype == "i8" or x.dtype == "u8" then return factors, ".s32", "r" end
  return factors, ".f32", "f"
end

---@type fun(count: integer, transposes: boolean): moonwarp.Instruction
ptx.load_matrices = memoize(function(count, transposes)
  return {
    text = format("ldmatrix.sync.aligned.m8n8.x%d%s.shared.b16 %s, [%%%d];", count,
      transposes and ".trans" or "", vector(0, count), count),
    results = rep("w", count), inputs = "s",
  }
end)

-- Puts the four 8-bit floats of an operand in two pairs of f16, exactly. An e5m2 is the high byte
-- of its f16. An e4m3 lies one bit lower and is then 256 times too small, and its NaN lacks a bit.
local function widen(lines, dtype, operand, low, high)
  for n, name in ipairs {low, high} do
    add(lines, "prmt.b32 %s, %%%d, 0, %s", name, operand, n == 1 and "0x1404" or "0x3424")
    if dtype == "e4m3" then
      add(lines, "shr.u32 t, %s, 1; and.b32 t, t, 0x3f803f80", name)
      add(lines, "and.b32 %s, %s, 0x80008000; or.b32 %s, %s, t", name, name, name, name)
      add(lines, "add.u32 t, t, 0x00800080; and.b32 t, t, 0x40004000; or.b32 %s, %s, t", name, name)
      add(lines, "mov.b32 t, 0x5c005c00; mul.rn.f16x2 %s, %s, t", name, name)
    end
  end
end

-- A product of 8-bit floats as two of f16. The inner axis is reordered, but alike in both factors.
local function mma_by_halves(x, y)
  local lines = {".reg .b32 t, x<4>, y<2>"}
  for half = 0, 1 do
    widen(lines, x.dtype, 4 + 2 * half, "x0", "x2")
    widen(lines, x.dtype, 5 + 2 * half, "x1", "x3")
    widen(lines, y.dtype, 8 + half, "y0", "y1")
    add(lines, "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 %s, %s, %s", vector(0, 4),
      "{x0, x1, x2, x3}, {y0, y1}", vector(0, 4))
  end
  return scope(lines)
end

---Adds to 16 x 8 sums, for 32 bytes of the inner axis: (4 sums, 4 words of x, 2 of y).
---@type fun(x: moonwarp.TileForm, y: moonwarp.TileForm): moonwarp.Instruction
ptx.mma = memoize(function(x, y)
  local factors, sum, letter = types_of(x, y)
  return {
    text = format("mma.sync.aligned.m16n8k%d.row.col%s%s%s %s, %s, %s, %s;", 32 // x.size,
      sum, factors, sum, vector(0, 4), vector(4, 4), vector(8, 2), vector(0, 4)),
    older_text = x.size == 1 and letter == "f" and mma_by_halves(x, y) or nil,
    results = rep(letter, 4), inputs = "wwwwww", updates = true, of = {x, y},
  }
end)

local SWIZZLE_CODES = {[128] = 1, [64] = 2, [32] = 3}

---Sets `name` to the descriptor of a tile's part that starts `bytes` past the operand `start`.
---@param name string
---@param tile moonwarp.TileFormat
---@param is_across boolean Whether its lines cross the inner axis, rather than run along it.
---@param bytes integer
---@return string
local function describe(name, tile, is_across, bytes)
  local leading, between_eights = is_across and tile.panel or 16, 8 * tile.width
  local low = bytes // 16 + (leading // 16 << 16)
  local high = between_eights // 16 | SWIZZLE_CODES[tile.width] << 30
  return format("add.u32 low, %s_start, %d; mov.b64 %s, {low, 0x%x}", name, low, name, high)
end

-- Two warpgroups that start together reach their products together, and then leave the tensor cores
-- idle while both work on the results. So they alternate at some products. Each waits at a barrier
-- of its own before one, and arrives at the other's once it has issued it. Both make the same
-- products in the same order, so each wait has its arrival; the very first is made at the start.
--
--   first    product  fold     product  ...
--   second            product  fold     product
local FIRST_GROUPS_BARRIER = 2
ptx.let_first_group_start = {text = format("bar.arrive %d, 256;", FIRST_GROUPS_BARRIER)}

---A warpgroup's whole product, which it waits for: ([its sums,] x's words or start, y's start
---[, its number, if it alternates]).
---It is one statement, so that the compiler can put nothing where the sums are in flight.
---@param layout moonwarp.TileLayout Of the sums.
---@param x moonwarp.TileForm
---@param left moonwarp.TileFormat? Nil if x is in registers.
---@param right moonwarp.TileFormat
---@param is_fresh boolean Whether the sums start as zeros, and are not given.
---@param alternates boolean
---@return moonwarp.Instruction
function ptx.wgmma(layout, x, left, right, is_fresh, alternates)
  local factors, sum, letter = types_of(x, right --[[@as any]])
  local sums, depth, slabs = 4 * layout.blocks, 32 // x.size, #layout.row_offsets // 2
  local steps = x.columns // depth
  local inputs = (left and "s" or rep("w", 4 * steps * slabs)) .. "s"
  local lines = {".reg .b32 x_start, y_start, low", ".reg .b64 x, y"}
  if left then add(lines, "bfe.u32 x_start, %%%d, 4, 14", layout.count) end
  add(lines, "bfe.u32 y_start, %%%d, 4, 14", layout.count + #inputs - 1)
  if alternates then
    add(lines, ".reg .b32 turn; add.u32 turn, %%%d, %d; bar.sync turn, 256", layout.count + #inputs,
      FIRST_GROUPS_BARRIER)
    inputs = inputs .. "r"
  end
  add(lines, "wgmma.fence.sync.aligned")
  local scales = letter == "r" and "" or ", 1, 1"
  if x.size == 2 and left then scales = scales .. (left.is_turned and ", 1" or ", 0") end
  if x.size == 2 then scales = scales .. (right.is_turned and ", 0" or ", 1") end
  for step = 0, steps - 1 do
    local top = layouts.corner(right, step * depth, 0)
    lines[#lines + 1] = describe("y", right, not right.is_turned, top)
    for slab = 0, slabs - 1 do
      if left then
        local corner = layouts.corner(left, layout.row_offsets[2 * slab + 1], step * depth)
        lines[#lines + 1] = describe("x", left, left.is_turned, corner)
      end
      local words = vector(layout.count + 4 * (slab * steps + step), 4)
      add(lines, "wgmma.mma_async.sync.aligned.m64n%dk%d%s%s %s, %s, y, %d%s", 8 * layout.blocks,
        depth, sum, factors, vector(slab * sums, sums), left and "x" or words,
        is_fresh and step == 0 and 0 or 1, scales)
    end
  end
  add(lines, "wgmma.commit_group.sync.aligned")
  if alternates then add(lines, "xor.b32 turn, turn, 1; bar.arrive turn, 256") end
  add(lines, "wgmma.wait_group.sync.aligned 0")
  local results = rep(letter, layout.count)
  return {text = scope(lines), results = results, inputs = inputs, updates = not is_fresh}
end

return ptx
