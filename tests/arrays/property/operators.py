"""What each operator on buffers must give."""
import ctypes
import ctypes.util
import functools
import math

import numpy as np

from elements import (BOOLEAN, COMPLEX, FLOAT, FORMATS, FP8, HELD, INTEGER, PARTS, STORED, WIDE,
                      Array, Refused, Unsuitable, cast, fits, from_parts, kind, near, promote,
                      promote_number, size, working)

SYMBOLS = ["+", "-", "*", "/", "//", "%", "^", "&", "|", "~", "<<", ">>"]
COMPARISONS = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal,
               "gt": np.greater, "ge": np.greater_equal}
SHIFTS = ["<<", ">>"]
BITWISE = ["&", "|", "~", "bnot"]
BIT_COUNTS = ["popcount", "popcount64", "clz", "clz64"]
FROM_BITS = {"bits_float": "f32", "bits_float64": "f64", "bits_float16": "f16"}
TO_BITS = {"float_bits": "f32", "float_bits64": "f64", "float_bits16": "f16"}
REAL_MATHS = ["erf", "fabs", "floor", "ceil", "round", "fma", "complex"]
MATHS = ["sqrt", "rsqrt", "sin", "cos", "tan", "tanh", "exp", "log", "exp2", "log2"] + REAL_MATHS
FOR_BITS = SHIFTS + BITWISE + BIT_COUNTS + list(FROM_BITS)
FOR_REALS = REAL_MATHS + list(TO_BITS) + ["//", "%", "lt", "le", "gt", "ge", "min", "max"]
MONOTONIC = ["+", "-", "*", "unm"]

ULPS = 4  # the most that CUDA's manual allows any of these functions
COMPLEX_ULPS = 16  # of the magnitude, for formulas with several such functions

LIBM = ctypes.CDLL(ctypes.util.find_library("m") or "libm.so.6")
for function, real in ((LIBM.fmaf, ctypes.c_float), (LIBM.fma, ctypes.c_double)):
    function.restype, function.argtypes = real, [real] * 3


def operator_type(name, operands):
    """The type that the operands take. It is also the result's, for most operators."""
    type = functools.reduce(promote, [x.type for x in operands if not x.is_number], "bool")
    type = functools.reduce(promote_number, [x.type for x in operands if x.is_number], type)
    highest = INTEGER if name in FOR_BITS else FLOAT if name in FOR_REALS else COMPLEX
    if kind(type) > highest or (type == "bool" and name in ("-", "unm")):
        raise Refused("cannot apply")
    if kind(type) >= FLOAT:
        return type
    if name in ("/", "^") or name in TO_BITS:
        return "f64"
    if name in MATHS:
        return {1: "f16", 2: "f32"}.get(size(type), "f64")
    counts = name in ("//", "%") or (name in FOR_BITS and name not in BITWISE)
    return "i8" if type == "bool" and counts else type


def converted(name, place, operand, type):
    """An operand's values, in the type that the operator works in."""
    values = operand.values
    if name in SHIFTS and (place == 1 or not operand.is_number):
        return cast(values, "i64")
    if operand.is_number and kind(type) == INTEGER and type != "u64":
        value, span = int(values[0]), 1 << 8 * size(type)
        if not (-span <= value < span if name in BITWISE else fits(value, type)):
            raise Refused("out of its range")
    if operand.is_number and type not in FP8:
        values = cast(values, type)
    return cast(values, "i64" if name in SHIFTS else working(type))


def shift_left(a, count):
    bits, places = a.astype("u8"), (abs(count) & 63).astype("u8")
    shifted = np.where(count < 0, bits >> places, bits << places)
    return np.where((count > -64) & (count < 64), shifted, np.uint64(0))


def count_bits(name, a):
    width = 64 if name.endswith("64") else 32
    bits = a.astype(f"u{width // 8}").astype("u8")[..., None] >> np.arange(width, dtype="u8")
    ones = bits & np.uint64(1) if name.startswith("pop") else bits == 0
    return ones.sum(axis=-1).astype("i4")


def divide_integers(function):
    def divide(a, b):
        if np.broadcast(a, b).size and not b.all():
            raise Refused("attempt to perform")
        return function(a, b)
    return divide


def modulo(a, b):
    rest = np.fmod(a, b)
    return np.where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest)


def round_away(a):
    whole = np.trunc(a)
    return np.where(abs(a - whole) >= 0.5, whole + np.sign(a), whole)


def extreme(function, negative_wins):
    def choose(a, b):
        prefers_a = np.isnan(b) | function(a, b) | ((a == b) & (np.signbit(a) == negative_wins))
        return np.where(prefers_a, a, b)
    return choose


def fma(a, b, c):
    function = LIBM.fmaf if a.dtype == np.float32 else LIBM.fma
    return np.frompyfunc(function, 3, 1)(a, b, c).astype(a.dtype)


