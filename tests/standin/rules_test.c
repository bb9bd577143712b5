// The stand-in driver catches what it claims to: each mistake here is refused, reported, or gives a
// wrong result, and its corrected twin does not.
#include "cuda/check.h"
#include "devices/cuda/driver.h"

#include <stdint.h>
#include <sys/syscall.h>

enum { COMPLAINED = 86, INVALID_CONTEXT = 201, INVALID_HANDLE = 400, NOT_READY = 600 };

static cuda_driver cu;
static CUcontext context;
static CUstream first, second;
static CUevent event;
static CUdeviceptr cell, other;
static CUmodule module;
static CUfunction copy_kernel;

static const char ptx[] = ".version 8.0\n.target sm_80\n.address_size 64\n"
                          ".visible .entry copy(.param .u64 to, .param .u64 from) {\n"
                          "  .reg .b64 a, b;\n  .reg .b32 v;\n"
                          "  ld.param.u64 a, [to];\n  ld.param.u64 b, [from];\n"
                          "  ld.global.u32 v, [b];\n  st.global.u32 [a], v;\n  ret;\n}\n";

#define OK(call) NEED(cu.call == CUDA_SUCCESS)

static void start(void) {
  base_error error;
  NEED(cuda_driver_load(&cu, &error));
  OK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cu.cuMemAlloc(&cell, 4) == INVALID_CONTEXT);
  OK(cuCtxPushCurrent(context));
  OK(cuStreamCreateWithPriority(&first, CU_STREAM_NON_BLOCKING, 0));
  OK(cuStreamCreateWithPriority(&second, CU_STREAM_NON_BLOCKING, 0));
  OK(cuEventCreate(&event, 0));
  OK(cuMemAlloc(&cell, 4));
  OK(cuMemAlloc(&other, 4));
  OK(cuModuleLoadDataEx(&module, ptx, 0, NULL, NULL));
  OK(cuModuleGetFunction(&copy_kernel, module, "copy"));
}

static unsigned fetch(CUdeviceptr address, CUstream stream) {
  unsigned value = 0;
  OK(cuMemcpyDtoHAsync(&value, address, 4, stream));
  CHECK(value == 0);
  OK(cuStreamSynchronize(stream));
  return value;
}

static CUresult launch(CUlaunchConfig config, CUdeviceptr to, CUdeviceptr from) {
  return cu.cuLaunchKernelEx(&config, copy_kernel, (void *[]){&to, &from}, NULL);
}

static CUlaunchConfig single(CUstream stream) {
  return (CUlaunchConfig){1, 1, 1, 1, 1, 1, .hStream = stream};
}

static void order(CUstream later, CUstream earlier) {
  OK(cuEventRecord(event, earlier));
  OK(cuStreamWaitEvent(later, event, 0));
}

static void read_after_write(int waits) {
  start();
  OK(cuMemsetD32Async(cell, 7, 1, first));
  if (waits) order(second, first);
  CHECK((fetch(cell, second) == 7) == waits);
}

// The reader's stream is waited for first, and still the later write overtakes it.
static void write_after_read(int waits) {
  start();
  OK(cuMemsetD32Async(cell, 7, 1, first));
  OK(cuStreamSynchronize(first));
  CHECK(launch(single(first), other, cell) == CUDA_SUCCESS);
  if (waits) order(second, first);
  OK(cuMemsetD32Async(cell, 8, 1, second));
  CHECK(fetch(other, first) == (waits ? 7 : 8));
}

static void graph_edge(int present) {
  CUgraph graph;
  CUgraphExec executable;
  CUgraphNode nodes[2];
  start();
  OK(cuGraphCreate(&graph, 0));
  for (unsigned i = 0; i < 2; i++) {
    CUDA_MEMSET_NODE_PARAMS set = {cell, 0, i + 1, 4, 1, 1};
    OK(cuGraphAddMemsetNode(&nodes[i], graph, nodes, i && present, &set, context));
  }
  OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  OK(cuGraphLaunch(executable, first));
  CHECK(fetch(cell, first) == (present ? 2 : 1));
}

// A kernel's completion event says only that it has started.
static void early_event(int waits) {
  CUevent started;
  start();
  OK(cuEventCreate(&started, CU_EVENT_DISABLE_TIMING));
  OK(cuMemsetD32Async(cell, 7, 1, first));
  CUlaunchConfig config = single(first);
  config.attrs = &(CUlaunchAttribute){.id = 12, .value.programmaticEvent.event = started};
  config.numAttrs = 1;
  CHECK(launch(config, other, cell) == CUDA_SUCCESS);
  OK(cuStreamWaitEvent(second, started, 0));
  if (waits) order(second, first);
  CHECK((fetch(other, second) == 7) == waits);
}

enum { USE_BEFORE_ALLOCATION = 1, FREE_BEFORE_USE };

