// Loads cuBLAS, at its first use, and calls its matrix product.
#include "devices/cuda/gpu.h"
#include "toolchain/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct cuda_blas {
#define CALL(name, parameters) int(*name) parameters; // NOLINT(bugprone-macro-parentheses)
#include "devices/cuda/blas_calls.def"
  cublasHandle_t handle;
  char absence[256]; // why there is no handle, so that the search is made once
} cuda_blas;

static const tc_library library = {"libcublas", "MOONWARP_CUBLAS", "cublas"};

static const tc_import imports[] = {
#define CALL(name, parameters) {#name, offsetof(cuda_blas, name), false},
#include "devices/cuda/blas_calls.def"
};

static bool finish(cuda_gpu *gpu, int status, const char *call, base_error *error) {
  cuda_leave(gpu);
  return status == 0 ||
         base_fail(error, status == CUBLAS_STATUS_ALLOC_FAILED ? BASE_NO_MEMORY : BASE_DEVICE,
                   "%s failed with status %d", call, status);
}

// cuBLAS works in the current context.
#define BLAS_CALL(gpu, error, name, ...)                                                           \
  (cuda_enter(gpu, error) && finish(gpu, (gpu)->blas->name(__VA_ARGS__), #name, error))

static bool load(cuda_gpu *gpu, base_error *error) {
  char path[TC_PATH_SIZE];
  void *handle = tc_library_open(&library, path, error);
  if (!handle) return false;
  const char *missing =
      tc_library_import(handle, imports, sizeof imports / sizeof *imports, gpu->blas);
  dlclose(handle);
  if (missing) return base_fail(error, BASE_UNAVAILABLE, "%s has no %s", path, missing);
  cublasHandle_t made = NULL;
  if (!BLAS_CALL(gpu, error, cublasCreate_v2, &made)) {
    // As when it is newer than the driver.
    if (error->status == BASE_DEVICE) error->status = BASE_UNAVAILABLE;
    return false;
  }
  gpu->blas->handle = made;
  return BLAS_CALL(gpu, error, cublasSetMathMode, made,
                   CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
}

void cuda_blas_close(cuda_gpu *gpu) {
  if (gpu->blas && gpu->blas->handle) {
    cuda_enter(gpu, NULL);
    gpu->blas->cublasDestroy_v2(gpu->blas->handle);
    cuda_leave(gpu);
  }
  free(gpu->blas);
  gpu->blas = NULL;
}

// The types that products are left to cuBLAS for.
static const struct {
  cudaDataType code;
  int capability; // the least that a GPU needs; 0 for a type that is not listed
} types[BASE_DTYPE_COUNT] = {
    [BASE_F32] = {CUDA_R_32F, 1}, [BASE_F16] = {CUDA_R_16F, 1}, [BASE_BF16] = {CUDA_R_16BF, 80}};

bool cuda_blas_prepare(void *self, base_dtype dtype, base_error *error) {
  cuda_gpu *gpu = self;
  if (!types[dtype].capability || gpu->capability < types[dtype].capability)
    return base_fail(error, BASE_UNAVAILABLE, "cuBLAS is not used for %s on this GPU",
                     base_dtypes[dtype].name);
  if (!gpu->blas) {
    gpu->blas = calloc(1, sizeof *gpu->blas);
    if (!gpu->blas) return base_fail_memory(error);
    if (load(gpu, error)) return true;
    if (error->status != BASE_UNAVAILABLE) {
      cuda_blas_close(gpu);
      return false;
    }
    snprintf(gpu->blas->absence, sizeof gpu->blas->absence, "%.255s", error->message);
  }
  return gpu->blas->handle ||
         base_fail(error, BASE_UNAVAILABLE, "cuBLAS is not available (%s)", gpu->blas->absence);
}

typedef struct {
  void *start;
  cudaDataType type;
  int pitch;
  cublasOperation_t operation;
} blas_matrix;

static blas_matrix describe(const rt_view *view) {
  bool is_transposed = false;
  int pitch = (int)rt_view_pitch(view, &is_transposed);
  return (blas_matrix){rt_pointer(rt_view_address(view)), types[view->dtype].code, pitch,
                       is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N};
}

// cuBLAS reads matrices by column, which makes ours their transposes: so it is asked for b * a.
static bool multiply(cuda_gpu *gpu, CUstream stream, rt_address workspace, const rt_arg *args,
                     base_error *error) {
  blas_matrix out = describe(args[0].view), a = describe(args[1].view), b = describe(args[2].view);
  const int64_t *shape = args[0].view->shape;
  int rows = (int)shape[0], columns = (int)shape[1], inner = (int)args[1].view->shape[1];
  const float one = 1, zero = 0;
  cublasHandle_t handle = gpu->blas->handle;
  // Setting the stream resets the workspace, so it comes first.
  return BLAS_CALL(gpu, error, cublasSetStream_v2, handle, stream) &&
         BLAS_CALL(gpu, error, cublasSetWorkspace_v2, handle, rt_pointer(workspace),
                   CUDA_WORKSPACE_BYTES) &&
         BLAS_CALL(gpu, error, cublasGemmEx, handle, b.operation, a.operation, columns, rows, inner,
                   &one, b.start, b.type, b.pitch, a.start, a.type, a.pitch, &zero, out.start,
                   out.type, out.pitch, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

// Products on different streams run at once, so each has a workspace of its own.
bool cuda_blas_matmul(void *self, void *stream, const rt_launch *launch, base_error *error) {
  cuda_gpu *gpu = self;
  rt_address workspace = gpu->captured_workspace;
  if (workspace) return multiply(gpu, stream, workspace, launch->args, error);
  if (!cuda_alloc(gpu, stream, CUDA_WORKSPACE_BYTES, &workspace, error)) return false;
  bool ok = multiply(gpu, stream, workspace, launch->args, error);
  cuda_free(gpu, stream, workspace, CUDA_WORKSPACE_BYTES);
  return ok;
}
