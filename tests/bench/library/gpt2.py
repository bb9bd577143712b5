"""Times greedy GPT-2 decoding in NumPy, with a cache, and saves the last token's logits.

Usage: gpt2.py FOLDER HEADS PROMPT_TOKENS STEPS, where FOLDER has the weights in gpt2.npz.
"""
import statistics
import sys
import time

import numpy as np

folder, heads, given, steps = sys.argv[1], *map(int, sys.argv[2:])
weights = dict(np.load(f"{folder}/gpt2.npz"))
wte, wpe = weights["wte.weight"], weights["wpe.weight"]
layers = [f"h.{n}." for n in range(sum(name.endswith("ln_1.bias") for name in weights))]
width = wte.shape[1] // heads
cache = np.zeros((len(layers), 2, heads, len(wpe), width), np.float32)


def norm(x, name):
    x = x - x.mean(-1, keepdims=True)
    x /= np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)
    return x * weights[name + ".weight"] + weights[name + ".bias"]


def linear(x, name):
    return x @ weights[name + ".weight"] + weights[name + ".bias"]


def forward(ids, start):
    rows, end = len(ids), start + len(ids)
    x = wte[ids] + wpe[start:end]
    for h, (keys, values) in zip(layers, cache):
        qkv = linear(norm(x, h + "ln_1"), h + "attn.c_attn").reshape(rows, 3, heads, width)
        q, keys[:, start:end], values[:, start:end] = qkv.transpose(1, 2, 0, 3)
        scores = q * width**-0.5 @ keys[:, :end].transpose(0, 2, 1)
        if rows > 1:
            scores[:, ~np.tri(rows, end, start, dtype=bool)] = -np.inf
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = shares @ values[:, :end] / shares.sum(-1, keepdims=True)
        x += linear(mixed.transpose(1, 0, 2).reshape(rows, -1), h + "attn.c_proj")
        u = linear(norm(x, h + "ln_2"), h + "mlp.c_fc")
        u *= 0.5 + 0.5 * np.tanh(u * (0.7978845608 + 0.0356774081 * u * u))
        x += linear(u, h + "mlp.c_proj")
    return wte @ norm(x[-1], "ln_f")


logits, seconds = forward(list(range(given)), 0), []
token = logits.argmax()
for position in range(given, given + steps):
    began = time.perf_counter()
    logits = forward([token], position)
    token = logits.argmax()
    seconds.append(time.perf_counter() - began)
np.save(f"{folder}/logits.npy", logits)
print("seconds", statistics.median(seconds))
