-- scripts/gpt2.lua on small random checkpoints, against NumPy. `make test-gpt2` has the real one.
package.path = "scripts/?.lua;" .. package.path
local support = require "support"
local checkpoint = require "gpt2.checkpoint"
local Decoder = require "gpt2.decoder"
local Folder = require "gpt2.folder"
local Tokenizer = require "gpt2.tokenizer"

local root

-- One of tiny.py's checkpoints.
local function tiny(name)
  if not root then
    local python, made = support.need_numpy(), support.temp_dir()
    support.succeeds(support.exec {python, "-B", "tests/gpt2/tiny.py", made})
    root = made
  end
  return Folder.new(root .. "/" .. name)
end

-- A copy of one, whose file has had `old` replaced by `new`; or is `old`; or is missing.
local function changed(name, file, old, new)
  local path = support.temp_dir() .. "/copy/"
  support.succeeds(support.exec {"cp", "-R", tiny(name).path, path})
  if new then
    local text, count = support.read(path .. file):gsub(old, new, 1)
    assert.equal(1, count)
    support.write(path .. file, text)
  elseif old then
    support.write(path .. file, old)
  else
    assert(os.remove(path .. file))
  end
  return Folder.new(path)
end

local function run(folder, ...)
  return support.run {"--device=cpu", "scripts/gpt2.lua", folder.path, ...}
end

local function text_of(expected, count)
  local text = expected.prompt
  for n = 1, count do text = text .. string.char(table.unpack(expected.bytes[n])) end
  return text .. "\n"
end

describe("GPT-2's tokenizer", function()
  -- The tokens of each text. tiny.py's merges would also join "er4", "w'" and the middle of "éé".
  local CUTS = {
    {"low", " lower", "'s"}, {"low", "er", "42", " 4", "7"}, {"low", "'s", "'", "S"},
    {"a", "  ", " low", "  ", " "}, {"\n\n", "\n", "a", "\n", "\n", "b", "\n\n"}, {"aa", "aa", "a"},
    {"é", "é", "'s"}, {"low", " ", "<|endoftext|>", "<|endoftext|>", " low"}, {"\0", "'", "s"},
    {"\xe6", "\x9d", "\xb1", "'s"}, -- a CJK letter
    {"\xf0", "\xb1", "\x8d", "\x90", "'s"}, -- a letter of Unicode 15
    {"\xd9", "\xa4", "'s"}, -- an Arabic digit
    {"\xc2", "\xa0", "'s"}, -- a space that does not break
    {"\xf0", "\x9f", "\x98", "\x80", "'", "s"}, -- an emoji, which takes the apostrophe
    {"e", "\xcc", "\x81", "'", "s"}, -- as does a combining accent
    {},
  }

  local function cut(folder, text)
    local tokenizer, tokens = Tokenizer.load(folder, 300), {}
    for i, id in ipairs(tokenizer:encode(text)) do tokens[i] = tokenizer:decode {id} end
    return tokens
  end

  for name, files in pairs {plain = "vocab.json and merges.txt", f16 = "tokenizer.json",
    bf16 = "a tokenizer.json with pairs"} do
    it("cuts and merges by " .. files, function()
      for _, tokens in ipairs(CUTS) do
        assert.same(tokens, cut(tiny(name), table.concat(tokens)))
      end
    end)
  end

  it("takes the longest added token, and adds a space if told to", function()
    local added = changed("plain", "added_tokens.json", '{"<é": 280, "<é>": 281}')
    assert.same({"a", "<é>", "<é"}, cut(added, "a<é><é"))
    local spacing = changed("f16", "tokenizer.json", '(prefix_space": )false', "%1true")
    assert.same({" low", "<|endoftext|>", " low"}, cut(spacing, "low<|endoftext|> low"))
  end)
end)

describe("GPT-2's decoder", function()
  local function check(name, count)
    local folder = tiny(name)
    local expected, config = folder:read_json "expected.json", checkpoint.read_config(folder)
    local ids = Tokenizer.load(folder, config.vocab_size):encode(expected.prompt)
    local decoder = Decoder.new(config, checkpoint.read_weights(folder, config))
    for n = 1, count or config.n_positions + 1 - #ids do
      assert.equal(expected.tokens[n], n == 1 and decoder:start(ids) or decoder:step())
      for id, logit in ipairs(decoder.logits[0]:totable()) do
        assert.near(expected.logits[n][id], logit, 2e-4)
      end
    end
    return decoder, ids, expected
  end

  local gpu = support.has_gpu and "cuda" or nil
  support.each_device({"cpu", "sim", gpu, faultless = true}, function()
    it("has NumPy's logits up to the end of the context, and can begin again", function()
      local decoder, ids, expected = check "plain"
      local plan = decoder.plan
      assert.same({table.unpack(expected.tokens, 1, 2)}, {decoder:start(ids), decoder:step()})
      assert.equal(plan, decoder.plan)
    end)
  end)

  support.each_device({"lua"}, function()
    for _, name in ipairs {"f16", "bf16"} do
      it("has them for " .. name .. " weights and another config", function() check(name, 2) end)
    end
  end)
end)

