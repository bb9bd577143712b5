// Buffers, and shared and per-thread arrays: declaring them, and reaching their elements and rows.
#include "compiler/front/compound.h"
#include "compiler/front/tiles.h"

#include <string.h>

front_span front_new_span(front *f, uint32_t size, const ir_block *join) {
  struct front_family *family = IR_NEW(f->kernel, struct front_family, 1);
  *family = (struct front_family){join, .in_loop = f->inside.unsettled > 0};
  return (front_span){family, 0, size};
}

void front_set_type(front *f, front_array *array, base_type type) {
  array->dtype = type.dtype;
  array->compound = type.compound;
  array->span = front_new_span(f, base_type_size(type), NULL);
  if (type.compound && !f->elements) f->elements = IR_NEW(f->kernel, struct front_elements, 1);
}

static front_array *new_array(front *f, ir_value *base, base_type type, int rank,
                              const char *name) {
  front_array *array = IR_NEW(f->kernel, front_array, 1);
  *array = (front_array){.parts = {base, front_i64(f, 0)}, .rank = rank, .name = name};
  front_set_type(f, array, type);
  return array;
}

front_array *front_new_view(front *f, const front_array *of) {
  front_array *view = IR_NEW(f->kernel, front_array, 1);
  *view = *of;
  view->list = 0;
  return view;
}

front_value front_argument(front *f, compiler_arg type, const char *name) {
  ir_kernel *kernel = f->kernel;
  if (kernel->arg_count == ABI_MAX_ARGS)
    front_give_up(f, "a kernel takes at most %d arguments, captured buffers and params included",
                  ABI_MAX_ARGS);
  abi_param param = {ABI_PARAM_SCALAR, BASE_I64, (uint8_t)kernel->arg_count, 0};
  kernel->args[kernel->arg_count] = type;
  kernel->arg_names[kernel->arg_count++] = name;
  if (type.kind == COMPILER_INTEGER) return front_scalar(ir_param(kernel, IR_I64, param));
  if (type.kind == COMPILER_FLOAT) {
    param.type = BASE_F64;
    return front_number(ir_param(kernel, IR_F64, param), FRONT_WEAK);
  }
  if (type.kind == COMPILER_BOOLEAN) {
    // It may be met first inside a branch, so the comparison goes where it dominates every use.
    param.type = BASE_I32;
    ir_value *args[] = {ir_param(kernel, IR_I32, param), ir_integer(kernel, IR_I32, 0)};
    ir_value *truth = ir_new(kernel, IR_NE, IR_BOOL, 2, args);
    truth->location = f->location;
    ir_insert(kernel->blocks[0], kernel->blocks[0]->first, truth);
    return front_scalar(truth);
  }
  base_type element = {type.dtype, type.compound};
  abi_param pointer = {ABI_PARAM_POINTER, base_type_unit(element), param.arg, 0};
  front_array *array =
      new_array(f, ir_param(kernel, IR_POINTER, pointer), element, type.rank, name);
  // A captured buffer may be met first in a loop, but is made only once.
  ((struct front_family *)array->span.family)->in_loop = false;
  param.kind = ABI_PARAM_DIM;
  for (; param.axis < type.rank; param.axis++)
    array->parts[FRONT_DIMS + param.axis] = ir_param(kernel, IR_I64, param);
  if (type.layout == ABI_DENSE) return front_array_value(array);
  array->spaced = type.layout == ABI_ROWS ? type.rank - 1 : type.rank;
  param.kind = ABI_PARAM_STRIDE;
  for (param.axis = 0; param.axis < array->spaced; param.axis++)
    array->parts[FRONT_STRIDES + param.axis] = ir_param(kernel, IR_I64, param);
  // A C compiler vectorises a loop along a tile only if it sees that the stride is 1.
  bool is_turned = kernel->request->facts.turned >> param.arg & 1;
  if (is_turned && kernel->request->target == COMPILER_C && front_element_units(array) == 1)
    array->parts[FRONT_STRIDES + type.rank - 2] = front_i64(f, 1);
  array->parts[FRONT_OFFSET] =
      ir_param(kernel, IR_I64, (abi_param){ABI_PARAM_ORIGIN, BASE_I64, param.arg, 0});
  return front_array_value(array);
}

