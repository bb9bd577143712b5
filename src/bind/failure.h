// Failures as Lua errors. A script catches a plain string, so the state keeps the status and place
// beside it: for each status, the last text that was raised and what is known of it. Code that
// catches an error asks whether it is one of those, and never reads meaning from its words.
#ifndef BIND_FAILURE_H
#define BIND_FAILURE_H

#include "base/error.h"

#include <lauxlib.h>

#define BIND_UNNAMED "buffer"

// The text itself is user value `status` of the state's userdata.
typedef struct {
  base_place place;
  size_t cause;   // where the text goes on after the place
  size_t unnamed; // where it has BIND_UNNAMED for want of a buffer's name, or 0
} bind_failure;

// Raises a message that starts with the nearest line of the script, passing over built-in modules
// (chunks named "@moonwarp/..."). The format is lua_pushfstring's, and the status BASE_INVALID.
int bind_error(lua_State *L, const char *format, ...);
// The same for the message `before`, BIND_UNNAMED, `after`. A kernel's fault puts the name there.
int bind_buffer_error(lua_State *L, const char *before, const char *after);
// The same for a call that the C stack has no room for.
int bind_stack_error(lua_State *L);
// Raises a failure as bind_error does, but a compile error or a fault keeps its own line alone.
int bind_raise(lua_State *L, const base_error *error);
// Raises a failure's message as it is.
int bind_raise_as_is(lua_State *L, const base_error *error);
// After a failure: if it was for want of memory, collects garbage and returns, once.
// Otherwise raises. Use as `for (int tries = 0; !attempt(&error);) bind_retry(L, &error, &tries);`
void bind_retry(lua_State *L, const base_error *error, int *tries);

// Whether a frame, whose "S" fields are filled in, is Lua code that is not built into the library.
bool bind_is_script(const lua_Debug *frame);
// Finds the nearest such frame that has a line, from `level` outwards, with its "Sl" fields.
bool bind_find_script_line(lua_State *L, int level, lua_Debug *frame);
// Pushes "file:line: " for a frame with its "Sl" fields, or "" for NULL, and describes a failure
// whose text starts so.
bind_failure bind_push_place(lua_State *L, const lua_Debug *frame);
// Replaces the cause on top of the stack with the text of a failure at the script's nearest line.
void bind_make_failure(lua_State *L, base_status status);
// Keeps the string on top of the stack, which stays there, as the last failure of its status.
void bind_note_failure(lua_State *L, base_status status, const bind_failure *failure);

// Neither of these raises, given two free stack slots.
// The last failure of `status`, if the value at `index` is its very text; else NULL.
const bind_failure *bind_failure_of(lua_State *L, int index, base_status status);
// Whether the value at `index` is that text, or passes it on inside other words, as `error(e)` and
// coroutine.wrap do. If so, and unless it is NULL, `*cause` is where the cause starts in the value.
bool bind_passes_on(lua_State *L, int index, base_status status, size_t *cause);

#endif
