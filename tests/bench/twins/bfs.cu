// Marks the unvisited neighbours of the vertices at one level.
extern "C" __global__ void bfs(const int *__restrict__ starts, const int *__restrict__ targets,
                               const int *__restrict__ level, unsigned char *__restrict__ reached,
                               int depth, int n) {
  int v = blockIdx.x * blockDim.x + threadIdx.x;
  if (v >= n || level[v] != depth) return;
  for (int e = starts[v], last = starts[v + 1]; e < last; e++) {
    int u = targets[e];
    if (level[u] < 0) reached[u] = 1;
  }
}
