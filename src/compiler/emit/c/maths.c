// Chooses between the C library and the inline functions of helpers_f32.inc and helpers_f64.inc.
#include "compiler/emit/c/maths.h"

#include <math.h>

enum { MAX_WHOLE_POWER = 16 };

const char CGEN_F32_MATHS[] = {
#include "compiler/emit/c/helpers_f32.inc.h"
};

const char CGEN_F64_MATHS[] = {
#include "compiler/emit/c/helpers_f64.inc.h"
};

static const char *constant_power(const ir_value *power) {
  if (!ir_is_constant(power->args[1])) return NULL;
  bool single = power->type == IR_F32;
  double y = power->args[1]->number;
  if (y == 0.5) return single ? "mw_half_powf" : "mw_half_pow";
  if (y != floor(y) || y > MAX_WHOLE_POWER || y < (single ? -MAX_WHOLE_POWER : 1)) return NULL;
  return single ? "mw_whole_powf" : "mw_whole_pow";
}

// Whether it is the remainder of an f64 by 1, 2, 4 or the like.
static bool is_binary_remainder(const ir_value *value) {
  bool is_fmod = value->op == IR_MATH && value->math == IR_MATH_fmod;
  if (value->type != IR_F64 || !(is_fmod || value->op == IR_FLOOR_MOD)) return false;
  int exponent;
  const ir_value *divisor = value->args[1];
  return ir_is_constant(divisor) && frexp(divisor->number, &exponent) == 0.5 && exponent > 0;
}

static const char *rounding(const ir_value *narrow) {
  if (narrow->args[0]->type != IR_F32) return NULL;
  if (narrow->dtype == BASE_F16) return "mw_round_f16";
  return narrow->dtype == BASE_BF16 ? "mw_round_bf16" : NULL;
}

const char *cgen_maths_function(emitter *e, const ir_value *value) {
  (void)e;
  if (is_binary_remainder(value)) return value->op == IR_MATH ? "mw_binary_fmod" : "mw_binary_mod";
  switch (value->op) {
  case IR_FLOOR_MOD: return value->type == IR_F32 ? "mw_floor_modf" : NULL;
  case IR_NARROW: return rounding(value);
  case IR_MATH: return value->math == IR_MATH_pow ? constant_power(value) : NULL;
  default: return NULL;
  }
}

bool cgen_calls_library(const ir_value *value) {
  if (value->type != IR_F64 || is_binary_remainder(value)) return false;
  return value->op == IR_FLOOR_MOD ||
         (value->op == IR_MATH && ir_maths[value->math].on_cpu == IR_INLINE_F32);
}
