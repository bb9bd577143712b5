"""The parts of a program: each has its Lua text, and knows what it must be worth in the model."""
import math

import numpy as np

from elements import FLOAT, STORED, Array, Refused, Unsuitable, decode, encode, kind, number


def spell(value):
    """A Python value, or lists of them, as Lua."""
    if isinstance(value, (list, tuple)):
        return "{" + ", ".join(map(spell, value)) + "}"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, complex):
        return f"mw.complex({spell(value.real)}, {spell(value.imag)})"
    if isinstance(value, int):
        value = (value + 2**63) % 2**64 - 2**63
        return "math.mininteger" if value == -2**63 else str(value)
    return {"nan": "NAN", "inf": "INF", "-inf": "-INF"}.get(repr(value), repr(value))


class Memory:
    """One allocation. Its Places are NumPy's views of `bytes`, so they alias as buffers do."""

    def __init__(self, count):
        self.bytes = np.zeros(count, "u1")
        self.is_defined = True  # a plan's result is not, until the plan has run
        self.inexact = None  # the Array of a result that has yet to be checked and replaced
        # Nothing defines the bits of a computed NaN, so those must never be read as another type.
        self.has_computed_nan = self.has_two_types = False

    def save(self):
        return dict(vars(self)), self.bytes.copy()

    def restore(self, saved):
        vars(self).update(saved[0])
        self.bytes[:] = saved[1]


class Term:
    """An expression. `evaluate` gives its Array now, and `value` is that when it was written."""

    def __init__(self, text, evaluate, is_atom=True):
        self.text, self.evaluate = text, evaluate
        self.atom = text if is_atom else f"({text})"
        try:
            self.value = evaluate()
        except Refused as refusal:
            refusal.text = text
            raise
        self.type, self.shape = self.value.type, self.value.shape
        self.is_number = self.value.is_number


def literal(value):
    text = spell(value)
    return Term(text, lambda: number(value), not text.startswith("-"))


def derive(text, function, operands, is_atom=True):
    """The Term that is `function` of the operands' Arrays."""
    known = [[x.value for x in operands]]
    return Term(text, lambda: function(known.pop() if known else [x.evaluate() for x in operands]),
                is_atom)


class Place:
    """A variable that holds a buffer, or a view of one. It can stand for a Term."""
    is_number = False

    def __init__(self, text, memory, stored, type, is_read_only=False):
        self.text = self.atom = text
        self.memory, self.stored, self.type, self.shape = memory, stored, type, stored.shape
        self.is_read_only = is_read_only

    @staticmethod
    def allocate(text, type, shape):
        memory = Memory(math.prod(shape) * STORED[type].itemsize)
        return Place(text, memory, memory.bytes.view(STORED[type]).reshape(shape), type)

    def view(self, suffix, stored, type=None):
        return Place(self.text + suffix, self.memory, stored, type or self.type, self.is_read_only)

    def evaluate(self):
        if not self.memory.is_defined:
            raise Unsuitable
        return self.memory.inexact or Array(self.type, decode(self.stored, self.type))

    value = property(evaluate)

    def store(self, array):
        """Takes an Array of its type that broadcasts to its shape, or has as many elements."""
        values = array.values
        if kind(self.type) >= FLOAT and np.isnan(values).any():
            if self.memory.has_two_types:
                raise Unsuitable
            self.memory.has_computed_nan = True
        if values.size == self.stored.size:
            values = values.reshape(self.shape)
        self.stored[...] = encode(values, self.type)

    def slice(self, entries):
        """Each entry is an index, or (first, count, step), or () for a whole axis."""
        def index(entry):
            if isinstance(entry, int) or not entry:
                return entry if entry != () else slice(None)
            first, count, step = entry
            end = first + count * step
            return slice(first, end if end >= 0 else None, step) if count else slice(0, 0)
        stored = self.stored[tuple(map(index, entries))]
        entries = [entry[:2] if isinstance(entry, tuple) and entry[2:] == (1,) else entry
                   for entry in entries]
        if len(entries) > 1 or entries[0] == ():
            return self.view(":slice" + spell(entries), stored)
        if isinstance(entries[0], int):
            return self.view(f"[{entries[0]}]", stored)
        return self.view(f":slice({spell(entries[0])[1:-1]})", stored)

    def permute(self, order):
        rank = len(order)
        is_transpose = order == [*range(rank - 2), rank - 1, rank - 2]
        suffix = ":t()" if is_transpose else f":permute({spell(order)[1:-1]})"
        return self.view(suffix, self.stored.transpose(order))

    def expand(self, shape):
        made = self.view(f":expand({spell(shape)[1:-1]})", np.broadcast_to(self.stored, shape))
        made.is_read_only = True
        return made

    def reshape(self, shape):
        made = self.view(f":reshape({spell(shape)[1:-1]})", self.stored.reshape(shape))
        if made.stored.size and not np.may_share_memory(made.stored, self.stored):
            raise Refused("contiguous", made.text)
        return made

    def field(self, name, type):
        return self.view(
            f':field("{name}")', self.stored.real if name == "re" else self.stored.imag, type
        )

    def reinterpret(self, type):
        if self.memory.has_computed_nan or not self.stored.size:
            raise Unsuitable
        try:
            stored = self.stored.view(STORED[type])
        except ValueError:
            raise Unsuitable from None
        if not stored.flags.aligned:
            raise Unsuitable
        self.memory.has_two_types = True
        return self.view(f':reinterpret("{type}")', stored, type)
