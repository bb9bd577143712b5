std = "lua54"
max_line_length = 100
self = false
files["tests"] = {std = "+busted"}
-- Declarations for editors have parameters and classes, and no bodies that use them.
files["lua/annotations"] = {unused = false, max_line_length = false}
files["scripts/hosts/moonwarp_ffi.lua"] = {std = "luajit"}
for _, game in ipairs {"scripts/hosts/love/main.lua", "tests/embed/love"} do
  files[game] = {std = "luajit", globals = {"love"}}
end
files[".luacheckrc"] = {std = "+luacheckrc"}
