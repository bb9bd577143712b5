// Keeps the shadow of memory. At its fullest it takes a little over 15 bytes for each byte.
#include "sim/check/shadow.h"

#include <string.h>

enum { WIDEST_CELL = 3, MAX_BLOCK_STAMPS = UINT32_MAX >> SIM_BLOCK_BITS };

static sim_chunk *chunk_at(sim_run *run, sim_region *region, size_t offset) {
  if (!region->chunks) {
    region->chunks = sim_take(run, (region->size / SIM_CHUNK + 1) * sizeof(sim_chunk *));
    if (!region->chunks) return NULL;
    region->next_touched = run->touched;
    run->touched = region;
  }
  sim_chunk **slot = &region->chunks[offset / SIM_CHUNK];
  if (!*slot && (*slot = sim_take(run, sizeof **slot))) (*slot)->shift = WIDEST_CELL;
  return *slot;
}

static size_t chunk_size(const sim_region *region, size_t start) {
  return region->size - start < SIM_CHUNK ? region->size - start : SIM_CHUNK;
}

static void save_chunk(sim_run *run, const sim_region *region, size_t start) {
  sim_chunk *c = region->chunks[start / SIM_CHUNK];
  const char *parts[] = {region->bytes, (char *)region->defined};
  size_t size = chunk_size(region, start);
  c->is_saved = true;
  for (int i = 0; i < 2 && parts[i]; i++) {
    const char *part = parts[i] + start;
    c->fills[i] = (uint8_t)*part;
    if (memcmp(part, part + 1, size - 1) != 0 && (c->saved[i] = sim_take(run, size)))
      memcpy(c->saved[i], part, size);
  }
}

void sim_save_memory(sim_run *run, const sim_access *access) {
  size_t done = SIZE_MAX;
  SIM_EACH(lane, access->space == SIM_GLOBAL && !run->replaying ? access->lanes : 0) {
    size_t offset = access->offsets[lane], last = (offset + access->size - 1) / SIM_CHUNK;
    for (size_t index = offset / SIM_CHUNK; index <= last; done = index++) {
      const sim_chunk *c = index == done ? NULL : chunk_at(run, access->region, index * SIM_CHUNK);
      if (c && !c->is_saved) save_chunk(run, access->region, index * SIM_CHUNK);
    }
  }
}

void sim_restore_memory(sim_run *run) {
  for (const sim_region *region = run->touched; region; region = region->next_touched) {
    char *parts[] = {region->bytes, (char *)region->defined};
    for (size_t start = 0; start < region->size; start += SIM_CHUNK) {
      const sim_chunk *c = region->chunks[start / SIM_CHUNK];
      for (int i = 0; c && c->is_saved && i < 2 && parts[i]; i++) {
        if (c->saved[i])
          memcpy(parts[i] + start, c->saved[i], chunk_size(region, start));
        else
          memset(parts[i] + start, c->fills[i], chunk_size(region, start));
      }
    }
  }
}

// A plane has SIM_CHUNK bytes shifted left by this. Spare ones are kept in a list for each size.
static unsigned plane_scale(const sim_chunk *c) { return WIDEST_CELL - c->shift - c->is_short; }

static void *take_plane(sim_run *run, const sim_chunk *c) {
  size_t size = (size_t)SIM_CHUNK << plane_scale(c);
  void **list = &run->spare_planes[plane_scale(c)], *plane = *list;
  if (!plane) return sim_take(run, size);
  *list = *(void **)plane;
  return memset(plane, 0, size);
}

static void store(sim_run *run, sim_chunk *c, int plane, size_t cell, uint64_t stamp) {
  if (!c->planes[plane] && !(stamp && (c->planes[plane] = take_plane(run, c)))) return;
  if (!c->is_short) {
    ((uint64_t *)c->planes[plane])[cell] = stamp;
    return;
  }
  uint32_t *own = (uint32_t *)c->planes[plane] + cell;
  *own = 0;
  if (!stamp) return;
  uint64_t place = stamp >> run->thread_at & sim_low_bits(run->thread_shift);
  uint64_t common = stamp ^ place << run->thread_at;
  uint32_t *entry = &run->last_block_stamps[sim_site_of(run, stamp)];
  if (!*entry || run->block_stamps.items[*entry - 1] != common) {
    uint64_t *item = BASE_PUSH(run->block_stamps);
    if (!sim_enough(run, item)) return;
    *item = common;
    *entry = run->block_stamps.count;
  }
  *own = *entry << SIM_BLOCK_BITS | (uint32_t)place;
}

static void reshape(sim_run *run, sim_chunk *c, unsigned shift, bool is_short) {
  sim_chunk old = *c;
  c->shift = (uint8_t)shift;
  c->is_short = is_short;
  for (int k = 0; k < SIM_STAMPS; k++) {
    c->planes[k] = NULL;
    if (!old.planes[k]) continue;
    for (size_t cell = 0; cell < (size_t)SIM_CHUNK >> shift; cell++)
      store(run, c, k, cell, sim_stamp_at(run, &old, k, cell >> (old.shift - shift)));
    *(void **)old.planes[k] = run->spare_planes[plane_scale(&old)];
    run->spare_planes[plane_scale(&old)] = old.planes[k];
  }
}

// Whether there are entries left for a whole chunk of short stamps.
static bool has_entries(const sim_run *run) {
  return run->block_stamps.count < MAX_BLOCK_STAMPS - SIM_STAMPS * SIM_CHUNK;
}

void sim_stamp_slowly(sim_run *run, sim_chunk *c, int plane, size_t cell, uint64_t stamp) {
  if (c->is_short && !has_entries(run)) reshape(run, c, 0, false);
  store(run, c, plane, cell, stamp);
}

sim_chunk *sim_chunk_for(sim_run *run, const sim_access *access, size_t offset) {
  sim_chunk *c = chunk_at(run, access->region, offset);
  unsigned shift = (unsigned)__builtin_ctzll(offset | access->size);
  if (!c || shift >= c->shift) return c;
  bool is_short = !shift && access->space == SIM_GLOBAL && has_entries(run);
  if (is_short && !run->last_block_stamps)
    run->last_block_stamps = sim_take(run, run->module->sites.count * sizeof(uint32_t));
  reshape(run, c, shift, is_short && run->last_block_stamps);
  return c;
}
