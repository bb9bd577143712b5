// The bucket of each 32-bit key, by MurmurHash3.
__device__ unsigned rotate(unsigned x, int by) { return x << by | x >> (32 - by); }

extern "C" __global__ void murmur(const unsigned *__restrict__ keys, unsigned *__restrict__ bucket,
                                  unsigned seed, unsigned buckets, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned k = rotate(keys[i] * 0xcc9e2d51u, 15) * 0x1b873593u;
  unsigned h = (rotate(seed ^ k, 13) * 5 + 0xe6546b64u) ^ 4;
  h = (h ^ h >> 16) * 0x85ebca6bu;
  h = (h ^ h >> 13) * 0xc2b2ae35u;
  bucket[i] = (h ^ h >> 16) % buckets;
}
