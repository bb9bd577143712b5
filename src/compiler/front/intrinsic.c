// Lowers calls of intrinsics, as their rows in intrinsics.def say.
#include "compiler/front/argument.h"
#include "compiler/front/compound.h"
#include "compiler/front/method.h"
#include "compiler/front/partwise.h"
#include "compiler/front/tiles.h"

enum { WARP_SIZE = 32, LOG2_WARP_SIZE = 5 };

typedef struct {
  front *f;
  const compiler_intrinsic *row;
  const char *name; // "mw.sqrt"
  front_list args;
} call;

static front_value number(const call *c, int index) {
  return front_number_arg(c->f, c->args, index, c->name);
}

static ir_value *integer(const call *c, int index) {
  return front_integer_arg(c->f, c->args, index, c->name);
}

static ir_value *optional_integer(const call *c, int index, int64_t otherwise) {
  front_value given = front_item(c->args, index);
  if (given.kind == FRONT_NIL) return front_i64(c->f, otherwise);
  if (given.kind != FRONT_MAYBE || given.maybe->otherwise != FRONT_OR_NIL) return integer(c, index);
  // Splitting the path instead would part the lanes of a warp.
  call present = {c->f, c->row, c->name, front_list_of(c->f, c->args.count, c->args.values)};
  present.args.values[index] = given.maybe->value;
  return front_select(c->f, given.maybe->present, integer(&present, index),
                      front_i64(c->f, otherwise));
}

static ir_value *lane_mask(const call *c, int index) {
  return optional_integer(c, index, UINT32_MAX);
}

// Adds the row's own operation.
static ir_value *effect(const call *c, ir_type type, int count, ir_value *const *args) {
  ir_value *value = ir_new(c->f->kernel, c->row->op, type, count, args);
  value->intrinsic = c->row;
  return front_add(c->f, value);
}

static ir_value *query(front *f, ir_op op, int axis) {
  return ir_query(f->kernel, op, IR_I64, axis);
}

static ir_value *multiply_add(front *f, ir_value *a, ir_value *b, ir_value *c) {
  return front_op2(f, IR_ADD, IR_I64, front_op2(f, IR_MUL, IR_I64, a, b), c);
}

static ir_value *flat_index(front *f, ir_op index, ir_op size) {
  ir_value *flat = query(f, index, 2);
  for (int axis = 1; axis >= 0; axis--)
    flat = multiply_add(f, flat, query(f, size, axis), query(f, index, axis));
  return flat;
}

static ir_value *global_index(front *f, int axis) {
  return multiply_add(f, query(f, IR_BLOCK_IDX, axis), query(f, IR_BLOCK_DIM, axis),
                      query(f, IR_THREAD_IDX, axis));
}

static ir_value *thread_number(front *f) { return flat_index(f, IR_THREAD_IDX, IR_BLOCK_DIM); }

static ir_value *global_id(front *f) {
  ir_value *thread = thread_number(f), *threads = query(f, IR_BLOCK_DIM, 0);
  for (int axis = 1; axis < 3; axis++)
    threads = front_op2(f, IR_MUL, IR_I64, threads, query(f, IR_BLOCK_DIM, axis));
  return multiply_add(f, flat_index(f, IR_BLOCK_IDX, IR_GRID_DIM), threads, thread);
}

static ir_value *warp_id(front *f) {
  ir_value *thread = thread_number(f);
  return front_op2(f, IR_SHR, IR_I64, thread, front_i64(f, LOG2_WARP_SIZE));
}

static ir_value *lane_id(front *f) {
  ir_value *thread = thread_number(f);
  return front_op2(f, IR_AND, IR_I64, thread, front_i64(f, WARP_SIZE - 1));
}

static ir_value *is_leader(front *f, compiler_scope scope) {
  ir_value *place = scope == SCOPE_WARP ? lane_id(f) : thread_number(f);
  return front_op2(f, IR_EQ, IR_BOOL, place, front_i64(f, 0));
}

