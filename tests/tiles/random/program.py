"""Writes the random tile program of a seed.

Each name in sight has a sample of its value, so an expression's type and shape come from the model.
A statement is kept only if the model can then run the whole program.
"""
import contextlib
import random

from model import FLOATS, INTEGERS, Unsuitable, Window, kind_of, largest, require, size_of
from script import Script, mentions
from views import Inputs, listed

TYPES = [*FLOATS, *INTEGERS, "bool"] + ["f32", "f16", "bf16", "i32"] * 3
FAR_OFF = [-1, -1, -2, 7, 1 << 24, 1 << 26, 1 << 31, 1 << 32, -(1 << 31), -(1 << 32), 1 << 58,
           1 << 62, (1 << 63) - 1, 1 - (1 << 63)]

# The types of a product: its factors, its sum, and its options.
FAST_PRODUCTS = [
    *[("f16", "f16", "f32", ""), ("bf16", "bf16", "f32", "")] * 6,
    *[(x, y, "f32", "") for x in ("e4m3", "e5m2") for y in ("e4m3", "e5m2")],
    *[(x, y, "i32", "") for x in ("i8", "u8") for y in ("i8", "u8")],
    *[("f32", "f32", "f32", ", {tf32 = true}")] * 3,
]
PRODUCTS = FAST_PRODUCTS + [
    *[("f32", "f32", "f32", "")] * 3,
    ("f32", "f16", "f32", ""), ("bf16", "f32", "f32", ""), ("f64", "f64", "f64", ""),
    ("f32", "f16", "f64", ""), ("i32", "i16", "i32", ""), ("i8", "u32", "i64", ""),
]

# A, B and C are tiles of numbers, F of floats, I of integers and P of booleans. The first has the
# result's shape, and the others may be repeated. N is a number, and V a view of numbers.
MAPS = [
    "(A + B)", "(A - B)", "(A * B)", "(A * N)", "(N - A)", "(-A)", "(A % 7)", "(A // 2)",
    "(A * 2.0)", "(F ^ 2)", "mw.floor(F / 2)", "mw.max(A, B)", "mw.min(N, A)", "mw.abs(A)",
    "mw.fma(F, B, C)", "(I & 6)", "(5 | I)", "(I ~ N)", "(~I)", "(I << 3)", "(I * 1000003)",
    "A:map(mw.abs)", "A:map(mw.max, B)", "A:map(function(a) return a * 2 + N end)",
    "A:map(function(a, b, c) return a * b - c end, B, C)",
    "A:map(function(a, n, p) return pick(p, a, n) end, N, true)",
    "A:map(function(a, b) return a < b end, B)", "A:map(function(a) return a ~= 0 end)",
    "P:map(function(p, a) return pick(p, a, -a) end, B)", "P:map(either, Q)",
    "A:map_at(function(r, c, a) return pick(c <= r + N, a, 1) end)",
    "A:map_at(function(r, c, a, b) return a + b + (r * 3 + c) % 11 end, B)",
    "A:map_at(function(r, c, a) return add_up_to(a, (r + c) % 3) end)",
    "A:map_at(function(r, c, a) return a + look_up(V, r, c) end)",
]
KINDS = {"A": "float integer", "B": "float integer", "C": "float integer", "F": "float",
         "I": "integer", "P": "bool", "Q": "bool"}
FOLDS = {"float": ["add", "mw.max", "mw.min"], "integer": ["add", "mw.max", "mw.min", "xor"],
         "bool": ["both", "either"]}


