-- Structs and vectors in CUDA C++: tables by value, and buffers of compounds behind pointers.
local mw = require "moonwarp"
local support = require "support"

local source = [[
namespace sim { template <class T, int N> struct Box { T v[N]; }; }
struct Named { int id; };
enum class Mode : unsigned char { still, moving };
struct Particle { float3 pos, vel; int id; };
struct __align__(16) Wide { float a, b, c, d; };
struct Turn { float w, x, y, z; };
struct Hidden;
struct Params : Named {
  char tag;
  double dt;
  float3 gravity;
  sim::Box<short, 2> box;
  float m[2][2], flat[4];
  bool on;
  Mode mode;
  unsigned low : 3;
  int high : 9;
  union { int whole; float part; };
  static const int unused = 1;
};
struct Job { const float *from; float *to; Particle *particles; int n; };

__device__ Particle cast[2] = {{{1, 2, 3}, {4, 5, 6}, 7}, {{0, 0, 0}, {0, 0, 0}, 8}};
__device__ float3 wind = {1, 2, 3};

__global__ void spell(double *out, Params p) {
  double all[] = {(double)p.id, (double)p.tag, p.dt, p.gravity.x, p.gravity.z, (double)p.box.v[1],
                  p.m[0][1], p.m[1][0], p.flat[2], (double)p.on, (double)p.mode, (double)p.low,
                  (double)p.high, (double)p.whole};
  for (double each : all) *out++ = each;
}
extern "C" __global__ void work(Job job) {
  for (int i = 0; i < job.n; i++) job.to[i] += job.from[i];
  if (job.particles) job.particles[1].id = job.n;
}
template <class T> __global__ void put(T *to, T value) { *to = value; }
__global__ void pointers(Particle *, Wide *, Turn *, Hidden *, void *) {}
__global__ void vectors(float3 *three, float *flat, const int2 *two, float3 add) {
  three[1].z += flat[3] + two[1].y + add.y;
}
namespace { struct Own { int a, b; }; __global__ void twin(Own o, int *out) { *out = o.a - o.b; } }
namespace { __global__ void twin(float *) {} }
]]

local Particle = mw.struct {{"pos", "vec3"}, {"vel", "vec3"}, {"id", "i32"}}
local one = mw.config {grid = 1, block = 1}

local function params(changes)
  local all = {
    id = 1, tag = 2, dt = 0.1, gravity = mw.vec3(4, 0, 5), box = {v = {0, -6}},
    m = {{0, 7}, {8, 0}}, flat = {x = mw.vec2(0, 0), y = mw.vec2(9, 0)}, on = true, mode = 1,
    low = 5, high = -256, whole = 12,
  }
  for key, value in pairs(changes or {}) do all[key] = value ~= "absent" and value or nil end
  return all
end

local function refuses(message, kernel, ...)
  local args = table.pack(...)
  local line = debug.getinfo(1, "l").currentline + 1
  local found = support.raises(function() kernel:launch(one, table.unpack(args, 1, args.n)) end)
  support.contains(found, ("module_struct_spec.lua:%d: "):format(line), message)
end

local module

local function kernel(name)
  support.need_nvrtc()
  module = module or mw.module(source, {defines = {P = 1}})
  return module:kernel(name)
end

