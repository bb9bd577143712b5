local mw = require "moonwarp"
local support = require "support"
local read_png = require "files.png"

local path = support.temp_dir() .. "/a.png"
local DARK, BRIGHT, MIDDLE, NAN = {68, 1, 84}, {253, 231, 37}, {33, 145, 140}, {255, 0, 255}

local function saved(dtype, rows, style)
  mw.buffer(dtype, rows):save(path, style)
  return read_png(path)
end

describe("a PNG", function()
  support.each_device({"cpu", "cuda"}, function()
    it("holds RGB and RGBA bytes as they are", function()
      local rgb = {{{1, 2, 3}, {4, 5, 6}, {0, 0, 0}}, {{255, 0, 7}, {9, 9, 9}, {128, 127, 254}}}
      assert.same(rgb, saved("u8", rgb))
      assert.same({{{1, 2, 3, 4}}}, saved("u8", {{{1, 2, 3, 4}}}))
    end)

    it("is made of a view with gaps", function()
      mw.buffer("u8", {{{1, 4}}, {{2, 5}}, {{3, 6}}}):permute(1, 2, 0):save(path)
      assert.same({{{1, 2, 3}, {4, 5, 6}}}, read_png(path))
    end)
  end)

  it("shows each byte of a 2-D buffer as that grey", function()
    local values, greys = {}, {}
    for i = 0, 255 do values[i + 1], greys[i + 1] = i, {i, i, i} end
    assert.same({greys}, saved("u8", {values}))
  end)

  it("takes float colours from 0 to 1", function()
    assert.same({{{0, 128, 255}, {0, 255, 0}}}, saved("f32", {{{0, 0.5, 1}, {-3, 7, 0 / 0}}}))
  end)

  it("spreads a colour map over the finite values", function()
    assert.same({{DARK, MIDDLE, BRIGHT}, {NAN, BRIGHT, DARK}},
      saved("f32", {{-2, 3, 8}, {0 / 0, 1 / 0, -1 / 0}}))
    assert.same({{DARK, MIDDLE, BRIGHT}}, saved("f64", {{-1.7e308, 0, 1.7e308}}))
    assert.same({{DARK, BRIGHT}}, saved("u64", {{1, -1}}))
    assert.same({{DARK, DARK}}, saved("i32", {{5, 5}}))
  end)

  it("shows booleans as black and white, and 8-bit floats by their values", function()
    assert.same({{{0, 0, 0}, {255, 255, 255}}}, saved("bool", {{false, true}}))
    assert.same({{{255, 255, 255}}}, saved("bool", {{true}}))
    assert.same({{DARK, MIDDLE, BRIGHT}}, saved("e4m3", {{-2, 3, 8}}))
  end)

  it("takes a scale and a map", function()
    assert.same({{{0, 0, 0}, {51, 51, 51}, {255, 255, 255}}},
      saved("f16", {{-1, 2, 11}}, {min = 0, max = 10, colormap = "gray"}))
  end)

  it("is refused for a wrong shape or option", function()
    local function refuses(buffer, style, cause)
      support.raises(function() buffer:save(path, style) end, "picture_spec.lua:", cause)
    end
    refuses(mw.zeros("f32", 4), nil, "a picture needs the shape (height, width)")
    refuses(mw.zeros("f32", 2, 2, 2), nil, "a picture needs the shape")
    refuses(mw.zeros("c64", 2, 2), nil, "a picture cannot be of c64")
    refuses(mw.zeros("f32", 0, 2), nil, "sides must be from 1 to 1000000 pixels")
    refuses(mw.zeros("f32", 1, 1), {colormap = "jet"}, "unknown colormap 'jet'")
    refuses(mw.zeros("f32", 1, 1), {colourmap = "gray"}, "colormap")
    refuses(mw.zeros("f32", 1, 1), {min = "low"}, "'min' must be a finite number")
  end)
end)

describe("b:show", function()
  local function shown(statement)
    return support.succeeds(support.run {"-e", statement})
  end

  it("draws in ASCII where there is no terminal, averaging what it shrinks", function()
    assert.equal(" =@\n", shown [[
      local row = {0, 0, 0, 255, 255, 255}
      mw.buffer("u8", {row, row, row, row}):show {columns = 3}]])
  end)

  it("puts two pixels in a character", function()
    assert.equal("\27[38;2;1;2;3;48;2;4;5;6m▀\27[0m\n",
      shown "mw.buffer('u8', {{{1, 2, 3}}, {{4, 5, 6}}}):show {color = true, columns = 1}")
  end)

  it("fits 80 columns and 24 rows", function()
    assert.equal((" "):rep(80) .. "\n", shown "mw.zeros('u8', 1, 5000):show()")
    assert.equal((" \n"):rep(24), shown "mw.zeros('u8', 5000, 1):show()")
  end)

  it("refuses a size that is out of range", function()
    support.raises(function() mw.zeros("u8", 1, 1):show {rows = 0} end, "'rows' must be from 1 to")
  end)
end)

it("a colormap for a picture that has its own colours gets a warning", function()
  local result = support.run_script [[
    require "moonwarp".zeros("u8", 2, 2, 3):show {colormap = "heat"}]]
  support.succeeds(result)
  support.contains(result.stderr, ":1: 'colormap' is for a buffer with two axes")
end)
