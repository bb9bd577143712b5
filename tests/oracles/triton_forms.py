"""The forms of Triton's kernels, and the calling convention of the PTX that it makes for them."""
import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

import problems
import triton_kernels as kernels
from form import Buffer, Form, Launch, TensorMap, form_name

TYPES = {"f16": "fp16", "bf16": "bf16", "tf32": "fp32", "f32": "fp32", "f64": "fp64",
         "e4m3": "fp8e4nv", "e5m2": "fp8e5", "i8": "i8", "i32": "i32"}
SWIZZLES = [0, 32, 64, 128]
ACCESSES = {"pointers": [], "host": ["cp.async.bulk.tensor"], "device": ["tensormap.replace"]}


def stop_at_ptx(backend=None, stages=None, *_):
    """Triton's hook for its stages. With no arguments, it adds to the key of Triton's cache."""
    if stages:
        stages["cubin"] = lambda *_: b""
    return "ptx only", ""


triton.knobs.runtime.add_stages_inspection_hook = stop_at_ptx


def build(kernel, arch, problem, grid, sizes, constants, boxes, options):
    """Compiles a kernel whose parameters are the problem's buffers, `sizes` and `constants`. A
    buffer with an entry in `boxes` is passed as a tensor map."""
    buffers = {**problem.inputs, "out": (problem.kind, problem.answer)}
    signature = {name: "i32" if name in sizes else "constexpr" for name in kernel.arg_names}
    for name, (kind, _) in buffers.items():
        element = TYPES[kind]
        signature[name] = f"tensordesc<{element}{boxes[name]}>" if boxes else "*" + element
    aligned = [name for name in sizes if sizes[name] % 16 == 0] + ([] if boxes else [*buffers])
    hints = {(kernel.arg_names.index(name),): [["tt.divisibility", 16]] for name in aligned}
    source = triton.compiler.ASTSource(kernel, signature, constants, hints)
    compiled = triton.compile(source, GPUTarget("cuda", arch, 32),
                              {**options, "enable_fp_fusion": True})
    facts = compiled.metadata

    arguments = [] if boxes else [Buffer(name) for name in buffers]
    for name, made in zip(boxes or [], facts.tensordesc_meta or []):
        shape = buffers[name][1].shape[-len(boxes[name]):]
        strides = [int(np.prod(shape[axis + 1:])) for axis in range(len(shape))]
        tensor_map = TensorMap(name, shape, made["block_size"], SWIZZLES[made["swizzle"]])
        arguments += [tensor_map, *shape, *strides]
    grid = [grid[0] * facts.num_ctas, *grid[1:]]
    scratch = facts.global_scratch_size * int(np.prod(grid))
    arguments += [*sizes.values(), Buffer("scratch") if scratch else 0, 0]
    config = {"grid": grid, "block": 32 * facts.num_warps, "shared": facts.shared}
    if facts.num_ctas > 1:
        config["cluster"] = facts.num_ctas
    return Launch(problem, compiled.asm["ptx"], facts.name, config, arguments, scratch,
                  compiled.asm["cubin"])


def product(arch, access, types, layout, tile, stages, warps=4, *, out=None, sums=None, edge=0,
            precision=None, parts=0, blocks=0, specialised=False, adds=False, persistent=False):
    """A product through "pointers", or through tensor maps made by the "host" or the "device".

    It has two tiles each way, and more than two turns of its stages. `edge` is how much the last
    tile lacks along each axis, `parts` splits k among blocks, and `blocks` share a tile."""
    a, b = (types.split("*") * 2)[:2]
    total = sums or {"i8": "i32", "f64": "f64"}.get(b, "f32")
    tm, tn, tk = tile
    m, n, k = 2 * tm - edge, 2 * tn - edge, (2 * stages + 1) * tk * (parts or 1) - edge
    by_k = [axis == "k" for axis in layout]
    constants = {"TM": tm, "TN": tn, "TK": tk, "A_BY_K": by_k[0], "B_BY_K": by_k[1],
                 "SUMS": tl.str_to_ty(TYPES[total], None)}
    boxes = access == "host" and {"a": [tm, tk] if by_k[0] else [tk, tm],
                                  "b": [tn, tk] if by_k[1] else [tk, tn], "out": [tm, tn]}
    if access == "pointers":
        kernel, grid = kernels.pointer_product, [2, 2, parts or 1]
        constants.update(PRECISION=precision, PARTS=parts or 1)
    else:
        kernel, grid = kernels.mapped_product, [2] if persistent else [2, 2]
        constants.update(SPECIALISE=specialised, ADDS=adds, PERSISTENT=persistent,
                         MAKE_MAPS=not boxes)
    options = {"num_stages": stages, "num_warps": warps, "num_ctas": blocks or 1}

    def launch():
        problem = problems.product((m, n, k), (a, b, out or total), layout + "n", sums=sums,
                                   adds=adds or parts > 0)
        return build(kernel, arch, problem, grid, dict(m=m, n=n, k=k), constants, boxes, options)

    uses = ["wgmma.mma_async" if arch == 90 and tm >= 64 and b != "f64" else "mma.sync"]
    uses += ACCESSES[access]
    uses += ["setmaxnreg"] * specialised + ["cp.reduce.async.bulk.tensor"] * adds
    name = form_name(f"triton-sm{arch}", access, types.replace("*", "."), layout, f"{tm}x{tn}x{tk}",
                     stages=stages, warps=warps != 4 and warps, out=out, sums=sums, edge=edge,
                     precision=precision, parts=parts, blocks=blocks, specialised=specialised,
                     adds=adds, persistent=persistent)
    return Form(name, arch, launch, uses)


