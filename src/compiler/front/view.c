// Views made in a kernel: slices, and axes that are reordered, repeated or regrouped. They follow
// the rules of the host's views, with a fault for each of its errors that depends on a size.
#include "compiler/front/array.h"

static ir_value *dim(const front_array *array, int axis) { return array->parts[FRONT_DIMS + axis]; }

static ir_value *calculate(front *f, ir_op op, ir_value *a, ir_value *b) {
  return front_op2(f, op, IR_I64, a, b);
}

static ir_value *test(front *f, ir_op op, ir_value *a, ir_value *b) {
  return front_op2(f, op, IR_BOOL, a, b);
}

static bool is_integer(const ir_value *value, int64_t integer) {
  return ir_is_constant(value) && value->integer == integer;
}

// 0 <= value <= most, where `most` is not negative.
static ir_value *within(front *f, ir_value *value, ir_value *most) {
  return front_not(f, test(f, IR_BELOW, most, value));
}

static const char *quoted_name(front *f, const front_array *array) {
  return front_site_text(f, front_name_of(array));
}

static void check_slice(front *f, const front_array *array, ir_value *fits, ir_value *first,
                        ir_value *count) {
  const char *text =
      ir_format(f->kernel, "slice(%%i, %%i) out of bounds for '%s'", quoted_name(f, array));
  front_check_site(f, fits, (ir_site){text, ABI_SITE_BOUNDS, front_name_of(array)}, first, count);
}

// A range's three numbers, each of which is NULL if it was left out.
typedef struct {
  ir_value *first, *count, *step;
} slice_range;

static void narrow_plainly(front *f, front_array *view, int axis, slice_range range) {
  ir_value *first = range.first ? range.first : front_i64(f, 0);
  ir_value *rest = calculate(f, IR_SUB, dim(view, axis), first);
  ir_value *count = range.count ? range.count : rest;
  ir_value *starts = within(f, first, dim(view, axis));
  check_slice(f, view, test(f, IR_AND, starts, within(f, count, rest)), first, count);
  view->parts[FRONT_OFFSET] = front_axis_offset(f, view, axis, first);
  front_space_axes(f, view, axis);
  view->parts[FRONT_DIMS + axis] = count;
}

static void narrow_by_steps(front *f, front_array *view, int axis, slice_range range) {
  ir_value *zero = front_i64(f, 0), *one = front_i64(f, 1), *length = dim(view, axis);
  front_check(f, test(f, IR_NE, range.step, zero), "a slice's step cannot be 0", NULL, NULL);
  // A step that is longer than the axis takes one element, and is cut so that nothing overflows.
  ir_value *step = range.step, *longest = calculate(f, IR_MAX, length, one);
  if (!ir_is_constant(step) || step->integer != (int8_t)step->integer)
    step = calculate(f, IR_MAX, calculate(f, IR_MIN, step, longest),
                     front_op1(f, IR_NEG, IR_I64, longest));
  ir_value *descends = test(f, IR_LT, step, zero);
  ir_value *first = range.first
                        ? range.first
                        : front_select(f, descends, calculate(f, IR_SUB, length, one), zero);
  ir_value *ahead = front_select(f, descends, calculate(f, IR_ADD, first, one),
                                 calculate(f, IR_SUB, length, first));
  ir_value *pace = calculate(f, IR_MAX, front_op1(f, IR_ABS, IR_I64, step), one);
  ir_value *rest =
      calculate(f, IR_ADD, calculate(f, IR_FLOOR_DIV, calculate(f, IR_SUB, ahead, one), pace), one);
  ir_value *count = range.count ? range.count : rest;
  check_slice(f, view, test(f, IR_AND, within(f, ahead, length), within(f, count, rest)), first,
              count);
  view->parts[FRONT_OFFSET] = front_axis_offset(f, view, axis, first);
  front_space_axes(f, view, axis + 1);
  ir_value **stride = &view->parts[FRONT_STRIDES + axis];
  *stride = front_offset_op(f, IR_MUL, *stride, step);
  view->parts[FRONT_DIMS + axis] = count;
}

static void narrow(front *f, front_array *view, int axis, slice_range range) {
  if (!range.step || is_integer(range.step, 1))
    narrow_plainly(f, view, axis, range);
  else
    narrow_by_steps(f, view, axis, range);
}

static ir_value *optional_integer(front *f, front_list args, int index, const char *name) {
  return front_item(args, index).kind == FRONT_NIL ? NULL : front_integer_arg(f, args, index, name);
}

// The values of a table at the keys from 1 to `most`, less any nils at their end. False if it has
// another key.
static bool read_entries(front *f, front_value table, int most, front_list *entries) {
  const front_object *object =
      table.kind == FRONT_OBJECT ? front_find(f->state, table.index) : front_host_record(f, table);
  if (!object) return false;
  *entries = front_new_list(f, most);
  entries->count = 0;
  for (int i = 0; i < most; i++) entries->values[i] = front_of(FRONT_NIL, 0);
  for (int i = 0; i < object->count; i++) {
    front_value key = object->keys[i];
    if (object->values[i].kind == FRONT_NIL) continue;
    int64_t place = front_is_constant(key) && key.ir->type == IR_I64 ? key.ir->integer : 0;
    if (place < 1 || place > most) return false;
    entries->values[place - 1] = object->values[i];
    if (place > entries->count) entries->count = (int)place;
  }
  return true;
}

