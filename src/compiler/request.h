// What the compiler is asked for: the types of a kernel's arguments, facts and options.
#ifndef COMPILER_REQUEST_H
#define COMPILER_REQUEST_H

#include "base/abi.h"

typedef enum {
  COMPILER_INTEGER,
  COMPILER_FLOAT,
  COMPILER_BOOLEAN,
  COMPILER_BUFFER,
  COMPILER_LENGTH, // an integer that is the length of an axis of `over`
  COMPILER_VALUE,  // a table, a string, a function or nil: the compiler reads the value itself
} compiler_arg_kind;

// An argument's type. All but `kind` are 0 unless it is a buffer, so types compare by memcmp.
typedef struct {
  uint16_t kind, dtype, rank;
  uint16_t layout; // an abi_layout
  const base_compound *compound;
} compiler_arg;

// A CUDA C++ device function that Lua kernels may call.
typedef struct {
  const char *source, *name;
  int param_count;
  struct {
    base_dtype type;
    bool is_pointer;
    const base_compound *compound; // any, for a pointer; otherwise a vector
  } params[16];
  bool has_result;
  base_dtype result;
} compiler_foreign;

// The front end's way to ask what a userdata is: see compiler.h. No other stage calls it.
struct lua_State;
typedef struct compiler_object (*compiler_inspector)(struct lua_State *L, int index);

// Small numbers are below this, which leaves room to add two of them in 32 signed bits.
enum { COMPILER_SMALL = 1 << 30 };

// Facts about one launch, which let the code be cheaper. All zero claims nothing. Bit n of a mask
// is about argument n, hidden ones included; nothing is claimed of any past the 64th. There is no
// padding, so facts compare by memcmp.
typedef struct {
  uint64_t small;   // a small integer that is not negative; a buffer all of whose numbers are small
  uint64_t aligned; // a buffer whose address is a multiple of 16
  uint64_t negative; // a small integer that is negative
  // Only a kernel that has tiles is given these three, and it must be told the last.
  uint64_t turned;  // a buffer in which the elements of a column are neighbours, and not of a row
  uint64_t packed;  // one whose rows, or such columns, are dense and start at multiples of 16 bytes
  uint64_t exposed; // one that overlaps another, which the kernel writes
  uint16_t block[3]; // the block, or zeros. COMPILER_C needs it
  bool small_grid;   // the launch has a small number of threads
  bool distinct;     // no two buffers overlap
  uint64_t spread;   // an abi_spread
} compiler_facts;

// The GPU that tiles are compiled for.
typedef struct {
  int capability;      // 90
  uint32_t max_shared; // for a block, or 0 for what such GPUs have
  bool may_be_newer;   // than that, so it cannot be given one architecture's own instructions
} compiler_gpu;

typedef struct {
  enum { COMPILER_ANALYSE, COMPILER_CUDA, COMPILER_C } target;
  const char *name; // any text, or NULL to name it after its file and line
  bool checks, fast_math, exact;
  int max_registers; // for each thread on a GPU, or 0
  int specific_arch; // as in abi_program
  bool has_tiles;    // as analysis found; a target needs to be told
  compiler_gpu gpu;

  bool float32;  // `float = "f32"`
  bool listing;  // for people: COMPILER_CUDA gives Lua's lines as comments, not as #line
  bool no_files; // errors do not open source files to quote them
  // Leaves out the corrections that change a few results and little else, such as to `pow`. That
  // text is never run: it is the name under which users' tuning results are stored.
  bool uncorrected;
  int arg_count;
  const compiler_arg *args; // the script's arguments; hidden ones follow in the program's list
  int values;               // the stack index of a list of their values, if any is a COMPILER_VALUE
  int over_rank;            // the axes of the launch's `over`, or 0
  bool trims;               // threads past its edge end at once, as if by a call of mw.index
  bool fixes_false;         // a field of an argument that is false is a constant, as nil is
  bool *found_false; // NULL, or it is set when such a field is read, even if compiling then fails
  compiler_facts facts;
  compiler_inspector inspect;
  // NULL, or those of a launch: the program may have premises true of it. The compiler fills in the
  // derived ones.
  int64_t *measures;
} compiler_request;

#endif
