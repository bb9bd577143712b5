// A step of each point's deformation, and the volume that it gives.
struct Matrix {
  float at[3][3];
};

struct Point {
  Matrix strain, rate;
  float volume;
};

extern "C" __global__ void deform(Point *points, float dt, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Point &p = points[i];
  Matrix next;
  auto &s = p.strain.at, &r = p.rate.at, &m = next.at;
  for (int y = 0; y < 3; y++)
    for (int x = 0; x < 3; x++)
      m[y][x] = s[y][x] + (r[y][0] * s[0][x] + r[y][1] * s[1][x] + r[y][2] * s[2][x]) * dt;
  p.strain = next;
  p.volume = m[0][0] * (m[1][1] * m[2][2] - m[1][2] * m[2][1]) +
             m[0][1] * (m[1][2] * m[2][0] - m[1][0] * m[2][2]) +
             m[0][2] * (m[1][0] * m[2][1] - m[1][1] * m[2][0]);
}
