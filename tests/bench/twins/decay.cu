// Living cells lose energy and grow older. Their fields have six types.
struct Cell {
  double energy;
  float2 flow;
  float rate;
  short age;
  unsigned char kind;
  bool alive;
};

extern "C" __global__ void decay(Cell *cells, float dt, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Cell &cell = cells[i];
  if (!cell.alive) return;
  cell.energy -= cell.rate * dt;
  if (cell.kind == 1) cell.flow = make_float2(cell.flow.x * 0.5f, cell.flow.y * 0.5f);
  cell.age++;
}
