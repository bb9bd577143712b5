"""What docs/tiles.md says that views, windows, tiles and pipelines do, in NumPy.

Every float is a small whole number, so each device must give exactly these values. A program that
would round in arithmetic, or whose result is unspecified, raises Unsuitable.
"""
import operator

import numpy as np

# The significant bits of each float, and the value at which it saturates.
FLOATS = {"f64": (53, None), "f32": (24, None), "f16": (11, None), "bf16": (8, None),
          "e4m3": (4, 448), "e5m2": (3, 57344)}
INTEGERS = {"i8": np.int8, "u8": np.uint8, "i16": np.int16, "u16": np.uint16, "i32": np.int32,
            "u32": np.uint32, "i64": np.int64, "u64": np.int64}
HELD_BY_I32 = {"bool", "i8", "u8", "i16", "u16", "i32"}
MOST_EXACT = 1 << 22
MOST_EXACT_IN_FP8_PRODUCT = 1 << 12
MOST_EXACT_IN_TF32 = 1 << 11
MOST_REGISTER_BYTES = 192 * 256 * 4
NOBODY, SEVERAL = -1, -2


class Unsuitable(Exception):
    pass


def require(condition):
    if not condition:
        raise Unsuitable


def kind_of(dtype):
    return "float" if dtype in FLOATS else "integer" if dtype in INTEGERS else "bool"


def size_of(dtype):
    return 1 if dtype in ("bool", "e4m3", "e5m2") else int(dtype.lstrip("bfiu")) // 8


def largest(values):
    return np.abs(values.astype(np.float64)).max(initial=0)


def cast(values, dtype):
    if dtype == "bool":
        return values != 0
    if dtype in FLOATS:
        bits, limit = FLOATS[dtype]
        require(largest(values) <= (60000 if dtype == "f16" else MOST_EXACT))
        fraction, exponent = np.frexp(values.astype(np.float64))
        rounded = np.ldexp(np.rint(np.ldexp(fraction, bits)), exponent - bits)
        return np.clip(rounded, -limit, limit) if limit else rounded
    if values.dtype.kind == "f":
        bounds = np.iinfo(INTEGERS[dtype])
        values = np.clip(values, 0 if dtype == "u64" else bounds.min, bounds.max)
    return values.astype(np.int64).astype(INTEGERS[dtype]).astype(np.int64)


class Memory:
    """A buffer's elements, and who has reached each: a race makes a program unsuitable."""

    block = None  # the one that is running

    def __init__(self, dtype, values, is_set=True):
        self.dtype, self.values = dtype, cast(values, dtype)
        self.writes = np.full(len(values), int(is_set))
        self.reader, self.writer, self.thread = np.full((3, len(values)), NOBODY)

    def read(self, places):
        if Memory.block is not None:
            require(self.writes[places].all())
            require(np.isin(self.writer[places], (NOBODY, Memory.block)).all())
            alone = np.isin(self.reader[places], (NOBODY, Memory.block))
            self.reader[places] = np.where(alone, Memory.block, SEVERAL)
        return self.values[places]

    def write(self, places, values):
        kinds = values.dtype.kind, kind_of(self.dtype)
        require(kinds in (("f", "float"), ("i", "float"), ("i", "integer"), ("b", "bool")))
        if Memory.block is not None:
            for blocks in self.reader, self.writer:
                require(np.isin(blocks[places], (NOBODY, Memory.block)).all())
            self.writer[places] = Memory.block
        self.values[places] = cast(values, self.dtype)
        self.writes[places] += 1


class View:
    """`places` has each element's number in the memory."""

    def __init__(self, memory, places, is_expanded=False):
        self.memory, self.places, self.is_expanded = memory, places, is_expanded
        self.dtype, self.shape = memory.dtype, places.shape

    def of(self, places):
        return View(self.memory, places, self.is_expanded)

    def __getitem__(self, index):
        require(0 <= index < self.shape[0])
        places = self.places[index]
        return self.of(places) if places.ndim else self.memory.read(places).item()

    def dim(self, axis):
        return self.shape[axis]

    def slice(self, *entries):
        places, axis = self.places, 0
        for entry in entries[0] if isinstance(entries[0], list) else [list(entries)]:
            if isinstance(entry, list):
                first, count, step = entry + [0, places.shape[axis], 1][len(entry):]
                places, axis = places.take(first + step * np.arange(count), axis), axis + 1
            else:
                places = places.take(entry, axis)
        return self.of(places)

    def reshape(self, *shape):
        return self.of(self.places.reshape(shape))

    def permute(self, *axes):
        return self.of(self.places.transpose(axes))

    def t(self):
        return self.of(self.places.swapaxes(-1, -2))

    def expand(self, *shape):
        return View(self.memory, np.broadcast_to(self.places, shape), True)

    def tile(self, rows, columns, i, j):
        return Window(self, (rows, columns), i, j)


