// Algebraic identities and value numbering, in one walk down the dominator tree.
#include "compiler/opt/pass.h"

typedef struct {
  ir_kernel *kernel;
  ir_value **table; // open addressing; of equal values, the last one kept
  size_t mask;
  bool changed;
} simplifier;

static void rewrite(simplifier *s, ir_value *value, ir_op op, ir_value *a, ir_value *b) {
  pass_rewrite(value, op, a, b);
  s->changed = true;
}

static bool compares_integers(const ir_value *test) {
  return (test->op == IR_LT || test->op == IR_LE) && ir_is_integer(test->args[0]->type) &&
         ir_is_integer(test->args[1]->type);
}

static void simplify_not(simplifier *s, ir_value *value) {
  const ir_value *test = value->args[0];
  if (test->op != IR_EQ && test->op != IR_NE && !compares_integers(test)) return;
  // `not a < b` is `b <= a`.
  static const ir_op opposites[] = {
      [IR_EQ] = IR_NE, [IR_NE] = IR_EQ, [IR_LT] = IR_LE, [IR_LE] = IR_LT};
  bool swaps = compares_integers(test);
  value->args = IR_NEW(s->kernel, ir_value *, 2);
  rewrite(s, value, opposites[test->op], test->args[swaps ? 1 : 0], test->args[swaps ? 0 : 1]);
}

// The constant that `value` adds to its first operand, if that is what it does.
static bool adds_constant(const ir_value *value, uint64_t *offset) {
  if ((value->op != IR_ADD && value->op != IR_SUB) || !ir_is_integer(value->type) ||
      !ir_is_constant(value->args[1]))
    return false;
  uint64_t constant = (uint64_t)value->args[1]->integer;
  *offset = value->op == IR_ADD ? constant : -constant;
  return true;
}

// Narrow sums are left alone: their promises not to wrap are worth more than an addition.
static void join_offsets(simplifier *s, ir_value *value) {
  uint64_t outer = 0, inner = 0;
  if (value->type != IR_I64 || !adds_constant(value, &outer) ||
      !adds_constant(value->args[0], &inner))
    return;
  uint64_t sum = outer + inner;
  bool negative = (int64_t)sum < 0;
  rewrite(s, value, negative ? IR_SUB : IR_ADD, value->args[0]->args[0],
          ir_integer(s->kernel, IR_I64, (int64_t)(negative ? -sum : sum)));
}

static void select_booleans(simplifier *s, ir_value *value) {
  ir_value *test = value->args[0], *yes = value->args[1], *no = value->args[2];
  if (no == test || pass_is_integer(no, 0)) {
    rewrite(s, value, IR_AND, test, yes);
  } else if (yes == test || pass_is_integer(yes, 1)) {
    rewrite(s, value, IR_OR, test, no);
  } else if (ir_is_constant(yes) || ir_is_constant(no)) {
    ir_value *opposite = pass_insert(s->kernel, value, IR_NOT, IR_BOOL, test, NULL);
    simplify_not(s, opposite);
    bool is_and = ir_is_constant(yes);
    rewrite(s, value, is_and ? IR_AND : IR_OR, opposite, is_and ? no : yes);
  }
}

static void simplify_select(simplifier *s, ir_value *value) {
  ir_value *test = value->args[0], *yes = value->args[1], *no = value->args[2];
  if (test->op == IR_NOT) {
    value->args[0] = test = test->args[0];
    value->args[1] = no;
    value->args[2] = yes;
    yes = value->args[1];
    no = value->args[2];
    s->changed = true;
  }
  if (value->type == IR_BOOL) {
    select_booleans(s, value);
  } else if (compares_integers(test)) {
    if (ir_same(test->args[0], yes) && ir_same(test->args[1], no))
      rewrite(s, value, IR_MIN, yes, no);
    else if (ir_same(test->args[0], no) && ir_same(test->args[1], yes))
      rewrite(s, value, IR_MAX, no, yes);
  }
}

// Two conversions are one if the first loses nothing that the second keeps.
static void join_conversions(simplifier *s, ir_value *value) {
  const ir_value *inner = value->args[0];
  if (inner->op != IR_CONVERT) return;
  ir_type from = inner->args[0]->type;
  bool widens = from == IR_F32 || (ir_is_integer(from) && inner->type == IR_I64);
  bool keeps_low_bits =
      ir_is_integer(inner->type) && (value->type == IR_I32 || value->type == IR_U32);
  bool exact_double = inner->type == IR_F64 && (from == IR_I32 || from == IR_U32);
  if (widens || keeps_low_bits || exact_double) rewrite(s, value, IR_CONVERT, inner->args[0], NULL);
}

