-- Uses every part of the library, in short sections that check their own results. The tests run
-- each section again and again, with another allocation or driver call failing each time.
local mw = require "moonwarp"

local sections = {}
local function section(name, devices, body)
  sections[#sections + 1] = {name = name, devices = devices, body = body}
end

local ALL, COMPILED = "cpu sim lua cuda", "cpu sim cuda"

local function same(buffer, wanted)
  local got = table.concat(buffer:reshape(#buffer:bytes() // 4):totable(), " ")
  assert(got:gsub(",", ".") == wanted, "WRONG RESULT: " .. got) -- in any locale
end

-- Running out of memory instead is passed on.
local function refuses(words, fn, ...)
  local ok, message = pcall(fn, ...)
  assert(not ok, "WRONG RESULT: no error")
  if not message:find(words, 1, true) then error(message, 0) end
end

local function adder()
  return mw.kernel(function(x, n)
    local i = mw.global_x()
    if i < #x then x[i] = x[i] + n end
  end)
end
local four = {grid = 1, block = 4}

section("buffers", ALL, function()
  local m = mw.buffer("i32", {{1, 2}, {3, 4}})
  local copy <close> = mw.empty("i32", 2, 2):copy(m)
  copy[0][1] = 7
  copy:slice(1):fill(9)
  same(copy, "1 7 9 9")
  same(mw.pinned("i32", 4):copy(mw.from_bytes("i32", m:bytes())), "1 2 3 4")
  same(m:to("cpu"):to(mw.device()), "1 2 3 4")
  assert(mw.zeros("i64", 2):fill(1 << 40)[1] == 1 << 40, "WRONG RESULT")
  assert(mw.zeros("u8", 4 << 20)[5] == 0, "WRONG RESULT")
  assert(tostring(m):find("3, 4"), "WRONG RESULT")
end)

section("compound elements", ALL, function()
  local Item = mw.struct {{"at", "vec2i"}, {"ids", "i32", 2}}
  local items = mw.buffer(Item, {{at = {1, 2}, ids = {3, 4}}, {at = {5, 6}, ids = {7, 8}}})
  local first = items[0]
  first.at.x, first.ids = 9, {0, 1}
  items[0], items[1] = items[1], items[0]
  items:slice(0, 1):field("at"):fill(first.at)
  same(items:reinterpret("i32"), "9 2 7 8 9 2 0 1")
  assert(tostring(first):find("ids = {0, 1}"), "WRONG RESULT")
  assert(items:totable()[2].at.x == 9, "WRONG RESULT")
end)

section("a launch", ALL, function()
  local x = mw.buffer("i32", {1, 2, 3, 4})
  adder():launch(mw.config {grid = mw.grid(1), block = mw.block(2)}:with {block = 4}, x, 10)
  same(x, "11 12 13 14")
end)

section("tables, structs and iterators in a plan", ALL, function()
  local items = mw.zeros(mw.struct {{"at", "vec2i"}, {"n", "i32"}}, 2)
  local World = {}
  World.__index = World
  function World:place(i) return self.turn * mw.vec2(i, 1) end
  local kernel = mw.kernel(function(world, ...)
    local i = mw.index()
    local item = world.items[i]
    item.at = world:place(i)
    for _, n in ipairs {...} do item.n = item.n + n * world.scale end
  end)
  local world = {items = items, turn = mw.mat2(1, 2, 3, 4), scale = mw.param(1)}
  setmetatable(world, World)
  local plan = mw.plan(function() kernel:launch({over = items}, world, 1, 2) end)
  world.scale:set(10)
  plan:run()
  same(items:reinterpret("i32"), "2 4 30 3 7 30")
end)

section("barriers, warps, captures, print and a fault", ALL, function()
  local weights, total, at = {1, 10, 100, 1000}, mw.zeros("i32", 1), mw.param(0)
  local kernel = mw.kernel(function(x)
    local t, tile = mw.thread_idx_x(), mw.shared("i32", 4)
    local v = mw.vec2(x[t], weights[t + 1])
    tile[t] = v.x * v.y
    mw.sync_threads()
    local sum = mw.warp_sum(tile[3 - t])
    if t == 0 then
      print("sum", sum)
      mw.atomic_add(total, at, sum)
    end
  end)
  local x = mw.buffer("i32", {1, 2, 3, 4})
  kernel:launch(four, x)
  same(total, "4321")
  at:set(1)
  refuses("out of bounds", function()
    kernel:launch(four, x)
    mw.sync()
  end)
end)

section("a window and a cooperative cluster", ALL, function()
  local x <close> = mw.buffer("i32", {5, 0})
  mw.kernel(function(cells)
    if mw.global_x() == 0 then return end
    mw.nanosleep(1)
    cells[1] = mw.atomic_load_relaxed(cells, 0)
  end):launch({grid = 2, block = 1, cluster = 2, cooperative = true, access_window = x}, x)
  same(x, "5 5")
end)

section("tiles in a plan", ALL, function()
  local a, out = mw.buffer("f32", {{1, 2, 0, 0}, {3, 4, 0, 0}}), mw.zeros("i32", 2)
  local kernel = mw.kernel(function(x)
    local sum = mw.tile("f32", 2, 2)
    local function row_at(k) return x:tile(1, 2, k, 0) end
    for row in mw.pipeline(2, row_at) do sum:mma(row:t(), row) end
    out:reshape(2, 1):tile(2, 1, 0, 0):store(mw.i32(sum:rows(mw.max) + 1))
  end)
  mw.plan(function() kernel:launch({grid = 1}, a) end):run()
  same(out, "15 21")
end)

section("a refused kernel", "cpu", function()
  refuses("everything.lua:", function()
    mw.kernel(function(x) x[0] = "a" .. x[0] end):launch(four, mw.zeros("i32", 1))
  end)
end)

section("streams and events", "cpu cuda", function()
  local x, stream, start, stop = mw.zeros("i32", 4), mw.stream(), mw.event(), mw.event()
  start:record()
  x:fill(3, stream:wait(start))
  x:slice(0, 3):copy(x:slice(1, 3))
  stop:record(stream):sync()
  assert(start:elapsed(stop) >= 0, "WRONG RESULT")
  same(x, "3 3 3 3")
end)

section("plans", ALL, function()
  local x, n, add = mw.zeros("i32", 4), mw.param(1), adder()
  local inner = mw.plan(function() add:launch(four, x, n) end)
  local plan = mw.plan(function()
    x:copy(mw.buffer("i32", {1, 2, 3, 4}))
    x:slice(3):fill(0)
    inner:run(2)
  end)
  plan:run()
  n:set(5)
  plan:run()
  same(x, "11 12 13 10")
  assert(#plan:edges() > 0 and plan:dot():find("fill"), "WRONG RESULT")
end)

section("CUDA C++", COMPILED, function()
  local module = mw.module([[
    __device__ int total;
    template <class T> __global__ void add(T *x, T n) {
      atomicAdd(&total, x[threadIdx.x] += n * K);
    }
  ]], {defines = {K = 2}})
  local x = mw.zeros("i32", 4)
  module:kernel("add<int>"):launch(four, x, 3)
  same(x, "6 6 6 6")
  same(module:global("total", "i32"), "24")
end)

section("structs in CUDA C++", "cpu cuda", function()
  local put = mw.module([[
    struct Item { int2 at; }; struct Job { Item item; const int *from; };
    struct Map { long long opaque[16]; };
    __global__ void put(Item *to, Job job, Map) { to->at = {job.item.at.y, *job.from}; }
  ]]):kernel("put")
  local items = mw.zeros(mw.struct {{"at", "vec2i"}}, 1)
  put:launch({grid = 1, block = 1}, items, {item = {at = {1, 2}}, from = mw.buffer("i32", {3})},
    mw.tensor_map(mw.zeros("f32", 4), {box = {4}}))
  same(items:reinterpret("i32"), "2 3")
end)

section("structured arrays", "cpu", function()
  local Inner, path = mw.struct {{"é", "i32"}}, os.getenv("HARDEN_FOLDER") .. "/s"
  local b = mw.buffer("i32", {1, 2, 3}):reinterpret(mw.struct {{"a", "vec2i"}, {"b", Inner}})
  b:save(path .. ".npy")
  local Swapped = mw.struct {{"b", Inner}, {"a", "vec2i"}}
  same(mw.load(path .. ".npy", Swapped):reinterpret("i32"), "3 1 2")
  mw.save(path .. ".npz", {b = b})
  same(mw.load(path .. ".npz").b:reinterpret("i32"), "1 2 3")
end)

section("a CUDA C++ function", "sim", function()
  local reverse = mw.cuda_function {name = "__brev", params = {"u32"}, result = "u32"}
  local x = mw.buffer("i32", {1 << 30})
  mw.kernel(function(b) b[0] = reverse(b[0]) end):launch({grid = 1, block = 1}, x)
  same(x, "2")
end)

section("findings and counters", "sim", function()
  mw.findings(true)
  mw.kernel(function(x) x[0] = mw.thread_idx_x() end):launch(four, mw.zeros("i32", 1))
  assert(mw.findings(true)[1].kind == "data race" and mw.counters(true)[1], "WRONG RESULT")
end)

section("a kernel's code", "cuda", function()
  local x, add = mw.zeros("i32", 4), adder()
  assert(add:source(x, 1):find("__global__") and add:ptx("sm_90", x, 1):find(".entry") and
    add:info(four, x, 1).registers > 0, "WRONG RESULT")
end)

section("cuBLAS", "cuda", function()
  local a, out = mw.buffer("f32", {{1, 2}, {3, 4}}), mw.zeros("f32", 2, 2)
  if mw.cublas_matmul(out, a, a) then same(out, "7.0 10.0 15.0 22.0") end
end)

section("matrix products", "cpu", function()
  local row = mw.empty("f32", 1 << 18):fill(1)
  same(row:matmul(row, {out = mw.empty("f32", 1)}), "262144.0") -- in parts, on two threads
end)

section("files and pictures", "cpu", function()
  local m, path = mw.buffer("i32", {{1, 2}, {3, 4}}), os.getenv("HARDEN_FOLDER") .. "/m"
  m:save(path .. ".npy")
  m:save(path .. ".png")
  same(mw.load(path .. ".npy"), "1 2 3 4")
  assert(mw.load(path .. ".png"):dim(2) == 3, "WRONG RESULT")
  for _, ending in ipairs {".npz", ".safetensors"} do
    mw.save(path .. ending, {a = m, b = m:t()})
    same(mw.load(path .. ending).b, "1 3 2 4")
  end
  m:show()
  m:plot {columns = 9, rows = 4}
end)

section("text", "cpu", function()
  local words = mw.regex_matches(mw.parse_json('{"a": [1.5, "é b"]}').a[2], "\\p{L}")
  assert(table.concat(words) == "éb", "WRONG RESULT")
end)

section("the timeline", "cpu cuda", function()
  local _ <close> = setmetatable({}, {__close = function() mw.trace(false) end})
  mw.trace(true)
  mw.zeros("i32", 4):fill(1)
  assert(mw.timeline(true)().kind, "WRONG RESULT")
end)

section("tuning", "cpu cuda", function()
  local x = mw.zeros("i32", 4)
  local search = {config = {grid = 1}, space = {block = {4}}, runs = 1, remember = false}
  mw.tune(adder(), search, x, 2):launch(x, 2)
  same(x, "2 2 2 2")
end)

section("a mock thread", "cpu", function()
  assert(mw.thread({1}, {1}, {grid = 2, block = 4}):run(mw.global_x) == 5, "WRONG RESULT")
end)

section("the kernel library", "cpu cuda", function()
  local x = mw.buffer("i32", {1, -2, 3})
  same(require("moonwarp.kernels").map(mw.abs, x, x), "1 2 3")
end)

section("an epilogue", "cpu", function()
  local m = mw.buffer("f32", {{1, 2}, {3, 4}})
  same(m:matmul(m, {epilogue = function(v, y, x) return v - m[y][x] end}), "6.0 8.0 12.0 18.0")
end)

section("views and expressions", "cpu cuda", function()
  local m = mw.buffer("i32", {{1, 2}, {3, 4}})
  local doubled = m * 2
  m:copy(doubled + m:t())
  same(doubled, "2 4 6 8")
  same(m, "3 7 8 12")
  assert((m - 1):sum() == 26, "WRONG RESULT")
end)

-- The first run, in which nothing fails, has the command make the pack from this very section.
local pack_section = #sections + 1
section("a pack", "cpu cuda", function()
  local kind = mw.device().kind
  local path = ("%s/%s.pack"):format(os.getenv("HARDEN_FOLDER"), kind)
  local file <close> = io.open(path)
  if not file and not arg then
    local command = "'%s/moonwarp' --device=%s --pack '%s' -e 'dofile(%q).run(%d, %q)'"
    assert(os.execute(command:format(os.getenv("MOONWARP_TEST_BUILD"), kind, path,
      "tests/harden/everything.lua", pack_section, kind)))
  end
  assert(mw.use_pack(path))
  local x = mw.buffer("i32", {1, 2, 3, 4})
  adder():launch(four, x, 10)
  adder():launch(four, x:slice(1), -(1 << 32))
  if kind == "cuda" then
    mw.module("__global__ void one(int *x) { *x = 1; }"):kernel("one"):launch(four, x)
  end
  same(x:slice(1), "12 13 14")
end)

local M = {}

-- The nth section's name, and whether it is for that device; or nothing past the last.
function M.describe(n, device)
  local each = sections[n]
  if each then return each.name, each.devices:find(device) ~= nil end
end

function M.run(n, device)
  mw.use(device)
  sections[n].body()
  mw.sync()
end

return M
