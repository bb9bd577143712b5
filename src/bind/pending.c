// Pending results: buffers whose elements have not been computed, and when they are.
//
// One is computed when its memory is needed, or before something changes an input. So each is
// listed as a *reader* of its inputs' memories, and whatever writes a memory *settles* those first.
//
// Most are *consumed*: their recipes have gone into others, and the script has dropped them, though
// the collector has yet to find that out. In `x:copy(x * x + y)`, the product is one. To compute
// those would undo the fusion, so the collector is asked before any is settled.
#include "bind/buffer.h"

#include <string.h>

enum { MOST_RECOMPUTED = 2 };

// The collector frees results in bursts, which is the worst for an allocator. So small ones all
// have one size, and the state keeps some of their blocks for the next.
enum { SMALL_BLOCK = 640, MOST_SPARE_BLOCKS = 512 };

typedef struct bind_pending pending;

// A place in a list.
typedef struct entry {
  struct entry *next;
  void **link; // what points to it; NULL if it is in no list
  pending *of;
} entry;

typedef struct {
  entry entry; // among the readers of its memory
  rt_view view;
} reading;

// It is one block, which has the readings, inputs and steps after it.
struct bind_pending {
  entry entry;        // in one of the state's two lists
  bind_buffer *owner; // NULL once that has been computed, freed or collected
  bind_state *state;
  rt_device *device;
  rt_origin origin; // the line that made it
  size_t size;
  int references, reading_count;
  bool is_consumed;
  int uses;           // in other recipes, counting as one those with no launch between them
  uint64_t last_used; // the state's `fused_launches` then
  fusion_recipe recipe;
  reading readings[];
};

static void enter(void **list, entry *added, pending *of) {
  *added = (entry){*list, list, of};
  if (added->next) added->next->link = (void **)&added->next;
  *list = added;
}

static void leave(entry *removed) {
  if (!removed->link) return;
  memcpy(removed->link, &removed->next, sizeof(void *));
  if (removed->next) removed->next->link = removed->link;
  removed->link = NULL;
}

// Through Lua's allocator, so that a limit on the script's memory counts it.
static void *reallocate(lua_State *L, void *block, size_t size, size_t new_size) {
  void *user;
  return lua_getallocf(L, &user)(user, block, size, new_size);
}

static pending *take_block(lua_State *L, bind_state *state, size_t size) {
  if (size > SMALL_BLOCK || !state->spare_count)
    return reallocate(L, NULL, 0, size > SMALL_BLOCK ? size : SMALL_BLOCK);
  pending *block = state->spare_blocks;
  state->spare_blocks = block->entry.next;
  state->spare_count--;
  return block;
}

static void return_block(lua_State *L, pending *block) {
  bind_state *state = block->state;
  if (block->size > SMALL_BLOCK || state->spare_count == MOST_SPARE_BLOCKS) {
    reallocate(L, block, block->size > SMALL_BLOCK ? block->size : SMALL_BLOCK, 0);
    return;
  }
  block->entry.next = state->spare_blocks;
  state->spare_blocks = block;
  state->spare_count++;
}

static void start_reading(pending *result, fusion_input *input) {
  reading *next = &result->readings[result->reading_count++];
  next->view = *input->arg.view;
  input->arg.view = &next->view;
  rt_retain(next->view.memory);
  enter(rt_memory_readers(next->view.memory), &next->entry, result);
}

static void stop_reading(pending *result) {
  while (result->reading_count) {
    reading *last = &result->readings[--result->reading_count];
    leave(&last->entry);
    rt_release(last->view.memory);
  }
}

void bind_defer(lua_State *L, bind_state *state, bind_buffer *buffer, const fusion_recipe *recipe,
                rt_device *device) {
  size_t buffers = 0, inputs = (size_t)recipe->input_count;
  for (size_t i = 0; i < inputs; i++) buffers += recipe->inputs[i].arg.kind == RT_ARG_BUFFER;
  size_t step_bytes = (size_t)recipe->step_count * sizeof(fusion_step);
  size_t size =
      sizeof(pending) + buffers * sizeof(reading) + inputs * sizeof(fusion_input) + step_bytes;
  pending *result = take_block(L, state, size);
  if (!result) {
    base_error error;
    base_fail_memory(&error);
    bind_raise(L, &error);
    return;
  }
  result->owner = buffer;
  result->state = state;
  result->device = device;
  result->origin = bind_find_origin(L, device);
  result->size = size;
  result->references = 1;
  result->reading_count = result->uses = 0;
  result->is_consumed = false;
  result->last_used = 0;
  result->recipe = *recipe;
  fusion_recipe *own = &result->recipe;
  own->inputs = memcpy(result->readings + buffers, recipe->inputs, inputs * sizeof(fusion_input));
  own->steps = memcpy(own->inputs + inputs, recipe->steps, step_bytes);
  for (size_t i = 0; i < inputs; i++)
    if (own->inputs[i].arg.kind == RT_ARG_BUFFER) start_reading(result, &own->inputs[i]);
  enter(&state->unconsumed, &result->entry, result);
  state->pending_count++;
  state->uncharged += size;
  buffer->pending = result;
}

