"""Times a NumPy expression of the arrays x and y in a folder, and saves its result.

Usage: maths.py EXPRESSION FOLDER ROUNDS
"""
import statistics
import sys
import timeit

import numpy as np


def softmax(m, axis):
    weights = m - m.max(axis, keepdims=True)
    np.exp(weights, out=weights)
    weights /= weights.sum(axis, keepdims=True)
    return weights


expression, folder, rounds = sys.argv[1:]
x, y = np.load(f"{folder}/x.npy"), np.load(f"{folder}/y.npy")
names = {"np": np, "softmax": softmax, "x": x, "y": y, "out": np.zeros_like(x)}
np.save(f"{folder}/result.npy", eval(expression, names))
seconds = timeit.repeat(expression, globals=names, repeat=int(rounds), number=1)
print("seconds", statistics.median(seconds))
