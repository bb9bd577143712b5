// Loads, reloads and calls a script. A load that fails puts the globals back from a copy.
#include "embed/embed.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

// A registry key: a list with these places, each of which is false while it has nothing to hold.
static const char script_key = 0;
enum {
  EXPORTS = 1, // the table that the script returned
  PATH,        // the file to follow
  TEXT,        // its text at the last attempt
  PENDING,     // the version from before the load that is in progress
  PREVIOUS,    // the version from before the last good load
  RESULTS,     // of the last call, to keep its strings
  PLACES = RESULTS
};

// A version is a list of a copy of the globals and the exports.
enum { VERSION_GLOBALS = 1, VERSION_EXPORTS };

// Every body here begins with this, and so has the list at 1.
static void push_script(lua_State *L) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &script_key) == LUA_TTABLE) return;
  lua_pop(L, 1);
  lua_createtable(L, PLACES, 0);
  for (int place = 1; place <= PLACES; place++) {
    lua_pushboolean(L, false);
    lua_rawseti(L, -2, place);
  }
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &script_key);
}

static void clear_place(lua_State *L, int place) {
  lua_pushboolean(L, false);
  lua_rawseti(L, 1, place);
}

static void copy_fields(lua_State *L, int to, int from) {
  for (lua_pushnil(L); lua_next(L, from); lua_rawset(L, to)) {
    lua_pushvalue(L, -2);
    lua_insert(L, -2);
  }
}

static void save_version(lua_State *L) {
  int top = lua_gettop(L), version = top + 1, globals = top + 2, copy = top + 3;
  lua_createtable(L, 2, 0);
  lua_pushglobaltable(L);
  lua_newtable(L);
  copy_fields(L, copy, globals);
  lua_rawseti(L, version, VERSION_GLOBALS);
  lua_pop(L, 1);
  lua_rawgeti(L, 1, EXPORTS);
  lua_rawseti(L, version, VERSION_EXPORTS);
  lua_rawseti(L, 1, PENDING);
}

// It allocates only if the script removed a global and then the table shrank.
static void restore_version(lua_State *L, mw_state *state, void *job) {
  enum { VERSION = 2, SAVED, GLOBALS };
  int place = *(const int *)job;
  push_script(L);
  if (lua_rawgeti(L, 1, place) != LUA_TTABLE)
    embed_refuse(L, state, "there is no earlier version of the script to go back to");
  lua_rawgeti(L, VERSION, VERSION_GLOBALS);
  lua_pushglobaltable(L);
  for (lua_pushnil(L); lua_next(L, GLOBALS); lua_rawset(L, GLOBALS)) {
    lua_copy(L, -2, -1);
    lua_pushvalue(L, -1);
    lua_rawget(L, SAVED);
  }
  copy_fields(L, GLOBALS, SAVED);
  lua_rawgeti(L, VERSION, VERSION_EXPORTS);
  lua_rawseti(L, 1, EXPORTS);
  clear_place(L, place);
}

static mw_status restore(mw_state *state, int place) {
  uint64_t limit = state->lua_limit;
  state->lua_limit = 0;
  mw_status status = embed_protect(state, state->L, restore_version, &place, 0, 0);
  state->lua_limit = limit;
  return status;
}

mw_status mw_revert(mw_state *state) {
  mw_status status = embed_ready(state);
  return status != MW_OK ? status : restore(state, PREVIOUS);
}

static void commit_version(lua_State *L, mw_state *state, void *unused) {
  (void)state, (void)unused;
  push_script(L);
  lua_rawgeti(L, 1, PENDING);
  lua_rawseti(L, 1, PREVIOUS);
  clear_place(L, PENDING);
}

typedef struct {
  const char *name, *text; // for a file, its path and NULL; neither for the file being followed
  size_t length;
  bool saved; // the version before is in PENDING
} load_job;

// As `lua` reads a file: a byte-order mark and a first line that starts with # are passed over.
static void push_chunk(lua_State *L, const char *chunk_name, const char *text, size_t length) {
  const char *end = text + length;
  if (length >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0) text += 3;
  if (text < end && *text == '#')
    while (text < end && *text != '\n') text++;
  if (luaL_loadbufferx(L, text, (size_t)(end - text), chunk_name, "t") != LUA_OK) lua_error(L);
}

static void run_chunk(lua_State *L, mw_state *state, load_job *job) {
  save_version(L);
  job->saved = true;
  lua_call(L, 0, 1);
  if (lua_istable(L, -1)) lua_rawseti(L, 1, EXPORTS);
  embed_sync(L, state, NULL);
}

static void close_file(void *file) { fclose(file); }

static void push_file(lua_State *L, const char *path) {
  void **guard = bind_guard(L, close_file);
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  FILE *file = *guard = fopen(path, "rbe");
  while (file && !feof(file) && !ferror(file)) {
    char *space = luaL_prepbuffer(&text);
    luaL_addsize(&text, fread(space, 1, LUAL_BUFFERSIZE, file));
  }
  int code = !file || ferror(file) ? errno : 0;
  bind_unguard(guard);
  if (code) luaL_error(L, "cannot read '%s': %s", path, strerror(code));
  luaL_pushresult(&text);
}

// The fault of an earlier kernel is reported first, so that it is not held against the new text.
static void load_text(lua_State *L, mw_state *state, void *data) {
  load_job *job = data;
  push_script(L);
  embed_sync(L, state, NULL);
  push_chunk(L, lua_pushfstring(L, "=%s", job->name), job->text, job->length);
  run_chunk(L, state, job);
}

