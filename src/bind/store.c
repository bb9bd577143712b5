// Launches the kernel that stores a recipe's value in a view. moonwarp.array.store makes a kernel
// for each *signature*: the steps, and how the views lie. After that no Lua code runs.
#include "bind/buffer.h"

#include "bind/builtin.h"
#include "bind/pack.h"
#include "fusion/walk.h"

#include <string.h>
#include <xxhash.h>

enum { MOST_ATTEMPTS = 16, MOST_KERNELS = 1024 };

// What moonwarp.array.store returns is a list of these. The tile is a block's share of the two last
// axes.
enum { MADE_KERNEL = 1, MADE_BLOCK_X, MADE_BLOCK_Y, MADE_TILE_COLUMNS, MADE_TILE_ROWS };

// The frame of a launch.
enum { KERNEL = 1, FUNCTION, JOB };

// Registry keys, for tables of those lists by the hash of a signature. A function to map has a
// table of its own, within the second.
static const char kernels_key = 0, functions_key = 0;

typedef struct {
  bind_state *state;
  bind_store *store;
  rt_device *device;
  int view_count;
  rt_view views[1 + FUSION_MAX_INPUTS]; // the result, and then the inputs that are buffers
  fusion_walk walk;
  char lies[FUSION_MAX_INPUTS]; // a fusion_lie for each input
  bool is_done, is_unfused;
  bind_call call;
} launch_job;

bool bind_store_conflicts(const rt_view *out, const fusion_recipe *recipe) {
  for (int i = 0; i < recipe->input_count; i++) {
    const rt_arg *arg = &recipe->inputs[i].arg;
    if (arg->kind == RT_ARG_BUFFER && rt_view_overlaps(arg->view, out) &&
        !rt_view_same_places(arg->view, out))
      return true;
  }
  return false;
}

static void arrange(launch_job *job) {
  const fusion_recipe *recipe = job->store->recipe;
  const rt_view *out = &job->store->out;
  bind_call *call = &job->call;
  job->views[0] = *out;
  job->view_count = 1;
  call->args[0] = (rt_arg){RT_ARG_BUFFER, .view = job->views};
  call->live[0] = NULL;
  for (int i = 0; i < recipe->input_count; i++) {
    rt_arg *arg = &call->args[1 + i];
    *arg = recipe->inputs[i].arg;
    call->live[1 + i] = recipe->inputs[i].param;
    if (arg->kind != RT_ARG_BUFFER) continue;
    rt_view *view = &job->views[job->view_count++];
    *view = *arg->view;
    if (!rt_view_same_shape(view, out)) rt_view_expand(view, out->rank, out->shape);
    arg->view = view;
  }
  call->given = 1 + recipe->input_count;
  fusion_lie lies[1 + FUSION_MAX_INPUTS];
  job->walk = fusion_arrange(job->views, job->view_count, lies);
  for (int i = 0, view = 1; i < recipe->input_count; i++)
    job->lies[i] = (char)(call->args[1 + i].kind == RT_ARG_BUFFER ? lies[view++] : FUSION_NUMBER);
}

static lua_Integer hash_signature(const launch_job *job) {
  const bind_store *store = job->store;
  const fusion_recipe *recipe = store->recipe;
  uint64_t hash = (uintptr_t)rt_device_backend(job->device) << 24 | (uint64_t)store->purpose << 16 |
                  (uint64_t)job->walk << 8 | store->out.dtype;
  hash =
      XXH3_64bits_withSeed(recipe->steps, (size_t)recipe->step_count * sizeof(fusion_step), hash);
  hash = XXH3_64bits_withSeed(job->lies, (size_t)recipe->input_count, hash);
  return (lua_Integer)XXH3_64bits_withSeed(store->arguments, (size_t)store->argument_count, hash);
}

// Pushes the kernel's list, or returns false.
static bool find_kernel(lua_State *L, const launch_job *job, lua_Integer hash) {
  bool maps = job->store->purpose == BIND_MAP;
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, maps ? &functions_key : &kernels_key) == LUA_TNIL)
    return false;
  if (maps) lua_pushvalue(L, FUNCTION);
  return (!maps || lua_rawget(L, -2) != LUA_TNIL) && lua_rawgeti(L, -1, hash) != LUA_TNIL;
}

// Pushes the table in which the kernel belongs. A full one is dropped, with all that it holds.
static void push_kernels(lua_State *L, const launch_job *job) {
  if (job->store->purpose == BIND_MAP) {
    bind_push_weak_table(L, &functions_key, "k");
    lua_pushvalue(L, FUNCTION);
    if (lua_rawget(L, -2) != LUA_TNIL) return;
    lua_newtable(L);
    lua_pushvalue(L, FUNCTION);
    lua_pushvalue(L, -2);
    lua_rawset(L, -5);
  } else if (lua_rawgetp(L, LUA_REGISTRYINDEX, &kernels_key) == LUA_TNIL ||
             ++job->state->fused_kernels % MOST_KERNELS == 0) {
    lua_newtable(L);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &kernels_key);
  }
}

