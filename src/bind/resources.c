// kernel:info, the registers, memory and occupancy of a kernel for one launch.
#include "bind/kernel.h"

#include "bind/pack.h"
#include "bind/waiter.h"

// Each builds the call's kernel for the machine that `device` simulates, and has the device read
// the result into `info`. It returns the blocks that fit on a multiprocessor there, or -1.
static int estimate_module(lua_State *L, const rt_device *device, const rt_launch *launch,
                           rt_function_info *info) {
  const tc_cuda_code *code = bind_module_compile(L, 1, rt_device_details(device)->simulated->arch);
  if (!code) return -1;
  tc_binary binary = {.kind = TC_CUBIN, .bytes = code->cubin, .size = code->cubin_size};
  return rt_device_backend(device)->estimate(rt_device_self(device), &binary,
                                             code->symbols[0].lowered, launch, info);
}

static int estimate_program(lua_State *L, bind_call *call, const rt_device *device,
                            const rt_launch *launch, rt_function_info *info) {
  compiler_facts facts = bind_call_facts(call, COMPILER_CUDA, launch);
  call->gpu = bind_gpu_of(device);
  void **guard = bind_guard(L, bind_free_program);
  const abi_program *program = *guard =
      bind_call_compile(L, call, COMPILER_CUDA, facts, launch, BIND_TO_BUILD);
  tc_binary binary;
  base_error error;
  if (!tc_build(program, rt_device_details(device)->simulated, bind_waiter(call->state), &binary,
                &error))
    return bind_raise(L, &error);
  bind_warn_of_remarks(L, call, program, binary.block);
  int blocks = rt_device_backend(device)->estimate(rt_device_self(device), &binary, program->entry,
                                                   launch, info);
  tc_binary_free(&binary);
  return blocks;
}

static void set_figure(lua_State *L, const char *name, int value) {
  if (value >= 0) bind_set_integer(L, name, value);
}

int bind_kernel_info(lua_State *L) {
  bind_call call;
  bind_call_begin(L, &call, 3);
  if (call.state->packing) {
    bind_pack_launch(L, call.state);
    lua_settop(L, call.top);
  }
  if (bind_is_rehearsing(call.state)) { // the library asks only this, to size its grids
    lua_newtable(L);
    bind_set_integer(L, "blocks_per_multiprocessor", 4);
    return 1;
  }
  const rt_config *config;
  rt_config scratch;
  rt_launch launch;
  rt_function *function = bind_call_prepare(L, &call, &config, &scratch, &launch);
  const rt_device *device = rt_device_of(function);
  const rt_backend *backend = rt_device_backend(device);
  rt_function_info info = *rt_function_details(function);
  int blocks = -1, threads = (int)(launch.block[0] * launch.block[1] * launch.block[2]);
  base_error error;
  if (!rt_function_check_shared(function, launch.shared, &error) ||
      (backend->occupancy && !rt_function_occupancy(function, &launch, &blocks, &error)))
    bind_raise(L, &error);
  if (backend->estimate)
    blocks = call.kernel->from_module ? estimate_module(L, device, &launch, &info)
                                      : estimate_program(L, &call, device, &launch, &info);
  lua_createtable(L, 0, 8);
  set_figure(L, "registers", info.registers);
  int for_tiles = (int)(launch.shared - config->shared);
  set_figure(L, "shared_bytes", info.static_shared < 0 ? -1 : info.static_shared + for_tiles);
  set_figure(L, "local_bytes", info.local_bytes);
  set_figure(L, "constant_bytes", info.constant_bytes);
  set_figure(L, "max_threads", info.max_threads);
  set_figure(L, "blocks_per_multiprocessor", blocks);
  if (blocks < 0) return 1;
  int warps = (threads + 31) / 32;
  lua_pushnumber(L, 32.0 * warps * blocks / rt_device_details(device)->limits.max_resident_threads);
  lua_setfield(L, -2, "occupancy");
  return 1;
}
