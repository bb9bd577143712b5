// Undoes the divisions of mw.index where the kernel only puts their results together again. With
// one line of threads over a shape {h, w}, thread t has y = t // w and x = t % w, and so:
//
//   y * w + x  is t            y < h  is t < h * w            x < w  is true
//
// A kernel that indexes dense buffers of that shape is then as if it had one axis. This follows the
// passes that learn from those tests.
#include "compiler/opt/pass.h"

// The value that now stands for the length of an axis of `over`.
typedef struct {
  ir_kernel *kernel;
  const ir_value *lengths[BASE_MAX_RANK];
} over;

// If a value is the quotient or the remainder by a length, as mw.index takes them, that length.
static ir_value *divisor_of(const over *o, const ir_value *value, bool remainder) {
  bool divides = remainder ? value->op == IR_REMAINDER || value->op == IR_FLOOR_MOD
                           : value->op == IR_QUOTIENT || value->op == IR_FLOOR_DIV;
  if (!divides || value->args[1]->op != IR_MAX || !pass_is_integer(value->args[1]->args[1], 1))
    return NULL;
  ir_value *divisor = value->args[1]->args[0];
  for (int axis = 1; axis < BASE_MAX_RANK; axis++)
    if (o->lengths[axis] == divisor) return divisor;
  return NULL;
}

static ir_value *multiply(const over *o, ir_value *at, ir_value *a, ir_value *b, bool no_wrap) {
  ir_value *product = pass_insert(o->kernel, at, IR_MUL, IR_I64, a, b);
  product->no_wrap |= no_wrap;
  return product;
}

// The sum `at` of (t // n) * n and t % n, each perhaps times the same factors; or NULL.
static ir_value *recombine(const over *o, ir_value *at, ir_value *high, ir_value *low, int depth) {
  high = ir_resolve(high);
  if (high->op != IR_MUL || depth > BASE_MAX_RANK) return NULL;
  ir_value *rest = ir_resolve(high->args[0]), *factor = high->args[1];
  if (divisor_of(o, low, true) == factor && divisor_of(o, rest, false) == factor)
    return rest->args[0] == low->args[0] ? low->args[0] : NULL;
  if (low->op != IR_MUL || !ir_same(low->args[1], factor)) return NULL;
  ir_value *whole = recombine(o, at, rest, low->args[0], depth + 1);
  return whole ? multiply(o, at, whole, factor, at->no_wrap) : NULL;
}

static bool simplify_test(const over *o, ir_value *test) {
  ir_value *index = test->args[0], *end = test->args[1];
  if (divisor_of(o, index, true) == end) {
    ir_replace(test, ir_integer(o->kernel, IR_BOOL, 1));
    return true;
  }
  if (end != o->lengths[0] || !divisor_of(o, index, false)) return false;
  // Only mw.index can name that length, so these are distinct axes, and their product fits.
  for (ir_value *length; (length = divisor_of(o, index, false)); index = index->args[0])
    end = multiply(o, test, end, length, false);
  pass_rewrite(test, IR_LT, index, end);
  return true;
}

bool pass_undivide(ir_kernel *kernel) {
  if (!kernel->arg_count || kernel->args[kernel->arg_count - 1].kind != COMPILER_LENGTH)
    return false;
  over o = {.kernel = kernel};
  int first = kernel->arg_count - kernel->request->over_rank;
  for (int i = 0; i < kernel->leaf_count; i++) {
    ir_value *leaf = kernel->leaves[i];
    if (leaf->op == IR_PARAM && leaf->param.kind == ABI_PARAM_SCALAR && leaf->param.arg >= first)
      o.lengths[leaf->param.arg - first] = ir_resolve(leaf);
  }
  bool changed = false;
  IR_EACH_VALUE(kernel, value) {
    if (value->op == IR_LT) changed |= simplify_test(&o, value);
    if (value->op != IR_ADD || value->type != IR_I64) continue;
    ir_value *whole = recombine(&o, value, value->args[0], value->args[1], 0);
    if (whole) ir_replace(value, whole);
    changed |= whole != NULL;
  }
  return changed;
}
