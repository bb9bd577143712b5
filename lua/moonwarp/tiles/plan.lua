-- What one compilation learns of a kernel's tiles, and what it then decides: the block, the stages
-- of its pipelines, and the places in shared memory. This all runs in the host.
--
-- A *ring* is the stages of a pipeline. Pipelines that have the same tiles, and are inside the same
-- ones, are never under way together, and so share one. *Scratch* is what a single operation uses.
--
--   with a producer     barriers | ring | ring | ... | scratch        it may be filling any ring
--   without             ring | a ring inside that | scratch           of those that are under way
local forms = require "moonwarp.tiles.forms"
local layouts = require "moonwarp.tiles.layouts"

local plans = {}

---@class moonwarp.TileTarget
---@field backend "gpu"|"cpu"|"plain"
---@field capability integer
---@field may_be_newer boolean
---@field max_shared integer For a block, or 0 for what GPUs of that capability have.
---@field taken_shared integer By the kernel's own arrays.
---@field block integer The config's, or 0.
---@field sees_threads boolean Whether the script could tell how many threads there are.
---@field allows_producer boolean
---@field most_stages integer Or 0.

---@class moonwarp.TileRing
---@field number integer From 1.
---@field forms moonwarp.TileForm[] Of its windows.
---@field starts integer[] Where each of those is in a stage.
---@field stage_bytes integer
---@field wanted integer? Stages.
---@field outer moonwarp.TileRing?
---@field has_inner boolean?
---@field follows_loop boolean? Its windows depend on what an earlier turn leaves in a variable.
---@field stages integer This and the rest are settled for a GPU.
---@field start integer
---@field barriers integer Where its mbarriers are: a full one for each stage, then the empty ones.

---@class moonwarp.TilePlan
---@field backend string
---@field names table<moonwarp.TileForm, string> For the compiler.
---@field target moonwarp.TileTarget This and what follows `turns` are set once it is settled.
---@field registers integer The most that one tile takes, as forms.registers counts.
---@field product_rows integer The most in a product for tensor cores.
---@field has_fold boolean?
---@field tile_count integer?
---@field rings table<string|integer, moonwarp.TileRing> By number, and by key.
---@field turns {ring: moonwarp.TileRing, outer: integer}[]
---@field threads integer
---@field producers integer
---@field has_wgmma boolean
---@field alternates boolean Whether two warpgroups take turns at products that start from zero.
---@field specific_arch integer
---@field limit integer The shared bytes that tiles may have.
---@field bytes integer Those that they do.
---@field rings_end integer

local MAX_STAGES, STAGES_WITH_PRODUCER, STAGES_WITHOUT = 8, 4, 3
local KIB_BY_CAPABILITY = {[75] = 64, [80] = 163, [87] = 163, [90] = 227, [100] = 227, [103] = 227}
local USUAL_KIB = 99
local MOST_VALUES = 256 -- in a thread, which is also the most fields in a table

---@return moonwarp.TilePlan
function plans.new()
  return {backend = "abstract", names = forms.names, registers = 0, product_rows = 0, rings = {},
    turns = {}} --[[@as any]]
end

---@param plan moonwarp.TilePlan? Nil in plain Lua.
---@return moonwarp.TileBackend
function plans.backend(plan)
  return (require("moonwarp.tiles." .. (plan and plan.backend or "plain")))
end

---@param plan moonwarp.TilePlan
---@param form moonwarp.TileForm
---@param use "held"|"product"|"fold"
function plans.note(plan, form, use)
  plan.registers = math.max(plan.registers, forms.registers(form))
  if use == "product" then plan.product_rows = math.max(plan.product_rows, form.rows) end
  plan.has_fold = plan.has_fold or use == "fold"
end

---@param plan moonwarp.TilePlan
---@return integer
function plans.count_tile(plan)
  plan.tile_count = (plan.tile_count or 0) + 1
  return plan.tile_count
