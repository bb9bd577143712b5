-- Quaternions, for kernels and the host alike. `w` is the real part, and one of length 1 is a
-- rotation. All of this is in the kernel language.
local mw = require "moonwarp"
local blend = require "moonwarp.blend"
local operands = require "moonwarp.operands"
local parts = require "moonwarp.parts"
local vector = require "moonwarp.vector"

local refuse, alike, mat3, sin = operands.refuse, operands.alike, mw.mat3, mw.sin
local vec3, vec3_class = vector.vec3, vector.classes.vec3

local USAGE = "quat takes 4 numbers, a vec3 and an angle, or an array and an index"

local kind, construct = parts.define_numbers("quat", 4, "moonwarp.quaternion", USAGE)
local class, make, map, zip = kind.class, kind.make, kind.map, kind.zip

local function add(a, b) return a + b end
local function subtract(a, b) return a - b end
local function negate(a) return -a end

local function is_quaternion(q) return getmetatable(q) == class end
local function scale(q, factor) return map(q, function(part) return part * factor end) end
local function dot(a, b) return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w end
local function length(q) return mw.sqrt(dot(q, q)) end

local function multiply(a, b)
  return make(a.w * b.x + a.x * b.w + a.y * b.z - a.z * b.y,
    a.w * b.y + a.y * b.w + a.z * b.x - a.x * b.z,
    a.w * b.z + a.z * b.w + a.x * b.y - a.y * b.x,
    a.w * b.w - a.x * b.x - a.y * b.y - a.z * b.z)
end

-- q v conj(q), written out for a `q` of length 1.
local function rotate(q, v)
  local axis = vec3(q.x, q.y, q.z)
  local across = axis:cross(v) * 2
  return v + across * q.w + axis:cross(across)
end

local function each_pair(fn)
  return function(a, b)
    if not is_quaternion(a) or not is_quaternion(b) then
      refuse("a quat is added to or subtracted from a quat")
    end
    return zip(fn, a, b)
  end
end

kind.add_sums(each_pair(add), each_pair(subtract))

function class.__unm(q) return map(q, negate) end

function class.__mul(a, b)
  if type(a) == "number" then return scale(b, a) end
  if type(b) == "number" then return scale(a, b) end
  if is_quaternion(a) and getmetatable(b) == vec3_class then return rotate(a, b) end
  if not is_quaternion(a) or not is_quaternion(b) then
    refuse("a quat multiplies a quat, a vec3 or a number")
  end
  return multiply(a, b)
end

function class.__div(q, divisor)
  if type(divisor) ~= "number" then
    refuse("a quat is divided by a number; for a quat, use :inverse()")
  end
  return map(q, function(part) return part / divisor end)
end

local methods = {length = length}

function methods.conj(q) return make(-q.x, -q.y, -q.z, q.w) end
function methods.inverse(q) return scale(methods.conj(q), 1 / dot(q, q)) end
function methods.normalize(q) return scale(q, mw.rsqrt(dot(q, q))) end

function methods.dot(a, b)
  if not is_quaternion(b) then refuse("quat:dot takes a quat") end
  return dot(a, b)
end

function methods.rotate(q, v)
  if getmetatable(v) ~= vec3_class then refuse("quat:rotate takes a vec3") end
  return rotate(q, v)
end

function methods.matrix(q)
  local x, y, z, w = q.x, q.y, q.z, q.w
  return mat3(1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w),
    2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w),
    2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y))
end

-- `b` and `-b` are one rotation, and the nearer gives the shorter way. The angle comes from the
-- diagonals of the rhombus that `a` and `b` span, as their dot product loses a small one.
function methods.slerp(a, b, t)
  if not is_quaternion(b) or type(t) ~= "number" then
    refuse("quat:slerp takes a quat and a number")
  end
  local overlap
  t, overlap = alike(t, dot(a, b), 0.0)
  a, b = map(a, function(part) return (alike(part, t)) end), scale(b, overlap < 0 and -1 or 1)
  local angle = 2 * math.atan(length(a - b), length(a + b))
  local of_a, of_b = 1 - t, t
  if 1 + angle * angle ~= 1 then
    of_a, of_b = sin(of_a * angle) / sin(angle), sin(of_b * angle) / sin(angle)
  end
  return scale(a, of_a) + scale(b, of_b)
end

kind.add_methods(methods)
kind.add_intrinsics(parts.casts, map)
kind.add_symmetric {
  lerp = function(a, b, t)
    if not is_quaternion(a) or not is_quaternion(b) or type(t) ~= "number" then
      refuse("lerp takes two of quat and a number")
    end
    return zip(function(x, y) return blend.lerp_numbers(x, y, t) end, a, b)
  end,
}

-- An axis of no length gives no rotation.
local function about(axis, angle)
  local x, y, z, half = alike(axis.x, axis.y, axis.z, angle, 0.0)
  local squared = x * x + y * y + z * z
  if squared == 0 then squared, half = 1, 0 end
  half = half * 0.5
  local factor = sin(half) / mw.sqrt(squared)
  return make(x * factor, y * factor, z * factor, mw.cos(half))
end

local function quat(x, y, ...)
  if type(x) ~= "table" or getmetatable(x) ~= vec3_class then return construct(x, y, ...) end
  if type(y) ~= "number" or (...) ~= nil then refuse(USAGE) end
  return about(x, y)
end

return {quat = quat, classes = {quat = class}}
