// Joins paths. What differs between them is taken apart until only numbers differ, and those become
// phis of the wider type:
//
//   if c then p = {x = 1} else p = {x = y, z = 2} end
//   p = {x = PHI(1, y), z = maybe(present = PHI(false, true), value = PHI(0, 2))}
//
// The invariant: a joined value stands for the value of whichever path was taken. If there is no
// such value (a number on one path, a table on another) it is a conflict, which is an error only
// if it is read. A *column* holds one variable's values, a row for each path.
//
// A loop's header is a join whose back edge comes later: see close.c.
#include "compiler/front/join.h"

#include "compiler/front/argument.h"
#include "compiler/front/flow.h"
#include "compiler/front/tiles.h"

#include <stdlib.h>

// The objects, one from each path, that a joined object stands for.
typedef struct {
  const front_object **sources; // NULL where the path has none
  front_object *result;
  bool postponed; // its fields are still to be joined
} joined;

// Tables may be linked to any depth, and the C stack must not follow. Those further in than this
// are left until the slots are done.
enum { MAX_OBJECT_DEPTH = 16 };

typedef struct {
  front *f;
  front_state **states;
  int count;
  int predecessors; // how many of the states lead here; the rest only say how
                    // general to be
  bool is_loop;
  front_state *result;
  joined *objects;
  int object_count;
  uint32_t object_capacity;
  int depth;
} joiner;

static front_value join_values(joiner *j, const front_value *in, bool eager, const char *name);

static front_value *new_column(joiner *j) { return IR_NEW(j->f->kernel, front_value, j->count); }

static front_value conflict(const char *text) {
  return (front_value){.kind = FRONT_CONFLICT, .string = text};
}

static front_value mismatch(joiner *j, const front_value *in, int a, int b) {
  front *f = j->f;
  f->state = j->states[a];
  const char *first = front_describe(f, in[a]);
  f->state = j->states[b];
  return conflict(
      ir_format(f->kernel, "%s on one path and %s on another", first, front_describe(f, in[b])));
}

// Something of the right type, for a path on which the value is never read.
static ir_value *filler(front *f, ir_value *like, ir_type type) {
  if (type != IR_POINTER)
    return ir_is_float(type) ? ir_number(f->kernel, type, 0) : ir_integer(f->kernel, type, 0);
  base_dtype part = like->dtype;
  while (!ir_has(like, IR_LEAF)) like = like->args[0];
  return front_recast(f, like, part);
}

ir_value *front_phi_operand(front *f, front_value value, front_precision precision) {
  bool is_number = value.ir->type != IR_BOOL && value.ir->type != IR_POINTER;
  return is_number ? front_convert(f, value, precision) : value.ir;
}

static bool is_one_of_a_few(const ir_value *value) {
  int64_t least = 0, most = 0;
  return front_find_bounds(value, &least, &most) && least < most;
}

static front_value join_scalars(joiner *j, const front_value *in, int first, bool eager,
                                const char *name) {
  front *f = j->f;
  ir_value *like = in[first].ir;
  bool is_number = like->type != IR_BOOL && like->type != IR_POINTER, same = true;
  front_precision precision = FRONT_INTEGER;
  for (int i = 0; i < j->count; i++) {
    if (in[i].kind == FRONT_ANY) {
      same &= ir_has(like, IR_LEAF);
      continue;
    }
    if (front_is_boolean(in[i]) != front_is_boolean(in[first])) return mismatch(j, in, first, i);
    same &= front_identical(in[i], in[first]);
    if (is_number && front_precision_of(in[i]) > precision) precision = front_precision_of(in[i]);
  }
  // `false` may yet turn out to mean "nothing", so it is not taken for a boolean in advance.
  bool is_constant_boolean = like->type == IR_BOOL && ir_is_constant(like);
  if (same && (!eager || is_constant_boolean || (f->keeps_bounds && is_one_of_a_few(like))))
    return in[first];
  if (precision == FRONT_WEAK && f->kernel->request->float32) precision = FRONT_F32;
  ir_type type = is_number ? front_type_for(precision) : like->type;
  ir_value *phi = ir_new(f->kernel, IR_PHI, type, j->predecessors + j->is_loop, NULL);
  phi->count = j->predecessors;
  phi->dtype = like->dtype;
  phi->space = like->space;
  phi->name = name;
  phi->location = f->location;
  for (int i = 0; i < j->predecessors; i++) {
    f->state = j->states[i];
    phi->args[i] =
        in[i].kind == FRONT_ANY ? filler(f, like, type) : front_phi_operand(f, in[i], precision);
  }
  ir_insert(j->result->block, NULL, phi);
  return front_number(phi, precision);
}