static ir_array *declare(front *f, ir_space space, base_type type, int64_t count) {
  ir_array *array = IR_NEW(f->kernel, ir_array, 1);
  *array = (ir_array){.next = f->kernel->arrays,
                      .space = space,
                      .dtype = base_type_unit(type),
                      .count = count * (base_type_size(type) / base_type_alignment(type)),
                      .element = type.dtype,
                      .compound = type.compound};
  f->kernel->arrays = array;
  return array;
}

ir_array *front_declare(front *f, ir_space space, base_dtype dtype, int64_t count) {
  return declare(f, space, base_type_of(dtype), count);
}

front_array *front_readable_array_arg(front *f, front_list args, int index, const char *name) {
  front_value value = front_present(f, front_item(args, index), "index");
  if (value.kind == FRONT_ARRAY) return value.array;
  bool is_element = value.kind == FRONT_OBJECT && front_find(f->state, value.index)->home_count;
  front_refuse(f, "bad argument #%d to '%s' (buffer or array expected, got %s)%s", index + 1, name,
               index < args.count ? front_describe(f, value) : "no value",
               is_element ? "; pass the array and an index, as in b, i for b[i], or "
                            "b:field(\"pos\"), i for b[i].pos"
                          : "");
}

front_array *front_array_arg(front *f, front_list args, int index, const char *name) {
  front_array *array = front_readable_array_arg(f, args, index, name);
  front_check_attached(f, array);
  return array;
}

ir_value *front_offset_op(front *f, ir_op op, ir_value *a, ir_value *b) {
  ir_value *value = ir_new(f->kernel, op, IR_I64, 2, (ir_value *[]){a, b});
  value->no_wrap = true;
  return front_add(f, value);
}

ir_value *front_times_axes(front *f, const front_array *array, int axis, ir_value *count) {
  for (; axis < array->rank; axis++)
    count = front_offset_op(f, IR_MUL, count, array->parts[FRONT_DIMS + axis]);
  return count;
}

static ir_value *times_stride(front *f, const front_array *array, int axis, ir_value *count) {
  if (axis < array->spaced)
    return front_offset_op(f, IR_MUL, count, array->parts[FRONT_STRIDES + axis]);
  count = front_times_axes(f, array, axis + 1, count);
  if (front_element_units(array) == 1) return count;
  return front_offset_op(f, IR_MUL, count, front_i64(f, front_element_units(array)));
}

ir_value *front_stride(front *f, const front_array *array, int axis) {
  return times_stride(f, array, axis, front_i64(f, 1));
}

void front_space_axes(front *f, front_array *view, int count) {
  for (; view->spaced < count; view->spaced++)
    view->parts[FRONT_STRIDES + view->spaced] = front_stride(f, view, view->spaced);
}

ir_value *front_axis_offset(front *f, const front_array *array, int axis, ir_value *index) {
  return front_offset_op(f, IR_ADD, array->parts[FRONT_OFFSET],
                         times_stride(f, array, axis, index));
}

static _Noreturn void refuse_index(front *f, const front_array *array, front_value index) {
  bool has_parts = front_is_table(f, index) && !front_is_complex(f, index);
  front_refuse(f, "cannot index '%s' with %s%s", front_name_of(array), front_describe(f, index),
               has_parts && array->rank > 1 ? "; give each axis an integer, as in m[v.y][v.x]"
                                            : "");
}

ir_value *front_integer_index(front *f, const front_array *array, front_value index) {
  index = front_present(f, index, "index with");
  if (!front_is_number(index)) refuse_index(f, array, index);
  if (index.ir->type != IR_I64)
    front_refuse(f, "cannot index '%s' with a float; use //, math.floor or a cast such as mw.i32",
                 front_name_of(array));
  return index.ir;
}

void front_check_index(front *f, const front_array *array, int axis, ir_value *index) {
  if (!front_has_checks(f)) return;
  ir_value *check = front_op2(f, IR_CHECK_INDEX, IR_VOID, index, array->parts[FRONT_DIMS + axis]);
  const char *name = front_name_of(array);
  const char *text = ir_format(f->kernel, "index %%i out of bounds for '%s' of length %%i",
                               front_site_text(f, name));
  check->site = front_keep_site(f, (ir_site){text, ABI_SITE_BOUNDS, name});
}

void front_require_one_axis(front *f, const front_array *array) {
  if (array->rank != 1)
    front_refuse(f,
                 "'%s' has %d axes here, so this is a row, not an element; index each axis, as "
                 "in m[y][x]",
                 front_name_of(array), array->rank);
}