describe("a table for a struct", function()
  support.each_device({"cpu", "sim", "cuda"}, function()
    it("goes where the compiler put each member", function()
      local out = mw.zeros("f64", 14)
      kernel("spell"):launch(one, out, params())
      assert.same({1, 2, 0.1, 4, 5, -6, 7, 8, 9, 1, 1, 5, -256, 12}, out:totable())
      local defaults = {__index = params {whole = "absent", id = mw.param(3)}}
      kernel("spell"):launch(one, out, setmetatable({part = 2, box = {1, 2}}, defaults))
      assert.same({3, 2, 0x40000000}, {out[0], out[5], out[13]})
    end)

    it("fills a template's struct, a vector, and an overload's in a hidden namespace", function()
      local cell, out = mw.zeros("f64", 3), mw.zeros("i32", 2)
      kernel("put<sim::Box<double, 3>>"):launch(one, cell, mw.vec3(1, 2, 3))
      assert.same({1, 2, 3}, cell:totable())
      kernel("put<int2>"):launch(one, out, {4, 5})
      kernel("twin(Own, int*)"):launch(one, {a = 9, b = 2}, out)
      assert.same({7, 5}, out:totable())
    end)

    it("may be an element of a buffer", function()
      local ps = mw.buffer(Particle, {{pos = {1, 2, 3}, vel = {4, 5, 6}, id = 7}})
      local copy, Box = mw.zeros(Particle, 1), mw.struct {{"v", "f64", 3}}
      kernel("put<Particle>"):launch(one, copy, ps[0])
      assert.equal(ps:bytes(), copy:bytes())
      local cell = mw.zeros(Box, 1)
      kernel("put<sim::Box<double, 3>>"):launch(one, cell, {v = ps[0].vel})
      kernel("put<sim::Box<double, 3>>"):launch(one, copy:reinterpret("u8"):slice(0, 24), cell[0])
      assert.same({4, 5, 6}, copy:reinterpret("u8"):slice(0, 24):reinterpret("f64"):totable())
    end)

    it("takes buffers for pointers, and a plan keeps them and the values it recorded", function()
      local work, to = kernel("work"), mw.zeros("f32", 3)
      local ps = mw.zeros(Particle, 2)
      local job = {from = mw.buffer("f32", {1, 2, 3}) * 2, to = to, particles = ps, n = 3}
      local before = to + 0
      work:launch(one:with {stream = mw.stream()}, job)
      assert.same({{2, 4, 6}, {0, 0, 0}}, {to:totable(), before:totable()})
      assert.equal(3, ps[1].id)
      job.from, job.particles = mw.buffer("f32", {10}):expand(1), false
      job.n = 1
      local plan = mw.plan(function() work:launch(one, job) end)
      job.n, job.from = 3, nil
      collectgarbage()
      plan:run(2)
      assert.same({22, 4, 6}, to:totable())
    end)
  end)

  it("is refused by the member that is wrong", function()
    local spell, out = kernel("spell"), mw.zeros("f64", 14)
    local whole = "argument 2 of kernel 'spell' is Params, but "
    local function member(name, type)
      return ("the member '%s' of argument 2 of kernel 'spell' is %s, but "):format(name, type)
    end
    for message, changes in pairs {
      [whole .. "the table has no 'dt' (double)"] = {dt = "absent"},
      [whole .. "the table has no 'id' (int)"] = {id = "absent"},
      ["unknown Params member 'gravty' (did you mean 'gravity'?)"] = {gravty = 1},
      ["unknown Params member 'unused'"] = {unused = 1},
      [whole .. "got a table with 2.5 as a key"] = {[2.5] = 1},
      [whole .. "the table has 2 members of the union that has 'whole'; give one"] = {part = 1},
      [member("box.v[1]", "short") .. "got 32768, which is out of its"] = {box = {v = {0, 32768}}},
      [member("m[1]", "float[2]") .. "got 3 values; it needs 2"] = {m = {{1, 2}, {1, 2, 3}}},
      [member("m", "float[2][2]") .. "got a table that is no list"] = {m = {a = 1}},
      [member("gravity", "float3") .. "the table has no 'z' (float)"] = {gravity = mw.vec2(1, 2)},
      [member("gravity", "float3") .. "got 1"] = {gravity = 1},
      [member("dt", "double") .. "got a table"] = {dt = {}},
      [member("dt", "double") .. "got a buffer"] = {dt = out},
      [member("on", "bool") .. "got 1"] = {on = 1},
      [member("low", "unsigned int") .. "got 8, which does not fit its 3 bits"] = {low = 8},
      [member("high", "int") .. "got 256, which does not fit its 9 bits"] = {high = 256},
    } do
      refuses(message, spell, out, params(changes))
    end
    local ring = params()
    ring.box = {v = {ring, ring}}
    refuses(member("box.v[0]", "short") .. "got a table", spell, out, ring)
    refuses("argument 1 of kernel 'spell' is double*, but got a table; make a buffer", spell, {},
      params())
    refuses("argument 3 of kernel 'spell' is one too many", spell, out, params(), out)
    refuses("argument 3 of kernel 'spell' is one too many", spell, out, ("\0"):rep(80), out)
    support.raises(function()
      mw.plan(function() spell:launch(one, out, params {dt = mw.param(1)}) end)
    end, member("dt", "double") .. "got a param, whose changes a plan would miss")
  end)

  it("has its buffers checked as arguments are", function()
    local work, floats, freed = kernel("work"), mw.zeros("f32", 4), mw.zeros("f32", 1)
    freed:free()
    local function job(to, particles)
      return {from = floats:slice(0, 1):expand(1), to = to, particles = particles or false, n = 0}
    end
    local to = "the member 'to' of argument 1 of kernel 'work' is float*, but got "
    refuses(to .. "a buffer of i32[1]; it needs f32", work, job(mw.zeros("i32", 1)))
    refuses(to .. "a buffer of f32[2], a view with gaps", work, job(floats:reshape(2, 2):t()[0]))
    refuses(to .. "a buffer of f32[2][4], which is read-only", work, job(floats:expand(2, 4)))
    refuses(to .. "a buffer on lua, and the current device is cpu", work, job(floats:to("lua")))
    refuses(to .. "0", work, job(0))
    refuses("has been freed", work, job(freed))
    refuses("whose elements have 12 bytes; Particle has 28", work, job(floats, mw.zeros("vec3", 2)))
  end)

  it("is not taken for an architecture, nor that for an argument", function()
    local work, job = kernel("work"), {from = false, to = false, particles = false, n = 0}
    support.contains(work:ptx("sm_80", job), ".target sm_80")
    support.contains(work:ptx(job), ".entry work")
  end)

  it("needs the module's source, unless it is a vector or an element", function()
    local text = "struct S { int a; }; __global__ void k(int *out, int2 v, S s) { " ..
      "*out = v.y + s.a; }"
    support.need_nvrtc()
    local ptx = mw.module(text):kernel("k"):ptx("sm_90")
    local compiled, out = mw.module_file(support.temp_file("k.ptx", ptx)):kernel("k"),
      mw.zeros("i32", 1)
    compiled:launch(one, out, mw.vec2(1, 2), mw.buffer(mw.struct {{"n", "i32"}}, {{n = 5}})[0])
    assert.equal(7, out[0])
    refuses("is S, but got an element of vec3, which has 12 bytes; it needs 4", compiled, out,
      {1, 2}, mw.zeros("vec3", 1)[0])
    refuses("argument 3 of kernel 'k' is S, but got a table, and a module with no source does not",
      compiled, out, {1, 2}, {a = 1})
  end)
end)

