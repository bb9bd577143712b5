-- GPT-2's tokenizer, byte-level BPE. Text is cut into words, and each word starts as a list of its
-- bytes. Then the pair of neighbours that comes first in the list of merges is joined, and so on
-- until no pair is listed:
--   merges: "l o", "e r", "lo w"      l o w e r  ->  lo w e r  ->  lo w er  ->  low er
local mw = require "moonwarp"

local function class(property, ranges)
  return property .. ranges:gsub("%x+", "\\x{%0}"):gsub("%s", "")
end

-- Beside each property are its additions in Unicode 15 and 16, which Debian 12's PCRE2 lacks.
local LETTER = class([[\p{L}]], [[
  1C89-1C8A A7CB-A7CD A7DA-A7DC 105C0-105F3 10D4A-10D65 10D6F-10D85 10EC2-10EC4 1123F-11240
  11380-11389 1138B 1138E 11390-113B5 113B7 113D1 113D3 11BC0-11BE0 11F02 11F04-11F10 11F12-11F33
  1342F 13441-13446 13460-143FA 16100-1611D 16D40-16D6C 18CFF 1B132 1B155 1DF25-1DF2A 1E030-1E06D
  1E4D0-1E4EB 1E5D0-1E5ED 1E5F0 2B739 2EBF0-2EE5D 31350-323AF]])
local NUMBER = class([[\p{N}]], [[
  10D40-10D49 116D0-116E3 11BF0-11BF9 11F50-11F59 16130-16139 16D70-16D79 1CCF0-1CCF9 1D2C0-1D2D3
  1E4F0-1E4F9 1E5F1-1E5FA]])
local SPACE = [[\t-\r\x85\p{Z}]] -- PCRE2's \s also has U+180E, and Unicode's does not

-- A run of spaces leaves its last one to the word that follows.
local WORD = ("'s|'t|'re|'ve|'m|'ll|'d| ?[L]+| ?[N]+| ?[^SLN]+|[S]+(?![^S])|[S]+"):gsub("[LNS]",
  {L = LETTER, N = NUMBER, S = SPACE})

-- The files spell a byte as the Latin-1 character of that number if it is visible, and the other
-- bytes as the characters from U+0100 on.
local spelling_of, byte_of, next_spare = {}, {}, 0x100
for byte = 0, 255 do
  local code, is_visible = byte, byte > 0x20 and byte < 0x7f or byte > 0xa0 and byte ~= 0xad
  if not is_visible then code, next_spare = next_spare, next_spare + 1 end
  spelling_of[byte], byte_of[utf8.char(code)] = utf8.char(code), string.char(byte)
end

---@class gpt2.Tokenizer
---@field ids table<string, integer> by spelling
---@field spellings table<integer, string>
---@field ranks table<string, integer> the place of each merge, such as "lo w"
---@field added table<string, integer> tokens that are found in the text before it is cut into words
---@field added_texts table<integer, string>
---@field adds_space? boolean before text that has none
local Tokenizer = {}
Tokenizer.__index = Tokenizer

local function table_in(holder, key)
  return type(holder) == "table" and type(holder[key]) == "table" and holder[key] or {}
end

-- These two give the vocabulary, the merges and the added tokens, each with the name of its file.
local function read_one_file(folder)
  local name = "tokenizer.json"
  local whole = folder:read_json(name)
  local model, cutter, added = table_in(whole, "model"), table_in(whole, "pre_tokenizer"), {}
  local is_plain = not whole.normalizer and cutter.use_regex ~= false and not model.ignore_merges
  folder:need(cutter.type == "ByteLevel" and model.merges and is_plain, name,
    "it is not GPT-2's kind of tokenizer, plain byte-level BPE")
  for _, token in ipairs(table_in(whole, "added_tokens")) do
    folder:need(type(token) == "table" and token.content, name, "an added token has no content")
    folder:need(not (token.lstrip or token.rstrip or token.single_word), name,
      "the token '%s' has lstrip, rstrip or single_word, which are not supported", token.content)
    added[token.content] = token.id
  end
  return {ids = table_in(model, "vocab"), merges = table_in(model, "merges"), added = added,
    adds_space = cutter.add_prefix_space}, {ids = name, merges = name, added = name}
end

