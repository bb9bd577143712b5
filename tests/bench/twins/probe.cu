// Looks keys up in a table with linear probing. A missing one gives -1.
extern "C" __global__ void probe(const unsigned *__restrict__ keys, const int *__restrict__ values,
                                 const unsigned *__restrict__ wanted, int *__restrict__ found,
                                 int shift, int slots, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned key = wanted[i];
  int slot = key * 0x9e3779b1u >> shift;
  while (keys[slot] != key) {
    if (keys[slot] == 0) {
      found[i] = -1;
      return;
    }
    slot = (slot + 1) & (slots - 1);
  }
  found[i] = values[slot];
}
