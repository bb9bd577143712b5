local mw = require "moonwarp"
local support = require "support"
local display = require "moonwarp.display"

local function counting(count)
  local values = {}
  for i = 1, count do values[i] = i - 1 end
  return mw.buffer("i32", values)
end

describe("a printed buffer", function()
  support.each_device(function()
    it("gives its type, shape, device and ends", function()
      assert.equal(("i32[1000] on %s: {0, 1, 2, ..., 997, 998, 999}"):format(mw.device().name),
        tostring(counting(1000)))
    end)

    it("steps over a view's gaps", function()
      local view = counting(6):reshape(2, 3):t():slice(2, 2, -2)
      support.contains(tostring(view), "{{2, 5},\n {0, 3}}")
    end)
  end)

  it("lines up the corners of a matrix", function()
    assert.equal([[
i32[100][7] on cpu:
{{  0,   1,   2, ...,   4,   5,   6},
 {  7,   8,   9, ...,  11,  12,  13},
 { 14,  15,  16, ...,  18,  19,  20},
 ...,
 {679, 680, 681, ..., 683, 684, 685},
 {686, 687, 688, ..., 690, 691, 692},
 {693, 694, 695, ..., 697, 698, 699}}]], tostring(counting(700):reshape(100, 7)))
    assert.equal("i32[2][2][1] on cpu:\n{{{0},\n  {1}},\n {{2},\n  {3}}}",
      tostring(counting(4):reshape(2, 2, 1)))
  end)

  it("spells each number as its type holds it", function()
    assert.equal("f32[5] on cpu: {0.1, -2.0, 1e+20, nan, -inf}",
      tostring(mw.buffer("f32", {0.1, -2, 1e20, 0 / 0, -1 / 0})))
    assert.equal("u64[2] on cpu: {18446744073709551615, 9223372036854775808}",
      tostring(mw.buffer("u64", {-1, math.mininteger})))
  end)

  it("spells booleans, complex numbers and 8-bit floats", function()
    assert.equal("bool[2] on cpu: {true, false}", tostring(mw.buffer("bool", {true, false})))
    assert.equal("c64[3] on cpu: {1.0+2.0i, -0.1-0.0i, inf+nani}",
      tostring(mw.buffer("f32", {1, 2, -0.1, -0.0, 1 / 0, 0 / 0}):reinterpret("c64")))
    assert.equal("e4m3[2] on cpu: {0.1016, 448.0}", tostring(mw.buffer("e4m3", {0.1, 1000})))
    assert.equal("e5m2[1] on cpu: {57344.0}", tostring(mw.buffer("e5m2", {57344})))
  end)

  it("leaves columns out of a complex matrix until its lines fit", function()
    local function first_row(rows, columns, re)
      local values = {}
      for i = 1, rows * columns do values[i] = mw.complex(re, i % 10) end
      return tostring(mw.buffer("c64", values):reshape(rows, columns)):match("\n(.-)\n")
    end
    assert.equal("{{0.125+1.0i, 0.125+2.0i, 0.125+3.0i, ..., 0.125+8.0i, 0.125+9.0i, 0.125+0.0i},",
      first_row(10, 10, 0.125))
    for _, rows in ipairs {10, 100} do
      assert.equal("{{-0.123456+1.0i, -0.123456+2.0i, ..., -0.123456+9.0i, -0.123456+0.0i},",
        first_row(rows, 10, -0.123456))
    end
    assert.is_nil(first_row(8, 8, 1):find("...", 1, true))
  end)

  it("shows only the corners of six long axes", function()
    local text = tostring(mw.zeros("u8", 5, 5, 5, 5, 5, 5))
    support.contains(text, "u8[5][5][5][5][5][5] on cpu:\n{{{{{{0, ..., 0},\n     ...,\n")
    assert.equal(64, select(2, text:gsub("0", "")))
  end)

  it("may be empty or freed", function()
    local buffer = mw.zeros("u8", 3, 0)
    assert.equal("u8[3][0] on cpu: {}", tostring(buffer))
    buffer:free()
    support.contains(tostring(buffer), "freed")
  end)

  support.each_device({"cuda"}, function()
    it("reads only what it shows", function()
      local buffer, bytes = mw.zeros("f32", 500, 500), 0
      mw.trace(true)
      local text = tostring(buffer)
      mw.trace(false)
      for event in mw.timeline(true) do bytes = bytes + event.bytes end
      assert.equal(36, select(2, text:gsub("0%.0", "")))
      assert.equal(36 * 4, bytes)
    end)
  end)
end)

describe("a value at the prompt", function()
  it("says what it is", function()
    local kernel = mw.kernel(function() end, {name = "idle"})
    support.contains(display.value(kernel), "kernel", "idle")
    support.contains(display.value(mw.config {grid = 2, block = 8}), "config", "2", "8")
    support.contains(display.value(mw.warp_shfl), "warp_shfl")
    support.contains(display.value(mw.plan(function() kernel:launch {cover = 1} end)), "plan", "1")
  end)

  it("shows a table's contents", function()
    assert.equal('{1, "a\\n", [5] = true, ["a b"] = {}, z = grid(1, 1, 1)}',
      display.value {1, "a\n", z = mw.grid(1), ["a b"] = {}, [5] = true})
  end)

  it("stops at a cycle, or at a long list", function()
    local loop = {}
    loop[1] = loop
    assert.equal("{{{{...}}}}", display.value(loop))
    assert.matches(", 39, %.%.%. 60 more}$", display.value(counting(100):totable()))
  end)
end)

describe("amounts", function()
  it("take the nearest unit", function()
    assert.same({"12 ns", "1 ms", "2.5 s", "4000 s"}, {display.seconds(12e-9),
      display.seconds(999.7e-6), display.seconds(2.5), display.seconds(4000)})
    assert.same({"12 B", "64 MiB"}, {display.bytes(12), display.bytes(1 << 26)})
  end)
end)
