// Plans: recording, running, and showing their edges.
#include "bind/kernel.h"

// A plan's user value is a table of what it keeps alive. Params map to true. A kernel's captures
// map to a list: the kernel, whether its hidden arguments stayed the same while recording, and then
// those arguments.
enum { WATCH_KERNEL = 1, WATCH_STEADY, WATCH_HIDDEN };

static const bind_type plan_type;

// A registry key: that table, for the plan that is being recorded.
static const char recording_key = 0;

void bind_plan_keep(lua_State *L, int index) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &recording_key);
  lua_pushvalue(L, index);
  lua_pushboolean(L, true);
  lua_rawset(L, -3);
  lua_pop(L, 1);
}

bool bind_plan_push_kept(lua_State *L, const void *object) {
  int kept = lua_gettop(L) + 1;
  bool is_recording = lua_rawgetp(L, LUA_REGISTRYINDEX, &recording_key) == LUA_TTABLE;
  for (lua_pushnil(L); is_recording && lua_next(L, kept); lua_pop(L, 1)) {
    if (lua_touserdata(L, -2) != object) continue;
    lua_copy(L, -2, kept);
    lua_settop(L, kept);
    return true;
  }
  lua_settop(L, kept - 1);
  return false;
}

// Whether the stack, from `first` to `last`, holds the hidden arguments in the list at `watch`.
static bool has_hidden(lua_State *L, int watch, int first, int last) {
  bool same = true;
  for (int index = first; same && index <= last; index++) {
    lua_rawgeti(L, watch, WATCH_HIDDEN + index - first);
    same = lua_compare(L, -1, index, LUA_OPEQ);
    lua_pop(L, 1);
  }
  return same;
}

void bind_plan_watch(lua_State *L, int kernel, int captures) {
  int top = lua_gettop(L), watch = top + 2;
  luaL_checkstack(L, 8, NULL);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &recording_key);
  lua_pushvalue(L, captures);
  if (lua_rawget(L, -2) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_createtable(L, 2 + top - captures, 0);
    lua_pushvalue(L, kernel);
    lua_rawseti(L, watch, WATCH_KERNEL);
    lua_pushboolean(L, true);
    lua_rawseti(L, watch, WATCH_STEADY);
    for (int index = captures + 1; index <= top; index++) {
      lua_pushvalue(L, index);
      lua_rawseti(L, watch, WATCH_HIDDEN + index - captures - 1);
    }
    lua_pushvalue(L, captures);
    lua_insert(L, -2);
    lua_rawset(L, -3);
  } else if (!has_hidden(L, watch, captures + 1, top)) {
    lua_pushboolean(L, false);
    lua_rawseti(L, watch, WATCH_STEADY);
  }
  lua_settop(L, top);
}

// With captures and their list on top of the stack. A plan that is being recorded takes them over.
static void check_watch(lua_State *L, bool recording) {
  int watch = lua_gettop(L), kernel = watch + 1, captures = watch + 3;
  lua_rawgeti(L, watch, WATCH_KERNEL);
  lua_rawgeti(L, watch, WATCH_STEADY);
  lua_pushvalue(L, watch - 1);
  const char *name = ((const bind_kernel *)lua_touserdata(L, kernel))->name;
  const char *changed = compiler_captures_fetch(L, captures, bind_inspect);
  if (changed)
    bind_error(L,
               "the capture '%s' of kernel '%s' has changed since the plan recorded it; "
               "use mw.param for a value that changes, or record the plan again",
               changed, name);
  if (!lua_toboolean(L, watch + 2) || !has_hidden(L, watch, captures + 1, lua_gettop(L)))
    bind_error(L,
               "a capture of kernel '%s' has changed to another buffer or param since the plan "
               "recorded it; pass it as an argument, or record the plan again",
               name);
  if (recording) bind_plan_watch(L, kernel, captures);
  lua_settop(L, watch);
}

static void check_captures(lua_State *L, bool recording) {
  luaL_checkstack(L, ABI_MAX_ARGS + LUA_MINSTACK, NULL);
  lua_getiuservalue(L, 1, 1);
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    if (lua_istable(L, -1))
      check_watch(L, recording);
    else if (recording)
      bind_plan_keep(L, lua_gettop(L) - 1);
  }
  lua_pop(L, 1);
}

static int run_plan(lua_State *L) {
  bind_state *state = bind_get_state(L);
  bind_check_box(L, 1, &plan_type);
  lua_Integer times =
      lua_isnoneornil(L, 2) ? 1 : bind_check_whole(L, 2, "the number of runs", 0, LUA_MAXINTEGER);
  lua_settop(L, 3);
  bind_settle_all(L, state);
  check_captures(L, rt_plan_is_recording(state->context));
  rt_plan *plan = bind_check_box(L, 1, &plan_type);
  rt_stream *stream = bind_optional_stream(L, 3);
  rt_context *context = state->context;
  base_error error;
  // While kernels are interpreted, finalizers may run meanwhile.
  rt_retain(plan);
  rt_retain(stream);
  lua_State *outer = bind_interpreter_enter(context, L);
  bool done = rt_plan_run(plan, (uint64_t)times, stream, &error);
  bind_interpreter_enter(context, outer);
  rt_release(stream);
  rt_release(plan);
  return done ? 0 : bind_raise(L, &error);
}

