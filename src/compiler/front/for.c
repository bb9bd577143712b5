// The numeric `for`. An integer loop tests at the top, the shape that range analysis reads best.
// A float loop tests before and after, as Lua does, since the two tests differ on NaN.
#include "compiler/front/flow.h"

enum { COUNTER, LIMIT, STEP, VARIABLE };

static ir_value *zero_like(front *f, const ir_value *value) {
  return value->type == IR_I64 ? front_i64(f, 0) : ir_number(f->kernel, value->type, 0);
}

static ir_value *rises(front *f, ir_value *step) {
  return front_op2(f, IR_LT, IR_BOOL, zero_like(f, step), step);
}

// `a op b` if the step is positive, else `b op a`.
static ir_value *ordered(front *f, ir_op op, ir_value *step, ir_value *a, ir_value *b) {
  return front_select(f, rises(f, step), front_op2(f, op, IR_BOOL, a, b),
                      front_op2(f, op, IR_BOOL, b, a));
}

static void leave_unless(front *f, ir_value *condition, int target) {
  front_jump(f, front_split(f, condition), target);
}

// Lua clips a float limit to the integers, and skips the loop if it lies beyond the wrong end.
static ir_value *clip_limit(front *f, front_value limit, ir_value *step, ir_value **runs) {
  ir_value *up = rises(f, step), *x = limit.ir;
  ir_value *above_lowest = front_op2(f, IR_LE, IR_BOOL, ir_number(f->kernel, x->type, -0x1p63), x);
  ir_value *past_highest = front_op2(f, IR_LE, IR_BOOL, ir_number(f->kernel, x->type, 0x1p63), x);
  *runs = front_select(f, up, above_lowest, front_not(f, past_highest));
  limit.weak = false;
  ir_value *whole = front_select(f, up, front_math(f, IR_MATH_floor, &limit, 1).ir,
                                 front_math(f, IR_MATH_ceil, &limit, 1).ir);
  return front_select(f, above_lowest, front_truncate(f, whole, BASE_I64), front_i64(f, INT64_MIN));
}

static void prepare(front *f, const bytecode_instruction *in, front_value *parts) {
  static const char *const names[] = {"initial value", "limit", "step"};
  bool unroll = parts[COUNTER].unroll;
  for (int i = COUNTER; i <= STEP; i++) {
    parts[i] = front_present(f, parts[i], "loop over");
    parts[i].unroll = false;
    if (!front_is_number(parts[i]))
      front_refuse(f, "'for' %s must be a number, not %s", names[i], front_describe(f, parts[i]));
    if (unroll && !front_is_constant(parts[i]))
      front_refuse(f,
                   "mw.unroll needs a loop whose %s is a constant; capture it, or drop "
                   "mw.unroll",
                   names[i]);
  }
  ir_value *runs = front_bool(f, true);
  if (parts[COUNTER].ir->type != IR_I64 || parts[STEP].ir->type != IR_I64) {
    front_precision precision = front_common_precision(f, parts, 3, FRONT_WEAK);
    for (int i = COUNTER; i <= STEP; i++)
      parts[i] = front_number(front_convert(f, parts[i], precision), precision);
    runs = front_not(f, ordered(f, IR_LT, parts[STEP].ir, parts[LIMIT].ir, parts[COUNTER].ir));
  } else if (parts[LIMIT].ir->type != IR_I64) {
    parts[LIMIT] = front_scalar(clip_limit(f, parts[LIMIT], parts[STEP].ir, &runs));
  }
  ir_value *step = parts[STEP].ir;
  front_check(f, front_op2(f, IR_NE, IR_BOOL, step, zero_like(f, step)), "'for' step is zero", NULL,
              NULL);
  parts[STEP].unroll = unroll;
  for (int i = COUNTER; i <= STEP; i++) front_set_register(f, in->a + i, parts[i]);
  leave_unless(f, runs, in->target);
}

