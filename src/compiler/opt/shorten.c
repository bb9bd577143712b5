// Takes off the usual path the 64-bit arithmetic that only a failed check still needs. An index
// such as 3 * v + 1 needs all its bits to be reported, but is tested by v, and used by its low
// half:
//
//   w = 3 * long(v); if v >= most then fault w end; x[w]
//   if v >= most then fault 3 * long(v) end; x[3 * v]
//
// No value numbering may follow, as that would undo it.
#include "compiler/opt/range.h"

enum { MAX_DEPTH = 4 };

typedef struct {
  ir_kernel *kernel;
  ir_value **halves; // by id: an i64's low half, computed just before it
  int value_count;
} shortener;

static bool is_arithmetic(const ir_value *value) {
  return value->type == IR_I64 &&
         (value->op == IR_ADD || value->op == IR_SUB || value->op == IR_MUL);
}

static bool is_widened(const ir_value *value) {
  return value->op == IR_CONVERT && value->type == IR_I64 && ir_is_integer(value->args[0]->type);
}

// The low half of a sum or product of constants and widened integers; NULL for any other value.
static ir_value *low_half(shortener *s, ir_value *value, int depth) {
  if (ir_is_constant(value)) return ir_integer(s->kernel, IR_I32, value->integer);
  if (value->id >= s->value_count) return NULL;
  if (s->halves[value->id]) return s->halves[value->id];
  ir_value *half = NULL;
  if (is_widened(value)) {
    half = pass_insert(s->kernel, value, IR_CONVERT, IR_I32, value->args[0], NULL);
  } else if (is_arithmetic(value) && depth > 0) {
    ir_value *a = low_half(s, value->args[0], depth - 1);
    ir_value *b = a ? low_half(s, value->args[1], depth - 1) : NULL;
    if (b) half = pass_insert(s->kernel, value, value->op, IR_I32, a, b);
  }
  return s->halves[value->id] = half;
}

static void shorten_operand(shortener *s, ir_value *user) {
  bool truncates = user->op == IR_CONVERT && (user->type == IR_I32 || user->type == IR_U32);
  bool indexes = ir_has(user, IR_ACCESS) && range_is_small(s->kernel, user->args[0]);
  if (!truncates && !indexes) return;
  ir_value **operand = &user->args[indexes];
  ir_value *half = ir_is_constant(*operand) ? NULL : low_half(s, *operand, MAX_DEPTH);
  if (half) *operand = half;
}

static ir_value *compute_again(ir_kernel *kernel, ir_value *user, ir_value *value, int depth) {
  if (depth == 0 || !(is_widened(value) || is_arithmetic(value)) || pass_is_cold(value->block))
    return value;
  ir_value *copy = ir_copy(kernel, value);
  for (int i = 0; i < value->count; i++)
    copy->args[i] = compute_again(kernel, user, value->args[i], depth - 1);
  ir_insert(user->block, user, copy);
  return copy;
}

bool pass_shorten(ir_kernel *kernel) {
  bool has_cold_blocks = false;
  for (int i = 0; i < kernel->block_count; i++) has_cold_blocks |= kernel->blocks[i]->cold;
  if (!has_cold_blocks) return false;
  shortener s = {kernel, IR_NEW(kernel, ir_value *, kernel->value_count), kernel->value_count};
  IR_EACH_VALUE(kernel, value) {
    if (!pass_is_cold(value->block)) shorten_operand(&s, value);
    for (int i = 0; pass_is_cold(value->block) && value->op != IR_PHI && i < value->count; i++)
      value->args[i] = compute_again(kernel, value, value->args[i], MAX_DEPTH);
  }
  return true;
}
