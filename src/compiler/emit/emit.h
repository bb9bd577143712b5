// The part of writing source text that the CUDA and C dialects share: names, expressions, helper
// functions, and the program's tables. Each dialect adds its control flow and its statements.
#ifndef COMPILER_EMIT_EMIT_H
#define COMPILER_EMIT_EMIT_H

#include "compiler/ir/ir.h"

typedef struct emitter emitter;

struct emitter {
  ir_kernel *kernel;
  abi_program *program;
  base_text *out; // the caller frees it, even if the compilation is abandoned
  // Writes an operand that is not a constant. If it writes more than a name, a call or a
  // subscript, it brackets what binds less tightly than `precedence` (see emit_operation).
  void (*operand)(emitter *e, const ir_value *value, int precedence);
  // NULL, or says which values need no name. emit_begin calls it once `uses` is complete.
  bool (*inlined)(emitter *e, const ir_value *value);
  // NULL, or names the function that does an operation, where the dialect has one of its own.
  const char *(*function)(emitter *e, const ir_value *value);
  void *dialect;

  // Set by emit_begin, by value id, for the values that exist then.
  const char **names; // a distinct identifier for each PARAM, ADDRESS and value with a result
  int *uses;
  int *sites;        // for CHECK, CHECK_INDEX and PRINT: its place in program->sites
  ir_value **params; // the PARAM for each of program->params; NULL for the report and the scratch
  struct emit_name_set *taken;
  int named; // the values that exist then
};

// Names the values and fills in the program's entry, params, sites, id and arrays. The report is
// a parameter if the kernel needs one or `always_report` is set; the scratch, if it has sync_grid.
// No name is a word of C, C++ or CUDA, `report` or `scratch`, or starts with `mw_` or `MW_`.
void emit_begin(emitter *e, bool always_report);

// Gives names and sites to the values that have been made since. They must need no new parameter.
void emit_continue(emitter *e);
// Gives each value a site that has only its file and line, and returns the first. Code must not
// hold those itself, or a pack's would not serve a script that has been moved.
int emit_add_places(emitter *e, const ir_value *const *values, int count);

// Another such name, for a leaf that has none.
const char *emit_claim_name(emitter *e, const char *wanted);

// Memory from malloc for the program, which must own it at once. Neither returns NULL.
void *emit_calloc(ir_kernel *kernel, int count, size_t size);
char *emit_copy(ir_kernel *kernel, const char *text);

// Letters and digits, with one underscore for each run of anything else.
char *emit_identifier(ir_kernel *kernel, const char *text);

// Writes a comment that lists the kernel's premises, if it has any. Each line starts with a
// newline.
void emit_premises(emitter *e);

enum { EMIT_REDUCE_BYTES = 256 }; // the shared memory that block reductions take

const char *emit_type(ir_type type); // of a scalar

// Whether it is a float that C lacks, which is stored as its bits and computed as an f32.
static inline bool emit_is_half(base_dtype dtype) {
  return base_dtypes[dtype].is_float && base_dtypes[dtype].size < sizeof(float);
}

enum { EMIT_ANY = 0, EMIT_TIGHT = 14 }; // precedences: a whole expression; the operand of a cast

// Writes a constant, or calls e->operand.
void emit_operand(emitter *e, const ir_value *value, int precedence);

// Writes the expression for a pure value (other than ELEMENT) or a LOAD, in brackets if it binds
// less tightly than `precedence`. It is the same text in both dialects: helpers hide the rest.
void emit_operation(emitter *e, const ir_value *value, int precedence);

// arithmetic.c. The first names the helper for a shift or a division, or gives NULL if the usual
// text will do. The second writes a TRUNCATE, but for the cast to its type.
const char *emit_arithmetic_function(emitter *e, const ir_value *value);
void emit_truncation(emitter *e, const ir_value *value);

// Writes `pointer[index]` for a memory operation, and `value` converted to be stored there.
void emit_element(emitter *e, const ir_value *access);
void emit_stored(emitter *e, base_dtype dtype, const ir_value *value);

// Writes an element, given as text, converted to the type that it is loaded as.
void emit_loaded(emitter *e, base_dtype dtype, ir_type type, const char *element);

// Writes the opposite of a boolean.
void emit_negation(emitter *e, const ir_value *condition);

// Writes the condition under which a CHECK or CHECK_INDEX fails, and an operand as the long long
// that a report holds for it.
void emit_failure(emitter *e, const ir_value *check);
void emit_reported(emitter *e, const ir_value *value);

// The index of the first operand that a check or a print reports.
static inline int emit_first_reported(const ir_value *value) {
  return value->op == IR_CHECK ? 1 : 0;
}

// Writes the braced initialiser of an IR_TABLE array.
void emit_table(emitter *e, const ir_array *array);

// Sets program->source to `head`, then the helpers that e->out uses, then e->out.
// A library of helpers is text in sections, each led by a line `//@ word...`; a section is used if
// the code or a later section that is used holds one of its words as an identifier. The helpers
// that both dialects share come after `basics`, which they use, and before `libraries`, a list
// that ends with NULL.
void emit_finish(emitter *e, const char *head, const char *basics, const char *const *libraries);

// The dialects. Each is given an emitter with its first three fields set.
void emit_cuda(emitter *e);
void emit_c(emitter *e);

#endif
