// Bilinear resizing, between the centres of pixels.
extern "C" __global__ void resize(const float *__restrict__ from, float *__restrict__ to,
                                  int height, int width, int to_height, int to_width) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= to_width || y >= to_height) return;
  float u = fmaxf((x + 0.5f) * ((float)width / to_width) - 0.5f, 0.0f);
  float v = fmaxf((y + 0.5f) * ((float)height / to_height) - 0.5f, 0.0f);
  int x0 = (int)floorf(u), y0 = (int)floorf(v);
  int x1 = min(x0 + 1, width - 1), y1 = min(y0 + 1, height - 1);
  float s = u - x0, t = v - y0;
  float top = (1.0f - s) * from[y0 * width + x0] + s * from[y0 * width + x1];
  float bottom = (1.0f - s) * from[y1 * width + x0] + s * from[y1 * width + x1];
  to[y * to_width + x] = (1.0f - t) * top + t * bottom;
}
