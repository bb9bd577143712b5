-- The manual's text for the modules that are required by name. init.lua gives the form.
return [[
= The kernel library
  `local K = require "moonwarp.kernels"`. Each function works on the current device, on any
  view. A plan can record every call that gives a buffer.
K.map(fn: function|Intrinsic, out: Buffer, ...: Operand): Buffer
  Sets `out[i] = fn(...)` in one kernel, and returns `out`. Buffers broadcast to the shape of `out`
  and are taken element by element; other values are passed as they are.
K.reduce(fn: function|Intrinsic, identity: any, b: Buffer, axis?: any, options?: ArrayOptions): any
  Combines all the elements, in order, with an associative `fn(left, right)` for which `identity`
  changes nothing. With an axis, or with `out`, it gives a buffer.
K.sum(b: Buffer, axis?: integer|integer[]|ArrayOptions, options?: ArrayOptions): any
  The sum, added in 64 bits, as by `b:sum`.
K.scan(b: Buffer, axis?: integer|ArrayOptions, options?: ArrayOptions): Buffer
  The running sums along an axis, or through all the elements, in a buffer of the same shape and
  type. `bool` gives i64.
K.sort(keys: Buffer, ...: Buffer|integer|table): Buffer ...
  Sorts keys in place and stably, moves any payloads with them, and returns them all. After those
  may come an axis, by default the last, and the options `axis`, `descending` and `out`. NaNs count
  as the largest.
K.histogram(b: Buffer, bins: integer, lo: number, hi: number, options?: ArrayOptions): Buffer
  The i64 counts of the elements in equal bins from `lo` to `hi`. The last bin includes `hi`.
K.transpose(m: Buffer, options?: ArrayOptions): Buffer
  A new matrix whose rows are the columns of `m`.
K.matmul(a: Buffer, b: Buffer, options?: MatmulOptions): any
  The product of matrices, batches of them or vectors, as in NumPy; two vectors give a Lua value.
  Types of 8 and 16 bits use a GPU's tensor cores. Large f32, f16 and bf16 products go to cuBLAS
  there, and large f32 and f64 ones to OpenBLAS on cpu.
K.attention(q: Buffer, k: Buffer, v: Buffer, options?: AttentionOptions): Buffer
  For each query, the values weighted by the softmax of its products with the keys. The last axes
  are heads, tokens and a width of up to 256. `k` and `v` may have fewer heads, which are shared.
K.softmax(m: Buffer, axis?: integer|ArrayOptions, options?: ArrayOptions): Buffer
  A new buffer with the softmax along an axis, by default the last.
K.layer_norm(x: Buffer, weight?: Buffer, bias?: Buffer, options?: NormOptions): Buffer
  `(x - mean) / sqrt(variance + eps) * weight + bias` along the last axis, for floats. Sums are in
  f32, or f64 for f64.
K.rms_norm(x: Buffer, weight?: Buffer, options?: NormOptions): Buffer
  `x / sqrt(mean(x * x) + eps) * weight` along the last axis.
K.random(type: Type, seed: integer|Param, ...: integer|integer[]|ArrayOptions): Buffer
  A buffer of uniform floats in [0, 1), or of integers over the type's range, given its lengths, a
  list of them, or `out`. A seed gives the same numbers on every device.
K.generator(seed: integer, stream?: integer): Generator
  Random numbers for a kernel or the host. Each stream is a sequence of its own, so a thread can
  use its index. The default is 0, the stream of `K.random`.
K.philox(c0: integer, c1: integer, c2: integer, c3: integer, k0: integer, k1: integer): integer ...
  The four 32-bit words of Philox4x32-10 for a counter and a key, in a kernel or on the host.
alias NormOptions = {eps?: number, out?: Buffer}
  `eps` is 1e-5 by default. `out` may be `x`.
class MatmulOptions
  How a product is made.
MatmulOptions.out: Buffer?
  Where to store the result.
MatmulOptions.type: Type?
  The result's type.
MatmulOptions.epilogue: function|Intrinsic|nil
  Gives what to store, from the unrounded sum, its row, its column and the batch's indices. It is in
  the kernel language, and may capture buffers.
MatmulOptions.tf32: boolean?
  True lets f32 use tensor cores, which keep 10 bits of each factor's fraction.
class AttentionOptions
  Which keys a query sees, and how sharply.
AttentionOptions.out: Buffer?
  Where to store the result, which has the shape of `q`.
AttentionOptions.causal: boolean?
  True lets the last query see every key, the one before it all but the last, and so on.
AttentionOptions.scale: number?
  Multiplies the scores. The default is one over the square root of the width.
AttentionOptions.length: integer|Param|Buffer|nil
  How many of the keys count. A buffer has one integer, or one for each entry of the batch.
class Generator
  A place in a random sequence. In a kernel it lives in registers.
Generator:bits(): integer
  The next 32 bits.
Generator:uniform(type?: "f32"|"f64"): number
  A float in [0, 1), by default an f32.
Generator:normal(type?: "f32"|"f64"): number
  A float from the standard normal distribution, by default an f32.
]]