// Whether an unrolled loop has passed all that its limit can be.
static bool is_past_any_limit(const front_value *parts) {
  const ir_value *counter = parts[COUNTER].ir, *step = parts[STEP].ir;
  int64_t least = 0, most = 0;
  if (!ir_is_constant(counter) || !ir_is_constant(step) ||
      !front_find_bounds(parts[LIMIT].ir, &least, &most))
    return false;
  return step->integer > 0 ? counter->integer > most : counter->integer < least;
}

static void test(front *f, const bytecode_instruction *in, const front_value *parts) {
  ir_value *counter = parts[COUNTER].ir;
  if (!ir_has(counter, IR_LEAF))
    counter->name = bytecode_local_name(f->frame->code, in->a + VARIABLE, f->frame->at + 1);
  if (is_past_any_limit(parts))
    front_jump(f, f->state, in->target);
  else if (counter->type == IR_I64)
    leave_unless(f, ordered(f, IR_LE, parts[STEP].ir, counter, parts[LIMIT].ir), in->target);
  front_set_register(f, in->a + VARIABLE, parts[COUNTER]);
}

static void advance(front *f, const bytecode_instruction *in, const front_value *parts) {
  ir_value *counter = parts[COUNTER].ir, *step = parts[STEP].ir;
  int after = f->frame->at + 1;
  if (counter->type == IR_I64) {
    // The counter has not passed the limit, so it cannot overflow unless the limit would.
    ir_value *risk = front_op2(f, IR_ADD_OVERFLOWS, IR_BOOL, parts[LIMIT].ir, step);
    if (!ir_is_constant(risk) || risk->integer)
      leave_unless(f, front_not(f, front_op2(f, IR_ADD_OVERFLOWS, IR_BOOL, counter, step)), after);
    if (!f->state) return;
  }
  front_value next = front_arithmetic(f, LUA_OPADD, parts[COUNTER], parts[STEP]);
  if (counter->type != IR_I64)
    leave_unless(f,
                 front_select(f, rises(f, step), front_compare(f, LUA_OPLE, next, parts[LIMIT]),
                              front_compare(f, LUA_OPLE, parts[LIMIT], next)),
                 after);
  front_set_register(f, in->a + COUNTER, next);
  front_jump(f, f->state, in->target);
}

static bool is_integer(front_value value) {
  return front_is_number(value) && value.ir->type == IR_I64;
}

// A loop may be unrolled if it has few turns. Its limit may be one of several constants.
front_unrolling front_counter_unrolling(front_value first, front_value limit, front_value step) {
  if (!is_integer(first) || !is_integer(limit) || !is_integer(step) || !front_is_constant(first) ||
      !front_is_constant(step) || !step.ir->integer)
    return FRONT_UNROLL_NEVER;
  int64_t least = limit.ir->integer, most = least, gain = step.ir->integer;
  if (!front_is_constant(limit) && !front_find_bounds(limit.ir, &least, &most))
    return FRONT_UNROLL_NEVER;
  double span = (double)(gain > 0 ? most : least) - (double)first.ir->integer;
  if (span / (double)gain >= FRONT_MAX_FIELDS) return FRONT_UNROLL_NEVER;
  return front_is_constant(limit) ? FRONT_UNROLL_IF_BETTER : FRONT_UNROLL_IF_NEEDED;
}

front_loop front_numeric_loop(front *f, const bytecode_instruction *head) {
  const front_slot *parts = &f->state->slots[f->frame->base + head->a];
  if (parts[STEP].value.unroll) return (front_loop){FRONT_UNROLL_ALWAYS, true};
  return (front_loop){
      front_counter_unrolling(parts[COUNTER].value, parts[LIMIT].value, parts[STEP].value), true};
}

void front_step_for(front *f, const bytecode_instruction *in) {
  front_value parts[3];
  for (int i = COUNTER; i <= STEP; i++) {
    parts[i] = front_register(f, in->a + i);
    if (in->op != BYTECODE_FOR_PREPARE && !front_is_number(parts[i]))
      front_give_up(f, "the kernel is not well-formed Lua 5.4 bytecode");
  }
  if (in->op == BYTECODE_FOR_PREPARE)
    prepare(f, in, parts);
  else if (in->op == BYTECODE_FOR_TEST)
    test(f, in, parts);
  else
    advance(f, in, parts);
}
