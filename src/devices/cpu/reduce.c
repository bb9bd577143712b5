// Reductions and scans over a warp or a block, in one order whether or not the code pauses.
#include "devices/cpu/launch.h"

#include <limits.h>
#include <math.h>

#define SUM(a, b) ((a) + (b))
#define LARGER(a, b) ((b) > (a) ? (b) : (a))
#define SMALLER(a, b) ((b) < (a) ? (b) : (a))

// A NaN loses to any number. Equal floats differ at most in the sign of zero, and -0.0 is below
// 0.0, so the larger has the bits that both have, and the smaller those that either has.
#define EXTREME(name, type, member, bits, beats, merge)                                            \
  static inline type name(type a, type b) {                                                        \
    mw_value x = {.member = a}, y = {.member = b}, tie = {.bits = x.bits merge y.bits};            \
    return a == b ? tie.member : (b beats a) | (a != a) ? b : a;                                   \
  }

// NOLINTBEGIN(bugprone-macro-parentheses, misc-redundant-expression)
EXTREME(larger_f32, float, f32, u32, >, &)
EXTREME(larger_f64, double, f64, i64, >, &)
EXTREME(smaller_f32, float, f32, u32, <, |)
EXTREME(smaller_f64, double, f64, i64, <, |)

// `name_all` goes down each lane's column of warps, and then as a tree across the lanes.
// `name_in_order` takes one thread after another.
#define COMBINATION(name, type, member, combine, identity)                                         \
  static mw_value name##_all(const void *elements, const unsigned *lanes, int warps) {             \
    const type *values = elements;                                                                 \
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
    return (mw_value){.member = column[0]};                                                        \
  }                                                                                                \
                                                                                                   \
  static mw_value name##_in_order(const void *elements, const unsigned *lanes, int warps,          \
                                  int width, mw_scan_result wanted, void *into) {                  \
    const type *values = elements;                                                                 \
    type total = identity, *results = into;                                                        \
    for (int first = 0; first < warps * MW_WARP; first += width) {                                 \
      total = wanted == MW_EXCLUSIVE ? 0 : identity;                                               \
      for (int t = first; t < first + width; t++) {                                                \
        type before = total;                                                                       \
        if (lanes[t >> 5] >> (t & 31) & 1) total = combine(total, values[t]);                      \
        if (wanted != MW_TOTAL) results[t] = wanted == MW_EXCLUSIVE ? before : total;              \
      }                                                                                            \
      if (wanted != MW_TOTAL || !results) continue;                                                \
      for (int t = first; t < first + width; t++) results[t] = total;                              \
    }                                                                                              \
    return (mw_value){.member = total};                                                            \
  }

COMBINATION(sum_32, unsigned, u32, SUM, 0)
COMBINATION(sum_64, unsigned long long, i64, SUM, 0)
COMBINATION(sum_f32, float, f32, SUM, -0.0F)
COMBINATION(sum_f64, double, f64, SUM, -0.0)
COMBINATION(max_i32, int, i32, LARGER, INT_MIN)
COMBINATION(max_u32, unsigned, u32, LARGER, 0)
COMBINATION(max_i64, long long, i64, LARGER, LLONG_MIN)
COMBINATION(max_f32, float, f32, larger_f32, NAN)
COMBINATION(max_f64, double, f64, larger_f64, NAN)
COMBINATION(min_i32, int, i32, SMALLER, INT_MAX)
COMBINATION(min_u32, unsigned, u32, SMALLER, UINT_MAX)
COMBINATION(min_i64, long long, i64, SMALLER, LLONG_MAX)
COMBINATION(min_f32, float, f32, smaller_f32, NAN)
COMBINATION(min_f64, double, f64, smaller_f64, NAN)
// NOLINTEND(bugprone-macro-parentheses, misc-redundant-expression)

#define BOTH(name)                                                                                 \
  { name##_all, name##_in_order }

// By mw_combination and mw_type.
static const struct {
  mw_value (*all)(const void *values, const unsigned *lanes, int warps);
  mw_value (*in_order)(const void *values, const unsigned *lanes, int warps, int width,
                       mw_scan_result wanted, void *results);
} COMBINATIONS[][MW_F64 + 1] = {
    [MW_SUM] = {BOTH(sum_32), BOTH(sum_32), BOTH(sum_64), BOTH(sum_f32), BOTH(sum_f64)},
    [MW_MIN] = {BOTH(min_i32), BOTH(min_u32), BOTH(min_i64), BOTH(min_f32), BOTH(min_f64)},
    [MW_MAX] = {BOTH(max_i32), BOTH(max_u32), BOTH(max_i64), BOTH(max_f32), BOTH(max_f64)},
};

mw_value cpu_reduce(mw_combination how, mw_type type, const void *values, const unsigned *lanes,
                    int warps) {
  return COMBINATIONS[how][type].all(values, lanes, warps);
}

mw_value cpu_scan(mw_combination how, mw_type type, const void *values, const unsigned *lanes,
                  int warps, int width, mw_scan_result wanted, void *results) {
  return COMBINATIONS[how][type].in_order(values, lanes, warps, width, wanted, results);
}
