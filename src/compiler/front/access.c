// Loads and stores: of one element, and of 16 bytes of them by mw.load_vector and mw.store_vector.
// Each moves parts (see element.c), as one access if their address is known to allow it.
#include "compiler/front/compound.h"

enum { VECTOR_BYTES = 16, MAX_DEPTH = 6 };

// May say no wrongly, never yes.
static bool is_multiple(const ir_value *value, int64_t of, int depth) {
  if (ir_is_constant(value)) return value->integer % of == 0;
  if (depth == 0 || (value->op != IR_ADD && value->op != IR_MUL)) return false;
  bool first = is_multiple(value->args[0], of, depth - 1);
  bool second = is_multiple(value->args[1], of, depth - 1);
  return value->op == IR_ADD ? first && second : first || second;
}

static ir_value *multiple_of(front *f, ir_value *value, int width) {
  if (is_multiple(value, width, MAX_DEPTH)) return front_bool(f, true);
  ir_value *low = front_op2(f, IR_AND, IR_I64, value, front_i64(f, width - 1));
  return front_op2(f, IR_EQ, IR_BOOL, low, front_i64(f, 0));
}

// Whether the array's pointer is a multiple of 16. It asks launches to say so of a buffer.
static bool is_aligned(front *f, const front_array *array) {
  const ir_value *base = array->parts[FRONT_BASE];
  while (base->op == IR_RECAST) base = base->args[0];
  if (base->op != IR_PARAM) return base->op == IR_ADDRESS;
  f->kernel->access[base->param.arg] |= ABI_VECTORS;
  return f->kernel->request->facts.aligned >> base->param.arg & 1;
}

// In these three, `stored` is NULL for a load, which gives the parts. A vector has `count` of them.
static front_list move_vector(front *f, const front_array *array, ir_value *index, int count,
                              ir_value **stored) {
  ir_value *vector = stored ? ir_new(f->kernel, IR_STORE_VECTOR, IR_VOID, 2 + count, NULL)
                            : ir_new(f->kernel, IR_LOAD_VECTOR, IR_VECTOR, 2, NULL);
  base_dtype part = base_dtype_part(array->dtype);
  vector->dtype = count * base_dtypes[part].size == VECTOR_BYTES ? part : array->dtype;
  vector->args[0] = array->parts[FRONT_BASE];
  vector->args[1] = index;
  for (int i = 0; stored && i < count; i++) vector->args[2 + i] = stored[i];
  front_add(f, vector);
  front_list results = front_new_list(f, stored ? 0 : count);
  for (int i = 0; i < results.count; i++) {
    ir_value *element = front_op1(f, IR_ELEMENT, ir_loaded_type(part), vector);
    element->element = i;
    results.values[i] = front_scalar(element);
  }
  return results;
}

static front_list move_parts(front *f, const front_array *array, ir_value *index,
                             ir_value **stored) {
  ir_value *base = array->parts[FRONT_BASE];
  front_list results = front_new_list(f, stored ? 0 : front_part_count(array->dtype));
  for (int i = 0; i < front_part_count(array->dtype); i++) {
    ir_value *at = i ? front_offset_op(f, IR_ADD, index, front_i64(f, i)) : index;
    if (stored)
      front_add(f, ir_new(f->kernel, IR_STORE, IR_VOID, 3, (ir_value *[]){base, at, stored[i]}));
    else
      results.values[i] =
          front_scalar(front_op2(f, IR_LOAD, ir_loaded_type(base->dtype), base, at));
  }
  return results;
}

static front_list move_elements(front *f, const front_array *array, ir_value *index, int width,
                                ir_value **stored) {
  front_list results = {0};
  for (int i = 0; i < width; i++) {
    ir_value *apart = front_op2(f, IR_MUL, IR_I64, front_i64(f, i), front_stride(f, array, 0));
    ir_value *at = front_op2(f, IR_ADD, IR_I64, index, apart);
    results = front_concatenate(f, results, move_parts(f, array, at, stored));
    if (stored) stored += front_part_count(array->dtype);
  }
  return results;
}

// A half at an even index may be moved with the next, if the launch says how its buffer is aligned.
static void ask_for_pairs(front *f, const ir_value *base, const ir_value *index) {
  bool is_half = base->dtype == BASE_F16 || base->dtype == BASE_BF16;
  if (is_half && base->op == IR_PARAM && is_multiple(index, 2, MAX_DEPTH))
    f->kernel->access[base->param.arg] |= ABI_PAIRS;
}

