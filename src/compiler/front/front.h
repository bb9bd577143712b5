// The front end runs a function's bytecode on values that are known only in part. What is known
// (functions, tables, strings, constants) is used up on the spot; the rest becomes IR.
//
//   local p = {x = a[i], y = 2}        %1 = LOAD a, i       p is an object: x is %1, and y is 2
//   out[i] = p.x * (p.y + 1)           %2 = MUL %1, 3       no table is left in the IR
//
// A branch on what is not known splits the state into two *paths*, which are joined where the code
// meets again. A *refusal* is a compile error: something that could not be used up.
#ifndef COMPILER_FRONT_FRONT_H
#define COMPILER_FRONT_FRONT_H

#include "compiler/bytecode/bytecode.h"
#include "compiler/compiler.h"

#include <setjmp.h>

enum {
  FRONT_MAX_STEPS = 1000000,  // Lua instructions, counting each inlined call and unrolled turn
  FRONT_MAX_DEPTH = 100,      // calls within calls: see front_descend
  FRONT_MAX_LOOPS = 200,      // loops within loops
  FRONT_MAX_FIELDS = 256,     // in a table that a kernel makes, or chooses at run time
  FRONT_MAX_ELEMENTS = 65536, // in a captured array of numbers
  FRONT_MAX_SHARED = 48 * 1024,
  FRONT_MAX_LOCAL = 256 * 1024,
};

typedef enum {
  FRONT_DEAD,      // in a register that nothing will read
  FRONT_ANY,       // while joining: a path on which the value does not matter
  FRONT_CONFLICT,  // paths joined with values that do not mix; `string` says which
  FRONT_NIL,       // `string` may say where it came from
  FRONT_SCALAR,    // a number or boolean: `ir`
  FRONT_MAYBE,     // a value on some paths, nil or false on others: `maybe`
  FRONT_CHOICE,    // one of several functions, or of several strings: `choice`
  FRONT_STRING,    // `string`, of `index` bytes
  FRONT_ARRAY,     // `array`
  FRONT_OBJECT,    // a table, function or closed upvalue made in the kernel; `index` is its id
  FRONT_SLOT,      // an open upvalue: slot `index`
  FRONT_UPVALUE,   // upvalue `number` of the host's function `index`
  FRONT_TABLE,     // the host's. In these five, `index` is the value's anchor
  FRONT_FUNCTION,  // the host's, in Lua
  FRONT_FROZEN,    // immutable userdata
  FRONT_FOREIGN,   // a CUDA C++ function: `foreign`
  FRONT_OPAQUE,    // anything else of the host's; `string` is its name
  FRONT_LIBRARY,   // row `index` of the library functions; if negative, a primitive of tiles
  FRONT_INTRINSIC, // `intrinsic`
  FRONT_CONTEXT,   // what mw.context() gives
} front_kind;

typedef struct {
  uint8_t kind;
  bool weak;   // a float, held as an f64, that takes the type of any float it meets
  bool unroll; // it came from mw.unroll
  bool padded; // past the least length of its list: it is nil only where the list ends before it
  int index;
  union {
    ir_value *ir;
    const char *string;
    struct front_array *array;
    const struct front_maybe *maybe;
    const struct front_choice *choice;
    const compiler_foreign *foreign;
    const compiler_intrinsic *intrinsic;
    int number;
  };
} front_value;

// The precision of a number. Each is able to take in those before it.
typedef enum { FRONT_INTEGER, FRONT_WEAK, FRONT_F32, FRONT_F64 } front_precision;

enum { FRONT_BASE, FRONT_OFFSET, FRONT_DIMS, FRONT_STRIDES = FRONT_DIMS + BASE_MAX_RANK };

// A conflict with this `index` has all that there is to say in its `string`.
enum { FRONT_WHOLE_MESSAGE = 1 };

