// Sorts a run of a few different words by counting each, and then writing the run anew. All threads
// share both passes, where a quicksort would leave its first and longest partition to one of them.
// A sample proposes the words, and the counts prove that there are no others.
#include "devices/cpu/sort/quick.h"

enum { MOST_KINDS = 16, SAMPLES = 256, NEAR_WORDS = 2048 }; // the last stay in the nearest cache

typedef struct {
  const sort_steps *steps;
  const sort_order *order;
  char *words;
  int kind_count;
  int64_t kinds[MOST_KINDS]; // in order
  atomic_size_t counts[MOST_KINDS];
  atomic_bool has_others;
} tally;

static bool add_kind(tally *job, int64_t word) {
  for (int k = 0; k < job->kind_count; k++)
    if (job->kinds[k] == word) return true;
  if (job->kind_count == MOST_KINDS) return false;
  int k = job->kind_count++;
  for (; k && sort_ordinal(job->order, job->kinds[k - 1]) > sort_ordinal(job->order, word); k--)
    job->kinds[k] = job->kinds[k - 1];
  job->kinds[k] = word;
  return true;
}

static void count_piece(void *data, size_t first, size_t count) {
  tally *job = data;
  if (job->has_others) return;
  size_t counts[MOST_KINDS] = {0}, total = 0;
  for (size_t done = 0; done < count; done += NEAR_WORDS) {
    const char *words = job->words + (first + done) * job->order->size;
    size_t length = count - done < NEAR_WORDS ? count - done : NEAR_WORDS;
    for (int k = 0; k < job->kind_count; k++)
      counts[k] += job->steps->count_equal(job->order, words, length, job->kinds[k]);
  }
  for (int k = 0; k < job->kind_count; k++) {
    job->counts[k] += counts[k];
    total += counts[k];
  }
  if (total != count) job->has_others = true;
}

static void write_piece(void *data, size_t first, size_t count) {
  const tally *job = data;
  size_t end = first + count, kind_end = 0;
  for (int k = 0; k < job->kind_count; k++) {
    kind_end += job->counts[k];
    size_t until = kind_end < end ? kind_end : end;
    if (until <= first) continue;
    int size = job->order->size;
    rt_fill_host(&(rt_fill){(uintptr_t)(job->words + first * size), until - first,
                            (uint64_t)job->kinds[k], size});
    first = until;
  }
}

bool sort_by_counting(const sort_team *team, const sort_order *order, char *words, size_t count) {
  tally job = {.steps = team->steps, .order = order, .words = words};
  for (uint64_t n = 0; n < SAMPLES; n++)
    if (!add_kind(&job, sort_load(words, n * 0x9e3779b97f4a7c15U % count, order->size)))
      return false;
  sort_each_piece(team, count, count_piece, &job);
  if (job.has_others || sort_is_stopped(team)) return false;
  uint32_t never = 0; // a stop now would lose words
  sort_each_piece(&(sort_team){team->steps, team->pool, &never}, count, write_piece, &job);
  return true;
}
