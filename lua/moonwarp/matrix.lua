-- Square matrices of two to four rows, for kernels and the host alike. The fields of one, from `x`
-- to `w`, are its rows.
local vector = require "moonwarp.vector"

local classes = {}

local function define(size)
  local name, vec = "mat" .. size, vector["vec" .. size]
  local class = {__name = "moonwarp.matrix"}
  classes[name] = class

  local function make(x, y, z, w)
    local m = {x = x, y = y}
    if size > 2 then m.z = z end
    if size > 3 then m.w = w end
    return setmetatable(m, class)
  end

  return function(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
    if size == 2 then return make(vec(a, b), vec(c, d)) end
    if size == 3 then return make(vec(a, b, c), vec(d, e, f), vec(g, h, i)) end
    return make(vec(a, b, c, d), vec(e, f, g, h), vec(i, j, k, l), vec(m, n, o, p))
  end
end

return {mat2 = define(2), mat3 = define(3), mat4 = define(4), classes = classes}
