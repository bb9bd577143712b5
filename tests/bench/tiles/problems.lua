-- The data of the tile benchmarks on a GPU, with answers from plain f32 arithmetic. Every tool
-- reads them from the same files, since a tensor core's speed depends on the bits that it is given.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local bench = require "bench.harness"

local problems = {}

local WIDTH = 128

local function product(name, side)
  return {name = name, kind = "product", shape = {side, side}, inputs = {"a", "b"}, limit = 1,
    tolerance = 0.01, operations = 2.0 * side ^ 3}
end

-- Inputs up to 3 make scores that differ by several units, so that an answer is far from the mean
-- of its values, and a key that is left out shows. Causal attention does half of two products.
local function attention(heads, length)
  return {name = "attention", kind = "attention", shape = {heads, length, WIDTH},
    inputs = {"q", "k", "v"}, limit = 3, tolerance = 0.03,
    operations = 2.0 * heads * length ^ 2 * WIDTH}
end

-- Also by name.
problems.all = bench.quick and {product("product-4096", 136), product("product-8192", 264),
  attention(2, 136)} or {product("product-4096", 4096), product("product-8192", 8192),
  attention(32, 8192)}
for _, problem in ipairs(problems.all) do problems.all[problem.name] = problem end

local solve = {product = K.matmul}

function solve.attention(q, k, v)
  local out, places = mw.empty("f32", q.shape), mw.arange("i32", q:dim(1))
  local is_seen = places:le(places:reshape(#places, 1))
  for head = 0, #q - 1 do
    local products <close> = K.matmul(q[head], k[head]:t())
    local weights <close> = K.softmax(mw.where(is_seen, products / math.sqrt(WIDTH), -1e30))
    K.matmul(weights, v[head], {out = out[head]})
  end
  return out
end

local function path_of(problem, file)
  return ("%s/%s/%s"):format(bench.scratch, problem.name, file)
end

-- Makes the inputs and the answer on the current device, and saves them.
function problems.save(problem)
  bench.shell.make_folder(path_of(problem, ""))
  local wide = {}
  for i, name in ipairs(problem.inputs) do
    local input = ((2 * K.random("f32", i, problem.shape) - 1) * problem.limit):astype("bf16")
    input:save(path_of(problem, name .. ".bin"))
    wide[i] = input:astype("f32")
  end
  solve[problem.kind](table.unpack(wide)):astype("bf16"):save(path_of(problem, "answer.bin"))
  bench.shell.write(path_of(problem, "facts.json"),
    ('{"shape": [%s], "inputs": ["%s"], "tolerance": %g}'):format(table.concat(problem.shape, ", "),
      table.concat(problem.inputs, '", "'), problem.tolerance))
end

-- The list of its inputs, and its answer.
function problems.load(problem)
  local function load(name)
    return mw.load(path_of(problem, name .. ".bin"), "bf16"):reshape(table.unpack(problem.shape))
  end
  local inputs = {}
  for i, name in ipairs(problem.inputs) do inputs[i] = load(name) end
  return inputs, load("answer")
end

return problems
