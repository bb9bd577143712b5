// `moonwarp.packing`, behind --pack: gives the packer each variant that packed.c will look for.
//
// The script runs once, on its own device. Each launch of its kernels is compiled for every machine
// as well. The library's launches depend on the machine, and come from rehearsals (rehearsal.c).
#include "bind/pack.h"

#include "bind/waiter.h"
#include "devices/devices.h"
#include "moonwarp.h"

#include <stdlib.h>

// A variant that has been packed, and which later launches need not be compiled for.
typedef struct bind_packed {
  struct bind_packed *next;
  const bind_pose *pose;
  compiler_facts facts;
  abi_program *program; // for its premises, or NULL
} bind_packed;

void bind_forget_packed(bind_form *form) {
  for (bind_packed *first; (first = form->packed); free(first)) {
    form->packed = first->next;
    abi_program_free(first->program);
  }
}

typedef struct {
  bind_call *call;
  const bind_pose *pose;
  int language;
  bool is_library;
} job;

static bool is_library(lua_State *L) {
  lua_Debug function;
  lua_getiuservalue(L, 1, BIND_KERNEL_CODE);
  lua_getinfo(L, ">S", &function);
  return !bind_is_script(&function);
}

// Pushes a guard that owns the program.
static void **compile(lua_State *L, const job *j, compiler_facts facts, int64_t *measures) {
  void **guard = bind_guard(L, bind_free_program);
  base_error error;
  *guard = bind_call_try_compile(L, j->call, j->language, facts, measures, &error);
  if (!*guard) bind_raise(L, &error);
  lua_pop(L, 1);
  return guard;
}

static void add_program(const job *j, const abi_program *program) {
  bind_packing *packing = j->call->state->packing;
  packing->programs +=
      tc_packer_add_program(packing->packer, program, j->pose->machine, !j->is_library);
}

static void add_general(lua_State *L, const job *j, compiler_facts facts) {
  void **guard = compile(L, j, facts, NULL);
  add_program(j, *guard);
  bind_unguard(guard);
  lua_pop(L, 1);
}

// The library's own blocks come from its rehearsals, and one that is left out does not vary.
static void add_weakest(lua_State *L, const job *j, compiler_facts facts) {
  add_general(L, j, bind_weakest_facts(facts));
  if (!j->is_library && (j->call->config->block[0] || j->call->form->flags & ABI_USES_TILES))
    add_general(L, j, bind_last_resort_facts(j->call, facts));
}

static bool has_measure(const abi_polynomial *sum, int measure) {
  for (const abi_term *term = sum->terms; term < sum->terms + sum->count; term++)
    for (int i = 0; i < term->degree; i++)
      if (term->measures[i] == measure) return true;
  return false;
}

static bool relies_on(const abi_program *program, int measure) {
  bool does = false;
  for (int i = 0; i < program->premise_count; i++)
    does |= has_measure(&program->premises[i], measure);
  for (int i = 0; i < 2 * program->derivation_count; i++)
    does |= has_measure(&program->derivations[i / 2].operands[i % 2], measure);
  return does;
}

// An integer that no premise is about may be the user's data, such as a key, and is not kept.
static void add_sample(const job *j, const abi_program *general, const abi_program *sized,
                       const int64_t *measures) {
  bind_sample samples[ABI_MEASURE_DERIVED];
  tc_item item = tc_sample_item(general, &j->pose->machine->target);
  size_t count = 0;
  for (int measure = 0; measure < ABI_MEASURE_DERIVED; measure++) {
    int arg = measure / BASE_MAX_RANK;
    if (!measures[measure]) continue;
    bool is_private = arg < j->call->form->arg_count + j->call->form->hidden_count &&
                      j->call->args[arg].kind == RT_ARG_INTEGER && !relies_on(sized, measure);
    samples[count++] = (bind_sample){measure, is_private ? COMPILER_SMALL - 1 : measures[measure]};
  }
  item.detail = tc_program_digest(sized).low;
  item.bytes = samples;
  item.size = count * sizeof *samples;
  tc_packer_add(j->call->state->packing->packer, &item);
}

// The library has many kernels for one call, and its rehearsals find their premises. So it goes
// without the variant that has none.
static abi_program *add_sized(lua_State *L, const job *j, compiler_facts facts, int64_t *measures) {
  void **general = compile(L, j, facts, NULL), **sized = compile(L, j, facts, measures);
  abi_program *program = *sized;
  if (!program || !*general) return NULL; // as `compile` has raised
  add_program(j, program);
  add_sample(j, *general, program, measures);
  if (!j->is_library) add_program(j, *general);
  bind_unguard(general);
  *sized = NULL;
  lua_pop(L, 2);
  free(program->source);
  program->source = NULL;
  return program;
}

