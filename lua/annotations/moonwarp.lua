---@meta moonwarp
-- Made by `make docs` from lua/moonwarp/manual and src/compiler/intrinsics.def.

---Something that runs kernels and holds buffers.
---@class moonwarp.Device
---@field name string # Such as "cuda:0" or "cpu".
---@field kind string # "cuda", "cpu", "sim" or "lua".
---@field model string # What the hardware calls itself.
---@field details string # The versions of its driver and compiler, as `moonwarp --info` shows them.
---@field arch? string # What CUDA C++ is compiled for on it, such as "sm_90".
---@field lost boolean # Whether a fault has destroyed its context.
---@field memory? integer # Its bytes of memory; nil if it uses the host's.
---@field multiprocessors integer # How many it has.
---@field warp_size integer # The lanes in a warp: 32.
---@field max_threads integer # The most threads in a block.
---@field max_block moonwarp.Block # The largest block along each axis.
---@field max_grid moonwarp.Grid # The largest grid along each axis.
---@field max_shared integer # The most bytes of shared memory for a block, static and dynamic together.
---@field max_cluster integer # The most blocks in a cluster.
local Device = {}

---Waits for all its work, and raises a kernel's fault if there was one.
function Device:sync() end

---Asks for a new context for a lost device, and raises if the driver refuses: NVIDIA promises one
---only to a new process. The old buffers, streams, events and plans stay unusable.
function Device:reset() end

---The types whose elements are Lua integers.
---@alias moonwarp.IntegerType "i8"|"u8"|"i16"|"u16"|"i32"|"u32"|"i64"|"u64"

---Vectors of f32; with `d` of f64, and with `i` of i32.
---@alias moonwarp.VectorType "vec2"|"vec3"|"vec4"|"vec2d"|"vec3d"|"vec4d"|"vec2i"|"vec3i"|"vec4i"

---Square matrices of f32, or with `d` of f64, row by row.
---@alias moonwarp.MatrixType "mat2"|"mat3"|"mat4"|"mat2d"|"mat3d"|"mat4d"

---The types whose elements are tables. Assigning a field of one writes the buffer.
---@alias moonwarp.CompoundType moonwarp.VectorType|moonwarp.MatrixType|"quat"|"quatd"|moonwarp.Struct

---The type of a buffer's elements.
---@alias moonwarp.Type moonwarp.IntegerType|"f16"|"bf16"|"f32"|"f64"|"e4m3"|"e5m2"|"bool"|"c64"|"c128"|moonwarp.CompoundType

---The type of elements that have named fields.
---@class moonwarp.Struct
---@field size integer # The bytes of one element, with its padding.
---@field alignment integer # The size of its largest number, of which addresses and strides are multiples.
---@field fields table # Its description, with every offset, as `mw.struct` takes it.

---A typed array in a device's memory, or a view of part of one.
---@class moonwarp.Buffer
---@operator add(moonwarp.Operand): moonwarp.Buffer
---@operator sub(moonwarp.Operand): moonwarp.Buffer
---@operator mul(moonwarp.Operand): moonwarp.Buffer
---@operator div(moonwarp.Operand): moonwarp.Buffer
---@operator idiv(moonwarp.Operand): moonwarp.Buffer
---@operator mod(moonwarp.Operand): moonwarp.Buffer
---@operator pow(moonwarp.Operand): moonwarp.Buffer
---@operator band(moonwarp.Operand): moonwarp.Buffer
---@operator bor(moonwarp.Operand): moonwarp.Buffer
---@operator bxor(moonwarp.Operand): moonwarp.Buffer
---@operator shl(moonwarp.Operand): moonwarp.Buffer
---@operator shr(moonwarp.Operand): moonwarp.Buffer
---@operator unm: moonwarp.Buffer
---@operator bnot: moonwarp.Buffer
---@field [integer] any # An element, or with more axes a view of a row. On the host it waits for the work on the buffer.
---@field dtype moonwarp.Type # The type of its elements.
---@field shape integer[] # The length of each axis, as a list from 1.
---@field strides integer[] # The bytes from one index to the next along each axis, as a list from 1.
---@field device moonwarp.Device # Where it lives.
---@field address integer # Its first element's address on that device.
---@field pinned boolean # Whether it is in memory from `mw.pinned`.
local Buffer = {}

---The length of an axis, counted from 0. It works in kernels too.
---@param axis integer
---@return integer
function Buffer:dim(axis) end

---A view of `count` elements or rows, by default all the rest, that are `step` apart. Or it takes
---a list with an entry for each leading axis: an index, a range `{first, count, step}`, or `{}`
---for all. This and the other views work in kernels too.
---@param first integer|table
---@param count? integer
---@param step? integer
---@return any
function Buffer:slice(first, count, step) end

---A view of the same elements in another shape. One length may be -1, for what is left.
---@param d0 integer|integer[]
---@param ... integer
---@return moonwarp.Buffer
function Buffer:reshape(d0, ...) end

---A view whose axes are these of the buffer, in this order.
---@param a0 integer|integer[]
---@param ... integer
---@return moonwarp.Buffer
function Buffer:permute(a0, ...) end

---A view with the last two axes swapped.
---@return moonwarp.Buffer
function Buffer:t() end

---A read-only view that repeats the buffer to fill a shape, as NumPy broadcasts.
---@param d0 integer|integer[]
---@param ... integer
---@return moonwarp.Buffer
function Buffer:expand(d0, ...) end

---A view of the same bytes as another type, with the last axis rescaled.
---@param type moonwarp.Type
---@return moonwarp.Buffer
function Buffer:reinterpret(type) end

---A view of one field of every element: of a struct, "x" to "w" of a vector or a matrix, or "re"
---or "im" of a complex number. An array field adds an axis.
---@param name string
---@return moonwarp.Buffer
function Buffer:field(name) end

---The buffer itself if it is row-major with no gaps, and otherwise such a copy.
---@return moonwarp.Buffer
function Buffer:contiguous() end

---Its elements as nested lists, from 1.
---@return table
function Buffer:totable() end

---Its elements as raw bytes.
---@return string
function Buffer:bytes() end

---Sets every element, and returns the buffer. A plan reads a param at each run.
---@param value number|boolean|table|moonwarp.Param
---@param stream? moonwarp.Stream
---@return moonwarp.Buffer
function Buffer:fill(value, stream) end

---Overwrites it with a buffer of the same type and size from any device, or with nested lists. An
---expression is computed straight into it.
---@param from moonwarp.Buffer|table
---@param stream? moonwarp.Stream
---@return moonwarp.Buffer
function Buffer:copy(from, stream) end

---A copy on another device.
---@param device string|moonwarp.Device
---@return moonwarp.Buffer
function Buffer:to(device) end

---Writes a .npy, .png or raw .bin file. A failure leaves the old file whole.
---@param path string
---@param options? moonwarp.PictureOptions
function Buffer:save(path, options) end

---Draws it in the terminal: height by width, or that by 1 to 4 channels. Alpha is not shown.
---@param options? moonwarp.PictureOptions
function Buffer:show(options) end

---Draws its elements as a line in the terminal; with two axes, a line for each row.
---@param options? moonwarp.PlotOptions
function Buffer:plot(options) end

---Frees its memory, for every view of it. `<close>` does the same, and so does the collector.
function Buffer:free() end

---A buffer of `bool`: whether each element equals `other`. `==` compares the buffers themselves.
---@param other moonwarp.Operand
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer
function Buffer:eq(other, options) end

---A buffer of `bool`: whether each element differs from `other`.
---@param other moonwarp.Operand
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer
function Buffer:ne(other, options) end

---A buffer of `bool`: whether each element is less than `other`.
---@param other moonwarp.Operand
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer
function Buffer:lt(other, options) end

---A buffer of `bool`: whether each element is at most `other`.
---@param other moonwarp.Operand
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer
function Buffer:le(other, options) end

---A buffer of `bool`: whether each element is greater than `other`.
---@param other moonwarp.Operand
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer
function Buffer:gt(other, options) end

---A buffer of `bool`: whether each element is at least `other`.
---@param other moonwarp.Operand
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer
function Buffer:ge(other, options) end

---A new buffer, with each element converted as the cast to that type does.
---@param type moonwarp.Type
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer
function Buffer:astype(type, options) end

