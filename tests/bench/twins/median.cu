// The median of 3 by 3 bytes. The border is copied.
__device__ int middle(int a, int b, int c) { return max(min(a, b), min(max(a, b), c)); }

extern "C" __global__ void median(const unsigned char *__restrict__ from,
                                  unsigned char *__restrict__ to, int height, int width) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  int at = y * width + x;
  if (x == 0 || y == 0 || x == width - 1 || y == height - 1) {
    to[at] = from[at];
    return;
  }
  int low[3], mid[3], high[3];
  for (int k = 0; k < 3; k++) {
    const unsigned char *row = from + at + (k - 1) * width;
    int a = row[-1], b = row[0], c = row[1];
    low[k] = min(min(a, b), c);
    mid[k] = middle(a, b, c);
    high[k] = max(max(a, b), c);
  }
  to[at] = middle(max(max(low[0], low[1]), low[2]), middle(mid[0], mid[1], mid[2]),
                  min(min(high[0], high[1]), high[2]));
}
