"""A random program as text: the Lua script that runs it, and the model's run of the same lines.

Programs keep to a part of Lua that a few substitutions turn into Python, a statement to a line:

    for x, y in mw.pipeline(3, function(k) return a:tile(8, 8, 0, k), k end, {stages = 2}) do
    for x, y in mw.pipeline(3, lambda k: (a.tile(8, 8, 0, k), k), dict(stages=2)):
"""
import dataclasses
import functools
import re
import types

import numpy as np

import model
from model import NOBODY, Memory, Tile, View, require

SUBSTITUTIONS = [
    (r"\blocal ", ""), (r":(?=\w)", "."), ("~=", "!="), (r" \^ ", " ** "), (" ~ ", " ^ "),
    (r"\{(\w+) = (\w+)\}", r"dict(\1=\2)"), (r"\{", "["), (r"\}", "]"),
    (r"function\((.*?)\) return (.*?) end", r"lambda \1: (\2)"),
    (r"^( *)for (\w+) = (.*) do$", r"\1for \2 in steps(\3):\n\1  pass"),
    (r"^( *)(.*) (do|then)$", r"\1\2:\n\1  pass"), (r"^( *)else$", r"\1else:\n\1  pass"),
    (r" then (\w+) end$", r": \1"), (r"^ *end$", ""), (r"\bassert\(.*", "pass"),
]


@functools.lru_cache(None)
def to_python(line):
    for pattern, replacement in SUBSTITUTIONS:
        line = re.sub(pattern, replacement, line)
    return line


def filled(dtype, count, salt):
    values = ((np.arange(count) + salt) ** 2 * 2654435761 >> 13 & 65535) % 7 - 3
    return View(Memory(dtype, values > 0 if dtype == "bool" else values), np.arange(count))


def listed(dtype, values):
    return View(Memory(dtype, np.array(values)), np.arange(len(values)))


def shared(dtype, *shape):
    count = np.prod(shape)
    return View(Memory(dtype, np.zeros(count, int), False), np.arange(count).reshape(shape))


def by_threads(view):
    """Thread code takes elements in row-major order, so it races with itself in another order."""
    order = np.arange(view.places.size).reshape(view.shape)
    earlier = view.memory.thread[view.places]
    require(not view.is_expanded and ((earlier == NOBODY) | (earlier == order)).all())
    view.memory.thread[view.places] = order
    return order


def set_each(view, n):
    view.memory.write(view.places, (by_threads(view) + n) % 5)


def update_each(view, n):
    view.memory.write(view.places, (view.memory.read(view.places) + by_threads(view) + n) % 5)


def count_into(counter):
    counter.memory.values[0] += 5


def look_up(view, r, c):
    return view.memory.read(view.places[r % view.shape[0], c % view.shape[1]])


EACH = """(m, n)
  for e = mw.thread_idx_x(), #m * m:dim(1) - 1, mw.block_dim_x() do
    local r, c = e // m:dim(1), e %% m:dim(1)
    m[r][c] = (%s) %% 5
  end
end"""

