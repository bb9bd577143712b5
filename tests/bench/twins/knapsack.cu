// The best value that fits, with a block for each knapsack.
constexpr int ROOM = 1024;

extern "C" __global__ void knapsack(const int *__restrict__ weights, const int *__restrict__ values,
                                    int *__restrict__ best, int capacity, int, int items) {
  __shared__ int first[ROOM], second[ROOM];
  int *before = first, *after = second, sack = blockIdx.x, t = threadIdx.x;
  for (int c = t; c <= capacity; c += blockDim.x) before[c] = 0;
  __syncthreads();
  for (int item = 0; item < items; item++) {
    int weight = weights[sack * items + item], value = values[sack * items + item];
    for (int c = t; c <= capacity; c += blockDim.x) {
      int most = before[c];
      if (c >= weight) most = max(most, before[c - weight] + value);
      after[c] = most;
    }
    __syncthreads();
    int *done = after;
    after = before;
    before = done;
  }
  if (t == 0) best[sack] = before[capacity];
}
