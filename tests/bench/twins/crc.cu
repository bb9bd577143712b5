// The CRC-32 of each packet, a byte at a time from a table.
extern "C" __global__ void crc(const unsigned char *__restrict__ packets,
                               const unsigned *__restrict__ remainders, unsigned *__restrict__ sums,
                               int n, int length) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const unsigned char *packet = packets + i * length;
  unsigned sum = ~0u;
  for (int j = 0; j < length; j++) sum = remainders[(sum ^ packet[j]) & 0xff] ^ sum >> 8;
  sums[i] = ~sum;
}
