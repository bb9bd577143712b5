-- Which GPU the simulator stands for, what each has, and how code asks for sm_90a.
local forms = require "sim.forms"
local mw = require "moonwarp"
local support = require "support"

local ONE = {grid = 1, block = 1}
local HEADER = ".version 9.0 .target %s .address_size 64\n"

describe("an instruction", function()
  support.each_device({"cpu"}, function()
    it("is refused for just those targets for which ptxas refuses it", function()
      local ptxas = support.need_ptxas()
      local needs, wrong = {}, {}
      for _, target in ipairs {"sm_70", "sm_72", "sm_75", "sm_80", "sm_86", "sm_89", "sm_90",
        "sm_90a"} do
        local path = support.temp_file("forms.ptx", forms.ptx(target, "ret;"))
        local said = support.exec {ptxas, "-arch=" .. (target < "sm_75" and "sm_75" or target),
          path, "-o", path .. ".cubin"}
        local module = mw.module_file(path)
        for n, form in ipairs(forms.list) do
          local kernel = module:kernel("k" .. n)
          local runs, message = pcall(kernel.launch, kernel, ONE)
          local assembles = not said.output:find(("line %d; error"):format(n + 1), 1, true)
          if runs ~= assembles or runs and needs[n] and needs[n] ~= target then
            wrong[#wrong + 1] = ("%s on %s: %s"):format(form, target, message or needs[n])
          end
          needs[n] = not runs and message:match("forms.ptx:" .. n + 1 .. ": '.-' needs (%w+_%w+)")
        end
      end
      assert.are.same({}, wrong)
    end)

    it("that the target lacks stops the kernels that could call it, and no others", function()
      local module = mw.module_file(support.temp_file("calls.ptx", HEADER:format "sm_90" .. [[
        .func inner() { wgmma.fence.sync.aligned; ret; }
        .entry caller() { ret; call inner; }
        .entry other() { ret; }]]))
      module:kernel("other"):launch(ONE)
      support.raises(function() module:kernel("caller"):launch(ONE) end,
        "calls.ptx:2: 'wgmma.fence.sync.aligned' needs sm_90a, and the code was compiled for " ..
        "sm_90; ask for it with the option 'arch'")
    end)
  end)
end)

local SPECIFIC = [[
  __device__ int is_specific() {
  #ifdef __CUDA_ARCH_FEAT_SM90_ALL
    return 1;
  #else
    return 0;
  #endif
  }
  __global__ void ask(int *x) { *x = is_specific(); }]]

describe("the option 'arch'", function()
  local function skip_on_another_gpu()
    support.skip_unless(mw.device().arch:find "_90$", "the GPU's compute capability is not 9.0")
  end

  support.each_device({"sim", "cpu", "cuda"}, function()
    it("gives a module sm_90a", function()
      support.need_nvrtc()
      skip_on_another_gpu()
      local x = mw.zeros("i32", 1)
      mw.module(SPECIFIC, {arch = "sm_90a"}):kernel("ask"):launch(ONE, x)
      assert.are.equal(1, x[0])
    end)
  end)

  support.each_device({"sim", "cuda"}, function()
    it("gives a Lua kernel sm_90a", function()
      skip_on_another_gpu()
      local is_specific = mw.cuda_function {name = "is_specific", params = {}, result = "i32",
        source = SPECIFIC}
      local x = mw.zeros("i32", 1)
      mw.kernel(function(out) out[0] = is_specific() end, {arch = "sm_90a"}):launch(ONE, x)
      assert.are.equal(1, x[0])
    end)
  end)

  it("takes nothing but such a name", function()
    for _, arch in ipairs {"sm_90", "90a", "sm_a", "", 90, true} do
      support.raises(function() mw.kernel(function() end, {arch = arch}) end, "the option 'arch'")
      support.raises(function() mw.module("", {arch = arch}) end, "the option 'arch'")
    end
  end)
end)

describe("another GPU", function()
  local SCRIPT = [[local mw = require "moonwarp"
    local device, one, x = mw.device(), {grid = 1, block = 1}, mw.zeros("i32", 2)
    local function say(...) print(select(2, pcall(...))) end
    print(device.arch, device.max_shared, device.max_cluster)
    local k = mw.module_file(%q):kernel("k")
    k:launch(one, x)
    print("has", x[0], x[1])
    say(k.launch, k, {grid = 2, block = 1, cluster = 2}, x)
    say(k.launch, k, {grid = 16 * x[0] + 1, block = 128, cooperative = true}, x)
    say(mw.module_file, %q)
    say(mw.module, "", {name = "m.cu", arch = "sm_90a"})
    k = mw.kernel(function() end, {name = "hopper", arch = "sm_90a"})
    say(k.launch, k, one)]]

  local function script()
    return SCRIPT:format(support.temp_file("k.ptx", HEADER:format "sm_75" .. [[
      .entry k(.param .u64 x) { .reg .b32 a, b; .reg .b64 d; ld.param.u64 d, [x];
        mov.u32 a, %nsmid; mov.u32 b, %nwarpid;
        { .reg .b32 t; .reg .pred p; mov.u32 t, %nctaid.x; setp.eq.u32 p, t, 1;
          @p st.global.v2.u32 [d], {a, b}; } }]]),
      support.temp_file("new.ptx", HEADER:format "sm_90"))
  end

  local REFUSALS = {"does not support the launch attribute 'cluster'",
    "'m.cu' asks for sm_90a, which runs only on a GPU of compute capability 9.0, and not on sm_",
    "'hopper' asks for sm_90a"}

  it("takes PTX for a newer GPU, unless one was chosen", function()
    support.need_nvrtc()
    local ptx = support.temp_file("newer.ptx", ".version 9.0\n.target sm_120\n.address_size 64\n" ..
      ".visible .entry run() { ret; }\n")
    local command = {"--check", "-e",
      ("require 'moonwarp'.module_file(%q):kernel('run'):launch {grid = 1, block = 1}"):format(ptx)}
    support.contains(support.run(command).stderr, "no findings")
    support.contains(support.run(command, {env = {MOONWARP_SIM_ARCH = "90"}}).stderr,
      "code for sm_120 cannot run on the simulated GPU, which is sm_90")
  end)

  for arch, gpu in pairs {
    ["75"] = {"_75\t65536\t1\nhas\t40\t32\n", "641 blocks, over the limit of 320", "a T4"},
    ["80"] = {"_80\t166912\t1\nhas\t108\t64\n", "1729 blocks, over the limit of 1728", "an A100"},
  } do
    it("is simulated with MOONWARP_SIM_ARCH=" .. arch, function()
      support.need_nvrtc()
      local result = support.run({"--check", support.temp_file("script.lua", script())},
        {env = {MOONWARP_SIM_ARCH = arch}})
      support.contains(result.stdout, gpu[1], "new.ptx:1: code for sm_90 cannot run on the " ..
        "simulated GPU, which is sm_" .. arch, table.unpack(REFUSALS))
      support.contains(result.stderr, gpu[2] .. " that " .. gpu[3])
    end)

    it("is stood in for with STANDIN_ARCH=" .. arch, function()
      support.need_standin()
      local said = support.succeeds(support.run_script(script(), {device = "cuda",
        env = {MOONWARP_DRIVER = support.standin, STANDIN_ARCH = arch}}))
      support.contains(said, gpu[1], gpu[2], "cannot load", table.unpack(REFUSALS))
    end)
  end

  it("is one of three", function()
    support.need_nvrtc()
    local result = support.run_script([[require "moonwarp".zeros("i32", 1)]],
      {device = "sim", env = {MOONWARP_SIM_ARCH = "86"}})
    assert.are.equal(1, result.status)
    support.contains(result.stderr, "MOONWARP_SIM_ARCH must be 75, 80 or 90, not '86'")
  end)
end)
