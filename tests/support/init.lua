-- What specs share: devices, skips, subprocesses and temporary files. tests/run.lua sets it up.
local busted = require "busted"
local shell = require "support.shell"

local assert = busted.assert
local support = {}

for name, fn in pairs(shell) do support[name] = fn end

support.root = os.getenv("MOONWARP_TEST_ROOT")
support.build = os.getenv("MOONWARP_TEST_BUILD")
support.moonwarp = support.build .. "/moonwarp"
support.standin = support.build .. "/tests/standin/libcuda.so"
support.has_gpu = os.getenv("MOONWARP_TEST_GPU") == "1"
support.has_nvrtc = os.getenv("MOONWARP_TEST_NVRTC") == "1"
support.sanitized = os.getenv("MOONWARP_TEST_SANITIZED") == "1"
-- Whether QEMU is running this, as in `make test-arm`.
support.emulated = os.getenv("MOONWARP_TEST_EMULATED") == "1"
-- Whether this run takes the whole of each sweep that a plain one only samples.
support.thorough = os.getenv("MOONWARP_TEST_THOROUGH") == "1"
-- The sanitizer's library, if any. A program that was not built with it must load it first.
support.sanitizer = shell.read("/proc/self/maps"):match("(/%S*/lib[at]san%.so%S*)")

local running, skipping -- the test in progress, and why its device is missing

-- Ends the running test as skipped.
function support.skip(reason)
  assert(running, "skip inside a test, so that it is counted")
  running.env.pending(reason)
end

busted.subscribe({"test", "start"}, function(test)
  running = test
  if skipping then test.run = function() support.skip(skipping) end end
  return nil, true
end)

busted.subscribe({"test", "end"}, function()
  running = nil
  return nil, true
end)

function support.skip_unless(condition, reason)
  if not condition then support.skip(reason) end
end

-- "x86_64" or "aarch64": what the command was built for, which under QEMU is not what uname says.
function support.processor()
  local file <close> = assert(io.open(support.moonwarp, "rb"))
  local MACHINE_AT, names = 19, {[62] = "x86_64", [183] = "aarch64"}
  return names[("<I2"):unpack(file:read(64), MACHINE_AT)]
end

function support.need_nvrtc()
  support.skip_unless(support.has_nvrtc, "NVRTC is not installed")
end

-- Whether there is an NVRTC of that version or a later one.
function support.has_nvrtc_from(major, minor)
  if not support.has_nvrtc then return false end
  local own_major, own_minor = require "moonwarp".device("sim").details:match("NVRTC (%d+)%.(%d+)")
  return own_major * 100 + own_minor >= major * 100 + minor
end

function support.need_nvrtc_from(major, minor)
  support.skip_unless(support.has_nvrtc_from(major, minor),
    ("it needs NVRTC %d.%d or later"):format(major, minor))
end

-- The newest GPU for which this NVRTC makes code that is not sm_90's.
function support.newest_arch()
  return support.has_nvrtc_from(12, 8) and "sm_120" or "sm_89"
end

function support.need_standin()
  support.need_nvrtc()
  support.skip_unless(shell.exists(support.standin), "the stand-in driver needs cuda.h")
end

function support.need_program(name)
  local found = shell.lines("command -v " .. shell.quote(name))[1]
  support.skip_unless(found, name .. " is not installed")
end

-- NVIDIA's assembler, from the Toolkit or else from the PATH.
function support.need_ptxas()
  local path = (os.getenv("CUDA_HOME") or "/usr/local/cuda") .. "/bin/ptxas"
  if shell.exists(path) then return path end
  support.need_program("ptxas")
  return "ptxas"
end

function support.need_numpy()
  return shell.python_with_numpy() or support.skip("NumPy is not installed")
end

-- For tests of what is in the repository but not in the bundle.
function support.need_source()
  support.skip_unless(shell.exists(support.root .. "/Makefile"), "it needs the source tree")
end

local function why_missing(kind)
  if kind == "cpu" or kind == "lua" then return nil end
  if not support.has_nvrtc then return "NVRTC is not installed" end
  if kind == "cuda" and not support.has_gpu and not shell.exists(support.standin) then
    return "there is no GPU, and the stand-in driver needs cuda.h"
  end
end

-- Declares the tests in `body(kind)`, and one more: that NVRTC builds every kernel they launched.
local function with_cubins(body, kind)
  local cubins, tally = require "support.cubins", {kernels = 0, failures = {}}
  if support.has_nvrtc then
    busted.before_each(function() cubins.start(tally, support.thorough) end)
    busted.after_each(cubins.stop)
  end
  body(kind)
  local archs = support.thorough and "sm_75, sm_90 and sm_120" or "sm_75, sm_90 or sm_120"
  busted.it("builds those kernels for " .. archs, function()
    support.need_nvrtc()
    support.skip_unless(tally.kernels > 0, "no kernel to build a cubin of")
    assert.are.same({}, tally.failures)
  end)
