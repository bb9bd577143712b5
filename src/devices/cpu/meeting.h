// Where the clusters of a launch meet, for sync_grid. Nobody blocks here: a worker asks in each
// round whether its clusters' meeting has ended. A cluster that finishes counts as arriving, and is
// awaited at no later meeting.
//
//   3 clusters   unfinished 3, awaited 3
//   two arrive   unfinished 3, awaited 1
//   one finishes unfinished 2, awaited 0, so it sets awaited to 2 and ends the meeting
//
// What a cluster wrote before a meeting, every other sees after it, under any memory order. Each
// arrival is a read-modify-write of `awaited` that releases and acquires, so the last has acquired
// all of them. It then releases `ended`, which the others acquire. Between those two steps every
// cluster is waiting or finished, so nothing else touches the counts. All operations are
// sequentially consistent, so the interleavings that tests/cpu/meeting_test.c tries are all there
// are.
#ifndef DEVICES_CPU_MEETING_H
#define DEVICES_CPU_MEETING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
  atomic_ullong unfinished, awaited, ended;
} cpu_meeting;

static inline void cpu_meeting_init(cpu_meeting *meeting, uint64_t clusters) {
  atomic_init(&meeting->unfinished, clusters);
  atomic_init(&meeting->awaited, clusters);
  atomic_init(&meeting->ended, 0);
}

// Returns the meeting's number.
static inline uint64_t cpu_meeting_arrive(cpu_meeting *meeting, bool has_finished) {
  uint64_t number = atomic_load(&meeting->ended);
  if (has_finished) atomic_fetch_sub(&meeting->unfinished, 1);
  if (atomic_fetch_sub(&meeting->awaited, 1) == 1) {
    atomic_store(&meeting->awaited, atomic_load(&meeting->unfinished));
    atomic_store(&meeting->ended, number + 1);
  }
  return number;
}

static inline bool cpu_meeting_has_ended(cpu_meeting *meeting, uint64_t number) {
  return atomic_load(&meeting->ended) != number;
}

#endif