describe("a buffer of compounds in CUDA C++", function()
  support.each_device({"cpu", "sim", "cuda"}, function()
    it("goes to a pointer to its vector or its numbers", function()
      local three = mw.buffer("vec3", {{1, 2, 3}, {4, 5, 6}})
      kernel("vectors"):launch(one, three, three, mw.buffer("vec2i", {{0, 0}, {0, 10}}),
        mw.vec3(0, 100, 0))
      assert.equal(120, three[1].z)
    end)

    it("is what module:global gives for such a type", function()
      kernel("work")
      local cast, wind = module:global("cast", Particle), module:global("wind", "vec3")
      assert.same({Particle, 2, "vec3", 1}, {cast.dtype, #cast, wind.dtype, #wind})
      assert.equal(8, cast[1].id)
      support.raises(function() module:global("cast", "vec3") end,
        "cannot view 'cast': its 56 bytes are not a whole number of vec3, which has 12")
    end)
  end)

  it("must fit the struct that is pointed to, even if the kernel never uses it", function()
    local pointers, ps = kernel("pointers"), mw.zeros(Particle, 2)
    local fours, words = mw.zeros("vec4", 2), mw.zeros("u32", 9)
    local Turn = mw.struct {{"real", "f32"}, {"rest", "vec3"}}
    local turns = mw.zeros(Turn, 1)
    pointers:launch(one, ps, fours, turns, ps, ps)
    pointers:launch(one, words, words, words, words, words)
    for message, type in pairs {
      ["whose elements have 24 bytes; Particle has 28"] = {{"pos", "vec3"}, {"vel", "vec3"}},
      ["whose 'pos' is at byte 4, and the struct's at byte 0"] =
        {{"id", "i32"}, {"pos", "vec3"}, {"vel", "vec3"}},
      ["whose 'id' is of f32, and the struct's is int"] = {{"all", "f32", 6}, {"id", "f32"}},
    } do
      refuses(message, pointers, mw.zeros(mw.struct(type), 1), fours, turns, ps, ps)
    end
    refuses("argument 2 of kernel 'pointers' is Wide*, but got a buffer of vec4[2], which is " ..
      "not aligned to 16 bytes", pointers, ps, words:slice(1):reinterpret("vec4"), turns, ps, ps)
    refuses("whose 'w' is at byte 12, and the struct's at byte 0", pointers, ps, fours,
      mw.zeros("quat", 1), ps, ps)
  end)

  it("must fit the vector or number that is pointed to", function()
    local vectors, three, two = kernel("vectors"), mw.zeros("vec3", 2), mw.zeros("vec2i", 2)
    vectors:launch(one, mw.zeros("mat3", 1), mw.zeros("mat2", 1), two, {1, 2, 3})
    refuses("is float3*, but got a buffer of vec4[2], whose elements have 16 bytes; " ..
      "it points to 12", vectors, mw.zeros("vec4", 2), three, two, {1, 2, 3})
    refuses("; it needs elements that hold only f32, with no padding", vectors, three,
      mw.zeros(Particle, 2), two, {1, 2, 3})
    refuses("argument 4 of kernel 'vectors' is float3, but got 2 values; it needs 3", vectors,
      three, three, two, {1, 2})
    refuses("unknown float3 member 'w'", vectors, three, three, two, mw.vec4(1, 2, 3, 4))
  end)
end)
