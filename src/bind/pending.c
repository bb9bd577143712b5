// Pending results: buffers whose elements have not been computed. settle.c says when they must be.
#include "bind/pending.h"

enum { MOST_RECOMPUTED = 2 };

// The collector frees results in bursts, which is the worst for an allocator. So small ones all
// have one size, and the state keeps some of their blocks for the next.
enum { SMALL_BLOCK = 640, MOST_SPARE_BLOCKS = 512 };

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

// A result repeats its operands' steps. Unless it took on their uses, a loop that reduces a
// variable and then updates it would run an ever longer chain, and compile a kernel for each
// length.
static void inherit(pending *result, const fusion_operand *operands, int count) {
  int longest = 0;
  result->uses = 0;
  result->family = result->state->buffers_made;
  for (const fusion_operand *each = operands; each < operands + count; each++) {
    if (!each->recipe) continue;
    const pending *parent = ((const bind_buffer *)each->view)->pending;
    if (parent->uses - 1 > result->uses) result->uses = parent->uses - 1; // all but this one
    if (each->recipe->step_count <= longest) continue;
    longest = each->recipe->step_count;
    result->family = parent->family;
  }
}

void bind_defer(lua_State *L, bind_state *state, bind_buffer *buffer, const fusion_recipe *recipe,
                rt_device *device, const fusion_operand *operands, int count) {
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
  // Field by field, since a compiler would first clear the whole record, which is slow.
  result->owner = buffer;
  result->state = state;
  result->device = device;
  result->origin = bind_find_origin(L, device);
  result->size = size;
  result->references = 1;
  result->reading_count = 0;
  inherit(result, operands, count);
  result->is_consumed = result->is_burden = false;
  result->last_used = 0;
  result->earlier_cuts = state->cuts;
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

bool bind_is_vast(const pending *result) {
  enum { LEAST_BYTES = 16 << 20, LEAST_GROWTH = 16 };
  uint64_t bytes = result->owner->view.bytes;
  if (bytes < LEAST_BYTES) return false;
  double read = 0;
  for (int i = 0; i < result->reading_count; i++) {
    const rt_view *view = &result->readings[i].view;
    rt_extent extent = rt_view_extent(view);
    uint64_t span = extent.high - extent.low;
    read += (double)(span < view->bytes ? span : view->bytes);
  }
  return (double)bytes >= LEAST_GROWTH * read;
}

bool bind_reuse(const bind_buffer *buffer) {
  pending *result = buffer->pending;
  bind_state *state = result->state;
  if (result->earlier_cuts != state->cuts && !bind_is_vast(result)) return false;
  if (result->is_consumed && result->last_used == state->fused_launches) return true;
  if (result->uses == MOST_RECOMPUTED && !bind_is_vast(result)) return false;
  result->uses += result->uses < MOST_RECOMPUTED;
  result->last_used = state->fused_launches;
  result->is_consumed = true;
  move_to(&state->consumed, &result->entry);
  return true;
}

void bind_share_use(const bind_buffer *buffer) {
  enum { MOST_SEARCHED = 8 }; // those of the running line are the newest
  const pending *used = buffer->pending;
  const entry *at = used->state->unconsumed;
  for (int i = 0; at && i < MOST_SEARCHED; i++, at = at->next)
    if (at->of->family == used->family && at->of->uses < used->uses) at->of->uses = used->uses;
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
  for (int tries = 0; result->owner && !rt_view_allocate(out, result->device, 0, &error);) {
    char spelling[RT_VIEW_SPELLING];
    rt_view_spell(out, spelling);
    if (error.status == BASE_NO_MEMORY)
      base_fail(&error, error.status, "%s, to compute an expression's %s", error.message, spelling);
    bind_retry(L, &error, &tries);
  }
  while (result->owner && !bind_try_store(L, result->state, &job->store)) continue;
  return 0;
}

static void compute(lua_State *L, pending *result, bool may_stay) {
  // Every field is given, for the same reason as in bind_defer.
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
  int status = call_protected(L, run_computation, &job);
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
