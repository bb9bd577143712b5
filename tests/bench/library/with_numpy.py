"""Times NumPy on the files in a folder, and saves its result.

Usage: with_numpy.py FUNCTION FOLDER ROUNDS
"""
import statistics
import sys
import time

import numpy as np

name, folder, rounds = sys.argv[1:]
x, y = np.load(f"{folder}/x.npy"), np.load(f"{folder}/y.npy")
out = np.zeros_like(x)
function = {"map": lambda: np.add(x, y, out=out), "sum": x.sum, "scan": x.cumsum}[name]

seconds = []
for _ in range(int(rounds) + 1):
    result = None
    start = time.perf_counter()
    result = function()
    seconds.append(time.perf_counter() - start)

np.save(f"{folder}/result.npy", np.atleast_1d(result))
print("seconds", statistics.median(seconds[1:]))