---A buffer of `fn` of each element, and of those of any more inputs. `fn` is in the kernel
---language.
---@param fn function
---@param ... moonwarp.Operand|moonwarp.ArrayOptions
---@return moonwarp.Buffer
function Buffer:map(fn, ...) end

---The sum, added in 64 bits.
---@param axis? integer|integer[]|moonwarp.ArrayOptions
---@param options? moonwarp.ArrayOptions
---@return any
function Buffer:sum(axis, options) end

---The product, in 64 bits.
---@param axis? integer|integer[]|moonwarp.ArrayOptions
---@param options? moonwarp.ArrayOptions
---@return any
function Buffer:prod(axis, options) end

---The mean, as a float.
---@param axis? integer|integer[]|moonwarp.ArrayOptions
---@param options? moonwarp.ArrayOptions
---@return any
function Buffer:mean(axis, options) end

---The least element.
---@param axis? integer|integer[]|moonwarp.ArrayOptions
---@param options? moonwarp.ArrayOptions
---@return any
function Buffer:min(axis, options) end

---The greatest element.
---@param axis? integer|integer[]|moonwarp.ArrayOptions
---@param options? moonwarp.ArrayOptions
---@return any
function Buffer:max(axis, options) end

---The index of the first least element, counting through all the folded axes.
---@param axis? integer|integer[]|moonwarp.ArrayOptions
---@param options? moonwarp.ArrayOptions
---@return any
function Buffer:argmin(axis, options) end

---The index of the first greatest element, likewise.
---@param axis? integer|integer[]|moonwarp.ArrayOptions
---@param options? moonwarp.ArrayOptions
---@return any
function Buffer:argmax(axis, options) end

---Whether some element is true or not zero.
---@param axis? integer|integer[]|moonwarp.ArrayOptions
---@param options? moonwarp.ArrayOptions
---@return any
function Buffer:any(axis, options) end

---Whether every element is.
---@param axis? integer|integer[]|moonwarp.ArrayOptions
---@param options? moonwarp.ArrayOptions
---@return any
function Buffer:all(axis, options) end

---The sum of the products of two vectors' elements. With a matrix, it is `matmul`.
---@param other moonwarp.Buffer
---@param options? moonwarp.ArrayOptions
---@return any
function Buffer:dot(other, options) end

---The running sums along an axis, or of all the elements on one axis. Integers and `bool` widen
---to 64 bits.
---@param axis? integer|moonwarp.ArrayOptions
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer
function Buffer:cumsum(axis, options) end

---The i64 indices that sort it stably along an axis, by default the last. NaNs go last.
---@param axis? integer|moonwarp.ArrayOptions
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer
function Buffer:argsort(axis, options) end

---The `k` largest elements along an axis, by default the last, and their i64 indices. The largest
---comes first, and a NaN counts as the largest.
---@param k integer
---@param axis? integer|moonwarp.ArrayOptions
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer, moonwarp.Buffer
function Buffer:topk(k, axis, options) end

---The elements at some indices, along an axis or among them all. A negative index counts from the
---end.
---@param indices moonwarp.Buffer
---@param axis? integer|moonwarp.ArrayOptions
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer
function Buffer:take(indices, axis, options) end

---The elements where a `bool` mask of its shape is true, on one axis; or the places along an axis
---where a mask with one axis is. `out` may be longer than that, and then comes with a buffer that
---holds the count.
---@param mask moonwarp.Buffer
---@param axis? integer|moonwarp.ArrayOptions
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer, moonwarp.Buffer?
function Buffer:compress(mask, axis, options) end

---The matrix product, as `K.matmul`.
---@param other moonwarp.Buffer
---@param options? moonwarp.MatmulOptions
---@return any
function Buffer:matmul(other, options) end

---In a kernel, tile `i, j` of a view with two axes. It may lie partly or wholly past the edges.
---@param rows integer
---@param columns integer
---@param i integer
---@param j integer
---@return moonwarp.Window
function Buffer:tile(rows, columns, i, j) end

---How a buffer becomes a picture.
---@class moonwarp.PictureOptions
---@field min? number # The value at the low end of the scale.
---@field max? number # The value at the high end.
---@field colormap? string # "gray", "viridis" or "heat".
---@field exact? boolean # For `save`: writes a `u8` or `u16` buffer's samples as they are, so that `mw.load` gives them back. It takes no `min`, `max` or `colormap`.
---@field columns? integer # For `show`: the most characters across.
---@field rows? integer # For `show`: the most lines.
---@field color? boolean # For `show`: 24-bit colour, or plain ASCII.

---How a buffer is drawn as lines.
---@class moonwarp.PlotOptions
---@field min? number # The value at the bottom.
---@field max? number # The value at the top.
---@field columns? integer # The most characters across.
---@field rows? integer # The most lines of text.
---@field color? boolean # Coloured Braille dots, or plain ASCII.

---What an operator on buffers takes.
---@alias moonwarp.Operand moonwarp.Buffer|moonwarp.Param|moonwarp.Complex|number|boolean

---Each call takes those of these that mean something to it, and refuses the rest.
---@class moonwarp.ArrayOptions
---@field out moonwarp.Buffer|moonwarp.Buffer[]|nil # Where to store the result, or for `topk` its two. It stays on the device, so a plan can record it.
---@field axis integer|integer[]|nil # The axis to work along, from 0, or back from the end if it is negative. A reduction takes several.
---@field keepdims? boolean # For a reduction: keeps each folded axis, with length 1, so that the result broadcasts.
---@field descending? boolean # For a sort: the largest first, and NaNs before those. Equal keys still keep their order.
---@field exclusive? boolean # For running sums: each leaves out its own element, so the first is 0.
---@field type? moonwarp.Type # The result's type.

---How a kernel is compiled.
---@class moonwarp.KernelOptions
---@field name? string # Its name in messages and profiles. The default is its file and line.
---@field checks? boolean # False removes the checks of indices and of the other faults.
---@field fast_math? boolean # True allows faster, less exact maths.
---@field exact? boolean # True turns off fused multiply-add.
---@field float? string # "f32" computes in f32 where no typed float takes part. The default is "f64", as in Lua.
---@field max_registers? integer # The most registers that a thread may use on a GPU, from 24 to 255, so that more blocks fit a multiprocessor. NVRTC ignores it before 12.4.
---@field arch? string # "sm_90a" lets inline PTX use what only compute capability 9.0 has, such as `wgmma`. Other GPUs then refuse the kernel.

---A Lua function or a CUDA C++ function, ready to launch.
---@class moonwarp.Kernel
---@field name string # Its name.
local Kernel = {}

---Starts it with buffers, numbers, booleans, params, tables, strings, functions or nil as
---arguments. It may return before the kernel ends; a fault is raised here or at the next wait.
---@param config moonwarp.ConfigLike
---@param ... any
function Kernel:launch(config, ...) end

---Warms it up and then launches it for a quarter of a second, from 5 to 1000 times, timing each
---by events. The buffers that it writes are put back after each launch, as in `mw.tune`. Caches
---are not flushed, so data that fits a GPU's L2 cache is timed at that cache's speed.
---@param config moonwarp.ConfigLike
---@param ... any
---@return moonwarp.Timing
function Kernel:time(config, ...) end

---What the device knows of that launch: `registers`, `shared_bytes`, `local_bytes`,
---`constant_bytes`, `max_threads`, `blocks_per_multiprocessor` and `occupancy`. On `sim` they are
---those of the code for the GPU that it stands for.
---@param config moonwarp.ConfigLike
---@param ... any
---@return table<string, number>
function Kernel:info(config, ...) end

---Its CUDA C++, for example arguments. After a config, it is the variant that such a launch runs.
---@param ... any
---@return string
function Kernel:source(...) end

---Likewise the C that the `cpu` device runs. With no config, it is for a block of 256.
---@param ... any
---@return string
function Kernel:c_source(...) end

---Likewise its PTX. An architecture such as "sm_90" may come first; the default is the current
---GPU's, or else that one. It needs NVRTC, but no GPU.
---@param ... any
---@return string
function Kernel:ptx(...) end

---Its cubin, likewise.
---@param ... any
---@return string
function Kernel:cubin(...) end

