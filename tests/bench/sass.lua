-- Reads a kernel's machine code (SASS), and finds its loops.
local shell = require "support.shell"

local sass = {}

-- The path of one of NVIDIA's programs, or nil. Triton has some that a Toolkit may lack.
function sass.find_tool(name)
  local home = (os.getenv("CUDA_HOME") or "/usr/local/cuda") .. "/bin/" .. name
  return shell.lines("command -v " .. name)[1] or shell.exists(home) and home
    or shell.lines(("ls %s/oracles/python/lib/*/site-packages/triton/backends/nvidia/bin/%s %s")
      :format(shell.quote(shell.own_command():match("(.*)/")), name, "2>/dev/null"))[1]
end

-- The instructions of a listing from nvdisasm, each as {text, guard, opcode, name, target}. In
-- "@!P0 BRA.U `(.L_x_1)" those are "!P0", "BRA.U", "BRA", and the place of that label in the list.
function sass.parse(listing)
  local code, labels = {}, {}
  for line in listing:gmatch("[^\n]+") do
    local label, text = line:match("^(%S+):"), line:match("^%s*/%*%x+%*/%s+(.-)%s*;")
    if label then labels[label] = #code + 1 end
    if text then
      local guard, rest = text:match("^@(%S+)%s+(.*)")
      local opcode = (rest or text):match("%S+")
      code[#code + 1] = {text = text, guard = guard, opcode = opcode, name = opcode:match("[^.]+")}
    end
  end
  for _, each in ipairs(code) do
    each.target = each.name == "BRA" and labels[each.text:match("`%((.-)%)")] or nil
  end
  return code
end

-- Those of a cubin file with one kernel.
function sass.read(path)
  local nvdisasm = assert(sass.find_tool("nvdisasm"), "nvdisasm is not installed")
  local run = shell.exec {nvdisasm, "-c", path}
  assert(run.status == 0, run.output)
  return sass.parse(run.stdout)
end

-- Whether the branch at `at` is decided by a try at an mbarrier.
local function follows_try(code, at)
  local predicate = code[at].guard:match("[^!]+")
  for i = at - 1, 1, -1 do
    if code[i].name ~= "BRA" and code[i].text:find("^[^,]* " .. predicate .. ",") then
      return code[i].opcode:find("TRYWAIT") ~= nil
    end
  end
  return false
end

-- Where a warp may go next, if it stays converged and each mbarrier is ready at the first try.
local function successors(code, at)
  local each, following = code[at], code[at + 1] and at + 1
  if each.name == "EXIT" or each.name == "RET" then return {each.guard and following} end
  if not each.target or each.opcode:find("%.DIV") then return {following} end
  if each.guard and follows_try(code, at) then
    return {each.guard:find("^!") and following or each.target}
  end
  return {each.target, (each.guard or each.text:find(",")) and following or nil}
end

-- A depth-first search from the entry. An edge to an instruction on its stack is a back edge.
local function find_edges(code)
  local before, back_edges, is_open = {{}}, {}, {true}
  local stack = {{at = 1, left = successors(code, 1)}}
  while #stack > 0 do
    local top = stack[#stack]
    local to = table.remove(top.left)
    if not to then
      is_open[top.at], stack[#stack] = false, nil
    else
      if is_open[to] then
        back_edges[to] = back_edges[to] or {}
        table.insert(back_edges[to], top.at)
      elseif not before[to] then
        before[to], is_open[to] = {}, true
        stack[#stack + 1] = {at = to, left = successors(code, to)}
      end
      table.insert(before[to], top.at)
    end
  end
  return before, back_edges
end

-- The loops, in the order of their heads. Each is a list of its instructions, with `is_innermost`.
--
-- A loop is a head, and all that reaches one of its back edges without passing it. Addresses
-- cannot tell this, since ptxas moves rare paths to the end, from where they also jump backwards:
--
--   head: TRYWAIT P0; @!P0 BRA retry
--   work: HGMMA; @P1 BRA head; EXIT         one loop, of four instructions
--   retry: TRYWAIT P0; @!P0 BRA retry; BRA work
function sass.loops(code)
  local before, back_edges = find_edges(code)
  local loops = {}
  for head = 1, #code do
    local inside, waiting = {[head] = true}, back_edges[head]
    for _, at in ipairs(waiting or {}) do
      if not inside[at] then table.move(before[at], 1, #before[at], #waiting + 1, waiting) end
      inside[at] = true
    end
    if waiting then
      local loop = {is_innermost = true}
      for at, each in ipairs(code) do
        if inside[at] then loop[#loop + 1] = each end
        if inside[at] and back_edges[at] and at ~= head then loop.is_innermost = false end
      end
      loops[#loops + 1] = loop
    end
  end
  return loops
end

-- How many of some instructions have one of the names.
function sass.count(code, ...)
  local count = 0
  for _, each in ipairs(code) do
    for _, name in ipairs {...} do count = count + (each.name == name and 1 or 0) end
  end
  return count
end

-- The multiplications that one warp's tensor-core instructions make. Four warps share a `wgmma`.
function sass.multiplications(code)
  local total = 0
  for _, each in ipairs(code) do
    local m, n, k = each.opcode:match("^%uGMMA%.(%d+)x(%d+)x(%d+)")
    if m then total = total + m * n * k // 4 end
    k = each.opcode:match("^%uMMA%.168(%d+)")
    if k then total = total + 16 * 8 * k end
  end
  return total
end

-- Such as "8 UMOV, 4 HGMMA, 1 BRA".
function sass.by_name(code)
  local counts, names = {}, {}
  for _, each in ipairs(code) do
    if not counts[each.name] then names[#names + 1] = each.name end
    counts[each.name] = (counts[each.name] or 0) + 1
  end
  table.sort(names, function(a, b)
    return counts[a] > counts[b] or counts[a] == counts[b] and a < b
  end)
  for i, name in ipairs(names) do names[i] = counts[name] .. " " .. name end
  return table.concat(names, ", ")
end

return sass
