// The interval of each operation's result, given those of its operands.
#include "compiler/opt/range.h"

static const range ANY = {INT64_MIN, INT64_MAX};

enum { MAX_BLOCK_THREADS = 1024, MAX_SCANNED_TABLE = 256 };

range range_of_type(ir_type type) {
  switch (type) {
  case IR_BOOL: return (range){0, 1};
  case IR_I32: return (range){INT32_MIN, INT32_MAX};
  case IR_U32: return (range){0, UINT32_MAX};
  default: return ANY;
  }
}

static range range_of_dtype(base_dtype dtype) {
  const base_dtype_info *info = &base_dtypes[dtype];
  if (info->size == 8 || info->is_float) return ANY;
  int64_t count = (int64_t)1 << (8 * info->size);
  return info->is_signed ? (range){-count / 2, count / 2 - 1} : (range){0, count - 1};
}

bool range_is_small(const ir_kernel *kernel, const ir_value *pointer) {
  uint64_t small = kernel->request->facts.small;
  if (pointer->space != IR_GLOBAL) return true;
  if (kernel->has_compounds && pointer->op == IR_RECAST &&
      base_dtypes[pointer->dtype].size == base_dtypes[pointer->args[0]->dtype].size)
    pointer = pointer->args[0];
  if (pointer->op == IR_PARAM) return small >> pointer->param.arg & 1;
  if (kernel->recasts >> IR_GLOBAL & 1) return false; // smaller elements have larger indices
  for (int i = 0; i < kernel->arg_count; i++)
    if (kernel->args[i].kind == COMPILER_BUFFER && !(small >> i & 1)) return false;
  return true;
}

static range range_of_param(const ir_kernel *kernel, abi_param param) {
  const compiler_facts *facts = &kernel->request->facts;
  // If any thread runs, no length of `over` is more than the number of threads.
  bool small = param.arg < ABI_MAX_ARGS
                   ? facts->small >> param.arg & 1
                   : facts->small_grid && kernel->args[param.arg].kind == COMPILER_LENGTH;
  if (param.kind == ABI_PARAM_SHARED_BYTES) return (range){0, COMPILER_SMALL - 1};
  if (param.kind == ABI_PARAM_POINTER || param.kind == ABI_PARAM_MAP) return ANY;
  if (param.kind == ABI_PARAM_SCALAR && param.arg < ABI_MAX_ARGS &&
      facts->negative >> param.arg & 1 && !pass_as_released(kernel))
    return (range){1 - COMPILER_SMALL, -1};
  if (small)
    return (range){param.kind == ABI_PARAM_STRIDE ? 1 - COMPILER_SMALL : 0, COMPILER_SMALL - 1};
  if (kernel->args[param.arg].kind == COMPILER_LENGTH) return (range){0, INT64_MAX};
  if (param.kind != ABI_PARAM_DIM) return ANY;
  // No address space holds 2^60 bytes. With several axes, one of length 0 frees the others, and a
  // stride of 0 frees its own.
  compiler_arg type = kernel->args[param.arg];
  return (range){0, type.rank == 1 && type.layout == ABI_DENSE ? (int64_t)1 << 60 : INT64_MAX};
}

// The most that a product of the launch's sizes can be, leaving out those that are constants.
static int64_t launch_limit(const ir_kernel *kernel) {
  const compiler_facts *facts = &kernel->request->facts;
  int64_t threads = (int64_t)facts->block[0] * facts->block[1] * facts->block[2];
  return facts->small_grid ? (COMPILER_SMALL - 1) / (threads ? threads : 1) : INT64_MAX;
}

static range range_of_size(const ir_kernel *kernel, bool of_grid, int axis) {
  static const int64_t limits[2][3] = {{1024, 1024, 64}, {INT32_MAX, 65535, 65535}};
  int64_t given = kernel->request->facts.block[axis];
  if (!of_grid && given) return (range){given, given};
  if (!of_grid) return (range){1, limits[0][axis]};
  return (range){1, range_min(limits[1][axis], launch_limit(kernel))};
}

