// RMS normalisation in halves, with a block for each token.
#include <cuda_fp16.h>

__device__ float warp_sum(float v) {
  for (int offset = 16; offset > 0; offset /= 2) v += __shfl_xor_sync(~0u, v, offset);
  return v;
}

extern "C" __global__ void rms_norm(const __half *__restrict__ x, const __half *__restrict__ gain,
                                    __half *__restrict__ y, float epsilon, int, int n) {
  __shared__ float partial[32];
  int t = threadIdx.x, lane = t % 32;
  const __half *in = x + blockIdx.x * n;
  __half *out = y + blockIdx.x * n;
  float squares = 0.0f;
  for (int j = t; j < n; j += blockDim.x) {
    float v = __half2float(in[j]);
    squares += v * v;
  }
  squares = warp_sum(squares);
  if (lane == 0) partial[t / 32] = squares;
  __syncthreads();
  float scale = rsqrtf(warp_sum(lane < blockDim.x / 32 ? partial[lane] : 0.0f) / n + epsilon);
  for (int j = t; j < n; j += blockDim.x)
    out[j] = __float2half(__half2float(in[j]) * scale * __half2float(gain[j]));
}
