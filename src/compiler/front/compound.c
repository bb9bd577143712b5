// Reads compound elements as tables, and writes them and their fields. See compound.h.
#include "compiler/front/compound.h"

#include "compiler/front/parts.h"

#include <string.h>

// Code that runs only if a condition holds. It changes no variable, so there are no paths to join.
typedef struct {
  ir_block *skipped; // NULL if the condition is a constant
} guard;

static guard begin_guard(front *f, ir_value *condition) {
  if (ir_is_constant(condition)) return (guard){0};
  ir_block *from = f->state->block;
  f->state->block = ir_new_block(f->kernel);
  guard made = {ir_new_block(f->kernel)};
  from->location = f->location;
  ir_branch(f->kernel, from, condition, f->state->block, made.skipped);
  return made;
}

// The numbers that the code made are zeros where it was skipped.
static void end_guard(front *f, guard begun, front_list made) {
  if (!begun.skipped) return;
  ir_block *after = ir_new_block(f->kernel);
  ir_jump(f->kernel, f->state->block, after);
  ir_jump(f->kernel, begun.skipped, after);
  f->state->block = after;
  for (int i = 0; i < made.count; i++) {
    ir_type type = made.values[i].ir->type;
    ir_value *zero = ir_is_float(type) ? ir_number(f->kernel, type, 0) : front_i64(f, 0);
    ir_value *phi = ir_new(f->kernel, IR_PHI, type, 2, (ir_value *[]){made.values[i].ir, zero});
    phi->location = f->location;
    ir_insert(after, NULL, phi);
    made.values[i].ir = phi;
  }
}

// Loads a home's parts, or stores them. Returns the place after the last.
static front_value *move_parts(front *f, const front_home *home, front_value *parts, bool stores) {
  if (front_home_is_table(home)) {
    int count = home->length && !front_home_parts(home) ? 0 : front_home_field_count(home);
    for (int i = 0; i < count; i++) {
      front_home field = front_home_field(home, i);
      parts = move_parts(f, &field, parts, stores);
    }
    return parts;
  }
  front_count_step(f);
  const front_array *view = front_home_view(f, home);
  int count = front_part_count(view->dtype);
  ir_value *stored[] = {parts[0].ir, parts[count - 1].ir};
  front_list got = front_move_element(f, view, view->parts[FRONT_OFFSET], stores ? stored : NULL);
  for (int i = 0; i < got.count; i++) parts[i] = got.values[i];
  return parts + count;
}

front_list front_load_parts(front *f, const front_home *home, ir_value *condition) {
  front_list parts = front_new_list(f, front_home_parts(home));
  guard begun = begin_guard(f, condition);
  move_parts(f, home, parts.values, false);
  end_guard(f, begun, parts);
  return parts;
}

front_list *front_load_fields(front *f, const front_home *home, const bool *wanted,
                              ir_value *condition) {
  front_list all = front_new_list(f, front_home_parts(home));
  front_list *fields = IR_NEW(f->kernel, front_list, front_home_field_count(home));
  guard begun = begin_guard(f, condition);
  all.count = 0;
  for (int i = 0; i < front_home_field_count(home); i++) {
    if (!wanted[i]) continue;
    front_home field = front_home_field(home, i);
    front_value *first = all.values + all.count;
    fields[i] =
        (front_list){.values = first, .count = (int)(move_parts(f, &field, first, false) - first)};
    all.count += fields[i].count;
  }
  end_guard(f, begun, all);
  return fields;
}

static front_value class_of(front *f, const base_compound *type) {
  if (!type->class_name) return front_of(FRONT_NIL, 0);
  lua_getfield(f->L, LUA_REGISTRYINDEX, COMPILER_CLASS_NAMED);
  lua_pushstring(f->L, type->class_name);
  lua_call(f->L, 1, 1);
  return front_host_value(f, ir_format(f->kernel, "the class of %s", type->class_name));
}

front_value front_make_compound(front *f, const base_compound *type, const front_value *fields) {
  front_value class = class_of(f, type);
  front_object *made = front_new_object(f, FRONT_RECORD, type->field_count);
  made->metatable = class;
  for (int i = 0; i < made->count; i++) {
    made->keys[i] = front_string(type->fields[i].name);
    made->values[i] = fields[i];
  }
  return front_of(FRONT_OBJECT, made->id);
}

