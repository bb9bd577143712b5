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
  return (stamp & sim_low_bits(run->time_at)) >> run->thread_at;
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
  sim_suspects *suspects = run->suspects;
  if (run->replaying || sim_has_faulted(run)) return;
  uint32_t *count = sim_map_slot(&suspects->per_site, sim_site_of(run, read));
  if (!sim_enough(run, count) || *count == MAX_SUSPECTS) return;
  ++*count;
  sim_actor *writer = BASE_PUSH(suspects->writers);
  if (!sim_enough(run, writer)) return;
  *writer = sim_actor_of(k->access->warp, k->access->in, lane);
  uint64_t key = place_key(k->access, offset / 8, read);
  sim_enough(run, sim_map_set(&suspects->index, key, suspects->writers.count));
}

static void mark_suspects(const checker *k) {
  const sim_suspects *suspects = k->run->suspects;
  SIM_EACH(lane, sim_map_get(&suspects->per_site, k->access->in->target) ? k->access->lanes : 0) {
    uint64_t stamp = k->first + ((uint64_t)lane << k->run->thread_at);
    uint32_t found =
        sim_map_get(&suspects->index, place_key(k->access, k->access->offsets[lane] / 8, stamp));
    if (found) mark_racing(k, lane, suspects->writers.items[found - 1]);
  }
}

