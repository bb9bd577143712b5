-- Finding a GPU: missing and mismatched drivers and NVRTCs, and the code chosen for each GPU.
local standin = require "cuda.standin"
local support = require "support"

local CHOOSE = "print(mw.device().name) print(select(2, mw.devices()).cuda)"
local ADD = [[
  local add, x = basics(), mw.buffer("i32", {40})
  add:launch(one, x, 2)
  print(mw.device().arch, x[0])
]]

local function choose(settings)
  settings.MOONWARP_DEVICE = false
  local result = standin.run(CHOOSE, settings)
  return support.succeeds(result), result.stderr
end

-- The version of the NVRTC in use, as text and as a driver would number it.
local function nvrtc_version(settings)
  local details = support.succeeds(standin.run("print(mw.device().details)", settings))
  local major, minor = details:match("NVRTC (%d+)%.(%d+)")
  return major .. "." .. minor, tonumber(major) * 1000 + tonumber(minor) * 10
end

describe("the first choice of device", function()
  it("is the GPU where there is one", function()
    assert.are.same({"cuda:0\nnil\n", ""}, {choose {}})
  end)

  it("is cpu, with no warning, where there is no driver or no GPU", function()
    local out, warnings = choose {MOONWARP_DRIVER = "/nowhere/libcuda.so"}
    support.contains(out, "cpu\n", "no CUDA driver", "/nowhere/libcuda.so")
    assert.are.equal("", warnings)
    assert.are.same({"cpu\nthe CUDA driver finds no GPU\n", ""}, {choose {gpus = 0}})
  end)

  it("takes the Toolkit's stub for no driver", function()
    local stub = (os.getenv("CUDA_HOME") or "/usr/local/cuda") .. "/lib64/stubs/libcuda.so"
    support.skip_unless(support.exists(stub), "the Toolkit's stub is not installed")
    local out, warnings = choose {MOONWARP_DRIVER = stub}
    support.contains(out, "cpu\n", "stub, not a driver")
    assert.are.equal("", warnings)
  end)

  for cause, case in pairs {
    ["NVRTC is missing"] = {{MOONWARP_NVRTC = "/nowhere/libnvrtc.so"}, "cuda-nvrtc", "/nowhere"},
    ["NVRTC is another library"] = {{MOONWARP_NVRTC = "libm.so.6"}, "has no nvrtcVersion"},
    ["the driver is another library"] = {{MOONWARP_DRIVER = "libm.so.6"}, "not a CUDA driver"},
    ["the driver is too old"] = {{driver = 11080}, "CUDA 11.8", "12.0"},
    ["the driver does not start"] = {{fail_at = 1, fail_with = 803}, "SYSTEM_DRIVER_MISMATCH"},
    ["the GPU is too old"] = {{arch = 35}, "sm_35", "starts at sm_"},
  } do
    it("is cpu, with one warning, where " .. cause, function()
      local out, warnings = choose(case[1])
      assert.matches("^cpu\n", out)
      assert.matches("^[^\n]+\n$", warnings)
      support.contains(warnings, table.unpack(case, 2))
    end)
  end
end)

describe("a GPU that is asked for by name", function()
  it("is never swapped for another device", function()
    local result = standin.run("mw.zeros('f32', 1)", {gpus = 0})
    assert.are.equal(1, result.status)
    support.contains(result.stderr, "script.lua:1:", "cannot use cuda:0", "no GPU")
    support.contains(standin.run("mw.device('cuda:2')", {gpus = 2}).stderr, "finds 2 GPUs")
  end)

  it("names both versions where NVRTC is a major version ahead of the driver", function()
    local text, number = nvrtc_version()
    support.skip_unless(number >= 13000, "no supported driver is older than this NVRTC")
    support.contains(standin.run("mw.device()", {driver = 12080}).stderr, "NVRTC " .. text,
      "CUDA 12.8")
  end)
end)

describe("the code for a GPU", function()
  for _, case in ipairs {{90, "sm_90"}, {75, "sm_75"}, {91, "sm_90"}} do
    it(("is a cubin for %s on sm_%d"):format(case[2], case[1]), function()
      local out, trace = standin.trace(ADD, {arch = case[1]})
      assert.are.equal(case[2] .. "\t42\n", out)
      assert.are.equal(1, standin.count(trace, "  cubin"))
    end)
  end

  it("is right on sm_120 where one test of a float settles the opposite of another", function()
    assert.are.equal("22\n", support.succeeds(standin.run([[
      local out = mw.zeros("i64", 1)
      mw.kernel(function(o, x, n, yes, no)
        if x <= 1 then
          local chosen
          if x <= 3 or n & 1 == 0 then chosen = no end
          for i = 1, n do mw.atomic_add(o, 0, i) end
          o[0] = chosen or yes
        end
      end):launch(one, out, 0.5, 1, 11, 22)
      print(out[0])]], {arch = 120})))
  end)

  it("is PTX on a GPU that is newer than NVRTC", function()
    local out, trace = standin.trace(ADD, {arch = 200, driver = select(2, nvrtc_version())})
    assert.matches("^compute_%d+\t42\n", out)
    assert.are.equal(1, standin.count(trace, "  not a cubin"))
  end)

  describe("under a driver that is a minor version behind NVRTC", function()
    local function newer(arch)
      local shim = support.build .. "/tests/cuda/libnvrtc_next.so"
      support.skip_unless(support.exists(shim), "NVRTC is not in CUDA_HOME")
      local number = select(2, nvrtc_version {MOONWARP_NVRTC = shim}) - 10
      return standin.run(ADD, {arch = arch, driver = number, MOONWARP_NVRTC = shim}), number
    end

    it("is a cubin", function()
      assert.are.equal("sm_90\t42\n", support.succeeds((newer(90))))
    end)

    it("is refused, with both versions, where only PTX would do", function()
      local result, number = newer(200)
      local major, minor = number // 1000, number % 1000 // 10
      support.contains(result.stderr, ("NVRTC %d.%d "):format(major, minor + 1),
        ("CUDA %d.%d;"):format(major, minor))
    end)
  end)
end)
