// Keeps the element tables that a thread holds up to date with other threads' writes, at barriers.
// See compound.h. All threads run this code, so they may have made any write that it has:
//
//   local a = s[0]                           local a = s[n - 1 - t]
//   if t == 0 then a.id = 7 end              mw.sync_threads()
//   mw.sync_threads()    a.id is reloaded    s[t] = a
//                                            mw.sync_threads()    a keeps its values
//
// To replace an element while another thread reads it is a race, so replacements count only once a
// table has waited at a barrier. After one that counts, the thread cannot know whether its table is
// attached, and whatever depends on that is refused.
#include "compiler/front/compound.h"

// A kind of write. Lists of them are shared between states.
typedef struct front_write {
  const struct front_write *next;
  front_home place; // of which only the type, the root, the space and the span count
  bool replaces;
  compiler_scope seen_by; // the widest barrier since
} front_write;

// Reloads that a second barrier keeps ahead of what other threads go on to replace.
typedef struct front_reload {
  struct front_reload *next;
  front_home home;
  const front_list *fields;
  ir_value *barrier;
  bool may_race;
} front_reload;

// A call of front_is_contested whose answer is no, so far. The answer is the OR of two constants.
typedef struct front_question {
  struct front_question *next;
  front_home home;
  ir_value *answer;
} front_question;

static bool is_like(const front_write *a, const front_write *b) {
  const front_home *x = &a->place, *y = &b->place;
  return a->replaces == b->replaces && front_same_shape(x, y) && x->root == y->root &&
         front_same_span(x->span, y->span) &&
         x->parts[HOME_POINTER]->space == y->parts[HOME_POINTER]->space;
}

static bool has_write(const front_write *list, const front_write *write) {
  for (; list; list = list->next)
    if (is_like(list, write) && list->seen_by <= write->seen_by) return true;
  return false;
}

static const front_write *with_write(front *f, const front_write *list, front_write write) {
  if (has_write(list, &write)) return list;
  front_write *added = IR_NEW(f->kernel, front_write, 1);
  *added = write;
  added->next = list;
  return added;
}

const front_write *front_join_writes(front *f, const front_write *a, const front_write *b) {
  for (; b && a != b; b = b->next) a = with_write(f, a, *b);
  return a;
}

bool front_has_writes(const front_write *all, const front_write *some) {
  for (; some && some != all; some = some->next)
    if (!has_write(all, some)) return false;
  return true;
}

// Whether only the launch can tell if they are in the same memory. No refusal may depend on that.
static bool are_in_two_buffers(const front_home *a, const front_home *b) {
  return a->root && b->root && a->root != b->root;
}

static bool may_replace(const front_write *write, const front_home *home) {
  return write->replaces && front_home_is_table(home) && front_may_meet(home, &write->place) &&
         front_fits_in(home, &write->place);
}

static bool may_race(const front_write *write, const front_home *home) {
  return may_replace(write, home) && !are_in_two_buffers(home, &write->place);
}

static bool contests(const front_write *write, const front_home *home) {
  return home->marks & HOME_WAITED && may_race(write, home);
}

ir_value *front_is_contested(front *f, const front_home *home) {
  bool is_contested = home->marks & (HOME_CONTESTED | HOME_UNCERTAIN);
  for (const front_write *write = f->elements->unseen; write; write = write->next)
    is_contested |= contests(write, home);
  if (is_contested || !(home->marks & HOME_WAITED)) return front_bool(f, is_contested);
  ir_value *no = front_bool(f, false);
  ir_value *answer = ir_new(f->kernel, IR_OR, IR_BOOL, 2, (ir_value *[]){no, no});
  answer->location = f->location;
  ir_insert(f->state->block, NULL, answer);
  front_question *asked = IR_NEW(f->kernel, front_question, 1);
  *asked = (front_question){f->elements->questions, *home, answer};
  f->elements->questions = asked;
  return answer;
}

