// Finds data races. Each cell of memory keeps stamps of up to three accesses, and a new access that
// conflicts with one of them must be ordered after it.
#include "sim/run.h"

#include <string.h>

enum { CHUNK = 256, STAMPS = 3, MAX_SUSPECTS = 1 << 14 }; // the last is for each instruction

// The low bits of a stamp.
enum { READ, ATOMIC_READ, ATOMIC_WRITE, WRITE, KINDS };

// The shadow of CHUNK bytes. Its cells are as large as the smallest access so far, and each plane
// of stamps is made when it is first needed.
typedef struct sim_chunk {
  uint64_t *planes[STAMPS];
  char *saved; // the bytes before the launch, then their `defined`
  uint32_t shift;
} chunk;

// What the cells of one access share.
typedef struct {
  sim_run *run;
  sim_access *access;
  uint64_t floor; // a lower stamp is from before a barrier or another block's life, or is empty
  uint64_t first; // lane 0's stamp
} checker;

static uint64_t thread_of(const sim_run *run, uint64_t stamp) {
  return (stamp & sim_low_bits(run->time_at)) >> run->thread_at;
}

static uint32_t site_of(const sim_run *run, uint64_t stamp) {
  return (uint32_t)((stamp & sim_low_bits(run->thread_at)) / KINDS);
}

static sim_actor actor_of(const sim_run *run, uint64_t stamp) {
  const sim_module *module = run->module;
  return (sim_actor){&module->code.items[module->sites.items[site_of(run, stamp)]],
                     thread_of(run, stamp)};
}

static bool conflict(unsigned a, unsigned b) {
  return a == WRITE || b == WRITE || (a != b && a + b == READ + ATOMIC_WRITE);
}

static chunk *chunk_at(sim_run *run, sim_region *region, size_t offset) {
  if (!region->chunks) {
    region->chunks = sim_take(run, (region->size / CHUNK + 1) * sizeof(chunk *));
    if (!region->chunks) return NULL;
    region->next_touched = run->touched;
    run->touched = region;
  }
  chunk **slot = &region->chunks[offset / CHUNK];
  if (!*slot && (*slot = sim_take(run, sizeof **slot))) (*slot)->shift = 3;
  return *slot;
}

static void copy_chunk(const sim_region *region, size_t index, char *saved, bool restores) {
  size_t start = index * CHUNK, size = region->size - start < CHUNK ? region->size - start : CHUNK;
  char *parts[] = {region->bytes, (char *)region->defined};
  for (int i = 0; i < 2 && parts[i]; i++, saved += CHUNK)
    memcpy(restores ? parts[i] + start : saved, restores ? saved : parts[i] + start, size);
}

void sim_save_memory(sim_run *run, const sim_access *access) {
  sim_region *region = access->region;
  size_t done = SIZE_MAX;
  SIM_EACH(lane, access->space == SIM_GLOBAL && !run->replaying ? access->lanes : 0) {
    size_t offset = access->offsets[lane], last = (offset + access->size - 1) / CHUNK;
    for (size_t index = offset / CHUNK; index <= last; done = index++) {
      chunk *c = index == done ? NULL : chunk_at(run, region, index * CHUNK);
      if (!c || c->saved) continue;
      c->saved = sim_take(run, region->defined ? 2 * CHUNK : CHUNK);
      if (c->saved) copy_chunk(region, index, c->saved, false);
    }
  }
}

void sim_restore_memory(sim_run *run) {
  for (const sim_region *region = run->touched; region; region = region->next_touched)
    for (size_t i = 0; i <= region->size / CHUNK; i++)
      if (region->chunks[i] && region->chunks[i]->saved)
        copy_chunk(region, i, region->chunks[i]->saved, true);
}