// The one argument that it may have is a barrier's mask of lanes, or a number that a fence needs.
static front_list synchronise(const call *c) {
  bool needs_number = c->row->least_args > 0;
  ir_value *operand = needs_number ? integer(c, 0) : lane_mask(c, 0);
  front_after_sync(c->f, effect(c, IR_VOID, c->row->most_args, &operand));
  return (front_list){0};
}

static void check_compound_atomic(const call *c, const front_array *array) {
  const base_compound *type = array->compound;
  compiler_action action = c->row->action;
  bool by_parts =
      action == ACTION_ADD || action == ACTION_SUB || action == ACTION_MIN || action == ACTION_MAX;
  if (!type->class_name || !by_parts)
    front_refuse(c->f,
                 "%s cannot take elements of %s whole; give it one field, as in %s:field(\"%s\")",
                 c->name, type->name, front_name_of(array), type->fields[0].name);
}

static void check_plain_atomic(const call *c, const base_dtype_info *type) {
  compiler_action action = c->row->action;
  bool bitwise = action == ACTION_AND || action == ACTION_OR || action == ACTION_XOR;
  if (type->encoding == BASE_COMPLEX)
    front_refuse(c->f,
                 "%s cannot take elements of %s whole; give it the array's :field(\"re\") and "
                 ":field(\"im\")",
                 c->name, type->name);
  bool adds = action == ACTION_ADD || action == ACTION_SUB;
  bool adds_halves = adds && type->is_float && type->size == 2;
  if ((type->size < 4 && !adds_halves) || (bitwise && type->is_float))
    front_refuse(c->f, "%s needs elements of a 32- or 64-bit %stype, not %s%s", c->name,
                 bitwise ? "integer " : "", type->name, adds ? "; it also takes f16 and bf16" : "");
}

// Updates each number of a vector, a quaternion or a matrix, and gives the value of their old ones.
// `*operands` moves past those that it takes.
static front_value update_parts(const call *c, const front_home *place,
                                const front_value **operands) {
  const base_compound *type = place->type.compound;
  if (!type) {
    const front_array *part = front_home_view(c->f, place);
    ir_value *args[] = {part->parts[FRONT_BASE], part->parts[FRONT_OFFSET], (*operands)++->ir};
    front_value old = front_scalar(effect(c, ir_loaded_type(part->dtype), 3, args));
    front_after_store(c->f, part, args[1], NULL);
    return old;
  }
  front_list fields = front_new_list(c->f, type->field_count);
  for (int i = 0; i < fields.count; i++) {
    front_home field = front_home_field(place, i);
    fields.values[i] = update_parts(c, &field, operands);
  }
  return front_make_compound(c->f, type, fields.values);
}

static front_list atomic(const call *c) {
  front *f = c->f;
  const front_array *array = front_array_arg(f, c->args, 0, c->name);
  ir_value *args[4] = {array->parts[FRONT_BASE]};
  compiler_action action = c->row->action;
  if (array->compound)
    check_compound_atomic(c, array);
  else
    check_plain_atomic(c, &base_dtypes[array->dtype]);
  if (args[0]->space == IR_LOCAL)
    front_refuse(f,
                 "%s needs a buffer or a shared array; only its own thread sees an mw.array, so "
                 "assign to it",
                 c->name);
  int count = c->row->most_args;
  args[1] = front_element_index(f, array, number(c, 1));
  f->atomics += action != ACTION_STORE;
  if (array->compound) {
    front_home place = front_home_at(f, array, args[1]);
    const front_value *operands = front_storable_parts(f, &place, front_item(c->args, 2)).values;
    return front_one(f, update_parts(c, &place, &operands));
  }
  for (int i = 2; i < count; i++) front_storable(f, array, number(c, i), &args[i]);
  ir_type type = action == ACTION_STORE ? IR_VOID : ir_loaded_type(args[0]->dtype);
  ir_value *old = effect(c, type, count, args);
  if (action != ACTION_LOAD) front_after_store(f, array, args[1], NULL);
  return type == IR_VOID ? (front_list){0} : front_one(f, front_scalar(old));
}