static void pooled(int mistake) {
  CUmemoryPool pool;
  CUdeviceptr address;
  CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                               .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  start();
  OK(cuMemPoolCreate(&pool, &properties));
  OK(cuMemAllocFromPoolAsync(&address, 4, pool, first));
  if (mistake != USE_BEFORE_ALLOCATION) order(second, first);
  OK(cuMemsetD32Async(address, 1, 1, second));
  if (mistake != FREE_BEFORE_USE) order(first, second);
  OK(cuMemFreeAsync(address, first));
  CHECK((cu.cuStreamSynchronize(second) == CUDA_SUCCESS) == !mistake);
}

static void unload(int early) {
  start();
  CHECK(launch(single(first), other, cell) == CUDA_SUCCESS);
  if (!early) OK(cuStreamSynchronize(first));
  OK(cuModuleUnload(module));
  cu.cuStreamSynchronize(first);
}

static void release(int leaks) {
  start();
  OK(cuStreamDestroy(first));
  OK(cuStreamDestroy(second));
  OK(cuEventDestroy(event));
  OK(cuModuleUnload(module));
  OK(cuMemFree(cell));
  if (!leaks) OK(cuMemFree(other));
  OK(cuDevicePrimaryCtxRelease(0));
}

static void destroy(int twice) {
  start();
  OK(cuEventDestroy(event));
  if (twice) CHECK(cu.cuEventDestroy(event) == INVALID_HANDLE);
}

static void refusals(int unused) {
  float elapsed;
  char two[8] = "";
  (void)unused;
  start();
  CHECK(cu.cuMemAlloc(&other, 0) == CUDA_ERROR_INVALID_VALUE);
  CHECK(cu.cuMemAlloc(&other, (size_t)1 << 40) == CUDA_ERROR_OUT_OF_MEMORY);
  CHECK(cu.cuMemcpyHtoDAsync(cell, two, 8, first) == CUDA_ERROR_INVALID_VALUE);
  CHECK(cu.cuMemsetD16Async(cell + 1, 0, 1, first) == CUDA_ERROR_INVALID_VALUE);
  CHECK(cu.cuEventElapsedTime(&elapsed, event, event) == INVALID_HANDLE);
  OK(cuEventRecord(event, first));
  CHECK(cu.cuEventElapsedTime(&elapsed, event, event) == NOT_READY);

  CUlaunchConfig config = single(first);
  config.blockDimZ = 65;
  CHECK(launch(config, other, cell) == CUDA_ERROR_INVALID_VALUE);
  config = single(first);
  config.sharedMemBytes = 48 * 1024 + 1;
  CHECK(launch(config, other, cell) == CUDA_ERROR_INVALID_VALUE);
  OK(cuFuncSetAttribute(copy_kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 50000));
  CHECK(launch(config, other, cell) == CUDA_SUCCESS);
  config.attrs = &(CUlaunchAttribute){.id = 4, .value.clusterDim = {2, 1, 1}};
  config.numAttrs = 1;
  CHECK(launch(config, other, cell) != CUDA_SUCCESS);

  // A host pointer in a kernel is a fault, which every later call repeats.
  CHECK(launch(single(first), (uintptr_t)two, cell) == CUDA_SUCCESS);
  CHECK(cu.cuStreamSynchronize(first) == CUDA_ERROR_ILLEGAL_ADDRESS);
  CHECK(cu.cuMemAlloc(&other, 4) == CUDA_ERROR_ILLEGAL_ADDRESS);
}

// A system call checks the address, so that the test need not crash to show it.
static void host_access(int unused) {
  int ends[2];
  (void)unused;
  start();
  NEED(pipe(ends) == 0);
  CHECK(syscall(SYS_write, ends[1], cell, 1) == -1);
}

static int status_of(void (*body)(int), int argument) { return await(spawn(body, argument)); }

int main(void) {
  need_standin();
  for (int corrected = 0; corrected < 2; corrected++) {
    CHECK(status_of(read_after_write, corrected) == 0);
    CHECK(status_of(write_after_read, corrected) == 0);
    CHECK(status_of(early_event, corrected) == 0);
    CHECK(status_of(graph_edge, corrected) == 0);
    CHECK(status_of(unload, !corrected) == (corrected ? 0 : COMPLAINED));
    CHECK(status_of(release, !corrected) == (corrected ? 0 : COMPLAINED));
    CHECK(status_of(destroy, !corrected) == (corrected ? 0 : COMPLAINED));
  }
  CHECK(status_of(pooled, 0) == 0);
  CHECK(status_of(pooled, USE_BEFORE_ALLOCATION) == COMPLAINED);
  CHECK(status_of(pooled, FREE_BEFORE_USE) == COMPLAINED);
  CHECK(status_of(refusals, 0) == 0);
  CHECK(status_of(host_access, 0) == 0);
  return failures > 0;
}