// An array's *family* is the views that keep to its elements and their fields. Of the bytes of one
// of those elements, a span has the ones where a view's own elements may lie.
typedef struct {
  const struct front_family {
    const ir_block *join; // that made it, or NULL
    bool in_loop;
  } * family; // NULL if it is not known
  uint32_t from, to;
} front_span;

// The pointer is to the type's unit: elements, the halves of complex ones, or the largest numbers
// of compound ones. The offset and strides count those.
typedef struct front_array {
  ir_value
      *parts[FRONT_STRIDES + BASE_MAX_RANK]; // a pointer, an offset, the axes and their strides
  base_dtype dtype;
  const base_compound *compound;
  front_span span;
  int rank;
  int spaced; // so many leading axes have a stride; the rest lie together, in order
  bool read_only;
  const char *name;
  int list; // of an array field, the id of the object that has its entries (see held.c); or 0
} front_array;

enum { FRONT_OR_NIL = 1, FRONT_OR_FALSE = 2 };

typedef struct front_maybe {
  ir_value *present;
  front_value value;
  unsigned otherwise;
} front_maybe;

// A tag names a string or a function; the closures of one piece of code share one.
typedef struct {
  int tag;
  front_value value;
} front_case;

typedef struct front_choice {
  ir_value *tag; // of the case that was taken
  front_case *cases;
  int count;
} front_choice;

// Objects are shared between states, so a change makes a copy.
typedef struct {
  int id;
  enum { FRONT_RECORD, FRONT_CLOSURE, FRONT_BOX } kind;
  bool read_only; // it stands for one of several, or for the host's, so it may not be changed
  const bytecode_function *code;
  front_value metatable;
  int count;
  front_value *keys, *values;

  // For compound elements: see compound.h.
  const struct front_home *homes; // on any one path it has at most one of them
  int home_count;
  bool is_element; // it has one on every path
  bool was_stored; // in an element that it was not read from, on some path
  int last_search;
} front_object;

typedef struct {
  front_value value;
  bool captured; // by a closure, so live whatever its own function does
} front_slot;

// Arguments or results. A function may return more values on one path than on another. Its list is
// then as long as the longest, with nil for what a path lacks, and has a run-time `length`.
typedef struct {
  front_value *values;
  int count;
  int least;        // that `length` can be
  ir_value *length; // NULL if it is always `count`
} front_list;

// All that is known on one path, and the block that the path is adding to.
typedef struct {
  ir_block *block;
  front_slot *slots; // for each frame, its function and then its registers
  int slot_count;
  uint32_t slot_capacity;
  front_object **objects; // by id
  int object_count;
  uint32_t object_capacity;
  const front_list *brought;        // see front_end_path
  const struct front_write *writes; // see barrier.c
} front_state;

typedef struct front_edge {
  struct front_edge *next;
  front_state *state;
  int serial;
} front_edge;

typedef struct front_frame {
  struct front_frame *caller;
  // Whose line is reported: this frame, or for a built-in module's function the script that called.
  const struct front_frame *blamed;
  const bytecode_function *code;
  front_value function;
  uintptr_t argument_hash;
  int base, at;
  front_edge **waiting; // paths that have jumped to each instruction; last, those that returned
  int *jumps;           // the target of each jump so far; an edge's serial is its place here
  int jump_count;
  uint32_t jump_capacity;
  front_list open;               // the results of the last call, if it kept them all
  struct front_varargs *varargs; // NULL unless the function takes `...`
} front_frame;

typedef struct {
  ir_location location;
  const char *cause;   // with the source line, and the calls that led there
  bool wants_constant; // set by front_try, as `front` has it
} front_refusal;

// How many of each the current instruction is inside.
typedef struct {
  int loops;
  int unsettled;          // loops whose types are not yet settled
  int depth;              // see front_descend
  int turn;               // of a pipeline: what the tile layer has named the innermost one, or 0
  const ir_block *header; // of the innermost loop that is not unrolled
} front_nesting;

