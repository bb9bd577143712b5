// Marks on bad values. The compiler hoists and widens loads, so an uninitialized, racing or absent
// value is no mistake until it decides a branch, an address or a store to a buffer.
#include "sim/check/check.h"

#include <string.h>

// Past this many for one instruction and kind, values share the last origin's thread and index.
enum { MAX_ORIGINS = 1 << 14 };

uint32_t sim_new_origin(sim_run *run, sim_event event) {
  uint64_t key = (uint64_t)(event.at.instr - run->module->code.items) << 8 | event.kind << 1;
  uint32_t made = sim_map_get(&run->origins_made, key);
  if (made == MAX_ORIGINS) return sim_map_get(&run->origins_made, key | 1);
  sim_event *origin = BASE_PUSH(run->origins);
  if (!sim_have_memory(run, origin)) return 0;
  *origin = event;
  sim_have_memory(run, sim_map_set(&run->origins_made, key, made + 1) &&
                           sim_map_set(&run->origins_made, key | 1, run->origins.count));
  return run->origins.count;
}

void sim_set_taint(sim_run *run, sim_frame *frame, sim_operand operand, uint32_t lane,
                   sim_taint taint) {
  taint.bits &= operand & SIM_PREDICATE ? 1 : operand & SIM_WIDE ? UINT64_MAX : UINT32_MAX;
  if (!taint.bits || !taint.origin) {
    sim_untaint(frame, operand, 1u << lane);
    return;
  }
  if (!frame->taints) {
    size_t rows = frame->function->rows;
    frame->taints =
        sim_run_take(run, rows * (sizeof *frame->taints + sizeof *frame->tainted_lanes));
    if (!frame->taints) return;
    frame->tainted_lanes = (uint32_t *)(frame->taints + rows);
  }
  frame->has_taint = true;
  frame->tainted_lanes[operand / SIM_ROW] |= 1u << lane;
  frame->taints[operand / SIM_ROW][lane] = taint;
}

// Computes the bad bits of each result from the sources' values and bad bits.
static void propagate(const sim_instr *instr, uint64_t *values, const uint64_t *bad,
                      uint64_t *results) {
  int moved = instr->bit_flow == SIM_FLOW_MOVES_ALL ? instr->source_count
              : instr->bit_flow == SIM_FLOW_MOVES_2 ? 2
                                                    : 1;
  uint64_t any = 0, steering = 0;
  for (int i = 0; i < instr->source_count; i++) any |= bad[i], steering |= i < moved ? 0 : bad[i];
  if (instr->bit_flow == SIM_FLOW_BITWISE) {
    results[0] = any;
  } else if (instr->bit_flow == SIM_FLOW_AND || instr->bit_flow == SIM_FLOW_OR) {
    uint64_t flip =
        instr->bit_flow == SIM_FLOW_OR ? UINT64_MAX : 0; // a good bit may decide the result alone
    results[0] = any & (bad[0] | (values[0] ^ flip)) & (bad[1] | (values[1] ^ flip));
  } else if (instr->bit_flow == SIM_FLOW_CARRIES && !instr->flags) {
    results[0] = any | -any;
  } else if (instr->bit_flow <= SIM_FLOW_CARRIES || steering) {
    for (int i = 0; i < instr->result_count; i++) results[i] = UINT64_MAX;
  } else {
    for (int i = 0; i < moved; i++) values[i] = bad[i];
    instr->scalar(instr, values, results);
  }
}

void sim_propagate_taint(sim_run *run, sim_frame *frame, const sim_instr *instr, uint32_t lanes) {
  uint32_t tainted_lanes = 0;
  for (int i = 0; i < instr->source_count; i++)
    tainted_lanes |= sim_tainted_lanes(frame, instr->sources[i], lanes);
  for (int i = 0; i < instr->result_count; i++)
    sim_untaint(frame, instr->results[i], lanes & ~tainted_lanes);
  uint64_t meant = sim_type_bits(instr->second_type ? instr->second_type : instr->type) == 16
                       ? UINT16_MAX
                       : UINT64_MAX;
  SIM_EACH(lane, tainted_lanes) {
    uint64_t values[SIM_MAX_SOURCES] = {0}, bad[SIM_MAX_SOURCES] = {0},
             results[SIM_MAX_RESULTS] = {0};
    uint32_t origins[SIM_MAX_SOURCES] = {0}, origin = 0;
    for (int i = instr->source_count; i--;) {
      sim_taint taint = sim_taint_of(frame, instr->sources[i], lane);
      values[i] = sim_get(frame, instr->sources[i], lane);
      bad[i] = taint.bits & meant;
      if (bad[i]) origin = origins[i] = taint.origin;
    }
    // A select takes the origin of the value that it picks.
    if (instr->bit_flow == SIM_FLOW_MOVES_2 && instr->sources[2] & SIM_PREDICATE)
      origin = origins[bad[2] ? 2 : !values[2]];
    if (origin) propagate(instr, values, bad, results);
    for (int i = 0; i < instr->result_count; i++)
      sim_set_taint(run, frame, instr->results[i], lane, (sim_taint){results[i], origin});
  }
}

