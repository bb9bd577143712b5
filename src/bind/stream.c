// Streams and events.
#include "bind/core.h"

rt_stream *bind_optional_stream(lua_State *L, int index) {
  return lua_isnoneornil(L, index) ? NULL : bind_check_box(L, index, &bind_stream_type);
}

// Ends a method that returns its object.
static int finish(lua_State *L, bool done, const base_error *error) {
  if (!done) bind_raise(L, error);
  lua_settop(L, 1);
  return 1;
}

static int make_stream(lua_State *L) {
  static const char *const keys[] = {"priority", NULL};
  const rt_attribute_info *bounds = &rt_attributes[RT_ATTRIBUTE_priority];
  rt_device *device = bind_current_device(L, bind_get_state(L));
  int priority = 0;
  if (!lua_isnoneornil(L, 1)) {
    bind_check_keys(L, 1, "stream option", keys);
    if (lua_getfield(L, 1, "priority") != LUA_TNIL)
      priority = (int)bind_check_whole(L, -1, "priority", bounds->low, bounds->high);
  }
  bind_box *box = bind_new(L, &bind_stream_type, sizeof *box, 0);
  rt_stream *stream;
  base_error error;
  for (int tries = 0; !rt_stream_new(device, priority, &stream, &error);)
    bind_retry(L, &error, &tries);
  box->object = stream;
  return 1;
}

static int sync_stream(lua_State *L) {
  base_error error;
  return finish(L, rt_stream_sync(bind_check_box(L, 1, &bind_stream_type), &error), &error);
}

static int wait_for_event(lua_State *L) {
  rt_stream *stream = bind_check_box(L, 1, &bind_stream_type);
  base_error error;
  return finish(L, rt_stream_wait(stream, bind_check_box(L, 2, &bind_event_type), &error), &error);
}

static int make_event(lua_State *L) {
  static const char *const keys[] = {"timing", NULL};
  rt_device *device = bind_current_device(L, bind_get_state(L));
  bool has_options = !lua_isnoneornil(L, 1);
  if (has_options) bind_check_keys(L, 1, "event option", keys);
  bool timing = !has_options || bind_flag_field(L, 1, "timing", true);
  bind_box *box = bind_new(L, &bind_event_type, sizeof *box, 0);
  rt_event *event;
  base_error error;
  for (int tries = 0; !rt_event_new(device, timing, &event, &error);) bind_retry(L, &error, &tries);
  box->object = event;
  return 1;
}

static int record_event(lua_State *L) {
  bind_settle_results(L, bind_get_state(L));
  rt_event *event = bind_check_box(L, 1, &bind_event_type);
  base_error error;
  return finish(L, rt_event_record(event, bind_optional_stream(L, 2), &error), &error);
}

static int sync_event(lua_State *L) {
  base_error error;
  return finish(L, rt_event_sync(bind_check_box(L, 1, &bind_event_type), &error), &error);
}

static int time_events(lua_State *L) {
  rt_event *start = bind_check_box(L, 1, &bind_event_type);
  double seconds = 0;
  base_error error;
  if (!rt_event_elapsed(start, bind_check_box(L, 2, &bind_event_type), &seconds, &error))
    bind_raise(L, &error);
  lua_pushnumber(L, seconds);
  return 1;
}

static rt_device *check_owner(lua_State *L) {
  bool is_event = bind_test(L, 1, &bind_event_type);
  return rt_device_of(bind_check_box(L, 1, is_event ? &bind_event_type : &bind_stream_type));
}

static const char *const fields[] = {"device", NULL};

static int index_either(lua_State *L) {
  if (bind_find_name(L, 2, fields) < 0) return 0;
  bind_push_device(L, check_owner(L));
  return 1;
}

static int spell_either(lua_State *L) {
  lua_pushfstring(L, "%s on %s", bind_type_name(L, 1), rt_device_name(check_owner(L)));
  return 1;
}

static const luaL_Reg stream_methods[] = {
    {"sync", sync_stream}, {"wait", wait_for_event}, {NULL, NULL}};
static const luaL_Reg event_methods[] = {
    {"record", record_event}, {"sync", sync_event}, {"elapsed", time_events}, {NULL, NULL}};
static const luaL_Reg metamethods[] = {
    {"__tostring", spell_either}, {"__gc", bind_box_release}, {NULL, NULL}};
const bind_type bind_stream_type = {"stream",     stream_methods, metamethods,
                                    index_either, fields,         NULL};
const bind_type bind_event_type = {"event", event_methods, metamethods, index_either, fields, NULL};

void bind_open_stream(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"stream", make_stream}, {"event", make_event}, {NULL, NULL}};
  bind_functions(L, functions);
}
