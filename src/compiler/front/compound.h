// Compound elements, which act as the tables in a Lua list of tables do.
//
// Reading one loads all its numbers into an ordinary table, and the loads that nothing uses vanish.
// The table remembers its *home*, the place that it was read from. What Lua gets from sharing one
// table among many names comes here from comparing homes:
//
//   local p, q = ps[i], ps[j]
//   p.x = 1        a store; and q.x becomes SELECT(i == j, 1, q.x)
//   ps[k] = r      stores; and p, which keeps its values, is now *attached* only if i ~= k
//
// The invariant: two tables are one Lua table if they have the same home and the same *version*.
// That is 0 while a table is attached, and each assignment that detaches tables gives them a new
// one. So an element's table may be copied freely, as a join does.
//
// compound.c reads and writes, home.c compares homes, alias.c keeps a thread's tables up to date
// with its own writes, and barrier.c with those of other threads. held.c is for array fields.
#ifndef COMPILER_FRONT_COMPOUND_H
#define COMPILER_FRONT_COMPOUND_H

#include "compiler/front/array.h"

enum { FRONT_MAX_COPIED = 256 }; // numbers in an array field that is assigned or copied whole

// A home's run-time values. One that is another path's has the version -1, and is not attached.
// A table that is *stored* has been copied to another element, under any of its names. If it is
// also detached it has *moved*, as in a swap, and a write to it would be lost.
enum { HOME_POINTER, HOME_OFFSET, HOME_ATTACHED, HOME_VERSION, HOME_STORED, HOME_PART_COUNT };

// What may be so of a home on some path. Refusals go by these, which no launch's facts can change.
enum {
  HOME_READ_ONLY = 1 << 0,
  HOME_WAITED = 1 << 1,    // at a barrier, since it was read
  HOME_CONTESTED = 1 << 2, // since it waited, another thread may be replacing it
  HOME_UNCERTAIN = 1 << 3, // and it has waited again, so this thread cannot know if it is attached
  HOME_REPLACED = 1 << 4,  // by this thread, through its own array
  HOME_COPIED = 1 << 5,    // to another element, through another name
  HOME_DETACHED = 1 << 6,  // by this thread, through any array; no refusal goes by this one
};

// An element, or a field of one at any depth.
typedef struct front_home {
  ir_value *parts[HOME_PART_COUNT];
  uint32_t unit;   // the bytes that the offset counts in
  uint32_t within; // the bytes from there on, so that an element and its fields share their parts
  base_type type;
  uint32_t length;      // of an array field; otherwise 0
  const ir_value *root; // the buffer or array that it is in; NULL if a branch decides that
  front_span span;
  const char *name;
  unsigned marks;
} front_home;

// What a kernel that has compound elements keeps beside its paths: see alias.c and barrier.c.
struct front_elements {
  int searches;
  const struct front_write *unseen, *repeated; // since any barrier; and inside any loop
  struct front_reload *reloads;
  struct front_question *questions;
};

// home.c

// The element at an offset from the array's pointer.
front_home front_home_at(front *f, const front_array *array, ir_value *offset);

static inline bool front_home_is_table(const front_home *home) {
  return home->length || home->type.compound;
}
static inline uint32_t front_home_size(const front_home *home) {
  return base_type_size(home->type) * (home->length ? home->length : 1);
}
static inline int front_home_field_count(const front_home *home) {
  return home->length ? (int)home->length : home->type.compound->field_count;
}
static inline bool front_same_shape(const front_home *a, const front_home *b) {
  return base_type_equal(a->type, b->type) && a->length == b->length;
}

// The entries of an array field are its fields, with a list's keys.
front_home front_home_field(const front_home *home, int field);
front_home front_home_named_field(front *f, const front_home *home, int field);
front_value front_home_key(front *f, const front_home *home, int field);

// The parts (see element.c) that its table holds. An array field that is too long has none.
int front_home_parts(const front_home *home);

// An array whose first element is there. It has one axis for an array field, and otherwise none.
front_array *front_home_view(front *f, const front_home *home);

// The table's home that one variable can hold beside this one, or NULL.
const front_home *front_matching_home(const front_object *table, const front_home *home);

// Whether the table would go with what is at `place`, if it lay within that.
bool front_fits_in(const front_home *table, const front_home *place);

// Homes are *related* if they come from one array. Then they are the same, or apart, or one is a
// field of the other. Of any others, only their addresses tell.
static inline bool front_are_related(const front_home *a, const front_home *b) {
  return a->span.family && a->span.family == b->span.family;
}
bool front_may_meet(const front_home *a, const front_home *b); // false only if they never overlap

// Booleans: whether two homes are in the same memory, and the first starts from `least` to `most`
// bytes past the second; and whether they have the same version.
ir_value *front_lies_past(front *f, const front_home *a, const front_home *b, int64_t least,
                          int64_t most);
