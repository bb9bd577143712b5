-- Reads back the 8-bit RGB and RGBA files that b:save writes, with Python's zlib to inflate them.
local support = require "support"

local INFLATE =
  "import sys, zlib; sys.stdout.buffer.write(zlib.decompress(sys.stdin.buffer.read()))"

local function predict(filter, left, up, corner)
  if filter < 4 then return ({[0] = 0, left, up, (left + up) // 2})[filter] end
  local guess, best = left + up - corner, left
  for _, candidate in ipairs {up, corner} do
    if math.abs(guess - candidate) < math.abs(guess - best) then best = candidate end
  end
  return best
end

-- Returns rows of pixels, each a list of channels.
return function(path)
  support.need_program("python3")
  local python = support.python_with_numpy() or "python3" -- the first starts sooner
  local bytes, at, chunks = support.read(path), 9, {}
  assert(bytes:sub(1, 8) == "\x89PNG\r\n\26\n", "not a PNG")
  while at <= #bytes do
    local length, kind = string.unpack(">I4c4", bytes, at)
    chunks[kind], at = (chunks[kind] or "") .. bytes:sub(at + 8, at + 7 + length), at + 12 + length
  end
  local width, height, depth, color = string.unpack(">I4I4BB", chunks.IHDR)
  assert(depth == 8 and chunks.IEND)
  local channels = ({[2] = 3, [6] = 4})[color]
  local data = support.succeeds(support.exec({python, "-c", INFLATE}, {stdin = chunks.IDAT}))

  local rows = {}
  local function sample(y, x, c) return y > 0 and x > 0 and rows[y][x][c] or 0 end
  for y = 1, height do
    local start = (y - 1) * (width * channels + 1) + 1
    rows[y] = {}
    for x = 1, width do
      rows[y][x] = {}
      for c = 1, channels do
        rows[y][x][c] = (data:byte(start + (x - 1) * channels + c) + predict(data:byte(start),
          sample(y, x - 1, c), sample(y - 1, x, c), sample(y - 1, x - 1, c))) % 256
      end
    end
  end
  return rows
end
