// Each edge between two components hooks the one with the larger label under the other.
extern "C" __global__ void components(const int *__restrict__ from, const int *__restrict__ to,
                                      const int *__restrict__ label, int *__restrict__ parent,
                                      int edges) {
  int e = blockIdx.x * blockDim.x + threadIdx.x;
  if (e >= edges) return;
  int a = label[from[e]], b = label[to[e]];
  if (a != b) atomicMin(&parent[max(a, b)], min(a, b));
}
