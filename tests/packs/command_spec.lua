-- --pack, --arch and --pack-info, packs that cannot be used, and the choice of a device.
local customer = require "packs.customer"
local support = require "support"

local fails, PROCESSOR = customer.fails, customer.processor

-- Its first argument chooses the kernel. The second is data, and the third is Lua to run last.
local script = support.temp_file("app.lua", [[
local mw = require "moonwarp"
local factor, secret = tonumber(arg[1]), tonumber(arg[2] or 1)
local x = mw.buffer("i64", {secret})
mw.kernel(function(v, key, weight) v[0] = v[0] * factor ~ key ~ mw.i64(weight) end,
  {name = "times" .. factor}):launch({grid = 1, block = 1}, x, secret, secret + 0.0)
print(x[0], mw.device().kind)
load(arg[3] or "")()
]])

local pack = customer.shared_pack(PROCESSOR, {script, 2})

local function copy_of_pack() return support.temp_file("app.pack", support.read(pack())) end
local function info(path) return support.succeeds(support.run {"--pack-info", path}) end
local function files_beside(path)
  return support.lines("ls " .. support.quote(path:match(".*/")))
end

local function has_kernels(path, ...)
  for _, factor in ipairs {...} do
    assert.equal(factor .. "\tcpu\n", support.succeeds(customer.run("cpu", path, {script, factor})))
  end
end

