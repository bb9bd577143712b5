-- What the generators of random programs share: choices, scopes, templates and the command line.
-- All of it draws on math.random, so a seed always gives the same program.
local random = math.random

local generator = {}

function generator.pick(list) return list[random(#list)] end

-- As pick, but later items are likelier, as the innermost names should be.
function generator.pick_late(list) return list[math.max(random(#list), random(#list))] end

function generator.one_in(count) return random(count) == 1 end

-- A list to pick from, which holds each of `items` as many times as its `weight` (default: 1).
function generator.weighted(items)
  local list = {}
  for _, item in ipairs(items) do
    for _ = 1, item.weight or 1 do list[#list + 1] = item end
  end
  return list
end

-- A symbol that is one of `list`, filled in with expressions `deeper` levels less deep.
function generator.any_of(list, deeper)
  return function(scope, depth) return scope:fill(generator.pick(list), depth - (deeper or 0)) end
end

-- A symbol that is made once in a template, and is the same throughout it.
function generator.once(symbol)
  return function(scope, depth, made)
    made[symbol] = made[symbol] or symbol(scope, depth, made)
    return made[symbol]
  end
end

-- A place in the program that is being written. It has lists of the names in sight, and whatever
-- else a generator sets on it. A nested scope sees all that, and its own changes end with it.
local Scope = {}
Scope.__index = Scope

-- Begins the program of a seed, and returns its outermost scope. `names` has the lists of names in
-- sight, by kind. `symbols` maps a character to a function(scope, depth) that gives text for it.
function generator.begin(seed, symbols, names)
  math.randomseed(seed)
  local scope = setmetatable({symbols = symbols, kinds = {}, lines = {}, level = 0}, Scope)
  for kind, list in pairs(names) do scope[kind], scope.kinds[kind] = list, true end
  return scope
end

-- A scope for more names at the same level of indentation.
function Scope:copy()
  local copy = setmetatable({}, {__index = self})
  for kind in pairs(self.kinds) do copy[kind] = {table.unpack(self[kind])} end
  return copy
end

function Scope:nest()
  local inner = self:copy()
  inner.level = self.level + 1
  return inner
end

function Scope:declare(kind, name) table.insert(self[kind], name) end

-- A name that no earlier line has.
function Scope:fresh(prefix) return prefix .. #self.lines end

-- Fills in a template, with expressions at most `depth` deep. `$(name)` is `names[name]`, `$1`
-- repeats the first symbol's text and so on, and `$` before any other character is that symbol.
function Scope:fill(template, depth, names)
  local made = {}
  return (template:gsub("%$%((%w+)%)", names or {}):gsub("%$(.)", function(symbol)
    if symbol:find("%d") then return made[tonumber(symbol)] end
    made[#made + 1] = self.symbols[symbol](self, depth, made)
    return made[#made]
  end))
end

-- Adds a filled template to the program. Its expressions are 2 deep, unless `depth` is given.
function Scope:line(template, names, depth)
  table.insert(self.lines, ("  "):rep(self.level) .. self:fill(template, depth or 2, names))
end

function Scope:text() return table.concat(self.lines, "\n") end

-- Reads the command line of a long run: the first seed, how many programs, and a list of the other
-- words, which `rest` describes if there must be some.
function generator.command_line(rest)
  local first, count = math.tointeger(tonumber(arg[1])), math.tointeger(tonumber(arg[2]))
  if not first or not count or (arg[3] ~= nil) ~= (rest ~= nil) then
    io.stderr:write(("usage: moonwarp %s FIRST_SEED PROGRAMS %s\n"):format(arg[0], rest or ""))
    os.exit(2)
  end
  io.stdout:setvbuf("line")
  return first, count, {table.unpack(arg, 3)}
end

return generator
