-- What a release saved opens, whole: .npy files, and the tuning results in its cache.
local mw = require "moonwarp"
local releases = require "released.releases"
local support = require "support"

-- As text, so that a NaN equals a NaN, 1 differs from 1.0, and 0.0 from -0.0.
local function spell(values)
  local words = {}
  for i, value in ipairs(values) do words[i] = ("%q"):format(value) end
  return words
end

local function describe_arrays(release)
  support.each_device({"cpu", "cuda"}, function()
    it("its .npy files open, and are saved again as the same bytes", function()
      local copy = support.temp_dir() .. "/copy.npy"
      assert.is_true(#release.recorded.arrays > 0)
      for _, array in ipairs(release.recorded.arrays) do
        local path = release.folder .. "/" .. array.file
        local buffer = mw.load(path)
        assert.are.same({array.dtype, array.shape, array.bytes, spell(array.values)},
          {buffer.dtype, buffer.shape, buffer:bytes(),
            spell(buffer:reshape(#array.values):totable())}, array.file)
        buffer:save(copy)
        assert.is_true(support.read(copy) == support.read(path), array.file)
      end
    end)
  end)
end

-- A tuning result's key starts with its device's kind, model and details, and some of that text is
-- the machine's. Where this machine's is the same, the search must find the release's own file.
-- Where it differs, in these places and no other, the result is read from that file and stored
-- again, under the release's key with this machine's text put in.
local MACHINE_TEXT = {
  lua = {"^Lua 5%.4%.%d+"},
  sim = {"NVRTC %d+%.%d+ %(.*%)"},
  cuda = {"driver for CUDA %d+%.%d+, NVRTC %d+%.%d+"},
  cpu = {"^[^\0]*", "%d+ threads?, C compiler .*"},
}

local function without_machine(kind, description)
  for _, pattern in ipairs(MACHINE_TEXT[kind]) do
    description = description:gsub(pattern, "?", 1)
  end
  return (description:gsub("\0", "; "))
end

-- A module's key holds its PTX, so with another NVRTC the release would search again too.
local function need_same_nvrtc(key)
  local stamp = key:match("Cuda compilation tools, [^\n]*")
  if not stamp then return end
  support.need_nvrtc()
  support.skip_unless(mw.kernel(function() end):ptx():find(stamp, 1, true),
    "a module's tuning result is for " .. stamp)
end

local STORE_AGAIN = [[
  local tuning = require "moonwarp.tuning"
  tuning.remember(%q, assert(tuning.recall(%q), "the release's entry is not found"))]]

local RECALL = [[
  local best = dofile("stored/tunings.lua")[%d].search()
  io.write(("%%s\n%%s\n%%a"):format(best, best.config, best.seconds))]]

local function assert_recalled(release, tuning, threads)
  local cache = support.temp_dir()
  support.succeeds(support.exec {"cp", "-Rp", release.folder .. "/stored/cache/.", cache})
  local function run(source)
    return support.succeeds(support.run({"--device", tuning.kind, "-"}, {
      cwd = release.folder, stdin = source,
      env = {MOONWARP_CACHE = cache, MOONWARP_DRIVER = support.standin, MOONWARP_THREADS = threads},
    }))
  end
  local there = tuning.model .. "\0" .. tuning.details
  local here = run [[local d = require "moonwarp".device() io.write(d.model, "\0", d.details)]]
  assert.are.equal(without_machine(tuning.kind, there), without_machine(tuning.kind, here))
  if here ~= there then
    local first, last = assert(tuning.key:find(there, 1, true))
    run(STORE_AGAIN:format(tuning.key:sub(1, first - 1) .. here .. tuning.key:sub(last + 1),
      tuning.key))
  end
  assert.are.equal(("%s\n%s\n%a"):format(tuning.shown, tuning.config, tuning.seconds),
    run(RECALL:format(tuning.index)))
end

local function describe_tunings(release)
  assert(#release.recorded.tunings > 0)
  for _, tuning in ipairs(release.recorded.tunings) do
    it(("its tuning of %s on %s is recalled"):format(tuning.name, tuning.kind), function()
      if tuning.kind == "sim" then support.need_nvrtc() end
      if tuning.kind == "cuda" then support.need_standin() end
      need_same_nvrtc(tuning.key)
      assert_recalled(release, tuning, "1")
      -- The release had one thread, so this is another machine wherever the test runs.
      if tuning.kind == "cpu" then assert_recalled(release, tuning, "2") end
    end)
  end
end

releases.each(function(release)
  describe_arrays(release)
  describe_tunings(release)
end)
