-- The manual's text for the modules that are required by name. init.lua gives the form.
return [[
]]
