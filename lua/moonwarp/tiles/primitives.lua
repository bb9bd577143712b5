-- What the compiler gives the tile layer: src/compiler/front/primitives.c. They have their meaning
-- only while a kernel is compiled, and only in this folder, whose backends have no checks. In
-- plain Lua each gives nil, apart from those that are defined below.

---@class moonwarp.Primitives
---@field in_plain_lua table<string, function>
---@field plan fun(): moonwarp.TilePlan That of this compilation, which from then on has tiles.
---@field is_constant fun(value: any): boolean
---@field constant fun(fn: function, ...): any Calls `fn` now, in the host, with constants.
---@field form_of fun(value: any): moonwarp.TileForm Nil unless it is a tile.
---@field insist fun(value: any): any The value, with a fault on the paths where it is nil.
---@field precision_of fun(value: any): moonwarp.Precision?
---@field describe fun(value: any): string For a message.
---@field trial fun(fn: function, ...): any The constant that a call would give. It makes no code.
---@field watch fun(ring: moonwarp.TileRing?, fn: function, ...): boolean Whether a call would read
---  memory that the kernel may change. If it would read a variable that the innermost loop changes,
---  the ring gets `follows_loop` before it is settled. It makes no code.
---@field has_effects fun(fn: function, ...): boolean Whether a call might write or print. It makes
---  no code.
---@field together fun(...) All threads come here, with these numbers and views: see opt/roles.c.
---@field turn fun(): integer What `set_turn` was last given in this loop or one round it, or 0.
---@field set_turn fun(turn: integer)
---@field heads_loop fun(): boolean Whether the caller's result is what a generic `for` iterates.
---@field retry fun(most_stages: integer, has_no_producer: boolean) Compiles again from the start.
---@field warn fun(text: string)
---@field layout_of fun(view: any): boolean, boolean, boolean, boolean Whether it is turned; is
---  packed; may be changed by the kernel; and has lines of a whole multiple of 16 bytes.
---@field tensor_map fun(view: any, rows: integer, bytes: integer): integer?, integer? And offset.
---@field assemble fun(instruction: moonwarp.Instruction, ...): ... A list stands for its elements.
---@field split fun(is_producer: boolean)
---@field pair fun(dtype: string, low: number, high: number): number Two halves in one word.
---@field half fun(dtype: string, word: number, which: integer): number
---@field memory fun(dtype: string): any The tiles' shared memory, as an array.
---@field variable fun(number: integer, name: string): any One i32 of the thread's, at first 0.
---@field matrix fun(dtype: string, rows: integer, columns: integer): any A new one, on the CPU.
---@field product fun(sum: any, x: any, y: any) Of views there: see `mw_task` in base/block.inc.
local primitives = require "moonwarp.primitives"
local forms = require "moonwarp.tiles.forms"

---@alias moonwarp.Precision "bool"|"integer"|"float"|"f32"|"f64" A "float" is an untyped one.

local function yes() return true end

local in_plain_lua = primitives.in_plain_lua
in_plain_lua.is_constant, in_plain_lua.heads_loop = yes, yes
function in_plain_lua.constant(fn, ...) return fn(...) end
function in_plain_lua.insist(value) return value end
function in_plain_lua.describe(value) return string.format("a %s value", type(value)) end

function in_plain_lua.form_of(value)
  local form = debug.getmetatable(value)
  return form and forms.names[form] and form or nil
end

function in_plain_lua.precision_of(value)
  return type(value) == "boolean" and "bool" or math.type(value)
end

return primitives
