"""The element types: their promotion, rounding and bytes, with no use of NumPy's own promotion.

Values are held in the NumPy type that `HELD` gives, so every float below f32 is held as an f32.
"""
from collections import namedtuple

import numpy as np

WIDE = np.longdouble  # it holds every integer and float exactly

SIGNED = ["i8", "i16", "i32", "i64"]
UNSIGNED = ["u8", "u16", "u32", "u64"]
INTEGERS = SIGNED + UNSIGNED
FP8 = ["e4m3", "e5m2"]
FLOATS = FP8 + ["f16", "bf16", "f32", "f64"]
PARTS = {"c64": "f32", "c128": "f64"}
TYPES = ["bool"] + INTEGERS + FLOATS + list(PARTS)
BOOLEAN, INTEGER, FLOAT, COMPLEX = range(4)

HELD = {name: np.dtype(f"{name[0]}{int(name[1:]) // 8}") for name in INTEGERS + list(PARTS)}
HELD.update({name: np.dtype("f4") for name in FLOATS}, f64=np.dtype("f8"), bool=np.dtype("?"))
STORED = dict(HELD, e4m3=np.dtype("u1"), e5m2=np.dtype("u1"), f16=np.dtype("f2"),
              bf16=np.dtype("u2"))

Format = namedtuple("Format", "digits least_exponent largest")
FORMATS = {
    "e4m3": Format(4, -6, 448.0), "e5m2": Format(3, -14, 57344.0), "f16": Format(11, -14, 65504.0),
    "bf16": Format(8, -126, 255 * 2.0**120), "f32": Format(24, -126, (2**24 - 1) * 2.0**104),
    "f64": Format(53, -1022, (2**53 - 1) * 2.0**971),
}


class Refused(Exception):
    """Moonwarp must raise an error here, which holds `cause`. `text` is the Lua that does so."""

    def __init__(self, cause, text=None):
        super().__init__(cause)
        self.text = text


class Unsuitable(Exception):
    """The step cannot be part of a program, as when nothing defines its result."""


def kind(type):
    return (BOOLEAN if type == "bool" else INTEGER if type in INTEGERS
            else FLOAT if type in FLOATS else COMPLEX)


def size(type):
    return STORED[type].itemsize


def working(type):
    return "f32" if type in FLOATS and size(type) < 4 else type


def promote(a, b):
    """The type of an operation on two buffers."""
    low, high = sorted([a, b], key=lambda type: (kind(type), size(type)))
    if low == high:
        return low
    if kind(low) != kind(high):
        return "c128" if (low, high) == ("f64", "c64") else high
    if kind(high) == INTEGER:
        ranges = [np.iinfo(HELD[type]) for type in (a, b)]
        least, most = min(each.min for each in ranges), max(each.max for each in ranges)
        holders = [type for type in INTEGERS if fits(least, type) and fits(most, type)]
        return min(holders, key=size, default="f64")
    return {1: "f16", 2: "f32"}[size(high)] if size(low) == size(high) else high


def promote_number(type, number):
    """The type of an operation on a buffer and a Lua value of type bool, i64, f64 or c128."""
    if kind(number) <= kind(type):
        return type
    return promote(type, "c64") if kind(type) == FLOAT else number


def fits(integer, type):
    return np.iinfo(HELD[type]).min <= integer <= np.iinfo(HELD[type]).max


def round_float(values, type):
    """Rounds once, to nearest even. Past the largest value fp8 saturates."""
    if type in ("f32", "f64"):
        return values.astype(HELD[type])
    digits, least_exponent, largest = FORMATS[type]
    wide = values.astype(np.float64 if values.dtype.itemsize < 8 else WIDE)
    scale = np.maximum(np.frexp(wide)[1] - 1, least_exponent) - (digits - 1)
    rounded = np.ldexp(np.rint(np.ldexp(wide, -scale)), scale)
    beyond = np.copysign(largest if type in FP8 else np.inf, rounded)
    return np.where(abs(rounded) > largest, beyond, rounded).astype(np.float32)


