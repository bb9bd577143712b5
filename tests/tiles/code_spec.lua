-- The code that tiles become on each GPU, what it costs on sim, and its tensor maps.
local mw = require "moonwarp"
local matrices = require "tiles.matrices"
local standin = require "cuda.standin"
local support = require "support"

local INSTRUCTIONS = {"wgmma.mma_async", "mma.sync", "ldmatrix", "cp.async.bulk.tensor",
  "cp.async.cg", "mbarrier"}

local function instructions(kernel, arch, ...)
  support.need_nvrtc()
  local ptx, found = kernel:ptx(arch, ...), {}
  for _, name in ipairs(INSTRUCTIONS) do
    if ptx:find("%s" .. name:gsub("%.", "%%.") .. "%.") then found[#found + 1] = name end
  end
  return table.concat(found, " ")
end

local function operands(dtype, sum_dtype)
  return mw.zeros(sum_dtype or "f32", 64, 32), mw.zeros(dtype, 64, 64), mw.zeros(dtype, 32, 64):t()
end

describe("a product's PTX", function()
  local multiply = matrices.multiplier(64, 32, 32)

  for _, case in ipairs {
    {"sm_75", ""},
    {"sm_80", "mma.sync ldmatrix cp.async.cg"},
    {"sm_90", "wgmma.mma_async cp.async.bulk.tensor mbarrier"},
    {support.newest_arch(), "mma.sync ldmatrix cp.async.cg"},
  } do
    it("has the instructions of " .. case[1], function()
      assert.are.equal(case[2], instructions(multiply, case[1], operands "bf16"))
    end)
  end

  it("leaves copies in flight on sm_80, unless the loop decides what they fetch", function()
    local function groups_in_flight(step)
      support.need_nvrtc()
      return mw.kernel(function(out, m)
        local row, sum = mw.block_idx_x() * 2, mw.tile("f32", 8, 8)
        for x in mw.pipeline(#m, function(k) return m:tile(8, 8, row, k) end, {stages = 4}) do
          for _ = 1, #m do sum = sum + x end
          if step then row = row + step end
        end
        out:tile(8, 8, 0, 0):store(sum)
      end):ptx("sm_80", mw.zeros("f32", 8, 8), mw.zeros("f32", 8, 8))
        :match "cp.async.wait_group ([1-9])"
    end
    assert.are.same({"2"}, {groups_in_flight(nil), groups_in_flight(1)})
  end)

  it("has wgmma and no tensor copy for a view that TMA cannot take", function()
    local c, _, b = operands "bf16"
    local misaligned = mw.zeros("bf16", 64, 72):slice {{}, {1, 64}}
    local found = instructions(multiply, "sm_90", c, misaligned, b)
    assert.matches("^wgmma.mma_async", found)
    assert.is_nil(found:find "bulk", found)
  end)

  it("uses tensor cores for 8-bit floats from sm_89", function()
    assert.is_nil(instructions(multiply, "sm_80", operands "e4m3"):find "mma")
    assert.matches("^mma.sync", instructions(multiply, "sm_89", operands "e4m3"))
  end)

  it("uses them for f32 only on request", function()
    local rough = matrices.multiplier(64, 8, 8, {tf32 = true})
    assert.matches("^wgmma", instructions(rough, "sm_90", operands "f32"))
    local exact = matrices.multiplier(64, 8, 8)
    assert.is_nil(instructions(exact, "sm_90", operands "f32"):find "mma")
  end)
end)

describe("a kernel with tiles", function()
  local multiply = matrices.multiplier(64, 32, 32)

  it("shows its CUDA C++ and its C, with or without a config", function()
    support.contains(multiply:source(operands "f16"), "__global__", "wgmma")
    support.contains(multiply:source({grid = 1, block = 32}, operands "f16"), "mma.sync")
    for _, text in ipairs {multiply:c_source(operands "f16"),
      multiply:c_source({grid = 1}, operands "f16")} do
      assert.is_nil(text:find "mma%.")
      support.succeeds(support.exec {"cc", "-fsyntax-only", support.temp_file("k.c", text)})
    end
  end)

  it("keeps the loop over a row of known length in its C", function()
    local _, conversions = mw.kernel(function(to, from)
      to:reshape(33, 57):slice {{}, {0, 19}}:tile(64, 32, 0, 0):store(from:tile(64, 32, 0, 0))
    end):c_source(mw.zeros("e4m3", 33 * 57), mw.zeros("f32", 64, 32)):gsub("= mw_e4m3_from_f32", "")
    assert.is_true(conversions >= 1 and conversions < 19, conversions)
  end)

  it("has a cubin for an old GPU and for the newest", function()
    support.need_nvrtc()
    for _, arch in ipairs {"sm_80", support.newest_arch()} do
      assert.are.equal("\127ELF", multiply:cubin(arch, operands "bf16"):sub(1, 4))
    end
  end)

  support.each_device({"sim", "cuda"}, function()
    it("counts its stages among its shared bytes", function()
      local stage_bytes = (64 + 32) * 32 * 2
      local info = multiply:info({grid = 1}, operands "bf16")
      assert.is_true(info.shared_bytes >= 4 * stage_bytes, info.shared_bytes)
      assert.is_true(info.shared_bytes < 8 * stage_bytes, info.shared_bytes)
      assert.is_true(info.blocks_per_multiprocessor >= 1)
      assert.are.equal(0, info.local_bytes)
    end)
  end)

  support.each_device({"sim"}, function()
    for _, arch in ipairs {80, 90} do
      it("has no bank conflict and no wasted sector on sm_" .. arch, function()
        local printed = support.succeeds(support.run_script([[
          package.path = "tests/?.lua;" .. package.path
          local mw = require "moonwarp"
          local multiply = require "tiles.matrices".multiplier(128, 128, 64)
          local c, a = mw.empty("f32", 128, 128), mw.zeros("bf16", 128, 128)
          multiply:launch({grid = 1}, c, a, a)
          multiply:launch({grid = 1}, c, a:t(), a:t())
          local conflicts, wasted, sectors = 0, 0, 0
          for _, line in ipairs(mw.counters()) do
            conflicts, sectors = conflicts + line.bank_conflicts, sectors + line.global_sectors
            wasted = wasted + line.global_sectors - line.ideal_sectors
          end
          print(conflicts, wasted, sectors > 0)
        ]], {device = "sim", env = {MOONWARP_SIM_ARCH = arch}}))
        assert.are.equal("0\t0\ttrue\n", printed)
      end)
    end
  end)

  it("encodes a tensor map again only when its view changes", function()
    local function encodings(launches)
      local _, trace = standin.trace([[
        package.path = "tests/?.lua;" .. package.path
        local multiply = require "tiles.matrices".multiplier(64, 32, 32)
        local c, a, b = mw.zeros("f32", 64, 32), mw.zeros("bf16", 128, 64), mw.zeros("bf16", 32, 64)
        local function launch(first) multiply:launch({grid = 1}, c, a:slice(first, 64), b:t()) end
      ]] .. launches, {idle = 1})
      return standin.count(trace, "cuTensorMapEncodeTiled")
    end
    assert.are.equal(2, encodings "for _ = 1, 10 do launch(0) end")
    assert.are.equal(3, encodings "launch(0) launch(64) launch(64)")
    assert.are.equal(2, encodings "mw.plan(function() launch(0) end):run(10)")
  end)
end)