EXACT = {"+": np.add, "-": np.subtract, "unm": np.negative, **COMPARISONS}
EXACT_INTEGER = {
    **EXACT, "*": np.multiply, "//": divide_integers(np.floor_divide),
    "%": divide_integers(np.remainder), "&": np.bitwise_and, "|": np.bitwise_or,
    "~": np.bitwise_xor, "bnot": np.invert, "<<": shift_left,
    ">>": lambda a, count: shift_left(a, -count), "abs": np.abs, "min": np.minimum,
    "max": np.maximum,
}
EXACT_FLOAT = {
    **EXACT, "*": np.multiply, "/": np.divide, "//": lambda a, b: np.floor(a / b), "%": modulo,
    "abs": np.abs, "fabs": np.abs, "min": extreme(np.less, True), "max": extreme(np.greater, False),
    "sqrt": np.sqrt, "floor": np.floor, "ceil": np.ceil, "round": round_away, "fma": fma,
}
EXACT_BY_KIND = {BOOLEAN: EXACT_INTEGER, INTEGER: EXACT_INTEGER, FLOAT: EXACT_FLOAT, COMPLEX: EXACT}
APPROXIMATE = {
    "*": np.multiply, "/": np.divide, "^": np.power, "abs": np.abs, "sqrt": np.sqrt,
    "rsqrt": lambda a: 1 / np.sqrt(a), "sin": np.sin, "cos": np.cos, "tan": np.tan,
    "tanh": np.tanh, "exp": np.exp, "log": np.log, "exp2": np.exp2, "log2": np.log2,
    "erf": lambda a: np.frompyfunc(math.erf, 1, 1)(a.astype("f8")).astype(WIDE),
}


def last_places(truth, type):
    """At least a unit in the last place of each value, and none of a zero."""
    digits, least_exponent, _ = FORMATS[type]
    magnitude = np.maximum(abs(truth), np.ldexp(WIDE(1), least_exponent))
    return np.where(truth == 0, 0, np.ldexp(magnitude, 1 - digits))


def approximate_real(name, type, inputs):
    truth = APPROXIMATE[name](*[values.astype(WIDE) for values in inputs])
    return near(type, truth, ULPS * last_places(truth, working(type)))


def approximate_complex(name, type, inputs):
    """Infinite parts, and those near overflow or underflow, have no agreed results."""
    inputs = [values.astype(np.clongdouble) for values in inputs]
    truth = APPROXIMATE[name](*inputs)
    is_free = False
    for values in inputs + [truth]:
        is_free = is_free | ~((values == 0) | ((abs(values) > 2.0**-40) & (abs(values) < 2.0**40)))
    scale = np.maximum(abs(truth), 1 if name in ("log", "log2") else 2.0**-80)
    if name == "^":  # exp(b log a), whose relative error is the absolute error of b log a
        a, b = inputs
        scale, is_free = scale * (1 + abs(b) * (1 + abs(np.log(a)))), is_free | (a == 0)
    if name == "exp2":  # its angle is a rounded product
        scale = scale * (1 + abs(inputs[0].imag))
    error = COMPLEX_ULPS * last_places(scale, PARTS[type])
    return near(PARTS[type] if name == "abs" else type, truth, error, is_free)


def compare_integers(name, operands, type):
    is_pattern = [x.is_number and type == "u64" for x in operands]
    wide = [(cast(x.values, "u64") if pattern else x.values).astype(WIDE)
            for x, pattern in zip(operands, is_pattern)]
    return Array("bool", COMPARISONS[name](*wide))


def apply_between_bounds(name, operands):
    """An operator that is monotonic in its one inexact operand is bounded by that one's bounds."""
    inexact = [x for x in operands if x.bounds]
    if name not in MONOTONIC or len(inexact) > 1 or any(x.type in PARTS for x in operands):
        raise Unsuitable
    loose = inexact[0]
    middle, one, other = (
        apply(name, [Array(x.type, values) if x is loose else x for x in operands])
        for values in [loose.values, *loose.bounds]
    )
    is_free = np.isnan(one.values) | np.isnan(other.values) | (
        np.isinf(one.values) & (one.values == -other.values))
    low = EXACT_FLOAT["min"](one.values, other.values)
    high = EXACT_FLOAT["max"](one.values, other.values)
    is_free &= ~(np.isnan(loose.bounds[0]) & np.isnan(loose.bounds[1]))
    return Array(middle.type, middle.values,
                 [np.where(is_free, np.nan, low), np.where(is_free, 0, high)])


def broadcast(shapes):
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise Refused("cannot broadcast") from None


def apply(name, operands):
    if any(x.bounds for x in operands):
        return apply_between_bounds(name, operands)
    typed = operands[1:] if name == "where" else operands
    type = operator_type(name, typed)
    if name in COMPARISONS and all(kind(x.type) <= INTEGER for x in operands):
        broadcast([x.shape for x in operands])
        return compare_integers(name, operands, type)
    inputs = [converted(name, place, x, type) for place, x in enumerate(typed)]
    broadcast([x.shape for x in operands])
    if name == "where":
        return Array(type, cast(np.where(cast(operands[0].values, "bool"), *inputs), type))
    if name == "complex":
        type = promote(type, "c64")
        return Array(type, from_parts(*inputs, type))
    if name in BIT_COUNTS:
        return Array("i32", count_bits(name, inputs[0]))
    if name in FROM_BITS:
        real = FROM_BITS[name]
        return Array(real, cast(inputs[0], "u" + real[1:]).view(STORED[real]).astype(HELD[real]))
    if name in TO_BITS:
        if np.isnan(inputs[0]).any():
            raise Unsuitable
        whole = "u" + TO_BITS[name][1:]
        rounded = cast(inputs[0], TO_BITS[name]).astype(STORED[TO_BITS[name]])
        return Array(whole, rounded.view(HELD[whole]))
    if name in EXACT_BY_KIND[kind(type)]:
        result = "bool" if name in COMPARISONS else type
        return Array(result, cast(EXACT_BY_KIND[kind(type)][name](*inputs), result))
    return (approximate_complex if type in PARTS else approximate_real)(name, type, inputs)


def astype(operand, type):
    if not operand.bounds:
        return Array(type, operand.values if type == operand.type else cast(operand.values, type))
    if kind(operand.type) != FLOAT or kind(type) != FLOAT or type == operand.type:
        raise Unsuitable
    return Array(type, cast(operand.values, type), [cast(end, type) for end in operand.bounds])
