// The kernels of dynamic.lua as one would write them for a CPU.
#include "../cpu/rival.h"

enum { LONGEST = 32, ROOM = 1024 };

static int min(int a, int b) { return a < b ? a : b; }
static int max(int a, int b) { return a > b ? a : b; }

static void edit_distance(const unsigned char *restrict words, const int *restrict lengths,
                          const unsigned char *restrict query, int *restrict distances, int n,
                          int letters) {
#pragma omp parallel for
  for (int w = 0; w < n; w++) {
    const unsigned char *word = words + w * LONGEST;
    int rows[2][LONGEST + 1], *above = rows[0], *row = rows[1], length = lengths[w];
    for (int j = 0; j <= length; j++) above[j] = j;
    for (int i = 1; i <= letters; i++) {
      row[0] = i;
      for (int j = 1; j <= length; j++) {
        int cost = query[i - 1] != word[j - 1];
        row[j] = min(min(above[j] + 1, row[j - 1] + 1), above[j - 1] + cost);
      }
      int *done = row;
      row = above;
      above = done;
    }
    distances[w] = above[length];
  }
}

static void knapsack(const int *restrict weights, const int *restrict values, int *restrict best,
                     int capacity, int n, int items) {
#pragma omp parallel for
  for (int sack = 0; sack < n; sack++) {
    int rows[2][ROOM] = {0}, *before = rows[0], *after = rows[1];
    for (int item = 0; item < items; item++) {
      int weight = weights[sack * items + item], value = values[sack * items + item];
      for (int c = 0; c < min(weight, capacity + 1); c++) after[c] = before[c];
      for (int c = weight; c <= capacity; c++)
        after[c] = max(before[c], before[c - weight] + value);
      int *done = after;
      after = before;
      before = done;
    }
    best[sack] = before[capacity];
  }
}

void rival_run(const rival_job *job) {
  const rival_arg *a = job->args;
  if (rival_is(job, "edit_distance"))
    edit_distance(a[0].data, a[1].data, a[2].data, a[3].data, a[4].integer, a[5].integer);
  else if (rival_is(job, "knapsack"))
    knapsack(a[0].data, a[1].data, a[2].data, a[3].integer, a[4].integer, a[5].integer);
  else
    rival_fail("no such kernel");
}