def choose_lengths(choice, is_fast):
    """The lengths of a program's tiles, how many elements one may have, and how many statements."""
    if is_fast:
        m, n, k = choice([(64, 8, 32), (64, 32, 32), (64, 64, 64), (64, 96, 32), (64, 256, 32),
                          (64, 32, 128), (128, 32, 32), (128, 64, 64), (128, 128, 32),
                          (192, 32, 32), (256, 32, 32), (256, 64, 32)])
        return [m, n, k], m * max(n, k), 2
    return choice([
        *[([choice([64, 128]), choice([16, 24, 32, 64]), choice([16, 32, 64])], 8192, 3)] * 3,
        *[([choice([16, 32, 48, 80, 192]), choice([8, 24, 96]), choice([16, 32])], 6144, 3)] * 4,
        *[([choice(range(1, 20)), choice(range(1, 40)), choice([1, 2, 4, 8, 16])], 800, 5)] * 6,
        *[([choice([1, 2, 3, 8]), choice([100, 257, 1000]), choice([5, 16, 33])], 5000, 3)] * 4,
        (choice([[128, 384, 16], [256, 192, 32], [1, 4096, 2], [127, 129, 3]]), 49152, 1),
    ])


def type_of(tile):
    """What a variable's tiles must agree in."""
    return tile.dtype, tile.shape, tile.is_turned


