"""The kernels in Numba-CUDA, which checks no bounds."""
import math

import peer

# numba-cuda 0.30 names this alias when it first compiles, and NumPy 2.5 has dropped it.
peer.numpy.row_stack = peer.numpy.vstack
cuda = peer.need("numba.cuda")
f32, u32 = peer.numpy.float32, peer.numpy.uint32
THREADS, SIDE, PADDED, ROWS, TILE, BINS = 256, 32, 33, 8, 16, 256


def saxpy(a, x, y):
    i = cuda.grid(1)
    if i < y.size:
        y[i] = a * x[i] + y[i]


def reduce(x, sums):
    partial = cuda.shared.array(THREADS, f32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    partial[t] = x[i] if i < x.size else f32(0)
    cuda.syncthreads()
    half = THREADS // 2
    while half > 0:
        if t < half:
            partial[t] += partial[t + half]
        cuda.syncthreads()
        half //= 2
    if t == 0:
        sums[cuda.blockIdx.x] = partial[0]


def stencil(source, to):
    x, y = cuda.grid(2)
    if 1 <= x < source.shape[1] - 1 and 1 <= y < source.shape[0] - 1:
        around = source[y, x - 1] + source[y, x + 1] + source[y - 1, x] + source[y + 1, x]
        to[y, x] = f32(0.2) * (source[y, x] + around)


def transpose(source, to):
    tile = cuda.shared.array((SIDE, PADDED), f32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    left, top = cuda.blockIdx.x * SIDE, cuda.blockIdx.y * SIDE
    for j in range(0, SIDE, ROWS):
        if left + tx < source.shape[1] and top + ty + j < source.shape[0]:
            tile[ty + j, tx] = source[top + ty + j, left + tx]
    cuda.syncthreads()
    for j in range(0, SIDE, ROWS):
        if top + tx < to.shape[1] and left + ty + j < to.shape[0]:
            to[left + ty + j, top + tx] = tile[tx, ty + j]


def matmul_tiled(a, b, c):
    tile_a = cuda.shared.array((TILE, TILE), f32)
    tile_b = cuda.shared.array((TILE, TILE), f32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    col, row = cuda.grid(2)
    (rows, cols), inner = c.shape, a.shape[1]
    total = f32(0)
    for first in range(0, inner, TILE):
        tile_a[ty, tx] = a[row, first + tx] if row < rows and first + tx < inner else f32(0)
        tile_b[ty, tx] = b[first + ty, col] if col < cols and first + ty < inner else f32(0)
        cuda.syncthreads()
        for k in range(TILE):
            total += tile_a[ty, k] * tile_b[k, tx]
        cuda.syncthreads()
    if row < rows and col < cols:
        c[row, col] = total


def matmul_naive(a, b, c):
    col, row = cuda.grid(2)
    if row < c.shape[0] and col < c.shape[1]:
        total = f32(0)
        for k in range(a.shape[1]):
            total += a[row, k] * b[k, col]
        c[row, col] = total


def histogram(data, counts):
    own = cuda.shared.array(BINS, u32)
    t = cuda.threadIdx.x
    own[t] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), data.size, cuda.gridsize(1)):
        cuda.atomic.add(own, data[i], 1)
    cuda.syncthreads()
    cuda.atomic.add(counts, t, own[t])


def mandelbrot(image, limit):
    x, y = cuda.grid(2)
    height, width = image.shape
    if x < width and y < height:
        cr, ci = f32(x) / f32(width) * f32(3) - f32(2), f32(y) / f32(height) * f32(2) - f32(1)
        zr, zi, n = f32(0), f32(0), 0
        while n < limit and zr * zr + zi * zi <= f32(4):
            zr, zi, n = zr * zr - zi * zi + cr, f32(2) * zr * zi + ci, n + 1
        image[y, x] = n


def nbody(bodies, pull):
    i = cuda.grid(1)
    if i < pull.shape[0]:
        x, y, z = bodies[4 * i], bodies[4 * i + 1], bodies[4 * i + 2]
        ax = ay = az = f32(0)
        for j in range(0, bodies.size, 4):
            dx, dy, dz = bodies[j] - x, bodies[j + 1] - y, bodies[j + 2] - z
            inverse = f32(1) / math.sqrt(dx * dx + dy * dy + dz * dz + f32(0.01))
            weight = bodies[j + 3] * inverse * inverse * inverse
            ax, ay, az = ax + dx * weight, ay + dy * weight, az + dz * weight
        pull[i, 0], pull[i, 1], pull[i, 2] = ax, ay, az


kernels = {fn.__name__: fn for fn in (saxpy, reduce, stencil, transpose, matmul_tiled,
                                      matmul_naive, histogram, mandelbrot, nbody)}


def prepare(job):
    kernel = cuda.jit(kernels[job.name])[job.grid, job.block]
    return lambda: kernel(*job.args)


peer.main(kernels, prepare, cuda.to_device, lambda array: array.copy_to_host(),
          peer.event_timer(cuda.event, lambda start, stop: start.elapsed_time(stop)))
