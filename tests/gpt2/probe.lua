-- Shows published.py what the script computes on the way to its text.
--   moonwarp probe.lua FOLDER encode TEXTS.json         prints the ids of each text on a line
--   moonwarp probe.lua FOLDER logits TEXT COUNT FILE    saves the logits of COUNT tokens
package.path = "scripts/?.lua;" .. package.path
local mw = require "moonwarp"
local checkpoint = require "gpt2.checkpoint"

local folder = require("gpt2.folder").new(arg[1])
local config = checkpoint.read_config(folder)
local tokenizer = require("gpt2.tokenizer").load(folder, config.vocab_size)

if arg[2] == "encode" then
  for _, text in ipairs(mw.parse_json(assert(io.open(arg[3])):read "a")) do
    local ids = tokenizer:encode(text)
    assert(tokenizer:decode(ids) == text, "decoding changed a text")
    print(table.concat(ids, " "))
  end
  return
end

local decoder = require("gpt2.decoder").new(config, checkpoint.read_weights(folder, config))
local logits = mw.empty("f32", math.tointeger(arg[4]), config.vocab_size)
for n = 0, #logits - 1 do
  if n == 0 then decoder:start(tokenizer:encode(arg[3])) else decoder:step() end
  logits[n]:copy(decoder.logits[0])
end
logits:save(arg[5])
