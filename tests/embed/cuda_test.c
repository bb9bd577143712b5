// A host that uses CUDA itself: it lends its context, streams and device memory, and takes device
// memory back. With no GPU, the stand-in driver delays all work until it is waited for.
#include "embed/host.h"

#include "devices/cuda/driver.h"

#include <dlpack/dlpack.h>

static cuda_driver cu;
static long (*live_objects)(void); // NULL on a real driver, which does not count them
static CUresult (*create_context)(CUcontext *, void *, unsigned, CUdevice);
static CUresult (*destroy_context)(CUcontext);

#define CU(call) NEED(cu.call == CUDA_SUCCESS)

#define SCRIPT                                                                                     \
  "local add = mw.kernel(function(x, n) x[mw.global_x()] = x[mw.global_x()] + n end)\n"            \
  "function bump(x, stream) add:launch({grid = 1, block = 4, stream = stream}, x, 10) end\n"       \
  "function bump_aside(x) side = side or mw.stream() bump(x, side) end\n"                          \
  "function first(x) return x[0] end function same(a, b) return a == b end\n"                      \
  "function make() local x = mw.buffer('i32', {1, 2, 3, 4}) bump(x) return x end\n"                \
  "function pinned() local x = mw.pinned('i32', 4) bump(x) return x end\n"                         \
  "function fault(x) bump(x:slice(1)) end\n"                                                       \
  "function triple(x) return x * 3 end function later(x) z = x + 1 end function get() return "     \
  "z[0] end"

static CUcontext current(void) {
  CUcontext context = NULL;
  CU(cuCtxGetCurrent(&context));
  return context;
}

static CUstream new_stream(void) {
  CUstream stream;
  CU(cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, 0));
  return stream;
}

static int32_t read_on(CUstream stream, CUdeviceptr pointer) {
  int32_t value = 0;
  CU(cuMemcpyDtoHAsync(&value, pointer, sizeof value, stream));
  CU(cuStreamSynchronize(stream));
  return value;
}

static void count_release(void *count) { ++*(int *)count; }

// With no wait, the host's stream follows the results that it is handed, and the expressions that
// read what it is about to change. It leaves the first element as it was.
static void expressions_in_order(mw_state *state, CUstream stream, CUdeviceptr pointer) {
  int32_t first = read_on(stream, pointer), written[] = {1, 2};
  mw_strided_array array = {sizeof array, NULL, NULL, "i32", 1, 0, {2}, .strides = {-8}};
  memcpy(&array.data, &(CUdeviceptr){pointer + 8}, sizeof array.data);
  mw_value lent = {.kind = MW_BUFFER}, tripled, again;
  NEED(OK(state, mw_buffer_lend_strided(state, &array, NULL, NULL, &lent.buffer)));
  CHECK(OK(state, mw_buffer_write(lent.buffer, 0, written, 8)) && read_on(stream, pointer) == 2);
  NEED(OK(state, mw_call(state, "triple", &lent, 1, &tripled, 1)));
  CU(cuMemsetD32Async(pointer, (unsigned)first, 4, stream));
  NEED(OK(state, mw_call(state, "triple", &tripled, 1, &again, 1)));
  OK(state, mw_call(state, "later", &again, 1, NULL, 0));
  OK(state, mw_buffer_describe_strided(again.buffer, &array));
  CHECK(read_on(stream, (uintptr_t)array.data + 4) == 18);
  CU(cuMemsetD32Async((uintptr_t)array.data, 0, 2, stream));
  CHECK(ask(state, "get") == 10);
  mw_buffer_free(lent.buffer);
  mw_buffer_free(tripled.buffer);
  mw_buffer_free(again.buffer);
}

static void lent_context(void) {
  CUcontext own, unrelated;
  CUdeviceptr pointer;
  NEED(create_context(&own, NULL, 0, 0) == CUDA_SUCCESS);
  CUstream stream = new_stream(), second = new_stream();
  CU(cuMemAlloc(&pointer, 16));
  long objects = live_objects ? live_objects() : 0;

  mw_state *state = open_on(NULL, 0);
  FAILS(state, mw_lend_context(state, cu.gpu_count, own, stream), MW_ERROR, "driver finds");
  NEED(OK(state, mw_lend_context(state, 0, own, stream)) && OK(state, run(state, SCRIPT)));
  FAILS(state, mw_lend_context(state, 0, own, stream), MW_INVALID, "already in use");
  int releases = 0;
  int32_t plain[4];
  mw_value args[2] = {{.kind = MW_BUFFER}, {MW_STREAM, .stream = second}}, result;
  mw_array array = {.data = plain, .type = "i32", .rank = 1, .shape = {4}};
  FAILS(state, mw_buffer_lend(state, &array, count_release, &releases, &args[0].buffer), MW_INVALID,
        "not device or pinned memory");
  memcpy(&array.data, &pointer, sizeof array.data);
  NEED(OK(state, mw_buffer_lend(state, &array, count_release, &releases, &args[0].buffer)));

  // With no wait, a call follows the host's stream and the stream follows the call, whichever
  // streams the script uses.
  for (int round = 1; round <= 3; round++) {
    CU(cuMemsetD32Async(pointer, round, 4, stream));
    CHECK(OK(state, mw_call(state, "first", args, 1, &result, 1)) && result.integer == round);
    CU(cuMemsetD32Async(pointer, 100 * round, 4, stream));
    OK(state, mw_call(state, round % 2 ? "bump_aside" : "bump", args, 1, NULL, 0));
    CHECK(read_on(stream, pointer) == 100 * round + 10);
  }
  expressions_in_order(state, stream, pointer);
  OK(state, mw_call(state, "bump", args, 2, NULL, 0));
  CHECK(read_on(second, pointer) == 320);
  CHECK(OK(state, mw_call(state, "same", (mw_value[]){args[1], args[1]}, 2, &result, 1)) &&
        result.boolean);
  CHECK(current() == own);

  // Another context is current from here on, and stays so.
  NEED(create_context(&unrelated, NULL, 0, 0) == CUDA_SUCCESS);
  OK(state, mw_call(state, "fault", args, 1, NULL, 0));
  FAILS(state, mw_sync(state), MW_ERROR, "script:1: index 3 out of bounds");
  mw_buffer_free(args[0].buffer);
  CHECK(releases == 1 && current() == unrelated);
  mw_close(state);
  CHECK(current() == unrelated && destroy_context(unrelated) == CUDA_SUCCESS);
  CHECK(current() == own);
  if (live_objects) CHECK(live_objects() == objects);
  CU(cuMemFree(pointer));
  CU(cuStreamDestroy(stream));
  CU(cuStreamDestroy(second));
  NEED(destroy_context(own) == CUDA_SUCCESS);
}