describe("scripts/gpt2.lua", function()
  it("fills the context, or makes as many tokens as it is told to", function()
    local expected = tiny("plain"):read_json "expected.json"
    assert.equal(text_of(expected, 6), support.succeeds(run(tiny "plain", expected.prompt)))
    assert.equal(text_of(expected, 1), support.succeeds(run(tiny "plain", expected.prompt, 1)))
  end)

  it("stops at the token that ends a text", function()
    local expected = tiny("plain"):read_json "expected.json"
    local folder = changed("plain", "config.json", '(_id": )%d+', "%1" .. expected.tokens[2])
    assert.equal(text_of(expected, 1), support.succeeds(run(folder, expected.prompt)))
  end)

  local function refuses(words, ...)
    local result = run(...)
    assert.same({1, ""}, {result.status, result.stdout})
    assert.matches("^gpt2: [^\n]*\n$", result.stderr)
    support.contains(result.stderr, words)
  end

  it("says what is wrong with its arguments", function()
    local folder = tiny "plain"
    refuses("usage:", folder)
    refuses("usage:", folder, "a", 1, "b")
    refuses("the prompt is empty", folder, "")
    refuses("the prompt is not UTF-8, at byte 2", folder, "a\xff")
    refuses("the prompt has 9 tokens, and the model's context holds 8", folder, "bcdefghij")
    refuses("has room for 1 after this prompt, not 2", folder, "bcdefghi", 2)
    for _, count in ipairs {"0", "1.5", "many"} do
      refuses("must be a whole number above 0, not '" .. count, folder, "a", count)
    end
    refuses("cannot open nowhere/config.json: No such file", Folder.new "nowhere", "a")
  end)

  it("names a file that is missing or wrong", function()
    for _, case in ipairs {
      {"config.json: the JSON is not valid, at line 1", "config.json", "{,"},
      {"config.json: it is not a JSON object", "config.json", "1"},
      {"not of a GPT-2 model (its model_type is llama)", "config.json", '"gpt2"', '"llama"'},
      {"n_head must be a number", "config.json", '(n_head": )2', '%1"2"'},
      {"n_head must be a whole number above 0, not 0", "config.json", '(n_head": )2', "%10"},
      {"3 heads do not divide n_embd", "config.json", '(n_head": )2', "%13"},
      {"the activation 'mish' is not supported", "config.json", "gelu_new", "mish"},
      {"has no array 'h.2.ln_1.weight'", "config.json", '(n_layer": )2', "%13"},
      {"has more layers than the 1 of config.json", "config.json", '(n_layer": )2', "%11"},
      {"'wpe.weight' is 8 x 16, but config.json makes it 9 x 16", "config.json", ": 8", ": 9"},
      {"model.safetensors': No such file", "model.safetensors"},
      {"gpt2: cannot load", "model.safetensors", "version https://git-lfs"},
      {"'wte.weight' is of i32, and not of a float type", "model.safetensors", "F32", "I32"},
      {"vocab.json: there is no such file, nor a tokenizer.json", "vocab.json"},
      {"vocab.json: it does not give each token an id", "vocab.json", '{"a": "b"}'},
      {"the token 'a' has the id 999, but the model has 273", "vocab.json", '{"a": 999}'},
      {"the vocabulary cannot spell 'b'", "vocab.json", '"b": %d+, ', ""},
      {"merges.txt: No such file", "merges.txt"},
      {"merges.txt: it has no merges", "merges.txt", ""},
      {"merge 2, 'e x', is not two halves of a token", "merges.txt", "e r", "e x"},
      {"not GPT-2's kind of tokenizer", "tokenizer.json", "ByteLevel", "Metaspace", from = "f16"},
      {"has lstrip", "tokenizer.json", '(lstrip": )false', "%1true", from = "f16"},
    } do
      refuses(case[1], changed(case.from or "plain", table.unpack(case, 2, 4)), "b")
    end
  end)
end)
