-- Whether the cpu device's threads see each other's writes. A processor with a strong memory order
-- hides most faults of that kind. ThreadSanitizer does not, since it follows the orders that the
-- code asks for, so `make test-threads` runs this with the kernels under it too.
local support = require "support"

local has_tsan = (support.sanitizer or ""):find("libtsan") ~= nil

local function run(argument)
  local env = {MOONWARP_THREADS = "4", MOONWARP_BLAS = "off", TSAN_OPTIONS = "halt_on_error=1"}
  if has_tsan then env.MOONWARP_CFLAGS = "-fsanitize=thread" end
  return support.run({"--device=cpu", "tests/cpu/order.lua", argument}, {env = env})
end

describe("the cpu device's threads", function()
  it("pass data by flags, locks, counters, sync_grid and the pool", function()
    support.succeeds(run())
  end)

  if has_tsan then
    it("are caught when a kernel races", function()
      support.contains(run("racy").stderr, "ThreadSanitizer: data race")
    end)
  end
end)
