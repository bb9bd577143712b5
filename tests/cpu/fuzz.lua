-- Usage, from the root: moonwarp tests/cpu/fuzz.lua [COUNT [FIRST_SEED]]
package.path = "tests/?.lua;" .. package.path
local programs = require "cpu.programs"

local count, first = tonumber(arg[1] or 1000), tonumber(arg[2] or 1)
local forms = {lockstep = 0, threads = 0}
for seed = first, first + count - 1 do
  local form = programs.check(seed)
  forms[form] = forms[form] + 1
end
print(("%d kernels agreed: %d in lockstep, %d in turn"):format(
  count, forms.lockstep, forms.threads))
