-- The cpu device's own matrix product, and its use of OpenBLAS. multiply_test.c has the loops.
local support = require "support"

local contains, succeeds = support.contains, support.succeeds

local PRELUDE = [[
  local mw = require "moonwarp"
  local function data(type, shape, period)
    local count, list = 1, {}
    for _, length in ipairs(shape) do count = count * length end
    for i = 1, period do list[i] = string.pack(type == "f64" and "d" or "f", i * i % 7 - 3) end
    local bytes = table.concat(list):rep(count // period + 1):sub(1, count * #list[1])
    return mw.from_bytes(type, bytes):reshape(shape)
  end
  local function turned(type, shape, period) return data(type, {shape[2], shape[1]}, period):t() end

  -- Checks three corners, and elements scattered over the rest.
  local function check(a, b)
    local out = a:matmul(b)
    local rows, columns = #out, out:dim(1)
    local most = math.min(math.max(rows, columns), 3e4 // #b + 2)
    for n = -2, most do
      local y, x, sum = n < 0 and rows - 1 or n * 7 % rows, (n < 0 and n + 1 or n * 67) % columns, 0
      local row, column = a[y]:totable(), b:t()[x]:totable()
      for k = 1, #row do sum = sum + row[k] * column[k] end
      assert(out[y][x] == sum, ("%d x %d x %d at %d, %d"):format(rows, #b, columns, y, x))
    end
    return out
  end
]]

local function run(source, env)
  return support.run_script(PRELUDE .. source, {device = "cpu", env = env})
end

describe("a product on cpu", function()
  it("is right in each method and layout, however it is shared among threads", function()
    local source = [[
      for _, size in ipairs {{100, 800, 300}, {1600, 9, 70}, {1, 300, 4200}, {9, 70, 1100},
        {3, 40000, 3}, {700, 9000, 1}, {2, 200, 900}, {40, 9000, 20}, {50000, 3, 1}, {5, 1, 5}} do
        local rows, inner, columns = table.unpack(size)
        for n, type in ipairs {"f32", "f64", "f32", "f64"} do
          local a = (n % 2 == 0 and turned or data)(type, {rows, inner}, 101)
          local out = check(a, (n > 2 and turned or data)(type, {inner, columns}, 103))
          io.write(out:bytes())
        end
      end]]
    local alone = succeeds(run(source, {MOONWARP_THREADS = "1"}))
    assert.is_true(alone == succeeds(run(source, {MOONWARP_THREADS = "5"})))
  end)

  it("rounds alike on any number of threads", function()
    local source = [[
      local function fractions(rows, columns)
        local list = {}
        for i = 1, 997 do list[i] = string.pack("f", math.sin(i)) end
        local bytes = table.concat(list):rep(rows * columns // 997 + 1)
        return mw.from_bytes("f32", bytes:sub(1, 4 * rows * columns)):reshape(rows, columns)
      end
      for _, size in ipairs {{130, 500, 200}, {1, 2000, 700}, {300, 3000, 1}, {8, 60000, 8}} do
        io.write(fractions(size[1], size[2]):matmul(fractions(size[2], size[3])):bytes())
      end]]
    assert.is_true(succeeds(run(source, {MOONWARP_THREADS = "1"})) ==
      succeeds(run(source, {MOONWARP_THREADS = "7"})))
  end)

  it("finds each matrix of long batches that broadcast", function()
    succeeds(run([[
      local a, b = data("f32", {3, 1, 5, 4}, 101), data("f32", {700, 4, 6}, 103)
      local out = a:matmul(b)
      for i = 0, 2 do
        for j = 0, 699 do assert(out[i][j]:bytes() == a[i][0]:matmul(b[j]):bytes()) end
      end
      check(a[2][0], b[699])]], {MOONWARP_THREADS = "3"}))
  end)

  it("is right for a row of any length times a wide matrix", function()
    succeeds(run([[
      for _, columns in ipairs {256, 257, 271, 1000} do
        local a, b = data("f32", {1, 1003}, 101), data("f32", {1003, columns}, 103)
        assert(check(a, b):bytes() == a:matmul(b:t():contiguous():t()):bytes())
      end]]))
  end)

  it("takes the short way only to a result that fits and is apart from the factors", function()
    succeeds(run([[
      local try = require("moonwarp.product").try_multiply
      local a, b, v = data("f32", {2, 3}, 5), data("f32", {3, 4}, 7), data("f32", {3}, 3)
      local out, square = mw.zeros("f32", 2, 4), data("f32", {3, 3}, 5)
      assert(rawequal(try(out, a, b), out) and out:bytes() == check(a, b):bytes())
      assert(table.concat(try(nil, a, v).shape) == "2" and #try(nil, v, b) == 4)
      local freed = mw.zeros("f32", 2, 4)
      freed:free()
      for _, unfit in ipairs {mw.zeros("f32", 4, 2), mw.zeros("f32", 8), mw.zeros("f64", 2, 4),
        mw.zeros("f32", 4, 2):t(), out:to("lua"), out * 2, freed, false, {}} do
        assert(not try(unfit, a, b))
      end
      assert(not try(square, square, square) and not try(v, square, v) and not try(nil, v, v))
      assert(not try(nil, b, a) and not try(nil, a, data("f64", {3}, 3)))]]))
  end)

  it("needs no compiler, and reads its factors again at each run of a plan", function()
    assert.equal("8.0\t18.0\n", succeeds(run([[
      local m, out = mw.empty("f32", 2, 2):fill(2), nil
      local plan = mw.plan(function() out = m:matmul(m) end)
      plan:run()
      local first = out[1][1]
      m:fill(3)
      plan:run()
      print(first, out[1][1])]], {MOONWARP_CC = "/absent"})))
  end)
end)

describe("OpenBLAS", function()
  local prefix = support.build .. "/tests/cpu"
  local standin = prefix .. "/lib/libopenblas.so.0"
  local LARGE = 'local m = mw.empty("f32", 410, 410):fill(1) print(m:matmul(m)[409][409])'

  -- What --info says, and whether the stand-in makes a large product.
  local function outcome(env)
    env.CONDA_PREFIX, env.MOONWARP_BLAS = prefix, env.MOONWARP_BLAS or "on"
    local info = succeeds(support.run({"--info"}, {env = env}))
    local corner = succeeds(run(LARGE, env))
    assert.is_true(corner == "410.0\n" or corner == "-1.0\n", corner)
    return info:match("\nMatrix products on cpu: ([^\n]*)"), corner == "-1.0\n"
  end

  local function is_passed_over(env, ...)
    local news, is_used = outcome(env)
    assert.is_false(is_used)
    contains(news, "built in, with ", ...)
  end

  it("is found, and makes large products with no threads of its own", function()
    local news, is_used = outcome {}
    assert.is_true(is_used)
    assert.matches("^OpenBLAS 0.3.30 for SkylakeX %(/.*libopenblas.so.0%)$", news)
    assert.equal("loaded with 1\n", run(LARGE, {MOONWARP_BLAS = standin}).stderr)
  end)

  it("is looked for unasked, except on AMD's processors with AVX-512", function()
    local cpuinfo <close> = assert(io.open("/proc/cpuinfo"))
    local facts, unasked = cpuinfo:read("a"), {CONDA_PREFIX = prefix, MOONWARP_BLAS = false}
    local is_outrun = not support.emulated and facts:find("AuthenticAMD") and facts:find("avx512f")
    local result = run(LARGE, unasked)
    assert.equal(is_outrun and "410.0\n" or "-1.0\nloaded with 1\n",
      succeeds(result) .. result.stderr)
    contains(succeeds(support.run({"--info"}, {env = unasked})),
      is_outrun and "OpenBLAS is no faster on this processor" or "cpu: OpenBLAS 0.3.30")
  end)

  it("is not loaded for a product that is small, thin or strangely laid out", function()
    local result = run([[
      local m = data("f32", {420, 420}, 101)
      check(m:slice {{0, 200}}, m)
      check(m:slice {{0, 1}}, m)
      check(m:slice {{419, 420, -1}}, m)]], {MOONWARP_BLAS = standin})
    assert.equal("", succeeds(result) .. result.stderr)
  end)

  it("can be turned off, and is done without if it is absent or something else", function()
    is_passed_over({MOONWARP_BLAS = "off"}, "MOONWARP_BLAS is off")
    is_passed_over({MOONWARP_BLAS = "/absent.so"}, "MOONWARP_BLAS: /absent.so")
    is_passed_over({MOONWARP_BLAS = "libm.so.6"}, "libm.so.6 is not OpenBLAS")
  end)

  it("is passed over if two threads may not call it", function()
    is_passed_over({MOONWARP_BLAS = standin, BLAS_PARALLEL = "0"}, "two threads at once")
  end)

  it("is passed over if it would be slow or is too old, unless it is named", function()
    local own = outcome {MOONWARP_BLAS = "off"}
    support.skip_unless(own:find("AVX"), "this processor has only narrow vectors")
    is_passed_over({BLAS_CORE = "Prescott"}, "for Prescott", "for an older processor")
    assert.is_true(select(2, outcome {BLAS_CORE = "Prescott", MOONWARP_BLAS = standin}))
    local old = {BLAS_CONFIG = "OpenBLAS 0.3.9 MAX_THREADS=8"}
    if own:find("AVX-512", 1, true) then return is_passed_over(old, "before 0.3.28") end
    assert.is_true(select(2, outcome(old)))
  end)

  it("gives the same whole numbers as the built-in product, for crops and transposes", function()
    local named = {MOONWARP_BLAS = "libopenblas.so.0", MOONWARP_THREADS = "3"}
    support.skip_unless(succeeds(support.run({"--info"}, {env = named})):find("cpu: OpenBLAS"),
      "OpenBLAS is not installed")
    local source = [[
      for n, type in ipairs {"f32", "f64", "f64", "f32"} do
        local a = (n % 2 == 0 and turned or data)(type, {260, 1100}, 101)
        a = a:slice {{1, 250}, {2, 1090}}
        io.write(check(a, (n > 2 and turned or data)(type, {1090, 270}, 103)):bytes())
      end]]
    assert.is_true(succeeds(run(source, named)) == succeeds(run(source, {MOONWARP_BLAS = "off"})))
  end)
end)
