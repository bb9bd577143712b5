-- Shrinks a failing batch to a few lines that still fail in the same way.

local function indent(line) return #line:match("^ *") end

local function without(list, first, last)
  local rest = table.move(list, 1, first - 1, 1, {})
  return table.move(list, last + 1, #list, first, rest)
end

-- The last line of the statement that starts at `first`.
local function statement_end(lines, first)
  local last, level = first, indent(lines[first])
  while lines[last + 1] and indent(lines[last + 1]) > level do
    repeat last = last + 1 until not lines[last] or indent(lines[last]) <= level
  end
  return math.min(last, #lines)
end

-- A refusal's first line, less its numbers, tells it from those that the cuts themselves cause.
local function symptom(failure)
  return failure.kind == "refused" and failure.detail:match("[^\n]*"):gsub("%d", "") or failure.kind
end

-- Returns the smallest batch that it finds, and its failure.
return function(batch, failure)
  local wanted = symptom(failure)
  local function try(programs)
    local smaller = batch:with(programs)
    if not load(smaller:source()) then return false end
    local ok, failures = pcall(smaller.check, smaller, {failure.device})
    for _, found in ipairs(ok and failures or {}) do
      if symptom(found) == wanted and not found.detail:find("nil value") then
        batch, failure = smaller, found
        return true
      end
    end
    return false
  end

  if not try {batch.programs[failure.which]} then
    while #batch.programs > 1 do
      local all, half = batch.programs, #batch.programs // 2
      if not (try(without(all, 1, half)) or try(without(all, half + 1, #all))) then
        return batch, failure
      end
    end
  end
  for first = #batch.programs[1], 1, -1 do
    local lines = batch.programs[1]
    if lines[first] then try {without(lines, first, statement_end(lines, first))} end
  end
  return batch, failure
end
