// The steps that each point takes to escape, up to a limit.
extern "C" __global__ void mandelbrot(int *__restrict__ image, int limit, int height, int width) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float cr = (float)x / width * 3 - 2, ci = (float)y / height * 2 - 1;
  float zr = 0.0f, zi = 0.0f;
  int n = 0;
  while (n < limit && zr * zr + zi * zi <= 4.0f) {
    float next = zr * zr - zi * zi + cr;
    zi = 2 * zr * zi + ci;
    zr = next;
    n++;
  }
  image[y * width + x] = n;
}
