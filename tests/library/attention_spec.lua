-- K.attention against the definition in plain Lua. `make test-library` repeats it for each GPU
-- that sim can be.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local support = require "support"
local standin = require "cuda.standin"
local cases = require "library.cases"
local measure = require "library.measure"
local shapes = require "library.shapes"

local NAN = 0 / 0
local TOLERANCES = {f16 = 0x1p-9, bf16 = 0x1p-6, f32 = 1e-5, f64 = 1e-13}

local function noise(dtype, ...)
  math.randomseed(shapes.count {...}, math.random(1 << 30))
  return cases.list(shapes.count {...}, function() return mw[dtype](4 * math.random() - 2) end)
end

-- Appends one query's result, given the keys and values as lists of rows.
local function attend(want, query, keys, values, seen, scale)
  local scores, top, mass, first = {}, -math.huge, 0, #want
  for n = 1, seen do
    local sum, key = 0, keys[n]
    for e = 1, #query do sum = sum + query[e] * key[e] end
    scores[n], top = sum * scale, math.max(top, sum * scale)
  end
  for n = 1, seen do mass = mass + math.exp(scores[n] - top) end
  for e = 1, #query do want[first + e] = 0 end
  for n = 1, seen do
    local weight, value = math.exp(scores[n] - top) / mass, values[n]
    for e = 1, #query do want[first + e] = want[first + e] + weight * value[e] end
  end
end

