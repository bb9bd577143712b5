// What the files that run calls and loops share: flow.c, step.c, varargs.c and the two kinds of
// for.
#ifndef COMPILER_FRONT_FLOW_H
#define COMPILER_FRONT_FLOW_H

#include "compiler/front/front.h"

// flow.c

// A call whose returns are left on their own paths. There is no current path afterwards.
front_paths front_call_apart(front *f, front_value callee, front_list args);

// The code of a function that is written in Lua; NULL for any other value.
const bytecode_function *front_code_of(front *f, front_value value);

// for.c and each.c: the numeric and the generic for.

// When a loop is unrolled.
typedef enum {
  FRONT_UNROLL_NEVER,
  FRONT_UNROLL_IF_IT_ENDS, // if it is refused as a loop, and turns out to have few turns
  FRONT_UNROLL_IF_NEEDED,  // if a key or an index has to be a constant
  FRONT_UNROLL_IF_BETTER,  // or had better be one
  FRONT_UNROLL_ALWAYS,
} front_unrolling;

typedef struct {
  front_unrolling unrolling;
  bool counted; // it has a counter and a limit
} front_loop;

// What kind of loop the current path is about to enter, at a FOR_TEST and at an EACH_NEXT.
front_loop front_numeric_loop(front *f, const bytecode_instruction *head);
front_loop front_generic_loop(front *f, const bytecode_instruction *head);
front_unrolling front_counter_unrolling(front_value first, front_value limit, front_value step);
void front_step_each(front *f, const bytecode_instruction *in);

// How the current path is likely to stand after a turn of the loop, for front_join_loop; or NULL.
front_state *front_guess_turn(front *f, const bytecode_instruction *head);

// Gives a finished loop the shape of a numeric for, if it advances a counter and then tests it.
void front_advance_last(front *f, ir_block *header);

// Whether a generic for called the running function, which may give a nil to end that loop.
bool front_is_iterator(const front *f);

// iterators.c

// The names in the library's table of what ipairs gives, and of what pairs gives for an array and
// for a compound element, which `next` does not take.
#define FRONT_LIST_ITERATOR "the iterator of ipairs"
#define FRONT_ARRAY_ITERATOR "the iterator of pairs"
#define FRONT_ELEMENT_ITERATOR "the iterator of an element"

front_builtin front_call_pairs, front_call_ipairs, front_call_next, front_next_in_list,
    front_next_in_array;

// Moves `key` on to the table's next, and gives its value, which may be nil on some paths. Nil
// comes before the first key and after the last.
front_value front_next_field(front *f, front_value table, front_value *key);

// Whether all the table's elements come from an __index function.
bool front_is_proxy(front *f, front_value table);

// Leaves the current path where the value is not nil, and makes the value what it is there. Returns
// the other path. Either may be NULL.
front_state *front_split_nil(front *f, front_value *value);

// varargs.c

struct front_varargs {
  int given;       // how many arguments the call had, with the named ones
  front_list list; // as it was at the call; the values as they are now follow the frame's registers
};

// Gives the frame, which has just been put on the current path, its extra arguments.
void front_keep_varargs(front *f, front_frame *frame, front_list args);
front_list front_get_varargs(front *f);

// Finds the least and the most that an integer can be, if it is chosen among constants on the way
// here, as the length of a list is. Returns false if it cannot tell.
bool front_find_bounds(const ir_value *value, int64_t *least, int64_t *most);

front_builtin front_call_select, front_call_pack, front_call_unpack;

// library.c

void front_require_values(front *f, front_list args, int count, const char *name);

// The first argument of the function `name`, refused unless it is a table.
front_value front_table_arg(front *f, front_list args, const char *name);

#endif
