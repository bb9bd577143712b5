"""Random views and numbers for a kernel, some made on the host and some in the kernel itself."""
import math
import re

from model import size_of
from script import environment, to_python


def listed(items):
    return ", ".join(map(str, items))


class Inputs:
    def __init__(self, random, disorder, blocks):
        """`disorder` is the chance of each choice that would keep a view from TMA."""
        self.random, self.disorder, self.blocks = random, disorder, blocks
        self.host, self.arguments, self.samples = {}, [], environment()
        self.samples["block"] = 0

    def chance(self, probability):
        return self.random.random() < probability

    def sample(self, text):
        return eval(to_python(text), self.samples)

    def declare(self, prefix, text, is_for_kernel=True):
        name = f"{prefix}{len(self.host)}"
        self.host[name], self.samples[name] = text, self.sample(text)
        if is_for_kernel and self.chance(0.85):
            self.arguments.append(name)
        return name

    def number(self, value):
        """Text for an integer: a constant, an argument, a param, or an element of a buffer."""
        if self.chance(0.6):
            return str(value)
        if not self.chance(self.disorder / 2):
            return self.declare("n", f"mw.param({value})" if self.chance(0.2) else str(value))
        return self.declare("m", f'mw.buffer("i64", {{9, {value}}})') + "[1]"

    def span(self, count, step, unit):
        """A range of `count` places, and a longer axis for it. Its ends are multiples of `unit`."""
        before, reach = unit * self.random.randrange(3), max(count - 1, 0) * abs(step) + 1
        length = -(-(before + reach + self.random.randrange(3)) // unit) * unit
        first = before + (reach - 1 if step < 0 else 0)
        return f"<{first}>, <{count}>" + (f", <{step}>" if step != 1 else ""), length

    def sliced(self, shape, unit, is_plain):
        steps = [1 if is_plain else self.random.choice([1, 1, 1, 2, 3, -1, -2]) for _ in shape]
        if not is_plain or self.chance(0.7):
            units = [1] * (len(shape) - 1) + [unit]
            ranges, lengths = zip(*map(self.span, shape, steps, units))
            return ":slice({{" + "}, {".join(ranges) + "}})", list(lengths)
        first, length = self.span(shape[0], self.random.choice([1, 2, -1]), 1)
        return f":slice({first})", [length, *shape[1:]]

    def picked(self, shape, is_plain, index=None):
        length = self.blocks if index else self.random.randint(1, 3)
        index = index or f"<{self.random.randrange(length)}>"
        axis = self.random.randrange(len(shape) + (not is_plain))
        step = f":slice({{{'{}, ' * axis}{index}}})" if axis else f"[{index}]"
        return step, [*shape[:axis], length, *shape[axis:]]

    def view(self, dtype, shape, is_written=False, is_for_block=False):
        """A new view with that shape. Its steps are chosen backwards, from the last one."""
        is_plain = not self.chance(self.disorder)
        unit = 16 // size_of(dtype) if is_plain or self.chance(0.4) else 1
        steps, shape = [], list(shape)

        def before(step, earlier_shape):
            steps.insert(0, step)
            shape[:] = earlier_shape

        if not is_written and min(shape) > 0 and self.chance(self.disorder / 5):
            axis = self.random.randrange(2)
            before(f":expand(<{shape[0]}>, <{shape[1]}>)", [*shape[:axis], 1, *shape[axis + 1:]])
        if self.chance(0.35):
            before(":t()", shape[::-1])
        if is_for_block and self.blocks > 1:
            before(*self.picked(shape, is_plain, "block"))
        for _ in range(2):
            if len(shape) < 4 and math.prod(shape) < 20000 and self.chance(0.2):
                before(*self.picked(shape, is_plain))
        if not is_plain and len(shape) > 2 and self.chance(0.4):
            axes = self.random.sample(range(len(shape)), len(shape))
            before(f":permute({listed(axes)})", [shape[axes.index(n)] for n in range(len(axes))])
        if min(shape) == 0 or shape[-1] % unit != 0 or self.chance(0.6):
            before(*self.sliced(shape, unit, is_plain or math.prod(shape) > 20000))
        count, offset = math.prod(shape), unit * self.random.randint(1, 5)
        before(f":reshape({listed(f'<{length}>' for length in shape)})", [count])
        before(f":slice(<{offset}>, <{count}>)", [offset + count + 7])
        memory = self.declare("m", f'filled("{dtype}", {shape[0]}, {len(self.host)})', False)
        return self.split(memory, steps)

    def split(self, memory, steps):
        """The host takes the first steps, and the kernel the rest. `<n>` marks a number."""
        most = next((n for n, step in enumerate(steps) if "block" in step), len(steps))
        count = most if self.chance(0.6) else self.random.randint(0, most)
        name = self.declare("v", memory + re.sub("[<>]", "", "".join(steps[:count])))
        rest = "".join(steps[count:])
        if not self.chance(self.disorder):  # the compiler must be able to see the alignment
            rest = re.sub(r"<(\d+)>(?=, <\d+>\}\}|\))", r"\1", rest)
        return name + re.sub("<(.*?)>", lambda n: self.number(int(n[1])), rest)
