// Finds data races. Each cell of memory keeps stamps of up to three accesses, and a new access that
// conflicts with one of them must be ordered after it.
#include "sim/check/shadow.h"

enum { MAX_SUSPECTS = 1 << 14 }; // for each instruction

// What the cells of one access share.
typedef struct {
  sim_run *run;
  sim_access *access;
  uint64_t floor; // a lower stamp is from before a barrier or another block's life, or is empty
  uint64_t first; // lane 0's stamp
  // An atomic whose result is used has seen those before it, so it can stand for them. The block
  // that counts itself last may thus clear the counter with a plain store.
  bool supersedes;
} checker;

static unsigned kind_of(uint64_t stamp) { return stamp % SIM_ACCESS_KINDS; }

static uint64_t thread_of(const sim_run *run, uint64_t stamp) {
  return (stamp & sim_low_bits(run->stamp_time_shift)) >> run->stamp_thread_shift;
}

static sim_actor actor_of(const sim_run *run, uint64_t stamp) {
  const sim_module *module = run->module;
  return (sim_actor){&module->code.items[module->sites.items[sim_site_of(run, stamp)]],
                     thread_of(run, stamp)};
}

static bool conflict(unsigned a, unsigned b) {
  return a == SIM_WRITE || b == SIM_WRITE || (a != b && a + b == SIM_READ + SIM_ATOMIC_WRITE);
}

static uint64_t place_key(const sim_access *access, size_t offset, uint64_t seed) {
  uint64_t place[] = {access->region->address, offset};
  return sim_hash(place, sizeof place, seed);
}

static void mark_racing(const checker *k, uint32_t lane, sim_actor writer) {
  sim_access *access = k->access;
  if (access->racing >> lane & 1) return;
  sim_event event = sim_access_event(access, SIM_DATA_RACE, lane);
  event.other = writer;
  access->origins[lane] = sim_new_origin(k->run, event);
  access->racing |= 1u << lane;
}

static void suspect(const checker *k, uint32_t lane, size_t offset, uint64_t read) {
  sim_run *run = k->run;
  sim_racy_reads *racy_reads = run->racy_reads;
  if (run->replaying || sim_has_faulted(run)) return;
  uint32_t *count = sim_map_at(&racy_reads->per_site, sim_site_of(run, read));
  if (!sim_have_memory(run, count) || *count == MAX_SUSPECTS) return;
  ++*count;
  sim_actor *writer = BASE_PUSH(racy_reads->writers);
  if (!sim_have_memory(run, writer)) return;
  *writer = sim_actor_of(k->access->warp, k->access->instr, lane);
  uint64_t key = place_key(k->access, offset / 8, read);
  sim_have_memory(run, sim_map_set(&racy_reads->index, key, racy_reads->writers.count));
}

static void mark_suspects(const checker *k) {
  const sim_racy_reads *racy_reads = k->run->racy_reads;
  SIM_EACH(lane,
           sim_map_get(&racy_reads->per_site, k->access->instr->target) ? k->access->lanes : 0) {
    uint64_t stamp = k->first + ((uint64_t)lane << k->run->stamp_thread_shift);
    uint32_t found =
        sim_map_get(&racy_reads->index, place_key(k->access, k->access->offsets[lane] / 8, stamp));
    if (found) mark_racing(k, lane, racy_reads->writers.items[found - 1]);
  }
}

// Any number of threads may store one value, and each may then read it. A cell cannot list them
// all, so the block notes, for each warp, which lanes did, and the time of its first such store.
static void note_equal_store(const checker *k, uint32_t lane, size_t offset) {
  const sim_warp *warp = k->access->warp;
  sim_map *stores = &warp->block->equal_stores;
  uint32_t *lanes = sim_map_at(stores, place_key(k->access, offset, warp->index + 1));
  if (sim_have_memory(k->run, lanes)) *lanes |= 1u << lane;
  uint32_t *time = sim_map_at(stores, place_key(k->access, offset, 0));
  if (sim_have_memory(k->run, time) && !*time) *time = k->run->clock;
}

static bool follows_equal_store(const checker *k, uint32_t lane, size_t offset) {
  const sim_warp *warp = k->access->warp;
  const sim_map *stores = &warp->block->equal_stores;
  uint32_t lanes = sim_map_get(stores, place_key(k->access, offset, warp->index + 1));
  uint32_t time = sim_map_get(stores, place_key(k->access, offset, 0));
  return lanes >> lane & 1 || (lanes && time < warp->sync_time) ||
         (time && time < warp->block->barrier_time);
}

