// mw.trace and mw.timeline: a record of each launch, compile, copy and fill.
#include "bind/core.h"

#include <stdlib.h>
#include <string.h>

#define RECORDER "moonwarp.recorder"

// Records differ in length, and lie end to end in `log`: an entry, then the name and the device,
// each with its NUL. So one string is a whole copy, which later records cannot disturb.
typedef struct {
  double start, duration;
  uint64_t bytes;
  uint32_t grid[3], block[3]; // or zeros
  int kind, stream;
} entry;

typedef struct {
  base_text log;
  bind_state *state;
} recorder;

static void record(void *user, const rt_trace *event) {
  base_text *log = &((recorder *)user)->log;
  entry e = {event->start, event->duration, event->bytes, .kind = event->kind,
             .stream = event->stream};
  if (event->grid) memcpy(e.grid, event->grid, sizeof e.grid);
  if (event->block) memcpy(e.block, event->block, sizeof e.block);
  const char *name = event->name ? event->name : "", *device = event->device ? event->device : "";
  base_text_add_bytes(log, &e, sizeof e);
  base_text_add_bytes(log, name, strlen(name) + 1);
  base_text_add_bytes(log, device, strlen(device) + 1);
}

static void set_recording(recorder *self, bool on) {
  if (!self->state->context) return;
  rt_settings *settings = rt_context_settings(self->state->context);
  settings->trace = on ? record : NULL;
  settings->trace_user = self;
}

static int recorder_free(lua_State *L) {
  recorder *self = lua_touserdata(L, 1);
  set_recording(self, false);
  base_text_free(&self->log);
  return 0;
}

// The state's recorder, which the registry keeps.
static recorder *get_recorder(lua_State *L) {
  bind_state *state = bind_get_state(L);
  if (lua_getfield(L, LUA_REGISTRYINDEX, RECORDER) == LUA_TUSERDATA) return lua_touserdata(L, -1);
  recorder *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (recorder){.state = state};
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, recorder_free);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_setfield(L, LUA_REGISTRYINDEX, RECORDER);
  return self;
}

// mw.trace(on)
static int trace(lua_State *L) {
  luaL_checktype(L, 1, LUA_TBOOLEAN);
  if (bind_get_state(L)->restricted) bind_error(L, "tracing is not allowed in restricted mode");
  set_recording(get_recorder(L), lua_toboolean(L, 1));
  return 0;
}

// Upvalues: the records, as a string, and the offset of the next.
static int next_event(lua_State *L) {
  static const char *const kinds[] = {[RT_TRACE_LAUNCH] = "launch",
                                      [RT_TRACE_COMPILE] = "compile",
                                      [RT_TRACE_COPY] = "copy",
                                      [RT_TRACE_FILL] = "fill"};
  size_t size = 0, at = (size_t)lua_tointeger(L, lua_upvalueindex(2));
  const char *log = lua_tolstring(L, lua_upvalueindex(1), &size);
  if (at >= size) return 0;
  entry e;
  memcpy(&e, log + at, sizeof e);
  const char *name = log + at + sizeof e, *device = name + strlen(name) + 1;
  lua_createtable(L, 0, 9);
  bind_set_string(L, "kind", kinds[e.kind]);
  bind_set_string(L, "name", name);
  bind_set_string(L, "device", device);
  bind_set_number(L, "start", e.start);
  bind_set_number(L, "duration", e.duration);
  bind_set_integer(L, "stream", e.stream);
  bind_set_integer(L, "bytes", (lua_Integer)e.bytes);
  if (e.grid[0]) bind_set_triple(L, "grid", e.grid);
  if (e.block[0]) bind_set_triple(L, "block", e.block);
  lua_pushinteger(L, device + strlen(device) + 1 - log);
  lua_replace(L, lua_upvalueindex(2));
  return 1;
}

// mw.timeline([clear])
static int timeline(lua_State *L) {
  if (lua_istable(L, 1)) bind_error(L, "mw.timeline takes true, false or nothing, not a table");
  bool clear = lua_toboolean(L, 1);
  base_text *log = &get_recorder(L)->log;
  bool failed = log->failed;
  if (!failed) lua_pushlstring(L, log->data, log->length);
  if (clear || failed) base_text_free(log);
  if (failed) {
    base_error error;
    base_fail(&error, BASE_NO_MEMORY, "not enough memory for the timeline, which is now empty");
    return bind_raise(L, &error);
  }
  lua_pushinteger(L, 0);
  lua_pushcclosure(L, next_event, 2);
  return 1;
}

void bind_open_timeline(lua_State *L) {
  static const luaL_Reg functions[] = {{"trace", trace}, {"timeline", timeline}, {0}};
  bind_functions(L, functions);
}
