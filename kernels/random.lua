-- Random numbers from Philox4x32-10, by Salmon, Moraes, Dror and Shaw. It scrambles a counter with
-- a key, so any thread can go straight to any place in a sequence, and has no state to store.
local mw = require "moonwarp"
local host = require "moonwarp.kernels.host"
local Tiling = require "moonwarp.kernels.tiling"

local random, WORD = {}, 0xffffffff

-- Kernels call what follows, as far as `normal`. Its lines and messages are in the keys of users'
-- tuning results, and must stay. It cannot take `...`, so it refuses a parameter `extra`.
local EXTRA_TO_PHILOX = "too many arguments to 'philox'; write K.philox(c0, c1, c2, c3, k0, k1)"
local EXTRA_TO_GENERATOR = "too many arguments to 'generator'; write K.generator(seed [, stream])"
local EXTRA_TO_BITS = "too many arguments to 'bits'; write g:bits()"
local EXTRA_TO_UNIFORM = "'uniform' takes no range or options; write g:uniform([type]), and scale"
local EXTRA_TO_NORMAL = "'normal' takes no mean or options; write g:normal([type]), and scale"

---Four 32-bit words from a counter of four and a key of two.
---@return integer, integer, integer, integer
local function philox(c0, c1, c2, c3, k0, k1, extra)
  for round = mw.unroll(0), 9 do
    local left, right = 0xd2511f53 * (c0 & WORD), 0xcd9e8d57 * (c2 & WORD)
    c0, c1 = (right >> 32 ~ c1 ~ k0 + round * 0x9e3779b9) & WORD, right & WORD
    c2, c3 = (left >> 32 ~ c3 ~ k1 + round * 0xbb67ae85) & WORD, left & WORD
  end
  if extra ~= nil then error(EXTRA_TO_PHILOX, 2) end
  return c0, c1, c2, c3
end
random.philox = philox

local function words_at(seed, stream, place)
  return philox(place, place >> 32, stream, stream >> 32, seed, seed >> 32)
end

-- A float takes as many bits as it can hold exactly, so that none rounds up to 1.
local PRECISION = host.precisions

local function fraction(word, bits) return mw.f32(word >> 32 - bits) * (1 / (1 << bits)) end

local function double(low, high) return mw.f64((high << 32 | low) >> 11) * 0x1p-53 end

local WRONG_TYPE = 'a random float\'s type must be "f32" or "f64"'

-- As `assert`, but at the script's line.
local function need(condition, message)
  if not condition then error(message, 3) end
end

---@class moonwarp.kernels.Generator
---@field package seed integer
---@field package stream integer
---@field package drawn integer
---@field package [integer] integer the words that the last counter has yet to give
local Generator = {}
Generator.__index = Generator

---@param stream? integer
---@return moonwarp.kernels.Generator
function random.generator(seed, stream, extra)
  need(extra == nil, EXTRA_TO_GENERATOR)
  need(math.type(seed) == "integer", "a generator's seed must be an integer")
  need(math.type(stream or 0) == "integer", "a generator's stream must be an integer")
  return setmetatable({0, 0, 0, 0, seed = seed, stream = stream or 0, drawn = 0}, Generator)
end

function Generator:bits(extra)
  need(extra == nil, EXTRA_TO_BITS)
  if self.drawn % 4 == 0 then
    self[1], self[2], self[3], self[4] = words_at(self.seed, self.stream, self.drawn >> 2)
  else
    self[1], self[2], self[3] = self[2], self[3], self[4]
  end
  self.drawn = self.drawn + 1
  return self[1]
end

---@param dtype? "f32"|"f64"
function Generator:uniform(dtype, extra)
  need(extra == nil, EXTRA_TO_UNIFORM)
  need(dtype == nil or dtype == "f32" or dtype == "f64", WRONG_TYPE)
  local word = self:bits()
  return dtype == "f64" and double(word, self:bits()) or fraction(word, PRECISION.f32)
end

---By the Box-Muller transform.
---@param dtype? "f32"|"f64"
function Generator:normal(dtype, extra)
  need(extra == nil, EXTRA_TO_NORMAL)
  need(dtype == nil or dtype == "f32" or dtype == "f64", WRONG_TYPE)
  local radius = mw.sqrt(-2 * mw.log(1 - self:uniform(dtype)))
  return radius * mw.cos(2 * math.pi * self:uniform(dtype))
end

-- Required here, so that the lines above keep their numbers.
local Options = require "moonwarp.kernels.options"

-- A thread makes 16 bytes, from one counter or several.
local kernel_for = host.memoize(function(dtype)
  local size, precision = host.types[dtype].size, PRECISION[dtype]
  local tiling = Tiling.new {threads = 256, width = 16 // size, rounds = 1}
  local counters = host.pieces(4, size)

  return mw.kernel(function(out, seed)
    local values = {}
    for counter = mw.unroll(0), counters - 1 do
      local words = {words_at(seed, 0, mw.global_x() * counters + counter)}
      for i = mw.unroll(0), tiling.width // counters - 1 do
        if dtype == "f64" then
          values[i] = double(words[2 * i + 1], words[2 * i + 2])
        elseif size == 8 then
          values[i] = words[2 * i + 2] << 32 | words[2 * i + 1]
        elseif dtype == "bool" then
          values[4 * counter + i] = words[i + 1] & 1 == 1
        else
          values[4 * counter + i] = precision and fraction(words[i + 1], precision) or words[i + 1]
        end
      end
    end
    tiling:write(out, mw.block_idx_x(), function(slot) return values[slot] end)
  end, {name = "K.random"}), tiling
end)

local USAGE = "K.random(type, seed, d0, ... [, options])"

-- The shape and the options, from the arguments after the seed.
local function read_shape(...)
  local lengths = host.pack(...)
  local is_shape = lengths.n == 1 and host.is_list(lengths[1])
  local options = is_shape and {} or Options.pop("random", lengths, 2, "out")
  if host.is_list(lengths[1]) then
    host.refuse_extra(USAGE, 3, table.unpack(lengths, 2, lengths.n))
    return lengths[1], options
  end
  for i = 1, lengths.n do
    if type(lengths[i]) ~= "number" then
      host.fail("bad argument #%d to 'random' (length expected, got %s; write %s)", i + 2,
        host.kind(lengths[i]), USAGE)
    end
  end
  if lengths.n == 0 and host.kind(options.out) == "buffer" then return options.out.shape, options end
  return lengths, options
end

---@param dtype moonwarp.Type
---@param seed integer|moonwarp.Param
---@param ... integer|integer[]|{out?: moonwarp.Buffer}
---@return moonwarp.Buffer
function random.random(dtype, seed, ...)
  if not host.types[dtype] then host.refuse("random", 1, 'type such as "f32"', dtype) end
  if type(seed) == "number" then seed = math.tointeger(seed) or seed end
  local value = host.kind(seed) == "param" and (seed --[[@as moonwarp.Param]]):get() or seed
  if math.type(value) ~= "integer" then host.refuse("random", 2, "integer seed", value) end
  local shape, options = read_shape(...)
  local out, close = Options.dense_output("random", options.out, dtype, shape)
  local elements = host.elements("random", 1, out):reinterpret(host.types[dtype].part)
  if #elements > 0 then
    local kernel, tiling = kernel_for(elements.dtype)
    kernel:launch(tiling:cover(#elements), elements, seed)
  end
  return close()
end

return random
