// Narrows integers to 32 bits, which a GPU computes with in one instruction, not two to a hundred.
//
// The low 32 bits of a sum, product or bitwise result depend on those of its operands alone. Such
// a *modular* value is narrowed if its range fits, or if no user needs its high bits; it is then a
// u32 that holds only the low ones. Other operations are narrowed if their operands' ranges fit.
//
//   h = seed * 0x9e3779b1       may not fit, but only its low bits are read: u32
//   words[i] = h ~ 5            a store to 32-bit elements reads only the low bits
//
// Some of those have operands that fit and a result that may not, as `x >> 3` has for an i32 that
// may be negative. Their 32-bit form still gives the low bits, so they count as modular.
//
// The invariant: a narrowed value always has the low 32 bits of the original, and all of its value
// if any user reads more. The pass finds ranges forwards, passes `whole` backwards from the users
// that need it, and then changes the types and puts conversions where they now differ.
#include "compiler/opt/range.h"

enum { MOST_IN_WARP = 32, MOST_IN_BLOCK = 1024 }; // threads

typedef struct {
  ir_type fit;                 // holds the value's range; IR_VOID, like IR_I64, claims nothing
  ir_type common;              // holds the ranges of its operands, where it reads them, and its own
  ir_type low;                 // IR_VOID, or the one type in which it gives its low bits
  bool exact;                  // it does not wrap in 64 bits
  bool nonnegative;            // it is not negative
  uint8_t fitting_operands[2]; // bit n: operand n fits an i32 here; a u32
  bool whole;                  // a user needs more than its low bits
} width;

typedef struct {
  ir_kernel *kernel;
  width *widths; // by value id
  uint32_t capacity;
  bool lanes_agree; // lanes that exchange integers do so at the same place in the code
  bool as_released; // it narrows no more than the release that named users' tuning results
} narrower;

static width *width_of(narrower *n, const ir_value *value) {
  IR_RESERVE(n->kernel, n->widths, n->capacity, n->kernel->value_count);
  return &n->widths[value->id];
}

static ir_type fitting(range all) {
  if (range_within(all, range_of_type(IR_I32))) return IR_I32;
  return range_within(all, range_of_type(IR_U32)) ? IR_U32 : IR_I64;
}

static bool is_narrow(ir_type type) { return type == IR_I32 || type == IR_U32; }

static bool sums_lanes(const ir_value *value) {
  return value->op == IR_REDUCE && value->intrinsic->action == ACTION_ADD;
}

// An index into a small buffer is small too, even if the ranges of its parts do not show it. So
// its arithmetic is done again at the access, where that is known, in an i32 that cannot wrap.
// That promise is what lets a C compiler step a pointer through a loop.
static ir_value *rebuild_index(narrower *n, range_state *state, ir_value *access, ir_value *value,
                               range known, int depth) {
  const range limit = {-INT32_MAX, INT32_MAX};
  range now = range_of(state, value);
  known = range_meet(now, known);
  if (!depth || range_within(now, limit) || !range_within(known, limit) ||
      (value->op != IR_ADD && value->op != IR_SUB && value->op != IR_MUL) ||
      !range_info_of(state, value)->exact)
    return value;
  range given[2] = {range_of(state, value->args[0]), range_of(state, value->args[1])}, parts[2];
  if (value->op == IR_MUL) {
    // A factor that does not fit is multiplied by 0, which its low bits survive.
    int64_t size = range_max(known.high, -known.low);
    for (int i = 0; i < 2; i++) parts[i] = given[!i].low > 0 ? (range){-size, size} : given[i];
  } else {
    bool adds = value->op == IR_ADD;
    range_arithmetic(adds ? IR_SUB : IR_ADD, known, given[1], &parts[0]);
    range_arithmetic(IR_SUB, adds ? known : given[0], adds ? given[0] : known, &parts[1]);
    for (int i = 0; i < 2; i++)
      if (!range_within(range_meet(given[i], parts[i]), limit)) return value;
  }
  ir_value *a = rebuild_index(n, state, access, value->args[0], parts[0], depth - 1);
  ir_value *b = rebuild_index(n, state, access, value->args[1], parts[1], depth - 1);
  ir_value *copy = pass_insert(n->kernel, access, value->op, IR_I64, a, b);
  copy->name = value->name;
  *width_of(n, copy) = (width){.fit = IR_I32, .common = IR_I32, .exact = true};
  return copy;
}