// The chunk for an offset, with a first plane and with cells that the access covers whole.
static chunk *prepare(sim_run *run, const sim_access *access, size_t offset) {
  chunk *c = chunk_at(run, access->region, offset);
  uint32_t shift = (uint32_t)__builtin_ctzll(offset | access->size);
  if (!c) return NULL;
  if (shift > c->shift) shift = c->shift;
  for (int k = 0; k < STAMPS; k++) {
    if (c->planes[k] ? shift == c->shift : k) continue;
    uint64_t *finer = sim_take(run, (CHUNK >> shift) * sizeof *finer);
    if (!finer) {
      memset(c->planes, 0, sizeof c->planes);
      return NULL;
    }
    for (size_t i = 0; c->planes[k] && i < (size_t)CHUNK >> shift; i++)
      finer[i] = c->planes[k][i >> (c->shift - shift)];
    c->planes[k] = finer;
  }
  c->shift = shift;
  return c;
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
  uint32_t *count = sim_map_slot(&suspects->per_site, site_of(run, read));
  if (!sim_enough(run, count) || *count == MAX_SUSPECTS) return;
  ++*count;
  sim_actor *writer = SIM_PUSH(suspects->writers);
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
  int alike[STAMPS], count = 0, spare = STAMPS - 1;
  for (int i = 0; i < STAMPS; i++) {
    if (!stamps[i] || stamps[i] % KINDS != own % KINDS) continue;
    if (ordered[i]) return i;
    alike[count++] = i;
  }
  if (count >= 2) {
    uint64_t kept = stamps[alike[0]];
    return thread_of(run, kept ^ own) > thread_of(run, kept ^ stamps[alike[1]]) ? alike[1] : -1;
  }
  for (int i = 0; i < STAMPS; i++)
    if (!stamps[i]) return i;
  for (int i = 1; i < STAMPS; i++)
    if (ordered[i]) spare = i;
  return spare;
}

static void report_conflict(const checker *k, uint32_t lane, size_t offset, uint64_t stamp) {
  if (stamp % KINDS <= ATOMIC_READ) {
    suspect(k, lane, offset, stamp);
  } else if (k->first % KINDS <= ATOMIC_READ) {
    mark_racing(k, lane, actor_of(k->run, stamp));
  } else {
    sim_event event = sim_access_event(k->access, SIM_DATA_RACE, lane);
    event.other = actor_of(k->run, stamp);
    sim_report(k->run, event);
  }
}

static void check_cell(const checker *k, uint32_t lane, chunk *c, size_t offset) {
  sim_run *run = k->run;
  size_t cell = offset % CHUNK >> c->shift;
  uint64_t own = k->first + ((uint64_t)lane << run->thread_at), stamps[STAMPS];
  unsigned kind = own % KINDS, conflicts = 0;
  bool ordered[STAMPS], after_write = false, beside_write = false;
  for (int i = 0; i < STAMPS; i++) {
    uint64_t stamp = c->planes[i] ? c->planes[i][cell] : 0;
    stamps[i] = stamp < k->floor ? 0 : stamp;
    ordered[i] = !stamps[i] || sim_is_ordered(run, k->access->warp, lane, thread_of(run, stamp),
                                              (uint32_t)(stamp >> run->time_at));
    if (stamps[i] % KINDS == WRITE) *(ordered[i] ? &after_write : &beside_write) = true;
    if (!ordered[i] && conflict(kind, stamp % KINDS)) conflicts |= 1u << i;
  }
  // All the plain stores in a cell stored the same value, so following one of them is enough.
  bool equal = kind == WRITE && beside_write && !(k->access->changed >> lane & 1);
  bool settled =
      kind <= ATOMIC_READ && beside_write && (after_write || follows_equal_store(k, lane, offset));
  if (equal) note_equal_store(k, lane, offset);
  SIM_EACH(i, conflicts) {
    unsigned other = stamps[i] % KINDS;
    if (!(equal && other != ATOMIC_WRITE) && !(settled && other == WRITE))
      report_conflict(k, lane, offset, stamps[i]);
  }
  if (kind == WRITE && !equal) {
    for (int i = 0; i < STAMPS && c->planes[i]; i++) c->planes[i][cell] = i ? 0 : own;
    return;
  }
  // A thread's own store, with no synchronisation since, stands for its read too.
  if (stamps[0] % KINDS == WRITE && !((stamps[0] ^ own) >> run->thread_at)) return;
  int plane = choose_plane(run, stamps, ordered, own);
  if (plane < 0) return;
  if (!c->planes[plane]) c->planes[plane] = sim_take(run, (CHUNK >> c->shift) * sizeof own);
  if (c->planes[plane]) c->planes[plane][cell] = own;
}

