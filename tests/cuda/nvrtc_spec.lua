-- CUDA C++ through NVRTC and the disk cache, and modules that come compiled.
local mw = require "moonwarp"
local standin = require "cuda.standin"
local support = require "support"

local one = {grid = 1, block = 1}

-- Prints what a module stores, and whether NVRTC's process was started: the socket to it is then
-- the only one.
local SCRIPT = [[
  local mw = require "moonwarp"
  local x = mw.zeros("i32", 1)
  mw.module_file("m.cu", {include = {"first", "second"}, options = {...}})
    :kernel("k"):launch({grid = 1, block = 1}, x)
  local descriptors = io.popen("ls -l /proc/$PPID/fd | grep -v ' [012] -> '"):read("a")
  io.write(x[0], descriptors:find("socket:") and " compiled" or " cached")
]]
local KERNEL = '\nextern "C" __global__ void k(int *x) { *x = N; }'

describe("the cache of CUDA C++", function()
  local folder

  local function write(name, text) support.write(folder .. "/" .. name, text) end

  local function run(...)
    return support.succeeds(support.run_script(SCRIPT,
      {device = "sim", cwd = folder, args = {...}, env = {MOONWARP_CACHE = folder .. "/cache"}}))
  end

  before_each(function()
    folder = support.temp_dir()
    support.exec {"mkdir", folder .. "/first", folder .. "/second"}
  end)

  it("spares a later process from loading NVRTC, until an option or the source changes", function()
    support.need_nvrtc()
    write("m.cu", KERNEL)
    assert.are.same({"1 compiled", "1 cached", "2 compiled"},
      {run "-DN=1", run "-DN=1", run "-DN=2"})
    write("m.cu", KERNEL:gsub("N", "N + 5"))
    assert.are.equal("6 compiled", run "-DN=1")
  end)

  it("shows that one compilation finds the types of all extern C kernels", function()
    support.need_nvrtc()
    support.succeeds(support.run_script([[
      local mw = require "moonwarp"
      local m = mw.module [=[extern "C" { __global__ void a(int *x) {} __global__ void b(float x) {}
        __global__ void c(double *x) {} }]=]
      local one, x = {grid = 1, block = 1}, mw.zeros("i32", 1)
      m:kernel("b"):launch(one, 2)
      m:kernel("a"):launch(one, x)
      assert(not pcall(m:kernel("c").launch, m:kernel("c"), one, x))
    ]], {device = "sim", env = {MOONWARP_CACHE = folder .. "/cache"}}))
    local entries = support.lines("find " .. support.quote(folder) .. "/cache/v1/* -type f")
    assert.are.equal(3, #entries) -- NVRTC's description, the code, and the types
  end)

  it("takes a Lua kernel's PTX from its cubin for the same architecture, and no other", function()
    support.need_nvrtc()
    write("script.lua", [[
      local mw = require "moonwarp"
      local kernel, x = mw.kernel(function(b) b[0] = 7 end), mw.zeros("i32", 1)
      for n = 1, #arg - 1 do kernel:cubin(arg[n], x) end
      io.write(kernel:ptx(arg[#arg], x))]])
    local function compile(cache, ...)
      local ptx = support.succeeds(support.run({"script.lua", ...},
        {cwd = folder, env = {MOONWARP_CACHE = folder .. cache}}))
      return ptx, #support.lines("find " .. support.quote(folder .. cache) .. " -type f")
    end
    local ptx, entries = compile("/first", "compute_90")
    assert.are.same({ptx, entries}, {compile("/second", "sm_90", "compute_90")})
    assert.are.equal(entries + 1, select(2, compile("/second", "compute_80")))
  end)

  it("notices a header that changes, at any depth, or that comes to shadow another", function()
    support.need_nvrtc()
    write("m.cu", '  #  include "outer.h"' .. KERNEL)
    write("outer.h", '#pragma once\n#include <inner.h>\n#include "outer.h"')
    write("second/inner.h", "#define N 1")
    assert.are.same({"1 compiled", "1 cached"}, {run(), run()})
    write("second/inner.h", "#define N 2")
    assert.are.equal("2 compiled", run())
    write("first/inner.h", "#define N 3")
    assert.are.equal("3 compiled", run())
  end)

  it("notices a header that an option or __has_include names", function()
    support.need_nvrtc()
    write("m.cu", KERNEL)
    write("pre.h", '#if __has_include("x.h")\n#define N 2\n#else\n#define N 1\n#endif')
    assert.are.equal("1 compiled", run "--pre-include=pre.h")
    write("x.h", "")
    assert.are.equal("2 compiled", run "--pre-include=pre.h")
  end)

  it("is not used where a macro names a header", function()
    support.need_nvrtc()
    write("m.cu", '#define HEADER "n.h"\n#include HEADER' .. KERNEL)
    write("n.h", "#define N 1")
    assert.are.equal("1 compiled", run())
    write("n.h", "#define N 2")
    assert.are.equal("2 compiled", run())
  end)

  it("rebuilds entries that are cut short, and only costs time when it is unwritable", function()
    support.need_nvrtc()
    write("m.cu", KERNEL)
    run "-DN=1"
    support.exec({"find", "cache", "-type", "f", "-exec", "truncate", "-s", "-9", "{}", "+"},
      {cwd = folder})
    assert.are.same({"1 compiled", "1 cached"}, {run "-DN=1", run "-DN=1"})
    support.exec {"rm", "-r", folder .. "/cache"}
    write("cache", "a file in the way")
    assert.are.equal("1 compiled", run "-DN=1")
  end)

  it("serves sixteen processes that start together on an empty one", function()
    support.need_nvrtc()
    write("m.cu", KERNEL)
    write("script.lua", SCRIPT)
    local crowd = 'for i in $(seq 16); do "$0" --device=sim script.lua -DN=7 & done; wait'
    local result = support.exec({"sh", "-c", crowd, support.moonwarp},
      {cwd = folder, env = {MOONWARP_CACHE = folder .. "/cache"}})
    assert.are.equal(16, select(2, result.output:gsub("7 c", "")), result.output)
    assert.are.equal("7 cached", run "-DN=7")
  end)
end)

describe("a module", function()
  support.each_device({"sim", "cuda"}, function()
    it("reports the first error with its file and line", function()
      local message = support.raises(function()
        mw.module("__global__ void a() { int unused; }\n__global__ void b() { oops; }",
          {name = "two.cu"})
      end, "oops")
      assert.matches("^two.cu:2: error", message)
      support.raises(function() mw.module("", {options = {"--frobnicate"}}) end, "--frobnicate")
    end)

    it("shares its variables with template kernels that are asked for later", function()
      local m = mw.module [[
        namespace tally { __device__ int total; }
        __constant__ int factor = 2;
        template <int N> __global__ void add() { tally::total += N * factor; }]]
      local total = m:global("tally::total", "i32")
      m:kernel("add<1>"):launch(one)
      m:global("factor", "i32")[0] = 100
      local add3 = m:kernel("add<3>")
      mw.plan(function() add3:launch(one) end):run(2)
      assert.are.equal(602, total[0])
      support.raises(function() m:global("absent", "i32") end, "has no variable 'absent'")
    end)

    it("may have variables and no code", function()
      assert.are.same({1, 2},
        mw.module("__device__ int v[] = {1, 2};"):global("v", "i32"):totable())
    end)
  end)
end)

describe("a compiled module", function()
  local SOURCE = [[
    namespace ns { __device__ float last; }
    template <class T> __global__ void scale(T *x, T a) { ns::last = *x *= a; }
    template __global__ void scale(float *, float);
    extern "C" __global__ void store(int *x, int n) { *x = n; }]]

  local function build(form, arch)
    support.need_nvrtc()
    local previous = mw.device()
    mw.use("sim")
    local kernel = mw.module(SOURCE):kernel("store")
    mw.use(previous)
    return kernel[form](kernel, arch)
  end

  local function use(name, bytes, settings)
    return standin.run(("local m = mw.module_file(%q)"):format(support.temp_file(name, bytes)) .. [[
      local x, n = mw.buffer("f32", {1.5}), mw.zeros("i32", 1)
      local scale, store = m:kernel("scale<float>"), m:kernel("store")
      scale:launch(one, x, 2)
      store:launch(one, n, 7)
      print(x[0], m:global("ns::last", "f32")[0], n[0])
      print(refusal(scale.launch, scale, one, n, 2), refusal(store.launch, store, one, n))
    ]], settings)
  end

  local function works(name, bytes)
    support.contains(support.succeeds(use(name, bytes)), "3.0\t3.0\t7\n", "argument 1", "float*",
      "argument 2")
  end

  it("runs as PTX, with its arguments checked", function()
    works("m.ptx", build("ptx", "sm_90"))
  end)

  it("runs as a cubin", function() works("m.cubin", build("cubin", "sm_90")) end)

  it("runs as a fatbin", function()
    support.need_program("fatbinary")
    local cubin, fatbin = support.temp_file("m.cubin", build("cubin", "sm_90")), os.tmpname()
    support.succeeds(support.exec {"fatbinary", "--create=" .. fatbin, "--compress=false",
      "--image3=kind=elf,sm=90,file=" .. cubin})
    works("m.fatbin", support.read(fatbin))
    support.contains(use("m.fatbin", support.read(fatbin):sub(1, -9)).stderr, "not a whole fatbin")
  end)

  it("is refused with the reason where it cannot be loaded", function()
    local cubin, ptx = build("cubin", "sm_90"), build("ptx", "sm_90")
    support.contains(use("m.cubin", cubin, {arch = 80}).stderr, "no code for this GPU", "sm_80")
    support.contains(use("m.cubin", cubin:sub(1, #cubin // 2)).stderr, "not a whole cubin")
    support.contains(use("m.ptx", "hello").stderr, "not PTX")
    support.contains(use("m.ptx", ptx .. "\n}}").stderr, "cannot load", "INVALID_PTX")
    support.contains(use("m.ptx", (ptx:gsub("%.version %d+", ".version 99"))).stderr,
      "PTX is too new")
    local result = support.run_script("require('moonwarp').module_file(...)",
      {device = "sim", args = {support.temp_file("m.cubin", cubin)}})
    support.contains(result.stderr, "machine code")
  end)
end)