static void release(lua_State *L, pending *result) {
  if (--result->references) return;
  stop_reading(result);
  return_block(L, result);
}

void bind_abandon(lua_State *L, bind_buffer *buffer) {
  pending *result = buffer->pending;
  if (!result) return;
  buffer->pending = NULL;
  result->owner = NULL;
  result->state->pending_count--;
  leave(&result->entry);
  for (int i = 0; i < result->reading_count; i++) leave(&result->readings[i].entry);
  release(L, result);
}

const fusion_recipe *bind_recipe_of(const bind_buffer *buffer) {
  return buffer->pending ? &buffer->pending->recipe : NULL;
}

rt_device *bind_pending_device(const bind_buffer *buffer) { return buffer->pending->device; }

// As an outer product does. To keep such a result could take any amount of memory.
static bool outgrows_inputs(const pending *result) {
  for (int i = 0; i < result->reading_count; i++)
    if (rt_view_count(&result->readings[i].view) >= rt_view_count(&result->owner->view))
      return false;
  return true;
}

bool bind_reuse(const bind_buffer *buffer) {
  pending *result = buffer->pending;
  bind_state *state = result->state;
  if (result->is_consumed && result->last_used == state->fused_launches) return true;
  if (result->uses == MOST_RECOMPUTED && !outgrows_inputs(result)) return false;
  result->uses += result->uses < MOST_RECOMPUTED;
  result->last_used = state->fused_launches;
  result->is_consumed = true;
  leave(&result->entry);
  enter(&state->consumed, &result->entry, result);
  return true;
}

void bind_rebase(const bind_buffer *buffer, const rt_view *view) {
  pending *result = buffer->pending;
  bool is_changed = false;
  for (int i = 0; result && i < result->reading_count; i++)
    is_changed |= rt_view_overlaps(&result->readings[i].view, view);
  if (!is_changed) return;
  fusion_recipe *recipe = &result->recipe;
  stop_reading(result);
  recipe->step_count = recipe->input_count = 1;
  recipe->steps[0] = (fusion_step){FUSION_element, view->dtype, view->dtype, {0}};
  recipe->inputs[0] = (fusion_input){.arg = {RT_ARG_BUFFER, .view = view}};
  start_reading(result, recipe->inputs);
}

typedef struct {
  pending *result;
  bind_store store;
} computation;

// Any step may run a finalizer that computes the result itself, or the owner's own.
static int run_computation(lua_State *L) {
  computation *job = lua_touserdata(L, 1);
  pending *result = job->result;
  rt_view *out = &job->store.out;
  bind_charge(L, result->state, out->bytes + 256);
  base_error error;
  for (int tries = 0; result->owner && !rt_view_allocate(out, result->device, 0, &error);)
    bind_retry(L, &error, &tries);
  while (result->owner && !bind_try_store(L, result->state, &job->store)) continue;
  return 0;
}

static void compute(lua_State *L, pending *result, bool may_stay) {
  computation job = {result,
                     {.purpose = result->recipe.step_count == 1 ? BIND_COPY : BIND_EXPRESSION,
                      .out = result->owner->view,
                      .recipe = &result->recipe,
                      .stream = NULL,
                      .function = 0,
                      .argument_count = 0,
                      .arguments = NULL,
                      .progress = {0, 0, false, result->origin}}};
  luaL_checkstack(L, 2, NULL);
  result->references++;
  lua_pushcfunction(L, run_computation);
  lua_pushlightuserdata(L, &job);
  int status = lua_pcall(L, 1, 0, 0);
  if (status != LUA_OK &&
      !result->owner) { // a finalizer got there first, and may have freed an input
    lua_pop(L, 1);
    status = LUA_OK;
  }
  if (status == LUA_OK && result->owner) {
    result->owner->view.memory = job.store.out.memory;
    may_stay = false;
  } else {
    rt_release(job.store.out.memory);
  }
  if (result->owner && !may_stay) bind_abandon(L, result->owner);
  release(L, result);
  if (status != LUA_OK) lua_error(L);
}