// The results that the body has left pending are steps of the plan too.
static int record_body(lua_State *L) {
  lua_call(L, 0, 0);
  bind_settle_all(L, bind_find_state(L));
  return 0;
}

static int make_plan(lua_State *L) {
  enum { BODY = 1, PLAN, OUTER };
  bind_state *state = bind_get_state(L);
  if (!lua_isfunction(L, BODY))
    bind_error(L, "mw.plan takes a function to record, got %s", bind_push_found(L, BODY));
  rt_device *device = bind_current_device(L, state);
  lua_settop(L, BODY);
  bind_box *box = bind_new(L, &plan_type, sizeof *box, 1);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &recording_key);
  lua_newtable(L);
  lua_pushvalue(L, -1);
  lua_setiuservalue(L, PLAN, 1);
  bind_settle_all(L, state);
  rt_plan *plan;
  base_error error;
  if (!rt_plan_begin(device, &plan, &error)) bind_raise(L, &error);
  // The key is always in the registry, so nothing from here to the plan's end can raise.
  lua_rawsetp(L, LUA_REGISTRYINDEX, &recording_key);
  lua_pushcfunction(L, record_body);
  lua_pushvalue(L, BODY);
  int status = lua_pcall(L, 1, 0, 0);
  bind_freeze_params(state);
  lua_pushvalue(L, OUTER);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &recording_key);
  rt_plan_end(plan);
  if (status != LUA_OK || !rt_plan_finish(plan, &error)) {
    rt_release(plan);
    return status == LUA_OK ? bind_raise(L, &error) : lua_error(L);
  }
  box->object = plan;
  lua_settop(L, PLAN);
  bind_charge(L, state, 512 * rt_plan_length(plan));
  return 1;
}

// Looks the plan up each time, since the allocations in between may have run its finalizer.
static bool get_edge(lua_State *L, size_t step, size_t n, lua_Integer *from) {
  size_t count;
  const uint32_t *needs = rt_plan_step_needs(bind_check_box(L, 1, &plan_type), step, &count);
  if (n < count) *from = (lua_Integer)needs[n] + 1;
  return n < count;
}

static size_t check_length(lua_State *L) {
  const rt_plan *plan = bind_check_box(L, 1, &plan_type);
  if (rt_is_dead(plan)) bind_error(L, "the plan was lost when its device was reset");
  return rt_plan_length(plan);
}

static int list_edges(lua_State *L) {
  lua_Integer listed = 0, from;
  size_t length = check_length(L);
  lua_newtable(L);
  for (size_t step = 0; step < length; step++) {
    for (size_t n = 0; get_edge(L, step, n, &from); n++) {
      lua_createtable(L, 2, 0);
      lua_pushinteger(L, from);
      lua_rawseti(L, -2, 1);
      lua_pushinteger(L, (lua_Integer)step + 1);
      lua_rawseti(L, -2, 2);
      lua_rawseti(L, -2, ++listed);
    }
  }
  return 1;
}

static void add_label(luaL_Buffer *text, const char *name) {
  for (; *name; name++) {
    if (*name == '"' || *name == '\\') luaL_addchar(text, '\\');
    if (*name == '&')
      luaL_addstring(text, "&amp;");
    else
      luaL_addchar(text, (unsigned char)*name < ' ' ? ' ' : *name);
  }
}

static int draw_plan(lua_State *L) {
  size_t length = check_length(L);
  lua_settop(L, 2);
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  luaL_addstring(&text, "digraph plan {\n  node [shape=box];\n");
  for (size_t step = 0; step < length; step++) {
    lua_Integer number = (lua_Integer)step + 1, from;
    lua_pushstring(L, rt_plan_step_name(bind_check_box(L, 1, &plan_type), step));
    lua_replace(L, 2);
    lua_pushfstring(L, "  %I [label=\"%I: ", number, number);
    luaL_addvalue(&text);
    add_label(&text, lua_tostring(L, 2));
    luaL_addstring(&text, "\"];\n");
    for (size_t n = 0; get_edge(L, step, n, &from); n++) {
      lua_pushfstring(L, "  %I -> %I;\n", from, number);
      luaL_addvalue(&text);
    }
  }
  luaL_addstring(&text, "}\n");
  luaL_pushresult(&text);
  return 1;
}

static int count_steps(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)check_length(L));
  return 1;
}

static int spell_plan(lua_State *L) {
  const rt_plan *plan = bind_check_box(L, 1, &plan_type);
  lua_Integer length = (lua_Integer)rt_plan_length(plan);
  lua_pushfstring(L, "plan of %I step%s on %s", length, length == 1 ? "" : "s",
                  rt_device_name(rt_device_of(plan)));
  return 1;
}

static const luaL_Reg methods[] = {
    {"run", run_plan}, {"edges", list_edges}, {"dot", draw_plan}, {NULL, NULL}};
static const luaL_Reg metamethods[] = {
    {"__len", count_steps}, {"__tostring", spell_plan}, {"__gc", bind_box_release}, {NULL, NULL}};
static const bind_type plan_type = {.name = "plan", .methods = methods, .metamethods = metamethods};

void bind_open_plan(lua_State *L) {
  static const luaL_Reg functions[] = {{"plan", make_plan}, {NULL, NULL}};
  lua_pushboolean(L, false);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &recording_key);
  bind_functions(L, functions);
}
