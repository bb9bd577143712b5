// Turns each pair of numbers in each head by an angle that grows with the token's position.
extern "C" __global__ void rotary(const float *__restrict__ x, const int *__restrict__ positions,
                                  const float *__restrict__ frequencies, float *__restrict__ y,
                                  int tokens, int heads, int pairs) {
  int pair = blockIdx.x * blockDim.x + threadIdx.x, token = blockIdx.y * blockDim.y + threadIdx.y;
  if (pair >= pairs || token >= tokens) return;
  float sine, cosine;
  sincosf(positions[token] * frequencies[pair], &sine, &cosine);
  for (int head = 0; head < heads; head++) {
    int at = 2 * ((token * heads + head) * pairs + pair);
    float a = x[at], b = x[at + 1];
    y[at] = a * cosine - b * sine;
    y[at + 1] = a * sine + b * cosine;
  }
}