// Which stamp a new one replaces, or -1. Of several accesses of a kind that are not ordered, the
// two from the threads furthest apart stay: what is ordered after both is ordered after the rest.
static int choose_plane(const sim_run *run, const uint64_t *stamps, const bool *ordered,
                        uint64_t own) {
  int alike[SIM_PLANES], count = 0, spare = SIM_PLANES - 1;
  for (int i = 0; i < SIM_PLANES; i++) {
    if (!stamps[i] || kind_of(stamps[i]) != kind_of(own)) continue;
    if (ordered[i]) return i;
    alike[count++] = i;
  }
  if (count >= 2) {
    uint64_t kept = stamps[alike[0]];
    return thread_of(run, kept ^ own) > thread_of(run, kept ^ stamps[alike[1]]) ? alike[1] : -1;
  }
  for (int i = 0; i < SIM_PLANES; i++)
    if (!stamps[i]) return i;
  for (int i = 1; i < SIM_PLANES; i++)
    if (ordered[i]) spare = i;
  return spare;
}

static void report_conflict(const checker *k, uint32_t lane, size_t offset, uint64_t stamp) {
  if (kind_of(stamp) <= SIM_ATOMIC_READ) {
    suspect(k, lane, offset, stamp);
  } else if (kind_of(k->first) <= SIM_ATOMIC_READ) {
    mark_racing(k, lane, actor_of(k->run, stamp));
  } else {
    sim_event event = sim_access_event(k->access, SIM_DATA_RACE, lane);
    event.other = actor_of(k->run, stamp);
    sim_report(k->run, event);
  }
}

static void check_cell(const checker *k, uint32_t lane, sim_chunk *chunk, size_t offset) {
  sim_run *run = k->run;
  size_t cell = offset % SIM_CHUNK_BYTES >> chunk->cell_shift;
  uint64_t own = k->first + ((uint64_t)lane << run->stamp_thread_shift), stamps[SIM_PLANES];
  unsigned kind = kind_of(own), conflicts = 0;
  bool ordered[SIM_PLANES], after_write = false, beside_write = false;
  for (int i = 0; i < SIM_PLANES; i++) {
    uint64_t stamp = sim_stamp_at(run, chunk, i, cell);
    bool seen = k->supersedes && kind_of(stamp) == SIM_ATOMIC_WRITE;
    stamps[i] = stamp < k->floor ? 0 : stamp;
    ordered[i] =
        !stamps[i] || seen ||
        sim_is_ordered(run, k->access->warp, lane, thread_of(run, stamp),
                       (uint32_t)(stamp >> run->stamp_time_shift), conflict(kind, kind_of(stamp)));
    if (kind_of(stamps[i]) == SIM_WRITE) *(ordered[i] ? &after_write : &beside_write) = true;
    if (!ordered[i] && conflict(kind, kind_of(stamp))) conflicts |= 1u << i;
  }
  // All the plain stores in a cell stored the same value, so following one of them is enough.
  bool equal = kind == SIM_WRITE && beside_write && !(k->access->changed >> lane & 1);
  bool settled = kind <= SIM_ATOMIC_READ && beside_write &&
                 (after_write || follows_equal_store(k, lane, offset));
  if (equal) note_equal_store(k, lane, offset);
  SIM_EACH(i, conflicts) {
    unsigned other = kind_of(stamps[i]);
    if (!(equal && other != SIM_ATOMIC_WRITE) && !(settled && other == SIM_WRITE))
      report_conflict(k, lane, offset, stamps[i]);
  }
  if (kind == SIM_WRITE && !equal) {
    for (int i = 0; i < SIM_PLANES; i++) sim_set_stamp(run, chunk, i, cell, i ? 0 : own);
    return;
  }
  // A thread's own store, with no synchronisation since, stands for its read too.
  if (kind_of(stamps[0]) == SIM_WRITE && !((stamps[0] ^ own) >> run->stamp_thread_shift)) return;
  int plane = choose_plane(run, stamps, ordered, own);
  if (plane >= 0) sim_set_stamp(run, chunk, plane, cell, own);
  for (int i = plane + 1; k->supersedes && i < SIM_PLANES; i++)
    if (kind_of(stamps[i]) == SIM_ATOMIC_WRITE) sim_set_stamp(run, chunk, i, cell, own);
}

static void check_lane(const checker *k, uint32_t lane) {
  size_t offset = k->access->offsets[lane], end = offset + k->access->size;
  for (sim_chunk *chunk; offset < end && (chunk = sim_chunk_for(k->run, k->access, offset));
       offset += 1u << chunk->cell_shift)
    check_cell(k, lane, chunk, offset);
}

// What check_quickly needs to know of an access.
typedef struct {
  uint64_t threads, in_warp; // masks of a stamp's bits
  uint64_t recent;           // a stamp from here on is after the warp's last barrier
  uint64_t far; // no barrier can order an access after two this far apart, and keep their stamps
  bool simple;  // it conflicts with none of its kind, and has no order but that of barriers
} shortcuts;

