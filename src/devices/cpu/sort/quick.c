// The quicksort over the steps of steps.h. Each range knows bounds on its ordinals, and every split
// narrows them, so equal words end it. A range that has been split too often for its length is cut
// at the middle of its bounds from then on, which can happen only once for each bit of a word.
#include "devices/cpu/sort/quick.h"

enum {
  MOST_WAITING = 64, // of a thread's own ranges: the range in hand halves with each
  MOST_SHARED = 256,
};

typedef struct {
  char *words;
  size_t count;
  int64_t low, high; // no ordinal is outside these
  int samples_left;  // splits that may still go by a sample
} range;

typedef struct {
  const sort_team *team;
  size_t count;
  sort_visit visit;
  void *data;
  atomic_size_t next;
} pieces;

// A thread takes several neighbours at once, so that its reads run on through memory.
static void visit_pieces(void *data, int worker) {
  enum { TAKEN = 8 * SORT_PIECE };
  (void)worker;
  pieces *job = data;
  for (size_t from; (from = atomic_fetch_add(&job->next, TAKEN)) < job->count;) {
    for (size_t first = from; first < from + TAKEN && first < job->count; first += SORT_PIECE) {
      if (sort_is_stopped(job->team)) return;
      size_t left = job->count - first;
      job->visit(job->data, first, left < SORT_PIECE ? left : SORT_PIECE);
    }
  }
}

void sort_each_piece(const sort_team *team, size_t count, sort_visit visit, void *data) {
  if (count <= SORT_PIECE) {
    visit(data, 0, count);
    return;
  }
  pieces job = {team, count, visit, data, 0};
  if (team->pool)
    cpu_pool_run(team->pool, count / SORT_PIECE / 8, visit_pieces, &job);
  else
    visit_pieces(&job, 0);
}

sort_order sort_order_of(base_dtype type, rt_sort_direction direction) {
  const base_dtype_info *info = &base_dtypes[type];
  int64_t highest = sort_highest(info->size);
  sort_order order = {.size = info->size, .flip = direction == RT_DESCENDING ? -1 : 0};
  if (info->is_float) {
    order.magnitude = highest;
    order.bias = ((int64_t)1 << info->fraction_bits) - 1; // the NaNs of one sign
    order.infinity = highest - order.bias;
    if (direction == RT_NANS_THEN_ASCENDING) order.bias = -order.bias;
  } else if (!info->is_signed) {
    order.bias = ~highest;
  }
  return order;
}

static range whole_range(const sort_order *order, char *words, size_t count) {
  int64_t highest = sort_highest(order->size);
  return (range){words, count, ~highest, highest, 2 * (64 - __builtin_clzll(count))};
}

// Leaves the lower part in `whole`, and gives the higher. False if it has sorted the range instead.
static bool split(const sort_team *team, const sort_order *order, range *whole, range *higher) {
  const sort_steps *steps = team->steps;
  if (whole->count < 2 || whole->low >= whole->high || sort_is_stopped(team)) return false;
  if (whole->count <= sort_longest_short(steps, order->size)) {
    steps->sort_short(order, whole->words, whole->count);
    return false;
  }
  sort_sample sample = steps->sample(order, whole->words, whole->count);
  bool seems_constant = !sample.has_lower && !sample.has_higher;
  if (seems_constant && !(steps->trend(order, whole->words, whole->count, SORT_FALLS) & SORT_FALLS))
    return false;
  // If the median is the highest word, those that equal it have to make the higher part.
  bool is_highest = sample.median == whole->high || (sample.has_lower && !sample.has_higher);
  int64_t pivot = sample.median - is_highest;
  if (whole->samples_left-- <= 0)
    pivot = whole->low + (int64_t)(((uint64_t)whole->high - (uint64_t)whole->low) / 2);
  size_t lower = steps->partition(order, whole->words, whole->count, pivot);
  *higher = (range){whole->words + lower * order->size, whole->count - lower, pivot + 1,
                    whole->high, whole->samples_left};
  whole->count = lower;
  whole->high = pivot;
  return true;
}

// Ranges that any thread may take.
typedef struct {
  const sort_team *team;
  const sort_order *order;
  pthread_mutex_t lock;
  pthread_cond_t changed;
  int count, busy; // the second counts the threads that may yet add some
  range ranges[MOST_SHARED];
} shared_ranges;

