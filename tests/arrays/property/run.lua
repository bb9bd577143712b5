-- The property test of arrays, at length. Prints each failure, and exits 1 if there is any.
--   moonwarp tests/arrays/property/run.lua FIRST_SEED PROGRAMS BUILD DEVICE...
package.path = "tests/?.lua;" .. package.path
local mw = require "moonwarp"
local generator = require "support.generator"
local harness = require "arrays.property.harness"
local shell = require "support.shell"

local MOST_FAILURES = 5

local first, count, words = generator.command_line "BUILD DEVICE..."
local build, devices = words[1], {table.unpack(words, 2)}
local python = assert(shell.python_with_numpy(), "NumPy is not installed")

local done, failed = 0, 0
for program in harness.programs(python, first, count, 1) do
  for _, device in ipairs(devices) do
    mw.use(device)
    local failure = harness.run(program, build)
    if failure then
      print("FAILED: " .. failure .. "\n")
      failed = failed + 1
      break
    end
  end
  done = done + 1
  if failed == MOST_FAILURES then break end
  if done % 100 == 0 and done < count then print(done .. " programs") end
end
print(("%d programs from seed %d on %s; %d failed"):format(done, first, table.concat(devices, ", "),
  failed))
os.exit(failed == 0, true)
