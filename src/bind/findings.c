// mw.findings and mw.counters: what the open `sim` devices have seen.
#include "bind/core.h"

#include "devices/sim/device.h"

static void set_string(lua_State *L, const char *key, const char *value) {
  lua_pushstring(L, value);
  lua_setfield(L, -2, key);
}

static void set_integer(lua_State *L, const char *key, lua_Integer value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, key);
}

static void set_index(lua_State *L, const char *key, const uint32_t index[3]) {
  lua_createtable(L, 3, 0);
  for (int axis = 0; axis < 3; axis++) {
    lua_pushinteger(L, index[axis]);
    lua_rawseti(L, -2, axis + 1);
  }
  lua_setfield(L, -2, key);
}

static void push_place(lua_State *L, const sim_place *place) {
  lua_newtable(L);
  set_string(L, "file", place->file);
  set_integer(L, "line", place->line);
  set_index(L, "block", place->block);
  set_index(L, "thread", place->thread);
}

// Each pushes a machine's nth record, or returns false. It works from a copy, as a finalizer may
// launch a kernel meanwhile; the strings last as long as the machine.
static bool push_finding(lua_State *L, const sim_machine *machine, size_t n) {
  size_t count;
  const sim_finding *all = sim_findings(machine, &count);
  if (n >= count) return false;
  sim_finding finding = all[n];
  push_place(L, &finding.at);
  set_string(L, "kind", sim_kind_names[finding.kind]);
  set_string(L, "kernel", finding.kernel);
  set_string(L, "message", finding.message);
  set_integer(L, "count", (lua_Integer)finding.count);
  if (finding.buffer) {
    set_string(L, "buffer", finding.buffer);
    set_integer(L, "index", finding.index);
  }
  if (finding.other.file) {
    push_place(L, &finding.other);
    lua_setfield(L, -2, "other");
  }
  return true;
}

static bool push_line(lua_State *L, const sim_machine *machine, size_t n) {
  size_t count;
  const sim_line *all = sim_counters(machine, &count);
  if (n >= count) return false;
  sim_line line = all[n];
  lua_newtable(L);
  set_string(L, "kernel", line.kernel);
  set_string(L, "file", line.file);
  set_integer(L, "line", line.line);
  for (int i = 0; i < SIM_COUNTER_COUNT; i++)
    set_integer(L, sim_counter_names[i], (lua_Integer)line.counts[i]);
  return true;
}

// The machine of the next `sim` device after `*device`, or NULL.
static sim_machine *next_machine(const bind_state *state, rt_device **device) {
  while ((*device = rt_device_next(state->context, *device)))
    if (rt_device_backend(*device) == &sim_backend)
      return ((sim_host *)rt_device_self(*device))->machine;
  return NULL;
}

static int list(lua_State *L, bool (*push)(lua_State *, const sim_machine *, size_t),
                void (*clear)(sim_machine *)) {
  const bind_state *state = bind_get_state(L);
  if (!lua_isnoneornil(L, 1) && !lua_isboolean(L, 1))
    return bind_error(L, "expected true, false or nothing, not %s", bind_push_found(L, 1));
  bool clears = lua_toboolean(L, 1);
  rt_device *device = NULL;
  lua_Integer count = 0;
  lua_newtable(L);
  for (const sim_machine *machine; (machine = next_machine(state, &device));)
    for (size_t n = 0; push(L, machine, n); n++) lua_rawseti(L, -2, ++count);
  for (sim_machine *machine; clears && (machine = next_machine(state, &device));) clear(machine);
  return 1;
}

static int findings(lua_State *L) { return list(L, push_finding, sim_clear_findings); }
static int counters(lua_State *L) { return list(L, push_line, sim_clear_counters); }

void bind_open_findings(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"findings", findings}, {"counters", counters}, {NULL, NULL}};
  bind_functions(L, functions);
}
