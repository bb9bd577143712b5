"""Moonwarp from Python, through ctypes. Arrays go both ways by DLPack, with no copy. NumPy's
structured arrays, which DLPack cannot say, are lent as buffers of structs.

MOONWARP_LIBRARY is the path of libmoonwarp, where the dynamic linker would not find it.
"""
import ctypes as c
import gc
import math
import numbers
import os
import sys

NIL, BOOLEAN, INTEGER, NUMBER, STRING, BUFFER, STREAM, TABLE = range(8)
RESTRICTED = READ_ONLY = 1
CPU, CUDA = 1, 2  # DLPack's device types
LEGACY_STREAM = 1

# A capsule keeps a pointer to its name, so these must live on.
PLAIN, VERSIONED = b"dltensor", b"dltensor_versioned"
USED = {PLAIN: b"used_dltensor", VERSIONED: b"used_dltensor_versioned"}


class Value(c.Structure):
    class Union(c.Union):
        _fields_ = [("boolean", c.c_bool), ("integer", c.c_int64), ("number", c.c_double),
                    ("string", c.c_char_p), ("buffer", c.c_void_p), ("table", c.c_void_p)]

    _anonymous_ = ["union"]
    _fields_ = [("kind", c.c_int), ("union", Union)]


class Entry(c.Structure):
    _fields_ = [("name", c.c_char_p), ("value", Value)]


class Table(c.Structure):
    _fields_ = [("entries", c.POINTER(Entry)), ("count", c.c_size_t)]


class Field(c.Structure):
    _fields_ = [("name", c.c_char_p), ("type", c.c_char_p), ("offset", c.c_size_t),
                ("length", c.c_size_t)]


class Array(c.Structure):
    """An mw_strided_array."""
    _fields_ = [("size", c.c_size_t), ("data", c.c_void_p), ("device", c.c_char_p),
                ("type", c.c_char_p), ("rank", c.c_int), ("flags", c.c_uint),
                ("shape", c.c_int64 * 6), ("strides", c.c_int64 * 6), ("bytes", c.c_uint64),
                ("host", c.c_void_p)]


class Tensor(c.Structure):
    """A DLManagedTensor, with the fields of its DLTensor spelled out."""
    _fields_ = [("data", c.c_void_p), ("device", c.c_int32 * 2), ("rank", c.c_int32),
                ("type", c.c_uint32), ("shape", c.c_void_p), ("strides", c.c_void_p),
                ("offset", c.c_uint64), ("manager", c.c_void_p),
                ("deleter", c.CFUNCTYPE(None, c.c_void_p))]


class VersionedTensor(c.Structure):
    """The start of a DLManagedTensorVersioned."""
    _fields_ = [("version", c.c_uint32 * 2), ("manager", c.c_void_p),
                ("deleter", c.CFUNCTYPE(None, c.c_void_p))]


def declare(library, name, result, *params):
    function = library[name]
    function.restype, function.argtypes = result, params
    return function


lib = c.CDLL(os.environ.get("MOONWARP_LIBRARY", "libmoonwarp.so.0"))
pointer, text, size, status = c.c_void_p, c.c_char_p, c.c_size_t, c.c_int
mw_open = declare(lib, "mw_open", status, c.c_uint, pointer)
mw_close = declare(lib, "mw_close", None, pointer)
mw_message = declare(lib, "mw_message", text, pointer)
mw_use = declare(lib, "mw_use", status, pointer, text)
mw_lend_context = declare(lib, "mw_lend_context", status, pointer, c.c_int, pointer, pointer)
mw_load = declare(lib, "mw_load", status, pointer, text, text, size)
mw_call = declare(lib, "mw_call", status, pointer, text, pointer, size, pointer, size)
mw_sync = declare(lib, "mw_sync", status, pointer)
mw_struct_define = declare(lib, "mw_struct_define", status, pointer, text, pointer, size, size)
lend = declare(lib, "mw_buffer_lend_strided", status, pointer, pointer, pointer, pointer, pointer)
from_dlpack = {
    PLAIN: declare(lib, "mw_buffer_from_dlpack_strided", status, pointer, pointer, pointer),
    VERSIONED: declare(lib, "mw_buffer_from_dlpack_versioned", status, pointer, pointer, pointer),
}
to_dlpack = {
    PLAIN: declare(lib, "mw_buffer_to_dlpack", status, pointer, pointer),
    VERSIONED: declare(lib, "mw_buffer_to_dlpack_versioned", status, pointer, pointer),
}
describe = declare(lib, "mw_buffer_describe_strided", status, pointer, pointer)
drop = declare(lib, "mw_buffer_drop", None, pointer)
new_capsule = declare(c.pythonapi, "PyCapsule_New", c.py_object, pointer, text, pointer)
open_capsule = declare(c.pythonapi, "PyCapsule_GetPointer", pointer, c.py_object, text)
rename_capsule = declare(c.pythonapi, "PyCapsule_SetName", status, c.py_object, text)
is_capsule = declare(c.pythonapi, "PyCapsule_IsValid", status, c.py_object, text)
retain = declare(c.pythonapi, "Py_IncRef", None, c.py_object)
# A release callback, whose `user` is a Python object that has been retained.
release = c.CFUNCTYPE(None, pointer)(declare(c.pythonapi, "Py_DecRef", None, pointer).__call__)

