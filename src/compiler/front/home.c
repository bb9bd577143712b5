// The homes of element tables: their fields, and how two of them lie. See compound.h.
#include "compiler/front/compound.h"

enum { MAX_DEPTH = 8 };

// All arrays of dynamic shared memory are the same bytes.
static const ir_value DYNAMIC_ROOT = {.op = IR_ADDRESS};

static const ir_value *root_of(const ir_value *pointer) {
  while (pointer->op == IR_RECAST) pointer = pointer->args[0];
  if (pointer->op == IR_ADDRESS && !pointer->array->count) return &DYNAMIC_ROOT;
  return ir_has(pointer, IR_LEAF) ? pointer : NULL;
}

static uint32_t size_of(const ir_value *pointer) { return base_dtypes[pointer->dtype].size; }

front_home front_home_at(front *f, const front_array *array, ir_value *offset) {
  ir_value *pointer = array->parts[FRONT_BASE];
  uint32_t unit = size_of(pointer);
  // A recast to a type that is no larger keeps the address.
  while (pointer->op == IR_RECAST && size_of(pointer) <= size_of(pointer->args[0]))
    pointer = pointer->args[0];
  return (front_home){
      .parts = {pointer, offset, front_bool(f, true), front_i64(f, 0), front_bool(f, false)},
      .unit = unit,
      .type = front_type_of(array),
      .root = root_of(pointer),
      .span = array->span,
      .name = front_name_of(array),
      .marks = array->read_only ? HOME_READ_ONLY : 0};
}

front_home front_home_field(const front_home *home, int field) {
  front_home part = *home;
  uint32_t offset = (uint32_t)field * base_type_size(home->type);
  part.length = 0;
  if (!home->length) {
    const base_field *named = &home->type.compound->fields[field];
    part.type = named->type;
    part.length = named->length;
    offset = named->offset;
  }
  part.within += offset;
  part.span = front_narrow_span(home->span, front_home_size(home), offset, front_home_size(&part));
  return part;
}

front_home front_home_named_field(front *f, const front_home *home, int field) {
  front_home part = front_home_field(home, field);
  part.name = home->length ? ir_format(f->kernel, "%s[%d]", home->name, field)
                           : ir_format(f->kernel, "%s.%s", home->name,
                                       home->type.compound->fields[field].name);
  return part;
}

front_value front_home_key(front *f, const front_home *home, int field) {
  return home->length ? front_scalar(front_i64(f, field + 1))
                      : front_string(home->type.compound->fields[field].name);
}

// The parts of a field with all its arrays, or just some number past the limit.
static int64_t count_parts(base_type type, uint32_t length) {
  int64_t each = type.compound ? 0 : front_part_count(type.dtype);
  for (int i = 0; type.compound && i < type.compound->field_count && each <= FRONT_MAX_COPIED; i++)
    each += count_parts(type.compound->fields[i].type, type.compound->fields[i].length);
  return each > FRONT_MAX_COPIED || !length ? each : each * length;
}

int front_home_parts(const front_home *home) {
  if (home->length || !home->type.compound) {
    int64_t count = count_parts(home->type, home->length);
    return count > FRONT_MAX_COPIED ? 0 : (int)count;
  }
  int count = 0;
  for (int i = 0; i < front_home_field_count(home); i++) {
    front_home field = front_home_field(home, i);
    count += front_home_parts(&field);
  }
  return count;
}

// Its offset, in units of a size that divides its own.
static ir_value *offset_in(front *f, const front_home *home, uint32_t size) {
  ir_value *start =
      front_offset_op(f, IR_MUL, home->parts[HOME_OFFSET], front_i64(f, home->unit / size));
  return front_offset_op(f, IR_ADD, start, front_i64(f, home->within / size));
}

front_array *front_home_view(front *f, const front_home *home) {
  ir_value *pointer = front_field_pointer(f, home->parts[HOME_POINTER], base_type_unit(home->type));
  front_array *view = IR_NEW(f->kernel, front_array, 1);
  *view = (front_array){
      .parts = {pointer, offset_in(f, home, size_of(pointer)), front_i64(f, home->length)},
      .dtype = home->type.dtype,
      .compound = home->type.compound,
      .span = home->span,
      .rank = home->length != 0,
      .read_only = home->marks & HOME_READ_ONLY,
      .name = home->name};
  return view;
}

const front_home *front_matching_home(const front_object *table, const front_home *home) {
  const ir_value *pointer = home->parts[HOME_POINTER];
  for (int i = 0; table && i < table->home_count; i++) {
    const front_home *own = &table->homes[i];
    if (front_same_shape(own, home) && own->root == home->root && own->unit == home->unit &&
        own->within == home->within && own->parts[HOME_POINTER]->dtype == pointer->dtype &&
        own->parts[HOME_POINTER]->space == pointer->space)
      return own;
  }
  return NULL;
}

