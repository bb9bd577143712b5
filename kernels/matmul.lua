-- K.matmul: NumPy's rules for shapes and types, and the way from each case to a product of real
-- matrices, which is made by tensor_product.lua, product.lua, cuBLAS or the cpu device.
local mw = require "moonwarp"
local fusion = require "moonwarp.fusion" --[[@as moonwarp.Fusion]]
local native = require "moonwarp.product" --[[@as moonwarp.Product]]
local axes = require "moonwarp.kernels.axes"
local epilogue = require "moonwarp.kernels.epilogue"
local host = require "moonwarp.kernels.host"
local Options = require "moonwarp.kernels.options"
local product = require "moonwarp.kernels.product"
local tensor = require "moonwarp.kernels.tensor_product"

local matmul = {}

---src/bind/product.c describes each of these.
---@class moonwarp.Product
---@field multiply fun(out: moonwarp.Buffer, a: moonwarp.Buffer, b: moonwarp.Buffer)
---@field try_multiply fun(out: any, a: moonwarp.Buffer, b: moonwarp.Buffer): moonwarp.Buffer?
---@field describe fun(device: moonwarp.Device): string?

-- The steps along the inner axis that a multiprocessor must have to take, in our own kernel, for
-- cuBLAS to be worth its 600 MB. It has tensor cores for the 16-bit types, so it gains sooner.
local CUBLAS_STEPS = {f32 = 2048, f16 = 512, bf16 = 512}
local CUBLAS_MULTIPLICATIONS, SQUARE = 256 ^ 3, 128

