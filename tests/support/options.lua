-- Reads a runner's command line. `forms` says of each option whether it is a "flag", or takes
-- "text" or a "count". The result has the options by name and the other words as a list. A mistake
-- prints `usage` and exits with 2.
return function(usage, forms)
  local function refuse(problem)
    io.stderr:write(problem, "\n", usage, "\n")
    os.exit(2)
  end

  local options, i = {}, 1
  while arg[i] do
    local name = arg[i]:match("^%-%-(.*)")
    local form = forms[name]
    if not name then
      options[#options + 1] = arg[i]
    elseif name == "help" then
      print(usage)
      os.exit(0)
    elseif form == "flag" then
      options[name] = true
    elseif form then
      i = i + 1
      local value = arg[i] or refuse("--" .. name .. " needs a value")
      options[name] = form == "text" and value or tonumber(value:match("^[1-9]%d*$"))
        or refuse(("--%s needs a whole number above 0, not '%s'"):format(name, value))
    else
      refuse("unknown option " .. arg[i])
    end
    i = i + 1
  end
  return options
end