// Deals with the commonest cases: a cell that is empty or has only the thread's own stamp, and one
// with at most two others like this access.
static inline bool check_quickly(const checker *k, const shortcuts *s, sim_chunk *chunk,
                                 size_t cell, uint64_t own) {
  sim_run *run = k->run;
  uint64_t floor = k->floor, first = sim_stamp_at(run, chunk, 0, cell);
  uint64_t second = first < floor ? 0 : sim_stamp_at(run, chunk, 1, cell);
  bool alike = kind_of(first) == kind_of(own), is_own = !((first ^ own) & s->threads);
  if (first < floor ||
      (second < floor && (is_own ? alike || kind_of(own) == SIM_WRITE : alike && k->supersedes))) {
    sim_set_stamp(run, chunk, 0, cell, own);
    return true;
  }
  if (!s->simple || !alike || sim_stamp_at(run, chunk, 2, cell) >= floor) return false;
  if (second < floor) {
    if (first >= s->recent) sim_set_stamp(run, chunk, 1, cell, own);
    return first >= s->recent;
  }
  uint64_t apart = (first ^ second) & s->threads;
  if (kind_of(second) != kind_of(own)) return false;
  if (apart > s->far) return true;
  if (first < s->recent || second < s->recent) return false;
  if (((first ^ own) & s->threads) > (apart | s->in_warp)) sim_set_stamp(run, chunk, 1, cell, own);
  return true;
}

static void check_lanes(const checker *k) {
  const sim_run *run = k->run;
  const sim_access *access = k->access;
  const sim_warp *warp = access->warp;
  uint32_t cell_shift = sim_first_lane(access->size), at = run->stamp_thread_shift, left = 0;
  uint32_t met =
      warp->sync_time > warp->block->barrier_time ? warp->sync_time : warp->block->barrier_time;
  shortcuts s = {sim_low_bits(run->stamp_time_shift) >> at << at, ((uint64_t)SIM_LANES << at) - 1,
                 (uint64_t)met << run->stamp_time_shift, sim_low_bits(at + run->thread_shift),
                 kind_of(k->first) != SIM_WRITE && !warp->has_nodes && !k->supersedes};
  if (access->owner && run->cluster_blocks == 1) s.far = s.in_warp;
  if (s.recent < k->floor) s.recent = k->floor;
  SIM_EACH(lane, access->lanes) {
    size_t offset = access->offsets[lane];
    sim_chunk *chunk = access->region->chunks[offset / SIM_CHUNK_BYTES];
    if (!chunk || chunk->cell_shift != cell_shift || offset & (access->size - 1) ||
        !check_quickly(k, &s, chunk, offset % SIM_CHUNK_BYTES >> cell_shift,
                       k->first + ((uint64_t)lane << at)))
      left |= 1u << lane;
  }
  SIM_EACH(lane, left) check_lane(k, lane);
}

void sim_check_races(sim_run *run, sim_access *access) {
  const sim_instr *instr = access->instr;
  sim_block *owner = access->owner;
  uint32_t first = sim_first_lane(access->lanes);
  uint64_t kind = instr->op == SIM_OP_LOAD ? SIM_READ : SIM_WRITE;
  if (instr->flags & SIM_STRONG)
    kind = instr->op == SIM_OP_LOAD ? SIM_ATOMIC_READ : SIM_ATOMIC_WRITE;
  // A releasing write is itself among what it releases, so it dates from before its own fence.
  uint64_t time = run->clock - (instr->flags & SIM_RELEASE && run->clock < run->last_time);
  checker k = {run, access, 1,
               time << run->stamp_time_shift |
                   (access->warp->first_thread << run->stamp_thread_shift &
                    sim_low_bits(run->stamp_time_shift)) |
                   (uint64_t)instr->target * SIM_ACCESS_KINDS | kind,
               instr->op == SIM_OP_ATOMIC && !(instr->flags & SIM_UNUSED)};
  if (owner)
    k.floor = (uint64_t)(run->cluster_blocks > 1 ? owner->start_time : owner->barrier_time)
              << run->stamp_time_shift;
  if (owner && owner != access->warp->block) {
    owner->remote_access.actor = sim_actor_of(access->warp, instr, first);
    owner->remote_access.address = sim_address_of(access, first);
    owner->remote_access.time = run->clock;
    owner->remote_access.size = access->size;
  }
  if (run->replaying && instr->op == SIM_OP_LOAD) mark_suspects(&k);
  if (!sim_chunk_for(run, access, access->offsets[first])) return;
  check_lanes(&k);
}
