// Views of another type, made in a kernel: one field of each element, and the same bytes
// reinterpreted. They follow the host's rules, with a fault for each error that depends on a size.
#include "compiler/front/array.h"

static ir_value *calculate(front *f, ir_op op, ir_value *a, int64_t b) {
  return front_op2(f, op, IR_I64, a, front_i64(f, b));
}

static ir_value *equals(front *f, ir_value *a, int64_t b) {
  return front_op2(f, IR_EQ, IR_BOOL, a, front_i64(f, b));
}

static void check_view(front *f, const front_array *array, base_dtype dtype, ir_value *holds,
                       const char *problem) {
  front_check(f, holds,
              ir_format(f->kernel, "cannot reinterpret '%s' as %s: %s",
                        front_site_text(f, front_name_of(array)), base_dtypes[dtype].name, problem),
              NULL, NULL);
}

static ir_value *or_is_empty(front *f, const front_array *array, ir_value *holds) {
  for (int axis = 0; axis < array->rank; axis++)
    holds = front_op2(f, IR_OR, IR_BOOL, holds, equals(f, array->parts[FRONT_DIMS + axis], 0));
  return holds;
}

// A count of things of one size, as a count of things of another. Both are powers of 2.
static ir_value *rescale(front *f, ir_value *count, int from, int to) {
  return from >= to ? front_offset_op(f, IR_MUL, count, front_i64(f, from / to))
                    : calculate(f, IR_FLOOR_DIV, count, to / from);
}

static void resize_last_axis(front *f, front_array *view, base_dtype dtype) {
  int last = view->rank - 1, from = base_dtypes[view->dtype].size, to = base_dtypes[dtype].size;
  ir_value **length = &view->parts[FRONT_DIMS + last];
  if (view->spaced == view->rank) {
    ir_value *is_dense = equals(f, front_stride(f, view, last), front_part_count(view->dtype));
    is_dense = front_op2(f, IR_OR, IR_BOOL, is_dense, equals(f, *length, 1));
    check_view(f, view, dtype, or_is_empty(f, view, is_dense),
               "its last axis has gaps; pass its :contiguous()");
    view->spaced = last;
  }
  if (to > from)
    check_view(f, view, dtype, equals(f, calculate(f, IR_AND, *length, to / from - 1), 0),
               "the bytes of its last axis are not a multiple of that type's size");
  *length = rescale(f, *length, from, to);
}

// The pointer is about to be rounded down to a multiple of `factor` parts, so the offset gains what
// it loses. That and the strides must then be multiples too; the axes with none are so already.
static void align(front *f, const front_array *array, front_array *view, base_dtype dtype,
                  int factor) {
  ir_value *base = view->parts[FRONT_BASE], **offset = &view->parts[FRONT_OFFSET];
  if (base->op != IR_ADDRESS) {
    ir_value *place = front_op1(f, IR_ALIGNMENT, IR_I64, base);
    *offset = front_offset_op(f, IR_ADD, *offset, calculate(f, IR_AND, place, factor - 1));
  }
  ir_value *bits = *offset;
  for (int axis = 0; axis < view->spaced; axis++) {
    ir_value *is_unused = equals(f, view->parts[FRONT_DIMS + axis], 1);
    ir_value *stride = front_select(f, is_unused, front_i64(f, 0), front_stride(f, view, axis));
    bits = front_op2(f, IR_OR, IR_I64, bits, stride);
  }
  ir_value *is_aligned = equals(f, calculate(f, IR_AND, bits, factor - 1), 0);
  check_view(f, array, dtype, or_is_empty(f, array, is_aligned),
             "its elements would not be aligned");
}

ir_value *front_recast(front *f, ir_value *pointer, base_dtype part) {
  if (pointer->dtype == part) return pointer;
  ir_value *recast = ir_new(f->kernel, IR_RECAST, IR_POINTER, 1, &pointer);
  recast->dtype = part;
  recast->space = pointer->space;
  f->kernel->recasts |= 1U << pointer->space;
  return front_add(f, recast);
}

front_list front_view_reinterpret(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  front_refuse_extra(f, args, 2, name);
  const front_array *array = front_array_arg(f, args, 0, name);
  base_dtype dtype = front_dtype_arg(f, args, 1, name), part = base_dtype_part(dtype);
  front_array *view = front_new_view(f, array);
  if (base_dtypes[dtype].size != base_dtypes[array->dtype].size) resize_last_axis(f, view, dtype);
  int from = base_dtypes[base_dtype_part(array->dtype)].size, to = base_dtypes[part].size;
  if (to > from) align(f, array, view, dtype, to / from);
  view->parts[FRONT_OFFSET] = rescale(f, view->parts[FRONT_OFFSET], from, to);
  for (int axis = 0; axis < view->spaced; axis++)
    view->parts[FRONT_STRIDES + axis] = rescale(f, view->parts[FRONT_STRIDES + axis], from, to);
  view->parts[FRONT_BASE] = front_recast(f, view->parts[FRONT_BASE], part);
  view->dtype = dtype;
  f->asks_f64 |= part == BASE_F64;
  return front_one(f, front_array_value(view));
}

front_list front_view_field(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  front_refuse_extra(f, args, 2, name);
  front_array *view = front_new_view(f, front_array_arg(f, args, 0, name));
  if (front_part_count(view->dtype) == 1)
    front_refuse(f, "the elements of '%s', which holds %s, have no fields", front_name_of(view),
                 base_dtypes[view->dtype].name);
  bool is_second = front_identical(front_item(args, 1), front_string("im"));
  if (!is_second && !front_identical(front_item(args, 1), front_string("re")))
    front_refuse(f, "the fields of '%s' are \"re\" and \"im\"", front_name_of(view));
  front_space_axes(f, view, view->rank);
  view->parts[FRONT_OFFSET] =
      front_offset_op(f, IR_ADD, view->parts[FRONT_OFFSET], front_i64(f, is_second));
  view->dtype = base_dtype_part(view->dtype);
  return front_one(f, front_array_value(view));
}
