-- Loading PNG and JPEG files. Beside each good one is a .npy file of the pixels that it must give.
local mw = require "moonwarp"
local support = require "support"
local python = require "files.python"

-- Pillow writes only some kinds of PNG, so they are put together here, and it checks what it can.
local MAKE_PNGS = [[
import struct, zlib
from PIL import Image
rng = np.random.default_rng(1)
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2),
         (1, 0, 2, 1)]

def chunk(kind, data):
  return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

def packed(row, bits):
  if bits == 16: return row.astype(">u2").tobytes()
  return np.packbits(np.unpackbits(row.astype("u1").reshape(-1, 1), axis=1)[:, 8 - bits:]).tobytes()

def png(name, a, bits, colour, interlaced=0, extra=b"", size=None):
  passes = [a[y::dy, x::dx] for y, x, dy, dx in ADAM7] if interlaced else [a]
  data = b"".join(b"\0" + packed(row, bits) for part in passes if part.size for row in part)
  head = struct.pack(">IIBBBBB", *(size or a.shape[1::-1]), bits, colour, 0, 0, interlaced)
  with open(name, "wb") as f:
    f.write(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", head) + chunk(b"gAMA", struct.pack(">I", 20000)) +
            extra + chunk(b"IDAT", zlib.compress(data)) + chunk(b"IEND", b""))

def good(name, want, *args):
  png(f"good-{name}.png", *args)
  np.save(f"good-{name}.png.npy", want)

for laced in 0, 1:
  for colour, channels in (0, ()), (4, (2,)), (2, (3,)), (6, (4,)):
    for bits in 8, 16:
      a = rng.integers(0, 1 << bits, (9, 13) + channels).astype(f"u{bits // 8}")
      good(f"{colour}-{bits}-{laced}", a, a, bits, colour, laced)
  for bits in 1, 2, 4, 8:
    a = rng.integers(0, 1 << bits, (11, 3))
    good(f"grey-{bits}-{laced}", (a * 255 // ((1 << bits) - 1)).astype("u1"), a, bits, 0, laced)
    palette = rng.integers(0, 256, (1 << bits, 4)).astype("u1")
    palette[2:, 3] = 255
    colours = chunk(b"PLTE", palette[:, :3].tobytes())
    good(f"palette-{bits}-{laced}", palette[a, :3], a, bits, 3, laced, colours)
    good(f"clear-{bits}-{laced}", palette[a], a, bits, 3, laced,
         colours + chunk(b"tRNS", palette[:2, 3].tobytes()))
    for name, mode in ("grey", "L"), ("palette", "RGB"), ("clear", "RGBA"):
      path = f"good-{name}-{bits}-{laced}.png"
      assert np.array_equal(Image.open(path).convert(mode), np.load(path + ".npy"))
good("key", np.array([ [(7, 0), (300, 65535)] ], "u2"), np.array([(7, 300)]), 16, 0, 0,
     chunk(b"tRNS", b"\0\7"))
dot = np.zeros((1, 1), "u1")
good("text", dot, dot, 8, 0, 0, chunk(b"zTXt", b"a\0\0" + zlib.compress(bytes(9000000))))
png("huge.png", dot, 8, 0, size=(20000, 20000))
png("wide.png", dot, 8, 0, size=(1000001, 1))
png("boastful.png", dot, 8, 0, size=(9000, 8000))
png("short.png", dot, 8, 0, size=(1, 2))
]]

