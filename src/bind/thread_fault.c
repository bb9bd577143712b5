// Words the error that stopped a thread of the `lua` device as a compiled kernel's fault is worded.
// The thread's stack is still whole, so it can tell the line and the array's name.
#include "bind/thread.h"

#include <string.h>

// Pops a value, and says whether it is a buffer that `part` lies within.
static bool pop_holder(lua_State *L, const rt_view *part) {
  const rt_view *view = bind_test_buffer(L, -1);
  lua_pop(L, 1);
  if (!view || view->memory != part->memory) return false;
  rt_extent outer = rt_view_extent(view), inner = rt_view_extent(part);
  return outer.low <= inner.low && inner.high <= outer.high;
}

// The key, in the table on top of the stack, of a buffer that `part` lies within.
static const char *name_in_table(lua_State *L, const rt_view *part) {
  const char *name = NULL;
  for (lua_pushnil(L); lua_next(L, -2);)
    if (pop_holder(L, part) && lua_type(L, -1) == LUA_TSTRING) name = lua_tostring(L, -1);
  return name;
}

static const char *name_in_frame(lua_State *L, lua_State *thread, lua_Debug *frame,
                                 const rt_view *part) {
  const char *name;
  for (int n = 1; (name = lua_getlocal(thread, frame, n)); n++) {
    lua_xmove(thread, L, 1);
    if (pop_holder(L, part) && name[0] != '(') return name;
  }
  lua_getinfo(thread, "f", frame);
  lua_xmove(thread, L, 1);
  const char *field = NULL;
  for (int n = 1; (name = lua_getupvalue(L, -1, n)); n++) {
    if (!field && lua_istable(L, -1)) field = name_in_table(L, part);
    if (pop_holder(L, part) && name[0] != '(') break;
  }
  lua_pop(L, 1);
  return name ? name : field;
}

// The outermost variable that holds the array which the thread's innermost call was given.
static const char *name_array(lua_State *L, lua_State *thread) {
  lua_Debug frame;
  if (!lua_getstack(thread, 0, &frame) || !lua_getlocal(thread, &frame, 1)) return NULL;
  lua_xmove(thread, L, 1);
  const rt_view *part = bind_test_buffer(L, -1);
  const char *name = NULL;
  for (int level = 1; part && lua_getstack(thread, level, &frame); level++) {
    lua_getinfo(thread, "S", &frame);
    const char *outer = bind_is_script(&frame) ? name_in_frame(L, thread, &frame, part) : NULL;
    if (outer) name = outer;
  }
  lua_pop(L, 1);
  return name;
}

// The script's, or else in one of our own kernels that kernel's, as on other devices.
static bool find_innermost_line(lua_State *thread, lua_Debug *frame) {
  for (int takes_any = 0; takes_any < 2; takes_any++) {
    for (int level = 0; lua_getstack(thread, level, frame); level++) {
      lua_getinfo(thread, "Sl", frame);
      if (takes_any ? frame->currentline > 0 : bind_is_script(frame)) return true;
    }
  }
  return false;
}

int bind_describe_fault(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTHREAD);
  lua_State *thread = lua_tothread(L, 1);
  const char *ending = luaL_optstring(L, 3, "");
  bool interrupted =
      rt_interrupted(bind_get_state(L)->context) || bind_passes_on(L, 2, BASE_INTERRUPTED, NULL);
  bool is_shortage = lua_status(thread) == LUA_ERRMEM || bind_passes_on(L, 2, BASE_NO_MEMORY, NULL);
  const char *text = luaL_tolstring(L, 2, NULL);
  const bind_failure *ours = bind_failure_of(L, 2, BASE_INVALID);
  size_t unnamed = ours ? ours->unnamed : 0;
  lua_Debug frame;
  bool can_inspect = lua_checkstack(thread, 1);
  bind_failure fault =
      bind_push_place(L, can_inspect && find_innermost_line(thread, &frame) ? &frame : NULL);
  const char *place = lua_tostring(L, -1);
  const char *name = unnamed && can_inspect ? name_array(L, thread) : NULL;
  if (name)
    text = lua_pushfstring(L, "%s'%s'%s", lua_pushlstring(L, text, unnamed), name,
                           text + unnamed + strlen(BIND_UNNAMED));
  if (strncmp(text, place, fault.cause) == 0) text += fault.cause; // as in Lua's own errors
  lua_pushfstring(L, "%s%s%s", place, text, ending);
  bind_note_failure(L, BASE_FAULT, &fault);
  if (is_shortage) bind_note_failure(L, BASE_NO_MEMORY, &fault);
  if (interrupted) bind_note_failure(L, BASE_INTERRUPTED, &fault);
  return 1;
}