# The capsules that were handed out and may not have been taken yet.
offered = []


def reclaim(*_, offered=offered, references=sys.getrefcount):
    """Deletes the tensor of each capsule that was dropped, and forgets those that were taken.

    A capsule's own destructor would be the place for this. But that may run while an exception is
    on its way, as when a consumer refuses the tensor, and a ctypes callback would lose that.
    """
    for _ in range(len(offered)):
        try:
            capsule = offered.pop(0)
        except IndexError:  # another thread has seen to the rest
            return
        alone = object()
        is_dropped = references(capsule) == references(alone)
        name = VERSIONED if is_capsule(capsule, VERSIONED) else PLAIN
        if not is_capsule(capsule, name):
            continue
        if is_dropped:
            tensor = open_capsule(capsule, name)
            (Tensor if name == PLAIN else VersionedTensor).from_address(tensor).deleter(tensor)
        else:
            offered.append(capsule)


gc.callbacks.append(reclaim)


class Error(Exception):
    pass


class Buffer:
    """A script's buffer. numpy.from_dlpack and torch.from_dlpack take it."""

    def __init__(self, state, handle):
        self.state, self.handle = state, handle

    def __del__(self, drop=drop, reclaim=reclaim):
        reclaim()
        drop(self.handle)

    def __dlpack__(self, stream=None, max_version=None, dl_device=None, copy=None):
        """Waits for the buffer's work, so any stream will do."""
        reclaim()
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a buffer is shared where it lies; the script can copy it with :to")
        name, tensor = VERSIONED if max_version and max_version[0] >= 1 else PLAIN, pointer()
        self.state.check(to_dlpack[name](self.handle, c.byref(tensor)))
        capsule = new_capsule(tensor, name, None)
        offered.append(capsule)
        return capsule

    def __dlpack_device__(self):
        array = Array(c.sizeof(Array))
        self.state.check(describe(self.handle, c.byref(array)))
        on_gpu = not array.host and array.device.startswith(b"cuda:")
        return (CUDA, int(array.device[5:])) if on_gpu else (CPU, 0)


