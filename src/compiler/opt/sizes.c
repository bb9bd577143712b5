// Keeps arithmetic on sizes within 32 bits. Each size is below 2^30, so by intervals alone a
// product of two needs 64 bits, and one of three may wrap. But no launch of a sensible kernel has
// such sizes, and the host can tell:
//
//   i = (b * h + y) * w + x, where y < h        (b * h + h - 1) * w < 2^30 is a premise
//
// The product then carries a `promise`, by which later walks know its range. Premises are taken
// only where some user would gain, since a launch that breaks one costs a compilation.
#include "compiler/opt/measure.h"

// Room must be left for the premises of checks. A greater factor is a hash's, and not a size's.
enum { MAX_PREMISES = 32, MAX_FACTOR = 1 << 16, MAX_COUNT = 31 };

// Two loops of this many turns can add up bytes in 31 bits.
enum { SHORT_SPAN = 2048 };

// Whether the low 32 bits of a value depend on nothing but those of its operands.
static bool keeps_low_bits(const ir_value *value) {
  switch (value->op) {
  case IR_ADD:
  case IR_SUB:
  case IR_MUL:
  case IR_NEG:
  case IR_OR:
  case IR_XOR:
  case IR_PHI:
  case IR_SELECT: return true;
  default: return false;
  }
}

static bool reads_high_bits(const ir_value *user, int index) {
  if (ir_has(user, IR_ACCESS)) return index == 1;
  return !keeps_low_bits(user) && user->op != IR_AND && user->op != IR_NARROW;
}

// A divisor or a mask that is not negative bounds the result.
static bool bounds_result(const ir_value *user, int index) {
  return index == 1 && (ir_has(user, IR_DIVIDES) || user->op == IR_AND);
}

measure_sizer measure_begin_sizes(ir_kernel *kernel) {
  if (!kernel->request->measures) return (measure_sizer){0};
  measure_sizer sizer = {IR_NEW(kernel, uint8_t, kernel->value_count), kernel->value_count};
  ir_walk walk = ir_begin_walk(kernel);
  IR_EACH_VALUE(kernel, user) {
    for (int i = 0; i < user->count; i++) {
      const ir_value *arg = user->args[i];
      if (arg->type != IR_I64) continue;
      if (reads_high_bits(user, i)) ir_walk_add(&walk, arg);
      if (bounds_result(user, i)) sizer.wishes[arg->id] |= IR_NATURAL;
    }
  }
  for (const ir_value *value; (value = ir_walk_next(&walk));) {
    sizer.wishes[value->id] |= IR_SMALL;
    for (int i = 0; i < value->count && keeps_low_bits(value); i++)
      ir_walk_add(&walk, value->args[i]);
  }
  return sizer;
}

static bool has_room(const ir_kernel *kernel) {
  return kernel->request->measures && kernel->premise_count < MAX_PREMISES;
}

static bool propose_within(range_state *state, measure_proposal *proposed, const ir_value *value,
                           range wanted) {
  ir_kernel *kernel = state->kernel;
  range now = range_of(state, value);
  measure_begin_proposal(kernel, proposed);
  if (now.high > wanted.high &&
      !measure_propose(state, proposed, value, 0, ir_integer(kernel, IR_I64, wanted.high)))
    return false;
  if (now.low < wanted.low &&
      !measure_propose(state, proposed, ir_integer(kernel, IR_I64, wanted.low), 0, value))
    return false;
  for (const abi_premise *p = proposed->premises; p < proposed->premises + proposed->count; p++)
    for (int i = 0; i < p->count; i++)
      if (p->terms[i].factor > MAX_FACTOR || p->terms[i].factor < -MAX_FACTOR) return false;
  return true;
}

// A count is often an argument or a loop's counter, which can carry no promise. Later walks find
// its range again from the argument's, so only premises on one measure are of use.
void measure_limit_count(range_state *state, ir_value *value) {
  if (value->op != IR_SHIFT || !has_room(state->kernel)) return;
  ir_value *count = value->args[1], *size = count->op == IR_NEG ? count->args[0] : count;
  const range wanted = {0, MAX_COUNT};
  measure_proposal proposed;
  if (ir_is_constant(size) || range_within(range_of(state, size), wanted) ||
      !propose_within(state, &proposed, size, wanted))
    return;
  for (int i = 0; i < proposed.count; i++)
    if (!range_limits_one(&proposed.premises[i])) return;
  if (!measure_adopt(state->kernel, &proposed)) return;
  range_refine(state, size, wanted);
  if (size != count) range_refine(state, count, (range){-MAX_COUNT, 0});
  range_define(state, value);
}

static void promise(range_state *state, ir_value *value, unsigned what, range wanted) {
  measure_proposal proposed;
  if (!propose_within(state, &proposed, value, wanted) || !measure_adopt(state->kernel, &proposed))
    return;
  value->no_wrap = true;
  value->promise |= what;
  range_keep_promise(state, value);
}

static bool limit_span(range_state *state, ir_value *counter, int64_t most) {
  range_course course;
  if (counter->most_span) return true;
  if (counter->type != IR_I64 || !range_find_course(state, counter, &course)) return false;
  if (!measure_ensure(state, course.high, -most, course.low)) return false;
  counter->most_span = (int)most;
  return true;
}

// A sum of small things is small if its loops are short, as they are over a window of an image.
// What the loop round another adds in a turn is large until the inner one has been limited too.
static void limit_turns(range_state *state, const ir_value *sum) {
  range gain = range_info_of(state, sum)->gain;
  const ir_value *next = ir_resolve(ir_last_operand(sum));
  int64_t most = next->op == IR_PHI ? (int64_t)MAX_FACTOR << 32 : MAX_FACTOR;
  if (!ir_is_header(sum->block) || !range_within(gain, (range){-most, most}) ||
      range_within(range_of(state, sum), range_of_type(IR_I32)))
    return;
  int64_t longest = COMPILER_SMALL / range_max(1, range_max(gain.high, -gain.low));
  IR_EACH_PHI(sum->block, counter)
    if (limit_span(state, counter, SHORT_SPAN) ||
        (longest > SHORT_SPAN && limit_span(state, counter, longest)))
      return;
}

void measure_limit_size(range_state *state, const measure_sizer *sizer, ir_value *value) {
  if (value->id >= sizer->count || !value->block || value->type != IR_I64 ||
      !has_room(state->kernel))
    return;
  if (value->op == IR_PHI && sizer->wishes[value->id]) limit_turns(state, value);
  if (!ir_has(value, IR_WRAPS) || !range_info_of(state, value)->exact) return;
  // The front end's own arithmetic finds an element, and pass_narrow knows how small that is. It
  // needs help only where a sum that pass_offsets regroups might seem to wrap.
  const range roomy = {INT64_MIN / 4, INT64_MAX / 4};
  if (value->no_wrap && !value->promise && range_within(range_of(state, value), roomy)) return;
  unsigned wishes = sizer->wishes[value->id];
  if (wishes & IR_NATURAL && range_of(state, value).low < 0)
    promise(state, value, IR_NATURAL, (range){0, INT64_MAX});
  if (wishes && !range_within(range_of(state, value), range_of_type(IR_I32)))
    promise(state, value, IR_SMALL, (range){1 - COMPILER_SMALL, COMPILER_SMALL - 1});
}