local function read_several_files(folder)
  local names = {ids = "vocab.json", merges = "merges.txt", added = "added_tokens.json"}
  folder:need(folder:has(names.ids), names.ids, "there is no such file, nor a tokenizer.json")
  local ids, merges = folder:read_json(names.ids), {}
  local lines = folder:read(names.merges):gsub("^#version[^\n]*", "")
  for line in lines:gmatch("[^\r\n]+") do merges[#merges + 1] = line end
  local added = folder:has(names.added) and folder:read_json(names.added) or {}
  added["<|endoftext|>"] = added["<|endoftext|>"] or ids["<|endoftext|>"]
  return {ids = ids, merges = merges, added = added}, names
end

local function invert(ids, count, folder, name)
  local tokens = {}
  for token, id in pairs(ids) do
    folder:need(type(token) == "string" and token ~= "" and math.type(id) == "integer", name,
      "it does not give each token an id")
    folder:need(id >= 0 and id < count, name,
      "the token '%s' has the id %d, but the model has %d tokens", token, id, count)
    tokens[id] = token
  end
  return tokens
end

---@param folder gpt2.Folder
---@param count integer the tokens that the model has
---@return gpt2.Tokenizer
function Tokenizer.load(folder, count)
  local parts, names = (folder:has "tokenizer.json" and read_one_file or read_several_files)(folder)
  local spellings, ranks = invert(parts.ids, count, folder, names.ids), {}
  for rank, merge in ipairs(parts.merges) do
    local pair = type(merge) == "table" and ("%s %s"):format(merge[1], merge[2]) or tostring(merge)
    local left, right = pair:match("^([^ ]+) ([^ ]+)$")
    folder:need(left and parts.ids[left .. right], names.merges,
      "merge %d, '%.80s', is not two halves of a token", rank, pair)
    ranks[pair] = rank
  end
  folder:need(next(ranks), names.merges, "it has no merges")
  return setmetatable({ids = parts.ids, spellings = spellings, ranks = ranks, added = parts.added,
    added_texts = invert(parts.added, count, folder, names.added), adds_space = parts.adds_space},
    Tokenizer)
end

local function first_merge(symbols, ranks)
  local best, left, right = math.huge, nil, nil
  for i = 2, #symbols do
    local rank = ranks[symbols[i - 1] .. " " .. symbols[i]]
    if rank and rank < best then best, left, right = rank, symbols[i - 1], symbols[i] end
  end
  return left, right
end

local function merge_word(word, ranks)
  local symbols = {}
  for i = 1, #word do symbols[i] = spelling_of[word:byte(i)] end
  while true do
    local left, right = first_merge(symbols, ranks)
    if not left then return symbols end
    local merged = {}
    for _, symbol in ipairs(symbols) do
      if symbol == right and merged[#merged] == left then
        merged[#merged] = left .. right
      else
        merged[#merged + 1] = symbol
      end
    end
    symbols = merged
  end
end

local function encode_words(self, text, ids)
  if self.adds_space then text = text:gsub("^[^ ]", " %0") end
  for _, word in ipairs(mw.regex_matches(text, WORD)) do
    for _, symbol in ipairs(merge_word(word, self.ranks)) do
      if not self.ids[symbol] then error(("the vocabulary cannot spell '%s'"):format(word), 0) end
      ids[#ids + 1] = self.ids[symbol]
    end
  end
end

-- The added token that starts first, and the longest of those.
local function find_added(self, text, from)
  local start, found = #text + 1, nil
  for token in pairs(self.added) do
    local at = text:find(token, from, true)
    if at and (at < start or at == start and #token > #found) then start, found = at, token end
  end
  return start, found
end

---@param text string in UTF-8
---@return integer[]
function Tokenizer:encode(text)
  local ids, from = {}, 1
  while true do
    local start, added = find_added(self, text, from)
    encode_words(self, text:sub(from, start - 1), ids)
    if not added then return ids end
    ids[#ids + 1], from = self.added[added], start + #added
  end
end

---A token may be part of a character. A model may have more ids than tokens, and those are empty.
---@param ids integer[]
---@return string
function Tokenizer:decode(ids)
  local parts = {}
  for i, id in ipairs(ids) do
    parts[i] = self.added_texts[id] or (self.spellings[id] or ""):gsub(utf8.charpattern, byte_of)
  end
  return table.concat(parts)
end

return Tokenizer
