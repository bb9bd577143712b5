// What the files that read the host's values share: host.c for captures, and argument.c for the
// tables, strings and functions that a launch passes.
#ifndef COMPILER_FRONT_HOST_H
#define COMPILER_FRONT_HOST_H

#include "compiler/front/captures.h"
#include "compiler/front/front.h"

// What has been made of an anchored value so far.
typedef struct {
  const bytecode_function *code;
  const front_object *record;
  ir_array *numbers;
  int64_t first; // the key of the first of them
  bool tried_numbers;
  bool is_constant; // the code depends on its being this very value

  // For a table that was reached from an argument. Each way of reaching one has its own anchor,
  // since the next launch may have two tables there. A metatable has its ordinary anchor.
  int step;   // the number of the step that finds it, from 1; else 0
  int parent; // the anchor of the table that has it as a field, or 0
  int depth;
  bool is_metatable;
  int whole; // the anchor of the vector, quaternion or matrix that it is, or is a row of; or 0
  bool tested_floats, has_floats; // for such a whole: by a STEP_FLOATS
  const char *path;               // "world.gravity"
  bool is_layers; // it is the tile layer's own, and never changes, so no launch need look at it
} front_anchored;

typedef struct {
  captures_guard guard;
  front_value value;
  int arg; // if the guard yields a hidden argument
} front_reading;

typedef struct {
  captures_step step;
  front_value value;
  int scalar; // for STEP_SCALAR: its number among the deferred ones
} front_finding;

struct front_captures {
  // Stack indices of three tables: anchor -> value, value -> anchor, and place -> reading, or the
  // negative of a step's number.
  int anchors, numbering, places;
  front_anchored *anchored; // by anchor, less one
  front_reading *readings;
  front_finding *findings; // by step, less one
  struct front_deferred *deferred;
  int anchor_count, count, step_count, deferred_count;
  uint32_t anchor_capacity, capacity, step_capacity, deferred_capacity;
  ir_value *lengths[BASE_MAX_RANK]; // of `over`, once mw.index has been called
  int kept_axes; // by the first call that drops some of its results but not all, or 0
  ir_location dropped_at;
};

static inline front_anchored *front_anchored_of(front *f, front_value value) {
  return &f->captures->anchored[value.index - 1];
}

// host.c. Each of these pops a value, and returns an anchor for it. The first gives the same one
// for the same value, which must be able to be a key.

int front_anchor(front *f);
int front_anchor_apart(front *f);
compiler_object front_inspect_top(front *f);

// Calls the function under `count` arguments for one result. Its error is a refusal.
void front_host_protect(front *f, int count);

// argument.c

// Whether a field of this table, or with a nil key anything else about it, is found by a step.
bool front_argument_covers(front *f, front_value table, front_value key);

// The value of a field, or whatever else a step of that kind reads. One that a kernel cannot have
// is a FRONT_CONFLICT, which says why.
front_value front_argument_read(front *f, int source, front_value table, front_value key);

// After the deferred scalars are numbered: adds the last steps, and lets go of the tables.
void front_argument_finish(front *f);

// deferred.c: scalar hidden arguments that take a place only if the code uses them.

// Makes a value, and sets the scalar's number. One that is `wanted` takes a place even if unused,
// after all the others.
front_value front_defer_scalar(front *f, int kind, const char *name, bool wanted, int *number);

// Gives them their places, once the IR is clean.
void front_place_deferred(front *f);
int front_deferred_place(front *f, int number); // -1 if it has none

#endif
