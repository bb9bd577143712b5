-- The manual's text for array expressions and reductions. init.lua gives the form.
return [[
= Array expressions
  `+ - * / // % ^`, unary minus, the bitwise operators, the maths intrinsics and the casts take
  buffers and numbers, and broadcast as NumPy does. A chain of them is one kernel. Most calls here
  take a last table of options.
alias Operand = Buffer|Param|Complex|number|boolean
  What an operator on buffers takes.
class ArrayOptions
  Each call takes those of these that mean something to it, and refuses the rest.
ArrayOptions.out: Buffer|Buffer[]|nil
  Where to store the result, or for `topk` its two. It stays on the device, so a plan can record it.
ArrayOptions.axis: integer|integer[]|nil
  The axis to work along, from 0, or back from the end if it is negative. A reduction takes several.
ArrayOptions.keepdims: boolean?
  For a reduction: keeps each folded axis, with length 1, so that the result broadcasts.
ArrayOptions.descending: boolean?
  For a sort: the largest first, and NaNs before those. Equal keys still keep their order.
ArrayOptions.exclusive: boolean?
  For running sums: each leaves out its own element, so the first is 0.
ArrayOptions.type: Type?
  The result's type.
mw.ones(type: Type, d0: integer|integer[], ...: integer|ArrayOptions): Buffer
  As `mw.zeros`, but of ones.
mw.arange(type: Type, count: integer, options?: ArrayOptions): Buffer
  The numbers from 0 to `count - 1`.
mw.linspace(type: Type, first: number, last: number, count: integer, options?: ArrayOptions): Buffer
  Evenly spaced numbers, with both ends.
Buffer:eq(other: Operand, options?: ArrayOptions): Buffer
  A buffer of `bool`: whether each element equals `other`. `==` compares the buffers themselves.
Buffer:ne(other: Operand, options?: ArrayOptions): Buffer
  A buffer of `bool`: whether each element differs from `other`.
Buffer:lt(other: Operand, options?: ArrayOptions): Buffer
  A buffer of `bool`: whether each element is less than `other`.
Buffer:le(other: Operand, options?: ArrayOptions): Buffer
  A buffer of `bool`: whether each element is at most `other`.
Buffer:gt(other: Operand, options?: ArrayOptions): Buffer
  A buffer of `bool`: whether each element is greater than `other`.
Buffer:ge(other: Operand, options?: ArrayOptions): Buffer
  A buffer of `bool`: whether each element is at least `other`.
mw.where(condition: Operand, a: Operand, b: Operand, options?: ArrayOptions): Buffer
  The element of `a` where the condition is true or not zero, and of `b` elsewhere.
Buffer:astype(type: Type, options?: ArrayOptions): Buffer
  A new buffer, with each element converted as the cast to that type does.
Buffer:map(fn: function, ...: Operand|ArrayOptions): Buffer
  A buffer of `fn` of each element, and of those of any more inputs. `fn` is in the kernel language.

= Reductions
  Each gives a Lua value for the whole buffer. With an axis, or with `out`, it gives a buffer. A NaN
  spreads, as in NumPy.
Buffer:sum(axis?: integer|integer[]|ArrayOptions, options?: ArrayOptions): any
  The sum, added in 64 bits.
Buffer:prod(axis?: integer|integer[]|ArrayOptions, options?: ArrayOptions): any
  The product, in 64 bits.
Buffer:mean(axis?: integer|integer[]|ArrayOptions, options?: ArrayOptions): any
  The mean, as a float.
Buffer:min(axis?: integer|integer[]|ArrayOptions, options?: ArrayOptions): any
  The least element.
Buffer:max(axis?: integer|integer[]|ArrayOptions, options?: ArrayOptions): any
  The greatest element.
Buffer:argmin(axis?: integer|integer[]|ArrayOptions, options?: ArrayOptions): any
  The index of the first least element, counting through all the folded axes.
Buffer:argmax(axis?: integer|integer[]|ArrayOptions, options?: ArrayOptions): any
  The index of the first greatest element, likewise.
Buffer:any(axis?: integer|integer[]|ArrayOptions, options?: ArrayOptions): any
  Whether some element is true or not zero.
Buffer:all(axis?: integer|integer[]|ArrayOptions, options?: ArrayOptions): any
  Whether every element is.
Buffer:dot(other: Buffer, options?: ArrayOptions): any
  The sum of the products of two vectors' elements. With a matrix, it is `matmul`.

= Sorting, selecting and joining
  None of these changes its inputs.
Buffer:cumsum(axis?: integer|ArrayOptions, options?: ArrayOptions): Buffer
  The running sums along an axis, or of all the elements on one axis. Integers and `bool` widen to
  64 bits.
Buffer:argsort(axis?: integer|ArrayOptions, options?: ArrayOptions): Buffer
  The i64 indices that sort it stably along an axis, by default the last. NaNs go last.
Buffer:topk(k: integer, axis?: integer|ArrayOptions, options?: ArrayOptions): Buffer, Buffer
  The `k` largest elements along an axis, by default the last, and their i64 indices. The largest
  comes first, and a NaN counts as the largest.
Buffer:take(indices: Buffer, axis?: integer|ArrayOptions, options?: ArrayOptions): Buffer
  The elements at some indices, along an axis or among them all. A negative index counts from the
  end.
Buffer:compress(mask: Buffer, axis?: integer|ArrayOptions, options?: ArrayOptions): Buffer, Buffer?
  The elements where a `bool` mask of its shape is true, on one axis; or the places along an axis
  where a mask with one axis is. `out` may be longer than that, and then comes with a buffer that
  holds the count.
Buffer:matmul(other: Buffer, options?: MatmulOptions): any
  The matrix product, as `K.matmul`.
mw.concat(list: Buffer[], axis?: integer|ArrayOptions, options?: ArrayOptions): Buffer
  The buffers joined along an axis, by default the first, in the type that they promote to.
]]
