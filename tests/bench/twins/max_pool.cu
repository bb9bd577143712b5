// The largest in each 3 by 3 window. They are 2 apart, with a padding of 1.
extern "C" __global__ void max_pool(const float *__restrict__ input, float *__restrict__ output,
                                    int height, int width, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  int out_height = (height + 1) / 2, out_width = (width + 1) / 2;
  int ox = i % out_width, oy = i / out_width % out_height, plane = i / (out_width * out_height);
  float most = __int_as_float(0xff800000); // minus infinity
  for (int ky = -1; ky <= 1; ky++) {
    for (int kx = -1; kx <= 1; kx++) {
      int y = 2 * oy + ky, x = 2 * ox + kx;
      if (y >= 0 && y < height && x >= 0 && x < width)
        most = fmaxf(most, input[(plane * height + y) * width + x]);
    }
  }
  output[i] = most;
}
