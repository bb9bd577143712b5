"""Times array expressions in NumPy, numexpr or CuPy, for tests/bench/arrays.lua.

    arrays.py TOOL CASE ROUNDS FOLDER

It reads x.npy and y.npy from the folder, and saves result.npy there. With only a tool, it prints
that tool's version.
"""
import statistics
import sys

import peer

SMALL_REPEATS = 20000

tool = peer.need(sys.argv[1])
if len(sys.argv) == 2:
    print(tool.__version__)
    sys.exit()
case, rounds, folder = sys.argv[2:]
on_gpu = sys.argv[1] == "cupy"
xp = tool if on_gpu else peer.numpy
x, y = (xp.asarray(peer.numpy.load(f"{folder}/{name}.npy")) for name in "xy")
m = x.reshape(round(len(x) ** 0.5), -1)


def small():
    a, b = x[:16], y[:16]
    for _ in range(SMALL_REPEATS):
        result = a * a + b * b
    return result


if sys.argv[1] == "numexpr":
    cases = {
        "expression": lambda: tool.evaluate("sqrt(x*x + y*y) / 2"),
        # Its own sum() adds in one thread and in f32, and is slower than this.
        "sum": lambda: tool.evaluate("sqrt(x*x + y*y) / 2").sum(),
    }
else:
    cases = {
        "expression": lambda: xp.sqrt(x * x + y * y) / 2,
        "sum": lambda: float((xp.sqrt(x * x + y * y) / 2).sum()),
        "columns": lambda: m.sum(0),
        "rows": lambda: m.sum(1),
        "transposed": lambda: xp.ascontiguousarray(m.T),
        "small": small,
    }

run = cases[case]
measure = (
    peer.event_timer(tool.cuda.Event, tool.cuda.get_elapsed_time) if on_gpu else peer.wall_time
)
result = xp.asarray(run(), dtype="float32")
peer.numpy.save(f"{folder}/result.npy", peer.numpy.atleast_1d(result.get() if on_gpu else result))
del result
seconds = statistics.median(measure(run) for _ in range(int(rounds)))
print("seconds", seconds / (SMALL_REPEATS if case == "small" else 1))
