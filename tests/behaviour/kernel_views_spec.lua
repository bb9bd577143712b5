-- Views that a kernel makes. The reference is the same function on the host, whose views share no
-- code with the compiler's.
local mw = require "moonwarp"
local measure = require "library.measure"
local support = require "support"

local ONE = {grid = 1, block = 1}
local ROOM = 260 -- for what `describe_view` writes

local function counting(dtype, ...)
  local count, values = 1, {}
  for _, length in ipairs {...} do count = count * length end
  for n = 1, count do values[n] = dtype:find "^c" and mw.complex(n, -n / 2) or n end
  return mw.buffer(dtype, values):reshape(...)
end

-- Writes a view's lengths, the strides that matter, and its elements in order.
local function describe_view(view, to)
  local shape, strides, count = view.shape, view.strides, 1
  for axis = mw.unroll(1), #shape do count = count * shape[axis] end
  for axis = mw.unroll(1), #shape do
    to[axis - 1] = mw.complex(shape[axis], count > 0 and shape[axis] > 1 and strides[axis] or 0)
  end
  for n = 0, count - 1 do
    local part, below = view, count
    for axis = mw.unroll(1), #shape do
      below = below // shape[axis]
      part = part[n // below % shape[axis]]
    end
    to[6 + n] = mw.c128(part)
  end
end

-- Each case makes a view from `source` and the number 1, which the compiler does not know.
local function compare(cases, source)
  local function describe_all(b, out, one)
    for n = mw.unroll(1), #cases do describe_view(cases[n](b, one), out[n - 1]) end
  end
  local got, wanted = mw.zeros("c128", #cases, ROOM), mw.zeros("c128", #cases, ROOM)
  mw.kernel(describe_all):launch(ONE, source, got, 1)
  local plain = {}
  for n = 1, #cases do
    plain[n - 1] = {}
    describe_view(cases[n](source, 1), plain[n - 1])
    local row = {}
    for i = 1, ROOM do row[i] = plain[n - 1][i - 1] or 0 end
    wanted[n - 1]:copy(row)
    assert.are.same(wanted[n - 1]:totable(), got[n - 1]:totable(),
      "line " .. debug.getinfo(cases[n], "S").linedefined)
  end
end

-- Of a source whose shape is 3, 4, 6.
local SHAPES = {
  function(b, one) return b:slice(2 * one, nil, -one) end,
  function(b, one) return b:slice(nil, nil, -one) end,
  function(b, one) return b:slice(3, 0, 1000 * one) end,
  function(b, one) return b:slice{{}, one, {nil, nil, -2}} end,
  function(b, one) return b:slice{{one}, {0, 2, 3 * one}, 5} end,
  function(b, one) return b:permute(2, 0, 1):slice{{one, 2}}:t() end,
  function(b, one) return b:slice{0, {one, one}}:expand(2, 3 * one, 6) end,
  function(b, one) return b:reshape(3, one, 2, 2, -1, 3):permute {5, 1, 3, 2, 0, 4} end,
  function(b, one) return (one > 0 and b[1] or b:slice{{}, 2}:t()) end,
  function(b, one)
    local view = b[2]
    for _ = 1, 3 * one do view = view:t():slice(1) end
    return view
  end,
}

local BYTES = {
  function(b) return b:reinterpret "u8" end,
  function(b, one) return b:slice{one, {}, {one, 4}}:reinterpret "u32" end,
  function(b, one) return b:slice{{nil, nil, -one}, 0, {one, 4}}:reinterpret "c64" end,
  function(b) return b:t():reinterpret "f16" end,
  function(b, one) return b[0]:reinterpret "bool":slice{{}, {2 * one, 4}}:reinterpret "i32" end,
  function(b, one)
    local view = b[0][0]:reinterpret "u8"
    for i = 1, 2 * one do view = b[i][i]:reinterpret "u8" end
    return view
  end,
  function(b, one)
    local view
    if one > 0 then view = b[1]:reinterpret "e5m2" end
    return view:t()
  end,
}

local FIELDS = {
  function(b) return b:field "im" end,
  function(b, one) return b[one]:t():field "re" end,
  function(b, one) return b[one]:reinterpret "f32":slice{{}, {one, 4}}:reinterpret "c64" end,
  function(b, one) return b[one]:reinterpret "f64":slice{{}, {one, 4}}:reinterpret "c128" end,
}

describe("a view made in a kernel", function()
  support.each_device({faultless = true}, function()
    it("of a dense buffer is the host's", function() compare(SHAPES, counting("i32", 3, 4, 6)) end)

    it("of a complex view with gaps is the host's", function()
      compare(SHAPES, counting("c64", 4, 4, 13):slice{{3, 3, -1}, {}, {11, 6, -2}})
    end)

    it("reinterprets the bytes of a crop that starts between two words", function()
      compare(BYTES, counting("i16", 3, 4, 8):slice{{}, {}, {1, 6}})
    end)

    it("takes a field, or pairs up parts that were not a pair", function()
      compare(FIELDS, counting("c64", 3, 4, 6))
    end)

    it("sees what is stored through another type, in each kind of memory", function()
      local function mix(words, i, j)
        local bytes, floats = words:reinterpret "u8", words:reinterpret "f32"
        words[i] = 0x3f800000
        local before = floats[j]
        bytes[4 * j + 3] = 0x40
        floats[i] = floats[i] + before
        return words[j] + bytes[4 * i + 2]
      end
      local words, out = mw.zeros("u32", 64), mw.zeros("i64", 64, 3)
      mw.kernel(function(none)
        local t = mw.thread_idx_x()
        out[t][0] = mix(words, t, t + none)
        out[t][1] = mix(mw.shared("u8", 256):reinterpret "u32", t, t + none)
        out[t][2] = mix(mw.array("i16", 4):reinterpret "u32", t % 2, t % 2 + none)
      end):launch({grid = 1, block = 64}, 0)
      local five = mw.float_bits(5) + 0xa0
      for _, row in ipairs(out:totable()) do assert.are.same({five, five, five}, row) end
    end)

    it("is stored through by many threads when its strides are negative", function()
      local from, to = counting("f32", 5, 70), mw.zeros("f32", 5, 70)
      local kernel = mw.kernel(function(a, b)
        local x, y = mw.global_x(), mw.global_y()
        if y < #a and x < a:dim(1) then b[y]:slice(69, nil, -1)[x] = a[y][x] * 2 + b[y][69 - x] end
      end)
      local config = {cover = {70, 5}, block = {32, 2}}
      local turned = {{nil, nil, -1}, {nil, nil, -1}}
      kernel:launch(config, from:slice(turned), to:slice(4, nil, -1))
      for y, row in ipairs(to:totable()) do
        for x, value in ipairs(row) do assert.are.equal(2 * (70 * (y - 1) + x), value) end
      end
    end)
  end)

  support.each_device(function()
    it("faults where the host raises", function()
      local cases = {
        {"out of bounds", function(b, one) return b:slice(one, 3, -one) end},
        {"out of bounds", function(b, one) return b:slice{{}, {0, 3, 2 * one}} end},
        {"out of bounds", function(b, one) return b:slice{{}, 4 * one} end},
        {"step cannot be 0", function(b, one) return b:slice(0, 1, one - 1) end},
        {"cannot expand", function(b, one) return b:expand(3, 8 * one) end},
        {"cannot reshape", function(b, one) return b:reshape(5 * one, -1) end},
        {":contiguous()", function(b) return b:t():reshape(-1) end},
        {"last axis has gaps", function(b) return b:t():reinterpret "u8" end},
        {"not a multiple of that", function(b) return b:slice{{}, {1}}:reinterpret "f32" end},
        {"would not be aligned", function(b) return b:slice{{}, {1, 2}}:reinterpret "f32" end},
      }
      local source, out = counting("i16", 3, 4), mw.zeros("i32", 1)
      local kernel = mw.kernel(function(which, one)
        for n = mw.unroll(1), #cases do
          if n == which then out[0] = #cases[n][2](source, one) end
        end
      end)
      for n, case in ipairs(cases) do
        support.raises(function() case[2](source, 1) end, case[1])
        support.raises(function() kernel:launch(ONE, n, 1) mw.sync() end, case[1])
      end
    end)

    it("stays read-only in another type", function()
      support.raises(function()
        mw.kernel(function(z) z:reinterpret "c64":field "re"[0][0] = 1 end)
          :launch(ONE, mw.zeros("f32", 2):expand(3, 2))
      end, "read-only")
    end)
  end)
end)

describe("a kernel over a cropped image", function()
  local brighten = mw.kernel(function(image)
    local x, y = mw.global_x(), mw.global_y()
    if y < #image and x < image:dim(1) then image[y][x] = image[y][x] + 1 end
  end)
  local config = {cover = {64, 4}, block = {32, 4}}
  local function crop() return mw.zeros("f32", 8, 96):slice{{2, 4}, {8, 64}} end

  it("has neighbouring lanes at neighbouring elements on cpu", function()
    assert.matches("image%[%(%(long long%)[%w_]+ %+ 1 %* mw_along%)%] =",
      brighten:c_source(config, crop()))
  end)

  support.each_device({"sim"}, function()
    it("is coalesced", function()
      local image = crop()
      local counts = measure.counts(function() brighten:launch(config, image) end)
      assert.are.same({64, 64}, {counts.global_sectors, counts.ideal_sectors})
    end)
  end)
end)
