// The CUDA dialect: statements.c writes statements, and structure.c the ifs and loops round
// them.
#ifndef COMPILER_EMIT_CUDA_CUDA_H
#define COMPILER_EMIT_CUDA_CUDA_H

#include "compiler/emit/emit.h"

typedef struct {
  emitter *e;
  bool *inlined;          // by value id: it is written where it is used
  const bool *made_whole; // see maths.c
  int indent;
  ir_location place; // where the compiler takes the current line to be
  bool has_grid;     // it has sync_grid, which must hear of each thread that returns
} emit_writer;

// Makes the last changes to the IR, before anything is written.
void emit_prepare(ir_kernel *kernel);

// Starts a line that comes from `location`, if that has a file, and continues it.
void emit_line(emit_writer *w, ir_location location, const char *text);

// Writes a variable's type and name.
void emit_declarator(emit_writer *w, const ir_value *value);

// Writes `value` as it is assigned to `variable`.
void emit_assigned(emit_writer *w, const ir_value *variable, const ir_value *value);

// Writes what computes or does `value`, without a semicolon.
void emit_action(emit_writer *w, const ir_value *value);

// Writes `before`, and then `value` cast to `type`.
void emit_as(emitter *e, const char *before, ir_type type, const ir_value *value);

// Write an IR_REDUCE, and an IR_SCANNED.
void emit_reduction(emitter *e, const ir_value *value);
void emit_scanned(emitter *e, const ir_value *value);

// The emitter's `function`.
const char *emit_maths_function(emitter *e, const ir_value *value);

// Write the text of each CUDA C++ function that the kernel calls, once; and one call.
void emit_foreign_sources(emit_writer *w);
void emit_foreign_call(emitter *e, const ir_value *call);

// Write an IR_ASSEMBLY, and an IR_TOGETHER.
void emit_assembly(emitter *e, const ir_value *value);
void emit_together(emitter *e);

// Writes the function's body.
void emit_structure(emit_writer *w);

// pairs.c. The first is for PAIR, PAIR_PART and PACKED. The second is emit_stored, but it does not
// convert a word's half only to round it again.
void emit_word_operation(emitter *e, const ir_value *value);
void emit_stored_part(emitter *e, base_dtype dtype, const ir_value *value);

#endif
