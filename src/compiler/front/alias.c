// Keeps the element tables that a thread holds up to date with its own writes. See compound.h.
//
// Each write visits every table that it may reach, and makes new values for those that it would
// change. Nearly all are never used, and vanish. Among related homes a new value is a SELECT. Other
// memory, such as another buffer that may overlap, can be of any type: there a table that the write
// touches loads its fields again.
#include "compiler/front/compound.h"

#include <string.h>

typedef struct {
  front *f;
  const front_object **found;
  int count;
  uint32_t capacity;
} search;

static void visit_object(search *s, front_value value) {
  if (value.kind != FRONT_OBJECT) return;
  front_object *object = (front_object *)front_find(s->f->state, value.index);
  if (object->last_search == s->f->elements->searches) return;
  object->last_search = s->f->elements->searches;
  IR_PUSH(s->f->kernel, s->found, s->count, s->capacity, object);
}

static void visit(search *s, front_value value) {
  value = front_if_present(value);
  if (value.kind == FRONT_ARRAY && value.array->list)
    value = front_of(FRONT_OBJECT, value.array->list);
  visit_object(s, value);
  for (int i = 0; value.kind == FRONT_CHOICE && i < value.choice->count; i++)
    visit_object(s, value.choice->cases[i].value);
}

front_live front_live_elements(front *f) {
  search s = {.f = f};
  f->elements->searches++;
  for (int i = 0; i < f->state->slot_count; i++) visit(&s, f->state->slots[i].value);
  for (int i = 0; i < s.count; i++) {
    const front_object *object = s.found[i];
    for (int n = 0; n < object->count; n++) visit(&s, object->values[n]);
    visit(&s, object->metatable);
  }
  front_live live = {.ids = IR_NEW(f->kernel, int, s.count)};
  for (int i = 0; i < s.count; i++)
    if (s.found[i]->home_count) live.ids[live.count++] = s.found[i]->id;
  return live;
}

front_home *front_alter_homes(front *f, int id) {
  front_object *table = front_alter(f, id);
  front_home *homes = IR_NEW(f->kernel, front_home, table->home_count);
  table->homes = memcpy(homes, table->homes, (size_t)table->home_count * sizeof *homes);
  return homes;
}

static front_value blend_scalars(front *f, ir_value *condition, front_value fresh,
                                 front_value old) {
  if (front_is_boolean(fresh)) return front_scalar(front_select(f, condition, fresh.ir, old.ir));
  front_value both[] = {fresh, old};
  front_precision precision = front_common_precision(f, both, 2, FRONT_INTEGER);
  ir_value *yes = front_convert(f, fresh, precision), *no = front_convert(f, old, precision);
  return front_number(front_select(f, condition, yes, no), precision);
}

static ir_value *select_part(front *f, ir_value *condition, ir_value *yes, ir_value *no) {
  ir_value *chosen = front_select(f, condition, yes, no);
  if (chosen == yes || chosen == no || yes->type != IR_POINTER) return chosen;
  chosen->dtype = yes->dtype;
  chosen->space = yes->space;
  return chosen;
}

// Either may be NULL. What other threads may have done is known of the fresh one.
static front_home blend_homes(front *f, ir_value *condition, const front_home *fresh,
                              const front_home *old) {
  front_home home = fresh ? *fresh : *old, absent = home;
  absent.parts[HOME_ATTACHED] = front_bool(f, false);
  absent.parts[HOME_VERSION] = front_i64(f, -1);
  if (!fresh) fresh = &absent;
  if (!old) old = &absent;
  for (int i = 0; i < HOME_PART_COUNT; i++)
    home.parts[i] = select_part(f, condition, fresh->parts[i], old->parts[i]);
  if (!front_same_span(fresh->span, old->span)) home.span = (front_span){0};
  home.marks |= old->marks & (HOME_READ_ONLY | HOME_COPIED | HOME_DETACHED);
  return home;
}

static front_value blend_tables(front *f, ir_value *condition, const front_object *fresh,
                                const front_object *old) {
  front_object *table = front_new_object(f, FRONT_RECORD, fresh->count);
  table->metatable = fresh->metatable;
  for (int i = 0; i < table->count; i++) {
    table->keys[i] = fresh->keys[i];
    table->values[i] =
        front_blend(f, condition, fresh->values[i], front_field_of(old, fresh->keys[i]));
  }
  front_home *homes = IR_NEW(f->kernel, front_home, fresh->home_count + old->home_count);
  table->homes = homes;
  for (const front_home *home = fresh->homes; home < fresh->homes + fresh->home_count; home++)
    homes[table->home_count++] = blend_homes(f, condition, home, front_matching_home(old, home));
  for (const front_home *home = old->homes; home < old->homes + old->home_count; home++)
    if (!front_matching_home(fresh, home))
      homes[table->home_count++] = blend_homes(f, condition, NULL, home);
  table->is_element = old->is_element;
  table->was_stored = old->was_stored;
  // Where the old one has no home, nothing says that the two are one table.
  if (old->home_count && !old->is_element)
    table->read_only = front_alter(f, old->id)->read_only = true;
  return front_of(FRONT_OBJECT, table->id);
}

