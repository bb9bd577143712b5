// kernel:info, the registers, memory and occupancy of a kernel for one launch.
#include "bind/kernel.h"

#include "toolchain/nvrtc.h"
#include "toolchain/resources.h"

#include <stdlib.h>

// The GPU that the simulator stands for.
static const char h100_arch[] = "sm_90";
static const tc_room h100_room = {.blocks = 32, .threads = 2048, .shared_bytes = 228 << 10};

// Pushes a guard for the cubin, and returns the kernel's symbol in it; NULL if there is no source.
static const char *compile_for_h100(lua_State *L, const bind_call *call, const rt_launch *launch,
                                    const tc_cuda_code **code) {
  if (call->kernel->from_module) {
    *code = bind_module_compile(L, 1, h100_arch);
    return *code ? (*code)->symbols[0].lowered : NULL;
  }
  compiler_facts facts = bind_call_facts(call, COMPILER_CUDA, launch);
  void **program = bind_guard(L, bind_free_program), **guard = bind_guard(L, free);
  *program = bind_call_compile(L, call, COMPILER_CUDA, facts, launch, false);
  base_error error;
  *code = *guard = tc_nvrtc_compile_program(*program, h100_arch, &error);
  if (!*code) bind_raise(L, &error);
  return ((const abi_program *)*program)->entry;
}

// PTX has no registers to count, so they are read from the machine code that an H100 would get.
// Returns the blocks that fit on one of its multiprocessors, or -1.
static int ask_compiler(lua_State *L, const bind_call *call, const rt_launch *launch, int threads,
                        rt_function_info *info) {
  const tc_cuda_code *code;
  const char *symbol = compile_for_h100(L, call, launch, &code);
  if (!symbol) return -1;
  tc_cubin_resources(code->cubin, symbol, info);
  int most = tc_registers_max_threads(info->registers);
  if (info->max_threads < 0 || info->max_threads > most) info->max_threads = most;
  if (threads > info->max_threads) return 0;
  return tc_resident_blocks(h100_room, info->registers, threads,
                            info->static_shared + (int)launch->shared);
}

static void set_figure(lua_State *L, const char *name, int value) {
  if (value < 0) return;
  lua_pushinteger(L, value);
  lua_setfield(L, -2, name);
}

int bind_kernel_info(lua_State *L) {
  bind_call call;
  bind_call_begin(L, &call, 3);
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
  if (!backend->occupancy && backend->dialect == RT_RUNS_CUDA)
    blocks = ask_compiler(L, &call, &launch, threads, &info);
  lua_createtable(L, 0, 8);
  set_figure(L, "registers", info.registers);
  set_figure(L, "shared_bytes", info.static_shared);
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
