// MPI's own operations serve where they mean what ours do. But it has no small floats, its minimum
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

#define COMBINE_SMALL(name, bits, type, how)                                                       \
  static bits name##_of(bits a, bits b) {                                                          \
    double x = base_load_float(type, &a), y = base_load_float(type, &b);                           \
    base_store_float(type, &b, how(x, y));                                                         \
    return b;                                                                                      \
  }                                                                                                \
  COMBINE(name, bits, name##_of)

#define SMALL_FLOAT(name, bits, type)                                                              \
  COMBINE_SMALL(sum_##name, bits, type, SUM)                                                       \
  COMBINE_SMALL(min_##name, bits, type, LEAST)                                                     \
  COMBINE_SMALL(max_##name, bits, type, MOST)

// NOLINTBEGIN(readability-non-const-parameter): the signature is MPI's
COMBINE(sum_8, uint8_t, SUM)
COMBINE(sum_16, uint16_t, SUM)
COMBINE(min_f32, float, LEAST)
COMBINE(max_f32, float, MOST)
COMBINE(min_f64, double, LEAST)
COMBINE(max_f64, double, MOST)
SMALL_FLOAT(f16, uint16_t, BASE_F16)
SMALL_FLOAT(bf16, uint16_t, BASE_BF16)
SMALL_FLOAT(e4m3, uint8_t, BASE_E4M3)
SMALL_FLOAT(e5m2, uint8_t, BASE_E5M2)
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
  case BASE_E4M3: return (reduction){MPI_UINT8_T, {sum_e4m3, min_e4m3, max_e4m3}};
  case BASE_E5M2: return (reduction){MPI_UINT8_T, {sum_e5m2, min_e5m2, max_e5m2}};
  case BASE_BOOL: return (reduction){MPI_UINT8_T, {NULL}};
  case BASE_C64: return (reduction){MPI_C_FLOAT_COMPLEX, {NULL}};
  case BASE_C128: return (reduction){MPI_C_DOUBLE_COMPLEX, {NULL}};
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
