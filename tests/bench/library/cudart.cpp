// As much of the CUDA runtime as cub.cu needs, over the driver API. NVIDIA's own runtime reaches
// the driver through private tables, so it cannot run on the stand-in. The two APIs number their
// errors and device attributes alike.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <map>
#include <string>

namespace {

struct program {
  const void *fatbin;
  CUmodule module;
  std::map<const void *, std::string> names; // of kernels, by their host functions
  dim3 grid, block;
  size_t shared;
};

program &state() {
  static program only;
  return only;
}

cudaError_t status(CUresult result) { return static_cast<cudaError_t>(result); }

CUresult start() {
  if (state().module) return CUDA_SUCCESS;
  CUcontext context = nullptr;
  CUresult result = cuInit(0);
  if (!result) result = cuDevicePrimaryCtxRetain(&context, 0);
  if (!result) result = cuCtxSetCurrent(context);
  return result ? result : cuModuleLoadData(&state().module, state().fatbin);
}

CUfunction function_of(const void *host) {
  CUfunction function = nullptr;
  if (!start()) cuModuleGetFunction(&function, state().module, state().names[host].c_str());
  return function;
}

CUdeviceptr address(const void *pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

} // namespace

extern "C" {

// What nvcc's generated code calls.

void **__cudaRegisterFatBinary(void **wrapper) {
  state().fatbin = wrapper[1];
  return wrapper;
}
void __cudaRegisterFatBinaryEnd(void **) {}
char __cudaInitModule(void **) { return 0; }
void __cudaUnregisterFatBinary(void **) {}
void __cudaRegisterVar(void **, char *, char *, const char *, int, size_t, int, int) {}

void __cudaRegisterFunction(void **, const char *host, char *name, const char *, int, uint3 *,
                            uint3 *, dim3 *, dim3 *, int *) {
  state().names[host] = name;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void *) {
  state().grid = grid, state().block = block, state().shared = shared;
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void **stream) {
  *grid = state().grid, *block = state().block, *shared = state().shared, *stream = nullptr;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(CUfunction *kernel, const void *host) {
  *kernel = function_of(host);
  return *kernel ? cudaSuccess : cudaErrorInvalidDeviceFunction;
}

// A launch that fails leaves a wrong result, which the benchmark finds.
cudaError_t __cudaLaunchKernel(CUfunction kernel, dim3 grid, dim3 block, void **args, size_t shared,
                               CUstream) {
  const CUlaunchConfig config = {grid.x,  grid.y,  grid.z, block.x,
                                 block.y, block.z, static_cast<unsigned>(shared)};
  return status(cuLaunchKernelEx(&config, kernel, args, nullptr));
}

// What CUB and cub.cu call.

// The stand-in runs launches in order, so the attributes that let them overlap can be dropped.
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *host, void **args) {
  return __cudaLaunchKernel(function_of(host), config->gridDim, config->blockDim, args,
                            config->dynamicSmemBytes, nullptr);
}

cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaPeekAtLastError() { return cudaSuccess; }
cudaError_t cudaSetDevice(int device) { return device ? cudaErrorInvalidDevice : status(start()); }
cudaError_t cudaGetDevice(int *device) { return status(cuCtxGetDevice(device)); }
cudaError_t cudaGetDeviceCount(int *count) { return status(cuDeviceGetCount(count)); }
cudaError_t cudaDeviceSynchronize() { return status(cuCtxSynchronize()); }

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device) {
  return status(cuDeviceGetAttribute(value, static_cast<CUdevice_attribute>(attribute), device));
}

// CUB reads this to choose its tuning. The benchmark compiles for compute_90.
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *) {
  *attributes = {};
  attributes->ptxVersion = attributes->binaryVersion = 90;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *host,
                                                                   int threads, size_t shared,
                                                                   unsigned) {
  return status(
      cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function_of(host), threads, shared));
}

cudaError_t cudaMalloc(void **pointer, size_t bytes) {
  const CUresult result = start();
  return status(result ? result : cuMemAlloc(reinterpret_cast<CUdeviceptr *>(pointer), bytes));
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
  return status(kind == cudaMemcpyHostToDevice ? cuMemcpyHtoD(address(to), from, bytes)
                                               : cuMemcpyDtoH(to, address(from), bytes));
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind, CUstream) {
  return status(cuMemcpyAsync(address(to), address(from), bytes, nullptr));
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, CUstream) {
  return status(cuMemsetD8Async(address(to), value, bytes, nullptr));
}
}
