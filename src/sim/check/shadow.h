// The shadow of shared and global memory during one run: the stamps of accesses to each cell, and
// what global memory held to begin with.
#ifndef SIM_CHECK_SHADOW_H
#define SIM_CHECK_SHADOW_H

#include "sim/check/check.h"

enum { SIM_CHUNK = 256, SIM_STAMPS = 3, SIM_BLOCK_BITS = 10 };

// The low bits of a stamp.
enum { SIM_READ, SIM_ATOMIC_READ, SIM_ATOMIC_WRITE, SIM_WRITE, SIM_ACCESS_KINDS };

// The shadow of SIM_CHUNK bytes. Its cells are as large as the smallest access so far, and each
// plane of stamps is made when it is first needed.
typedef struct sim_chunk {
  void *planes[SIM_STAMPS];
  // The bytes before the launch, and their `defined`. Where all were alike, `fills` has the value.
  char *saved[2];
  uint8_t fills[2], shift;
  bool is_saved;
  // Single bytes of global memory have stamps of 32 bits: an entry in the run's `block_stamps`,
  // and a thread's place in that entry's block.
  bool is_short;
} sim_chunk;

static inline uint32_t sim_site_of(const sim_run *run, uint64_t stamp) {
  return (uint32_t)((stamp & sim_low_bits(run->thread_at)) / SIM_ACCESS_KINDS);
}

// 0 if there is none.
static inline uint64_t sim_stamp_at(const sim_run *run, const sim_chunk *c, int plane,
                                    size_t cell) {
  if (!c->planes[plane]) return 0;
  if (!c->is_short) return ((const uint64_t *)c->planes[plane])[cell];
  uint32_t stamp = ((const uint32_t *)c->planes[plane])[cell];
  if (!stamp) return 0;
  return run->block_stamps.items[(stamp >> SIM_BLOCK_BITS) - 1] |
         (stamp & sim_low_bits(SIM_BLOCK_BITS)) << run->thread_at;
}

void sim_stamp_slowly(sim_run *run, sim_chunk *c, int plane, size_t cell, uint64_t stamp);

static inline void sim_stamp(sim_run *run, sim_chunk *c, int plane, size_t cell, uint64_t stamp) {
  if (c->planes[plane] && !c->is_short)
    ((uint64_t *)c->planes[plane])[cell] = stamp;
  else if (c->planes[plane] || stamp)
    sim_stamp_slowly(run, c, plane, cell, stamp);
}

// The chunk for an offset, with cells that the access covers whole. NULL if the run has ended.
sim_chunk *sim_chunk_for(sim_run *run, const sim_access *access, size_t offset);

#endif
