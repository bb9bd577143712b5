// The compiler as the binding sees it: a Lua function and argument types in, source text out.
#ifndef COMPILER_COMPILER_H
#define COMPILER_COMPILER_H

#include "base/abi.h"
#include "compiler/intrinsics.h"

#include <lua.h>

typedef enum {
  COMPILER_INTEGER,
  COMPILER_FLOAT,
  COMPILER_BOOLEAN,
  COMPILER_BUFFER,
} compiler_arg_kind;

// An argument's type. `dtype` and `rank` are 0 unless it is a buffer, so types compare by memcmp.
typedef struct {
  uint8_t kind, dtype, rank;
} compiler_arg;

// A CUDA C++ device function that Lua kernels may call.
typedef struct {
  const char *source, *name;
  int param_count;
  struct {
    base_dtype type;
    bool is_pointer;
  } params[16];
  bool has_result;
  base_dtype result;
} compiler_foreign;

// What a captured userdata is to a kernel.
typedef struct {
  enum {
    COMPILER_OPAQUE,    // of no use in a kernel
    COMPILER_INTRINSIC, // `intrinsic`
    COMPILER_HIDDEN,    // a buffer or a param, passed as a hidden argument of type `arg`
    COMPILER_FROZEN,    // immutable: its fields and methods are evaluated while compiling
    COMPILER_FOREIGN,   // `foreign`; user value 1 is the Lua function for other devices, or nil
  } kind;
  compiler_intrinsic intrinsic;
  compiler_arg arg;
  const compiler_foreign *foreign;
} compiler_object;

// Describes the full userdata at `index`. It neither raises nor leaves anything on the stack.
typedef compiler_object (*compiler_inspector)(lua_State *L, int index);

// Small numbers are below this, which leaves room to add two of them in 32 signed bits.
enum { COMPILER_SMALL = 1 << 30 };

// Facts about one launch, which let the code be cheaper. All zero claims nothing. Bit n of a mask
// is about argument n, hidden ones included. There is no padding, so facts compare by memcmp.
typedef struct {
  uint64_t small;    // a small integer that is not negative; a buffer whose size and axes are small
  uint64_t aligned;  // a buffer whose address is a multiple of 16
  uint16_t block[3]; // the block, or zeros. COMPILER_C needs it
  bool small_grid;   // the launch has a small number of threads
  bool distinct;     // no two buffers overlap
} compiler_facts;

typedef struct {
  enum { COMPILER_ANALYSE, COMPILER_CUDA, COMPILER_C } target;
  const char *name; // any text, or NULL to name it after its file and line
  bool checks, fast_math, exact;
  int max_registers; // for each thread on a GPU, or 0

  bool float32;  // `float = "f32"`
  bool listing;  // for people: COMPILER_CUDA gives Lua's lines as comments, not as #line
  bool no_files; // errors do not open source files to quote them
  int arg_count;
  const compiler_arg *args; // the script's arguments; hidden ones follow in the program's list
  compiler_facts facts;
  compiler_inspector inspect;
  const int64_t *measures; // NULL, or those of a launch: the program may have premises true of it
} compiler_request;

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
