-- CUDA C++ from a pack, on a machine that has no NVRTC.
local customer = require "packs.customer"
local support = require "support"

local HEADER = "#define GAIN 10\n"
local SOURCE = [[
#include "gain.h"
struct Job { float *to; int n; float3 offset; };
__device__ int calls;
__constant__ float bias[1];
extern "C" __global__ void amplify(Job job) {
  if (threadIdx.x < job.n) job.to[threadIdx.x] = job.to[threadIdx.x] * GAIN + job.offset.y;
}
template <class T> __global__ void add(T *x, T more) {
  x[threadIdx.x] += more + bias[0];
  atomicAdd(&calls, 1);
}
]]
local SCRIPT = [[
local mw = require "moonwarp"
local module = mw.module_file(arg[0]:match(".*/") .. "app.cu")
local count = tonumber(arg[1])
local config, x = {grid = 1, block = count}, mw.zeros("f32", count):fill(1)
module:global("bias", "f32"):fill(100)
module:kernel("amplify"):launch(config, {to = x, n = count, offset = {1, 2, 3}})
module:kernel("add<" .. (arg[2] or "float") .. ">"):launch(config, x, 0.5)
local twice = mw.cuda_function {name = "twice", params = {"f32"}, result = "f32",
  source = "__device__ float twice(float v) { return v + v; }", lua = function(v) return v + v end}
mw.kernel(function(v) v[0] = twice(v[0]) end):launch({grid = 1, block = 1}, x)
print(x[0], x[count - 1], module:global("calls", "i32")[0])
]]

-- Returns the script's path, in a new folder.
local function install(header)
  local folder = support.temp_dir()
  support.write(folder .. "/app.cu", SOURCE)
  if header then support.write(folder .. "/gain.h", header) end
  return support.write(folder .. "/app.lua", SCRIPT)
end

local script = install(HEADER)
local pack = customer.shared_pack(function()
  support.need_nvrtc()
  return customer.processor .. "," .. customer.arch("cuda")
end, {script, 4})

support.each_device({"cpu", "cuda"}, function(kind)
  it("templates, structs and variables work, with the module's header or without", function()
    for _, installed in ipairs {install(HEADER), install()} do
      assert.equal("225.0\t112.5\t7\n",
        support.succeeds(customer.run(kind, pack(), {installed, 7})))
    end
  end)

  it("an edited header is not passed over", function()
    customer.fails(customer.run(kind, pack(), {install("#define GAIN 20\n"), 7}),
      "app.cu' is not in the pack", "with this source, headers and options")
  end)

  it("a template that was not used is an error that names it", function()
    customer.fails(customer.run(kind, pack(), {script, 7, "double"}), "'add<double>' is not in")
  end)

  it("a warm cache needs no NVRTC", function()
    pack()
    local wanted = support.succeeds(support.run({script, 4}, {env = {MOONWARP_DEVICE = kind}}))
    assert.equal(wanted,
      support.succeeds(customer.run(kind, nil, {script, 4}, {MOONWARP_CACHE_MB = false})))
  end)
end)

it("a newer GPU takes the module's PTX, and an older one is refused", function()
  support.skip_unless(not support.has_gpu, "the pack is for this machine's GPU")
  assert.equal("225.0\t112.5\t7\n", support.succeeds(customer.run(120, pack(), {install(), 7})))
  customer.fails(customer.run(86, pack(), {script, 7}), "is not in the pack (which is for ")
end)
