-- A release's scripts and hosts run on today's command and library. rules.mk builds its C programs.
local launcher = require "mpi.launcher"
local releases = require "released.releases"
local support = require "support"

local SKIP_STATUS = 77

-- Small arguments for each script, and what it then prints.
local SCRIPTS = {
  saxpy = {5000, prints = ": correct on "},
  matmul = {37, prints = ": correct on "},
  histogram = {"README.md", prints = ": correct on "},
  mandelbrot = {"picture.png", 40, prints = "wrote picture.png"},
  pathtracer = {"picture.png", 32, 2, prints = "wrote picture.png"},
  nbody = {100, 2, prints = ": correct on "},
  heat = {24, 8, prints = ": correct on "},
  heat_mpi = {24, 8, prints = ": correct on ", ranks = 2},
  report = {prints = ""}, -- a module of the others
}

local function names_in(release, pattern)
  local names = {}
  for i, path in ipairs(support.lines(("cd %s && ls %s"):format(support.quote(release.folder),
    pattern))) do
    names[i] = path:match("([^/]*)%.%a+$")
  end
  assert(#names > 0, "the snapshot has no " .. pattern)
  return names
end

local function run_script(release, name, kind)
  local script = assert(SCRIPTS[name], "give this script small arguments in SCRIPTS")
  local argv = {support.moonwarp, "--device", kind, "scripts/" .. name .. ".lua",
    table.unpack(script)}
  local options = {cwd = release.folder}
  if not script.ranks then return support.exec(argv, options) end
  local missing = launcher.missing(support.build)
  support.skip_unless(not missing, missing)
  return launcher.run(script.ranks, argv, options)
end

releases.each(function(release)
  support.each_device({"cpu", "cuda"}, function(kind)
    for _, name in ipairs(names_in(release, "scripts/*.lua")) do
      it("scripts/" .. name .. ".lua runs", function()
        support.contains(support.succeeds(run_script(release, name, kind)), SCRIPTS[name].prints)
      end)
    end

    it("its particle simulation steps", function()
      local output = support.succeeds(support.exec(
        {release.hosts .. "/particles", "scripts/hosts/particles.lua", "--step"},
        {cwd = release.folder, stdin = "\n\n", env = {MOONWARP_DEVICE = kind}}))
      assert.matches("^vy 0%.630[^\n]*\nvy 0%.610[^\n]*\n$", output)
    end)
  end)

  for _, name in ipairs(names_in(release, "tests/embed/*_test.c")) do
    it("tests/embed/" .. name .. ".c passes", function()
      local result = support.exec({release.hosts .. "/" .. name}, {cwd = release.folder})
      support.skip_unless(result.status ~= SKIP_STATUS, result.stdout:match("[^\n]*"))
      support.succeeds(result)
    end)
  end

  for script, prints in pairs {
    ["scripts/hosts/arrays.py"] = "NumPy: correct", ["tests/embed/sharing.py"] = "ok\n",
  } do
    it(script .. " runs", function()
      support.contains(support.succeeds(support.exec({support.need_numpy(), "-B", script}, {
        cwd = release.folder,
        env = {
          MOONWARP_LIBRARY = support.build .. "/libmoonwarp.so", PYTHONPATH = "scripts/hosts",
          LD_PRELOAD = support.sanitizer, ASAN_OPTIONS = "detect_leaks=0", -- Python has its own
        },
      })), prints)
    end)
  end
end)
