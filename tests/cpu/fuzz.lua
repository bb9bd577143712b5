-- Usage, from the root: moonwarp tests/cpu/fuzz.lua FIRST_SEED PROGRAMS
package.path = "tests/?.lua;" .. package.path
local accesses = require "cpu.accesses"
local generator = require "support.generator"
local programs = require "cpu.programs"

local first, count = generator.command_line()
local forms = {lockstep = 0, threads = 0}
for seed = first, first + count - 1 do
  local form = programs.check(seed)
  forms[form] = forms[form] + 1
  accesses.check(seed)
end
print(("%d kernels agreed: %d in lockstep, %d in turn; and as many of accesses"):format(
  count, forms.lockstep, forms.threads))