static void load_file(lua_State *L, mw_state *state, void *data) {
  load_job *job = data;
  push_script(L);
  if (job->name) {
    lua_pushstring(L, job->name);
    lua_rawseti(L, 1, PATH);
    clear_place(L, TEXT);
  }
  if (lua_rawgeti(L, 1, PATH) != LUA_TSTRING)
    embed_refuse(L, state, "there is no file to reload; call mw_load_file first");
  const char *path = lua_tostring(L, -1);
  push_file(L, path);
  lua_rawgeti(L, 1, TEXT);
  if (lua_rawequal(L, -1, -2)) return;
  embed_sync(L, state, NULL);
  size_t length;
  const char *text = lua_tolstring(L, -2, &length);
  lua_pushvalue(L, -2);
  lua_rawseti(L, 1, TEXT);
  push_chunk(L, lua_pushfstring(L, "@%s", path), text, length);
  run_chunk(L, state, job);
}

// Kernels that a broken version started must not fail the next call of the good one.
static void discard_faults(mw_state *state) {
  BASE_STANDARD_FLOATS;
  base_error ignored;
  for (rt_device *device = NULL; (device = rt_device_next(state->context, device));)
    rt_device_sync(device, &ignored);
}

static mw_status load(mw_state *state, embed_body body, load_job *job) {
  if (!state) return MW_INVALID;
  if (state->loading)
    return embed_fail(state, MW_INVALID, "a script cannot be loaded while another is loading");
  state->loading = true;
  mw_status status = embed_work(state, body, job);
  state->loading = false;
  if (!job->saved) return status;
  if (status == MW_OK) status = embed_protect(state, state->L, commit_version, NULL, 0, 0);
  if (status == MW_OK) return status;
  discard_faults(state);
  base_error cause = state->failure;
  restore(state, PENDING);
  state->failure = cause;
  return status;
}

mw_status mw_load(mw_state *state, const char *name, const char *text, size_t length) {
  if (state && (!name || !text))
    return embed_fail(state, MW_INVALID, "mw_load needs a name and a text");
  return load(state, load_text, &(load_job){.name = name, .text = text, .length = length});
}

mw_status mw_load_file(mw_state *state, const char *path) {
  if (state && !path) return embed_fail(state, MW_INVALID, "mw_load_file needs a path");
  return load(state, load_file, &(load_job){.name = path});
}

mw_status mw_reload(mw_state *state, bool *reloaded) {
  load_job job = {0};
  mw_status status = load(state, load_file, &job);
  if (reloaded) *reloaded = status == MW_OK && job.saved;
  return status;
}

enum { MOST_VALUES = 250 };

typedef struct {
  const char *function;
  const mw_value *args;
  size_t arg_count, result_count;
  mw_value results[MOST_VALUES]; // apart from the host's, which may be its arguments too
  size_t results_read;
} call_job;

static void push_function(lua_State *L, mw_state *state, const char *name) {
  if (lua_rawgeti(L, 1, EXPORTS) != LUA_TTABLE || lua_getfield(L, -1, name) == LUA_TNIL)
    lua_getglobal(L, name);
  if (lua_isnil(L, -1)) embed_refuse(L, state, "the script has no function '%s'", name);
}

static void call_function(lua_State *L, mw_state *state, void *data) {
  call_job *job = data;
  int arg_count = (int)job->arg_count, result_count = (int)job->result_count;
  push_script(L);
  luaL_checkstack(L, arg_count + result_count + LUA_MINSTACK, NULL);
  push_function(L, state, job->function);
  int first = lua_gettop(L);
  for (int i = 0; i < arg_count; i++) embed_push(L, state, &job->args[i], "argument", i + 1);
  lua_call(L, arg_count, result_count);
  bool has_strings = false;
  for (int i = 0; i < result_count; i++, job->results_read++) {
    embed_get(L, state, first + i, &job->results[i], "result", i + 1);
    has_strings |= job->results[i].kind == MW_STRING;
  }
  if (!has_strings) return;
  lua_createtable(L, result_count, 0);
  lua_insert(L, first);
  for (int i = result_count; i > 0; i--) lua_rawseti(L, first, i);
  lua_rawseti(L, 1, RESULTS);
}

mw_status mw_call(mw_state *state, const char *function, const mw_value *args, size_t arg_count,
                  mw_value *results, size_t result_count) {
  call_job job;
  job.function = function;
  job.args = args;
  job.arg_count = arg_count;
  job.result_count = result_count;
  job.results_read = 0;
  mw_status status;
  if (state && (!function || (arg_count && !args) || (result_count && !results)))
    status = embed_fail(state, MW_INVALID, "mw_call was given NULL for a name or a list");
  else if (state && (arg_count > MOST_VALUES || result_count > MOST_VALUES))
    return embed_fail(state, MW_INVALID, "a call has at most %d arguments and results each",
                      MOST_VALUES);
  else
    status = embed_work(state, call_function, &job);
  for (size_t i = 0; status != MW_OK && i < job.results_read; i++)
    if (job.results[i].kind == MW_BUFFER) mw_buffer_drop(job.results[i].buffer);
  for (size_t i = 0; results && i < result_count; i++)
    results[i] = status == MW_OK ? job.results[i] : (mw_value){.kind = MW_NIL};
  return status;
}
