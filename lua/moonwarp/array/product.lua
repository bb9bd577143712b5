-- The method matmul, which is K.matmul on its buffer's device.
local host = require "moonwarp.kernels.host"
local matmul = require "moonwarp.kernels.matmul"

local M = {}

---@param a moonwarp.Buffer
---@param b moonwarp.Buffer
---@param options? moonwarp.kernels.MatmulOptions
---@return any
function M.matmul(a, b, options)
  host.buffer("matmul", 0, a)
  host.beside("matmul", 1, b, a.device)
  local _ <close> = host.using(a.device)
  return matmul.run(a, b, 2, options)
end

return M
