// Sums and maxima over a warp or a block, in one order whether or not the code pauses: down each
// lane's column of warps, and then as a tree across the lanes.
#include "devices/cpu/launch.h"

#include <limits.h>
#include <math.h>

#define SUM(a, b) ((a) + (b))
#define LARGER(a, b) ((b) > (a) || (a) != (a) ? (b) : (a))

// NOLINTBEGIN(bugprone-macro-parentheses, misc-redundant-expression)
#define REDUCTION(name, type, combine, identity)                                                   \
  static type name(const type *values, const unsigned *lanes, int warps) {                         \
    type column[MW_WARP];                                                                          \
    for (int lane = 0; lane < MW_WARP; lane++) column[lane] = identity;                            \
    for (int warp = 0; warp < warps; warp++, values += MW_WARP) {                                  \
      unsigned rest = lanes[warp];                                                                 \
      if (rest == UINT_MAX) {                                                                      \
        for (int lane = 0; lane < MW_WARP; lane++)                                                 \
          column[lane] = combine(column[lane], values[lane]);                                      \
        continue;                                                                                  \
      }                                                                                            \
      for (; rest; rest &= rest - 1) {                                                             \
        int lane = __builtin_ctz(rest);                                                            \
        column[lane] = combine(column[lane], values[lane]);                                        \
      }                                                                                            \
    }                                                                                              \
    _Pragma("GCC unroll 5") for (int half = MW_WARP / 2; half; half /= 2) {                        \
      for (int lane = 0; lane < half; lane++)                                                      \
        column[lane] = combine(column[lane], column[lane + half]);                                 \
    }                                                                                              \
    return column[0];                                                                              \
  }

REDUCTION(sum_32, unsigned, SUM, 0)
REDUCTION(sum_64, unsigned long long, SUM, 0)
REDUCTION(sum_f32, float, SUM, -0.0F)
REDUCTION(sum_f64, double, SUM, -0.0)
REDUCTION(max_i32, int, LARGER, INT_MIN)
REDUCTION(max_u32, unsigned, LARGER, 0)
REDUCTION(max_i64, long long, LARGER, LLONG_MIN)
REDUCTION(max_f32, float, LARGER, NAN)
REDUCTION(max_f64, double, LARGER, NAN)
// NOLINTEND(bugprone-macro-parentheses, misc-redundant-expression)

mw_value cpu_reduce(int maximum, mw_type type, const void *values, const unsigned *lanes,
                    int warps) {
  mw_value result = {0};
  if (type == MW_F32)
    result.f32 = (maximum ? max_f32 : sum_f32)(values, lanes, warps);
  else if (type == MW_F64)
    result.f64 = (maximum ? max_f64 : sum_f64)(values, lanes, warps);
  else if (type == MW_I64)
    result.i64 = maximum ? max_i64(values, lanes, warps) : (long long)sum_64(values, lanes, warps);
  else if (type == MW_I32 && maximum)
    result.i32 = max_i32(values, lanes, warps);
  else
    result.u32 = (maximum ? max_u32 : sum_32)(values, lanes, warps);
  return result;
}