typedef struct {
  lua_State *L;
  ir_kernel *kernel;
  struct front_captures *captures;
  front_frame *frame;
  front_state *state; // NULL where no path arrives
  ir_location location;
  int steps, object_ids, atomics;
  front_nesting inside;
  bool in_trial;                // see front_try
  jmp_buf *recover;             // see front_refuse
  const front_refusal *refusal; // likewise
  ir_array *loop_arrays;        // the arrays that were declared before the innermost loop
  bool wants_constant;          // the refusal is of a table key that unrolling might make constant
  struct front_tag *tags;
  int tag_count;
  uint32_t tag_capacity;
  front_value array_metatable, complex_class; // each is FRONT_DEAD until it is asked for
  int64_t shared_bytes;
  struct front_elements *elements; // NULL until there is an array of compounds
  struct front_tiles *tiles;       // see tiles.h
  unsigned flags;                  // ABI_USES_*
  bool sees_threads;               // the script could tell how many threads a block has
  bool asks_f64;                   // it has a cast to f64
  bool keeps_bounds;               // see front_call_unpack
  bool *wants_bounds;              // likewise; it outlives a compilation that fails
} front;

// value.c: making, describing and refusing values.

static inline front_value front_of(front_kind kind, int index) {
  return (front_value){.kind = (uint8_t)kind, .index = index};
}
static inline front_value front_scalar(ir_value *ir) {
  return (front_value){.kind = FRONT_SCALAR, .ir = ir};
}
static inline bool front_is_boolean(front_value value) {
  return value.kind == FRONT_SCALAR && value.ir->type == IR_BOOL;
}
static inline bool front_is_number(front_value value) {
  return value.kind == FRONT_SCALAR && value.ir->type != IR_BOOL;
}
static inline bool front_is_constant(front_value value) {
  return value.kind == FRONT_SCALAR && ir_is_constant(value.ir);
}
static inline bool front_is_false(front_value value) {
  return front_is_boolean(value) && front_is_constant(value) && !value.ir->integer;
}
static inline bool front_may_be_nil(front_value value) {
  return value.kind == FRONT_NIL ||
         (value.kind == FRONT_MAYBE && value.maybe->otherwise & FRONT_OR_NIL);
}
static inline front_value front_if_present(front_value value) {
  return value.kind == FRONT_MAYBE ? value.maybe->value : value;
}
ir_value *front_i64(front *f, int64_t value);
ir_value *front_bool(front *f, bool value);
front_value front_weak(front *f, double value);
front_value front_string(const char *string);
front_value front_optional(front *f, ir_value *present, front_value value, unsigned otherwise);
front_list front_new_list(front *f, int count);
front_list front_one(front *f, front_value value);
front_value front_item(front_list list, int index); // nil past the end
front_list front_list_of(front *f, int count, const front_value *values);
front_list front_concatenate(front *f, front_list fixed, front_list rest);
front_list front_tail(front *f, front_list list, int skipped);
ir_value *front_list_length(front *f, front_list list);
static inline int front_least_length(front_list list) {
  return list.length ? list.least : list.count;
}
bool front_identical(front_value a, front_value b);
const char *front_type_name(front *f, front_value value); // as Lua's `type`
const char *front_describe(front *f, front_value value);  // "a nil value (global 'x')"

// Adds an operation to the current block, unless it folds.
ir_value *front_add(front *f, ir_value *value);
ir_value *front_op1(front *f, ir_op op, ir_type type, ir_value *a);
ir_value *front_op2(front *f, ir_op op, ir_type type, ir_value *a, ir_value *b);
ir_value *front_select(front *f, ir_value *condition, ir_value *yes, ir_value *no);
ir_value *front_not(front *f, ir_value *condition);
ir_value *front_truth(front *f, front_value value);

// Whether checks are on. The tile layer has none, since it keeps to its arrays by itself.
bool front_has_checks(const front *f);

