-- No argument, option or element of a list is silently dropped.
local mw = require "moonwarp"
local support = require "support"

it("every export refuses one argument too many, and an unknown option", function()
  support.need_nvrtc()
  local output = support.succeeds(support.run({"--device=sim", "tests/harden/arguments.lua"},
    {env = {HARDEN_FOLDER = support.temp_dir()}}))
  local lines = {}
  for line in output:gmatch("[^\n]+") do
    if line:find("^%S+ with ") then lines[#lines + 1] = line end
  end
  assert.equal("", table.concat(lines, "\n"))
  assert.is_true(tonumber(output:match("tried (%d+) calls")) > #require "moonwarp.manual".entries)
end)

it("the error gives the line, the function, its parameters and the count", function()
  support.raises(function() mw.zeros("u8", 1):fill(1, nil, 2, nil) end,
    "arguments_spec.lua:", "buffer:fill(value [, stream]) was given 3 arguments")
end)

describe("a table as a list", function()
  local function proxy(length)
    return setmetatable({}, {__len = length and function() return length end,
      __index = function(_, i) return 10 * i end})
  end

  it("may be a vector, have __len and __index, or come from table.pack", function()
    local rows = mw.buffer("i32", {mw.vec3(1, 2, 3), proxy(3), table.pack(7, 8, 9)})
    assert.same({{1, 2, 3}, {10, 20, 30}, {7, 8, 9}}, rows:totable())
    assert.same({4, 5, 6}, rows[0]:copy(mw.vec3(4, 5, 6)):totable())
    assert.same({1, 2}, mw.buffer("i32", mw.vec2(1, 2)):totable())
    assert.same({2, 3}, mw.zeros("u8", mw.vec2(2, 3)).shape)
    assert.same({10, 20}, mw.zeros("u8", 200):reshape(proxy(2)).shape)
    assert.same({2, 0}, mw.buffer("i32", {{}, {}}).shape)
  end)

  it("may have named fields beside a buffer's elements, with a warning", function()
    local result = support.run_script [[
      local mw = require "moonwarp"
      print(#mw.buffer("f32", {{1, 2, label = "a"}, {3, 4, label = "b"}}))]]
    assert.equal("2\n", support.succeeds(result))
    assert.matches("^[^\n]*:2: a table has named fields[^\n]*\n$", result.stderr)
    support.raises(function() mw.zeros("f32", {2, label = 1}) end, "the shape has the key 'label'")
  end)

  it("is refused if any of it would go unread", function()
    for words, values in pairs {
      ["table[1] has the key 'x', but must be a list"] = {{x = 1}},
      ["the table has an element [9], but none at [3]"] = {1, 2, [9] = 3},
      ["table[2] has an element [0], but a table's elements count from 1"] = {{1}, {[0] = 1, 2}},
      ["the table has an element [-1]"] = {[-1] = 1},
      ["the table has 1.5 as a key"] = {[1.5] = 1},
      ["the table has elements through __index, but no __len"] = proxy(),
      ["the table has the length -1"] = proxy(-1),
      ["table[2] has length 2, where 3 is needed"] = {mw.vec3(1), mw.vec2(1)},
      ["cannot store a buffer (table[1])"] = {mw.zeros("f32", 2)},
    } do
      support.raises(function() mw.buffer("f32", values) end, words)
    end
    local x = mw.zeros("f32", 2)
    support.raises(function() x:copy {1, 2, [4] = 3} end, "has an element [4]")
    support.raises(function() x:copy({1, 2}, "stream") end, "stream expected")
    support.raises(function() x:reshape {2, [3] = 1} end, "the shape has an element [3]")
    support.raises(function() mw.thread({1, x = 2}, 0, {cover = 4}) end, "the thread index")
  end)
end)

it("an unknown key gets a suggestion only if one is like it", function()
  local x = mw.zeros("f32", 2, 2)
  local function refuses(method, options, message)
    support.raises(function() x[method](x, options) end, message)
  end
  refuses("argsort", {type = 1}, "unknown option 'type' (there are 'axis', ")
  refuses("cumsum", {descending = 1}, "unknown option 'descending' (there are 'axis', ")
  refuses("plot", {seed = 1}, "'seed' (there are 'min', 'max', 'columns', 'rows' and 'color')")
  for _, key in ipairs {"seed", "layout", ""} do
    support.raises(function() x:eq(1, {[key] = 1}) end, "'" .. key .. "' (there is only 'out')")
  end
  for key, meant in pairs {
    gird = "grid", GRID = "grid", blocks = "block", threadsPerBlock = "block", coop = "cooperative",
    cooprativ = "cooperative", my_stream = "stream",
  } do
    support.raises(function() mw.config {[key] = 1} end, "(did you mean '" .. meant .. "'?)")
  end
  support.raises(function() x:eq(1, {x}) end, "an option needs a name")
  refuses("sum", setmetatable({}, {__index = {axis = 0}}), "the table of options has 'axis' only")
end)

it("a config or a size does not lose the keys that it inherits", function()
  local function child(own, parent) return setmetatable(own, {__index = parent}) end
  support.raises(function() mw.config(child({cover = 8}, child({}, {block = 2}))) end,
    "the launch config has 'block' only through __index")
  support.raises(function() mw.grid(child({x = 8}, {y = 2})) end, "has 'y' only through __index")
  assert.equal(4, mw.config(child({block = 4}, {block = 2, method = print})).block.x)
  assert.equal(mw.grid(2, 3), mw.grid(mw.vec2(2, 3)))
end)

it("ipairs over a buffer says to use pairs", function()
  for _, length in ipairs {0, 1, 3} do
    support.raises(function()
      for _, value in ipairs(mw.zeros("u8", length)) do assert.equal(0, value) end
    end, "out of bounds", "use pairs")
  end
  assert.not_matches("pairs", support.raises(function() return mw.zeros("u8", 3)[3] end))
end)

it("mw.load warns when it reads a .npy header as elements", function()
  local result = support.run_script([[
    local mw = require "moonwarp"
    local x = mw.zeros("f32", 4)
    x:save("t.npy")
    x:save("t.bin")
    print(#mw.load("t.npy"), #mw.load("t.bin", "f32"))
    print(mw.load("t.npy", "f32"):bytes() == io.open("t.npy"):read("a"))]],
    {cwd = support.temp_dir()})
  assert.equal("4\t4\ntrue\n", support.succeeds(result))
  assert.matches("^[^\n]*script.lua:6: mw.load was given a type[^\n]*'t.npy'[^\n]*\n$",
    result.stderr)
end)
