-- The demo and picture scripts, at sizes that leave ragged edges.
local support = require "support"
local read_png = require "files.png"

local function run(device, name, ...)
  return support.succeeds(support.run {"--device", device, "scripts/" .. name .. ".lua", ...})
end

describe("the demo's", function()
  support.each_device({"cpu", "cuda"}, function(device)
    for name, argument in pairs {saxpy = 5000, matmul = 37, histogram = "docs/reference.md"} do
      it(name .. " checks itself and names the device", function()
        local text = run(device, name, argument)
        assert.matches(": correct on " .. device .. ".* [%d.]+ G%u+/s\n", text)
        if device == "cpu" then
          support.contains(text, support.has_nvrtc and "sm_90 cubin" or "not compiled for a GPU")
        end
      end)
    end
  end)

  for name, spoil in pairs {
    saxpy = {"y%[i%] = [^\n]*", "if i < #y - 1 then %0 end"},
    matmul = {"for k = 0, TILE %- 1", "for k = 1, TILE - 1"},
    histogram = {"if i < #bytes then", "if i < #bytes - 1 then"},
  } do
    it(name .. " notices a wrong kernel", function()
      local source = support.read("scripts/" .. name .. ".lua"):gsub(table.unpack(spoil))
      local path = support.temp_file("spoiled.lua", source)
      support.write(path:gsub("spoiled", "report"), support.read("scripts/report.lua"))
      support.contains(support.run {path, name ~= "histogram" and 40 or nil}.stderr, "is wrong")
    end)
  end
end)

describe("the picture from", function()
  local path = support.temp_dir() .. "/picture.png"

  support.each_device({"cpu", "cuda"}, function(device)
    it("mandelbrot is dark in the set, lit outside it, and symmetric", function()
      run(device, "mandelbrot", path, 40)
      local rows = read_png(path)
      assert.same({30, 40}, {#rows, #rows[1]})
      assert.same({0, 0, 4}, rows[15][25])
      assert.is_true(rows[1][1][1] > 20)
      assert.same(rows[3], rows[28])
    end)

    it("pathtracer has a blue sky, and a red sphere on the left", function()
      run(device, "pathtracer", path, 32, 8)
      local rows = read_png(path)
      local sky, sphere = rows[1][16], rows[8][7]
      assert.is_true(sky[3] > sky[1] + 10)
      assert.is_true(sphere[1] > sphere[2] + 30 and sphere[1] > sphere[3] + 30)
    end)
  end)
end)
