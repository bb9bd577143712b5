"""Random views and expressions over a program's variables."""
import itertools
import math

from elements import (BOOLEAN, COMPLEX, FLOAT, INTEGER, INTEGERS, PARTS, TYPES, Refused, Unsuitable,
                      kind)
import library
import operators
import reductions
import samples
from terms import derive, literal, spell

LARGEST = 60000  # elements in a result

UNARY = (["unm", "bnot", "abs"] * 3 + [name for name in operators.MATHS
                                       if name not in ("fma", "complex")]
         + operators.BIT_COUNTS + list(operators.FROM_BITS) + list(operators.TO_BITS))
BINARY = (["+", "-", "*"] * 5 + operators.SYMBOLS * 2 + list(operators.COMPARISONS)
          + ["min", "max", "min", "max", "complex"])
NAMES = UNARY + BINARY + ["where"] * 4 + ["fma"] * 2


def operation(name, operands):
    lengths = itertools.zip_longest(*[x.shape[::-1] for x in operands], fillvalue=1)
    if math.prod(map(max, lengths)) > LARGEST:
        raise Unsuitable
    texts = [x.text for x in operands]
    is_atom = name not in operators.SYMBOLS + ["unm", "bnot"]
    if name in operators.SYMBOLS:
        text = f"{operands[0].atom} {name} {operands[1].atom}"
    elif name in operators.COMPARISONS:
        text = f"{operands[0].atom}:{name}({texts[1]})"
    elif is_atom:
        text = f"mw.{name}({', '.join(texts)})"
    else:
        text = ("-" if name == "unm" else "~") + operands[0].atom
    return derive(text, lambda arrays: operators.apply(name, arrays), operands, is_atom)


def conversion(term, type):
    return derive(f'{term.atom}:astype("{type}")', lambda arrays: operators.astype(*arrays, type),
                  [term])


