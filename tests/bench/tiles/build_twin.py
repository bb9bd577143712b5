"""Compiles a twin with no GPU: build_twin.py FOLDER KERNEL ARCH WARPS STAGES TILE SIZES.

TILE and SIZES have three numbers each, with commas: along m, n and k for `product`; for
`attention`, a tile's queries, keys and width, and then the heads, their length and their width.
FOLDER gets kernel.cubin, NumPy's answer.npy, and all that tests/oracles/launch.lua needs.
"""
import sys
from pathlib import Path

import numpy as np
import triton

import problems
import simulate
import triton_forms
import twins


def product(arch, tile, sizes, options):
    (tm, tn, tk), (m, n, k) = tile, sizes
    boxes = arch == 90 and {"a": [tm, tk], "b": [tk, tn], "out": [tm, tn]}
    constants = {"TM": tm, "TN": tn, "TK": tk, "MAPS": arch == 90, "PERSISTENT": False}
    return triton_forms.build(twins.product, arch, problems.product(sizes, ["bf16"] * 3, "knn"),
                              [triton.cdiv(m, tm) * triton.cdiv(n, tn)], dict(m=m, n=n, k=k),
                              constants, boxes, options)


def attention(arch, tile, sizes, options):
    (tm, tn, width), (heads, length, _) = tile, sizes
    boxes = arch == 90 and {name: [1, tn if name in "kv" else tm, width]
                            for name in ("q", "k", "v", "out")}
    constants = {"TM": tm, "TN": tn, "WIDTH": width, "MAPS": arch == 90}
    return triton_forms.build(twins.attention, arch, problems.attention(*sizes, "bf16", True),
                              [triton.cdiv(length, tm), heads], {"length": length}, constants,
                              boxes, options)


def main(folder, kernel, arch, warps, stages, *triples):
    tile, sizes = ([int(word) for word in text.split(",")] for text in triples)
    triton.knobs.runtime.add_stages_inspection_hook = None  # the oracles stop at PTX
    build = {"product": product, "attention": attention}[kernel]
    launch = build(int(arch), tile, sizes, {"num_warps": int(warps), "num_stages": int(stages)})
    folder = Path(folder)
    folder.mkdir(parents=True)
    simulate.write(folder, launch)
    (folder / "kernel.cubin").write_bytes(launch.cubin)
    np.save(folder / "answer.npy", launch.problem.answer.astype("f4"))


main(*sys.argv[1:])
