-- What `out` means for every function and method with one result, and where a method runs.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local cases = require "library.cases"
local shapes = require "library.shapes"

local function on(m, dtype, list)
  local current = mw.device()
  mw.use(m.device)
  local b = mw.buffer(dtype, list)
  mw.use(current)
  return b
end

-- Each takes an f32[3][3] and options.
local FUNCTIONS = {
  scan = K.scan, softmax = K.softmax, transpose = K.transpose,
  ["scan along an axis"] = function(m, options) return K.scan(m, 0, options) end,
  ["softmax along an axis"] = function(m, options) return K.softmax(m, 0, options) end,
  layer_norm = function(m, options) return K.layer_norm(m, m[0], m[1], options) end,
  rms_norm = function(m, options) return K.rms_norm(m, nil, options) end,
  reduce = function(m, options) return K.reduce(mw.max, 0, m, 0, options) end,
  histogram = function(m, options) return K.histogram(m, 4, 0, 8, options) end,
  matmul = function(m, options) return K.matmul(m, m, options) end,
  attention = function(m, options) return K.attention(m, m, m, options) end,
  random = function(_, options) return K.random("f32", 1, 3, 3, options) end,
  sort = function(m, options) return (K.sort(options and m or m:to(m.device), options)) end,
}
local METHODS = {
  cumsum = function(m, options) return m:cumsum(1, options) end,
  argsort = function(m, options) return m:argsort(options) end,
  take = function(m, options) return m:take(on(m, "u8", {2, 0, 0}), 0, options) end,
  compress = function(m, options)
    return (m:compress(on(m, "bool", {false, true, true}), 1, options))
  end,
  [":matmul"] = function(m, options) return m:matmul(m:t(), options) end,
  concat = function(m, options) return mw.concat({m:slice(1), m:slice(0, 1)}, options) end,
}
local KEEPS_TYPE = {random = true, sort = true, compress = true}

local VALUES = {3, 1, 4, 1, 5, 2, 6, 5, 3}

local function declare(name, call)
  local function square(layout) return (layout or shapes.dense)("f32", VALUES, {3, 3}) end

  it(name .. " takes any view, and fills any view", function()
    local want = call(square())
    local list = cases.read(want)
    for _, layout in ipairs {shapes.turned, shapes.spaced, shapes.read_only, shapes.pending} do
      cases.holds(want.dtype, want.shape, list, call(square(layout)))
    end
    for _, layout in ipairs {shapes.dense, shapes.turned, shapes.spaced, shapes.pending} do
      local out = layout(want.dtype, cases.whole(want.dtype, #list, 50, 99), want.shape)
      assert.is_true(rawequal(out, call(square(), {out = out})))
      cases.same(list, out)
    end
    cases.same(list, call(square(), {out = mw.empty(want.dtype, #list)}))
    if KEEPS_TYPE[name] then return end
    cases.same(list, call(square(), {out = mw.empty("c128", want.shape)}):field("re"), 1e-6)
  end)

  it(name .. " may write over its input, and an earlier expression keeps its value", function()
    local want = call(square())
    local list = cases.read(want)
    for _, is_backward in ipairs {false, true} do
      local memory = mw.zeros("f32", 18)
      local m = memory:slice(0, 9):reshape(3, 3):copy(square())
      local earlier, out = m + 0, memory:reinterpret(want.dtype):slice(0, #list)
      out = (is_backward and out:slice(#list - 1, nil, -1) or out):reshape(want.shape)
      cases.same(list, call(m, {out = out}))
      cases.same(VALUES, earlier)
    end
  end)
end

describe("with `out`,", function()
  cases.each_device(nil, function(kind)
    if not cases.is_thorough(kind) then return end
    for name, call in pairs(FUNCTIONS) do declare(name, call) end
    for name, call in pairs(METHODS) do declare(name, call) end
  end)
end)

it("a method works on its buffer's device, and leaves the current one as it was", function()
  local current, m = mw.device(), shapes.dense("f32", VALUES, {3, 3}):to("lua")
  for _, call in pairs(METHODS) do assert.are.equal("lua", call(m).device.kind) end
  assert.are.equal("lua", m:topk(1).device.kind)
  assert.is_false(pcall(m.take, m, on(m, "u8", {9})))
  assert.are.equal(current, mw.device())
end)