---The answer depends on the shapes and the GPU alone, so equal calls round alike.
---@param out moonwarp.Buffer
---@param a moonwarp.Buffer
---@param dtype? moonwarp.Type of the factors, if they are yet to be converted
---@return boolean
local function is_worth_cublas(out, a, dtype)
  dtype = dtype or a.dtype
  local rows, inner = table.unpack(a.shape, #a.shape - 1)
  local columns, least = out:dim(#out.shape - 1), CUBLAS_STEPS[dtype]
  if not least or out.dtype ~= dtype and out.dtype ~= "f32" then return false end
  if 1.0 * rows * inner * columns < CUBLAS_MULTIPLICATIONS then return false end
  local squares = host.pieces(rows, SQUARE) * host.pieces(columns, SQUARE)
  return host.pieces(squares, mw.device().multiprocessors) * inner >= least
end

-- Each matrix of a batch is a call of its own. If cuBLAS declines, it does so at the first.
local function by_cublas(out, a, b)
  local rank = #out.shape
  if rank == 2 then return (mw.cublas_matmul(out, a, b)) end
  local function part(m, n) return #m.shape < rank and m or m[n % #m] end
  for n = 0, #out - 1 do
    if not by_cublas(out[n], part(a, n), part(b, n)) then return false end
  end
  return true
end

local NATIVE = {f32 = true, f64 = true, i32 = true, u32 = true}
local WORTH_CONVERTING = 16 -- the uses of each element that pay for a copy in another type

local function is_native(out, a, b)
  local dtype = out.dtype
  return NATIVE[dtype] and a.dtype == dtype and b.dtype == dtype and out.device.kind == "cpu"
end

-- Other types reach the cpu device's product as copies, in the type that their sums have anyway.
local function by_conversion(out, a, b)
  local work, rank = product.work(out, a), #out.shape
  if not NATIVE[work] or out.device.kind ~= "cpu" then return false end
  if math.min(out:dim(rank - 2), out:dim(rank - 1)) < WORTH_CONVERTING then return false end
  local left <close> = a.dtype ~= work and a:astype(work) or nil
  local right <close> = b.dtype ~= work and b:astype(work) or nil
  local sums <close> = out.dtype ~= work and mw.empty(work, out.shape) or nil
  native.multiply(sums or out, left or a, right or b)
  if sums then out:copy(sums:astype(out.dtype)) end
  return true
end

-- With a vector there is nothing to reuse, and one fused reduction reads each element once.
local function multiply_vector(out, a, b)
  if is_native(out, a, b) then return native.multiply(out, a, b) end
  local work = product.work(out, a)
  local axis = #b.shape == 1 and -1 or -2
  if axis == -2 then a = a:reshape(#a, 1) end
  local terms <close> = host.as(a, work) * host.as(b, work)
  terms:sum(axis, {out = out})
end

-- The type in which the sums are made, and given to an epilogue.
local function type_of_sums(out, a, b)
  local result, wide = out.dtype, fusion.promote(a.dtype, b.dtype)
  local kind = Options.kind_of(wide)
  if Options.kind_of(result) > kind then
    wide = fusion.promote(wide, result)
  elseif Options.kind_of(result) == kind and host.types[result].size >= host.types[wide].size then
    wide = result
  end
  return (wide == "bool" or host.types[wide].size >= 4) and wide or host.types[wide].work
end

-- A batch times one matrix is one tall matrix times that.
local function join_batch(out, a, b)
  if #b.shape > 2 or #a.shape == 2 or not axes.can_join(a, 0, #a.shape - 2) then return out, a end
  return out:reshape(-1, b:dim(1)), a:reshape(-1, #b)
end

local LONG_LINE = 1 << 16 -- multiplications

-- Tiles of one row or column would keep few of a GPU's multiprocessors busy.
local function is_long_line(out, b)
  local is_line = #out.shape == 2 and math.min(#out, out:dim(1)) == 1
  return is_line and not host.on_processor() and #out * out:dim(1) * #b >= LONG_LINE
end

local TALL = 512 -- rows, which waste little of their last tile

local function by_tensor_cores(out, a, b, tf32, finish)
  if #a.shape == 1 or #b.shape == 1 or a:dim(#a.shape - 1) == 0 then return false end
  local sums, shape = type_of_sums(out, a, b), out.shape
  if not tensor.takes(a, b, sums, tf32) then return false end
  -- An epilogue's checks cost less if it is told the batch's indices than if it must work them out.
  if not finish or out:dim(#shape - 2) < TALL then out, a = join_batch(out, a, b) end
  if product.is_small(out) or is_long_line(out, b) then return false end
  local has_cublas = not finish and a.dtype ~= "f32" and is_worth_cublas(out, a)
  if not (has_cublas and by_cublas(out, a, b)) then
    tensor.multiply(out, a, b, finish and {finish = finish, sums = sums, shape = shape})
  end
  return true
end

local function multiply_real(out, a, b, tf32)
  if is_native(out, a, b) then return native.multiply(out, a, b) end
  if by_tensor_cores(out, a, b, tf32) then return end
  out, a = join_batch(out, a, b)
  if by_conversion(out, a, b) or is_worth_cublas(out, a) and by_cublas(out, a, b) then return end
  if not is_long_line(out, b) then return product.multiply(out, a, b) end
  if #out == 1 then return multiply_vector(out[0], a[0], b) end
  multiply_vector(out:t()[0], a, b:t()[0])
end

-- Tensor cores take some factors of 8 bits as they are, which cuBLAS takes only as `common`.
local function converts_for_cublas(out, a, b, common)
  if #a.shape == 1 or #b.shape == 1 or a.dtype == common then return false end
  out, a = join_batch(out, a, b)
  return is_worth_cublas(out, a, common)
end

local function times_i(z) return mw.complex(-z.im, z.re) end

-- As parts, a row of `a` is re im re im ... So it takes a real product with each row of `b` and
-- then i times that row, in turn.
local function multiply_complex(out, a, b, tf32)
  local part, axis, shape = host.types[out.dtype].part, #b.shape - 2, b.shape
  local inner = shape[axis + 1]
  local doubled <close> = mw.empty(out.dtype, axes.replace(shape, axis, {2 * inner}))
  axes.part(doubled, axis, 0, inner, 2):copy(b)
  fusion.map(times_i, axes.part(doubled, axis, 1, inner, 2), b)
  multiply_real(out:reinterpret(part), a:contiguous():reinterpret(part), doubled:reinterpret(part),
    tf32)
end

---@param out moonwarp.Buffer dense, not empty, and apart from the factors
---@param a moonwarp.Buffer
---@param b moonwarp.Buffer
---@param tf32 boolean
local function multiply(out, a, b, tf32)
  if a:dim(#a.shape - 1) == 0 then return out:fill(out.dtype ~= "bool" and 0) end
  if is_native(out, a, b) then return native.multiply(out, a, b) end
  if out.dtype == "bool" then
    local counts <close> = mw.empty(a:dim(#a.shape - 1) < 1 << 32 and "i32" or "i64", out.shape)
    multiply(counts, a, b, tf32)
    out:copy(counts:ne(0))
    return
  end
  local common = fusion.promote(a.dtype, b.dtype)
  if common == "bool" then common = "u8" end
  -- Factors that must be converted are given all the precision that the result has.
  local is_whole = Options.kind_of(out.dtype) == Options.kind_of("i64")
  local converts = a.dtype ~= b.dtype or Options.kind_of(common) < Options.kind_of(out.dtype)
  if converts and not is_whole then common = fusion.promote(common, out.dtype) end
  if host.types[common].complex then
    common = fusion.promote(common, out.dtype)
    if common ~= out.dtype then
      local wide <close> = mw.empty(common, out.shape)
      multiply(wide, a, b, tf32)
      out:copy(wide:astype(out.dtype))
      return
    end
  end
  local tries_as_given = converts and not converts_for_cublas(out, a, b, common)
  if tries_as_given and by_tensor_cores(out, a, b, tf32) then return end
  a, b = host.as(a, common), host.as(b, common)
  if #a.shape == 1 or #b.shape == 1 then return multiply_vector(out, a, b) end
  if host.types[common].complex then return multiply_complex(out, a, b, tf32) end
  multiply_real(out, a, b, tf32)
end

-- The result with the axes that vectors took from it, since an epilogue is told a row and a column.
local function with_both_axes(out, a, b)
  if #a.shape > 1 and #b.shape > 1 then return out end
  if #a.shape == #b.shape then return out:reshape(1, 1) end
  local shape = out.shape
  table.insert(shape, #a.shape == 1 and #shape or #shape + 1, 1)
  return out:reshape(shape)
end

local function multiply_and_finish(out, a, b, tf32, finish)
  if by_tensor_cores(out, a, b, tf32, finish) then return end
  local sums <close> = mw.empty(type_of_sums(out, a, b), out.shape)
  multiply(sums, a, b, tf32)
  epilogue.apply(finish, with_both_axes(out, a, b), with_both_axes(sums, a, b))
end

-- A vector counts as a row on the left and a column on the right, and that axis is then dropped.
---@return integer[]? shape, string? misfit
local function shape_of(a, b)
  local left, right = a.shape, b.shape
  local inner, rows = table.remove(left), table.remove(left)
  local columns = #right > 1 and table.remove(right)
  local depth = table.remove(right)
  if inner ~= depth then return nil, ("%d columns do not fit %d rows"):format(inner, depth) end
  local shape = {}
  while #left > 0 or #right > 0 do
    local one, other = table.remove(left) or 1, table.remove(right) or 1
    if one ~= other and one ~= 1 and other ~= 1 then
      return nil, ("batches of %d and %d do not broadcast"):format(one, other)
    end
    table.insert(shape, 1, one == 1 and other or one)
  end
  shape[#shape + 1] = rows
  shape[#shape + 1] = columns or nil
  return shape
end

-- An epilogue may make any kind of element of a sum.
local function type_of(a, b, options)
  local common, given, out = fusion.promote(a.dtype, b.dtype), options.type, options.out
  if given == nil then
    local is_free = options.epilogue and host.kind(out) == "buffer"
    return is_free and not host.is_compound(out.dtype) and out.dtype or common
  end
  Options.type("matmul", given)
  if not options.epilogue and Options.kind_of(given) < Options.kind_of(common) then
    host.fail("cannot multiply %s by %s into %s: that is a narrower kind of type; " ..
      "convert it with astype", host.spell(a), host.spell(b), given)
  end
  return given
end

---@class moonwarp.kernels.MatmulOptions
---@field out? moonwarp.Buffer
---@field type? moonwarp.Type
---@field epilogue? function
---@field tf32? boolean

---The product of buffers on the current device.
---@param a moonwarp.Buffer
---@param b moonwarp.Buffer
---@param position integer of the options among the call's arguments
---@param given? moonwarp.kernels.MatmulOptions
---@return any
function matmul.run(a, b, position, given)
  local options = Options.check("matmul", position, given, "out", "type", "epilogue", "tf32")
  local tf32 = Options.flag("matmul", options, "tf32")
  local finish, _ <close> = epilogue.check(options.epilogue)
  local made = options.type == nil and not finish and native.try_multiply(options.out, a, b)
  if made then return made end
  local shape, misfit = shape_of(a, b)
  if not shape then
    host.fail("cannot multiply %s by %s: %s", host.spell(a), host.spell(b), misfit)
  end
  ---@cast shape -nil
  local type, is_value = type_of(a, b, options), #shape == 0 and options.out == nil
  if is_value then host.refuse_in_plan("matmul") end
  shape[1] = shape[1] or 1
  local out, close = Options.dense_output("matmul", options.out, type, shape,
    {converts = options.type == nil, a, b})
  local make = finish and multiply_and_finish or multiply
  if host.count(shape) > 0 then make(out, a, b, tf32, finish) end
  if is_value then return close()[0] end
  return close()
end

---@param a moonwarp.Buffer
---@param b moonwarp.Buffer
---@param options? moonwarp.kernels.MatmulOptions
---@return any
function matmul.matmul(a, b, options, ...)
  host.refuse_extra("K.matmul(a, b [, options])", 3, ...)
  host.current("matmul", 1, a)
  host.current("matmul", 2, b)
  return matmul.run(a, b, 3, options)
end

return matmul
