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

// A matrix that is stored by column, and perhaps used as its transpose.
typedef struct {
  uint64_t address;
  size_t rows, columns, stride;
  base_dtype type;
  bool is_transposed;
} matrix;

typedef struct {
  work work;
  matrix a, b, c;
  size_t inner;
  uint64_t workspace;
  float alpha, beta;
} product;

static size_t extent(const matrix *m) {
  return ((m->columns - 1) * m->stride + m->rows) * base_dtypes[m->type].size;
}

static size_t offset(const matrix *m, size_t row, size_t column) {
  size_t place = m->is_transposed ? row * m->stride + column : column * m->stride + row;
  return place * base_dtypes[m->type].size;
}

static CUresult run_product(const work *w, CUcontext context) {
  const product *p = (const product *)w;
  if (!context) return CUDA_SUCCESS;
  const char *a = memory_reach(p->a.address, extent(&p->a));
  const char *b = memory_reach(p->b.address, extent(&p->b));
  char *c = memory_reach(p->c.address, extent(&p->c));
  REQUIRE(a && b && c && (!p->workspace || memory_reach(p->workspace, 1)), ILLEGAL_ADDRESS);
  for (size_t column = 0; column < p->c.columns; column++) {
    for (size_t row = 0; row < p->c.rows; row++) {
      float sum = 0;
      for (size_t i = 0; i < p->inner; i++)
        sum += (float)base_load_float(p->a.type, a + offset(&p->a, row, i)) *
               (float)base_load_float(p->b.type, b + offset(&p->b, i, column));
      char *out = c + offset(&p->c, row, column);
      double kept = p->beta == 0 ? 0 : p->beta * base_load_float(p->c.type, out);
      base_store_float(p->c.type, out, p->alpha * sum + kept);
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

// The rows and columns are those after the operation.
static CUresult take_matrix(matrix *m, const void *start, int rows, int columns, int stride,
                            cudaDataType code, cublasOperation_t operation) {
  bool turns = operation == CUBLAS_OP_T;
  REQUIRE(turns || operation == CUBLAS_OP_N, NOT_SUPPORTED);
  REQUIRE(code == CUDA_R_32F || code == CUDA_R_16F || (code == CUDA_R_16BF && settings.arch >= 80),
          NOT_SUPPORTED);
  REQUIRE(rows > 0 && columns > 0 && stride >= (turns ? columns : rows), INVALID_VALUE);
  base_dtype type = code == CUDA_R_32F ? BASE_F32 : code == CUDA_R_16F ? BASE_F16 : BASE_BF16;
  *m = (matrix){(uintptr_t)start,
                (size_t)(turns ? columns : rows),
                (size_t)(turns ? rows : columns),
                (size_t)stride,
                type,
                turns};
  REQUIRE(memory_type(m->address, extent(m)), INVALID_VALUE);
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
  REQUIRE(algo == CUBLAS_GEMM_DEFAULT && computeType == CUBLAS_COMPUTE_32F && Atype == Btype &&
              (Ctype == Atype || Ctype == CUDA_R_32F),
          NOT_SUPPORTED);
  product wanted = {.work = {1, run_product},
                    .inner = (size_t)k,
                    .workspace = handle->workspace,
                    .alpha = *(const float *)alpha,
                    .beta = *(const float *)beta};
  TRY(take_matrix(&wanted.a, A, m, k, lda, Atype, transa));
  TRY(take_matrix(&wanted.b, B, k, n, ldb, Btype, transb));
  TRY(take_matrix(&wanted.c, C, m, n, ldc, Ctype, CUBLAS_OP_N));
  if (stream->capture && !handle->workspace) graph_note_allocation(stream->capture);
  stream_submit(stream, duplicate(&wanted, sizeof wanted));
  return CUDA_SUCCESS;
}
#endif
