// Joins paths: numbers that differ become phis of the wider type, and tables and closures that
// differ become one, field by field. A loop's header is a join whose back edge comes later.
#include "compiler/front/front.h"

#include <stdlib.h>

// The objects, one from each path, that a joined object stands for.
typedef struct {
  const front_object **sources; // NULL where the path has none
  front_object *result;
} joined;

typedef struct {
  front *f;
  front_state **states;
  int count;
  int real; // the first `real` states are predecessors; the rest only say how general to be
  bool is_loop;
  front_state *result;
  joined *objects;
  int object_count;
  uint32_t object_capacity;
} joiner;

static front_value join_values(joiner *j, const front_value *in, bool eager, const char *name);

static front_value *new_row(joiner *j) { return IR_NEW(j->f->kernel, front_value, j->count); }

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
  while (like->op == IR_PHI) like = like->args[0];
  return like;
}

static ir_value *operand_for(front *f, front_value value, front_rank rank) {
  bool is_number = value.ir->type != IR_BOOL && value.ir->type != IR_POINTER;
  return is_number ? front_convert(f, value, rank) : value.ir;
}

static front_value join_scalars(joiner *j, const front_value *in, int first, bool eager,
                                const char *name) {
  front *f = j->f;
  ir_value *like = in[first].ir;
  bool is_number = like->type != IR_BOOL && like->type != IR_POINTER, same = true;
  front_rank rank = FRONT_INTEGER;
  for (int i = 0; i < j->count; i++) {
    if (in[i].kind == FRONT_ANY) {
      same &= ir_has(like, IR_LEAF);
      continue;
    }
    if (front_is_boolean(in[i]) != front_is_boolean(in[first])) return mismatch(j, in, first, i);
    same &= front_identical(in[i], in[first]);
    if (is_number && front_rank_of(in[i]) > rank) rank = front_rank_of(in[i]);
  }
  // `false` may yet turn out to mean "nothing", so it is not taken for a boolean in advance.
  if (same && (!eager || (like->type == IR_BOOL && ir_is_constant(like)))) return in[first];
  if (rank == FRONT_WEAK && f->kernel->request->float32) rank = FRONT_F32;
  ir_type type = !is_number || rank == FRONT_INTEGER ? like->type
                 : rank == FRONT_F32                 ? IR_F32
                                                     : IR_F64;
  ir_value *phi = ir_new(f->kernel, IR_PHI, type, j->real + j->is_loop, NULL);
  phi->count = j->real;
  phi->dtype = like->dtype;
  phi->space = like->space;
  phi->name = name;
  phi->location = f->location;
  for (int i = 0; i < j->real; i++) {
    f->state = j->states[i];
    phi->args[i] = in[i].kind == FRONT_ANY ? filler(f, like, type) : operand_for(f, in[i], rank);
  }
  ir_insert(j->result->block, NULL, phi);
  return front_ranked(phi, rank);
}

static bool same_layout(const front_array *a, const front_array *b) {
  const ir_value *x = a->parts[FRONT_BASE], *y = b->parts[FRONT_BASE];
  return a->rank == b->rank && x->dtype == y->dtype && x->space == y->space;
}

static front_value join_arrays(joiner *j, const front_value *in, int first, const char *name) {
  const front_array *like = in[first].array;
  front_array *array = IR_NEW(j->f->kernel, front_array, 1);
  *array = *like;
  for (int i = first; i < j->count; i++)
    if (in[i].kind != FRONT_ANY && !same_layout(in[i].array, like))
      return mismatch(j, in, first, i);
  front_value *row = new_row(j);
  for (int part = 0; part < FRONT_DIMS + like->rank; part++) {
    for (int i = 0; i < j->count; i++)
      row[i] = in[i].kind == FRONT_ANY ? in[i] : front_scalar(in[i].array->parts[part]);
    array->parts[part] = join_scalars(j, row, first, false, part ? NULL : name).ir;
  }
  if (name && array->parts[FRONT_BASE] != like->parts[FRONT_BASE]) array->name = name;
  return (front_value){.kind = FRONT_ARRAY, .array = array};
}