-- For buffers with four axes, and a list of lengths.
local function reference(q, k, v, lengths, options)
  local want, keys, values, group = {}, k:totable(), v:totable(), q:dim(1) // k:dim(1)
  for n, heads in ipairs(q:totable()) do
    for h, queries in ipairs(heads) do
      local shared = (h - 1) // group + 1
      for y, query in ipairs(queries) do
        attend(want, query, keys[n][shared], values[n][shared],
          options.causal and lengths[n] - #queries + y or lengths[n],
          options.scale or 1 / math.sqrt(#query))
      end
    end
  end
  return want
end

local function is_near(want, got, tolerance)
  got = cases.read(got)
  assert.are.equal(#want, #got)
  for i, x in ipairs(want) do
    local is_close = math.abs(got[i] - x) <= tolerance
    if not is_close then error(("element %d is %s, not %s"):format(i - 1, got[i], x), 2) end
  end
end

-- A case lists the batch, heads, heads of keys, queries, keys and width. What lies past its
-- `lengths` is NaN.
local function make(dtype, case)
  local batch, heads, shared, queries, keys, width = table.unpack(case)
  local function part(count, rows)
    local shape = {batch, count, rows, width}
    return (case.layout or shapes.dense)(dtype, noise(dtype, table.unpack(shape)), shape)
  end
  local q, k, v = part(heads, queries), part(shared, keys), part(shared, keys)
  for n, length in ipairs(case.lengths or {}) do
    for head = 0, shared - 1 do
      for _, cache in ipairs {k, v} do cache[n - 1][head]:slice(length):fill(NAN) end
    end
  end
  return q, k, v
end

local function check(dtype, case)
  local q, k, v = make(dtype, case)
  local lengths, options = case.lengths, {causal = case.causal, scale = case.scale}
  options.length = lengths and (#lengths == 1 and lengths[1] or mw.buffer("i32", lengths))
  local got = K.attention(q, k, v, options)
  assert.are.same({dtype, q.shape}, {got.dtype, got.shape})
  lengths = lengths or cases.list(#q, function() return k:dim(2) end)
  is_near(reference(q, k, v, lengths, options), got, TOLERANCES[dtype])
end

local PROMPT = {1, 2, 1, 133, 170, 24, causal = true, lengths = {150}}
local DECODING = {2, 4, 2, 3, 90, 16, causal = true, lengths = {2, 77}}
local OTHERS = {
  ["one query and one key"] = {1, 1, 1, 1, 1, 1},
  ["no keys"] = {1, 2, 2, 3, 0, 8},
  ["a length of 0"] = {1, 2, 2, 3, 9, 8, lengths = {0}},
  ["no mask"] = {2, 2, 2, 40, 131, 8},
  ["more queries than keys"] = {1, 1, 1, 140, 5, 8, causal = true},
  ["a group with more rows than a tile"] = {1, 7, 1, 19, 70, 8, causal = true},
  ["a cache that blocks share out"] = {1, 2, 1, 2, 600, 8, causal = true, lengths = {300}},
  ["an odd width"] = {1, 2, 1, 5, 33, 37, causal = true},
  ["heads of 128"] = {1, 1, 1, 66, 130, 128, causal = true},
  ["heads of 256"] = {1, 1, 1, 65, 70, 256, causal = true},
  ["a negative scale"] = {1, 1, 1, 3, 140, 8, scale = -0.7, causal = true},
  ["a scale of 0"] = {1, 1, 1, 3, 140, 8, scale = 0, causal = true},
  ["axes in reverse order"] = {2, 4, 2, 3, 20, 8, layout = shapes.turned},
  ["gaps between elements"] = {1, 2, 1, 35, 20, 8, layout = shapes.spaced},
  ["expressions"] = {1, 2, 2, 2, 20, 8, layout = shapes.pending},
}

-- Tiles are slow on `lua`, so a plain run gives it only the small cases.
local function is_thorough(kind) return cases.every_type or kind == "cuda" and support.has_gpu end

describe("K.attention", function()
  local SAMPLE = {cpu = "f32", sim = "bf16", cuda = "", lua = "f32"}
  cases.each_type("f16 bf16 f32 f64", SAMPLE, function(dtype, kind)
    if kind ~= "lua" or is_thorough(kind) then
      it("takes a prompt whose queries come last", function() check(dtype, PROMPT) end)
    end
    it("decodes a batch from caches of different lengths", function() check(dtype, DECODING) end)

    for name, case in pairs(OTHERS) do
      if is_thorough(kind) or kind == "lua" and shapes.count(case, 2, 5) < 3000 then
        it("takes " .. name, function() check(dtype, case) end)
      end
    end
  end)

  cases.each_device(nil, function(kind)
    if not cases.is_thorough(kind) then return end
    local dtype = (kind == "sim" or kind == "cuda") and "f16" or "f32"

    it("takes plain matrices, and empty ones", function()
      local q, k, v = make(dtype, {1, 1, 1, 3, 5, 8})
      local got = K.attention(q[0][0], k[0][0], v[0][0], {length = mw.buffer("u8", {4})})
      assert.are.same({3, 8}, got.shape)
      is_near(reference(q, k, v, {4}, {}), got, TOLERANCES[dtype])
      assert.are.same({1, 0, 8}, K.attention(q[0]:slice {{}, {0, 0}}, k[0], v[0]).shape)
    end)

    it("reads one buffer of tokens, and writes another or its own queries", function()
      for _, tokens in ipairs {3, 33} do
        local fused = mw.buffer(dtype, noise(dtype, tokens, 8, 16)):reshape(1, tokens, 8, 16)
        local heads = fused:permute(0, 2, 1, 3)
        local q, k, v = heads:slice {{}, {0, 4}}, heads:slice {{}, {4, 2}}, heads:slice {{}, {6, 2}}
        local want = reference(q, k, v, {tokens}, {causal = true})
        for _, out in ipairs {mw.empty("f32", 1, tokens, 4, 16):permute(0, 2, 1, 3), q} do
          assert.are.equal(out, K.attention(q, k, v, {causal = true, out = out}))
          is_near(want, out, TOLERANCES[dtype])
        end
      end
    end)

    it("does not overflow, and keeps a NaN in its query's row", function()
      local q = mw.buffer(dtype, {{100, 0}, {NAN, 0}, {-100, 0}})
      local k = mw.buffer(dtype, {{100, 0}, {200, 0}, {200, 0}})
      local v = mw.buffer(dtype, {{1, 2}, {3, 4}, {5, 6}})
      cases.same({4, 5, NAN, NAN, 1, 2}, K.attention(q, k, v), TOLERANCES[dtype])
    end)

    it("follows a param or a buffer in a plan, and faults on a length out of range", function()
      local q, k, v = make(dtype, {1, 2, 1, 1, 70, 16})
      local param, buffer = mw.param(1), mw.zeros("i32", 1)
      for length, set in pairs {[param] = param.set, [buffer] = buffer.fill} do
        local out
        local plan = mw.plan(function() out = K.attention(q, k, v, {length = length}) end)
        local function run(count)
          set(length, count)
          plan:run()
          mw.sync()
        end
        for _, count in ipairs {0, 1, 64, 70} do
          run(count)
          is_near(reference(q, k, v, {count}, {}), out, TOLERANCES[dtype])
        end
        for _, count in ipairs {71, -1} do
          support.raises(function() run(count) end, "the length is more than the keys, or negative")
        end
      end
    end)

    if not is_thorough(kind) then return end
    it("takes a large cache's heads in bands, and reads nothing past the length", function()
      local q, k, v = make(dtype, {1, 3, 3, 130, 140, 8})
      local function cache(start)
        local all = mw.empty(dtype, 1, 3, 1 << 18, 8)
        all:slice {{}, {}, {0, 140}}:copy(start)
        return all
      end
      is_near(reference(q, k, v, {140}, {causal = true}),
        K.attention(q, cache(k), cache(v), {causal = true, length = 140}), TOLERANCES[dtype])
    end)
  end)

  cases.each_device({"sim"}, function()
    it("has no bank conflict", function()
      local q, k, v = make("bf16", PROMPT)
      local counts = measure.counts(function() K.attention(q, k, v, {causal = true}) end)
      assert.are.equal(0, counts.bank_conflicts)
    end)
  end)

  it("shares out a long cache among a GPU's multiprocessors, and compiles once", function()
    local printed, trace = standin.trace [[
      local K = require "moonwarp.kernels"
      local q, k, v = mw.zeros("f16", 1, 16), mw.zeros("f16", 800, 16), mw.zeros("f16", 800, 16)
      q[0][0], k[700][0] = 4, math.log(1000) -- so that this key has 1,000 times another's weight
      v[0][1], v[700][1] = 64, 8
      for _, length in ipairs {0, 1, 128, 701, 800} do
        print(("%.1f"):format(K.attention(q, k, v, {length = length})[0][1]))
      end]]
    assert.are.equal("0.0\n64.0\n0.5\n4.7\n4.5\n", printed)
    assert.are.equal(2, select(2, trace:gsub("cuModuleLoad", "")))
    assert.are.equal(10, standin.count(trace, "cuLaunchKernelEx"))
  end)

  cases.each_device({"lua"}, function()
    it("names what is wrong with its arguments", function()
      local function f32(...) return mw.zeros("f32", ...) end
      local m, batch = f32(2, 4), f32(3, 1, 2, 4)
      for _, case in ipairs {
        {"#2 to 'attention' (buffer expected, got nil)", m},
        {"#1 to 'attention' (f16, bf16, f32 or f64 with two axes or more", m[0], m, m},
        {"#3 to 'attention' (f16, bf16, f32 or f64", m, m, mw.zeros("i32", 2, 4)},
        {"queries f32[2][4], keys f16[2][4] and values f32[2][4]: their types differ",
          m, mw.zeros("f16", 2, 4), m},
        {"the keys and the values differ in shape", m, m, f32(3, 4)},
        {"they differ in their number of axes", batch, m, m},
        {"their heads differ in width", f32(2, 5), m, m},
        {"a head is at most 256 wide", f32(1, 257), f32(1, 257), f32(1, 257)},
        {"their batches differ", f32(2, 1, 2, 4), batch, batch},
        {"2 heads of keys do not divide 3 of queries", f32(3, 1, 4), f32(2, 1, 4), f32(2, 1, 4)},
        {"'causal' of 'attention' must be true or false", m, m, m, {causal = 1}},
        {"'scale' of 'attention' must be a finite number", m, m, m, {scale = math.huge}},
        {"a whole number from 0 to 2, or a param or a buffer of integers, got 3", m, m, m,
          {length = 3}},
        {"of integers, got param", m, m, m, {length = mw.param(1.0)}},
        {"of integers, got f32[1]", m, m, m, {length = f32(1)}},
        {"one for each of the batch's 3 entries, got i32[2]", batch, batch, batch,
          {length = mw.zeros("i32", 2)}},
        {"is on cpu, but the keys are on lua", m, m, m, {length = mw.zeros("i32", 1):to("cpu")}},
        {"f32[2][4], in f32[4][2]: the shapes differ", m, m, m, {out = f32(4, 2)}},
      } do
        support.raises(function() K.attention(table.unpack(case, 2)) end, "attention_spec.lua",
          case[1])
      end
    end)
  end)
end)
