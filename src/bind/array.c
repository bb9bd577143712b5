// `moonwarp.fusion`: what the modules of arrays and of the library need and cannot say in Lua. And
// the functions that those modules give to `mw` and to buffers.
#include "bind/buffer.h"

#include "bind/pack.h"
#include "bind/struct.h"
#include "fusion/walk.h"

// operate(name, a, b) -> the result of that operator
static int operate(lua_State *L) {
  char name[16];
  snprintf(name, sizeof name, "%s", luaL_checkstring(L, 1));
  lua_remove(L, 1);
  return bind_operate(L, name);
}

// kernel(fn, name [, checks [, max_registers [, only_copies]]]) -> a sealed kernel, which rounds
// each operation. A restricted script's kernels keep their checks, in case one of ours is wrong.
static int make_kernel(lua_State *L) {
  bool checks = lua_toboolean(L, 3) || bind_get_state(L)->restricted;
  luaL_checktype(L, 1, LUA_TFUNCTION);
  luaL_checktype(L, 2, LUA_TSTRING);
  int registers = (int)luaL_optinteger(L, 4, 0);
  bool only_copies = lua_toboolean(L, 5);
  lua_settop(L, 2);
  bind_kernel *kernel = bind_kernel_new(L);
  kernel->only_copies = only_copies;
  kernel->checks = checks;
  kernel->max_registers = registers;
  kernel->exact = kernel->is_sealed = kernel->has_warned = true;
  return 1;
}

enum { MAP_FUNCTION = 1, MAP_OUT, MAP_INPUTS };

// Replaces an input of a map with a copy of its value, if the map could write it before reading it.
static bool copy_conflict(lua_State *L, const rt_view *out, const fusion_operand *operand, int at) {
  fusion_draft alone;
  fusion_start(&alone);
  fusion_add_operand(&alone, operand);
  if (!bind_store_conflicts(out, &alone.recipe)) return false;
  bind_replace_with_copy(L, at, rt_device_of(out->memory));
  return true;
}

static bool try_map(lua_State *L, bind_state *state, bind_store *store) {
  fusion_operand operands[FUSION_MAX_INPUTS];
  uint8_t arguments[FUSION_MAX_INPUTS];
  int count = store->argument_count;
  store->out = *bind_check_target(L, MAP_OUT);
  bind_refuse_compound(L, &store->out, "a map");
  for (int i = 0; i < count; i++) {
    if (bind_read_operand(L, state, MAP_INPUTS + i, &operands[i])) continue;
    if (operands[i].view) bind_refuse_compound(L, operands[i].view, "a map");
    luaL_argerror(L, MAP_INPUTS + i, "buffer or number expected");
  }
  bind_common_device(L, operands, count, rt_device_of(store->out.memory));
  fusion_draft draft;
  fusion_start(&draft);
  for (int i = 0; i < count; i++) {
    rt_view spread = operands[i].view ? *operands[i].view : store->out;
    if (!rt_view_expand(&spread, store->out.rank, store->out.shape)) {
      char from[RT_VIEW_SPELLING], to[RT_VIEW_SPELLING];
      rt_view_spell(&spread, from);
      rt_view_spell(&store->out, to);
      bind_error(L, "cannot map %s into %s: their shapes differ, and it does not broadcast", from,
                 to);
    }
    if (copy_conflict(L, &store->out, &operands[i], MAP_INPUTS + i)) return false;
    arguments[i] = (uint8_t)fusion_add_operand(&draft, &operands[i]);
  }
  if (bind_cut_chain(L, state, &draft, operands, count)) return false;
  if (draft.is_full) bind_error(L, "a map has too many inputs; each complex number counts as two");
  bind_store job = *store;
  job.recipe = &draft.recipe;
  job.arguments = arguments;
  bool is_done = bind_try_store(L, state, &job);
  store->progress = job.progress;
  return is_done;
}

// map(fn, out, ...): stores fn of the inputs' elements in each of out's
static int map(lua_State *L) {
  bind_state *state = bind_get_state(L);
  bind_store store = {
      .purpose = BIND_MAP, .function = MAP_FUNCTION, .argument_count = lua_gettop(L) - MAP_OUT};
  if (store.argument_count > FUSION_MAX_INPUTS)
    bind_error(L, "a map has at most %d inputs, got %d", FUSION_MAX_INPUTS, store.argument_count);
  while (!try_map(L, state, &store)) continue;
  return 0;
}