describe("--pack", function()
  it("adds to a pack, and adds nothing that is there", function()
    local path = copy_of_pack()
    customer.pack(PROCESSOR, {script, 3}, path)
    has_kernels(path, 2, 3)
    local before = support.read(path)
    customer.pack(PROCESSOR, {script, 2}, path)
    assert.is_true(before == support.read(path))
  end)

  it("keeps what another run has added meanwhile", function()
    local path = support.temp_file("app.pack", "")
    local other = support.command {support.moonwarp, "--pack", path, "--arch", PROCESSOR, script, 3}
    customer.pack(PROCESSOR, {script, 2, 1, ("assert(os.execute(%q))"):format(other)}, path)
    has_kernels(path, 2, 3)
  end)

  it("may be run several times at once", function()
    local path, runs = support.temp_dir() .. "/app.pack", {}
    local factors = customer.is_long and {2, 3, 4, 5, 6, 7, 8, 9} or {2, 3}
    for n, factor in ipairs(factors) do
      runs[n] = io.popen(support.command {support.moonwarp, "--pack", path, "--arch", PROCESSOR,
        script, factor})
    end
    for _, run in ipairs(runs) do assert.is_true(run:read("a") ~= "" and run:close()) end
    has_kernels(path, table.unpack(factors))
    assert.same({"app.pack"}, files_beside(path))
  end)

  it("changes nothing if the script fails, is interrupted or is killed", function()
    local path = copy_of_pack()
    local signal = "io.popen('kill -%s $PPID'):close() for _ = 1, 1e9 do end"
    local endings = {"error('no')", "os.exit(3)", signal:format("INT"), signal:format("KILL")}
    for _, ending in ipairs(endings) do
      local result = support.run {"--pack", path, "--arch", PROCESSOR, script, 3, 1, ending}
      assert.is_true(result.status ~= 0 and result.status ~= 124, result.output)
      assert.is_true(support.read(pack()) == support.read(path))
      assert.same({"app.pack"}, files_beside(path))
    end
    customer.pack(PROCESSOR, {script, 3, 1, "os.exit(0)"}, path)
    has_kernels(path, 3)
  end)

  it("keeps no element, and no argument that is not a size", function()
    local archs = support.has_nvrtc and PROCESSOR .. ",sm_90" or PROCESSOR
    for _, secret in ipairs {0x1a2b3c4d, 0x1a2b3c4d5e6f} do
      local bytes = support.read(customer.pack(archs, {script, 2, secret}))
      local forms = {("<i8"):pack(secret):sub(1, 4), ("<d"):pack(secret), tostring(secret)}
      for _, form in ipairs(forms) do assert.is_nil(bytes:find(form, 1, true)) end
    end
  end)

  it("refuses bad flags before the script runs", function()
    local path = support.temp_dir() .. "/app.pack"
    for words, args in pairs {
      ["--arch needs --pack"] = {"--arch", PROCESSOR},
      ["--pack is given twice"] = {"--pack", path, "--pack", path},
      ["--pack-info runs no Lua"] = {"--pack-info", path},
      ["unknown architecture 'x86-65'"] = {"--pack", path, "--arch", PROCESSOR .. ",x86-65"},
      ["'' is not an architecture"] = {"--pack", path, "--arch", PROCESSOR .. ","},
      ["'SM_90' is not an architecture"] = {"--pack", path, "--arch", "SM_90"},
      [support.has_nvrtc and "sm_12" or "NVRTC"] = {"--pack", path, "--arch", "sm_12"},
      ["looks like a script"] = {"--pack", script},
      ["cannot write the pack /nowhere/a.pack"] = {"--pack", "/nowhere/a.pack"},
      ["the name of the pack is empty"] = {"--pack", ""},
      ["is not a pack"] = {"--pack", support.temp_file("notes.txt", "my notes")},
      ["it is not a file"] = {"--pack", support.temp_dir()},
    } do
      table.move({script, 2}, 1, 2, #args + 1, args)
      local result = support.run(args)
      assert.is_true(result.status == 1 or result.status == 2, words)
      assert.equal("", result.stdout)
      support.contains(result.stderr:gsub("'(%-%-[%a-]+)'", "%1"), words)
    end
    support.contains(support.run {"--pack", path}.stderr, "needs a script to run")
    fails(customer.run("cpu", nil, {"--pack", path, "--arch", "sm_90", script, 2}), "NVRTC")
    fails(customer.run("lua", nil, {"--pack", path, "--arch", PROCESSOR, script, 2}), "C compiler")
    assert.same({}, files_beside(path))
  end)
end)

it("--pack-info lists the machines and the kernels", function()
  local listing = info(pack())
  support.contains(listing, "made by Moonwarp " .. require "moonwarp".version, "  " .. PROCESSOR)
  assert.equal(PROCESSOR, listing:match("kernel +times2 +[%d.]+ KiB +(%S+) %(%d%)"))
  support.contains(info(customer.pack(PROCESSOR, {"-e", ""})), "It is empty.")
end)

describe("a pack that cannot be used", function()
  it("is an error if it is damaged, wherever it is named", function()
    local bytes = support.read(pack())
    local function file(text) return support.temp_file("bad.pack", text) end
    local function flipped(at)
      return file(bytes:sub(1, at - 1) .. string.char(bytes:byte(at) ~ 4) .. bytes:sub(at + 1))
    end
    for path, words in pairs {
      [file("")] = "is not a pack", [file("print 'a script'")] = "is not a pack",
      [flipped(1)] = "is not a pack", [flipped(9)] = "is damaged",
      [flipped(#bytes // 2)] = "is damaged", [file(bytes:sub(1, #bytes // 2))] = "is damaged",
      [file(bytes .. "\n")] = "is damaged", [support.temp_dir()] = "it is not a file",
      ["/nowhere/bad.pack"] = "No such file",
    } do
      fails(support.run({script, 2}, {env = {MOONWARP_PACK = path}}), "MOONWARP_PACK: ", words)
      fails(support.run {"-e", ("mw.use_pack(%q)"):format(path)}, path, words)
      fails(support.run {"--pack-info", path}, path, words)
    end
    local cut = file(bytes:sub(1, -2))
    fails(support.run {"--pack", cut, script, 2}, "cannot add to the pack", "is damaged")
    assert.equal(#bytes - 1, #support.read(cut))
  end)

  it("is passed over with a message if it is of another release, and replaced by --pack", function()
    local path = support.temp_file("old.pack", ("<c8c24i8i8"):pack("MOONPACK", "0.0.1", 0, 48) ..
      "\xa9\x15\x23\xf6\x3c\x4c\xea\x30\x9e\xaf\x82\xb5\xcf\x68\xa0\x6b")
    local words = "old.pack is passed over: it was made by Moonwarp 0.0.1, and this is"
    local result = support.run({script, 2}, {env = {MOONWARP_PACK = path}})
    assert.equal("2\tcpu\n", support.succeeds(result))
    support.contains(result.stderr, words)
    assert.matches("^false\t.*passed over",
      support.succeeds(support.run {"-e", ("print(mw.use_pack(%q))"):format(path)}))
    fails(customer.run("cpu", path, {script, 2}), words, "cannot compile kernel 'times2'")
    fails(support.run {"--pack-info", path}, words)
    result = support.run {"--pack", path, "--arch", PROCESSOR, script, 2}
    support.contains(result.stderr, words, "it is replaced")
    has_kernels(path, 2)
  end)

  if not customer.is_long then return end

  it("is not loaded if it is for another family of processors", function()
    local family = customer.foreign == "x86-64" and "x86_64" or "aarch64"
    support.need_program(family .. "-linux-gnu-gcc")
    local path = customer.pack(customer.foreign, {script, 2})
    fails(customer.run("cpu", path, {script, 2}),
      "kernel 'times2' is not in the pack (which is for " .. customer.foreign .. ")")
  end)

  if PROCESSOR ~= "x86-64" then return end

  it("is not loaded by a processor that lacks its level", function()
    support.need_program("qemu-x86_64")
    local qemu = support.lines("command -v qemu-x86_64")[1]
    local function run_on(model, path)
      return support.exec({qemu, "-cpu", model, support.moonwarp, script, 2},
        {env = customer.env("cpu", path)})
    end
    local path = customer.pack("x86-64-v4,native", {script, 2})
    fails(run_on("Haswell", path), "kernel 'times2' is not in the pack")
    customer.pack("x86-64-v3", {script, 2}, path)
    support.succeeds(run_on("Haswell", path))
    fails(run_on("Nehalem", path), "kernel 'times2' is not in the pack")
    fails(run_on("Haswell,-movbe", path), "kernel 'times2' is not in the pack")
    fails(run_on("Haswell,-f16c", path), "kernel 'times2' is not in the pack")
  end)
end)

describe("the default device, with a GPU and no NVRTC,", function()
  local function choose(path, more)
    more = more or {}
    more.MOONWARP_DEVICE = false
    return customer.run(90, path, {script, 2}, more)
  end

  it("is the GPU if the pack has code for it", function()
    support.need_standin()
    local result = choose((customer.pack(PROCESSOR .. ",sm_90", {script, 2})))
    assert.equal("2\tcuda\n", result.output)
  end)

  it("is cpu, with a warning, if only that has code or a compiler", function()
    local with_cc = {PATH = os.getenv("PATH"), MOONWARP_CACHE_MB = false}
    for _, result in ipairs {choose(pack()), choose(nil, with_cc)} do
      assert.equal("2\tcpu\n", support.succeeds(result))
      support.contains(result.stderr, "using the cpu device: ", "NVRTC")
    end
  end)

  it("is the GPU if neither has, and says what is lacking", function()
    fails(choose(nil), "cannot compile kernel 'times2'", "NVRTC")
  end)
end)
