-- The manual's text for devices, buffers and files. init.lua gives the form.
return [[
= Devices
mw.device(name?: string|Device): Device
  The current device, or the one named "cuda", "cuda:N", "cpu", "sim", "sim:N" or "lua".
mw.use(device: string|Device): Device
  Makes a device current for this Lua state. New buffers, launches, streams and plans go there.
mw.devices(): Device[], table<string, string>
  The devices that are present, and for each kind that is absent, the reason.
mw.sync(device?: string|Device)
  Waits for all the work on a device, by default the current one, and raises a kernel's fault if
  there was one.
mw.cache_folder(): string?
  Where compiled kernels are kept between runs.
mw.use_pack(path: string): boolean, string?
  Adds the kernels of a pack from `moonwarp --pack`, which then need no compiler. One of another
  release is passed over, with false and a message.
mw.version: string
  The library's version, as "major.minor.patch".
class Device
  Something that runs kernels and holds buffers.
Device.name: string
  Such as "cuda:0" or "cpu".
Device.kind: string
  "cuda", "cpu", "sim" or "lua".
Device.model: string
  What the hardware calls itself.
Device.details: string
  The versions of its driver and compiler, as `moonwarp --info` shows them.
Device.arch: string?
  What CUDA C++ is compiled for on it, such as "sm_90".
Device.lost: boolean
  Whether a fault has destroyed its context.
Device.memory: integer?
  Its bytes of memory; nil if it uses the host's.
Device.multiprocessors: integer
  How many it has.
Device.warp_size: integer
  The lanes in a warp: 32.
Device.max_threads: integer
  The most threads in a block.
Device.max_block: Block
  The largest block along each axis.
Device.max_grid: Grid
  The largest grid along each axis.
Device.max_shared: integer
  The most bytes of shared memory for a block, static and dynamic together.
Device.max_cluster: integer
  The most blocks in a cluster.
Device:sync()
  Waits for all its work, and raises a kernel's fault if there was one.
Device:reset()
  Asks for a new context for a lost device, and raises if the driver refuses: NVIDIA promises one
  only to a new process. The old buffers, streams, events and plans stay unusable.

= Buffers
  Buffers have up to 6 axes and count from 0. `#b` is the length of the first.
  `pairs(b)` gives each index with its element or row.
alias IntegerType = "i8"|"u8"|"i16"|"u16"|"i32"|"u32"|"i64"|"u64"
  The types whose elements are Lua integers.
alias VectorType = "vec2"|"vec3"|"vec4"|"vec2d"|"vec3d"|"vec4d"|"vec2i"|"vec3i"|"vec4i"
  Vectors of f32; with `d` of f64, and with `i` of i32.
alias MatrixType = "mat2"|"mat3"|"mat4"|"mat2d"|"mat3d"|"mat4d"
  Square matrices of f32, or with `d` of f64, row by row.
alias CompoundType = VectorType|MatrixType|"quat"|"quatd"|Struct
  The types whose elements are tables. Assigning a field of one writes the buffer.
alias Type = IntegerType|"f16"|"bf16"|"f32"|"f64"|"e4m3"|"e5m2"|"bool"|"c64"|"c128"|CompoundType
  The type of a buffer's elements.
mw.struct(fields: table): Struct
  An element type with C's layout, from a list of `{name, type [, length] [, offset = bytes]}`.
  A `size` beside the fields pads the whole. Equal descriptions give the same type.
class Struct
  The type of elements that have named fields.
Struct.size: integer
  The bytes of one element, with its padding.
Struct.alignment: integer
  The size of its largest number, of which addresses and strides are multiples.
Struct.fields: table
  Its description, with every offset, as `mw.struct` takes it.
mw.buffer(type: Type, values: table): Buffer
  A buffer of the numbers in a list or a vector, or in lists of those. The elements of a compound
  type are tables.
mw.zeros(type: Type, d0: integer|integer[], ...: integer): Buffer
  A buffer of zeros, given the length of each axis or a list of them.
mw.empty(type: Type, d0: integer|integer[], ...: integer): Buffer
  As `mw.zeros`, but not cleared.
mw.pinned(type: Type, d0: integer|integer[], ...: integer): Buffer
  As `mw.zeros`, in page-locked host memory, which a GPU can copy while the script goes on.
mw.from_bytes(type: Type, bytes: string): Buffer
  A buffer with one axis, from raw elements in the machine's byte order.
mw.load(path: string, type?: Type): Buffer|table
  Reads a buffer from a .npy, PNG or JPEG file, or a table of buffers by name from a .npz or
  .safetensors file. Given a type, it reads any file as raw elements; but a compound type is
  checked against the header of a .npy file, and read by it.
mw.save(path: string, buffers: table)
  Writes a table of buffers by name as a .npz or .safetensors file.
mw.parse_json(text: string): any
  The value that JSON text stands for. Objects and arrays are tables, and `null` is nil.
mw.regex_matches(text: string, pattern: string): string[]
  The matches of a Perl-compatible regular expression in UTF-8 text, apart from empty ones. It
  knows Unicode's classes, such as `\p{L}`.
class Buffer
  A typed array in a device's memory, or a view of part of one.
Buffer.[integer]: any
  An element, or with more axes a view of a row. On the host it waits for the work on the buffer.
Buffer.dtype: Type
  The type of its elements.
Buffer.shape: integer[]
  The length of each axis, as a list from 1.
Buffer.strides: integer[]
  The bytes from one index to the next along each axis, as a list from 1.
Buffer.device: Device
  Where it lives.
Buffer.address: integer
  Its first element's address on that device.
Buffer.pinned: boolean
  Whether it is in memory from `mw.pinned`.
Buffer:dim(axis: integer): integer
  The length of an axis, counted from 0. It works in kernels too.
Buffer:slice(first: integer|table, count?: integer, step?: integer): any
  A view of `count` elements or rows, by default all the rest, that are `step` apart. Or it takes a
  list with an entry for each leading axis: an index, a range `{first, count, step}`, or `{}` for
  all. This and the other views work in kernels too.
Buffer:reshape(d0: integer|integer[], ...: integer): Buffer
  A view of the same elements in another shape. One length may be -1, for what is left.
Buffer:permute(a0: integer|integer[], ...: integer): Buffer
  A view whose axes are these of the buffer, in this order.
Buffer:t(): Buffer
  A view with the last two axes swapped.
Buffer:expand(d0: integer|integer[], ...: integer): Buffer
  A read-only view that repeats the buffer to fill a shape, as NumPy broadcasts.
Buffer:reinterpret(type: Type): Buffer
  A view of the same bytes as another type, with the last axis rescaled.
Buffer:field(name: string): Buffer
  A view of one field of every element: of a struct, "x" to "w" of a vector or a matrix, or "re" or
  "im" of a complex number. An array field adds an axis.
Buffer:contiguous(): Buffer
  The buffer itself if it is row-major with no gaps, and otherwise such a copy.
Buffer:totable(): table
  Its elements as nested lists, from 1.
Buffer:bytes(): string
  Its elements as raw bytes.
Buffer:fill(value: number|boolean|table|Param, stream?: Stream): Buffer
  Sets every element, and returns the buffer. A plan reads a param at each run.
Buffer:copy(from: Buffer|table, stream?: Stream): Buffer
  Overwrites it with a buffer of the same type and size from any device, or with nested lists.
  An expression is computed straight into it.
Buffer:to(device: string|Device): Buffer
  A copy on another device.
Buffer:save(path: string, options?: PictureOptions)
  Writes a .npy, .png or raw .bin file. A failure leaves the old file whole.
Buffer:show(options?: PictureOptions)
  Draws it in the terminal: height by width, or that by 1 to 4 channels. Alpha is not shown.
Buffer:plot(options?: PlotOptions)
  Draws its elements as a line in the terminal; with two axes, a line for each row.
Buffer:free()
  Frees its memory, for every view of it. `<close>` does the same, and so does the collector.
class PictureOptions
  How a buffer becomes a picture.
PictureOptions.min: number?
  The value at the low end of the scale.
PictureOptions.max: number?
  The value at the high end.
PictureOptions.colormap: string?
  "gray", "viridis" or "heat".
PictureOptions.exact: boolean?
  For `save`: writes a `u8` or `u16` buffer's samples as they are, so that `mw.load` gives them
  back. It takes no `min`, `max` or `colormap`.
PictureOptions.columns: integer?
  For `show`: the most characters across.
PictureOptions.rows: integer?
  For `show`: the most lines.
PictureOptions.color: boolean?
  For `show`: 24-bit colour, or plain ASCII.
class PlotOptions
  How a buffer is drawn as lines.
PlotOptions.min: number?
  The value at the bottom.
PlotOptions.max: number?
  The value at the top.
PlotOptions.columns: integer?
  The most characters across.
PlotOptions.rows: integer?
  The most lines of text.
PlotOptions.color: boolean?
  Coloured Braille dots, or plain ASCII.
]]
