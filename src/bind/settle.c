// When pending results must be computed, which is to *settle* them.
//
// Each is listed as a *reader* of its inputs' memories, and whatever writes a memory settles those
// first. Most are *consumed*: their recipes have gone into others, and the script has dropped them,
// though the collector has yet to find that out. In `x:copy(x * x + y)`, the product is one. To
// compute those would undo the fusion, so the collector is asked first. Any that are left, and any
// vast result, may be given a copy of the old bytes instead.
#include "bind/pending.h"

// The readers that one write may pass over. If a memory has more, it settles them all.
enum { MOST_READERS = 64 };

// What a kernel costs whatever its size, as the bytes that could be copied instead.
enum { KERNEL_BYTES = 64 << 10 };

// A search of one list: a memory's readers, or else one of the state's.
typedef struct {
  void **list;
  rt_memory *memory;      // whose list it is, or NULL
  const rt_view *written; // the part of it that matters, or NULL for all
  const bind_buffer *kept;
} search;

static entry *find_from(const search *wanted, entry *at) {
  while (at && (at->of->owner == wanted->kept ||
                (wanted->written && !rt_view_overlaps(&((reading *)at)->view, wanted->written))))
    at = at->next;
  return at;
}

// It stops after MOST_READERS.
static size_t count_readers(rt_memory *memory) {
  size_t count = 0;
  for (const entry *at = *rt_memory_readers(memory); at && count <= MOST_READERS; at = at->next)
    count++;
  return count;
}

// The bytes of the consumed results that it finds, with one more for each.
static double consumed_bytes(const search *wanted) {
  double bytes = 0;
  for (entry *at = *wanted->list; (at = find_from(wanted, at)); at = at->next)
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

static bool may_never_be_read(const pending *result) {
  return result->is_consumed || bind_is_vast(result);
}

// The bytes of the memory that such results read, or none if computing them costs little more.
static rt_extent find_worth_copying(const search *wanted) {
  enum { ALIGNMENT = 16 }; // kept, since kernels are compiled for it
  rt_extent all = {UINT64_MAX, 0};
  double spared = 0;
  for (entry *at = *wanted->list; (at = find_from(wanted, at)); at = at->next) {
    const rt_view *view = &((reading *)at)->view;
    if (!may_never_be_read(at->of) || !view->bytes) continue;
    rt_extent extent = rt_view_extent(view);
    if (extent.low < all.low) all.low = extent.low / ALIGNMENT * ALIGNMENT;
    if (extent.high > all.high) all.high = extent.high;
    spared += (double)at->of->owner->view.bytes + KERNEL_BYTES;
  }
  return spared > 0 && spared >= 2 * (double)(all.high - all.low) ? all : (rt_extent){0};
}

// Has the results that may never be read take a copy of their input. It runs no Lua code.
static void copy_input(lua_State *L, const search *wanted) {
  rt_extent extent = find_worth_copying(wanted);
  if (!extent.high || rt_memory_problem(wanted->memory)) return;
  rt_view copy;
  base_error error;
  if (!rt_view_describe(&copy, base_type_of(BASE_U8), 1, &(int64_t){extent.high - extent.low},
                        &error) ||
      !rt_view_allocate(&copy, rt_device_of(wanted->memory), 0, &error))
    return; // they are computed instead, which reports whatever is wrong
  bind_find_state(L)->uncharged += copy.bytes;
  rt_view old = copy;
  old.memory = wanted->memory;
  old.offset = extent.low;
  bool is_copied = rt_view_copy(&copy, &old, NULL, &error);
  for (entry *at = *wanted->list, *next; is_copied && (at = find_from(wanted, at)); at = next) {
    rt_view *view = &((reading *)at)->view;
    next = at->next;
    if (!may_never_be_read(at->of) || !view->bytes) continue;
    move_to(rt_memory_readers(copy.memory), at);
    rt_release(view->memory);
    view->memory = copy.memory;
    view->offset -= extent.low;
    rt_retain(view->memory);
  }
  rt_release(copy.memory);
  if (!is_copied) bind_raise(L, &error);
}

// A result that fails here is left for whatever reads it, so that each later wait does not fail.
static void settle_listed(lua_State *L, pending *result) {
  move_to(&result->state->consumed, &result->entry);
  bind_settle_one(L, result->owner);
}

static void settle_found(lua_State *L, const search *wanted) {
  drop_garbage(L, wanted);
  if (wanted->memory && !rt_plan_is_recording(bind_find_state(L)->context)) copy_input(L, wanted);
  for (const entry *found; (found = find_from(wanted, *wanted->list));) settle_listed(L, found->of);
}

static int run_search(lua_State *L) {
  settle_found(L, lua_touserdata(L, 1));
  return 0;
}

// The list is in the memory, whose every other reference a finalizer may release meanwhile.
static bool settle_readers(lua_State *L, search wanted) {
  wanted.list = rt_memory_readers(wanted.memory);
  if (count_readers(wanted.memory) > MOST_READERS) wanted.written = NULL;
  if (!find_from(&wanted, *wanted.list)) return false;
  luaL_checkstack(L, 2, NULL);
  rt_retain(wanted.memory);
  int status = call_protected(L, run_search, &wanted);
  rt_release(wanted.memory);
  return status == LUA_OK || lua_error(L);
}

bool bind_settle_others(lua_State *L, bind_state *state, const rt_view *written,
                        const bind_buffer *kept) {
  if (!state->pending_count) return false;
  rt_view place = *written;
  return settle_readers(L, (search){.memory = place.memory, .written = &place, .kept = kept});
}

bool bind_settle_readers(lua_State *L, bind_state *state, const rt_view *written) {
  return bind_settle_others(L, state, written, NULL);
}

bool bind_settle_memory(lua_State *L, rt_memory *memory) {
  return settle_readers(L, (search){.memory = memory});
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

// Its share of the memories that only pending results keep alive.
static double bytes_kept_alive(const pending *result) {
  double bytes = 0;
  for (int i = 0; i < result->reading_count; i++) {
    rt_memory *memory = result->readings[i].view.memory;
    size_t readers = count_readers(memory);
    if (readers == rt_references(memory)) bytes += (double)rt_memory_size(memory) / (double)readers;
  }
  return bytes;
}

// Computing one changes the lists, so they are all first moved to the head of one.
static int run_burdens(lua_State *L) {
  bind_state *state = lua_touserdata(L, 1);
  for (int list = 0; list < 2; list++) {
    for (entry *at = list ? state->consumed : state->unconsumed, *next; at; at = next) {
      pending *result = at->of;
      next = at->next;
      bool is_being_computed = result->references > 1;
      result->is_burden =
          !is_being_computed && bytes_kept_alive(result) >= 2 * (double)result->owner->view.bytes;
      if (result->is_burden) move_to(&state->unconsumed, at);
    }
  }
  for (const entry *first; (first = state->unconsumed) && first->of->is_burden;)
    settle_listed(L, first->of);
  return 0;
}

void bind_settle_burdens(lua_State *L, bind_state *state) {
  if (!state->pending_count || state->settles_burdens || rt_plan_is_recording(state->context))
    return;
  luaL_checkstack(L, 2, NULL);
  state->settles_burdens = true;
  int status = call_protected(L, run_burdens, state);
  state->settles_burdens = false;
  if (status != LUA_OK) lua_error(L);
}