// A fault unless `condition` holds, if checks are on. `a` and `b` are the site's values, or NULL.
void front_check(front *f, ir_value *condition, const char *text, ir_value *a, ir_value *b);
void front_check_site(front *f, ir_value *condition, ir_site site, ir_value *a, ir_value *b);
const ir_site *front_keep_site(front *f, ir_site site);
const char *front_site_text(front *f, const char *text); // with each % doubled

// The value, with a fault on the paths where it is nil or false. `action` is "index" or the like.
front_value front_present(front *f, front_value value, const char *action);

// error.c

// A compile error at the current line. While a loop's types are not settled, the error may be one
// that the next try mends, so it only ends this path and is kept in `refusal` for later.
_Noreturn void front_refuse(front *f, const char *format, ...) BASE_PRINTF(2, 3);
_Noreturn void front_give_up(front *f, const char *format, ...) BASE_PRINTF(2, 3);
_Noreturn void front_fail(front *f, const front_refusal *refusal);
const char *front_place(front *f, ir_location location); // "file:line"

// state.c: paths and objects.

front_state *front_copy_state(front *f, const front_state *state);
void front_resize_state(front *f, front_state *state, int slot_count);

// Branches. The current path goes on where `condition` is true; the other is returned. Either may
// be NULL, except from front_fork, which keeps both sides of a constant.
front_state *front_split(front *f, ir_value *condition);
front_state *front_fork(front *f, ir_value *condition);
const front_object *front_find(const front_state *state, int id);
front_object *front_new_object(front *f, int kind, int count);
front_object *front_edit(front *f, int id);
front_object *front_alter(front *f, int id); // for what no script asked for, so it never refuses
int front_field_index(const front_object *object, front_value key); // -1 if absent
void front_close_upvalues(front *f, int first_slot);

// A join forgets the objects that no slot leads to. These two keep values in slots of their own
// meanwhile. The first returns the slot, and the second takes back all from that slot on.
int front_hold(front *f, front_value value);
front_list front_release(front *f, int first_slot);

// paths.c: one operation, done in a different way on each of several paths.

// Paths that each bring a list of values, to be joined into one path with one list.
typedef struct {
  front_state **states;
  int count, base;
  uint32_t capacity;
} front_paths;
void front_end_path(front *f, front_paths *paths, front_list values);
front_list front_join_paths(front *f, front_paths *paths);

typedef front_list front_action(front *f, int detail, front_list args);

// Each of these runs `action` once for each case, and joins the results. The cases are those of
// every choice among `args`; of argument `place` being nil or not; and of how many there are,
// where all but the most go through front_run_or_fault.
front_list front_for_each_case(front *f, front_action *action, int detail, front_list args);
front_list front_for_nil_and_not(front *f, int place, front_action *action, int detail,
                                 front_list args);
front_list front_for_each_length(front *f, front_action *action, int detail, front_list args);

// The first value, or the second on the paths where that is nil.
front_value front_unless_nil(front *f, front_value first, front_value second);

// Runs `action` only to see what comes of it. Returns its refusal, or NULL. Of the `results`, only
// the kinds and precisions mean anything.
const front_refusal *front_try(front *f, front_action *action, int detail, front_list args,
                               front_list *results);

// Runs `action` on a path that the script may never take. If it would be refused, the path ends in
// a fault with the same words instead.
front_list front_run_or_fault(front *f, front_action *action, int detail, front_list args);

// choice.c

bool front_is_function(const front_state *state, front_value value);

// Any function or string, as a choice. There are no cases if it is neither.
front_choice front_as_choice(front *f, const front_state *state, front_value value);
front_value front_case_of(const front_choice *choice, int tag); // FRONT_ANY if it has none

// join.c and close.c

// The kernel's object or the host's table that a value is, or NULL.
const front_object *front_object_of(front *f, const front_state *state, front_value value);

// Nil if the object lacks it, and FRONT_ANY if there is no object.
front_value front_field_of(const front_object *object, front_value key);