// An array field is a list that scripts never see: see held.c. One that is too long is `true`.
static front_value assemble(front *f, const front_home *home, const front_value **parts) {
  if (!front_home_is_table(home)) {
    *parts += front_part_count(home->type.dtype);
    return front_element_of(f, home->type.dtype, *parts - front_part_count(home->type.dtype));
  }
  if (home->length && !front_home_parts(home)) return front_scalar(front_bool(f, true));
  front_value class = home->length ? front_of(FRONT_NIL, 0) : class_of(f, home->type.compound);
  front_object *table = front_new_object(f, FRONT_RECORD, front_home_field_count(home));
  front_home *own = IR_NEW(f->kernel, front_home, 1);
  *own = *home;
  table->metatable = class;
  table->homes = own;
  table->home_count = 1;
  table->is_element = true;
  for (int i = 0; i < table->count; i++) {
    front_home field = front_home_field(home, i);
    if (front_home_is_table(&field)) field = front_home_named_field(f, home, i);
    table->keys[i] = front_home_key(f, home, i);
    table->values[i] = assemble(f, &field, parts);
  }
  return front_of(FRONT_OBJECT, table->id);
}

front_value front_assemble(front *f, const front_home *home, const front_value *parts) {
  return assemble(f, home, &parts);
}

front_value front_load_compound(front *f, const front_array *array, ir_value *offset) {
  front_home home = front_home_at(f, array, offset);
  return front_assemble(f, &home, front_load_parts(f, &home, front_bool(f, true)).values);
}

static const char *list_fields(front *f, const base_compound *type) {
  enum { MOST_LISTED = 16 };
  const char *names = type->fields[0].name;
  for (int i = 1; i < type->field_count && i < MOST_LISTED; i++)
    names = ir_format(f->kernel, "%s%s%s", names, i + 1 < type->field_count ? ", " : " and ",
                      type->fields[i].name);
  if (type->field_count <= MOST_LISTED) return names;
  return ir_format(f->kernel, "%s and %d more", names, type->field_count - MOST_LISTED);
}

static const char *spell_key(front *f, front_value key) {
  if (key.kind == FRONT_STRING) return ir_format(f->kernel, "'%s'", key.string);
  if (front_is_constant(key) && key.ir->type == IR_I64)
    return ir_format(f->kernel, "[%lld]", (long long)key.ir->integer);
  return ir_format(f->kernel, "whose key is %s", front_describe(f, key));
}

void front_refuse_field(front *f, const char *name, const base_compound *type, front_value key) {
  front_refuse(f, "'%s' has no field %s; its fields are %s", name, spell_key(f, key),
               list_fields(f, type));
}

void front_refuse_member(front *f, const front_home *home, front_value key) {
  const base_compound *type = home->type.compound;
  if (!type->class_name || key.kind != FRONT_STRING) front_refuse_field(f, home->name, type, key);
  front_refuse(f, "'%s' has no field %s, and a %s has no such method; its fields are %s",
               home->name, spell_key(f, key), type->class_name, list_fields(f, type));
}

// A value that is on its way to memory, taken apart.
typedef struct {
  front_list stored, loaded; // its parts, as a store takes them and as a load would give them back
  int *tables;               // the ids of those in it
  int table_count;
  uint32_t table_capacity;
} cargo;

static void take_apart(front *f, const front_home *place, front_value value, cargo *out);

static void take_number(front *f, const front_home *place, front_value value, cargo *out) {
  ir_value *parts[2];
  front_storable(f, &(front_array){.dtype = place->type.dtype, .name = place->name}, value, parts);
  for (int i = 0; i < front_part_count(place->type.dtype); i++) {
    out->stored.values[out->stored.count++] = front_scalar(parts[i]);
    out->loaded.values[out->loaded.count++] = front_as_loaded(f, place->type.dtype, parts[i]);
  }
}

static const char *spell_type(front *f, const front_home *place) {
  const char *name = base_type_name(place->type);
  return place->length ? ir_format(f->kernel, "%s[%u]", name, place->length) : name;
}

