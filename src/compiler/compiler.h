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

// A table that only stands for something, as an element of a buffer does, has a function under this
// key of its metatable. That gives a plain table with its present values, for a kernel to read.
#define COMPILER_PLAIN_COPY "__plain"
// The registry's C function of this name pushes a hash of those values, for the table on top of the
// stack. It is called directly, takes three stack slots, and neither allocates nor raises.
#define COMPILER_PLAIN_HASH "moonwarp.plain_hash"

// What kernels and the host both say of a write that would be lost.
#define COMPILER_MOVED_ELEMENT                                                                     \
  "cannot change an element that has been moved since it was read; index it where it is now"
#define COMPILER_REPLACED_ARRAY                                                                    \
  "cannot change or view an array field that has been replaced since it was read; read it again"

// The registry's function of this name is the built-in modules' `require`. The second opens
// `moonwarp.primitives`, which the tile layer is written over.
#define COMPILER_REQUIRE "moonwarp.require"
int compiler_open_primitives(lua_State *L);

// Compiles the Lua function at `index`. On success it pushes one value, the captures that the code
// depends on, and the caller owns `*program`. On failure it pushes nothing. It never raises, given
// five free stack slots. While the captures hold, every target and set of facts gives the same
// arguments, access and refusals, so a caller analyses first to learn of the hidden arguments.
// (One exception: a CUDA C++ function with no Lua twin is refused for COMPILER_C.)
bool compiler_compile(lua_State *L, int index, const compiler_request *request,
                      abi_program **program, base_error *error);

// Checks the captures at `index` against the values that the function would see now. If they hold,
// it pushes the current hidden arguments, in order, and returns NULL. Otherwise it pushes nothing
// and returns the name of one that changed, valid while the captures live. It neither allocates
// nor raises, given a free stack slot for each hidden argument and ten more.
const char *compiler_captures_fetch(lua_State *L, int index, compiler_inspector inspect);

// Pushes a list with a table for each hidden argument: where it was found, as `holder[key]`, or as
// upvalue number `key` if `holder` is a function. It may raise for want of memory.
void compiler_captures_places(lua_State *L, int index);

// Where a launch finds the hidden arguments that go with some captures.
typedef struct {
  int given;    // the script's arguments, which come first
  int found;    // values that compiler_arguments_fetch pushes; 0 if no argument is a COMPILER_VALUE
  int captured; // values that compiler_captures_fetch pushes
  int over_rank; // the last so many are the lengths of `over`; 0 if the kernel has no use for them
  bool trims, fixes_false; // as the request has them
  bool copies;             // compiler_arguments_fetch may run Lua code, and raise
  // For each of the others, by its place among all arguments: how far above the captures it is on
  // the stack, after those two have been called in that order.
  uint16_t places[ABI_MAX_VALUES];
  compiler_arg types[ABI_MAX_VALUES]; // of all the arguments
} compiler_sources;

const compiler_sources *compiler_captures_sources(lua_State *L, int index);

// Checks the script's arguments, from `first` on, against what the code read in its
// COMPILER_VALUEs. The captures are at `index`, the top of the stack, which has room for `found`
// values and six more. Returns 0, or the place of a value that differs. The caller checks the types
// of the hidden arguments, and pops what was pushed.
int compiler_arguments_fetch(lua_State *L, int index, int first, compiler_inspector inspect);

// The path to one of those places, such as "world.dt", valid while the captures live.
const char *compiler_arguments_name(lua_State *L, int index, int place);

// Whether two compilations, of arguments that both accept, have read them in the same way. They may
// not have, if two metatables were one table for only one of them.
bool compiler_arguments_alike(lua_State *L, int index, int other);

// The stack has all of a launch's arguments from `first` on, hidden ones included. This puts in the
// place of each COMPILER_VALUE a value in which the kernel's function reads just those. To that end
// it may change fields of the host's tables: each is first added to the list at `undo`, as
// compiler_captures_places would give it, with its old value at 1. It may raise for want of memory.
void compiler_arguments_rebuild(lua_State *L, int index, int first, int undo);

// Pushes the function that was compiled.
void compiler_captures_function(lua_State *L, int index);

#endif
