-- Square matrices of two to four rows, for kernels and the host alike. The parts of one are its
-- rows, each a vector that belongs to it alone. All of this is in the kernel language.
local blend = require "moonwarp.blend"
local operands = require "moonwarp.operands"
local parts = require "moonwarp.parts"
local svd = require "moonwarp.svd"
local vector = require "moonwarp.vector"

local refuse, check_index, alike = operands.refuse, operands.index, operands.alike
local in_kernel, real_metatable = operands.in_kernel, debug.getmetatable

local function add(a, b) return a + b end
local function subtract(a, b) return a - b end
local function negate(a) return -a end

-- Each of these takes the rows of a matrix of its size. It gives the determinant, and a function
-- that gives the cofactors row by row. Those over the determinant are the inverse, transposed.
local expand = {}

expand[2] = function(a, b)
  return a.x * b.y - a.y * b.x, function() return b.y, -b.x, -a.y, a.x end
end

expand[3] = function(a, b, c)
  local first = b:cross(c)
  return a:dot(first), function() return first, c:cross(a), a:cross(b) end
end

-- The six determinants of two columns of two rows, by the columns' names.
local function minors(a, b)
  return {
    xy = a.x * b.y - a.y * b.x, xz = a.x * b.z - a.z * b.x, xw = a.x * b.w - a.w * b.x,
    yz = a.y * b.z - a.z * b.y, yw = a.y * b.w - a.w * b.y, zw = a.z * b.w - a.w * b.z,
  }
end

-- The cofactors of a first row, where `v` is the second and `m` has the minors of the others.
local function cofactors(v, m)
  return vector.vec4(v.y * m.zw - v.z * m.yw + v.w * m.yz, v.z * m.xw - v.x * m.zw - v.w * m.xz,
    v.x * m.yw - v.y * m.xw + v.w * m.xy, v.y * m.xz - v.x * m.yz - v.z * m.xy)
end

expand[4] = function(a, b, c, d)
  local lower = minors(c, d)
  local first = cofactors(b, lower)
  return a:dot(first), function()
    local upper = minors(a, b)
    return first, -cofactors(a, lower), cofactors(d, upper), -cofactors(c, upper)
  end
end

---@type table<string, any>
local matrix = {classes = {}}

---@param kind moonwarp.Kind
---@param row moonwarp.Kind
---@param size integer
---@return function
local function define_constructor(kind, row, size)
  local name, make, make_row = kind.name, kind.make, row.make
  local usage = ("%s takes %d numbers, %d rows, one number, a %s, a matrix, or an array and an " ..
    "index"):format(name, size * size, size, row.name)
  local bad_array = ("%s takes an array of numbers with one axis or two"):format(name)

  local function copy_row(v)
    if getmetatable(v) ~= row.class then refuse(usage) end
    return make_row(row.unpack(v))
  end

  local function diagonal(x, y, z, w)
    return make(make_row(x, 0, 0, 0), make_row(0, y, 0, 0), make_row(0, 0, z, 0),
      make_row(0, 0, 0, w))
  end

  local function each_row(fn) return make(fn(0), fn(1), size > 2 and fn(2), size > 3 and fn(3)) end

  local function read_row(list, first, problem)
    local v = make_row(list[first], list[first + 1], size > 2 and list[first + 2],
      size > 3 and list[first + 3])
    return row.map(v, function(part)
      if type(part) ~= "number" then refuse(problem) end
      return part
    end)
  end

  local function from_array(array, first)
    if type(first) ~= "number" then refuse(usage) end
    if #array.shape == 2 then
      return each_row(function(r) return read_row(array[first + r], 0, bad_array) end)
    end
    return each_row(function(r) return read_row(array, first + r * size, bad_array) end)
  end

  -- The top left corner of a larger matrix; or a smaller one in that corner of the identity.
  local function resize(m)
    return each_row(function(r)
      local function part(c)
        if r < #m and c < #m then return m:at(r, c) end
        return r == c and 1 or 0
      end
      return make_row(part(0), part(1), size > 2 and part(2), size > 3 and part(3))
    end)
  end

  return function(...)
    local given = {...}
    local a, b = given[1], given[2]
    if type(a) == "number" and b ~= nil then
      if given[size * size + 1] ~= nil then refuse(usage) end
      return each_row(function(r) return read_row(given, 1 + r * size, usage) end)
    end
    if type(a) == "table" and b ~= nil then
      if given[size + 1] ~= nil then refuse(usage) end
      return each_row(function(r) return copy_row(given[1 + r]) end)
    end
    if given[3] ~= nil then refuse(usage) end
    if type(a) == "number" then return diagonal(a, a, a, a) end
    if type(a) == "userdata" and a.shape then return from_array(a, b or 0) end
    local class = getmetatable(a)
    if class == kind.class then return kind.map(a, copy_row) end
    if type(class) == "table" and class.__name == "moonwarp.matrix" then return resize(a) end
    return diagonal(row.unpack(copy_row(a)))
  end