static _Noreturn void refuse_value(front *f, const front_home *place, const char *value,
                                   const char *advice) {
  front_refuse(f, "cannot store %s in '%s', which holds %s%s", value, place->name,
               spell_type(f, place), advice);
}

static void take_array(front *f, const front_home *place, front_value value, cargo *out) {
  const front_array *array = value.array;
  ir_value *length = array->parts[FRONT_DIMS];
  if (array->rank != 1) refuse_value(f, place, front_describe(f, value), "");
  front_check(f, front_op2(f, IR_EQ, IR_BOOL, length, front_i64(f, place->length)),
              ir_format(f->kernel, "cannot store an array of length %%i in '%s', which holds %s",
                        front_site_text(f, place->name), front_site_text(f, spell_type(f, place))),
              length, NULL);
  for (int i = 0; i < front_home_field_count(place); i++) {
    front_home entry = front_home_named_field(f, place, i);
    take_apart(f, &entry, front_load_entry(f, array, front_i64(f, i)), out);
  }
}

static front_value key_for(front *f, const front_home *place, int field, bool is_list) {
  return is_list ? front_scalar(front_i64(f, field + 1)) : front_home_key(f, place, field);
}

static void refuse_other_keys(front *f, const front_home *place, const front_object *table,
                              bool is_list) {
  for (int i = 0; i < table->count; i++) {
    front_value key = table->keys[i];
    bool is_known =
        is_list ? front_is_number(key) && key.ir->type == IR_I64 && key.ir->integer >= 1 &&
                      key.ir->integer <= front_home_field_count(place)
                : key.kind == FRONT_STRING && base_field_find(place->type.compound, key.string);
    if (is_known || table->values[i].kind == FRONT_NIL) continue;
    refuse_value(f, place, ir_format(f->kernel, "a table with the field %s", spell_key(f, key)),
                 is_list ? ""
                         : ir_format(f->kernel, "; its fields are %s",
                                     list_fields(f, place->type.compound)));
  }
}

static void take_table(front *f, const front_home *place, front_value value, cargo *out) {
  if (!front_is_table(f, value) || front_is_complex(f, value))
    refuse_value(f, place, front_describe(f, value), "");
  value = front_plain_row(f, value);
  const front_object *table = front_object_of(f, f->state, value);
  if (!table) refuse_value(f, place, "this table of the host's", "");
  if (value.kind == FRONT_OBJECT)
    IR_PUSH(f->kernel, out->tables, out->table_count, out->table_capacity, value.index);
  bool is_list = place->length || (place->type.compound->class_name &&
                                   front_field_index(table, key_for(f, place, 0, true)) >= 0);
  refuse_other_keys(f, place, table, is_list);
  for (int i = 0; i < front_home_field_count(place); i++) {
    front_value key = key_for(f, place, i, is_list), field = front_field_of(table, key);
    if (field.kind == FRONT_NIL)
      refuse_value(f, place, ir_format(f->kernel, "a table with no field %s", spell_key(f, key)),
                   "");
    front_home inner = front_home_named_field(f, place, i);
    take_apart(f, &inner, front_usable_field(f, field), out);
  }
}

static void take_apart(front *f, const front_home *place, front_value value, cargo *out) {
  if (!front_home_is_table(place)) {
    take_number(f, place, value, out);
    return;
  }
  if (place->length && !front_home_parts(place))
    front_refuse(f,
                 "'%s' has over %d numbers, too many to assign or copy whole; assign the other "
                 "fields one by one, and this one's entries in a loop",
                 place->name, FRONT_MAX_COPIED);
  value = front_present(f, value, "store");
  if (place->length && value.kind == FRONT_ARRAY)
    take_array(f, place, value, out);
  else
    take_table(f, place, value, out);
}

static cargo cargo_for(front *f, const front_home *place, front_value value) {
  if (place->marks & HOME_READ_ONLY)
    front_refuse(f, "'%s' is read-only here, as it comes from expand", place->name);
  int count = front_home_parts(place);
  cargo out = {.stored = {.values = IR_NEW(f->kernel, front_value, count)},
               .loaded = {.values = IR_NEW(f->kernel, front_value, count)}};
  take_apart(f, place, value, &out);
  return out;
}

