// A stand-in for cuBLAS's matrix product, in the same library: point MOONWARP_CUBLAS at it. It is
// built against the real header, where the Toolkit has one.
#include "standin/standin.h"

#if __has_include(<cublas_v2.h>)
#pragma GCC visibility push(default)
#include <cublas_v2.h>
#pragma GCC visibility pop

enum { WORKSPACE_ALIGNMENT = 256, SMALLEST_WORKSPACE = 16 << 10 };

struct cublasContext {
  object object;
  CUstream stream;
  uint64_t workspace;
};

// A matrix that is stored by column.
typedef struct {
  uint64_t address;
  size_t rows, columns, stride;
} matrix;

typedef struct {
  work work;
  matrix a, b, c;
  base_dtype type;
  uint64_t workspace;
  float alpha, beta;
} product;

static size_t extent(const matrix *m, base_dtype type) {
  return ((m->columns - 1) * m->stride + m->rows) * base_dtypes[type].size;
}

static CUresult run_product(const work *w, CUcontext context) {
  const product *p = (const product *)w;
  if (!context) return CUDA_SUCCESS;
  size_t size = base_dtypes[p->type].size;
  const char *a = memory_reach(p->a.address, extent(&p->a, p->type));
  const char *b = memory_reach(p->b.address, extent(&p->b, p->type));
  char *c = memory_reach(p->c.address, extent(&p->c, p->type));
  REQUIRE(a && b && c && (!p->workspace || memory_reach(p->workspace, 1)), ILLEGAL_ADDRESS);
  for (size_t column = 0; column < p->c.columns; column++) {
    for (size_t row = 0; row < p->c.rows; row++) {
      float sum = 0;
      for (size_t i = 0; i < p->a.columns; i++)
        sum += (float)base_load_float(p->type, a + (i * p->a.stride + row) * size) *
               (float)base_load_float(p->type, b + (column * p->b.stride + i) * size);
      char *out = c + (column * p->c.stride + row) * size;
      double kept = p->beta == 0 ? 0 : p->beta * base_load_float(p->type, out);
      base_store_float(p->type, out, p->alpha * sum + kept);
    }
  }
  return CUDA_SUCCESS;
}

static cublasStatus_t status_of(CUresult result) {
  switch (result) {
  case CUDA_SUCCESS: return CUBLAS_STATUS_SUCCESS;
  case CUDA_ERROR_OUT_OF_MEMORY: return CUBLAS_STATUS_ALLOC_FAILED;
  case CUDA_ERROR_INVALID_VALUE: return CUBLAS_STATUS_INVALID_VALUE;
  case CUDA_ERROR_NOT_SUPPORTED: return CUBLAS_STATUS_NOT_SUPPORTED;
  default: return CUBLAS_STATUS_EXECUTION_FAILED;
  }
}

// As API, for a function that returns a cublasStatus_t and whose body returns a CUresult.
#define BLAS_API(flags, name, parameters, ...)                                                     \
  static CUresult body_of_##name parameters;                                                       \
  cublasStatus_t name parameters {                                                                 \
    CUresult refusal = call_begin(#name, IN_CONTEXT | (flags));                                    \
    return status_of(call_end(refusal ? refusal : body_of_##name(__VA_ARGS__)));                   \
  }                                                                                                \
  static CUresult body_of_##name parameters

static CUresult check_handle(cublasHandle_t handle) {
  REQUIRE(object_valid(handle, BLAS_HANDLE), INVALID_HANDLE);
  REQUIRE(handle->object.context == current_context(), INVALID_CONTEXT);
  return CUDA_SUCCESS;
}

BLAS_API(0, cublasCreate, (cublasHandle_t * handle), handle) {
  *handle = object_new(sizeof **handle, BLAS_HANDLE, current_context(), NULL);
  return CUDA_SUCCESS;
}

BLAS_API(ALWAYS_ACTS, cublasDestroy, (cublasHandle_t handle), handle) {
  TRY(check_handle(handle));
  object_destroy(handle);
  return CUDA_SUCCESS;
}

BLAS_API(0, cublasSetMathMode, (cublasHandle_t handle, cublasMath_t mode), handle, mode) {
  REQUIRE(!(mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), NOT_SUPPORTED);
  return check_handle(handle);
}

BLAS_API(0, cublasSetStream, (cublasHandle_t handle, cudaStream_t streamId), handle, streamId) {
  TRY(check_handle(handle));
  handle->stream = streamId;
  handle->workspace = 0;
  return CUDA_SUCCESS;
}

BLAS_API(0, cublasSetWorkspace,
         (cublasHandle_t handle, void *workspace, size_t workspaceSizeInBytes), handle, workspace,
         workspaceSizeInBytes) {
  uint64_t address = (uintptr_t)workspace;
  TRY(check_handle(handle));
  REQUIRE(address % WORKSPACE_ALIGNMENT == 0 && workspaceSizeInBytes >= SMALLEST_WORKSPACE &&
              memory_type(address, workspaceSizeInBytes),
          INVALID_VALUE);
  handle->workspace = address;
  return CUDA_SUCCESS;
}

static CUresult take_matrix(matrix *m, const void *start, int rows, int columns, int stride,
                            base_dtype type) {
  REQUIRE(rows > 0 && columns > 0 && stride >= rows, INVALID_VALUE);
  *m = (matrix){(uintptr_t)start, (size_t)rows, (size_t)columns, (size_t)stride};
  REQUIRE(memory_type(m->address, extent(m, type)), INVALID_VALUE);
  return CUDA_SUCCESS;
}

BLAS_API(0, cublasGemmEx,
         (cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n,
          int k, const void *alpha, const void *A, cudaDataType Atype, int lda, const void *B,
          cudaDataType Btype, int ldb, const void *beta, void *C, cudaDataType Ctype, int ldc,
          cublasComputeType_t computeType, cublasGemmAlgo_t algo),
         handle, transa, transb, m, n, k, alpha, A, Atype, lda, B, Btype, ldb, beta, C, Ctype, ldc,
         computeType, algo) {
  TRY(check_handle(handle));
  CUstream stream = handle->stream;
  TRY(stream_resolve(&stream));
  REQUIRE(transa == CUBLAS_OP_N && transb == CUBLAS_OP_N && algo == CUBLAS_GEMM_DEFAULT &&
              computeType == CUBLAS_COMPUTE_32F && Atype == Ctype && Btype == Ctype,
          NOT_SUPPORTED);
  REQUIRE(Ctype == CUDA_R_32F || Ctype == CUDA_R_16F ||
              (Ctype == CUDA_R_16BF && settings.arch >= 80),
          NOT_SUPPORTED);
  product wanted = {.work = {1, run_product},
                    .type = Ctype == CUDA_R_32F   ? BASE_F32
                            : Ctype == CUDA_R_16F ? BASE_F16
                                                  : BASE_BF16,
                    .workspace = handle->workspace,
                    .alpha = *(const float *)alpha,
                    .beta = *(const float *)beta};
  TRY(take_matrix(&wanted.a, A, m, k, lda, wanted.type));
  TRY(take_matrix(&wanted.b, B, k, n, ldb, wanted.type));
  TRY(take_matrix(&wanted.c, C, m, n, ldc, wanted.type));
  if (stream->capture && !handle->workspace) graph_note_allocation(stream->capture);
  stream_submit(stream, duplicate(&wanted, sizeof wanted));
  return CUDA_SUCCESS;
}
#endif
