// Drives the translation of a kernel that uses tiles.
//
// Such a kernel is first translated with tiles that are only placeholders (tiles/abstract.lua).
// That alone is its analysis, and it comes first for every target too, in a branch that is never
// taken. So all targets have the same captures, access and refusals, and the layer has seen the
// whole kernel before it chooses a block and lays out shared memory.
#include "compiler/front/tiles.h"

#include "compiler/front/array.h"
#include "compiler/front/host.h"
#include "compiler/opt/pass.h"
#include "compiler/opt/uniform.h"

#include <string.h>

enum { TILE_ALIGNMENT = 1024 };

bool front_is_tile_code(const bytecode_function *code) {
  static const char folder[] = "@moonwarp/tiles/";
  return strncmp(code->source, folder, strlen(folder)) == 0;
}

bool front_in_tiles(const front *f) { return f->frame && front_is_tile_code(f->frame->code); }

bool front_in_tile_backend(const front *f) {
  return front_in_tiles(f) && strcmp(f->frame->code->source, "@moonwarp/tiles/init.lua") != 0;
}

// An analysis has no backend that calls a collective, and calls the kernel's function directly.
void front_refuse_in_tile_function(front *f, const char *name) {
  if (f->kernel->request->target != COMPILER_ANALYSE || !(f->flags & ABI_USES_TILES)) return;
  for (const front_frame *frame = f->frame; frame; frame = frame->caller)
    if (front_is_tile_code(frame->code))
      front_refuse(f,
                   "the function of a map, a fold or a pipeline cannot call %s, "
                   "since not every thread runs it",
                   name);
}

const char *front_tile_name(front *f, front_value metatable) {
  if (!(f->flags & ABI_USES_TILES) || metatable.kind != FRONT_TABLE) return NULL;
  front_host_push(f, f->tiles->plan);
  lua_getfield(f->L, -1, "names");
  front_host_push(f, metatable);
  const char *name = NULL;
  if (lua_rawget(f->L, -2) == LUA_TSTRING)
    name = ir_format(f->kernel, "%s", lua_tostring(f->L, -1));
  lua_pop(f->L, 3);
  return name;
}

// Only the layer makes tiles, so a table of the host's is none, and its metatable is not read.
bool front_is_tile(front *f, front_value value) {
  return value.kind == FRONT_OBJECT && front_tile_name(f, front_metatable(f, value));
}

bool front_is_opaque(front *f, const front_object *object) {
  return front_tile_name(f, object->metatable) && !front_in_tiles(f);
}

static void push_export(front *f, const char *module, const char *name) {
  lua_getfield(f->L, LUA_REGISTRYINDEX, COMPILER_REQUIRE);
  lua_pushstring(f->L, module);
  lua_call(f->L, 1, 1);
  lua_getfield(f->L, -1, name);
  lua_remove(f->L, -2);
}

front_value front_window_method(front *f) {
  push_export(f, "moonwarp.tiles", "window");
  return front_host_value(f, "tile");
}

static void set_integer(lua_State *L, const char *key, lua_Integer value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, key);
}

static void set_flag(lua_State *L, const char *key, bool value) {
  lua_pushboolean(L, value);
  lua_setfield(L, -2, key);
}

static int get_integer(lua_State *L, const char *key) {
  lua_getfield(L, -1, key);
  int value = (int)lua_tointeger(L, -1);
  lua_pop(L, 1);
  return value;
}

front_value front_tile_plan(front *f) {
  f->flags |= ABI_USES_TILES;
  if (f->tiles->plan.kind != FRONT_DEAD) return f->tiles->plan;
  push_export(f, "moonwarp.tiles.plan", "new");
  lua_call(f->L, 0, 1);
  return f->tiles->plan = front_host_value(f, "plan");
}

// A producer takes no part in what these make every thread of the block, or more, wait for.
static bool allows_producer(const front *f) {
  const compiler_request *request = f->kernel->request;
  unsigned shared_waits = ABI_USES_GRID | ABI_USES_CLUSTER | ABI_USES_PRIMARY | ABI_USES_FOREIGN;
  return !f->tiles->economy.has_no_producer && !(f->flags & shared_waits) &&
         !request->max_registers;
}

