// Closes a loop: gives the header's phis their operands from the back edge.
//
// It walks the header's values beside the back edge's, as a join would, but may change nothing,
// since the body has already been translated for the header as it is. Each value that comes back
// must fit: a number needs a phi that is wide enough, or must be unchanged, and a table may have no
// new keys. If one does not fit, the caller makes a more general header and translates the body
// again.
#include "compiler/front/join.h"

typedef struct {
  front *f;
  const front_state *header;
  struct pair {
    const front_object *head, *back;
  } * pairs; // the objects that have been matched; their fields are closed last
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
    if (front_precision_of(back) > front_precision_of(head)) return false;
    operand = front_phi_operand(c->f, back, front_precision_of(head));
  }
  phi->count = 2;
  phi->args[1] = operand;
  return true;
}

static bool is_made_in_loop(const closer *c, const ir_array *array) {
  for (const ir_array *made = c->f->kernel->arrays; made != c->f->loop_arrays; made = made->next)
    if (made == array) return true;
  return false;
}

// Every turn makes its array in the same storage, so a pointer to one may not outlive the turn.
static void check_not_kept(const closer *c, const ir_value *pointer) {
  ir_kernel *kernel = c->f->kernel;
  if (kernel->arrays == c->f->loop_arrays) return;
  ir_walk sources = ir_begin_walk(kernel);
  for (; pointer; pointer = ir_walk_next(&sources)) {
    if (pointer->op == IR_ADDRESS && is_made_in_loop(c, pointer->array))
      front_give_up(c->f, "an array made inside a loop cannot be kept for the next turn; call "
                          "mw.array before the loop");
    if (pointer->op == IR_RECAST) ir_walk_add(&sources, pointer->args[0]);
    if (pointer->op != IR_PHI || pointer->block->id <= c->header->block->id) continue;
    for (int i = 0; i < pointer->count; i++) ir_walk_add(&sources, pointer->args[i]);
  }
}

// Only a kernel that has compound elements asks about spans, and so pays for them with a try.
static bool close_span(const closer *c, front_span head, front_span back) {
  return !c->f->elements || front_same_span(head, back) || !head.family ||
         head.family->join == c->header->block;
}

static bool close_array(closer *c, const front_array *head, front_value back) {
  if (back.kind != FRONT_ANY && (back.kind != FRONT_ARRAY || !front_same_layout(head, back.array)))
    return false;
  const ir_value *base = back.kind == FRONT_ARRAY ? back.array->parts[FRONT_BASE] : NULL;
  if (base && base->space == IR_LOCAL) check_not_kept(c, base);
  if (base && (back.array->spaced > head->spaced || (back.array->read_only && !head->read_only)))
    return false;
  if (base && !close_span(c, head->span, back.array->span)) return false;
  for (int part = 0; part < FRONT_STRIDES + head->spaced; part++) {
    if (!front_has_part(head, part)) continue;
    front_value given = back;
    if (base)
      given = front_scalar(front_has_part(back.array, part)
                               ? back.array->parts[part]
                               : front_stride(c->f, back.array, part - FRONT_STRIDES));
    if (!close_scalar(c, front_scalar(head->parts[part]), given)) return false;
  }
  if (!head->list) return !base || !back.array->list;
  return close_value(c, front_of(FRONT_OBJECT, head->list), front_list_for_join(c->f, back));
}

static bool close_object(closer *c, const front_object *head, front_value value) {
  const front_object *back = front_object_of(c->f, c->f->state, value);
  if (!back && value.kind != FRONT_ANY) return false;
  if (back && (back->kind != head->kind || back->code != head->code)) return false;
  if (back && back->read_only && !head->read_only) return false;
  if (back && back->was_stored && !head->was_stored) return false;
  if (back && !back->is_element && head->is_element) return false;
  // One object that came back as two would no longer see its own changes, unless it has none.
  for (int n = 0; n < c->count; n++) {
    struct pair known = c->pairs[n];
    if (known.head == head) return known.back == back;
    bool both_read_only = head->read_only && known.head->read_only;
    if (back && known.back == back && !both_read_only && !back->is_element) return false;
  }
  IR_PUSH(c->f->kernel, c->pairs, c->count, c->capacity, ((struct pair){head, back}));
  return true;
}

// An element of an array that was made in this turn has no home in the next.
static bool outlives_array(const closer *c, const front_home *home) {
  const ir_value *pointer = home->parts[HOME_POINTER];
  if (pointer->space != IR_LOCAL) return false;
  if (!home->root) check_not_kept(c, pointer);
  return home->root && is_made_in_loop(c, home->root->array);
}

static bool close_home(closer *c, const front_home *head, const front_object *table) {
  const front_home *back = front_matching_home(table, head);
  if (back && (back->marks & ~head->marks || !close_span(c, head->span, back->span))) return false;
  for (int part = 0; part < HOME_PART_COUNT; part++)
    if (!close_scalar(c, front_scalar(head->parts[part]), front_home_part(c->f, table, head, part)))
      return false;
  return true;
}

static bool close_fields(closer *c, const front_object *head, const front_object *back) {
  for (int n = 0; back && n < back->home_count; n++)
    if (!front_matching_home(head, &back->homes[n]) && !outlives_array(c, &back->homes[n]))
      return false;
  for (int n = 0; n < head->home_count; n++)
    if (!close_home(c, &head->homes[n], back)) return false;
  for (int n = 0; back && n < back->count; n++)
    if (front_field_index(head, back->keys[n]) < 0) return false;
  for (int n = 0; n < head->count; n++)
    if (!close_value(c, head->values[n], front_field_of(back, head->keys[n]))) return false;
  return close_value(c, head->metatable, back ? back->metatable : front_of(FRONT_ANY, 0));
}

static bool close_choice(closer *c, const front_choice *head, front_value value) {
  front_choice back = front_as_choice(c->f, c->f->state, value);
  if (!back.count && value.kind != FRONT_ANY) return false;
  for (int n = 0; n < back.count; n++)
    if (front_case_of(head, back.cases[n].tag).kind == FRONT_ANY) return false;
  for (int n = 0; n < head->count; n++)
    if (!close_value(c, head->cases[n].value, front_case_of(&back, head->cases[n].tag)))
      return false;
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
    front_maybe maybe = front_as_maybe(c->f, back, !front_is_boolean(head.maybe->value));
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
  if (!front_has_writes(header->writes, f->state->writes)) return false;
  for (int slot = 0; slot < header->slot_count; slot++)
    if (!close_value(&c, header->slots[slot].value, f->state->slots[slot].value)) return false;
  for (int n = 0; n < c.count; n++)
    if (!close_fields(&c, c.pairs[n].head, c.pairs[n].back)) return false;
  // A phi may belong to a value that the join went on to find in conflict.
  IR_EACH_PHI(header->block, phi) {
    if (phi->count == 1) phi->args[1] = phi;
    phi->count = 2;
  }
  ir_jump(f->kernel, f->state->block, header->block);
  return true;
}
