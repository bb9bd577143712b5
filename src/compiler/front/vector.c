// mw.load_vector and mw.store_vector: 16 bytes of elements at a time.
#include "compiler/front/array.h"

enum { VECTOR_BYTES = 16 };

// May say no wrongly, never yes.
static bool is_multiple(const ir_value *value, int64_t of, int depth) {
  if (ir_is_constant(value)) return value->integer % of == 0;
  if (depth == 0 || (value->op != IR_ADD && value->op != IR_MUL)) return false;
  bool first = is_multiple(value->args[0], of, depth - 1);
  bool second = is_multiple(value->args[1], of, depth - 1);
  return value->op == IR_ADD ? first && second : first || second;
}

static ir_value *multiple_of(front *f, ir_value *value, int width) {
  if (is_multiple(value, width, 6)) return front_bool(f, true);
  ir_value *low = front_op2(f, IR_AND, IR_I64, value, front_i64(f, width - 1));
  return front_op2(f, IR_EQ, IR_BOOL, low, front_i64(f, 0));
}

// In these two, `stored` is NULL for a load.
static front_list move_vector(front *f, const front_array *array, ir_value *index, int width,
                              ir_value **stored) {
  ir_value *vector = stored ? ir_new(f->kernel, IR_STORE_VECTOR, IR_VOID, 2 + width, NULL)
                            : ir_new(f->kernel, IR_LOAD_VECTOR, IR_VECTOR, 2, NULL);
  vector->dtype = front_dtype_of(array);
  vector->args[0] = array->parts[FRONT_BASE];
  vector->args[1] = index;
  for (int i = 0; stored && i < width; i++) vector->args[2 + i] = stored[i];
  front_add(f, vector);
  front_list results = front_new_list(f, stored ? 0 : width);
  for (int i = 0; i < results.count; i++) {
    ir_value *element = front_op1(f, IR_ELEMENT, ir_loaded_type(vector->dtype), vector);
    element->element = i;
    results.values[i] = front_scalar(element);
  }
  return results;
}

static front_list move_elements(front *f, const front_array *array, ir_value *index, int width,
                                ir_value **stored) {
  front_list results = front_new_list(f, stored ? 0 : width);
  for (int i = 0; i < width; i++) {
    ir_value *apart = front_op2(f, IR_MUL, IR_I64, front_i64(f, i), front_stride(f, array, 0));
    ir_value *at = front_op2(f, IR_ADD, IR_I64, index, apart);
    if (stored)
      front_store(f, array, at, stored[i]);
    else
      results.values[i] = front_load(f, array, at);
  }
  return results;
}

// A view that has gaps, or does not start at a multiple of 16 bytes, is moved an element at a time.
front_list front_array_vector(front *f, int detail, const char *name, front_list args) {
  const front_array *array = front_array_arg(f, args, 0, name);
  int width = VECTOR_BYTES / base_dtypes[front_dtype_of(array)].size;
  bool stores = detail == IR_STORE_VECTOR;
  if (args.count != 2 + (stores ? width : 0))
    front_refuse(f, "'%s' takes an array, an index and %d values for %s", name, stores ? width : 0,
                 base_dtypes[front_dtype_of(array)].name);
  ir_value *stored[VECTOR_BYTES];
  for (int i = 0; stores && i < width; i++)
    stored[i] = front_storable(f, array, args.values[2 + i]);
  front_require_one_axis(f, array);
  ir_value *first = front_integer_index(f, array, args.values[1]);
  const char *text = ir_format(f->kernel, "index %%i of a vector in '%s' is not a multiple of %d",
                               front_site_text(f, front_name_of(array)), width);
  front_check_site(f, multiple_of(f, first, width),
                   (ir_site){text, ABI_SITE_ALIGNMENT, front_name_of(array)}, first, NULL);
  front_check_index(f, array, 0, first);
  front_check_index(f, array, 0, front_op2(f, IR_ADD, IR_I64, first, front_i64(f, width - 1)));
  ir_value *index = front_axis_offset(f, array, 0, first), *base = array->parts[FRONT_BASE];
  if (base->op == IR_PARAM) f->kernel->access[base->param.arg] |= ABI_VECTORS;
  bool aligned =
      base->op == IR_ADDRESS ||
      (base->op == IR_PARAM && (f->kernel->request->facts.aligned >> base->param.arg & 1));
  front_paths paths = {0};
  front_state *other =
      front_split(f, aligned && !array->spaced ? multiple_of(f, array->parts[FRONT_OFFSET], width)
                                               : front_bool(f, false));
  ir_value **values = stores ? stored : NULL;
  if (f->state) front_end_path(f, &paths, move_vector(f, array, index, width, values));
  f->state = other;
  if (f->state) front_end_path(f, &paths, move_elements(f, array, index, width, values));
  return front_join_paths(f, &paths);
}
