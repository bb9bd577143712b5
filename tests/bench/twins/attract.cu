// The pull on each body from all the others. A body is x, y, z and its mass.
extern "C" __global__ void attract(const float4 *__restrict__ bodies, float3 *pull, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float4 own = bodies[i];
  float3 sum = {0, 0, 0};
  for (int j = 0; j < n; j++) {
    float4 other = bodies[j];
    float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
    float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
    float weight = other.w * inverse * inverse * inverse;
    sum = {sum.x + dx * weight, sum.y + dy * weight, sum.z + dz * weight};
  }
  pull[i] = sum;
}
