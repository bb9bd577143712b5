-- Writes good inputs for the readers of bytecode and of .npy into a folder, as numbered files.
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