bool front_same_layout(const front_array *a, const front_array *b) {
  const ir_value *x = a->parts[FRONT_BASE], *y = b->parts[FRONT_BASE];
  return a->rank == b->rank && base_type_equal(front_type_of(a), front_type_of(b)) &&
         x->space == y->space;
}

// An array that meets one with more strides works out its own. A path that only says how general to
// be takes no more code, and needs only a value that is like no other.
static ir_value *part_on_path(joiner *j, int path, const front_array *array, int part) {
  if (front_has_part(array, part)) return array->parts[part];
  if (path >= j->predecessors) return ir_new(j->f->kernel, IR_PHI, IR_I64, 0, NULL);
  j->f->state = j->states[path];
  return front_stride(j->f, array, part - FRONT_STRIDES);
}

static bool has_list(const joiner *j, const front_value *in) {
  for (int i = 0; i < j->count; i++)
    if (in[i].kind == FRONT_ARRAY && in[i].array->list) return true;
  return false;
}

static front_value join_lists(joiner *j, const front_value *in) {
  front_value *column = new_column(j);
  for (int i = 0; i < j->count; i++) {
    j->f->state = j->states[i];
    column[i] = front_list_for_join(j->f, in[i]);
  }
  return join_values(j, column, false, NULL);
}

static front_value join_arrays(joiner *j, const front_value *in, int first, const char *name) {
  const front_array *like = in[first].array;
  front_array *array = IR_NEW(j->f->kernel, front_array, 1);
  *array = *like;
  for (int i = first; i < j->count; i++) {
    if (in[i].kind == FRONT_ANY) continue;
    if (!front_same_layout(in[i].array, like)) return mismatch(j, in, first, i);
    if (in[i].array->spaced > array->spaced) array->spaced = in[i].array->spaced;
    array->read_only |= in[i].array->read_only;
    if (!front_same_span(in[i].array->span, array->span))
      array->span = front_new_span(j->f, base_type_size(front_type_of(like)), j->result->block);
  }
  front_value *column = new_column(j);
  for (int part = 0; part < FRONT_STRIDES + array->spaced; part++) {
    if (!front_has_part(array, part)) continue;
    for (int i = 0; i < j->count; i++)
      column[i] =
          in[i].kind == FRONT_ANY ? in[i] : front_scalar(part_on_path(j, i, in[i].array, part));
    array->parts[part] = join_scalars(j, column, first, false, part ? NULL : name).ir;
  }
  if (has_list(j, in)) {
    front_value list = join_lists(j, in);
    if (list.kind == FRONT_CONFLICT) return list;
    array->list = list.index;
  }
  if (name && array->parts[FRONT_BASE] != like->parts[FRONT_BASE]) array->name = name;
  return (front_value){.kind = FRONT_ARRAY, .array = array};
}

front_maybe front_as_maybe(front *f, front_value value, bool false_is_absent) {
  front_value any = front_of(FRONT_ANY, 0);
  if (value.kind == FRONT_MAYBE) return *value.maybe;
  if (value.kind == FRONT_ANY) return (front_maybe){NULL, any, 0};
  if (value.kind == FRONT_NIL) return (front_maybe){front_bool(f, false), any, FRONT_OR_NIL};
  if (false_is_absent && front_is_false(value)) return (front_maybe){value.ir, any, FRONT_OR_FALSE};
  return (front_maybe){front_bool(f, true), value, 0};
}

static bool is_substantial(front_value value) {
  if (value.kind == FRONT_MAYBE) value = value.maybe->value;
  return value.kind != FRONT_ANY && value.kind != FRONT_NIL && !front_is_boolean(value);
}

static front_value join_maybes(joiner *j, const front_value *in, bool false_is_absent,
                               const char *name) {
  front_value *flags = new_column(j), *values = new_column(j);
  unsigned otherwise = 0;
  for (int i = 0; i < j->count; i++) {
    front_maybe maybe = front_as_maybe(j->f, in[i], false_is_absent);
    flags[i] = maybe.present ? front_scalar(maybe.present) : in[i];
    values[i] = maybe.value;
    otherwise |= maybe.otherwise;
  }
  front_value value = join_values(j, values, false, name);
  if (value.kind == FRONT_CONFLICT) return value;
  const char *flag_name = name ? ir_format(j->f->kernel, "has_%s", name) : NULL;
  return front_optional(j->f, join_values(j, flags, false, flag_name).ir, value, otherwise);
}