front_list front_storable_parts(front *f, const front_home *place, front_value value) {
  return cargo_for(f, place, value).stored;
}

static void store_parts(front *f, const front_home *place, cargo taken, ir_value *condition) {
  if (front_never(condition)) return;
  guard begun = begin_guard(f, condition);
  move_parts(f, place, taken.stored.values, true);
  end_guard(f, begun, (front_list){0});
}

// Makes a table, and those in it, the ones that are at a home. An array field gets a new list, of
// its `parts`, so that an array that has been replaced stays so.
static void move_in(front *f, front_value value, const front_home *home, const front_value *parts) {
  if (value.kind != FRONT_OBJECT || !front_home_is_table(home)) return;
  front_home *own = IR_NEW(f->kernel, front_home, 1);
  *own = *home;
  front_object *table = front_alter(f, value.index);
  table->homes = own;
  table->home_count = 1;
  for (int i = 0; i < front_home_field_count(home); i++) {
    front_home field = front_home_named_field(f, home, i);
    front_value *held = &table->values[front_field_index(table, front_home_key(f, home, i))];
    if (field.length)
      *held = front_assemble(f, &field, parts);
    else
      move_in(f, *held, &field, parts);
    parts += front_home_parts(&field);
  }
}

// Whether the value is the table that is at a place already. `*was_there` says that it is a table
// that was read from there, whatever has happened since.
static ir_value *is_at(front *f, front_value value, const front_home *place, bool *was_there) {
  value = front_if_present(value);
  bool is_array = value.kind == FRONT_ARRAY && value.array->list;
  if (is_array) value = front_of(FRONT_OBJECT, value.array->list);
  const front_object *table = value.kind == FRONT_OBJECT ? front_find(f->state, value.index) : NULL;
  ir_value *is_there = front_bool(f, false);
  for (int i = 0; table && i < table->home_count; i++) {
    const front_home *home = &table->homes[i];
    if (!front_same_shape(home, place)) continue;
    ir_value *same_place = front_lies_past(f, home, place, 0, 0);
    *was_there =
        !is_array && table->is_element && table->home_count == 1 && front_always(same_place);
    if (home->marks & HOME_UNCERTAIN) continue;
    is_there = front_op2(f, IR_OR, IR_BOOL, is_there,
                         front_and(f, same_place, front_same_version(f, home, place)));
  }
  return is_there;
}

// Gives what is then at the place.
static front_value assign(front *f, const front_home *place, front_value value, int writer) {
  cargo taken = cargo_for(f, place, value);
  ir_value *in_memory = place->parts[HOME_ATTACHED];
  if (!front_home_is_table(place)) {
    store_parts(f, place, taken, in_memory);
    front_note_write(f, place, false);
    front_after_write(f, place, taken.loaded.values, writer);
    return front_assemble(f, place, taken.loaded.values);
  }
  bool goes_back = false;
  ir_value *is_kept = is_at(f, value, place, &goes_back);
  if (front_always(is_kept) && goes_back) return front_if_present(value);
  store_parts(f, place, taken,
              goes_back ? front_and(f, in_memory, front_not(f, is_kept)) : in_memory);
  front_before_copying(f, taken.tables, taken.table_count, front_not(f, is_kept));
  // To go back, it must have been replaced, and that was noted.
  front_note_write(f, place, !goes_back);
  front_after_replacing(f, place, taken.loaded.values, is_kept, writer);
  if (goes_back) {
    move_in(f, front_if_present(value), place, taken.loaded.values);
    return front_if_present(value);
  }
  for (int i = 0; i < taken.table_count; i++) front_alter(f, taken.tables[i])->was_stored = true;
  return writer ? front_assemble(f, place, taken.loaded.values) : value;
}

void front_store_compound(front *f, const front_array *array, ir_value *offset, front_value value) {
  front_home place = front_home_at(f, array, offset);
  assign(f, &place, value, 0);
}

static int find_field(const front_home *home, front_value key) {
  const base_compound *type = home->type.compound;
  bool is_name = key.kind == FRONT_STRING && strlen(key.string) == (size_t)key.index;
  const base_field *field = is_name ? base_field_find(type, key.string) : NULL;
  return field ? (int)(field - type->fields) : -1;
}

