// Cloud in cell: each particle shares its mass among the 8 nearest points of a periodic grid.
__device__ int wrap(int at, int n) {
  int rest = at % n;
  return rest < 0 ? rest + n : rest;
}

extern "C" __global__ void deposit(const float *__restrict__ pos, const float *__restrict__ mass,
                                   float *__restrict__ grid, float spacing, int count, int n) {
  int p = blockIdx.x * blockDim.x + threadIdx.x;
  if (p >= count) return;
  float x = pos[3 * p] / spacing, y = pos[3 * p + 1] / spacing, z = pos[3 * p + 2] / spacing;
  int i = (int)floorf(x), j = (int)floorf(y), k = (int)floorf(z);
  float fx = x - i, fy = y - j, fz = z - k, m = mass[p];
  for (int dk = 0; dk < 2; dk++) {
    for (int dj = 0; dj < 2; dj++) {
      for (int di = 0; di < 2; di++) {
        float share = (di ? fx : 1.0f - fx) * (dj ? fy : 1.0f - fy) * (dk ? fz : 1.0f - fz);
        atomicAdd(&grid[(wrap(k + dk, n) * n + wrap(j + dj, n)) * n + wrap(i + di, n)], m * share);
      }
    }
  }
}