static void check_lane(const checker *k, uint32_t lane) {
  size_t offset = k->access->offsets[lane], end = offset + k->access->size;
  for (chunk *c; offset < end && (c = prepare(k->run, k->access, offset)); offset += 1u << c->shift)
    check_cell(k, lane, c, offset);
}

// Deals with the commonest cases, and returns the lanes that are left: a cell that is empty or has
// only the thread's own stamp, and one with at most two others like this access.
static uint32_t check_quickly(const checker *k) {
  const sim_run *run = k->run;
  const sim_access *access = k->access;
  const sim_warp *warp = access->warp;
  chunk *const *chunks = access->region->chunks;
  uint32_t left = 0, shift = sim_first(access->size), at = run->thread_at;
  uint64_t floor = k->floor, kind = k->first % KINDS,
           threads = sim_low_bits(run->time_at) >> at << at;
  uint32_t met =
      warp->sync_time > warp->block->barrier_time ? warp->sync_time : warp->block->barrier_time;
  uint64_t recent = (uint64_t)met << run->time_at, in_warp = ((uint64_t)SIM_LANES << at) - 1;
  // No barrier can order an access after two that are this far apart, and still keep their stamps.
  uint64_t far =
      access->owner && run->cluster_blocks == 1 ? in_warp : sim_low_bits(at + run->thread_shift);
  if (recent < floor) recent = floor;
  bool simple = kind != WRITE && !warp->has_nodes;
  SIM_EACH(lane, access->lanes) {
    size_t offset = access->offsets[lane], cell = offset % CHUNK >> shift;
    const chunk *c = chunks[offset / CHUNK];
    uint64_t own = k->first + ((uint64_t)lane << at);
    if (c && c->shift == shift && c->planes[0] && !(offset & (access->size - 1))) {
      uint64_t first = c->planes[0][cell], second = c->planes[1] ? c->planes[1][cell] : 0;
      if (first < floor || (second < floor && !((first ^ own) & threads) &&
                            (kind == WRITE || first % KINDS == kind))) {
        c->planes[0][cell] = own;
        continue;
      }
      if (simple && first % KINDS == kind && c->planes[1] &&
          (!c->planes[2] || c->planes[2][cell] < floor)) {
        uint64_t apart = (first ^ second) & threads;
        if (second < floor && first >= recent) {
          c->planes[1][cell] = own;
          continue;
        }
        if (second >= floor && second % KINDS == kind) {
          if (apart > far) continue;
          if (first >= recent && second >= recent) {
            if (((first ^ own) & threads) > (apart | in_warp)) c->planes[1][cell] = own;
            continue;
          }
        }
      }
    }
    left |= 1u << lane;
  }
  return left;
}

void sim_check_races(sim_run *run, sim_access *access) {
  const sim_instr *in = access->in;
  sim_block *owner = access->owner;
  uint32_t first = sim_first(access->lanes);
  uint64_t kind = in->op == SIM_OP_LOAD ? READ : WRITE;
  if (in->flags & SIM_STRONG) kind = in->op == SIM_OP_LOAD ? ATOMIC_READ : ATOMIC_WRITE;
  checker k = {run, access, 1,
               (uint64_t)run->clock << run->time_at |
                   (access->warp->first_thread << run->thread_at & sim_low_bits(run->time_at)) |
                   (uint64_t)in->target * KINDS | kind};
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
  if (!prepare(run, access, access->offsets[first])) return;
  SIM_EACH(lane, check_quickly(&k)) check_lane(&k, lane);
}
