// The mean of each vector and its four neighbours, in a grid that has a border.
__device__ float3 operator+(float3 a, float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }

extern "C" __global__ void smooth(const float3 *__restrict__ from, float3 *to, int height,
                                  int width, int pitch) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  int at = (y + 1) * pitch + x + 1;
  float3 sum = from[at] + (from[at - 1] + from[at + 1] + from[at - pitch] + from[at + pitch]);
  to[y * width + x] = {sum.x * 0.2f, sum.y * 0.2f, sum.z * 0.2f};
}
