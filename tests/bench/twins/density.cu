// The smoothed density at each particle, from those in its own cell and the 26 around it.
extern "C" __global__ void density(const float *__restrict__ pos, const int *__restrict__ starts,
                                   float *__restrict__ out, float radius, int n, int count) {
  int p = blockIdx.x * blockDim.x + threadIdx.x;
  if (p >= count) return;
  float x = pos[3 * p], y = pos[3 * p + 1], z = pos[3 * p + 2], sum = 0.0f;
  int cx = (int)floorf(x / radius), cy = (int)floorf(y / radius), cz = (int)floorf(z / radius);
  for (int k = max(cz - 1, 0); k <= min(cz + 1, n - 1); k++) {
    for (int j = max(cy - 1, 0); j <= min(cy + 1, n - 1); j++) {
      for (int i = max(cx - 1, 0); i <= min(cx + 1, n - 1); i++) {
        int cell = (k * n + j) * n + i;
        for (int q = starts[cell]; q < starts[cell + 1]; q++) {
          float dx = pos[3 * q] - x, dy = pos[3 * q + 1] - y, dz = pos[3 * q + 2] - z;
          float gap = radius * radius - (dx * dx + dy * dy + dz * dz);
          if (gap > 0.0f) sum += gap * gap * gap;
        }
      }
    }
  }
  out[p] = sum;
}