# The functions that a program may call: in Lua after the name, and in the model.
HELPERS = {
    "filled": ("""(dtype, count, salt)
  local list = {}
  for i = 1, count do
    list[i] = ((i - 1 + salt) * (i - 1 + salt) * 2654435761 >> 13 & 65535) % 7 - 3
    if dtype == "bool" then list[i] = list[i] > 0 end
  end
  return mw.buffer(dtype, list)
end""", filled),
    "set_each": (EACH % "e + n", set_each),
    "update_each": (EACH % "m[r][c] + e + n", update_each),
    "count_into": ("(counter) if mw.thread_idx_x() < 5 then mw.atomic_add(counter, 0, 1) end end",
                   count_into),
    "count_threads": ("(n) return mw.block_sum(mw.thread_idx_x() < n and 1 or 0) end",
                      lambda n: min(max(n, 0), 32) if n <= 32 else require(False)),
    "look_up": ("(m, r, c) return m[r % #m][c % m:dim(1)] end", look_up),
    "pick": ("(p, a, b) if p then return a else return b end end", np.where),
    "add_up_to": ("(a, n) for i = 1, n do a = a + i end return a end",
                  lambda a, n: a + n * (n + 1) // 2),
    "add": ("(a, b) return a + b end", np.add),
    "xor": ("(a, b) return a ~ b end", np.bitwise_xor),
    "both": ("(a, b) return a and b end", np.logical_and),
    "either": ("(a, b) return a or b end", np.logical_or),
}


class Intrinsic:
    """It takes tiles, as a map, or their elements."""

    def __init__(self, function):
        self.function, self.reduce = function, getattr(function, "reduce", None)

    def __call__(self, *operands):
        has_tile = any(isinstance(operand, Tile) for operand in operands)
        return model.apply(self.function, *operands) if has_tile else self.function(*operands)


def environment():
    mw = types.SimpleNamespace(
        tile=lambda dtype, rows, columns, value=0: Tile(dtype, np.full((rows, columns), value)),
        pipeline=model.pipeline, buffer=listed, shared=shared, param=lambda n: n,
        sync_threads=lambda: None, max=Intrinsic(np.maximum), min=Intrinsic(np.minimum),
        abs=Intrinsic(np.abs), floor=Intrinsic(np.floor), sqrt=Intrinsic(np.sqrt),
        fma=Intrinsic(lambda a, b, c: a * b + c), block_idx_x=lambda: 0, block_idx_y=lambda: 0)
    for dtype in [*model.FLOATS, *model.INTEGERS, "bool"]:
        setattr(mw, dtype, functools.partial(Tile.astype, dtype=dtype))
    return {"mw": mw, "true": True, "false": False,
            "steps": lambda first, last, step=1: range(first, last + 1, step),
            **{name: helper[1] for name, helper in HELPERS.items()}}


def mentions(name, text):
    return re.search(rf"\b{name}\b", text) is not None


@dataclasses.dataclass
class Script:
    host: dict  # an expression for each name, in order
    arguments: list  # those names that are passed, and not captured
    body: list  # the kernel's lines
    grid: tuple
    block: int  # or None
    in_plan: bool

    def used(self):
        """The part of `host` that the kernel needs."""
        text, names = "\n".join(self.body), []
        for name in reversed(self.host):
            if mentions(name, text):
                text, names = text + "\n" + self.host[name], [name] + names
        return {name: self.host[name] for name in names}

    def buffers(self):
        return [name for name, text in self.used().items() if text.startswith(("filled", "mw.b"))]

    def expected(self):
        """Each buffer's elements after the launch, sentinels and inputs included."""
        names, Memory.block = environment(), None
        for name, text in self.used().items():
            names[name] = eval(to_python(text), names)
        exec("def kernel():\n  pass\n" + "\n".join("  " + to_python(line).replace("\n", "\n  ")
                                                   for line in self.body), names)
        try:
            for Memory.block, (y, x) in enumerate(np.ndindex(self.grid[::-1])):
                names["mw"].block_idx_x, names["mw"].block_idx_y = lambda: x, lambda: y
                names["kernel"]()
        finally:
            Memory.block = None
        return {name: names[name].memory.values for name in self.buffers()}

    def text(self):
        """A Lua script that runs the kernel, and leaves its buffers in locals."""
        host = self.used()
        arguments = [name for name in self.arguments if name in host]
        block = f", block = {self.block}" if self.block else ""
        config = f"{{grid = {{{self.grid[0]}, {self.grid[1]}}}{block}}}"
        launch = f"kernel:launch({', '.join([config] + arguments)})"
        program = "\n".join([
            *(f"local {name} = {text}" for name, text in host.items()),
            f"local kernel = mw.kernel(function({', '.join(arguments)})",
            *("  " + line for line in self.body),
            "end)",
            f"mw.plan(function() {launch} end):run()" if self.in_plan else launch,
            "mw.sync()",
            "for _, finding in ipairs(mw.findings()) do error(finding.message, 0) end\n"])
        helpers = [f"local function {name}{lua}\n" for name, (lua, _) in HELPERS.items()
                   if mentions(name, program)]
        return 'local mw = require "moonwarp"\n' + "".join(helpers) + program
