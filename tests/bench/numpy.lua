-- Finds the NumPy that the library is measured against: that of PYTHON, or else the current one
-- that `make bench` installs, or else any.
local bench = require "bench.harness"

local numpy = {}

-- The interpreter, and a name such as "NumPy 2.4.6" for the head of a column. Nil if there is none.
function numpy.find()
  local first = os.getenv("PYTHON") or bench.build .. "/numpy/bin/python"
  for _, python in ipairs {first, "python3", "/usr/bin/python3"} do
    local ran = bench.shell.exec {python, "-c", "import numpy; print(numpy.__version__)"}
    if ran.status == 0 then return python, "NumPy " .. ran.stdout:match("%S+") end
  end
end

return numpy
