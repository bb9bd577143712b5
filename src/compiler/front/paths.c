// One operation, done in a different way on each of several paths. Where what Lua does depends on
// something that is known only at run time, the path is split so that each part knows it:
//
//   p.mass, where p has the field on some paths      if has_mass then   the field
//                                                    else               its metatable's __index
//
// Each part brings a list of values, and the lists are joined along with the paths.
#include "compiler/front/front.h"

#include <string.h>

// The values wait in extra slots, which makes them part of the join.
void front_end_path(front *f, front_paths *paths, front_list values) {
  if (!f->state) return;
  paths->base = f->state->slot_count;
  for (int i = 0; i < values.count; i++) front_hold(f, values.values[i]);
  front_list *brought = IR_NEW(f->kernel, front_list, 1);
  *brought = values;
  f->state->brought = brought;
  IR_PUSH(f->kernel, paths->states, paths->count, paths->capacity, f->state);
  f->state = NULL;
}

// An item, on the paths where its list is long enough to have it.
static front_value without_padding(front_list list, int index) {
  front_value item = list.values[index];
  return item.padded && index >= front_least_length(list) ? item.maybe->value : item;
}

static bool is_only_padded(const front_paths *paths, front_value joined, int index) {
  if (joined.kind != FRONT_MAYBE || joined.maybe->otherwise != FRONT_OR_NIL) return false;
  for (int i = 0; i < paths->count; i++) {
    const front_list *brought = paths->states[i]->brought;
    if (index < brought->count && front_may_be_nil(without_padding(*brought, index))) return false;
  }
  return true;
}

front_list front_join_paths(front *f, front_paths *paths) {
  f->state = NULL;
  if (!paths->count) return (front_list){0};
  int least = INT32_MAX, most = 0;
  for (int i = 0; i < paths->count; i++) {
    const front_list *brought = paths->states[i]->brought;
    if (front_least_length(*brought) < least) least = front_least_length(*brought);
    if (brought->count > most) most = brought->count;
  }
  for (int i = 0; least < most && i < paths->count; i++) {
    f->state = paths->states[i];
    for (int n = f->state->brought->count; n < most; n++) front_hold(f, front_of(FRONT_NIL, 0));
    front_hold(f, front_scalar(front_list_length(f, *f->state->brought)));
  }
  f->state = front_join(f, paths->states, paths->count);
  front_list results = front_release(f, paths->base);
  if (least < most) results = (front_list){results.values, most, least, results.values[most].ir};
  for (int i = 0; i < results.count; i++) {
    front_value *result = &results.values[i];
    if (result->kind == FRONT_CONFLICT)
      front_refuse(f, "this gives %s; make it give one kind of value", result->string);
    result->padded = i >= least && is_only_padded(paths, *result, i);
  }
  return results;
}

static front_list join_cases(front *f, front_paths *paths) {
  front_descend(f, -1);
  return front_join_paths(f, paths);
}

static front_list copy_list(front *f, front_list list) {
  list.values = front_list_of(f, list.count, list.values).values;
  return list;
}

static front_list replace_item(front *f, front_list list, int place, front_value value) {
  list = copy_list(f, list);
  list.values[place] = value;
  return list;
}

front_list front_for_each_case(front *f, front_action *action, int detail, front_list args) {
  int place = 0;
  while (place < args.count && args.values[place].kind != FRONT_CHOICE) place++;
  if (place == args.count) return action(f, detail, args);
  const front_choice *choice = args.values[place].choice;
  front_paths paths = {0};
  front_descend(f, 1);
  for (int i = 0; i < choice->count && f->state; i++) {
    front_count_step(f);
    ir_value *taken = front_op2(f, IR_EQ, IR_BOOL, choice->tag, front_i64(f, choice->cases[i].tag));
    front_state *rest = i + 1 < choice->count ? front_split(f, taken) : NULL;
    front_list own = replace_item(f, args, place, choice->cases[i].value);
    if (f->state) front_end_path(f, &paths, front_for_each_case(f, action, detail, own));
    f->state = rest;
  }
  return join_cases(f, &paths);
}