---What `Kernel:time` found. Times are in seconds.
---@class moonwarp.Timing
---@field median number # The median time of a launch.
---@field spread number # The interquartile range.
---@field min number # The shortest.
---@field max number # The longest.
---@field runs integer # How many launches were timed.
---@field device string # The device's name.

---An operation of the GPU that kernels call, such as `mw.sync_threads`.
---@class moonwarp.Intrinsic
---@field name string # Its name in `mw`.
---@field cuda string # Its spelling in CUDA C++.
---@field group string # Its family, such as "atomic".
---@field params string # Its parameters, as the manual shows them.
---@field doc string # What it does.

---How a module is compiled.
---@class moonwarp.ModuleOptions
---@field name? string # Its file name in messages.
---@field options? string|string[] # More flags for NVRTC.
---@field defines? table # Macros: values by name, or a list of "NAME=value".
---@field include? string|string[] # Folders to search for headers.
---@field arch? string # "sm_90a" allows what only compute capability 9.0 has, such as `wgmma`. Other GPUs then refuse the module.

---Compiled CUDA C++.
---@class moonwarp.Module
---@field name string # Its name.
local Module = {}

---A `__global__` function, such as "scale<float>". Its C++ signature checks and converts the
---arguments of each launch; a struct is passed as a table of its members.
---@param name string
---@return moonwarp.Kernel
function Module:kernel(name) end

---A `__device__` or `__constant__` variable, as a buffer.
---@param name string
---@param type moonwarp.Type
---@return moonwarp.Buffer
function Module:global(name, type) end

---How a kernel copies parts of the buffer. Lists follow its axes; a kernel's coordinates run the
---other way.
---@class moonwarp.TensorMapOptions
---@field box integer[] # The shape of what one copy moves: up to 256 along each axis, in rows of a multiple of 16 bytes.
---@field step? integer[] # A copy takes every nth element of the box along each axis: up to 8, and 1 for the last.
---@field swizzle? integer # 32, 64 or 128: the bytes within which a row is shuffled in shared memory. No row may be longer.
---@field fill? string # What a load gives outside the buffer: "zero", the default, or "nan".
---@field l2_promotion? integer # 64, 128 or 256: the bytes that the L2 cache fetches at a time.
---@field type? string # For a buffer of f32: "tf32", to round as it loads; "f32_ftz" or "tf32_ftz".

---A `CUtensorMap`. It keeps its buffer alive.
---@class moonwarp.TensorMap
---@field buffer moonwarp.Buffer # What it describes.
---@field box integer[] # The shape of its box.
---@field box_bytes integer # The bytes that one copy moves, which an `mbarrier` must expect.
local TensorMap = {}

---Its 128 bytes, to put in a buffer or a variable. This counts as reading the buffer's `address`.
---@return string
function TensorMap:bytes() end

---A thread as plain Lua sees it.
---@class moonwarp.Context
---@field [string] fun(self: moonwarp.Context, ...): any # Each index and derived intrinsic is a method, as in `t:lane_id()`.
local Context = {}

---Calls a function as this thread, and returns its results.
---@param fn function
---@param ... any
---@return any ...
function Context:run(fn, ...) end

---How many blocks there are along each axis. A number or `{x, y, z}` works in its place.
---@class moonwarp.Grid
---@field x integer # Along x.
---@field y integer # Along y.
---@field z integer # Along z.
local Grid = {}

---The blocks in all.
---@return integer
function Grid:count() end

---How many threads there are along each axis. A number or `{x, y, z}` works in its place.
---@class moonwarp.Block
---@field x integer # Along x.
---@field y integer # Along y.
---@field z integer # Along z.
local Block = {}

---The threads in all.
---@return integer
function Block:count() end

---A config, or a table with its keys.
---@alias moonwarp.ConfigLike moonwarp.Config|table<string, any>

---How a kernel is launched. Its keys read back as fields.
---@class moonwarp.Config
---@field grid? moonwarp.Grid # The blocks to launch.
---@field block? moonwarp.Block # The threads in each. With `cover` the default is 256, 16 x 16 or 8 x 8 x 4, but a kernel with shared memory must be given one.
---@field cover? integer|integer[] # Instead of `grid`: enough blocks for this many threads, rounded up. 0 launches nothing.
---@field over? moonwarp.Buffer|integer|integer[] # Instead of `grid`: a thread for each element of a buffer, a shape or a count, which `mw.index` names. It reads back as the shape or the count.
---@field shared integer # The bytes of dynamic shared memory for each block.
---@field stream? moonwarp.Stream # The stream to launch on.
---@field access_window? moonwarp.Buffer|table # How the L2 cache treats one buffer.
---@field cooperative boolean # All blocks run at once, so they can meet.
---@field cluster? moonwarp.Grid # The blocks in a cluster.
---@field cluster_scheduling? string # How a cluster's blocks are placed. One of "default", "spread", "balance".
---@field programmatic_serialization boolean # The launch may overlap the kernel before it, until it calls dependency_wait.
---@field programmatic_event? moonwarp.Event|table # An event that fires once every block has called dependency_trigger.
---@field priority? integer # Lower numbers run first.
---@field sync_domain_map? integer[] # The physical domains of the default and the remote domain.
---@field sync_domain? string # The memory synchronization domain. One of "default", "remote".
---@field preferred_cluster? moonwarp.Grid # A larger cluster, to be used where it fits.
---@field completion_event? moonwarp.Event|table # An event that fires once every block has started.
---@field device_updatable boolean # In a plan, makes the step's graph node updatable from the device.
---@field shared_carveout? integer # The percentage of the L1 cache to use as shared memory.
---@field nvlink_scheduling boolean # Places blocks so as to make the most of NVLink.
local Config = {}

---A copy with some keys changed. `false` takes a key away.
---@param changes table
---@return moonwarp.Config
function Config:with(changes) end

---How a pipeline fetches.
---@class moonwarp.PipelineOptions
---@field stages? integer # The most turns that are held at once, from 1 to 8. The default is as many as fit, up to 4.

---A matrix that the threads of a block hold between them. The arithmetic and bitwise operators,
---the maths intrinsics and the casts work element by element, and repeat a single row or column.
---@class moonwarp.Tile
---@operator add(moonwarp.Tile|number): moonwarp.Tile
---@operator sub(moonwarp.Tile|number): moonwarp.Tile
---@operator mul(moonwarp.Tile|number): moonwarp.Tile
---@operator div(moonwarp.Tile|number): moonwarp.Tile
---@operator idiv(moonwarp.Tile|number): moonwarp.Tile
---@operator mod(moonwarp.Tile|number): moonwarp.Tile
---@operator pow(moonwarp.Tile|number): moonwarp.Tile
---@operator band(moonwarp.Tile|number): moonwarp.Tile
---@operator bor(moonwarp.Tile|number): moonwarp.Tile
---@operator bxor(moonwarp.Tile|number): moonwarp.Tile
---@operator shl(moonwarp.Tile|number): moonwarp.Tile
---@operator shr(moonwarp.Tile|number): moonwarp.Tile
---@operator unm: moonwarp.Tile
---@operator bnot: moonwarp.Tile
---@field shape integer[] # Its rows and its columns.
---@field dtype string # Its element type.
local Tile = {}

---Adds the product of `x` and `y` to this tile, and returns it. Nothing else changes a tile.
---@param x moonwarp.Tile
---@param y moonwarp.Tile
---@param options? moonwarp.MmaOptions
---@return moonwarp.Tile
function Tile:mma(x, y, options) end

---A new tile of `fn` of each element, and of those of the other operands.
---@param fn function|moonwarp.Intrinsic
---@param ... moonwarp.Tile|number|boolean
---@return moonwarp.Tile
function Tile:map(fn, ...) end

---The same, with the row and the column in the tile before the elements.
---@param fn function
---@param ... moonwarp.Tile|number|boolean
---@return moonwarp.Tile
function Tile:map_at(fn, ...) end

---A tile of one column, with each row folded by `fn`, which must be associative and commutative.
---@param fn function|moonwarp.Intrinsic
---@return moonwarp.Tile
function Tile:rows(fn) end

---Its transpose.
---@return moonwarp.Tile
function Tile:t() end

---Its elements converted, as by the casts.
---@param type moonwarp.Type
---@return moonwarp.Tile
function Tile:astype(type) end

