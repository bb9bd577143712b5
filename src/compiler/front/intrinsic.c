// Calls of intrinsics, and of CUDA C++ device functions.
#include "compiler/front/front.h"

#include <string.h>

typedef struct {
  front *f;
  compiler_intrinsic which;
  const char *name;
  front_list args;
} call;

static front_value number(const call *c, int index) {
  return front_number_arg(c->f, c->args, index, c->name);
}

static ir_value *integer(const call *c, int index) {
  return front_integer_arg(c->f, c->args, index, c->name);
}

static ir_value *optional_integer(const call *c, int index, int64_t otherwise) {
  return front_item(c->args, index).kind == FRONT_NIL ? front_i64(c->f, otherwise)
                                                      : integer(c, index);
}

static ir_value *lane_mask(const call *c, int index) {
  return optional_integer(c, index, UINT32_MAX);
}

static ir_value *effect(const call *c, ir_op op, ir_type type, int count, ir_value *const *args) {
  ir_value *value = ir_new(c->f->kernel, op, type, count, args);
  value->variant = (int)c->which;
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

static ir_value *place_of_thread(front *f, compiler_intrinsic which) {
  if (which <= INTRINSIC_grid_dim_z) {
    int row = (int)(which - INTRINSIC_thread_idx_x);
    return query(f, (ir_op)(IR_THREAD_IDX + row / 3), row % 3);
  }
  if (which <= INTRINSIC_global_z) {
    int axis = (int)(which - INTRINSIC_global_x);
    return multiply_add(f, query(f, IR_BLOCK_IDX, axis), query(f, IR_BLOCK_DIM, axis),
                        query(f, IR_THREAD_IDX, axis));
  }
  if (which == INTRINSIC_warp_size) return front_i64(f, 32);
  ir_value *thread = flat_index(f, IR_THREAD_IDX, IR_BLOCK_DIM);
  if (which == INTRINSIC_global_id) {
    ir_value *threads = query(f, IR_BLOCK_DIM, 0);
    for (int axis = 1; axis < 3; axis++)
      threads = front_op2(f, IR_MUL, IR_I64, threads, query(f, IR_BLOCK_DIM, axis));
    return multiply_add(f, flat_index(f, IR_BLOCK_IDX, IR_GRID_DIM), threads, thread);
  }
  if (which == INTRINSIC_warp_id) return front_op2(f, IR_SHR, IR_I64, thread, front_i64(f, 5));
  if (which != INTRINSIC_is_block_leader)
    thread = front_op2(f, IR_AND, IR_I64, thread, front_i64(f, 31));
  return which == INTRINSIC_lane_id ? thread
                                    : front_op2(f, IR_EQ, IR_BOOL, thread, front_i64(f, 0));
}

static void barrier(const call *c) {
  bool waits = c->which == INTRINSIC_sync_threads || c->which == INTRINSIC_sync_warp ||
               c->which == INTRINSIC_sync_grid || c->which == INTRINSIC_sync_cluster;
  if (c->which == INTRINSIC_sync_grid) c->f->flags |= ABI_USES_GRID;
  if (c->which == INTRINSIC_sync_cluster) c->f->flags |= ABI_USES_CLUSTER;
  if (c->which == INTRINSIC_dependency_wait) c->f->flags |= ABI_USES_PRIMARY;
  ir_value *operand = c->which == INTRINSIC_nanosleep ? integer(c, 0) : lane_mask(c, 0);
  bool has_operand = c->which == INTRINSIC_sync_warp || c->which == INTRINSIC_nanosleep;
  effect(c, waits ? IR_BARRIER : IR_FENCE, IR_VOID, has_operand, &operand);
}

static front_list atomic(const call *c) {
  front *f = c->f;
  const front_array *array = front_array_arg(f, c->args, 0, c->name);
  ir_value *args[4] = {array->parts[FRONT_BASE]};
  const base_dtype_info *type = &base_dtypes[args[0]->dtype];
  bool bitwise = c->which >= INTRINSIC_atomic_and && c->which <= INTRINSIC_atomic_xor;
  if (type->size < 4 || (bitwise && type->is_float))
    front_refuse(f, "%s needs elements of a 32- or 64-bit %stype, not %s", c->name,
                 bitwise ? "integer " : "", type->name);
  if (args[0]->space == IR_LOCAL)
    front_refuse(f,
                 "%s needs a buffer or a shared array; only its own thread sees an mw.array, so "
                 "assign to it",
                 c->name);
  bool loads = c->which == INTRINSIC_atomic_load || c->which == INTRINSIC_atomic_load_relaxed;
  int count = loads ? 2 : c->which == INTRINSIC_atomic_cas ? 4 : 3;
  args[1] = front_element_index(f, array, number(c, 1));
  for (int i = 2; i < count; i++) args[i] = front_storable(f, array, number(c, i));
  bool stores = c->which == INTRINSIC_atomic_store;
  f->atomics += !stores;
  ir_value *old =
      effect(c, IR_ATOMIC, stores ? IR_VOID : ir_loaded_type(args[0]->dtype), count, args);
  return stores ? (front_list){0} : front_one(f, front_scalar(old));
}

static front_value shuffle(const call *c) {
  front *f = c->f;
  front_value value = front_item(c->args, 0);
  if (!front_is_boolean(value)) value = number(c, 0);
  ir_value *args[] = {value.ir, integer(c, 1), optional_integer(c, 2, 32), lane_mask(c, 3)};
  ir_value *less = front_op2(f, IR_SUB, IR_I64, args[2], front_i64(f, 1));
  ir_value *one_bit =
      front_op2(f, IR_EQ, IR_BOOL, front_op2(f, IR_AND, IR_I64, args[2], less), front_i64(f, 0));
  ir_value *valid = front_op2(f, IR_AND, IR_BOOL, one_bit,
                              front_op2(f, IR_BELOW, IR_BOOL, less, front_i64(f, 32)));
  if (ir_is_constant(valid) && !valid->integer)
    front_refuse(f, "a shuffle's width must be 1, 2, 4, 8, 16 or 32, not %lld",
                 (long long)args[2]->integer);
  front_check(f, valid, "a shuffle's width must be 1, 2, 4, 8, 16 or 32, not %i", args[2], NULL);
  value.ir = effect(c, IR_SHUFFLE, value.ir->type, 4, args);
  return value;
}

static ir_value *vote(const call *c) {
  if (c->which == INTRINSIC_warp_active_mask) return effect(c, IR_VOTE, IR_I64, 0, NULL);
  front_value predicate = front_item(c->args, 0);
  if (front_is_number(predicate))
    front_refuse(c->f, "%s needs a boolean, since every number is true in Lua; write 'x ~= 0'",
                 c->name);
  if (c->args.count == 0) front_refuse(c->f, "bad argument #1 to '%s' (boolean expected)", c->name);
  ir_value *args[] = {front_truth(c->f, predicate), lane_mask(c, 1)};
  return effect(c, IR_VOTE, c->which == INTRINSIC_warp_ballot ? IR_I64 : IR_BOOL, 2, args);
}

static front_value reduce(const call *c) {
  front_value value = number(c, 0);
  front_rank rank = front_rank_of(value);
  if (rank == FRONT_WEAK && c->f->kernel->request->float32) rank = FRONT_F32;
  ir_value *operand = front_convert(c->f, value, rank);
  return front_ranked(effect(c, IR_REDUCE, operand->type, 1, &operand), rank);
}

static front_value cast(front *f, base_dtype dtype, front_value value) {
  if (dtype == BASE_F32 || dtype == BASE_F64) {
    f->asks_f64 |= dtype == BASE_F64;
    return front_scalar(front_convert(f, value, dtype == BASE_F32 ? FRONT_F32 : FRONT_F64));
  }
  bool from_integer = value.ir->type == IR_I64, to_float = base_dtypes[dtype].is_float;
  if (!from_integer && !to_float) return front_scalar(front_truncate(f, value.ir, dtype));
  if (base_dtypes[dtype].size == 8) return value;
  if (from_integer && to_float) value.ir = front_convert(f, value, FRONT_F32);
  ir_value *narrow = ir_new(f->kernel, IR_NARROW, to_float ? IR_F32 : IR_I64, 1, &value.ir);
  narrow->dtype = dtype;
  return front_scalar(front_add(f, narrow));
}

static front_value extreme(const call *c) {
  front_value pair[] = {number(c, 0), number(c, 1)};
  front_rank rank = front_common_rank(c->f, pair, 2, FRONT_INTEGER);
  ir_value *a = front_convert(c->f, pair[0], rank), *b = front_convert(c->f, pair[1], rank);
  return front_ranked(front_op2(c->f, c->which == INTRINSIC_min ? IR_MIN : IR_MAX, a->type, a, b),
                      rank);
}

static ir_value *low_bits(const call *c) {
  return front_op1(c->f, IR_CONVERT, IR_U32, integer(c, 0));
}

static ir_value *bit_function(const call *c) {
  front *f = c->f;
  switch (c->which) {
  case INTRINSIC_float_bits: {
    ir_value *bits = front_op1(f, IR_BITCAST, IR_U32, front_convert(f, number(c, 0), FRONT_F32));
    return front_op1(f, IR_CONVERT, IR_I64, bits);
  }
  case INTRINSIC_bits_float: return front_op1(f, IR_BITCAST, IR_F32, low_bits(c));
  case INTRINSIC_float_bits64:
    return front_op1(f, IR_BITCAST, IR_I64, front_convert(f, number(c, 0), FRONT_F64));
  case INTRINSIC_bits_float64:
    f->asks_f64 = true;
    return front_op1(f, IR_BITCAST, IR_F64, integer(c, 0));
  case INTRINSIC_popcount: return front_op1(f, IR_POPCOUNT, IR_I64, low_bits(c));
  case INTRINSIC_clz: return front_op1(f, IR_CLZ, IR_I64, low_bits(c));
  case INTRINSIC_popcount64: return front_op1(f, IR_POPCOUNT, IR_I64, integer(c, 0));
  default: return front_op1(f, IR_CLZ, IR_I64, integer(c, 0));
  }
}

static front_list maths(const call *c) {
  front *f = c->f;
  const char *name = compiler_intrinsics[c->which].name;
  if (c->which == INTRINSIC_min || c->which == INTRINSIC_max) return front_one(f, extreme(c));
  if (c->which == INTRINSIC_abs || c->which == INTRINSIC_fabs)
    return front_math_abs(f, c->which == INTRINSIC_abs ? FRONT_INTEGER : FRONT_WEAK, c->name,
                          c->args);
  if (c->which >= INTRINSIC_float_bits) return front_one(f, front_scalar(bit_function(c)));
  int function = 0;
  while (strcmp(ir_math_names[function], name) != 0) function++;
  return front_math_plain(f, function, c->name, c->args);
}

static void check_count(const call *c) {
  const char *params = compiler_intrinsics[c->which].params;
  int most = params[0] != '\0';
  for (const char *at = params; *at; at++) most += *at == ',';
  if (c->args.count > most && !strstr(params, "..."))
    front_refuse(c->f, "too many arguments: the call is %s(%s)", c->name, params);
}

static front_value single_result(const call *c, const char *group) {
  front *f = c->f;
  if (strcmp(group, "cast") == 0)
    return cast(f, (base_dtype)(c->which - INTRINSIC_i8), number(c, 0));
  if (strcmp(group, "reduction") == 0) return reduce(c);
  if (strcmp(group, "warp") == 0)
    return c->which <= INTRINSIC_warp_shfl_xor ? shuffle(c) : front_scalar(vote(c));
  if (c->which == INTRINSIC_context) return front_of(FRONT_CONTEXT, 0);
  if (c->which == INTRINSIC_cluster_rank) {
    f->flags |= ABI_USES_CLUSTER;
    return front_scalar(query(f, IR_CLUSTER_RANK, 0));
  }
  if (c->which != INTRINSIC_unroll) return front_scalar(place_of_thread(f, c->which));
  front_value first = number(c, 0);
  first.unroll = true;
  return first;
}

front_list front_call_intrinsic(front *f, compiler_intrinsic intrinsic, front_list args) {
  if (front_item(args, 0).kind == FRONT_CONTEXT)
    args = (front_list){args.values + 1, args.count - 1};
  const char *group = compiler_intrinsics[intrinsic].group;
  call c = {f, intrinsic, ir_format(f->kernel, "mw.%s", compiler_intrinsics[intrinsic].name), args};
  check_count(&c);
  if (strcmp(group, "maths") == 0) return maths(&c);
  if (strcmp(group, "atomic") == 0) return atomic(&c);
  if (intrinsic == INTRINSIC_load_vector || intrinsic == INTRINSIC_store_vector)
    return front_array_vector(f, (int)intrinsic, c.name, args);
  if (strcmp(group, "memory") == 0) return front_array_new(f, (int)intrinsic, c.name, args);
  if (strcmp(group, "barrier") != 0) return front_one(f, single_result(&c, group));
  barrier(&c);
  return (front_list){0};
}

// Converts the arguments to the declared types, in place, and returns the call.
static ir_value *prepare_foreign(front *f, const compiler_foreign *foreign, front_list args) {
  if (args.count != foreign->param_count)
    front_refuse(f, "'%s' takes %d arguments, not %d", foreign->name, foreign->param_count,
                 args.count);
  ir_type type = foreign->has_result ? ir_loaded_type(foreign->result) : IR_VOID;
  ir_value *out = ir_new(f->kernel, IR_FOREIGN, type, 2 * args.count, NULL);
  out->foreign = foreign;
  out->count = 0;
  for (int i = 0; i < args.count; i++) {
    base_dtype dtype = foreign->params[i].type;
    if (foreign->params[i].is_pointer) {
      const front_array *array = front_array_arg(f, args, i, foreign->name);
      if (array->parts[FRONT_BASE]->dtype != dtype)
        front_refuse(f, "bad argument #%d to '%s' (elements of %s expected, got %s)", i + 1,
                     foreign->name, base_dtypes[dtype].name, front_describe(f, args.values[i]));
      out->args[out->count++] = array->parts[FRONT_BASE];
      out->args[out->count++] = array->parts[FRONT_OFFSET];
    } else {
      args.values[i] = cast(f, dtype,
                            base_dtypes[dtype].is_float
                                ? front_number_arg(f, args, i, foreign->name)
                                : front_scalar(front_integer_arg(f, args, i, foreign->name)));
      out->args[out->count++] = args.values[i].ir;
    }
  }
  return out;
}

// Both the C++ and its Lua twin are compiled for every target, and a constant picks one, so that
// the kernel has the same captures and the same refusals on every device.
front_list front_call_foreign(front *f, front_value callee, front_list args) {
  const compiler_foreign *foreign = callee.foreign;
  ir_value *native = prepare_foreign(f, foreign, args);
  front_host_push(f, callee);
  lua_getiuservalue(f->L, -1, 1);
  front_value twin = front_host_value(f, foreign->name);
  lua_pop(f->L, 1);
  bool in_c = f->kernel->request->target == COMPILER_C;
  if (twin.kind == FRONT_NIL && in_c)
    front_refuse(f,
                 "'%s' is CUDA C++, which this device cannot call; give mw.cuda_function a 'lua' "
                 "function to use instead, or run on cuda or sim",
                 foreign->name);
  f->flags |= ABI_USES_FOREIGN;
  front_paths paths = {0};
  front_state *other = twin.kind == FRONT_NIL ? NULL : front_fork(f, front_bool(f, !in_c));
  front_value result = front_scalar(front_add(f, native));
  front_end_path(f, &paths, (front_list){&result, foreign->has_result});
  f->state = other;
  front_list converted = front_new_list(f, args.count);
  for (int i = 0; other && i < args.count; i++)
    converted.values[i] = foreign->params[i].is_pointer
                              ? args.values[i]
                              : cast(f, foreign->params[i].type, args.values[i]);
  front_list results = other ? front_call(f, twin, converted) : (front_list){0};
  if (f->state && foreign->has_result) {
    if (!front_is_number(front_item(results, 0)))
      front_refuse(f, "the 'lua' function of '%s' must return a number", foreign->name);
    result = cast(f, foreign->result, front_item(results, 0));
  }
  front_end_path(f, &paths, (front_list){&result, foreign->has_result});
  return front_join_paths(f, &paths);
}