void front_note_write(front *f, const front_home *place, bool replaces) {
  if (place->parts[HOME_POINTER]->space == IR_LOCAL) return;
  struct front_elements *all = f->elements;
  front_write write = {.place = *place, .replaces = replaces};
  // Each try at a loop would make another family, and so another kind of write.
  if (place->span.family && place->span.family->in_loop) write.place.span = (front_span){0};
  f->state->writes = with_write(f, f->state->writes, write);
  all->unseen = with_write(f, all->unseen, write);
  if (f->inside.unsettled) all->repeated = with_write(f, all->repeated, write);
  if (!replaces) return;
  for (front_reload *reload = all->reloads; reload; reload = reload->next)
    reload->may_race |= may_race(&write, &reload->home);
  for (front_question *asked = all->questions; asked; asked = asked->next)
    if (may_race(&write, &asked->home)) asked->answer->args[0] = front_bool(f, true);
  front_live live = front_live_elements(f);
  for (const int *id = live.ids; id < live.ids + live.count; id++) {
    const front_object *table = front_find(f->state, *id);
    for (int i = 0; i < table->home_count; i++)
      if (contests(&write, &table->homes[i])) front_alter_homes(f, *id)[i].marks |= HOME_CONTESTED;
  }
}

// A barrier or fence that has just been added.
typedef struct {
  front *f;
  ir_value *sync;
  compiler_scope scope;
  front_reload *earlier; // the first of the reloads before its own
} meeting;

// Whether a write to something else than the whole table may have changed this field of it. The
// tables in it see to their own numbers.
static bool may_change(const front_write *write, const front_home *home, const front_home *field) {
  if (may_replace(write, home) || !front_may_meet(field, &write->place)) return false;
  return !front_home_is_table(field) || may_replace(write, field);
}

static ir_value *may_share_memory(front *f, const front_home *a, const front_home *b) {
  if (!are_in_two_buffers(a, b)) return front_bool(f, true);
  ir_value *distance = front_op2(f, IR_DISTANCE, IR_I64, (ir_value *)a->root, (ir_value *)b->root);
  return front_op2(f, IR_NE, IR_BOOL, distance, front_i64(f, IR_FAR_APART));
}

static void reload(const meeting *m, int id, const front_home *home, const bool *wanted,
                   ir_value *condition) {
  front *f = m->f;
  front_reload *made = IR_NEW(f->kernel, front_reload, 1);
  *made = (front_reload){.next = f->elements->reloads,
                         .home = *home,
                         .fields = front_load_fields(f, home, wanted, condition)};
  f->elements->reloads = made;
  for (const front_write *write = f->elements->repeated; write; write = write->next)
    made->may_race |= may_race(write, home);
  for (int i = 0; i < front_home_field_count(home); i++) {
    if (!wanted[i]) continue;
    front_home field = front_home_named_field(f, home, i);
    field.marks &= ~(HOME_WAITED | HOME_CONTESTED);
    front_blend_field(f, id, front_home_key(f, home, i), condition,
                      front_assemble(f, &field, made->fields[i].values));
  }
}

static void forbid(front *f, int id, const front_home *home, const bool *wanted) {
  const char *text = ir_format(f->kernel,
                               "cannot read this field: since the element of '%s' was read, other "
                               "threads may have changed it, or replaced it; read the element "
                               "again after the barrier",
                               home->name);
  for (int i = 0; i < front_home_field_count(home); i++)
    if (wanted[i])
      front_blend_field(
          f, id, front_home_key(f, home, i), front_bool(f, true),
          (front_value){FRONT_CONFLICT, .index = FRONT_WHOLE_MESSAGE, .string = text});
}

static bool is_news(const meeting *m, const front_write *write) {
  return write->seen_by < m->scope;
}

