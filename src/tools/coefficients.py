"""Derives the constants in src/compiler/emit/c/helpers_f32.inc and helpers_f64.inc.

Run it with no arguments. It prints each polynomial, lowest power first, with its error.
"""
import math
import struct
from decimal import Decimal as D, getcontext

getcontext().prec = 400  # 2 / pi is needed to about 1,200 bits
GRID, EXCHANGES = 400, 8


def series(term, ratio):
    """The sum of terms of which the kth is ratio(k) times the one before."""
    total, k = D(0), 0
    while total + term != total:
        total, k = total + term, k + 1
        term *= ratio(k)
    return total


def sin(x):
    return series(x, lambda k: -x * x / (2 * k * (2 * k + 1)))


def cos(x):
    return series(D(1), lambda k: -x * x / (2 * k * (2 * k - 1)))


def atan(x):
    return series(x / (1 + x * x), lambda k: 2 * k * x * x / ((2 * k + 1) * (1 + x * x)))


def asin(x):
    return atan(x / (1 - x * x).sqrt())


def artanh(x):
    return ((1 + x) / (1 - x)).ln() / 2


def sinh(x):
    return (x.exp() - (-x).exp()) / 2


def tanh(x):
    return 1 - 2 / ((2 * x).exp() + 1)


def erf(x):
    return 2 / PI.sqrt() * (-x * x).exp() * series(x, lambda k: 2 * x * x / (2 * k + 1))


PI, LN2 = 4 * atan(D(1)), D(2).ln()


def single(x):
    return struct.unpack("f", struct.pack("f", x))[0]


def solve(rows):
    """Gauss-Jordan elimination. The last column is the right-hand side."""
    for i in range(len(rows)):
        rows[i:] = sorted(rows[i:], key=lambda row: -abs(row[i]))
        pivot = [a / rows[i][i] for a in rows[i]]
        rows = [[a - row[i] * b for a, b in zip(row, pivot)] for row in rows]
        rows[i] = pivot
    return [row[-1] for row in rows]


def peaks(errors):
    """The place of the largest error in each run of one sign."""
    places = [0]
    for i, error in enumerate(errors):
        if (error > 0) != (errors[places[-1]] > 0):
            places.append(i)
        elif abs(error) > abs(errors[places[-1]]):
            places[-1] = i
    return places


def minimax(points, count):
    """Remez's exchange, over points (x, value, weight)."""
    def errors(coefficients):
        return [w * (sum(c * x ** k for k, c in enumerate(coefficients)) - y) for x, y, w in points]

    places = [(2 * i + 1) * GRID // (2 * count + 2) for i in range(count + 1)]
    for _ in range(EXCHANGES):
        found = solve([[x ** k for k in range(count)] + [(-1) ** i / w, y]
                       for i, (x, y, w) in enumerate(points[at] for at in places)])[:-1]
        places = peaks(errors(found))
    return found, max(map(abs, errors(found)))


def fit(name, rounding, count, low, high, sample):
    """sample(x) gives the polynomial's argument, its wanted value, and the weight of its error."""
    xs = (low + (high - low) * math.sin(math.pi / 2 * (i + 0.5) / GRID) ** 2 for i in range(GRID))
    coefficients, error = minimax([sample(D(x)) for x in xs], count)
    texts = ("%.9gf" % single(c) if rounding is single else repr(float(c)) for c in coefficients)
    print("%s, to 2^%.1f: %s" % (name, math.log2(error), ", ".join(texts)))


def rest(function, head, power, step=2):
    """For function(x) = head(x) + x^power P(x^step), with the least relative error."""
    def sample(x):
        y = function(x)
        return x ** step, (y - head(x)) / x ** power, abs(x ** power / y)
    return sample


def parts(x, count):
    """Doubles that add up to it."""
    return [float(x)] + parts(x - D(float(x)), count - 1) if count else []


def show(name, x, count):
    print("%s: %s" % (name, ", ".join(part.hex() for part in parts(x, count))))


def two_factors(x):
    """Two f32s whose exact product is nearest to it."""
    pairs = ((a, single(x / a)) for a in (1 + k * 2 ** -23 for k in range(1, 1 << 16)))
    return min(pairs, key=lambda pair: abs(pair[0] * pair[1] - x))


def main():
    for bits in range(27, 80, 26):
        show("2 / pi, modulo 2^%d" % (2 - bits), (2 / PI).remainder_near(D(2) ** (2 - bits)), 2)
    for row in range(31):
        show("row %d" % row, (2 ** (32 * row) * 2 / PI).remainder_near(4), 4)
    getcontext().prec = 70
    for name, x in (("pi / 2", PI / 2), ("ln 2", LN2), ("1 / ln 2", 1 / LN2),
                    ("1 / ln 10", 1 / D(10).ln()), ("1 / 12", 1 / D(12))):
        show(name, x, 2)
    print("pi / 2: %.9gf * %.9gf" % two_factors(math.pi / 2))

    def odd(function):
        return rest(function, lambda x: x, 3)

    def logarithm(u):
        return 2 * artanh(u / 2)

    power_of_two = rest(lambda x: (x * LN2).exp(), lambda x: 1, 1, 1)
    cosine = rest(cos, lambda x: 1 - x * x / 2, 4)
    fit("f32 sin", single, 3, 0, 0.87, odd(sin))
    fit("f32 cos", single, 3, 0, 0.87, cosine)
    fit("f32 tanh", single, 5, 0, 0.625, odd(tanh))
    fit("f32 sinh", single, 4, 0, 1.25, odd(sinh))
    fit("f32 asin", single, 5, 0, 0.5, odd(asin))
    fit("f32 atan", single, 9, 0, 1, odd(atan))
    fit("f32 erf", single, 7, 0, 1, rest(erf, lambda x: x, 1))
    fit("f32 erfc", single, 7, 0, 3, lambda x: (x, (1 - erf(1 + x)).ln() / LN2, 1 - erf(1 + x)))
    fit("f32 exp2", single, 6, -0.5, 0.5, power_of_two)
    fit("wide log2", float, 5, 0, 0.1716, rest(lambda s: 2 * artanh(s) / LN2, lambda s: 0, 1))
    fit("wide exp2", float, 7, -0.5, 0.5, power_of_two)
    fit("f64 exp", float, 10, -0.3466, 0.3466, rest(D.exp, lambda x: 1 + x + x * x / 2, 3, 1))
    fit("f64 log", float, 7, 0, 0.3432, rest(logarithm, lambda u: u + u ** 3 / 12, 5))
    fit("f64 sin", float, 6, 0, 0.7855, odd(sin))
    fit("f64 cos", float, 6, 0, 0.7855, cosine)


if __name__ == "__main__":
    main()
