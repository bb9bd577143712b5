-- What the library costs, in measures that do not depend on the machine.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local cases = require "library.cases"
local measure = require "library.measure"
local standin = require "cuda.standin"
local support = require "support"

describe("the kernel library", function()
  cases.each_device({"sim"}, function()
    local function negate(x) return -x end
    local regular = {
      map = function(m) K.map(negate, m, m) end,
      reduce = function(m) K.reduce(mw.max, 0, m) end,
      matmul = function(m) K.matmul(m, m:slice(0, 64)) end,
      random = function(m) K.random("f32", 1, m.shape) end,
      sum = K.sum, scan = K.scan, transpose = K.transpose, softmax = K.softmax,
      ["scan down columns"] = function(m) K.scan(m, 0) end,
      ["scan along rows"] = function(m) K.scan(m, 1) end,
      ["matmul of transposed views"] = function(m) K.matmul(m:t(), m:reshape(64, 160):t()) end,
    }

    for name, run in pairs(regular) do
      it(("has K.%s coalesced and free of bank conflicts"):format(name), function()
        local m = K.random("f32", 1, 160, 64)
        local counts = measure.counts(function() run(m) end)
        assert.is_true(counts.ideal_sectors >= 800)
        assert.are.equal(counts.ideal_sectors, counts.global_sectors)
        support.skip_unless(not (name:find "matmul" and support.has_nvrtc_from(13, 1)),
          "a later NVRTC splits a vector's store in PTX, and only the assembler joins it again")
        assert.are.equal(0, counts.bank_conflicts)
      end)
    end
  end)

  describe("on a GPU", function()
    -- Prints what `report(kernel, config, ...)` makes of each launch, in place of the launch.
    local function inspect(report, calls, settings)
      return support.succeeds(standin.run(([[
        local K, report = require "moonwarp.kernels", %s
        for _, maker in ipairs {mw, (require "moonwarp.fusion")} do
          local make = maker.kernel
          maker.kernel = function(...)
            local kernel = make(...)
            return {info = function(_, ...) return kernel:info(...) end,
              launch = function(_, ...) print(report(kernel, ...)) end}
          end
        end
        %s]]):format(report, calls), settings))
    end
    local GRID = "function(_, config) return config.grid end"

    it("has K.sum fill each multiprocessor, with nothing spilled", function()
      local printed = inspect([[function(kernel, ...)
        return kernel:info(...).occupancy, kernel:info(...).local_bytes
      end]], 'K.sum(mw.empty("f32", 1 << 24)) K.sum(mw.empty("i32", 1 << 24))')
      assert.are.equal(("1.0\t0\n"):rep(4), printed)
    end)

    it("launches no more blocks over a buffer than run at once", function()
      local SUM = 'K.sum(mw.empty("f32", 1 << 24))'
      assert.are.equal(132 * 8 .. "\n1\n", inspect(GRID, SUM))
      assert.are.equal(108 * 6 .. "\n1\n", inspect(GRID, SUM, {arch = 89})) -- the A100's count
      assert.are.equal(132 * 4 .. "\n",
        inspect(GRID, 'K.histogram(mw.empty("f32", 1 << 24), 12000, 0, 1)'))
    end)

    it("looks back with relaxed loads, and rests between them", function()
      local printed = inspect([[function(kernel, _, ...)
        local ptx = kernel:ptx("compute_90", ...)
        local function has(word) return ptx:find(word, 1, true) and word .. " " or "" end
        return has("ld.acquire") .. has("ld.relaxed") .. has("nanosleep")
      end]], 'K.scan(mw.empty("f32", 100)) K.sort(mw.empty("u8", 100))')
      assert.are.equal(("ld.relaxed nanosleep \n"):rep(2), printed)
    end)
  end)

  cases.each_device({"lua"}, function()
    it("launches no more for many rows than for a few", function()
      local function steps(rows, length, call)
        local m = mw.empty("f32", rows, length)
        return select(2, mw.plan(function() call(m) end):dot():gsub("label", ""))
      end
      for _, call in ipairs {K.sort, K.softmax, function(m) K.scan(m, 1) end,
        function(m) K.reduce(mw.max, 0, m, 1) end, function(m) m:topk(3) end,
        function(m) m:reshape(#m, 5, -1):matmul(m:reshape(#m, -1, 5)) end} do
        for _, length in ipairs {50, 200} do
          local few = steps(300, length, call)
          assert.is_true(few > 0 and few < 20)
          assert.are.equal(few, steps(10000, length, call))
        end
      end
    end)

    -- A sort's scratch is largest for its input just past a tile.
    for _, dtype in ipairs {"u8", "f16", "f32", "i64"} do
      it("takes at most twice its input in scratch memory, for " .. dtype, function()
        for _, n in ipairs {8, 33, dtype == "i64" and 4609 or 5121} do
          local b, limit = mw.zeros(dtype, n), 2 * n * cases.bits(dtype) // 8
          for _, run in ipairs {K.sum, K.scan, function() K.sort(b) end,
            function() K.reduce(mw.max, 0, b) end} do
            local bytes = measure.scratch(function() return run(b) end)
            assert.is_true(bytes <= limit, ("%d bytes for %d elements"):format(bytes, n))
          end
        end
      end)
    end
  end)
end)
