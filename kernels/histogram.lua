-- K.histogram: each block counts in shared memory, where atomics are cheap, and then adds its
-- counts to the result. Bins that are too many for that are counted in the result itself.
local mw = require "moonwarp"
local host = require "moonwarp.kernels.host"
local Options = require "moonwarp.kernels.options"
local Tiling = require "moonwarp.kernels.tiling"
local unsigned = require "moonwarp.kernels.unsigned"

local MOST_SHARED_BINS, MOST_BINS = 12 * 1024, (1 << 30) - 1

local kernel_for = host.memoize(function(dtype, on_processor)
  local tiling = Tiling.new(on_processor and {threads = 1, rounds = 2048}
    or {threads = 256, width = 16 // host.types[dtype].size, rounds = 1})
  local to_double = dtype == "u64" and unsigned.casts[mw.f64] or mw.f64

  -- Bin i starts at i * step + lo. A product finds the bin to within one, and its edges settle it.
  local function count(b, counts, lo, hi, step, scale)
    local last = #counts - 1
    tiling:each(b, function(element)
      local x = to_double(element)
      if x >= lo and x <= hi then
        local guess = mw.floor((x - lo) * scale)
        local bin = mw.i32(guess)
        if x < guess * step + lo then bin = bin - 1 end
        if x >= (guess + 1) * step + lo then bin = bin + 1 end
        mw.atomic_add(counts, mw.max(0, mw.min(bin, last)), 1)
      end
    end)
  end

  local options = {name = "K.histogram", exact = true}
  return tiling, mw.kernel(count, options), mw.kernel(function(b, out, lo, hi, step, scale)
    local counts = mw.dynamic_shared("u32")
    for bin = tiling:thread(), #counts - 1, tiling.threads do counts[bin] = 0 end
    tiling:sync()
    count(b, counts, lo, hi, step, scale)
    tiling:sync()
    for bin = tiling:thread(), #counts - 1, tiling.threads do
      if counts[bin] > 0 then mw.atomic_add(out, bin, counts[bin]) end
    end
  end, options)
end)

local function finite(position, value)
  if type(value) ~= "number" or value - value ~= 0 then
    host.refuse("histogram", position, "finite number", value)
  end
  return value * 1.0
end

---@param b moonwarp.Buffer
---@param bins integer
---@param lo number
---@param hi number
---@param options? {out?: moonwarp.Buffer}
---@return moonwarp.Buffer
return function(b, bins, lo, hi, options, ...)
  host.refuse_extra("K.histogram(b, bins, lo, hi [, options])", 5, ...)
  host.current("histogram", 1, b)
  if host.types[b.dtype].complex then host.refuse("histogram", 1, "buffer of real numbers", b) end
  if type(bins) ~= "number" or not math.tointeger(bins) or bins < 1 or bins > MOST_BINS then
    host.refuse("histogram", 2, "whole number of bins from 1 to 2^30-1", bins)
  end
  bins, lo, hi = math.floor(bins), finite(3, lo), finite(4, hi)
  if lo >= hi then host.fail("a histogram's lo must be below its hi, not %s and %s", lo, hi) end
  local step, scale = (hi - lo) / bins, bins / (hi - lo)
  if step == math.huge or scale == math.huge or lo + step == lo or hi - step == hi then
    host.fail("f64 cannot divide the range from %.17g to %.17g into %d bins", lo, hi, bins)
  end
  options = Options.check("histogram", 5, options, "out")
  b = host.elements("histogram", 1, b.dtype == "bool" and b:astype("u8") or b)
  local out, close = Options.dense_output("histogram", options.out, "i64", {bins},
    {converts = true, keeps_type = true, b})
  out:fill(0)
  if #b == 0 then return close() end
  local tiling, in_global, in_shared = kernel_for(b.dtype, host.on_processor())
  local kernel, shared = in_global, 0
  if bins <= MOST_SHARED_BINS then kernel, shared = in_shared, 4 * bins end
  local config = tiling:fill_device(kernel, shared, b, out, lo, hi, step, scale)
  kernel:launch(config, b, out, lo, hi, step, scale)
  return close()
end