// Shapes that are square, flat and tall get all of the ways to lay a grid over them.
static void add_other_spreads(lua_State *L, const job *j) {
  static const int64_t ends[][2] = {{64, 64}, {2, 1 << 20}, {1 << 27, 2}};
  rt_config config = *j->call->config;
  if (!config.is_over || config.cover_rank < 2) return;
  for (size_t i = 0; i < sizeof ends / sizeof *ends; i++) {
    for (int axis = 0; axis < config.cover_rank; axis++) config.cover[axis] = i ? 1 : 8;
    config.cover[config.cover_rank - 2] = ends[i][0];
    config.cover[config.cover_rank - 1] = ends[i][1];
    rt_launch launch;
    base_error error;
    if (!rt_config_resolve(&config, j->pose->device, j->call->form->flags, &launch, &error))
      continue;
    compiler_facts facts = bind_call_facts(j->call, j->language, &launch);
    facts.small_grid = true;
    add_general(L, j, facts);
    add_weakest(L, j, facts);
  }
}

// Sizes that the script has not used get no code of their own if they are huge, or if they leave
// tiles unaligned: those are slow to compile, and there is a variant for each set of such buffers.
static bool is_unlikely(const bind_call *call, int language, compiler_facts facts) {
  if (!bind_is_rehearsing(call->state) || !call->state->packing->has_other_sizes) return false;
  if (language == COMPILER_CUDA && facts.packed != call->form->tiled) return true;
  for (int i = 0; i < call->count && i < ABI_MAX_ARGS; i++)
    if (call->args[i].kind == RT_ARG_BUFFER && !(facts.small >> i & 1)) return true;
  return !facts.small_grid;
}

void bind_pack_call(lua_State *L, bind_call *call, const bind_pose *pose) {
  bool is_processor = pose->machine->target.kind == TC_SHARED_LIBRARY;
  job j = {call, pose, is_processor ? COMPILER_C : COMPILER_CUDA, is_library(L)};
  rt_launch launch;
  base_error error;
  if (!rt_config_resolve(call->config, pose->device, call->form->flags, &launch, &error))
    bind_raise(L, &error);
  compiler_facts facts = bind_call_facts(call, j.language, &launch);
  bool needs_only_weakest = is_unlikely(call, j.language, facts);
  if (needs_only_weakest) facts = bind_weakest_facts(facts);
  int misses = 0;
  for (const bind_packed *each = call->form->packed; each; each = each->next) {
    if (each->pose->machine != pose->machine || memcmp(&each->facts, &facts, sizeof facts) != 0)
      continue;
    if (bind_premises_hold(each->program, call, &launch)) return;
    misses++;
  }
  int64_t measures[ABI_MEASURE_COUNT] = {0};
  bind_call_measure(call, &launch, measures);
  // It is listed first, so that a kernel which this machine refuses is not tried at each launch.
  bind_packed *added = malloc(sizeof *added);
  if (!added) {
    base_fail_memory(&error);
    bind_raise(L, &error);
    return;
  }
  *added = (bind_packed){call->form->packed, pose, facts, NULL};
  call->form->packed = added;
  uint64_t analyses = call->kernel->analyses;
  call->gpu = bind_gpu_of_machine(pose->machine);
  add_weakest(L, &j, facts);
  if (needs_only_weakest) return;
  if (!j.is_library) add_other_spreads(L, &j);
  if (misses >= BIND_MAX_MISSES) {
    add_general(L, &j, facts);
    return;
  }
  abi_program *program = add_sized(L, &j, facts, measures);
  if (analyses == call->kernel->analyses) // or else a finalizer may have renewed the form
    added->program = program;
  else
    abi_program_free(program);
}

static void pack_for(lua_State *L, bind_state *state, const bind_pose *pose) {
  bind_call call;
  rt_config scratch;
  call.state = state;
  call.kernel = lua_touserdata(L, 1);
  call.first = 3;
  call.top = lua_gettop(L);
  call.given = call.tries = 0;
  call.config = bind_check_config(L, state, 2, &scratch);
  bind_call_read(L, &call);
  bind_pack_call(L, &call, pose);
}

static int pack_protected(lua_State *L) {
  const bind_pose *pose = lua_touserdata(L, -1);
  lua_pop(L, 1);
  pack_for(L, bind_find_state(L), pose);
  return 0;
}

// A script may well have a kernel that only some GPUs can take, so a refusal is only noted.
void bind_pack_launch(lua_State *L, bind_state *state) {
  const bind_packing *packing = state->packing;
  const bind_kernel *kernel = lua_touserdata(L, 1);
  if (packing->posed) pack_for(L, state, packing->posed);
  if (packing->posed || kernel->from_module || is_library(L)) return;
  int top = lua_gettop(L);
  luaL_checkstack(L, top + 4, NULL);
  for (const bind_pose *pose = packing->poses.items;
       pose < packing->poses.items + packing->poses.count; pose++, lua_settop(L, top)) {
    lua_pushcfunction(L, pack_protected);
    for (int i = 1; i <= top; i++) lua_pushvalue(L, i);
    lua_pushlightuserdata(L, (void *)pose);
    if (lua_pcall(L, top + 1, 0, 0) == LUA_OK) continue;
    if (!bind_failure_of(L, -1, BASE_COMPILE) && !bind_failure_of(L, -1, BASE_INVALID))
      lua_error(L);
    tc_packer_note(packing->packer, pose->machine, kernel->name, lua_tostring(L, -1));
  }
}

