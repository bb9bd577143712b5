"""Random shapes, elements and Lua numbers, with the awkward ones likely."""
import math

import numpy as np

from elements import (COMPLEX, FLOAT, FORMATS, HELD, INTEGER, PARTS, STORED, cast, decode, encode,
                      from_parts, kind)

# Between them: rows of several tiles and chunks, squares with ragged edges, and long and short axes
# on either side of a reduction.
LARGE_SHAPES = [
    (1100,),
    (2048,),
    (4099,),
    (17000,),
    (2, 256),
    (3, 300),
    (2, 1030),
    (3, 2100),
    (2, 8300),
    (16, 16),
    (17, 40),
    (64, 32),
    (33, 70),
    (300, 3),
    (2100, 2),
    (270, 33),
    (33, 270),
    (1100, 9),
    (2, 18, 35),
    (35, 3, 17),
    (3, 2, 260),
    (40, 5, 7),
    (6, 40, 6),
    (2, 3, 33, 16),
    (16, 2, 2, 2, 17),
    (3, 4, 2, 5, 3, 4),
]
EDGES = [sign * 2**power + step for power in (7, 8, 15, 16, 24, 31, 32, 53, 62)
         for sign in (1, -1) for step in (-1, 0, 1)] + [2**63 - 1, -2**63, 0, 1, -1, 63, 64, -64]
# An integer that rounds differently by way of a wider float.
EDGES += [2**60 + 2**36 + 1, 2**60 + 2**52 + 1, 2**30 + 2**22 + 1]
SPECIALS = [0.0, -0.0, math.inf, -math.inf, math.nan, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, -2.5, 0.1,
            0.49999999999999994, 127.5, 255.5, -128.5, 464.0, 65520.0, 2.0**31, -2.0**31, 2.0**32,
            2.0**63, -2.0**63, 2.0**64, 1 + 2.0**-11 + 2.0**-40, 1 + 2.0**-8 + 2.0**-40, 1e-300]


def shape(random, is_large):
    if is_large:
        return random.choice(LARGE_SHAPES)
    rank = random.choice([1, 1, 2, 2, 2, 3, 3, 4, 5, 6])
    lengths = [random.choice([1, 2, 2, 3, 3, 4, 5, 7][:8 if rank < 4 else 4]) for _ in range(rank)]
    if random.random() < 0.06:
        lengths[random.randrange(rank)] = 0
    return tuple(lengths)


def number(random, number_kind):
    is_awkward = random.random() < 0.25
    if number_kind == COMPLEX:
        return complex(number(random, FLOAT), number(random, FLOAT))
    if number_kind == FLOAT:
        return random.choice(SPECIALS) if is_awkward else round(random.uniform(-4, 4), 2)
    if number_kind == INTEGER:
        return (
            random.choice(EDGES) if is_awkward else random.choice([-3, -1, 1, 2, 2, 3, 5, 7, 100])
        )
    return random.random() < 0.5


def real_values(source, type, count, style):
    if type == "bool":
        return source.random_sample(count) < source.choice([0.5, 0.5, 0.002, 0.998])
    if style == "bits":
        return decode(
            np.frombuffer(source.bytes(count * STORED[type].itemsize), STORED[type]), type
        )
    if style == "nonzero":
        return cast(source.choice([-2, -1, -1, 1, 1, 1, 2, 3], count), type)
    if kind(type) == INTEGER:
        values, awkward = source.randint(-9 if type[0] == "i" else 0, 70, count), np.array(EDGES)
    else:
        digits, least_exponent, largest = FORMATS[type]
        values = (
            source.randint(-16, 17, count) / 4 if style == "plain" else source.normal(0, 2, count)
        )
        awkward = np.array(SPECIALS + [largest, -largest, 2.0**least_exponent,
                                       2.0**(least_exponent - digits + 1)])
    if style == "awkward":
        is_chosen = source.random_sample(count) < (0.4 if count < 200 else 8 / count)
        values = np.where(is_chosen, source.choice(awkward, count), values)
    return cast(values, type)


def elements(random, type, shape):
    """In their stored form."""
    source, count = np.random.RandomState(random.getrandbits(32)), math.prod(shape)
    style = random.choice(["plain", "plain", "nonzero", "usual", "awkward", "awkward", "bits"])
    if type in PARTS:
        values = from_parts(*[real_values(source, PARTS[type], count, style) for _ in "ri"], type)
    else:
        values = real_values(source, type, count, style)
    return encode(values.astype(HELD[type]), type).reshape(shape)
