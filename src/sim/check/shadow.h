// The shadow of shared and global memory during one run: the stamps of accesses to each cell, and
// what global memory held to begin with.
#ifndef SIM_CHECK_SHADOW_H
#define SIM_CHECK_SHADOW_H

#include "sim/check/check.h"

enum { SIM_CHUNK_BYTES = 256, SIM_PLANES = 3, SIM_THREAD_IN_BLOCK_BITS = 10 };

// The low bits of a stamp.
enum { SIM_READ, SIM_ATOMIC_READ, SIM_ATOMIC_WRITE, SIM_WRITE, SIM_ACCESS_KINDS };

// The shadow of SIM_CHUNK bytes. Its cells are as large as the smallest access so far, and each
// plane of stamps is made when it is first needed.
typedef struct sim_chunk {
  void *planes[SIM_PLANES];
  // The bytes before the launch, and their `defined`. Where all were alike, `fills` has the value.
  char *saved[2];
  uint8_t fills[2], cell_shift;
  bool is_saved;
  // Single bytes of global memory have stamps of 32 bits: an entry in the run's `block_stamps`,
  // and a thread's place in that entry's block.
  bool is_compact;
} sim_chunk;

static inline uint32_t sim_site_of(const sim_run *run, uint64_t stamp) {
  return (uint32_t)((stamp & sim_low_bits(run->stamp_thread_shift)) / SIM_ACCESS_KINDS);
}

// 0 if there is none.
static inline uint64_t sim_stamp_at(const sim_run *run, const sim_chunk *chunk, int plane,
                                    size_t cell) {
  if (!chunk->planes[plane]) return 0;
  if (!chunk->is_compact) return ((const uint64_t *)chunk->planes[plane])[cell];
  uint32_t stamp = ((const uint32_t *)chunk->planes[plane])[cell];
  if (!stamp) return 0;
  return run->block_stamps.items[(stamp >> SIM_THREAD_IN_BLOCK_BITS) - 1] |
         (stamp & sim_low_bits(SIM_THREAD_IN_BLOCK_BITS)) << run->stamp_thread_shift;
}

void sim_set_stamp_slowly(sim_run *run, sim_chunk *chunk, int plane, size_t cell, uint64_t stamp);

static inline void sim_set_stamp(sim_run *run, sim_chunk *chunk, int plane, size_t cell,
                                 uint64_t stamp) {
  if (chunk->planes[plane] && !chunk->is_compact)
    ((uint64_t *)chunk->planes[plane])[cell] = stamp;
  else if (chunk->planes[plane] || stamp)
    sim_set_stamp_slowly(run, chunk, plane, cell, stamp);
}

// The chunk for an offset, with cells that the access covers whole. NULL if the run has ended.
sim_chunk *sim_chunk_for(sim_run *run, const sim_access *access, size_t offset);

#endif
