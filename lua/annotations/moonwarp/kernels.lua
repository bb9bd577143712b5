---@meta moonwarp.kernels
-- Made by `make docs` from lua/moonwarp/manual and src/compiler/intrinsics.def.

---@class moonwarp.kernels
local K = {}

---Sets `out[i] = fn(...)` in one kernel, and returns `out`. Buffers broadcast to the shape of
---`out` and are taken element by element; other values are passed as they are.
---@param fn function|moonwarp.Intrinsic
---@param out moonwarp.Buffer
---@param ... moonwarp.Operand
---@return moonwarp.Buffer
function K.map(fn, out, ...) end

---Combines all the elements, in order, with an associative `fn(left, right)` for which `identity`
---changes nothing. With an axis, or with `out`, it gives a buffer.
---@param fn function|moonwarp.Intrinsic
---@param identity any
---@param b moonwarp.Buffer
---@param axis? any
---@param options? moonwarp.ArrayOptions
---@return any
function K.reduce(fn, identity, b, axis, options) end

---The sum, added in 64 bits, as by `b:sum`.
---@param b moonwarp.Buffer
---@param axis? integer|integer[]|moonwarp.ArrayOptions
---@param options? moonwarp.ArrayOptions
---@return any
function K.sum(b, axis, options) end

---The running sums along an axis, or through all the elements, in a buffer of the same shape and
---type. `bool` gives i64.
---@param b moonwarp.Buffer
---@param axis? integer|moonwarp.ArrayOptions
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer
function K.scan(b, axis, options) end

---Sorts keys in place and stably, moves any payloads with them, and returns them all. After those
---may come an axis, by default the last, and the options `axis`, `descending` and `out`. NaNs
---count as the largest.
---@param keys moonwarp.Buffer
---@param ... moonwarp.Buffer|integer|table
---@return moonwarp.Buffer ...
function K.sort(keys, ...) end

---The i64 counts of the elements in equal bins from `lo` to `hi`. The last bin includes `hi`.
---@param b moonwarp.Buffer
---@param bins integer
---@param lo number
---@param hi number
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer
function K.histogram(b, bins, lo, hi, options) end

---A new matrix whose rows are the columns of `m`.
---@param m moonwarp.Buffer
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer
function K.transpose(m, options) end

---The product of matrices, batches of them or vectors, as in NumPy; two vectors give a Lua value.
---Types of 8 and 16 bits use a GPU's tensor cores. Large f32, f16 and bf16 products go to cuBLAS
---there, and large f32 and f64 ones to OpenBLAS on cpu.
---@param a moonwarp.Buffer
---@param b moonwarp.Buffer
---@param options? moonwarp.MatmulOptions
---@return any
function K.matmul(a, b, options) end

---For each query, the values weighted by the softmax of its products with the keys. The last axes
---are heads, tokens and a width of up to 256. `k` and `v` may have fewer heads, which are shared.
---@param q moonwarp.Buffer
---@param k moonwarp.Buffer
---@param v moonwarp.Buffer
---@param options? moonwarp.AttentionOptions
---@return moonwarp.Buffer
function K.attention(q, k, v, options) end

---A new buffer with the softmax along an axis, by default the last.
---@param m moonwarp.Buffer
---@param axis? integer|moonwarp.ArrayOptions
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer
function K.softmax(m, axis, options) end

---`(x - mean) / sqrt(variance + eps) * weight + bias` along the last axis, for floats. Sums are
---in f32, or f64 for f64.
---@param x moonwarp.Buffer
---@param weight? moonwarp.Buffer
---@param bias? moonwarp.Buffer
---@param options? moonwarp.NormOptions
---@return moonwarp.Buffer
function K.layer_norm(x, weight, bias, options) end

---`x / sqrt(mean(x * x) + eps) * weight` along the last axis.
---@param x moonwarp.Buffer
---@param weight? moonwarp.Buffer
---@param options? moonwarp.NormOptions
---@return moonwarp.Buffer
function K.rms_norm(x, weight, options) end

---A buffer of uniform floats in [0, 1), or of integers over the type's range, given its lengths,
---a list of them, or `out`. A seed gives the same numbers on every device.
---@param type moonwarp.Type
---@param seed integer|moonwarp.Param
---@param ... integer|integer[]|moonwarp.ArrayOptions
---@return moonwarp.Buffer
function K.random(type, seed, ...) end

---Random numbers for a kernel or the host. Each stream is a sequence of its own, so a thread can
---use its index. The default is 0, the stream of `K.random`.
---@param seed integer
---@param stream? integer
---@return moonwarp.Generator
function K.generator(seed, stream) end

---The four 32-bit words of Philox4x32-10 for a counter and a key, in a kernel or on the host.
---@param c0 integer
---@param c1 integer
---@param c2 integer
---@param c3 integer
---@param k0 integer
---@param k1 integer
---@return integer ...
function K.philox(c0, c1, c2, c3, k0, k1) end

return K
