// The kernels of tests/bench/kernels.lua in OpenCL C, with the same blocks and no bounds checks.
#define IN(type) __global const type *restrict
#define OUT(type) __global type *restrict
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)

__kernel void saxpy(float a, IN(float) x, OUT(float) y, int n) {
  int i = get_global_id(0);
  if (i < n) y[i] = a * x[i] + y[i];
}

__kernel void reduce(IN(float) x, OUT(float) sums, int n) {
  __local float partial[256];
  int t = get_local_id(0), i = get_global_id(0);
  partial[t] = i < n ? x[i] : 0.0f;
  SYNC();
  for (int span = 128; span > 0; span /= 2) {
    if (t < span) partial[t] += partial[t + span];
    SYNC();
  }
  if (t == 0) sums[get_group_id(0)] = partial[0];
}

__kernel void stencil(IN(float) from, OUT(float) to, int height, int width) {
  int x = get_global_id(0), y = get_global_id(1), i = y * width + x;
  if (x >= 1 && y >= 1 && x < width - 1 && y < height - 1)
    to[i] = 0.2f * (from[i] + (from[i - 1] + from[i + 1] + from[i - width] + from[i + width]));
}

__kernel void transpose(IN(float) from, OUT(float) to, int height, int width) {
  __local float tile[32][33];
  int tx = get_local_id(0), ty = get_local_id(1);
  int left = get_group_id(0) * 32, top = get_group_id(1) * 32;
  for (int j = ty; j < ty + 32; j += 8)
    if (left + tx < width && top + j < height) tile[j][tx] = from[(top + j) * width + left + tx];
  SYNC();
  for (int j = ty; j < ty + 32; j += 8)
    if (top + tx < height && left + j < width) to[(left + j) * height + top + tx] = tile[tx][j];
}

__kernel void matmul_tiled(IN(float) a, IN(float) b, OUT(float) c, int rows, int cols, int inner) {
  __local float tile_a[16][16], tile_b[16][16];
  int tx = get_local_id(0), ty = get_local_id(1), x = get_global_id(0), y = get_global_id(1);
  float sum = 0.0f;
  for (int first = 0; first < inner; first += 16) {
    tile_a[ty][tx] = y < rows && first + tx < inner ? a[y * inner + first + tx] : 0.0f;
    tile_b[ty][tx] = x < cols && first + ty < inner ? b[(first + ty) * cols + x] : 0.0f;
    SYNC();
    for (int k = 0; k < 16; k++) sum += tile_a[ty][k] * tile_b[k][tx];
    SYNC();
  }
  if (y < rows && x < cols) c[y * cols + x] = sum;
}

__kernel void matmul_naive(IN(float) a, IN(float) b, OUT(float) c, int rows, int cols, int inner) {
  int x = get_global_id(0), y = get_global_id(1);
  if (y >= rows || x >= cols) return;
  float sum = 0.0f;
  for (int k = 0; k < inner; k++) sum += a[y * inner + k] * b[k * cols + x];
  c[y * cols + x] = sum;
}

__kernel void histogram(IN(uchar) bytes, OUT(uint) counts, int n) {
  __local uint own[256];
  int t = get_local_id(0);
  own[t] = 0;
  SYNC();
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) atomic_inc(&own[bytes[i]]);
  SYNC();
  atomic_add(&counts[t], own[t]);
}

__kernel void mandelbrot(OUT(int) image, int limit, int height, int width) {
  int x = get_global_id(0), y = get_global_id(1), n = 0;
  if (x >= width || y >= height) return;
  float real = (float)x / width * 3 - 2, imaginary = (float)y / height * 2 - 1, p = 0, q = 0;
  for (; n < limit && p * p + q * q <= 4.0f; n++) {
    float next = p * p - q * q + real;
    q = 2 * p * q + imaginary;
    p = next;
  }
  image[y * width + x] = n;
}

__kernel void nbody(IN(float4) bodies, OUT(float) pull, int n) {
  int i = get_global_id(0);
  if (i >= n) return;
  float3 own = bodies[i].xyz, total = 0.0f;
  for (int j = 0; j < n; j++) {
    float3 d = bodies[j].xyz - own;
    float inverse = rsqrt(d.x * d.x + d.y * d.y + d.z * d.z + 0.01f);
    total += d * (bodies[j].w * inverse * inverse * inverse);
  }
  vstore3(total, i, pull);
}