const front_object *front_object_of(front *f, const front_state *state, front_value value) {
  if (value.kind == FRONT_OBJECT) return front_find(state, value.index);
  return value.kind == FRONT_TABLE ? front_host_record(f, value) : NULL;
}

front_value front_field_of(const front_object *object, front_value key) {
  if (!object) return front_of(FRONT_ANY, 0);
  int index = front_field_index(object, key);
  return index < 0 ? front_of(FRONT_NIL, 0) : object->values[index];
}

static void gather_keys(joiner *j, const front_object **sources, front_object *result) {
  uint32_t capacity = 0;
  for (int i = 0; i < j->count; i++) {
    if (!sources[i] || (i && sources[i] == sources[i - 1])) continue;
    bool fresh = result->count == 0;
    for (int n = 0; n < sources[i]->count; n++)
      if (fresh || front_field_index(result, sources[i]->keys[n]) < 0)
        IR_PUSH(j->f->kernel, result->keys, result->count, capacity, sources[i]->keys[n]);
  }
  result->values = IR_NEW(j->f->kernel, front_value, result->count);
}

front_value front_home_part(front *f, const front_object *table, const front_home *like, int part) {
  const front_home *home = front_matching_home(table, like);
  if (home) return front_scalar(home->parts[part]);
  if (table && (part == HOME_ATTACHED || part == HOME_STORED))
    return front_scalar(front_bool(f, false));
  if (table && part == HOME_VERSION) return front_scalar(front_i64(f, -1));
  return front_of(FRONT_ANY, 0);
}

static front_home join_home(joiner *j, const front_object **sources, const front_home *like,
                            int first) {
  front_home home = *like;
  front_value *column = new_column(j);
  for (int part = 0; part < HOME_PART_COUNT; part++) {
    for (int i = 0; i < j->count; i++) column[i] = front_home_part(j->f, sources[i], like, part);
    home.parts[part] = join_scalars(j, column, first, false, NULL).ir;
  }
  for (int i = first; i < j->count; i++) {
    const front_home *other = front_matching_home(sources[i], like);
    if (!other) continue;
    home.marks |= other->marks;
    if (!front_same_span(other->span, home.span))
      home.span = front_new_span(j->f, front_home_size(like), j->result->block);
  }
  return home;
}

// The result has every home that any path has.
static void join_homes(joiner *j, const front_object **sources, front_object *result) {
  front_home *homes = NULL;
  uint32_t capacity = 0;
  for (int i = 0; i < j->count; i++) {
    for (int n = 0; sources[i] && n < sources[i]->home_count; n++) {
      if (front_matching_home(result, &sources[i]->homes[n])) continue;
      front_home home = join_home(j, sources, &sources[i]->homes[n], i);
      IR_PUSH(j->f->kernel, homes, result->home_count, capacity, home);
      result->homes = homes;
    }
  }
}

static void join_fields(joiner *j, const front_object **sources, front_object *result,
                        const char *name) {
  front_value *column = new_column(j);
  gather_keys(j, sources, result);
  join_homes(j, sources, result);
  j->depth++;
  for (int n = 0; n < result->count; n++) {
    front_value key = result->keys[n];
    for (int i = 0; i < j->count; i++) column[i] = front_field_of(sources[i], key);
    bool varies = column[0].kind == FRONT_SCALAR && !ir_has(column[0].ir, IR_LEAF);
    bool named = name && key.kind == FRONT_STRING;
    result->values[n] =
        join_values(j, column, j->is_loop && varies && !result->read_only,
                    named ? ir_format(j->f->kernel, "%s_%s", name, key.string) : name);
  }
  for (int i = 0; i < j->count; i++)
    column[i] = sources[i] ? sources[i]->metatable : front_of(FRONT_ANY, 0);
  result->metatable = join_values(j, column, false, NULL);
  j->depth--;
}

// An object that goes into two results would be two objects from here on, so both are read-only.
// An element is known by its home instead.
static front_object *find_joined(joiner *j, const front_object **sources, bool *shared) {
  for (int n = 0; n < j->object_count; n++) {
    int equal = 0;
    for (int i = 0; i < j->count; i++) equal += j->objects[n].sources[i] == sources[i];
    if (equal == j->count) return j->objects[n].result;
  }
  for (int n = 0; n < j->object_count; n++)
    for (int i = 0; i < j->count; i++)
      if (sources[i] && j->objects[n].sources[i] == sources[i] && !sources[i]->is_element)
        *shared = j->objects[n].result->read_only = true;
  return NULL;
}

