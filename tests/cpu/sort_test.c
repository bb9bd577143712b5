// The cpu device's sorts, with each set of steps that this processor has, against qsort.
#include "cuda/check.h"
#include "devices/cpu/sort/rows.h"

#include <math.h>

enum { SHARED = 4 * SORT_PIECE + 77 }; // a length that threads share

typedef enum { ANY, FEW, EDGES, RISING, FALLING, PIPE, NEARLY_ONE, CLUSTERS, PATTERNS } pattern;

static uint64_t next_random(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return state ^ state >> 32;
}

// As floats these are zeros, infinities, NaNs and their neighbours, of both signs.
static uint64_t edge(int size) {
  uint64_t top = (uint64_t)1 << (8 * size - 1);
  uint64_t infinity = size == 4 ? 0x7f800000 : (uint64_t)0x7ff << 52;
  uint64_t edges[] = {0, 0, 1, infinity - 1, infinity, infinity + 1, top - 2, top - 1};
  uint64_t sign = next_random() % 2 * top;
  return edges[next_random() % 8] | sign;
}

static uint64_t word_of(pattern kind, size_t i, size_t length, int size) {
  switch (kind) {
  case FEW: return next_random() % 5 - 2;
  case EDGES: return next_random() % 4 ? edge(size) : next_random();
  case RISING: return i / 2;
  case FALLING: return (length - i) / 2 + 1;
  case PIPE: return i < length / 2 ? i : length - i;
  case NEARLY_ONE: return i == length * 2 / 3 ? next_random() : 7;
  case CLUSTERS: return next_random() & 0xc000000000000fff; // the low bits must be sorted again
  default: return next_random();
  }
}

static char *new_keys(pattern kind, size_t rows, size_t length, int size) {
  char *keys = malloc(rows * length * size);
  NEED(keys);
  for (size_t i = 0; i < rows * length; i++)
    sort_store(keys, i, (int64_t)word_of(kind, i % length, length, size), size);
  return keys;
}

static struct {
  const char *keys;
  base_dtype type;
  rt_sort_direction direction;
} compared;

static int compare_keys(const char *a, const char *b) {
  const base_dtype_info *info = &base_dtypes[compared.type];
  if (info->is_float) {
    double x = base_load_float(compared.type, a), y = base_load_float(compared.type, b);
    int nan = compared.direction == RT_NANS_THEN_ASCENDING ? -1 : 1;
    return isnan(x) || isnan(y) ? nan * (!!isnan(x) - !!isnan(y)) : (x > y) - (x < y);
  }
  int64_t x = base_load_integer(compared.type, a), y = base_load_integer(compared.type, b);
  if (!info->is_signed) x ^= INT64_MIN, y ^= INT64_MIN;
  return (x > y) - (x < y);
}

static int compare_places(const void *one, const void *other) {
  uint64_t a = *(const uint64_t *)one, b = *(const uint64_t *)other;
  size_t size = base_dtypes[compared.type].size;
  int by_key = compare_keys(compared.keys + a * size, compared.keys + b * size);
  if (compared.direction == RT_DESCENDING) by_key = -by_key;
  return by_key ? by_key : (a > b) - (a < b);
}

static uint64_t *stable_order(const sort_matrix *matrix, rt_sort_direction direction) {
  uint64_t *places = malloc(matrix->rows * matrix->length * sizeof *places);
  NEED(places);
  for (size_t i = 0; i < matrix->rows * matrix->length; i++) places[i] = i;
  compared.keys = matrix->keys;
  compared.type = matrix->type;
  compared.direction = direction;
  for (size_t row = 0; row < matrix->rows; row++)
    qsort(places + row * matrix->length, matrix->length, sizeof *places, compare_places);
  return places;
}

static bool sorts(const sort_team *team, sort_matrix matrix, rt_sort_direction direction,
                  const uint64_t *order) {
  int size = base_dtypes[matrix.type].size;
  size_t count = matrix.rows * matrix.length, wrong = 0;
  const char *keys = matrix.keys;
  NEED(matrix.keys = malloc(count * size));
  memcpy(matrix.keys, keys, count * size);
  sort_rows(team, &matrix, direction);
  for (size_t i = 0; i < count; i++)
    wrong += sort_load(matrix.keys, i, size) != sort_load(keys, order[i], size);
  free(matrix.keys);
  return !wrong;
}

static bool orders(const sort_team *team, const sort_matrix *matrix, rt_sort_direction direction,
                   size_t count, const uint64_t *order) {
  uint64_t *places = malloc(matrix->rows * count * sizeof *places);
  NEED(places);
  sort_order_rows(team, matrix, direction, places, count, matrix->length);
  bool same = true;
  for (size_t row = 0; row < matrix->rows; row++)
    same &= !memcmp(places + row * count, order + row * matrix->length, count * sizeof *places);
  free(places);
  return same;
}

static cpu_pool pool;
static uint32_t stop;