static ir_type common_type(range_state *state, const ir_value *value) {
  range all = value->type == IR_I64 ? range_of(state, value) : (range){0, 0};
  if (value->op == IR_SHUFFLE || value->op == IR_REDUCE) all = (range){0, 0};
  bool computes_with_first = ir_has(value, IR_SHIFTS) || value->op == IR_REDUCE;
  for (int i = 0; i < (computes_with_first ? 1 : value->count); i++) {
    if (value->args[i]->type != IR_I64) return IR_I64;
    all = range_join(all, range_of(state, value->args[i]));
  }
  ir_type type = fitting(all);
  switch (value->op) {
  case IR_FLOOR_DIV:
  case IR_FLOOR_MOD: return type == IR_I32 && all.low > INT32_MIN ? type : IR_I64;
  case IR_QUOTIENT:
  case IR_REMAINDER:
    if (type != IR_I64 && all.low >= 0) return IR_U32; // unsigned division is the cheaper
    return all.low > INT32_MIN ? type : IR_I64;
  case IR_SHL:
  case IR_SHR:
  case IR_SAR:
    if (range_of(state, value->args[1]).high > 31) return IR_VOID;
    return value->op == IR_SHR && range_of(state, value->args[0]).low < 0 ? IR_I64 : type;
  case IR_POPCOUNT: return type != IR_I64 && all.low >= 0 ? IR_U32 : IR_I64;
  default: return type;
  }
}

// The type for a division whose dividend may be the lowest i32, which is a danger only with -1.
static ir_type type_of_division(range_state *state, const ir_value *value) {
  range x = range_of(state, value->args[0]), y = range_of(state, value->args[1]);
  bool floors = value->op == IR_FLOOR_DIV || value->op == IR_FLOOR_MOD;
  bool is_safe = floors || y.low >= 0;
  return is_safe && fitting(range_join(x, y)) == IR_I32 ? IR_I32 : IR_VOID;
}

static int direction_of(range count) {
  if (range_within(count, (range){0, UINT32_MAX})) return 1;
  return range_within(count, (range){-(int64_t)UINT32_MAX, 0}) ? -1 : 0;
}

static ir_type type_of_shift(range_state *state, ir_value *value) {
  range x = range_of(state, value->args[0]), count = range_of(state, value->args[1]);
  if (value->op == IR_SHR) return count.high <= 31 && fitting(x) == IR_I32 ? IR_I32 : IR_VOID;
  value->direction = direction_of(count);
  if (value->direction > 0 || range_within(x, range_of_type(IR_U32))) return IR_U32;
  return fitting(x) == IR_I32 ? IR_I32 : IR_VOID;
}

static ir_type low_type(range_state *state, ir_value *value) {
  ir_type type = IR_VOID;
  if (ir_has(value, IR_DIVIDES)) type = type_of_division(state, value);
  if (value->op == IR_SHIFT || value->op == IR_SHR) type = type_of_shift(state, value);
  range now = range_of(state, value);
  bool fits_only_other = fitting(now) != IR_I64 && !range_within(now, range_of_type(type));
  return fits_only_other ? IR_VOID : type;
}