---A new tile of its elements: those of a window, with zeros past the edges, or those that a
---pipeline has fetched, to keep past their turn.
---@return moonwarp.Tile
function Tile:load() end

---How tiles are multiplied.
---@class moonwarp.MmaOptions
---@field tf32? boolean # True lets a GPU multiply f32 on tensor cores, keeping 10 bits of each factor's fraction.

---A tile's place in a view. It is loaded wherever it stands for a tile.
---@class moonwarp.Window: moonwarp.Tile
local Window = {}

---Stores a tile of the same shape, apart from what lies past the edges.
---@param tile moonwarp.Tile
function Window:store(tile) end

---A table of numbers, for kernels and the host. `+ - * / // % ^` work part by part, with a vector
---of the same size or a number; `==` compares the parts, and `#` counts them. The maths
---intrinsics and the casts to real types take each part, as in `mw.floor(v)`.
---@class moonwarp.Vector
---@field x number # The first part.
---@field y number # The second.
---@field z number # The third, of a vec3 or a vec4.
---@field w number # The fourth, of a vec4.
---@field [integer] number # In a kernel, a part by its index, as `at` and `set` take it. On the host it is nil, unless the vector is an element of a buffer or a matrix's row `m[r]`: use `at` and `set` there.
local Vector = {}

---A part by its index, from 0, which may be known only at run time.
---@param index integer
---@return number
function Vector:at(index) end

---Changes that part.
---@param index integer
---@param part number
function Vector:set(index, part) end

---The matrix whose row `r` is `other` times this vector's part `r`.
---@param other moonwarp.Vector
---@return moonwarp.Matrix
function Vector:outer(other) end

---The dot product.
---@param other moonwarp.Vector
---@return number
function Vector:dot(other) end

---The cross product of two vec3.
---@param other moonwarp.Vector
---@return moonwarp.Vector
function Vector:cross(other) end

---The Euclidean length.
---@return number
function Vector:length() end

---The same direction with length 1. A zero vector gives NaN.
---@return moonwarp.Vector
function Vector:normalize() end

---The smaller of each pair of parts, as `mw.min` gives it.
---@param other moonwarp.Vector|number
---@return moonwarp.Vector
function Vector:min(other) end

---The larger of each pair.
---@param other moonwarp.Vector|number
---@return moonwarp.Vector
function Vector:max(other) end

---A function or an intrinsic applied to each part, as in `v:map(mw.abs)`.
---@param fn any
---@return moonwarp.Vector
function Vector:map(fn) end

---The parts, as several results.
---@return number ...
function Vector:unpack() end

---Writes the parts to the array's elements from `first` (default 0) on.
---@param array moonwarp.Buffer
---@param first? integer
function Vector:store(array, first) end

---A square matrix, for kernels and the host. `+`, `-` and `==` take another of its size; `*`
---takes another, a vector or a number, on either side; and `/` takes a number.
---@class moonwarp.Matrix
---@field [integer] moonwarp.Vector # A row, from 0, so that `m[r][c]` reads or writes a number. Assigning a row copies it.
---@field x moonwarp.Vector # The first row.
---@field y moonwarp.Vector # The second.
---@field z moonwarp.Vector # The third, of a mat3 or a mat4.
---@field w moonwarp.Vector # The fourth, of a mat4.
local Matrix = {}

---The same as `m[row][column]`.
---@param row integer
---@param column integer
---@return number
function Matrix:at(row, column) end

---The same as `m[row][column] = number`.
---@param row integer
---@param column integer
---@param number number
function Matrix:set(row, column, number) end

---The transpose.
---@return moonwarp.Matrix
function Matrix:t() end

---The sum of the diagonal.
---@return number
function Matrix:trace() end

---The determinant.
---@return number
function Matrix:det() end

---The inverse. It has infinities or NaN where the determinant is zero or out of range.
---@return moonwarp.Matrix
function Matrix:inverse() end

---U, sigma and V of a mat2 or a mat3, with `m = U * mw.mat3(sigma) * V:t()`. U and V are
---rotations. Sigma is sorted by magnitude, the largest first, and only its last part may be
---negative.
---@return moonwarp.Matrix, moonwarp.Vector, moonwarp.Matrix
function Matrix:svd() end

---A function or an intrinsic applied to each number.
---@param fn any
---@return moonwarp.Matrix
function Matrix:map(fn) end

---The numbers row by row, as several results.
---@return number ...
function Matrix:unpack() end

---Writes the numbers to an array of one axis, or the rows to one of two, from `first` (default 0)
---on.
---@param array moonwarp.Buffer
---@param first? integer
function Matrix:store(array, first) end

---For kernels and the host. `*` is the Hamilton product, or with a vec3 on the right `:rotate`.
---`*` and `/` also take a number, and `+`, `-` and `==` another quaternion.
---@class moonwarp.Quaternion
---@field x number # The part along i.
---@field y number # The part along j.
---@field z number # The part along k.
---@field w number # The real part.
---@field [integer] number # A part by its index, from 0 for `x`.
local Quaternion = {}

---The same as `q[index]`.
---@param index integer
---@return number
function Quaternion:at(index) end

---The conjugate.
---@return moonwarp.Quaternion
function Quaternion:conj() end

---The conjugate over the square of the length.
---@return moonwarp.Quaternion
function Quaternion:inverse() end

---The Euclidean length of the four parts.
---@return number
function Quaternion:length() end

---The same with length 1.
---@return moonwarp.Quaternion
function Quaternion:normalize() end

---The dot product of the four parts.
---@param other moonwarp.Quaternion
---@return number
function Quaternion:dot(other) end

---The same as `q[index] = part`.
---@param index integer
---@param part number
function Quaternion:set(index, part) end

---A vec3 turned by this quaternion, whose length must be 1.
---@param v moonwarp.Vector
---@return moonwarp.Vector
function Quaternion:rotate(v) end

---The mat3 that does the same.
---@return moonwarp.Matrix
function Quaternion:matrix() end

---The rotation that is `t` of the shorter way to `other`. Both must have length 1.
---@param other moonwarp.Quaternion
---@param t number
---@return moonwarp.Quaternion
function Quaternion:slerp(other, t) end

---A function or an intrinsic applied to each part.
---@param fn any
---@return moonwarp.Quaternion
function Quaternion:map(fn) end

---`x`, `y`, `z` and `w`.
---@return number ...
function Quaternion:unpack() end

---Writes those to the array's elements from `first` (default 0) on.
---@param array moonwarp.Buffer
---@param first? integer
function Quaternion:store(array, first) end

---What `mw.complex(re, im)` makes, and an element of a `c64` or `c128` buffer. It cannot be
---changed. `+ - * / ^` take another or a number, and `==` compares two. The maths intrinsics that
---are named like its methods take it, so `mw.sqrt(z)` is `z:sqrt()`.
---@class moonwarp.Complex
---@field re number # The real part.
---@field im number # The imaginary part.
local Complex = {}

---The conjugate.
---@return moonwarp.Complex
function Complex:conj() end

---The magnitude, which overflows only if the result does.
---@return number
function Complex:abs() end

---The angle, from -pi to pi.
---@return number
function Complex:arg() end

---The root whose real part is not negative.
---@return moonwarp.Complex
function Complex:sqrt() end

---One over that root.
---@return moonwarp.Complex
function Complex:rsqrt() end

---e to this power.
---@return moonwarp.Complex
function Complex:exp() end

---The natural logarithm whose imaginary part is `:arg()`.
---@return moonwarp.Complex
function Complex:log() end

---The same as `^`.
---@param exponent moonwarp.Complex|number
---@return moonwarp.Complex
function Complex:pow(exponent) end

---The sine.
---@return moonwarp.Complex
function Complex:sin() end

---The cosine.
---@return moonwarp.Complex
function Complex:cos() end

---The tangent.
---@return moonwarp.Complex
function Complex:tan() end

---The hyperbolic tangent.
---@return moonwarp.Complex
function Complex:tanh() end