// Whether a metatable is known only by its fields, as one that each object makes for itself is.
static bool can_join(front *f, front_value metatable) {
  return metatable.kind == FRONT_OBJECT || front_argument_path(f, metatable);
}

static front_value join_objects(joiner *j, const front_value *in, int first, const char *name) {
  front *f = j->f;
  const front_object **sources = IR_NEW(f->kernel, const front_object *, j->count);
  bool read_only = false, is_element = true, was_stored = false, same = in[0].kind == FRONT_OBJECT;
  for (int i = 0; i < j->count; i++) {
    same &= front_identical(in[i], in[0]);
    if (in[i].kind == FRONT_ANY) continue;
    sources[i] = front_object_of(f, j->states[i], in[i]);
    const front_object *a = sources[first], *b = sources[i];
    if (!b || a->kind != b->kind || a->code != b->code) return mismatch(j, in, first, i);
    bool own_metatables = can_join(f, a->metatable) && can_join(f, b->metatable);
    if (!own_metatables && !front_identical(a->metatable, b->metatable))
      return front_tile_name(f, a->metatable)
                 ? mismatch(j, in, first, i)
                 : conflict("tables with different metatables on different paths");
    read_only |= b->read_only;
    is_element &= b->is_element;
    was_stored |= b->was_stored;
  }
  front_object *result = find_joined(j, sources, &read_only);
  if (result) return front_of(FRONT_OBJECT, result->id);
  if (j->object_count >= 16 * FRONT_MAX_FIELDS) return conflict("too many tables");
  result = IR_NEW(f->kernel, front_object, 1);
  *result = (front_object){.id = same ? in[0].index : ++f->object_ids,
                           .is_element = is_element,
                           .was_stored = was_stored,
                           .kind = sources[first]->kind,
                           .code = sources[first]->code,
                           .read_only = read_only};
  joined added = {sources, result, .postponed = j->depth == MAX_OBJECT_DEPTH};
  IR_PUSH(f->kernel, j->objects, j->object_count, j->object_capacity, added);
  if (!added.postponed) join_fields(j, sources, result, name);
  return front_of(FRONT_OBJECT, result->id);
}

static front_value join_choices(joiner *j, const front_value *in, int first, const char *name) {
  front *f = j->f;
  front_choice *parts = IR_NEW(f->kernel, front_choice, j->count);
  front_choice *result = IR_NEW(f->kernel, front_choice, 1);
  front_value *column = new_column(j);
  uint32_t capacity = 0;
  bool functions = front_is_function(j->states[first], in[first]);
  for (int i = 0; i < j->count; i++) {
    column[i] = in[i];
    if (in[i].kind == FRONT_ANY) continue;
    parts[i] = front_as_choice(f, j->states[i], in[i]);
    if (!parts[i].count || front_is_function(j->states[i], in[i]) != functions)
      return mismatch(j, in, first, i);
    column[i] = front_scalar(parts[i].tag);
    for (int n = 0; n < parts[i].count; n++)
      if (front_case_of(result, parts[i].cases[n].tag).kind == FRONT_ANY)
        IR_PUSH(f->kernel, result->cases, result->count, capacity, parts[i].cases[n]);
    if (result->count > FRONT_MAX_FIELDS) return conflict("too many functions or strings");
  }
  if (result->count > 1) result->tag = join_values(j, column, false, name).ir;
  for (front_case *each = result->cases; each < result->cases + result->count; each++) {
    if (each->value.kind != FRONT_OBJECT) continue;
    int holder = -1;
    for (int i = j->count - 1; i >= 0; i--)
      if ((column[i] = front_case_of(&parts[i], each->tag)).kind != FRONT_ANY) holder = i;
    each->value = join_objects(j, column, holder, name);
    if (each->value.kind == FRONT_CONFLICT) return each->value;
  }
  return result->count > 1 ? (front_value){FRONT_CHOICE, .choice = result} : result->cases[0].value;
}

