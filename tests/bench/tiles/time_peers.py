"""Times Triton and PyTorch on a GPU, as a worker of tests/bench/trials.lua:

    time_peers.py FOLDER TRIAL...

A trial is a problem, which is a folder of FOLDER, and a way to solve it: "attention flash", or
"product-4096 maps 128x256x64 8 3" with the tile, the warps and the stages.
"""
import functools
import json
import statistics
import sys
from pathlib import Path

import numpy
import torch
import triton
from torch.nn.attention import SDPBackend, sdpa_kernel
from triton.tools.tensor_descriptor import TensorDescriptor

import peer
import twins

ROUNDS = 11
BACKENDS = {"flash": SDPBackend.FLASH_ATTENTION, "cuDNN": SDPBackend.CUDNN_ATTENTION}
measure = peer.event_timer(lambda: torch.cuda.Event(enable_timing=True),
                           lambda start, stop: start.elapsed_time(stop))


@functools.lru_cache(1)
def load(problem):
    """The inputs, the answer, and the tolerance that tests/bench/harness.lua would allow."""
    folder = Path(sys.argv[1], problem)
    facts = json.loads((folder / "facts.json").read_text())
    *inputs, answer = (
        torch.from_numpy(numpy.fromfile(folder / f"{name}.bin", "i2")).cuda().view(torch.bfloat16)
        .reshape(facts["shape"]) for name in [*facts["inputs"], "answer"])
    return inputs, answer.float(), facts["tolerance"]


def twin_launch(buffers, form, tile, warps, stages):
    (tm, tn, depth), length = map(int, tile.split("x")), buffers[0].shape[1]
    options = dict(TM=tm, TN=tn, MAPS=form != "pointers", num_warps=int(warps),
                   num_stages=int(stages))
    if len(buffers) == 3:
        blocks = triton.cdiv(length, tm) * triton.cdiv(length, tn)
        if form == "persistent":
            blocks = min(blocks, torch.cuda.get_device_properties(0).multi_processor_count)
        kernel, sizes = twins.product[blocks, ], [length] * 3
        boxes = [[tm, depth], [depth, tn], [tm, tn]]
        options.update(TK=depth, PERSISTENT=form == "persistent")
    else:
        kernel, sizes = twins.attention[triton.cdiv(length, tm), len(buffers[0])], [length]
        boxes = [[1, rows, depth] for rows in (tm, tn, tn, tm)]
        options.update(WIDTH=depth)
    args = [*map(TensorDescriptor.from_tensor, buffers, boxes)] if options["MAPS"] else buffers

    def launch():
        kernel(*args, *sizes, **options)
        return buffers[-1]
    return launch


def torch_launch(inputs, backend):
    def launch():
        with sdpa_kernel(backend):
            return torch.nn.functional.scaled_dot_product_attention(
                *(each[None] for each in inputs), is_causal=True)[0]
    return launch


def trial(problem, form, *choices):
    inputs, answer, tolerance = load(problem)
    if form in BACKENDS:
        launch = torch_launch(inputs, BACKENDS[form])
    else:
        launch = twin_launch([*inputs, torch.full_like(inputs[0], float("nan"))], form, *choices)
    agrees = (launch().float() - answer).abs() <= tolerance * answer.abs().clamp(min=1)
    if not agrees.all():
        return f"failed: {int((~agrees).sum())} of {agrees.numel()} values are wrong"
    return statistics.median(measure(launch) for _ in range(ROUNDS))


for name in sys.argv[2:]:
    try:
        print("trial:", trial(*name.split()), flush=True)
    except triton.OutOfResources as error:
        print("trial: skipped: it needs too much", error.name, flush=True)
