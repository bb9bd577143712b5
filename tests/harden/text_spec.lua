-- Names, paths and strings that reach generated C, CUDA C++, DOT or JSON stay text there.
local mw = require "moonwarp"
local support = require "support"

-- Each would break the build, or run, if it were taken as code.
local HOSTILE = {
  '"); INJECTED(); ("', "*/ INJECTED /*", "\n#error INJECTED\n", "\r#error INJECTED\r", "a\\",
  "??/", "%s%n%i%f", "'\"<&>{}", "$(false)`false`", "\xff\xc3\x1b\x01\u{2028}é",
}
local ALL = table.concat(HOSTILE)

-- A kernel with `text` in its file name, its own name, the keys of its captures and its strings.
local function make_kernel(text, shown)
  local source = ([[
    local captured = ...
    return function(x)
      x[0] = captured[%q][0] + captured[%q][1 + x[1] ]
      print(%q, x[0])
      assert(x[1] == 0, %q)
    end]]):format(text, text .. "2", shown, shown):gsub("\\\n", "\\n")
  local captured = {[text] = mw.buffer("i32", {40}), [text .. "2"] = {2, 3}}
  return mw.kernel(assert(load(source, "@" .. text))(captured), {name = text})
end

local one = {grid = 1, block = 1}

support.each_device({"cpu", "sim", "cuda"}, function(kind)
  it("a kernel full of hostile text gives the same result and the same words", function()
    local script = support.temp_file("text.lua", ([[
      local mw = require "moonwarp"
      local make_kernel, all = load(%q, "make_kernel", "b"), %q
      for n = 1, 255 do
        local name = debug.getupvalue(make_kernel, n)
        if name then debug.setupvalue(make_kernel, n, name == "mw" and mw or _G) end
      end
      for _, name in ipairs {all, "\n#error INJECTED\n\\"} do
        local kernel, x = make_kernel(name, all), mw.zeros("i32", 2)
        kernel:launch({grid = 1, block = 1}, x)
        mw.sync()
        x[1] = 1
        local _, message = pcall(function()
          kernel:launch({grid = 1, block = 1}, x)
          mw.sync()
        end)
        assert(message:find(":5: " .. all, 1, true), message)
      end]]):format(string.dump(make_kernel), ALL))
    local printed = support.succeeds(support.run {"--device", kind, script})
    assert.equal((ALL .. "\t42\n" .. ALL .. "\t43\n"):rep(2), printed)
  end)
end)

describe("generated code", function()
  -- The preprocessor removes comments and joins lines as the compiler will.
  it("has hostile text only in strings and comments", function()
    local x, sources = mw.zeros("i32", 2), {}
    for _, text in ipairs(HOSTILE) do
      for _, each in ipairs {text, text .. " INJECTED();"} do
        local kernel = make_kernel(each, each)
        sources[#sources + 1] = kernel:source(x) .. kernel:source(one, x) .. kernel:c_source(one, x)
      end
    end
    local code = table.concat(sources):gsub("\n%s*#%s*include[^\n]*", "")
    local bare = support.succeeds(support.exec({"cc", "-E", "-P", "-w", "-trigraphs", "-"},
      {stdin = code})):gsub("\\.", ""):gsub('"[^"\n]*"', "")
    assert.is_nil(bare:match("[^%w_]INJECTED[^%w_][^\n]*"))
    assert.is_nil(bare:match("[`$\x80-\xff][^\n]*"))
  end)

  it("refuses an architecture, a macro or a function name that is more than one", function()
    support.need_nvrtc()
    local x = mw.zeros("i32", 2)
    support.raises(function() make_kernel("a", "b"):ptx("sm_90 -DINJECTED", x) end, "sm_90 -D")
    support.raises(function() mw.module("", {defines = {["A\n#error INJECTED"] = 1}}) end, "name")
    support.raises(function() mw.cuda_function {name = "f(); INJECTED", params = {}} end, "name")
  end)

  it("keeps a module's name as a name", function()
    support.need_nvrtc()
    local x = mw.zeros("i32", 1)
    mw.module("__global__ void set(int *x) { *x = 7; }", {name = ALL}):kernel("set"):launch(one, x)
    assert.equal(7, x[0])
  end)

  it("is built under any cache and temporary folder", function()
    local folder = support.temp_dir() .. "/" .. ALL:gsub("/", "")
    support.succeeds(support.exec {"mkdir", folder})
    assert.equal("7\n", support.succeeds(support.run_script([[
      local mw = require "moonwarp"
      local x = mw.zeros("i32", 1)
      mw.kernel(function(b) b[0] = 7 end):launch({cover = 1}, x)
      print(x[0])]], {env = {TMPDIR = folder, MOONWARP_CACHE = folder}})))
  end)
end)

describe("a plan's DOT", function()
  it("has one node for a step, whatever its name", function()
    for _, text in ipairs {'"]; 9 -> 9; 8 [label="', 'a\\"\n}', "a\\", ALL} do
      local kernel, x = mw.kernel(function(b) b[0] = 1 end, {name = text}), mw.zeros("i32", 1)
      local dot = mw.plan(function() kernel:launch(one, x) end):dot()
      assert.equal("digraph plan {\n  node [shape=box];\n  1 [label=TEXT];\n}\n",
        (dot:gsub("\\.", ""):gsub('"[^"\n]*"', "TEXT")))
    end
  end)
end)

describe("a trace", function()
  it("is JSON in which a kernel's name is one string", function()
    support.need_program("python3")
    local path = support.temp_dir() .. "/trace.json"
    support.succeeds(support.run_script(([[
      local mw = require "moonwarp"
      mw.kernel(function(b) b[0] = 1 end, {name = %q}):launch({grid = 1, block = 1},
        mw.zeros("i32", 1))]]):format(ALL), {flags = {"--trace", path}}))
    local names = support.succeeds(support.exec {"python3", "-c", [[
import json, sys
trace = json.load(open(sys.argv[1], encoding="utf-8"))
for event in trace["traceEvents"] if isinstance(trace, dict) else trace:
    sys.stdout.buffer.write(event["name"].encode())]], path})
    support.contains(names, table.concat(HOSTILE, "", 1, #HOSTILE - 1), "\x1b\x01\u{2028}é")
  end)
end)