// `whose` is "shuffle" or the like.
static void check_width(front *f, ir_value *width, const char *whose) {
  ir_value *less = front_op2(f, IR_SUB, IR_I64, width, front_i64(f, 1));
  ir_value *one_bit =
      front_op2(f, IR_EQ, IR_BOOL, front_op2(f, IR_AND, IR_I64, width, less), front_i64(f, 0));
  ir_value *valid = front_op2(f, IR_AND, IR_BOOL, one_bit,
                              front_op2(f, IR_BELOW, IR_BOOL, less, front_i64(f, WARP_SIZE)));
  const char *rule = ir_format(f->kernel, "a %s's width must be 1, 2, 4, 8, 16 or 32", whose);
  if (ir_is_constant(valid) && !valid->integer)
    front_refuse(f, "%s, not %lld", rule, (long long)width->integer);
  front_check(f, valid, ir_format(f->kernel, "%s, not %%i", rule), width, NULL);
}

static front_list shuffle(const call *c) {
  front_value value = front_item(c->args, 0);
  if (!front_is_boolean(value)) value = number(c, 0);
  ir_value *args[] = {value.ir, integer(c, 1), optional_integer(c, 2, WARP_SIZE), lane_mask(c, 3)};
  check_width(c->f, args[2], "shuffle");
  value.ir = effect(c, value.ir->type, 4, args);
  return front_one(c->f, value);
}

static ir_value *vote(const call *c) {
  if (c->row->vote == VOTE_ACTIVE) return effect(c, IR_I64, 0, NULL);
  front_value predicate = front_item(c->args, 0);
  if (front_is_number(predicate))
    front_refuse(c->f, "%s needs a boolean, since every number is true in Lua; write 'x ~= 0'",
                 c->name);
  if (c->args.count == 0) front_refuse(c->f, "bad argument #1 to '%s' (boolean expected)", c->name);
  ir_value *args[] = {front_truth(c->f, predicate), lane_mask(c, 1)};
  return effect(c, c->row->vote == VOTE_BALLOT ? IR_I64 : IR_BOOL, 2, args);
}

static bool is_whole_warp(const ir_value *width, const ir_value *mask) {
  return ir_is_constant(width) && width->integer == WARP_SIZE && ir_is_constant(mask) &&
         (uint32_t)mask->integer == UINT32_MAX;
}

static front_list results_of_scan(front *f, ir_value *scan, front_precision precision) {
  scan->name = "scan";
  front_list results = front_new_list(f, SCAN_RESULT_COUNT);
  for (int i = 0; i < results.count; i++) {
    ir_value *result = ir_new(f->kernel, IR_SCANNED, scan->type, 1, &scan);
    result->element = i;
    results.values[i] = front_number(front_add(f, result), precision);
  }
  return results;
}

// A reduction or a scan. A block's takes no width or mask, and so has the defaults.
static front_list reduce(const call *c) {
  front *f = c->f;
  bool scans = c->row->lowering == LOWER_SCAN;
  front_value value = number(c, 0);
  front_precision precision = front_precision_of(value);
  if (precision == FRONT_WEAK && f->kernel->request->float32) precision = FRONT_F32;
  ir_value *args[] = {front_convert(f, value, precision), optional_integer(c, 1, WARP_SIZE),
                      lane_mask(c, 2)};
  check_width(f, args[1], scans ? "scan" : "reduction");
  ir_value *all = effect(c, args[0]->type, is_whole_warp(args[1], args[2]) ? 1 : 3, args);
  front_list results =
      scans ? results_of_scan(f, all, precision) : front_one(f, front_number(all, precision));
  front_after_sync(f, all);
  return results;
}

