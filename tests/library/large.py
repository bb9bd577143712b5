"""Checks one of large_spec.lua's results against NumPy: large.py FOLDER FUNCTION TYPE.

Each buffer is a raw file in FOLDER. Sums are of small whole numbers, so any order is exact.
"""
import sys

import numpy as np

folder, function, name = sys.argv[1:]
N = 2**24 + 3


def dtype_of(type_name):
    return np.dtype(type_name[0] + str(int(type_name[1:]) // 8))


def load(file, type_name=name):
    path = f"{folder}/{file}.bin"
    if type_name == "bf16":
        return (np.fromfile(path, np.uint16).astype(np.uint32) << 16).view(np.float32)
    return np.fromfile(path, dtype_of(type_name))


def stored(values):
    """The values as a buffer of our type would hold them."""
    if name != "bf16":
        return values.astype(dtype_of(name))
    bits = values.astype(np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)


def same(got, want):
    assert got.shape == want.shape, (got.shape, want.shape)
    wrong = got != want
    if got.dtype.kind == "f":
        wrong = (wrong | (np.signbit(got) != np.signbit(want))) & ~(np.isnan(got) & np.isnan(want))
    first = wrong.argmax()
    assert not wrong[first], f"element {first} is {got[first]}, not {want[first]}"


np.seterr(all="ignore")
x = load("x")
assert len(x) == N
wide = np.float64 if x.dtype.kind == "f" else np.int64

if function == "map":
    same(load("out"), -x)
elif function == "sum":
    same(load("out", "f64" if wide is np.float64 else "i64"), x.sum(dtype=wide, keepdims=True))
elif function == "reduce":
    same(load("out"), x[np.flatnonzero(x)[-1:]])
elif function == "scan":
    same(load("out"), stored(np.cumsum(x, dtype=wide)))
elif function == "sort":
    order, keys = load("order", "u32").astype(np.int64), load("out")
    same(keys, x[order])
    same(keys + 0, np.sort(x) + 0)
    ties = (keys[1:] == keys[:-1]) | (keys[:-1] != keys[:-1])
    assert np.all(np.diff(order)[ties] > 0), "equal keys changed places"
    assert np.bincount(order).max() == 1, "a value was repeated"
elif function == "histogram":
    same(load("out", "i64"), np.histogram(x.astype(np.float64), 1000, (-0.3, 99.9))[0])
elif function == "transpose":
    same(load("out"), x.reshape(1549, 10831).T.ravel())
elif function == "matmul":
    product = x.reshape(1549, 10831).astype(wide) @ x[: 10831 * 2].reshape(10831, 2).astype(wide)
    same(load("out"), stored(product.ravel()))
elif function == "softmax":
    weights = np.exp(x.astype(np.float64) - x.max())
    tolerance = {"f16": 1e-3, "bf16": 8e-3, "f32": 2e-6, "f64": 1e-9}[name]
    np.testing.assert_allclose(load("out"), weights / weights.sum(), tolerance,
                               2**-24 if name == "f16" else 0)
else:
    sys.exit(f"no check for {function}")