static bool is_false(front_value value) {
  return front_is_boolean(value) && front_is_constant(value) && !value.ir->integer;
}

// Takes a value apart. `false` is an absence only beside values that are not booleans.
static front_maybe as_maybe(front *f, front_value value, bool false_is_absent) {
  front_value any = front_of(FRONT_ANY, 0);
  if (value.kind == FRONT_MAYBE) return *value.maybe;
  if (value.kind == FRONT_ANY) return (front_maybe){NULL, any, 0};
  if (value.kind == FRONT_NIL) return (front_maybe){front_bool(f, false), any, FRONT_OR_NIL};
  if (false_is_absent && is_false(value)) return (front_maybe){value.ir, any, FRONT_OR_FALSE};
  return (front_maybe){front_bool(f, true), value, 0};
}

static bool is_substantial(front_value value) {
  if (value.kind == FRONT_MAYBE) value = value.maybe->value;
  return value.kind != FRONT_ANY && value.kind != FRONT_NIL && !front_is_boolean(value);
}

static front_value join_maybes(joiner *j, const front_value *in, bool false_is_absent,
                               const char *name) {
  front_value *flags = new_row(j), *values = new_row(j);
  unsigned otherwise = 0;
  for (int i = 0; i < j->count; i++) {
    front_maybe maybe = as_maybe(j->f, in[i], false_is_absent);
    flags[i] = maybe.present ? front_scalar(maybe.present) : in[i];
    values[i] = maybe.value;
    otherwise |= maybe.otherwise;
  }
  front_value value = join_values(j, values, false, name);
  if (value.kind == FRONT_CONFLICT) return value;
  const char *flag_name = name ? ir_format(j->f->kernel, "has_%s", name) : NULL;
  return front_optional(j->f, join_values(j, flags, false, flag_name).ir, value, otherwise);
}

static const front_object *object_of(front *f, const front_state *state, front_value value) {
  if (value.kind == FRONT_OBJECT) return front_find(state, value.index);
  return value.kind == FRONT_TABLE ? front_host_record(f, value) : NULL;
}

