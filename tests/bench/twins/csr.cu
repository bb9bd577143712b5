// y = a x for a matrix in compressed rows, a thread for each row.
extern "C" __global__ void csr(const int *__restrict__ starts, const int *__restrict__ columns,
                               const float *__restrict__ values, const float *__restrict__ x,
                               float *__restrict__ y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float sum = 0.0f;
  for (int j = starts[i]; j < starts[i + 1]; j++) sum += values[j] * x[columns[j]];
  y[i] = sum;
}
