---@meta moonwarp.kernels
-- Made by `make docs` from lua/moonwarp/manual and src/compiler/intrinsics.def.

---@class moonwarp.kernels
local K = {}

---Sets `out[i] = fn(...)` in one kernel, and returns `out`. Buffers have the shape of `out` and
---are taken element by element; numbers, booleans and params are passed as they are.
---@param fn function|moonwarp.Intrinsic
---@param out moonwarp.Buffer
---@param ... moonwarp.Buffer|moonwarp.Param|number|boolean
---@return moonwarp.Buffer
function K.map(fn, out, ...) end

---Combines all the elements, in order, with an associative `fn(left, right)` for which `identity`
---changes nothing.
---@param fn function|moonwarp.Intrinsic
---@param identity number
---@param b moonwarp.Buffer
---@return number
function K.reduce(fn, identity, b) end

---The sum of all the elements, added as f64 or as Lua's integers.
---@param b moonwarp.Buffer
---@return number
function K.sum(b) end

---The inclusive running sums, in a new buffer of the same type and shape.
---@param b moonwarp.Buffer
---@return moonwarp.Buffer
function K.scan(b) end

---Sorts keys in place, ascending and stably, moves values with them, and returns both. NaNs go
---last.
---@param keys moonwarp.Buffer
---@param values? moonwarp.Buffer
---@return moonwarp.Buffer, moonwarp.Buffer?
function K.sort(keys, values) end

---The i64 counts of the elements in equal bins from `lo` to `hi`. The last bin includes `hi`.
---@param b moonwarp.Buffer
---@param bins integer
---@param lo number
---@param hi number
---@return moonwarp.Buffer
function K.histogram(b, bins, lo, hi) end

---A new matrix whose rows are the columns of `m`.
---@param m moonwarp.Buffer
---@return moonwarp.Buffer
function K.transpose(m) end

---The product of two matrices of one type. Large f32, f16 and bf16 ones go to cuBLAS on a GPU.
---@param a moonwarp.Buffer
---@param b moonwarp.Buffer
---@return moonwarp.Buffer
function K.matmul(a, b) end

---A new buffer with the softmax of each row, which is the last axis.
---@param m moonwarp.Buffer
---@return moonwarp.Buffer
function K.softmax(m) end

---A buffer of uniform floats in [0, 1), or of integers over the type's range. A seed gives the
---same numbers on every device.
---@param type moonwarp.Type
---@param seed integer|moonwarp.Param
---@param d0 integer|integer[]
---@param ... integer
---@return moonwarp.Buffer
function K.random(type, seed, d0, ...) end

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
