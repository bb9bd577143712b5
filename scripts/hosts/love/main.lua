-- A LÖVE game whose picture is drawn by coral.lua's kernels, straight into an ImageData. Drag the
-- mouse to sow more, or edit coral.lua while it runs.
--   love scripts/hosts/love
local folder = love.filesystem.getSource()
package.path = folder .. "/../?.lua;" .. package.path -- where it has not been installed
local moonwarp = require "moonwarp_ffi"

local WIDTH, HEIGHT, ZOOM = 320, 240, 2
local state, pixels, canvas, image, problem

function love.load()
  love.window.setMode(ZOOM * WIDTH, ZOOM * HEIGHT)
  pixels = love.image.newImageData(WIDTH, HEIGHT)
  image = love.graphics.newImage(pixels)
  state = moonwarp.open()
  canvas = state:share(pixels) -- u8[HEIGHT][WIDTH][4]
  state:load_file(folder .. "/coral.lua")
  state:call("start", WIDTH, HEIGHT)
  for i = 1, 5 do state:call("sow", WIDTH * i / 6, HEIGHT * (1 + i % 2) / 3) end
end

local function frame()
  if state:reload() then problem = nil end
  if love.mouse.isDown(1) then
    state:call("sow", love.mouse.getX() / ZOOM, love.mouse.getY() / ZOOM)
  end
  state:call("frame", canvas)
  image:replacePixels(pixels)
end

function love.update()
  local ok, message = pcall(frame)
  if not ok then problem = message end
end

function love.draw()
  love.graphics.draw(image, 0, 0, 0, ZOOM)
  if problem then love.graphics.printf(problem, 8, 8, ZOOM * WIDTH - 16) end
end