// Ranges say nothing of sums over threads, since no check may rest on what others bring. But if all
// are at one call, each brings a value in the range that is known there. A whole warp's or block's
// plain sum is left out, as tuning results are keyed by its code.
static ir_type fit_of_sum(const narrower *n, range_state *state, const ir_value *sum) {
  bool is_plain = sum->count == 1 && sum->intrinsic->lowering == LOWER_REDUCE;
  range each = range_of(state, sum->args[0]);
  if (is_plain || !n->lanes_agree || fitting(each) == IR_I64) return IR_I64;
  int64_t most = sum->intrinsic->scope == SCOPE_BLOCK ? MOST_IN_BLOCK : MOST_IN_WARP;
  return fitting((range){range_min(each.low, 0) * most, range_max(each.high, 0) * most});
}

static void visit(range_state *state, ir_value *value, void *context);

static ir_value *insert(narrower *n, range_state *state, ir_value *at, ir_op op, ir_value *a,
                        ir_value *b) {
  ir_value *value = pass_insert(n->kernel, at, op, IR_I64, a, b);
  if (op == IR_NARROW) value->dtype = BASE_U32;
  range_define(state, value);
  visit(state, value, n);
  return value;
}

// `x >> 16 & 0xffff` reads nothing above the low 32 bits of x.
static void shift_low_bits(narrower *n, range_state *state, ir_value *value) {
  const ir_value *shift = value->args[0];
  if ((shift->op != IR_SHR && shift->op != IR_SAR) || !ir_is_constant(shift->args[1]) ||
      fitting(range_of(state, shift->args[0])) != IR_I64)
    return;
  range mask = range_of(state, value->args[1]);
  if (!range_within(mask, (range){0, (int64_t)UINT32_MAX >> shift->args[1]->integer})) return;
  ir_value *low = insert(n, state, value, IR_NARROW, shift->args[0], NULL);
  value->args[0] = insert(n, state, value, IR_SHR, low, shift->args[1]);
}

// A GPU has no division of 64 bits. `(hash + i) % n` needs 33, but `(hash % n + i) % n` does not.
static void reduce_term(narrower *n, range_state *state, ir_value *value) {
  const range small = {-COMPILER_SMALL, COMPILER_SMALL};
  ir_value *sum = value->args[0], *by = value->args[1];
  if (sum->op != IR_ADD || ir_is_constant(by) || fitting(range_of(state, sum)) != IR_I64 ||
      !range_within(range_of(state, by), (range){0, COMPILER_SMALL}))
    return;
  int large = range_within(range_of(state, sum->args[0]), small);
  ir_value *term = sum->args[large], *other = sum->args[!large];
  range all = range_of(state, term);
  bool rounds_down = value->op == IR_FLOOR_MOD;
  if (fitting(all) == IR_I64 || !range_within(range_of(state, other), small) ||
      (!rounds_down && (all.low < 0 || range_of(state, other).low < 0)))
    return;
  term = insert(n, state, value, all.low < 0 ? IR_FLOOR_MOD : IR_REMAINDER, term, by);
  value->args[0] = insert(n, state, value, IR_ADD, term, other);
}

// Divisors that exceed the dividend all give the same, so one such as `w * h` may be clamped.
static void clamp_divisor(narrower *n, range_state *state, ir_value *value) {
  range by = range_of(state, value->args[1]);
  if (by.low < 0 || by.high <= UINT32_MAX ||
      !range_within(range_of(state, value->args[0]), (range){0, INT32_MAX}))
    return;
  ir_value *most = ir_integer(n->kernel, IR_I64, (int64_t)INT32_MAX + 1);
  value->args[1] = insert(n, state, value, IR_MIN, value->args[1], most);
}

static void make_narrowable(narrower *n, range_state *state, ir_value *value) {
  bool is_remainder = value->op == IR_FLOOR_MOD || value->op == IR_REMAINDER;
  if (value->op == IR_AND) shift_low_bits(n, state, value);
  if (value->op == IR_QUOTIENT || value->op == IR_REMAINDER) clamp_divisor(n, state, value);
  if (is_remainder && n->kernel->request->target == COMPILER_CUDA) reduce_term(n, state, value);
}