static front_value field_of(const front_object *object, front_value key) {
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

static void join_fields(joiner *j, const front_object **sources, front_object *result,
                        const char *name) {
  front_value *row = new_row(j);
  gather_keys(j, sources, result);
  for (int n = 0; n < result->count; n++) {
    front_value key = result->keys[n];
    for (int i = 0; i < j->count; i++) row[i] = field_of(sources[i], key);
    bool varies = row[0].kind == FRONT_SCALAR && !ir_has(row[0].ir, IR_LEAF);
    bool named = name && key.kind == FRONT_STRING;
    result->values[n] =
        join_values(j, row, j->is_loop && varies && !result->frozen,
                    named ? ir_format(j->f->kernel, "%s_%s", name, key.string) : name);
  }
  for (int i = 0; i < j->count; i++)
    row[i] = sources[i] ? sources[i]->metatable : front_of(FRONT_ANY, 0);
  result->metatable = join_values(j, row, false, NULL);
}

// An object that goes into two results would be two objects from here on, so both are frozen.
static front_object *find_joined(joiner *j, const front_object **sources, bool *shared) {
  for (int n = 0; n < j->object_count; n++) {
    int equal = 0;
    for (int i = 0; i < j->count; i++) equal += j->objects[n].sources[i] == sources[i];
    if (equal == j->count) return j->objects[n].result;
  }
  for (int n = 0; n < j->object_count; n++)
    for (int i = 0; i < j->count; i++)
      if (sources[i] && j->objects[n].sources[i] == sources[i])
        *shared = j->objects[n].result->frozen = true;
  return NULL;
}

static front_value join_objects(joiner *j, const front_value *in, int first, const char *name) {
  front *f = j->f;
  const front_object **sources = IR_NEW(f->kernel, const front_object *, j->count);
  bool frozen = false, same = in[0].kind == FRONT_OBJECT;
  for (int i = 0; i < j->count; i++) {
    same &= front_identical(in[i], in[0]);
    if (in[i].kind == FRONT_ANY) continue;
    sources[i] = object_of(f, j->states[i], in[i]);
    const front_object *a = sources[first], *b = sources[i];
    if (!b || a->kind != b->kind || a->code != b->code) return mismatch(j, in, first, i);
    bool own_metatables = a->metatable.kind == FRONT_OBJECT && b->metatable.kind == FRONT_OBJECT;
    if (!own_metatables && !front_identical(a->metatable, b->metatable))
      return conflict("tables with different metatables on different paths");
    frozen |= b->frozen;
  }
  front_object *result = find_joined(j, sources, &frozen);
  if (result) return front_of(FRONT_OBJECT, result->id);
  if (j->object_count >= 16 * FRONT_MAX_FIELDS) return conflict("too many tables");
  result = IR_NEW(f->kernel, front_object, 1);
  *result = (front_object){.id = same ? in[0].index : ++f->object_ids,
                           .kind = sources[first]->kind,
                           .code = sources[first]->code,
                           .frozen = frozen};
  IR_PUSH(f->kernel, j->objects, j->object_count, j->object_capacity, ((joined){sources, result}));
  join_fields(j, sources, result, name);
  return front_of(FRONT_OBJECT, result->id);
}

static front_value join_choices(joiner *j, const front_value *in, int first, const char *name) {
  front *f = j->f;
  front_choice *parts = IR_NEW(f->kernel, front_choice, j->count);
  front_choice *result = IR_NEW(f->kernel, front_choice, 1);
  front_value *row = new_row(j);
  uint32_t capacity = 0;
  bool functions = front_is_function(j->states[first], in[first]);
  for (int i = 0; i < j->count; i++) {
    row[i] = in[i];
    if (in[i].kind == FRONT_ANY) continue;
    parts[i] = front_as_choice(f, j->states[i], in[i]);
    if (!parts[i].count || front_is_function(j->states[i], in[i]) != functions)
      return mismatch(j, in, first, i);
    row[i] = front_scalar(parts[i].tag);
    for (int n = 0; n < parts[i].count; n++)
      if (front_way_of(result, parts[i].ways[n].tag).kind == FRONT_ANY)
        IR_PUSH(f->kernel, result->ways, result->count, capacity, parts[i].ways[n]);
    if (result->count > FRONT_MAX_FIELDS) return conflict("too many functions or strings");
  }
  if (result->count > 1) result->tag = join_values(j, row, false, name).ir;
  for (front_way *way = result->ways; way < result->ways + result->count; way++) {
    if (way->value.kind != FRONT_OBJECT) continue;
    int holder = -1;
    for (int i = j->count - 1; i >= 0; i--)
      if ((row[i] = front_way_of(&parts[i], way->tag)).kind != FRONT_ANY) holder = i;
    way->value = join_objects(j, row, holder, name);
    if (way->value.kind == FRONT_CONFLICT) return way->value;
  }
  return result->count > 1 ? (front_value){FRONT_CHOICE, .choice = result} : result->ways[0].value;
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
    falses |= is_false(in[i]);
    substantial |= is_substantial(in[i]);
  }
  if (first < 0) return in[0];
  front_kind kind = in[first].kind;
  bool has_parts =
      kind == FRONT_SCALAR || kind == FRONT_MAYBE || kind == FRONT_OBJECT || kind == FRONT_CHOICE;
  if (same && !has_parts && !(any && kind == FRONT_ARRAY)) return in[first];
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
  front_value *row = new_row(j);
  for (int slot = 0; slot < result->slot_count; slot++) {
    bool captured = false;
    for (int i = 0; i < j->count; i++) {
      row[i] = j->states[i]->slots[slot].value;
      captured |= j->states[i]->slots[slot].captured;
    }
    result->slots[slot].captured = captured;
    // Where only a closure keeps it alive, it does not matter on the paths that made no closure.
    for (int i = 0; captured && i < j->count; i++)
      if (row[i].kind == FRONT_DEAD) row[i].kind = FRONT_ANY;
    if (row[0].kind == FRONT_DEAD) continue;
    int own = slot - frame->base;
    bool varies = captured && row[0].kind == FRONT_SCALAR && !ir_has(row[0].ir, IR_LEAF);
    bool eager = written && (varies || (own >= 0 && bytecode_holds(written, own)));
    const char *name = own >= 0 ? bytecode_local_name(frame->code, own, frame->at) : NULL;
    if (!name && row[0].kind == FRONT_SCALAR) name = row[0].ir->name;
    result->slots[slot].value = join_values(j, row, eager, name);
  }
  result->object_count = result->object_capacity = j->object_count;
  result->objects = IR_NEW(f->kernel, front_object *, j->object_count);
  for (int n = 0; n < j->object_count; n++) result->objects[n] = j->objects[n].result;
  qsort(result->objects, (size_t)j->object_count, sizeof(front_object *), compare_ids);
  for (int i = 0; i < j->real; i++) ir_jump(f->kernel, j->states[i]->block, result->block);
  return result;
}

