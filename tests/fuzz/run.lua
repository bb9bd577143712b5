-- The random-program test, at length. Prints each failure, reduced, and exits 1 if there is any.
--   moonwarp tests/fuzz/run.lua FIRST_SEED PROGRAMS [elements] DEVICE...
package.path = "tests/?.lua;" .. package.path
local generator = require "support.generator"
local reduce = require "fuzz.reduce"

-- A program alone in its kernel meets optimisations that a large batch never does.
local BATCH_SIZES, ELEMENT_BATCH_SIZES = {1, 40, 40, 40, 3, 40, 40, 6, 40}, {1, 12, 12, 4}
local MOST_FAILURES = 5

local first, count, devices = generator.command_line "[elements] DEVICE..."
local of_elements = devices[1] == "elements" and table.remove(devices, 1)
local Batch = require(of_elements and "fuzz.elements" or "fuzz.batch")
local sizes = of_elements and ELEMENT_BATCH_SIZES or BATCH_SIZES

local done, batches, stopped, failed = 0, 0, 0, 0
while done < count and failed < MOST_FAILURES do
  local size = math.min(sizes[batches % #sizes + 1], count - done)
  local batch = Batch.new(first + done, size)
  local failures, stops = batch:check(devices)
  if failures[1] then
    local small, failure = reduce(batch, failures[1])
    print(("FAILED on %s, in the %d programs from seed %d, %s: program %d: %s: %s\n%s"):format(
      failure.device, size, batch.first, batch.config.block, failure.which, failure.kind,
      failure.detail, small:source()))
    failed = failed + 1
  end
  done, batches, stopped = done + size, batches + 1, stopped + stops
  if done % 1000 < size and done < count then print(done .. " programs") end
end
local fate = of_elements and "are refused" or ("of their %d runs fault"):format(2 * done)
print(("%d programs in %d kernels on %s; %d %s; %d kernels failed"):format(
  done, batches, table.concat(devices, ", "), stopped, fate, failed))
os.exit(failed == 0, true)