---What the function is.
---@class moonwarp.CudaFunctionOptions
---@field name string # Its C++ name, such as "scale" or "mine::scale".
---@field source? string # CUDA C++ that defines it. CUDA's built-in functions need none.
---@field params? any[] # Up to 16 types. "f32" takes a number, and "f32*" an array, as a pointer to its first element. "vec3" takes a vector, and "vec3*" or `{Particle, "*"}` an array of compounds.
---@field result? moonwarp.Type # The type that it returns, if any.
---@field lua? function # What `cpu`, `lua` and the host call instead. Without it they raise an error.

---Called like a function.
---@class moonwarp.CudaFunction

---A queue of work that runs in order, and may overlap other streams'.
---@class moonwarp.Stream
---@field device moonwarp.Device # Its device.
local Stream = {}

---Waits for its work.
---@return moonwarp.Stream
function Stream:sync() end

---Makes its later work wait for an event, which may be another device's.
---@param event moonwarp.Event
---@return moonwarp.Stream
function Stream:wait(event) end

---A point in a stream.
---@class moonwarp.Event
---@field device moonwarp.Device # Its device.
local Event = {}

---Marks the end of the work that is queued so far.
---@param stream? moonwarp.Stream
---@return moonwarp.Event
function Event:record(stream) end

---Waits for that work.
---@return moonwarp.Event
function Event:sync() end

---Waits for both events, and gives the seconds between them.
---@param later moonwarp.Event
---@return number
function Event:elapsed(later) end

---Steps that give the result of running in order, but overlap where their memory allows. On a GPU
---it is one graph. `#plan` counts the steps.
---@class moonwarp.Plan
local Plan = {}

---Runs it, by default once. It raises if a kernel's capture has changed since it was recorded.
---@param times? integer
---@param stream? moonwarp.Stream
function Plan:run(times, stream) end

---The direct dependencies, as `{from, to}` with steps from 1.
---@return integer[][]
function Plan:edges() end

---Its graph, for Graphviz.
---@return string
function Plan:dot() end

---A scalar that a kernel takes as an argument or captures. It keeps its first type.
---@class moonwarp.Param
local Param = {}

---Its value.
---@return number|boolean
function Param:get() end

---Changes it for later runs and launches. It raises if the value would be lost.
---@param value number|boolean
function Param:set(value) end

---What `mw.tune` tries.
---@class moonwarp.Search
---@field config? moonwarp.ConfigLike # The launch config, unless the factory returns one after its kernel.
---@field space? table<string, any[]> # Lists of values by name, for the factory; with no factory, the names are config keys. `block` replaces the config's. The default is a list of blocks that suits its `cover` or `over`.
---@field runs? integer # The timed launches for each choice, by default 7.
---@field restore? moonwarp.Buffer[] # More buffers to put back after each launch, such as a module's variables.
---@field remember? boolean # False neither reads nor stores a result.

---The winner of a search.
---@class moonwarp.Tuned
---@field kernel moonwarp.Kernel # Its kernel.
---@field config moonwarp.Config # Its config.
---@field choice table<string, any> # Its values from the space.
---@field seconds number # Its median time.
---@field remembered boolean # Whether it came from the cache.
---@field trials table[] # Each `choice` with its `seconds` or its `error`; empty if the winner was remembered.
local Tuned = {}

---Launches the kernel with the config.
---@param ... any
function Tuned:launch(...) end

---Something that took time.
---@class moonwarp.TimelineEvent
---@field kind string # "launch", "compile", "copy" or "fill".
---@field name string # The kernel's or module's name; for a copy, "to device", "to host" or "on device".
---@field device string # The device's name.
---@field stream integer # The stream's number; 0 is the default one.
---@field start number # When it began, on `mw.clock`.
---@field duration number # Its seconds.
---@field bytes integer # The size of a copy or a fill.
---@field grid? integer[] # A launch's blocks, as `{x, y, z}`.
---@field block? integer[] # A launch's threads in a block.

---A mistake that the simulator saw.
---@class moonwarp.Finding
---@field kind string # "out of bounds", "misaligned", "data race", "uninitialized read", "barrier divergence", "inactive lane", "deadlock", "invalid operation", "missing proxy fence", "missing wgmma fence", "wrong byte count", "wrong phase" or "race detection stopped".
---@field message string # The whole of it, as text.
---@field count integer # How many times it happened.
---@field kernel string # The kernel's name.
---@field file string # The source file.
---@field line integer # The line there.
---@field block integer[] # The first block to do it, as `{x, y, z}`.
---@field thread integer[] # The thread in that block.
---@field other? table # The `file`, `line`, `block` and `thread` of the other side, as in a race.
---@field buffer? string # The name of the buffer or array.
---@field index? integer # The element in it.

---What one source line did on the simulator.
---@class moonwarp.Counters
---@field kernel string # The kernel's name.
---@field file string # The source file.
---@field line integer # The line there.
---@field built_in boolean # Whether the code was Moonwarp's own, which that line asked for, as an expression does.
---@field instructions integer # The PTX instructions that warps ran.
---@field thread_instructions integer # The same, counted for each thread.
---@field global_requests integer # Warps' accesses to global memory.
---@field global_sectors integer # The 32-byte sectors that those touched.
---@field ideal_sectors integer # The sectors that they would touch if fully coalesced.
---@field shared_requests integer # Warps' accesses to shared memory.
---@field bank_conflicts integer # The extra passes that those took.
---@field branches integer # The branches that warps reached.
---@field divergent_branches integer # Those at which a warp split.

---`eps` is 1e-5 by default. `out` may be `x`.
---@alias moonwarp.NormOptions {eps?: number, out?: moonwarp.Buffer}

---How a product is made.
---@class moonwarp.MatmulOptions
---@field out? moonwarp.Buffer # Where to store the result.
---@field type? moonwarp.Type # The result's type.
---@field epilogue function|moonwarp.Intrinsic|nil # Gives what to store, from the unrounded sum, its row, its column and the batch's indices. It is in the kernel language, and may capture buffers.
---@field tf32? boolean # True lets f32 use tensor cores, which keep 10 bits of each factor's fraction.

---Which keys a query sees, and how sharply.
---@class moonwarp.AttentionOptions
---@field out? moonwarp.Buffer # Where to store the result, which has the shape of `q`.
---@field causal? boolean # True lets the last query see every key, the one before it all but the last, and so on.
---@field scale? number # Multiplies the scores. The default is one over the square root of the width.
---@field length integer|moonwarp.Param|moonwarp.Buffer|nil # How many of the keys count. A buffer has one integer, or one for each entry of the batch.

---A place in a random sequence. In a kernel it lives in registers.
---@class moonwarp.Generator
local Generator = {}

---The next 32 bits.
---@return integer
function Generator:bits() end

---A float in [0, 1), by default an f32.
---@param type? "f32"|"f64"
---@return number
function Generator:uniform(type) end

---A float from the standard normal distribution, by default an f32.
---@param type? "f32"|"f64"
---@return number
function Generator:normal(type) end

---A rank, or false for none.
---@alias moonwarp.Peer integer|false

---@class moonwarp
---@field version string # The library's version, as "major.minor.patch".
---@field intrinsics table<string, moonwarp.Intrinsic> # Every intrinsic, by name.
local mw = {}

---The current device, or the one named "cuda", "cuda:N", "cpu", "sim", "sim:N" or "lua".
---@param name? string|moonwarp.Device
---@return moonwarp.Device
function mw.device(name) end

---Makes a device current for this Lua state. New buffers, launches, streams and plans go there.
---@param device string|moonwarp.Device
---@return moonwarp.Device
function mw.use(device) end

---The devices that are present, and for each kind that is absent, the reason.
---@return moonwarp.Device[], table<string, string>
function mw.devices() end

---Waits for all the work on a device, by default the current one, and raises a kernel's fault if
---there was one.
---@param device? string|moonwarp.Device
function mw.sync(device) end

---Where compiled kernels are kept between runs.
---@return string?
function mw.cache_folder() end

---Adds the kernels of a pack from `moonwarp --pack`, which then need no compiler. One of another
---release is passed over, with false and a message.
---@param path string
---@return boolean, string?
function mw.use_pack(path) end

---An element type with C's layout, from a list of `{name, type [, length] [, offset = bytes]}`. A
---`size` beside the fields pads the whole. Equal descriptions give the same type.
---@param fields table
---@return moonwarp.Struct
function mw.struct(fields) end

