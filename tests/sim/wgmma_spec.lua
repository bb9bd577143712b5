-- What wgmma computes, in each type and layout. Tiles are placed by the PTX manual's canonical
-- layouts, and hold small whole numbers, so that every sum is exact.
local mw = require "moonwarp"
local support = require "support"

local ROWS, THREADS = 64, 128
local DTYPES = {tf32 = "f32", s8 = "i8", s32 = "i32", b1 = "u32"}
local SWIZZLE_MODES = {[16] = 0, [128] = 1, [64] = 2, [32] = 3}

-- A factor has a type, a swizzle's `width`, and may be `across` (transposed), `negated`, or in
-- `registers`. Its `at` moves it past the start of its swizzle's pattern, and `skew` moves that.
local cases = {
  {"f32", 8, {"f16"}, {"f16"}},
  {"f32", 256, {"bf16", width = 128, at = 96}, {"bf16", width = 128, at = 32}},
  {"f32", 24, {"f16", width = 64, at = 32}, {"f16", width = 32, negated = true}, adds = 0},
  {"f32", 40, {"f16", across = true, negated = true}, {"f16", across = true}},
  {"f32", 128, {"bf16", across = true, width = 32}, {"bf16", across = true, width = 128}},
  {"f16", 64, {"f16", across = true, width = 128}, {"f16", across = true, width = 64}},
  {"f32", 16, {"f16", width = 128, skew = 3}, {"f16", width = 64, skew = 1}},
  {"f16", 16, {"f16", registers = true, negated = true}, {"f16", across = true, width = 32}},
  {"f32", 32, {"bf16", registers = true}, {"bf16", width = 128}, far = true},
  {"f32", 16, {"tf32", width = 128, at = 64}, {"tf32", negated = true}},
  {"f32", 8, {"tf32", registers = true}, {"tf32", width = 64}},
  {"f32", 16, {"e4m3", width = 64, negated = true}, {"e5m2", width = 128}},
  {"f16", 24, {"e5m2", registers = true}, {"e4m3"}, adds = 0},
  {"s32", 48, {"s8", width = 32}, {"u8", width = 128}},
  {"s32", 8, {"u8", registers = true}, {"s8"}},
  {"s32", 8, {"s8"}, {"s8"}, suffix = ".satfinite", start = 0x7FFFFFFD},
  {"s32", 16, {"b1", registers = true}, {"b1", width = 32}, suffix = ".and.popc"},
}

local function dtype(name) return DTYPES[name] or name end

local encodings = setmetatable({}, {__index = function(all, name)
  all[name] = setmetatable({}, {__index = function(known, value)
    known[value] = mw.buffer(dtype(name), {value}):bytes()
    return known[value]
  end})
  return all[name]
end})

local function size_of(name) return #encodings[name][0] end

