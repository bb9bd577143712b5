// Views of another type, made in a kernel: one field of each element, and the same bytes
// reinterpreted. They follow the host's rules, with a fault for each error that depends on a size.
#include "compiler/front/compound.h"

#include <string.h>

static ir_value *calculate(front *f, ir_op op, ir_value *a, int64_t b) {
  return front_op2(f, op, IR_I64, a, front_i64(f, b));
}

static ir_value *equals(front *f, ir_value *a, int64_t b) {
  return front_op2(f, IR_EQ, IR_BOOL, a, front_i64(f, b));
}

static void check_view(front *f, const front_array *array, base_type type, ir_value *holds,
                       const char *problem) {
  front_check(f, holds,
              ir_format(f->kernel, "cannot reinterpret '%s' as %s: %s",
                        front_site_text(f, front_name_of(array)),
                        front_site_text(f, base_type_name(type)), problem),
              NULL, NULL);
}

static ir_value *or_is_empty(front *f, const front_array *array, ir_value *holds) {
  for (int axis = 0; axis < array->rank; axis++)
    holds = front_op2(f, IR_OR, IR_BOOL, holds, equals(f, array->parts[FRONT_DIMS + axis], 0));
  return holds;
}

static uint32_t common_factor(uint32_t a, uint32_t b) {
  while (b) {
    uint32_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

// A count of things of one size, as a count of things of another.
static ir_value *rescale(front *f, ir_value *count, uint32_t from, uint32_t to) {
  uint32_t factor = common_factor(from, to);
  count = calculate(f, IR_FLOOR_DIV, count, to / factor);
  return front_offset_op(f, IR_MUL, count, front_i64(f, from / factor));
}

static void rescale_offsets(front *f, front_array *view, base_type type) {
  uint32_t from = base_type_alignment(front_type_of(view)), to = base_type_alignment(type);
  view->parts[FRONT_OFFSET] = rescale(f, view->parts[FRONT_OFFSET], from, to);
  for (int axis = 0; axis < view->spaced; axis++)
    view->parts[FRONT_STRIDES + axis] = rescale(f, view->parts[FRONT_STRIDES + axis], from, to);
}

static void resize_last_axis(front *f, front_array *view, base_type type) {
  int last = view->rank - 1;
  uint32_t from = base_type_size(front_type_of(view)), to = base_type_size(type);
  ir_value **length = &view->parts[FRONT_DIMS + last];
  if (view->spaced == view->rank) {
    ir_value *is_dense = equals(f, front_stride(f, view, last), front_element_units(view));
    is_dense = front_op2(f, IR_OR, IR_BOOL, is_dense, equals(f, *length, 1));
    check_view(f, view, type, or_is_empty(f, view, is_dense),
               "its last axis has gaps; pass its :contiguous()");
    view->spaced = last;
  }
  uint32_t group = to / common_factor(from, to); // the fewest elements that make whole new ones
  ir_value *rest = group & (group - 1) ? calculate(f, IR_FLOOR_MOD, *length, group)
                                       : calculate(f, IR_AND, *length, group - 1);
  check_view(f, view, type, equals(f, rest, 0),
             "the bytes of its last axis are not a multiple of that type's size");
  *length = rescale(f, *length, from, to);
}

// The pointer is about to be rounded down to a multiple of `factor` parts, so the offset gains what
// it loses. That and the strides must then be multiples too; the axes with none are so already.
static void align(front *f, const front_array *array, front_array *view, base_type type,
                  uint32_t factor) {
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
  check_view(f, array, type, or_is_empty(f, array, is_aligned),
             "its elements would not be aligned");
}

// Many of these are never used, so describe.c notes the ones that are.
ir_value *front_field_pointer(front *f, ir_value *pointer, base_dtype unit) {
  if (pointer->dtype == unit) return pointer;
  ir_value *recast = ir_new(f->kernel, IR_RECAST, IR_POINTER, 1, &pointer);
  recast->dtype = unit;
  recast->space = pointer->space;
  return front_add(f, recast);
}

ir_value *front_recast(front *f, ir_value *pointer, base_dtype part) {
  if (pointer->dtype != part) f->kernel->recasts |= 1U << pointer->space;
  return front_field_pointer(f, pointer, part);
}

front_list front_view_reinterpret(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  front_refuse_extra(f, args, 2, name);
  const front_array *array = front_array_arg(f, args, 0, name);
  base_type type = front_type_arg(f, args, 1, name);
  base_dtype part = base_type_unit(type);
  front_array *view = front_new_view(f, array);
  if (base_type_size(type) != base_type_size(front_type_of(array))) resize_last_axis(f, view, type);
  uint32_t from = base_type_alignment(front_type_of(array)), to = base_type_alignment(type);
  if (to > from) align(f, array, view, type, to / from);
  rescale_offsets(f, view, type);
  view->parts[FRONT_BASE] = front_recast(f, view->parts[FRONT_BASE], part);
  front_set_type(f, view, type);
  f->asks_f64 |= part == BASE_F64;
  return front_one(f, front_array_value(view));
}

front_array *front_field_view(front *f, const front_array *array, const base_field *field) {
  front_array *view = front_new_view(f, array);
  if (field->length && view->rank == BASE_MAX_RANK)
    front_refuse(f, "the field '%s' would give '%s' more than %d axes", field->name,
                 front_name_of(view), BASE_MAX_RANK);
  front_space_axes(f, view, view->rank);
  rescale_offsets(f, view, field->type);
  ir_value *within = front_i64(f, field->offset / base_type_alignment(field->type));
  view->parts[FRONT_OFFSET] = front_offset_op(f, IR_ADD, view->parts[FRONT_OFFSET], within);
  view->parts[FRONT_BASE] =
      front_field_pointer(f, view->parts[FRONT_BASE], base_type_unit(field->type));
  view->span = front_narrow_span(view->span, array->compound->size, field->offset,
                                 (uint32_t)base_field_size(field));
  view->dtype = field->type.dtype;
  view->compound = field->type.compound;
  if (field->length) view->parts[FRONT_DIMS + view->rank++] = front_i64(f, field->length);
  return view;
}

static front_list view_named_field(front *f, const front_array *array, front_value key) {
  if (key.kind != FRONT_STRING)
    front_refuse(f, "the name of a field of '%s' must be a constant string, not %s",
                 front_name_of(array), front_describe(f, key));
  const base_field *field = base_field_find(array->compound, key.string);
  if (!field || strlen(key.string) != (size_t)key.index)
    front_refuse_field(f, front_name_of(array), array->compound, key);
  return front_one(f, front_array_value(front_field_view(f, array, field)));
}

front_list front_view_field(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  front_refuse_extra(f, args, 2, name);
  front_array *view = front_new_view(f, front_array_arg(f, args, 0, name));
  if (view->compound) return view_named_field(f, view, front_item(args, 1));
  if (front_part_count(view->dtype) == 1)
    front_refuse(f, "the elements of '%s', which holds %s, have no fields", front_name_of(view),
                 base_dtypes[view->dtype].name);
  bool is_second = front_identical(front_item(args, 1), front_string("im"));
  if (!is_second && !front_identical(front_item(args, 1), front_string("re")))
    front_refuse(f, "the fields of '%s' are \"re\" and \"im\"", front_name_of(view));
  front_space_axes(f, view, view->rank);
  view->parts[FRONT_OFFSET] =
      front_offset_op(f, IR_ADD, view->parts[FRONT_OFFSET], front_i64(f, is_second));
  // A half of a complex number is no field of a table, so it leaves the family.
  front_set_type(f, view, base_type_of(base_dtype_part(view->dtype)));
  return front_one(f, front_array_value(view));
}
