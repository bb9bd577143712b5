-- The short forms of `make harden` and `make soak`.
local support = require "support"

local function run(program, ...)
  return support.succeeds(
    support.exec({support.build .. "/tests/harden/" .. program, ...}, {timeout = 800}))
end

support.each_device({"lua", "cuda"}, function(kind)
  it("wrong calls of every export are errors, never crashes", function()
    support.contains(run("abuse", kind, kind == "lua" and "11" or "23"), "calls")
  end)
end)

support.each_device({"cpu", "cuda"}, function(kind)
  it("many launches and kernels leave the heap flat", function()
    support.contains(run("soak", kind, kind == "cpu" and "1000000" or "20000", "1000", "2"),
      "1000 kernels")
  end)
end)
