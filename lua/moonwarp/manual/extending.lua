-- The manual's text for vectors, complex values and CUDA C++ functions. init.lua gives the form.
return [[
= Vectors
mw.vec2(x: number|Buffer, y?: number): Vector
  A vector from two numbers, from one for both parts, or from an array's elements at index `y`
  (default 0) and on.
mw.vec3(x: number|Buffer, y?: number, z?: number): Vector
  The same with three parts.
mw.vec4(x: number|Buffer, y?: number, z?: number, w?: number): Vector
  The same with four parts.
class Vector
  A table of numbers, for kernels and the host. `+ - * / // % ^` work part by part, with a vector
  of the same size or a number; `==` compares the parts, and `#` counts them.
Vector.x: number
  The first part.
Vector.y: number
  The second.
Vector.z: number
  The third, of a vec3 or a vec4.
Vector.w: number
  The fourth, of a vec4.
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
