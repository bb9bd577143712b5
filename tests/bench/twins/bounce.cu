// Particles fall, and bounce off a floor.
struct Particle {
  float3 pos, vel;
  int bounces;
};

extern "C" __global__ void bounce(Particle *ps, float gx, float gy, float gz, float dt, float floor,
                                  int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Particle &p = ps[i];
  float3 vel = {p.vel.x + gx * dt, p.vel.y + gy * dt, p.vel.z + gz * dt};
  p.vel = vel;
  p.pos = {p.pos.x + vel.x * dt, p.pos.y + vel.y * dt, p.pos.z + vel.z * dt};
  if (p.pos.y < floor) {
    p.pos.y = floor;
    p.vel.y *= -0.5f;
    p.bounces++;
  }
}