range range_by_facts(const ir_kernel *kernel, const ir_value *leaf) {
  switch (leaf->op) {
  case IR_CONSTANT: return (range){leaf->integer, leaf->integer};
  case IR_PARAM: return range_meet(range_of_type(leaf->type), range_of_param(kernel, leaf->param));
  case IR_THREAD_IDX:
  case IR_BLOCK_IDX:
    return (range){0, range_of_size(kernel, leaf->op == IR_BLOCK_IDX, leaf->axis).high - 1};
  case IR_BLOCK_DIM:
  case IR_GRID_DIM: return range_of_size(kernel, leaf->op == IR_GRID_DIM, leaf->axis);
  case IR_CLUSTER_RANK: return (range){0, COMPILER_SMALL - 1};
  default: return range_of_type(leaf->type);
  }
}

int range_measure(const ir_kernel *kernel, const ir_value *value) {
  if (value->op == IR_BLOCK_DIM) return ABI_MEASURE_BLOCK + value->axis;
  if (value->op == IR_GRID_DIM) return ABI_MEASURE_GRID + value->axis;
  if (value->op != IR_PARAM || !ir_is_integer(value->type)) return -1;
  abi_param param = value->param;
  if (param.kind == ABI_PARAM_SHARED_BYTES) return ABI_MEASURE_SHARED;
  if (param.kind != ABI_PARAM_DIM && param.kind != ABI_PARAM_SCALAR) return -1;
  // An integer of which there are no facts may be changed in a plan, without a launch's tests.
  if (range_of_param(kernel, param).low == INT64_MIN) return -1;
  return BASE_MAX_RANK * param.arg + param.axis;
}

range range_of_leaf(const ir_kernel *kernel, const ir_value *leaf) {
  range all = range_by_facts(kernel, leaf);
  if (!kernel->premise_count) return all;
  bool in_grid = leaf->op == IR_BLOCK_IDX;
  int measure = in_grid ? ABI_MEASURE_GRID + leaf->axis : range_measure(kernel, leaf);
  for (int i = 0; i < kernel->premise_count && measure >= 0; i++) {
    const abi_premise *premise = &kernel->premises[i];
    if (!range_limits_one(premise) || premise->terms[0].measures[0] != measure) continue;
    range allowed = range_solve(premise->terms[0].factor, premise->constant);
    all = range_meet(all, in_grid ? (range){0, allowed.high - 1} : allowed);
  }
  return all;
}

bool range_arithmetic(ir_op op, range a, range b, range *result) {
  __int128 low = (__int128)a.low + b.low, high = (__int128)a.high + b.high;
  if (op == IR_SUB) {
    low = (__int128)a.low - b.high;
    high = (__int128)a.high - b.low;
  } else if (op == IR_MUL) {
    low = high = (__int128)a.low * b.low;
    for (int i = 1; i < 4; i++) {
      __int128 corner = (__int128)(i & 1 ? a.high : a.low) * (i & 2 ? b.high : b.low);
      low = corner < low ? corner : low;
      high = corner > high ? corner : high;
    }
  }
  *result = (range){range_clamp(low), range_clamp(high)};
  return low >= INT64_MIN && high <= INT64_MAX;
}

static range wrapping(ir_op op, range a, range b, bool *exact) {
  range result;
  *exact |= range_arithmetic(op, a, b, &result);
  return *exact ? result : ANY;
}

static range shift_left(range x, range count, bool *exact) {
  if (count.low < 0 || count.high > 62) return ANY;
  return wrapping(IR_MUL, x, (range){(int64_t)1 << count.low, (int64_t)1 << count.high}, exact);
}

static range shift_right(range x, range count, bool logical) {
  count = range_meet((range){0, 63}, count);
  if (logical && x.low < 0) return count.low ? (range){0, (int64_t)(UINT64_MAX >> count.low)} : ANY;
  return (range){x.low >> (x.low < 0 ? count.low : count.high),
                 x.high >> (x.high < 0 ? count.high : count.low)};
}