---A buffer of the numbers in a list or a vector, or in lists of those. The elements of a compound
---type are tables.
---@param type moonwarp.Type
---@param values table
---@return moonwarp.Buffer
function mw.buffer(type, values) end

---A buffer of zeros, given the length of each axis or a list of them.
---@param type moonwarp.Type
---@param d0 integer|integer[]
---@param ... integer
---@return moonwarp.Buffer
function mw.zeros(type, d0, ...) end

---As `mw.zeros`, but not cleared.
---@param type moonwarp.Type
---@param d0 integer|integer[]
---@param ... integer
---@return moonwarp.Buffer
function mw.empty(type, d0, ...) end

---As `mw.zeros`, in page-locked host memory, which a GPU can copy while the script goes on.
---@param type moonwarp.Type
---@param d0 integer|integer[]
---@param ... integer
---@return moonwarp.Buffer
function mw.pinned(type, d0, ...) end

---A buffer with one axis, from raw elements in the machine's byte order.
---@param type moonwarp.Type
---@param bytes string
---@return moonwarp.Buffer
function mw.from_bytes(type, bytes) end

---Reads a buffer from a .npy, PNG or JPEG file, or a table of buffers by name from a .npz or
---.safetensors file. Given a type, it reads any file as raw elements; but a compound type is
---checked against the header of a .npy file, and read by it.
---@param path string
---@param type? moonwarp.Type
---@return moonwarp.Buffer|table
function mw.load(path, type) end

---Writes a table of buffers by name as a .npz or .safetensors file.
---@param path string
---@param buffers table
function mw.save(path, buffers) end

---The value that JSON text stands for. Objects and arrays are tables, and `null` is nil.
---@param text string
---@return any
function mw.parse_json(text) end

---The matches of a Perl-compatible regular expression in UTF-8 text, apart from empty ones. It
---knows Unicode's classes, such as `\p{L}`.
---@param text string
---@param pattern string
---@return string[]
function mw.regex_matches(text, pattern) end

---As `mw.zeros`, but of ones.
---@param type moonwarp.Type
---@param d0 integer|integer[]
---@param ... integer|moonwarp.ArrayOptions
---@return moonwarp.Buffer
function mw.ones(type, d0, ...) end

---The numbers from 0 to `count - 1`.
---@param type moonwarp.Type
---@param count integer
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer
function mw.arange(type, count, options) end

---Evenly spaced numbers, with both ends.
---@param type moonwarp.Type
---@param first number
---@param last number
---@param count integer
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer
function mw.linspace(type, first, last, count, options) end

---The element of `a` where the condition is true or not zero, and of `b` elsewhere.
---@param condition moonwarp.Operand
---@param a moonwarp.Operand
---@param b moonwarp.Operand
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer
function mw.where(condition, a, b, options) end

---The buffers joined along an axis, by default the first, in the type that they promote to.
---@param list moonwarp.Buffer[]
---@param axis? integer|moonwarp.ArrayOptions
---@param options? moonwarp.ArrayOptions
---@return moonwarp.Buffer
function mw.concat(list, axis, options) end

---A kernel from a Lua function. It compiles at its first launch, once for each set of argument
---types, and again when a value that it captures changes.
---@param fn function
---@param options? moonwarp.KernelOptions
---@return moonwarp.Kernel
function mw.kernel(fn, options) end

---Compiles CUDA C++ with NVRTC. The toolkit's headers need no flags.
---@param source string
---@param options? moonwarp.ModuleOptions
---@return moonwarp.Module
function mw.module(source, options) end

---The same from a .cu file; or loads a .ptx, .cubin or .fatbin.
---@param path string
---@param options? moonwarp.ModuleOptions
---@return moonwarp.Module
function mw.module_file(path, options) end

---Multiplies f32, f16 or bf16 matrices with cuBLAS, into an `out` of their type or of f32. Where
---that cannot be used, it does nothing and returns false and the reason.
---@param out moonwarp.Buffer
---@param a moonwarp.Buffer
---@param b moonwarp.Buffer
---@param stream? moonwarp.Stream
---@return boolean, string?
function mw.cublas_matmul(out, a, b, stream) end

---Describes a buffer to `cp.async.bulk.tensor`. Pass it to CUDA C++ as a `CUtensorMap`, alone or
---in a struct. The buffer's last axis has no gaps, and its address and other strides are
---multiples of 16 bytes.
---@param buffer moonwarp.Buffer
---@param options moonwarp.TensorMapOptions
---@return moonwarp.TensorMap
function mw.tensor_map(buffer, options) end

---One thread of a launch, with indices from 0, for unit tests of a kernel's helpers.
---@param thread_idx integer|integer[]
---@param block_idx integer|integer[]
---@param config moonwarp.ConfigLike
---@return moonwarp.Context
function mw.thread(thread_idx, block_idx, config) end

---A number of blocks. Missing parts are 1.
---@param x integer
---@param y? integer
---@param z? integer
---@return moonwarp.Grid
function mw.grid(x, y, z) end

---A number of threads. Missing parts are 1.
---@param x integer
---@param y? integer
---@param z? integer
---@return moonwarp.Block
function mw.block(x, y, z) end

---A launch config, checked once. A plain table works wherever a config does.
---@param keys moonwarp.ConfigLike
---@return moonwarp.Config
function mw.config(keys) end

---A new tile of zeros, or of that value. Its shape is constant.
---@param type moonwarp.Type
---@param rows integer
---@param columns integer
---@param value? number|boolean
---@return moonwarp.Tile
function mw.tile(type, rows, columns, value) end

---For the head of a generic `for`. It gives what `fn(k)` returns for `k` from 0, with each window
---fetched ahead as a tile that lasts for that turn. `fn` may be called early and more than once.
---@param count integer
---@param fn function
---@param options? moonwarp.PipelineOptions
---@return function
function mw.pipeline(count, fn, options) end

---A vector from two numbers, from one for both parts, from an array's elements at index `y`
---(default 0) and on, or from the first parts of another.
---@param x number|moonwarp.Buffer|moonwarp.Vector
---@param y? number
---@return moonwarp.Vector
function mw.vec2(x, y) end

---The same with three parts; also from a vec2 and a number.
---@param x number|moonwarp.Buffer|moonwarp.Vector
---@param y? number
---@param z? number
---@return moonwarp.Vector
function mw.vec3(x, y, z) end

---The same with four parts; also from a shorter vector and numbers, as in `mw.vec4(v, 1)`.
---@param x number|moonwarp.Buffer|moonwarp.Vector
---@param y? number
---@param z? number
---@param w? number
---@return moonwarp.Vector
function mw.vec4(x, y, z, w) end

---`x` held between the bounds, as `mw.min(mw.max(x, low), high)`. It takes numbers, vectors,
---buffers on the host, and a table with the method `clamp`, with `min` and `max`, or with `<`.
---@param x any
---@param low any
---@param high any
---@return any
function mw.clamp(x, low, high) end

---`a` at `t` = 0, `b` at 1, and in proportion elsewhere. It takes numbers, vectors, matrices,
---quaternions, buffers on the host, and a table with the method `lerp` or with `+`, `-` and `*`.
---@param a any
---@param b any
---@param t any
---@return any
function mw.lerp(a, b, t) end

---A matrix from four numbers row by row, from two rows, from one number or a vector for its
---diagonal, from an array and an index (default 0), or from the top left corner of another. What
---a smaller one lacks comes from the identity.
---@param first number|moonwarp.Vector|moonwarp.Matrix|moonwarp.Buffer
---@param ... number|moonwarp.Vector
---@return moonwarp.Matrix
function mw.mat2(first, ...) end

---The same with three rows. `mw.mat3(1)` is the identity.
---@param first number|moonwarp.Vector|moonwarp.Matrix|moonwarp.Buffer
---@param ... number|moonwarp.Vector
---@return moonwarp.Matrix
function mw.mat3(first, ...) end

---The same with four rows.
---@param first number|moonwarp.Vector|moonwarp.Matrix|moonwarp.Buffer
---@param ... number|moonwarp.Vector
---@return moonwarp.Matrix
function mw.mat4(first, ...) end

---A quaternion from four numbers, from a vec3 and an angle about it in radians, from an array and
---an index (default 0), or as a copy of another.
---@param x number|moonwarp.Vector|moonwarp.Quaternion|moonwarp.Buffer
---@param y? number
---@param z? number
---@param w? number
---@return moonwarp.Quaternion
function mw.quat(x, y, z, w) end

