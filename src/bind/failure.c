// Raises failures, remembers them, and knows them again when they are caught.
#include "bind/bind.h"

#include <stdio.h>
#include <string.h>

// A cause of this length has names or figures in it, and is known again even without its place.
// Anyone might write a shorter one, such as "interrupted" or "not enough memory".
enum { DISTINCTIVE_BYTES = 24 };

static bool is_built_in(const char *file) {
  static const char folder[] = "moonwarp/";
  return strncmp(file, folder, sizeof folder - 1) == 0;
}

bool bind_is_script(const lua_Debug *frame) {
  return frame->what[0] != 'C' && !(*frame->source == '@' && is_built_in(frame->source + 1));
}

bind_failure bind_push_place(lua_State *L, const lua_Debug *frame) {
  bind_failure failure = {0};
  if (!frame) {
    lua_pushliteral(L, "");
    return failure;
  }
  failure.cause = strlen(lua_pushfstring(L, "%s:%d: ", frame->short_src, frame->currentline));
  snprintf(failure.place.file, sizeof failure.place.file, "%s", frame->short_src);
  if (frame->currentline > 0) failure.place.line = frame->currentline;
  return failure;
}

void bind_note_failure(lua_State *L, base_status status, const bind_failure *failure) {
  luaL_checkstack(L, 2, NULL);
  bind_state *state = bind_push_state(L);
  if (state) {
    state->failures[status] = *failure;
    lua_pushvalue(L, -2);
    lua_setiuservalue(L, -2, status);
  }
  lua_pop(L, 1);
}

bool bind_find_script_line(lua_State *L, int level, lua_Debug *frame) {
  for (; lua_getstack(L, level, frame); level++) {
    lua_getinfo(L, "Sl", frame);
    if (frame->currentline > 0 && bind_is_script(frame)) return true;
  }
  return false;
}

// Puts the script's nearest line in front of the cause on top of the stack.
static bind_failure add_place(lua_State *L) {
  lua_Debug frame;
  bind_failure failure = bind_push_place(L, bind_find_script_line(L, 1, &frame) ? &frame : NULL);
  lua_insert(L, -2);
  lua_concat(L, 2);
  return failure;
}

void bind_make_failure(lua_State *L, base_status status) {
  bind_failure failure = add_place(L);
  bind_note_failure(L, status, &failure);
}

int bind_buffer_error(lua_State *L, const char *before, const char *after) {
  luaL_checkstack(L, 4, NULL);
  lua_pushfstring(L, "%s" BIND_UNNAMED "%s", before, after);
  bind_failure failure = add_place(L);
  failure.unnamed = failure.cause + strlen(before);
  bind_note_failure(L, BASE_INVALID, &failure);
  return lua_error(L);
}

int bind_error(lua_State *L, const char *format, ...) {
  luaL_checkstack(L, 4, NULL);
  va_list args;
  va_start(args, format);
  lua_pushvfstring(L, format, args);
  va_end(args);
  bind_make_failure(L, BASE_INVALID);
  return lua_error(L);
}

int bind_stack_error(lua_State *L) {
  return bind_error(L, "C stack overflow: calls are nested too deeply for this thread's stack");
}

int bind_raise_as_is(lua_State *L, const base_error *error) {
  lua_pushstring(L, error->message);
  bind_note_failure(L, error->status, &(bind_failure){error->place, .cause = (size_t)error->cause});
  return lua_error(L);
}

// Such a failure is about a line of a kernel, whichever line of the script meets it.
static bool is_about_kernel(base_status status) {
  return status == BASE_COMPILE || status == BASE_FAULT;
}

int bind_raise(lua_State *L, const base_error *error) {
  // A line of one of our own kernels would be no help.
  bool is_ours = error->status == BASE_FAULT && is_built_in(error->place.file);
  if (is_about_kernel(error->status) && !is_ours) return bind_raise_as_is(L, error);
  luaL_checkstack(L, 4, NULL);
  lua_pushstring(L, error->message + (is_ours ? error->cause : 0));
  bind_make_failure(L, error->status);
  return lua_error(L);
}

void bind_retry(lua_State *L, const base_error *error, int *tries) {
  if (error->status != BASE_NO_MEMORY || ++*tries > 1) bind_raise(L, error);
  lua_gc(L, LUA_GCCOLLECT);
}

