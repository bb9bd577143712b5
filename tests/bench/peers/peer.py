"""What the peers share. tests/bench/peers.lua runs one as

    with_NAME.py KERNEL ROUNDS GRID BLOCK SIZES ARGUMENT...

Each argument is a number or a .npy file; result.npy is saved again after one launch. With no
arguments a peer proves itself on a small saxpy, since one can import well and then fail to compile,
and prints the names of its kernels.
"""
import importlib.util
import statistics
import sys
import time
import types

NOT_INSTALLED = 77
REPEATS = 5


def need(name):
    """Imports a module. One that is there and cannot be imported is an error."""
    if not importlib.util.find_spec(name.split(".")[0]):
        sys.exit(NOT_INSTALLED)
    return importlib.import_module(name)


numpy = need("numpy")


def wall_time(launch):
    start = time.perf_counter()
    launch()
    return time.perf_counter() - start


def event_timer(make_event, milliseconds):
    """Times launches on a GPU as gpu_bench.lua does."""
    def measure(launch):
        start, stop = make_event(), make_event()
        launch()
        start.record()
        for _ in range(REPEATS):
            launch()
        stop.record()
        stop.synchronize()
        return milliseconds(start, stop) / 1000 / REPEATS
    return measure


def prove(prepare, upload, download):
    x = numpy.arange(256, dtype=numpy.float32)
    args = [numpy.float32(2), upload(x), upload(x.copy())]
    prepare(types.SimpleNamespace(name="saxpy", grid=(1, 1, 1), block=(256, 1, 1), sizes=(256,),
                                  args=args))()
    if not numpy.array_equal(download(args[2]), 3 * numpy.arange(256)):
        sys.exit("its saxpy is wrong")


def main(names, prepare, upload=lambda a: a, download=lambda a: a, measure=wall_time):
    """prepare(job) gives a function that launches job.name once."""
    if len(sys.argv) == 1:
        prove(prepare, upload, download)
        print(*names)
        return
    name, rounds, grid, block, sizes, *words = sys.argv[1:]

    def argument(word):
        if word.endswith(".npy"):
            return upload(numpy.load(word))
        return numpy.int32(word) if word.isdigit() else numpy.float32(word)

    grid, block, sizes = (tuple(map(int, text.split(","))) for text in (grid, block, sizes))
    args = [argument(word) for word in words]
    launch = prepare(types.SimpleNamespace(name=name, grid=grid, block=block, sizes=sizes,
                                           args=args))
    launch()
    for word, value in zip(words, args):
        if word.endswith("/result.npy"):
            numpy.save(word, download(value))
    print("seconds", statistics.median(measure(launch) for _ in range(int(rounds))))