// Pushes a list with a blank buffer for each that the value at 1 reads, whose recipe is then in the
// draft. Making those may run a finalizer that changes the recipe.
static void push_blanks(lua_State *L, bind_state *state, fusion_draft *draft) {
  lua_newtable(L);
  for (bool is_whole = false; !is_whole;) {
    fusion_operand operand;
    bind_check_usable(L, bind_check(L, 1, &bind_buffer_type));
    bind_read_operand(L, state, 1, &operand);
    fusion_start(draft);
    fusion_add_operand(draft, &operand);
    is_whole = true;
    for (int i = 0; i < draft->recipe.input_count; i++) {
      if (draft->inputs[i].arg.kind != RT_ARG_BUFFER) continue;
      if (lua_rawgeti(L, -1, i + 1) == LUA_TNIL) {
        is_whole = false;
        bind_blank_buffer(L);
        lua_rawseti(L, -3, i + 1);
      }
      lua_pop(L, 1);
    }
  }
}

// open(b, order, kept, may_reorder) -> steps, inputs, their count, kept
// The recipe of a buffer that is not empty, for a reduction. The buffers among its inputs have its
// shape, with the axes in `order`, and then joined where they can be. The first `kept` stay apart
// from the rest, and the last result says how many of those are left.
static int open_recipe(lua_State *L) {
  bind_state *state = bind_get_state(L);
  const bind_buffer *buffer = bind_check(L, 1, &bind_buffer_type);
  const rt_view *whole = &buffer->view;
  bind_refuse_compound(L, whole, "a reduction");
  int order[BASE_MAX_RANK] = {0}, kept = (int)bind_check_whole(L, 3, "kept", 0, whole->rank - 1);
  for (int axis = 0; axis < whole->rank; axis++) {
    lua_geti(L, 2, axis + 1);
    order[axis] = (int)bind_check_whole(L, -1, "an axis", 0, whole->rank - 1);
    lua_pop(L, 1);
  }
  bool may_reorder = lua_toboolean(L, 4);
  if (buffer->pending && !bind_reuse(buffer)) bind_compute(L, buffer);
  if (buffer->pending) bind_share_use(buffer);
  fusion_draft draft;
  push_blanks(L, state, &draft);
  rt_view views[FUSION_MAX_INPUTS];
  int count = 0, inputs = draft.recipe.input_count;
  for (int i = 0; i < inputs; i++) {
    if (draft.inputs[i].arg.kind != RT_ARG_BUFFER) continue;
    views[count] = *draft.inputs[i].arg.view;
    rt_view_expand(&views[count], whole->rank, whole->shape);
    rt_view_permute(&views[count++], order);
  }
  if (may_reorder) fusion_sort_axes(views, count, kept);
  kept = rt_views_join_axes(views, count, kept);
  for (int i = 0, n = 0; i < inputs; i++) {
    if (draft.inputs[i].arg.kind != RT_ARG_BUFFER) continue;
    lua_rawgeti(L, -1, i + 1);
    *(rt_view *)lua_touserdata(L, -1) = views[n];
    rt_retain(views[n++].memory);
    lua_pop(L, 1);
  }
  for (int i = 0; i < inputs; i++) {
    const fusion_input *input = &draft.inputs[i];
    if (input->arg.kind == RT_ARG_BUFFER) continue;
    if (!input->param || !bind_plan_push_kept(L, input->param)) bind_push_scalar(L, &input->arg);
    lua_rawseti(L, -2, i + 1);
  }
  bind_push_steps(L, &draft.recipe);
  lua_insert(L, -2);
  lua_pushinteger(L, inputs);
  lua_pushinteger(L, kept);
  state->fused_launches++;
  return 4;
}

// overlap(a, b) -> whether two buffers may share a byte. One that is pending shares none.
static int overlap(lua_State *L) {
  const rt_view *a = bind_check(L, 1, &bind_buffer_type), *b = bind_check(L, 2, &bind_buffer_type);
  lua_pushboolean(L, a->memory && b->memory && rt_view_overlaps(a, b));
  return 1;
}

// is_dense(b), is_read_only(b)
static int is_dense(lua_State *L) {
  lua_pushboolean(L, ((const rt_view *)bind_check(L, 1, &bind_buffer_type))->layout == ABI_DENSE);
  return 1;
}

static int is_read_only(lua_State *L) {
  lua_pushboolean(L, ((const rt_view *)bind_check(L, 1, &bind_buffer_type))->read_only);
  return 1;
}

// promote(a, b) -> the type of an operation on buffers of these types
static int promote(lua_State *L) {
  lua_pushstring(L,
                 base_dtypes[fusion_promote(bind_check_dtype(L, 1), bind_check_dtype(L, 2))].name);
  return 1;
}

