// The first place in a sorted array that holds each key, or more.
extern "C" __global__ void search(const int *__restrict__ sorted, const int *__restrict__ wanted,
                                  int *__restrict__ found, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int low = 0, high = n, key = wanted[i];
  while (low < high) {
    int middle = (low + high) >> 1;
    if (sorted[middle] < key)
      low = middle + 1;
    else
      high = middle;
  }
  found[i] = low;
}