// Makes the call, or one for each part of its first argument. Complex values have no order.
static front_list for_each_part(const call *c, front_list (*operate)(const call *c)) {
  front *f = c->f;
  front_layout layout;
  front_list parts = front_take_apart(f, front_item(c->args, 0), c->name, &layout);
  if (!f->state) return (front_list){0};
  bool orders = c->row->action == ACTION_MIN || c->row->action == ACTION_MAX;
  if (!parts.count || (layout.is_complex && orders)) return operate(c);
  call of_part = {f, c->row, c->name, front_list_of(f, c->args.count, c->args.values)};
  front_list *by_part = IR_NEW(f->kernel, front_list, parts.count);
  for (int i = 0; i < parts.count; i++) {
    of_part.args.values[0] = parts.values[i];
    by_part[i] = operate(&of_part);
  }
  front_list results = front_new_list(f, by_part[0].count);
  for (int n = 0; n < results.count; n++) {
    for (int i = 0; i < parts.count; i++) parts.values[i] = by_part[i].values[n];
    results.values[n] = front_put_together(f, &layout, parts.values);
  }
  return results;
}

static front_value make_complex(const call *c) {
  front *f = c->f;
  front_value re = number(c, 0), im = front_item(c->args, 1);
  if (im.kind == FRONT_NIL) return front_complex(f, re, front_weak(f, 0));
  if (im.kind != FRONT_MAYBE || im.maybe->otherwise != FRONT_OR_NIL)
    return front_complex(f, re, number(c, 1));
  front_value pair[] = {re, im.maybe->value};
  front_value given = front_number_arg(f, front_list_of(f, 2, pair), 1, c->name);
  ir_value *zero = front_convert(f, front_scalar(front_i64(f, 0)), front_precision_of(given));
  given.ir = front_select(f, im.maybe->present, given.ir, zero);
  return front_complex(f, re, given);
}

static front_value extreme(const call *c) {
  front_value pair[] = {number(c, 0), number(c, 1)};
  front_precision precision = front_common_precision(c->f, pair, 2, FRONT_INTEGER);
  ir_value *a = front_convert(c->f, pair[0], precision),
           *b = front_convert(c->f, pair[1], precision);
  return front_number(front_op2(c->f, c->row->op, a->type, a, b), precision);
}

// The argument, as an integer as wide as the row's `dtype`.
static ir_value *bits_arg(const call *c) {
  ir_value *bits = integer(c, 0);
  return base_dtypes[c->row->dtype].size == 8 ? bits : front_op1(c->f, IR_CONVERT, IR_U32, bits);
}

static bool is_half(base_dtype dtype) { return base_dtypes[dtype].size == 2; }

static ir_value *convert_half(const call *c, ir_op op, ir_type type, ir_value *operand) {
  ir_value *value = ir_new(c->f->kernel, op, type, 1, &operand);
  value->dtype = c->row->dtype;
  return front_add(c->f, value);
}

// A double is rounded straight to the half. The last cast tells the passes the result's range.
static ir_value *half_to_bits(const call *c) {
  front *f = c->f;
  ir_value *x = number(c, 0).ir;
  if (x->type == IR_I64) x = front_integer_for_half(f, x, c->row->dtype);
  ir_value *bits = front_op1(f, IR_CONVERT, IR_I64, convert_half(c, IR_HALF_BITS, IR_U32, x));
  return front_cast(f, BASE_U16, front_scalar(bits)).ir;
}

static ir_value *to_bits(const call *c) {
  front *f = c->f;
  if (is_half(c->row->dtype)) return half_to_bits(c);
  if (c->row->dtype == BASE_F64)
    return front_op1(f, IR_BITCAST, IR_I64, front_convert(f, number(c, 0), FRONT_F64));
  ir_value *bits = front_op1(f, IR_BITCAST, IR_U32, front_convert(f, number(c, 0), FRONT_F32));
  return front_op1(f, IR_CONVERT, IR_I64, bits);
}

static ir_value *from_bits(const call *c) {
  if (is_half(c->row->dtype)) return convert_half(c, IR_HALF_VALUE, IR_F32, bits_arg(c));
  c->f->asks_f64 |= c->row->dtype == BASE_F64;
  return front_op1(c->f, IR_BITCAST, ir_loaded_type(c->row->dtype), bits_arg(c));
}

static front_value ask_to_unroll(const call *c) {
  front_value first = number(c, 0);
  first.unroll = true;
  return first;
}

static front_list one_scalar(front *f, ir_value *value) {
  return front_one(f, front_scalar(value));
}

