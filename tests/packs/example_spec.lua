-- The application in scripts/hosts/edges.c: built, packed, and run with no compiler.
local customer = require "packs.customer"
local support = require "support"

local SCRIPT = support.root .. "/scripts/hosts/edges.lua"

-- An image of noise, and its edges, as PGM files.
local function make_case(rows, columns)
  local function at(y, x)
    y, x = math.min(math.max(y, 0), rows - 1), math.min(math.max(x, 0), columns - 1)
    return (y * 7919 + x * x * 31) % 256
  end
  local pixels, slopes, steepest = {}, {}, 1
  for i = 1, rows * columns do
    local y, x, across, down = (i - 1) // columns, (i - 1) % columns, 0, 0
    for side = -1, 1 do
      local weight = 2 - math.abs(side)
      across = across + weight * (at(y + side, x + 1) - at(y + side, x - 1))
      down = down + weight * (at(y + 1, x + side) - at(y - 1, x + side))
    end
    pixels[i], slopes[i] = string.char(at(y, x)), math.abs(across) + math.abs(down)
    steepest = math.max(steepest, slopes[i])
  end
  for i, slope in ipairs(slopes) do slopes[i] = string.char(255 * slope // steepest) end
  local header = ("P5 %d %d 255\n"):format(columns, rows)
  return header .. table.concat(pixels), header .. table.concat(slopes)
end

local function check(argv, kind, more)
  for _, shape in ipairs {{37, 53}, {1, 300}, {200, 2}} do
    local image, edges = make_case(table.unpack(shape))
    local result = support.exec(argv, {env = customer.env(kind, nil, more), stdin = image})
    assert.equal("", result.stderr)
    assert.equal(edges, support.succeeds(result))
  end
end

support.each_device({"cpu", "cuda"}, function(kind)
  local folder, program = support.temp_dir(), support.build .. "/tests/packs/edges"
  local pack

  local function need_pack()
    pack = pack or customer.pack(customer.arch(kind), {SCRIPT}, folder .. "/edges.pack")
  end

  it("takes its pack from a file, and needs no temporary folder", function()
    need_pack()
    check({program, SCRIPT, pack}, kind, {TMPDIR = "/nowhere", HOME = false})
  end)

  if kind == "cuda" then
    it("starts no process to look for NVRTC", function()
      support.need_program("strace")
      support.skip_unless(not support.sanitized, "the leak checker does not run under strace")
      need_pack()
      local log, strace = folder .. "/log", support.lines("command -v strace")[1]
      support.succeeds(support.exec({strace, "-f", "-e", "trace=execve", "-o", log, program, SCRIPT,
        pack}, {env = customer.env(kind), stdin = make_case(2, 2)}))
      assert.equal(1, select(2, support.read(log):gsub("execve%(", "")))
    end)
  end

  it("has its script and its pack built in", function()
    need_pack()
    support.write(folder .. "/edges.lua", support.read(SCRIPT))
    support.succeeds(support.exec({"cc", "-Wall", "-Wextra", "-Werror", "-DBUILT_IN",
      "-I" .. support.root .. "/include", support.root .. "/scripts/hosts/edges.c", "-o", "edges",
      "-L" .. support.build, "-Wl,-rpath," .. support.build, "-lmoonwarp"}, {cwd = folder}))
    check({folder .. "/edges"}, kind, {LD_PRELOAD = support.sanitizer})
  end)

  it("reports a damaged pack, and a script that loads one", function()
    need_pack()
    local function run(script, path)
      return support.exec({program, script, path},
        {env = customer.env(kind), stdin = make_case(2, 2)})
    end
    customer.fails(run(SCRIPT, support.temp_file("cut.pack", support.read(pack):sub(1, -2))),
      "cut.pack is damaged or incomplete")
    for source, words in pairs {
      ['require "moonwarp".use_pack(%q)'] = "mw.use_pack is not allowed in restricted mode",
      ['require "moonwarp.packing".begin(%q)'] = "restricted mode",
      ['require "moonwarp.packing".list(%q)'] = "restricted mode",
    } do
      customer.fails(run(support.temp_file("bold.lua", source:format(pack)), pack), words)
    end
  end)
end)
