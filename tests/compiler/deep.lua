-- Kernels for depth_test.c. Each is a body, and the words of its refusal if it is past a limit.
local mw = require "moonwarp"

local function numbered(text, first, last)
  local parts = {}
  for n = first, last, last < first and -1 or 1 do parts[#parts + 1] = text:gsub("@", n) end
  return table.concat(parts, "\n")
end

-- `count` functions, each of which calls the one before as `g()` within `body`.
local function calls(count, body)
  return ("local function wrap(g) return function() %s end end "):format(body) ..
    ("local f = function() o[0] = x end for _ = mw.unroll(1), %d do f = wrap(f) end f()")
      :format(count)
end

local function looped(depth, body)
  return ("for _ = 1, n do "):rep(depth) .. body .. (" end"):rep(depth)
end

local function link(count, make)
  local last = {v = 1}
  for _ = 1, count do last = make(last) end
  return last
end

local function node(after) return {next = after} end

local host = {
  lists = {link(3000, node), link(3000, node)},
  derived = link(98, function(t) return setmetatable({}, {__index = t}) end),
}

local CASES = {
  {"for _ = mw.unroll(1), 300000 do x = -x end o[0] = x"},
  {"for _ = mw.unroll(1), 5000 do x = -x o[0] = x end"},
  {"local v = o[n] for _ = mw.unroll(1), 20000 do v = v * v + 1 end o[mw.global_x()] = v"},
  {"local i = mw.global_x() for _ = mw.unroll(1), 20000 do i = i + n end o[i] = 1"},
  {"local a, b = o, p for i = mw.unroll(1), 5000 do if o[i] > 0 then a, b = b, a end end a[0] = 1"},
  {"local a, b = mw.array('f32', 1), mw.array('f32', 1) for _ = 1, n do mw.array('f32', 1) " ..
    "for i = mw.unroll(1), 4000 do if n > i then a, b = b, a end end end o[0] = a[0]"},
  {"local t for _ = mw.unroll(1), 2000 do t = {next = t} end " ..
    "for i = 1, n do o[i] = x end o[0] = t.next and 1 or 0"},
  {"o[0] = host.lists[n].next and 1 or 0"},
  {"for _ = 1, n do o[0] = host.derived.v end"},
  {numbered("if o[@] > 0 then goto l@ end", 1, 3000) .. numbered("::l@:: o[@] = x", 3000, 1)},
  {calls(98, looped(2, "g()"))},
  {calls(98, ("if o[n] > 0 then o[0] = x "):rep(10) .. "g()" .. (" end o[1] = x"):rep(10))},
  {calls(24, looped(8, "local t = setmetatable({}, {__index = g}) " ..
    "if n > 1 then t.v = 1 end local _ = t.v"))},
  {calls(32, "local t = setmetatable({}, {__index = g}) " ..
    "for _ = mw.unroll(1), 90 do t = setmetatable({}, {__index = t}) end table.unpack(t, 1, 1)")},
  {calls(32, "local t = setmetatable({}, {__newindex = g}) " ..
    "for _ = mw.unroll(1), 90 do t = setmetatable({}, {__newindex = t}) end t.v = 1")},
  {calls(32, looped(6, "local _ = (n > 1 and {} or nil) == setmetatable({}, {__eq = g})"))},
  {calls(98, looped(2, "setmetatable({}, {__call = g})()"))},
  {calls(98, "local _ = -setmetatable({}, {__unm = g})"), "calls nest"},
  {calls(98, ("for _ = mw.unroll(1), 1 do "):rep(20) .. "g()" .. (" end"):rep(20)), "loops nest"},
}

if ... == "overflows" then CASES = {{calls(98, looped(2, "g()")), "C stack overflow"}} end

local o = mw.zeros("f32", 4)
for n, case in ipairs(CASES) do
  local source = ("local mw, host = ... return function(o, p, n, x) %s end"):format(case[1])
  local kernel = mw.kernel(assert(load(source, "=deep"))(mw, host))
  for _, dialect in ipairs {"source", "c_source"} do
    local ok, problem = pcall(kernel[dialect], kernel, o, o, 1, 0.5)
    assert(ok == not case[2] and (ok or problem:find(case[2], 1, true)),
      ("case %d: %s"):format(n, ok and "it is accepted" or problem))
  end
end