// Any number of threads may store one value, and each may then read it. A cell cannot list them
// all, so the block notes, for each warp, which lanes did, and the time of its first such store.
static void note_equal_store(const checker *k, uint32_t lane, size_t offset) {
  const sim_warp *warp = k->access->warp;
  sim_map *stores = &warp->block->equal_stores;
  uint32_t *lanes = sim_map_slot(stores, place_key(k->access, offset, warp->index + 1));
  if (sim_enough(k->run, lanes)) *lanes |= 1u << lane;
  uint32_t *time = sim_map_slot(stores, place_key(k->access, offset, 0));
  if (sim_enough(k->run, time) && !*time) *time = k->run->clock;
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
  int alike[SIM_STAMPS], count = 0, spare = SIM_STAMPS - 1;
  for (int i = 0; i < SIM_STAMPS; i++) {
    if (!stamps[i] || kind_of(stamps[i]) != kind_of(own)) continue;
    if (ordered[i]) return i;
    alike[count++] = i;
  }
  if (count >= 2) {
    uint64_t kept = stamps[alike[0]];
    return thread_of(run, kept ^ own) > thread_of(run, kept ^ stamps[alike[1]]) ? alike[1] : -1;
  }
  for (int i = 0; i < SIM_STAMPS; i++)
    if (!stamps[i]) return i;
  for (int i = 1; i < SIM_STAMPS; i++)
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

static void check_cell(const checker *k, uint32_t lane, sim_chunk *c, size_t offset) {
  sim_run *run = k->run;
  size_t cell = offset % SIM_CHUNK >> c->shift;
  uint64_t own = k->first + ((uint64_t)lane << run->thread_at), stamps[SIM_STAMPS];
  unsigned kind = kind_of(own), conflicts = 0;
  bool ordered[SIM_STAMPS], after_write = false, beside_write = false;
  for (int i = 0; i < SIM_STAMPS; i++) {
    uint64_t stamp = sim_stamp_at(run, c, i, cell);
    bool seen = k->supersedes && kind_of(stamp) == SIM_ATOMIC_WRITE;
    stamps[i] = stamp < k->floor ? 0 : stamp;
    ordered[i] = !stamps[i] || seen ||
                 sim_is_ordered(run, k->access->warp, lane, thread_of(run, stamp),
                                (uint32_t)(stamp >> run->time_at), conflict(kind, kind_of(stamp)));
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
    for (int i = 0; i < SIM_STAMPS; i++) sim_stamp(run, c, i, cell, i ? 0 : own);
    return;
  }
  // A thread's own store, with no synchronisation since, stands for its read too.
  if (kind_of(stamps[0]) == SIM_WRITE && !((stamps[0] ^ own) >> run->thread_at)) return;
  int plane = choose_plane(run, stamps, ordered, own);
  if (plane >= 0) sim_stamp(run, c, plane, cell, own);
  for (int i = plane + 1; k->supersedes && i < SIM_STAMPS; i++)
    if (kind_of(stamps[i]) == SIM_ATOMIC_WRITE) sim_stamp(run, c, i, cell, own);
}

static void check_lane(const checker *k, uint32_t lane) {
  size_t offset = k->access->offsets[lane], end = offset + k->access->size;
  for (sim_chunk *c; offset < end && (c = sim_chunk_for(k->run, k->access, offset));
       offset += 1u << c->shift)
    check_cell(k, lane, c, offset);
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
static inline bool check_quickly(const checker *k, const shortcuts *s, sim_chunk *c, size_t cell,
                                 uint64_t own) {
  sim_run *run = k->run;
  uint64_t floor = k->floor, first = sim_stamp_at(run, c, 0, cell);
  uint64_t second = first < floor ? 0 : sim_stamp_at(run, c, 1, cell);
  bool alike = kind_of(first) == kind_of(own), is_own = !((first ^ own) & s->threads);
  if (first < floor ||
      (second < floor && (is_own ? alike || kind_of(own) == SIM_WRITE : alike && k->supersedes))) {
    sim_stamp(run, c, 0, cell, own);
    return true;
  }
  if (!s->simple || !alike || sim_stamp_at(run, c, 2, cell) >= floor) return false;
  if (second < floor) {
    if (first >= s->recent) sim_stamp(run, c, 1, cell, own);
    return first >= s->recent;
  }
  uint64_t apart = (first ^ second) & s->threads;
  if (kind_of(second) != kind_of(own)) return false;
  if (apart > s->far) return true;
  if (first < s->recent || second < s->recent) return false;
  if (((first ^ own) & s->threads) > (apart | s->in_warp)) sim_stamp(run, c, 1, cell, own);
  return true;
}

static void check_lanes(const checker *k) {
  const sim_run *run = k->run;
  const sim_access *access = k->access;
  const sim_warp *warp = access->warp;
  uint32_t shift = sim_first(access->size), at = run->thread_at, left = 0;
  uint32_t met =
      warp->sync_time > warp->block->barrier_time ? warp->sync_time : warp->block->barrier_time;
  shortcuts s = {sim_low_bits(run->time_at) >> at << at, ((uint64_t)SIM_LANES << at) - 1,
                 (uint64_t)met << run->time_at, sim_low_bits(at + run->thread_shift),
                 kind_of(k->first) != SIM_WRITE && !warp->has_nodes && !k->supersedes};
  if (access->owner && run->cluster_blocks == 1) s.far = s.in_warp;
  if (s.recent < k->floor) s.recent = k->floor;
  SIM_EACH(lane, access->lanes) {
    size_t offset = access->offsets[lane];
    sim_chunk *c = access->region->chunks[offset / SIM_CHUNK];
    if (!c || c->shift != shift || offset & (access->size - 1) ||
        !check_quickly(k, &s, c, offset % SIM_CHUNK >> shift, k->first + ((uint64_t)lane << at)))
      left |= 1u << lane;
  }
  SIM_EACH(lane, left) check_lane(k, lane);
}

void sim_check_races(sim_run *run, sim_access *access) {
  const sim_instr *in = access->in;
  sim_block *owner = access->owner;
  uint32_t first = sim_first(access->lanes);
  uint64_t kind = in->op == SIM_OP_LOAD ? SIM_READ : SIM_WRITE;
  if (in->flags & SIM_STRONG) kind = in->op == SIM_OP_LOAD ? SIM_ATOMIC_READ : SIM_ATOMIC_WRITE;
  // A releasing write is itself among what it releases, so it dates from before its own fence.
  uint64_t time = run->clock - (in->flags & SIM_RELEASE && run->clock < run->last_time);
  checker k = {run, access, 1,
               time << run->time_at |
                   (access->warp->first_thread << run->thread_at & sim_low_bits(run->time_at)) |
                   (uint64_t)in->target * SIM_ACCESS_KINDS | kind,
               in->op == SIM_OP_ATOMIC && !(in->flags & SIM_UNUSED)};
  if (owner)
    k.floor = (uint64_t)(run->cluster_blocks > 1 ? owner->start_time : owner->barrier_time)
              << run->time_at;
  if (owner && owner != access->warp->block) {
    owner->visitor.actor = sim_actor_of(access->warp, in, first);
    owner->visitor.address = sim_address_of(access, first);
    owner->visitor.time = run->clock;
    owner->visitor.size = access->size;
  }
  if (run->replaying && in->op == SIM_OP_LOAD) mark_suspects(&k);
  if (!sim_chunk_for(run, access, access->offsets[first])) return;
  check_lanes(&k);
}