static void make_kernel(lua_State *L, const launch_job *job, lua_Integer hash) {
  static const char *const names[] = {"expression", "copy", "fill", "K.map"};
  const bind_store *store = job->store;
  int input_count = store->recipe->input_count;
  bind_push_steps(L, store->recipe); // first, as a finalizer may release the recipe
  lua_createtable(L, 0, 8);
  lua_insert(L, -2);
  lua_setfield(L, -2, "steps");
  bind_set_string(L, "name", names[store->purpose]);
  bind_set_string(L, "type", base_dtypes[store->out.dtype].name);
  bind_set_string(L, "device", rt_device_backend(job->device)->kind);
  bind_set_string(L, "walk", (char[]){(char)job->walk, 0});
  lua_pushlstring(L, job->lies, (size_t)input_count);
  lua_setfield(L, -2, "lies");
  lua_pushlstring(L, (const char *)store->arguments, (size_t)store->argument_count);
  lua_setfield(L, -2, "arguments");
  lua_pushvalue(L, FUNCTION);
  lua_setfield(L, -2, "fn");
  bind_builtin_require(L, "moonwarp.array.store");
  lua_insert(L, -2);
  lua_call(L, 1, 1);
  int made = lua_gettop(L);
  push_kernels(L, job);
  lua_pushvalue(L, made);
  lua_rawseti(L, -2, hash);
}

// A number in the list on top of the stack.
static int64_t made_size(lua_State *L, int which) {
  lua_rawgeti(L, -1, which);
  int64_t size = lua_tointeger(L, -1);
  lua_pop(L, 1);
  return size;
}

static int64_t pieces(int64_t count, int64_t each) { return (count - 1) / each + 1; }

// The grid has one axis, as its others are short.
static uint32_t count_blocks(lua_State *L, const launch_job *job) {
  const rt_view *out = job->views;
  int64_t count = rt_view_count(out), columns = count, rows = 1;
  if (job->walk != FUSION_BY_ELEMENTS) columns = out->shape[out->rank - 1];
  int64_t blocks = pieces(columns, made_size(L, MADE_TILE_COLUMNS));
  if (job->walk == FUSION_BY_SQUARES) {
    rows = out->shape[out->rank - 2];
    blocks *= pieces(rows, made_size(L, MADE_TILE_ROWS));
  }
  if (columns < count) blocks *= count / columns / rows;
  return blocks < UINT32_MAX ? (uint32_t)blocks : UINT32_MAX;
}

static int launch(lua_State *L) {
  launch_job *job = lua_touserdata(L, JOB);
  bind_store *store = job->store;
  lua_Integer hash = hash_signature(job);
  if (!find_kernel(L, job, hash)) {
    job->is_unfused = bind_must_unfuse(L, job->state, store);
    if (!job->is_unfused) make_kernel(L, job, hash);
    return 0;
  }
  rt_config config = {
      .grid = {count_blocks(L, job), 1, 1},
      .block = {(uint32_t)made_size(L, MADE_BLOCK_X), (uint32_t)made_size(L, MADE_BLOCK_Y), 1},
      .stream = store->stream};
  lua_rawgeti(L, -1, MADE_KERNEL);
  lua_replace(L, KERNEL);
  bind_call *call = &job->call;
  call->state = job->state;
  call->kernel = bind_match(L, KERNEL, job->state->kernel_metatable);
  if (!call->kernel || call->kernel->from_module) bind_error(L, "mw.kernel has been replaced");
  store->progress.origin.only_copies = store->purpose == BIND_COPY;
  job->is_done = bind_call_try(L, call, job->device, &config, &store->progress);
  return 0;
}

bool bind_try_store(lua_State *L, bind_state *state, bind_store *store) {
  if (!store->out.bytes) return true;
  if (store->progress.attempts++ == MOST_ATTEMPTS)
    bind_error(L, "the function's captures, or the buffers, change each time that they are read");
  if (state->packing && !state->packing->posed && store->progress.attempts == 1) {
    bind_rehearse_store(L, store);
    return false;
  }
  launch_job job;
  job.state = state;
  job.store = store;
  job.device = rt_device_of(store->out.memory);
  job.is_done = job.is_unfused = false;
  arrange(&job);
  luaL_checkstack(L, 4, NULL);
  lua_pushcfunction(L, launch);
  lua_pushnil(L);
  if (store->function)
    lua_pushvalue(L, store->function);
  else
    lua_pushnil(L);
  lua_pushlightuserdata(L, &job);
  lua_call(L, JOB, 0);
  if (job.is_unfused || (job.is_done && bind_is_rehearsing(state) && bind_has_steps(store))) {
    bind_store_by_steps(L, state, store);
    return true;
  }
  if (!job.is_done) return false;
  state->fused_launches++;
  if (!rt_device_backend(job.device)->checker)
    state->fused_unchecked = job.device;
  else if (!rt_plan_is_recording(state->context))
    state->has_fused_checked = true;
  return true;
}
