-- Template kernels that are first named from Lua belong to their module: they use its variables at
-- their own addresses, and see its headers as they were.
local mw = require "moonwarp"
local support = require "support"

local one = {grid = 1, block = 1}

local POINTERS = [[
  __device__ int store[2] = {7, 8}, *at = store, *second = store + 1, *kept;
  struct Holder { int tag; int *place; };
  __device__ Holder holder = {1, store};
  __constant__ int *fixed = store + 1;
  __constant__ int step = 1000;
  __device__ const int *step_at = &step;
  template <int N> __global__ void bump() { *at += N; }
  template <int N> __global__ void mix(volatile int *alias) {
    *second += 1, *holder.place += 10, *fixed += 100, alias[0] += *step_at + step;
    __threadfence();
    store[1] += N * (at == store);
    kept = store + 1;
  }
  __global__ void use_kept() { *kept = -*kept; }]]

local STATICS = [[
  __device__ int next() { static int count; return ++count; }
  template <class T> __device__ int next_of() { static int count; return ++count; }
  template <class T> __device__ T total;
  __global__ void first(int *out) { out[0] = next(); }
  template <int N> __global__ void later(int *out) {
    out[0] = next(), out[1] = next_of<int>(), total<int> += N;
  }]]

local FUNCTIONS = [[
  template <int N> __device__ __noinline__ int plus(int x) { return x + N; }
  __device__ int twice(int x) { return 2 * x; }
  __device__ int thrice(int x) { return 3 * x; }
  typedef int (*op)(int);
  __device__ op table[2] = {twice, thrice}, chosen = twice, late;
  __device__ int which;
  __device__ double sum;
  __global__ void choose() { chosen = thrice, late = table[which]; }
  template <int N> __global__ void pick(int *x) { sum += *x = table[which](plus<N>(*x)); }
  template <int N> __global__ void call_chosen(int *x) { *x = chosen(plus<N>(*x)); }
  template <int N> __global__ void call_late(int *x) { *x = late(plus<N>(*x)); }]]

describe("a template kernel that the source does not instantiate", function()
  support.each_device({"cpu", "sim", "cuda"}, function()
    before_each(support.need_nvrtc)

    it("reaches a variable by its name and through pointers at once", function()
      local m = mw.module(POINTERS)
      local store = m:global("store", "i32")
      m:kernel("bump<1>"):launch(one)
      assert.are.same({8, 8}, store:totable())
      local mix = m:kernel("mix<5>")
      mw.plan(function() mix:launch(one, store) end):run()
      m:kernel("use_kept"):launch(one)
      assert.are.same({2018, -114}, store:totable())
    end)

    it("shares statics, including those that only other such kernels have", function()
      local m, out = mw.module(STATICS), mw.zeros("i32", 2)
      m:kernel("first"):launch(one, out)
      m:kernel("later<1>"):launch(one, out)
      m:kernel("later<20>"):launch(one, out)
      assert.are.same({3, 2}, out:totable())
      assert.are.equal(21, m:global("total<int>", "i32")[0])
    end)

    it("calls through a table of functions, unless that may change", function()
      local m, x = mw.module(FUNCTIONS), mw.buffer("i32", {4})
      m:global("which", "i32")[0] = 1
      m:kernel("pick<1>"):launch(one, x)
      assert.are.same({15, 15}, {x[0], m:global("sum", "f64")[0]})
      support.raises(function() m:global("table", "u64") end, "has its own copy")
      support.raises(function() m:kernel("call_chosen<1>") end, "through 'chosen'",
        "template __global__ void call_chosen<1>(")
      support.raises(function() m:kernel("call_late<1>") end, "through 'late'")
      m = mw.module(FUNCTIONS .. "template __global__ void call_chosen<1>(int *);")
      m:kernel("choose"):launch(one)
      m:kernel("call_chosen<1>"):launch(one, x)
      assert.are.equal(48, x[0])
    end)

    it("calls virtual functions", function()
      local x = mw.buffer("i32", {1})
      mw.module([[
        struct A { __device__ virtual int f() { return 10; } };
        struct B : A { __device__ int f() override { return 20; } };
        __device__ __noinline__ int ask(A *a) { return a->f(); }
        template <int N> __global__ void k(int *x) { A a; B b; *x = N + ask(*x ? &b : &a); }
        template __global__ void k<0>(int *);]]):kernel("k<3>"):launch(one, x)
      assert.are.equal(23, x[0])
    end)
  end)

  it("sees headers as they were, after an edit, a removal or a change of folder", function()
    support.need_nvrtc()
    local folder = support.temp_dir()
    support.exec {"mkdir", "-p", folder .. "/src/sub", folder .. "/inc", folder .. "/other"}
    for name, text in pairs {
      ["src/m.cu"] = [[
        #include "sub/a.h"
        #include "sub/../sub/a.h"
        #include NAMED
        template <int N> __global__ void k(int *x) { *x = N + A + b + C + D; }]],
      ["src/sub/a.h"] = '#pragma once\n#include "b.h"\n#include <c.h>\nconst int A = 10;',
      ["src/sub/b.h"] = "const int b = 200;", ["inc/c.h"] = "#define C 3000",
      ["src/d.h"] = "#define D (40000 + E)", ["e.h"] = "#define E 500000",
      ["chdir.c"] = "int chdir(const char *); int go(void) { return chdir(\"other\"); }",
    } do
      support.write(folder .. "/" .. name, text)
    end
    support.succeeds(support.exec({"cc", "-shared", "-fPIC", "chdir.c", "-o", "chdir.so"},
      {cwd = folder}))
    assert.are.equal("543211 543212 543213 543214 ", support.succeeds(support.run_script([[
      local mw = require "moonwarp"
      local m = mw.module_file("src/m.cu",
        {include = "inc", defines = {NAMED = '"d.h"'}, options = "--pre-include=e.h"})
      local function show(n)
        local x = mw.zeros("i32", 1)
        m:kernel("k<" .. n .. ">"):launch({grid = 1, block = 1}, x)
        io.write(x[0], " ")
      end
      package.loadlib("./chdir.so", "go")()
      show(1)
      os.execute("cd .. && echo 'const int b = 0;' > src/sub/b.h && echo '#define E 0' > e.h")
      show(2)
      os.execute("rm -r ../src ../inc")
      show(3)
      mw.use("cpu")
      show(4)
    ]], {device = "sim", cwd = folder})))
  end)
end)
