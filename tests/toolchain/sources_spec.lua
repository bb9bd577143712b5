-- CUDA C++ as people have it: standard headers, host code, encodings, and options of their own.
local mw = require "moonwarp"
local support = require "support"
local raises = support.raises

local one = {grid = 1, block = 1}
local MARK = "\xef\xbb\xbf"

local function includes(names) return (names:gsub("%S+", "#include <%0>\n")) end

-- What a module's kernel k stores in `count` doubles.
local function results(module, count)
  local out = mw.zeros("f64", count or 1)
  module:kernel("k"):launch(one, out)
  return out:totable()
end

local function storing(expression)
  return "\n__global__ void k(double *o) { *o = " .. expression .. "; }"
end

local function folder_of(files)
  local folder = support.temp_dir()
  support.exec {"mkdir", folder .. "/inc"}
  for name, text in pairs(files) do support.write(folder .. "/" .. name, text) end
  return folder
end

describe("CUDA C++", function()
  support.each_device({"sim"}, function()
    before_each(support.need_nvrtc)

    it("has C's headers", function()
      local module = mw.module(includes [[stdio.h assert.h stdint.h inttypes.h math.h stdlib.h
        float.h limits.h stddef.h string.h time.h stdbool.h stdarg.h cuda.h cuda_runtime.h
        device_launch_parameters.h]] .. [[
        struct S { char c; double d; };
        static_assert(offsetof(S, d) == 8 && sizeof(CUtensorMap) == 128);
        static_assert(CUDA_VERSION >= 12000);
        #ifdef _WIN32
        #error
        #endif
        __constant__ float most = INFINITY;
        __global__ void k(double *o) {
          uint n = 4 + *o;
          assert(n == 4);
          double all[] = {FLT_MAX, FLT_MIN, FLT_EPSILON, DBL_MAX, DBL_MIN, DBL_EPSILON, M_PI, most,
            (double)isnan(NAN), (double)UINT32_MAX, INT_MIN, sqrt(n), fmax(1.5f, 1.0),
            (double)sizeof(sqrt(1.f)), (double)isnormal(FLT_TRUE_MIN), (double)(int8_t)200};
          memcpy(o, all, sizeof all);
        }]])
      assert.are.same({2 ^ 128 - 2 ^ 104, 2 ^ -126, 2 ^ -23, (2 - 2 ^ -52) * 2 ^ 1023, 2 ^ -1022,
        2 ^ -52, math.pi, math.huge, 1, 2 ^ 32 - 1, -2 ^ 31, 2, 1.5, 4, 0, -56},
        results(module, 16))
    end)

    it("has them with the flags and folders of people's Makefiles", function()
      local source = includes "stdint.h limits.h cuda.h" ..
        storing "min((size_t)*o + 3, (uint64_t)INT_MAX)"
      local toolkit = (os.getenv "CUDA_HOME" or "/usr/local/cuda") .. "/include"
      for _, options in ipairs {{options = "-std=c++14"}, {include = toolkit}} do
        assert.are.same({3}, results(mw.module(source, options)))
      end
    end)

    it("keeps an error's cause after a file name of any length", function()
      raises(function() mw.module(('#line 1 "%s"'):format(("x"):rep(20000)) .. storing "y") end,
        'identifier "y" is undefined')
    end)

    it("names the header to add, or the library to leave out", function()
      raises(function() mw.module "const uint32_t N = 4;" end, "includes <stdint.h> unasked")
      raises(function() mw.module(includes "cuda_profiler_api.h") end,
        "cuda_profiler_api.h is for host code")
    end)

    it("has C++'s headers, whose names do not clash after `using namespace std`", function()
      local module = mw.module(includes [[cstdio cassert cstdint cinttypes cmath cstdlib cfloat
        climits cstddef cstring ctime cstdarg type_traits limits utility algorithm tuple array
        iterator functional numeric optional span bit ratio atomic complex initializer_list
        new]] .. [[
        using namespace std;
        __global__ void k(double *o) {
          std::array<std::int32_t, 3> a = {1, 5, 3};
          auto [x, y] = std::make_tuple(std::move(a[0]), 2.f);
          o[0] = std::max(x, 4) + min(x, 0) + sqrt(y * y) + std::sqrt(9) + abs(-1) + std::abs(-.5f);
          o[1] = std::accumulate(a.begin(), a.end(), 0) + *std::max_element(a.begin(), a.end());
          o[2] = std::numeric_limits<std::uint8_t>::max() + std::is_same_v<std::size_t, size_t>;
          o[3] = std::abs(std::complex<float>(3, 4)) + abs(complex<float>(6, 8));
        }]])
      assert.are.same({10.5, 14, 256, 15}, results(module, 4))
    end)

    it("has them in a function for Lua kernels", function()
      local f = mw.cuda_function {name = "f", params = {"f64"}, result = "f64",
        source = MARK .. includes "cmath stdint.h"
          .. "__device__ double f(double x) { return x * M_PI + INT8_MAX; }"}
      local out = mw.zeros("f64", 1)
      mw.kernel(function(o) o[0] = f(2) end):launch(one, out)
      assert.are.equal(2 * math.pi + 127, out[0])
    end)

    it("prefers the user's own header of a standard name", function()
      local folder = folder_of {
        ["math.h"] = "#include <math.h>\n#define MINE (M_PI > 3)",
        ["inc/stdint.h"] = "#define TEN 10",
        ["m.cu"] = '#include "math.h"\n#include <stdint.h>' .. storing "MINE + TEN",
      }
      assert.are.same({11},
        results(mw.module_file(folder .. "/m.cu", {include = folder .. "/inc"})))
    end)

    it("names the header of a name that nvcc gives unasked", function()
      raises(function() mw.module(storing "M_PI") end, "nvcc includes <math.h> unasked")
    end)

    it("says what to do about host code", function()
      raises(function()
        mw.module(includes "stdio.h" .. storing "1" .. "\nint main() { k<<<1, 1>>>(0); }")
      end, "module.cu:4:", "this source has host code", "#ifndef __CUDACC_RTC__")
      raises(function() mw.module(includes "iostream") end, "header is for host code")
      assert.is_nil(raises(function() mw.module(includes "mine.h") end, "mine.h"):find("host code"))
      assert.are.same({1}, results(mw.module(storing "1" ..
        "\n#ifndef __CUDACC_RTC__\n#include <iostream>\nint main() {}\n#endif")))
    end)

    it("takes byte-order marks, CRLF and capital suffixes, and names UTF-16", function()
      local wide = "\xff\xfe" .. ("#define A 1\n"):gsub(".", "%0\0")
      local folder = folder_of {
        ["K.CU"] = MARK .. '#include "a.h"\r\n#if 0\r\n#include "wide.h"\r\n#endif' .. storing "A",
        ["a.h"] = MARK .. "#pragma once\r\n#include <b.h>\r\n#define A \\\r\n (B + 1)\r\n",
        ["inc/b.h"] = MARK .. "#define B 6", ["wide.h"] = wide, ["wide.cu"] = wide,
        ["bad.h"] = MARK .. "\nint x = ;",
      }
      local module = mw.module_file(folder .. "/K.CU", {include = folder .. "/inc"})
      assert.are.same({7}, results(module))
      local ptx = MARK .. module:kernel("k"):ptx("compute_90"):gsub("\n", "\r\n")
      assert.are.same({7}, results(mw.module_file(support.temp_file("K.PTX", ptx))))
      raises(function() mw.module_file(folder .. "/wide.cu") end, "wide.cu is UTF-16")
      raises(function() mw.module('#include "wide.h"', {include = folder}) end,
        "wide.h:1:", "UTF-16")
      raises(function() mw.module('#include "bad.h"', {include = folder}) end, "/bad.h:2:")
    end)

    it("takes defines that are not finite", function()
      assert.are.same({-math.huge}, results(mw.module(storing "N != N ? LOW : 0",
        {defines = {LOW = -math.huge, N = 0 / 0}})))
    end)

    it("refuses options that would be passed over, or that leave nothing to run", function()
      for message, options in pairs {
        ["'include' must be a list"] = {include = {folder = "."}},
        ["'defines' must be a list"] = {defines = {[3] = "N"}},
        ["-dlto cannot be used"] = {options = "-dlto"},
        ["unknown architecture 'native'"] = {options = "-arch=native"},
      } do
        raises(function() mw.module("", options) end, message)
      end
      raises(function() mw.module_file(support.temp_file("a.ptx", ""), {defines = {N = 1}}) end,
        "compiled already")
    end)

    it("takes a u8 buffer only for characters of one byte", function()
      local module = mw.module "__global__ void k(char *, char2 *, char16_t *, char32_t *) {}"
      local k, u8, u16 = module:kernel("k"), mw.zeros("u8", 4), mw.zeros("u16", 2)
      k:launch(one, u8, u8, u16, mw.zeros("u32", 1))
      raises(function() k:launch(one, u8, u8, u8, u8) end, "argument 3", "it needs u16")
      raises(function() k:launch(one, u8, u8, u16, u8) end, "argument 4", "it needs u32")
    end)

    it("says so when a header needs the Toolkit's, and they are missing", function()
      support.skip_unless(not os.getenv("MOONWARP_NVRTC"), "another NVRTC's headers would be found")
      local nvrtc = mw.device().details:match("%((.*)%)")
      local hide = 'mount -t tmpfs none "${1%/*}/../include" && shift && exec "$@"'
      local function without_headers(...)
        return support.exec {"unshare", "-rm", "sh", "-c", hide, "sh", nvrtc, ...}
      end
      support.skip_unless(without_headers("true").status == 0, "no private mounts can be made")
      support.contains(without_headers(support.moonwarp, "--device=sim", "-e",
        'mw.module "#include <math.h>" mw.module "#include <stdint.h>"').stderr,
        "stdint.h:", "headers were not found; set CUDA_HOME")
    end)
  end)

  support.each_device({"cpu", "sim", "cuda"}, function(kind)
    it("takes an architecture among its options", function()
      support.need_nvrtc()
      support.skip_unless(kind ~= "cuda" or mw.device().arch == "sm_90", "the GPU is not sm_90")
      local source = "#ifndef __CUDA_ARCH_FEAT_SM90_ALL\n#error\n#endif" .. storing "__CUDA_ARCH__"
      assert.are.same({900}, results(mw.module(source, {options = "-arch=sm_90a"})))
      local module = mw.module(storing "__CUDA_ARCH__",
        {options = {"--gpu-architecture", "compute_80"}})
      assert.are.same({800}, results(module))
      assert.matches("^\127ELF", module:kernel("k"):cubin("sm_90"))
    end)
  end)
end)
