-- Compiling where folders are read-only or forbid execution, and under other locales.
local support = require "support"

-- Two kernels, since a second library must not be taken for the first.
local FILL = [[
  local x = mw.zeros("i32", 2)
  mw.kernel(function(b) b[0] = 7 end):launch({grid = 1, block = 1}, x)
  mw.kernel(function(b) b[1] = 8 end):launch({grid = 1, block = 1}, x)
  io.write(x[0], x[1])]]

describe("the compilers", function()
  -- Runs FILL after a shell command that makes mounts, which nothing else sees. $0 is a folder.
  local function after_mounting(mounts, device)
    support.need_program("unshare")
    local folder = support.temp_dir()
    local function run(...)
      return support.exec({"unshare", "-rm", "sh", "-c", mounts .. ' && exec "$@"', folder, ...},
        {env = {TMPDIR = folder, MOONWARP_CACHE = folder .. "/cache"}})
    end
    support.skip_unless(run("true").status == 0, "no private mounts can be made")
    return run(support.moonwarp, "--device", device or "cpu", "-e", FILL)
  end

  for _, flag in ipairs {"noexec", "ro"} do
    it("work with a temporary folder and a cache that are " .. flag, function()
      local mount = ('mount -t tmpfs -o %s none "$0"'):format(flag)
      assert.are.equal("78", support.succeeds(after_mounting(mount)))
      support.need_nvrtc()
      assert.are.equal("78", support.succeeds(after_mounting(mount, "sim")))
    end)
  end

  it("work with no /proc, or say what to set", function()
    support.skip_unless(not support.sanitized, "the sanitizers need /proc")
    local hide = "mount -t tmpfs none /proc"
    assert.are.equal("78", support.succeeds(after_mounting(hide)))
    support.contains(after_mounting(hide .. ' && mount -t tmpfs -o noexec none "$0"').stderr,
      "set TMPDIR to a folder that allows execution")
  end)

  it("name the signal that killed the C compiler", function()
    local compiler = support.temp_file("cc", "#!/bin/sh\nkill -KILL $$\n")
    support.succeeds(support.exec {"chmod", "+x", compiler})
    support.contains(support.run({"--device=cpu", "-e", FILL}, {env = {MOONWARP_CC = compiler}})
      .stderr, compiler .. " was killed by signal 9")
  end)

  -- Pashto's decimal point is two bytes, and in Turkish 'I' is not a capital 'i'.
  for _, name in ipairs {"ps_AF", "tr_TR"} do
    it("get the same text under the locale " .. name, function()
      support.need_nvrtc()
      local folder = support.temp_dir()
      local source = support.temp_file("locale", ([[
        LC_NUMERIC
        copy "%s"
        END LC_NUMERIC
        LC_CTYPE
        copy "%s"
        END LC_CTYPE]]):format(name, name == "tr_TR" and name or "POSIX"))
      support.exec {"localedef", "-c", "-f", "UTF-8", "-i", source, folder .. "/xx_XX"}
      local result = support.run_script([[
        local mw = require "moonwarp"
        if not (os.setlocale("xx_XX", "numeric") and os.setlocale("xx_XX", "ctype")) then
          os.exit(77)
        end
        assert(not ("%.1f"):format(0.5):find(".", 1, true))
        local x = mw.zeros("f64", 1)
        mw.module("__global__ void Init(double *x) { *x = SCALE + TWO + 0.25; }",
          {defines = {SCALE = -1.5, TWO = 2.0}}):kernel("Init"):launch({grid = 1, block = 1}, x)
        print(x[0] * 4 == 3, select(2, pcall(mw.module_file, "/nowhere/K.CUBIN")))
      ]], {device = "sim",
        env = {LOCPATH = folder, LC_ALL = "xx_XX", ASAN_OPTIONS = "detect_leaks=0"}})
      support.skip_unless(result.status ~= 77, "the locales package is not installed")
      support.contains(support.succeeds(result), "true", "cannot open")
    end)
  end
end)