static front_list lower(const call *c) {
  front *f = c->f;
  const compiler_intrinsic *row = c->row;
  switch (row->lowering) {
  case LOWER_MATH: return front_math_plain(f, row->math, c->name, c->args);
  case LOWER_ABS: return front_math_abs(f, FRONT_INTEGER, c->name, c->args);
  case LOWER_FLOAT_ABS: return front_math_abs(f, FRONT_WEAK, c->name, c->args);
  case LOWER_EXTREME: return front_one(f, extreme(c));
  case LOWER_TO_BITS: return one_scalar(f, to_bits(c));
  case LOWER_FROM_BITS: return one_scalar(f, from_bits(c));
  case LOWER_COUNT_BITS: return one_scalar(f, front_op1(f, row->op, IR_I64, bits_arg(c)));
  case LOWER_CAST: return front_one(f, front_cast_element(f, row->dtype, c->name, c->args));
  case LOWER_COMPLEX: return front_one(f, make_complex(c));
  case LOWER_UNROLL: return front_one(f, ask_to_unroll(c));
  case LOWER_QUERY: return one_scalar(f, query(f, row->op, row->axis));
  case LOWER_GLOBAL_INDEX: return one_scalar(f, global_index(f, row->axis));
  case LOWER_GLOBAL_ID: return one_scalar(f, global_id(f));
  case LOWER_INDEX: return front_index(f);
  case LOWER_WARP_ID: return one_scalar(f, warp_id(f));
  case LOWER_LANE_ID: return one_scalar(f, lane_id(f));
  case LOWER_WARP_SIZE: return one_scalar(f, front_i64(f, WARP_SIZE));
  case LOWER_LEADER: return one_scalar(f, is_leader(f, row->scope));
  case LOWER_CONTEXT: return front_one(f, front_of(FRONT_CONTEXT, 0));
  case LOWER_ARRAY: return front_array_new(f, row->space, c->name, c->args);
  case LOWER_DYNAMIC_SHARED: return front_array_dynamic(f, 0, c->name, c->args);
  case LOWER_VECTOR: return front_array_vector(f, row->op, c->name, c->args);
  case LOWER_SYNC: return synchronise(c);
  case LOWER_ATOMIC: return atomic(c);
  case LOWER_SHUFFLE: return for_each_part(c, shuffle);
  case LOWER_VOTE: return one_scalar(f, vote(c));
  case LOWER_REDUCE:
  case LOWER_SCAN: return for_each_part(c, reduce);
  }
  __builtin_unreachable();
}

static bool tells_of_threads(const compiler_intrinsic *row) {
  if (row->lowering == LOWER_QUERY) return row->op == IR_THREAD_IDX || row->op == IR_BLOCK_DIM;
  if (row->lowering == LOWER_ARRAY) return row->space == IR_SHARED;
  return row->lowering > LOWER_UNROLL && row->lowering != LOWER_VECTOR;
}

static bool is_collective(const compiler_intrinsic *row) {
  if (row->lowering == LOWER_SYNC) return row->op == IR_BARRIER;
  return row->lowering > LOWER_ATOMIC;
}

// A missing argument is refused where it is read, by a message that says what was expected.
front_list front_call_intrinsic(front *f, const compiler_intrinsic *intrinsic, front_list args) {
  if (front_item(args, 0).kind == FRONT_CONTEXT) args = front_tail(f, args, 1);
  call c = {f, intrinsic, ir_format(f->kernel, "mw.%s", intrinsic->name), args};
  if (args.count > intrinsic->most_args)
    front_refuse(f, "too many arguments: the call is %s(%s)", c.name, intrinsic->manual.params);
  f->flags |= intrinsic->needs;
  f->sees_threads |= tells_of_threads(intrinsic) && !front_in_tiles(f);
  if (is_collective(intrinsic)) front_refuse_in_tile_function(f, c.name);
  front_value result;
  if (compiler_takes_objects(intrinsic) && args.count >= intrinsic->least_args &&
      front_call_stand_in(f, intrinsic, &c.args, &result))
    return f->state ? front_one(f, result) : (front_list){0};
  return lower(&c);
}