// A thread's own array is left in parts, so that it may become registers.
front_list front_move_element(front *f, const front_array *array, ir_value *index,
                              ir_value **stored) {
  ask_for_pairs(f, array->parts[FRONT_BASE], index);
  bool is_pair = front_part_count(array->dtype) == 2 &&
                 array->parts[FRONT_BASE]->space != IR_LOCAL &&
                 is_multiple(index, 2, 2 * MAX_DEPTH) && is_aligned(f, array);
  return is_pair ? move_vector(f, array, index, 2, stored) : move_parts(f, array, index, stored);
}

// A compound element's fields may be moved together, if the launch says how its buffer is aligned.
static void ask_for_alignment(front *f, const front_array *array) {
  if (array->compound->size % (2 * sizeof(float)) == 0) is_aligned(f, array);
}

front_value front_load(front *f, const front_array *array, ir_value *index) {
  if (array->compound) {
    ask_for_alignment(f, array);
    return front_load_compound(f, array, index);
  }
  return front_element_of(f, array->dtype, front_move_element(f, array, index, NULL).values);
}

void front_store(front *f, const front_array *array, ir_value *index, front_value value) {
  if (array->compound) {
    ask_for_alignment(f, array);
    front_store_compound(f, array, index, value);
    return;
  }
  ir_value *parts[2];
  front_storable(f, array, value, parts);
  front_move_element(f, array, index, parts);
  front_after_store(f, array, index, parts);
}

// A view that has gaps, or does not start at a multiple of 16 bytes, is moved an element at a time.
front_list front_array_vector(front *f, int detail, const char *name, front_list args) {
  const front_array *array = front_array_arg(f, args, 0, name);
  if (array->compound)
    front_refuse(f, "%s takes an array of numbers, and '%s' holds %s; index it to move an element",
                 name, front_name_of(array), array->compound->name);
  int width = VECTOR_BYTES / base_dtypes[array->dtype].size, each = front_part_count(array->dtype);
  bool stores = detail == IR_STORE_VECTOR;
  if (args.count != 2 + (stores ? width : 0))
    front_refuse(f, "'%s' takes an array, an index and %d values for %s", name, stores ? width : 0,
                 base_dtypes[array->dtype].name);
  ir_value *stored[VECTOR_BYTES];
  for (int i = 0, part = 0; stores && i < width; i++, part += each)
    front_storable(f, array, args.values[2 + i], &stored[part]);
  front_require_one_axis(f, array);
  ir_value *first = front_integer_index(f, array, args.values[1]);
  const char *text = ir_format(f->kernel, "index %%i of a vector in '%s' is not a multiple of %d",
                               front_site_text(f, front_name_of(array)), width);
  front_check_site(f, multiple_of(f, first, width),
                   (ir_site){text, ABI_SITE_ALIGNMENT, front_name_of(array)}, first, NULL);
  front_check_index(f, array, 0, first);
  front_check_index(f, array, 0, front_op2(f, IR_ADD, IR_I64, first, front_i64(f, width - 1)));
  ir_value *index = front_axis_offset(f, array, 0, first);
  front_paths paths = {0};
  front_state *other = front_split(f, is_aligned(f, array) && !array->spaced
                                          ? multiple_of(f, array->parts[FRONT_OFFSET], width * each)
                                          : front_bool(f, false));
  ir_value **values = stores ? stored : NULL;
  if (f->state) front_end_path(f, &paths, move_vector(f, array, index, width * each, values));
  f->state = other;
  if (f->state) front_end_path(f, &paths, move_elements(f, array, index, width, values));
  front_list parts = front_join_paths(f, &paths), elements = front_new_list(f, parts.count / each);
  for (int i = 0, part = 0; stores && f->elements && i < width; i++, part += each) {
    ir_value *at = front_op2(f, IR_ADD, IR_I64, first, front_i64(f, i));
    front_after_store(f, array, front_axis_offset(f, array, 0, at), &stored[part]);
  }
  for (int i = 0, part = 0; i < elements.count; i++, part += each)
    elements.values[i] = front_element_of(f, array->dtype, &parts.values[part]);
  return elements;
}
