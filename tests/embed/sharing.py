"""Checks what arrays.py does not: every type, no copies, lifetimes and refusals."""
import gc
import sys
import threading

import numpy

import moonwarp

SCRIPT = """
local mw = require "moonwarp"
function same(x) return x end
function spell(x) return x.dtype .. " " .. table.concat(x.shape, "x") end
function poke(x) x[1][2] = 99 end
function keep(x) kept = x end
function forget() kept = nil collectgarbage() end
function double(x) x:copy(x * 2) end
function turn(x) return x:t():slice(2, 2, -2) end
function spread(x) return x:expand(2, #x) end
function positive(x) return x:gt(0) end
function odd() return mw.zeros("bf16", 2) end
function make() return mw.buffer("f64", {{1, 2}, {3, 4}}):slice(1) end
function shift(x, how)
  x[1].id, x[1].pos.y, x[1].inner[1].m.y.x = how.ids[3], how.by[2], how.by[1]
end
function positions(x) return x:field("pos") end
"""


def refusal(state, *args):
    try:
        state.call(*args)
    except moonwarp.Error as error:
        return str(error)
    return "no error"


with moonwarp.State("cpu", restricted=True) as state:
    state.load(SCRIPT)
    for code in "i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split():
        array = numpy.arange(6, dtype=code).reshape(2, 3)
        assert state.call("spell", array) == f"{code[0]}{8 * int(code[1])} 2x3"
        back = numpy.from_dlpack(state.call("same", array))
        state.call("poke", array)
        assert back.dtype == array.dtype and back.shape == (2, 3) and back[1, 2] == 99
        assert back.ctypes.data == array.ctypes.data
    assert numpy.from_dlpack(state.call("same", numpy.zeros((0, 3)))).shape == (0, 3)
    for value in [None, True, -(2**63), 0.1, "naïve"]:
        assert state.call("same", value) == value
    for scalar in [numpy.True_, numpy.False_, numpy.int8(-3), numpy.float32(0.5)]:
        back = state.call("same", scalar)
        assert repr(back) == repr(scalar.item())
    for scalar in [1 + 2j, numpy.complex64(1 + 2j), numpy.complex128(1)]:
        try:
            state.call("same", scalar)
            raise AssertionError("a complex number lost its imaginary part")
        except TypeError as error:
            assert f"cannot pass a {type(scalar).__name__} to a script" in str(error)

    for code in ["i2", "c8", "c16"]:
        whole = numpy.arange(64, dtype=code)
        for cut in [lambda a: a[::-3], lambda a: a.reshape(8, 8).T[1:, 5:1:-2],
                    lambda a: a.reshape([2] * 6).transpose(5, 0, 3, 1, 4, 2)[:, 1:]]:
            view, wanted = cut(whole), whole.copy()
            back = numpy.from_dlpack(state.call("same", view))
            assert back.ctypes.data == view.ctypes.data and numpy.array_equal(back, view)
            state.call("double", view)
            cut(wanted)[...] *= 2
            assert numpy.array_equal(whole, wanted)
    array = numpy.arange(6).reshape(2, 3)
    assert numpy.from_dlpack(state.call("turn", array)).tolist() == [[2, 5], [0, 3]]

    if numpy.lib.NumpyVersion(numpy.__version__) >= "2.2.5":  # it has versioned tensors, and bool
        flags = numpy.from_dlpack(state.call("positive", array[0]))
        assert flags.dtype == bool and flags.tolist() == [False, True, True]
        assert state.call("spell", flags) == "bool 3" and flags.flags.writeable
        back = numpy.from_dlpack(state.call("spread", array[1]))
        assert back.tolist() == [[3, 4, 5]] * 2 and not back.flags.writeable
        array.flags.writeable = False
        assert "read-only" in refusal(state, "poke", array)
        assert not numpy.from_dlpack(state.call("same", array)).flags.writeable

    fields = [("id", "u1"), ("pos", "f4", 3), ("inner", [("m", "f8", (2, 2)), ("n", "i2", 5)], 2)]
    records = numpy.zeros(4, numpy.dtype(fields, align=True))
    references = sys.getrefcount(records)
    state.call("shift", records, {"by": [1, 2.5], "ids": numpy.arange(4)})
    state.call("forget")
    assert records["pos"][1].tolist() == [0, 2.5, 0] and records["id"].tolist() == [0, 3, 0, 0]
    assert records["inner"]["m"][1, 1, 1, 0] == 1 and sys.getrefcount(records) == references
    assert numpy.from_dlpack(state.call("positions", records[::-2])).tolist()[1] == [0, 2.5, 0]
    assert "not a multiple of 4" in refusal(state, "same", numpy.zeros(4, fields[:2]))

    array = numpy.zeros((4, 4))
    references = sys.getrefcount(array)
    assert "the tensor has 7" in refusal(state, "same", array.reshape(4, 4, 1, 1, 1, 1, 1))
    assert "script:5: index 1 out of bounds" in refusal(state, "poke", array[:1])
    state.call("forget")
    assert sys.getrefcount(array) == references
    state.call("keep", array)
    assert sys.getrefcount(array) > references
    state.call("forget")
    assert sys.getrefcount(array) == references

    for version in [None, (1, 0)]:
        capsule = state.call("same", array).__dlpack__(max_version=version)
        state.call("forget")
        assert sys.getrefcount(array) > references
        del capsule
        state.call("forget")
        assert sys.getrefcount(array) == references
    try:
        numpy.from_dlpack(state.call("odd"))
        raise AssertionError("NumPy took bf16")
    except (RuntimeError, BufferError) as error:  # its own, which dropping the capsule must keep
        assert "dtype" in str(error)

    other = numpy.zeros(4)
    other_references = sys.getrefcount(other)
    capsule = state.call("same", other).__dlpack__()
    state.call("keep", array)
    survivors = [numpy.from_dlpack(state.call("make"))]

assert sys.getrefcount(array) == references and survivors[0].tolist() == [[3, 4]]
assert sys.getrefcount(other) > other_references
del capsule
gc.collect()
assert sys.getrefcount(other) == other_references
thread = threading.Thread(target=survivors.clear)
thread.start()
thread.join()
print("ok")
