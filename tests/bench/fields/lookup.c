// The kernels of lookup.lua as one would write them for a CPU.
#include "../cpu/rival.h"

static unsigned rotate(unsigned x, int by) { return x << by | x >> (32 - by); }

static void murmur(const unsigned *restrict keys, unsigned *restrict bucket, unsigned seed,
                   unsigned buckets, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    unsigned k = rotate(keys[i] * 0xcc9e2d51U, 15) * 0x1b873593U;
    unsigned h = (rotate(seed ^ k, 13) * 5 + 0xe6546b64U) ^ 4;
    h = (h ^ h >> 16) * 0x85ebca6bU;
    h = (h ^ h >> 13) * 0xc2b2ae35U;
    bucket[i] = (h ^ h >> 16) % buckets;
  }
}

static void probe(const unsigned *restrict keys, const int *restrict values,
                  const unsigned *restrict wanted, int *restrict found, int shift, int slots,
                  int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    unsigned key = wanted[i];
    int slot = (int)(key * 0x9e3779b1U >> shift);
    while (keys[slot] != key && keys[slot] != 0) slot = (slot + 1) & (slots - 1);
    found[i] = keys[slot] == key ? values[slot] : -1;
  }
}

static void crc(const unsigned char *restrict packets, const unsigned *restrict remainders,
                unsigned *restrict sums, int n, int length) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    unsigned sum = ~0U;
    for (int j = 0; j < length; j++)
      sum = remainders[(sum ^ packets[i * length + j]) & 0xff] ^ sum >> 8;
    sums[i] = ~sum;
  }
}

static void search(const int *restrict sorted, const int *restrict wanted, int *restrict found,
                   int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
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
}

void rival_run(const rival_job *job) {
  const rival_arg *a = job->args;
  if (rival_is(job, "murmur"))
    murmur(a[0].data, a[1].data, (unsigned)a[2].integer, (unsigned)a[3].integer, a[4].integer);
  else if (rival_is(job, "probe"))
    probe(a[0].data, a[1].data, a[2].data, a[3].data, a[4].integer, a[5].integer, a[6].integer);
  else if (rival_is(job, "crc"))
    crc(a[0].data, a[1].data, a[2].data, a[3].integer, a[4].integer);
  else if (rival_is(job, "search"))
    search(a[0].data, a[1].data, a[2].data, a[3].integer);
  else
    rival_fail("no such kernel");
}
