// Marks on bad values. The compiler hoists and widens loads, so an uninitialized, racing or absent
// value is no mistake until it decides a branch, an address or a store to a buffer.
#include "sim/check/check.h"

#include <string.h>

// Past this many for one instruction and kind, values share the last origin's thread and index.
enum { MAX_ORIGINS = 1 << 14 };

uint32_t sim_new_origin(sim_run *run, sim_event event) {
  uint64_t key = (uint64_t)(event.at.in - run->module->code.items) << 8 | event.kind << 1;
  uint32_t made = sim_map_get(&run->origins_made, key);
  if (made == MAX_ORIGINS) return sim_map_get(&run->origins_made, key | 1);
  sim_event *origin = BASE_PUSH(run->origins);
  if (!sim_enough(run, origin)) return 0;
  *origin = event;
  sim_enough(run, sim_map_set(&run->origins_made, key, made + 1) &&
                      sim_map_set(&run->origins_made, key | 1, run->origins.count));
  return run->origins.count;
}

void sim_set_mark(sim_run *run, sim_frame *frame, sim_operand operand, uint32_t lane,
                  sim_mark mark) {
  mark.bits &= operand & SIM_MASK ? 1 : operand & SIM_WIDE ? UINT64_MAX : UINT32_MAX;
  if (!mark.bits || !mark.origin) {
    sim_unmark(frame, operand, 1u << lane);
    return;
  }
  if (!frame->marks) {
    size_t rows = frame->function->rows;
    frame->marks = sim_take(run, rows * (sizeof *frame->marks + sizeof *frame->marked));
    if (!frame->marks) return;
    frame->marked = (uint32_t *)(frame->marks + rows);
  }
  frame->tainted = true;
  frame->marked[operand / SIM_ROW] |= 1u << lane;
  frame->marks[operand / SIM_ROW][lane] = mark;
}

// Computes the bad bits of each result from the sources' values and bad bits.
static void spread(const sim_instr *in, uint64_t *values, const uint64_t *bad, uint64_t *results) {
  int moved = in->flow == SIM_MOVES_ALL ? in->sources : in->flow == SIM_MOVES_2 ? 2 : 1;
  uint64_t any = 0, steering = 0;
  for (int i = 0; i < in->sources; i++) any |= bad[i], steering |= i < moved ? 0 : bad[i];
  if (in->flow == SIM_MERGES) {
    results[0] = any;
  } else if (in->flow == SIM_ANDS || in->flow == SIM_ORS) {
    uint64_t flip = in->flow == SIM_ORS ? UINT64_MAX : 0; // a good bit may decide the result alone
    results[0] = any & (bad[0] | (values[0] ^ flip)) & (bad[1] | (values[1] ^ flip));
  } else if (in->flow == SIM_CARRIES && !in->flags) {
    results[0] = any | -any;
  } else if (in->flow <= SIM_CARRIES || steering) {
    for (int i = 0; i < in->dests; i++) results[i] = UINT64_MAX;
  } else {
    for (int i = 0; i < moved; i++) values[i] = bad[i];
    in->scalar(in, values, results);
  }
}

void sim_pass_marks(sim_run *run, sim_frame *frame, const sim_instr *in, uint32_t lanes) {
  uint32_t marked = 0;
  for (int i = 0; i < in->sources; i++) marked |= sim_marked(frame, in->s[i], lanes);
  for (int i = 0; i < in->dests; i++) sim_unmark(frame, in->d[i], lanes & ~marked);
  uint64_t meant = sim_type_bits(in->from ? in->from : in->type) == 16 ? UINT16_MAX : UINT64_MAX;
  SIM_EACH(lane, marked) {
    uint64_t values[SIM_MAX_SOURCES] = {0}, bad[SIM_MAX_SOURCES] = {0},
             results[SIM_MAX_DESTS] = {0};
    uint32_t origins[SIM_MAX_SOURCES] = {0}, origin = 0;
    for (int i = in->sources; i--;) {
      sim_mark mark = sim_mark_of(frame, in->s[i], lane);
      values[i] = sim_get(frame, in->s[i], lane);
      bad[i] = mark.bits & meant;
      if (bad[i]) origin = origins[i] = mark.origin;
    }
    // A select takes the origin of the value that it picks.
    if (in->flow == SIM_MOVES_2 && in->s[2] & SIM_MASK) origin = origins[bad[2] ? 2 : !values[2]];
    if (origin) spread(in, values, bad, results);
    for (int i = 0; i < in->dests; i++)
      sim_set_mark(run, frame, in->d[i], lane, (sim_mark){results[i], origin});
  }
}

