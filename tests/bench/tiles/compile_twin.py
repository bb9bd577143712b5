"""Compiles the product's twin to a cubin for sm_90, then another of half the depth, and prints the
seconds of each. It imports nothing but Triton."""
import time

import triton
from triton.backends.compiler import GPUTarget

import twins

for depth in (64, 32):
    constants = {"TM": 128, "TN": 128, "TK": depth, "MAPS": True, "PERSISTENT": False}
    signature = {"a": f"tensordesc<bf16[128, {depth}]>", "b": f"tensordesc<bf16[{depth}, 128]>",
                 "out": "tensordesc<bf16[128, 128]>", **dict.fromkeys("mnk", "i32"),
                 **dict.fromkeys(constants, "constexpr")}
    start = time.perf_counter()
    compiled = triton.compile(triton.compiler.ASTSource(twins.product, signature, constants),
                              GPUTarget("cuda", 90, 32),
                              {"num_warps": 8, "num_stages": 4, "enable_fp_fusion": True})
    assert compiled.asm["cubin"]
    print("seconds", time.perf_counter() - start)
