// y = a x for a matrix in ELLPACK, whose columns count from 1.
extern "C" __global__ void ell(const int *__restrict__ columns, const double *__restrict__ values,
                               const double *__restrict__ x, double *__restrict__ y, int n,
                               int width) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n) return;
  double sum = 0.0;
  for (int k = 0; k < width; k++) {
    int column = columns[k * n + row];
    if (column > 0) sum += values[k * n + row] * x[column - 1];
  }
  y[row] = sum;
}
