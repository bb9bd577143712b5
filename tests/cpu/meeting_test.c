// Runs sync_grid's own code in every interleaving of a few clusters. None may hang, and after each
// meeting a cluster must have acquired what every other wrote before it.
//
// The atomics are replaced by steps of a model. To take its next step, a cluster runs again from
// its start, is given the results that it had before, and is cut short after one new operation.
#include "cuda/check.h"

#include <search.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { LOAD, STORE, SUBTRACT } operation;
static uint64_t step(operation what, const void *word, uint64_t operand);

#undef atomic_load
#undef atomic_store
#undef atomic_fetch_sub
#define atomic_load(word) step(LOAD, word, 0)
#define atomic_store(word, value) step(STORE, word, value)
#define atomic_fetch_sub(word, value) step(SUBTRACT, word, value)
// A weaker order would allow more than these interleavings, so it must not build.
#undef atomic_load_explicit
#undef atomic_store_explicit
#undef atomic_fetch_sub_explicit
// A later GCC makes this of one of those.
#undef atomic_init
#define atomic_init(word, value) (*(word) = (value))

#include "devices/cpu/meeting.h"

enum { CLUSTERS = 3, MOST_MEETINGS = 2, MOST_STEPS = 24, WORDS = 3 };

// A set of writes has a bit for each cluster in each stretch between meetings.
typedef struct {
  uint16_t released[WORDS], acquired[CLUSTERS];
  int8_t words[WORDS], results[CLUSTERS][MOST_STEPS], steps[CLUSTERS], is_done[CLUSTERS];
  int8_t padding; // so that states can be compared as bytes
} state;

typedef uint64_t (*arrival)(cpu_meeting *meeting, bool has_finished);

static cpu_meeting meeting; // only its addresses are used
static arrival arrive;
static int meetings_of[CLUSTERS], hangs, stale_reads, endings;

static state now;
static int cluster, place, fresh_place;
static jmp_buf cut;
enum { STEPPED = 1, BLOCKED };

static uint64_t step(operation what, const void *word, uint64_t operand) {
  if (place < fresh_place) return (uint64_t)now.results[cluster][place++];
  if (place > fresh_place) longjmp(cut, STEPPED);
  NEED(place < MOST_STEPS);
  ptrdiff_t w = (const atomic_ullong *)word - &meeting.unfinished;
  int8_t old = now.words[w];
  if (what != STORE) now.acquired[cluster] |= now.released[w];
  if (what != LOAD) now.released[w] = now.acquired[cluster];
  if (what != LOAD) now.words[w] = (int8_t)(what == STORE ? operand : (uint64_t)old - operand);
  now.results[cluster][place++] = (int8_t)(what == STORE ? 0 : old);
  now.steps[cluster]++;
  return (uint64_t)old;
}

static uint16_t write_of(int writer, int stretch) {
  return (uint16_t)(1 << (stretch * CLUSTERS + writer));
}

static void run_cluster(void) {
  for (int stretch = 0;; stretch++) {
    if (place >= fresh_place) now.acquired[cluster] |= write_of(cluster, stretch);
    bool has_finished = stretch == meetings_of[cluster];
    uint64_t number = arrive(&meeting, has_finished);
    if (has_finished) break;
    if (!cpu_meeting_has_ended(&meeting, number)) longjmp(cut, BLOCKED);
    for (int other = 0; other < CLUSTERS; other++) {
      int last = stretch < meetings_of[other] ? stretch : meetings_of[other];
      stale_reads += !(now.acquired[cluster] & write_of(other, last));
    }
  }
  now.is_done[cluster] = true;
}

// A look at a meeting that has not ended changes nothing, so it is not a step.
static bool advance(int which) {
  cluster = which, place = 0, fresh_place = (uint8_t)now.steps[which];
  switch (setjmp(cut)) {
  case 0: run_cluster(); return true;
  case STEPPED: return true;
  default: return false;
  }
}

static int compare_states(const void *a, const void *b) { return memcmp(a, b, sizeof(state)); }

static void explore(state from, void **seen) {
  if (hangs || stale_reads || tfind(&from, seen, compare_states)) return;
  state *kept = malloc(sizeof *kept);
  NEED(kept);
  *kept = from;
  NEED(tsearch(kept, seen, compare_states));
  int done = 0, moved = 0;
  for (int which = 0; which < CLUSTERS; which++) {
    now = from;
    done += from.is_done[which];
    if (from.is_done[which] || !advance(which)) continue;
    moved++;
    explore(now, seen);
  }
  endings += done == CLUSTERS;
  hangs += done < CLUSTERS && !moved;
}

// Each cluster goes to 0, 1 or 2 meetings before it finishes.
static void explore_all(arrival tested) {
  arrive = tested;
  hangs = stale_reads = endings = 0;
  int *count = meetings_of;
  for (count[0] = 0; count[0] <= MOST_MEETINGS; count[0]++)
    for (count[1] = 0; count[1] <= count[0]; count[1]++)
      for (count[2] = 0; count[2] <= count[1]; count[2]++) {
        void *seen = NULL;
        explore((state){.words = {CLUSTERS, CLUSTERS, 0}}, &seen);
        tdestroy(seen, free);
      }
}

// Two mistakes, to show that they would be found.
static uint64_t ends_before_counting(cpu_meeting *m, bool has_finished) {
  uint64_t number = atomic_load(&m->ended);
  if (has_finished) atomic_fetch_sub(&m->unfinished, 1);
  if (atomic_fetch_sub(&m->awaited, 1) != 1) return number;
  atomic_store(&m->ended, number + 1);
  atomic_store(&m->awaited, atomic_load(&m->unfinished));
  return number;
}

static uint64_t awaits_too_few(cpu_meeting *m, bool has_finished) {
  uint64_t number = atomic_load(&m->ended);
  if (has_finished) atomic_fetch_sub(&m->unfinished, 1);
  if (atomic_fetch_sub(&m->awaited, 1) != 1) return number;
  atomic_store(&m->awaited, 1);
  atomic_store(&m->ended, number + 1);
  return number;
}

int main(void) {
  explore_all(cpu_meeting_arrive);
  CHECK(endings > 0 && hangs == 0 && stale_reads == 0);
  explore_all(ends_before_counting);
  CHECK(hangs + stale_reads > 0);
  explore_all(awaits_too_few);
  CHECK(stale_reads > 0);
  return failures > 0;
}
