// Array fields that a thread holds. See compound.h.
//
// Such an array is a view of memory, and carries the list that its element keeps for the field. So
// the list follows every write and replacement, even after the element's table has gone:
//
//   local old = p[i].w
//   p[j].w = {7, 8}      old's list is now attached only if i ~= j
//   x = old[0]           SELECT(i == j, the list's first entry, a load)
//
// After a join, the list has no home on a path where the array is any other.
#include "compiler/front/compound.h"

static const front_object *list_of(front *f, const front_array *array) {
  return array->list ? front_find(f->state, array->list) : NULL;
}

static ir_value *either(front *f, ir_value *a, ir_value *b) {
  return front_op2(f, IR_OR, IR_BOOL, a, b);
}

// The condition, on the paths where the list has that home.
static ir_value *at_home(front *f, const front_object *list, const front_home *home,
                         ir_value *condition) {
  if (front_never(condition) || (list->is_element && list->home_count == 1)) return condition;
  return front_and(f, front_home_is_present(f, home), condition);
}

static ir_value *is_detached(front *f, const front_object *list) {
  ir_value *found = front_bool(f, false);
  for (const front_home *home = list->homes; home < list->homes + list->home_count; home++)
    if (home->marks & HOME_DETACHED)
      found = either(f, found, at_home(f, list, home, front_not(f, home->parts[HOME_ATTACHED])));
  return found;
}

void front_check_attached(front *f, const front_array *array) {
  const front_object *list = list_of(f, array);
  if (!list) return;
  for (int i = 0; i < list->home_count; i++)
    if (list->homes[i].marks & HOME_UNCERTAIN)
      front_refuse(f,
                   "cannot change or view the array '%s': another thread may have replaced it "
                   "since it was read; read it again after the barrier",
                   list->homes[i].name);
  front_check(f, front_not(f, is_detached(f, list)), COMPILER_REPLACED_ARRAY, NULL, NULL);
}

// Where the condition holds, gives what was loaded the numbers of an entry. Tables keep their
// homes.
static front_value overlay(front *f, ir_value *condition, front_value entry, front_value loaded) {
  entry = front_if_present(entry);
  const front_object *table =
      loaded.kind == FRONT_OBJECT ? front_find(f->state, loaded.index) : NULL;
  if (!table || !table->home_count || entry.kind != FRONT_OBJECT)
    return front_blend(f, condition, entry, loaded);
  const front_object *kept = front_find(f->state, entry.index);
  front_object *changed = front_alter(f, loaded.index);
  for (int i = 0; i < table->count; i++)
    changed->values[i] =
        overlay(f, condition, front_field_of(kept, table->keys[i]), table->values[i]);
  return loaded;
}

// The tables in an entry go with the array. They count as moved, so that a write to one is a fault.
static void detach(front *f, front_value value, const front_object *list, ir_value *condition) {
  if (value.kind != FRONT_OBJECT || !front_find(f->state, value.index)->home_count) return;
  front_home *own = front_alter_homes(f, value.index);
  own->parts[HOME_ATTACHED] = front_not(f, condition);
  own->parts[HOME_STORED] = condition;
  for (const front_home *home = list->homes; home < list->homes + list->home_count; home++) {
    own->marks |= home->marks & (HOME_UNCERTAIN | HOME_DETACHED);
    if (front_never(condition)) continue;
    own->parts[HOME_VERSION] =
        front_op2(f, IR_MAX, IR_I64, own->parts[HOME_VERSION], home->parts[HOME_VERSION]);
  }
  const front_object *table = front_find(f->state, value.index);
  for (int i = 0; i < table->count; i++) detach(f, table->values[i], list, condition);
}

front_value front_load_entry(front *f, const front_array *array, ir_value *index) {
  front_value value = front_load(f, array, front_axis_offset(f, array, 0, index));
  const front_object *list = list_of(f, array);
  if (!list) return value;
  ir_value *detached = is_detached(f, list), *is_kept = detached;
  for (const front_home *home = list->homes; home < list->homes + list->home_count; home++)
    is_kept = either(f, is_kept, at_home(f, list, home, front_is_contested(f, home)));
  if (front_never(is_kept)) return value;
  bool is_known = ir_is_constant(index);
  for (int i = 0; i < list->count; i++) {
    int64_t at = list->keys[i].ir->integer - 1;
    if (is_known && index->integer != at) continue;
    front_count_step(f);
    ir_value *is_this = front_op2(f, IR_EQ, IR_BOOL, index, front_i64(f, at));
    value = overlay(f, front_and(f, is_kept, is_this), list->values[i], value);
  }
  detach(f, value, list, detached);
  return front_usable_field(f, value);
}

front_value front_list_for_join(front *f, front_value array) {
  if (array.kind == FRONT_ANY) return array;
  int list = array.array->list;
  return front_of(FRONT_OBJECT, list ? list : front_new_object(f, FRONT_RECORD, 0)->id);
}
