// Happens-before. Barriers of a whole block or warp are just times on one clock. Any other order
// is a graph: a fence makes a node that stands for its lanes' past, atomics pass nodes between
// threads, and joining two pasts makes a node with both as parents. So synchronising costs the
// same however many threads there are, and the graph is searched only when two accesses conflict.
#include "sim/check/check.h"

#include <stdlib.h>

typedef sim_node node;

// Once the clock has run out, all later accesses count as ordered.
uint32_t sim_tick(sim_run *run) { return run->clock += run->clock < run->last_time; }

static uint32_t add_node(sim_run *run, node made) {
  node *item = BASE_PUSH(run->nodes);
  if (!sim_have_memory(run, item)) return 0;
  *item = made;
  item->time = run->clock;
  return run->nodes.count;
}

static bool has_parent(const sim_run *run, uint32_t child, uint32_t parent) {
  const uint32_t *parents = run->nodes.items[child - 1].parents;
  return parents[0] == parent || parents[1] == parent;
}

uint32_t sim_join(sim_run *run, uint32_t a, uint32_t b) {
  uint32_t older = a < b ? a : b, newer = a < b ? b : a, last = run->nodes.count;
  if (!older || older == newer || has_parent(run, newer, older)) return newer;
  if (!run->nodes.items[last - 1].lanes && has_parent(run, last, a) && has_parent(run, last, b))
    return last;
  return add_node(run, (node){.parents = {a, b}});
}

uint32_t sim_fence(sim_run *run, sim_warp *warp, uint32_t lanes, bool block_scope) {
  uint32_t all = 0;
  sim_tick(run);
  warp->has_nodes = true;
  while (lanes) {
    uint32_t first = sim_first_lane(lanes), known = warp->known[first],
             earlier = warp->released[first];
    uint32_t alike = 0;
    SIM_EACH(lane, lanes)
    alike |= (uint32_t)(warp->known[lane] == known && warp->released[lane] == earlier) << lane;
    uint32_t made = add_node(run, (node){warp->first_thread,
                                         {known, block_scope ? earlier : 0},
                                         .lanes = alike,
                                         .sync_time = warp->sync_time,
                                         .barrier_time = warp->block->barrier_time,
                                         .block_scope = block_scope});
    SIM_EACH(lane, alike) warp->released[lane] = made;
    all = sim_join(run, all, made);
    lanes &= ~alike;
  }
  return all;
}

void sim_acquire(sim_run *run, sim_warp *warp, uint32_t lanes, uint32_t past) {
  if (!past) return;
  warp->has_nodes = true;
  SIM_EACH(lane, lanes) {
    if (warp->acquired[lane] != past) warp->known[lane] = sim_join(run, warp->known[lane], past);
    warp->acquired[lane] = past;
  }
}

static uint32_t join_lanes(sim_run *run, uint32_t all, const uint32_t *nodes, uint32_t lanes,
                           uint32_t *previous) {
  SIM_EACH(lane, lanes) {
    if (nodes[lane] != *previous) all = sim_join(run, all, nodes[lane]);
    *previous = nodes[lane];
  }
  return all;
}

void sim_merge_pasts(sim_run *run, sim_warp *warps, uint32_t count, uint32_t lanes) {
  uint32_t known = 0, released = 0, last_known = 0, last_released = 0;
  for (const sim_warp *warp = warps; warp < warps + count; warp++) {
    if (!warp->has_nodes) continue;
    known = join_lanes(run, known, warp->known, lanes, &last_known);
    released = join_lanes(run, released, warp->released, lanes, &last_released);
  }
  for (sim_warp *warp = warps; (known || released) && warp < warps + count; warp++) {
    warp->has_nodes = true;
    SIM_EACH(lane, lanes) warp->known[lane] = known, warp->released[lane] = released;
  }
}

// Any atomic or volatile read acquires, as code that works on real hardware commonly assumes.
// A write releases only what a fence has made ready.
void sim_synchronise(sim_run *run, const sim_access *access) {
  const sim_instr *instr = access->instr;
  sim_warp *warp = access->warp;
  if (!run->nodes.count) return;
  uint64_t base =
      access->owner ? UINT64_C(1) << 63 | access->owner->number << 24 : access->region->address;
  SIM_EACH(lane, access->lanes) {
    uint64_t key = base + access->offsets[lane];
    uint32_t carried = sim_map_get(&run->released_at, key), next = carried;
    bool changed = access->changed >> lane & 1;
    if (carried && instr->op != SIM_OP_STORE && !(instr->flags & SIM_UNUSED)) {
      run->nodes.items[carried - 1].is_acquired = true;
      sim_acquire(run, warp, 1u << lane, carried);
    }
    if (instr->op == SIM_OP_STORE && changed)
      next = warp->released[lane];
    else if (instr->op == SIM_OP_STORE || changed)
      next = sim_join(run, carried, warp->released[lane]);
    if (next != carried) sim_have_memory(run, sim_map_set(&run->released_at, key, next));
  }
}

// Keys in a past's `times`. What a thread, a warp or a block did before its time is in that past.
enum { OF_THREAD, OF_WARP, OF_BLOCK, VISITED };

static uint64_t key_for(const sim_run *run, int level, uint64_t number) {
  if (level == OF_WARP) number /= SIM_LANES;
  if (level == OF_BLOCK) number >>= run->thread_shift;
  return number << 2 | (uint64_t)level;
}