static void note_fitting_operands(range_state *state, const ir_value *value, width *made) {
  for (int i = 0; value->op != IR_PHI && i < value->count && i < 8; i++) {
    if (value->args[i]->type != IR_I64) continue;
    range now = range_of(state, value->args[i]);
    made->fitting_operands[0] |= range_within(now, range_of_type(IR_I32)) << i;
    made->fitting_operands[1] |= range_within(now, range_of_type(IR_U32)) << i;
  }
}

static void visit(range_state *state, ir_value *value, void *context) {
  narrower *n = context;
  if (value->type == IR_I64 && !n->as_released) make_narrowable(n, state, value);
  range_note_division(state, value);
  if (ir_has(value, IR_ACCESS) && range_is_small(n->kernel, value->args[0]))
    value->args[1] =
        rebuild_index(n, state, value, value->args[1], (range){0, COMPILER_SMALL - 1}, 8);
  width made = {.common = value->op == IR_PHI ? IR_I64 : common_type(state, value)};
  if (n->kernel->request->target == COMPILER_C) note_fitting_operands(state, value, &made);
  if (value->type == IR_I64) {
    range now = range_of(state, value);
    made.fit = fitting(now);
    made.nonnegative = now.low >= 0;
    made.exact = range_info_of(state, value)->exact;
    bool is_settled = is_narrow(made.common) && value->op != IR_SHIFT;
    if (!is_settled && !n->as_released) made.low = low_type(state, value);
    if (sums_lanes(value)) made.fit = fit_of_sum(n, state, value);
  }
  *width_of(n, value) = made;
}

// Whether an i64 may be computed in either narrow type from its operands' low bits.
static bool is_modular(narrower *n, const ir_value *value) {
  if (value->type != IR_I64) return false;
  if (width_of(n, value)->low != IR_VOID) return true;
  switch (value->op) {
  case IR_PHI:
  case IR_SELECT:
  case IR_ADD:
  case IR_SUB:
  case IR_MUL:
  case IR_NEG:
  case IR_AND:
  case IR_OR:
  case IR_XOR:
  case IR_NOT:
  case IR_CONVERT:
  case IR_NARROW:
  case IR_LOAD:
  case IR_SCANNED:
  case IR_ELEMENT: return true;
  case IR_SHL: return width_of(n, value)->common != IR_VOID;
  case IR_TRUNCATE: return !n->as_released;
  case IR_SHUFFLE: return n->lanes_agree;
  default: return n->lanes_agree && sums_lanes(value);
  }
}

// The type in which any other operation reads its i64 operands, and gives an i64 result.
static ir_type fitted_type(narrower *n, const ir_value *value) {
  ir_type common = width_of(n, value)->common;
  switch (value->op) {
  case IR_REDUCE: return n->lanes_agree && is_narrow(common) ? common : IR_I64;
  case IR_FLOOR_DIV:
  case IR_FLOOR_MOD:
  case IR_QUOTIENT:
  case IR_REMAINDER:
  case IR_SHR:
  case IR_SAR:
  case IR_MIN:
  case IR_MAX:
  case IR_ABS:
  case IR_POPCOUNT:
  case IR_EQ:
  case IR_NE:
  case IR_LT:
  case IR_LE:
  case IR_BELOW:
  case IR_CONVERT:
  case IR_ROUND_TO_ODD:
  case IR_CHECK_INDEX: return is_narrow(common) ? common : IR_I64;
  default: return IR_I64;
  }
}

typedef enum { READ_TYPED, READ_LOW, READ_WHOLE } reading;

