-- A launch that finds no memory collects garbage and tries once more.
local standin = require "cuda.standin"

it("a launch on a GPU gets the memory of buffers that are garbage", function()
  -- The driver reserves about 1 GiB for the kernel's array.
  local out = standin.trace([[
    local x = mw.buffer("i32", {3})
    local hungry = mw.kernel(function(b)
      local own = mw.array("i32", 1024)
      for i = 0, b[0] do own[i] = i end
      b[0] = own[b[0] // 2]
    end)
    collectgarbage("stop")
    mw.empty("u8", 1500 << 20)
    hungry:launch({grid = 1, block = 1}, x)
    print(x[0])
  ]], {memory_mb = 2000, pools = 0})
  assert.equal("1\n", out)
end)