// `eager` asks for a phi even if the paths agree, which spares a loop a second try.
static front_value join_values(joiner *j, const front_value *in, bool eager, const char *name) {
  int first = -1, other = -1;
  bool same = true, absent = false, falses = false, substantial = false, any = false;
  for (int i = 0; i < j->count; i++) {
    if (in[i].kind == FRONT_DEAD || in[i].kind == FRONT_CONFLICT) return in[i];
    any |= in[i].kind == FRONT_ANY;
    if (in[i].kind == FRONT_ANY) continue;
    if (first < 0) first = i;
    if (other < 0 && in[i].kind != in[first].kind) other = i;
    same &= front_identical(in[i], in[first]);
    absent |= in[i].kind == FRONT_NIL || in[i].kind == FRONT_MAYBE;
    falses |= front_is_false(in[i]);
    substantial |= is_substantial(in[i]);
  }
  if (first < 0) return in[0];
  front_kind kind = in[first].kind;
  bool has_parts =
      kind == FRONT_SCALAR || kind == FRONT_MAYBE || kind == FRONT_OBJECT || kind == FRONT_CHOICE;
  // An array that some path lacks needs phis too, since its parts may not dominate the join.
  bool needs_phis = has_parts || (kind == FRONT_ARRAY && (any || has_list(j, in)));
  if (same && !needs_phis) return in[first];
  if (absent || (falses && substantial)) return join_maybes(j, in, substantial, name);
  if (kind == FRONT_STRING || kind == FRONT_CHOICE ||
      front_is_function(j->states[first], in[first]))
    return join_choices(j, in, first, name);
  if (kind == FRONT_OBJECT || kind == FRONT_TABLE) return join_objects(j, in, first, name);
  if (other >= 0) return mismatch(j, in, first, other);
  if (kind == FRONT_SCALAR) return join_scalars(j, in, first, eager, name);
  if (kind == FRONT_ARRAY) return join_arrays(j, in, first, name);
  return conflict("different values of the host's on different paths");
}

static int compare_ids(const void *a, const void *b) {
  return (*(front_object *const *)a)->id - (*(front_object *const *)b)->id;
}

static front_state *join(joiner *j, const bytecode_registers *written) {
  front *f = j->f;
  const front_frame *frame = f->frame;
  front_state *result = j->result = IR_NEW(f->kernel, front_state, 1);
  result->block = ir_new_block(f->kernel);
  front_resize_state(f, result, j->states[0]->slot_count);
  for (int i = 0; i < j->count; i++)
    result->writes = front_join_writes(f, j->states[i]->writes, result->writes);
  front_value *column = new_column(j);
  for (int slot = 0; slot < result->slot_count; slot++) {
    bool captured = false;
    for (int i = 0; i < j->count; i++) {
      column[i] = j->states[i]->slots[slot].value;
      captured |= j->states[i]->slots[slot].captured;
    }
    result->slots[slot].captured = captured;
    // Where only a closure keeps it alive, it does not matter on the paths that made no closure.
    for (int i = 0; captured && i < j->count; i++)
      if (column[i].kind == FRONT_DEAD) column[i].kind = FRONT_ANY;
    if (column[0].kind == FRONT_DEAD) continue;
    int own = slot - frame->base;
    bool varies = captured && column[0].kind == FRONT_SCALAR && !ir_has(column[0].ir, IR_LEAF);
    bool eager = written && (varies || (own >= 0 && bytecode_holds(written, own)));
    const char *name = own >= 0 ? bytecode_local_name(frame->code, own, frame->at) : NULL;
    if (!name && column[0].kind == FRONT_SCALAR) name = column[0].ir->name;
    result->slots[slot].value = join_values(j, column, eager, name);
  }
  for (int n = 0; n < j->object_count; n++)
    if (j->objects[n].postponed) join_fields(j, j->objects[n].sources, j->objects[n].result, NULL);
  result->object_count = result->object_capacity = j->object_count;
  result->objects = IR_NEW(f->kernel, front_object *, j->object_count);
  for (int n = 0; n < j->object_count; n++) result->objects[n] = j->objects[n].result;
  qsort(result->objects, (size_t)j->object_count, sizeof(front_object *), compare_ids);
  for (int i = 0; i < j->predecessors; i++) ir_jump(f->kernel, j->states[i]->block, result->block);
  return result;
}

front_state *front_join(front *f, front_state **states, int count) {
  if (count == 1) return states[0];
  return join(&(joiner){.f = f, .states = states, .count = count, .predecessors = count}, NULL);
}

front_state *front_join_loop(front *f, front_state **states, int count,
                             const bytecode_registers *written) {
  return join(
      &(joiner){.f = f, .states = states, .count = count, .predecessors = 1, .is_loop = true},
      written);
}
