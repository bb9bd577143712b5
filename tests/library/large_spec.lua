-- Every function on 2^24 + 3 elements, which is 1549 x 10831, against NumPy.
local mw = require "moonwarp"
local K = require "moonwarp.kernels"
local support = require "support"
local cases = require "library.cases"

local N, ROWS, COLUMNS = (1 << 24) + 3, 1549, 10831

local function negate(x) return -x end
local function last_nonzero(a, b) return b ~= 0 and b or a end

-- From -3 to 3, or their low bits.
local function small_of(word) return word % 7 - 3 end

local function varied_of(word)
  local kind = word % 1024
  if kind < 4 then return kind == 0 and 0 / 0 or kind == 1 and -0.0 or (2.5 - kind) / 0 end
  return mw.i32(word) * 0x1p-24
end

local function data(dtype, exact)
  if not exact and not cases.is_float(dtype) then return K.random(dtype, 1, N) end
  local words <close> = K.random("u32", 1, N)
  return K.map(exact and small_of or varied_of, mw.empty(dtype, N), words)
end

local function places()
  local ones <close> = mw.empty("u32", N):fill(1)
  ones[0] = 0
  return K.scan(ones)
end

-- Each gives its results by the names of their files. `exact` asks for small whole numbers.
local FUNCTIONS = {
  {"map", function(x) return {out = K.map(negate, mw.empty(x.dtype, N), x)} end},
  {"sum", exact = true, function(x)
    return {out = mw.buffer(cases.is_float(x.dtype) and "f64" or "i64", {K.sum(x)})}
  end},
  {"reduce", function(x) return {out = mw.buffer(x.dtype, {K.reduce(last_nonzero, 0, x)})} end},
  {"scan", exact = true, function(x) return {out = K.scan(x)} end},
  {"sort", function(x) return {out = x, order = select(2, K.sort(x, places()))} end},
  {"histogram", function(x) return {out = K.histogram(x, 1000, -0.3, 99.9)} end},
  {"transpose", function(x) return {out = K.transpose(x:reshape(ROWS, COLUMNS))} end},
  {"matmul", exact = true, function(x)
    return {out = K.matmul(x:reshape(ROWS, COLUMNS), x:slice(0, 2 * COLUMNS):reshape(COLUMNS, 2))}
  end},
  {"softmax", exact = true, floats = true, function(x) return {out = K.softmax(x)} end},
}

-- Otherwise NumPy spends half of its time being given fresh pages for each temporary array.
local KEEP_FREED_MEMORY = {MALLOC_MMAP_MAX_ = "0", MALLOC_TRIM_THRESHOLD_ = "2000000000"}

local function check(case, dtype)
  local python, folder = support.need_numpy(), support.temp_dir()
  finally(function() support.exec {"rm", "-r", folder} end)
  local x <close> = data(dtype, case.exact)
  x:save(folder .. "/x.bin")
  for name, result in pairs(case[2](x)) do
    result:save(("%s/%s.bin"):format(folder, name))
    result:free()
  end
  support.succeeds(support.exec({python, "tests/library/large.py", folder, case[1], dtype},
    {timeout = 300, env = KEEP_FREED_MEMORY}))
end

describe("on 2^24 + 3 elements", function()
  -- The stand-in driver takes minutes over this, so it has only f32, and only in the long run.
  cases.each_device({"cpu", (support.has_gpu or cases.every_type) and "cuda" or nil}, function(kind)
    local all = kind == "cpu" and cases.every_type or kind == "cuda" and support.has_gpu
    for dtype in (all and cases.TYPES or "f32"):gmatch("%S+") do
      for _, case in ipairs(FUNCTIONS) do
        if cases.is_float(dtype) or not case.floats then
          it(("K.%s of %s agrees with NumPy"):format(case[1], dtype), function()
            check(case, dtype)
          end)
        end
      end

      it(("K.random of %s ends where its sequence does"):format(dtype), function()
        local b <close> = K.random(dtype, 3, N)
        cases.same(cases.list(5, function(i) return cases.random(dtype, 3, N - 6 + i) end),
          b:slice(N - 5))
      end)
    end
  end)
end)