// How an operation reads an integer operand: converted to the operation's type, or in any type.
static reading reading_of(const narrower *n, const ir_value *value, int index) {
  if (ir_has(value, IR_ACCESS)) {
    if (index == 1) return range_is_small(n->kernel, value->args[0]) ? READ_LOW : READ_WHOLE;
    if (value->op == IR_ATOMIC) return READ_TYPED;
    return base_dtypes[value->args[0]->dtype].size < 8 ? READ_LOW : READ_WHOLE;
  }
  if (ir_has(value, IR_SHIFTS) && index == 1) return READ_LOW;
  if (value->op == IR_SHIFT && index == 1 && !n->as_released) return READ_WHOLE;
  if (value->op == IR_REDUCE && index > 0) return READ_LOW; // a width and a mask
  if (value->op == IR_CONVERT && is_narrow(value->type)) return READ_LOW;
  return value->op == IR_CHECK || value->op == IR_PRINT ? READ_WHOLE : READ_TYPED;
}

// Marks the operands that a value needs whole, given that it computes in 64 bits or not.
static void demand(narrower *n, const ir_value *value, bool wide, const ir_value **stack,
                   int *depth) {
  for (int i = 0; i < value->count; i++) {
    const ir_value *arg = value->args[i];
    reading how = reading_of(n, value, i);
    width *of_arg = width_of(n, arg);
    if (arg->type != IR_I64 || of_arg->whole || how == READ_LOW || (how == READ_TYPED && !wide))
      continue;
    of_arg->whole = true;
    if (!is_narrow(of_arg->fit) && is_modular(n, arg)) stack[(*depth)++] = arg;
  }
}

// By id: the shifts that shift_low_bits has left with no user.
static const bool *find_unused_shifts(const narrower *n) {
  bool *unused = IR_NEW(n->kernel, bool, n->kernel->value_count);
  IR_EACH_VALUE(n->kernel, value) unused[value->id] = !n->as_released && ir_has(value, IR_SHIFTS);
  IR_EACH_VALUE(n->kernel, value)
    for (int i = 0; i < value->count; i++) unused[value->args[i]->id] = false;
  return unused;
}

static void find_whole_values(narrower *n) {
  const bool *unused = find_unused_shifts(n);
  const ir_value **stack = IR_NEW(n->kernel, const ir_value *, n->kernel->value_count);
  int depth = 0;
  IR_EACH_VALUE(n->kernel, value) {
    if (unused[value->id]) continue;
    demand(n, value, !is_modular(n, value) && fitted_type(n, value) == IR_I64, stack, &depth);
  }
  while (depth) {
    const ir_value *value = stack[--depth];
    demand(n, value, true, stack, &depth);
  }
}

// A counter that stays wide keeps a wide step, which needs no conversions and is still seen as one.
static void keep_counters_whole(narrower *n) {
  IR_EACH_VALUE(n->kernel, phi) {
    ir_counter counter;
    const width *of_phi = width_of(n, phi);
    if (phi->op != IR_PHI || phi->type != IR_I64 || is_narrow(of_phi->fit) || !of_phi->whole ||
        !ir_find_counter(phi, &counter))
      continue;
    if (ir_has(counter.step, IR_LEAF) || is_narrow(width_of(n, counter.step)->fit))
      width_of(n, counter.next)->fit = IR_I64;
  }
}

static bool has_unsigned_operand(const ir_value *value) {
  for (int i = 0; i < value->count; i++)
    if (value->args[i]->type == IR_U32) return true;
  return false;
}

static ir_type modular_type(narrower *n, ir_value *value) {
  width made = *width_of(n, value);
  ir_type type = is_narrow(made.fit) ? made.fit : made.whole ? IR_I64 : IR_U32;
  if (made.low != IR_VOID) return type == IR_I64 ? type : made.low;
  if (value->op == IR_TRUNCATE) return type;
  bool in_i32 = made.exact && made.common == IR_I32;
  // Staying unsigned saves a cast, unless being signed would promise something.
  if (type == IR_I32 && made.nonnegative && !in_i32 && value->op != IR_PHI &&
      value->op != IR_LOAD && has_unsigned_operand(value))
    type = IR_U32;
  value->no_wrap =
      ir_has(value, IR_WRAPS) && (type == IR_I64 ? made.exact : type == IR_I32 && in_i32);
  return type;
}