---A CUDA C++ device function that Lua kernels can call.
---@param description moonwarp.CudaFunctionOptions
---@return moonwarp.CudaFunction
function mw.cuda_function(description) end

---A new stream on the current device. Lower priorities run first.
---@param options? {priority: integer?}
---@return moonwarp.Stream
function mw.stream(options) end

---A new event. One for a launch attribute needs `timing = false`.
---@param options? {timing: boolean?}
---@return moonwarp.Event
function mw.event(options) end

---Records the launches, copies and fills that a function makes, without running them.
---@param body function
---@return moonwarp.Plan
function mw.plan(body) end

---A scalar that may change between runs of a plan, or launches, with no new compile.
---@param value number|boolean
---@return moonwarp.Param
function mw.param(value) end

---Times a kernel, or those that a factory makes, with every choice in a space, and gives the
---fastest. The arguments are left as they were, and the winner is remembered in the cache.
---@param kernel moonwarp.Kernel|function
---@param search moonwarp.Search
---@param ... any
---@return moonwarp.Tuned
function mw.tune(kernel, search, ...) end

---Monotonic wall time, in seconds.
---@return number
function mw.clock() end

---Starts or stops recording the timeline. Meanwhile each operation is waited for.
---@param on boolean
function mw.trace(on) end

---An iterator over what has been recorded. With `clear`, the record then starts afresh.
---@param clear? boolean
---@return fun(): moonwarp.TimelineEvent?
function mw.timeline(clear) end

---Waits for the `sim` devices and gives what their checks have found, as `--check` prints it.
---@param clear? boolean
---@return moonwarp.Finding[]
function mw.findings(clear) end

---Likewise their counts, for each kernel and source line.
---@param clear? boolean
---@return moonwarp.Counters[]
function mw.counters(clear) end

---Describes a function or an object, or searches for a word. At the prompt it is `help`.
---@param topic? any
function mw.help(topic) end

---The threads in a block along x.
---@return integer
function mw.block_dim_x() end

---The threads in a block along y.
---@return integer
function mw.block_dim_y() end

---The threads in a block along z.
---@return integer
function mw.block_dim_z() end

---The block's place in the grid along x, from 0.
---@return integer
function mw.block_idx_x() end

---The block's place in the grid along y, from 0.
---@return integer
function mw.block_idx_y() end

---The block's place in the grid along z, from 0.
---@return integer
function mw.block_idx_z() end

---The blocks in the grid along x.
---@return integer
function mw.grid_dim_x() end

---The blocks in the grid along y.
---@return integer
function mw.grid_dim_y() end

---The blocks in the grid along z.
---@return integer
function mw.grid_dim_z() end

---The thread's place in its block along x, from 0.
---@return integer
function mw.thread_idx_x() end

---The thread's place in its block along y, from 0.
---@return integer
function mw.thread_idx_y() end

---The thread's place in its block along z, from 0.
---@return integer
function mw.thread_idx_z() end

---The block's number in its cluster.
---@return integer
function mw.cluster_rank() end

---The running thread, with the intrinsics as its methods.
---@return moonwarp.Context
function mw.context() end

---The thread's number in the whole grid, block by block.
---@return integer
function mw.global_id() end

---The thread's place in the whole grid along x.
---@return integer
function mw.global_x() end

---The thread's place in the whole grid along y.
---@return integer
function mw.global_y() end

---The thread's place in the whole grid along z.
---@return integer
function mw.global_z() end

---One index for each axis of the config's `over`. It ends a thread past the edge.
---@return integer
function mw.index() end

---Whether this is the first thread of its block.
---@return boolean
function mw.is_block_leader() end

---Whether this is lane 0 of its warp.
---@return boolean
function mw.is_warp_leader() end

---The thread's number in its warp.
---@return integer
function mw.lane_id() end

---The warp's number in its block.
---@return integer
function mw.warp_id() end

---The lanes in a warp: 32.
---@return integer
function mw.warp_size() end

---Lets the next launch start, if it asked to overlap this one.
function mw.dependency_trigger() end

---Waits for the kernel that this launch was allowed to overlap.
function mw.dependency_wait() end

---On a GPU, rests the thread for up to twice ns nanoseconds, and at most 1 ms.
---@param ns integer
function mw.nanosleep(ns) end

---Waits for every thread of the cluster that has not returned.
function mw.sync_cluster() end

---Waits for every thread of the grid that has not returned.
function mw.sync_grid() end

---Waits for every thread of the block that has not returned.
function mw.sync_threads() end

---Waits for the lanes of the warp and orders their memory accesses.
---@param mask? integer
function mw.sync_warp(mask) end

---Orders this thread's memory accesses, as the device sees them.
function mw.thread_fence() end

---Orders this thread's memory accesses, as its block sees them.
function mw.thread_fence_block() end

---Orders this thread's memory accesses, as the host and other devices see them.
function mw.thread_fence_system() end

---An array for each thread, of constant size, not cleared.
---@param type moonwarp.Type
---@param d0 integer
---@param ... any
---@return moonwarp.Buffer
function mw.array(type, d0, ...) end

---An array for each block that spans the config's shared bytes.
---@param type moonwarp.Type
---@return moonwarp.Buffer
function mw.dynamic_shared(type) end

---The 16 bytes of elements from array[i] on, as that many results; i is a multiple of their
---number.
---@param array moonwarp.Buffer
---@param i integer
---@return any ...
function mw.load_vector(array, i) end

---An array for each block, of constant size, not cleared.
---@param type moonwarp.Type
---@param d0 integer
---@param ... any
---@return moonwarp.Buffer
function mw.shared(type, d0, ...) end

---Stores 16 bytes of elements from array[i] on; i is a multiple of their number.
---@param array moonwarp.Buffer
---@param i integer
---@param ... any
function mw.store_vector(array, i, ...) end

---Adds v to array[i], which may also be an f16 or a bf16, and returns the old value.
---@param array moonwarp.Buffer
---@param i integer
---@param v any
---@return any
function mw.atomic_add(array, i, v) end

---Sets the integer array[i] to its bitwise and with v and returns the old value.
---@param array moonwarp.Buffer
---@param i integer
---@param v any
---@return any
function mw.atomic_and(array, i, v) end

---Sets array[i] to v if it has the bits of expected, and returns the old value.
---@param array moonwarp.Buffer
---@param i integer
---@param expected number
---@param v any
---@return any
function mw.atomic_cas(array, i, expected, v) end

---Sets array[i] to v and returns the old value.
---@param array moonwarp.Buffer
---@param i integer
---@param v any
---@return any
function mw.atomic_exch(array, i, v) end

---Reads array[i]; later accesses see what came before the store that wrote it.
---@param array moonwarp.Buffer
---@param i integer
---@return any
function mw.atomic_load(array, i) end

---Reads array[i] afresh, and orders no other access; for a flag that is its own message.
---@param array moonwarp.Buffer
---@param i integer
---@return any
function mw.atomic_load_relaxed(array, i) end

---Raises array[i] to v, ignoring a NaN on either side, and returns the old value.
---@param array moonwarp.Buffer
---@param i integer
---@param v any
---@return any
function mw.atomic_max(array, i, v) end

---Lowers array[i] to v, ignoring a NaN on either side, and returns the old value.
---@param array moonwarp.Buffer
---@param i integer
---@param v any
---@return any
function mw.atomic_min(array, i, v) end

---Sets the integer array[i] to its bitwise or with v and returns the old value.
---@param array moonwarp.Buffer
---@param i integer
---@param v any
---@return any
function mw.atomic_or(array, i, v) end

---Sets array[i] to v, after this thread's earlier accesses.
---@param array moonwarp.Buffer
---@param i integer
---@param v any
function mw.atomic_store(array, i, v) end

---Subtracts v from array[i], of any type that atomic_add takes, and returns the old value.
---@param array moonwarp.Buffer
---@param i integer
---@param v any
---@return any
function mw.atomic_sub(array, i, v) end

---Sets the integer array[i] to its bitwise xor with v and returns the old value.
---@param array moonwarp.Buffer
---@param i integer
---@param v any
---@return any
function mw.atomic_xor(array, i, v) end

