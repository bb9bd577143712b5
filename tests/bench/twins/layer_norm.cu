// Layer normalisation, with a warp for each token.
__device__ float warp_sum(float v) {
  for (int offset = 16; offset > 0; offset /= 2) v += __shfl_xor_sync(~0u, v, offset);
  return v;
}

extern "C" __global__ void layer_norm(const float *__restrict__ x, const float *__restrict__ gain,
                                      const float *__restrict__ bias, float *__restrict__ y,
                                      float epsilon, int rows, int n) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  const float *in = x + row * n;
  float *out = y + row * n, sum = 0.0f, squares = 0.0f;
  for (int j = lane; j < n; j += 32) sum += in[j];
  float mean = warp_sum(sum) / n;
  for (int j = lane; j < n; j += 32) squares += (in[j] - mean) * (in[j] - mean);
  float scale = rsqrtf(warp_sum(squares) / n + epsilon);
  for (int j = lane; j < n; j += 32) out[j] = (in[j] - mean) * scale * gain[j] + bias[j];
}
