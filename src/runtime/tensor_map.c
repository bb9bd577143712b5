// Describes a view as a tensor map, whose dimensions run the other way from its axes.
#include "runtime/tensor_map.h"

#include "runtime/internal.h"

#include <inttypes.h>
#include <string.h>

// A type that maps lack is copied as the unsigned integer of its size.
static bool choose_type(const rt_view *view, const rt_box *box, uint32_t *type, base_error *error) {
  if (view->compound || base_dtype_part(view->dtype) != view->dtype)
    return base_fail(error, BASE_INVALID, "its elements must be plain numbers; :reinterpret it");
  if (box->f32_as) {
    *type = box->f32_as;
    return view->dtype == BASE_F32 || base_fail(error, BASE_INVALID, "only f32 can be copied as %s",
                                                base_map_types[box->f32_as].name);
  }
  const base_dtype_info *info = &base_dtypes[view->dtype];
  *type = info->size == 1 ? BASE_MAP_U8 : BASE_MAP_U16;
  for (uint32_t each = 0; each < BASE_MAP_TYPE_COUNT; each++)
    if (strcmp(base_map_types[each].name, info->name) == 0) *type = each;
  return true;
}

static bool check_last_axis(const rt_view *view, const rt_box *box, base_error *error) {
  int last = view->rank - 1;
  if (view->shape[last] > 1 && view->strides[last] != rt_view_element_size(view))
    return base_fail(error, BASE_INVALID,
                     "its last axis has a stride of %" PRId64
                     " bytes, but the elements along it must be neighbours",
                     view->strides[last]);
  return box->steps[last] <= 1 ||
         base_fail(error, BASE_INVALID, "the step along the last axis is %u, but must be 1",
                   box->steps[last]);
}

static bool describe(const rt_view *view, const rt_box *box, base_tensor_map *map,
                     base_error *error) {
  *map = (base_tensor_map){rt_view_address(view), .rank = (uint32_t)view->rank,
                           .swizzle = box->swizzle, .promotion = box->promotion, .fill = box->fill};
  if (!view->bytes) return base_fail(error, BASE_INVALID, "it has no elements");
  if (!choose_type(view, box, &map->type, error) || !check_last_axis(view, box, error))
    return false;
  for (int d = 0, axis = view->rank - 1; axis >= 0 && d < BASE_MAP_MAX_RANK; d++, axis--) {
    map->lengths[d] = (uint64_t)view->shape[axis];
    map->box[d] = box->box[axis];
    map->steps[d] = box->steps[axis] ? box->steps[axis] : 1;
    // An axis of one element may have any stride, so it gets one that breaks no rule.
    if (d) map->strides[d - 1] = view->shape[axis] > 1 ? (uint64_t)view->strides[axis] : 0;
  }
  return base_tensor_map_check(map, BASE_MAP_AXES, error);
}

bool rt_tensor_map_describe(const rt_view *view, const rt_box *box, base_tensor_map *map,
                            base_error *error) {
  if (describe(view, box, map, error)) return true;
  char spelling[RT_VIEW_SPELLING];
  rt_view_spell(view, spelling);
  return base_fail(error, BASE_INVALID, "cannot make a tensor map of %s: %s", spelling,
                   error->message);
}

bool rt_tensor_map_encode(rt_device *device, const base_tensor_map *map, char bytes[BASE_MAP_BYTES],
                          base_error *error) {
  if (!device->backend->encode_map)
    return base_fail(error, BASE_UNAVAILABLE,
                     "the %s device has no tensor maps; use cuda, sim or cpu", device->name);
  if (!rt_device_ready(device, error)) return false;
  return device->backend->encode_map(device->self, map, bytes, error) || rt_device_failed(device);
}

static uint64_t valid_length(int64_t length) {
  return length < 1 ? 1 : length > INT32_MAX ? INT32_MAX : (uint64_t)length;
}

bool rt_tensor_map_renew(rt_kept_map *kept, const abi_map *wanted, const rt_view *view,
                         const int64_t sizes[3], base_error *error) {
  static const uint32_t types[] = {
      [1] = BASE_MAP_U8, [2] = BASE_MAP_U16, [4] = BASE_MAP_U32, [8] = BASE_MAP_U64};
  enum { PROMOTE_TO_128 = 2 };
  uint32_t size = base_dtypes[view->dtype].size;
  rt_extent extent = rt_view_extent(view);
  base_tensor_map map;
  memset(&map, 0, sizeof map);
  map.address = rt_view_lowest(view);
  map.type = types[size];
  map.rank = 2 + wanted->has_offset;
  map.lengths[0] = valid_length(sizes[1]);
  map.lengths[1] = valid_length(sizes[0]);
  map.lengths[2] = (extent.high - extent.low + BASE_MAP_UNIT - 1) / BASE_MAP_UNIT;
  map.strides[0] = (uint64_t)sizes[2] * size;
  map.strides[1] = BASE_MAP_UNIT;
  map.box[0] = wanted->box_bytes / size;
  map.box[1] = wanted->box_rows;
  map.box[2] = map.steps[0] = map.steps[1] = map.steps[2] = 1;
  map.swizzle = (uint32_t)__builtin_ctz(wanted->box_bytes / BASE_MAP_UNIT);
  map.promotion = PROMOTE_TO_128;
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): both were cleared, padding included
  if (memcmp(&map, &kept->map, sizeof map) == 0) return true;
  kept->map.rank = 0;
  if (!rt_tensor_map_encode(view->memory->object.device, &map, kept->bytes, error)) return false;
  memcpy(&kept->map, &map, sizeof map);
  return true;
}