end

---On the host a vector takes no brackets, and `m[r][c]` needs a row that does. So a row is given a
---metatable that adds them to its class, and that getmetatable and the compiler take for the class.
---@param row moonwarp.Kind
---@return table
local function define_row_metatable(row)
  local class, metatable = row.class, {}
  for event, handler in pairs(class) do metatable[event] = handler end
  metatable.__metatable, metatable.__stands_for, metatable.__gc = class, class, nil

  local function index(v, key)
    if type(key) == "number" then return row.get(v, key) end
    local inherited = class.__index
    if type(inherited) == "function" then return inherited(v, key) end
    return inherited[key]
  end

  local function assign(v, key, value)
    if type(key) == "number" then return class.__newindex_variable(v, key, value) end
    rawset(v, key, value)
  end

  metatable.__index, metatable.__newindex = index, assign
  return metatable
end

---@param kind moonwarp.Kind
---@param row moonwarp.Kind
---@param size integer
local function add_indexing(kind, row, size)
  local class, name = kind.class, kind.name
  local methods, row_metatable = class.__methods, define_row_metatable(row)
  local bad_row = ("a row of a %s must be a %s"):format(name, row.name)

  local function set_row(m, index, v)
    if getmetatable(v) ~= row.class then refuse(bad_row) end
    kind.set(m, index, row.make(row.unpack(v)))
  end

  function class.__index(m, key)
    if type(key) ~= "number" then return methods[key] end
    local v = kind.get(m, key)
    if in_kernel() or real_metatable(v) ~= row.class then return v end
    return setmetatable(v, row_metatable)
  end

  function class.__newindex(m, key, value)
    if type(key) == "number" then return set_row(m, key, value) end
    rawset(m, key, value)
  end

  -- See add_indexing in parts.lua.
  class.__index_in_kernel, class.__newindex_in_kernel = class.__index, class.__newindex

  function class.__index_variable(m, index)
    local chosen = row.make()
    chosen._rows, chosen._row = {kind.unpack(m)}, check_index(index, size, name)
    return chosen
  end
  class.__newindex_variable = set_row
end

---@param kind moonwarp.Kind
---@param row moonwarp.Kind
---@param size integer
local function add_operators(kind, row, size)
  local class, name, map = kind.class, kind.name, kind.map
  local bad_term = ("a %s is added to or subtracted from a %s"):format(name, name)
  local bad_factor = ("a %s multiplies a %s, a %s or a number"):format(name, name, row.name)
  local bad_divisor = ("a %s is divided by a number; for a matrix, use :inverse()"):format(name)

  local function each_pair(fn)
    return function(a, b)
      if getmetatable(a) ~= class or getmetatable(b) ~= class then refuse(bad_term) end
      return kind.zip(fn, a, b)
    end
  end

  kind.add_sums(each_pair(add), each_pair(subtract))

  function class.__unm(m) return map(m, negate) end

  local function weigh_rows(v, m)
    local sum = v.x * m.x + v.y * m.y
    if size > 2 then sum = sum + v.z * m.z end
    if size > 3 then sum = sum + v.w * m.w end
    return sum
  end

  function class.__mul(a, b)
    if type(a) == "number" then return map(b, function(v) return a * v end) end
    if type(b) == "number" then return map(a, function(v) return v * b end) end
    local left, right = getmetatable(a), getmetatable(b)
    if left == row.class and right == class then return weigh_rows(a, b) end
    if left == class and right == row.class then
      return row.map(a, function(v) return v:dot(b) end)
    end
    if left ~= class or right ~= class then refuse(bad_factor) end
    return map(a, function(v) return weigh_rows(v, b) end)
  end

  function class.__div(m, divisor)
    if type(divisor) ~= "number" then refuse(bad_divisor) end
    return map(m, function(v) return v / divisor end)
  end

  function class.__tostring(m)
    local texts = {kind.unpack(m)}
    for r = 1, size do texts[r] = tostring(texts[r]) end
    return ("%s(%s)"):format(name, table.concat(texts, ", "))
  end
