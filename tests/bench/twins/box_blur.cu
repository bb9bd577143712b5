// The mean of a square, whose pixels outside the picture are those of its edge.
__device__ int clamp(int at, int length) { return min(max(at, 0), length - 1); }

extern "C" __global__ void box_blur(const float *__restrict__ from, float *__restrict__ to,
                                    int radius, int height, int width) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float sum = 0.0f;
  for (int dy = -radius; dy <= radius; dy++)
    for (int dx = -radius; dx <= radius; dx++)
      sum += from[clamp(y + dy, height) * width + clamp(x + dx, width)];
  to[y * width + x] = sum / ((2 * radius + 1) * (2 * radius + 1));
}
