-- As support.raises, and the error must start with a line of `fn` itself.
local assert = require "luassert"
local support = require "support"

return function(fn, ...)
  local message, where = support.raises(fn, ...), debug.getinfo(fn, "S")
  local file, line = message:match("^(.-):(%d+): ")
  assert.are.equal(where.short_src, file, message)
  line = tonumber(line)
  assert.is_true(line >= where.linedefined and line <= where.lastlinedefined, message)
  return message
end
