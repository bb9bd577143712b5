// The kernels of graphs.lua as one would write them for a CPU.
#include "../cpu/rival.h"

static void bfs(const int *restrict starts, const int *restrict targets, const int *restrict level,
                unsigned char *restrict reached, int depth, int n) {
#pragma omp parallel for
  for (int v = 0; v < n; v++) {
    if (level[v] != depth) continue;
    for (int e = starts[v], last = starts[v + 1]; e < last; e++)
      if (level[targets[e]] < 0) reached[targets[e]] = 1;
  }
}

static void pagerank(const int *restrict starts, const int *restrict sources,
                     const int *restrict degree, const float *restrict rank,
                     float *restrict next_rank, float damping, int n) {
#pragma omp parallel for
  for (int v = 0; v < n; v++) {
    float sum = 0;
    for (int e = starts[v]; e < starts[v + 1]; e++)
      sum += rank[sources[e]] / (float)degree[sources[e]];
    next_rank[v] = (1 - damping) / (float)n + damping * sum;
  }
}

static void atomic_min(int *at, int value) {
  int seen = __atomic_load_n(at, __ATOMIC_RELAXED);
  while (value < seen)
    if (__atomic_compare_exchange_n(at, &seen, value, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) break;
}

static void components(const int *restrict from, const int *restrict to, const int *restrict label,
                       int *parent, int edges) {
#pragma omp parallel for
  for (int e = 0; e < edges; e++) {
    int a = label[from[e]], b = label[to[e]];
    if (a != b) atomic_min(&parent[a > b ? a : b], a < b ? a : b);
  }
}

static void triangles(const int *restrict starts, const int *restrict targets, int *restrict counts,
                      int n) {
#pragma omp parallel for schedule(dynamic, 64)
  for (int v = 0; v < n; v++) {
    int first = starts[v], last = starts[v + 1], count = 0;
    for (int e = first; e < last; e++) {
      int u = targets[e], i = first, j = starts[u], stop = starts[u + 1];
      while (i < last && j < stop) {
        int a = targets[i], b = targets[j];
        if (a == b) count++;
        if (a <= b) i++;
        if (b <= a) j++;
      }
    }
    counts[v] = count;
  }
}

void rival_run(const rival_job *job) {
  const rival_arg *a = job->args;
  if (rival_is(job, "bfs"))
    bfs(a[0].data, a[1].data, a[2].data, a[3].data, a[4].integer, a[5].integer);
  else if (rival_is(job, "pagerank"))
    pagerank(a[0].data, a[1].data, a[2].data, a[3].data, a[4].data, a[5].number, a[6].integer);
  else if (rival_is(job, "components"))
    components(a[0].data, a[1].data, a[2].data, a[3].data, a[4].integer);
  else if (rival_is(job, "triangles"))
    triangles(a[0].data, a[1].data, a[2].data, a[3].integer);
  else
    rival_fail("no such kernel");
}
