-- The CUDA C++ that k:source shows, and the sizes of kernel that the compiler takes.
local mw = require "moonwarp"
local support = require "support"

local math = math
local x, m = mw.zeros("f32", 64), mw.zeros("f32", 8, 8)

local function kernel_of(body, options)
  local source = "local mw, math = ... return function(x, m, n)\n" .. body .. "\nend"
  return mw.kernel(assert(load(source, "=k"))(mw, math), options)
end

local function body_of(body)
  return (kernel_of(body, {checks = false}):source(x, m, 3):match "extern.-{\n(.*)}\n$")
end

describe("k:source", function()
  it("keeps the script's names, structure and lines", function()
    assert.are.equal([[
  const int t = (int)threadIdx.x;
  // line 3
  if (t < x_length) {
    // line 4
    float value = x[t];
    // line 5
    if (value < 1.0f) {
      x[t] = 1.0f;
    // line 6
    } else if (value > 2.5f) {
      x[t] = sqrtf(value);
    } else {
      // line 7
      __syncthreads();
    }
  }
]], body_of [[
      local t = mw.thread_idx_x()
      if t >= #x then return end
      local value = x[t]
      if value < 1 then x[t] = 1
      elseif value > 2.5 then x[t] = math.sqrt(value)
      else mw.sync_threads() end]])
  end)

  it("has no goto for ifs, loops, or and/or as values", function()
    local text = body_of [[
      local i, sum = mw.global_x(), 0
      for k = 0, n - 1 do
        if x[k] < 0 then break end
        sum = sum + (i < #x and x[i] or 0) + (k > 0 and x[k] > 1 and x[k - 1] or 2)
      end
      repeat sum = sum / 2 until sum < 1
      while sum < n do sum = sum * 3 + 1 end
      x[i] = sum]]
    assert.is_nil(text:find "goto", text)
  end)

  it("is a whole program, which NVRTC compiles", function()
    support.need_nvrtc()
    local source = kernel_of("x[n] = mw.block_sum(x[0]) print(n)", {name = "a b"}):source(x, m, 3)
    support.contains(mw.module(source):kernel("a_b_kernel"):ptx "sm_90", ".entry a_b_kernel")
  end)

  it("holds every helper that an intrinsic needs when it is the only one", function()
    support.need_nvrtc()
    local arguments = {array = "x", p = "n > 0", v = "x[1]", expected = "x[1]", x = "x[1]"}
    local ints = mw.zeros("i32", 64)
    for name, intrinsic in pairs(mw.intrinsics) do
      local group = intrinsic.group
      if group == "atomic" or group == "reduction" or group == "barrier" or group == "cast" then
        local list = intrinsic.params:gsub("%[.*", ""):gsub("%w+", function(word)
          return arguments[word] or "n"
        end)
        local use = name:find "^c%d" and "%s.im" or name == "bool" and "mw.u8(%s)" or "%s or 0"
        local call = ("mw.%s(%s)"):format(name, list)
        local kernel = kernel_of("x[0] = " .. use:format(call), {checks = false})
        support.contains(kernel:ptx("sm_90", group == "atomic" and ints or x, m, 3), ".entry")
      end
    end
  end)

  it("has no double for an f32 that meets captured tables, literals and arguments", function()
    support.need_nvrtc()
    local taps, rows = {0.1, 0.2, 0.7}, {{0.1, 0.2}, {0.3, 0.4}}
    local ptx = mw.kernel(function(a, n, scale)
      local sum = 0
      for i = 1, n do sum = sum + a[i] * taps[i] * scale end
      for i = 1, 2 do
        for j = 1, 2 do sum = sum + rows[i][j] * a[i + j] end
      end
      a[0] = math.max(sum, 0.1) + (n > 2 and 0.3 or -math.huge) * sum ^ 1.5
    end):ptx("sm_90", x, 3, 0.1)
    assert.is_nil(ptx:find "%.f64")
  end)
end)

describe("the compiler takes", function()
  local function lines(template, count)
    local parts = {}
    for n = 1, count do parts[n] = template:gsub("@", n) end
    return table.concat(parts, "\n")
  end

  for name, body in pairs {
    ["5,000 lines"] = lines("if x[@ % n] > x[0] then x[0] = x[0] * @ + m[0][n] end", 5000),
    ["5,000 arms of one if"] = "if n == 0 then\n" .. lines("elseif n == @ then x[@] = n", 5000) ..
      " end",
    ["1,000 lines of vectors"] = "local v = mw.vec3(x[0])\n" ..
      lines("v = v * x[@] + mw.vec3(1, 2, @)", 1000) .. " v:store(x)",
    ["loops 40 deep, whose types change"] = "local s = 0\n" .. lines("for _ = 1, n do", 40) ..
      " s = s + x[0] " .. lines("end", 40) .. " x[0] = s",
    ["calls 100 deep"] = "local f = math.abs for _ = mw.unroll(1), 100 do local g = f " ..
      "f = function(v) return g(v) + 1 end end x[0] = f(n)",
  } do
    it(name, function()
      support.contains(kernel_of(body):source(x, m, 3), "__global__")
    end)
  end
end)