static mw_buffer *get_buffer(mw_state *state, const char *function) {
  mw_value made;
  NEED(OK(state, mw_call(state, function, NULL, 0, &made, 1)));
  return made.buffer;
}

static void device_tensors(void) {
  mw_state *state = open_on("cuda", 0), *other = open_on("cpu", 0);
  NEED(OK(state, run(state, SCRIPT)));
  mw_buffer *buffer = get_buffer(state, "make"), *pinned = get_buffer(state, "pinned");
  int32_t value = 0;
  mw_array array;
  CHECK(OK(state, mw_buffer_describe(buffer, &array)) && !array.host);
  CHECK(OK(state, mw_buffer_read(buffer, 12, &value, 4)) && value == 14);
  OK(state, mw_buffer_write(buffer, 0, &value, 4));
  OK(state, mw_call(state, "bump", (mw_value[]){buffer_value(buffer)}, 1, NULL, 0));

  DLManagedTensor *on_gpu, *on_host;
  NEED(OK(state, mw_buffer_to_dlpack(buffer, &on_gpu)));
  NEED(OK(state, mw_buffer_to_dlpack(pinned, &on_host)));
  CHECK(on_gpu->dl_tensor.device.device_type == kDLCUDA && on_gpu->dl_tensor.data == array.data);
  CHECK(on_host->dl_tensor.device.device_type == kDLCPU);
  CHECK(*(const int32_t *)on_host->dl_tensor.data == 10);
  mw_buffer_drop(buffer);
  mw_buffer_drop(pinned);

  // Host memory cannot go to a GPU, so it becomes a buffer on `cpu`.
  NEED(OK(state, mw_buffer_from_dlpack(state, on_host, &buffer)));
  CHECK(OK(state, mw_buffer_describe(buffer, &array)) && strcmp(array.device, "cpu") == 0);
  mw_buffer_drop(buffer);
  mw_close(state);

  NEED(OK(other, mw_buffer_from_dlpack(other, on_gpu, &buffer)));
  CHECK(OK(other, mw_buffer_read(buffer, 0, &value, 4)) && value == 24);
  mw_buffer_drop(buffer);
  mw_close(other);
  CHECK(!current());
  if (live_objects) CHECK(live_objects() == 0);
}

static void simulator(void) {
  mw_state *state = open_on("sim", 0);
  NEED(OK(state, run(state, SCRIPT)));
  int32_t data[4] = {1, 2, 3, 4};
  mw_value lent = {.kind = MW_BUFFER};
  mw_array array = {.data = data, .type = "i32", .rank = 1, .shape = {4}};
  NEED(OK(state, mw_buffer_lend(state, &array, NULL, NULL, &lent.buffer)));
  CHECK(OK(state, mw_call(state, "bump", &lent, 1, NULL, 0)) && data[3] == 14);
  OK(state, run(state, "assert(#mw.findings() == 0)"));
  mw_buffer *own = get_buffer(state, "make");
  DLManagedTensor *tensor;
  FAILS(state, mw_buffer_to_dlpack(own, &tensor), MW_INVALID, "sim:0 cannot be shared");
  mw_buffer_drop(own);
  mw_buffer_drop(lent.buffer);
  mw_close(state);
}

static void hear_warning(void *heard, const char *text, size_t length) {
  snprintf(heard, 256, "%.*s", (int)length, text);
}

// A fault that nothing waited for is a warning at the close, even if a buffer keeps the GPU open.
static void last_fault(bool keeps_buffer) {
  char heard[256] = "";
  mw_state *state = open_on("cuda", 0);
  mw_set_output(state, NULL, hear_warning, heard);
  NEED(OK(state, run(state, SCRIPT)));
  mw_value buffer = buffer_value(get_buffer(state, "make"));
  OK(state, mw_call(state, "fault", &buffer, 1, NULL, 0));
  if (!keeps_buffer) mw_buffer_drop(buffer.buffer);
  mw_close(state);
  CHECK(strstr(heard, "out of bounds"));
  if (keeps_buffer) mw_buffer_drop(buffer.buffer);
}

int main(void) {
  base_error error;
  need_cuda();
  NEED(cuda_driver_load(&cu, &error));
  if (!has_gpu()) import(&live_objects, "standin_live_objects");
  import(&create_context, "cuCtxCreate_v4");
  import(&destroy_context, "cuCtxDestroy_v2");
  lent_context();
  device_tensors();
  simulator();
  last_fault(false);
  last_fault(true);
  return failures > 0;
}