// A struct may be no larger than its one field, and does not go with that.
bool front_fits_in(const front_home *table, const front_home *place) {
  uint32_t size = front_home_size(place);
  if (front_home_size(table) != size) return front_home_size(table) < size;
  for (front_home inner = *table; front_home_is_table(&inner) && front_home_size(&inner) == size;) {
    inner = front_home_field(&inner, 0);
    if (front_same_shape(&inner, place)) return false;
  }
  return true;
}

bool front_may_meet(const front_home *a, const front_home *b) {
  if (front_are_related(a, b)) return a->span.from < b->span.to && b->span.from < a->span.to;
  if (a->parts[HOME_POINTER]->space != b->parts[HOME_POINTER]->space) return false;
  return !a->root || !b->root || a->root == b->root || a->root->op == IR_PARAM;
}

// May say no wrongly, never yes.
static bool is_same_value(const ir_value *a, const ir_value *b, int depth) {
  if (ir_same(a, b)) return true;
  if (!depth || a->op != b->op || !ir_has(a, IR_PURE) || a->type != b->type ||
      a->dtype != b->dtype || a->count != b->count || a->integer != b->integer)
    return false;
  for (int i = 0; i < a->count; i++)
    if (!is_same_value(a->args[i], b->args[i], depth - 1)) return false;
  return true;
}

static ir_value *calculate(front *f, ir_op op, ir_value *a, int64_t b) {
  return front_op2(f, op, IR_I64, a, front_i64(f, b));
}

static bool is_exact(const front_home *home) {
  return home->span.to - home->span.from == front_home_size(home);
}

// Whether the first's place in its element is known, and so is the second's.
static ir_value *lies_past_exactly(front *f, const front_home *a, const front_home *b,
                                   int64_t least, int64_t most) {
  int64_t past = (int64_t)a->span.from - b->span.from;
  if (past < least || past > most) return front_bool(f, false);
  int64_t gap = past - a->within + b->within; // between the offsets, if the element is the same
  if (!gap && a->unit == b->unit)
    return front_op2(f, IR_EQ, IR_BOOL, a->parts[HOME_OFFSET], b->parts[HOME_OFFSET]);
  ir_value *start = calculate(f, IR_MUL, b->parts[HOME_OFFSET], b->unit);
  return front_op2(f, IR_EQ, IR_BOOL, calculate(f, IR_MUL, a->parts[HOME_OFFSET], a->unit),
                   calculate(f, IR_ADD, start, gap));
}

ir_value *front_lies_past(front *f, const front_home *a, const front_home *b, int64_t least,
                          int64_t most) {
  if (!front_may_meet(a, b)) return front_bool(f, false);
  ir_value *p = a->parts[HOME_POINTER], *q = b->parts[HOME_POINTER];
  bool shares_pointer = front_are_related(a, b) || p == q;
  int64_t past = (int64_t)a->within - b->within;
  if (shares_pointer && a->unit == b->unit &&
      is_same_value(a->parts[HOME_OFFSET], b->parts[HOME_OFFSET], MAX_DEPTH))
    return front_bool(f, past >= least && past <= most);
  if (front_are_related(a, b) && is_exact(a) && is_exact(b))
    return lies_past_exactly(f, a, b, least, most);
  ir_value *bytes =
      front_op2(f, IR_SUB, IR_I64, calculate(f, IR_MUL, a->parts[HOME_OFFSET], a->unit),
                calculate(f, IR_MUL, b->parts[HOME_OFFSET], b->unit));
  ir_value *may_overlap = front_bool(f, true);
  if (!shares_pointer) {
    ir_value *distance = front_op2(f, IR_DISTANCE, IR_I64, p, q);
    may_overlap = front_op2(f, IR_NE, IR_BOOL, distance, front_i64(f, IR_FAR_APART));
    bytes = front_op2(f, IR_ADD, IR_I64, bytes, distance);
  }
  bytes = calculate(f, IR_ADD, bytes, past - least);
  return front_and(f, may_overlap,
                   front_op2(f, IR_BELOW, IR_BOOL, bytes, front_i64(f, most - least + 1)));
}

ir_value *front_home_is_present(front *f, const front_home *home) {
  return front_op2(f, IR_LE, IR_BOOL, front_i64(f, 0), home->parts[HOME_VERSION]);
}

ir_value *front_same_version(front *f, const front_home *a, const front_home *b) {
  ir_value *x = a->parts[HOME_VERSION], *y = b->parts[HOME_VERSION];
  if (x == y) return front_home_is_present(f, a);
  if (front_always(a->parts[HOME_ATTACHED]) || front_always(b->parts[HOME_ATTACHED]))
    return front_and(f, a->parts[HOME_ATTACHED], b->parts[HOME_ATTACHED]);
  return front_and(f, front_op2(f, IR_EQ, IR_BOOL, x, y), front_home_is_present(f, a));
}