def result_of(values, tiles):
    """The tile of what a map's or a fold's function returned."""
    dtypes = {tile.dtype for tile in tiles}
    if values.dtype.kind == "b":
        return Tile("bool", values)
    if values.dtype.kind == "f":
        return Tile("f64" if "f64" in dtypes else "f32", values)
    return Tile("i32" if dtypes <= HELD_BY_I32 else "i64", values)


def apply(function, *operands, with_places=False):
    tiles = [operand for operand in operands if isinstance(operand, Tile)]
    arrays = [operand.values if isinstance(operand, Tile) else operand for operand in operands]
    shape = np.broadcast_shapes(*(tile.shape for tile in tiles))
    if with_places:
        arrays = [*np.indices(shape), *arrays]
    return result_of(np.broadcast_to(function(*arrays), shape), tiles)


class Tile:
    def __init__(self, dtype, values, is_turned=False):
        require(values.size * max(size_of(dtype), 4) <= MOST_REGISTER_BYTES)
        self.dtype, self.values, self.shape = dtype, cast(values, dtype), values.shape
        self.is_turned = is_turned

    def load(self):
        return Tile(self.dtype, self.values)

    def astype(self, dtype):
        return Tile(dtype, self.values)

    def t(self):
        return Tile(self.dtype, self.values.T, not self.is_turned)

    def map(self, function, *others):
        return apply(function, self, *others)

    def map_at(self, function, *others):
        return apply(function, self, *others, with_places=True)

    def rows(self, function):
        values = self.values
        require(self.dtype not in FLOATS or np.abs(values).sum(1).max() <= MOST_EXACT)
        return result_of(function.reduce(values, 1, keepdims=True), [self])

    def mma(self, x, y, options=None):
        left, right, sums = x.values, y.values, self.values
        if self.dtype in FLOATS:
            in_fp8 = size_of(x.dtype) == size_of(y.dtype) == 1
            require(largest(np.abs(sums) + np.abs(left) @ np.abs(right)) <=
                    (MOST_EXACT_IN_FP8_PRODUCT if in_fp8 else MOST_EXACT))
            require(not options or max(largest(left), largest(right)) <= MOST_EXACT_IN_TF32)
        self.values = cast(sums + left @ right, self.dtype)
        return self

    def __neg__(self):
        return apply(operator.neg, self)

    def __invert__(self):
        return apply(operator.invert, self)


for name in "add", "sub", "mul", "truediv", "floordiv", "mod", "and", "or", "xor", "lshift", "pow":
    function = getattr(operator, f"__{name}__")
    setattr(Tile, f"__{name}__", lambda a, b, function=function: apply(function, a, b))
    setattr(Tile, f"__r{name}__", lambda a, b, function=function: apply(function, b, a))


class Window(Tile):
    def __init__(self, view, shape, i, j):
        self.view, self.memory, self.dtype, self.shape = view, view.memory, view.dtype, shape
        self.i, self.j, (rows, columns) = i, j, shape
        is_inside = 0 <= i * rows < view.shape[0] and 0 <= j * columns < view.shape[1]
        places = view.places[i * rows:, j * columns:] if is_inside else view.places[:0, :0]
        self.places = places[:rows, :columns]
        self.part = tuple(slice(length) for length in self.places.shape)

    @property
    def values(self):
        values = np.zeros(self.shape, self.memory.values.dtype)
        values[self.part] = self.memory.read(self.places)
        return values

    def t(self):
        return Window(self.view.t(), self.shape[::-1], self.j, self.i)

    def store(self, tile):
        require(tile.shape == self.shape and not self.view.is_expanded)
        self.memory.write(self.places, tile.values[self.part])
        self.memory.thread[self.places] = NOBODY

    def count_writes(self):
        return self.memory.writes[self.places].sum()


def pipeline(count, function, options=None):
    """A window may be fetched at any time before its turn, so nothing may write it in between."""
    def results(k):
        returned = function(k)
        return returned if isinstance(returned, tuple) else (returned,)

    def writes(k):
        return [each.count_writes() for each in results(k) if isinstance(each, Window)]

    at_first = [writes(k) for k in range(count)]
    for k in range(count):
        require(writes(k) == at_first[k])
        passed = [each.load() if isinstance(each, Window) else each for each in results(k)]
        yield passed if len(passed) > 1 else passed[0]
