-- The lint that keeps includes pointing one way.
local support = require "support"
local shell = require "support.shell"

local function lint(path, text)
  support.need_source()
  local file = support.temp_dir() .. "/src/" .. path
  shell.make_folder(file:match("^(.*)/"))
  return shell.exec {"awk", "-f", "src/tools/check-includes.awk", "src/tools/includes.def",
    shell.write(file, "#include <stdio.h>\n#include \"base/error.h\"\n" .. text .. "\n")}
end

describe("the check of includes", function()
  for _, case in ipairs {
    {"compiler/opt/new.c", "<lua.h>"},
    {"compiler/ir/new.h", '"compiler/compiler.h"'},
    {"compiler/emit/c/new.c", '"compiler/emit/cuda/cuda.h"'},
    {"toolchain/new.c", '"runtime/device.h"'},
    {"runtime/new.c", '"devices/cpu/device.h"'},
    {"runtime/new.c", "<devices/cpu/device.h>"},
    {"runtime/new.c", '"base/../bind/bind.h"'},
    {"sim/exec/new.c", '"runtime/runtime.h"'},
    {"devices/cpu/new.c", '"devices/cuda/gpu.h"'},
    {"formats/new.c", "<lauxlib.h>"},
    {"bind/new.c", '"devices/cuda/device.h"'},
    {"base/new.c", '"moonwarp.h"'},
  } do
    it(("refuses %s in %s"):format(case[2], case[1]), function()
      local result = lint(case[1], "#include " .. case[2])
      assert.are.equal(1, result.status)
      support.contains(result.stdout, case[1] .. ":3: ", "may not include " .. case[2]:sub(2, -2))
    end)
  end

  it("accepts a file's own folder and the layers below it", function()
    support.succeeds(lint("devices/cpu/new.c",
      '#include "devices/cpu/pool.h"\n#include "runtime/device.h"\n#include <sys/mman.h>'))
  end)

  it("refuses a folder that has no rule", function()
    local result = lint("other/new.c", "")
    assert.are.equal(1, result.status)
    support.contains(result.stdout, "no line in includes.def")
  end)
end)
