-- GPT-2 itself, with a cache of keys and values. The tokens and their count live on the device, and
-- a pass appends its own choice to them. So every step after the prompt is the same plan, and the
-- host only reads the token that it made.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local activations = require "gpt2.activations"

---@class gpt2.Decoder
---@field logits moonwarp.Buffer 1 x tokens, of the latest pass
local Decoder = {}
Decoder.__index = Decoder

-- In these two the rows stand for the last of the text's `length[0]` tokens.
local embed = mw.kernel(function(x, tokens, length, wte, wpe)
  local column, row = mw.global_x(), mw.global_y()
  local position = length[0] - #x + row
  x[row][column] = wte[tokens[position]][column] + wpe[position][column]
end, {name = "embed"})

local remember = mw.kernel(function(keys, values, length, k, v)
  local i, row, head = mw.global_x(), mw.global_y(), mw.global_z()
  local position = length[0] - k:dim(1) + row
  keys[head][position][i], values[head][position][i] = k[head][row][i], v[head][row][i]
end, {name = "remember"})

local append = mw.kernel(function(tokens, length, token)
  tokens[length[0]] = token[0]
  length[0] = length[0] + 1
end, {name = "append"})

local function linear(x, part, activation)
  local bias = part.bias
  return K.matmul(x, part.weight, {epilogue = function(v, _, column)
    return activation(v + bias[column])
  end})
end

local function add_linear(residual, x, part)
  local bias = part.bias
  return K.matmul(x, part.weight, {epilogue = function(v, row, column)
    return residual[row][column] + (v + bias[column])
  end})
end

local function identity(x) return x end

local function norm(self, x, part)
  return K.layer_norm(x, part.weight, part.bias, {eps = self.config.layer_norm_epsilon})
end

local function attend(self, n, qkv)
  local config, cache, rows = self.config, self.caches[n], #qkv
  local heads, width = config.n_head, config.n_embd // config.n_head
  local parts = qkv:reshape(rows, 3, heads, width):permute(1, 2, 0, 3)
  local q, k, v = parts[0], parts[1], parts[2]
  remember:launch({over = k}, cache.keys, cache.values, self.length, k, v)
  local scale = (config.scale_attn_weights and width ^ -0.5 or 1)
    / (config.scale_attn_by_inverse_layer_idx and n or 1)
  local mixed = mw.empty("f32", rows, heads, width)
  K.attention(q, cache.keys, cache.values,
    {causal = true, scale = scale, length = self.length, out = mixed:permute(1, 0, 2)})
  return mixed:reshape(rows, -1)
end

-- Reads the last `rows` tokens, which the caches do not have yet, and appends the next.
local function pass(self, rows)
  local model, activation = self.model, activations[self.config.activation_function]
  local x = mw.empty("f32", rows, self.config.n_embd)
  embed:launch({over = x}, x, self.tokens, self.length, model.wte, model.wpe)
  for n, layer in ipairs(model.layers) do
    local qkv = linear(norm(self, x, layer.ln_1), layer.qkv, identity)
    x = add_linear(x, attend(self, n, qkv), layer.mix)
    x = add_linear(x, linear(norm(self, x, layer.ln_2), layer.up, activation), layer.down)
  end
  K.matmul(norm(self, x:slice(rows - 1, 1), model.ln_f), model.head:t(), {out = self.logits})
  local choice = self.logits:argmax(1)
  append:launch({grid = 1, block = 1}, self.tokens, self.length, choice)
end

---@param config table from `checkpoint.read_config`
---@param model table from `checkpoint.read_weights`
---@return gpt2.Decoder
function Decoder.new(config, model)
  local shape, caches = {config.n_head, config.n_positions, config.n_embd // config.n_head}, {}
  for n = 1, config.n_layer do
    caches[n] = {keys = mw.empty("f32", shape), values = mw.empty("f32", shape)}
  end
  return setmetatable({
    config = config, model = model, caches = caches, logits = mw.empty("f32", 1, config.vocab_size),
    tokens = mw.empty("i32", config.n_positions + 1), length = mw.empty("i32", 1),
  }, Decoder)
end

---Begins a text, whose tokens go through the model as one batch.
---@param ids integer[] from one to as many as the context holds
---@return integer # the likeliest token to follow
function Decoder:start(ids)
  self.plan = self.plan or mw.plan(function() pass(self, 1) end)
  self.tokens:slice(0, #ids):copy(mw.buffer("i32", ids))
  self.length:fill(#ids)
  pass(self, #ids)
  self.newest = #ids
  return self.tokens[self.newest]
end

---Goes on from the latest token, which must lie within the context.
---@return integer # the next
function Decoder:step()
  self.plan:run()
  self.newest = self.newest + 1
  return self.tokens[self.newest]
end

return Decoder