class State:
    """A Lua state with its devices. Use it in a `with` statement, on one thread at a time."""

    def __init__(self, device=None, restricted=False):
        self.handle = pointer()
        self.check(mw_open(RESTRICTED if restricted else 0, c.byref(self.handle)))
        if device and mw_use(self.handle, device.encode()):
            with self:
                self.check(1)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        reclaim()
        mw_close(self.handle)
        self.handle = None

    def check(self, code):
        if code:
            raise Error(mw_message(self.handle).decode(errors="replace"))

    def lend_stream(self, gpu, stream):
        """Works on that GPU, in the order of a CUDA stream of its primary context."""
        self.check(mw_lend_context(self.handle, gpu, None, stream or LEGACY_STREAM))

    def load(self, source, name="script"):
        reclaim()
        source = source.encode()
        self.check(mw_load(self.handle, name.encode(), source, len(source)))

    def type_name(self, dtype):
        """The name of a NumPy type. A structured one is defined under its own spelling."""
        if dtype.names is None:
            if dtype.kind not in "biufc" or not dtype.isnative:
                raise TypeError(f"a struct cannot have a field of {dtype}")
            return b"bool" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}".encode()
        fields = (Field * len(dtype.names))()
        for field, name in zip(fields, dtype.names):
            own, field.offset = dtype.fields[name][:2]
            field.name = name.encode()
            field.type, field.length = field_type(self.type_name(own.base), own.shape)
        name = repr(dtype).encode()
        self.check(mw_struct_define(self.handle, name, fields, len(fields), dtype.itemsize))
        return name

    def share_records(self, records):
        """Lends a structured array, whose type is aligned as `align=True` makes it."""
        array, handle = Array(c.sizeof(Array), records.ctypes.data), pointer()
        array.type, array.rank = self.type_name(records.dtype), records.ndim
        array.shape, array.strides = records.shape[:6], records.strides[:6]
        array.flags = 0 if records.flags.writeable else READ_ONLY
        self.check(lend(self.handle, c.byref(array), release, id(records), c.byref(handle)))
        retain(records)
        return Buffer(self, handle.value)

    def share(self, array):
        """A Buffer of the array's own memory, which it keeps alive."""
        if getattr(getattr(array, "dtype", None), "names", None):
            return self.share_records(array)
        try:
            capsule = array.__dlpack__(max_version=(1, 1))
        except TypeError:  # it is from before DLPack had versions
            capsule = array.__dlpack__()
        name, handle = VERSIONED if is_capsule(capsule, VERSIONED) else PLAIN, pointer()
        self.check(from_dlpack[name](self.handle, open_capsule(capsule, name), c.byref(handle)))
        rename_capsule(capsule, USED[name])
        return Buffer(self, handle.value)

    def call(self, function, *args):
        """Calls a function of the script, waits for its kernels, and returns its first result."""
        reclaim()
        kept = []
        values, result = (Value * len(args))(*[self.to_value(arg, kept) for arg in args]), Value()
        self.check(mw_call(self.handle, function.encode(), values, len(args), c.byref(result), 1))
        result = self.from_value(result)
        self.check(mw_sync(self.handle))
        return result

    def to_value(self, arg, kept):
        """A dict, a list or a tuple becomes a table. `kept` gets what the Value points to."""
        if isinstance(arg, (dict, list, tuple)):
            names = [key.encode() for key in arg] if isinstance(arg, dict) else [None] * len(arg)
            items = arg.values() if isinstance(arg, dict) else arg
            entries = [Entry(name, self.to_value(item, kept)) for name, item in zip(names, items)]
            kept.append(Table((Entry * len(entries))(*entries), len(entries)))
            return Value(TABLE, table=c.addressof(kept[-1]))
        if hasattr(arg, "__dlpack__") and not isinstance(arg, Buffer):
            arg = self.share(arg)
            kept.append(arg)
        kept.append(to_value(arg))
        return kept[-1]

    def from_value(self, value):
        if value.kind == BUFFER:
            return Buffer(self, value.buffer)
        if value.kind == STRING:
            return value.string.decode()
        return [None, value.boolean, value.integer, value.number][value.kind]


def field_type(name, shape):
    """The type and length of a field of this shape, whose last axes may be a vector or matrix."""
    suffix = {b"f32": b"", b"f64": b"d", b"i32": b"i"}.get(name)
    if suffix is not None and shape and 2 <= shape[-1] <= 4:
        is_matrix = suffix != b"i" and shape[-2:] == shape[-1:] * 2
        name = b"%s%d%s" % (b"mat" if is_matrix else b"vec", shape[-1], suffix)
        shape = shape[:-1 - is_matrix]
    if 0 in shape:
        raise TypeError("a struct cannot have a field with no elements")
    return name, math.prod(shape) if shape else 0


def to_value(arg):
    if arg is None:
        return Value(NIL)
    if isinstance(arg, Buffer):
        return Value(BUFFER, buffer=arg.handle)
    if isinstance(arg, str):
        return Value(STRING, string=arg.encode())
    is_numpy_bool = getattr(getattr(arg, "dtype", None), "kind", None) == "b"
    if isinstance(arg, bool) or is_numpy_bool:
        return Value(BOOLEAN, boolean=bool(arg))
    if isinstance(arg, numbers.Complex) and not isinstance(arg, numbers.Real):
        raise TypeError(f"cannot pass a {type(arg).__name__} to a script; "
                        "pass its .real and .imag, or an array")
    if hasattr(arg, "__index__"):
        return Value(INTEGER, integer=arg.__index__())
    return Value(NUMBER, number=float(arg))
