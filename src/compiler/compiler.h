// The compiler as the binding sees it: a Lua function and argument types in, source text out.
#ifndef COMPILER_COMPILER_H
#define COMPILER_COMPILER_H

#include "compiler/intrinsics.h"
#include "compiler/request.h"

#include <lua.h>

// What a captured userdata is to a kernel. A compiler_inspector gives it for the full userdata at
// `index`, and neither raises nor leaves anything on the stack.
typedef struct compiler_object {
  enum {
    COMPILER_OPAQUE,    // of no use in a kernel
    COMPILER_INTRINSIC, // `intrinsic`
    COMPILER_HIDDEN,    // a buffer or a param, passed as a hidden argument of type `arg`
    COMPILER_FROZEN,    // immutable: its fields and methods are evaluated while compiling
    COMPILER_FOREIGN,   // `foreign`; user value 1 is the Lua function for other devices, or nil
    COMPILER_STRUCT,    // the type `arg.compound`, which is also immutable
  } kind;
  const compiler_intrinsic *intrinsic;
  compiler_arg arg;
  const compiler_foreign *foreign;
} compiler_object;

// A complex value is a table that has its parts under these keys. Its metatable is what the
// registry's function of this name returns.
#define COMPILER_COMPLEX_KEYS "_re", "_im"
#define COMPILER_COMPLEX_CLASS "moonwarp.complex"

// The registry's function of this name takes a compound's `class_name`, and returns the metatable
// of such values. The one after it takes a struct's base_compound as a light userdata, and returns
// the userdata that scripts know it by.
#define COMPILER_CLASS_NAMED "moonwarp.class_named"
#define COMPILER_STRUCT_AT "moonwarp.struct_at"

// Compiles the Lua function at `index`. On success it pushes one value, the captures that the code
// depends on, and the caller owns `*program`. On failure it pushes nothing. It never raises, given
// four free stack slots. While the captures hold, every target and set of facts gives the same
// arguments, access and refusals, so a caller analyses first to learn of the hidden arguments.
// (One exception: a CUDA C++ function with no Lua twin is refused for COMPILER_C.)
bool compiler_compile(lua_State *L, int index, const compiler_request *request,
                      abi_program **program, base_error *error);

// Checks the captures at `index` against the values that the function would see now. If they hold,
// it pushes the current hidden arguments, in order, and returns NULL. Otherwise it pushes nothing
// and returns the name of one that changed, valid while the captures live. It neither allocates
// nor raises, given a free stack slot for each hidden argument and six more.
const char *compiler_captures_fetch(lua_State *L, int index, compiler_inspector inspect);

// Pushes a list with a table for each hidden argument: where it was found, as `holder[key]`, or as
// upvalue number `key` if `holder` is a function. It may raise for want of memory.
void compiler_captures_places(lua_State *L, int index);

#endif
