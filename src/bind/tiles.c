// What tiles need of the binding: their way in, and the facts of a launch that they depend on.
#include "bind/builtin.h"
#include "bind/gate.h"
#include "bind/kernel.h"
#include "toolchain/target.h"

#include "base/tensor_map.h"

#include <stdlib.h>

compiler_gpu bind_gpu_named(const char *arch) {
  const char *digits = strchr(arch, '_');
  return (compiler_gpu){.capability = digits ? (int)(strtol(digits + 1, NULL, 10) % 1000) : 0};
}

// A real GPU is given PTX only if it is newer than NVRTC.
compiler_gpu bind_gpu_of(const rt_device *device) {
  const rt_device_info *info = rt_device_details(device);
  if (!info->target || info->target->kind == TC_SHARED_LIBRARY) return bind_gpu_named("sm_90");
  compiler_gpu gpu = bind_gpu_named(info->target->arch);
  gpu.max_shared = info->limits.max_shared;
  gpu.may_be_newer = info->target->kind == TC_PTX && !info->simulated;
  return gpu;
}

static bool is_turned(const rt_view *view) {
  return view->layout == ABI_STRIDED && view->rank > 1 &&
         view->strides[view->rank - 2] == rt_view_element_size(view);
}

// A dense buffer's kernel works out the strides from the lengths.
static bool is_packed(const rt_view *view) {
  int64_t size = rt_view_element_size(view);
  int along = view->rank - 1 - is_turned(view);
  if (!view->bytes || rt_view_address(view) % BASE_MAP_UNIT) return false;
  if (view->layout == ABI_DENSE)
    return view->rank == 1 || view->shape[along] * size % BASE_MAP_UNIT == 0;
  for (int axis = 0; axis < view->rank; axis++) {
    int64_t stride = view->strides[axis];
    if (axis == along ? stride != size : stride < 0 || stride % BASE_MAP_UNIT) return false;
  }
  return true;
}

static bool is_exposed(const bind_call *call, int n) {
  const rt_view *view = call->args[n].view;
  rt_extent extent = rt_view_extent(view);
  rt_address low = rt_view_lowest(view), high = low + (extent.high - extent.low);
  for (int i = 0; i < call->count && i < ABI_MAX_ARGS; i++) {
    if (i == n || !(call->form->written >> i & 1)) continue;
    rt_extent other = rt_view_extent(call->args[i].view);
    rt_address start = rt_view_lowest(call->args[i].view);
    if (start < high && low < start + (other.high - other.low)) return true;
  }
  return false;
}

void bind_add_tile_facts(const bind_call *call, int language, compiler_facts *facts) {
  for (int axis = 0; call->config && axis < 3; axis++)
    facts->block[axis] = (uint16_t)call->config->block[axis];
  for (int i = 0; language != COMPILER_ANALYSE && i < call->count && i < ABI_MAX_ARGS; i++) {
    if (call->args[i].kind != RT_ARG_BUFFER) continue;
    facts->exposed |= (uint64_t)is_exposed(call, i) << i;
    if (!(call->form->tiled >> i & 1)) continue;
    facts->turned |= (uint64_t)is_turned(call->args[i].view) << i;
    if (language == COMPILER_CUDA) facts->packed |= (uint64_t)is_packed(call->args[i].view) << i;
  }
}

// mw.tile and mw.pipeline are in vector.c's list.
void bind_open_tiles(lua_State *L) {
  lua_pushcfunction(L, bind_builtin_require_any);
  lua_setfield(L, LUA_REGISTRYINDEX, COMPILER_REQUIRE);
  bind_preload(L, "moonwarp.primitives", compiler_open_primitives);
  bind_push_methods(L, &bind_buffer_type);
  bind_gate_forward(L, "buffer:", "tile", "moonwarp.tiles", "window");
  lua_pop(L, 1);
}