void bind_compute(lua_State *L, const bind_buffer *buffer) {
  if (!buffer->pending) return;
  bind_check_usable(L, buffer);
  compute(L, buffer->pending, true);
}

void bind_compute_or_abandon(lua_State *L, const bind_buffer *buffer) {
  compute(L, buffer->pending, false);
}

void bind_settle_one(lua_State *L, const bind_buffer *buffer) {
  pending *result = buffer->pending;
  bool is_lost = rt_device_is_lost(result->device);
  for (int i = 0; i < result->reading_count; i++)
    is_lost |= rt_is_dead(result->readings[i].view.memory);
  if (is_lost)
    bind_abandon(L, result->owner);
  else
    compute(L, result, true);
}

// A search of one list: a memory's readers, if `written` is not NULL, or else one of the state's.
typedef struct {
  void **list;
  const rt_view *written;
  const bind_buffer *kept;
} search;

static const entry *find_from(const search *wanted, const entry *at) {
  while (at &&
         (at->of->owner == wanted->kept ||
          (wanted->written && !rt_view_overlaps(&((const reading *)at)->view, wanted->written))))
    at = at->next;
  return at;
}

// The bytes of the consumed results that it finds, with one more for each.
static double consumed_bytes(const search *wanted) {
  double bytes = 0;
  for (const entry *at = *wanted->list; (at = find_from(wanted, at)); at = at->next)
    if (at->of->is_consumed) bytes += (double)at->of->owner->view.bytes + 1;
  return bytes;
}

// A generational collector finds young garbage in one step. A full collection is made if it costs
// less than it may save, as it always does in a plan, which would repeat the work at each run.
static void drop_garbage(lua_State *L, const search *wanted) {
  if (consumed_bytes(wanted) == 0 || lua_gc(L, LUA_GCISRUNNING) != 1) return;
  lua_gc(L, LUA_GCSTEP, 0);
  double bytes = consumed_bytes(wanted);
  double worth =
      rt_plan_is_recording(bind_find_state(L)->context) ? 0 : 1024.0 * lua_gc(L, LUA_GCCOUNT);
  if (bytes > worth) lua_gc(L, LUA_GCCOLLECT);
}

static void settle_found(lua_State *L, const search *wanted) {
  drop_garbage(L, wanted);
  for (const entry *found; (found = find_from(wanted, *wanted->list));)
    bind_settle_one(L, found->of->owner);
}

static int run_search(lua_State *L) {
  settle_found(L, lua_touserdata(L, 1));
  return 0;
}

// The list is in the memory, whose every other reference a finalizer may release meanwhile.
static bool settle_readers(lua_State *L, rt_memory *memory, search wanted) {
  wanted.list = rt_memory_readers(memory);
  if (!find_from(&wanted, *wanted.list)) return false;
  luaL_checkstack(L, 2, NULL);
  rt_retain(memory);
  lua_pushcfunction(L, run_search);
  lua_pushlightuserdata(L, &wanted);
  int status = lua_pcall(L, 1, 0, 0);
  rt_release(memory);
  return status == LUA_OK || lua_error(L);
}

bool bind_settle_others(lua_State *L, bind_state *state, const rt_view *written,
                        const bind_buffer *kept) {
  if (!state->pending_count) return false;
  rt_view place = *written;
  return settle_readers(L, place.memory, (search){.written = &place, .kept = kept});
}

bool bind_settle_readers(lua_State *L, bind_state *state, const rt_view *written) {
  return bind_settle_others(L, state, written, NULL);
}

bool bind_settle_memory(lua_State *L, rt_memory *memory) {
  return settle_readers(L, memory, (search){0});
}

void bind_settle_results(lua_State *L, bind_state *state) {
  if (state->unconsumed) settle_found(L, &(search){.list = &state->unconsumed});
}

void bind_settle_all(lua_State *L, bind_state *state) {
  while (state->pending_count) {
    bind_settle_results(L, state);
    settle_found(L, &(search){.list = &state->consumed});
  }
}

void bind_freeze_params(bind_state *state) {
  for (int i = 0; i < 2; i++)
    for (const entry *at = i ? state->consumed : state->unconsumed; at; at = at->next)
      for (int n = 0; n < at->of->recipe.input_count; n++) at->of->recipe.inputs[n].param = NULL;
}

void bind_abandon_all(lua_State *L, bind_state *state) {
  for (const entry *first; (first = state->unconsumed ? state->unconsumed : state->consumed);)
    bind_abandon(L, first->of->owner);
  while (state->spare_count) reallocate(L, take_block(L, state, SMALL_BLOCK), SMALL_BLOCK, 0);
}
