// Keeps the chunks of shadow memory. At their fullest they take a little over 15 bytes a byte.
#include "sim/check/shadow.h"

#include <string.h>

enum {
  WIDEST_CELL_SHIFT = 3,
  MAX_THREAD_BITS = 40,
  MAX_BLOCK_STAMPS = UINT32_MAX >> SIM_THREAD_IN_BLOCK_BITS
};

// The time gets the bits that are left, so only a huge grid of a large module runs short of it.
void sim_lay_out_stamps(sim_run *run) {
  unsigned thread_bits =
      run->thread_shift + sim_bits_to_number(run->cluster_count * run->cluster_blocks);
  if (thread_bits > MAX_THREAD_BITS) thread_bits = MAX_THREAD_BITS;
  run->stamp_thread_shift =
      sim_bits_to_number(SIM_ACCESS_KINDS) + sim_bits_to_number(run->module->sites.count);
  run->stamp_time_shift = run->stamp_thread_shift + thread_bits;
  if (run->stamp_time_shift > 63) run->stamp_time_shift = 63;
  run->clock_limit = (uint32_t)sim_low_bits(64 - run->stamp_time_shift);
}

sim_chunk *sim_chunk_at(sim_run *run, sim_region *region, size_t offset) {
  if (!region->chunks) {
    region->chunks = sim_run_take(run, (region->size / SIM_CHUNK_BYTES + 1) * sizeof(sim_chunk *));
    if (!region->chunks) return NULL;
    region->next_touched = run->touched;
    run->touched = region;
  }
  sim_chunk **chunk = &region->chunks[offset / SIM_CHUNK_BYTES];
  if (*chunk) return *chunk;
  *chunk = sim_run_take(run, sizeof **chunk);
  if (*chunk) (*chunk)->cell_shift = WIDEST_CELL_SHIFT;
  return *chunk;
}

// A plane has SIM_CHUNK_BYTES shifted left by this. Spare ones are listed by size, through their
// first words.
static unsigned plane_scale(const sim_chunk *chunk) {
  return WIDEST_CELL_SHIFT - chunk->cell_shift - (chunk->is_compact ? 1 : 0);
}

static void *take_plane(sim_run *run, const sim_chunk *chunk) {
  size_t size = (size_t)SIM_CHUNK_BYTES << plane_scale(chunk);
  void **list = &run->spare_planes[plane_scale(chunk)], *plane = *list;
  if (!plane) return sim_run_take(run, size);
  *list = *(void **)plane;
  return memset(plane, 0, size);
}

// A block's threads tend to reach a site one after another at one time, and so share an entry.
static uint32_t compact(sim_run *run, uint64_t stamp) {
  uint64_t in_block = stamp >> run->stamp_thread_shift & sim_low_bits(run->thread_shift);
  uint64_t block_stamp = stamp - (in_block << run->stamp_thread_shift);
  uint32_t *entry = &run->last_block_stamps[sim_site_of(run, stamp)];
  if (!*entry || run->block_stamps.items[*entry - 1] != block_stamp) {
    uint64_t *item = BASE_PUSH(run->block_stamps);
    if (!sim_have_memory(run, item)) return 0;
    *item = block_stamp;
    *entry = run->block_stamps.count;
  }
  return *entry << SIM_THREAD_IN_BLOCK_BITS | (uint32_t)in_block;
}

static void store(sim_run *run, sim_chunk *chunk, int plane, size_t cell, uint64_t stamp) {
  if (!chunk->planes[plane] && stamp) chunk->planes[plane] = take_plane(run, chunk);
  if (!chunk->planes[plane]) return;
  if (chunk->is_compact)
    ((uint32_t *)chunk->planes[plane])[cell] = stamp ? compact(run, stamp) : 0;
  else
    ((uint64_t *)chunk->planes[plane])[cell] = stamp;
}

// Copies each stamp to the smaller cells that replace its own, or to one of the other width.
static void rebuild_planes(sim_run *run, sim_chunk *chunk, unsigned cell_shift, bool is_compact) {
  sim_chunk old = *chunk;
  chunk->cell_shift = (uint8_t)cell_shift;
  chunk->is_compact = is_compact;
  for (int plane = 0; plane < SIM_PLANES; plane++) {
    chunk->planes[plane] = NULL;
    if (!old.planes[plane]) continue;
    for (size_t cell = 0; cell < (size_t)SIM_CHUNK_BYTES >> cell_shift; cell++)
      store(run, chunk, plane, cell,
            sim_stamp_at(run, &old, plane, cell >> (old.cell_shift - cell_shift)));
    *(void **)old.planes[plane] = run->spare_planes[plane_scale(&old)];
    run->spare_planes[plane_scale(&old)] = old.planes[plane];
  }
}

// Whether there are entries left for a whole chunk of compact stamps.
static bool has_room_for_block_stamps(const sim_run *run) {
  return run->block_stamps.count < MAX_BLOCK_STAMPS - SIM_PLANES * SIM_CHUNK_BYTES;
}

void sim_set_stamp_slowly(sim_run *run, sim_chunk *chunk, int plane, size_t cell, uint64_t stamp) {
  if (chunk->is_compact && !has_room_for_block_stamps(run)) rebuild_planes(run, chunk, 0, false);
  store(run, chunk, plane, cell, stamp);
}

sim_chunk *sim_chunk_for(sim_run *run, const sim_access *access, size_t offset) {
  sim_chunk *chunk = sim_chunk_at(run, access->region, offset);
  unsigned cell_shift = sim_lowest_bit(offset | access->size); // the largest that divides both
  if (!chunk || cell_shift >= chunk->cell_shift) return chunk;
  bool is_compact = !cell_shift && access->space == SIM_GLOBAL && has_room_for_block_stamps(run);
  if (is_compact && !run->last_block_stamps)
    run->last_block_stamps = sim_run_take(run, run->module->sites.count * sizeof(uint32_t));
  rebuild_planes(run, chunk, cell_shift, is_compact && run->last_block_stamps);
  return chunk;
}