// The writes to the table's own buffer come first, and then those to others.
static void catch_up(const meeting *m, int id, const front_home *home, bool in_others) {
  front *f = m->f;
  int count = front_home_field_count(home);
  bool *wanted = IR_NEW(f->kernel, bool, count);
  ir_value *is_shared = front_bool(f, false);
  for (const front_write *write = f->state->writes; write; write = write->next) {
    if (!is_news(m, write) || are_in_two_buffers(home, &write->place) != in_others) continue;
    bool changes = false;
    for (int i = 0; i < count; i++) {
      front_home field = front_home_field(home, i);
      if (may_change(write, home, &field)) changes = wanted[i] = true;
    }
    if (changes)
      is_shared = front_op2(f, IR_OR, IR_BOOL, is_shared, may_share_memory(f, home, &write->place));
  }
  ir_value *condition = front_and(f, is_shared, home->parts[HOME_ATTACHED]);
  if (front_never(condition)) return;
  if (!(home->marks & HOME_UNCERTAIN))
    reload(m, id, home, wanted, condition);
  else if (!in_others)
    forbid(f, id, home, wanted);
}

static void wait_with(const meeting *m, int id) {
  front *f = m->f;
  front_home *homes = front_alter_homes(f, id);
  for (int i = 0, count = front_find(f->state, id)->home_count; i < count; i++) {
    front_home *home = &homes[i];
    if (home->parts[HOME_POINTER]->space == IR_LOCAL || front_never(home->parts[HOME_ATTACHED]))
      continue;
    for (const front_write *write = f->elements->unseen; write; write = write->next)
      if (contests(write, home)) home->marks |= HOME_CONTESTED;
    if (home->marks & HOME_CONTESTED) home->marks |= HOME_UNCERTAIN;
    if (m->sync->op != IR_FENCE) home->marks |= HOME_WAITED;
    catch_up(m, id, home, false);
    catch_up(m, id, home, true);
  }
}

static void add_second_barrier(const meeting *m) {
  front *f = m->f;
  if (f->elements->reloads == m->earlier) return;
  bool is_barrier = m->sync->op == IR_BARRIER;
  ir_value *barrier =
      is_barrier ? ir_copy(f->kernel, m->sync) : ir_new(f->kernel, IR_BARRIER, IR_VOID, 0, NULL);
  if (!is_barrier) barrier->intrinsic = compiler_find_intrinsic("sync_threads");
  barrier->location = f->location;
  ir_insert(f->state->block, NULL, barrier);
  for (front_reload *made = f->elements->reloads; made != m->earlier; made = made->next)
    made->barrier = barrier;
}

void front_after_sync(front *f, ir_value *sync) {
  if (!f->elements) return;
  meeting m = {f, sync, sync->intrinsic->scope, f->elements->reloads};
  if (sync->op != IR_BARRIER && m.scope < SCOPE_BLOCK) return;
  // A thread that has returned is on no path that comes here, and its writes show too.
  f->state->writes = front_join_writes(f, f->state->writes, f->elements->unseen);
  front_live live = front_live_elements(f);
  for (int i = 0; i < live.count; i++) wait_with(&m, live.ids[i]);
  if (sync->op == IR_FENCE) return;
  add_second_barrier(&m);
  const front_write *writes = f->state->writes;
  f->state->writes = f->elements->unseen = NULL;
  for (; writes; writes = writes->next) {
    front_write seen = *writes;
    if (seen.seen_by < m.scope) seen.seen_by = m.scope;
    f->state->writes = with_write(f, f->state->writes, seen);
  }
}

static bool is_used(const front_reload *reload) {
  for (int i = 0; i < front_home_field_count(&reload->home); i++)
    for (int n = 0; n < reload->fields[i].count; n++)
      if (ir_resolve(reload->fields[i].values[n].ir)->block) return true;
  return false;
}

void front_settle_barriers(front *f) {
  for (const front_reload *reload = f->elements->reloads; reload;) {
    ir_value *barrier = reload->barrier;
    bool is_needed = false;
    for (; reload && reload->barrier == barrier; reload = reload->next)
      is_needed |= reload->may_race && is_used(reload);
    if (barrier && barrier->block && !is_needed) ir_remove(barrier);
  }
}
