// Calls of CUDA C++ device functions.
#include "compiler/front/compound.h"

static front_value cast_number(front *f, base_dtype dtype, front_list args, int i,
                               const char *name) {
  return front_cast(f, dtype,
                    base_dtypes[dtype].is_float
                        ? front_number_arg(f, args, i, name)
                        : front_scalar(front_integer_arg(f, args, i, name)));
}

// Appends the parts of argument `i` to the call's operands, and returns a vector of them.
static front_value add_vector(front *f, ir_value *call, front_list args, int i) {
  static const char *const names[] = {"x", "y", "z", "w"};
  enum { MOST_PARTS = sizeof names / sizeof *names };
  const compiler_foreign *foreign = call->foreign;
  const base_compound *type = foreign->params[i].compound;
  front_value vector = args.values[i], parts[MOST_PARTS];
  bool fits = front_is_table(f, vector);
  for (int n = 0; fits && n < MOST_PARTS; n++) {
    parts[n] = front_raw_get(f, vector, front_string(names[n]));
    fits = n < type->field_count ? front_is_number(parts[n]) : parts[n].kind == FRONT_NIL;
  }
  if (!fits)
    front_refuse(f, "bad argument #%d to '%s' (%s expected, got %s)", i + 1, foreign->name,
                 type->class_name, front_describe(f, vector));
  for (int n = 0; n < type->field_count; n++) {
    args.values[i] = parts[n];
    parts[n] = cast_number(f, type->unit, args, i, foreign->name);
    call->args[call->count++] = parts[n].ir;
  }
  return front_make_compound(f, type, parts);
}

// Converts the arguments to the declared types, in place, and returns the call.
static ir_value *prepare_foreign(front *f, const compiler_foreign *foreign, front_list args) {
  if (args.count != foreign->param_count)
    front_refuse(f, "'%s' takes %d arguments, not %d", foreign->name, foreign->param_count,
                 args.count);
  ir_type type = foreign->has_result ? ir_loaded_type(foreign->result) : IR_VOID;
  ir_value *out = ir_new(f->kernel, IR_FOREIGN, type, 4 * args.count, NULL);
  out->foreign = foreign;
  out->count = 0;
  for (int i = 0; i < args.count; i++) {
    base_type wanted = {foreign->params[i].type, foreign->params[i].compound};
    if (foreign->params[i].is_pointer) {
      const front_array *array = front_array_arg(f, args, i, foreign->name);
      if (!base_type_equal(front_type_of(array), wanted))
        front_refuse(f, "bad argument #%d to '%s' (elements of %s expected, got %s)", i + 1,
                     foreign->name, base_type_name(wanted), front_describe(f, args.values[i]));
      if (array->spaced)
        front_refuse(f,
                     "bad argument #%d to '%s' (a pointer cannot describe a view with gaps; pass "
                     "a row, or the buffer's :contiguous())",
                     i + 1, foreign->name);
      out->args[out->count++] = array->parts[FRONT_BASE];
      out->args[out->count++] = array->parts[FRONT_OFFSET];
    } else if (wanted.compound) {
      args.values[i] = add_vector(f, out, args, i);
    } else {
      args.values[i] = cast_number(f, wanted.dtype, args, i, foreign->name);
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
  // It is final, since a trial that only one target refused would read fewer captures there.
  if (twin.kind == FRONT_NIL && in_c)
    front_give_up(f,
                  "'%s' is CUDA C++, which this device cannot call; give mw.cuda_function a 'lua' "
                  "function to use instead, or run on cuda or sim",
                  foreign->name);
  f->flags |= ABI_USES_FOREIGN;
  f->sees_threads = true;
  front_paths paths = {0};
  front_state *other = twin.kind == FRONT_NIL ? NULL : front_fork(f, front_bool(f, !in_c));
  front_value result = front_scalar(front_add(f, native));
  for (int i = 0; i < args.count; i++)
    if (foreign->params[i].is_pointer)
      front_after_lending(f, front_array_arg(f, args, i, foreign->name));
  front_end_path(f, &paths, front_list_of(f, foreign->has_result, &result));
  f->state = other;
  front_list converted = front_new_list(f, args.count);
  for (int i = 0; other && i < args.count; i++)
    converted.values[i] = foreign->params[i].is_pointer || foreign->params[i].compound
                              ? args.values[i]
                              : front_cast(f, foreign->params[i].type, args.values[i]);
  front_list results = other ? front_call(f, twin, converted) : (front_list){0};
  if (f->state && foreign->has_result) {
    if (!front_is_number(front_item(results, 0)))
      front_refuse(f, "the 'lua' function of '%s' must return a number", foreign->name);
    result = front_cast(f, foreign->result, front_item(results, 0));
  }
  front_end_path(f, &paths, front_list_of(f, foreign->has_result, &result));
  return front_join_paths(f, &paths);
}
