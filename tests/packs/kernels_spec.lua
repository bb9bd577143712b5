-- Lua kernels from a pack, on a machine that has no compiler.
local customer = require "packs.customer"
local support = require "support"

local APP = "tests/packs/kernels_app.lua"

local function line_of(text, pattern)
  return select(2, text:sub(1, text:find(pattern)):gsub("\n", "")) + 1
end

support.each_device({"cpu", "cuda"}, function(kind)
  local pack = customer.shared_pack(function() return customer.arch(kind) end, {APP})

  it("the machine can compile nothing", function()
    customer.fails(customer.run(kind, nil, {APP}), "cannot compile kernel 'shift'",
      kind == "cpu" and "C compiler" or "NVRTC")
  end)

  it("they are right for other sizes, blocks, addresses and integers, and in plans", function()
    assert.equal("element\t29\tis\t30\nall are right on " .. kind .. "\n",
      support.succeeds(customer.run(kind, pack(), {APP, "unseen"})))
  end)

  it("faults and print follow a script that has been moved and edited", function()
    for name, source in pairs {
      ["kernels_app.lua"] = support.read(APP),
      ["other.lua"] = "\n\n\n" .. support.read(APP):gsub('"element"', '"item"'),
    } do
      local path = support.temp_file(name, source)
      local output = support.succeeds(customer.run(kind, pack(), {path, "fault"}))
      support.contains(output,
        ("%s:%d: index 8 out of bounds"):format(name, line_of(source, "if i < #to")),
        ("%s:%d: index -1 out of bounds"):format(name, line_of(source, "x%[i%]%)")))
      if kind == "cpu" then
        support.contains(output, ("%s:%d: "):format(name, line_of(source, "mw.sync_warp")))
      end
      assert.equal(source:match('print%("(%a+)", i') .. "\t29\tis\t30\n",
        support.succeeds(customer.run(kind, pack(), {path, "print"})))
    end
  end)

  it("a kernel that is not in it is an error that names it, or is compiled", function()
    local edited = support.read(APP):gsub("%* 1000", "* 2000")
    local args = {support.temp_file("new.lua", edited), "unseen"}
    customer.fails(customer.run(kind, pack(), args), "new.lua:",
      "kernel 'number' is not in the pack (which is for " .. customer.arch(kind) .. ")",
      "with this code, these captures, argument types and block")
    support.contains(support.succeeds(
      support.run(args, {env = {MOONWARP_DEVICE = kind, MOONWARP_PACK = pack()}})), "all are right")
  end)

  it("mw.use_pack adds it, once or twice, and the file may then go", function()
    local copy = support.temp_file("copy.pack", support.read(pack()))
    local prelude = ("local p = %q; assert(mw.use_pack(p) and mw.use_pack(p) and os.remove(p))")
    support.succeeds(customer.run(kind, nil, {"-e", prelude:format(copy), APP}))
  end)

  it("code is refused if the file has been overwritten since", function()
    local copy = support.temp_file("copy.pack", support.read(pack()))
    local prelude = "local p = %q; mw.use_pack(p); io.open(p, 'w'):write(('x'):rep(1e6)):close()"
    customer.fails(customer.run(kind, nil, {"-e", prelude:format(copy), APP}),
      "copy.pack has been damaged or overwritten since it was opened")
  end)

  it("a warm cache needs no compiler", function()
    support.succeeds(support.run({APP, "print"}, {env = {MOONWARP_DEVICE = kind}}))
    assert.equal("element\t29\tis\t30\n",
      support.succeeds(customer.run(kind, nil, {APP, "print"}, {MOONWARP_CACHE_MB = false})))
  end)
end)
