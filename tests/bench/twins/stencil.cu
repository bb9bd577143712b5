// The mean of each inner point and its four neighbours.
extern "C" __global__ void stencil(const float *__restrict__ from, float *__restrict__ to,
                                   int height, int width) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= 1 && y >= 1 && x < width - 1 && y < height - 1) {
    int at = y * width + x;
    float around = from[at - 1] + from[at + 1] + from[at - width] + from[at + width];
    to[at] = 0.2f * (from[at] + around);
  }
}