static const front_object *element_of(front *f, front_value value) {
  const front_object *table = value.kind == FRONT_OBJECT ? front_find(f->state, value.index) : NULL;
  return table && table->home_count ? table : NULL;
}

ir_value *front_same_element(front *f, front_value a, front_value b) {
  const front_object *left = element_of(f, a), *right = element_of(f, b);
  ir_value *same = front_bool(f, false);
  for (int i = 0; left && right && i < left->home_count; i++) {
    for (int n = 0; n < right->home_count; n++) {
      const front_home *x = &left->homes[i], *y = &right->homes[n];
      if (!front_same_shape(x, y)) continue;
      ir_value *both = front_and(f, front_lies_past(f, x, y, 0, 0), front_same_version(f, x, y));
      same = front_op2(f, IR_OR, IR_BOOL, same, both);
    }
  }
  return same;
}

void front_refuse_raw_element(front *f, front_value table, const char *name) {
  if (element_of(f, table) && !front_is_built_in(f->frame))
    front_refuse(f, "%s cannot take an element of '%s'; make a table of its fields", name,
                 element_of(f, table)->homes->name);
}

static void refuse_if_replaced(front *f, const front_home *home, const char *action) {
  if (home->marks & HOME_UNCERTAIN)
    front_refuse(f,
                 "cannot %s this element of '%s': another thread may have replaced it since it "
                 "was read; read it again after the barrier",
                 action, home->name);
}

front_value front_get_element_field(front *f, const front_object *table, front_value key,
                                    front_value own) {
  const front_home *home = table->homes;
  int index = find_field(home, key);
  if (index < 0 || !home->type.compound->fields[index].length) return front_usable_field(f, own);
  front_home field = front_home_named_field(f, home, index);
  if (!table->is_element || table->home_count > 1)
    front_refuse(f,
                 "where the array '%s' is depends on a run-time branch; use it inside each branch, "
                 "or choose between the arrays themselves",
                 field.name);
  front_array *view = front_home_view(f, &field);
  if (front_home_parts(&field)) {
    view->list = front_usable_field(f, own).index;
  } else {
    // Only a store through a view of another type can replace one that is too long for a list.
    refuse_if_replaced(f, home, "use an array field of");
    front_check(f, home->parts[HOME_ATTACHED], COMPILER_REPLACED_ARRAY, NULL, NULL);
  }
  return front_array_value(view);
}

static void check_not_moved(front *f, const front_home *home) {
  if (home->marks & HOME_COPIED && home->marks & HOME_REPLACED)
    front_refuse(f,
                 "cannot change this element of '%s', which may have been moved since it was "
                 "read; index it where it is now",
                 home->name);
  ir_value *has_moved =
      front_and(f, home->parts[HOME_STORED], front_not(f, home->parts[HOME_ATTACHED]));
  if (front_never(has_moved)) return;
  has_moved = front_and(f, has_moved, front_home_is_present(f, home));
  front_check(f, front_not(f, has_moved), COMPILER_MOVED_ELEMENT, NULL, NULL);
}

void front_set_element_field(front *f, front_value table, front_value key, front_value value) {
  const front_object *before = front_find(f->state, table.index);
  front_value result = value;
  bool has_plain_number = !before->is_element && !front_is_table(f, front_if_present(value));
  for (int i = 0; i < before->home_count; i++) {
    const front_home *home = &before->homes[i];
    int index = find_field(home, key);
    if (index < 0) front_refuse_field(f, home->name, home->type.compound, key);
    refuse_if_replaced(f, home, "change");
    check_not_moved(f, home);
    front_home field = front_home_named_field(f, home, index);
    front_value there = assign(f, &field, value, table.index);
    if (i == 0 && has_plain_number) result = front_present(f, value, "store");
    result = i == 0 && !has_plain_number
                 ? there
                 : front_blend(f, front_home_is_present(f, home), there, result);
  }
  if (!before->is_element && result.kind == FRONT_OBJECT)
    front_alter(f, result.index)->is_element = false;
  front_blend_field(f, table.index, key, front_bool(f, true), result);
}
