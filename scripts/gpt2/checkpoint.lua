-- Reads a GPT-2 model's config.json and model.safetensors, and checks them against each other.
local mw = require "moonwarp"
local activations = require "gpt2.activations"

local checkpoint = {}

local CONFIG, WEIGHTS = "config.json", "model.safetensors"
local FLOATS = {f16 = true, bf16 = true, f32 = true, f64 = true}

-- What a config means by a key that it leaves out.
local DEFAULTS = {
  vocab_size = 50257, n_positions = 1024, n_embd = 768, n_layer = 12, n_head = 12,
  activation_function = "gelu_new", layer_norm_epsilon = 1e-5, eos_token_id = 50256,
  scale_attn_weights = true, scale_attn_by_inverse_layer_idx = false, tie_word_embeddings = true,
}

---@param folder gpt2.Folder
---@return table # with every key of DEFAULTS, and `n_inner`
function checkpoint.read_config(folder)
  local config = folder:read_json(CONFIG)
  local function need(condition, ...) folder:need(condition, CONFIG, ...) end
  need(config.model_type == "gpt2" or not config.model_type and config.n_embd,
    "it is not of a GPT-2 model (its model_type is %s)", config.model_type or "missing")
  for key, default in pairs(DEFAULTS) do
    if config[key] == nil then config[key] = default end
    need(type(config[key]) == type(default), "%s must be a %s", key, type(default))
  end
  config.n_inner = config.n_inner or 4 * config.n_embd
  for _, key in ipairs {"vocab_size", "n_positions", "n_embd", "n_layer", "n_head", "n_inner"} do
    need(math.type(config[key]) == "integer" and config[key] > 0,
      "%s must be a whole number above 0, not %s", key, config[key])
  end
  need(config.n_embd % config.n_head == 0, "%d heads do not divide n_embd, which is %d",
    config.n_head, config.n_embd)
  need(activations[config.activation_function], "the activation '%s' is not supported",
    config.activation_function)
  return config
end

---Sorts arrays by name into the parts of a model. Others, such as the attention masks that
---older checkpoints hold, are left out.
---@param config table
---@param find fun(name: string, shape: integer[]): moonwarp.Buffer
---@return table
function checkpoint.arrange(config, find)
  local width, inner = config.n_embd, config.n_inner
  local function part(name, ...)
    local shape = {...}
    return {weight = find(name .. ".weight", shape), bias = find(name .. ".bias", {shape[#shape]})}
  end
  local model = {
    wte = find("wte.weight", {config.vocab_size, width}),
    wpe = find("wpe.weight", {config.n_positions, width}),
    ln_f = part("ln_f", width), layers = {},
  }
  model.head = config.tie_word_embeddings and model.wte or find("lm_head.weight", model.wte.shape)
  for n = 1, config.n_layer do
    local h = ("h.%d."):format(n - 1)
    model.layers[n] = {
      ln_1 = part(h .. "ln_1", width), ln_2 = part(h .. "ln_2", width),
      qkv = part(h .. "attn.c_attn", width, 3 * width),
      mix = part(h .. "attn.c_proj", width, width),
      up = part(h .. "mlp.c_fc", width, inner), down = part(h .. "mlp.c_proj", inner, width),
    }
  end
  return model
end

---@param folder gpt2.Folder
---@param config table
---@return table # as from `arrange`
function checkpoint.read_weights(folder, config)
  local function need(condition, ...) folder:need(condition, WEIGHTS, ...) end
  local loaded, arrays = pcall(mw.load, folder.path .. WEIGHTS)
  if not loaded then error(arrays:gsub("^.-:%d+: ", "", 1), 0) end
  need(type(arrays) == "table", "it holds no arrays by name")
  local function named(name) return arrays["transformer." .. name] or arrays[name] end
  -- Of two tied arrays a file has either.
  if config.tie_word_embeddings and not named "wte.weight" then
    arrays["wte.weight"] = named "lm_head.weight"
  end
  need(not named(("h.%d.ln_1.weight"):format(config.n_layer)),
    "it has more layers than the %d of %s", config.n_layer, CONFIG)
  return checkpoint.arrange(config, function(name, shape)
    local array, wanted = named(name), table.concat(shape, " x ")
    need(array, "it has no array '%s'", name)
    local found = table.concat(array.shape, " x ")
    need(found == wanted, "'%s' is %s, but %s makes it %s", name, found, CONFIG, wanted)
    need(FLOATS[array.dtype], "'%s' is of %s, and not of a float type", name, array.dtype)
    if array.dtype == "f32" then return array end
    local converted = array:astype("f32", {out = mw.empty("f32", shape)})
    array:free()
    return converted
  end)
end

return checkpoint
