-- Runs busted on the command line's spec. The exit status is left to say only whether the process
-- ended well, with its Lua state closed, so that a leak or a crash in a finalizer is seen.
package.path = "tests/?.lua;tests/?/init.lua;" .. package.path

local finished = {}
require("busted.compatibility").exit = function() error(finished) end
local ok, message = pcall(require "busted.runner", {standalone = false})
if not ok and message ~= finished then error(message, 0) end