class Program(Inputs):
    def __init__(self, seed):
        source = random.Random(seed)
        self.choice = source.choice
        self.grid = self.choice([(1, 1), (1, 1), (2, 1), (1, 2), (3, 1), (2, 2)])
        # Few programs would get a producer warp and wgmma by chance, so a third are made to.
        self.is_fast = seed % 3 == 0
        disorder = 0.01 if self.is_fast else self.choice([0.1, 0.7])
        super().__init__(source, disorder, self.grid[0] * self.grid[1])
        self.products = FAST_PRODUCTS if self.is_fast else PRODUCTS
        self.lengths, self.most, self.count = choose_lengths(self.choice, self.is_fast)
        blocks = [n for n in (32, 64, 128, 128, 256, 256, 512, 1024) if self.most <= 192 * n]
        self.block = self.choice(blocks) if self.chance(0.4) else None
        self.in_plan = self.chance(0.15)
        self.body, self.level, self.loops, self.names_made = [], 0, 0, 0
        # What is in sight: tiles to read; those of them that may be changed; small numbers.
        self.tiles, self.variables, self.numbers = [], [], []
        self.read, self.written = [], []  # views
        self.line("local bx, by = mw.block_idx_x(), mw.block_idx_y()")
        self.line(f"local block = by * {self.grid[0]} + bx")
        self.samples.update(bx=0, by=0)
        if self.blocks > 1:
            self.numbers += ["bx", "by"]

    def script(self):
        return Script(self.host, self.arguments, self.body, self.grid, self.block, self.in_plan)

    def line(self, text):
        self.body.append("  " * self.level + text)

    def name(self, prefix, value):
        self.names_made += 1
        self.samples[f"{prefix}{self.names_made}"] = value
        return f"{prefix}{self.names_made}"

    def local(self, prefix, text, *lists):
        name = self.name(prefix, self.sample(text))
        self.line(f"local {name} = {text}")
        for names in lists:
            names.append(name)
        return name

    def shape(self, count=2):
        """Lengths of which any two make a tile that is not too large."""
        while True:
            lengths = self.lengths[:count] if self.chance(0.8 if self.is_fast else 0.5) else \
                [self.choice(self.lengths) for _ in range(count)]
            if sorted(lengths)[-1] * sorted(lengths)[-2] <= self.most:
                return tuple(lengths)

    def small_number(self):
        if self.numbers and self.chance(0.5):
            return self.choice(self.numbers)
        return self.number(self.random.randrange(4))

    def condition(self):
        return f"{self.small_number()} {self.choice(['<', '==', '~=', '>='])} {self.number(1)}"

    # Windows and tiles

    def index(self, count):
        """Mostly one of an axis's `count` tiles."""
        if self.chance(0.04):
            return self.number(self.choice(FAR_OFF))
        if self.numbers and self.chance(0.6):
            name = self.choice(self.numbers[-2:])
            return self.choice([name, f"{name} - 1"] + [f"{name} % {count}"] * 6)
        return self.number(self.choice([count - 1, self.random.randrange(count)]))

    def length(self, tile, count):
        """An axis with `count` tiles, of which the last may be ragged."""
        if self.chance(0.015):
            return 0
        return tile * count - (self.random.randrange(tile) if self.chance(0.55) else 0)

    def window(self, dtype, shape, is_written=False, turn=None, count=None):
        """If `turn` is given, it counts `count` tiles along one axis."""
        if self.chance(0.08):
            return self.window(dtype, shape[::-1], is_written, turn, count) + ":t()"
        counts = [self.choice([1, 2, 2]), self.choice([1, 2, 2])]
        axis = self.random.randrange(2)
        may_change = is_written or self.chance(0.05 if self.is_fast else 0.3)
        views = self.written if may_change else self.read
        known = [view for view in views if self.sample(view).dtype == dtype]
        if known and self.chance(0.5 if views is self.written else 0.25):
            view = self.choice(known)
            counts = [max(1, -(-n // tile)) for n, tile in zip(self.sample(view).shape, shape)]
        else:
            if turn:
                counts[axis] = max(1, count - self.chance(0.1))
            view = self.view(dtype, map(self.length, shape, counts), is_written, is_written)
            (self.written if is_written else self.read).append(view)
        indices = [self.index(n) for n in counts]
        if turn:
            indices[axis] = self.choice([turn] * 5 + [f"{count - 1} - {turn}", f"{turn} // 2"])
        return f"{view}:tile({listed(shape)}, {listed(indices)})"

    def tile(self, shape, depth, kinds="float integer bool", dtype=None):
        """An expression with that shape, and one of those kinds or that type."""
        wanted = dtype or self.choice([each for each in TYPES if kind_of(each) in kinds])
        text = self.any_tile(shape, depth, wanted)
        found = self.sample(text).dtype
        if found == wanted or not dtype and kind_of(found) in kinds and self.chance(0.9):
            return text
        return self.choice([f'{text}:astype("{wanted}")', f"mw.{wanted}({text})"])

    def any_tile(self, shape, depth, dtype):
        known = [name for name in self.tiles if self.samples[name].shape == shape]
        known += [f"{name}:t()" for name in self.tiles if self.samples[name].shape == shape[::-1]
                  and self.chance(0.5)]
        if depth > 0 and 1 in shape and self.chance(0.6):
            return self.fold(shape, depth - 1)
        if depth > 0 and self.chance(0.7):
            if self.chance(0.15):
                return self.tile(shape[::-1], depth - 1) + ":t()"
            return self.fill(self.choice(MAPS), shape, depth - 1)
        if known and self.chance(0.8):
            return self.choice(known)
        if self.chance(0.08):
            value = "true" if dtype == "bool" else self.small_number()
            return f'mw.tile("{dtype}", {listed(shape)}, {value})'
        return self.window(dtype, shape) + self.choice(["", ":load()"])

    def fold(self, shape, depth):
        rows = max(shape)
        columns = self.choice([n for n in self.lengths + [1] if n * rows <= self.most])
        text = self.tile((rows, columns), depth)
        text += f":rows({self.choice(FOLDS[kind_of(self.sample(text).dtype)])})"
        return text if shape[1] == 1 else text + ":t()"

    def fill(self, template, shape, depth):
        text, shapes = "", [shape]
        for letter in template:
            if letter in KINDS:
                text += self.tile(self.choice(shapes), depth, KINDS[letter])
                shapes = [shape, shape, shape, (shape[0], 1), (shape[0], 1), (1, shape[1]), (1, 1)]
            elif letter == "V":
                text += self.view(self.choice(["f32", "f16", "i16"]), (3, 5))
            else:
                text += self.small_number() if letter == "N" else letter
        return text

    def new_tile(self, shape, depth, dtype=None):
        """An expression that is neither a window nor another name for a tile."""
        text = self.tile(shape, depth, dtype=dtype)
        if isinstance(self.sample(text), Window) or text in self.tiles and text[0] in "xw":
            return text + ":load()"
        return f'{text}:astype("{self.sample(text).dtype}")' if text in self.tiles else text

    def tile_like(self, tile, depth):
        text = self.new_tile(tile.shape[::-1] if tile.is_turned else tile.shape, depth, tile.dtype)
        return text + ":load()" * self.sample(text).is_turned + ":t()" * tile.is_turned

    def factor(self, dtype, shape):
        if self.chance(0.2):
            return self.factor(dtype, shape[::-1]) + ":t()"
        text = self.tile(shape, self.choice([0, 0, 1]), dtype=dtype)
        if dtype in FLOATS and largest(self.sample(text).values) > 9:
            return f'({text} % 5 - 2):astype("{dtype}")'
        return text

    def accumulator(self, dtype, shape):
        known = [name for name in self.variables
                 if (self.samples[name].dtype, self.samples[name].shape) == (dtype, shape)]
        if known and self.chance(0.6):
            return self.choice(known)
        text = f'mw.tile("{dtype}", {listed(shape)})' if self.chance(0.7) else \
            self.new_tile(shape, 1, dtype)
        return self.local("t", text, self.tiles, self.variables)

    # Statements

    def add_tile(self):
        shape = self.shape()
        shape = self.choice([shape, shape, shape, (shape[0], 1)])
        name = self.local("t", self.new_tile(shape, 2), self.tiles, self.variables)
        self.line(f'assert({name}.dtype == "{self.samples[name].dtype}" and '
                  f"{name}.shape[1] == {shape[0]} and {name}.shape[2] == {shape[1]})")

    def add_window(self):
        self.local("w", self.window(self.choice(TYPES), self.shape()), self.tiles)

    def add_product(self):
        (m, n, k), (x, y, dtype, options) = self.shape(3), self.choice(self.products)
        total = self.accumulator(dtype, (m, n))
        self.line(f"{total}:mma({self.factor(x, (m, k))}, {self.factor(y, (k, n))}{options})")

    def add_assignment(self):
        require(self.variables)
        name = self.choice(self.variables)
        tile = self.samples[name]
        twins = [other for other in self.variables
                 if other != name and type_of(self.samples[other]) == type_of(tile)]
        if twins and self.chance(0.6):
            other = self.choice(twins)
            self.line(f"{name}, {other} = {other}, {name}")
        else:
            self.line(f"{name} = {self.tile_like(tile, self.choice([1, 2]))}")

    def add_swaps(self):
        require(self.variables)
        name = self.choice(self.variables)
        twin = self.local("t", self.tile_like(self.samples[name], 1), self.tiles, self.variables)
        with self.scope(f"for {self.name('i', 0)} = 1, {self.small_number()} do"):
            self.add_inner(1)
            self.line(f"{name}, {twin} = {twin}, {name}")

    def store(self, text):
        tile = self.sample(text)
        fitting = {"float": ["f32"] * 9 + [*FLOATS], "integer": ["i64"] * 9 + [*INTEGERS, "f32"],
                   "bool": ["bool"]}[kind_of(tile.dtype)]
        dtype = tile.dtype if self.chance(0.3) else self.choice(fitting)
        if self.blocks > 1 and self.chance(0.3):
            view = self.view(dtype, map(self.length, tile.shape, self.grid[::-1]), True)
            window = f"{view}:tile({listed(tile.shape)}, by, bx)"
        else:
            window = self.window(dtype, tile.shape, True)
        if dtype != "bool" and self.chance(0.6 if self.loops else 0.15):
            window = self.local("w", window)
            text = f"{window} + {text}"
        self.line(f"{window}:store({text})")

    def add_store(self):
        self.store(self.tile(self.shape(), 2))

    def add_update(self):
        """Stores a function of memory in that memory, perhaps through another argument."""
        require(self.written)
        view, shape = self.choice(self.written), self.shape()
        other = self.declare("v", view) if view in self.host and self.chance(0.5) else view
        source = self.choice([f"{other}:tile({listed(shape)}, {self.index(2)}, {self.index(2)})",
                              f"{other}:t():tile({listed(shape)}, 0, 0)",
                              f"{other}:tile({listed(shape[::-1])}, 0, 0):t()"])
        if self.sample(view).dtype != "bool" and self.chance(0.6):
            source += " + " + self.tile(shape, 0, "integer")
        self.line(f"{view}:tile({listed(shape)}, 0, 0):store({source})")

    def add_thread_code(self):
        views = [view for view in self.written if self.sample(view).dtype != "bool"]
        draw = self.random.random()
        if views and draw < 0.6:
            view = self.choice(views)
            self.line(f"update_each({view}, {self.small_number()})")
            if self.chance(0.7):
                self.local("t", f"{view}:tile({listed(self.shape())}, 0, 0):load()", self.tiles,
                           self.variables)
        elif draw < 0.7:
            self.line("mw.sync_threads()")
        elif draw < 0.85:
            self.local("s", f"count_threads({self.small_number()})", self.numbers)
        else:
            self.line("count_into(" + self.declare("m", 'mw.buffer("i32", {0})') + ")")

    def add_shared_array(self):
        dtype, (rows, columns) = self.choice(["f32", "f16", "bf16", "i8", "i32"]), self.shape()
        shape = max(1, self.length(rows, 1)), max(1, self.length(columns, self.choice([1, 2])))
        require(shape[0] * shape[1] * size_of(dtype) <= 8192)
        name = self.local("a", f'mw.shared("{dtype}", {listed(shape)})', self.written)
        self.line(f"set_each({name}, {self.small_number()})")
        self.local("w", f"{name}:tile({rows}, {columns}, 0, 0)", self.tiles)

    @contextlib.contextmanager
    def scope(self, head, loops=1, tail="end"):
        saved = [list(names) for names in (self.tiles, self.variables, self.numbers)]
        self.line(head)
        self.level, self.loops = self.level + 1, self.loops + loops
        yield
        self.show(self.tiles[len(saved[0]):])
        self.tiles, self.variables, self.numbers = saved
        self.level, self.loops = self.level - 1, self.loops - loops
        if tail:
            self.line(tail)

    def show(self, names):
        """Stores each tile whose last value nothing has read."""
        for name in names:
            last = next(line for line in reversed(self.body) if mentions(name, line)).strip()
            if last.startswith(("local " + name, name + " ", name + ",", name + ":mma", "assert",
                                "for")) or f", {name} = " in last:
                self.store(name)

    def add_exit(self):
        require(self.loops)
        self.line(f"if {self.condition()} then {self.choice(['break', 'break', 'return'])} end")

    def add_branch(self):
        has_else = self.chance(0.5)
        with self.scope(f"if {self.condition()} then", 0, not has_else and "end"):
            self.add_inner(1)
        if has_else:
            with self.scope("else", 0):
                self.add_inner(1)

    def add_loop(self):
        counter, last = self.name("i", 0), self.choice([-1, 0, 1, 2, 2, 3])
        is_persistent = self.is_fast or self.chance(0.5)
        bounds = f"block, {self.number(last + self.blocks)}, {self.blocks}" if is_persistent \
            else f"0, {self.number(last)}"
        with self.scope(f"for {counter} = {bounds} do"):
            self.numbers.append(counter)
            if is_persistent:
                self.add_pipeline()
            self.add_inner(self.choice([0, 1] if is_persistent else [1, 2]))

    def add_pipeline(self):
        (m, n, k), (x, y, dtype, options) = self.shape(3), self.choice(self.products)
        total = self.accumulator(dtype, (m, n)) if self.chance(0.7) else None
        wanted = [(x, (m, k)), (y, (k, n))] if total else []
        if not total or self.chance(0.15):
            wanted += [(self.choice(TYPES), self.shape()) for _ in range(self.choice([1, 1, 2]))]
        for _, (rows, columns) in wanted[2 if total else 0:] * self.is_fast:
            self.accumulator(self.choice(["f32", "i32"]), (rows, self.choice([1, columns])))
        for _ in range(self.choice([1, 1, 1, 2])):  # in sequence, with the same tiles
            self.add_turns(wanted, total, options)

    def add_turns(self, wanted, total, options):
        count, turn = self.choice([0, 1, 2, 2, 3, 3, 4, 5, 6, 9]), self.name("k", 0)
        results, uses = {}, []
        for dtype, shape in wanted:
            is_turned = self.chance(0.25)
            window = self.window(dtype, shape[::-1] if is_turned else shape, False, turn, count)
            name = self.name("x", self.sample(window).load())
            results[name] = window
            uses.append(name + (":t()" if is_turned else ""))
        if self.chance(0.6):
            results[self.name("j", 0)] = self.choice([turn, f"{turn} + {self.small_number()}"])
        names = self.random.sample(list(results), len(results))
        stage = sum(size_of(dtype) * rows * columns for dtype, (rows, columns) in wanted)
        stages = self.random.randint(1, 8)
        require(stage <= 49152)
        stages = f", {{stages = {stages}}}" if stages * stage < 150000 and self.chance(0.6) else ""
        turns = f"{self.small_number()} + 1" if self.chance(0.15) else self.number(count)
        function = f"function({turn}) return {listed(results[name] for name in names)} end"
        with self.scope(f"for {listed(names)} in mw.pipeline({turns}, {function}{stages}) do"):
            self.tiles += [name for name in names if name[0] == "x"]
            self.numbers += [name for name in names if name[0] == "j"]
            self.add_inner(self.chance(0.2))
            if total:
                self.line(f"{total}:mma({uses[0]}, {uses[1]}{options})")
            if self.is_fast:
                self.add_to_sums(uses[2:] if total else uses)
            self.add_inner(self.chance(0.15) if self.is_fast else self.choice([not total, 1]))

    def add_to_sums(self, stages):
        """Uses a pipeline's tiles in ways that need no barrier, and so keep its producer."""
        for stage in stages + self.variables[-1:] * self.chance(0.3):
            shape = self.sample(stage).shape
            for name in self.variables:
                tile = self.samples[name]
                if tile.shape in (shape, (shape[0], 1)) and not tile.is_turned:
                    part = f'{stage}:astype("{tile.dtype}")'
                    part += ":rows(mw.max)" * (tile.shape != shape)
                    self.line(f'{name} = ({name} % 61 + {part}):astype("{tile.dtype}")')
        if self.chance(0.3):
            self.add_exit()

    def add_inner(self, count):
        choices = SIMPLE + (NESTING if self.level < 2 else []) + \
            [Program.add_assignment] * 8 + [Program.add_exit] * (6 if self.loops else 0)
        for _ in range(count):
            self.choice(choices)(self)

    def attempt(self, add):
        """Adds a statement, or leaves everything as it was."""
        saved = {key: list(value) for key, value in vars(self).items() if isinstance(value, list)}
        try:
            add(self)
            require(len(self.script().used()) < 64 and len(self.body) < 20 + 10 * self.count)
            self.script().expected()
            return True
        except Unsuitable:
            vars(self).update(saved, level=0, loops=0)
            return False

    def generate(self):
        if self.chance(0.1):
            self.attempt(Program.add_shared_array)
        if self.is_fast:
            any(self.attempt(self.choice([Program.add_pipeline, Program.add_loop]))
                for _ in range(10))
        for _ in range(self.random.randint(1, self.count) - self.is_fast):
            any(self.attempt(self.choice(SIMPLE + NESTING * 2)) for _ in range(10))
        for name in list(self.tiles):
            any(self.attempt(lambda _: self.show([name])) for _ in range(5))
        while not any(":store(" in line and line[0] != " " for line in self.body):
            self.attempt(Program.add_store)
        return self.script()


def weighted(**weights):
    return [getattr(Program, name) for name, weight in weights.items() for _ in range(weight)]


SIMPLE = weighted(add_tile=4, add_window=1, add_product=5, add_assignment=1, add_store=3,
                  add_update=3, add_thread_code=4)
NESTING = weighted(add_branch=2, add_swaps=2, add_loop=3, add_pipeline=5)
