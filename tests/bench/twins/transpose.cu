// A transpose through a padded tile, so that reads and writes are both coalesced.
constexpr int SIDE = 32, ROWS = 8;

extern "C" __global__ void transpose(const float *__restrict__ from, float *__restrict__ to,
                                     int height, int width) {
  __shared__ float tile[SIDE][SIDE + 1];
  int tx = threadIdx.x, ty = threadIdx.y, left = blockIdx.x * SIDE, top = blockIdx.y * SIDE;
  for (int j = 0; j < SIDE; j += ROWS) {
    int x = left + tx, y = top + ty + j;
    if (x < width && y < height) tile[ty + j][tx] = from[y * width + x];
  }
  __syncthreads();
  for (int j = 0; j < SIDE; j += ROWS) {
    int x = top + tx, y = left + ty + j;
    if (x < height && y < width) to[y * height + x] = tile[tx][ty + j];
  }
}
