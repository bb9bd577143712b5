-- The host applications in scripts/hosts, run as their users run them.
local support = require "support"

local hosts = support.root .. "/scripts/hosts"
-- In a program that was not built with it, a sanitizer's library must be loaded first.
local sanitizer = support.read("/proc/self/maps"):match("(/%S*/lib[at]san%.so%S*)")

support.each_device({"cpu", "cuda"}, function(kind)
  it("the particle simulation follows edits of its script, and outlives broken ones", function()
    local source, folder = support.read(hosts .. "/particles.lua"), support.temp_dir()
    local script, keys = support.write(folder .. "/particles.lua", source), folder .. "/keys"
    support.succeeds(support.exec {"mkfifo", keys})
    local output = assert(io.popen(support.command(
      {"timeout", "120", support.build .. "/tests/embed/particles", script, "--step"},
      {MOONWARP_DEVICE = kind}) .. " 2>&1 <" .. support.quote(keys)))
    local input <close> = assert(io.open(keys, "w"))

    local function frame(text, wanted_speed, ...)
      if text then support.write(script, text) end
      assert(input:write("\n"):flush())
      local line = output:read("l")
      assert.equal(wanted_speed, line:match("^vy (%S+)"), line)
      support.contains(line, ...)
    end
    local function edited(old, new) return (source:gsub(old, new)) end

    frame(nil, "0.630")
    frame(nil, "0.610")
    frame(edited("= 1.0,", "= 5.0,"), "0.510", "reloaded")
    frame(edited("local M = {}", "local M = {"), "0.410", "particles.lua:")
    frame(edited("local M = {}", "M = nothing()"), "0.310", "particles.lua:18:", "nothing")
    frame(edited("gravity %* dt", "gravity .. dt"), "0.210", "particles.lua:10:")
    frame(edited("= 1.0,", "= -1.0,"), "0.230", "reloaded")
    input:close()
    assert.equal("", output:read("a"))
    assert.is_true(output:close())
  end)
end)

it("the first example in docs/embedding.md prints what it says", function()
  local source = support.read(support.root .. "/docs/embedding.md"):match("```c\n(.-)```")
  local program = support.temp_dir() .. "/example"
  support.succeeds(support.exec({"cc", "-Wall", "-Wextra", "-Werror", "-Iinclude", "-xc", "-", "-o",
    program, "-L" .. support.build, "-Wl,-rpath," .. support.build, "-lmoonwarp"},
    {stdin = source}))
  assert.equal(source:match("// (%S+)\n") .. "\n",
    support.succeeds(support.exec({program}, {env = {LD_PRELOAD = sanitizer}})))
end)

describe("Python", function()
  local function python(program, script)
    support.skip_unless(not support.emulated, "Python is not of the emulated processor")
    return support.succeeds(support.exec({program, "-B", script}, {env = {
      MOONWARP_LIBRARY = support.build .. "/libmoonwarp.so", PYTHONPATH = hosts,
      LD_PRELOAD = sanitizer, ASAN_OPTIONS = "detect_leaks=0", -- Python has its own
    }}))
  end

  it("runs kernels on NumPy's arrays", function()
    support.contains(python(support.need_numpy(), hosts .. "/arrays.py"), "NumPy: correct")
  end)

  it("shares every type with no copy, for just as long as it is needed", function()
    assert.equal("ok\n", python(support.need_numpy(), "tests/embed/sharing.py"))
  end)

  it("runs kernels on PyTorch's CUDA tensors", function()
    local probe = {"python3", "-c", "import numpy, torch; assert torch.cuda.is_available()"}
    support.skip_unless(support.has_gpu and support.exec(probe).status == 0,
      "it needs a real GPU, and PyTorch")
    support.contains(python("python3", hosts .. "/arrays.py"), "PyTorch: correct")
  end)
end)
