-- What each NVRTC must make of tile kernels. `make test-nvrtc` runs it, as a thorough run does.
local mw = require "moonwarp"
local matrices = require "tiles.matrices"
local support = require "support"

if not os.getenv("MOONWARP_TEST_VERSIONS") and not support.thorough then return end

-- The library's kernels get no warnings, so the script reads the assembler's log in the cache.
local LARGE_KERNELS = [[
  package.path = "tests/?.lua;" .. package.path
  local mw, K = require "moonwarp", require "moonwarp.kernels"
  local arch, methods = ..., getmetatable(mw.kernel(function() end)).__methods
  local a, heads = mw.empty("bf16", 2048, 2048), mw.empty("f16", 8, 1024, 64)
  local multiply = require "tiles.matrices".multiplier(128, 128, 64)
  multiply:cubin(arch, {grid = 1}, mw.empty("f32", 128, 128), a, a)
  methods.launch = function(kernel, ...) kernel:cubin(arch, ...) end
  K.matmul(a, a)
  K.attention(heads, heads, heads, {causal = true})
]]

for _, capability in ipairs {80, 90} do
  it("products and attention neither spill nor serialise on sm_" .. capability, function()
    support.need_nvrtc()
    local cache = support.temp_dir()
    local result = support.run_script(LARGE_KERNELS, {device = "sim", args = {"sm_" .. capability},
      env = {MOONWARP_SIM_ARCH = capability, MOONWARP_CACHE = cache}})
    assert.are.same({0, ""}, {result.status, result.stderr})
    local instruction, count = capability == 90 and "wgmma.mma_async" or "mma.sync", 0
    for _, path in ipairs(support.lines("find " .. support.quote(cache) .. " -type f")) do
      local entry = support.read(path)
      local log = entry:match("%zptxas info%Z*")
      if log and entry:find(instruction, 1, true) then
        count = count + 1
        support.contains(log, " 0 bytes spill stores")
        assert(not log:find("[1-9]%d* bytes spill") and not log:find("Performance Loss"), log)
      end
    end
    assert.are.equal(3, count)
  end)
end

-- One warp has mma.sync even on sm_90. NVRTC has it for these types only from 12.4.
support.each_device({"sim", "cuda"}, function()
  for _, dtype in ipairs {"e4m3", "e5m2"} do
    it("one warp multiplies every " .. dtype .. " exactly", function()
      local multiply, one_warp = matrices.multiplier(16, 8, 32), {grid = {1, 16}, block = 32}
      local bits = matrices.of("u8", 256, 32, function(r, c) return c == r % 32 and r or 0 end)
      local a, c = bits:reinterpret(dtype), mw.zeros("f32", 256, 8)
      local b = matrices.of(dtype, 8, 32, function(r, k) return (r + k) % 7 + 1 end):t()
      assert.matches("mma%.sync", multiply:ptx(one_warp, c, a, b))
      multiply:launch(one_warp, c, a, b)
      local wanted = matrices.product(a, b)
      for r, row in ipairs(c:totable()) do
        for column, found in ipairs(row) do
          local exact = wanted(r - 1, column - 1)
          assert(found == exact or found ~= found and exact ~= exact, r - 1)
        end
      end
    end)
  end
end)
