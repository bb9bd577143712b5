-- Whole tile programs, on every device.
describe("a kernel with tiles", function()
  require "tiles.everywhere"("tiles.results", {80})
end)
