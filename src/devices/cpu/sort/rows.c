// Shares rows among threads, and sorts each stably by a quicksort that is not stable. Equal keys
// cannot be told apart, but for zeros and NaNs, which are put back in their old order afterwards.
#include "devices/cpu/sort/rows.h"

#include "devices/cpu/sort/indices.h"

typedef struct rows_job {
  const sort_team *team;
  const sort_matrix *matrix;
  sort_order order;
  void (*take_row)(const struct rows_job *job, const sort_team *team, size_t row, char *spare);
  uint64_t *places;
  size_t count; // of the keys that are sorted in each row
  uint64_t row_step;
  atomic_size_t next, threads;
} rows_job;

static char *row_of(const rows_job *job, char *rows, size_t row) {
  return rows + row * job->matrix->length * job->order.size;
}

static void take_rows(void *data, int worker) {
  (void)worker;
  rows_job *job = data;
  const sort_matrix *matrix = job->matrix;
  sort_team alone = {job->team->steps, NULL, job->team->stop};
  char *spare = matrix->spare ? row_of(job, matrix->spare, job->threads++) : NULL;
  size_t batch = SORT_PIECE / matrix->length + 1, first = 0;
  while (!sort_is_stopped(&alone) && (first = atomic_fetch_add(&job->next, batch)) < matrix->rows)
    for (size_t row = first; row < first + batch && row < matrix->rows; row++)
      job->take_row(job, &alone, row, spare);
}

// The threads share each of a few long rows, and otherwise take rows of their own.
static void run(rows_job *job) {
  const sort_matrix *matrix = job->matrix;
  cpu_pool *pool = job->team->pool;
  bool are_few = matrix->rows < 4 && matrix->rows % pool->size != 0;
  if (are_few && job->count >= 2 * SORT_PIECE) {
    for (size_t row = 0; row < matrix->rows && !sort_is_stopped(job->team); row++)
      job->take_row(job, job->team, row, matrix->spare);
    return;
  }
  size_t threads = matrix->rows * matrix->length / SORT_PIECE;
  if (threads > matrix->rows) threads = matrix->rows;
  if (matrix->spare && threads > matrix->spare_rows) threads = matrix->spare_rows;
  cpu_pool_run(pool, threads, take_rows, job);
}

typedef struct {
  const sort_steps *steps;
  const sort_order *order;
  const char *keys;
  atomic_bool found;
} tie_search;

static void look_for_ties(void *data, size_t first, size_t count) {
  tie_search *search = data;
  const char *keys = search->keys + first * search->order->size;
  if (!search->found && search->steps->has_ties(search->order, keys, count)) search->found = true;
}

static size_t count_below(const sort_order *order, const char *sorted, size_t count,
                          int64_t ordinal) {
  size_t low = 0, high = count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (sort_ordinal(order, sort_load(sorted, middle, order->size)) < ordinal)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

// The sorted row has a run of zeros, and one of NaNs at an end. Each gets its ties in their order.
static void restore_ties(const sort_order *order, char *sorted, size_t length, const char *ties,
                         size_t count) {
  int size = order->size;
  int64_t first_zero = order->flip ? 0 : ~order->magnitude;
  size_t zero = count_below(order, sorted, length, sort_ordinal(order, first_zero));
  size_t nan = order->flip
                   ? 0
                   : count_below(order, sorted, length, sort_ordinal(order, order->infinity) + 1);
  for (size_t i = 0; i < count; i++) {
    int64_t tie = sort_load(ties, i, size);
    size_t place = tie & order->magnitude ? nan++ : zero++;
    if (place < length) sort_store(sorted, place, tie, size); // even if a host writes meanwhile
  }
}

static void sort_row(const rows_job *job, const sort_team *team, size_t row, char *spare) {
  const sort_order *order = &job->order;
  size_t length = job->matrix->length;
  char *keys = row_of(job, job->matrix->keys, row);
  unsigned trend = sort_trend(team, order, keys, length);
  if (!(trend & SORT_FALLS)) return;
  tie_search search = {team->steps, order, keys, false};
  if (order->infinity) sort_each_piece(team, length, look_for_ties, &search);
  size_t ties = spare && search.found ? team->steps->copy_ties(order, keys, length, spare) : 0;
  sort_words(team, order, keys, length, trend);
  if (ties && !sort_is_stopped(team)) restore_ties(order, keys, length, spare, ties);
}

void sort_rows(const sort_team *team, const sort_matrix *matrix, rt_sort_direction direction) {
  rows_job job = {team, matrix, sort_order_of(matrix->type, direction), sort_row,
                  .count = matrix->length};
  run(&job);
}

static void order_row(const rows_job *job, const sort_team *team, size_t row, char *spare) {
  sort_keys keys = {&job->order, row_of(job, job->matrix->keys, row), job->matrix->length, spare};
  sort_indices(team, &keys, job->places + row * job->count, job->count, row * job->row_step);
}

void sort_order_rows(const sort_team *team, const sort_matrix *matrix, rt_sort_direction direction,
                     uint64_t *places, size_t count, uint64_t row_step) {
  rows_job job = {team,
                  matrix,
                  sort_order_of(matrix->type, direction),
                  order_row,
                  places,
                  count,
                  .row_step = row_step};
  run(&job);
}

static const sort_steps *best_steps(void) {
  const sort_steps *const *steps = sort_all_steps;
  while (!(*steps)->is_supported()) steps++;
  return *steps;
}

const char *sort_vectors(void) { return best_steps()->vector_bytes ? best_steps()->name : NULL; }

void sort_launch(cpu_pool *pool, const uint32_t *stop, const rt_launch *launch) {
  const rt_view *keys = launch->args[RT_SORT_KEYS].view, *spare = launch->args[RT_SORT_SPARE].view;
  rt_sort_direction direction = launch->args[RT_SORT_DIRECTION].integer;
  sort_team team = {best_steps(), pool, stop};
  sort_matrix matrix = {.type = keys->dtype,
                        .keys = rt_pointer(rt_view_address(keys)),
                        .rows = (size_t)keys->shape[0],
                        .length = (size_t)keys->shape[1],
                        .spare = spare->bytes ? rt_pointer(rt_view_address(spare)) : NULL,
                        .spare_rows = (size_t)spare->shape[0]};
  if (launch->arg_count <= RT_SORT_PLACES) {
    sort_rows(&team, &matrix, direction);
    return;
  }
  const rt_view *places = launch->args[RT_SORT_PLACES].view;
  sort_order_rows(&team, &matrix, direction, rt_pointer(rt_view_address(places)),
                  (size_t)places->shape[1],
                  launch->args[RT_SORT_AMONG_ALL].integer ? matrix.length : 0);
}
