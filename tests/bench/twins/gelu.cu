// GELU with a bias, in the approximation by tanh.
extern "C" __global__ void gelu(const float *__restrict__ x, const float *__restrict__ bias,
                                float *__restrict__ y, int rows, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= rows * n) return;
  float v = x[i] + bias[i % n];
  y[i] = 0.5f * v * (1.0f + tanhf(0.79788456f * (v + 0.044715f * v * v * v)));
}