front_value front_blend(front *f, ir_value *condition, front_value fresh, front_value old) {
  if (ir_is_constant(condition)) return condition->integer ? fresh : old;
  if (old.kind == FRONT_CONFLICT) return old;
  if (fresh.kind == FRONT_CONFLICT) return fresh;
  if (fresh.kind == FRONT_SCALAR && old.kind == FRONT_SCALAR &&
      front_is_boolean(fresh) == front_is_boolean(old))
    return blend_scalars(f, condition, fresh, old);
  if (fresh.kind == FRONT_OBJECT && old.kind == FRONT_OBJECT)
    return blend_tables(f, condition, front_find(f->state, fresh.index),
                        front_find(f->state, old.index));
  if (old.kind == FRONT_MAYBE && old.maybe->value.kind != FRONT_ANY) {
    front_value value = front_blend(f, condition, fresh, old.maybe->value);
    if (value.kind == FRONT_CONFLICT) return value;
    return front_optional(f, front_op2(f, IR_OR, IR_BOOL, condition, old.maybe->present), value,
                          old.maybe->otherwise);
  }
  const char *text = ir_format(f->kernel, "%s on one path and %s on another",
                               front_describe(f, fresh), front_describe(f, old));
  return (front_value){.kind = FRONT_CONFLICT, .string = text};
}

void front_blend_field(front *f, int id, front_value key, ir_value *condition, front_value fresh) {
  const front_object *table = front_find(f->state, id);
  int index = front_field_index(table, key);
  front_value value = front_blend(f, condition, fresh, table->values[index]);
  front_alter(f, id)->values[index] = value;
}

// Gives the table's field that is at `place`, if one is, what was written there.
static void select_field(front *f, int id, const front_home *home, const front_home *place,
                         const front_value *parts) {
  for (int i = 0; i < front_home_field_count(home); i++) {
    front_home field = front_home_field(home, i);
    if (!front_same_shape(&field, place) || !front_may_meet(&field, place)) continue;
    ir_value *is_hit = front_lies_past(f, &field, place, 0, 0);
    if (!front_never(is_hit)) is_hit = front_and(f, is_hit, front_same_version(f, home, place));
    if (front_never(is_hit)) continue;
    if (front_home_is_table(&field)) field = front_home_named_field(f, home, i);
    front_blend_field(f, id, front_home_key(f, home, i), is_hit, front_assemble(f, &field, parts));
  }
}

// The tables in it see to their own numbers, so it needs new ones only where those were replaced.
static void reload(front *f, int id, const front_home *home, const front_home *place,
                   bool replaces) {
  int count = front_home_field_count(home);
  bool *wanted = IR_NEW(f->kernel, bool, count), wants_any = false;
  for (int i = 0; i < count; i++) {
    front_home field = front_home_field(home, i);
    wanted[i] = front_may_meet(&field, place) &&
                (!front_home_is_table(&field) || (replaces && front_fits_in(&field, place)));
    wants_any |= wanted[i];
  }
  if (!wants_any) return;
  ir_value *is_hit = front_and(f, home->parts[HOME_ATTACHED], place->parts[HOME_ATTACHED]);
  is_hit = front_and(f, is_hit,
                     front_lies_past(f, home, place, 1 - (int64_t)front_home_size(home),
                                     (int64_t)front_home_size(place) - 1));
  if (front_never(is_hit)) return;
  const front_list *fields = front_load_fields(f, home, wanted, is_hit);
  for (int i = 0; i < count; i++) {
    if (!wanted[i]) continue;
    front_home field = front_home_field(home, i);
    if (front_home_is_table(&field)) field = front_home_named_field(f, home, i);
    front_blend_field(f, id, front_home_key(f, home, i), is_hit,
                      front_assemble(f, &field, fields[i].values));
  }
}

static void update(front *f, front_live live, const front_home *place, const front_value *parts,
                   int writer) {
  for (const int *id = live.ids; id < live.ids + live.count; id++) {
    const front_object *table = front_find(f->state, *id);
    for (int i = 0; *id != writer && i < table->home_count; i++) {
      const front_home *home = &table->homes[i];
      if (!front_may_meet(home, place)) continue;
      front_count_step(f);
      bool is_related = parts && front_are_related(home, place);
      // Tables that are detached have no memory to load from.
      bool may_be_detached =
          !front_always(home->parts[HOME_ATTACHED]) && !front_always(place->parts[HOME_ATTACHED]);
      if (is_related || (parts && may_be_detached)) select_field(f, *id, home, place, parts);
      if (!is_related) reload(f, *id, home, place, parts && front_home_is_table(place));
    }
  }
}

