// Carries values between the host and Lua.
#include "embed/embed.h"

#include "bind/struct.h"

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

// Where a value lies: an entry of the table at `outer`, or with no `outer` the whole.
typedef struct place {
  const struct place *outer;
  const char *name; // of the entry; or what the whole is, such as "argument"
  lua_Integer number;
  int depth;
} place;

// Pushes "argument 2", or "argument 2.walls[1]".
static const char *push_place(lua_State *L, const place *at) {
  if (!at->outer) return lua_pushfstring(L, "%s %I", at->name, at->number);
  push_place(L, at->outer);
  if (at->name)
    lua_pushfstring(L, ".%s", at->name);
  else
    lua_pushfstring(L, "[%I]", at->number);
  lua_concat(L, 2);
  return lua_tostring(L, -1);
}

typedef struct {
  lua_State *L;
  mw_state *state;
  size_t entries_left;
} pusher;

static int refuse(const pusher *p, const place *at, const char *problem) {
  return embed_refuse(p->L, p->state, "%s %s", push_place(p->L, at), problem);
}

static void push_value(pusher *p, const mw_value *value, const place *at);

static void push_table(pusher *p, const mw_table *table, const place *at) {
  lua_State *L = p->L;
  if (!table || (table->count && !table->entries)) {
    refuse(p, at, "is a NULL table");
    return;
  }
  if (at->depth == MW_MAX_TABLE_DEPTH)
    refuse(p, at, lua_pushfstring(L, "is a table within %d others; is it cyclic?", at->depth));
  if (table->count > p->entries_left)
    refuse(p, at, lua_pushfstring(L, "passes the limit of %d entries", MW_MAX_TABLE_ENTRIES));
  p->entries_left -= table->count;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  lua_newtable(L);
  place inner = {.outer = at, .depth = at->depth + 1};
  for (size_t i = 0; i < table->count; i++) {
    inner.name = table->entries[i].name;
    if (inner.name)
      lua_pushstring(L, inner.name);
    else
      lua_pushinteger(L, ++inner.number);
    lua_pushvalue(L, -1);
    if (lua_rawget(L, -3) != LUA_TNIL) refuse(p, &inner, "is given twice");
    lua_pop(L, 1);
    push_value(p, &table->entries[i].value, &inner);
    lua_rawset(L, -3);
  }
}

static void push_element(const pusher *p, const mw_element *element, const place *at) {
  lua_State *L = p->L;
  if (!element || !element->data) {
    refuse(p, at, "is a NULL element");
    return;
  }
  int top = lua_gettop(L);
  const char *whose = lua_pushfstring(L, " for %s", push_place(L, at));
  base_type type = embed_check_type(L, p->state, element->type, whose);
  lua_settop(L, top);
  bind_unpack(L, type, element->data);
}

static void push_value(pusher *p, const mw_value *value, const place *at) {
  lua_State *L = p->L;
  switch (value->kind) {
  case MW_NIL: lua_pushnil(L); break;
  case MW_BOOLEAN: lua_pushboolean(L, value->boolean); break;
  case MW_INTEGER: lua_pushinteger(L, value->integer); break;
  case MW_NUMBER: lua_pushnumber(L, value->number); break;
  case MW_STRING:
    if (!value->string) refuse(p, at, "is a NULL string");
    lua_pushstring(L, value->string);
    break;
  case MW_BUFFER:
    if (!value->buffer || value->buffer->state != p->state)
      refuse(p, at, value->buffer ? "is another state's buffer" : "is a NULL buffer");
    bind_push_view(L, embed_check_view(L, value->buffer));
    break;
  case MW_STREAM: push_stream(L, p->state, value->stream); break;
  case MW_TABLE: push_table(p, value->table, at); break;
  case MW_ELEMENT: push_element(p, value->element, at); break;
  default: refuse(p, at, lua_pushfstring(L, "has the unknown kind %d", (int)value->kind));
  }
}

void embed_push(lua_State *L, mw_state *state, const mw_value *value, const char *what,
                int position) {
  push_value(&(pusher){L, state, MW_MAX_TABLE_ENTRIES}, value, &(place){NULL, what, position, 0});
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
