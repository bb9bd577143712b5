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

    it("holds grey and alpha", function()
      mw.buffer("f32", {{{0, 1}, {0.5, 0.2}}}):save(path)
      assert.same({{{0, 255}, {128, 51}}}, mw.load(path):totable())
    end)

    it("holds exact samples from a view with gaps", function()
      mw.buffer("u16", {{{1}, {258}}, {{65535}, {4}}}):permute(1, 0, 2):save(path, {exact = true})
      assert.same({{1, 65535}, {258, 4}}, mw.load(path):totable())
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

  it("has every pixel of a long row", function()
    local values = mw.from_bytes("u8", ("abcdefg"):rep(30000)):reshape(2, 35000, 3)
    values:save(path)
    assert.is_true(values:bytes() == mw.load(path):bytes())
  end)

  it("is refused for a wrong shape or option", function()
    local function refuses(buffer, style, cause)
      support.raises(function() buffer:save(path, style) end, "picture_spec.lua:", cause)
    end
    refuses(mw.zeros("f32", 4), nil, "a picture needs the shape (height, width)")
    refuses(mw.zeros("f32", 2, 2, 5), nil,
      "(height, width, 1, 2, 3 or 4), and this is f32[2][2][5]")
    refuses(mw.zeros("c64", 2, 2), nil, "a picture cannot be of c64")
    refuses(mw.zeros("f32", 0, 2), nil, "sides must be from 1 to 1000000 pixels")
    refuses(mw.zeros("f32", 1, 1), {colormap = "jet"}, "unknown colormap 'jet'")
    refuses(mw.zeros("f32", 1, 1), {colourmap = "gray"}, "colormap")
    refuses(mw.zeros("f32", 1, 1), {min = "low"}, "'min' must be a finite number")
    for _, dtype in ipairs {"f32", "i8", "i16", "u32", "bool", "c64"} do
      refuses(mw.zeros(dtype, 1, 1), {exact = true}, "needs a buffer of u8 or u16, not " .. dtype)
    end
    for key, value in pairs {min = 0, max = 255, colormap = "gray"} do
      refuses(mw.zeros("u8", 1, 1), {exact = true, [key] = value}, "it takes no '" .. key .. "'")
    end
    refuses(mw.zeros("u8", 1, 1), {exact = 1}, "'exact' must be true or false")
    refuses(mw.empty("u8", 16385, 16384), {exact = true}, "past the limit of 268435456 pixels")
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

  it("draws grey with alpha as its grey", function()
    assert.equal("\27[38;2;1;1;1;48;2;4;4;4m▀\27[0m\n",
      shown "mw.buffer('u8', {{{1, 2}}, {{4, 5}}}):show {color = true, columns = 1}")
  end)

  it("averages across a long row", function()
    assert.equal(" =@\n", shown [[
      local row = mw.zeros("u8", 1, 60000)
      row[0]:slice(30000):fill(255)
      row:show {columns = 3}]])
  end)

  it("draws a view that repeats its elements as it draws a copy", function()
    for _, view in ipairs {"ramp", "ramp:t()", "ramp:reshape(3, 1, 1):expand(3, 90, 3)"} do
      local start = "ramp = mw.buffer('u8', {{0, 90, 255}}) view = " .. view ..
        " if #view.shape == 2 then view = view:expand(#view == 1 and {70, 3} or {3, 70}) end "
      assert.equal(shown(start .. "view:to('cpu'):show {color = true, columns = 9}"),
        shown(start .. "view:show {color = true, columns = 9}"))
    end
  end)

  support.each_device({"cpu", "cuda"}, function()
    it("refuses too many repeated pixels before it copies any, as b:save does", function()
      local huge = mw.zeros("u8", 1, 1):expand(1000000, 999999)
      local cause = "a picture of 999999 x 1000000 is past the limit of 268435456 pixels"
      support.raises(function() huge:show() end, cause)
      support.raises(function() huge:save(path) end, cause)
    end)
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

it("16-bit colours that are clipped for want of a scale get a warning", function()
  local result = support.run_script(([[local mw, path = require "moonwarp", %q
    local deep = mw.buffer("u16", {{{0, 255, 256}}})
    deep:save(path) assert(mw.load(path):bytes() == "\0\255\255")
    mw.buffer("u16", {{{256, 0}}}):show()
    deep:save(path, {max = 255}) deep:save(path, {exact = true}) deep:show {max = 65535}
    deep[0]:save(path) mw.buffer("u16", {{{0, 255, 255}}}):save(path)
    deep:reshape(1, 3, 1):show {colormap = "heat"}]]):format(path))
  support.succeeds(result)
  local warning = "this u16 picture has samples over 255, which are clipped to white; give " ..
    "max = 65535 to scale them"
  support.contains(result.stderr, ":3: " .. warning .. ", or exact = true to keep all 16 bits\n",
    ":4: " .. warning .. "\n")
  assert.equal(2, select(2, result.stderr:gsub("\n", "")))
end)

it("an exact PNG that cannot be written is an error with the system's cause", function()
  local full = support.exec {"sh", "-c", 'trap "" XFSZ; ulimit -f 8; exec "$0" "$@"',
    support.moonwarp, "-e", ([[local bytes = {}
      for i = 1, 99999 do bytes[i] = math.random(0, 255) end
      mw.buffer("u8", {bytes}):save(%q, {exact = true})]]):format(path)}
  support.contains(full.stderr, "cannot save", "File too large")
end)
