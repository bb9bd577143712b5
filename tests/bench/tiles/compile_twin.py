"""Compiles the twin that is named to a cubin for sm_90, for bf16 and then for f16, and prints the
seconds of each. It imports nothing but Triton."""
import sys
import time

import triton
from triton.backends.compiler import GPUTarget

import twins


def product(columns, persistent):
    boxes = {"a": [128, 64], "b": [64, columns], "out": [128, columns]}
    return twins.product, boxes, {"TM": 128, "TN": columns, "TK": 64, "PERSISTENT": persistent}


kernel, boxes, constants = {
    "short": product(128, False),
    "matmul": product(256, True),
    "attention": (twins.attention, dict.fromkeys(["q", "k", "v", "out"], [1, 128, 128]),
                  {"TM": 128, "TN": 128, "WIDTH": 128}),
}[sys.argv[1]]
constants["MAPS"] = True

for element in ("bf16", "fp16"):
    signature = {name: f"tensordesc<{element}{boxes[name]}>" if name in boxes
                 else "constexpr" if name in constants else "i32" for name in kernel.arg_names}
    start = time.perf_counter()
    compiled = triton.compile(triton.compiler.ASTSource(kernel, signature, constants),
                              GPUTarget("cuda", 90, 32),
                              {"num_warps": 8, "num_stages": 3, "enable_fp_fusion": True})
    assert compiled.asm["cubin"]
    print("seconds", time.perf_counter() - start)