ir_value *front_element_index(front *f, const front_array *array, front_value index) {
  if (front_is_table(f, index)) refuse_index(f, array, index);
  front_require_one_axis(f, array);
  ir_value *i = front_integer_index(f, array, index);
  front_check_index(f, array, 0, i);
  return front_axis_offset(f, array, 0, i);
}

void front_pick(front *f, front_array *view, int axis, front_value index) {
  ir_value *at = front_integer_index(f, view, index);
  front_check_index(f, view, axis, at);
  view->parts[FRONT_OFFSET] = front_axis_offset(f, view, axis, at);
  front_space_axes(f, view, axis);
  if (view->spaced > axis) view->spaced--;
  for (view->rank--; axis < view->rank; axis++) {
    view->parts[FRONT_DIMS + axis] = view->parts[FRONT_DIMS + axis + 1];
    view->parts[FRONT_STRIDES + axis] = view->parts[FRONT_STRIDES + axis + 1];
  }
}

// The array's shape, or its strides in bytes.
static front_value list_axes(front *f, const front_array *array, bool strides) {
  front_object *list = front_new_object(f, FRONT_RECORD, array->rank);
  uint32_t part_size = base_type_alignment(front_type_of(array));
  for (int axis = 0; axis < array->rank; axis++) {
    list->keys[axis] = front_scalar(front_i64(f, axis + 1));
    list->values[axis] =
        front_scalar(strides ? times_stride(f, array, axis, front_i64(f, part_size))
                             : array->parts[FRONT_DIMS + axis]);
  }
  return front_of(FRONT_OBJECT, list->id);
}

static front_value get_dtype(front *f, const front_array *array) {
  if (!array->compound || array->compound->class_name)
    return front_string(base_type_name(front_type_of(array)));
  lua_getfield(f->L, LUA_REGISTRYINDEX, COMPILER_STRUCT_AT);
  lua_pushlightuserdata(f->L, (void *)array->compound);
  lua_call(f->L, 1, 1);
  return front_host_value(f, "dtype");
}

static front_value get_member(front *f, const front_array *array, const char *key) {
  if (strcmp(key, "dtype") == 0) return get_dtype(f, array);
  if (strcmp(key, "tile") == 0) return front_window_method(f);
  if (strcmp(key, "shape") == 0 || strcmp(key, "strides") == 0)
    return list_axes(f, array, strcmp(key, "strides") == 0);
  front_value method = front_library_named(ir_format(f->kernel, "buffer:%s", key));
  if (method.kind == FRONT_NIL)
    front_refuse(f,
                 "'%s' has no '%s' in a kernel; there it has #, dim, shape, strides, dtype, tile "
                 "and the views, such as slice",
                 front_name_of(array), key);
  return method;
}

front_value front_array_get(front *f, const front_array *array, front_value key) {
  if (key.kind == FRONT_STRING) return get_member(f, array, key.string);
  if (array->rank == 1) {
    ir_value *index = front_integer_index(f, array, key);
    front_check_index(f, array, 0, index);
    return front_load_entry(f, array, index);
  }
  front_array *row = front_new_view(f, array);
  front_pick(f, row, 0, key);
  return front_array_value(row);
}

void front_array_set(front *f, const front_array *array, front_value key, front_value value) {
  ir_value *index = front_element_index(f, array, key);
  front_check_attached(f, array);
  front_store(f, array, index, value);
}

void front_refuse_extra(front *f, front_list args, int most, const char *name) {
  for (int i = most; i < args.count; i++)
    if (args.values[i].kind != FRONT_NIL)
      front_refuse(f, "too many arguments: '%s' takes at most %d", name, most - 1);
}

front_list front_array_dim(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  front_refuse_extra(f, args, 2, name);
  const front_array *array = front_readable_array_arg(f, args, 0, name);
  ir_value *axis = front_integer_arg(f, args, 1, name);
  if (!ir_is_constant(axis) || axis->integer < 0 || axis->integer >= array->rank)
    front_refuse(f, "the axis of '%s' must be a constant from 0 to %d", front_name_of(array),
                 array->rank - 1);
  return front_one(f, front_scalar(array->parts[FRONT_DIMS + axis->integer]));
}

int front_count_axes(front *f, front_list args, const char *name) {
  if (args.count < 2 || args.count > 1 + BASE_MAX_RANK)
    front_refuse(f, "'%s' takes 1 to %d sizes", name, BASE_MAX_RANK);
  return args.count - 1;
}

