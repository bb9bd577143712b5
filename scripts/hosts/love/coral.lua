-- Gray and Scott's reaction and diffusion, for main.lua. This is Lua 5.4, in Moonwarp's own state.
local mw = require "moonwarp"

local feed, kill = 0.0545, 0.062 -- try 0.029 and 0.057

-- Each cell has an amount of food, and of the coral that eats it.
local react = mw.kernel(function(food, coral, new_food, new_coral)
  local y, x = mw.index()
  local up, down = math.max(y - 1, 0), math.min(y + 1, food.shape[1] - 1)
  local left, right = math.max(x - 1, 0), math.min(x + 1, food.shape[2] - 1)
  local function spread(a) return a[up][x] + a[down][x] + a[y][left] + a[y][right] - 4 * a[y][x] end
  local f, c = food[y][x], coral[y][x]
  new_food[y][x] = f + 0.2 * spread(food) - f * c * c + feed * (1 - f)
  new_coral[y][x] = c + 0.1 * spread(coral) + f * c * c - (feed + kill) * c
end, {float = "f32"})

local seed = mw.kernel(function(coral, at_x, at_y)
  local y, x = mw.index()
  if (x - at_x) ^ 2 + (y - at_y) ^ 2 < 25 then coral[y][x] = 0.5 end
end, {float = "f32"})

local paint = mw.kernel(function(coral, pixels)
  local y, x = mw.index()
  local c, pixel = math.min(3 * coral[y][x], 1), pixels[y][x]
  pixel[0], pixel[1] = math.floor(255 * c), math.floor(30 + 130 * c * c)
  pixel[2], pixel[3] = math.floor(70 + 40 * c), 255
end, {float = "f32"})

-- A global outlasts a reload.
-- luacheck: globals sea
local M = {}

function M.start(width, height)
  local function grid() return mw.zeros("f32", height, width) end
  sea = {food = grid():fill(1), coral = grid(), spare_food = grid(), spare_coral = grid()}
  sea.picture = mw.zeros("u8", height, width, 4)
end

function M.sow(x, y) seed:launch({over = sea.coral}, sea.coral, x + 0.0, y + 0.0) end

function M.frame(pixels)
  local over = {over = sea.coral}
  for _ = 1, 10 do
    react:launch(over, sea.food, sea.coral, sea.spare_food, sea.spare_coral)
    react:launch(over, sea.spare_food, sea.spare_coral, sea.food, sea.coral)
  end
  -- A GPU cannot reach the game's memory, so there the picture is copied.
  local is_near = pixels.device == mw.device()
  paint:launch(over, sea.coral, is_near and pixels or sea.picture)
  if not is_near then pixels:copy(sea.picture) end
end

return M
