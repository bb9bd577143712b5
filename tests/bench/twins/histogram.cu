// Counts bytes in a histogram for each block, then adds those up.
constexpr int BINS = 256;

extern "C" __global__ void histogram(const unsigned char *__restrict__ bytes,
                                     unsigned *__restrict__ counts, int n) {
  __shared__ unsigned own[BINS];
  int t = threadIdx.x;
  own[t] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + t; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&own[bytes[i]], 1);
  __syncthreads();
  atomicAdd(&counts[t], own[t]);
}
