-- Runs compare.py with this moonwarp, and a Python that has NumPy.
--   moonwarp tests/tiles/random/run.lua FIRST_SEED PROGRAMS TARGET...
package.path = "tests/?.lua;" .. package.path
local generator = require "support.generator"
local shell = require "support.shell"

local first, count, targets = generator.command_line "TARGET..."
local python = assert(shell.python_with_numpy(), "NumPy is not installed")
os.exit(os.execute(shell.command {python, "-B", "tests/tiles/random/compare.py",
  shell.own_command(), first, count, table.unpack(targets)}) == true)
