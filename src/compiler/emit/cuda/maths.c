// Chooses the operations that call a function of helpers_maths.inc in place of CUDA's own.
#include "compiler/emit/cuda/cuda.h"

#include <math.h>

enum {
  MAX_WHOLE_POWER = 16,
  MAX_PLAIN_POWER = 5, // of an f32, whose four roundings keep within the error of CUDA's powf
};

static bool makes_whole(const ir_value *value) {
  if (value->op != IR_MATH) return value->op == IR_TRUNCATE;
  return value->math == IR_MATH_floor || value->math == IR_MATH_ceil ||
         value->math == IR_MATH_trunc;
}

// By id: whether a value is made a whole number, which turns its least error into a large one.
static const bool *find_made_whole(ir_kernel *kernel) {
  bool *marks = IR_NEW(kernel, bool, kernel->value_count);
  IR_EACH_VALUE(kernel, value)
    if (makes_whole(value)) marks[value->args[0]->id] = true;
  return marks;
}

static const char *fast_division(emit_writer *w, const ir_value *value) {
  if (!w->made_whole) w->made_whole = find_made_whole(w->e->kernel);
  if (w->made_whole[value->id]) return "__fdiv_rn";
  // The fastest division fails only for a huge divisor, over which a small number is flushed
  // anyway.
  const ir_value *x = value->args[0], *y = value->args[1];
  bool safe = (ir_is_constant(x) && fabs(x->number) <= 1) ||
              (ir_is_constant(y) && fabs(y->number) <= 0x1p126);
  return safe ? NULL : "mw_fast_divide";
}

static const char *fast_power(emitter *e, const ir_value *exponent) {
  double y = ir_is_constant(exponent) ? exponent->number : -1;
  if (y < 0 || y > MAX_WHOLE_POWER || y != floor(y)) return "mw_fast_powf";
  return ir_format(e->kernel, "mw_whole_powf<%d>", (int)y);
}

// For the constant exponents that people write. Each is exact if the type can hold the result.
static const char *power(emitter *e, const ir_value *value) {
  bool single = value->type == IR_F32;
  double y = ir_is_constant(value->args[1]) ? value->args[1]->number : NAN;
  if (y == 0.5) return "mw_root_pow";
  if (y == -1) return "mw_inverse_pow";
  if (single && (y == -2 || y == -1.5 || y == -0.5 || y == 1.5)) return "mw_short_powf";
  if (y != floor(y) || y < 1 || y > MAX_WHOLE_POWER) return single ? "mw_powf" : "mw_pow";
  bool plain = single && y <= MAX_PLAIN_POWER;
  return ir_format(e->kernel, "%s<%d>", plain ? "mw_whole_powf" : "mw_paired_pow", (int)y);
}

const char *emit_maths_function(emitter *e, const ir_value *value) {
  bool single = value->type == IR_F32, fast = single && e->kernel->request->fast_math;
  if (value->op == IR_DIV) return fast ? fast_division(e->dialect, value) : NULL;
  if (value->op != IR_MATH) return NULL;
  switch (value->math) {
  case IR_MATH_pow: return fast ? fast_power(e, value->args[1]) : power(e, value);
  case IR_MATH_log: return single ? NULL : "mw_log";
  case IR_MATH_mw_exp2: return fast ? "mw_fast_exp2f" : NULL;
  case IR_MATH_log2: return fast ? "mw_fast_log2f" : single ? NULL : "mw_log2";
  case IR_MATH_log10: return single ? "mw_log10f" : "mw_log10";
  default: return NULL;
  }
}