static bool add_poses(bind_packing *packing, base_error *error) {
  const tc_machine *machine;
  for (int n = 0; (machine = tc_packer_machine(packing->packer, n)); n++) {
    for (int way = 0; way < devices_count_poses(machine); way++) {
      bind_pose *pose = BASE_PUSH(packing->poses);
      if (!pose) return base_fail_memory(error);
      pose->machine = machine;
      if (!devices_pose(machine, way, (int)packing->poses.count, &pose->context, &pose->device,
                        error))
        return false;
    }
  }
  return true;
}

static bind_state *check_unrestricted(lua_State *L) {
  bind_state *state = bind_get_state(L);
  if (state->restricted) bind_error(L, "packs are not allowed in restricted mode");
  return state;
}

// This machine's processor, and its GPU if that is in use.
static const char *push_own_archs(lua_State *L, bind_state *state) {
  const rt_device *device = bind_current_device(L, state);
  if (rt_device_backend(device) != devices_gpu) return lua_pushstring(L, tc_processor_best());
  return lua_pushfstring(L, "%s,%s", tc_processor_best(), rt_device_details(device)->arch);
}

// begin(path [, archs])
static int begin_packing(lua_State *L) {
  bind_state *state = check_unrestricted(L);
  const char *path = bind_check_text(L, 1, "a pack's path");
  if (state->packing) bind_error(L, "a pack is being made already");
  base_error error;
  bind_packing *packing = state->packing = calloc(1, sizeof *packing);
  if (!packing) return luaL_error(L, "not enough memory");
  const char *archs =
      lua_isnoneornil(L, 2) ? push_own_archs(L, state) : bind_check_text(L, 2, "the architectures");
  packing->packer = tc_packer_new(path, archs, MW_VERSION, &error);
  if (packing->packer && add_poses(packing, &error)) return 0;
  bind_close_packs(state);
  state->has_read_pack_variable = false;
  return bind_raise(L, &error);
}

// finish() -> what could not be packed
static int finish_packing(lua_State *L) {
  bind_state *state = check_unrestricted(L);
  if (!state->packing) return bind_error(L, "no pack is being made");
  base_error error;
  if (!tc_packer_finish(state->packing->packer, bind_waiter(state), &error)) bind_raise(L, &error);
  lua_pushstring(L, tc_packer_notes(state->packing->packer));
  return 1;
}

static void free_pack(void *pack) {
  tc_pack_free(pack);
  free(pack);
}

// list(path) -> its machines, and its items
static int list_pack(lua_State *L) {
  static const char *const kinds[TC_ITEM_KINDS] = {"program", "sample", "module",
                                                   "refusal", "tuning", "mark"};
  check_unrestricted(L);
  const char *path = bind_check_text(L, 1, "a pack's path");
  void **guard = bind_guard(L, free_pack);
  tc_pack *pack = *guard = calloc(1, sizeof *pack);
  base_error error;
  if (!pack) return luaL_error(L, "not enough memory");
  if (!tc_pack_read(pack, path, MW_VERSION, &error)) bind_raise(L, &error);
  lua_newtable(L);
  for (uint32_t i = 0; i < pack->machines.count; i++) {
    lua_newtable(L);
    bind_set_string(L, "arch", pack->machines.items[i].target.arch);
    bind_set_integer(L, "nvrtc", pack->machines.items[i].nvrtc);
    lua_rawseti(L, -2, i + 1);
  }
  lua_newtable(L);
  for (uint32_t i = 0; i < pack->items.count; i++) {
    const tc_item *item = &pack->items.items[i];
    lua_newtable(L);
    bind_set_string(L, "kind", kinds[item->kind]);
    bind_set_string(L, "arch", item->arch);
    bind_set_string(L, "name", item->name);
    bind_set_integer(L, "size", (lua_Integer)item->size);
    lua_rawseti(L, -2, i + 1);
  }
  bind_unguard(guard);
  return 2;
}

static int open_packing(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"begin", begin_packing}, {"finish", finish_packing}, {"list", list_pack}, {NULL, NULL}};
  lua_newtable(L);
  bind_gate_functions(L, "packing.", functions);
  bind_open_rehearsal(L);
  return 1;
}

void bind_open_packing(lua_State *L) { bind_preload(L, "moonwarp.packing", open_packing); }
