// Counts the neighbours that a vertex shares with each of its own, by merging sorted lists.
extern "C" __global__ void triangles(const int *__restrict__ starts,
                                     const int *__restrict__ targets, int *__restrict__ counts,
                                     int n) {
  int v = blockIdx.x * blockDim.x + threadIdx.x;
  if (v >= n) return;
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