def batched_product(kind, stages):
    def launch():
        sizes = {"m": 112, "n": 64, "k": 224, "batch": 5}
        problem = problems.product((112, 64, 224), (kind, kind, "f32"), "kkn", sizes["batch"])
        return build(kernels.batched_product, 90, problem, [2, 1], sizes,
                     {"TM": 64, "TN": 64, "TK": 32}, None, {"num_stages": stages})

    name = form_name("triton-sm90-batch", kind, stages=stages)
    return Form(name, 90, launch, ["tensormap.replace"])


def attention(arch, access, kind, tile, stages, warps=4, *, causal=False, edge=0,
              specialised=False):
    """Two heads. `tile` has the queries and the keys of a step, and the width of a head."""
    tm, tn, width = tile
    length = (2 * stages + 1) * tn - edge
    boxes = access == "host" and {name: [1, tn if name in "kv" else tm, width]
                                  for name in ("q", "k", "v", "out")}
    constants = {"TM": tm, "TN": tn, "WIDTH": width, "CAUSAL": causal, "ACCESS": access,
                 "SPECIALISE": specialised}

    def launch():
        return build(kernels.attention, arch, problems.attention(2, length, width, kind, causal),
                     [triton.cdiv(length, tm), 2], {"length": length}, constants, boxes,
                     {"num_stages": stages, "num_warps": warps})

    name = form_name(f"triton-sm{arch}-attention", access, kind, f"{tm}x{tn}x{width}",
                     stages=stages, causal=causal, edge=edge, specialised=specialised)
    uses = ["wgmma.mma_async" if arch == 90 else "mma.sync", *ACCESSES[access]]
    return Form(name, arch, launch, uses + ["setmaxnreg"] * specialised)