static range shift(range x, range count) {
  bool exact = false;
  if (count.low >= 0) return shift_left(x, count, &exact);
  if (count.high > 0) return ANY;
  range right = {-range_max(count.high, -63), -range_max(count.low, -63)};
  range result = shift_right(x, right, true);
  return count.low < -63 ? range_join(result, (range){0, 0}) : result;
}

static int64_t divide(int64_t x, int64_t y, bool floors) { return x / y - (floors && x % y < 0); }

// The divisor is not 0, or a check would have ended the thread.
static range quotient(range x, range y, bool floors) {
  if (y.low < 0 || y.high < 1) {
    if (x.low == INT64_MIN) return ANY;
    int64_t size = range_max(x.high, -x.low);
    return (range){-size, size};
  }
  y.low = range_max(y.low, 1);
  return (range){divide(x.low, x.low < 0 ? y.low : y.high, floors),
                 divide(x.high, x.high < 0 ? y.high : y.low, floors)};
}

static range modulus(range x, range y, bool floors) {
  range result = {y.low < 0 ? y.low + 1 : 0, y.high > 0 ? y.high - 1 : 0};
  if (floors) return x.low >= 0 ? range_meet(result, (range){INT64_MIN, x.high}) : result;
  int64_t size = range_max(result.high, -result.low);
  return range_meet((range){-size, size}, range_join(x, (range){0, 0}));
}

static range bitwise(ir_op op, range a, range b) {
  if (op == IR_AND && (a.low >= 0 || b.low >= 0))
    return (range){0, range_min(a.low >= 0 ? a.high : INT64_MAX, b.low >= 0 ? b.high : INT64_MAX)};
  range both = range_join(a, b);
  uint64_t bits = (uint64_t)range_max(both.high, 0) | (uint64_t)range_max(~both.low, 0);
  int64_t mask = bits ? (int64_t)(UINT64_MAX >> __builtin_clzll(bits)) : 0;
  if (both.low < 0) return (range){~mask, mask};
  return (range){op == IR_OR ? range_max(a.low, b.low) : 0, mask};
}

static range truth(bool always, bool never) { return (range){always, !never}; }

static range compare(ir_op op, range a, range b) {
  bool apart = a.high < b.low || b.high < a.low, equal = a.low == b.high && b.low == a.high;
  switch (op) {
  case IR_EQ: return truth(equal, apart);
  case IR_NE: return truth(apart, equal);
  case IR_LE: return truth(a.high <= b.low, a.low > b.high);
  default:
    if (op == IR_BELOW && (a.low < 0 || b.low < 0)) return truth(false, false);
    return truth(a.high < b.low, a.low >= b.high);
  }
}

static range booleans(ir_op op, range a, range b) {
  switch (op) {
  case IR_AND: return (range){a.low & b.low, a.high & b.high};
  case IR_OR: return (range){a.low | b.low, a.high | b.high};
  case IR_NOT: return (range){!a.high, !a.low};
  case IR_ADD_OVERFLOWS: return truth(false, range_arithmetic(IR_ADD, a, b, &a));
  case IR_EQ:
  case IR_NE:
  case IR_LT:
  case IR_LE:
  case IR_BELOW: return compare(op, a, b);
  default: return ANY;
  }
}

static range magnitude(range x, bool *exact) {
  if (x.low == INT64_MIN) return ANY;
  *exact = true;
  return (range){range_max(0, range_max(x.low, -x.high)), range_max(x.high, -x.low)};
}

