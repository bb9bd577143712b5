// Takes DLPack tensors as buffers, and hands buffers out as tensors. Neither copies.
#include "embed/embed.h"

#include <dlpack/dlpack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint8_t type_code(base_encoding encoding) {
  switch (encoding) {
  case BASE_SIGNED: return kDLInt;
  case BASE_UNSIGNED: return kDLUInt;
  case BASE_IEEE_FLOAT: return kDLFloat;
  case BASE_BRAIN_FLOAT: return kDLBfloat;
  case BASE_COMPLEX: return kDLComplex;
  case BASE_BOOLEAN:
  case BASE_FINITE_FLOAT: break;
  }
  return kDLOpaqueHandle;
}

static DLDataType tensor_type(base_dtype dtype) {
  const base_dtype_info *info = &base_dtypes[dtype];
  return (DLDataType){type_code(info->encoding), (uint8_t)(8 * info->size), 1};
}

static const char *type_name(DLDataType type) {
  for (base_dtype dtype = 0; dtype < BASE_DTYPE_COUNT; dtype++) {
    DLDataType ours = tensor_type(dtype);
    if (ours.code == type.code && ours.bits == type.bits && type.lanes == 1)
      return base_dtypes[dtype].name;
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

static void delete_tensor(void *user) {
  DLManagedTensor *tensor = user;
  if (tensor->deleter) tensor->deleter(tensor);
}

// Host memory goes to the current device if that can use it.
static void choose_host_device(lua_State *L, mw_state *state, void *name) {
  const rt_device *device = bind_current_device(L, state->bind);
  bool is_gpu = strcmp(rt_device_backend(device)->kind, "cuda") == 0;
  *(const char **)name = is_gpu ? "cpu" : rt_device_name(device);
}

mw_status mw_buffer_from_dlpack(mw_state *state, DLManagedTensor *managed, mw_buffer **buffer) {
  if (buffer) *buffer = NULL;
  if (!state) return MW_INVALID;
  if (!managed) return embed_fail(state, MW_INVALID, "the tensor is NULL");
  const DLTensor *tensor = &managed->dl_tensor;
  if (tensor->ndim < 0 || tensor->ndim > MW_MAX_RANK)
    return embed_fail(state, MW_INVALID, "a buffer has at most %d axes, but the tensor has %d",
                      MW_MAX_RANK, tensor->ndim);
  if (tensor->ndim && !tensor->shape)
    return embed_fail(state, MW_INVALID, "the tensor has no shape");
  if (!is_row_major(tensor))
    return embed_fail(state, MW_INVALID,
                      "the tensor is not row-major without gaps; make it contiguous first");
  mw_array array = {.data = rt_pointer((uintptr_t)tensor->data + tensor->byte_offset),
                    .type = type_name(tensor->dtype),
                    .rank = tensor->ndim ? tensor->ndim : 1,
                    .shape = {1}};
  if (!array.type)
    return embed_fail(state, MW_INVALID,
                      "no buffer has the tensor's type (code %d, %d bits, %d lanes)",
                      tensor->dtype.code, tensor->dtype.bits, tensor->dtype.lanes);
  for (int axis = 0; axis < tensor->ndim; axis++) array.shape[axis] = tensor->shape[axis];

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
  return mw_buffer_lend(state, &array, delete_tensor, managed, buffer);
}

typedef struct {
  mw_buffer handle;
  DLManagedTensor managed;
  int64_t strides[MW_MAX_RANK];
} exported;

static void delete_export(DLManagedTensor *managed) { embed_handle_retire(managed->manager_ctx); }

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

mw_status mw_buffer_to_dlpack(mw_buffer *buffer, DLManagedTensor **result) {
  if (result) *result = NULL;
  if (!buffer) return MW_INVALID;
  mw_state *state = buffer->state;
  if (!result) return embed_fail(state, MW_INVALID, "the tensor needs a place");
  mw_array array;
  mw_status status = state->sweeps ? MW_OK : embed_run(state, start_sweeping, NULL);
  if (status == MW_OK) status = mw_buffer_wait(buffer, true);
  if (status == MW_OK) status = mw_buffer_describe(buffer, &array);
  if (status != MW_OK) return status;
  DLDevice device = {kDLCPU, 0};
  if (!array.host && strncmp(array.device, "cuda:", 5) == 0)
    device = (DLDevice){kDLCUDA, (int)strtol(array.device + 5, NULL, 10)};
  else if (!array.host && array.bytes)
    return embed_fail(state, MW_INVALID,
                      "the memory of %s cannot be shared; use mw.pinned, or b:to(\"cpu\")",
                      array.device);

  exported *made = calloc(1, sizeof *made);
  if (!made) return embed_fail(state, MW_NO_MEMORY, "not enough memory");
  rt_view *view = &embed_handle_init(made, state, &buffer->view)->view;
  int64_t stride = 1;
  for (int axis = view->rank - 1; axis >= 0; axis--) {
    made->strides[axis] = stride;
    if (view->shape[axis]) stride *= view->shape[axis];
  }
  DLTensor tensor = {.data = device.device_type == kDLCPU ? array.host : array.data,
                     .device = device,
                     .ndim = view->rank,
                     .dtype = tensor_type(view->dtype),
                     .shape = view->shape,
                     .strides = made->strides};
  made->managed = (DLManagedTensor){tensor, made, delete_export};
  *result = &made->managed;
  return MW_OK;
}
