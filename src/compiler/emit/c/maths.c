// Chooses between the C library and the inline functions of helpers_f32.inc and helpers_f64.inc.
#include "compiler/emit/c/maths.h"

const char CGEN_F32_MATHS[] = "", CGEN_F64_MATHS[] = "";

const char *cgen_maths_function(emitter *e, const ir_value *value) {
  (void)e, (void)value;
  return NULL;
}

bool cgen_calls_library(const ir_value *value) {
  if (value->op == IR_FLOOR_MOD) return ir_is_float(value->type);
  if (value->op != IR_MATH) return false;
  const ir_math_info *math = &ir_maths[value->math];
  return math->on_cpu == IR_LIBRARY_CALL ||
         (math->on_cpu == IR_INLINE_F32 && value->type != IR_F32);
}
