-- For --check: whether the GPU that `sim` stands for would take a launch. The runtime has held it
-- to the fixed limits already. The rest depend on the machine code, which `sim` does not need.
---@type moonwarp.Failures
local failure = require "moonwarp.failure"

local fit = {}

---What src/bind/findings.c says of a launch.
---@class moonwarp.cli.Launch
---@field variant integer tells one piece of code from another
---@field arch string the GPU's
---@field blocks integer
---@field threads integer in a block
---@field cluster integer the blocks in one
---@field static_shared integer
---@field dynamic_shared integer
---@field most_each integer the blocks to a multiprocessor, if registers were no limit
---@field cooperative boolean
---@field needs_assembling boolean it may use tensor cores, of which the assembler may warn
---@field recorded boolean whether it goes into a plan

local THREADS_THAT_ALWAYS_FIT = 256 -- with 255 registers each
local MOST_STATIC_SHARED = 48 << 10

-- Each with its multiprocessors, in the groups that a cluster cannot span. Those vary from card to
-- card, and the GPUs without clusters need none.
local GPUS = {
  sm_75 = {name = "a T4", groups = {40}},
  sm_80 = {name = "an A100", groups = {108}},
  sm_90 = {name = "an H100", groups = {18, 18, 16, 16, 16, 16, 16, 16}},
}

local infos = setmetatable({}, {__mode = "k"})

-- kernel:info, or why the kernel cannot be built. It compiles, so each answer is kept.
local function info_for(launch, kernel, ...)
  local key = ("%d %d %d"):format(launch.variant, launch.threads, launch.dynamic_shared)
  infos[kernel] = infos[kernel] or {}
  if not infos[kernel][key] then
    local ok, info = pcall(kernel.info, kernel, ...)
    if not ok and not failure.is(info, "compile") then error(info, 0) end
    infos[kernel][key] = info
  end
  return infos[kernel][key]
end

local function resident_blocks(gpu, each, cluster)
  local blocks = 0
  for _, group in ipairs(gpu.groups) do blocks = blocks + group * each // cluster * cluster end
  return blocks
end

---@param launch moonwarp.cli.Launch
---@param kernel moonwarp.Kernel
---@param ... any the launch's config and arguments
---@return string? why it would be refused
function fit.judge(launch, kernel, ...)
  local may_misfit = launch.cooperative or launch.threads > THREADS_THAT_ALWAYS_FIT
    or launch.static_shared > MOST_STATIC_SHARED or launch.needs_assembling
  -- The launch itself is refused if it is past a limit that holds for any code.
  if not may_misfit or launch.most_each == 0 then return nil end
  local gpu, info = GPUS[launch.arch], info_for(launch, kernel, ...)
  if type(info) == "string" then
    return ("kernel '%s' does not build for %s: %s"):format(kernel.name, gpu.name, info)
  end
  if info.registers and launch.threads > info.max_threads then
    return ("kernel '%s' has a block of %d threads, but its %d registers allow %d on %s; " ..
      "use fewer threads, or cap its registers"):format(
      kernel.name, launch.threads, info.registers, info.max_threads, gpu.name)
  end
  local each = info.blocks_per_multiprocessor or launch.most_each
  local most = resident_blocks(gpu, each, launch.cluster)
  if not launch.cooperative or launch.blocks <= most then return nil end
  return ("the cooperative grid (as for sync_grid) of kernel '%s' has %d blocks, over the limit " ..
    "of %d that %s can run at once%s; use fewer, and loop in the kernel"):format(
    kernel.name, launch.blocks, most, gpu.name, launch.cluster > 1 and " in whole clusters" or "")
end

return fit