ir_value *front_same_version(front *f, const front_home *a, const front_home *b);
ir_value *front_home_is_present(front *f, const front_home *home);

static inline bool front_never(const ir_value *truth) {
  return ir_is_constant(truth) && !truth->integer;
}
static inline bool front_always(const ir_value *truth) {
  return ir_is_constant(truth) && truth->integer;
}
static inline ir_value *front_and(front *f, ir_value *a, ir_value *b) {
  return front_op2(f, IR_AND, IR_BOOL, a, b);
}

// compound.c

front_value front_load_compound(front *f, const front_array *array, ir_value *offset);
void front_store_compound(front *f, const front_array *array, ir_value *offset, front_value value);

// Checks that a value may be stored at a place, and gives its parts as a store takes them.
front_list front_storable_parts(front *f, const front_home *place, front_value value);

// Indexing a table that has homes. `own` is what it holds under the key.
front_value front_get_element_field(front *f, const front_object *table, front_value key,
                                    front_value own);
void front_set_element_field(front *f, front_value table, front_value key, front_value value);
_Noreturn void front_refuse_member(front *f, const front_home *home, front_value key); // or method
_Noreturn void front_refuse_field(front *f, const char *name, const base_compound *type,
                                  front_value key);

// Whether two values are one element, by their homes.
ir_value *front_same_element(front *f, front_value a, front_value b);

// Refuses a script's call of a function that would go round an element's metamethods.
void front_refuse_raw_element(front *f, front_value table, const char *name);

// A value with no home, from a value for each of the type's fields.
front_value front_make_compound(front *f, const base_compound *type, const front_value *fields);

// What a home holds, from its parts; and those parts, loaded only if `condition` holds.
front_value front_assemble(front *f, const front_home *home, const front_value *parts);
front_list front_load_parts(front *f, const front_home *home, ir_value *condition);

// The parts of each field that is `wanted`, by field.
front_list *front_load_fields(front *f, const front_home *home, const bool *wanted,
                              ir_value *condition);

// alias.c

// The ids of the tables that have homes, among those that the thread can still reach.
typedef struct {
  int *ids;
  int count;
} front_live;
front_live front_live_elements(front *f);

// `fresh` where the condition holds, and otherwise `old`, with no branch.
front_value front_blend(front *f, ir_value *condition, front_value fresh, front_value old);
void front_blend_field(front *f, int id, front_value key, ir_value *condition, front_value fresh);

// A copy of a table's homes, to be changed.
front_home *front_alter_homes(front *f, int id);

// Each follows a write. In the first two, `parts` are as they would be loaded, or NULL if they are
// not known, and the table `writer` is left to the caller. A replacement leaves all as it is where
// `is_kept` holds, which means that the table that was stored was there already.
void front_after_write(front *f, const front_home *place, const front_value *parts, int writer);
void front_after_replacing(front *f, const front_home *place, const front_value *parts,
                           ir_value *is_kept, int writer);

// Marks the other names of the tables that are about to be stored, if the condition holds.
void front_before_copying(front *f, const int *ids, int count, ir_value *condition);

// These follow a write of a number at an offset, whose parts may be NULL; and a call that was given
// the array's pointer.
void front_after_store(front *f, const front_array *array, ir_value *offset,
                       ir_value *const *stored);
void front_after_lending(front *f, const front_array *array);

// barrier.c

void front_after_sync(front *f, ir_value *sync); // a barrier, a fence or a reduction
void front_note_write(front *f, const front_home *place, bool replaces);

// A boolean: whether another thread may be replacing what is at a home, or may have done so. Code
// that is yet to be translated may decide that, but it is a constant in the end.
ir_value *front_is_contested(front *f, const front_home *home);

// The writes that threads may have made, on either of two paths; and whether the first has all
// those of the second.
const struct front_write *front_join_writes(front *f, const struct front_write *a,
                                            const struct front_write *b);
bool front_has_writes(const struct front_write *all, const struct front_write *some);

// Drops the barriers that were added for reloads and are not needed. It follows ir_clean.
void front_settle_barriers(front *f);

// held.c. The first two take any array.

// A fault if it is an array field that has been replaced.
void front_check_attached(front *f, const front_array *array);

// The element at an index, which is not checked, of an array that has one axis.
front_value front_load_entry(front *f, const front_array *array, ir_value *index);

// An array's list; or, if it has none, a new one that is empty. FRONT_ANY gives itself.
front_value front_list_for_join(front *f, front_value array);

// spell.c

enum { FRONT_MAX_SPELLED = 16 };

// The text of a site that prints a vector, matrix or quaternion, and the numbers that it takes.
// NULL for any other value.
const char *front_spell_compound(front *f, front_value value, front_list *numbers);

#endif
