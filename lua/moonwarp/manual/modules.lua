-- The manual's text for the modules that are required by name. init.lua gives the form.
return [[
= The kernel library
  `local K = require "moonwarp.kernels"`. Each function works on the current device, on buffers of
  any length. All but `K.reduce` and `K.sum` can be recorded in a plan.
K.map(fn: function|Intrinsic, out: Buffer, ...: Buffer|Param|number|boolean): Buffer
  Sets `out[i] = fn(...)` in one kernel, and returns `out`. Buffers have the shape of `out` and are
  taken element by element; numbers, booleans and params are passed as they are.
K.reduce(fn: function|Intrinsic, identity: number, b: Buffer): number
  Combines all the elements, in order, with an associative `fn(left, right)` for which `identity`
  changes nothing.
K.sum(b: Buffer): number
  The sum of all the elements, added as f64 or as Lua's integers.
K.scan(b: Buffer): Buffer
  The inclusive running sums, in a new buffer of the same type and shape.
K.sort(keys: Buffer, values?: Buffer): Buffer, Buffer?
  Sorts keys in place, ascending and stably, moves values with them, and returns both. NaNs go last.
K.histogram(b: Buffer, bins: integer, lo: number, hi: number): Buffer
  The i64 counts of the elements in equal bins from `lo` to `hi`. The last bin includes `hi`.
K.transpose(m: Buffer): Buffer
  A new matrix whose rows are the columns of `m`.
K.matmul(a: Buffer, b: Buffer): Buffer
  The product of two matrices of one type. Large f32, f16 and bf16 ones go to cuBLAS on a GPU.
K.softmax(m: Buffer): Buffer
  A new buffer with the softmax of each row, which is the last axis.
K.random(type: Type, seed: integer|Param, d0: integer|integer[], ...: integer): Buffer
  A buffer of uniform floats in [0, 1), or of integers over the type's range. A seed gives the same
  numbers on every device.
K.generator(seed: integer, stream?: integer): Generator
  Random numbers for a kernel or the host. Each stream is a sequence of its own, so a thread can
  use its index. The default is 0, the stream of `K.random`.
K.philox(c0: integer, c1: integer, c2: integer, c3: integer, k0: integer, k1: integer): integer ...
  The four 32-bit words of Philox4x32-10 for a counter and a key, in a kernel or on the host.
class Generator
  A place in a random sequence. In a kernel it lives in registers.
Generator:bits(): integer
  The next 32 bits.
Generator:uniform(type?: "f32"|"f64"): number
  A float in [0, 1), by default an f32.
Generator:normal(type?: "f32"|"f64"): number
  A float from the standard normal distribution, by default an f32.
]]