static range integers(const ir_value *value, range a, range b, bool *exact) {
  switch (value->op) {
  case IR_ADD:
  case IR_SUB:
  case IR_MUL: return wrapping(value->op, a, b, exact);
  case IR_NEG: return wrapping(IR_SUB, (range){0, 0}, a, exact);
  case IR_FLOOR_DIV:
  case IR_QUOTIENT: return quotient(a, b, value->op == IR_FLOOR_DIV);
  case IR_FLOOR_MOD:
  case IR_REMAINDER: return modulus(a, b, value->op == IR_FLOOR_MOD);
  case IR_AND:
  case IR_OR:
  case IR_XOR: return bitwise(value->op, a, b);
  case IR_NOT: return (range){~a.high, ~a.low};
  case IR_SHIFT: return shift(a, b);
  case IR_SHL: return shift_left(a, b, exact);
  case IR_SHR:
  case IR_SAR: return shift_right(a, b, value->op == IR_SHR);
  case IR_MIN: return (range){range_min(a.low, b.low), range_min(a.high, b.high)};
  case IR_MAX: return (range){range_max(a.low, b.low), range_max(a.high, b.high)};
  case IR_ABS: return magnitude(a, exact);
  case IR_POPCOUNT: return (range){0, value->args[0]->type == IR_I64 ? 64 : 32};
  case IR_CLZ:
    if (value->args[0]->type != IR_I64) return (range){0, 32};
    return (range){a.low >= 0 ? __builtin_clzll((uint64_t)a.high | 1) : 0, 64};
  case IR_CONVERT: return a;
  case IR_NARROW: {
    range kept = range_of_dtype(value->dtype);
    return range_within(a, kept) ? a : kept;
  }
  default: return ANY;
  }
}

static range loaded(const ir_value *pointer) {
  const ir_array *table = pointer->op == IR_ADDRESS ? pointer->array : NULL;
  if (!table || table->space != IR_TABLE || !table->count || table->count > MAX_SCANNED_TABLE)
    return range_of_dtype(pointer->dtype);
  range all = {INT64_MAX, INT64_MIN};
  for (int64_t i = 0; i < table->count; i++) {
    const char *element = (const char *)table->elements + i * base_dtypes[table->dtype].size;
    int64_t x = base_load_integer(table->dtype, element);
    all = range_join(all, (range){x, x});
  }
  return all;
}

static range evaluate(range_state *state, const ir_value *value, bool *exact);

// An arm's own operands may be bounded by the test, as in `i >= n and i - n or i`.
static range selected(range_state *state, const ir_value *value) {
  range test = range_of(state, value->args[0]), result = {INT64_MAX, INT64_MIN};
  for (int64_t side = test.low; side <= test.high; side++) {
    const ir_value *arm = value->args[side ? 1 : 2];
    int mark = state->log_count;
    bool exact = false;
    if (!ir_is_constant(arm)) range_assume(state, value->args[0], side);
    range now = range_of(state, arm);
    if (ir_has(arm, IR_PURE) && arm->op != IR_SELECT)
      now = range_meet(now, evaluate(state, arm, &exact));
    result = range_join(result, now);
    range_forget(state, mark);
  }
  return result;
}

static range evaluate_widely(range_state *state, const ir_value *value, bool *exact) {
  switch (value->op) {
  case IR_SELECT: return selected(state, value);
  case IR_TRUNCATE:
    if (!value->no_wrap) return range_of_dtype(value->dtype);
    if (value->dtype == BASE_I64) return (range){INT64_MIN, INT64_MAX - 1023}; // the last double
    return (range){value->bounds.low, value->bounds.high};
  case IR_LOAD:
  case IR_ELEMENT:
  case IR_ATOMIC: return loaded(value->args[0]);
  case IR_VOTE: return range_of_type(IR_U32);
  case IR_ALIGNMENT: return (range){0, 15};
  default: break;
  }
  if (!ir_has(value, IR_PURE)) return ANY;
  const ir_value *a = value->args[0], *b = ir_last_operand(value);
  if (!range_tracks(a->type) || !range_tracks(b->type)) return ANY;
  if (value->type == IR_BOOL) return booleans(value->op, range_of(state, a), range_of(state, b));
  return integers(value, range_of(state, a), range_of(state, b), exact);
}

static range evaluate(range_state *state, const ir_value *value, bool *exact) {
  *exact = value->no_wrap;
  range result = evaluate_widely(state, value, exact), all = range_of_type(value->type);
  if (range_within(result, all)) return result;
  *exact = false;
  return all;
}