void sim_report_mark(sim_run *run, sim_mark mark, sim_actor user, sim_detail use) {
  if (!mark.bits || !mark.origin) return;
  sim_event event = run->origins.items[mark.origin - 1];
  if (event.kind != SIM_DATA_RACE) event.other = user, event.detail = use;
  sim_report(run, event);
}

void sim_use(sim_run *run, const sim_warp *warp, const sim_frame *frame, const sim_instr *in,
             sim_operand operand, uint32_t lanes, sim_detail use) {
  SIM_EACH(lane, sim_marked(frame, operand, lanes))
  sim_report_mark(run, sim_mark_of(frame, operand, lane), sim_actor_of(warp, in, lane), use);
}

static inline uint64_t bad_bits(const sim_access *access, uint32_t lane) {
  const uint8_t *defined = access->region->defined + access->offsets[lane];
  uint64_t good = UINT64_MAX;
  if (access->size == 4)
    memcpy(&good, defined, 4);
  else
    memcpy(&good, defined, access->size);
  return ~good;
}

sim_mark sim_memory_mark(sim_run *run, const sim_access *access, uint32_t lane) {
  if (access->racing >> lane & 1)
    return (sim_mark){sim_low_bits(access->size * 8), access->origins[lane]};
  const sim_region *region = access->region;
  sim_mark mark = {region->defined ? bad_bits(access, lane) : 0, 0};
  if (!mark.bits) return mark;
  if (region->origins)
    mark.origin =
        region->origins[(access->offsets[lane] + (size_t)__builtin_ctzll(mark.bits) / 8) / 4];
  bool outside = sim_address_of(access, lane) >= access->end;
  if (!mark.origin)
    mark.origin = sim_new_origin(
        run, sim_access_event(access, outside ? SIM_OUT_OF_BOUNDS : SIM_UNINITIALIZED_READ, lane));
  return mark;
}

static void mark_load(sim_run *run, const sim_access *access) {
  sim_operand result = access->in->d[access->element];
  uint32_t bad = access->racing;
  if (access->region->defined)
    SIM_EACH(lane, access->lanes) bad |= (uint32_t)(bad_bits(access, lane) != 0) << lane;
  sim_unmark(access->frame, result, access->lanes);
  SIM_EACH(lane, bad) {
    sim_mark mark = sim_memory_mark(run, access, lane);
    mark.bits = sim_extend(access->in->type, mark.bits);
    sim_set_mark(run, access->frame, result, lane, mark);
  }
}

// Shared and local memory keep a mark; a buffer reports it.
static void deposit(sim_run *run, const sim_access *access, uint32_t lane, sim_mark mark) {
  const sim_region *region = access->region;
  size_t offset = access->offsets[lane];
  mark.bits &= sim_low_bits(access->size * 8);
  if (!region->origins) {
    sim_report_mark(run, mark, sim_actor_of(access->warp, access->in, lane), SIM_IS_STORED);
    mark.bits = 0;
  } else if (mark.bits) {
    region->origins[offset / 4] = region->origins[(offset + access->size - 1) / 4] = mark.origin;
  }
  uint64_t good = ~mark.bits;
  if (region->defined) memcpy(region->defined + offset, &good, access->size);
}

static void mark_store(sim_run *run, const sim_access *access) {
  sim_operand source = access->in->s[1 + access->element];
  uint32_t slow =
      access->size == 4 ? sim_marked(access->frame, source, access->lanes) : access->lanes;
  uint8_t *defined = access->region->defined;
  SIM_EACH(lane, defined ? access->lanes & ~slow : 0)
  memset(defined + access->offsets[lane], 0xFF, 4);
  SIM_EACH(lane, slow) deposit(run, access, lane, sim_mark_of(access->frame, source, lane));
}

static void mark_atomic(sim_run *run, const sim_access *access) {
  const sim_instr *in = access->in;
  if (!access->region->defined && !access->frame->tainted) return;
  SIM_EACH(lane, access->lanes) {
    sim_mark old = sim_memory_mark(run, access, lane);
    sim_mark stored = sim_mark_of(access->frame, in->s[1 + access->element], lane);
    if (!stored.bits && in->mode == SIM_CAS) stored = sim_mark_of(access->frame, in->s[2], lane);
    if (in->mode != SIM_EXCH && old.bits) stored = old;
    if (in->mode != SIM_EXCH && stored.bits) stored.bits = UINT64_MAX;
    deposit(run, access, lane, stored);
    if (in->dests) sim_set_mark(run, access->frame, in->d[access->element], lane, old);
  }
}

void sim_mark_access(sim_run *run, const sim_access *access) {
  if (access->in->op == SIM_OP_LOAD)
    mark_load(run, access);
  else if (access->in->op == SIM_OP_STORE)
    mark_store(run, access);
  else
    mark_atomic(run, access);
}