// Gives a value its type, and notes in `common` the type in which it reads its operands.
static void retype(narrower *n, ir_value *value) {
  bool modular = is_modular(n, value);
  ir_type type = modular ? modular_type(n, value) : fitted_type(n, value);
  if (value->op == IR_SCANNED) type = value->args[0]->type;
  width_of(n, value)->common = type;
  if (value->op == IR_POPCOUNT || value->op == IR_CLZ) type = IR_I32;
  if (value->type == IR_I64) value->type = type;
  if (value->op == IR_SHR && value->type == IR_I32) value->op = IR_SAR;
  if (value->op == IR_SAR && value->type == IR_U32) value->op = IR_SHR;
  if (value->op == IR_NARROW && is_narrow(value->type) && base_dtypes[value->dtype].size >= 4)
    value->op = IR_CONVERT;
}

static ir_value *narrow_leaf(ir_kernel *kernel, ir_value *leaf) {
  if (leaf->type != IR_I64 || fitting(range_of_leaf(kernel, leaf)) != IR_I32) return leaf;
  if (ir_is_constant(leaf)) return ir_integer(kernel, IR_I32, leaf->integer);
  if (leaf->op != IR_PARAM) return ir_query(kernel, leaf->op, IR_I32, leaf->axis);
  abi_param param = leaf->param;
  param.type = BASE_I32;
  return ir_param(kernel, IR_I32, param);
}

// `was_wide` tells, by id, the values that were i64s.
static void convert_operands(narrower *n, ir_value *value, const bool *was_wide) {
  ir_type type = width_of(n, value)->common;
  for (int i = 0; i < value->count; i++) {
    ir_value *arg = value->args[i];
    if (!ir_has(arg, IR_LEAF) && !was_wide[arg->id]) continue;
    if (ir_has(arg, IR_LEAF) && arg->type != IR_I64) continue;
    bool typed = reading_of(n, value, i) == READ_TYPED;
    if (ir_has(arg, IR_LEAF) && !(typed && ir_is_constant(arg)))
      value->args[i] = narrow_leaf(n->kernel, arg);
    if (!typed) continue;
    pass_convert_operand(n->kernel, value, i, type);
    // This tells the C dialect that lanes which were in order still are.
    if (value->args[i] != arg && value->args[i]->op == IR_CONVERT && is_narrow(type) && i < 8)
      value->args[i]->no_wrap = width_of(n, value)->fitting_operands[type == IR_U32] >> i & 1;
  }
}

// Lanes in two arms of a branch can exchange values, and then both must use one width.
static bool exchanges_in_one_place(const ir_kernel *kernel) {
  const ir_block *last = kernel->blocks[0];
  IR_EACH_VALUE(kernel, value) {
    if ((value->op != IR_SHUFFLE && value->op != IR_REDUCE) || value->type != IR_I64) continue;
    if (!ir_dominates(last, value->block)) return false;
    last = value->block;
  }
  return true;
}

bool pass_narrow(ir_kernel *kernel) {
  narrower n = {.kernel = kernel,
                .lanes_agree = exchanges_in_one_place(kernel),
                .as_released = pass_as_released(kernel)};
  range_walk(kernel, visit, &n);
  find_whole_values(&n);
  if (!n.as_released) keep_counters_whole(&n);
  int count = kernel->value_count;
  bool *was_wide = IR_NEW(kernel, bool, count);
  IR_EACH_VALUE(kernel, value) {
    was_wide[value->id] = value->type == IR_I64;
    retype(&n, value);
  }
  IR_EACH_VALUE(kernel, value)
    if (value->id < count) convert_operands(&n, value, was_wide);
  return true;
}
