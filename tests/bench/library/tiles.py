"""Times NumPy on the files N.1.npy, N.2.npy... in a folder, and saves each N.out.npy.

Usage: tiles.py FOLDER SECONDS CASE...
A case is its N, a colon, and the name of a function here.
"""
import glob
import sys
import time

import numpy as np


def product(a, b):
    out = np.empty((len(a), b.shape[1]), a.dtype)
    return lambda: np.matmul(a, b, out=out)


def attention(q, k, v, mask=None):
    def run():
        scores = (q * np.float32(q.shape[-1] ** -0.5)) @ k.swapaxes(-1, -2)
        if mask is not None:
            scores += mask
        scores -= scores.max(-1, keepdims=True)
        np.exp(scores, out=scores)
        return scores @ v / scores.sum(-1, keepdims=True)
    return run


def causal_attention(q, k, v):
    return attention(q, k, v, np.triu(np.full((q.shape[-2],) * 2, -np.inf, q.dtype), 1))


def scaled(x, weight, out):
    squares = np.einsum("ij,ij->i", x, x)[:, None] / np.float32(x.shape[1])
    np.multiply(x, 1 / np.sqrt(squares + np.float32(1e-5)), out=out)
    return np.multiply(out, weight, out=out)


def rms_norm(x, weight):
    out = np.empty_like(x)
    return lambda: scaled(x, weight, out)


def layer_norm(x, weight, bias):
    out = np.empty_like(x)

    def run():
        np.subtract(x, x.mean(-1, keepdims=True), out=out)
        return np.add(scaled(out, weight, out), bias, out=out)
    return run


folder, duration, *cases = sys.argv[1:]
for case in cases:
    number, name = case.split(":")
    run = globals()[name](*map(np.load, sorted(glob.glob(f"{folder}/{number}.[1-9].npy"))))
    np.save(f"{folder}/{number}.out.npy", run())
    seconds, last = [], time.perf_counter() + float(duration)
    while not seconds or time.perf_counter() < last:
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    print("seconds", number, min(seconds))