local MAKE_JPEGS = [[
import io, re, struct
from PIL import Image, ImageOps
rgb = Image.fromarray(np.random.default_rng(1).integers(0, 256, (21, 34, 3)).astype("u1"))

def encoded(image, **options):
  out = io.BytesIO()
  image.save(out, "JPEG", **options)
  return out.getvalue()

def good(name, data):
  open(f"good-{name}.jpg", "wb").write(data)
  image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
  np.save(f"good-{name}.jpg.npy", np.asarray(image))

def segment(marker, data): return bytes([255, marker]) + struct.pack(">H", len(data) + 2) + data

for mode in "RGB", "L":
  image = rgb.convert(mode)
  good(mode, encoded(image, subsampling=0))
  good(mode + "-progressive", encoded(image, progressive=True))
  for turn in range(10):
    for order, mark in ("<", b"II"), (">", b"MM"):
      entries = struct.pack(order + "HIHHHIHHHHIHHI", 42, 8, 2, 0x100, 3, 1, 34, 0, 0x112, 3, 1,
                            turn, 0, 0)
      good(f"{mode}-{turn}{order}", encoded(image, exif=b"Exif\0\0" + mark + entries))
plain = encoded(rgb)
good("long-comments", plain[:2] + segment(254, bytes(60000)) * 3 + plain[2:])
good("video-after", plain + bytes(1000))
good("stray-bytes", plain[:20] + b"\0\0\0" + plain[20:])
turned = open("good-RGB-6<.jpg", "rb").read()
good("xmp-first", turned[:2] + segment(225, b"http://ns.adobe.com/xap/1.0/\0<x/>") + turned[2:])

# Each scan's data, and each restart interval's, is followed by `extra`.
def padded(data, extra):
  return re.sub(rb"(?s)(\xff\xda|\xff[\xd0-\xd7]).*?(?=\xff[^\0])", lambda m: m[0] + extra, data)

# Every interval holds the same row of blocks.
row = encoded(rgb.convert("L").crop((0, 0, 32, 8)))
size, scan = row.index(b"\xff\xc0") + 5, row.index(b"\xff\xda")
restarted = (row[:size] + struct.pack(">H", 8 * 40) + row[size + 2:scan] + segment(221, b"\0\4") +
             row[scan:-2] + b"".join(bytes([255, 208 + i % 8]) + row[scan + 10:-2]
                                     for i in range(39)) + b"\xff\xd9")
layered = encoded(rgb, progressive=True)
for name, data in ("plain", plain), ("restarted", restarted), ("layered", layered):
  open(f"whole-{name}.jpg", "wb").write(data)
  for i, extra in enumerate([b"\0", b"\x7f", b"junkjunk", bytes(99), b"\xff" * 99, b"\xff\0" * 99,
                             b"junk" + bytes(140000)]):
    open(f"padded-{name}-{i}.jpg", "wb").write(padded(data, extra))
  last = data.rindex(b"\xff\xda")  # it follows a table
  open(f"padded-{name}-7.jpg", "wb").write(data[:last] + b"junk" * 9 + data[last:])
  open(f"left-{name}.jpg", "wb").write(padded(data, b"junk" * 9))
# The picture's last rows come from the wrong data, and their own is left over.
start = plain.index(b"\xff\xda") + 14
open("left-hurt.jpg", "wb").write(plain[:start] + bytes(400) + plain[start + 400:])

inks = np.random.default_rng(2).integers(0, 256, (8, 8, 4)).astype("u1")
Image.frombytes("CMYK", (8, 8), inks.tobytes()).save("cmyk.jpg")
left = 255 - np.asarray(Image.open("cmyk.jpg")).astype(int)
np.save("cmyk.jpg.npy", np.round(left[..., :3] * left[..., 3:] / 255).astype("u1"))

size = plain.index(b"\xff\xc0") + 5
for name, side in ("huge", 60000), ("boastful", 9000), ("short", 100):
  open(name + ".jpg", "wb").write(plain[:size] + struct.pack(">HH", side, side) + plain[size + 4:])
many = encoded(Image.new("L", (8, 8)), progressive=True)
first = many.index(b"\xff\xda")
scan = many[first:many.index(b"\xff\xc4", first)]
scan = scan[:9] + b"\0" + scan[10:]
open("scans.jpg", "wb").write(many[:first] + scan * 501 + b"\xff\xd9")
]]

local function assert_pixels(path, wanted_path)
  local got, wanted = mw.load(path), mw.load(wanted_path or path .. ".npy")
  assert.same({wanted.dtype, wanted.shape, wanted:bytes()}, {got.dtype, got.shape, got:bytes()},
    path)
  assert.equal(mw.device(), got.device)
end

local function refuses(path, ...)
  support.raises(function() mw.load(path) end, "photo_spec.lua:", "cannot load '" .. path, ...)
end

local folders = {}

local function made(code)
  folders[code] = folders[code] or python(code)
  return folders[code]
