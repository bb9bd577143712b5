-- K.map: one kernel for a whole element-wise expression, so its data crosses memory once.
local mw = require "moonwarp"
local host = require "moonwarp.kernels.host"
local Tiling = require "moonwarp.kernels.tiling"
local unsigned = require "moonwarp.kernels.unsigned"

local SCALARS = {number = true, boolean = true, param = true}

-- A GPU needs many bytes in flight, so a thread takes eight elements or more. On a processor it
-- takes one, and the compiler makes vectors across threads.
local function tiling_for(on_processor, width)
  if on_processor then return Tiling.new {threads = 1024, rounds = 1} end
  return Tiling.new {threads = 128, width = width, rounds = host.pieces(8, width)}
end

-- A kernel cannot take `...`, so this writes one that passes its inputs to `body` as a list.
local function gathering(count, body)
  local names = {"out"}
  for i = 1, count do names[i + 1] = "input" .. i end
  local source = ("local body = ... return function(%s) body(out, {%s}) end"):format(
    table.concat(names, ", "), table.concat(names, ", ", 2))
  return assert(load(source, "@moonwarp/kernels/map.lua", "t"))(body)
end

-- A list with `pick(input, at)` in the place of each input that is not a scalar.
local function picked(inputs, pick, at)
  local list = {}
  for a = mw.unroll(1), #inputs do
    local input = inputs[a]
    if type(input) == "number" or type(input) == "boolean" then
      list[a] = input
    else
      list[a] = pick(input, at)
    end
  end
  return list
end

local function element(input, i) return input[i] end

local kernel_for = host.memoize(function(fn, count, on_processor, width)
  local tiling = tiling_for(on_processor, width)

  local function apply(inputs, i) return (fn(table.unpack(picked(inputs, element, i)))) end

  local function map_whole(out, inputs, tile)
    local view = tiling:view(out, tile)
    local views = picked(inputs, function(input) return tiling:view(input, tile) end)
    local function load_round(from, round) return tiling:load(from, round) end
    -- Every load comes before the first store, since `out` may be an input too.
    local loaded = {}
    for round = mw.unroll(0), tiling.rounds - 1 do
      loaded[round] = picked(views, load_round, round)
    end
    for round = mw.unroll(0), tiling.rounds - 1 do
      local results = {}
      for e = mw.unroll(1), tiling.width do results[e] = apply(loaded[round], e) end
      tiling:store(view, round, results)
    end
  end

  return mw.kernel(gathering(count, function(out, inputs)
    local tile = mw.block_idx_x()
    if tiling.slots > 1 and tiling:is_whole(out, tile) then return map_whole(out, inputs, tile) end
    for slot = 0, tiling.slots - 1 do
      local i = tile * tiling.size + slot * tiling.threads + tiling:thread()
      if i < #out then out[i] = apply(inputs, i) end
    end
  end), {name = "K.map"}), tiling
end)

local USAGE = "write K.map(fn, out, ...), with an input after `out` for each parameter of fn"

---How many parameters it has, if it is a Lua function without `...`.
---@param fn any
---@return integer?
local function arity(fn)
  local facts = type(fn) == "function" and debug.getinfo(fn, "u")
  return facts and not facts.isvararg and facts.nparams or nil
end

-- Refuses an input that `fn` would drop. It may do without some, so for too few this only returns
-- what to say if the kernel is refused.
local function check_count(fn, count)
  local takes = arity(fn)
  if takes and count > takes then
    host.fail("bad argument #%d to 'map' (its function has %d parameter%s; %s)", takes + 3, takes,
      takes == 1 and "" or "s", USAGE)
  end
  if count >= (takes or 1) then return nil end
  return "'map' has too few inputs for its function, so `out` may be missing; " .. USAGE
end

---@param fn function
---@param out moonwarp.Buffer
---@param ... moonwarp.Buffer|moonwarp.Param|number|boolean
---@return moonwarp.Buffer out
return function(fn, out, ...)
  fn = host.callable("map", fn)
  local to, inputs = host.elements("map", 2, out), host.pack(...)
  local size = host.types[to.dtype].size
  local width = 16 // size
  for i = 1, inputs.n do
    local input = inputs[i]
    if not SCALARS[host.kind(input)] then
      if type(input) == "table" then host.refuse_extra("K.map(fn, out, ...)", i + 1, input) end
      if host.kind(input) ~= "buffer" then host.refuse("map", i + 2, "buffer or number", input) end
      local from = host.elements("map", i + 2, input)
      if table.concat(input.shape, " ") ~= table.concat(out.shape, " ") then
        host.fail("cannot map %s into %s: their shapes differ", host.spell(input), host.spell(out))
      end
      local alike = host.types[from.dtype].size == size
      if host.overlap(from, to) and not (alike and from.address == to.address) then
        host.fail("cannot map %s into %s: they overlap, but are not the same elements",
          host.spell(input), host.spell(out))
      end
      inputs[i], width = from, alike and width or 1
    end
  end
  local suspicion = check_count(fn, inputs.n)
  if #to == 0 then return out end
  fn = unsigned.for_map(fn, inputs, to.dtype)
  local kernel, tiling = kernel_for(fn, inputs.n, host.on_processor(), width)
  host.launch_for_script(suspicion, kernel, tiling:cover(#to), to,
    table.unpack(inputs, 1, inputs.n))
  return out
end