// broadcast(...) -> the shape to which the buffers among the arguments broadcast
static int broadcast(lua_State *L) {
  rt_view shape = {.rank = 1, .shape = {1}};
  for (int index = 1; index <= lua_gettop(L); index++) {
    rt_view so_far = shape;
    fusion_operand pair[] = {{.view = &so_far}, {.view = bind_test_buffer(L, index)}};
    base_error error;
    if (pair[1].view) bind_refuse_compound(L, pair[1].view, "an operation on numbers");
    if (pair[1].view && !fusion_broadcast(pair, 2, pair[1].view->dtype, &shape, &error))
      bind_raise(L, &error);
  }
  bind_push_axes(L, shape.rank, shape.shape);
  return 1;
}

// check_options(options, key, ...): raises on any other key, naming the nearest
static int check_options(lua_State *L) {
  enum { MOST_KEYS = 15 };
  const char *keys[MOST_KEYS + 1] = {0};
  for (int i = 0; i < MOST_KEYS && i + 2 <= lua_gettop(L); i++)
    keys[i] = luaL_checkstring(L, i + 2);
  bind_check_keys(L, 1, "option", keys);
  bind_refuse_inherited(L, 1, "the table of options", keys);
  return 0;
}

// is_recording() -> whether a plan is being recorded
static int is_recording(lua_State *L) {
  const bind_state *state = bind_get_state(L);
  lua_pushboolean(L, bind_is_rehearsing(state) ? state->packing->was_recording
                                               : rt_plan_is_recording(state->context));
  return 1;
}

// capability() -> that of the GPU for which the current device's code is made; and whether that
// code can be compiled here. If not, it is a pack's, which may be for an older GPU.
static int push_capability(lua_State *L) {
  bind_state *state = bind_get_state(L);
  const rt_device *device = bind_current_device(L, state);
  bool can_compile = !rt_device_details(device)->compiler_problem;
  const tc_machine *machine =
      can_compile ? NULL : bind_packed_machine(bind_packs(L, state), device, NULL);
  lua_pushinteger(L, (machine ? bind_gpu_of_machine(machine) : bind_gpu_of(device)).capability);
  lua_pushboolean(L, can_compile);
  return 2;
}

// `operators` and `types` give, for the numbers in a step, an operator's facts and a type's name.
static int open_fusion(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"operate", operate},
      {"kernel", make_kernel},
      {"map", map},
      {"open", open_recipe},
      {"overlap", overlap},
      {"promote", promote},
      {"broadcast", broadcast},
      {"check_options", check_options},
      {"is_recording", is_recording},
      {"capability", push_capability},
      {"is_dense", is_dense},
      {"is_read_only", is_read_only},
      {NULL, NULL},
  };
  lua_newtable(L);
  bind_gate_functions(L, "fusion.", functions);
  lua_newtable(L);
  for (int op = 0; op < FUSION_OP_COUNT; op++) {
    lua_createtable(L, 0, 2);
    bind_set_string(L, "name", fusion_operators[op].name);
    bind_set_integer(L, "operands", fusion_operators[op].operands);
    lua_rawseti(L, -2, op);
  }
  lua_setfield(L, -2, "operators");
  lua_newtable(L);
  for (int type = 0; type < BASE_DTYPE_COUNT; type++) {
    lua_pushstring(L, base_dtypes[type].name);
    lua_rawseti(L, -2, type);
  }
  lua_setfield(L, -2, "types");
  return 1;
}

typedef struct {
  const char *module;
  const char *names[12];
} lua_part;

static const lua_part methods[] = {
    {"moonwarp.array.reduce", {"prod", "min", "max", "argmin", "argmax", "any", "all", "dot"}},
    {"moonwarp.array.vectors", {"sum", "mean"}},
    {"moonwarp.array.map", {"map"}},
    {"moonwarp.array.ordered", {"cumsum", "argsort", "topk"}},
    {"moonwarp.array.select", {"take", "compress"}},
    {"moonwarp.array.product", {"matmul"}},
};
static const lua_part functions[] = {
    {"moonwarp.array.make", {"ones", "arange", "linspace"}},
    {"moonwarp.array.concat", {"concat"}},
};

static void add_parts(lua_State *L, const char *owner, const lua_part *parts, size_t count) {
  for (const lua_part *part = parts; part < parts + count; part++)
    for (const char *const *name = part->names; *name; name++)
      bind_gate_forward(L, owner, *name, part->module, *name);
}

void bind_open_arrays(lua_State *L) {
  bind_preload(L, "moonwarp.fusion", open_fusion);
  add_parts(L, "mw.", functions, sizeof functions / sizeof *functions);
  bind_push_methods(L, &bind_buffer_type);
  add_parts(L, "buffer:", methods, sizeof methods / sizeof *methods);
  lua_pop(L, 1);
}
