// The compiler's part in tiles. The layer itself is Lua, in lua/moonwarp/tiles, which is translated
// with the kernel like any other functions that it calls. It stands on the primitives here.
#ifndef COMPILER_FRONT_TILES_H
#define COMPILER_FRONT_TILES_H

#include "compiler/front/front.h"

// What a compilation must do without, since an earlier try did not work.
typedef struct {
  int most_stages; // 0 for no limit
  bool has_no_producer;
} front_economy;

enum { FRONT_MAX_VARIABLES = 96 };

// A phi of a pipeline's loop that its function reads. The loop may yet turn out not to change it.
typedef struct {
  front_value ring;
  const ir_value *phi;
} front_loop_use;

// A path that is tried and dropped leaves its marks here, so each must do no harm.
typedef struct front_tiles {
  front_economy economy;
  bool retries;        // the compilation has been abandoned, to be tried with that economy
  bool follow_dynamic; // the kernel has mw.dynamic_shared, so their shared memory starts later
  front_value plan;    // FRONT_DEAD until it is asked for
  int specific_arch;
  const char *warning;
  front_array *memory[BASE_DTYPE_COUNT], *variables[FRONT_MAX_VARIABLES];
  front_loop_use *uses;
  int use_count;
  uint32_t use_capacity;
} front_tiles;

// tiles.c

// Whether a function is the layer's, and whether the running one is. No restricted script can name
// its code so.
bool front_is_tile_code(const bytecode_function *code);
bool front_in_tiles(const front *f);
// The same, but not in its interface, which applies the script's operators and so has checks.
bool front_in_tile_backend(const front *f);
// Refuses that collective, if the layer has called the function that it is in.
void front_refuse_in_tile_function(front *f, const char *name);

// "a 64 x 64 tile of f32", if that is what the tables with this metatable are; else NULL.
const char *front_tile_name(front *f, front_value metatable);
bool front_is_tile(front *f, front_value value);
// Whether it is a tile, whose fields only the layer may read or write.
bool front_is_opaque(front *f, const front_object *object);

front_value front_window_method(front *f); // m.tile
front_value front_tile_plan(front *f);     // see tiles/plan.lua

// After analysis: chooses the block; and, once the IR is clean, refuses a tile operation that
// threads may disagree on.
void front_settle_tiles(front *f);
void front_check_together(front *f);

// Translates a kernel that has tiles for its target. The second follows the passes, for CUDA.
void front_translate_tiles(front *f, front_value function, front_list args);
void front_assign_roles(front *f);

_Noreturn void front_retry(front *f, front_economy economy);

// primitives.c. The first takes the C function on top of the stack, and says whether it is one.

bool front_find_primitive(front *f, front_value *out);
front_list front_call_primitive(front *f, int row, front_list args);

// window.c and assembly.c have these primitives.

front_list front_window_layout(front *f, front_list args);
front_list front_window_map(front *f, front_list args);
front_list front_inline_ptx(front *f, front_list args);

// Where the tiles' shared memory starts, in bytes from the start of the dynamic part.
ir_value *front_tile_memory_start(front *f);

#endif