static front_value slice_axes(front *f, front_array *view, front_value table, const char *name) {
  front_list entries, range;
  if (!read_entries(f, table, view->rank, &entries))
    front_refuse(f, "a slice of '%s' is a list with at most one entry for each axis, and it has %d",
                 front_name_of(view), view->rank);
  for (int i = 0, axis = 0; i < entries.count; i++) {
    if (!front_is_table(f, entries.values[i])) {
      front_pick(f, view, axis, entries.values[i]);
      continue;
    }
    if (!read_entries(f, entries.values[i], 3, &range))
      front_refuse(f, "a range in a slice is {first, count, step}, and has no other keys");
    narrow(f, view, axis++,
           (slice_range){optional_integer(f, range, 0, name), optional_integer(f, range, 1, name),
                         optional_integer(f, range, 2, name)});
  }
  return view->rank ? front_array_value(view) : front_load(f, view, view->parts[FRONT_OFFSET]);
}

front_list front_view_slice(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  bool is_listed = front_is_table(f, front_item(args, 1));
  front_refuse_extra(f, args, is_listed ? 2 : 4, name);
  front_array *view = front_new_view(f, front_array_arg(f, args, 0, name));
  if (is_listed) return front_one(f, slice_axes(f, view, args.values[1], name));
  bool has_step = front_item(args, 3).kind != FRONT_NIL; // whose sign then says where to start
  slice_range range = {.first =
                           (has_step ? optional_integer : front_integer_arg)(f, args, 1, name)};
  range.count = optional_integer(f, args, 2, name);
  range.step = optional_integer(f, args, 3, name);
  narrow(f, view, 0, range);
  return front_one(f, front_array_value(view));
}

// The arguments, with one list after the array standing for its entries.
static front_list spread_list(front *f, front_list args) {
  front_list entries;
  if (args.count != 2 || !front_is_table(f, args.values[1]) ||
      !read_entries(f, args.values[1], BASE_MAX_RANK, &entries))
    return args;
  return front_concatenate(f, front_one(f, args.values[0]), entries);
}

static front_list reorder(front *f, const front_array *array, const int *order) {
  front_array *view = front_new_view(f, array);
  for (int axis = view->spaced; axis < view->rank; axis++)
    if (order[axis] != axis) view->spaced = axis + 1;
  for (int axis = 0; axis < view->spaced; axis++) {
    view->parts[FRONT_DIMS + axis] = dim(array, order[axis]);
    view->parts[FRONT_STRIDES + axis] = front_stride(f, array, order[axis]);
  }
  return front_one(f, front_array_value(view));
}

front_list front_view_permute(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  args = spread_list(f, args);
  const front_array *array = front_array_arg(f, args, 0, name);
  int order[BASE_MAX_RANK] = {0};
  unsigned seen = 0;
  for (int axis = 0; args.count == 1 + array->rank && axis < array->rank; axis++) {
    const ir_value *given = front_integer_arg(f, args, axis + 1, name);
    if (!ir_is_constant(given) || given->integer < 0 || given->integer >= array->rank) break;
    order[axis] = (int)given->integer;
    seen |= 1U << order[axis];
  }
  if (seen + 1 != 1U << array->rank)
    front_refuse(f, "permute takes each axis of '%s' once, as a constant from 0 to %d",
                 front_name_of(array), array->rank - 1);
  return reorder(f, array, order);
}

front_list front_view_transpose(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  front_refuse_extra(f, args, 1, name);
  const front_array *array = front_array_arg(f, args, 0, name);
  int order[BASE_MAX_RANK] = {0}, last = array->rank - 1;
  if (!last) front_refuse(f, "t swaps the last two axes, and '%s' has one", front_name_of(array));
  for (int axis = 0; axis < last - 1; axis++) order[axis] = axis;
  order[last - 1] = last;
  order[last] = last - 1;
  return reorder(f, array, order);
}