---A bit for each lane that is running this call now.
---@return any
function mw.warp_active_mask() end

---Whether p is true in every lane.
---@param p boolean
---@param mask? integer
---@return boolean
function mw.warp_all(p, mask) end

---Whether p is true in some lane.
---@param p boolean
---@param mask? integer
---@return boolean
function mw.warp_any(p, mask) end

---A bit for each lane whose p is true, from 0 to 2^32-1.
---@param p boolean
---@param mask? integer
---@return any
function mw.warp_ballot(p, mask) end

---The v of the given lane.
---@param v any
---@param lane integer
---@param width? integer
---@param mask? integer
---@return any
function mw.warp_shfl(v, lane, width, mask) end

---The v of the lane d above, or the caller's own past the edge.
---@param v any
---@param d integer
---@param width? integer
---@param mask? integer
---@return any
function mw.warp_shfl_down(v, d, width, mask) end

---The v of the lane d below, or the caller's own past the edge.
---@param v any
---@param d integer
---@param width? integer
---@param mask? integer
---@return any
function mw.warp_shfl_up(v, d, width, mask) end

---The v of the lane whose number is the caller's xor m.
---@param v any
---@param m integer
---@param width? integer
---@param mask? integer
---@return any
function mw.warp_shfl_xor(v, m, width, mask) end

---The largest v among the block's threads that have not returned, ignoring NaN.
---@param v any
---@return any
function mw.block_max(v) end

---The smallest v among the block's threads that have not returned, ignoring NaN.
---@param v any
---@return any
function mw.block_min(v) end

---Three sums of v over the block's threads that have not returned: those up to and with this one,
---those before it, and all.
---@param v any
---@return any ...
function mw.block_scan(v) end

---The sum of v over the block's threads that have not returned, in each of them.
---@param v any
---@return any
function mw.block_sum(v) end

---The largest v among the threads that warp_sum would add, ignoring NaN.
---@param v any
---@param width? integer
---@param mask? integer
---@return any
function mw.warp_max(v, width, mask) end

---The smallest v among the threads that warp_sum would add, ignoring NaN.
---@param v any
---@param width? integer
---@param mask? integer
---@return any
function mw.warp_min(v, width, mask) end

---Three sums of v over the threads that warp_sum would add: those up to and with this one, those
---before it, and all.
---@param v any
---@param width? integer
---@param mask? integer
---@return any ...
function mw.warp_scan(v, width, mask) end

---The sum of v over the warp's threads that have not returned, in each of them; or over each
---group of width lanes.
---@param v any
---@param width? integer
---@param mask? integer
---@return any
function mw.warp_sum(v, width, mask) end

---The magnitude; an integer stays an integer.
---@param x any
---@return any
function mw.abs(x) end

---The bits of x rounded to bf16, from 0 to 65535.
---@param x any
---@return any
function mw.bfloat_bits16(x) end

---The bf16 whose bits are the low 16 of n; the result computes as f32.
---@param n integer
---@return any
function mw.bits_bfloat16(n) end

---The f32 whose bits are the low 32 of n.
---@param n integer
---@return any
function mw.bits_float(n) end

---The f16 whose bits are the low 16 of n; the result computes as f32.
---@param n integer
---@return any
function mw.bits_float16(n) end

---The f64 whose bits are n.
---@param n integer
---@return any
function mw.bits_float64(n) end

---Rounds up, to a float.
---@param x any
---@return any
function mw.ceil(x) end

---The leading zeros of the low 32 bits.
---@param n integer
---@return any
function mw.clz(n) end

---The leading zeros of all 64 bits.
---@param n integer
---@return any
function mw.clz64(n) end

---The complex value re + im i, whose parts are floats of one precision.
---@param re number
---@param im? number
---@return moonwarp.Complex
function mw.complex(re, im) end

---The cosine, of radians.
---@param x any
---@return any
function mw.cos(x) end

---The error function.
---@param x any
---@return any
function mw.erf(x) end

---e to the power x.
---@param x any
---@return any
function mw.exp(x) end

---2 to the power x; exact for a whole x.
---@param x any
---@return any
function mw.exp2(x) end

---The magnitude, as a float.
---@param x any
---@return any
function mw.fabs(x) end

---The bits of x rounded to f32, from 0 to 2^32-1.
---@param x any
---@return any
function mw.float_bits(x) end

---The bits of x rounded to f16, from 0 to 65535.
---@param x any
---@return any
function mw.float_bits16(x) end

---The bits of x as an f64.
---@param x any
---@return any
function mw.float_bits64(x) end

---Rounds down, to a float.
---@param x any
---@return any
function mw.floor(x) end

---x * y + z, rounded once.
---@param x any
---@param y any
---@param z any
---@return any
function mw.fma(x, y, z) end

---The natural logarithm.
---@param x any
---@return any
function mw.log(x) end

---The logarithm to base 2; exact for a power of two.
---@param x any
---@return any
function mw.log2(x) end

---The larger, ignoring a NaN; two integers give an integer.
---@param x any
---@param y any
---@return any
function mw.max(x, y) end

---The smaller, ignoring a NaN; two integers give an integer.
---@param x any
---@param y any
---@return any
function mw.min(x, y) end

---The ones among the low 32 bits.
---@param n integer
---@return any
function mw.popcount(n) end

---The ones among all 64 bits.
---@param n integer
---@return any
function mw.popcount64(n) end

---x to the power y.
---@param x any
---@param y any
---@return any
function mw.pow(x, y) end

---Rounds to the nearest whole float, ties away from zero.
---@param x any
---@return any
function mw.round(x) end

---One over the square root.
---@param x any
---@return any
function mw.rsqrt(x) end

---The sine, of radians.
---@param x any
---@return any
function mw.sin(x) end

---The square root.
---@param x any
---@return any
function mw.sqrt(x) end

---The tangent, of radians.
---@param x any
---@return any
function mw.tan(x) end

---The hyperbolic tangent.
---@param x any
---@return any
function mw.tanh(x) end

---Rounds to bf16; the result computes as f32.
---@param x any
---@return any
function mw.bf16(x) end

---Whether x is not zero; a NaN is true, and a boolean is itself.
---@param x any
---@return boolean
function mw.bool(x) end

---Makes a complex value whose parts are f64.
---@param x any
---@return moonwarp.Complex
function mw.c128(x) end

---Makes a complex value whose parts are rounded to f32.
---@param x any
---@return moonwarp.Complex
function mw.c64(x) end

---Rounds to e4m3, saturating at 448; the result computes as f32.
---@param x any
---@return any
function mw.e4m3(x) end

---Rounds to e5m2, saturating at 57344; the result computes as f32.
---@param x any
---@return any
function mw.e5m2(x) end

---Rounds to f16; the result computes as f32.
---@param x any
---@return any
function mw.f16(x) end

---Rounds to f32.
---@param x any
---@return any
function mw.f32(x) end

---Makes an f64, which stays one when it meets an f32.
---@param x any
---@return any
function mw.f64(x) end

---Wraps an integer to i16, or truncates a float, saturating; NaN gives 0.
---@param x any
---@return any
function mw.i16(x) end

---Wraps an integer to i32, or truncates a float, saturating; NaN gives 0.
---@param x any
---@return any
function mw.i32(x) end

---Wraps an integer to i64, or truncates a float, saturating; NaN gives 0.
---@param x any
---@return any
function mw.i64(x) end

---Wraps an integer to i8, or truncates a float, saturating; NaN gives 0.
---@param x any
---@return any
function mw.i8(x) end

---Wraps an integer to u16, or truncates a float, saturating; NaN gives 0.
---@param x any
---@return any
function mw.u16(x) end

---Wraps an integer to u32, or truncates a float, saturating; NaN gives 0.
---@param x any
---@return any
function mw.u32(x) end

---Wraps an integer to u64, or truncates a float, saturating; NaN gives 0.
---@param x any
---@return any
function mw.u64(x) end

---Wraps an integer to u8, or truncates a float, saturating; NaN gives 0.
---@param x any
---@return any
function mw.u8(x) end

---As the start of a numeric for with constant bounds, repeats the body with a constant counter.
---@param first integer
---@return integer
function mw.unroll(first) end

return mw