static bool share(shared_ranges *shared, const range *part) {
  if (!shared || part->count < SORT_PIECE) return false;
  pthread_mutex_lock(&shared->lock);
  bool has_room = shared->count < MOST_SHARED;
  if (has_room) shared->ranges[shared->count++] = *part;
  pthread_mutex_unlock(&shared->lock);
  pthread_cond_signal(&shared->changed);
  return has_room;
}

// It goes on with the shorter part of each split, so that few wait.
static void sort_range(const sort_team *team, const sort_order *order, range current,
                       shared_ranges *shared) {
  range waiting[MOST_WAITING], other;
  for (int count = 0;;) {
    if (split(team, order, &current, &other)) {
      bool is_longer = current.count > other.count;
      waiting[count] = is_longer ? current : other;
      if (is_longer) current = other;
      if (!share(shared, &waiting[count])) count++;
    } else if (count > 0) {
      current = waiting[--count];
    } else {
      return;
    }
  }
}

static void sort_shared(void *data, int worker) {
  (void)worker;
  shared_ranges *shared = data;
  pthread_mutex_lock(&shared->lock);
  while (shared->count || shared->busy) {
    if (!shared->count) {
      pthread_cond_wait(&shared->changed, &shared->lock);
      continue;
    }
    range taken = shared->ranges[--shared->count];
    shared->busy++;
    pthread_mutex_unlock(&shared->lock);
    sort_range(shared->team, shared->order, taken, shared);
    pthread_mutex_lock(&shared->lock);
    shared->busy--;
  }
  pthread_mutex_unlock(&shared->lock);
  pthread_cond_broadcast(&shared->changed);
}

static void sort_together(const sort_team *team, const sort_order *order, range whole) {
  shared_ranges shared = {team, order,  PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 1,
                          0,    {whole}};
  cpu_pool_run(team->pool, whole.count / SORT_PIECE, sort_shared, &shared);
  pthread_cond_destroy(&shared.changed);
  pthread_mutex_destroy(&shared.lock);
}

typedef struct {
  const sort_steps *steps;
  const sort_order *order;
  char *words;
  size_t count;
  atomic_uint trend;
} survey;

// The pieces are of the gaps between words.
static void survey_piece(void *data, size_t first, size_t count) {
  survey *job = data;
  unsigned known = job->trend, unknown = (SORT_RISES | SORT_FALLS) & ~known;
  if (!unknown) return;
  unsigned seen =
      job->steps->trend(job->order, job->words + first * job->order->size, count + 1, unknown);
  if (seen & unknown) job->trend |= seen;
}

static void reverse_piece(void *data, size_t first, size_t count) {
  const survey *job = data;
  size_t size = (size_t)job->order->size;
  job->steps->mirror(job->order, job->words + first * size,
                     job->words + (job->count - first) * size, count);
}

unsigned sort_trend(const sort_team *team, const sort_order *order, const char *words,
                    size_t count) {
  if (count <= sort_longest_short(team->steps, order->size)) return SORT_RISES | SORT_FALLS;
  survey job = {team->steps, order, (char *)words, count, 0};
  sort_each_piece(team, count - 1, survey_piece, &job);
  return job.trend;
}

void sort_words(const sort_team *team, const sort_order *order, char *words, size_t count,
                unsigned trend) {
  if (!(trend & SORT_FALLS)) return;
  if (!(trend & SORT_RISES)) {
    sort_each_piece(team, count / 2, reverse_piece, &(survey){team->steps, order, words, count, 0});
  } else if (count <= sort_longest_short(team->steps, order->size)) {
    team->steps->sort_short(order, words, count);
  } else if (!team->pool || count < 2 * SORT_PIECE) {
    sort_range(team, order, whole_range(order, words, count), NULL);
  } else if (!sort_by_counting(team, order, words, count)) {
    sort_together(team, order, whole_range(order, words, count));
  }
}

void sort_select(const sort_team *team, const sort_order *order, char *words, size_t count,
                 size_t place) {
  range current = whole_range(order, words, count), higher;
  while (split(team, order, &current, &higher))
    if (words + place * order->size >= higher.words) current = higher;
}