front_list front_for_nil_and_not(front *f, int place, front_action *action, int detail,
                                 front_list args) {
  front_value value = front_item(args, place);
  if (value.kind != FRONT_MAYBE || !front_may_be_nil(value)) return action(f, detail, args);
  if (value.maybe->otherwise != FRONT_OR_NIL)
    front_refuse(f, "a field or an argument here is nil on one path and false on another, which a "
                    "kernel cannot tell apart; use only one of the two");
  front_paths paths = {0};
  front_descend(f, 1);
  front_state *absent = front_split(f, value.maybe->present);
  if (f->state && value.maybe->value.kind != FRONT_ANY)
    front_end_path(f, &paths, action(f, detail, replace_item(f, args, place, value.maybe->value)));
  if (f->state) f->state->block->exit = IR_RETURN;
  f->state = absent;
  if (f->state)
    front_end_path(f, &paths,
                   action(f, detail, replace_item(f, args, place, front_of(FRONT_NIL, 0))));
  return join_cases(f, &paths);
}

static front_list first_unless_nil(front *f, int detail, front_list args) {
  (void)detail;
  return front_one(f, args.values[args.values[0].kind == FRONT_NIL ? 1 : 0]);
}

front_value front_unless_nil(front *f, front_value first, front_value second) {
  if (second.kind == FRONT_NIL || front_identical(first, second)) return first;
  front_list both = front_list_of(f, 2, (front_value[]){first, second});
  return front_for_nil_and_not(f, 0, first_unless_nil, 0, both).values[0];
}

front_list front_for_each_length(front *f, front_action *action, int detail, front_list args) {
  if (!args.length) return action(f, detail, args);
  front_paths paths = {0};
  front_descend(f, 1);
  for (int count = args.least; count <= args.count && f->state; count++) {
    front_count_step(f);
    ir_value *has_so_many = front_op2(f, IR_EQ, IR_BOOL, args.length, front_i64(f, count));
    front_state *rest = count < args.count ? front_split(f, has_so_many) : NULL;
    front_list own = front_new_list(f, count);
    for (int i = 0; i < count; i++) own.values[i] = without_padding(args, i);
    if (f->state)
      front_end_path(f, &paths,
                     count < args.count ? front_run_or_fault(f, action, detail, own)
                                        : action(f, detail, own));
    f->state = rest;
  }
  return join_cases(f, &paths);
}

// The trial runs on a copy of the path, in blocks that nothing leads to. It counts as an unsettled
// loop, so that a refusal comes back here.
const front_refusal *front_try(front *f, front_action *action, int detail, front_list args,
                               front_list *results) {
  front *before = IR_NEW(f->kernel, front, 1);
  *before = *f;
  int blocks = f->kernel->block_count, top = lua_gettop(f->L);
  jmp_buf recover;
  f->recover = &recover;
  f->refusal = NULL;
  f->wants_constant = false;
  f->in_trial = true;
  f->inside.unsettled++;
  f->state = front_copy_state(f, f->state);
  f->state->block = ir_new_block(f->kernel);
  if (setjmp(recover) == 0) *results = action(f, detail, copy_list(f, args));
  front_refusal *refusal = f->refusal ? IR_NEW(f->kernel, front_refusal, 1) : NULL;
  if (refusal)
    *refusal = (front_refusal){f->refusal->location, f->refusal->cause, f->wants_constant};
  // The work that it took still counts, and the numbers that it gave out stay taken.
  before->steps = f->steps;
  before->object_ids = f->object_ids;
  before->tags = f->tags;
  before->tag_count = f->tag_count;
  before->tag_capacity = f->tag_capacity;
  *f = *before;
  f->kernel->block_count = blocks;
  lua_settop(f->L, top);
  return refusal;
}

// Trials within trials would take exponential time. A refusal that unrolling may mend stands.
front_list front_run_or_fault(front *f, front_action *action, int detail, front_list args) {
  front_list results;
  const front_refusal *refusal = f->in_trial ? NULL : front_try(f, action, detail, args, &results);
  if (!refusal || refusal->wants_constant) return action(f, detail, args);
  const char *cause =
      ir_format(f->kernel, "%.*s", (int)strcspn(refusal->cause, "\n"), refusal->cause);
  ir_location location = f->location;
  f->location = refusal->location;
  front_check(f, front_bool(f, false), front_site_text(f, cause), NULL, NULL);
  f->location = location;
  f->state->block->exit = IR_RETURN;
  f->state = NULL;
  return (front_list){0};
}
