"""What each reduction must give, whatever order it combines the elements in."""
import math

import numpy as np

from elements import (FLOAT, FP8, HELD, PARTS, UNSIGNED, WIDE, Array, Refused, Unsuitable, cast,
                      kind, near, working)
import operators

ORDERED = ["min", "max", "argmin", "argmax"]
NAMES = ["sum", "prod", "mean", "any", "all"] + ORDERED
ROUNDING = 2.0**-52  # twice what one operation on doubles may lose, which covers the loss on losses


def wide(values):
    return values.astype(np.clongdouble if values.dtype.kind == "c" else WIDE)


def finite_sizes(rows):
    parts = np.stack([rows.real, rows.imag])
    return np.where(np.isfinite(parts), abs(parts), 0)


def add_floats(rows, type, is_mean):
    """Each of n additions loses at most a rounding of the sum of the magnitudes."""
    count, sizes = rows.shape[-1], finite_sizes(rows)
    magnitude = sizes.sum(axis=(0, -1))
    is_exact = (sizes * 1024 == np.floor(sizes * 1024)).all(axis=(0, -1)) & (magnitude < 2.0**40)
    truth, error = rows.sum(axis=-1) + 0, np.where(is_exact, 0, count * ROUNDING * magnitude)
    if is_mean:
        for part in (truth.real, truth.imag) if type in PARTS else (truth,):
            part /= count
        error = error / count + np.where(magnitude > 0, ROUNDING * magnitude / count + 5e-324, 0)
    return near(type, truth, error, magnitude > 2.0**1023)


def multiply_floats(rows, type):
    """Where some order would overflow or underflow, any result will do."""
    magnitudes = abs(rows)
    is_usual = np.isfinite(magnitudes) & (magnitudes > 0)
    powers = np.log2(np.where(is_usual, magnitudes, 1))
    is_free = np.maximum(np.maximum(powers, 0).sum(-1), np.maximum(-powers, 0).sum(-1)) > 960
    truth = rows.prod(axis=-1)
    error = 2 * rows.shape[-1] * ROUNDING * abs(truth)
    if type in PARTS:  # the sign of a zero part depends on the order too
        return near(type, truth, error + 5e-324, is_free | ~np.isfinite(rows).all(axis=-1))
    return near(type, truth, error, is_free)


def choose(name, rows, type):
    if name.startswith("arg"):
        return Array("i64", getattr(np, name)(rows, axis=-1).astype("i8"))
    values = getattr(np, name)(rows, axis=-1)
    if kind(type) != FLOAT:
        return Array(type, values)
    values = cast(values, type)
    has_zero = [((rows == 0) & (np.signbit(rows) == sign)).any(axis=-1) for sign in (True, False)]
    is_either = (values == 0) & has_zero[0] & has_zero[1]
    return Array(type, values, [np.where(is_either, HELD[type].type(zero), values)
                                for zero in (-0.0, 0.0)])


def fold_rows(name, rows, type, is_number):
    if name in ("any", "all"):
        return Array("bool", getattr(np, name)(rows != 0, axis=-1))
    if name in ORDERED:
        return choose(name, rows, type)
    if kind(type) < FLOAT and name != "mean":
        total = "u64" if type in UNSIGNED else "i64"
        return Array(total, getattr(np, name)(cast(rows, total), axis=-1, dtype=HELD[total]))
    total = "c128" if type in PARTS else "f64"
    result = total if is_number or kind(type) < FLOAT else "f32" if type in FP8 else type
    rows = wide(cast(rows, total))
    return multiply_floats(rows, result) if name == "prod" else add_floats(rows, result,
                                                                           name == "mean")


def reduce_between_bounds(name, operand, *options):
    if (
        name not in ("sum", "mean")
        or operand.type in PARTS
        or not np.isfinite(operand.bounds).all()
    ):
        raise Unsuitable
    middle, low, high = (reduce(name, Array(operand.type, values), *options)
                         for values in [operand.values, *operand.bounds])
    if not np.isfinite([low.ends, high.ends]).all():
        raise Unsuitable
    return Array(middle.type, middle.values, [low.ends[0], high.ends[1]])


def reduce(name, operand, axes=None, keepdims=False, is_number=False):
    """`axes` is a list, or None for all. A Lua value still has one element, along one axis."""
    if operand.bounds:
        return reduce_between_bounds(name, operand, axes, keepdims, is_number)
    values, rank = operand.values, len(operand.shape)
    folded = sorted(axis % rank for axis in (range(rank) if axes is None else axes))
    kept = [axis for axis in range(rank) if axis not in folded]
    length = math.prod(values.shape[axis] for axis in folded)
    if name in ORDERED and operand.type in PARTS:
        raise Refused("cannot order")
    if name in ORDERED and length == 0:
        raise Refused("no elements")
    shape = [values.shape[axis] if axis in kept else 1 for axis in range(rank)
             if keepdims or axis in kept] or [1]
    rows = values.transpose(kept + folded).reshape(shape + [length])
    return fold_rows(name, rows, operand.type, is_number)


def dot(a, b):
    """Floats are multiplied in their working type, and integers in 64 bits."""
    def widened(x):
        is_whole = kind(x.type) < FLOAT and x.type != "u64"
        return operators.astype(x, "i64" if is_whole else working(x.type))
    return reduce("sum", operators.apply("*", [widened(a), widened(b)]), is_number=True)