end

for _, format in ipairs {
  {"png", MAKE_PNGS, count = 42, sample = "good-clear-4-1.png"},
  {"jpg", MAKE_JPEGS, count = 48, sample = "good-L-progressive.jpg"},
} do
  local ending, code = table.unpack(format)

  describe("a ." .. ending .. " file", function()
    support.each_device(function()
      it("of every kind gives its pixels, upright", function()
        local paths = support.lines(("ls %sgood-*.%s"):format(made(code), ending))
        assert.equal(format.count, #paths)
        for _, path in ipairs(paths) do assert_pixels(path) end
      end)
    end)

    it("loads under any name, and from a pipe", function()
      local path = made(code) .. format.sample
      for _, name in ipairs {"A.JPEG", "a.png", "a.npy", "a.safetensors", "a"} do
        assert_pixels(support.temp_file(name, support.read(path)), path .. ".npy")
      end
      assert.equal(mw.load(path):bytes(), support.succeeds(support.exec {"sh", "-c",
        [[cat "$1" | "$0" -e "io.write(mw.load('/dev/stdin'):bytes())"]], support.moonwarp, path}))
    end)

    it("is refused when cut at any byte", function()
      local whole, path = support.read(made(code) .. format.sample), made(code) .. "cut"
      for length = 0, #whole - 1 do
        refuses(support.write(path, whole:sub(1, length)), "truncated")
      end
    end)

    it("is refused when it claims more pixels than it has", function()
      refuses(made(code) .. "huge." .. ending, "past the limit of 268435456 pixels")
      refuses(made(code) .. "boastful." .. ending, "bytes cannot hold a picture of 9000 x")
      refuses(made(code) .. "short." .. ending, "is damaged",
        ending == "png" and "Not enough image data" or "premature end")
    end)
  end)
end

it("a PNG is refused for a side past the limit, or a changed byte", function()
  refuses(made(MAKE_PNGS) .. "wide.png", "1000001 x 1 is past the limit")
  local bytes = support.read(made(MAKE_PNGS) .. "good-2-8-0.png")
  refuses(support.temp_file("a.png", bytes:sub(1, 99) .. "??" .. bytes:sub(102)), "PNG is damaged")
end)

it("every PNG can be shown, and saved so that it loads the same", function()
  local folder = support.temp_dir() .. "/"
  for _, path in ipairs(support.lines(("ls %sgood-*.png"):format(made(MAKE_PNGS)))) do
    local copy = folder .. path:match("[^/]*$")
    mw.load(path):save(copy, {exact = true})
    assert_pixels(copy, path .. ".npy")
  end
  support.succeeds(support.run {"-e", ([[for _, colour in ipairs {0, 2, 4, 6} do
    for bits = 8, 16, 8 do mw.load(%q .. colour .. "-" .. bits .. "-0.png"):show() end
  end]]):format(folder .. "good-")})
end)

it("a CMYK JPEG becomes RGB", function() assert_pixels(made(MAKE_JPEGS) .. "cmyk.jpg") end)

it("a JPEG with padding or a little junk gives the same pixels as without", function()
  for _, name in ipairs {"plain", "restarted", "layered"} do
    for i = 0, 7 do
      assert_pixels(("%spadded-%s-%d.jpg"):format(made(MAKE_JPEGS), name, i),
        ("%swhole-%s.jpg"):format(made(MAKE_JPEGS), name))
    end
  end
end)

it("a JPEG with data left over after a scan is refused", function()
  for _, name in ipairs {"plain", "restarted", "layered", "hurt"} do
    refuses(("%sleft-%s.jpg"):format(made(MAKE_JPEGS), name), "is damaged", "extraneous bytes")
  end
end)

it("a JPEG with endless scans is refused", function()
  refuses(made(MAKE_JPEGS) .. "scans.jpg", "more than 500 scans")
end)

it("a picture in another format is refused as not what its name says", function()
  local webp = "RIFF\0\1\0\0WEBPVP8 "
  refuses(support.temp_file("a.JPG", webp), "it is not a JPEG file")
  refuses(support.temp_file("a.webp", webp), "not a .npy, .npz, .safetensors, PNG or JPEG file")
end)
