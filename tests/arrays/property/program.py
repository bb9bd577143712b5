"""Writes random programs on buffers, and runs each statement on a model of eager NumPy arrays.

    python3 program.py FIRST_SEED PROGRAMS STEP

A program's checks name its *records*, which hold the elements that are too many to write out. The
output is for harness.lua: for each program its source and its records, as counted strings.
"""
import math
import random
import struct
import sys

import numpy as np

from elements import (BOOLEAN, FLOAT, INTEGER, TYPES, Array, Refused, Unsuitable, cast, decode,
                      encode, kind, number, parts_of)
from expressions import Expressions, conversion, operation
import operators
import reductions
import samples
from terms import Place, Term, derive, literal, spell

STATEMENTS = 14
LARGE_EVERY = 4  # the seeds that this divides have large shapes
MOST_WRITTEN_OUT = 12  # elements


def counted(*strings):
    return b"".join(struct.pack("<I", len(each)) + each for each in strings)


class Param:
    def __init__(self, name, value):
        self.name, self.value = name, value

    def term(self):
        return Term(self.name, lambda: number(self.value))


class Program(Expressions):
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.is_large = seed % LARGE_EVERY == 0
        self.types = self.random.sample(TYPES, 3) + [self.random.choice(["f32", "f64", "i32"])]
        self.lines, self.records, self.names = [], [], 0
        self.variables, self.memories, self.params, self.plans, self.outsiders = [], [], [], [], []
        self.steps = None  # of the plan that is being recorded
        # Nothing orders another stream's work against a write that Moonwarp does not know of.
        self.has_streams = self.chance(0.4)

    def chance(self, probability):
        return self.random.random() < probability

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def line(self, text):
        self.lines.append(text if self.steps is None else "  " + text)

    def perform(self, text, effect):
        """Adds a statement that a plan can record. `effect` raises before it changes anything."""
        effect()
        self.line(text)
        if self.steps is not None:
            self.steps.append(effect)

    def record(self, type, stored, array=None):
        """Its number. Floats have their bounds too, as doubles."""
        ends = []
        if array and kind(type) >= FLOAT:
            ends = [parts_of(end).astype("<f8").tobytes() for end in array.ends]
        head = f"{type} {' '.join(map(str, stored.shape))}".encode()
        self.records.append(counted(head, stored.tobytes(), *ends))
        return len(self.records)

    def expected(self, array):
        return self.record(array.type, encode(array.values, array.type), array)

    def expect(self, refusal):
        # A plan cannot look at a divisor, and would keep the steps that came before the error.
        if self.steps is None and refusal.text and self.chance(0.3):
            self.line(f'refuses("{refusal}", function() local _ = {refusal.text} end)')

    def stream(self, prefix=", "):
        is_given = self.has_streams and self.chance(0.5)
        return prefix + self.random.choice(["one", "other"]) if is_given else ""

    # Variables

    def usable(self):
        return [x for x in self.variables if x.memory.is_defined]

    def variable(self):
        """Recent ones are likelier. An inexact result is checked and replaced before it is used."""
        usable = self.usable() or [self.new_buffer(self.any_type(), self.any_shape())]
        place = usable[max(self.random.randrange(len(usable)) for _ in range(2))]
        self.make_exact(place)
        return place

    def make_exact(self, place):
        if place.memory.inexact:
            if self.steps is not None:
                raise Unsuitable
            self.line(f"check_and_replace({place.text}, {self.expected(place.memory.inexact)})")
            place.memory.inexact = None

    def any_shape(self):
        return samples.shape(self.random, self.is_large)

    def declare(self, place, text):
        """A plan's variables are declared before it."""
        self.line(f"{'local ' * (self.steps is None)}{place.text} = {text}")
        self.variables.append(place)
        if not any(place.memory is memory for memory in self.memories):
            self.memories.append(place.memory)
        return place

    def bind(self, term):
        """A variable for a result, which has memory of its own."""
        place = Place.allocate(self.name("r"), term.type, term.shape)
        if term.value.bounds and self.steps is not None:
            raise Unsuitable
        place.store(term.value)
        place.memory.inexact = term.value if term.value.bounds else None
        if self.steps is not None:
            self.steps.append(lambda: self.assign(place, term.evaluate()))
        return self.declare(place, term.text)

    @staticmethod
    def assign(place, array):
        if array.bounds:
            raise Unsuitable
        place.store(array)
        place.memory.is_defined = True

    def new_buffer(self, type, shape):
        stored = samples.elements(self.random, type, shape)
        array = Array(type, decode(stored, type))
        text = f'data("{type}", {spell(shape)}, {self.record(type, stored)})'
        if 0 < stored.size <= MOST_WRITTEN_OUT and not (
            type == "e5m2" and np.isinf(array.values).any()
        ):
            return self.bind(
                Term(f'mw.buffer("{type}", {spell(array.values.tolist())})', lambda: array)
            )
        place = self.bind(Term(text, lambda: array))
        return place

    def add_buffer(self):
        type, shape, choice = self.any_type(), self.any_shape(), self.random.random()
        if choice < 0.8:
            return self.new_buffer(type, shape)
        if choice < 0.9:
            name, count = self.random.choice([("zeros", 0), ("ones", 1)])
            text, values = f'mw.{name}("{type}", {spell(shape)[1:-1]})', np.full(shape, count)
        else:
            text, values = f'mw.arange("{type}", {math.prod(shape)})', np.arange(math.prod(shape))
        return self.bind(Term(text, lambda: Array(type, cast(values, type))))

    def add_result(self):
        self.bind(self.any_expression())

    def add_reduction(self):
        self.bind(self.any_reduction(self.grow(self.any_place(), self.random.randint(0, 2))))

    def add_view(self):
        view = self.any_view(self.any_place())
        self.declare(Place(self.name("v"), view.memory, view.stored, view.type, view.is_read_only),
                     view.text)

    def add_copy(self):
        place = self.any_place()
        suffixes = [":to(mw.device())", ":contiguous()"]
        suffix = self.random.choice(
            suffixes + [':to("lua"):to(mw.device())'] * (self.steps is None)
        )
        if suffix == ":contiguous()" and place.stored.flags.c_contiguous:
            same = Place(self.name("v"), place.memory, place.stored, place.type, place.is_read_only)
            self.declare(same, place.text + suffix)
        else:
            self.bind(Term(place.text + suffix, place.evaluate))

    def add_long_chain(self):
        """More operators, or more inputs, than one kernel takes."""
        start = self.any_place()
        if kind(start.type) not in (INTEGER, FLOAT) or start.stored.size > 2000:
            raise Unsuitable
        count, name = self.random.randint(33, 45), f"r{self.names + 2}"
        rows = self.new_buffer(start.type, (count, start.shape[-1]))
        outer, inner = self.random.choice([("+", "-"), ("-", "+"), ("max", "-"), ("+", "*")])
        is_by_rows = self.chance(0.5)

        def link(total, i):
            operand = rows.slice([i if is_by_rows else 0]).evaluate()
            return operators.apply(outer, [operators.apply(inner, [total, number(i % 3)]), operand])

        def evaluate():
            total = start.evaluate()
            for i in range(count):
                total = link(total, i)
            return total

        row, step = f"{rows.text}[{'i' if is_by_rows else 0}]", f"{name} {inner} i % 3"
        step = step.replace("i % 3", "(i % 3)")
        body = f"mw.max({step}, {row})" if outer == "max" else f"({step}) {outer} {row}"
        self.bind(Term(f"{start.text} for i = 0, {count - 1} do {name} = {body} end", evaluate))

    def drop(self):
        place = self.random.choice(self.variables or [self.variable()])
        self.variables.remove(place)
        self.line(f"{place.text} = nil")

    def free(self):
        place = self.random.choice(self.usable() or [self.variable()])
        if any(place.memory is owner.memory for owner, _ in self.outsiders):
            raise Unsuitable
        freed = [x for x in self.variables if x.memory is place.memory]
        self.variables = [x for x in self.variables if x.memory is not place.memory]
        self.line(f"{place.text}:free()")
        if self.steps is None and self.chance(0.3):
            self.line(f'refuses("freed", function() local _ = {freed[0].text}:eq(1) end)')

    # Reads

    def check(self, term):
        self.line(f"check({term.text}, {self.expected(term.value)})")

    def check_variable(self):
        self.check(self.any_place())

    def check_expression(self):
        self.check(self.any_expression())

    def any_element(self, place):
        """Its text, and a Place with one axis."""
        if not place.stored.size:
            raise Unsuitable
        at = [self.random.randrange(length) for length in place.shape]
        return (place.text + "".join(f"[{i}]" for i in at),
                place.slice(at[:-1] + [(at[-1], 1, 1)]))

    def check_element(self):
        text, element = self.any_element(self.any_place())
        self.line(f"check_value({text}, {self.expected(element.value)})")

    def check_total(self):
        term = self.grow(self.any_place(), self.random.randint(0, 3))
        name = self.random.choice(reductions.NAMES)
        if len(term.shape) == 1 and self.chance(0.3):
            other = self.place_of(term.shape)
            total = derive(
                f"{term.atom}:dot({other.text})", lambda x: reductions.dot(*x), [term, other]
            )
        else:
            total = derive(f"{term.atom}:{name}()",
                           lambda x: reductions.reduce(name, *x, is_number=True), [term])
        self.line(f"check_value({total.text}, {self.expected(total.value)})")

    # Writes

    def any_target(self):
        """It is likely to be an input of a result that has not been read."""
        place = self.random.choice(self.usable() or [self.variable()])
        self.make_exact(place)
        while self.chance(0.4):
            place = self.any_view(place)
        if place.is_read_only:
            self.expect(Refused("read-only", f"{place.text}:copy({place.text})"))
            raise Unsuitable
        return place

    def write(self, text, target, term):
        self.perform(text, lambda: self.assign(target, term.evaluate()))

    def element_for(self, type):
        """A Term for a number that a buffer of the type takes, whose Array is of that type."""
        params = [x.term() for x in self.params if kind(x.term().type) == kind(type)]
        if params and self.steps is not None:
            value = self.random.choice(params)
        else:
            value = literal(samples.number(self.random, kind(type)))
        return derive(value.text, lambda x: Array(type, cast(x[0].values, type)), [value])

    def set_element(self):
        text, element = self.any_element(self.any_target())
        value = self.element_for(element.type)
        self.write(f"{text} = {value.text}", element, value)

    def fill(self):
        target = self.any_target()
        value = self.element_for(target.type)
        self.write(f"{target.text}:fill({value.text}{self.stream()})", target, value)

    def copy(self):
        target = self.any_target()
        source = self.source_for(target)
        if not isinstance(source, Place) and self.chance(0.3):
            source = self.bind(source)
        self.write(f"{target.text}:copy({source.text}{self.stream()})", target, source)

    def copy_table(self):
        target = self.any_target()
        if not 0 < target.stored.size <= 2 * MOST_WRITTEN_OUT:
            raise Unsuitable
        values = decode(samples.elements(self.random, target.type, target.shape), target.type)
        table = Term(spell(values.tolist()), lambda: Array(target.type, cast(values, target.type)))
        self.write(f"{target.text}:copy({table.text})", target, table)

    def reduce_into(self):
        targets = []

        def out(array):
            targets.append(self.place_of(array.shape, [array.type]))
            return targets[0].text

        term = self.any_reduction(self.grow(self.any_place(), self.random.randint(0, 2)), out)
        if targets[0].is_read_only:
            raise Unsuitable
        self.write(f"local _ = {term.text}", targets[0], term)

    def compute_into(self):
        target = self.any_target()
        start = target if self.chance(0.4) else self.place_of(target.shape)
        if target.type == "bool":
            name = self.random.choice(list(operators.COMPARISONS))
            term = operation(name, [start, self.partner(start, 1, False)])
        elif self.chance(0.5):
            term = operation("where", [start, self.source_for(target), target])
        else:
            term = conversion(self.grow(start, 1), target.type)
        if term.shape != target.shape:
            raise Unsuitable
        self.write(f"local _ = {term.text[:-1]}, {{out = {target.text}}})", target, term)

    def launch(self):
        target = self.any_target()
        source = self.source_for(target)
        overlaps = isinstance(source, Place) and np.shares_memory(source.stored, target.stored)
        if len(target.shape) > 2 or overlaps:
            raise Unsuitable
        config = f"{{cover = {target.stored.size}{self.stream(', stream = ')}}}"
        text = self.random.choice(
            [
                "mirror:launch({2}, {0}, {1})",
                "mirror_into({0}):launch({2}, {1})",
                "mirror_of({1}):launch({2}, {0})",
            ]
        )

        def mirrored(arrays):
            if arrays[0].bounds:
                raise Unsuitable
            return Array(target.type, cast(arrays[0].values[::-1], target.type))

        self.write(text.format(target.text, source.text, config), target,
                   derive("", mirrored, [source]))

    def map(self):
        target = self.any_target()
        if kind(target.type) == BOOLEAN:
            raise Unsuitable
        a, b = self.source_for(target), self.source_for(target)
        name, symbol = self.random.choice([("add", "+"), ("subtract", "-")])
        term = operation(symbol, [a, b])
        if self.chance(0.7):
            self.write(f"K.map({name}, {target.text}, {a.text}, {b.text})", target, term)
        else:
            self.bind(Term(f"{a.atom}:map({name}, {b.text})", term.evaluate))

    # Memory that changes with no sign of it

    def add_outsider(self):
        """A second buffer over the same bytes, of which Moonwarp knows only the address."""
        if self.has_streams:
            raise Unsuitable
        choice, place = self.random.choice(["address", "lent", "pinned"]), self.variable()
        if not place.stored.size or not place.stored.flags.c_contiguous or place.is_read_only:
            raise Unsuitable
        if choice != "address":
            place = self.bind(Term(f"{choice}({place.text})", place.evaluate))
        outsider = self.name("outsider")
        self.line(f"local {outsider} = outside({place.text})")
        self.outsiders.append((place, outsider))
        self.bind(self.any_expression(place))
        self.write_outside()

    def write_outside(self):
        if not self.outsiders:
            raise Unsuitable
        place, outsider = self.random.choice(self.outsiders)
        stored = samples.elements(self.random, place.type, place.shape)
        place.stored[...] = stored
        self.line(f"{outsider}({self.record(place.type, stored)})")

    # Plans, and the rest

    def add_param(self):
        param = Param(
            self.name("p"), samples.number(self.random, self.random.choice([0, 1, 1, 2, 2]))
        )
        self.params.append(param)
        self.line(f"local {param.name} = mw.param({spell(param.value)})")

    def set_param(self):
        if not self.params:
            raise Unsuitable
        param = self.random.choice(self.params)
        param.value = samples.number(self.random, kind(param.term().type))
        self.line(f"{param.name}:set({spell(param.value)})")

    def add_plan(self):
        """The model runs the steps as they are written, and then puts everything back."""
        if self.chance(0.5):
            self.add_param()
        saved = [x.save() for x in self.memories]
        first_name, first_line = self.names, len(self.lines)
        self.steps = []
        self.add_statements(IN_PLANS, self.random.randint(1, 4))
        steps, self.steps = self.steps, None
        for memory, state in zip(self.memories, saved):
            has_two_types = memory.has_two_types
            memory.restore(state)
            memory.has_two_types = has_two_types
        for memory in self.memories[len(saved):]:
            memory.is_defined = False
        names = [text.split()[0] for text in self.lines[first_line:] if text.split()[1:2] == ["="]]
        names = [
            name
            for name in dict.fromkeys(names)
            if name[1:].isdigit() and int(name[1:]) > first_name
        ]
        name = self.name("plan")
        self.lines[first_line:first_line] = [f"local {', '.join(names)}"] * bool(names) + [
            f"local {name} = mw.plan(function()"]
        self.line("end)")
        self.plans.append((name, steps))
        self.add_statements([Program.add_result, Program.set_param, Program.run_plan], 1)
        self.run_plan()

    def run_plan(self):
        if not self.plans:
            raise Unsuitable
        (name, steps), times = self.random.choice(self.plans[-2:]), self.random.choice([1, 1, 2, 3])
        saved = [x.save() for x in self.memories]
        try:
            for step in steps * times:
                step()
        except (Refused, Unsuitable):
            for memory, state in zip(self.memories, saved):
                memory.restore(state)
            raise Unsuitable from None
        self.line(f"{name}:run({times}{self.stream()})")
        if self.steps is not None:
            self.steps += steps * times

    def collect(self):
        mode = self.random.choice(
            ["collect", "step", "stop", "restart", "generational", "incremental"]
        )
        self.line(f'collectgarbage("{mode}")')

    def synchronise(self):
        self.line(self.random.choice(["mw.sync()", "one:sync()"]))

    def add_statements(self, choices, count):
        for _ in range(10 * count):
            try:
                self.random.choice(choices)(self)
                count -= 1
            except Refused as refusal:
                self.expect(refusal)
            except Unsuitable:
                pass
            if count == 0:
                return

    def generate(self):
        self.line(f'collectgarbage("{self.random.choice(["generational", "incremental"])}")')
        if self.chance(0.25):
            self.line('collectgarbage("stop")')
        self.add_statements([Program.add_buffer], 2)
        self.add_statements(ANYWHERE, STATEMENTS)
        for place in self.random.sample(self.usable(), len(self.usable())):
            self.check(place)
        return counted("\n".join(self.lines).encode(), counted(*self.records))


def weighted(**weights):
    return [getattr(Program, name) for name, weight in weights.items() for _ in range(weight)]


IN_PLANS = weighted(add_result=30, add_reduction=8, add_view=4, add_copy=2, add_buffer=2,
                    add_long_chain=1, drop=4, free=2, fill=6, copy=16, reduce_into=4,
                    compute_into=3, launch=6, map=4, run_plan=2, collect=3)
ANYWHERE = IN_PLANS + weighted(check_variable=4, check_expression=5, check_element=3, check_total=8,
                               set_element=5, copy_table=2, add_outsider=4, write_outside=3,
                               add_param=1, set_param=3, add_plan=6, run_plan=6, synchronise=1)

if __name__ == "__main__":
    np.seterr(all="ignore")
    first, count, step = map(int, sys.argv[1:])
    for seed in range(first, first + count * step, step):
        sys.stdout.buffer.write(counted(Program(seed).generate()))
        sys.stdout.buffer.flush()
