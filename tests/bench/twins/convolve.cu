// A batch of pictures by 3 by 3 filters, without padding. The grid gives the size of the batch.
extern "C" __global__ void convolve(const float *__restrict__ input,
                                    const float *__restrict__ weights, float *__restrict__ output,
                                    int channels, int filters, int height, int width, int) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  int image = blockIdx.z / filters, filter = blockIdx.z % filters;
  int out_height = height - 2, out_width = width - 2;
  if (x >= out_width || y >= out_height) return;
  float sum = 0.0f;
  for (int c = 0; c < channels; c++) {
    for (int ky = 0; ky < 3; ky++) {
      for (int kx = 0; kx < 3; kx++) {
        float pixel = input[((image * channels + c) * height + y + ky) * width + x + kx];
        sum += pixel * weights[((filter * channels + c) * 3 + ky) * 3 + kx];
      }
    }
  }
  output[((image * filters + filter) * out_height + y) * out_width + x] = sum;
}
