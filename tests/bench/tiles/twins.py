"""The Triton twins of the tile kernels, in the forms that are fastest in Triton.

With `MAPS` the buffers are tensor descriptors, which an H100 copies by TMA. Without, they are
pointers. Like ours, each takes any size.
"""
import triton
import triton.language as tl


@triton.jit
def place(tile, m, n, TM: tl.constexpr, TN: tl.constexpr):
    """A tile's first row and column. Tiles go down bands of 8 rows, which share what L2 holds."""
    across = tl.cdiv(n, TN)
    top = tile // (8 * across) * 8
    height = tl.minimum(tl.cdiv(m, TM) - top, 8)
    within = tile % (8 * across)
    return (top + within % height) * TM, within // height * TN


@triton.jit
def mapped_tile(a, b, out, row, column, k, TM: tl.constexpr, TN: tl.constexpr, TK: tl.constexpr):
    total = tl.zeros((TM, TN), tl.float32)
    for step in range(tl.cdiv(k, TK)):
        total = tl.dot(a.load([row, step * TK]), b.load([step * TK, column]), total)
    out.store([row, column], total.to(out.dtype))


@triton.jit
def pointer_tile(a, b, out, row, column, m, n, k, TM: tl.constexpr, TN: tl.constexpr,
                 TK: tl.constexpr):
    """Rows and columns past an edge wrap round, so that the loop has a mask for k alone."""
    rows, columns = row + tl.arange(0, TM)[:, None], column + tl.arange(0, TN)[None, :]
    inner = tl.arange(0, TK)
    left, right = a + rows % m * k + inner[None, :], b + inner[:, None] * n + columns % n
    total = tl.zeros((TM, TN), tl.float32)
    for step in range(tl.cdiv(k, TK)):
        inside = inner < k - step * TK
        total = tl.dot(tl.load(left, inside[None, :], 0.0), tl.load(right, inside[:, None], 0.0),
                       total)
        left, right = left + TK, right + TK * n
    tl.store(out + rows * n + columns, total, (rows < m) & (columns < n))


@triton.jit
def product(a, b, out, m, n, k, TM: tl.constexpr, TN: tl.constexpr, TK: tl.constexpr,
            MAPS: tl.constexpr, PERSISTENT: tl.constexpr):
    if PERSISTENT:
        for tile in tl.range(tl.program_id(0), tl.cdiv(m, TM) * tl.cdiv(n, TN), tl.num_programs(0),
                             flatten=True):
            row, column = place(tile, m, n, TM, TN)
            mapped_tile(a, b, out, row, column, k, TM, TN, TK)
    else:
        row, column = place(tl.program_id(0), m, n, TM, TN)
        if MAPS:
            mapped_tile(a, b, out, row, column, k, TM, TN, TK)
        else:
            pointer_tile(a, b, out, row, column, m, n, k, TM, TN, TK)


@triton.jit
def load_rows(x, head, first, length, ROWS: tl.constexpr, WIDTH: tl.constexpr, MAPS: tl.constexpr,
              AT_EDGE: tl.constexpr):
    if MAPS:
        tile = x.load([head, first, 0]).reshape(ROWS, WIDTH)
    else:
        rows = tl.arange(0, ROWS)[:, None]
        places = x + (head * length + first) * WIDTH + (rows * WIDTH + tl.arange(0, WIDTH)[None, :])
        if AT_EDGE:
            tile = tl.load(places, rows < length - first, 0.0)
        else:
            tile = tl.load(places)
    return tile


@triton.jit
def attend(total, greatest, mass, queries, k, v, head, first, begin, end, length, TM: tl.constexpr,
           TN: tl.constexpr, WIDTH: tl.constexpr, MAPS: tl.constexpr, MASKED: tl.constexpr):
    """Takes in the keys from `begin` to `end`. Scores are scaled to powers of 2 as they are used,
    so that each costs one fused multiply-add."""
    scale: tl.constexpr = 1.4426950408889634 * WIDTH ** -0.5
    for start in tl.range(begin, end, TN):
        start = tl.multiple_of(start, TN)
        scores = tl.dot(queries, load_rows(k, head, start, length, TN, WIDTH, MAPS, MASKED).T)
        if MASKED:
            seen = start + tl.arange(0, TN)[None, :] <= first + tl.arange(0, TM)[:, None]
            scores = tl.where(seen, scores, -1e30)
        risen = tl.maximum(greatest, tl.max(scores, 1) * scale)
        weights = tl.math.exp2(scores * scale - risen[:, None])
        decay = tl.math.exp2(greatest - risen)
        greatest, mass = risen, mass * decay + tl.sum(weights, 1)
        values = load_rows(v, head, start, length, TN, WIDTH, MAPS, MASKED)
        total = tl.dot(weights.to(values.dtype), values, total * decay[:, None])
    return total, greatest, mass


@triton.jit
def attention(q, k, v, out, length, TM: tl.constexpr, TN: tl.constexpr, WIDTH: tl.constexpr,
              MAPS: tl.constexpr):
    """Causal. Only the keys on the diagonal are masked, and the longest rows start first."""
    first, head = (tl.num_programs(0) - 1 - tl.program_id(0)) * TM, tl.program_id(1)
    queries = load_rows(q, head, first, length, TM, WIDTH, MAPS, True)
    total = tl.zeros((TM, WIDTH), tl.float32)
    greatest, mass = tl.full((TM,), -1e30, tl.float32), tl.zeros((TM,), tl.float32)
    diagonal, end = first // TN * TN, tl.minimum(first + TM, length)
    total, greatest, mass = attend(total, greatest, mass, queries, k, v, head, first, 0, diagonal,
                                   length, TM, TN, WIDTH, MAPS, False)
    total, greatest, mass = attend(total, greatest, mass, queries, k, v, head, first, diagonal, end,
                                   length, TM, TN, WIDTH, MAPS, True)
    result = (total / mass[:, None]).to(queries.dtype)
    if MAPS:
        out.store([head, first, 0], result.reshape(1, TM, WIDTH))
    else:
        rows = first + tl.arange(0, TM)[:, None]
        tl.store(out + (head * length + rows) * WIDTH + tl.arange(0, WIDTH)[None, :], result,
                 rows < length)