front_state *front_join(front *f, front_state **states, int count) {
  if (count == 1) return states[0];
  return join(&(joiner){.f = f, .states = states, .count = count, .real = count}, NULL);
}

front_state *front_join_loop(front *f, front_state **states, int count,
                             const bytecode_registers *written) {
  return join(&(joiner){.f = f, .states = states, .count = count, .real = 1, .is_loop = true},
              written);
}

// Closing a loop walks the header's values beside the back edge's.
typedef struct {
  front *f;
  const front_state *header;
  const front_object **pairs; // the header's object, then the back edge's
  int count;
  uint32_t capacity;
} closer;

static bool close_value(closer *c, front_value head, front_value back);

static bool close_scalar(closer *c, front_value head, front_value back) {
  ir_value *phi = head.ir;
  if (phi->op != IR_PHI || phi->block != c->header->block)
    return back.kind == FRONT_ANY || front_identical(head, back);
  ir_value *operand = phi;
  if (back.kind != FRONT_ANY) {
    if (back.kind != FRONT_SCALAR || front_is_boolean(back) != front_is_boolean(head)) return false;
    if (front_rank_of(back) > front_rank_of(head)) return false;
    operand = operand_for(c->f, back, front_rank_of(head));
  }
  phi->count = 2;
  phi->args[1] = operand;
  return true;
}

// Whether a pointer may be to `array`, which the loop made.
static bool may_point_to(const closer *c, const ir_value *pointer, const ir_array *array,
                         bool *seen) {
  if (pointer->op == IR_ADDRESS) return pointer->array == array;
  if (pointer->op != IR_PHI || pointer->block->id <= c->header->block->id || seen[pointer->id])
    return false;
  seen[pointer->id] = true;
  for (int i = 0; i < pointer->count; i++)
    if (may_point_to(c, pointer->args[i], array, seen)) return true;
  return false;
}

// Every turn makes its array in the same storage.
static void check_not_kept(const closer *c, const ir_value *pointer) {
  ir_kernel *kernel = c->f->kernel;
  for (const ir_array *made = kernel->arrays; made != c->f->loop_arrays; made = made->next)
    if (made->space == IR_LOCAL &&
        may_point_to(c, pointer, made,
                     ir_scratch(kernel, (size_t)kernel->value_count, sizeof(bool))))
      front_give_up(c->f, "an array made inside a loop cannot be kept for the next turn; call "
                          "mw.array before the loop");
}

