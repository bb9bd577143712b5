// Takes DLPack tensors as buffers, and hands buffers out as tensors. Neither copies.
#include "embed/embed.h"

#include "base/trailing.h"
#include "embed/dlpack_abi.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// What DLPack 1.1 added.
enum { VERSION_MAJOR = 1, VERSION_MINOR = 1, FLAG_READ_ONLY = 1 };
enum { CODE_BOOL = 6, CODE_E4M3 = 10, CODE_E5M2 = 12 };

// A DLManagedTensorVersioned. Under another major version, only what precedes `flags` holds.
typedef struct {
  uint32_t major, minor;
  void *manager_ctx;
  void (*deleter)(struct DLManagedTensorVersioned *self);
  uint64_t flags;
  DLTensor dl_tensor;
} versioned_tensor;

static uint8_t type_code(const base_dtype_info *info) {
  switch (info->encoding) {
  case BASE_SIGNED: return kDLInt;
  case BASE_UNSIGNED: return kDLUInt;
  case BASE_IEEE_FLOAT: return info->size == 1 ? CODE_E5M2 : kDLFloat;
  case BASE_BRAIN_FLOAT: return kDLBfloat;
  case BASE_COMPLEX: return kDLComplex;
  case BASE_BOOLEAN: return CODE_BOOL;
  case BASE_FINITE_FLOAT: return CODE_E4M3;
  case BASE_FIELDS: break;
  }
  return kDLOpaqueHandle;
}

static DLDataType tensor_type(base_dtype dtype) {
  const base_dtype_info *info = &base_dtypes[dtype];
  return (DLDataType){type_code(info), (uint8_t)(8 * info->size), 1};
}

static const base_dtype_info *find_type(DLDataType type) {
  for (base_dtype dtype = 0; dtype < BASE_DTYPE_COUNT; dtype++) {
    DLDataType ours = tensor_type(dtype);
    if (ours.code == type.code && ours.bits == type.bits && type.lanes == 1)
      return &base_dtypes[dtype];
  }
  return NULL;
}

// The stride of an axis of length 1 means nothing, and no stride of an empty tensor does.
static bool is_row_major(const DLTensor *tensor) {
  bool compact = true;
  uint64_t stride = 1;
  for (int axis = tensor->ndim - 1; tensor->strides && axis >= 0; axis--) {
    if (tensor->shape[axis] == 0) return true;
    compact &= tensor->shape[axis] == 1 || (uint64_t)tensor->strides[axis] == stride;
    stride *= (uint64_t)tensor->shape[axis];
  }
  return compact;
}

// It saturates, which leaves a stride or a shape that is too large for the loan to refuse.
static int64_t times(int64_t count, int64_t size) {
  int64_t product;
  return __builtin_mul_overflow(count, size, &product) ? INT64_MAX / 16 * 16 : product;
}

// Host memory goes to the current device if that can use it.
static void choose_host_device(lua_State *L, mw_state *state, void *name) {
  const rt_device *device = bind_current_device(L, state->bind);
  bool is_gpu = strcmp(rt_device_backend(device)->kind, "cuda") == 0;
  *(const char **)name = is_gpu ? "cpu" : rt_device_name(device);
}

static mw_status lend_tensor(mw_state *state, const DLTensor *tensor, unsigned flags,
                             void (*release)(void *owner), void *owner, mw_buffer **buffer) {
  if (tensor->ndim < 0 || tensor->ndim > MW_MAX_STRIDED_RANK)
    return embed_fail(state, MW_INVALID, "a buffer has at most %d axes, but the tensor has %d",
                      MW_MAX_STRIDED_RANK, tensor->ndim);
  if (tensor->ndim && !tensor->shape)
    return embed_fail(state, MW_INVALID, "the tensor has no shape");
  const base_dtype_info *type = find_type(tensor->dtype);
  if (!type)
    return embed_fail(state, MW_INVALID,
                      "no buffer has the tensor's type (code %d, %d bits, %d lanes)",
                      tensor->dtype.code, tensor->dtype.bits, tensor->dtype.lanes);
  mw_strided_array array = {.size = sizeof array,
                            .data = rt_pointer((uintptr_t)tensor->data + tensor->byte_offset),
                            .type = type->name,
                            .rank = tensor->ndim ? tensor->ndim : 1,
                            .flags = flags,
                            .shape = {1}};
  int64_t dense = type->size;
  for (int axis = tensor->ndim - 1; axis >= 0; axis--) {
    array.shape[axis] = tensor->shape[axis];
    array.strides[axis] = tensor->strides ? times(tensor->strides[axis], type->size) : dense;
    dense = times(tensor->shape[axis], dense);
  }

  char gpu[32];
  int place = tensor->device.device_type;
  if (place == kDLCUDA) {
    snprintf(gpu, sizeof gpu, "cuda:%d", tensor->device.device_id);
    array.device = gpu;
  } else if (place == kDLCPU || place == kDLCUDAHost) {
    mw_status status = embed_run(state, choose_host_device, (void *)&array.device);
    if (status != MW_OK) return status;
  } else {
    return embed_fail(state, MW_INVALID,
                      "the tensor is in neither CPU nor CUDA memory (device type %d)", place);
  }
  return mw_buffer_lend_strided(state, &array, release, owner, buffer);
}