// Pushes a moonwarp.TileTarget.
static void push_target(front *f) {
  static const char *const names[] = {
      [COMPILER_ANALYSE] = "plain", [COMPILER_CUDA] = "gpu", [COMPILER_C] = "cpu"};
  const compiler_request *request = f->kernel->request;
  lua_State *L = f->L;
  lua_newtable(L);
  lua_pushstring(L, names[request->target]);
  lua_setfield(L, -2, "backend");
  set_integer(L, "capability", request->gpu.capability);
  set_integer(L, "max_shared", request->gpu.max_shared);
  set_integer(L, "block", request->facts.block[0]);
  set_integer(L, "most_stages", f->tiles->economy.most_stages);
  set_integer(L, "taken_shared", f->shared_bytes + (f->tiles->follow_dynamic ? TILE_ALIGNMENT : 0));
  set_flag(L, "may_be_newer", request->gpu.may_be_newer);
  set_flag(L, "allows_producer", allows_producer(f));
  set_flag(L, "sees_threads", f->sees_threads);
}

// Whether anything but the phi itself, or what it began with, can come round its closed loop.
static bool is_changed_by_loop(ir_kernel *kernel, const ir_value *phi) {
  const ir_block *header = phi->block;
  bool was_rolled_back = header->id >= kernel->block_count || kernel->blocks[header->id] != header;
  if (was_rolled_back) return false;
  ir_walk sources = ir_begin_walk(kernel);
  for (const ir_value *value = phi; value; value = ir_walk_next(&sources)) {
    if (value == phi->args[0]) continue;
    bool is_other_variable = value->block == header && value != phi;
    if (value->op != IR_PHI || value->block->id < header->id || is_other_variable) return true;
    for (int i = 0; i < value->count; i++) ir_walk_add(&sources, value->args[i]);
  }
  return false;
}

static void mark_rings_that_follow_loops(front *f) {
  for (int i = 0; i < f->tiles->use_count; i++) {
    if (!is_changed_by_loop(f->kernel, f->tiles->uses[i].phi)) continue;
    front_host_push(f, f->tiles->uses[i].ring);
    set_flag(f->L, "follows_loop", true);
    lua_pop(f->L, 1);
  }
}

void front_settle_tiles(front *f) {
  mark_rings_that_follow_loops(f);
  push_export(f, "moonwarp.tiles.plan", "settle");
  front_host_push(f, front_tile_plan(f));
  push_target(f);
  front_host_protect(f, 2);
  f->kernel->tiling.threads = (uint32_t)lua_tointeger(f->L, -1);
  lua_pop(f->L, 1);
}

void front_translate_tiles(front *f, front_value function, front_list args) {
  front_state *taken = front_fork(f, front_bool(f, false));
  front_call(f, function, args);
  front_find_access(f->kernel);
  front_settle_tiles(f);
  f->state = taken;
  f->steps = 0;
  f->shared_bytes = 0;
  push_export(f, "moonwarp.tiles", "main");
  front_value main = front_host_value(f, "the kernel");
  front_call(f, main, front_concatenate(f, front_one(f, function), args));

  abi_tiling *tiling = &f->kernel->tiling;
  front_host_push(f, front_tile_plan(f));
  tiling->producers = (uint32_t)get_integer(f->L, "producers");
  tiling->shared = (uint32_t)get_integer(f->L, "bytes");
  if (tiling->shared && f->tiles->follow_dynamic) tiling->shared += TILE_ALIGNMENT;
  f->tiles->specific_arch = get_integer(f->L, "specific_arch");
  lua_pop(f->L, 1);
}

ir_value *front_tile_memory_start(front *f) {
  if (!f->tiles->follow_dynamic) return front_i64(f, 0);
  ir_value *past =
      front_op2(f, IR_ADD, IR_I64, front_dynamic_bytes(f), front_i64(f, TILE_ALIGNMENT - 1));
  return front_op2(f, IR_AND, IR_I64, past, front_i64(f, -TILE_ALIGNMENT));
}

void front_retry(front *f, front_economy economy) {
  f->tiles->economy = economy;
  f->tiles->retries = true;
  ir_fail(f->kernel, BASE_COMPILE, "the kernel's tiles must be laid out again");
}

void front_assign_roles(front *f) {
  if (!pass_assign_roles(f->kernel)) front_retry(f, (front_economy){.has_no_producer = true});
}

void front_check_together(front *f) {
  uniform_facts facts = uniform_analyse(f->kernel);
  IR_EACH_VALUE(f->kernel, value) {
    if (value->op != IR_TOGETHER) continue;
    const ir_block *branch = facts.blocks[value->block->id].parted_at;
    if (!branch && !facts.varies[value->id]) continue;
    ir_fail_at(f->kernel, BASE_COMPILE, value->location,
               branch ? ir_format(f->kernel,
                                  "every thread of the block must reach a tile operation, but "
                                  "threads may disagree at the branch at %s",
                                  front_place(f, branch->location))
                      : "a tile operation must be given the same views, indices and numbers by "
                        "every thread of the block, but one of these may depend on the thread");
  }
}