// Intervals alone put block_idx * block_dim + thread_idx near 2^40. So a value may also have two
// sets of the launch's six sizes, such that value + product(slack) <= product(sizes); or it is
// that product itself, which a slack of PRODUCT marks. The host has checked the whole product.
//   block_idx                             sizes {grid}          slack {}
//   block_idx * block_dim                 sizes {grid, block}   slack {block}
//   block_idx * block_dim + thread_idx    sizes {grid, block}   slack {}
// A set has a bit for each axis of the block, and then for each of the grid.
enum { PRODUCT = 0xff, BLOCK_SIZES = 7 };

typedef struct {
  unsigned sizes, slack;
} launch_bound;

static launch_bound launch_bound_of(range_state *state, const ir_value *value) {
  if (ir_has(value, IR_QUERY) && value->op != IR_CLUSTER_RANK) {
    bool of_grid = value->op == IR_BLOCK_IDX || value->op == IR_GRID_DIM;
    bool is_size = value->op == IR_BLOCK_DIM || value->op == IR_GRID_DIM;
    if (!of_grid && state->kernel->request->facts.block[0]) return (launch_bound){0};
    return (launch_bound){1U << (3 * of_grid + value->axis), is_size ? PRODUCT : 0};
  }
  if (ir_is_constant(value)) return (launch_bound){0};
  const range_info *info = range_info_of(state, value);
  return (launch_bound){info->sizes, info->slack};
}

static launch_bound combine(ir_op op, launch_bound a, launch_bound b) {
  if (!a.sizes || !b.sizes) return (launch_bound){0};
  if (op == IR_MUL && b.slack == PRODUCT && !(a.sizes & b.sizes))
    return (launch_bound){a.sizes | b.sizes, a.slack | b.sizes};
  if (op == IR_ADD && a.slack != PRODUCT && b.slack != PRODUCT && !(b.sizes & ~a.slack))
    return (launch_bound){a.sizes, b.slack};
  return (launch_bound){0};
}

static void bound_by_launch(range_state *state, const ir_value *value) {
  launch_bound a = launch_bound_of(state, value->args[0]);
  launch_bound b = launch_bound_of(state, value->args[1]), bound = combine(value->op, a, b);
  if (!bound.sizes) bound = combine(value->op, b, a);
  range_info *info = range_info_of(state, value);
  if (!bound.sizes || !info->exact) return;
  info->sizes = (uint8_t)bound.sizes;
  info->slack = (uint8_t)bound.slack;
  bool within_block = (bound.sizes & ~BLOCK_SIZES) == 0;
  int64_t most = within_block ? MAX_BLOCK_THREADS : launch_limit(state->kernel);
  info->now = range_meet(info->now, (range){0, most - (bound.slack != PRODUCT)});
}

// q = x // d gives d * q <= x < d * q + d.
static void relate_quotient(range_state *state, const ir_value *value) {
  const ir_value *x = value->args[0], *by = value->args[1];
  bool shifts = ir_has(value, IR_SHIFTS), nonnegative = range_of(state, x).low >= 0;
  if (!ir_is_constant(by)) {
    if (nonnegative && range_of(state, by).low >= 0) range_relate(state, 1, value, 0, 1, x);
    return;
  }
  bool rounds_down = nonnegative || value->op == IR_FLOOR_DIV || value->op == IR_SAR;
  if (!rounds_down || by->integer <= 0 || by->integer >= (shifts ? 30 : COMPILER_SMALL)) return;
  int64_t divisor = shifts ? 1 << by->integer : by->integer;
  range_relate(state, divisor, value, 0, 1, x);
  range_relate(state, 1, x, 1 - divisor, divisor, value);
  // The middle of `low < high` is below `high`. That follows, but by too many steps.
  if (divisor != 2 || x->op != IR_ADD || !range_info_of(state, x)->exact ||
      pass_as_released(state->kernel))
    return;
  for (int i = 0; i < 2; i++)
    if (range_proves(state, x->args[i], 1, x->args[!i]))
      range_relate(state, 1, value, 1, 1, x->args[!i]);
}