end

---@param plan moonwarp.TilePlan
---@param turn integer
---@return moonwarp.TileRing?
local function ring_of(plan, turn) return plan.turns[turn] and plan.turns[turn].ring end

---The ring of a pipeline that starts in that turn, and has windows of these forms.
---@param plan moonwarp.TilePlan
---@param turn integer
---@param stages any
---@param ... moonwarp.TileForm
---@return moonwarp.TileRing
function plans.ring(plan, turn, stages, ...)
  if stages ~= nil and (math.type(stages) ~= "integer" or stages < 1 or stages > MAX_STAGES) then
    forms.refuse("stages must be an integer from 1 to %d, not %s", MAX_STAGES, tostring(stages))
  end
  local outer = ring_of(plan, turn)
  local ring = {forms = {...}, starts = {}, stage_bytes = 0, wanted = stages, outer = outer}
  local key = string.format("%d %s", outer and outer.number or 0, stages)
  for n, form in ipairs(ring.forms) do
    key = string.format("%s %s", key, form)
    ring.starts[n] = ring.stage_bytes
    ring.stage_bytes = ring.stage_bytes + layouts.format(form, false).bytes
  end
  if plan.rings[key] then return plan.rings[key] end
  if ring.stage_bytes * (stages or 1) > forms.MAX_SHARED then
    forms.refuse("the pipeline's tiles cannot fit: %d stage%s of %d bytes, and the limit for "
      .. "shared memory is %d; use smaller tiles or fewer stages", stages or 1,
      (stages or 1) == 1 and "" or "s", ring.stage_bytes, forms.MAX_SHARED)
  end
  if outer then outer.has_inner = true end
  ring.number = #plan.rings + 1
  plan.rings[key], plan.rings[ring.number] = ring, ring
  return ring
end

