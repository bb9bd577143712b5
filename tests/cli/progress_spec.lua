-- What a terminal shows while a compiler is slow. Each compiler here waits until it is let go.
local support = require "support"
local Terminal = require "cli.terminal"

local ERASE, CTRL_C = "\27[K", "\3"
local LAUNCH = [[
  io.write("so far") io.flush()
  mw.kernel(function() end, {name = "slow\27"}):launch {cover = 1}
  print(" and done")]]

-- Returns a C compiler that reads its status from a pipe, and a function that writes it there.
local function held_compiler()
  local path = support.temp_file("cc", [[#!/bin/sh
    read status < "$0.pipe"
    [ "$status" = 0 ] && exec cc "$@"
    exit "$status"]])
  support.succeeds(support.exec {"sh", "-c", 'chmod +x "$0" && mkfifo "$0.pipe"', path})
  return path, function(status) support.write(path .. ".pipe", status .. "\n") end
end

local function expect_note(terminal, name)
  local before = terminal:expect(ERASE)
  support.contains(terminal:expect("\0278"), (" compiling '%s'..."):format(name))
  return before
end

describe("a compilation that takes over a second", function()
  it("is named after the cursor until it ends, fails or is interrupted", function()
    local cases = {}
    for i, ending in ipairs {{0, " and done"}, {1, "failed with status 1"}, {130, "interrupted"}} do
      local compiler, release = held_compiler()
      cases[i] = {status = ending[1], says = ending[2], release = release,
        terminal = Terminal.open({"-e", LAUNCH}, {MOONWARP_CC = compiler})}
    end
    for _, case in ipairs(cases) do
      local terminal <close> = case.terminal
      assert.equal("so far", expect_note(terminal, "slow?"))
      if case.status == 130 then terminal:type(CTRL_C) else case.release(case.status) end
      assert.equal("", (terminal:expect(ERASE):gsub("%^C", "")))
      local status, output = terminal:finish()
      assert.equal(case.status, status)
      support.contains(output, case.says)
    end
  end)

  it("is named when it is NVRTC's", function()
    support.need_nvrtc()
    local header = support.temp_dir() .. "/pipe.h"
    support.succeeds(support.exec {"mkfifo", header})
    local script = ([[mw.module('#include "%s"', {name = "stuck.cu"})]]):format(header)
    local terminal <close> = Terminal.open {"--device=sim", "-e", script}
    expect_note(terminal, "stuck.cu")
    terminal:type(CTRL_C)
    terminal:expect(ERASE)
    assert.equal(130, (terminal:finish()))
  end)

  it("is not shown in a pipe, or on a terminal that cannot erase it", function()
    local compiler = support.temp_file("cc", '#!/bin/sh\nsleep 1.2\nexec cc "$@"')
    support.succeeds(support.exec {"chmod", "+x", compiler})
    local env = {MOONWARP_CC = compiler, MOONWARP_CACHE_MB = "0"}
    local terminal <close> = Terminal.open({"-e", LAUNCH},
      {MOONWARP_CC = compiler, MOONWARP_CACHE_MB = "0", TERM = "dumb"})
    assert.equal("so far and done\n", support.run({"-e", LAUNCH}, {env = env}).output)
    assert.same({0, "so far and done\n"}, {terminal:finish()})
    assert.equal(0, terminal.notes)
  end)
end)
