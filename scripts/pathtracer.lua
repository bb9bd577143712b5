-- A small path tracer: matte, metal and glass spheres under a sky with a sun.
--   moonwarp scripts/pathtracer.lua [file.png [width [samples]]]
local mw = require "moonwarp"
local vec3 = mw.vec3

local MATTE, METAL, GLASS = 1, 2, 3
local MAX_BOUNCES, NEAR, FAR, GLASS_INDEX = 8, 1e-3, 1e9, 1.5
local EYE, SUN = vec3(0, 1.3, 6), vec3(-0.6, 0.7, 0.4):normalize()

local Sphere = mw.struct {
  {"center", "vec3"}, {"radius", "f32"}, {"color", "vec3"}, {"material", "i32"},
}

local scene = mw.buffer(Sphere, {
  {center = {0, -200, 0}, radius = 200, color = {0.6, 0.6, 0.6}, material = MATTE},
  {center = {-2.1, 1, -0.4}, radius = 1, color = {0.8, 0.2, 0.15}, material = MATTE},
  {center = {0, 1, 0.3}, radius = 1, color = {1, 1, 1}, material = GLASS},
  {center = {2.1, 1, -0.4}, radius = 1, color = {0.9, 0.75, 0.4}, material = METAL},
  {center = {-0.9, 0.35, 2}, radius = 0.35, color = {0.15, 0.35, 0.8}, material = MATTE},
  {center = {1.2, 0.3, 1.9}, radius = 0.3, color = {0.2, 0.7, 0.3}, material = MATTE},
})

-- The index of the nearest sphere along a ray, or -1, and the distance to it.
local function nearest(origin, direction)
  local found, distance = -1, FAR
  for i, sphere in pairs(scene) do
    local offset, radius = origin - sphere.center, sphere.radius
    local along = offset:dot(direction)
    local gap = along * along - offset:dot(offset) + radius * radius
    if gap > 0 then
      local t = -along - mw.sqrt(gap)
      if t < NEAR then t = -along + mw.sqrt(gap) end
      if t >= NEAR and t < distance then found, distance = i, t end
    end
  end
  return found, distance
end

local function sky(direction)
  local up = mw.max(direction.y, 0)
  local glow = direction:dot(SUN) > 0.96 and 14 or 0
  return mw.lerp(vec3(0.7, 0.75, 0.8), vec3(0.15, 0.3, 0.7), up) + vec3(1, 0.9, 0.75) * glow
end

local function reflect(direction, normal)
  return direction - normal * (2 * direction:dot(normal))
end

local function through_glass(direction, normal, random)
  local cosine, ratio = -direction:dot(normal), 1 / GLASS_INDEX
  if cosine < 0 then normal, cosine, ratio = -normal, -cosine, GLASS_INDEX end
  local inner = 1 - ratio * ratio * (1 - cosine * cosine)
  if inner < 0 or random() < 0.04 + 0.96 * (1 - cosine) ^ 5 then
    return reflect(direction, normal)
  end
  return direction * ratio + normal * (ratio * cosine - mw.sqrt(inner))
end

local function on_unit_sphere(random)
  local z, angle = 2 * random() - 1, 2 * math.pi * random()
  local ring = mw.sqrt(1 - z * z)
  return vec3(ring * mw.cos(angle), ring * mw.sin(angle), z)
end

local function light_along(direction, random)
  local origin, tint = EYE, vec3(1)
  for _ = 1, MAX_BOUNCES do
    local i, distance = nearest(origin, direction)
    if i < 0 then return tint * sky(direction) end
    local sphere = scene[i]
    origin = origin + direction * distance
    tint = tint * sphere.color
    local normal = (origin - sphere.center):normalize()
    if sphere.material == MATTE then
      direction = (normal + on_unit_sphere(random) * 0.999):normalize()
    elseif sphere.material == METAL then
      direction = reflect(direction, normal)
    else
      direction = through_glass(direction, normal, random)
    end
  end
  return vec3(0)
end

local render = mw.kernel(function(image, samples)
  local y, x = mw.index()
  local height, width = image:dim(0), image:dim(1)

  local seed = y * width + x
  local function random() -- a PCG generator of 32 bits
    seed = mw.u32(seed * 747796405 + 2891336453)
    local word = mw.u32((seed >> (seed >> 28) + 4 ~ seed) * 277803737)
    return ((word >> 22 ~ word) >> 8) / (1 << 24)
  end

  local sum = vec3(0)
  for _ = 1, samples do
    local right, up = x + random() - width / 2, height / 2 - y - random()
    sum = sum + light_along(vec3(right / width, up / width - 0.06, -0.85):normalize(), random)
  end
  local color = mw.sqrt(sum / samples) -- gamma 2
  color:store(image[y][x])
end, {name = "pathtracer", float = "f32"})

local path, width = arg[1] or "pathtracer.png", math.tointeger(arg[2] or 640)
local height, samples = width * 9 // 16, math.tointeger(arg[3] or 200)
local image = mw.empty("f32", height, width, 3)
render:launch({over = {height, width}}, image, samples)

image:show()
image:save(path)
print(("wrote %s, %d x %d with %d samples a pixel, on %s"):format(
  path, width, height, samples, mw.device().name))
