// The mean of the vectors of the words in each bag.
extern "C" __global__ void embedding_bag(const float *__restrict__ vectors,
                                         const int *__restrict__ starts,
                                         const int *__restrict__ words, float *__restrict__ out,
                                         int bags, int features) {
  int feature = blockIdx.x * blockDim.x + threadIdx.x, bag = blockIdx.y * blockDim.y + threadIdx.y;
  if (feature >= features || bag >= bags) return;
  int first = starts[bag], last = starts[bag + 1];
  float sum = 0.0f;
  for (int j = first; j < last; j++) sum += vectors[words[j] * features + feature];
  out[bag * features + feature] = sum / max(last - first, 1);
}
