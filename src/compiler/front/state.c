// What is known on one path: splitting it, and the tables and closures that the kernel has made.
#include "compiler/front/parts.h"

#include <string.h>

static void *duplicate(front *f, const void *items, int count, int room, size_t size) {
  void *copy = ir_alloc(f->kernel, (size_t)room, size);
  return count ? memcpy(copy, items, (size_t)count * size) : copy;
}

front_state *front_copy_state(front *f, const front_state *state) {
  front_state *copy = duplicate(f, state, 1, 1, sizeof *state);
  copy->slot_capacity = state->slot_count;
  copy->slots =
      duplicate(f, state->slots, state->slot_count, state->slot_count, sizeof(front_slot));
  copy->object_capacity = state->object_count;
  copy->objects = duplicate(f, state->objects, state->object_count, state->object_count,
                            sizeof(front_object *));
  return copy;
}

void front_resize_state(front *f, front_state *state, int slot_count) {
  IR_RESERVE(f->kernel, state->slots, state->slot_capacity, slot_count);
  for (int i = state->slot_count; i < slot_count; i++) state->slots[i] = (front_slot){0};
  state->slot_count = slot_count;
}

front_state *front_fork(front *f, ir_value *condition) {
  front_state *other = front_copy_state(f, f->state);
  ir_block *from = f->state->block;
  f->state->block = ir_new_block(f->kernel);
  other->block = ir_new_block(f->kernel);
  from->location = f->location;
  ir_branch(f->kernel, from, condition, f->state->block, other->block);
  return other;
}

front_state *front_split(front *f, ir_value *condition) {
  if (!ir_is_constant(condition)) return front_fork(f, condition);
  if (condition->integer) return NULL;
  front_state *other = f->state;
  f->state = NULL;
  return other;
}

static int object_place(const front_state *state, int id) {
  int low = 0, high = state->object_count - 1;
  while (low < high) {
    int middle = (low + high) / 2;
    if (state->objects[middle]->id < id)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

const front_object *front_find(const front_state *state, int id) {
  return state->objects[object_place(state, id)];
}

front_object *front_new_object(front *f, int kind, int count) {
  front_object *object = IR_NEW(f->kernel, front_object, 1);
  *object = (front_object){.id = ++f->object_ids,
                           .kind = kind,
                           .metatable = front_of(FRONT_NIL, 0),
                           .count = count,
                           .keys = IR_NEW(f->kernel, front_value, count),
                           .values = IR_NEW(f->kernel, front_value, count)};
  for (int i = 0; i < count; i++) object->keys[i] = front_of(FRONT_SLOT, i);
  front_state *state = f->state;
  IR_PUSH(f->kernel, state->objects, state->object_count, state->object_capacity, object);
  return object;
}

// The copy has room for one more field.
static front_object *copy_object(front *f, front_object **place) {
  front_object *copy = *place = duplicate(f, *place, 1, 1, sizeof **place);
  copy->keys = duplicate(f, copy->keys, copy->count, copy->count + 1, sizeof(front_value));
  copy->values = duplicate(f, copy->values, copy->count, copy->count + 1, sizeof(front_value));
  return copy;
}

front_object *front_edit(front *f, int id) {
  front_object **place = &f->state->objects[object_place(f->state, id)];
  if ((*place)->read_only && (*place)->kind == FRONT_BOX)
    front_refuse(f, "cannot assign to this upvalue: which function it belongs to depends on a "
                    "run-time branch; define the function once, before the branch");
  if ((*place)->read_only && front_is_row(f, id))
    front_refuse(f, "cannot change this row: depending on a run-time index or branch, it may be "
                    "held elsewhere too; swap copies, as in m[a], m[b] = mw.vec3(m[b]), "
                    "mw.vec3(m[a]), or change a copy of the matrix");
  if ((*place)->read_only)
    front_refuse(f, "cannot change this table: depending on a run-time branch, it may be captured "
                    "or held by another variable; make a new table instead");
  return copy_object(f, place);
}

front_object *front_alter(front *f, int id) {
  return copy_object(f, &f->state->objects[object_place(f->state, id)]);
}

int front_field_index(const front_object *object, front_value key) {
  for (int i = 0; i < object->count; i++)
    if (front_identical(object->keys[i], key)) return i;
  return -1;
}

void front_close_upvalues(front *f, int first_slot) {
  front_state *state = f->state;
  for (int slot = first_slot; slot < state->slot_count; slot++) {
    if (!state->slots[slot].captured) continue;
    state->slots[slot].captured = false;
    front_object *box = front_new_object(f, FRONT_BOX, 1);
    box->values[0] = state->slots[slot].value;
    for (int i = 0; i < state->object_count; i++) {
      for (int n = 0; state->objects[i]->kind == FRONT_CLOSURE && n < state->objects[i]->count; n++)
        if (front_identical(state->objects[i]->values[n], front_of(FRONT_SLOT, slot)))
          copy_object(f, &state->objects[i])->values[n] = front_of(FRONT_OBJECT, box->id);
    }
  }
}

int front_hold(front *f, front_value value) {
  int slot = f->state->slot_count;
  front_resize_state(f, f->state, slot + 1);
  f->state->slots[slot].value = value;
  return slot;
}

front_list front_release(front *f, int first_slot) {
  if (!f->state) return (front_list){0};
  front_list list = front_new_list(f, f->state->slot_count - first_slot);
  for (int i = 0; i < list.count; i++) list.values[i] = f->state->slots[first_slot + i].value;
  f->state->slot_count = first_slot;
  return list;
}
