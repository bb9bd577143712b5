// Points in a plane move at their velocities.
extern "C" __global__ void drift2(float2 *pos, const float2 *__restrict__ vel, float dt, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float2 p = pos[i], v = vel[i];
  pos[i] = make_float2(p.x + v.x * dt, p.y + v.y * dt);
}
