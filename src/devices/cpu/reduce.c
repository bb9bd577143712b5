// Reductions and scans over a warp or a block, in one order whether or not the code pauses.
#include "devices/cpu/launch.h"

#include <limits.h>
#include <math.h>

// Unlike those of block.inc, these put -0.0 below 0.0, which is too slow for a vector loop.
#define EXACTLY_LARGER(a, b) ((a) == (b) && signbit(a) ? (b) : MW_MAX_OF(a, b))
#define EXACTLY_SMALLER(a, b) ((a) == (b) && signbit(b) ? (b) : MW_MIN_OF(a, b))

// NOLINTBEGIN(bugprone-macro-parentheses, misc-redundant-expression)
// `name_in_order` takes one thread after another.
#define COMBINATION(name, type, member, how, exactly, identity)                                    \
  static mw_value name##_all(const void *values, const unsigned *lanes, int warps) {               \
    type result;                                                                                   \
    MW_COMBINE(result, how, type, values, lanes, warps);                                           \
    return (mw_value){.member = result};                                                           \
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
        if (lanes[t >> 5] >> (t & 31) & 1) total = exactly(total, values[t]);                      \
        if (wanted != MW_TOTAL) results[t] = wanted == MW_EXCLUSIVE ? before : total;              \
      }                                                                                            \
      if (wanted != MW_TOTAL || !results) continue;                                                \
      for (int t = first; t < first + width; t++) results[t] = total;                              \
    }                                                                                              \
    return (mw_value){.member = total};                                                            \
  }

COMBINATION(sum_32, unsigned, u32, SUM, MW_SUM_OF, 0)
COMBINATION(sum_64, unsigned long long, i64, SUM, MW_SUM_OF, 0)
COMBINATION(sum_f32, float, f32, SUM, MW_SUM_OF, -0.0F)
COMBINATION(sum_f64, double, f64, SUM, MW_SUM_OF, -0.0)
COMBINATION(max_i32, int, i32, MAX, MW_MAX_OF, INT_MIN)
COMBINATION(max_u32, unsigned, u32, MAX, MW_MAX_OF, 0)
COMBINATION(max_i64, long long, i64, MAX, MW_MAX_OF, LLONG_MIN)
COMBINATION(max_f32, float, f32, MAX, EXACTLY_LARGER, NAN)
COMBINATION(max_f64, double, f64, MAX, EXACTLY_LARGER, NAN)
COMBINATION(min_i32, int, i32, MIN, MW_MIN_OF, INT_MAX)
COMBINATION(min_u32, unsigned, u32, MIN, MW_MIN_OF, UINT_MAX)
COMBINATION(min_i64, long long, i64, MIN, MW_MIN_OF, LLONG_MAX)
COMBINATION(min_f32, float, f32, MIN, EXACTLY_SMALLER, NAN)
COMBINATION(min_f64, double, f64, MIN, EXACTLY_SMALLER, NAN)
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

// Whether it is the zero that the other zero would have beaten.
static bool is_losing_zero(mw_combination how, mw_type type, mw_value result) {
  if (how == MW_SUM || (type != MW_F32 && type != MW_F64)) return false;
  double number = type == MW_F32 ? result.f32 : result.f64;
  return number == 0 && (signbit(number) != 0) == (how == MW_MAX);
}

mw_value cpu_reduce(mw_combination how, mw_type type, const void *values, const unsigned *lanes,
                    int warps) {
  mw_value result = COMBINATIONS[how][type].all(values, lanes, warps);
  if (!is_losing_zero(how, type, result)) return result;
  return cpu_scan(how, type, values, lanes, warps, warps * MW_WARP, MW_TOTAL, NULL);
}

mw_value cpu_scan(mw_combination how, mw_type type, const void *values, const unsigned *lanes,
                  int warps, int width, mw_scan_result wanted, void *results) {
  return COMBINATIONS[how][type].in_order(values, lanes, warps, width, wanted, results);
}
