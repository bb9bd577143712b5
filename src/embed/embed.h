// What the files of the public C API share: the state, buffer handles, and the frame round a call.
#ifndef EMBED_EMBED_H
#define EMBED_EMBED_H

#include "moonwarp.h"

#include "base/arena.h"
#include "base/mode.h"
#include "bind/core.h"

#include <pthread.h>
#include <stdatomic.h>

// A thread that lives for one call, and interrupts it at its deadline.
typedef struct {
  pthread_t thread;
  pthread_mutex_t lock;
  pthread_cond_t wake;
  struct timespec deadline;
  bool running, dismissed;
} embed_watchdog;

typedef struct embed_struct embed_struct;

// It lasts until its Lua has closed and its last handle has gone.
struct mw_state {
  lua_State *L; // the main thread; NULL once it has closed
  bind_state *bind;
  rt_context *context; // retained
  bool owns_lua, in_callback, loading;
  bool sweeps;        // each collection disposes of retired handles
  int depth;          // calls in progress; a host's Lua function may make another
  mw_status raised;   // what the error that is being raised counts as, if not MW_OK
  base_error failure; // for mw_message; its `cause` is where an interrupted script's place ends
  rt_output standard; // the runtime's own
  mw_output print, warn;
  void *user;
  base_text warning; // the pieces so far of one of Lua's
  bool warnings_off;

  embed_struct *structs; // those that have names, in the arena
  unsigned unnamed_structs;
  base_arena arena;

  uint64_t lua_bytes, lua_limit;
  bool lua_ran_short;   // Lua has been refused memory at some time
  bool is_out_of_stack; // the hook has raised that, and has not run since
  double time_limit;
  atomic_bool interrupted, expired;
  embed_watchdog watchdog;

  // A tensor's deleter runs on any thread, so it only lists its handle as retired. Whoever is using
  // the state disposes of those; once it has closed, that is one deleter at a time.
  pthread_mutex_t lock; // for these four
  mw_buffer *retired;
  size_t handle_count;
  bool closed, disposing;
};

struct mw_buffer {
  mw_state *state;
  rt_view view; // its memory is held
  mw_buffer *next_retired;
  bool frees;
};

// Each records a failure for mw_message, and returns its status.
mw_status embed_fail(mw_state *state, mw_status status, const char *format, ...) BASE_PRINTF(3, 4);
mw_status embed_report(mw_state *state, const base_error *error);
// Raises a failure of the runtime, so that embed_run returns its status.
int embed_raise(lua_State *L, mw_state *state, const base_error *error);
// Raises the host's own mistake, as MW_INVALID.
int embed_refuse(lua_State *L, mw_state *state, const char *format, ...) BASE_PRINTF(3, 4);

// Whether the state can take a call now.
mw_status embed_ready(mw_state *state);

typedef void (*embed_body)(lua_State *L, mw_state *state, void *job);

// Runs `body` in protected mode on `L`. The `inputs` values on top of the stack are popped, and are
// the body's whole stack. On success the `outputs` values on top of that take their place.
mw_status embed_protect(mw_state *state, lua_State *L, embed_body body, void *job, int inputs,
                        int outputs);
// Runs `body` on the main thread, if the state is ready.
mw_status embed_run(mw_state *state, embed_body body, void *job);
// The same for what runs or waits for the script's work: within the time limit, and in the order of
// the host's streams.
mw_status embed_work(mw_state *state, embed_body body, void *job);
// A body that waits for every device.
void embed_sync(lua_State *L, mw_state *state, void *unused);

// Closes the devices and frees the state.
void embed_destroy(mw_state *state);

// Has the runtime's output follow mw_set_output; or drops it, once the host's `user` may be gone.
void embed_output_connect(mw_state *state);
void embed_output_mute(mw_state *state);
// Takes over `print` and `warn`.
void embed_output_open(lua_State *L, mw_state *state);

// A lua_Alloc that keeps to the limit; its `ud` is the state.
void *embed_allocate(void *user, void *block, size_t old_size, size_t size);
// Makes `L` and the coroutines that come from it stop when the state is interrupted or out of time.
void embed_watch(lua_State *L);
// Has them refuse a call that the C stack has no room for, if this thread's is small.
void embed_watch_stack(lua_State *L);
bool embed_is_stopping(const mw_state *state);
mw_status embed_watchdog_start(mw_state *state);
// Returns whether the time ran out, and if so lets work run again.
bool embed_watchdog_stop(mw_state *state);

// Whether the library uses the Lua that it carries, as the process's is another (own_lua.c).
extern bool embed_uses_own_lua;
extern bool embed_lacks_lua;           // it needed that copy, and could not load it
extern void (*embed_choose_lua)(void); // NULL where the library carries no Lua

// Opens the libraries that restricted scripts get parts of; and then, with the module open, puts
// scripts in a world of their own.
void embed_restricted_libraries(lua_State *L);
void embed_restrict(lua_State *L, mw_state *state);

// Pushes a value, or reads one. `what` and `position` name it in an error, as "argument" and 2.
void embed_push(lua_State *L, mw_state *state, const mw_value *value, const char *what,
                int position);
void embed_get(lua_State *L, mw_state *state, int index, mw_value *value, const char *what,
               int position);

// The type that the host calls `name`. `whose` follows that name in an error, and may be "".
base_type embed_check_type(lua_State *L, mw_state *state, const char *name, const char *whose);
// The reverse, which names a struct if need be. It lasts as long as the state. NULL if out of
// memory.
const char *embed_name_type(mw_state *state, base_type type);

// Makes the start of a zeroed block from malloc a handle, which holds the view's memory.
mw_buffer *embed_handle_init(void *block, mw_state *state, const rt_view *view);
// Gives up a handle from any thread.
void embed_handle_retire(mw_buffer *buffer);
// Disposes of the retired handles, on the thread that is using the state.
void embed_handles_sweep(mw_state *state);
bool embed_handles_remain(mw_state *state);
// Follows the end of the state's Lua, and destroys the state now or after its last handle.
void embed_handles_close(mw_state *state);
// The buffer's view. Raises if its memory has gone.
const rt_view *embed_check_view(lua_State *L, mw_buffer *buffer);
// The same, for a caller that has no protected call to raise in. It checks the state too.
mw_status embed_buffer_ready(mw_buffer *buffer);

// Describes a ready buffer, with no effect on it. Its `type` is NULL if out of memory.
mw_strided_array embed_describe(const mw_buffer *buffer);
// Must precede giving the host a buffer's address, as the memory may change at any time after that.
mw_status embed_share(mw_buffer *buffer);
// Computes the pending results that read a buffer's memory, and waits for them, if there are any.
mw_status embed_settle(mw_buffer *buffer);

// Checks the `size` of the host's struct.
mw_status embed_check_size(mw_state *state, const mw_strided_array *array);

#endif
