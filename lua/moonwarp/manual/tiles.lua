-- The manual's text for tiles. init.lua gives the form.
return [[
= Tiles
  A tile is a small matrix that a whole block holds, and its products use tensor cores. Only kernels
  have them. Every thread must reach each of these calls, with the same operands.
mw.tile(type: Type, rows: integer, columns: integer, value?: number|boolean): Tile
  A new tile of zeros, or of that value. Its shape is constant.
Buffer:tile(rows: integer, columns: integer, i: integer, j: integer): Window
  In a kernel, tile `i, j` of a view with two axes. It may lie partly or wholly past the edges.
mw.pipeline(count: integer, fn: function, options?: PipelineOptions): function
  For the head of a generic `for`. It gives what `fn(k)` returns for `k` from 0, with each window
  fetched ahead as a tile that lasts for that turn. `fn` may be called early and more than once.
class PipelineOptions
  How a pipeline fetches.
PipelineOptions.stages: integer?
  The most turns that are held at once, from 1 to 8. The default is as many as fit, up to 4.
class Tile
  A matrix that the threads of a block hold between them. The arithmetic and bitwise operators, the
  maths intrinsics and the casts work element by element, and repeat a single row or column.
Tile.shape: integer[]
  Its rows and its columns.
Tile.dtype: string
  Its element type.
Tile:mma(x: Tile, y: Tile, options?: MmaOptions): Tile
  Adds the product of `x` and `y` to this tile, and returns it. Nothing else changes a tile.
Tile:map(fn: function|Intrinsic, ...: Tile|number|boolean): Tile
  A new tile of `fn` of each element, and of those of the other operands.
Tile:map_at(fn: function, ...: Tile|number|boolean): Tile
  The same, with the row and the column in the tile before the elements.
Tile:rows(fn: function|Intrinsic): Tile
  A tile of one column, with each row folded by `fn`, which must be associative and commutative.
Tile:t(): Tile
  Its transpose.
Tile:astype(type: Type): Tile
  Its elements converted, as by the casts.
Tile:load(): Tile
  A new tile of its elements: those of a window, with zeros past the edges, or those that a pipeline
  has fetched, to keep past their turn.
class MmaOptions
  How tiles are multiplied.
MmaOptions.tf32: boolean?
  True lets a GPU multiply f32 on tensor cores, keeping 10 bits of each factor's fraction.
class Window: Tile
  A tile's place in a view. It is loaded wherever it stands for a tile.
Window:store(tile: Tile)
  Stores a tile of the same shape, apart from what lies past the edges.
]]