def from_parts(re, im, type):
    values = np.empty(np.broadcast(re, im).shape, HELD[type])
    values.real, values.imag = re, im
    return values


def cast(values, type):
    """What mw.f16, mw.u8 and the like make of each value."""
    if type == "bool":
        return values != 0
    if type in PARTS:
        return values.astype(HELD[type])
    if values.dtype.kind == "c":
        raise Refused("imaginary")
    if type in FLOATS:
        return round_float(values, type)
    if values.dtype.kind == "f":
        limits, wide = np.iinfo(HELD[type]), np.trunc(values.astype(WIDE))
        values = np.where(np.isnan(wide), 0, np.clip(wide, WIDE(limits.min), WIDE(limits.max)))
    return values.astype(HELD[type])


def fp8_values(type):
    digits, least_exponent, _ = FORMATS[type]
    field, fraction = np.divmod(np.arange(128), 1 << digits - 1)
    whole = np.where(field > 0, fraction + (1 << digits - 1), fraction)
    values = np.ldexp(whole.astype("f4"), np.maximum(field, 1) + least_exponent - digits)
    if type == "e4m3":
        values[127] = np.nan
    else:
        values[124:] = [np.inf, np.nan, np.nan, np.nan]
    return np.concatenate([values, -values])


FP8_VALUES = {type: fp8_values(type) for type in FP8}


def decode(stored, type):
    if type in FP8:
        return FP8_VALUES[type][stored]
    if type == "bf16":
        return (stored.astype("u4") << 16).view("f4")
    return stored.astype(HELD[type])


def encode(values, type):
    """The stored form of values that the type holds exactly."""
    if type in FP8:
        codes = np.searchsorted(FP8_VALUES[type][:128], abs(values)) + 128 * np.signbit(values)
        return np.where(np.isnan(values), 127, codes).astype("u1")
    if type == "bf16":
        return np.where(np.isnan(values), 0x7FC0, values.view("u4") >> 16).astype("u2")
    return values.astype(STORED[type])


class Array:
    """What a buffer must hold, or a Lua value if `is_number`.

    Where rounding is free to vary, `bounds` has the least and the greatest that each element may
    be. A NaN as only the first of those allows anything. `values` are then one possible outcome.
    """

    def __init__(self, type, values, bounds=None, is_number=False):
        assert values.dtype == HELD[type], (type, values.dtype)
        if bounds and all(same_values(bound, values) for bound in bounds):
            bounds = None
        self.type, self.values, self.bounds, self.is_number = type, values, bounds, is_number
        self.shape = () if is_number else values.shape
        self.ends = bounds or [values, values]


def parts_of(values):
    """The real numbers in floats or complex values, along one axis."""
    return np.ascontiguousarray(values).reshape(-1).view(values.real.dtype)


def same_values(a, b):
    a, b = parts_of(a), parts_of(b)
    return np.all(np.where(np.isnan(a), np.isnan(b), (a == b) & (np.signbit(a) == np.signbit(b))))


def near(type, truth, error, is_free=False):
    """The results of rounding any number within `error` of `truth`, which is WIDE or its complex.

    Rounding never changes an order, so the ends of the range round to the ends of the results.
    """
    if type in PARTS:
        re, im = (near(PARTS[type], part, error, is_free) for part in (truth.real, truth.imag))
        return Array(type, from_parts(re.values, im.values, type),
                     [from_parts(*pair, type) for pair in zip(re.ends, im.ends)])
    is_fixed = ~np.isfinite(truth) | (error == 0)
    low, high = (np.where(is_fixed, truth, truth + sign * error) for sign in (-1, 1))
    low, high = np.where(is_free, np.nan, low), np.where(is_free, 0, high)
    return Array(type, round_float(truth, type), [round_float(low, type), round_float(high, type)])


def number(value):
    """A Python bool, int, float or complex, as the Lua value."""
    name = {bool: "bool", int: "i64", float: "f64", complex: "c128"}[type(value)]
    return Array(name, np.array([value], HELD[name]), is_number=True)
