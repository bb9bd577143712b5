-- Runs Python, which makes the files that specs load and judges those that they save.
local support = require "support"

-- Runs `code` with NumPy as `np`, in `folder` or a new one. Returns the folder, with its slash.
return function(code, folder)
  folder = folder or support.temp_dir() .. "/"
  local result = support.exec({support.need_numpy(), "-c", "import numpy as np\n" .. code},
    {cwd = folder})
  support.skip_unless(not result.output:find("No module named 'PIL'"), "Pillow is not installed")
  support.succeeds(result)
  return folder
end
