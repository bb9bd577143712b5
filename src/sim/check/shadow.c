// Keeps the shadow of memory. At its fullest it takes a little over 15 bytes for each byte.
#include "sim/check/shadow.h"

#include <string.h>

enum { WIDEST_CELL = 3, MAX_BLOCK_STAMPS = UINT32_MAX >> SIM_THREAD_IN_BLOCK_BITS };

static sim_chunk *chunk_at(sim_run *run, sim_region *region, size_t offset) {
  if (!region->chunks) {
    region->chunks = sim_run_take(run, (region->size / SIM_CHUNK_BYTES + 1) * sizeof(sim_chunk *));
    if (!region->chunks) return NULL;
    region->next_touched = run->touched;
    run->touched = region;
  }
  sim_chunk **slot = &region->chunks[offset / SIM_CHUNK_BYTES];
  if (!*slot && (*slot = sim_run_take(run, sizeof **slot))) (*slot)->cell_shift = WIDEST_CELL;
  return *slot;
}

static size_t chunk_size(const sim_region *region, size_t start) {
  return region->size - start < SIM_CHUNK_BYTES ? region->size - start : SIM_CHUNK_BYTES;
}

static void save_chunk(sim_run *run, const sim_region *region, size_t start) {
  sim_chunk *chunk = region->chunks[start / SIM_CHUNK_BYTES];
  const char *parts[] = {region->bytes, (char *)region->defined};
  size_t size = chunk_size(region, start);
  chunk->is_saved = true;
  for (int i = 0; i < 2 && parts[i]; i++) {
    const char *part = parts[i] + start;
    chunk->fills[i] = (uint8_t)*part;
    if (memcmp(part, part + 1, size - 1) != 0 && (chunk->saved[i] = sim_run_take(run, size)))
      memcpy(chunk->saved[i], part, size);
  }
}

void sim_save_memory(sim_run *run, const sim_access *access) {
  size_t done = SIZE_MAX;
  SIM_EACH(lane, access->space == SIM_GLOBAL && !run->replaying ? access->lanes : 0) {
    size_t offset = access->offsets[lane], last = (offset + access->size - 1) / SIM_CHUNK_BYTES;
    for (size_t index = offset / SIM_CHUNK_BYTES; index <= last; done = index++) {
      const sim_chunk *chunk =
          index == done ? NULL : chunk_at(run, access->region, index * SIM_CHUNK_BYTES);
      if (chunk && !chunk->is_saved) save_chunk(run, access->region, index * SIM_CHUNK_BYTES);
    }
  }
}

void sim_restore_memory(sim_run *run) {
  for (const sim_region *region = run->touched; region; region = region->next_touched) {
    char *parts[] = {region->bytes, (char *)region->defined};
    for (size_t start = 0; start < region->size; start += SIM_CHUNK_BYTES) {
      const sim_chunk *chunk = region->chunks[start / SIM_CHUNK_BYTES];
      for (int i = 0; chunk && chunk->is_saved && i < 2 && parts[i]; i++) {
        if (chunk->saved[i])
          memcpy(parts[i] + start, chunk->saved[i], chunk_size(region, start));
        else
          memset(parts[i] + start, chunk->fills[i], chunk_size(region, start));
      }
    }
  }
}

// A plane has SIM_CHUNK bytes shifted left by this. Spare ones are kept in a list for each size.
static unsigned plane_scale(const sim_chunk *chunk) {
  return WIDEST_CELL - chunk->cell_shift - chunk->is_compact;
}

static void *take_plane(sim_run *run, const sim_chunk *chunk) {
  size_t size = (size_t)SIM_CHUNK_BYTES << plane_scale(chunk);
  void **list = &run->spare_planes[plane_scale(chunk)], *plane = *list;
  if (!plane) return sim_run_take(run, size);
  *list = *(void **)plane;
  return memset(plane, 0, size);
}

static void store(sim_run *run, sim_chunk *chunk, int plane, size_t cell, uint64_t stamp) {
  if (!chunk->planes[plane] && !(stamp && (chunk->planes[plane] = take_plane(run, chunk)))) return;
  if (!chunk->is_compact) {
    ((uint64_t *)chunk->planes[plane])[cell] = stamp;
    return;
  }
  uint32_t *own = (uint32_t *)chunk->planes[plane] + cell;
  *own = 0;
  if (!stamp) return;
  uint64_t place = stamp >> run->stamp_thread_shift & sim_low_bits(run->thread_shift);
  uint64_t common = stamp ^ place << run->stamp_thread_shift;
  uint32_t *entry = &run->last_block_stamps[sim_site_of(run, stamp)];
  if (!*entry || run->block_stamps.items[*entry - 1] != common) {
    uint64_t *item = BASE_PUSH(run->block_stamps);
    if (!sim_have_memory(run, item)) return;
    *item = common;
    *entry = run->block_stamps.count;
  }
  *own = *entry << SIM_THREAD_IN_BLOCK_BITS | (uint32_t)place;
}

static void reshape(sim_run *run, sim_chunk *chunk, unsigned cell_shift, bool is_compact) {
  sim_chunk old = *chunk;
  chunk->cell_shift = (uint8_t)cell_shift;
  chunk->is_compact = is_compact;
  for (int k = 0; k < SIM_PLANES; k++) {
    chunk->planes[k] = NULL;
    if (!old.planes[k]) continue;
    for (size_t cell = 0; cell < (size_t)SIM_CHUNK_BYTES >> cell_shift; cell++)
      store(run, chunk, k, cell, sim_stamp_at(run, &old, k, cell >> (old.cell_shift - cell_shift)));
    *(void **)old.planes[k] = run->spare_planes[plane_scale(&old)];
    run->spare_planes[plane_scale(&old)] = old.planes[k];
  }
}

// Whether there are entries left for a whole chunk of short stamps.
static bool has_room_for_block_stamps(const sim_run *run) {
  return run->block_stamps.count < MAX_BLOCK_STAMPS - SIM_PLANES * SIM_CHUNK_BYTES;
}

void sim_set_stamp_slowly(sim_run *run, sim_chunk *chunk, int plane, size_t cell, uint64_t stamp) {
  if (chunk->is_compact && !has_room_for_block_stamps(run)) reshape(run, chunk, 0, false);
  store(run, chunk, plane, cell, stamp);
}

sim_chunk *sim_chunk_for(sim_run *run, const sim_access *access, size_t offset) {
  sim_chunk *chunk = chunk_at(run, access->region, offset);
  unsigned cell_shift = (unsigned)__builtin_ctzll(offset | access->size);
  if (!chunk || cell_shift >= chunk->cell_shift) return chunk;
  bool is_compact = !cell_shift && access->space == SIM_GLOBAL && has_room_for_block_stamps(run);
  if (is_compact && !run->last_block_stamps)
    run->last_block_stamps = sim_run_take(run, run->module->sites.count * sizeof(uint32_t));
  reshape(run, chunk, cell_shift, is_compact && run->last_block_stamps);
  return chunk;
}
