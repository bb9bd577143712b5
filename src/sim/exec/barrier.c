// The barriers of a block and of a cluster. A thread that has exited is not waited for.
#include "sim/exec/exec.h"

#include <string.h>

static void wake(sim_warp *warp, sim_strand *strand) {
  strand->state = SIM_READY;
  strand->pc++;
  warp->runnable = true;
}

static void give_reduction(const sim_barrier *barrier, const sim_strand *strand) {
  const sim_instr *in = strand->pc;
  uint32_t value = barrier->agreed;
  if (in->mode != SIM_POPC) value = in->mode == SIM_AND ? value == barrier->arrived : value != 0;
  SIM_EACH(lane, strand->lanes) sim_put(strand->frame, in->d[0], lane, value);
  sim_unmark(strand->frame, in->d[0], strand->lanes);
}

// A barrier with a count takes whole warps, however few of their threads exist.
static bool is_complete(const sim_run *run, const sim_block *block, const sim_barrier *barrier) {
  if (!barrier->expected) return barrier->arrived >= block->live;
  uint32_t arrived = 0, missing = 0;
  for (uint32_t i = 0; i < run->warp_count; i++) {
    if (block->warps[i].live & ~barrier->lanes[i])
      missing++;
    else if (barrier->lanes[i])
      arrived += SIM_LANES;
  }
  return arrived >= barrier->expected ||
         (!missing && barrier->expected <= run->warp_count * SIM_LANES);
}

static void settle(sim_run *run, sim_block *block, uint32_t number) {
  sim_barrier *barrier = block->barriers[number];
  if (!is_complete(run, block, barrier)) return;
  for (sim_warp *warp = block->warps; warp < block->warps + run->warp_count; warp++) {
    for (sim_strand *s = warp->strands; s < warp->strands + warp->strand_count; s++) {
      if (s->state != SIM_AT_BARRIER || s->barrier != number) continue;
      if (s->pc->dests) give_reduction(barrier, s);
      if (barrier->node) sim_learn(run, warp, s->lanes, barrier->node);
      wake(warp, s);
    }
  }
  if (run->checked && !barrier->expected) {
    block->barrier_time = sim_tick(run);
    sim_pool_nodes(run, block->warps, run->warp_count, SIM_ALL_LANES);
  }
  memset(barrier, 0, sizeof *barrier);
  block->busy_barriers &= ~(1u << number);
}

void sim_arrive(sim_run *run, sim_warp *warp, sim_strand *strand) {
  const sim_instr *in = strand->pc;
  sim_block *block = warp->block;
  sim_actor actor = sim_actor_of(warp, in, sim_first(strand->lanes));
  uint32_t number = sim_get(strand->frame, in->s[0], sim_first(strand->lanes)) % SIM_BARRIERS;
  if (!block->barriers[number]) block->barriers[number] = sim_take(run, sizeof(sim_barrier));
  sim_barrier *barrier = block->barriers[number];
  if (!barrier) return;
  barrier->expected = (uint32_t)sim_get(strand->frame, in->s[1], sim_first(strand->lanes));
  if (!barrier->arrived) barrier->first = actor;
  if (barrier->first.in != in && !barrier->expected &&
      (in->flags | barrier->first.in->flags) & SIM_ALIGNED)
    sim_report(run,
               (sim_event){.kind = SIM_BARRIER_DIVERGENCE, .at = actor, .other = barrier->first});
  if (in->dests) {
    sim_use(run, warp, strand->frame, in, in->s[2], strand->lanes, SIM_DECIDES_BRANCH);
    barrier->agreed += sim_count(sim_true_lanes(strand->frame, in->s[2]) & strand->lanes);
  }
  if (run->checked && barrier->expected)
    barrier->node = sim_join(run, barrier->node, sim_fence(run, warp, strand->lanes, true));
  barrier->arrived += sim_count(strand->lanes);
  barrier->lanes[warp->index] |= strand->lanes;
  block->busy_barriers |= 1u << number;
  strand->state = SIM_AT_BARRIER;
  strand->barrier = (uint8_t)number;
  if (in->flags & SIM_ARRIVE) wake(warp, strand);
  settle(run, block, number);
}

static void pass_cluster_barrier(sim_run *run, sim_warp *warp, sim_strand *strand) {
  sim_learn(run, warp, strand->lanes, warp->block->cluster->released);
  wake(warp, strand);
}

static void join_cluster_barrier(sim_run *run, sim_warp *warp, uint32_t lanes, bool releases) {
  sim_cluster *cluster = warp->block->cluster;
  if (releases)
    cluster->arriving = sim_join(run, cluster->arriving, sim_fence(run, warp, lanes, false));
  cluster->pending -= sim_count(lanes & ~warp->cluster_arrived);
  warp->cluster_arrived |= lanes;
  if (cluster->pending || !cluster->live) return;
  cluster->pending = cluster->live;
  cluster->released = cluster->arriving;
  for (uint32_t i = 0; i < run->cluster_blocks * run->warp_count; i++) {
    sim_warp *other = &cluster->blocks[i / run->warp_count].warps[i % run->warp_count];
    other->cluster_arrived = 0;
    for (sim_strand *s = other->strands; s < other->strands + other->strand_count; s++)
      if (s->state == SIM_AT_CLUSTER_BARRIER) pass_cluster_barrier(run, other, s);
  }
}

void sim_arrive_in_cluster(sim_run *run, sim_warp *warp, sim_strand *strand) {
  if (strand->pc->flags & SIM_ARRIVE) {
    wake(warp, strand);
    join_cluster_barrier(run, warp, strand->lanes, run->checked);
  } else if (strand->lanes & warp->cluster_arrived) {
    strand->state = SIM_AT_CLUSTER_BARRIER;
  } else {
    pass_cluster_barrier(run, warp, strand);
  }
}

// A block must outlive other blocks' accesses to its shared memory.
static void check_visitor(sim_run *run, sim_warp *warp, uint32_t lane) {
  const sim_block *block = warp->block;
  if (sim_is_ordered(run, warp, lane, block->visitor.actor.thread, block->visitor.time, true))
    return;
  sim_report(run, (sim_event){SIM_OUT_OF_BOUNDS, SIM_BLOCK_GONE, block->visitor.actor,
                              .address = block->visitor.address, .size = block->visitor.size});
}

void sim_leave_barriers(sim_run *run, sim_warp *warp, uint32_t lanes) {
  sim_block *block = warp->block;
  block->live -= sim_count(lanes);
  block->cluster->live -= sim_count(lanes);
  if (!block->live && block->visitor.actor.in) check_visitor(run, warp, sim_first(lanes));
  join_cluster_barrier(run, warp, lanes, run->checked && run->explicit_cluster);
  SIM_EACH(number, block->busy_barriers) {
    sim_barrier *barrier = block->barriers[number];
    barrier->arrived -= barrier->expected ? 0 : sim_count(barrier->lanes[warp->index] & lanes);
    settle(run, block, number);
  }
}
