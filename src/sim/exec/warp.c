// Runs one warp: picks among its strands, and executes their instructions.
#include "sim/exec/exec.h"

#include <fenv.h>
#include <string.h>

// A strand yields after this many iterations in a row that polled memory and changed nothing.
enum { PATIENCE = 4 };

sim_strand *sim_split(sim_warp *warp, sim_strand *strand, uint32_t lanes) {
  if (lanes == strand->lanes) return strand;
  sim_strand *part = &warp->strands[warp->strand_count++];
  *part = *strand;
  part->lanes = lanes;
  strand->lanes &= ~lanes;
  return part;
}

void sim_retire(sim_run *run, sim_warp *warp, sim_strand *strand, uint32_t lanes) {
  for (sim_frame *frame = strand->frame, *parent; frame; frame = parent) {
    parent = frame->parent;
    sim_leave(run, frame, lanes);
  }
  strand->lanes &= ~lanes;
  warp->live &= ~lanes;
  run->changes++;
  sim_leave_barriers(run, warp, lanes);
  if (warp->strand_count > 1) sim_settle_collectives(run, warp);
}

SIM_VECTORISED static void blend(void *row, const void *values, sim_operand operand,
                                 uint32_t lanes) {
  sim_u32 *narrow = row;
  sim_u64 *wide = row;
  if (operand & SIM_MASK) {
    *narrow = (*narrow & ~lanes) | (*(const sim_u32 *)values & lanes);
  } else if (operand & SIM_WIDE) {
    SIM_EACH_INDEPENDENTLY(i)
    wide[i] ^=
        (wide[i] ^ ((const sim_u64 *)values)[i]) & -(uint64_t)((lanes & sim_lane_bits[i]) != 0);
  } else {
    SIM_EACH_INDEPENDENTLY(i)
    narrow[i] ^=
        (narrow[i] ^ ((const sim_u32 *)values)[i]) & -(uint32_t)((lanes & sim_lane_bits[i]) != 0);
  }
}

static inline void run_vector(sim_frame *frame, const sim_instr *in, uint32_t lanes) {
  _Alignas(32) uint64_t values[SIM_LANES];
  void *result = sim_row_of(frame, in->d[0]);
  bool whole = lanes == frame->lanes;
  in->vector(whole ? result : values, sim_row_of(frame, in->s[0]), sim_row_of(frame, in->s[1]),
             sim_row_of(frame, in->s[2]));
  if (!whole) blend(result, values, in->d[0], lanes);
}

static void run_scalar(sim_frame *frame, const sim_instr *in, uint32_t lanes) {
  static const int host_modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  bool directed = in->rounding && !in->from; // conversions do their own rounding
  if (directed) fesetround(host_modes[in->rounding]);
  SIM_EACH(lane, lanes) {
    uint64_t s[SIM_MAX_SOURCES] = {0}, d[SIM_MAX_DESTS] = {0};
    for (int i = 0; i < in->sources; i++) s[i] = sim_get(frame, in->s[i], lane);
    in->scalar(in, s, d);
    for (int i = 0; i < in->dests; i++) sim_put(frame, in->d[i], lane, d[i]);
  }
  if (directed) fesetround(FE_TONEAREST);
}

SIM_VECTORISED static void broadcast(sim_frame *frame, sim_operand result, uint32_t lanes,
                                     uint64_t value) {
  _Alignas(32) uint64_t values[SIM_LANES];
  if (!(result & SIM_WIDE)) value = (uint32_t)value | value << 32;
  for (int i = 0; i < SIM_LANES; i++) values[i] = value;
  blend(sim_row_of(frame, result), values, result, lanes);
  sim_unmark(frame, result, lanes);
}

static void load_params(const sim_run *run, sim_frame *frame, const sim_instr *in, uint32_t lanes) {
  size_t size = sim_type_bits(in->type) / 8;
  for (size_t i = 0; i < in->dests; i++) {
    uint64_t value; // the parameters are followed by padding
    memcpy(&value, run->params.bytes + in->offset + i * size, sizeof value);
    broadcast(frame, in->d[i], lanes, sim_extend(in->type, value));
  }
}

// Called at each backward branch and call. True if the strand should stop for now.
static bool must_pause(sim_run *run, sim_warp *warp, sim_strand *strand) {
  if (warp->polled) {
    warp->idle = run->changes == warp->changes_seen ? warp->idle + 1 : 0;
    warp->changes_seen = run->changes;
    warp->polled = false;
    warp->spun = run->polled = true;
    if (warp->idle >= PATIENCE) {
      warp->idle = 0;
      return strand->yielded = true;
    }
  }
  if (--warp->fuel > 0) return run->halted;
  strand->yielded = warp->spun;
  return true;
}

// The strand is at an instruction that all its lanes execute, and that is not a branch.
static void transfer(sim_run *run, sim_warp *warp, sim_strand *strand) {
  const sim_instr *in = strand->pc;
  sim_actor actor = sim_actor_of(warp, in, sim_first(strand->lanes));
  switch (in->op) {
  case SIM_OP_CALL:
    must_pause(run, warp, strand);
    sim_call(run, warp, strand);
    break;
  case SIM_OP_RETURN: sim_return(run, warp, strand); break;
  case SIM_OP_MISSING:
    sim_fail_at(run, actor, SIM_FAULT_NONE, "the simulator lacks '%s'", in->missing);
    break;
  case SIM_OP_TRAP:
    sim_fail_at(run, actor, SIM_FAULT_TRAP, "the kernel trapped");
    run->halted = true;
    break;
  case SIM_OP_EXIT: sim_retire(run, warp, strand, strand->lanes); break;
  case SIM_OP_BARRIER: sim_arrive(run, warp, strand); break;
  case SIM_OP_CLUSTER_BARRIER: sim_arrive_in_cluster(run, warp, strand); break;
  default: strand->state = SIM_AT_COLLECTIVE; sim_settle_collectives(run, warp);
  }
}