void sim_report_taint(sim_run *run, sim_taint taint, sim_actor user, sim_detail use) {
  if (!taint.bits || !taint.origin) return;
  sim_event event = run->origins.items[taint.origin - 1];
  if (event.kind != SIM_DATA_RACE) event.other = user, event.detail = use;
  sim_report(run, event);
}

void sim_check_use(sim_run *run, const sim_warp *warp, const sim_frame *frame,
                   const sim_instr *instr, sim_operand operand, uint32_t lanes, sim_detail use) {
  SIM_EACH(lane, sim_tainted_lanes(frame, operand, lanes))
  sim_report_taint(run, sim_taint_of(frame, operand, lane), sim_actor_of(warp, instr, lane), use);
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

sim_taint sim_memory_taint(sim_run *run, const sim_access *access, uint32_t lane) {
  if (access->racing >> lane & 1)
    return (sim_taint){sim_low_bits(access->size * 8), access->origins[lane]};
  const sim_region *region = access->region;
  sim_taint taint = {region->defined ? bad_bits(access, lane) : 0, 0};
  if (!taint.bits) return taint;
  if (region->origins)
    taint.origin =
        region->origins[(access->offsets[lane] + (size_t)__builtin_ctzll(taint.bits) / 8) / 4];
  bool outside = sim_address_of(access, lane) >= access->end;
  if (!taint.origin)
    taint.origin = sim_new_origin(
        run, sim_access_event(access, outside ? SIM_OUT_OF_BOUNDS : SIM_UNINITIALIZED_READ, lane));
  return taint;
}

static void taint_load(sim_run *run, const sim_access *access) {
  sim_operand result = access->instr->results[access->element];
  uint32_t bad = access->racing;
  if (access->region->defined)
    SIM_EACH(lane, access->lanes) bad |= (uint32_t)(bad_bits(access, lane) != 0) << lane;
  sim_untaint(access->frame, result, access->lanes);
  SIM_EACH(lane, bad) {
    sim_taint taint = sim_memory_taint(run, access, lane);
    taint.bits = sim_extend(access->instr->type, taint.bits);
    sim_set_taint(run, access->frame, result, lane, taint);
  }
}

// Shared and local memory keep a mark; a buffer reports it.
static void store_taint(sim_run *run, const sim_access *access, uint32_t lane, sim_taint taint) {
  const sim_region *region = access->region;
  size_t offset = access->offsets[lane];
  taint.bits &= sim_low_bits(access->size * 8);
  if (!region->origins) {
    sim_report_taint(run, taint, sim_actor_of(access->warp, access->instr, lane), SIM_IS_STORED);
    taint.bits = 0;
  } else if (taint.bits) {
    region->origins[offset / 4] = region->origins[(offset + access->size - 1) / 4] = taint.origin;
  }
  uint64_t good = ~taint.bits;
  if (region->defined) memcpy(region->defined + offset, &good, access->size);
}

static void taint_store(sim_run *run, const sim_access *access) {
  sim_operand source = access->instr->sources[1 + access->element];
  uint32_t slow =
      access->size == 4 ? sim_tainted_lanes(access->frame, source, access->lanes) : access->lanes;
  uint8_t *defined = access->region->defined;
  SIM_EACH(lane, defined ? access->lanes & ~slow : 0)
  memset(defined + access->offsets[lane], 0xFF, 4);
  SIM_EACH(lane, slow) store_taint(run, access, lane, sim_taint_of(access->frame, source, lane));
}

static void taint_atomic(sim_run *run, const sim_access *access) {
  const sim_instr *instr = access->instr;
  if (!access->region->defined && !access->frame->has_taint) return;
  SIM_EACH(lane, access->lanes) {
    sim_taint old = sim_memory_taint(run, access, lane);
    sim_taint stored = sim_taint_of(access->frame, instr->sources[1 + access->element], lane);
    if (!stored.bits && instr->mode == SIM_CAS)
      stored = sim_taint_of(access->frame, instr->sources[2], lane);
    if (instr->mode != SIM_EXCH && old.bits) stored = old;
    if (instr->mode != SIM_EXCH && stored.bits) stored.bits = UINT64_MAX;
    store_taint(run, access, lane, stored);
    if (instr->result_count)
      sim_set_taint(run, access->frame, instr->results[access->element], lane, old);
  }
}

void sim_taint_access(sim_run *run, const sim_access *access) {
  if (access->instr->op == SIM_OP_LOAD)
    taint_load(run, access);
  else if (access->instr->op == SIM_OP_STORE)
    taint_store(run, access);
  else
    taint_atomic(run, access);
}
