// How the C dialect computes the maths functions.
#ifndef COMPILER_EMIT_C_MATHS_H
#define COMPILER_EMIT_C_MATHS_H

#include "compiler/emit/emit.h"

// Their helpers, as a library for emit_finish.
extern const char CGEN_F32_MATHS[], CGEN_F64_MATHS[];

// The emitter's `function`.
const char *cgen_maths_function(emitter *e, const ir_value *value);

// Whether the operation calls the C library, so that a loop with it cannot be vectorised.
bool cgen_calls_library(const ir_value *value);

#endif