---Names a turn of a pipeline. Each translation of a loop's body is given another, so a tile that
---has come from an earlier one is known by it.
---@param plan moonwarp.TilePlan
---@param ring moonwarp.TileRing
---@param outer integer
---@return integer
function plans.new_turn(plan, ring, outer)
  plan.turns[#plan.turns + 1] = {ring = ring, outer = outer}
  return #plan.turns
end

---@param plan moonwarp.TilePlan
---@param turn integer The innermost that is under way.
---@param wanted integer?
function plans.check_turn(plan, turn, wanted)
  while turn ~= 0 and turn ~= wanted do turn = plan.turns[turn].outer end
  if turn ~= 0 then return end
  forms.refuse("a tile from mw.pipeline lasts only for its turn; to keep it, keep its :load()")
end

---A script that can tell gets the same number on every device.
---@param plan moonwarp.TilePlan
---@param target moonwarp.TileTarget
---@return integer
local function choose_threads(plan, target)
  if target.block > 0 and (target.sees_threads or target.backend == "gpu") then
    return target.block
  end
  if not target.sees_threads and target.backend ~= "gpu" then return 1 end
  -- With mma.sync, a warp that has more rows needs fewer loads for each product.
  local wants_tall_warps = not target.sees_threads and not plan.has_wgmma
    and plan.product_rows > 0 and not plan.has_fold and plan.registers <= 64
  local is_large = plan.registers > 32 or plan.product_rows >= 128
  return is_large and not wants_tall_warps and 256 or 128
end

local function align(bytes) return (bytes + 1023) // 1024 * 1024 end

---@param plan moonwarp.TilePlan
---@param most integer Stages.
local function place_rings(plan, most)
  local has_producer, top = plan.producers > 0, 0
  local usual = has_producer and STAGES_WITH_PRODUCER or STAGES_WITHOUT
  for _, ring in ipairs(plan.rings) do
    ring.stages = math.min(most, ring.wanted or usual)
    ring.barriers, top = top, top + (has_producer and 16 * ring.stages or 0)
  end
  plan.rings_end = align(top)
  for _, ring in ipairs(plan.rings) do
    local outer = ring.outer
    ring.start = has_producer and plan.rings_end
      or outer and outer.start + outer.stages * outer.stage_bytes or 0
    plan.rings_end = math.max(plan.rings_end, ring.start + ring.stages * ring.stage_bytes)
  end
end

---@param plan moonwarp.TilePlan
---@param target moonwarp.TileTarget
local function settle_gpu(plan, target)
  local kib = KIB_BY_CAPABILITY[target.capability] or USUAL_KIB
  -- The block's reductions may take a little, which alignment then rounds up.
  plan.limit = (target.max_shared > 0 and target.max_shared or 1024 * kib)
    - align(target.taken_shared + (target.sees_threads and 256 or 0))
  local has_windows = false
  for _, ring in ipairs(plan.rings) do has_windows = has_windows or ring.stage_bytes > 0 end
  local most = target.most_stages > 0 and target.most_stages or MAX_STAGES
  if target.capability < 80 then most = 1 end -- its copies are not asynchronous
  -- Registers are handed over between whole warpgroups, and only two of them need that.
  plan.producers = plan.has_wgmma and target.allows_producer and has_windows
    and ({[128] = 32, [256] = 128})[plan.threads] or 0
  plan.alternates = plan.producers > 0 and plan.threads == 256 and plan.product_rows > 0
    and plan.has_fold == true
  for stages = most, 1, -1 do
    place_rings(plan, stages)
    if plan.rings_end <= plan.limit then break end
  end
  plan.specific_arch = plan.has_wgmma and 90 or 0
end

---@param plan moonwarp.TilePlan
---@param target moonwarp.TileTarget
---@return integer threads
function plans.settle(plan, target)
  plan.target, plan.backend, plan.bytes = target, target.backend, 0
  plan.has_wgmma = target.backend == "gpu" and target.capability == 90 and not target.may_be_newer
  plan.threads = choose_threads(plan, target)
  if target.backend == "gpu" then settle_gpu(plan, target) end
  return plan.threads
end

---@param plan moonwarp.TilePlan
---@param form moonwarp.TileForm
---@return moonwarp.TileLayout
function plans.layout(plan, form)
  local layout = layouts.of(form.rows, form.columns, plan.threads)
  if layout.count > MOST_VALUES then
    forms.refuse("a tile of %d x %d cannot fit a block of %d threads; give the launch a larger "
      .. "block, or none", form.rows, form.columns, plan.threads)
  end
  return layout
end

---Where the scratch of an operation in that turn starts.
---@param plan moonwarp.TilePlan
---@param turn integer
---@return integer
function plans.scratch(plan, turn)
  local ring = ring_of(plan, turn)
  if plan.producers > 0 then return plan.rings_end end
  return ring and ring.start + ring.stages * ring.stage_bytes or 0
end

---Whether copies may still be on their way to that scratch, from a loop that was left early.
---@param plan moonwarp.TilePlan
---@param turn integer
---@return boolean?
function plans.may_be_filling(plan, turn)
  local ring = ring_of(plan, turn)
  if plan.producers > 0 or plan.target.capability < 80 then return false end
  return not ring and #plan.rings > 0 or ring and ring.has_inner
end

---Takes shared memory as far as `top`. If there is not so much, gives the stages to try again with,
---or 0 to try without a producer.
---@param plan moonwarp.TilePlan
---@param top integer
---@return integer?
function plans.reserve(plan, top)
  plan.bytes = math.max(plan.bytes, top)
  if top <= plan.limit then return nil end
  local most = 1
  for _, ring in ipairs(plan.rings) do most = math.max(most, ring.stages) end
  if most > 1 or plan.producers > 0 then return most - 1 end
  forms.refuse("the tiles cannot fit: here they need %d bytes of shared memory, and sm_%d leaves "
    .. "them %d; use smaller tiles", top, plan.target.capability, plan.limit)
end

return plans
