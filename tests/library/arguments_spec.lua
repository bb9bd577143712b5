-- No function of the library drops an argument. The module itself says which there are.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local support = require "support"

local function add(a, b) return a + b end

local WITH_OPTIONS = {reduce = true, sum = true, scan = true, softmax = true, transpose = true,
  sort = true, histogram = true, matmul = true, attention = true,
  random = true, layer_norm = true, rms_norm = true}

describe("the kernel library", function()
  support.each_device({"lua"}, function()
    local function list() return mw.buffer("f32", {1, 2}) end
    local function square() return mw.buffer("f32", {{1, 2}, {3, 4}}) end
    local function along() return square(), 0, {} end

    -- Every argument that each takes.
    local full = {
      map = function() return add, list(), list(), 1 end,
      reduce = function() return add, 0, list(), 0, {} end,
      sum = along, scan = along, softmax = along,
      transpose = function() return square(), {} end,
      sort = function() return list(), list(), 0, {} end,
      histogram = function() return list(), 2, 0, 4, {} end,
      matmul = function() return square(), square(), {} end,
      layer_norm = function() return square(), list(), list(), {} end,
      rms_norm = function() return square(), list(), {} end,
      attention = function() return square(), square(), square(), {} end,
      random = function() return "f32", 1, {2, 2}, {} end,
      generator = function() return 1, 2 end,
      philox = function() return 1, 2, 3, 4, 5, 6 end,
      bits = function() return K.generator(1) end,
      uniform = function() return K.generator(1), "f32" end,
      normal = function() return K.generator(1), "f64" end,
    }

    local function declare(name, fn)
      local function call(...)
        local args = table.pack(assert(full[name], "add it to this spec's `full`")())
        table.move({...}, 1, select("#", ...), args.n + 1, args)
        return (fn(table.unpack(args, 1, args.n + select("#", ...))))
      end

      it(name .. " lets trailing nils by, and refuses anything more by name", function()
        local result = call(nil, nil)
        local has_unknown_methods = type(result) == "table" and name ~= "generator"
        assert.is_false(has_unknown_methods)
        for _, extra in ipairs {0, false, "x", list(), {axis = 0}} do
          local message = support.raises(function() call(extra) end, "'" .. name .. "'")
          assert.matches("^tests/library/arguments_spec.lua:%d+: ", message)
          if extra ~= "x" and name ~= "sort" then support.contains(message, "; write ") end
        end
      end)

      if not WITH_OPTIONS[name] then return end
      it(name .. " refuses an unknown option", function()
        local args = table.pack(full[name]())
        args[args.n].owt = list()
        support.raises(function() fn(table.unpack(args)) end, "arguments_spec.lua", "'owt'",
          "'out'")
      end)
    end

    for name, fn in pairs(K) do declare(name, fn) end
    for name, fn in pairs(getmetatable(K.generator(1))) do
      if name ~= "__index" then declare(name, fn) end
    end

    it("refuses options in the place of an optional argument", function()
      support.raises(function() K.map(mw.abs, list(), list(), {}) end, "#4 to 'map'", "write")
      support.raises(function() K.random("f32", 1, 4, {low = 0}) end, "unknown option 'low'")
      support.raises(function() K.random("f32", 1, {4, low = 0}) end, "option")
      support.raises(function() K.generator(1):uniform(0, 1) end, "g:uniform([type])")
      support.raises(function() K.generator(1):normal {mean = 1} end, '"f32" or "f64"')
      support.raises(function() K.sum(list(), nil, 0) end, "#3 to 'sum'")
    end)

    it("says that K.map's out may be missing, unless the function can do without", function()
      local function double(v) return 2 * v end
      for _, args in ipairs {{double, list()}, {add, list(), list()}, {mw.sqrt, list()},
        {function(v) return v end, list()}} do
        support.raises(function() K.map(table.unpack(args)) end, "arguments_spec.lua",
          "`out` may be missing; write K.map(fn, out, ...)")
      end
      assert.are.same({7, 7}, K.map(function(v) return v or 7 end, list()):totable())
    end)
  end)

  support.each_device({"cpu"}, function()
    it("refuses a generator's extra argument in a kernel", function()
      local draw = mw.kernel(function(out) out[0] = K.generator(1):normal("f32", 5) end)
      support.raises(function()
        draw:launch({grid = 1, block = 1}, mw.zeros("f32", 1))
        mw.sync()
      end, "'normal' takes no mean")
    end)
  end)
end)
