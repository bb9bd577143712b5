// Grey from interleaved red, green and blue bytes.
extern "C" __global__ void grey(const unsigned char *__restrict__ rgb,
                                unsigned char *__restrict__ out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float r = rgb[3 * i], g = rgb[3 * i + 1], b = rgb[3 * i + 2];
  out[i] = (unsigned char)(0.299f * r + 0.587f * g + 0.114f * b + 0.5f);
}