end

-- The findings that tests of faults make on purpose.
local FAULTS = {["out of bounds"] = true, misaligned = true}

local function assert_no_findings(allowed)
  for _, finding in ipairs(require "moonwarp".findings(true)) do
    assert(allowed[finding.kind], finding.message)
  end
end

-- A lost context would fail every later test. The runner gives those a new process instead.
local function leave_lost_context()
  if not require "moonwarp".device("cuda").lost then return end
  io.stderr:write("the test left the CUDA context lost\n")
  os.exit(1)
end

-- Makes `kind` the current device in each test of the group that is being declared.
local function use_in_each_test(kind, allowed_findings)
  local missing = why_missing(kind)
  if missing then
    busted.before_each(function() skipping = missing end)
    busted.after_each(function() skipping = nil end)
    return
  end
  local mw, previous = require "moonwarp", nil
  busted.before_each(function()
    previous = mw.device()
    mw.use(kind)
  end)
  busted.after_each(function() mw.use(previous) end)
  if kind == "cuda" then busted.after_each(leave_lost_context) end
  if kind == "sim" then busted.after_each(function() assert_no_findings(allowed_findings) end) end
end

-- In the order that they run in: sim finds its PTX in the cache, beside the cubin made for cuda.
local EVERY_KIND = {"cpu", "cuda", "sim", "lua"}
local OPTIONS = {faultless = true, cubins = true}

-- Declares the tests in `body(kind)` once for each of `kinds` (none means all four) that this run
-- chose. That device is current in each test; where it is missing, each test is skipped.
--
-- On sim, a race or any other finding but a fault fails the test, unless the test has taken it with
-- mw.findings(true). `kinds` may also have these options:
--   faultless  a fault's finding fails the test too
--   cubins     what is launched on the first compiled device must build for three kinds of GPU
function support.each_device(kinds, body)
  if not body then kinds, body = {}, kinds end
  local listed = {}
  for key, kind in pairs(kinds) do
    assert(OPTIONS[key] or math.type(key), "each_device has no option " .. tostring(key))
    if not OPTIONS[key] then listed[kind] = true end
  end
  local chosen = os.getenv("MOONWARP_TEST_DEVICES")
  local wants_cubins = kinds.cubins and not support.emulated -- where each would take seconds
  for _, kind in ipairs(EVERY_KIND) do
    local is_wanted = #kinds == 0 or listed[kind]
    listed[kind] = nil
    if is_wanted and (not chosen or chosen:find(kind, 1, true)) then
      busted.describe("on " .. kind, function()
        use_in_each_test(kind, kinds.faultless and {} or FAULTS)
        if not wants_cubins or kind == "lua" then return body(kind) end
        wants_cubins = false
        with_cubins(body, kind)
      end)
    end
  end
  assert(not next(listed), "each_device has no device " .. tostring(next(listed)))
end

-- A new empty folder, removed when the run ends.
function support.temp_dir()
  return shell.lines("mktemp -d")[1]
end

-- Writes a file called `name` in a new folder, and returns its path.
function support.temp_file(name, bytes)
  return shell.write(support.temp_dir() .. "/" .. name, bytes)
end

-- Runs the moonwarp command; see shell.exec for the options and the result.
function support.run(args, options)
  return shell.exec({support.moonwarp, table.unpack(args)}, options)
end

-- Runs `source` as script.lua in a new process. Beside shell.exec's options it takes `device`,
-- `flags` (before the script) and `args` (after it).
function support.run_script(source, options)
  options = options or {}
  local args = {table.unpack(options.flags or {})}
  if options.device then table.insert(args, 1, "--device=" .. options.device) end
  args[#args + 1] = support.temp_file("script.lua", source)
  for _, word in ipairs(options.args or {}) do args[#args + 1] = word end
  return support.run(args, options)
end

-- Asserts that a process succeeded, and returns what it printed.
function support.succeeds(result)
  assert.are.equal(0, result.status, result.output)
  return result.stdout
end

-- Asserts that `text` holds each of the plain strings that follow.
function support.contains(text, ...)
  for _, part in ipairs {...} do assert.matches(part, text, 1, true) end
end

-- Asserts that `fn` raises an error holding each of the plain strings, and returns the message.
function support.raises(fn, ...)
  local ok, message = pcall(fn)
  assert.is_false(ok, "expected an error")
  support.contains(tostring(message), ...)
  return message
end

return support