const base_compound *front_struct_of(front *f, front_value value) {
  if (value.kind != FRONT_OPAQUE) return NULL;
  front_host_push(f, value);
  compiler_object object = {.kind = COMPILER_OPAQUE};
  if (lua_type(f->L, -1) == LUA_TUSERDATA)
    object = f->kernel->request->inspect(f->L, lua_gettop(f->L));
  lua_pop(f->L, 1);
  return object.kind == COMPILER_STRUCT ? object.arg.compound : NULL;
}

base_type front_type_arg(front *f, front_list args, int index, const char *name) {
  front_value type = front_item(args, index);
  base_type found = {BASE_COMPOUND, front_struct_of(f, type)};
  if (!found.compound && (type.kind != FRONT_STRING || !base_type_find(type.string, &found)))
    front_refuse(f, "bad argument #%d to '%s' (a type such as \"f32\" expected, got %s)", index + 1,
                 name,
                 type.kind == FRONT_STRING ? ir_format(f->kernel, "\"%s\"", type.string)
                                           : front_describe(f, type));
  return found;
}

front_array *front_new_storage(front *f, ir_space space, base_type type, int64_t count) {
  ir_value *base = ir_address(f->kernel, declare(f, space, type, count));
  front_array *array = new_array(f, base, type, 1, NULL);
  array->parts[FRONT_DIMS] = front_i64(f, count);
  return array;
}

ir_value *front_dynamic_bytes(front *f) {
  abi_param bytes = {ABI_PARAM_SHARED_BYTES, BASE_I32, 0, 0};
  return front_op1(f, IR_CONVERT, IR_I64, ir_param(f->kernel, IR_I32, bytes));
}

front_list front_array_dynamic(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  base_type type = front_type_arg(f, args, 0, name);
  front_array *array = front_new_storage(f, IR_SHARED, type, 0);
  ir_value *bytes = front_dynamic_bytes(f);
  f->tiles->follow_dynamic = true;
  uint32_t size = base_type_size(type);
  array->parts[FRONT_DIMS] =
      size & (size - 1) ? front_op2(f, IR_FLOOR_DIV, IR_I64, bytes, front_i64(f, size))
                        : front_op2(f, IR_SHR, IR_I64, bytes, front_i64(f, __builtin_ctz(size)));
  return front_one(f, front_array_value(array));
}

// `detail` is IR_SHARED or IR_LOCAL.
front_list front_array_new(front *f, int detail, const char *name, front_list args) {
  base_type type = front_type_arg(f, args, 0, name);
  bool shared = detail == IR_SHARED;
  if (shared && !front_is_unconditional(f))
    front_refuse(f, "mw.shared cannot be called inside a loop or a run-time branch; move it to "
                    "the top of the kernel");
  front_array *array = new_array(f, NULL, type, front_count_axes(f, args, name), NULL);
  double bytes = base_type_size(type);
  for (int axis = 0; axis < array->rank; axis++) {
    ir_value *length = array->parts[FRONT_DIMS + axis] = front_integer_arg(f, args, axis + 1, name);
    if (!ir_is_constant(length))
      front_refuse(f, "the sizes of %s must be constants; use a literal or a captured number%s",
                   name, shared ? ", or mw.dynamic_shared" : "");
    if (length->integer < 1)
      front_refuse(f, "the sizes of %s must be at least 1, not %lld", name,
                   (long long)length->integer);
    bytes *= (double)length->integer;
  }
  double total = shared ? bytes + (double)f->shared_bytes : bytes;
  int limit = shared ? FRONT_MAX_SHARED : FRONT_MAX_LOCAL;
  if (total > limit)
    front_refuse(f, "%s needs %.0f bytes, and the limit is %d; use %s", name, total, limit,
                 shared ? "mw.dynamic_shared" : "a buffer");
  if (shared) f->shared_bytes += ((int64_t)bytes + 15) & ~15;
  ir_array *storage =
      declare(f, shared ? IR_SHARED : IR_LOCAL, type, (int64_t)bytes / base_type_size(type));
  for (int axis = 0; axis < array->rank; axis++)
    storage->shape[axis] = array->parts[FRONT_DIMS + axis]->integer;
  array->parts[FRONT_BASE] = ir_address(f->kernel, storage);
  return front_one(f, front_array_value(array));
}
