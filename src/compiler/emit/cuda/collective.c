// Writes reductions and scans, as calls of the helpers in helpers.inc and helpers_collective.inc.
#include "compiler/emit/cuda/cuda.h"

enum { WARP_SIZE = 32 };

static const struct {
  const char *functor, *instruction;
} ACTIONS[] = {[ACTION_ADD] = {"mw_sum", "__reduce_add_sync"},
               [ACTION_MIN] = {"mw_smallest", "__reduce_min_sync"},
               [ACTION_MAX] = {"mw_largest", "__reduce_max_sync"}};

// What an absent thread gives to a reduction, which leaves the result as it is.
static ir_value *identity_of(ir_kernel *kernel, const ir_value *reduction) {
  compiler_action action = reduction->intrinsic->action;
  ir_type type = reduction->type;
  if (ir_is_float(type))
    return ir_number(kernel, type, action == ACTION_ADD ? -0.0 : __builtin_nan(""));
  int64_t highest = type == IR_I64 ? INT64_MAX : type == IR_I32 ? INT32_MAX : UINT32_MAX;
  if (action == ACTION_MIN) return ir_integer(kernel, type, highest);
  return ir_integer(kernel, type, action == ACTION_ADD || type == IR_U32 ? 0 : -highest - 1);
}

static void write_in_block(emitter *e, const ir_value *value) {
  if (value->intrinsic->lowering == LOWER_SCAN)
    base_text_add(e->out, "mw_block_scan(");
  else
    base_text_printf(e->out, "mw_block_reduce<%s>(", ACTIONS[value->intrinsic->action].functor);
  emit_operand(e, value->args[0], EMIT_ANY);
  base_text_add(e->out, ", ");
  emit_operand(e, identity_of(e->kernel, value), EMIT_ANY);
}

static void write_in_groups(emitter *e, const ir_value *value) {
  const compiler_intrinsic *row = value->intrinsic;
  const char *functor = ACTIONS[row->action].functor;
  bool given = value->count > 1;
  const ir_value *width = given ? value->args[1] : ir_integer(e->kernel, IR_U32, WARP_SIZE);
  const ir_value *mask = given ? value->args[2] : ir_integer(e->kernel, IR_U32, UINT32_MAX);
  // A width that folded to a wrong constant has a check before it that fails.
  bool is_known = ir_is_constant(width) && width->integer > 0 && width->integer <= WARP_SIZE;
  int most = is_known ? (int)width->integer : WARP_SIZE;
  bool is_one_instruction = row->lowering == LOWER_REDUCE && is_known && most == WARP_SIZE &&
                            (value->type == IR_I32 || value->type == IR_U32);
  if (is_one_instruction)
    base_text_printf(e->out, "mw_redux(%s, %s, ", functor, ACTIONS[row->action].instruction);
  else if (row->lowering == LOWER_SCAN)
    base_text_printf(e->out, "mw_warp_scan<%d>(", most);
  else
    base_text_printf(e->out, "mw_group_reduce<%s, %d>(", functor, most);
  emit_operand(e, value->args[0], EMIT_ANY);
  if (!is_one_instruction) emit_as(e, ", ", IR_U32, width);
  emit_as(e, ", ", IR_U32, mask);
}

void emit_reduction(emitter *e, const ir_value *value) {
  const compiler_intrinsic *row = value->intrinsic;
  // Tuning results are keyed by the text of a whole warp's sum and maximum, so those keep it.
  bool has_own_helper = value->count == 1 && row->action != ACTION_MIN;
  if (row->scope == SCOPE_BLOCK) {
    write_in_block(e, value);
  } else if (row->lowering == LOWER_REDUCE && has_own_helper) {
    base_text_printf(e->out, "mw_warp_reduce<%s>(", ACTIONS[row->action].functor);
    emit_operand(e, value->args[0], EMIT_ANY);
  } else {
    write_in_groups(e, value);
  }
  base_text_add(e->out, ")");
}

void emit_scanned(emitter *e, const ir_value *value) {
  static const char *const members[] = {
      [SCAN_INCLUSIVE] = "inclusive", [SCAN_EXCLUSIVE] = "exclusive", [SCAN_TOTAL] = "total"};
  base_text_printf(e->out, "%s.%s", e->names[value->args[0]->id], members[value->element]);
}
