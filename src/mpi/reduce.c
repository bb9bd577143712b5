// MPI's own operations serve where they mean what ours do. But it has no 16-bit floats, its minimum
// and maximum of a NaN depend on the order, and Open MPI's vector sums of small integers saturate.
#include "mpi/reduce.h"

#define SUM(a, b) ((a) + (b))
#define LEAST(a, b) ((a) < (b) || (b) != (b) ? (a) : (b))
#define MOST(a, b) ((a) > (b) || (b) != (b) ? (a) : (b))

#define COMBINE(name, element, how)                                                                \
  static void name(void *from, void *to, int *count, MPI_Datatype *unused) {                       \
    (void)unused;                                                                                  \
    const __typeof__(element) *a = from;                                                           \
    __typeof__(element) *b = to;                                                                   \
    for (int i = 0, n = *count; i < n; i++) b[i] = how(a[i], b[i]);                                \
  }

#define COMBINE_HALVES(name, type, how)                                                            \
  static uint16_t name##_of(uint16_t a, uint16_t b) {                                              \
    double x = base_load_float(type, &a), y = base_load_float(type, &b);                           \
    base_store_float(type, &b, how(x, y));                                                         \
    return b;                                                                                      \
  }                                                                                                \
  COMBINE(name, uint16_t, name##_of)

// NOLINTBEGIN(readability-non-const-parameter): the signature is MPI's
COMBINE(sum_8, uint8_t, SUM)
COMBINE(sum_16, uint16_t, SUM)
COMBINE(min_f32, float, LEAST)
COMBINE(max_f32, float, MOST)
COMBINE(min_f64, double, LEAST)
COMBINE(max_f64, double, MOST)
COMBINE_HALVES(sum_f16, BASE_F16, SUM)
COMBINE_HALVES(min_f16, BASE_F16, LEAST)
COMBINE_HALVES(max_f16, BASE_F16, MOST)
COMBINE_HALVES(sum_bf16, BASE_BF16, SUM)
COMBINE_HALVES(min_bf16, BASE_BF16, LEAST)
COMBINE_HALVES(max_bf16, BASE_BF16, MOST)
// NOLINTEND(readability-non-const-parameter)

typedef struct {
  MPI_Datatype datatype;
  MPI_User_function *own[3]; // by reduce_kind; NULL for MPI's
} reduction;

// A switch, so that the compiler tells of a type that is missing.
static reduction reduction_of(base_dtype type) {
  switch (type) {
  case BASE_I8: return (reduction){MPI_INT8_T, {sum_8}};
  case BASE_U8: return (reduction){MPI_UINT8_T, {sum_8}};
  case BASE_I16: return (reduction){MPI_INT16_T, {sum_16}};
  case BASE_U16: return (reduction){MPI_UINT16_T, {sum_16}};
  case BASE_I32: return (reduction){MPI_INT32_T, {NULL}};
  case BASE_U32: return (reduction){MPI_UINT32_T, {NULL}};
  case BASE_I64: return (reduction){MPI_INT64_T, {NULL}};
  case BASE_U64: return (reduction){MPI_UINT64_T, {NULL}};
  case BASE_F16: return (reduction){MPI_UINT16_T, {sum_f16, min_f16, max_f16}};
  case BASE_BF16: return (reduction){MPI_UINT16_T, {sum_bf16, min_bf16, max_bf16}};
  case BASE_F32: return (reduction){MPI_FLOAT, {NULL, min_f32, max_f32}};
  case BASE_F64: return (reduction){MPI_DOUBLE, {NULL, min_f64, max_f64}};
  case BASE_DTYPE_COUNT: break;
  }
  return (reduction){MPI_DATATYPE_NULL, {NULL}};
}

bool reduce_needs_host(base_dtype type, reduce_kind kind) { return reduction_of(type).own[kind]; }

void reduce_all(void *elements, int count, base_dtype type, reduce_kind kind, MPI_Comm comm) {
  MPI_User_function *own = reduction_of(type).own[kind];
  MPI_Op op = kind == REDUCE_SUM ? MPI_SUM : kind == REDUCE_MIN ? MPI_MIN : MPI_MAX;
  if (own) MPI_Op_create(own, true, &op);
  MPI_Allreduce(MPI_IN_PLACE, elements, count, reduction_of(type).datatype, op, comm);
  if (own) MPI_Op_free(&op);
}
