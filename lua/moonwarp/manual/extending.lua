-- The manual's text for vectors, matrices, quaternions, complex values and CUDA C++ functions.
-- init.lua gives the form.
return [[
= Vectors
mw.vec2(x: number|Buffer|Vector, y?: number): Vector
  A vector from two numbers, from one for both parts, from an array's elements at index `y`
  (default 0) and on, or from the first parts of another.
mw.vec3(x: number|Buffer|Vector, y?: number, z?: number): Vector
  The same with three parts; also from a vec2 and a number.
mw.vec4(x: number|Buffer|Vector, y?: number, z?: number, w?: number): Vector
  The same with four parts; also from a shorter vector and numbers, as in `mw.vec4(v, 1)`.
class Vector
  A table of numbers, for kernels and the host. `+ - * / // % ^` work part by part, with a vector
  of the same size or a number; `==` compares the parts, and `#` counts them. The maths
  intrinsics and the casts to real types take each part, as in `mw.floor(v)`.
Vector.x: number
  The first part.
Vector.y: number
  The second.
Vector.z: number
  The third, of a vec3 or a vec4.
Vector.w: number
  The fourth, of a vec4.
Vector.[integer]: number
  In a kernel, a part by its index, as `at` and `set` take it. On the host it is nil, unless the
  vector is an element of a buffer or a matrix's row `m[r]`: use `at` and `set` there.
Vector:at(index: integer): number
  A part by its index, from 0, which may be known only at run time.
Vector:set(index: integer, part: number)
  Changes that part.
Vector:outer(other: Vector): Matrix
  The matrix whose row `r` is `other` times this vector's part `r`.
Vector:dot(other: Vector): number
  The dot product.
Vector:cross(other: Vector): Vector
  The cross product of two vec3.
Vector:length(): number
  The Euclidean length.
Vector:normalize(): Vector
  The same direction with length 1. A zero vector gives NaN.
Vector:min(other: Vector|number): Vector
  The smaller of each pair of parts, as `mw.min` gives it.
Vector:max(other: Vector|number): Vector
  The larger of each pair.
Vector:map(fn: any): Vector
  A function or an intrinsic applied to each part, as in `v:map(mw.abs)`.
Vector:unpack(): number ...
  The parts, as several results.
Vector:store(array: Buffer, first?: integer)
  Writes the parts to the array's elements from `first` (default 0) on.
mw.clamp(x: any, low: any, high: any): any
  `x` held between the bounds, as `mw.min(mw.max(x, low), high)`. It takes numbers, vectors, buffers
  on the host, and a table with the method `clamp`, with `min` and `max`, or with `<`.
mw.lerp(a: any, b: any, t: any): any
  `a` at `t` = 0, `b` at 1, and in proportion elsewhere. It takes numbers, vectors, matrices,
  quaternions, buffers on the host, and a table with the method `lerp` or with `+`, `-` and `*`.

= Matrices and quaternions
mw.mat2(first: number|Vector|Matrix|Buffer, ...: number|Vector): Matrix
  A matrix from four numbers row by row, from two rows, from one number or a vector for its
  diagonal, from an array and an index (default 0), or from the top left corner of another. What a
  smaller one lacks comes from the identity.
mw.mat3(first: number|Vector|Matrix|Buffer, ...: number|Vector): Matrix
  The same with three rows. `mw.mat3(1)` is the identity.
mw.mat4(first: number|Vector|Matrix|Buffer, ...: number|Vector): Matrix
  The same with four rows.
class Matrix
  A square matrix, for kernels and the host. `+`, `-` and `==` take another of its size; `*` takes
  another, a vector or a number, on either side; and `/` takes a number.
Matrix.[integer]: Vector
  A row, from 0, so that `m[r][c]` reads or writes a number. Assigning a row copies it.
Matrix.x: Vector
  The first row.
Matrix.y: Vector
  The second.
Matrix.z: Vector
  The third, of a mat3 or a mat4.
Matrix.w: Vector
  The fourth, of a mat4.
Matrix:at(row: integer, column: integer): number
  The same as `m[row][column]`.
Matrix:set(row: integer, column: integer, number: number)
  The same as `m[row][column] = number`.
Matrix:t(): Matrix
  The transpose.
Matrix:trace(): number
  The sum of the diagonal.
Matrix:det(): number
  The determinant.
Matrix:inverse(): Matrix
  The inverse. It has infinities or NaN where the determinant is zero or out of range.
Matrix:svd(): Matrix, Vector, Matrix
  U, sigma and V of a mat2 or a mat3, with `m = U * mw.mat3(sigma) * V:t()`. U and V are rotations.
  Sigma is sorted by magnitude, the largest first, and only its last part may be negative.
Matrix:map(fn: any): Matrix
  A function or an intrinsic applied to each number.
Matrix:unpack(): number ...
  The numbers row by row, as several results.
Matrix:store(array: Buffer, first?: integer)
  Writes the numbers to an array of one axis, or the rows to one of two, from `first` (default 0)
  on.
mw.quat(x: number|Vector|Quaternion|Buffer, y?: number, z?: number, w?: number): Quaternion
  A quaternion from four numbers, from a vec3 and an angle about it in radians, from an array and
  an index (default 0), or as a copy of another.
class Quaternion
  For kernels and the host. `*` is the Hamilton product, or with a vec3 on the right `:rotate`. `*`
  and `/` also take a number, and `+`, `-` and `==` another quaternion.
Quaternion.x: number
  The part along i.
Quaternion.y: number
  The part along j.
Quaternion.z: number
  The part along k.
Quaternion.w: number
  The real part.
Quaternion.[integer]: number
  A part by its index, from 0 for `x`.
Quaternion:at(index: integer): number
  The same as `q[index]`.
Quaternion:conj(): Quaternion
  The conjugate.
Quaternion:inverse(): Quaternion
  The conjugate over the square of the length.
Quaternion:length(): number
  The Euclidean length of the four parts.
Quaternion:normalize(): Quaternion
  The same with length 1.
Quaternion:dot(other: Quaternion): number
  The dot product of the four parts.
Quaternion:set(index: integer, part: number)
  The same as `q[index] = part`.
Quaternion:rotate(v: Vector): Vector
  A vec3 turned by this quaternion, whose length must be 1.
Quaternion:matrix(): Matrix
  The mat3 that does the same.
Quaternion:slerp(other: Quaternion, t: number): Quaternion
  The rotation that is `t` of the shorter way to `other`. Both must have length 1.
Quaternion:map(fn: any): Quaternion
  A function or an intrinsic applied to each part.
Quaternion:unpack(): number ...
  `x`, `y`, `z` and `w`.
Quaternion:store(array: Buffer, first?: integer)
  Writes those to the array's elements from `first` (default 0) on.

= Complex values
class Complex
  What `mw.complex(re, im)` makes, and an element of a `c64` or `c128` buffer. It cannot be changed.
  `+ - * / ^` take another or a number, and `==` compares two. The maths intrinsics that are named
  like its methods take it, so `mw.sqrt(z)` is `z:sqrt()`.
Complex.re: number
  The real part.
Complex.im: number
  The imaginary part.
Complex:conj(): Complex
  The conjugate.
Complex:abs(): number
  The magnitude, which overflows only if the result does.
Complex:arg(): number
  The angle, from -pi to pi.
Complex:sqrt(): Complex
  The root whose real part is not negative.
Complex:rsqrt(): Complex
  One over that root.
Complex:exp(): Complex
  e to this power.
Complex:log(): Complex
  The natural logarithm whose imaginary part is `:arg()`.
Complex:pow(exponent: Complex|number): Complex
  The same as `^`.
Complex:sin(): Complex
  The sine.
Complex:cos(): Complex
  The cosine.
Complex:tan(): Complex
  The tangent.
Complex:tanh(): Complex
  The hyperbolic tangent.

= CUDA C++ functions
mw.cuda_function(description: CudaFunctionOptions): CudaFunction
  A CUDA C++ device function that Lua kernels can call.
class CudaFunctionOptions
  What the function is.
CudaFunctionOptions.name: string
  Its C++ name, such as "scale" or "mine::scale".
CudaFunctionOptions.source: string?
  CUDA C++ that defines it. CUDA's built-in functions need none.
CudaFunctionOptions.params: any[]?
  Up to 16 types. "f32" takes a number, and "f32*" an array, as a pointer to its first element.
  "vec3" takes a vector, and "vec3*" or `{Particle, "*"}` an array of compounds.
CudaFunctionOptions.result: Type?
  The type that it returns, if any.
CudaFunctionOptions.lua: function?
  What `cpu`, `lua` and the host call instead. Without it they raise an error.
class CudaFunction
  Called like a function.
]]
