"""What the methods that scan, sort, select, join and multiply must give."""
import functools

import numpy as np

from elements import (FLOAT, FORMATS, HELD, PARTS, UNSIGNED, FP8, Array, Refused, Unsuitable, cast,
                      kind, near, promote, working)
from reductions import finite_sizes, wide


def exact(operand):
    if operand.bounds:
        raise Unsuitable
    return operand.values


def sum_in_working_type(type, working_type, truth, magnitude, count, is_free=False):
    """`count` terms are added in any order, and may be rounded to the working type first."""
    digits, least_exponent, largest = FORMATS[PARTS.get(working_type, working_type)]
    error = (count + 2) * 2.0**(1 - digits) * (magnitude + 2.0**least_exponent)
    return near(type, truth, error, is_free | (magnitude > largest / 2))


def cumsum(operand, axis):
    values, type = exact(operand), operand.type
    if axis is None:
        values, axis = values.reshape(-1), 0
    if kind(type) < FLOAT:
        total = "u64" if type in UNSIGNED else "i64"
        return Array(total, np.cumsum(cast(values, total), axis, dtype=HELD[total]))
    magnitude = np.cumsum(finite_sizes(wide(values)).sum(axis=0), axis)
    return sum_in_working_type("f32" if type in FP8 else type, working(type),
                               np.cumsum(wide(values), axis), magnitude, values.shape[axis])


def argsort(operand, axis, is_descending=False):
    """It is stable in either direction, and NaN is the largest."""
    values = exact(operand)
    if operand.type in PARTS:
        raise Refused("order")
    if not is_descending:
        return Array("i64", np.argsort(values, axis, kind="stable").astype("i8"))
    places = np.argsort(np.flip(values, axis), axis, kind="stable").astype("i8")
    return Array("i64", np.flip(values.shape[axis] - 1 - places, axis))


def topk(operand, count, axis):
    indices = argsort(operand, axis, True).values.take(np.arange(count), axis)
    return Array(operand.type, np.take_along_axis(operand.values, indices, axis)), Array(
        "i64", indices
    )


def take(operand, indices, axis):
    values, places = exact(operand), indices.values
    length = values.size if axis is None else values.shape[axis]
    if places.size and not -length <= int(places.min()) <= int(places.max()) < length:
        raise Refused("out of range")
    return Array(operand.type, values.take(places.astype("i8"), axis))


def compress(operand, mask, axis):
    return Array(operand.type, exact(operand).compress(mask.values.reshape(-1), axis))


def concat(operands, axis):
    type = functools.reduce(promote, [x.type for x in operands])
    parts = [exact(x) if x.type == type else cast(exact(x), type) for x in operands]
    return Array(type, np.concatenate(parts, axis))


def matmul(a, b):
    type = promote(a.type, b.type)
    left, right = (exact(x) if x.type == type else cast(exact(x), type) for x in (a, b))
    if kind(type) < FLOAT:
        return Array(type, np.matmul(left, right))
    left, right = wide(left), wide(right)
    magnitude = np.matmul(finite_sizes(left).sum(axis=0), finite_sizes(right).sum(axis=0))
    truth = np.matmul(left, right)
    return sum_in_working_type(type, working(type), truth, magnitude, 2 * left.shape[-1],
                               type in PARTS and ~np.isfinite(truth))
