// Chooses the cheapest helper for a division, a shift or a truncation, from what the passes have
// found out about its operands and from what the target does well.
#include "compiler/emit/emit.h"

static const char *type_name(const ir_value *value) {
  return base_dtypes[ir_type_dtype(value->type)].name;
}

static bool is_widened(const ir_value *value) {
  if (ir_is_constant(value)) return value->integer > 0 && value->integer <= UINT32_MAX;
  return value->op == IR_CONVERT && value->args[0]->type != IR_I64;
}

// A CPU has no vector instruction that divides integers, but doubles can do it exactly. The C
// compiler does better with a constant, in 32 bits.
static const char *division_in_doubles(emitter *e, const ir_value *value) {
  const ir_value *divisor = value->args[1];
  bool floors = value->op == IR_FLOOR_DIV || value->op == IR_FLOOR_MOD;
  bool is_positive_constant = ir_is_constant(divisor) && divisor->integer > 0;
  if (value->type == IR_I64 ? floors || !is_widened(divisor) : is_positive_constant) return NULL;
  bool wants_rest = value->op == IR_FLOOR_MOD || value->op == IR_REMAINDER;
  return ir_format(e->kernel, "mw_%s%s_%s", floors ? "floor_" : "",
                   wants_rest ? "remainder" : "quotient", type_name(value));
}

static const char *shift(emitter *e, const ir_value *value) {
  bool on_cpu = e->kernel->request->target == COMPILER_C;
  if (on_cpu && !value->direction && value->type == IR_I64) return "mw_flat_shift_i64";
  const char *way = value->direction > 0 ? "left" : value->direction < 0 ? "right" : "shift";
  const char *target = value->direction && !on_cpu ? "ptx_" : "";
  return ir_format(e->kernel, "mw_%s%s_%s", target, way, type_name(value));
}

// NVRTC takes the lesser of x and x + y for a test of overflow, and makes two instructions of it.
// But it shares no PTX between the turns of a loop that it unrolls, which is then the greater loss.
static bool is_wrap_around(const ir_value *value) {
  if (value->op != IR_MIN || value->type != IR_U32 || value->block->loop) return false;
  const ir_value *moved = value->args[1];
  return (moved->op == IR_ADD || moved->op == IR_SUB) && moved->args[0] == value->args[0];
}

static const char *function_for_cuda(const ir_value *value) {
  if (is_wrap_around(value)) return "mw_ptx_min";
  if (value->op != IR_FLOOR_MOD) return NULL;
  const ir_value *by = value->args[1];
  if (value->type == IR_F32 && ir_is_constant(by) && by->number == 1) return "mw_fraction";
  return value->type == IR_I32 ? "mw_signed_mod" : NULL;
}

const char *emit_arithmetic_function(emitter *e, const ir_value *value) {
  const compiler_request *request = e->kernel->request;
  if (value->op == IR_SHIFT) return shift(e, value);
  if (request->target != COMPILER_C) return request->uncorrected ? NULL : function_for_cuda(value);
  bool divides = ir_has(value, IR_DIVIDES) && ir_is_integer(value->type);
  return divides ? division_in_doubles(e, value) : NULL;
}

// A GPU rounds as it converts. This steps from a floor or a ceiling to its operand, if that can be
// written here and costs nothing more, and gives the letter that CUDA has for the direction.
static char take_rounding(const emitter *e, const ir_value *value, const ir_value **x) {
  const ir_value *whole = *x;
  if (whole->op != IR_MATH || (whole->math != IR_MATH_floor && whole->math != IR_MATH_ceil))
    return 'z';
  const ir_block *here = value->block, *there = whole->block;
  bool is_arm =
      here->predecessor_count == 1 && here->dominator == there && here->loop == there->loop;
  bool is_at_hand = e->names[whole->args[0]->id] && (here == there || is_arm);
  if (e->names[whole->id] && !is_at_hand) return 'z';
  *x = whole->args[0];
  return whole->math == IR_MATH_floor ? 'd' : 'u';
}

static const char *truncation_for_cuda(emitter *e, const ir_value *value, const ir_value **x) {
  const base_dtype_info *to = &base_dtypes[value->dtype];
  bool is_single = (*x)->type == IR_F32;
  if (value->no_wrap)
    return ir_format(e->kernel, "__%s2%s_r%c", is_single ? "float" : "double",
                     to->size == 8 ? "ll" : "int", take_rounding(e, value, x));
  if (!is_single || to->size == 8 || e->kernel->request->uncorrected) return NULL;
  // With fast_math, the floor of a negative denormal must be 0 here as it is elsewhere.
  bool may_round = value->dtype == BASE_I32 && !e->kernel->request->fast_math;
  return ir_format(e->kernel, "mw_ptx_%s_r%c", to->name,
                   may_round ? take_rounding(e, value, x) : 'z');
}

static const char *truncation_for_c(emitter *e, const ir_value *value) {
  const base_dtype_info *to = &base_dtypes[value->dtype];
  if (value->no_wrap) return ir_format(e->kernel, "mw_whole_%s", to->size < 4 ? "i32" : to->name);
  if (to->size >= 4 || to->is_signed) return NULL;
  return ir_format(e->kernel, "mw_%s_clamping_%s", to->name, type_name(value->args[0]));
}

void emit_truncation(emitter *e, const ir_value *value) {
  const ir_value *x = value->args[0];
  const char *function = e->kernel->request->target == COMPILER_C
                             ? truncation_for_c(e, value)
                             : truncation_for_cuda(e, value, &x);
  if (!function)
    function = ir_format(e->kernel, "mw_%s_from_%s", base_dtypes[value->dtype].name, type_name(x));
  base_text_printf(e->out, "%s(", function);
  emit_operand(e, x, EMIT_ANY);
  base_text_add(e->out, ")");
}
