-- The line that the demo scripts print once they have checked their results.
local mw = require "moonwarp"

---Times a launch and prints its throughput. Where there is no GPU, the kernel also goes through
---NVRTC, which shows that the GPU's code builds.
---@param title string
---@param amount number the work in one launch, in `unit` times a second
---@param unit string
---@param kernel moonwarp.Kernel
---@param config moonwarp.ConfigLike
---@param ... any the kernel's arguments
return function(title, amount, unit, kernel, config, ...)
  local device, seconds = mw.device(), kernel:time(config, ...).median
  print(("%s: correct on %s (%s), %.3f ms with warm caches, %.1f %s"):format(
    title, device.name, device.model, seconds * 1e3, amount / seconds, unit))
  if device.kind == "cuda" then return end
  local _, absent = mw.devices()
  if absent.sim then -- it needs nothing but NVRTC
    print("  not compiled for a GPU: " .. absent.sim)
  else
    print(("  NVRTC also compiled it to an sm_90 cubin of %d bytes, not run here"):format(
      #kernel:cubin("sm_90", config, ...)))
  end
end