static mw_status begin_import(mw_state *state, const void *tensor, mw_buffer **buffer) {
  if (buffer) *buffer = NULL;
  if (!state) return MW_INVALID;
  return tensor ? MW_OK : embed_fail(state, MW_INVALID, "the tensor is NULL");
}

static void delete_tensor(void *owner) {
  DLManagedTensor *tensor = owner;
  if (tensor->deleter) tensor->deleter(tensor);
}

static void delete_versioned(void *owner) {
  const versioned_tensor *tensor = owner;
  if (tensor->deleter) tensor->deleter(owner);
}

mw_status mw_buffer_from_dlpack_strided(mw_state *state, DLManagedTensor *managed,
                                        mw_buffer **buffer) {
  mw_status status = begin_import(state, managed, buffer);
  if (status != MW_OK) return status;
  return lend_tensor(state, &managed->dl_tensor, 0, delete_tensor, managed, buffer);
}

#define USE_STRIDED "; use mw_buffer_from_dlpack_strided"

// Hosts rely on its refusals, to copy a tensor, or to be sure that an mw_array describes the
// buffer.
mw_status mw_buffer_from_dlpack(mw_state *state, DLManagedTensor *managed, mw_buffer **buffer) {
  mw_status status = begin_import(state, managed, buffer);
  if (status != MW_OK) return status;
  const DLTensor *tensor = &managed->dl_tensor;
  if (tensor->ndim > MW_MAX_RANK)
    return embed_fail(state, MW_INVALID, "the tensor has %d axes, which is over %d" USE_STRIDED,
                      tensor->ndim, MW_MAX_RANK);
  if (tensor->ndim > 0 && tensor->shape && !is_row_major(tensor))
    return embed_fail(state, MW_INVALID, "the tensor is not row-major without gaps" USE_STRIDED);
  if (tensor->dtype.code == kDLComplex && find_type(tensor->dtype))
    return embed_fail(state, MW_INVALID, "the tensor's type is complex" USE_STRIDED);
  return mw_buffer_from_dlpack_strided(state, managed, buffer);
}

mw_status mw_buffer_from_dlpack_versioned(mw_state *state, struct DLManagedTensorVersioned *managed,
                                          mw_buffer **buffer) {
  mw_status status = begin_import(state, managed, buffer);
  if (status != MW_OK) return status;
  const versioned_tensor *tensor = (const void *)managed;
  if (tensor->major != VERSION_MAJOR)
    return embed_fail(state, MW_INVALID,
                      "the tensor is of DLPack %" PRIu32 ".%" PRIu32 ", but only %d.x is known",
                      tensor->major, tensor->minor, VERSION_MAJOR);
  return lend_tensor(state, &tensor->dl_tensor, tensor->flags & FLAG_READ_ONLY ? MW_READ_ONLY : 0,
                     delete_versioned, managed, buffer);
}

// The host is given one of its two tensors.
typedef struct {
  mw_buffer handle;
  DLManagedTensor plain;
  versioned_tensor versioned;
  int64_t shape[BASE_MAX_UNFOLDED_RANK], strides[BASE_MAX_UNFOLDED_RANK];
} exported;

static void delete_export(DLManagedTensor *managed) { embed_handle_retire(managed->manager_ctx); }

static void delete_versioned_export(struct DLManagedTensorVersioned *managed) {
  embed_handle_retire(((versioned_tensor *)managed)->manager_ctx);
}

// It asks to be finalized again, and so runs at each collection.
static int sweep_at_collection(lua_State *L) {
  mw_state *state = mw_state_of(L);
  if (state && state->bind->context) embed_handles_sweep(state);
  lua_getmetatable(L, 1);
  lua_setmetatable(L, 1);
  return 0;
}

