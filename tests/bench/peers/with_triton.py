"""The kernels that are natural in Triton, which works on tiles of PyTorch's tensors."""
import peer

torch, triton, tl = peer.need("torch"), peer.need("triton"), peer.need("triton.language")


@triton.jit
def saxpy(a, x, y, n, SIZE: tl.constexpr):
    i = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    tl.store(y + i, a * tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


@triton.jit
def reduce(x, sums, n, SIZE: tl.constexpr):
    i = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    tl.store(sums + tl.program_id(0), tl.sum(tl.load(x + i, i < n, 0.0)))


@triton.jit
def stencil(source, to, height, width, SIZE: tl.constexpr):
    x = tl.program_id(0) * SIZE + tl.arange(0, SIZE)[None, :]
    y = tl.program_id(1) * SIZE + tl.arange(0, SIZE)[:, None]
    inner = (x >= 1) & (y >= 1) & (x < width - 1) & (y < height - 1)
    at = source + y * width + x
    around = (tl.load(at - 1, inner) + tl.load(at + 1, inner) + tl.load(at - width, inner)
              + tl.load(at + width, inner))
    tl.store(to + y * width + x, 0.2 * (tl.load(at, inner) + around), inner)


@triton.jit
def transpose(source, to, height, width, SIZE: tl.constexpr):
    x = tl.program_id(0) * SIZE + tl.arange(0, SIZE)[None, :]
    y = tl.program_id(1) * SIZE + tl.arange(0, SIZE)[:, None]
    inside = (x < width) & (y < height)
    tl.store(to + x * height + y, tl.load(source + y * width + x, inside), inside)


@triton.jit
def matmul_tiled(a, b, c, rows, cols, inner, SIZE: tl.constexpr):
    steps = tl.arange(0, SIZE)
    col = tl.program_id(0) * SIZE + steps[None, :]
    row = tl.program_id(1) * SIZE + steps[:, None]
    total = tl.zeros((SIZE, SIZE), tl.float32)
    for first in range(0, inner, SIZE):
        across, down = first + steps[None, :], first + steps[:, None]
        left = tl.load(a + row * inner + across, (row < rows) & (across < inner), 0.0)
        right = tl.load(b + down * cols + col, (down < inner) & (col < cols), 0.0)
        total += tl.dot(left, right, input_precision="ieee")
    tl.store(c + row * cols + col, total, (row < rows) & (col < cols))


# Each with the length of its tile's sides.
kernels = {"saxpy": (saxpy, 1024), "reduce": (reduce, 256), "stencil": (stencil, 32),
           "transpose": (transpose, 32), "matmul_tiled": (matmul_tiled, 32)}


def prepare(job):
    kernel, size = kernels[job.name]
    grid = tuple(triton.cdiv(length, size) for length in reversed(job.sizes[:2]))
    args = [value if torch.is_tensor(value) else value.item() for value in job.args]
    return lambda: kernel[grid](*args, *job.sizes, SIZE=size)


peer.main(kernels, prepare, lambda array: torch.from_numpy(array).cuda(),
          lambda tensor: tensor.cpu().numpy(),
          peer.event_timer(lambda: torch.cuda.Event(enable_timing=True),
                           lambda start, stop: start.elapsed_time(stop)))