void front_after_write(front *f, const front_home *place, const front_value *parts, int writer) {
  update(f, front_live_elements(f), place, parts, writer);
}

// One that no table within reach has.
static ir_value *new_version(front *f, front_live live) {
  ir_value *latest = front_i64(f, 0);
  for (int n = 0; n < live.count; n++) {
    const front_object *table = front_find(f->state, live.ids[n]);
    for (int i = 0; i < table->home_count; i++)
      if (!ir_same(latest, table->homes[i].parts[HOME_VERSION]))
        latest = front_op2(f, IR_MAX, IR_I64, latest, table->homes[i].parts[HOME_VERSION]);
  }
  return front_op2(f, IR_ADD, IR_I64, latest, front_i64(f, 1));
}

void front_after_replacing(front *f, const front_home *place, const front_value *parts,
                           ir_value *is_kept, int writer) {
  front_live live = front_live_elements(f);
  ir_value *version = NULL, *changes = front_not(f, is_kept);
  for (const int *id = live.ids; id < live.ids + live.count; id++) {
    const front_object *table = front_find(f->state, *id);
    for (int i = 0; *id != writer && i < table->home_count; i++) {
      const front_home *home = &table->homes[i];
      if (!front_fits_in(home, place)) continue;
      ir_value *is_hit =
          front_lies_past(f, home, place, 0, front_home_size(place) - front_home_size(home));
      if (front_never(is_hit)) continue;
      is_hit = front_and(f, is_hit, front_and(f, changes, front_same_version(f, home, place)));
      if (!version) version = new_version(f, live);
      front_home *changed = &front_alter_homes(f, *id)[i];
      if (front_are_related(home, place)) changed->marks |= HOME_REPLACED;
      changed->marks |= HOME_DETACHED;
      ir_value **own = changed->parts;
      own[HOME_ATTACHED] = front_and(f, own[HOME_ATTACHED], front_not(f, is_hit));
      own[HOME_VERSION] = front_select(f, is_hit, version, own[HOME_VERSION]);
    }
  }
  update(f, live, place, parts, writer);
}

static void mark_names(front *f, front_live live, const front_home *from, ir_value *condition) {
  for (const int *id = live.ids; id < live.ids + live.count; id++) {
    const front_object *table = front_find(f->state, *id);
    for (int i = 0; i < table->home_count; i++) {
      const front_home *home = &table->homes[i];
      if (!front_same_shape(home, from)) continue;
      ir_value *same_place = front_lies_past(f, home, from, 0, 0);
      if (front_never(same_place)) continue;
      ir_value *is_same = front_and(f, same_place, front_same_version(f, home, from));
      is_same = front_and(f, is_same, condition);
      front_home *changed = &front_alter_homes(f, *id)[i];
      if (front_always(same_place) && front_always(condition) && !front_never(is_same))
        changed->marks |= HOME_COPIED;
      changed->parts[HOME_STORED] = front_op2(f, IR_OR, IR_BOOL, home->parts[HOME_STORED], is_same);
    }
  }
}

void front_before_copying(front *f, const int *ids, int count, ir_value *condition) {
  front_live live = front_live_elements(f);
  for (int n = 0; n < count; n++) {
    const front_object *source = front_find(f->state, ids[n]);
    for (int i = 0; i < source->home_count; i++) mark_names(f, live, &source->homes[i], condition);
  }
}

void front_after_store(front *f, const front_array *array, ir_value *offset,
                       ir_value *const *stored) {
  if (!f->elements) return;
  front_home place = front_home_at(f, array, offset);
  front_value parts[2];
  for (int i = 0; stored && i < front_part_count(array->dtype); i++)
    parts[i] = front_as_loaded(f, array->dtype, stored[i]);
  front_note_write(f, &place, false);
  front_after_write(f, &place, stored ? parts : NULL, 0);
}

// It is as if the function had written one array field that spans all that the pointer reaches.
void front_after_lending(front *f, const front_array *array) {
  if (!f->elements) return;
  front_home place = front_home_at(f, array, array->parts[FRONT_OFFSET]);
  place.span = (front_span){0};
  front_note_write(f, &place, false);
  front_live live = front_live_elements(f);
  for (const int *id = live.ids; id < live.ids + live.count; id++) {
    const front_object *table = front_find(f->state, *id);
    for (int i = 0; i < table->home_count; i++)
      if (front_may_meet(&table->homes[i], &place))
        reload(f, *id, &table->homes[i], &table->homes[i], false);
  }
}