// Rewrites a value in place, or returns what replaces it.
static ir_value *simplify(simplifier *s, ir_value *value) {
  ir_value **args = value->args;
  if (ir_has(value, IR_COMMUTES) && ir_is_constant(args[0]) && !ir_is_constant(args[1])) {
    ir_value *constant = args[0];
    args[0] = args[1];
    args[1] = constant;
  }
  switch (value->op) {
  case IR_ADD:
  case IR_SUB: join_offsets(s, value); return NULL;
  case IR_NEG: return args[0]->op == IR_NEG ? args[0]->args[0] : NULL;
  case IR_NOT: simplify_not(s, value); return NULL;
  case IR_AND:
  case IR_OR: return args[0] == args[1] ? args[0] : NULL;
  case IR_SELECT: simplify_select(s, value); return NULL;
  case IR_CONVERT: join_conversions(s, value); return NULL;
  default: return NULL;
  }
}

// What tells apart two pure values that have one operation and the same operands.
static int selector_of(const ir_value *value) {
  if (value->op == IR_MATH) return (int)value->math;
  if (value->op == IR_PACKED) return (int)value->each;
  return value->op == IR_ELEMENT || value->op == IR_PAIR_PART ? value->element : 0;
}

static uint64_t hash_value(const ir_value *value) {
  uint64_t hash = 0;
  for (int i = 0; i < value->count; i++) {
    const ir_value *arg = value->args[i];
    uint64_t key = ir_is_constant(arg) ? ~(uint64_t)arg->integer : (uint64_t)arg->id;
    key = (key ^ key >> 32) * 0x9E3779B97F4A7C15U;
    hash = (ir_has(value, IR_COMMUTES) ? hash : hash * 31) + (key ^ key >> 29);
  }
  hash += (uint64_t)value->op << 16 | (uint64_t)value->type << 8 | (uint64_t)selector_of(value);
  return hash * 0x9E3779B97F4A7C15U >> 32;
}

static bool equivalent(const ir_value *a, const ir_value *b) {
  if (a->op != b->op || a->type != b->type || selector_of(a) != selector_of(b) ||
      a->dtype != b->dtype || a->count != b->count ||
      (a->type != IR_I64 && a->no_wrap != b->no_wrap))
    return false;
  bool same = true;
  for (int i = 0; same && i < a->count; i++) same = ir_same(a->args[i], b->args[i]);
  return same || (ir_has(a, IR_COMMUTES) && ir_same(a->args[0], b->args[1]) &&
                  ir_same(a->args[1], b->args[0]));
}

// An equal value that dominates this one. In preorder, one that does not never will again.
static ir_value *find_earlier(simplifier *s, ir_value *value) {
  size_t slot = hash_value(value) & s->mask;
  while (s->table[slot] && !equivalent(s->table[slot], value)) slot = (slot + 1) & s->mask;
  ir_value *earlier = s->table[slot];
  if (earlier && ir_dominates(earlier->block, value->block)) return earlier;
  s->table[slot] = value;
  return NULL;
}

static void visit(simplifier *s, ir_value *value) {
  if (!ir_has(value, IR_PURE | IR_CHECKS)) return;
  for (int i = 0; i < value->count; i++) value->args[i] = ir_resolve(value->args[i]);
  ir_value *other = ir_fold(s->kernel, value);
  if (!other) other = simplify(s, value);
  if (!other) other = ir_fold(s->kernel, value);
  if (!other) other = find_earlier(s, value);
  if (!other) return;
  ir_replace(value, other);
  s->changed = true;
}

bool pass_simplify(ir_kernel *kernel) {
  size_t count = 0, size = 16;
  IR_EACH_VALUE(kernel, value) count++;
  while (size < 2 * count) size *= 2;
  simplifier s = {.kernel = kernel, .table = IR_NEW(kernel, ir_value *, size), .mask = size - 1};
  ir_block **order = pass_preorder(kernel);
  for (int i = 0; i < kernel->block_count; i++)
    for (ir_value *value = order[i]->first; value; value = value->next) visit(&s, value);
  return s.changed;
}
