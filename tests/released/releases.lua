-- The snapshots in this folder, unpacked. snapshot.sh makes them.
local busted = require "busted"
local support = require "support"

local releases = {}

-- Declares the tests in `body(release)` for each. A release has its `name`, the `folder` that holds
-- its files, what record.lua `recorded` of it, and the folder of its built `hosts`.
function releases.each(body)
  local archives = support.lines("ls tests/released/*.tar.gz")
  assert(#archives > 0, "there is no snapshot of a release")
  for _, archive in ipairs(archives) do
    local name, folder = archive:match("([^/]*)%.tar%.gz$"), support.temp_dir()
    support.succeeds(support.exec {"tar", "-xzf", archive, "-C", folder})
    busted.describe("release " .. name, function()
      body {
        name = name, folder = folder, recorded = dofile(folder .. "/stored/recorded.lua"),
        hosts = support.build .. "/tests/released/" .. name,
      }
    end)
  end
end

return releases
