// The pull on each body from all the others, which pass through shared memory a tile at a time.
struct alignas(16) Body {
  float3 pos;
  float mass;
};

constexpr int TILE = 128;

extern "C" __global__ void attract_tiled(const Body *__restrict__ bodies, float3 *pull, int n) {
  __shared__ Body tile[TILE];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  float3 own = bodies[i].pos, sum = {0, 0, 0};
  for (int first = 0; first < n; first += TILE) {
    tile[t] = bodies[first + t];
    __syncthreads();
    for (int k = 0; k < TILE; k++) {
      Body other = tile[k];
      float dx = other.pos.x - own.x, dy = other.pos.y - own.y, dz = other.pos.z - own.z;
      float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
      float weight = other.mass * inverse * inverse * inverse;
      sum = {sum.x + dx * weight, sum.y + dy * weight, sum.z + dz * weight};
    }
    __syncthreads();
  }
  pull[i] = sum;
}
