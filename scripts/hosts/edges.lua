-- Finds the edges in a grey image, for edges.c.
local mw = require "moonwarp"

local function within(i, length) return mw.min(mw.max(i, 0), length - 1) end

-- Sobel's operator. Pixels beyond the border repeat the nearest one.
local gradient = mw.kernel(function(slopes, steepest, image)
  local y, x = mw.index()
  local function at(down, right)
    return image[within(y + down, #image)][within(x + right, image:dim(1))]
  end
  local across = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1)
  local down = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1)
  local slope = mw.abs(across) + mw.abs(down)
  slopes[y][x] = slope
  if slope > mw.atomic_load_relaxed(steepest, 0) then mw.atomic_max(steepest, 0, slope) end
end, {name = "gradient"})

local brighten = mw.kernel(function(pixels, slopes, steepest)
  local i = mw.index()
  pixels[i] = 255 * slopes[i] // mw.max(steepest[0], 1)
end, {name = "brighten"})

local M = {}

---Replaces an image with its edges, of which the sharpest is white.
---@param image moonwarp.Buffer
function M.edges(image)
  local slopes <close> = mw.empty("i32", image.shape)
  local steepest <close> = mw.zeros("i32", 1)
  gradient:launch({over = image}, slopes, steepest, image)
  local pixels = image:reshape(-1)
  brighten:launch({over = pixels}, pixels, slopes:reshape(-1), steepest)
end

-- `moonwarp --pack` takes the kernels that a run uses. Only the command has `arg`, so only there
-- is this call made. Its types must be those of the host's call, and its sizes need not be.
if arg then M.edges(mw.zeros("u8", 48, 64)) end

return M
