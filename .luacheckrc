std = "lua54"
max_line_length = 100
self = false
files["tests"] = {std = "+busted"}
-- Declarations for editors have parameters and no bodies.
files["lua/annotations"] = {unused_args = false, max_line_length = false}
files[".luacheckrc"] = {std = "+luacheckrc"}
