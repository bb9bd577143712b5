-- Faults in tile kernels, on every device.
describe("a kernel with tiles raises a fault", function()
  require "tiles.everywhere"("tiles.faults", {80})
end)
