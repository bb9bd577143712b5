-- Steps of graph algorithms. The edges of vertex v are those from starts[v] to starts[v + 1] - 1.
local mw = require "moonwarp"
local sample = require "bench.sample"

local below = sample.below
local DEGREE = 8 -- on average

local function random_vertices(count, n, seed)
  return sample.integers(count, function(e) return below(n, e, seed) end)
end

local function random_graph(n)
  local starts, edges = sample.rows(n, DEGREE)
  return starts, random_vertices(edges, n, 1)
end

-- Marks the unvisited neighbours of the vertices at one level.
local bfs = {
  name = "bfs",
  fn = function(starts, targets, level, reached, depth)
    local v = mw.global_x()
    if v >= #level or level[v] ~= depth then return end
    for e = starts[v], starts[v + 1] - 1 do
      local u = targets[e]
      if level[u] < 0 then reached[u] = 1 end
    end
  end,
  sizes = {quick = 100, sim = 4000, cpu = 300000, gpu = 1 << 22},
  setup = function(n)
    local starts, targets = random_graph(n)
    local level = sample.integers(n, function(v) return math.max(below(6, v, 2) - 3, -1) end)
    local reached = mw.zeros("u8", n)
    return {cover = n}, {starts, targets, level, reached, 2}, reached
  end,
}

-- Each vertex pulls rank along the edges that lead to it.
local pagerank = {
  name = "pagerank",
  fn = function(starts, sources, degree, rank, next_rank, damping)
    local v, n = mw.global_x(), #rank
    if v >= n then return end
    local sum = 0
    for e = starts[v], starts[v + 1] - 1 do
      local u = sources[e]
      sum = sum + rank[u] / degree[u]
    end
    next_rank[v] = (1 - damping) / n + damping * sum
  end,
  sizes = {quick = 100, sim = 2000, cpu = 200000, gpu = 1 << 22},
  setup = function(n)
    local starts, sources = random_graph(n)
    local degree = sample.integers(n, function(v) return 1 + below(2 * DEGREE, v, 2) end)
    local rank, next_rank = sample.random("f32", 1, n), mw.zeros("f32", n)
    return {cover = n}, {starts, sources, degree, rank, next_rank, 0.85}, next_rank
  end,
  tolerance = 1e-5,
}

-- Each edge between two components hooks the one with the larger label under the other.
local components = {
  name = "components",
  fn = function(from, to, label, parent)
    local e = mw.global_x()
    if e >= #from then return end
    local a, b = label[from[e]], label[to[e]]
    if a ~= b then mw.atomic_min(parent, math.max(a, b), math.min(a, b)) end
  end,
  sizes = {quick = 100, sim = 1000, cpu = 200000, gpu = 1 << 21},
  setup = function(n)
    local from = sample.integers(n * DEGREE, function(e) return e // DEGREE end)
    local label = sample.integers(n, function(v) return v - below(v % 16 + 1, v, 2) end)
    local parent = sample.integers(n, function(v) return v end)
    return {cover = #from}, {from, random_vertices(#from, n, 1), label, parent}, parent
  end,
  extra = function(n) return n * DEGREE end,
}

local GROUP = 8 * DEGREE -- vertices that have edges only among themselves

-- Counts the neighbours that a vertex shares with each of its own, by merging sorted lists.
local triangles = {
  name = "triangles",
  fn = function(starts, targets, counts)
    local v = mw.global_x()
    if v >= #counts then return end
    local first, last, count = starts[v], starts[v + 1], 0
    for e = first, last - 1 do
      local u = targets[e]
      local i, j, stop = first, starts[u], starts[u + 1]
      while i < last and j < stop do
        local a, b = targets[i], targets[j]
        if a == b then count = count + 1 end
        if a <= b then i = i + 1 end
        if b <= a then j = j + 1 end
      end
    end
    counts[v] = count
  end,
  sizes = {quick = GROUP, sim = 8 * GROUP, cpu = 200 * GROUP, gpu = 1 << 20},
  setup = function(n)
    local starts, edges = sample.rows(n, DEGREE)
    local targets = sample.integers(edges, function(e)
      local v = sample.row_of(e, DEGREE)
      return v - v % GROUP + 4 * (e - sample.row_start(v, DEGREE)) + below(4, e, 1)
    end)
    local counts = mw.zeros("i32", n)
    return {cover = n}, {starts, targets, counts}, counts
  end,
}

return {bfs, pagerank, components, triangles}
