// Words the error that stopped a thread of the `lua` device as a compiled kernel's fault is worded.
// The thread's stack is still whole, so it can tell the line and the array's name.
#include "bind/thread.h"

#include <string.h>

static bool is_script(const lua_Debug *frame) {
  return frame->what[0] != 'C' && strncmp(frame->source, "@moonwarp/", 10) != 0;
}

// Pops a value, and says whether it is a buffer that `part` lies within.
static bool pop_holder(lua_State *L, const rt_view *part) {
  const rt_view *view = bind_test_buffer(L, -1);
  lua_pop(L, 1);
  return view && view->memory == part->memory && view->offset <= part->offset &&
         part->offset + part->bytes <= view->offset + view->bytes;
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
    const char *outer = is_script(&frame) ? name_in_frame(L, thread, &frame, part) : NULL;
    if (outer) name = outer;
  }
  lua_pop(L, 1);
  return name;
}

// Pushes "file:line: " for the innermost line of the script.
static const char *push_place(lua_State *L, lua_State *thread) {
  lua_Debug frame;
  for (int level = 0; lua_getstack(thread, level, &frame); level++) {
    lua_getinfo(thread, "Sl", &frame);
    if (is_script(&frame)) return lua_pushfstring(L, "%s:%d: ", frame.short_src, frame.currentline);
  }
  return lua_pushliteral(L, "");
}

int bind_describe_fault(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTHREAD);
  lua_State *thread = lua_tothread(L, 1);
  const char *text = luaL_tolstring(L, 2, NULL);
  if (!lua_checkstack(thread, 1)) return 1;
  const char *place = push_place(L, thread);
  if (!strncmp(text, place, strlen(place))) text += strlen(place);
  bool unnamed = strstr(text, "out of bounds for buffer ") || strstr(text, "vector in buffer ");
  const char *name = unnamed ? name_array(L, thread) : NULL;
  if (name) text = luaL_gsub(L, text, " buffer ", lua_pushfstring(L, " '%s' ", name));
  lua_pushfstring(L, "%s%s", place, text);
  return 1;
}