# A tile's contiguous extent sets its swizzle: 16 f16 give 32 bytes, 32 give 64, and more give 128.
FORMS = [
    product(80, "pointers", "f16", "kn", (64, 64, 32), 3),
    product(80, "pointers", "f16", "kk", (128, 64, 64), 2, 8, out="f16"),
    product(80, "pointers", "f16", "mn", (32, 64, 16), 4, 2, edge=16),
    product(80, "pointers", "f16", "mk", (32, 32, 32), 2, sums="f16"),
    product(80, "pointers", "f16", "kn", (32, 32, 32), 2, edge=5),
    product(80, "pointers", "f16", "kk", (32, 32, 32), 2, parts=2),
    product(80, "pointers", "bf16", "kn", (64, 32, 64), 3, out="bf16", edge=16),
    product(80, "pointers", "bf16", "mk", (16, 16, 16), 5, 1),
    product(80, "pointers", "tf32", "kk", (64, 32, 16), 3),
    product(80, "pointers", "tf32", "mn", (32, 32, 32), 2, edge=3),
    product(80, "pointers", "f32", "kn", (32, 32, 16), 2, precision="tf32x3"),
    product(80, "pointers", "i8", "kk", (64, 64, 64), 3, edge=16),
    product(80, "pointers", "i8", "mn", (32, 32, 32), 2),
    product(80, "pointers", "i8*f16", "kn", (32, 64, 32), 3),
    product(80, "pointers", "e5m2*f16", "kk", (32, 32, 32), 2),
    product(80, "pointers", "f64", "kk", (32, 32, 16), 3),
    product(80, "pointers", "f64", "mn", (32, 16, 16), 2, 2, edge=3),
    attention(80, "pointers", "f16", (64, 32, 64), 2, edge=7),
    attention(80, "pointers", "bf16", (32, 32, 32), 3, 2, causal=True),

    product(90, "pointers", "f16", "kk", (64, 64, 64), 3),
    product(90, "pointers", "f16", "kn", (128, 128, 32), 3, 8, out="f16"),
    product(90, "pointers", "f16", "mk", (64, 32, 16), 4, edge=16),
    product(90, "pointers", "f16", "mn", (64, 16, 32), 2),
    product(90, "pointers", "f16", "kk", (64, 8, 32), 1),
    product(90, "pointers", "f16", "kn", (64, 32, 32), 2, sums="f16"),
    product(90, "pointers", "f16", "kn", (64, 32, 16), 2, edge=5),
    product(90, "pointers", "f16", "kk", (64, 32, 32), 2, parts=2),
    product(90, "pointers", "f16", "kn", (32, 32, 32), 3, out="f16"),
    product(90, "pointers", "bf16", "mn", (128, 64, 64), 2, out="bf16"),
    product(90, "pointers", "tf32", "kk", (64, 64, 32), 3),
    product(90, "pointers", "tf32", "mn", (64, 32, 16), 2),
    product(90, "pointers", "f32", "kk", (64, 32, 16), 2, precision="tf32x3"),
    product(90, "pointers", "e4m3", "kk", (64, 64, 128), 2),
    product(90, "pointers", "e5m2*e4m3", "kn", (64, 32, 32), 3),
    product(90, "pointers", "e4m3*f16", "kk", (64, 32, 32), 3),
    product(90, "pointers", "i8", "kk", (64, 64, 64), 3, edge=16),
    product(90, "pointers", "f16", "kk", (128, 128, 32), 3, blocks=2),
    product(90, "pointers", "f64", "kn", (32, 32, 16), 3),

    product(90, "host", "f16", "kk", (64, 64, 64), 3),
    product(90, "host", "f16", "kk", (64, 32, 32), 4, out="f16", edge=8),
    product(90, "host", "f16", "kk", (64, 16, 16), 2, out="f16"),
    product(90, "host", "f16", "kn", (128, 256, 64), 2, 8, out="f16"),
    product(90, "host", "f16", "kn", (64, 8, 16), 2, out="f16"),
    product(90, "host", "f16", "mn", (128, 32, 32), 3, edge=24),
    product(90, "host", "f16", "mk", (64, 64, 128), 1),
    product(90, "host", "f16", "kn", (32, 32, 32), 3),
    product(90, "host", "f16", "kk", (64, 64, 32), 3, adds=True, edge=8),
    product(90, "host", "f16", "kk", (64, 64, 32), 3, out="f16", persistent=True),
    product(90, "host", "f16", "kn", (128, 64, 64), 2, blocks=2),
    product(90, "host", "bf16", "kk", (256, 128, 32), 3, out="bf16", blocks=4, edge=8),
    product(90, "host", "bf16", "mn", (64, 128, 16), 5, out="bf16"),
    product(90, "host", "tf32", "kk", (64, 32, 8), 3),
    product(90, "host", "tf32", "kn", (64, 32, 32), 2, edge=4),
    product(90, "host", "e4m3", "kk", (64, 64, 64), 3, out="f16"),
    product(90, "host", "e5m2", "kk", (64, 32, 32), 4, edge=16),
    product(90, "host", "i8", "kk", (64, 128, 128), 2),
    product(90, "host", "i8*bf16", "kn", (64, 64, 64), 3),
    product(90, "host", "f64", "kk", (32, 32, 16), 2, edge=2),

    product(90, "device", "f16", "kk", (64, 64, 64), 3, out="f16", edge=8),
    product(90, "device", "f16", "mn", (64, 32, 16), 2, persistent=True),
    product(90, "device", "bf16", "kn", (64, 16, 32), 3, out="bf16"),
    product(90, "device", "tf32", "kk", (64, 32, 16), 2, adds=True),
    product(90, "device", "e4m3", "kk", (64, 32, 128), 2, edge=16),
    product(90, "device", "i8", "kk", (64, 32, 32), 3),
    product(90, "device", "f64", "kn", (32, 16, 16), 2),
    product(90, "device", "f16", "kn", (128, 128, 32), 3, blocks=2),
    batched_product("f16", 3),

    # Triton specialises warps on Hopper only with maps that the kernel makes.
    product(90, "device", "f16", "kk", (128, 128, 64), 2, out="f16", specialised=True),
    product(90, "device", "bf16", "kn", (128, 64, 32), 3, specialised=True, edge=8),
    product(90, "device", "bf16", "kk", (128, 64, 64), 2, specialised=True, persistent=True),
    product(90, "device", "e4m3*e5m2", "kk", (128, 64, 128), 2, specialised=True),

    attention(90, "pointers", "f16", (64, 32, 64), 2, causal=True, edge=7),
    attention(90, "pointers", "bf16", (64, 32, 32), 3),
    attention(90, "host", "f16", (64, 32, 128), 2, edge=7),
    attention(90, "host", "bf16", (128, 64, 64), 2, 8, causal=True),
    attention(90, "device", "bf16", (64, 64, 16), 3, causal=True, edge=9),
    attention(90, "device", "f16", (128, 64, 64), 2, specialised=True),
]
