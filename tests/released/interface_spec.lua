-- Nothing that a release declared, exported or accepted is lost or changed.
local header = require "released.header"
local releases = require "released.releases"
local support = require "support"
local surface = require "released.surface"

local function assert_kept(released, today)
  local lost = {}
  for fact in pairs(released) do
    if not today[fact] then lost[#lost + 1] = fact end
  end
  table.sort(lost)
  assert.is_not_nil(next(released))
  assert.are.equal("", table.concat(lost, "\n"))
end

-- What the probe prints when it is built with the header in `folder`, or nil and cc's complaint.
local function run_probe(probe, folder)
  local program = support.temp_dir() .. "/probe"
  local built = support.exec({"cc", "-std=c11", "-I", folder, "-xc", "-", "-o", program},
    {stdin = probe})
  if built.status ~= 0 then return nil, built.stderr end
  return support.succeeds(support.exec {program})
end

releases.each(function(release)
  local recorded, text = release.recorded, support.read(release.folder .. "/include/moonwarp.h")
  local probe = header.probe(text)

  it("has its prototypes, constants and struct layouts in today's header", function()
    assert.are.equal(assert(run_probe(probe, release.folder .. "/include")),
      assert(run_probe(probe, support.root .. "/include")))
  end)

  for change, edit in pairs {
    ["a lost function"] = {"MW_API void mw_resume%b();", ""},
    ["another parameter"] = {"unsigned flags", "uint64_t flags"},
    ["another callback"] = {"size_t length%);", "int length);"},
    ["another constant"] = {"MW_RESTRICTED = 1", "MW_RESTRICTED = 2"},
    ["a field of another type"] = {"double number;", "int64_t number;"},
    ["swapped fields"] = {"(const char %*device;)(.-)(const char %*type;)", "%3%2%1"},
    ["a longer struct"] = {"} mw_array;", "int more; %0"},
  } do
    it("would not pass with " .. change, function()
      local edited = support.temp_file("moonwarp.h", (text:gsub(edit[1], edit[2], 1)))
      assert.are_not.equal(assert(run_probe(probe, release.folder .. "/include")),
        (run_probe(probe, edited:match("(.*)/"))))
    end)
  end

  it("has its soname and C symbols", function()
    assert_kept(recorded.symbols, surface.symbols(support.build))
  end)

  it("has its Lua exports, methods and fields", function()
    support.need_nvrtc()
    assert_kept(recorded.lua, surface.lua())
  end)

  it("has its flags", function()
    assert_kept(recorded.flags, surface.flags(support.build, recorded.help))
  end)

  it("has its environment variables", function()
    support.need_standin()
    local preload = (support.sanitizer or "") .. " " .. support.build .. "/tests/released/getenv.so"
    assert_kept(recorded.variables,
      surface.variables(support.build, recorded.variable_names, preload))
  end)
end)
