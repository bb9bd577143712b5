local mw = require "moonwarp"
local support = require "support"

local function plotted(statement, device)
  return support.succeeds(support.run {"--device", device or "cpu", "-e", statement})
end

describe("b:plot", function()
  support.each_device(function(device)
    it("draws a line for each row, in plain text where there is no terminal", function()
      assert.equal([[
4 |++*                ***
  |  ++++***     *****
2 |      ++++****
  |          ++++++
0 |                ++++++
  +----------------------
   0    * [0]  + [1]    2
]], plotted("mw.buffer('i32', {{4, 4}, {2, 1}, {4, 0}}):t():plot {columns = 25, rows = 7}", device))
    end)
  end)

  it("leaves a gap for what is not finite", function()
    assert.equal("2 |     **\n1 |** *\n", plotted [[
      mw.buffer("f32", {1, 1, 0 / 0, 1, 1 / 0, 2, 2}):plot {columns = 10, rows = 2}]])
  end)

  it("keeps a spike of one element among a million", function()
    assert.equal(" 1 |  *\n   |*********\n-1 |      *\n", plotted [[
      local b = mw.zeros("e4m3", 1000000)
      b[250001], b[749999] = 1, -1
      b:plot {columns = 13, rows = 3}]])
  end)

  it("takes a scale, and clamps to it", function()
    assert.equal("2 |  *\n  | *\n0 |*\n",
      plotted "mw.buffer('f64', {-9, 1, 9}):plot {min = 0, max = 2, columns = 6, rows = 3}")
  end)

  it("draws a constant in the middle, and says when there is nothing to draw", function()
    assert.equal("  |\n7 |***\n  |\n  |\n7 |*\n  |\n(no elements)\n(no elements)\n" ..
      "(no finite elements)\n", plotted [[
      mw.buffer("u8", {7, 7}):plot {columns = 6, rows = 3}
      mw.buffer("u8", {7}):plot {columns = 6, rows = 3}
      mw.zeros("f32", 0):plot()
      mw.zeros("f32", 0, 3):plot()
      mw.buffer("f32", {0 / 0}):plot()]])
  end)

  it("labels a range of any width, and any type", function()
    local labels = plotted [[
      for _, case in ipairs {
        {"f64", 1000000, 1000000.5}, {"f64", -1.7e308, 1.7e308}, {"f64", 0, 5e-324}, {"u64", 0, -1},
        {"i64", math.mininteger, math.maxinteger}, {"bool", false, true},
      } do
        mw.buffer(case[1], {case[2], case[3]}):plot {rows = 2}
      end]]:gsub(" *(%S+) | *%*+\n", "%1 ")
    assert.equal("1000000.5 1000000 1.7e+308 -1.7e+308 4.941e-324 0 1.845e+19 0 " ..
      "9.223e+18 -9.223e+18 1 0 ", labels)
  end)

  it("puts eight dots in a character, in colour", function()
    assert.equal("\27[34m⡠\27[0m\27[34m⠊\27[0m\n",
      plotted "mw.buffer('u8', {0, 1, 2, 3}):plot {color = true, columns = 2, rows = 1}")
  end)

  it("fits 80 columns and 16 rows", function()
    local widths = {}
    for line in plotted "mw.buffer('f32', {1, 2}):plot()":gmatch("[^\n]+") do
      widths[#widths + 1] = #line
    end
    assert.same({16, 80}, {#widths, math.max(table.unpack(widths))})
  end)

  it("refuses what it cannot draw", function()
    local function refuses(buffer, options, cause)
      support.raises(function() buffer:plot(options) end, "plot_spec.lua:", cause)
    end
    refuses(mw.zeros("c64", 2), nil, "a plot cannot be of c64")
    refuses(mw.zeros("u8", 2, 2, 2), nil, "one axis, or two for several lines, not 3")
    refuses(mw.zeros("u8", 1001, 2), nil, "use b:t():plot()")
    refuses(mw.zeros("u8", 2), {colormap = "heat"}, "plot option 'colormap'")
    refuses(mw.zeros("u8", 2), {max = 1 / 0}, "the plot option 'max' must be a finite number")
  end)
end)