// Joins paths in a new block. Their slots must be equal in number.
front_state *front_join(front *f, front_state **states, int count);

// Starts a loop from states[0], general enough for the rest too, which ended earlier tries at it.
front_state *front_join_loop(front *f, front_state **states, int count,
                             const bytecode_registers *written);

// Adds the current path as the loop's back edge; false if `header` is not general enough for it.
bool front_close_loop(front *f, const front_state *header);

// flow.c: calls, jumps and loops. After a call, f->state is NULL if it never returns.

front_list front_call(front *f, front_value callee, front_list args);
front_value front_call_metamethod(front *f, front_value callee, int count, const front_value *args);
bool front_is_built_in(const front_frame *frame); // its function is one of the library's own
void front_count_step(front *f);

// The front end follows calls on the C stack, which may be small. So whatever goes deeper pays for
// that here, in units of what one plain call takes, and pays back with a negative number.
void front_descend(front *f, int units);
void front_jump(front *f, front_state *state, int target);
void front_return(front *f, front_list results);
bool front_is_unconditional(const front *f); // every thread that has not returned comes here, once

// step.c and for.c: single instructions.

void front_step(front *f, const bytecode_instruction *in);
void front_step_for(front *f, const bytecode_instruction *in);
front_value front_register(front *f, int index);
void front_set_register(front *f, int index, front_value value);

// number.c

front_precision front_precision_of(front_value number);
ir_type front_type_for(front_precision precision);
front_value front_number(ir_value *ir, front_precision precision);
ir_value *front_convert(front *f, front_value number, front_precision precision);

// The precision in which an operation on these numbers is done, `least` or more.
front_precision front_common_precision(front *f, const front_value *numbers, int count,
                                       front_precision least);
front_value front_math(front *f, ir_math function, const front_value *numbers, int count);
front_value front_arithmetic(front *f, int op, front_value a, front_value b);
ir_value *front_compare(front *f, int op, front_value a, front_value b);
ir_value *front_fits_integer(front *f, ir_value *number);
ir_value *front_truncate(front *f, ir_value *number, base_dtype dtype);
front_value front_cast(front *f, base_dtype dtype, front_value value); // from and to real numbers

// An integer as an f32 that is to be rounded to `dtype`, so that the two together round once.
ir_value *front_integer_for_half(front *f, ir_value *integer, base_dtype dtype);
ir_value *front_exact_integer(front *f, front_value number); // as bitwise operators take floats

// Argument `index` of the function `name`, refused unless it is of that kind.
front_value front_number_arg(front *f, front_list args, int index, const char *name);
ir_value *front_integer_arg(front *f, front_list args, int index, const char *name);

// complex.c

bool front_is_complex(front *f, front_value value);
front_value front_complex(front *f, front_value re, front_value im); // of two numbers

// A complex value's two numbers; or any other value, and a zero. Returns how many are its own.
int front_parts_of(front *f, front_value value, front_value parts[2]);

// What to add to a refusal of this value where a number is needed; "" unless it is complex.
const char *front_complex_advice(front *f, front_value value);

// list.c

// A captured table's element at a key that is known only at run time. Unless it is `optional`, a
// missing one is a fault, which names the index and costs less than carrying a nil along.
front_value front_get_listed(front *f, front_value table, front_value key, bool optional);

// Whether the script goes straight on to ask if this instruction gave nil, as in `t[i] or 0`.
bool front_result_is_tested(const front *f);

// table.c: indexing and length.

front_value front_get(front *f, front_value from, front_value key);
front_value front_raw_get(front *f, front_value table, front_value key);
front_value front_usable_field(front *f, front_value held); // refuses a conflict
void front_set(front *f, front_value into, front_value key, front_value value);
void front_raw_set(front *f, front_value table, front_value key, front_value value);
front_value front_length(front *f, front_value value);
front_value front_raw_length(front *f, front_value table);
bool front_is_table(front *f, front_value value);
front_value front_metatable(front *f, front_value value); // nil unless it is a table