end

---@param size integer
local function define(size)
  local name, row = "mat" .. size, vector.kinds[size]
  local kind = parts.define(name, size, "moonwarp.matrix")
  local construct = define_constructor(kind, row, size)
  local bad_target = ("%s:store takes an array, and optionally an index"):format(name)
  local bad_function = ("%s:map takes a function or an intrinsic"):format(name)
  local bad_lerp = ("lerp takes two of %s and a number"):format(name)
  add_indexing(kind, row, size)
  add_operators(kind, row, size)

  local methods = {}

  function methods.at(m, r, c)
    check_index(r, size, name)
    check_index(c, size, name)
    return m[r]:at(c)
  end

  function methods.set(m, r, c, number)
    check_index(r, size, name)
    check_index(c, size, name)
    m[r]:set(c, number)
  end

  function methods.t(m)
    local function column(part) return row.map(m, function(v) return v[part] end) end
    return kind.make(column "x", column "y", size > 2 and column "z", size > 3 and column "w")
  end

  function methods.trace(m)
    return m.x.x + m.y.y + (size > 2 and m.z.z or 0) + (size > 3 and m.w.w or 0)
  end

  function methods.det(m) return (expand[size](kind.unpack(m))) end

  function methods.unpack(m)
    local a, b = m.x, m.y
    if size == 2 then return a.x, a.y, b.x, b.y end
    local c = m.z
    if size == 3 then return a.x, a.y, a.z, b.x, b.y, b.z, c.x, c.y, c.z end
    return a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w, c.x, c.y, c.z, c.w, row.unpack(m.w)
  end

  -- The same numbers, as floats of one precision.
  local function of_floats(m) return construct(select(2, alike(0.0, methods.unpack(m)))) end

  function methods.inverse(m)
    local determinant, find_cofactors = expand[size](kind.unpack(of_floats(m)))
    return methods.t(construct(find_cofactors())) * (1 / determinant)
  end

  function methods.svd(m)
    if size == 4 then refuse("only a mat2 or a mat3 has an svd") end
    return svd(of_floats(m), construct, size)
  end

  function methods.map(m, fn)
    if fn == nil or type(fn) == "number" then refuse(bad_function) end
    return kind.map(m, function(v) return row.map(v, fn) end)
  end

  function methods.store(m, array, first)
    if type(array) ~= "userdata" or not array.shape then refuse(bad_target) end
    first = first or 0
    if type(first) ~= "number" then refuse(bad_target) end
    local function store(v, r)
      if #array.shape == 2 then v:store(array[first + r]) else v:store(array, first + r * size) end
    end
    store(m.x, 0)
    store(m.y, 1)
    if size > 2 then store(m.z, 2) end
    if size > 3 then store(m.w, 3) end
  end

  kind.add_methods(methods)
  kind.add_intrinsics(parts.casts, methods.map)
  kind.add_symmetric {
    lerp = function(a, b, t)
      if getmetatable(a) ~= kind.class or getmetatable(b) ~= kind.class or type(t) ~= "number" then
        refuse(bad_lerp)
      end
      local function lerp(x, y) return blend.lerp_numbers(x, y, t) end
      return kind.zip(function(v, w) return row.zip(lerp, v, w) end, a, b)
    end,
  }

  matrix[name], matrix.classes[name] = construct, kind.class
end

for size = 2, 4 do define(size) end

return matrix
