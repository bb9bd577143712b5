-- Kernels as people in several fields write them, never tuned for the compiler, in order and by
-- name. They are described as in bench.kernels, and may have mw.kernel's option `float`. Each
-- field has its kernels in fields/FIELD.lua, and their rivals in OpenMP C in fields/FIELD.c.
local fields = {}

local NAMES = {"graphs", "sparse", "images", "lookup", "dynamic", "particles", "layers"}

for _, field in ipairs(NAMES) do
  for _, kernel in ipairs(require("bench.fields." .. field)) do
    kernel.field, kernel.tolerance = field, kernel.tolerance or 0
    kernel.extra = kernel.extra or function(n) return n end
    fields[#fields + 1], fields[kernel.name] = kernel, kernel
  end
end

return fields
