// Functions and strings that depend on a run-time branch. Each use branches again, on a tag.
#include "compiler/front/front.h"

struct front_tag {
  front_value value;
  const bytecode_function *code; // of a closure, whose `value` does not matter
};

bool front_is_function(const front_state *state, front_value value) {
  switch (value.kind) {
  case FRONT_FUNCTION:
  case FRONT_LIBRARY:
  case FRONT_INTRINSIC:
  case FRONT_FOREIGN: return true;
  case FRONT_OBJECT: return front_find(state, value.index)->kind == FRONT_CLOSURE;
  case FRONT_CHOICE: return front_is_function(state, value.choice->cases[0].value);
  default: return false;
  }
}

static int tag_of(front *f, struct front_tag wanted) {
  for (int i = 0; i < f->tag_count; i++)
    if (wanted.code ? f->tags[i].code == wanted.code
                    : front_identical(f->tags[i].value, wanted.value))
      return i;
  IR_PUSH(f->kernel, f->tags, f->tag_count, f->tag_capacity, wanted);
  return f->tag_count - 1;
}

front_choice front_as_choice(front *f, const front_state *state, front_value value) {
  if (value.kind == FRONT_CHOICE) return *value.choice;
  if (value.kind != FRONT_STRING && !front_is_function(state, value)) return (front_choice){0};
  const bytecode_function *code =
      value.kind == FRONT_OBJECT ? front_find(state, value.index)->code : NULL;
  front_case *each = IR_NEW(f->kernel, front_case, 1);
  *each = (front_case){tag_of(f, (struct front_tag){value, code}), value};
  return (front_choice){front_i64(f, each->tag), each, 1};
}

front_value front_case_of(const front_choice *choice, int tag) {
  for (int i = 0; i < choice->count; i++)
    if (choice->cases[i].tag == tag) return choice->cases[i].value;
  return front_of(FRONT_ANY, 0);
}