typedef struct {
  const bind_failure *failure;
  const char *text; // kept alive by the state; NULL if there has been no such failure
  size_t length;
} remembered;

static remembered last_failure(lua_State *L, base_status status) {
  remembered last = {0};
  const bind_state *state = bind_push_state(L);
  if (state) {
    last.failure = &state->failures[status];
    lua_getiuservalue(L, -1, status);
    last.text = lua_tolstring(L, -1, &last.length);
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
  return last;
}

const bind_failure *bind_failure_of(lua_State *L, int index, base_status status) {
  remembered last = last_failure(L, status);
  bool same = last.text && lua_type(L, index) == LUA_TSTRING &&
              lua_rawlen(L, index) == last.length &&
              memcmp(lua_tostring(L, index), last.text, last.length) == 0;
  return same ? last.failure : NULL;
}

bool bind_passes_on(lua_State *L, int index, base_status status, size_t *cause) {
  remembered last = last_failure(L, status);
  if (!last.text || lua_type(L, index) != LUA_TSTRING) return false;
  size_t length, place_bytes = last.failure->cause;
  const char *value = lua_tolstring(L, index, &length);
  bool distinctive = last.length - place_bytes >= DISTINCTIVE_BYTES;
  bool must_be_whole = !distinctive && place_bytes == 0;
  if (must_be_whole && length != last.length) return false;
  size_t left_out = distinctive ? place_bytes : 0;
  const char *found = memmem(value, length, last.text + left_out, last.length - left_out);
  if (found && cause) *cause = (size_t)(found - value) + place_bytes - left_out;
  return found != NULL;
}

// The rest is `moonwarp.failure`, through which the built-in modules ask the same.

// is(problem, status)
static int has_status(lua_State *L) {
  static const char *const names[BASE_LAST_STATUS + 2] = {[BASE_OK] = "ok",
                                                          [BASE_INVALID] = "invalid",
                                                          [BASE_NO_MEMORY] = "no memory",
                                                          [BASE_COMPILE] = "compile",
                                                          [BASE_FAULT] = "fault",
                                                          [BASE_UNAVAILABLE] = "unavailable",
                                                          [BASE_DEVICE] = "device",
                                                          [BASE_INTERRUPTED] = "interrupted"};
  lua_pushboolean(L, bind_passes_on(L, 1, (base_status)luaL_checkoption(L, 2, NULL, names), NULL));
  return 1;
}

static const bind_failure *any_failure(lua_State *L, int index, base_status *status) {
  for (*status = BASE_INVALID; (int)*status <= BASE_LAST_STATUS; ++*status) {
    const bind_failure *failure = bind_failure_of(L, index, *status);
    if (failure) return failure;
  }
  return NULL;
}

// has_line(problem) -> whether it is a failure that already says where it arose
static int has_line(lua_State *L) {
  base_status status;
  const bind_failure *failure = any_failure(L, 1, &status);
  lua_pushboolean(L, failure && (*failure->place.file || is_about_kernel(status)));
  return 1;
}

// split(problem) -> its file and its cause, if it is a failure with a place
static int split(lua_State *L) {
  base_status status;
  const bind_failure *failure = any_failure(L, 1, &status);
  if (!failure || !*failure->place.file) return 0;
  const char *cause = lua_tostring(L, 1) + failure->cause;
  lua_pushstring(L, failure->place.file);
  lua_pushstring(L, cause);
  return 2;
}

// raise(message), at the script's line. As for lua_error, one message is a shortage of memory.
static int raise_message(lua_State *L) {
  bool is_shortage = strcmp(luaL_checkstring(L, 1), "not enough memory") == 0;
  lua_settop(L, 1);
  bind_make_failure(L, is_shortage ? BASE_NO_MEMORY : BASE_INVALID);
  return lua_error(L);
}

static int open_failure(lua_State *L) {
  static const luaL_Reg functions[] = {{"is", has_status},
                                       {"has_line", has_line},
                                       {"split", split},
                                       {"raise", raise_message},
                                       {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}

void bind_open_failure(lua_State *L) { bind_preload(L, "moonwarp.failure", open_failure); }
