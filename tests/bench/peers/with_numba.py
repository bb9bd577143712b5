"""The kernels as parallel loops in Numba on the CPU, which checks no bounds."""
import math

import peer

numba = peer.need("numba")
f32, prange = peer.numpy.float32, numba.prange


def saxpy(a, x, y):
    for i in prange(y.size):
        y[i] = a * x[i] + y[i]


def stencil(source, to):
    for y in prange(1, source.shape[0] - 1):
        above, row, below = source[y - 1], source[y], source[y + 1]
        for x in range(1, row.size - 1):
            to[y, x] = f32(0.2) * (row[x] + (row[x - 1] + row[x + 1] + above[x] + below[x]))


def matmul_naive(a, b, c):
    for row in prange(c.shape[0]):
        c[row] = 0
        for k in range(a.shape[1]):
            for col in range(c.shape[1]):
                c[row, col] += a[row, k] * b[k, col]


def mandelbrot(image, limit):
    height, width = image.shape
    for y in prange(height):
        ci = f32(y) / f32(height) * f32(2) - f32(1)
        for x in range(width):
            cr = f32(x) / f32(width) * f32(3) - f32(2)
            zr, zi, n = f32(0), f32(0), 0
            while n < limit and zr * zr + zi * zi <= f32(4):
                zr, zi, n = zr * zr - zi * zi + cr, f32(2) * zr * zi + ci, n + 1
            image[y, x] = n


def nbody(flat, pull):
    bodies = flat.reshape(-1, 4)
    for i in prange(pull.shape[0]):
        ax = ay = az = f32(0)
        for j in range(bodies.shape[0]):
            dx = bodies[j, 0] - bodies[i, 0]
            dy = bodies[j, 1] - bodies[i, 1]
            dz = bodies[j, 2] - bodies[i, 2]
            inverse = f32(1) / math.sqrt(dx * dx + dy * dy + dz * dz + f32(0.01))
            weight = bodies[j, 3] * inverse * inverse * inverse
            ax += dx * weight
            ay += dy * weight
            az += dz * weight
        pull[i, 0], pull[i, 1], pull[i, 2] = ax, ay, az


kernels = {fn.__name__: fn for fn in (saxpy, stencil, matmul_naive, mandelbrot, nbody)}


def prepare(job):
    kernel = numba.njit(kernels[job.name], parallel=True, fastmath={"contract"},
                        error_model="numpy")
    return lambda: kernel(*job.args)


peer.main(kernels, prepare)
