-- Prints the loops in the machine code of a cubin, or of each kernel that a script launches.
package.path = arg[0]:gsub("bench/loops.lua$", "?.lua;") .. package.path
local launches = require "bench.launches"
local sass = require "bench.sass"
local shell = require "support.shell"

local USAGE = "usage: moonwarp tests/bench/loops.lua [--listing] [--arch sm_90] " ..
  "FILE.cubin | SCRIPT [ARGUMENT...]"
local options = require "support.options"(USAGE, {listing = "flag", arch = "text"})
local path = options[1] or error(USAGE, 0)

local function show(name, cubin)
  local code = sass.read(cubin)
  print(("%s: %d instructions, %d of them in local memory"):format(name,
    #code - sass.count(code, "NOP"), sass.count(code, "LDL", "STL")))
  for _, loop in ipairs(sass.loops(code)) do
    print(("  %s of %d: %s"):format(loop.is_innermost and "a loop" or "an outer loop", #loop,
      sass.by_name(loop)))
    for _, each in ipairs(options.listing and loop.is_innermost and loop or {}) do
      print("      " .. each.text)
    end
  end
end

if path:find("%.cubin$") then return show(path, path) end

local scratch <close> = shell.scratch()
local shown = {}
_G.arg = {[-1] = arg[-1], [0] = path, table.unpack(options, 2)}
launches(function() assert(loadfile(path))(table.unpack(arg)) end, function(kernel, ...)
  local cubin = kernel:cubin(options.arch or "sm_90", ...)
  if shown[cubin] then return end
  shown[cubin] = true
  show(kernel.name, shell.write(scratch.path .. "/kernel.cubin", cubin))
end)
