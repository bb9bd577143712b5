"""Times NumPy's products of the files N.a.npy and N.b.npy in a folder, and saves each N.out.npy.

Usage: products.py FOLDER SECONDS CASE...
A case is its N, a colon, and the letters of the factors that are transposed.
"""
import glob
import os
import sys
import time

import numpy as np

folder, duration, *cases = sys.argv[1:]
for path in glob.glob(os.path.dirname(np.__file__) + "/../numpy.libs/*openblas*"):
    print("library", os.path.realpath(path))

for case in cases:
    number, turned = case.split(":")
    a, b = (np.load(f"{folder}/{number}.{name}.npy") for name in "ab")
    a, b = a.T if "a" in turned else a, b.T if "b" in turned else b
    out = np.array(a @ b)
    seconds, last = [], time.perf_counter() + float(duration)
    while not seconds or time.perf_counter() < last:
        start = time.perf_counter()
        np.matmul(a, b, out=out)
        seconds.append(time.perf_counter() - start)
    np.save(f"{folder}/{number}.out.npy", np.atleast_1d(out))
    print("seconds", number, min(seconds))
