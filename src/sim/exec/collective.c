// Instructions that a warp's lanes execute together: shuffles, votes, match, redux and syncwarp.
// Lanes may meet from different places in the code, if they give the same operation and mask.
#include "sim/exec/exec.h"
#include "sim/ptx/opcodes.h"

typedef struct {
  sim_run *run;
  sim_warp *warp;
  const sim_strand *strands[SIM_LANES];
  uint32_t masks[SIM_LANES];
  // For the lanes that are going ahead:
  uint32_t lanes, marked;
  uint64_t values[SIM_LANES];
  sim_mark marks[SIM_LANES];
} meeting;

static uint32_t source(const meeting *m, uint32_t lane, int index) {
  return (uint32_t)sim_get(m->strands[lane]->frame, m->strands[lane]->pc->s[index], lane);
}

static void give(const meeting *m, uint32_t lane, uint64_t value, bool second, sim_mark mark) {
  sim_frame *frame = m->strands[lane]->frame;
  const sim_instr *in = m->strands[lane]->pc;
  sim_put(frame, in->d[0], lane, value);
  if (mark.bits || frame->tainted) sim_set_mark(m->run, frame, in->d[0], lane, mark);
  if (in->dests < 2) return;
  sim_put(frame, in->d[1], lane, second);
  sim_unmark(frame, in->d[1], 1u << lane);
}

static sim_mark mark_at(const meeting *m, uint32_t lane) {
  return m->marked >> lane & 1 ? m->marks[lane] : (sim_mark){0};
}

static void shuffle(const meeting *m, uint32_t lane) {
  const sim_strand *strand = m->strands[lane];
  const sim_instr *in = strand->pc;
  int self = (int)lane, b = (int)(source(m, lane, 1) & 31), c = (int)(source(m, lane, 2) & 0x1F1F);
  int segment = c >> 8, edge = (self & segment) | (c & 31 & ~segment), from;
  switch (in->mode) {
  case SIM_UP: from = self - b; break;
  case SIM_DOWN: from = self + b; break;
  case SIM_BFLY: from = self ^ b; break;
  default: from = (self & segment) | (b & ~segment);
  }
  bool in_range = in->mode == SIM_UP ? from >= edge : from <= edge;
  uint32_t other = in_range ? (uint32_t)from : lane;
  bool present = m->lanes >> other & 1;
  sim_mark mark = mark_at(m, other), steering = sim_mark_of(strand->frame, in->s[1], lane);
  if (steering.bits) mark = (sim_mark){UINT32_MAX, steering.origin};
  if (!present && m->run->checked) {
    sim_event event = {SIM_INACTIVE_LANE, .at = sim_actor_of(m->warp, in, lane), .address = other};
    mark = (sim_mark){UINT32_MAX, sim_new_origin(m->run, event)};
  }
  give(m, lane, present ? m->values[other] : 0, in_range, mark);
}

static uint32_t lanes_with(const meeting *m, uint64_t value) {
  uint32_t lanes = 0;
  SIM_EACH(lane, m->lanes) lanes |= (uint32_t)(m->values[lane] == value) << lane;
  return lanes;
}

// The result of a vote, a redux or a match.all, which is the same in every lane.
static uint64_t agree(const meeting *m, const sim_instr *in) {
  uint64_t value = m->values[sim_first(m->lanes)];
  if (in->op == SIM_OP_REDUX) {
    SIM_EACH(lane, m->lanes & (m->lanes - 1)) value = sim_combine(in, value, m->values[lane], 0);
    return value;
  }
  if (in->op == SIM_OP_MATCH) return lanes_with(m, value) == m->lanes ? m->lanes : 0;
  uint32_t yes = lanes_with(m, 1);
  switch (in->mode) {
  case SIM_ALL: return yes == m->lanes;
  case SIM_ANY: return yes != 0;
  case SIM_UNI: return yes == m->lanes || !yes;
  default: return yes;
  }
}

static void exchange(meeting *m, const sim_instr *in) {
  m->marked = 0;
  SIM_EACH(lane, m->lanes) {
    const sim_strand *strand = m->strands[lane];
    m->values[lane] = sim_get(strand->frame, strand->pc->s[0], lane);
    m->marks[lane] = sim_mark_of(strand->frame, strand->pc->s[0], lane);
    m->marked |= (uint32_t)(m->marks[lane].bits != 0) << lane;
  }
  if (in->op == SIM_OP_SHUFFLE) {
    SIM_EACH(lane, m->lanes) shuffle(m, lane);
    return;
  }
  sim_mark mark = {0};
  if (m->marked)
    mark = (sim_mark){in->mode == SIM_BALLOT ? m->marked : UINT32_MAX,
                      m->marks[sim_first(m->marked)].origin};
  bool each = in->op == SIM_OP_MATCH && in->mode == SIM_ANY;
  uint64_t value = each ? 0 : agree(m, in);
  SIM_EACH(lane, m->lanes)
  give(m, lane, each ? lanes_with(m, m->values[lane]) : value, value != 0, mark);
}

static void order(const meeting *m, const sim_instr *in) {
  sim_run *run = m->run;
  sim_warp *warp = m->warp;
  if (in->op == SIM_OP_SYNC_WARP && m->lanes == warp->live)
    warp->sync_time = sim_tick(run);
  else if (in->op == SIM_OP_SYNC_WARP)
    sim_learn(run, warp, m->lanes, sim_fence(run, warp, m->lanes, true));
  // One lane often waits for a flag on behalf of the others, and tells them by a shuffle or a vote.
  sim_pool_nodes(run, warp, 1, m->lanes);
}

static void complete(meeting *m, const sim_instr *in, uint32_t mask) {
  sim_warp *warp = m->warp;
  SIM_EACH(lane, m->lanes & ~mask) {
    sim_actor actor = sim_actor_of(warp, m->strands[lane]->pc, lane);
    sim_report(m->run, (sim_event){SIM_INACTIVE_LANE, SIM_NOT_IN_MASK, actor, .address = mask});
  }
  if (in->op != SIM_OP_SYNC_WARP) exchange(m, in);
  if (m->run->checked) order(m, in);
  for (uint32_t i = 0, count = warp->strand_count; i < count; i++) {
    sim_strand *strand = &warp->strands[i];
    if (!(strand->lanes & m->lanes)) continue;
    strand = sim_split(warp, strand, strand->lanes & m->lanes);
    strand->state = SIM_READY;
    strand->pc++;
  }
}

void sim_settle_collectives(sim_run *run, sim_warp *warp) {
  meeting m; // too large to clear on this path
  uint32_t waiting = 0;
  m.run = run;
  m.warp = warp;
  for (const sim_strand *s = warp->strands; s < warp->strands + warp->strand_count; s++) {
    if (s->state != SIM_AT_COLLECTIVE) continue;
    waiting |= s->lanes;
    SIM_EACH(lane, s->lanes) {
      m.strands[lane] = s;
      m.masks[lane] = source(&m, lane, s->pc->sources - 1);
    }
  }
  while (waiting) {
    const sim_instr *in = m.strands[sim_first(waiting)]->pc;
    uint32_t mask = m.masks[sim_first(waiting)];
    m.lanes = 0;
    SIM_EACH(lane, waiting) {
      const sim_instr *its = m.strands[lane]->pc;
      m.lanes |= (uint32_t)(m.masks[lane] == mask && its->op == in->op && its->mode == in->mode)
                 << lane;
    }
    waiting &= ~m.lanes;
    if (!(mask & warp->live & ~m.lanes)) complete(&m, in, mask);
  }
}