static void check_case(base_dtype type, pattern kind, size_t rows, size_t length,
                       rt_sort_direction direction) {
  int size = base_dtypes[type].size;
  sort_matrix matrix = {type,   new_keys(kind, rows, length, size), rows,
                        length, new_keys(RISING, 2, length, size),  2};
  uint64_t *order = stable_order(&matrix, direction);
  for (const sort_steps *const *steps = sort_all_steps; *steps; steps++) {
    if (!(*steps)->is_supported()) continue;
    sort_team team = {*steps, &pool, &stop};
    bool right =
        direction == RT_NANS_THEN_ASCENDING || CHECK(sorts(&team, matrix, direction, order));
    size_t counts[] = {1, length, 1 + next_random() % length, 1 + next_random() % length / 20};
    for (int n = 0; n < 4; n++) right &= CHECK(orders(&team, &matrix, direction, counts[n], order));
    if (!right)
      printf("  %s, %s[%zu][%zu], pattern %d, direction %d\n", (*steps)->name,
             base_dtypes[type].name, rows, length, kind, direction);
  }
  free(order);
  free(matrix.keys);
  free(matrix.spare);
}

static size_t partitioned;

static sort_sample lowest_word(const sort_order *order, const char *words, size_t count) {
  int64_t lowest = INT64_MAX;
  for (size_t i = 0; i < count; i++) {
    int64_t ordinal = sort_ordinal(order, sort_load(words, i, order->size));
    if (ordinal < lowest) lowest = ordinal;
  }
  return (sort_sample){lowest, false, true};
}

static size_t counted(const sort_order *order, char *words, size_t count, int64_t pivot) {
  partitioned += count;
  return sort_portable.partition(order, words, count, pivot);
}

static size_t stopping(const sort_order *order, char *words, size_t count, int64_t pivot) {
  stop = 1;
  return counted(order, words, count, pivot);
}

static void survives_the_worst_pivots(void) {
  enum { LENGTH = 5000 };
  sort_steps steps = sort_portable;
  steps.sample = lowest_word;
  steps.partition = counted;
  sort_matrix matrix = {BASE_I64, new_keys(ANY, 1, LENGTH, 8), 1, .length = LENGTH};
  uint64_t *order = stable_order(&matrix, RT_ASCENDING);
  partitioned = 0;
  CHECK(sorts(&(sort_team){&steps, &pool, &stop}, matrix, RT_ASCENDING, order));
  CHECK(partitioned < 50 * LENGTH);
  free(order);
  free(matrix.keys);
}

static uint64_t checksum(const char *keys, size_t count) {
  uint64_t sum = 0;
  for (size_t i = 0; i < count; i++) sum += (uint64_t)sort_load(keys, i, 8);
  return sum;
}

static void stops_with_its_keys_whole(void) {
  sort_steps steps = sort_portable;
  steps.partition = stopping;
  sort_matrix matrix = {BASE_F64, new_keys(EDGES, 1, SHARED, 8), 1,
                        SHARED,   new_keys(ANY, 1, SHARED, 8),   1};
  uint64_t before = checksum(matrix.keys, SHARED);
  partitioned = 0;
  sort_rows(&(sort_team){&steps, &pool, &stop}, &matrix, RT_ASCENDING);
  CHECK(partitioned == SHARED && checksum(matrix.keys, SHARED) == before);
  stop = 0;
  free(matrix.keys);
  free(matrix.spare);
}

int main(void) {
  static const base_dtype types[] = {BASE_F32, BASE_U32, BASE_I32, BASE_F64, BASE_U64, BASE_I64};
  cpu_pool_init(&pool, 3);
  for (int t = 0; t < 6; t++) {
    for (size_t length = 1; length < 400; length++) check_case(types[t], EDGES, 1, length, t % 2);
    for (pattern kind = 0; kind < PATTERNS; kind++)
      for (size_t length = 3; length < 5000; length = 3 * length + kind)
        for (int direction = 0; direction <= RT_NANS_THEN_ASCENDING; direction++)
          check_case(types[t], kind, 1 + length % 2, length, direction);
  }
  for (pattern kind = 0; kind < PATTERNS; kind++)
    check_case(BASE_U64, kind, 1, SHARED, RT_ASCENDING);
  check_case(BASE_F32, FEW, 1, SHARED, RT_DESCENDING);
  check_case(BASE_U32, ANY, 2, SHARED, RT_ASCENDING);
  check_case(BASE_F32, EDGES, 1, SHARED, RT_DESCENDING);
  check_case(BASE_I32, FALLING, 1, 40 * SORT_PIECE + 1, RT_ASCENDING);
  check_case(BASE_F64, EDGES, 100, 700, RT_ASCENDING);
  check_case(BASE_U32, FEW, 100, 700, RT_ASCENDING);
  survives_the_worst_pivots();
  stops_with_its_keys_whole();
  cpu_pool_close(&pool);
  return failures > 0;
}