static bool close_array(closer *c, const front_array *head, front_value back) {
  if (back.kind != FRONT_ANY && (back.kind != FRONT_ARRAY || !same_layout(head, back.array)))
    return false;
  const ir_value *base = back.kind == FRONT_ARRAY ? back.array->parts[FRONT_BASE] : NULL;
  if (base && base->space == IR_LOCAL) check_not_kept(c, base);
  for (int part = 0; part < FRONT_DIMS + head->rank; part++)
    if (!close_scalar(c, front_scalar(head->parts[part]),
                      base ? front_scalar(back.array->parts[part]) : back))
      return false;
  return true;
}

static bool close_object(closer *c, const front_object *head, front_value value) {
  const front_object *back = object_of(c->f, c->f->state, value);
  if (!back && value.kind != FRONT_ANY) return false;
  if (back && (back->kind != head->kind || back->code != head->code)) return false;
  if (back && back->frozen && !head->frozen) return false;
  for (int n = 0; n < c->count; n += 2) {
    if (c->pairs[n] == head) return c->pairs[n + 1] == back;
    if (back && c->pairs[n + 1] == back && !(head->frozen && c->pairs[n]->frozen)) return false;
  }
  IR_PUSH(c->f->kernel, c->pairs, c->count, c->capacity, head);
  IR_PUSH(c->f->kernel, c->pairs, c->count, c->capacity, back);
  for (int n = 0; back && n < back->count; n++)
    if (front_field_index(head, back->keys[n]) < 0) return false;
  for (int n = 0; n < head->count; n++)
    if (!close_value(c, head->values[n], field_of(back, head->keys[n]))) return false;
  return close_value(c, head->metatable, back ? back->metatable : value);
}

static bool close_choice(closer *c, const front_choice *head, front_value value) {
  front_choice back = front_as_choice(c->f, c->f->state, value);
  if (!back.count && value.kind != FRONT_ANY) return false;
  for (int n = 0; n < back.count; n++)
    if (front_way_of(head, back.ways[n].tag).kind == FRONT_ANY) return false;
  for (int n = 0; n < head->count; n++)
    if (!close_value(c, head->ways[n].value, front_way_of(&back, head->ways[n].tag))) return false;
  return close_scalar(c, front_scalar(head->tag), back.count ? front_scalar(back.tag) : value);
}

static bool close_value(closer *c, front_value head, front_value back) {
  switch (head.kind) {
  case FRONT_DEAD:
  case FRONT_CONFLICT: return true;
  case FRONT_SCALAR: return close_scalar(c, head, back);
  case FRONT_ARRAY: return close_array(c, head.array, back);
  case FRONT_OBJECT: return close_object(c, front_find(c->header, head.index), back);
  case FRONT_CHOICE: return close_choice(c, head.choice, back);
  case FRONT_MAYBE: {
    front_maybe maybe = as_maybe(c->f, back, !front_is_boolean(head.maybe->value));
    return !(maybe.otherwise & ~head.maybe->otherwise) &&
           close_scalar(c, front_scalar(head.maybe->present),
                        maybe.present ? front_scalar(maybe.present) : back) &&
           close_value(c, head.maybe->value, maybe.value);
  }
  default: return back.kind == FRONT_ANY || front_identical(head, back);
  }
}

bool front_close_loop(front *f, const front_state *header) {
  closer c = {.f = f, .header = header};
  for (int slot = 0; slot < header->slot_count; slot++)
    if (!close_value(&c, header->slots[slot].value, f->state->slots[slot].value)) return false;
  // A phi may belong to a value that the join went on to find in conflict.
  IR_EACH_PHI(header->block, phi) {
    if (phi->count == 1) phi->args[1] = phi;
    phi->count = 2;
  }
  ir_jump(f->kernel, f->state->block, header->block);
  return true;
}
