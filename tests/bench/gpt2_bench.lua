-- The time of scripts/gpt2.lua for a token on `cpu`, against a NumPy decoder with a cache and as
-- many threads. The weights are random, in the shapes of distilgpt2.
package.path = "scripts/?.lua;" .. package.path
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local bench = require "bench.harness"
local numpy = require "bench.numpy"
local checkpoint = require "gpt2.checkpoint"
local Decoder = require "gpt2.decoder"

local STEPS, TURNS = bench.quick and 2 or 40, bench.quick and 1 or 3
local config = {
  vocab_size = 50257, n_positions = 1024, n_embd = 768, n_inner = 3072, n_layer = 6, n_head = 12,
  activation_function = "gelu_new", layer_norm_epsilon = 1e-5, scale_attn_weights = true,
  tie_word_embeddings = true,
}
if bench.quick then config.vocab_size, config.n_embd, config.n_inner = 99, 48, 64 end

mw.use("cpu")
local python, version = numpy.find()
bench.section("GPT-2 on cpu, 82 million weights", "Moonwarp", version or "NumPy")
if not python then
  return bench.not_measured({name = "a token", at_most = 1}, "NumPy is not installed")
end

local arrays, seed = {}, 0
local decoder = Decoder.new(config, checkpoint.arrange(config, function(name, shape)
  seed = seed + 1
  local array, mean = K.random("f32", seed, shape), name:find("ln_.%.weight") and 1 or 0
  arrays[name] = array:copy((array - 0.5) * 0.1 + mean)
  return array
end))
mw.save(bench.scratch .. "/gpt2.npz", arrays)

-- The sides take turns, and each has the least of its medians.
local function compare(given)
  local ids, threads = {}, "OPENBLAS_NUM_THREADS=" .. mw.device().multiprocessors
  for i = 1, given do ids[i] = i - 1 end
  local row = {name = ("a token, after a prompt of %d"):format(given), unit = "s", at_most = 1,
    ours = math.huge, theirs = math.huge}
  for _ = 1, TURNS do
    local ran = bench.shell.exec {"env", threads, python, "tests/bench/library/gpt2.py",
      bench.scratch, config.n_head, given, STEPS}
    assert(ran.status == 0, ran.output)
    row.theirs = math.min(row.theirs, tonumber(ran.stdout:match("seconds (%S+)")))
    decoder:start(ids)
    local seconds = {}
    for n = 1, STEPS do
      local start = mw.clock()
      decoder:step()
      seconds[n] = mw.clock() - start
    end
    row.ours = math.min(row.ours, bench.median(seconds))
    bench.verify(row.name, decoder.logits[0], mw.load(bench.scratch .. "/logits.npy"), 1e-4)
  end
  bench.row(row)
end

compare(16)
if not bench.quick then compare(960) end
