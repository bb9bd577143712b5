"""Runs Lua kernels on NumPy's arrays, and on PyTorch's CUDA tensors where there are any.

    MOONWARP_LIBRARY=build/libmoonwarp.so python3 scripts/hosts/arrays.py
"""
import importlib.util

import numpy

import moonwarp

SCRIPT = """
local mw = require "moonwarp"

local kernel = mw.kernel(function(a, x, y)
  local i = mw.global_x()
  if i < #y then y[i] = a * x[i] + y[i] end
end)

function saxpy(a, x, y) kernel:launch({cover = #y}, a, x, y) end

function doubled(x)
  local out = mw.zeros(x.dtype, #x)
  saxpy(2, x, out)
  return out
end
"""


def with_numpy():
    x, y = numpy.arange(1000, dtype="f4"), numpy.ones(1000, dtype="f4")
    with moonwarp.State("cpu") as state:
        state.load(SCRIPT)
        state.call("saxpy", 0.5, x, y)
        doubled = numpy.from_dlpack(state.call("doubled", x))
    assert (y == x / 2 + 1).all() and (doubled == 2 * x).all()
    print("NumPy: correct")


def with_torch(torch):
    x, y = torch.arange(1000.0, device="cuda"), torch.ones(1000, device="cuda")
    with moonwarp.State() as state:
        state.lend_stream(x.device.index, torch.cuda.current_stream().cuda_stream)
        state.load(SCRIPT)
        state.call("saxpy", 0.5, x, y)
        doubled = torch.from_dlpack(state.call("doubled", x))
    assert torch.equal(y, x / 2 + 1) and torch.equal(doubled, 2 * x)
    print("PyTorch: correct")


with_numpy()
torch = importlib.util.find_spec("torch") and importlib.import_module("torch")
if torch and torch.cuda.is_available():
    with_torch(torch)
