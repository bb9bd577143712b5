// Each vertex pulls rank along the edges that lead to it.
extern "C" __global__ void pagerank(const int *__restrict__ starts, const int *__restrict__ sources,
                                    const int *__restrict__ degree, const float *__restrict__ rank,
                                    float *__restrict__ next_rank, float damping, int n) {
  int v = blockIdx.x * blockDim.x + threadIdx.x;
  if (v >= n) return;
  float sum = 0.0f;
  for (int e = starts[v]; e < starts[v + 1]; e++) {
    int u = sources[e];
    sum += rank[u] / degree[u];
  }
  next_rank[v] = (1.0f - damping) / n + damping * sum;
}