local function opcode(case)
  local d, n, a, b = table.unpack(case)
  return ("wgmma.mma_async.sync.aligned.m64n%dk%d.%s.%s.%s%s"):format(
    n, a[1] == "b1" and 256 or 32 // size_of(a[1]), d, a[1], b[1], case.suffix or "")
end

local function each(format, count, separator)
  local parts = {}
  for i = 0, count - 1 do
    parts[i + 1] = format:gsub("%u+", {I = i, OFFSET = i * 4 * THREADS})
  end
  return table.concat(parts, separator)
end

-- The kernel copies an image to shared memory, at `first`. Its descriptors count from there, and
-- have the address added with no mask. `d` and `a` have each register for all threads in turn.
local function kernel_text(name, case)
  local d, n, a, b = table.unpack(case)
  local count, options = n * size_of(d) // 8, ""
  if d ~= "s32" then
    options = (", %d, %d"):format(a.negated and -1 or 1, b.negated and -1 or 1)
  end
  for _, factor in ipairs {a, b} do
    if size_of(factor[1]) == 2 and not factor.registers then
      options = options .. (factor.across and ", 1" or ", 0")
    end
  end
  return ([[
    .visible .entry NAME(.param .u64 d, .param .u64 a, .param .u64 image, .param .u32 first,
                         .param .u32 bytes, .param .u64 of_a, .param .u64 of_b, .param .u32 adds) {
      .reg .b32 %d<128>, %a<4>, %at, %end, %tile, %word, %adds;
      .reg .b64 %to, %from, %image, %x, %of_a, %of_b;
      .reg .pred %p;
      ld.param.u64 %to, [d]; ld.param.u64 %from, [a]; ld.param.u64 %image, [image];
      ld.param.u32 %word, [first]; ld.param.u32 %end, [bytes]; ld.param.u32 %adds, [adds];
      ld.param.u64 %of_a, [of_a]; ld.param.u64 %of_b, [of_b];
      mov.u32 %tile, tiles; add.u32 %tile, %tile, %word;
      cvt.u64.u32 %x, %tile; shr.u64 %x, %x, 4; add.u64 %of_a, %of_a, %x; add.u64 %of_b, %of_b, %x;
      mov.u32 %at, %tid.x; shl.b32 %at, %at, 2; cvt.u64.u32 %x, %at;
      add.u64 %to, %to, %x; add.u64 %from, %from, %x; add.u64 %image, %image, %x;
      add.u32 %end, %end, %tile; add.u32 %at, %at, %tile;
      COPY: ld.global.u32 %word, [%image]; st.shared.u32 [%at], %word;
      add.u64 %image, %image, 512; add.u32 %at, %at, 512; setp.lt.u32 %p, %at, %end; @%p bra COPY;
      fence.proxy.async; bar.sync 0;
      LOADS
      setp.ne.u32 %p, %adds, 0;
      wgmma.fence.sync.aligned;
      PRODUCT;
      wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
      STORES
      ret;
    }]]):gsub("%u%u%u+", {
    NAME = name,
    LOADS = each("ld.global.b32 %dI, [%to + OFFSET];", count) ..
      each("ld.global.b32 %aI, [%from + OFFSET];", 4),
    PRODUCT = ("%s {%s}, %s, %%of_b, %%p%s"):format(opcode(case), each("%dI", count, ", "),
      a.registers and "{%a0, %a1, %a2, %a3}" or "%of_a", options),
    STORES = each("st.global.b32 [%to + OFFSET], %dI;", count),
  })
end

local function module_file()
  local parts = {".version 8.4\n.target sm_90a\n.address_size 64",
    ".extern .shared .align 1024 .b8 tiles[];"}
  for i, case in ipairs(cases) do parts[#parts + 1] = kernel_text("case" .. i, case) end
  return support.temp_file("products.ptx", table.concat(parts, "\n"))
end

local function random_lines(name, count, length)
  local lines = {}
  for line = 0, count - 1 do
    lines[line] = {}
    for k = 0, length - 1 do
      lines[line][k] = name == "b1" and math.random(0, 0xFFFFFFFF)
        or name == "u8" and math.random(0, 255) or math.random(-4, 4)
    end
  end
  return lines
end

-- The offset of an index in a layout's mode, which is a list of lengths and their strides.
local function offset_in(mode, index)
  local offset = 0
  for i = 1, #mode, 2 do
    offset, index = offset + index % mode[i] * mode[i + 1], index // mode[i]
  end
  return offset
end

-- Puts a factor's lines in the image from `start` on. Returns its descriptor and its end.
local function place(image, start, factor, lines)
  local size, width, ANY = size_of(factor[1]), factor.width or 16, 1 << 20
  local leading, stride, by_line, by_k = 9 * 16, 19 * 16
  if width > 16 then leading, stride = 32 * width, 16 * width end
  if not factor.across then
    by_line, by_k = {8, width, ANY, stride}, {16 // size, size, 2, width > 16 and 16 or leading}
  elseif width == 16 then
    by_line, by_k = {8, size, ANY, stride}, {8, 16, 2, leading}
  else
    by_line, by_k = {width // size, size, ANY, leading}, {8, width, 2, stride}
  end
  local pattern, at, last = start + (factor.skew or 0) * 128, factor.at or 0, 0
  for line = 0, #lines do
    for k = 0, #lines[line] do
      local offset = at + offset_in(by_line, line) + offset_in(by_k, k)
      offset = pattern + (offset ~ (offset >> 7) % (width // 16) << 4)
      image[offset // size], last = encodings[factor[1]][lines[line][k]], math.max(last, offset)
    end
  end
  return (pattern + at) >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | (factor.skew or 0) << 49
    | SWIZZLE_MODES[width] << 62, (last // 1024 + 1) * 1024
end

-- Calls `visit(row, column)` for each element of each register of each thread, in that order.
-- `run` elements lie side by side in a thread, and four threads share a row.
local function each_in_registers(columns, run, per_register, visit)
  for register = 0, columns // 2 // per_register - 1 do
    for thread = 0, THREADS - 1 do
      for element = register * per_register, (register + 1) * per_register - 1 do
        visit(offset_in({4, 0, 8, 1, 4, 16}, thread) + element // run % 2 * 8,
          thread % 4 * run + offset_in({run, 1, 2, 0, columns, 4 * run}, element))
      end
    end
  end
end

local function from_bytes(parts)
  local bytes, words = table.concat(parts), {}
  for i = 1, #bytes, 4 do words[#words + 1] = string.unpack("<i4", bytes, i) end
  return mw.buffer("i32", words)
end

local function dot(case, row, column)
  local sum = 0
  for k = 0, #row do
    local common = case[3][1] == "b1" and row[k] & column[k]
    sum = sum + (common and 0 or row[k] * column[k])
    while common and common ~= 0 do sum, common = sum + 1, common & common - 1 end
  end
  return case[3].negated == case[4].negated and sum or -sum
end

local function check(kernel, case)
  local d_type, n, a, b = table.unpack(case)
  local size = size_of(a[1])
  local rows, columns = random_lines(a[1], ROWS, 32 // size), random_lines(b[1], n, 32 // size)
  local image, fragments, before, expected = {}, {}, {}, {}
  local of_a, middle = place(image, 0, a, rows)
  local of_b, bytes = place(image, middle, b, columns)
  local dense = {}
  for i = 1, bytes // size do dense[i] = image[i - 1] or ("\255"):rep(size) end
  each_in_registers(32 // size, 4 // size, 4 // size, function(row, k)
    fragments[#fragments + 1] = encodings[a[1]][rows[row][k]]
  end)
  each_in_registers(n, 2, 4 // size_of(d_type), function(row, column)
    local start = case.start or math.random(-9, 9)
    local sum = start * (case.adds or 1) + dot(case, rows[row], columns[column])
    before[#before + 1], expected[#expected + 1] = start, math.min(sum, 0x7FFFFFFF)
  end)
  local d, first = mw.buffer(dtype(d_type), before), case.far and (227 << 10) - bytes or 0
  kernel:launch({grid = 1, block = THREADS, shared = first + bytes}, d, from_bytes(fragments),
    from_bytes(dense), first, bytes, of_a, of_b, case.adds or 1)
  assert.are.same(expected, d:totable())
end

describe("wgmma", function()
  support.each_device({"sim", "cuda"}, function()
    local module
    for i, case in ipairs(cases) do
      it(("multiplies as %s (%d)"):format(opcode(case):match "m64.*", i), function()
        module = module or mw.module_file(module_file())
        math.randomseed(i)
        check(module:kernel("case" .. i), case)
        assert.are.same({}, mw.findings(true))
      end)
    end
  end)

  it("is written here as NVIDIA's assembler takes it", function()
    local ptxas, path = support.need_ptxas(), module_file()
    support.succeeds(support.exec {ptxas, "-O0", "-arch=sm_90a", path, "-o", path .. ".cubin"})
  end)

  support.each_device({"cpu"}, function()
    it("multiplies with no checker too", function()
      check(mw.module_file(module_file()):kernel("case5"), cases[5])
    end)

    it("is refused in forms that do not exist", function()
      local PRODUCT, D = "wgmma.mma_async.sync.aligned.", " {r, r, r, r}, d, d, 1"
      for text, message in pairs {
        [PRODUCT .. "m64n12k16.f32.f16.f16" .. D .. ", 1, 1, 0, 0"] = "lacks 'wgmma",
        [PRODUCT .. "m64n8k16.f32.f16.bf16" .. D .. ", 1, 1, 0, 0"] = "lacks 'wgmma",
        [PRODUCT .. "m64n40k32.s32.s8.s8" .. D] = "lacks 'wgmma",
        [PRODUCT .. "m64n16k32.s32.s8.s8" .. D] = "expected 8 registers of 32 bits",
        [PRODUCT .. "m64n8k32.s32.s8.s8 {r, r, r, d}, d, d, 1"] = "expected 4 registers of 32 bits",
        [PRODUCT .. "m64n8k8.f32.tf32.tf32" .. D .. ", 2, 1"] = "expected 1 or -1",
        ["setmaxnreg.inc.sync.aligned.u32 100"] = "a multiple of 8 from 24 to 256",
      } do
        local path = support.temp_file("wrong.ptx", ".version 8.4\n.target sm_90a\n" ..
          ".visible .entry run() { .reg .b32 r; .reg .b64 d; " .. text .. "; }")
        support.raises(function()
          mw.module_file(path):kernel("run"):launch({grid = 1, block = THREADS})
          mw.sync()
        end, message)
      end
    end)
  end)
end)