// Like any other field, this may be nil, or nil on some paths.
front_value front_metamethod(front *f, front_value value, const char *event);

// operator.c: arithmetic and comparisons on any values.

front_value front_operate(front *f, int op, front_value a, front_value b);
ir_value *front_relate(front *f, int op, front_value a, front_value b);

// The files of array.h: buffers and the arrays that a kernel declares. Functions of this
// type implement library functions and intrinsics; `detail` tells a family's members apart.

typedef front_list front_builtin(front *f, int detail, const char *name, front_list args);

front_value front_argument(front *f, compiler_arg type, const char *name);
ir_array *front_declare(front *f, ir_space space, base_dtype dtype, int64_t count);
// The first is for one that is only to be indexed or measured, and so may have been replaced.
front_array *front_readable_array_arg(front *f, front_list args, int index, const char *name);
front_array *front_array_arg(front *f, front_list args, int index, const char *name);
front_value front_array_get(front *f, const front_array *array, front_value key);
void front_array_set(front *f, const front_array *array, front_value key, front_value value);
ir_value *front_element_index(front *f, const front_array *array, front_value index);

// Checks that a value may be stored in the array, and gives its one or two parts.
void front_storable(front *f, const front_array *array, front_value value, ir_value **parts);
// The cast of the first argument, which may be a number, a boolean or a complex value.
front_value front_cast_element(front *f, base_dtype dtype, const char *name, front_list args);
ir_value *front_recast(front *f, ir_value *pointer, base_dtype part);
ir_value *front_stride(front *f, const front_array *array, int axis);
front_builtin front_array_dim, front_array_new, front_array_dynamic, front_array_vector;
front_builtin front_view_slice, front_view_reshape, front_view_permute, front_view_transpose,
    front_view_expand, front_view_reinterpret, front_view_field;

// library.c, math.c, intrinsic.c and foreign.c

void front_library_find(front *f, front_value *out); // for the C function on top, if it is one
front_value front_library_named(const char *name);   // nil if there is none
front_list front_call_library(front *f, int row, front_list args);
front_builtin front_math_plain, front_math_round, front_math_abs, front_math_extreme,
    front_math_fmod, front_math_modf, front_math_log, front_math_atan, front_math_angle,
    front_math_tointeger, front_math_ult;
front_list front_call_intrinsic(front *f, const compiler_intrinsic *intrinsic, front_list args);
front_list front_call_foreign(front *f, front_value callee, front_list args);

// describe.c. The first takes the IR as the front end left it, and the second after ir_clean.

void front_find_access(ir_kernel *kernel);
void front_describe_program(front *f, abi_program *program);

// host.c: reading the host's values, each read recorded so that a launch can check it.

void front_host_begin(front *f);
void front_host_finish(front *f);                         // pushes the captures
front_value front_host_value(front *f, const char *name); // pops a value that cannot change
void front_host_push(front *f, front_value value);
const bytecode_function *front_host_code(front *f, front_value function);
front_value front_host_upvalue(front *f, int function, int number, const char *name);
front_value front_host_field(front *f, front_value table, front_value key);
_Noreturn void front_host_refuse_write(front *f, front_value table, front_value key);
front_value front_host_metatable(front *f, front_value table);
front_value front_host_type_metatable(front *f, front_value value); // of what is not a table
int64_t front_host_length(front *f, front_value table);

// The table as an array, of f64 unless all are integers, that starts at the key `*first`. NULL
// unless its numeric keys are consecutive integers that hold numbers.
ir_array *front_host_numbers(front *f, front_value table, int64_t *first);

// A read-only copy of the table; NULL if it is too large or has keys that a kernel's table cannot.
const front_object *front_host_record(front *f, front_value table);

// Evaluates `from[key]`, or calls a function, in the host.
front_value front_host_index(front *f, front_value from, front_value key);
front_value front_host_call(front *f, front_value callee, front_list args);

#endif
