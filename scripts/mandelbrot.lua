-- Draws the Mandelbrot set into a PNG file, and in the terminal.
--   moonwarp scripts/mandelbrot.lua [file.png [width]]
local mw = require "moonwarp"

local CENTER_X, CENTER_Y, SPAN = -0.65, 0, 3.3
local MAX_STEPS, ESCAPE = 400, 256

-- Steps until z leaves the circle, with a fraction that smooths the bands; 0 inside the set.
local function escape_time(cx, cy)
  local x, y = 0, 0
  for step = 1, MAX_STEPS do
    x, y = x * x - y * y + cx, 2 * x * y + cy
    local size = x * x + y * y
    if size > ESCAPE then return step + 2 - mw.log(mw.log(size)) / math.log(2) end
  end
  return 0
end

local draw = mw.kernel(function(image)
  local y, x = mw.index()
  local height, width = image:dim(0), image:dim(1)
  local pixel = SPAN / width
  local time = escape_time(CENTER_X + (x + 0.5 - width / 2) * pixel,
    CENTER_Y + (y + 0.5 - height / 2) * pixel)
  image[y][x] = mw.log(1 + time)
end, {name = "mandelbrot", float = "f32"})

local path = arg[1] or "mandelbrot.png"
local width = assert(math.tointeger(arg[2] or 1600), "the width must be a whole number")
local height = width * 3 // 4
local image = mw.empty("f32", height, width)
draw:launch({over = image}, image)

local style = {colormap = "heat", min = 0.7, max = 4.5}
image:show(style)
image:save(path, style)
print(("wrote %s, %d x %d, on %s"):format(path, width, height, mw.device().name))
