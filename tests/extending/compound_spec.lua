-- mw.cuda_function with vectors by value, and with pointers to compounds.
local mw = require "moonwarp"
local support = require "support"

local Body = mw.struct {{"pos", "vec3"}, {"id", "i32"}}
local one = {grid = 1, block = 1}

local source = [[
struct Body { float3 pos; int id; };
__device__ float nudge(Body *b, const float *by, float3 v, int2 n) {
  b[1].pos.y += by[4] * v.z, b[1].id = n.y;
  return v.x;
}]]

local function declare(first)
  return mw.cuda_function {
    name = "nudge", source = source, params = {first, "vec3*", "vec3", "vec2i"}, result = "f32",
    lua = function(b, by, v, n)
      b[1].pos.y, b[1].id = b[1].pos.y + by[1].y * v.z, n.y
      return v.x
    end,
  }
end

local nudge = declare {Body, "*"}

describe("a CUDA function", function()
  support.each_device(function()
    it("takes pointers to compounds, and vectors, and a held element sees its writes", function()
      local bodies, out = mw.zeros(Body, 3), mw.zeros("f64", 2)
      mw.kernel(function(b, by)
        local held = b[2]
        out[0] = nudge(b:slice(1), by, mw.vec3(0.1, 0, 3), mw.vec2(0, 7))
        out[1] = held.pos.y
      end):launch(one, bodies, mw.buffer("vec3", {{0, 0, 0}, {0, 2, 0}}))
      assert.same({mw.f32(0.1), 6, 7}, {out[0], out[1], bodies[2].id})
    end)

    it("refuses another type of element or of vector", function()
      local bodies, by = mw.zeros(Body, 2), mw.zeros("vec3", 2)
      local line = debug.getinfo(1, "l").currentline + 1
      local kernel = mw.kernel(function(b, v) nudge(b, by, v[0], mw.vec2(0, 0)) end)
      local place = ("compound_spec.lua:%d: "):format(line)
      support.raises(function() kernel:launch(one, by, by) end,
        place .. "bad argument #1 to 'nudge' (elements of {pos: vec3, id: i32} expected")
      support.raises(function() kernel:launch(one, bodies, mw.zeros("vec4", 1)) end,
        place .. "bad argument #3 to 'nudge' (vec3 expected")
    end)
  end)

  support.each_device({"sim"}, function()
    it("does not compile if its struct has another size", function()
      local params, by = {"vec3*", "vec3*", "vec3", "vec2i"}, mw.zeros("vec3", 2)
      local wrong = mw.cuda_function {name = "nudge", source = source, params = params}
      local kernel = mw.kernel(function() wrong(by, by, by[0], mw.vec2(0, 0)) end)
      support.raises(function() kernel:launch(one) end, "differ in size", "elements=12, pointee=16")
    end)
  end)

  it("cannot take a struct or a matrix by value, or give a compound", function()
    support.raises(function() declare(Body) end, "cannot take {pos: vec3, id: i32} by value")
    support.raises(function() declare "mat3" end, "cannot take mat3 by value; pass a pointer")
    support.raises(function() declare {Body} end, 'such as "f32", "vec3*" or {Particle, "*"}')
    support.raises(function() mw.cuda_function {name = "f", result = "vec3"} end,
      "a CUDA function cannot give vec3; have it write through a pointer")
  end)
end)