// Runs a strand until it divides, waits, pauses, or reaches the rank of another.
SIM_VECTORISED static void execute(sim_run *run, sim_warp *warp, sim_strand *strand,
                                   uint32_t limit) {
  sim_frame *frame = strand->frame;
  const sim_instr *code = run->module->code.items, *in = strand->pc;
  while (in->rank < limit) {
    uint32_t lanes = strand->lanes;
    uint64_t *counts = run->counts && !(in->flags & SIM_UNCOUNTED) ? run->counts[in - code] : NULL;
    if (counts) counts[SIM_INSTRUCTIONS]++, counts[SIM_THREAD_INSTRUCTIONS] += sim_count(lanes);
    if (in->guard) {
      if (frame->tainted) sim_use(run, warp, frame, in, in->guard, lanes, SIM_DECIDES_BRANCH);
      lanes &= sim_true_lanes(frame, in->guard);
      if (counts && in->op == SIM_OP_BRANCH) {
        counts[SIM_BRANCHES]++;
        counts[SIM_DIVERGENT_BRANCHES] += lanes && lanes != strand->lanes;
      }
      if (!lanes) {
        in++;
        continue;
      }
    }
    switch (in->op) {
    case SIM_OP_VECTOR:
    case SIM_OP_SCALAR:
      if (frame->tainted) sim_pass_marks(run, frame, in, lanes);
      if (in->op == SIM_OP_VECTOR)
        run_vector(frame, in, lanes);
      else
        run_scalar(frame, in, lanes);
      break;
    case SIM_OP_SPECIAL: sim_read_special(run, warp, frame, in, lanes); break;
    case SIM_OP_FRAME_ADDRESS:
      broadcast(frame, in->d[0], lanes, frame->local_base + in->offset);
      break;
    case SIM_OP_PARAM: load_params(run, frame, in, lanes); break;
    case SIM_OP_LOAD:
    case SIM_OP_STORE:
    case SIM_OP_ATOMIC: {
      uint32_t faulted = sim_run_access(run, warp, frame, in, lanes);
      if (!faulted) break;
      strand->pc = in + 1;
      sim_retire(run, warp, strand, faulted);
      return;
    }
    case SIM_OP_FENCE:
      if (run->checked) sim_fence(run, warp, lanes, in->flags & SIM_BLOCK_SCOPE);
      break;
    case SIM_OP_SLEEP: run->cycles += sim_get(frame, in->s[0], sim_first(lanes)); break;
    case SIM_OP_NOTHING: break;
    case SIM_OP_BRANCH: {
      const sim_instr *target = code + in->target;
      strand->pc = in + 1;
      sim_strand *taken = sim_split(warp, strand, lanes);
      taken->pc = target;
      if ((target->rank <= in->rank && must_pause(run, warp, taken)) || taken != strand) return;
      in = target;
      continue;
    }
    default:
      strand->pc = in + 1;
      strand = sim_split(warp, strand, lanes);
      strand->pc = in;
      transfer(run, warp, strand);
      return;
    }
    in++;
  }
  strand->pc = in;
}

// Drops empty strands and joins those that have met.
static void tidy(sim_warp *warp) {
  uint32_t count = 0;
  for (uint32_t i = 0; i < warp->strand_count; i++) {
    sim_strand *strand = &warp->strands[i];
    for (sim_strand *other = warp->strands; other < warp->strands + count; other++) {
      if (other->pc != strand->pc || other->frame != strand->frame || other->state || strand->state)
        continue;
      other->lanes |= strand->lanes;
      other->yielded &= strand->yielded;
      strand->lanes = 0;
    }
    if (strand->lanes) warp->strands[count++] = *strand;
  }
  warp->strand_count = count;
}

// The ready strand that is deepest in calls and furthest behind, with the rank of the next ahead.
static sim_strand *pick(sim_warp *warp, uint32_t *limit) {
  sim_strand *best = NULL, *end = warp->strands + warp->strand_count;
  for (sim_strand *strand = warp->strands; strand < end; strand++) {
    if (strand->state || strand->yielded) continue;
    if (!best || strand->frame->depth > best->frame->depth ||
        (strand->frame->depth == best->frame->depth && strand->pc->rank < best->pc->rank))
      best = strand;
  }
  *limit = UINT32_MAX;
  for (const sim_strand *strand = warp->strands; best && strand < end; strand++)
    if (!strand->state && strand->frame == best->frame && strand->pc->rank > best->pc->rank &&
        strand->pc->rank < *limit)
      *limit = strand->pc->rank;
  return best;
}

void sim_run_warp(sim_run *run, sim_warp *warp) {
  for (;;) {
    uint32_t limit;
    tidy(warp);
    sim_strand *strand = pick(warp, &limit);
    if (!strand) break;
    if (warp->fuel <= 0 || run->halted) return;
    execute(run, warp, strand, limit);
  }
  warp->runnable = false;
  for (uint32_t i = 0; i < warp->strand_count; i++) {
    warp->runnable |= warp->strands[i].state == SIM_READY;
    warp->strands[i].yielded = false;
  }
  if (warp->runnable) warp->fuel = 0; // all that can run are spinning
}