static void relate_to_operands(range_state *state, const ir_value *value) {
  for (int i = 0; i < 2; i++) {
    const ir_value *operand = value->args[i];
    if (value->op == IR_MAX)
      range_relate(state, 1, operand, 0, 1, value);
    else if (value->op == IR_MIN || range_of(state, operand).low >= 0)
      range_relate(state, 1, value, 0, 1, operand);
  }
}

// (x // d) * d is within d of x. That makes a remainder of `i - y * w`, where y is i // w.
static void relate_multiple(range_state *state, const ir_value *value) {
  for (int i = 0; i < 2; i++) {
    const ir_value *q = value->args[i], *d = value->args[!i];
    if ((q->op != IR_FLOOR_DIV && q->op != IR_QUOTIENT) || q->args[1] != d || ir_is_constant(d))
      continue;
    range x = range_of(state, q->args[0]);
    range_sum rest, room, divisor;
    if (x.low < 0 || range_of(state, d).low < 0) return;
    range_info *info = range_info_of(state, value);
    info->exact = true;
    info->now = range_meet(info->now, (range){0, x.high});
    if (!range_difference(state, &rest, 1, value, 0, 1, q->args[0])) return;
    range_learn(state, &rest);
    if (range_difference(state, &divisor, 0, NULL, 1, 1, d) &&
        range_combine(&room, 1, &divisor, -1, &rest))
      range_learn(state, &room);
  }
}

// The intervals of its operands do not show that `n - 1 - i` is not negative. Their relations may.
static void find_sign(range_state *state, const ir_value *value) {
  range now = range_of(state, value);
  range_sum sum;
  if (now.low < 0 && now.high > 0 && !ir_is_constant(value->args[1]) &&
      range_info_of(state, value)->exact && range_expand(state, &sum, 1, value) &&
      range_holds(state, &sum)) {
    range_info *info = range_info_of(state, value);
    info->now.low = 0;
  }
}

static void relate(range_state *state, const ir_value *value) {
  if (!pass_as_released(state->kernel)) {
    if (value->op == IR_MUL) relate_multiple(state, value);
    if (value->op == IR_ADD || value->op == IR_SUB) find_sign(state, value);
  }
  switch (value->op) {
  case IR_ADD:
  case IR_MUL: bound_by_launch(state, value); break;
  case IR_FLOOR_DIV:
  case IR_QUOTIENT:
  case IR_SHR:
  case IR_SAR: relate_quotient(state, value); break;
  case IR_FLOOR_MOD:
  case IR_REMAINDER:
    if (range_of(state, value->args[1]).low >= 0)
      range_relate(state, 1, value, 1, 1, value->args[1]);
    if (value->op == IR_REMAINDER && range_of(state, value->args[0]).low >= 0 &&
        !pass_as_released(state->kernel))
      range_relate(state, 1, value, 0, 1, value->args[0]);
    break;
  case IR_MIN:
  case IR_MAX:
  case IR_AND: relate_to_operands(state, value); break;
  default: break;
  }
}

void range_keep_promise(range_state *state, ir_value *value) {
  if (!value->no_wrap) value->promise = 0;
  if (!value->promise) return;
  range_info *info = range_info_of(state, value);
  if (value->promise & IR_SMALL)
    info->now = range_meet(info->now, (range){1 - COMPILER_SMALL, COMPILER_SMALL - 1});
  if (!(value->promise & IR_NATURAL)) return;
  info->now = range_meet(info->now, (range){0, INT64_MAX});
  range_relate(state, 0, NULL, 0, 1, value);
}

void range_define(range_state *state, ir_value *value) {
  if (!range_tracks(value->type)) return;
  bool exact = false;
  range now = evaluate(state, value, &exact);
  int zeros = range_find_zeros(state, value);
  range_info *info = range_info_of(state, value);
  info->zeros = (uint8_t)zeros;
  info->now = range_snap(info, now);
  info->exact = exact;
  info->sizes = 0;
  range_keep_promise(state, value);
  state->origin = value;
  if (value->type == IR_I64) relate(state, value);
  state->origin = NULL;
}
