-- The random-program test, at length. Prints each failure, reduced, and exits 1 if there is any.
--   moonwarp tests/fuzz/run.lua FIRST_SEED PROGRAMS DEVICE...
package.path = "tests/?.lua;" .. package.path
local Batch = require "fuzz.batch"
local generator = require "support.generator"
local reduce = require "fuzz.reduce"

-- A program alone in its kernel meets optimisations that a large batch never does.
local BATCH_SIZES = {1, 40, 40, 40, 3, 40, 40, 6, 40}
local MOST_FAILURES = 5

local first, count, devices = generator.command_line "DEVICE..."

local done, batches, faulting, failed = 0, 0, 0, 0
while done < count and failed < MOST_FAILURES do
  local size = math.min(BATCH_SIZES[batches % #BATCH_SIZES + 1], count - done)
  local batch = Batch.new(first + done, size)
  local failures, faults = batch:check(devices)
  if failures[1] then
    local small, failure = reduce(batch, failures[1])
    print(("FAILED on %s, in the %d programs from seed %d, %s: program %d: %s: %s\n%s"):format(
      failure.device, size, batch.first, batch.config.block, failure.which, failure.kind,
      failure.detail, small:source()))
    failed = failed + 1
  end
  done, batches, faulting = done + size, batches + 1, faulting + faults
  if done % 1000 < size and done < count then print(done .. " programs") end
end
print(("%d programs in %d kernels on %s; %d of their %d runs fault; %d kernels failed"):format(
  done, batches, table.concat(devices, ", "), faulting, 2 * done, failed))
os.exit(failed == 0, true)
