// Tensor maps of views. A map holds no reference: whoever passes one to a launch also passes its
// view, as an argument past the kernel's last.
#ifndef RUNTIME_TENSOR_MAP_H
#define RUNTIME_TENSOR_MAP_H

#include "runtime/runtime.h"

// How a kernel is to copy boxes of a view. Lists are in the order of the view's axes.
typedef struct {
  uint32_t box[BASE_MAX_RANK];
  uint32_t steps[BASE_MAX_RANK];     // 0 stands for 1
  base_map_type f32_as;              // BASE_MAP_F32_FTZ or a later type, for a view of f32; or 0
  uint32_t swizzle, promotion, fill; // as base_tensor_map has them
} rt_box;

// Fails, in the same words for every device, if no map can describe this. It asks no device.
bool rt_tensor_map_describe(const rt_view *view, const rt_box *box, base_tensor_map *map,
                            base_error *error);

// Has the device of the view that was described make the map's bytes. BASE_UNAVAILABLE if it has no
// tensor maps. They hold for as long as the view's memory does.
bool rt_tensor_map_encode(rt_device *device, const base_tensor_map *map, char bytes[BASE_MAP_BYTES],
                          base_error *error);

// A map that a Lua kernel's launch has needed, in case the next needs the same.
typedef struct rt_kept_map {
  base_tensor_map map; // all zero if there is none
  char bytes[BASE_MAP_BYTES];
} rt_kept_map;

// Makes `kept` the map of a matrix in a view. Its lengths and its stride count elements. The kernel
// never uses the map of an empty matrix, or of one that is not there.
bool rt_tensor_map_renew(rt_kept_map *kept, const abi_map *wanted, const rt_view *view,
                         const int64_t sizes[3], base_error *error);

#endif
