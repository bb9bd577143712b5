// c = a b, a tile of each at a time in shared memory.
constexpr int TILE = 16;

extern "C" __global__ void matmul_tiled(const float *__restrict__ a, const float *__restrict__ b,
                                        float *__restrict__ c, int rows, int cols, int inner) {
  __shared__ float tile_a[TILE][TILE], tile_b[TILE][TILE];
  int tx = threadIdx.x, ty = threadIdx.y;
  int col = blockIdx.x * TILE + tx, row = blockIdx.y * TILE + ty;
  float sum = 0.0f;
  for (int first = 0; first < inner; first += TILE) {
    tile_a[ty][tx] = row < rows && first + tx < inner ? a[row * inner + first + tx] : 0.0f;
    tile_b[ty][tx] = col < cols && first + ty < inner ? b[(first + ty) * cols + col] : 0.0f;
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += tile_a[ty][k] * tile_b[k][tx];
    __syncthreads();
  }
  if (row < rows && col < cols) c[row * cols + col] = sum;
}
