// Carries numbers, strings, buffers and streams between the host and Lua.
#include "embed/embed.h"

#include <stdlib.h>
#include <string.h>

// A registry key: each borrowed stream's userdata, by its handle, while the script holds it.
static const char streams_key = 0;

static void push_streams(lua_State *L) { bind_push_weak_table(L, &streams_key, "v"); }

static void push_stream(lua_State *L, mw_state *state, void *handle) {
  rt_device *device = bind_current_device(L, state->bind);
  push_streams(L);
  lua_rawgetp(L, -1, handle);
  bind_box *box = lua_touserdata(L, -1);
  if (!box || !box->object || rt_is_dead(box->object) || rt_device_of(box->object) != device) {
    lua_pop(L, 1);
    box = bind_new(L, &bind_stream_type, sizeof *box, 0);
    rt_stream *stream;
    base_error error;
    for (int tries = 0; !rt_stream_borrow(device, handle, &stream, &error);)
      bind_retry(L, &error, &tries);
    box->object = stream;
    lua_pushvalue(L, -1);
    lua_rawsetp(L, -3, handle);
  }
  lua_remove(L, -2);
}

void embed_push(lua_State *L, mw_state *state, const mw_value *value, const char *what,
                int position) {
  switch (value->kind) {
  case MW_NIL: lua_pushnil(L); break;
  case MW_BOOLEAN: lua_pushboolean(L, value->boolean); break;
  case MW_INTEGER: lua_pushinteger(L, value->integer); break;
  case MW_NUMBER: lua_pushnumber(L, value->number); break;
  case MW_STRING:
    if (!value->string) embed_refuse(L, state, "%s %d is a NULL string", what, position);
    lua_pushstring(L, value->string);
    break;
  case MW_BUFFER:
    if (!value->buffer || value->buffer->state != state)
      embed_refuse(L, state, "%s %d is %s", what, position,
                   value->buffer ? "another state's buffer" : "a NULL buffer");
    bind_push_view(L, embed_check_view(L, value->buffer));
    break;
  case MW_STREAM: push_stream(L, state, value->stream); break;
  default: embed_refuse(L, state, "%s %d has the unknown kind %d", what, position, value->kind);
  }
}

static mw_buffer *get_buffer(lua_State *L, mw_state *state, int index) {
  const rt_view *view = bind_check_buffer(L, index);
  void *block = calloc(1, sizeof(mw_buffer));
  if (block) return embed_handle_init(block, state, view);
  base_error error;
  base_fail_memory(&error);
  embed_raise(L, state, &error);
  return NULL;
}

void embed_get(lua_State *L, mw_state *state, int index, mw_value *value, const char *what,
               int position) {
  int type = lua_type(L, index);
  if (type == LUA_TNIL) {
    *value = (mw_value){.kind = MW_NIL};
  } else if (type == LUA_TBOOLEAN) {
    *value = (mw_value){MW_BOOLEAN, .boolean = lua_toboolean(L, index)};
  } else if (lua_isinteger(L, index)) {
    *value = (mw_value){MW_INTEGER, .integer = lua_tointeger(L, index)};
  } else if (type == LUA_TNUMBER) {
    *value = (mw_value){MW_NUMBER, .number = lua_tonumber(L, index)};
  } else if (type == LUA_TSTRING) {
    if (strlen(lua_tostring(L, index)) != lua_rawlen(L, index))
      luaL_error(L, "%s %d is a string with a zero byte; pass bytes in a buffer", what, position);
    *value = (mw_value){MW_STRING, .string = lua_tostring(L, index)};
  } else if (bind_test_buffer(L, index)) {
    *value = (mw_value){MW_BUFFER, .buffer = get_buffer(L, state, index)};
  } else {
    luaL_error(L, "%s %d is %s, but the host takes only numbers, booleans, strings and buffers",
               what, position, bind_push_found(L, index));
  }
}

static void push_one(lua_State *L, mw_state *state, void *value) {
  embed_push(L, state, value, "value", 1);
}

mw_status mw_push(lua_State *L, const mw_value *value) {
  mw_state *state = mw_state_of(L);
  mw_status status = embed_ready(state);
  if (status != MW_OK) return status;
  if (!value) return embed_fail(state, MW_INVALID, "mw_push needs a value");
  return embed_protect(state, L, push_one, (void *)value, 0, 1);
}

typedef struct {
  mw_value *value;
  int position;
} get_job;

static void get_one(lua_State *L, mw_state *state, void *data) {
  const get_job *job = data;
  embed_get(L, state, 1, job->value, "value", job->position);
}

mw_status mw_get(lua_State *L, int index, mw_value *value) {
  if (value) *value = (mw_value){.kind = MW_NIL};
  mw_state *state = mw_state_of(L);
  mw_status status = embed_ready(state);
  if (status != MW_OK) return status;
  if (!value) return embed_fail(state, MW_INVALID, "mw_get needs a place for the value");
  get_job job = {value, lua_absindex(L, index)};
  lua_pushvalue(L, index); // mw_state_of has made room
  return embed_protect(state, L, get_one, &job, 1, 0);
}
