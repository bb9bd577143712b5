-- What mma, wmma, ldmatrix, stmatrix and movmatrix compute.
local findings = require "sim.findings"
local matrix = require "sim.matrix"
local mw = require "moonwarp"
local support = require "support"

local bits, encode = matrix.bits, matrix.encode

-- Small enough that every sum is exact, and with no pattern that a wrong layout would keep.
local function element(form, operand, row, column, product)
  local hash = (row * 131 + column * 31 + product * 17 + operand:byte() * 7 + 1) * 0x9E3779B1
  hash = (hash ~ hash >> 15) * 0x85EBCA6B >> 20 & 0xffff
  local type = form[operand]
  if type:match "^[ub]%d" then return hash % (1 << bits[type]) end
  if type:match "^s[48]" then return hash % (1 << bits[type]) - (1 << bits[type] - 1) end
  return hash % 9 - 4
end

local function expected(form, row, column, product)
  local sum, is_xor = element(form, "c", row, column, product), form.rest:find "xor"
  for k = 0, form.k - 1 do
    local a, b = element(form, "a", row, k, product), element(form, "b", k, column, product)
    sum = sum + (is_xor and a ~ b or a * b)
  end
  return sum
end

-- Calls `visit(slot, shift, row, column, product)` for each element of an operand, whose registers
-- start at each lane's slot `first`.
local function each_element(form, operand, first, visit)
  local width = bits[form[operand]]
  local packed = math.max(32 // width, 1)
  for lane = 0, 31 do
    for i = 0, matrix.count(form, operand) * packed - 1 do
      visit(lane * matrix.SLOTS + first + i // packed + 1, i % packed * width,
        matrix.place(form, operand, lane, i))
    end
  end
end

local function zeros(count)
  local list = {}
  for i = 1, count do list[i] = 0 end
  return list
end

describe("matrix instructions", function()
  local text = matrix.ptx(matrix.bodies())

  support.each_device({"cpu", "sim", "cuda"}, function()
    local module

    local function run(name, type, values)
      module = module or mw.module_file(support.temp_file("matrix.ptx", text))
      local buffer = mw.buffer(type, values)
      module:kernel(name):launch({grid = 1, block = 32}, buffer)
      return buffer:totable()
    end

    -- Runs a form of mma on the bits that `get(operand, row, column, product)` gives. It calls
    -- `check(bits, row, column, product)` for each element of D.
    local function run_mma(form, get, check)
      local slots, first = zeros(32 * matrix.SLOTS), 0
      for operand in ("abc"):gmatch "." do
        each_element(form, operand, first, function(slot, shift, ...)
          slots[slot] = slots[slot] | get(operand, ...) << shift
        end)
        first = first + matrix.count(form, operand)
      end
      slots = run(form.name, "i64", slots)
      each_element(form, "d", 0, function(slot, shift, ...)
        check(slots[slot] >> shift & -1 >> 64 - bits[form.d], ...)
      end)
    end

    it("multiply in every shape and type of mma", function()
      for _, form in ipairs(matrix.mma_forms) do
        run_mma(form, function(operand, ...)
          return encode(form[operand], element(form, operand, ...))
        end, function(got, ...)
          if got ~= encode(form.d, expected(form, ...)) then
            error(("%s is wrong at %d, %d"):format(form.text, ...))
          end
        end)
      end
      findings.assert_none()
    end)

    -- The bits of a . b + c, where each is given as bits.
    local function dot(shape, types, a, b, c)
      local form, result
      for _, each in ipairs(matrix.mma_forms) do
        if each.text == shape .. ".row.col." .. types then form = each end
      end
      run_mma(form, function(operand, row, column)
        if operand == "c" then return c end
        return operand == "a" and (a[column + 1] or 0) or operand == "b" and b[row + 1] or 0
      end, function(got) result = got end)
      return result
    end

    it("cut each term and the sum toward zero, as an H100 does", function()
      local function f16(a, b, c) return dot("m16n8k16", "f32.f16.f16.f32", a, b, c) end
      local ONE, small = 0x3f800000, {}
      assert.are.equal(ONE, f16({0x0e00}, {0x0c00}, ONE)) -- 1 + 0.75 of its last place
      for i = 1, 16 do small[i] = 0x0800 end
      assert.are.equal(ONE, f16(small, small, ONE)) -- 16 terms of 2^-26 are each lost
      assert.are.equal(ONE + 1, f16(small, {0x0c00, 0x0c00, 0x0c00, 0x0c00}, ONE)) -- of 2^-25 not
      assert.are.equal(0x27800000, f16({1}, {1}, 0)) -- subnormals count
      assert.are.equal(5, f16({}, {}, 5))
      for i = 1, 16 do small[i] = 0x3fff end
      assert.are.equal(0x4283e001, f16(small, small, 0x3fffffff)) -- the most that 16 terms can be
      assert.are.equal(ONE, dot("m16n8k8", "f32.tf32.tf32.f32", {ONE + 0x1fff}, {ONE}, 0))
    end)

    it("round to nearest where the sum is an f16, or follows 8-bit floats", function()
      assert.are.equal(0x3c01, dot("m16n8k16", "f16.f16.f16.f16", {0x1200}, {0x3c00}, 0x3c00))
      assert.are.equal(0x7c00, dot("m16n8k16", "f16.f16.f16.f16", {0x7bff}, {0x4000}, 0))
      assert.are.equal(0x3f800001, dot("m16n8k32", "f32.e4m3.e5m2.f32", {3}, {1}, 0x3f800000))
      assert.are.equal(0x43e00000, dot("m16n8k32", "f32.e4m3.e5m2.f32", {0x7e}, {0x3c}, 0))
    end)

    it("pass on infinities and NaN", function()
      local function bf16(a, b, c) return dot("m16n8k16", "f32.bf16.bf16.f32", a, b, c) end
      local ONE, HUGE, NAN = 0x3f80, 0x7f80, 0x7fffffff
      assert.are.equal(0xff800000, bf16({HUGE, ONE}, {ONE | 0x8000, ONE}, 0))
      assert.are.equal(0x7f800000, bf16({0x7f00}, {0x7f00}, 0))
      assert.are.equal(0xff800000, bf16({0x7f00}, {0x7f00}, 0xff800000))
      assert.are.equal(0, bf16({0x7f00, 0x7f00}, {0x7f00, 0xff00}, 0))
      assert.are.equal(NAN, bf16({HUGE}, {0}, 0))
      assert.are.equal(NAN, bf16({HUGE}, {ONE}, 0xff800000))
      assert.are.equal(NAN, bf16({ONE}, {ONE}, 0xffc00001))
      assert.are.equal(NAN, dot("m16n8k16", "f32.e4m3.e5m2.f32", {0x7f}, {0x3c}, 0))
    end)

    it("wrap or saturate integers, and round doubles as asked", function()
      assert.are.equal(0x80000004, dot("m16n8k32", "s32.s8.u8.s32", {5}, {1}, 0x7fffffff))
      assert.are.equal(0x7fffffff, dot("m16n8k32", "s32.u8.s8.s32.satfinite", {5}, {1}, 0x7ffffffe))
      assert.are.equal(0x80000000, dot("m8n8k32", "s32.s4.u4.s32.satfinite", {8}, {8}, 0x80000001))
      local one, tiny = encode("f64", 1), encode("f64", 2 ^ -60)
      assert.are.equal(one, dot("m8n8k4", "f64.f64.f64.f64", {one}, {tiny}, one))
      assert.are.equal(one + 1, dot("m8n8k4", "f64.f64.f64.f64.rp", {one}, {tiny}, one))
    end)

    it("load, multiply and store in every shape, order and space of wmma", function()
      local function put(words, form, operand, space, get)
        local order, stride = matrix.storage(form, operand, space)
        local type, size = form[operand], form.sizes[operand]
        for row = 0, size[1] - 1 do
          for column = 0, size[2] - 1 do
            local index = order == "row" and row * stride + column or column * stride + row
            local bit = matrix.starts[operand] * 8 + index * bits[type]
            words[bit // 64 + 1] = words[bit // 64 + 1] | encode(type, get(row, column)) << bit % 64
          end
        end
      end
      for _, form in ipairs(matrix.wmma_forms) do
        local sums = {}
        for i = 0, form.m * form.n - 1 do sums[i] = expected(form, i // form.n, i % form.n, 0) end
        for _, space in ipairs(matrix.spaces) do
          local words, name = zeros(1024), space .. "_" .. form.name
          for operand in ("abc"):gmatch "." do
            put(words, form, operand, space,
              function(i, j) return element(form, operand, i, j, 0) end)
          end
          local got = run(name, "i64", words)
          put(words, form, "d", space, function(i, j) return sums[i * form.n + j] end)
          assert(table.concat(words, " ") == table.concat(got, " "), name)
        end
      end
      findings.assert_none()
    end)

    local function check_rows(name, loads, count, transposes)
      local halves = {}
      for i = 1, 4096 do halves[i] = i end
      local got = run(name, "u16", halves)
      for lane = 0, 31 do
        for i = 0, 2 * count - 1 do
          local row, column = lane // 4, lane % 4 * 2 + i % 2
          if transposes then row, column = column, row end
          local held, stored = lane * 8 + i + 1, 2049 + (i // 2 * 8 + row) * 5 % 32 * 24 + column
          if loads then halves[held] = stored else halves[stored] = held end
        end
      end
      assert(table.concat(halves, " ") == table.concat(got, " "), name)
    end

    it("move rows of shared memory to and from fragments", function()
      for _, count in ipairs {1, 2, 4} do
        for _, trans in ipairs {"", "trans"} do
          check_rows("ld" .. count .. trans, true, count, trans ~= "")
          check_rows("st" .. count .. trans, false, count, trans ~= "")
        end
      end
      check_rows("guarded", true, 1, false)
      findings.assert_none()
    end)

    it("transpose a tile in registers", function()
      local slots = zeros(32 * matrix.SLOTS)
      for lane = 0, 31 do slots[lane * matrix.SLOTS + 1] = 2 * lane | 2 * lane + 1 << 16 end
      slots = run("movmatrix", "i64", slots)
      for lane = 0, 31 do
        local first = lane % 4 * 16 + lane // 4
        assert.are.equal(first | first + 8 << 16, slots[lane * matrix.SLOTS + 1])
      end
    end)
  end)

  it("here are all ones that NVIDIA's assembler takes", function()
    local ptxas = support.need_ptxas()
    local path = support.temp_file("matrix.ptx", text)
    support.succeeds(support.exec {ptxas, "-arch=sm_90", path, "-o", path .. ".cubin"})
  end)

  -- Each element of the first is 1 + 4 * 2^-25, and of the second 1 + 0.75 of the last place.
  it("follow the rule of the GPU that is simulated", function()
    support.need_nvrtc()
    local ptx = matrix.ptx {k = [[
      mov.b32 r0, 0x08000800; mov.b32 r1, 0x0c00; mov.b32 r2, 0f3F800000;
      mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {r8, r9, r10, r11}, {r0, r0}, {r1},
        {r2, r2, r2, r2};
      mov.b32 r0, 0x0c000e00; mov.b32 r3, 0;
      mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32 {r12, _, _, _, _, _, _, _}, {r0, r3},
        {r1, r3}, {r2, r2, r2, r2, r2, r2, r2, r2};
      st.v2.b32 [p], {r8, r12};]]}
    local script = ([[local mw = require "moonwarp"
      local out = mw.zeros("u32", 2)
      mw.module_file(%q):kernel("k"):launch({grid = 1, block = 32}, out)
      print(out[0] & 1, out[1] & 1)]]):format(support.temp_file("k.ptx", (ptx:gsub("_90", "_75"))))
    for arch, bits_set in pairs {["75"] = "0\t0\n", ["80"] = "0\t1\n", ["90"] = "1\t1\n"} do
      local result = support.run_script(script, {device = "sim", env = {MOONWARP_SIM_ARCH = arch}})
      assert.are.equal(bits_set, support.succeeds(result), arch)
    end
  end)

  support.each_device({"cpu"}, function()
    local function launch(line)
      local path = support.temp_file("wrong.ptx", matrix.ptx {k = line .. ";"})
      mw.module_file(path):kernel("k"):launch({grid = 1, block = 32}, mw.zeros("i64", 1024))
    end

    it("in a form that no card has are refused by name", function()
      for _, opcode in ipairs {"mma.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32",
        "mma.sync.aligned.m16n8k16.col.row.f32.f16.f16.f32",
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.bf16.f32",
        "mma.sync.aligned.m16n8k16.row.col.f16.bf16.bf16.f16",
        "mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32", "mma.sync.aligned.row.col",
        "wmma.load.a.sync.aligned.col.m8n8k32.s4", "wmma.load.c.sync.aligned.row.m16n16k16.bf16",
        "wmma.load.a.sync.aligned.row.m16n16k16.f32", "ldmatrix.sync.aligned.m8n8.x3.b16"} do
        support.raises(function() launch(opcode .. " r0") end,
          "the simulator lacks '" .. opcode:sub(1, 30))
      end
    end)

    it("with too few or too many registers are an error", function()
      for line, count in pairs {
        ["ldmatrix.sync.aligned.m8n8.x4.shared.b16 {r0, r1}, [s]"] = 4,
        ["stmatrix.sync.aligned.m8n8.x1.shared.b16 [s], {r0, r1}"] = 1,
        ["wmma.load.a.sync.aligned.row.m16n16k16.f16 {r0, r1, r2, r3}, [p]"] = 8,
        ["mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {r0, r1}, {r0}, {r0}, {r0}"] = 2,
      } do
        support.raises(function() launch(line) end,
          "wrong.ptx:7: expected " .. count .. " values")
      end
    end)
  end)
end)
