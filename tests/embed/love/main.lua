-- love tests/embed/love EXAMPLE FOLDER FRAMES: plays the example, and saves its last frame there.
-- First it checks what of the FFI module needs LÖVE.
local example, folder, frames = arg[2], arg[3], tonumber(arg[4])

function love.errorhandler(message)
  io.stderr:write(debug.traceback(message), "\n")
  os.exit(1)
end

function love.filesystem.getSource() return example end
dofile(example .. "/main.lua")

local state = require "moonwarp_ffi".open {device = "lua"}
state:load "function keep(b) kept = b end function first() return kept[0] end"
for format, expected in pairs {r8 = "u8 2 3 1", rg16 = "u16 2 3 2", rgba32f = "f32 2 3 4",
  rgba16f = "f16 2 3 4", rgb565 = "u8 12"} do
  local buffer = state:share(love.image.newImageData(3, 2, format))
  assert(buffer.type .. " " .. table.concat(buffer.shape, " ") == expected, format)
end
local data = love.data.newByteData(64)
require "ffi".cast("float *", data:getPointer())[0] = 2.5
state:call("keep", state:share(data, {type = "f32"}))
data:release()
collectgarbage()
assert(state:call("first") == 2.5, "a released ByteData was not kept")

local draw, drawn = love.draw, 0
function love.draw()
  draw()
  drawn = drawn + 1
  if drawn ~= frames then return end
  love.graphics.captureScreenshot(function(picture)
    local file = assert(io.open(folder .. "/frame.png", "wb"))
    file:write(picture:encode("png"):getString())
    file:close()
    love.event.quit()
  end)
end