class Expressions:
    """It needs `random`, `chance`, `params`, `usable`, `variable` and `new_buffer` of Program."""

    def any_type(self):
        return self.random.choice(self.types if self.chance(0.8) else TYPES)

    def range_of(self, length, count):
        """A slice's entry that takes `count` of an axis."""
        longest = (length - 1) // (count - 1) if count > 1 else 3
        step = self.random.choice([1, 1, self.random.randint(1, min(longest, 3))])
        span = (count - 1) * step + 1 if count else 0
        first = self.random.randint(0, length - span)
        if count and self.chance(0.25):
            return first + span - 1, count, -step
        return () if count == length else (first, count, step)

    def part_of(self, place, shape):
        """A view with this shape, cut from the axes in any order that they allow."""
        rank = len(place.shape)
        for _ in range(4):
            order = self.random.sample(range(rank), rank) if self.chance(0.5) else list(range(rank))
            wanted = dict(zip(order[::-1], shape[::-1]))
            if rank < len(shape) or any(length < wanted.get(axis, 1)
                                        for axis, length in enumerate(place.shape)):
                continue
            entries = [
                (
                    self.range_of(length, wanted[axis])
                    if axis in wanted
                    else self.random.randrange(length)
                )
                for axis, length in enumerate(place.shape)
            ]
            if any(entry != () for entry in entries):
                place = place.slice(entries)
            order = [sorted(wanted).index(axis) for axis in order[-len(shape):]]
            return place if order == sorted(order) else place.permute(order)
        return None

    def any_slice(self, place):
        entries = []
        for length in place.shape[:self.random.randint(1, len(place.shape))]:
            picks = sum(isinstance(entry, int) for entry in entries)
            if length and picks < len(place.shape) - 1 and self.chance(0.25):
                entries.append(self.random.randrange(length))
            else:
                least = 0 if self.chance(0.05) else (length + 2) // 3
                entries.append(self.range_of(length, self.random.randint(least, length)))
        return place.slice(entries)

    def any_reshape(self, place):
        shape = list(place.shape)
        axis = self.random.randrange(len(shape))
        if axis and self.chance(0.6):
            shape[axis - 1:axis + 1] = [shape[axis - 1] * shape[axis]]
        elif len(shape) < 6:
            factor = self.random.choice([n for n in range(1, 41) if shape[axis] % n == 0])
            shape[axis:axis + 1] = self.random.sample([factor, shape[axis] // factor], 2)
        if all(shape) and self.chance(0.3):
            shape[self.random.randrange(len(shape))] = -1
        return place.reshape(shape)

    def any_view(self, place):
        rank, choice = len(place.shape), self.random.random()
        if choice < 0.35:
            return self.any_slice(place)
        if choice < 0.6 and rank > 1:
            return place.permute(self.random.sample(range(rank), rank))
        if choice < 0.78:
            return self.any_reshape(place)
        if choice < 0.86:
            shape = [self.random.randint(0, 4) if length == 1 else length
                     for length in (1,) * (rank < 6 and self.chance(0.6)) + place.shape]
            return place.expand(shape) if math.prod(shape) <= LARGEST else place
        if place.type in PARTS and self.chance(0.7):
            return place.field(self.random.choice(["re", "im"]), PARTS[place.type])
        type = self.any_type()
        return place if "bool" in (type, place.type) else place.reinterpret(type)

    def any_place(self):
        place = self.variable()
        while self.chance(0.4):
            place = self.any_view(place)
        return place

    def laid_out(self, type, shape):
        """A view of a new buffer, which may have gaps and any order of axes."""
        if self.chance(0.5):
            return self.new_buffer(type, shape)
        rank = len(shape)
        order = self.random.sample(range(rank), rank)
        lengths = [shape[axis] for axis in order]
        for axis in self.random.sample(range(rank), self.random.randint(0, min(rank, 2))):
            lengths[axis] += self.random.choice([1, 3, lengths[axis]])
        place = self.new_buffer(type, tuple(lengths))
        entries = [self.range_of(length, shape[axis]) for length, axis in zip(lengths, order)]
        if any(entries):
            place = place.slice(entries)
        return place if order == sorted(order) else place.permute([*map(order.index, range(rank))])

    def place_of(self, shape, types=TYPES):
        """A Place with this shape and one of these types. It is usually of a buffer in use."""
        variables = [x for x in self.usable() if x.type in types and not x.memory.inexact]
        self.random.shuffle(variables)
        for variable in variables if self.chance(0.85) else []:
            is_whole = variable.shape == shape and self.chance(0.7)
            place = variable if is_whole else self.part_of(variable, shape)
            if place:
                return place
        return self.laid_out(
            self.any_type() if types is TYPES else self.random.choice(types), shape
        )

    def any_number(self, highest=COMPLEX):
        if self.params and self.chance(0.5 if self.steps is not None else 0.1):
            return self.random.choice(self.params).term()
        kinds = [BOOLEAN] + [INTEGER] * 9 + [FLOAT] * 6 + [COMPLEX]
        return literal(samples.number(self.random, min(self.random.choice(kinds), highest)))

    def partner(self, term, depth, takes_bits):
        """Another operand for `term`, which usually broadcasts with it."""
        if self.chance(0.3):
            return self.any_number(INTEGER if takes_bits else COMPLEX)
        if self.chance(0.04):
            return self.any_place()
        shape = term.shape
        if self.chance(0.35):
            shape = tuple(1 if self.chance(0.4) else length for length in shape)
            shape = shape[self.random.randrange(len(shape)):]
        elif self.chance(0.2):
            shape = tuple(self.random.randint(1, 4) if length == 1 else length for length in shape)
        place = self.place_of(shape, ["bool"] + INTEGERS if takes_bits else TYPES)
        return self.grow(place, depth) if self.chance(0.5) else place

    def any_operation(self, term, depth):
        names = operators.MONOTONIC if term.value.bounds else NAMES
        name = self.random.choice(names)
        highest = (INTEGER if name in operators.FOR_BITS
                   else FLOAT if name in operators.FOR_REALS else COMPLEX)
        if kind(term.type) > highest and self.chance(0.95):
            raise Unsuitable
        count = 3 if name in ("where", "fma") else 1 if name in UNARY else 2
        operands = [self.partner(term, depth, highest == INTEGER) for _ in range(count - 1)]
        is_method = name in operators.COMPARISONS
        operands.insert(0 if is_method else self.random.randrange(count), term)
        return operation(name, operands)

    def any_reduction(self, term, out=None):
        """`out` gives the text of that option, for the result's type and shape."""
        name, rank = self.random.choice(reductions.NAMES + ["sum"] * 3), len(term.shape)
        axes = self.random.sample(
            range(rank), 1 if self.chance(0.6) else self.random.randint(1, rank)
        )
        axes = [axis - rank if self.chance(0.2) else axis for axis in axes]
        keepdims = self.chance(0.3)
        if (keepdims or out) and self.chance(0.2):
            axes = None

        def reduce(arrays):
            return reductions.reduce(name, *arrays, axes, keepdims)

        arguments = [spell(axes if len(axes) > 1 else axes[0])] if axes else []
        options = ["keepdims = true"] * keepdims
        if arguments and self.chance(0.3):
            options.append("axis = " + arguments.pop())
        if out:
            try:
                options.append("out = " + out(reduce([term.value])))
            except Refused:
                raise Unsuitable from None
        arguments += ["{" + ", ".join(options) + "}"] if options else []
        return derive(f"{term.atom}:{name}({', '.join(arguments)})", reduce, [term])

    def any_selection(self, term, axis, option):
        length = math.prod(term.shape) if axis is None else term.shape[axis]
        if self.chance(0.5):
            mask = self.place_of(term.shape if axis is None else (length,), ["bool"])
            if self.steps is not None:
                raise Unsuitable  # the result's length is not known
            return derive(f"{term.atom}:compress({mask.text}{option})",
                          lambda arrays: library.compress(*arrays, axis), [term, mask])
        shape = samples.shape(self.random, self.is_large and axis is None)[:7 - len(term.shape)]
        indices = self.place_of(shape, INTEGERS)
        if math.prod(shape) * math.prod(term.shape) > LARGEST * length:
            raise Unsuitable
        if length and self.chance(0.9):
            indices = operation("%", [conversion(indices, self.random.choice(["i32", "u64"])),
                                      literal(length)])
            if indices.type == "i32" and self.chance(0.5):
                indices = operation("-", [indices, literal(length // 2)])
        return derive(f"{term.atom}:take({indices.text}{option})",
                      lambda arrays: library.take(*arrays, axis), [term, indices])

    def any_product(self, term):
        columns = self.random.choice([1, 2, 3, 17, 40][:5 if self.is_large else 3])
        shapes = [term.shape[:-2] + (term.shape[-1], columns), (term.shape[-1], columns)]
        shape = self.random.choice(shapes + [term.shape[-1:]] * (len(term.shape) > 1))
        if math.prod(term.shape) * columns > LARGEST:
            raise Unsuitable
        other = self.place_of(shape, [term.type] if self.chance(0.7) else TYPES)
        return derive(f"{term.atom}:matmul({other.text})", lambda arrays: library.matmul(*arrays),
                      [term, other])

    def any_method(self, term):
        """One that the kernel library computes."""
        name = self.random.choice(
            ["cumsum", "argsort", "topk", "concat", "matmul", "select", "select"]
        )
        axis = self.random.randrange(-len(term.shape), len(term.shape))
        if name == "matmul":
            return self.any_product(term)
        if name in ("select", "cumsum") and self.chance(0.3):
            axis = None
        option = "" if axis is None else f", {axis}"
        if name == "select":
            return self.any_selection(term, axis, option)
        if name == "cumsum":
            return derive(f"{term.atom}:cumsum({option[2:]})",
                          lambda arrays: library.cumsum(*arrays, axis), [term])
        if name == "argsort":
            is_descending = self.chance(0.5)
            return derive(f"{term.atom}:argsort({axis}{', {descending = true}' * is_descending})",
                          lambda arrays: library.argsort(*arrays, axis, is_descending), [term])
        if name == "topk":
            count, which = self.random.randint(0, term.shape[axis]), self.random.randrange(2)
            return derive(f"(select({which + 1}, {term.atom}:topk({count}, {axis})))",
                          lambda arrays: library.topk(*arrays, count, axis)[which], [term])
        shape = list(term.shape)
        shape[axis] = self.random.randint(0, min(shape[axis] + 1, 5))
        parts = self.random.sample([term, self.place_of(tuple(shape))], 2)
        return derive(f"mw.concat({{{parts[0].text}, {parts[1].text}}}, {axis})",
                      lambda arrays: library.concat(arrays, axis), parts)

    def grow(self, term, depth):
        """Applies about `depth` operators to a Term. A few are refused, as they must be."""
        for _ in range(3 * depth):
            if depth == 0:
                break
            choice = self.random.random()
            try:
                if choice < 0.1:
                    term = conversion(term, self.any_type())
                elif choice < 0.16:
                    term = self.any_reduction(term)
                elif choice < 0.22:
                    term = self.any_method(term)
                else:
                    term = self.any_operation(term, depth // 2)
                depth -= 1
            except Refused as refusal:
                self.expect(refusal)
            except Unsuitable:
                pass
        return term

    def any_expression(self, start=None):
        start = start or self.any_place()
        term = self.grow(start, self.random.choice([1, 1, 2, 2, 3, 4, 6]))
        if term is start:
            raise Unsuitable
        return term

    def source_for(self, target):
        """An expression or a view with the type and shape of `target`, which it often overlaps."""
        relatives = [
            x for x in self.usable() if x.memory is target.memory and x.type == target.type
        ]
        start = target if self.chance(0.3) else None
        if not start and relatives and self.chance(0.5):
            start = self.part_of(self.random.choice(relatives), target.shape)
        start = start or self.place_of(target.shape)
        term = self.grow(start, self.random.choice([0, 0, 1, 1, 2, 3]))
        if term.shape != target.shape:
            raise Unsuitable
        return term if term.type == target.type else conversion(term, target.type)
