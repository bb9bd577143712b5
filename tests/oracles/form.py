"""A form is one kernel, with the launch that makes it solve a problem."""
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Optional

from problems import Problem

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("BUILD", HERE / "../../build"), "oracles").resolve()


@dataclass
class Buffer:
    """The address of one of the problem's buffers, or of one that is `scratch`."""
    buffer: str
    offset: int = 0


@dataclass
class TensorMap:
    """A tensor map over a dense buffer of that shape, with the options of `mw.tensor_map`."""
    map: str
    shape: list
    box: list
    swizzle: int
    type: Optional[str] = None


@dataclass
class Launch:
    """An argument is an integer, a `Buffer` or a `TensorMap`. A struct is a list of those two and
    of bytes, in order. `scratch` is the size of a buffer of that name."""
    problem: Problem
    ptx: str
    entry: str
    config: dict
    arguments: list
    scratch: int = 0
    cubin: bytes = b""


@dataclass
class Form:
    """`build` compiles it. Its PTX must match each pattern of `uses`, so that a form cannot quietly
    stop testing what its name says. If the code does break the PTX manual's rules, `flaw` is the
    pattern of the one finding that it must have."""
    name: str
    arch: int
    build: Callable[[], Launch]
    uses: list = field(default_factory=list)
    flaw: Optional[str] = None


def form_name(*words, **choices):
    """A name of words, and of the choices that were made."""
    chosen = [key if value is True else f"{key}={value}" for key, value in choices.items() if value]
    return "-".join([*words, *chosen])
