// The sum of each block's elements, by a tree in shared memory.
constexpr int THREADS = 256;

extern "C" __global__ void reduce(const float *__restrict__ x, float *__restrict__ sums, int n) {
  __shared__ float partial[THREADS];
  int t = threadIdx.x, i = blockIdx.x * THREADS + t;
  partial[t] = i < n ? x[i] : 0.0f;
  __syncthreads();
  for (int half = THREADS / 2; half > 0; half /= 2) {
    if (t < half) partial[t] += partial[t + half];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = partial[0];
}
