-- mw.parse_json and mw.regex_matches.
local mw = require "moonwarp"
local support = require "support"

local function refuses(words, fn, text, pattern)
  support.raises(function() fn(text, pattern) end, words)
end

describe("mw.parse_json", function()
  it("gives each kind of value", function()
    local value = mw.parse_json [=[{"a": [1, -2.5, true, false, null, {}], "whole": 2.0,
      "é\n": "\ud83d\ude00\u0000", "big": 9007199254740993,
      "twice": 1, "twice": 2, "none": null}]=]
    assert.same({a = {1, -2.5, true, false, nil, {}}, ["é\n"] = "😀\0", big = (1 << 53) + 1,
      whole = 2, twice = 2}, value)
    assert.same({"integer", "float"}, {math.type(value.big), math.type(value.whole)})
    for text, lone in pairs {["7"] = 7, ['"a"'] = "a", ["true"] = true} do
      assert.equal(lone, mw.parse_json(text))
    end
    assert.is_nil(mw.parse_json "null")
  end)

  it("makes every number a float if an integer passes 64 bits", function()
    local value = mw.parse_json "[1000000000000000019884624838656, 3]"
    assert.same({1e30, "float"}, {value[1], math.type(value[2])})
  end)

  it("nests 32 deep, and counts no bracket in a string", function()
    local value = mw.parse_json(("["):rep(32) .. [["\\", "\"[[{"]] .. ("]"):rep(32))
    for _ = 1, 31 do value = value[1] end
    assert.same({"\\", '"[[{'}, value)
    refuses("the JSON nests more than 32 deep", mw.parse_json, '["\\\\", ' .. ("["):rep(32))
  end)

  it("says where the text is wrong", function()
    refuses("the JSON is not valid, at line 2, column 5", mw.parse_json, '{\n"a" 1}')
    for _, text in ipairs {"", "[1] 2", '"\xff"', "1e999", "]]", '{"\\u0000": 1}'} do
      refuses("the JSON is not valid", mw.parse_json, text)
    end
    refuses("string expected, got number", mw.parse_json, 1)
  end)
end)

describe("mw.regex_matches", function()
  it("lists whole matches, by Unicode's classes", function()
    assert.same({"naïve", "東京", "٤٢", "x"}, mw.regex_matches("naïve 東京٤٢\0x😀", [[(\p{L})+|\d+]]))
    assert.same({"  ", " "}, mw.regex_matches("a   b ", [[\s+(?!\S)]]))
  end)

  it("passes over empty matches", function()
    assert.same({"aa", "a"}, mw.regex_matches("baaéa", "a*"))
    assert.same({}, mw.regex_matches("", "a*"))
    assert.same({}, mw.regex_matches("ab", ""))
  end)

  it("refuses a wrong pattern, text that is not UTF-8, and an endless search", function()
    refuses("the regular expression is not valid: missing closing", mw.regex_matches, "a", "(a")
    refuses("the regular expression is not valid", mw.regex_matches, "é", [[\C]])
    refuses("cannot search the text: UTF-8 error", mw.regex_matches, "a a \xff", "a")
    refuses("cannot search the text: match limit", mw.regex_matches, ("a"):rep(40) .. "!",
      "(*LIMIT_MATCH=1000)^(a+)+$")
    refuses("string expected, got nil", mw.regex_matches, "a")
  end)
end)