// Sets a view's axes from the arguments, and gives their product. Unless `size` is NULL, one that
// is the constant -1 gets what is left of that.
static ir_value *take_shape(front *f, front_array *view, front_list args, const char *name,
                            ir_value *size, ir_value **fits) {
  view->rank = front_count_axes(f, args, name);
  // The product must not wrap. It cannot if the factors' widths add up to 63 bits or fewer, which
  // leaves room for any buffer that exists; a negative factor has all 64.
  ir_value *product = front_i64(f, 1), *spare = front_i64(f, 0), **open = NULL;
  for (int axis = 0; axis < view->rank; axis++) {
    ir_value **length = &view->parts[FRONT_DIMS + axis];
    *length = front_integer_arg(f, args, axis + 1, name);
    if (size && !open && is_integer(*length, -1)) {
      open = length;
      continue;
    }
    product = calculate(f, IR_MUL, product, *length);
    spare = calculate(f, IR_ADD, spare, front_op1(f, IR_CLZ, IR_I64, *length));
  }
  *fits = test(f, IR_LT, front_i64(f, 64LL * (view->rank - 1 - (open != NULL))), spare);
  if (!open) return product;
  *fits = test(f, IR_AND, *fits, test(f, IR_NE, product, front_i64(f, 0)));
  *open = calculate(f, IR_FLOOR_DIV, size, calculate(f, IR_MAX, product, front_i64(f, 1)));
  return calculate(f, IR_MUL, product, *open);
}

// Call the elements in one step along an axis its period. A new axis with an old one's period takes
// that one's stride, and any other carries on from the axis after it. That is right if each old
// axis does one of those two things too. Axes of length 1 have no say.
static void find_strides(front *f, const front_array *old, front_array *view, ir_value *size) {
  ir_value *one = front_i64(f, 1), *possible = front_bool(f, true);
  ir_value *element = front_i64(f, front_element_units(old)), *next = element;
  ir_value *matches[BASE_MAX_RANK][BASE_MAX_RANK] = {{0}}; // by old axis, and then by new
  for (int axis = old->rank - 1; axis >= 0; axis--) {
    ir_value *period = front_times_axes(f, old, axis + 1, one),
             *stride = front_stride(f, old, axis);
    ir_value *is_unit = test(f, IR_EQ, dim(old, axis), one);
    ir_value *is_kept = test(f, IR_OR, is_unit, test(f, IR_EQ, stride, next));
    for (int to = 0; to < view->rank; to++) {
      ir_value *agree = test(f, IR_EQ, period, front_times_axes(f, view, to + 1, one));
      matches[axis][to] = test(f, IR_AND, agree, front_not(f, is_unit));
      is_kept = test(f, IR_OR, is_kept, agree);
    }
    possible = test(f, IR_AND, possible, is_kept);
    next = front_select(f, is_unit, next, calculate(f, IR_MUL, stride, dim(old, axis)));
  }
  front_check(f, test(f, IR_OR, possible, test(f, IR_EQ, size, front_i64(f, 0))),
              ir_format(f->kernel, "cannot reshape '%s' without a copy; pass its :contiguous()",
                        quoted_name(f, old)),
              NULL, NULL);
  view->spaced = view->rank;
  next = element;
  for (int to = view->rank - 1; to >= 0; to--) {
    for (int axis = 0; axis < old->rank; axis++)
      next = front_select(f, matches[axis][to], front_stride(f, old, axis), next);
    view->parts[FRONT_STRIDES + to] = next;
    next = calculate(f, IR_MUL, next, dim(view, to));
  }
}

front_list front_view_reshape(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  args = spread_list(f, args);
  const front_array *array = front_array_arg(f, args, 0, name);
  front_array *view = front_new_view(f, array);
  ir_value *size = front_times_axes(f, array, 0, front_i64(f, 1)), *fits;
  ir_value *product = take_shape(f, view, args, name, size, &fits);
  front_check(
      f, test(f, IR_AND, fits, test(f, IR_EQ, product, size)),
      ir_format(f->kernel, "cannot reshape '%s' of %%i elements to %%i", quoted_name(f, array)),
      size, product);
  if (array->spaced) find_strides(f, array, view, size);
  return front_one(f, front_array_value(view));
}

front_list front_view_expand(front *f, int detail, const char *name, front_list args) {
  (void)detail;
  args = spread_list(f, args);
  const front_array *array = front_array_arg(f, args, 0, name);
  front_array *view = front_new_view(f, array);
  ir_value *fits, *zero = front_i64(f, 0);
  take_shape(f, view, args, name, NULL, &fits);
  int added = view->rank - array->rank;
  if (added < 0)
    front_refuse(f, "expand cannot take axes away, and '%s' has %d", front_name_of(array),
                 array->rank);
  front_check(f, fits, "a length that expand was given is negative or too large", NULL, NULL);
  const char *text = ir_format(f->kernel, "cannot expand an axis of '%s' from length %%i to %%i",
                               quoted_name(f, array));
  for (int axis = 0; axis < added; axis++) view->parts[FRONT_STRIDES + axis] = zero;
  for (int axis = 0; axis < array->rank; axis++) {
    ir_value *from = dim(array, axis), *to = dim(view, added + axis);
    ir_value *stays = ir_same(from, to) ? front_bool(f, true) : test(f, IR_EQ, from, to);
    front_check(f, test(f, IR_OR, stays, test(f, IR_EQ, from, front_i64(f, 1))), text, from, to);
    view->parts[FRONT_STRIDES + added + axis] =
        front_select(f, stays, front_stride(f, array, axis), zero);
  }
  view->spaced = view->rank;
  view->read_only = true;
  return front_one(f, front_array_value(view));
}
