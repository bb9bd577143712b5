-- Writes good inputs for the readers of bytecode, files and packs into a folder, as numbered files.
local mw = require "moonwarp"
local folder, count = ..., 0

local function write(bytes)
  count = count + 1
  assert(io.open(folder .. "/" .. count, "wb")):write(bytes):close()
end

for _, source in ipairs {
  "local x, n = ... for i = 10, n, -3 do if i % 2 == 0 and x[i] > 0.5 then x[i] = i // 2 end end",
  "local s = 0 local function f(a) s = s + a return s, -a end repeat until f(1 << 40) ~= nil",
  "local t = {1, 2.5, x = true, [false] = 'a'} ::top:: t.x = not t:m(#t, f()) or 1 goto top",
  "local a <close>, b = nil while b do for k in next, b do b = k .. 'x' break end end return f(a)",
  "local a, b = g, h return a & b | ~a ~ b >> 1, a ^ 2 / b * 3 - 1, a <= b, 1 < a, a == 'text'",
} do
  local fn = assert(load(source))
  write(string.dump(fn))
  write(string.dump(fn, true))
end

for version, header in ipairs {
  "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }",
  "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2, 3), }",
  '{"shape": (), "descr": "|u1", "fortran_order": False}',
} do
  write("\x93NUMPY" ..
    string.pack(version == 1 and "<BBs2" or "<BBs4", version, 0, header .. "\n") ..
    ("\1\2\3"):rep(8))
end

for version, type in ipairs {
  "[('a', '|u1'), (('title', 'b\\xe9'), '>f4', (3,)), ('', '|V1')]",
  "[('m', ('<f4', (2, 2)), (1,)), ('in', [('z', '<i2'), ('', '|V2')], (2,))]",
  "[('\u{901f}', [('\\udcff', [('c', '>c8')])]), (\"it's\", '|b1', (2, 2))]",
} do
  local header = ("{'descr': %s, 'fortran_order': True, 'shape': (2, 2), }\n"):format(type)
  write("\x93NUMPY" .. string.pack(version == 1 and "<BBs2" or "<BBs4", version, 0, header) ..
    ("\1\2\3"):rep(32))
end

local function keep(path)
  write(assert(io.open(path, "rb")):read("a"))
  assert(os.remove(path))
end

local grey = mw.buffer("u8", {{1, 2}, {3, 4}})
for _, name in ipairs {"/seed.npz", "/seed.safetensors"} do
  mw.save(folder .. name, {a = grey, b = mw.zeros("c64", 1), v = mw.zeros("vec2", 1)})
  keep(folder .. name)
end
grey:save(folder .. "/seed.png")
keep(folder .. "/seed.png")

local function segment(marker, bytes)
  return string.pack(">BBI2", 255, marker, #bytes + 2) .. bytes
end

-- A flat JPEG of 5 x 3, to be turned. Each Huffman table has one code, of one bit, for a zero.
for _, mark in ipairs {"II", "MM"} do
  local layout = (mark == "II" and "<" or ">") .. "c6c2HI4HHHI4HHI4"
  local exif = string.pack(layout, "Exif", mark, 42, 8, 1, 0x112, 3, 1, 7, 0, 0)
  local codes = "\1" .. ("\0"):rep(16)
  write("\xff\xd8" .. segment(0xe1, exif) .. segment(0xdb, "\0" .. ("\1"):rep(64)) ..
    segment(0xc0, "\8\0\3\0\5\1\1\x11\0") .. segment(0xc4, "\0" .. codes .. "\x10" .. codes) ..
    segment(0xda, "\1\1\0\0\63\0") .. "\x3f\xff\xd9")
end

-- A pack, less its seal: one machine, and an item of each kind. Kinds 0 and 2 are code.
local function padded(bytes) return bytes .. ("\0"):rep(16 - #bytes % 16) end
local index, code = {string.pack("<i4c28c16I4I4I4I4", 0, "sm_90", "", 13000, 90, 1 << 16, 1)}, {}
for kind = 0, 5 do
  local names, bytes = "sm_90\0name\0symbol", ("bytes"):rep(kind + 1)
  index[#index + 1] = string.pack("<c16c16i8i8i8I4I4", "key", "seal", kind, 7, #bytes, kind, #names)
    .. padded(names)
  table.insert((kind == 0 or kind == 2) and code or index, padded(bytes))
end
local listed = table.concat(index)
write(string.pack("<c8c24I4I4i8", "MOONPACK", "seed", 1, 6, 48 + #listed) .. listed ..
  table.concat(code))
