// mw.findings and mw.counters: what the open devices that check their kernels have seen.
// `moonwarp.checking` has what `--check` needs beside those.
#include "bind/kernel.h"
#include "toolchain/target.h"

static void push_place(lua_State *L, const rt_thread_place *place) {
  lua_newtable(L);
  bind_set_string(L, "file", place->file);
  bind_set_integer(L, "line", place->line);
  bind_set_triple(L, "block", place->block);
  bind_set_triple(L, "thread", place->thread);
}

static const rt_checker *checker_of(const rt_device *device) {
  return rt_device_backend(device)->checker;
}

rt_origin bind_find_origin(lua_State *L, const rt_device *device) {
  lua_Debug frame;
  if (!checker_of(device) || !bind_find_script_line(L, 0, &frame)) return (rt_origin){0};
  return (rt_origin){.file = checker_of(device)->keep(rt_device_self(device), frame.short_src),
                     .line = frame.currentline};
}

// Each pushes a device's nth record, or nil for one of another sort, or returns false past the
// last. It works from a copy, as a finalizer may launch a kernel meanwhile.
static bool push_finding(lua_State *L, const rt_device *device, size_t n) {
  rt_finding finding;
  if (!checker_of(device)->finding(rt_device_self(device), n, &finding)) return false;
  if (finding.is_gap) {
    lua_pushnil(L);
    return true;
  }
  push_place(L, &finding.at);
  bind_set_string(L, "kind", finding.kind);
  bind_set_string(L, "kernel", finding.kernel);
  bind_set_string(L, "message", finding.message);
  bind_set_integer(L, "count", (lua_Integer)finding.count);
  if (finding.buffer) {
    bind_set_string(L, "buffer", finding.buffer);
    bind_set_integer(L, "index", finding.index);
  }
  if (finding.other.file) {
    push_place(L, &finding.other);
    lua_setfield(L, -2, "other");
  }
  return true;
}

static bool push_gap(lua_State *L, const rt_device *device, size_t n) {
  rt_finding finding;
  if (!checker_of(device)->finding(rt_device_self(device), n, &finding)) return false;
  lua_pushstring(L, finding.is_gap ? finding.message : NULL);
  return true;
}

static bool push_line(lua_State *L, const rt_device *device, size_t n) {
  rt_line_counts line;
  if (!checker_of(device)->counts(rt_device_self(device), n, &line)) return false;
  lua_newtable(L);
  bind_set_string(L, "kernel", line.kernel);
  bind_set_string(L, "file", line.file);
  bind_set_integer(L, "line", line.line);
  lua_pushboolean(L, line.is_built_in);
  lua_setfield(L, -2, "built_in");
  for (int i = 0; i < line.counter_count; i++)
    bind_set_integer(L, line.names[i], (lua_Integer)line.counts[i]);
  return true;
}

static void clear_findings(const rt_device *device) {
  checker_of(device)->clear_findings(rt_device_self(device));
}

static void clear_lines(const rt_device *device) {
  checker_of(device)->clear_counts(rt_device_self(device));
}

// As rt_device_next, among the devices that have a checker.
static const rt_device *next_checked(const bind_state *state, const rt_device *device) {
  do device = rt_device_next(state->context, device);
  while (device && !checker_of(device));
  return device;
}

static int list(lua_State *L, bool (*push)(lua_State *, const rt_device *, size_t),
                void (*clear)(const rt_device *)) {
  bind_state *state = bind_get_state(L);
  if (!lua_isnoneornil(L, 1) && !lua_isboolean(L, 1))
    return bind_error(L, "expected true, false or nothing, not %s", bind_push_found(L, 1));
  bool clears = lua_toboolean(L, 1);
  bind_settle_results(L, state);
  lua_Integer count = 0;
  lua_newtable(L);
  for (const rt_device *device = NULL; (device = next_checked(state, device));)
    for (size_t n = 0; push(L, device, n); n++)
      if (lua_isnil(L, -1))
        lua_pop(L, 1);
      else
        lua_rawseti(L, -2, ++count);
  if (!clears) return 1;
  for (const rt_device *device = NULL; (device = next_checked(state, device));) clear(device);
  return 1;
}

static int findings(lua_State *L) { return list(L, push_finding, clear_findings); }
static int counters(lua_State *L) { return list(L, push_line, clear_lines); }

// gaps() -> a message for each thing that a limit kept a checker from judging
static int list_gaps(lua_State *L) { return list(L, push_gap, clear_findings); }

// fused() -> whether an expression or a copy has run on a device with a checker; and the name of
// one without, if any has run there
static int tell_of_fused(lua_State *L) {
  const bind_state *state = bind_get_state(L);
  lua_pushboolean(L, state->has_fused_checked);
  lua_pushstring(L, state->fused_unchecked ? rt_device_name(state->fused_unchecked) : NULL);
  return 2;
}

// describe(kernel, config, ...) -> what that launch asks of a GPU, on a device that simulates one
static int describe_launch(lua_State *L) {
  bind_call call;
  bind_call_begin(L, &call, 3);
  const rt_config *config;
  rt_config scratch;
  rt_launch launch;
  const rt_function *function = bind_call_prepare(L, &call, &config, &scratch, &launch);
  const rt_device *device = rt_device_of(function);
  const rt_backend *backend = rt_device_backend(device);
  if (!backend->estimate) return 0;
  launch.attributes = config->attributes;
  launch.attribute_count = config->attribute_count;
  const rt_attribute *cluster = rt_launch_attribute(&launch, RT_ATTRIBUTE_cluster);
  lua_Integer in_cluster = cluster ? cluster->size[0] * cluster->size[1] * cluster->size[2] : 1;
  bool cooperative =
      call.form->flags & ABI_USES_GRID || rt_launch_attribute(&launch, RT_ATTRIBUTE_cooperative);
  rt_function_info info = *rt_function_details(function);
  int most_each = backend->estimate(rt_device_self(device), NULL, NULL, &launch, &info);
  lua_newtable(L);
  bind_set_integer(L, "variant", (lua_Integer)(uintptr_t)function);
  bind_set_integer(L, "blocks", (lua_Integer)launch.grid[0] * launch.grid[1] * launch.grid[2]);
  bind_set_integer(L, "threads", (lua_Integer)launch.block[0] * launch.block[1] * launch.block[2]);
  bind_set_integer(L, "cluster", in_cluster);
  bind_set_integer(L, "static_shared", info.static_shared);
  bind_set_integer(L, "dynamic_shared", launch.shared);
  bind_set_integer(L, "most_each", most_each);
  lua_pushstring(L, rt_device_details(device)->simulated->arch);
  lua_setfield(L, -2, "arch");
  bool has_products = call.form->flags & ABI_USES_TILES || call.kernel->specific_arch;
  lua_pushboolean(L, has_products && !call.kernel->from_module);
  lua_setfield(L, -2, "needs_assembling");
  lua_pushboolean(L, cooperative);
  lua_setfield(L, -2, "cooperative");
  lua_pushboolean(L, rt_plan_is_recording(call.state->context));
  lua_setfield(L, -2, "recorded");
  return 1;
}

static int open_checking(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"gaps", list_gaps}, {"describe", describe_launch}, {"fused", tell_of_fused}, {NULL, NULL}};
  lua_newtable(L);
  bind_functions(L, functions);
  return 1;
}

void bind_open_findings(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"findings", findings}, {"counters", counters}, {NULL, NULL}};
  bind_functions(L, functions);
  bind_preload(L, "moonwarp.checking", open_checking);
}