// A host with its own Lua may make no further call in which deleted tensors could be freed.
static void start_sweeping(lua_State *L, mw_state *state, void *unused) {
  (void)unused;
  lua_newuserdatauv(L, 0, 0);
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, sweep_at_collection);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  state->sweeps = true;
}

// The tensor's shape and strides are in `made`.
static mw_status describe_tensor(const mw_buffer *buffer, exported *made, DLTensor *tensor) {
  base_type type = rt_view_type(&buffer->view);
  if (base_type_is_struct(type))
    return embed_fail(buffer->state, MW_INVALID,
                      "DLPack has no type for a struct, such as %s; export b:field(name), or use "
                      "mw_buffer_describe_strided",
                      base_type_name(type));
  mw_strided_array array = embed_describe(buffer);
  int rank = array.rank;
  memcpy(made->shape, array.shape, sizeof array.shape);
  base_dtype number = base_type_unfold(type, made->shape, &rank).dtype;
  *tensor = (DLTensor){.data = array.host,
                       .device = {kDLCPU, 0},
                       .ndim = rank,
                       .dtype = tensor_type(number),
                       .shape = made->shape,
                       .strides = made->strides};
  if (!array.host && strncmp(array.device, "cuda:", 5) == 0) {
    tensor->data = array.data;
    tensor->device = (DLDevice){kDLCUDA, (int)strtol(array.device + 5, NULL, 10)};
  } else if (!array.host && array.bytes) {
    return embed_fail(buffer->state, MW_INVALID,
                      "the memory of %s cannot be shared; use mw.pinned, or b:to(\"cpu\")",
                      array.device);
  }
  int size = base_dtypes[number].size;
  for (int axis = rank - 1; axis >= array.rank; axis--)
    made->strides[axis] = axis == rank - 1 ? 1 : made->shape[axis + 1];
  for (int axis = 0; axis < array.rank; axis++) {
    if (array.shape[axis] > 1 && array.strides[axis] % size)
      return embed_fail(buffer->state, MW_INVALID,
                        "the stride of axis %d, %" PRId64 " bytes, is no whole number of %s "
                        "elements, as a tensor's must be; use b:contiguous()",
                        axis, array.strides[axis], array.type);
    made->strides[axis] = array.strides[axis] / size;
  }
  return MW_OK;
}

// Returns NULL, and sets the status, if it fails.
static exported *export_buffer(mw_buffer *buffer, bool has_place, bool may_be_read_only,
                               mw_status *status) {
  *status = embed_buffer_ready(buffer);
  if (*status != MW_OK) return NULL;
  mw_state *state = buffer->state;
  bool is_read_only = buffer->view.read_only;
  exported *made = calloc(1, sizeof *made);
  DLTensor tensor = {0};
  if (!made) {
    *status = embed_fail(state, MW_NO_MEMORY, "not enough memory");
    return NULL;
  }
  if (!has_place)
    *status = embed_fail(state, MW_INVALID, "the tensor needs a place");
  else if (is_read_only && !may_be_read_only)
    *status = embed_fail(state, MW_INVALID,
                         "the buffer is read-only, which a DLManagedTensor cannot say; use "
                         "mw_buffer_to_dlpack_versioned");
  else
    *status = describe_tensor(buffer, made, &tensor);
  if (*status == MW_OK && !state->sweeps) *status = embed_run(state, start_sweeping, NULL);
  if (*status == MW_OK) *status = embed_share(buffer);
  if (*status == MW_OK) *status = mw_buffer_wait(buffer, !is_read_only);
  if (*status != MW_OK) {
    free(made);
    return NULL;
  }
  embed_handle_init(made, state, &buffer->view);
  made->plain = (DLManagedTensor){tensor, made, delete_export};
  made->versioned = (versioned_tensor){.major = VERSION_MAJOR,
                                       .minor = VERSION_MINOR,
                                       .manager_ctx = made,
                                       .deleter = delete_versioned_export,
                                       .flags = is_read_only ? FLAG_READ_ONLY : 0,
                                       .dl_tensor = tensor};
  return made;
}

mw_status mw_buffer_to_dlpack(mw_buffer *buffer, DLManagedTensor **result) {
  mw_status status;
  exported *made = export_buffer(buffer, result, false, &status);
  if (result) *result = made ? &made->plain : NULL;
  return status;
}

mw_status mw_buffer_to_dlpack_versioned(mw_buffer *buffer,
                                        struct DLManagedTensorVersioned **result) {
  mw_status status;
  exported *made = export_buffer(buffer, result, true, &status);
  if (result) *result = made ? (void *)&made->versioned : NULL;
  return status;
}
