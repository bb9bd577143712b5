"""The kernels that need no barrier, in NVIDIA Warp on the CPU, where it uses one core."""
import peer

wp = peer.need("warp")
wp.config.enable_backward = False
Floats, Matrix = wp.array(dtype=float), wp.array2d(dtype=float)


@wp.kernel
def saxpy(a: float, x: Floats, y: Floats):
    i = wp.tid()
    y[i] = a * x[i] + y[i]


@wp.kernel
def stencil(source: Matrix, to: Matrix):
    y, x = wp.tid()
    if x >= 1 and y >= 1 and x < source.shape[1] - 1 and y < source.shape[0] - 1:
        around = source[y, x - 1] + source[y, x + 1] + source[y - 1, x] + source[y + 1, x]
        to[y, x] = 0.2 * (source[y, x] + around)


@wp.kernel
def matmul_naive(a: Matrix, b: Matrix, c: Matrix):
    row, col = wp.tid()
    total = float(0.0)
    for k in range(a.shape[1]):
        total += a[row, k] * b[k, col]
    c[row, col] = total


@wp.kernel
def mandelbrot(image: wp.array2d(dtype=int), limit: int):
    y, x = wp.tid()
    c = wp.vec2(float(x) / float(image.shape[1]) * 3.0 - 2.0,
                float(y) / float(image.shape[0]) * 2.0 - 1.0)
    z = wp.vec2()
    n = int(0)
    while n < limit and wp.length_sq(z) <= 4.0:
        z = wp.vec2(z[0] * z[0] - z[1] * z[1], 2.0 * z[0] * z[1]) + c
        n += 1
    image[y, x] = n


@wp.kernel
def nbody(bodies: Floats, pull: Matrix):
    i = wp.tid()
    own = wp.vec3(bodies[4 * i], bodies[4 * i + 1], bodies[4 * i + 2])
    total = wp.vec3()
    for j in range(0, bodies.shape[0], 4):
        apart = wp.vec3(bodies[j], bodies[j + 1], bodies[j + 2]) - own
        inverse = 1.0 / wp.sqrt(wp.length_sq(apart) + 0.01)
        total += apart * (bodies[j + 3] * inverse * inverse * inverse)
    for axis in range(3):
        pull[i, axis] = total[axis]


kernels = {"saxpy": saxpy, "stencil": stencil, "matmul_naive": matmul_naive,
           "mandelbrot": mandelbrot, "nbody": nbody}


def prepare(job):
    return lambda: wp.launch(kernels[job.name], job.sizes[:2], job.args, device="cpu")


peer.main(kernels, prepare, lambda array: wp.array(array, device="cpu"),
          lambda array: array.numpy())
