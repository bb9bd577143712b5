// The pull on each body from all the others. A body is x, y, z and its mass.
extern "C" __global__ void nbody(const float *__restrict__ bodies, float *__restrict__ pull,
                                 int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const float4 *all = reinterpret_cast<const float4 *>(bodies);
  float4 own = all[i];
  float ax = 0.0f, ay = 0.0f, az = 0.0f;
  for (int j = 0; j < n; j++) {
    float4 other = all[j];
    float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
    float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
    float weight = other.w * inverse * inverse * inverse;
    ax += dx * weight;
    ay += dy * weight;
    az += dz * weight;
  }
  pull[3 * i] = ax;
  pull[3 * i + 1] = ay;
  pull[3 * i + 2] = az;
}