static void raise_time(sim_run *run, sim_search *past, int level, uint64_t thread, uint32_t time) {
  uint32_t *slot = time ? sim_map_at(&past->times, key_for(run, level, thread)) : &time;
  if (sim_have_memory(run, slot) && *slot < time) *slot = time;
}

static void enqueue(sim_run *run, sim_search *past, uint32_t number) {
  if (!number || sim_map_get(&past->times, key_for(run, VISITED, number))) return;
  raise_time(run, past, VISITED, number, 1);
  if (!sim_have_memory(run, BASE_PUSH(past->heap))) return;
  uint32_t *heap = past->heap.items, at = past->heap.count - 1;
  for (; at && heap[(at - 1) / 2] < number; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
  heap[at] = number;
}

static uint32_t dequeue_newest(sim_search *past) {
  uint32_t *heap = past->heap.items, newest = heap[0], count = --past->heap.count, at = 0;
  for (uint32_t child; (child = 2 * at + 1) < count; at = child) {
    child += child + 1 < count && heap[child + 1] > heap[child];
    if (heap[child] < heap[count]) break;
    heap[at] = heap[child];
  }
  heap[at] = heap[count];
  return newest;
}

// Takes in the newest node that is waiting. A fence for one block counts only for that `block`.
static void visit_newest(sim_run *run, sim_search *past, uint64_t block) {
  uint32_t number = dequeue_newest(past);
  const node *n = &run->nodes.items[number - 1];
  past->visits++;
  if (n->is_acquired && !past->hub) past->hub = number;
  enqueue(run, past, n->parents[0]);
  enqueue(run, past, n->parents[1]);
  if (!n->lanes || (n->block_scope && n->first_thread >> run->thread_shift != block)) return;
  raise_time(run, past, OF_BLOCK, n->first_thread, n->barrier_time);
  raise_time(run, past, OF_WARP, n->first_thread,
             n->lanes == SIM_ALL_LANES ? n->time : n->sync_time);
  SIM_EACH(lane, n->lanes == SIM_ALL_LANES ? 0 : n->lanes)
  raise_time(run, past, OF_THREAD, n->first_thread + lane, n->time);
}

void sim_clear_search(sim_search *past) {
  sim_map_free(&past->times);
  free(past->heap.items);
  *past = (sim_search){0};
}

static bool is_known(const sim_run *run, const sim_search *past, uint64_t thread, uint32_t time) {
  for (int level = OF_BLOCK; level >= OF_THREAD; level--)
    if (sim_map_get(&past->times, key_for(run, level, thread)) > time) return true;
  return false;
}

static void start_search(sim_run *run, sim_search *past, uint32_t root) {
  sim_clear_search(past);
  past->root = root;
  enqueue(run, past, root);
}

// Whether a node that is yet to be visited is late enough to cover a time.
static bool may_hold(const sim_run *run, const sim_search *past, uint32_t time) {
  return past->heap.count && run->nodes.items[past->heap.items[0] - 1].time > time;
}

// Goes back no further than the time in question, and no further than `most` visits in all.
static bool search(sim_run *run, sim_search *past, uint64_t block, uint32_t most, uint64_t thread,
                   uint32_t time) {
  while (!is_known(run, past, thread, time)) {
    if (!may_hold(run, past, time) || past->visits >= most) return false;
    visit_newest(run, past, block);
  }
  return true;
}

// Turns the run's own search to a node, keeping what it has found if that is in the node's past.
static void follow_hub(sim_run *run, uint32_t hub) {
  sim_search *past = &run->common_search;
  bool descends = false;
  if (past->root == hub) return;
  if (past->root && past->root < hub) enqueue(run, past, hub);
  while (past->heap.count && past->heap.items[0] > past->root) {
    descends |= has_parent(run, past->heap.items[0], past->root);
    visit_newest(run, past, UINT64_MAX);
  }
  if (descends)
    past->root = hub;
  else
    start_search(run, past, hub);
}

// The block keeps its search, since its threads tend to ask about the same past. Blocks that meet
// at a grid's barrier, or follow each other in a chain, acquire the same node or its descendants.
// They share one search from there on, or each would walk the nodes of all the others.
static bool is_in_past(sim_run *run, sim_block *block, uint32_t root, uint64_t thread,
                       uint32_t time, bool thorough) {
  enum { NEAR = 16 };
  sim_search *past = &block->search;
  if (run->nodes.items[root - 1].time <= time) return false;
  if (past->root != root) start_search(run, past, root);
  if (search(run, past, block->number, NEAR, thread, time)) return true;
  if (!thorough || past->visits < NEAR) return false;
  while (!past->hub && may_hold(run, past, time)) visit_newest(run, past, block->number);
  if (past->hub) {
    follow_hub(run, past->hub);
    if (search(run, &run->common_search, UINT64_MAX, UINT32_MAX, thread, time)) return true;
  }
  return search(run, past, block->number, UINT32_MAX, thread, time);
}

bool sim_is_ordered(sim_run *run, sim_warp *warp, uint32_t lane, uint64_t thread, uint32_t time,
                    bool thorough) {
  sim_block *block = warp->block;
  if (thread == warp->first_thread + lane || run->clock == run->last_time) return true;
  if (thread >> run->thread_shift == block->number && time < block->barrier_time) return true;
  if (thread - warp->first_thread < SIM_LANES && time < warp->sync_time) return true;
  return warp->known[lane] && is_in_past(run, block, warp->known[lane], thread, time, thorough);
}
