-- Continues a text with GPT-2, always taking the likeliest token. FOLDER holds a checkpoint as it
-- is published, such as distilbert/distilgpt2 or openai-community/gpt2: see docs/gpt2.md.
--   moonwarp scripts/gpt2.lua FOLDER "prompt" [tokens]
package.path = (arg[0]:match(".*/") or "") .. "?.lua;" .. package.path
local mw = require "moonwarp"
local checkpoint = require "gpt2.checkpoint"
local Decoder = require "gpt2.decoder"
local Folder = require "gpt2.folder"
local Tokenizer = require "gpt2.tokenizer"

local USAGE, USUAL_COUNT = 'usage: moonwarp gpt2.lua FOLDER "prompt" [tokens]', 40

local function need(condition, format, ...)
  if not condition then error(format:format(...), 0) end
end

local function read_arguments()
  need(arg[2] and not arg[4], USAGE)
  local count = arg[3] and math.tointeger(tonumber(arg[3]))
  need(not arg[3] or count and count > 0,
    "the count of tokens must be a whole number above 0, not '%s'", arg[3])
  need(arg[2] ~= "", "the prompt is empty; to start from nothing, give '<|endoftext|>'")
  local is_text, wrong_byte = utf8.len(arg[2])
  need(is_text, "the prompt is not UTF-8, at byte %s", wrong_byte)
  return Folder.new(arg[1]), arg[2], count
end

local function main()
  local folder, prompt, count = read_arguments()
  local config = checkpoint.read_config(folder)
  local tokenizer = Tokenizer.load(folder, config.vocab_size)
  local ids = tokenizer:encode(prompt)
  local room = config.n_positions - #ids + 1 -- the model need not read the last token
  need(room > 0, "the prompt has %d tokens, and the model's context holds %d", #ids,
    config.n_positions)
  need(not count or count <= room, "the model's context of %d tokens has room for %d after this " ..
    "prompt, not %s", config.n_positions, room, count)
  local decoder = Decoder.new(config, checkpoint.read_weights(folder, config))

  io.write(prompt)
  local start = mw.clock()
  local token, made = decoder:start(ids), 1
  local prompt_seconds, step_seconds = mw.clock() - start, 0
  while token ~= config.eos_token_id do
    io.write(tokenizer:decode {token}):flush()
    if made == (count or math.min(USUAL_COUNT, room)) then break end
    start = mw.clock()
    token, made = decoder:step(), made + 1
    step_seconds = step_seconds + mw.clock() - start
  end
  io.write("\n"):flush()
  io.stderr:write(("gpt2 on %s: %.2f s for the prompt and any compiling%s\n"):format(
    mw.device().name, prompt_seconds,
    made > 1 and (", then %.2f ms a token"):format(1e3 * step_seconds / (made - 1)) or ""))
end

local ok, problem = pcall(main)
if not ok then
  io.stderr:write("gpt2: ", tostring(problem), "\n")
  os.exit(1, true)
end
