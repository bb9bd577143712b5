-- scripts/hosts/moonwarp_ffi.lua, under luajit. Each test is a process.
local support = require "support"

local MODULE = support.root .. "/scripts/hosts/moonwarp_ffi.lua"

-- It is one line, so that a test's lines have their own numbers.
local PRELUDE = ([[
local ffi, moonwarp = require "ffi", require "moonwarp_ffi"
local function collect() for _ = 1, 4 do collectgarbage() end end
local function raises(part, fn, ...)
  local ok, message = pcall(fn, ...)
  assert(not ok, "no error: " .. part)
  assert(message:find(part, 1, true), message)
end
local function open(script, options)
  local state = moonwarp.open(options)
  state:load("mw = require 'moonwarp' function echo(...) return ... end " ..
    "function run(text, ...) return assert(load(text, '=run'))(...) end " .. (script or ""))
  return state
end
]]):gsub("\n", " ")

local function luajit(source, device, env)
  support.need_program("luajit")
  env = env or {}
  env.LUA_PATH, env.MOONWARP_DEVICE = support.root .. "/scripts/hosts/?.lua;;", device or "lua"
  env.MOONWARP_LIBRARY, env.LD_PRELOAD = support.build .. "/libmoonwarp.so", support.sanitizer
  env.MALLOC_PERTURB_ = "165" -- so that freed memory does not keep its values
  local script = support.temp_file("host.lua", PRELUDE .. source)
  return support.succeeds(support.exec({"luajit", script}, {env = env}))
end

it("the FFI module declares only what moonwarp.h does, word for word", function()
  local function tokens(text)
    return " " .. text:gsub("//[^\n]*", ""):gsub("[^%w_%s]", " %0 "):gsub("%s+", " ") .. " "
  end
  local header = tokens(support.read(support.root .. "/include/moonwarp.h")):gsub("MW_API ", "")
  local text = tokens(support.read(MODULE):match("DECLARATIONS = %[%[(.-)%]%]"))
  local count = 0
  for declaration in text:gsub("%b{}", function(body) return (body:gsub(";", "@")) end)
    :gmatch("[^;]+;") do
    local wanted = declaration:gsub("@", ";"):gsub("^ +", " ")
    assert(header:find("[;}] ?" .. wanted:gsub("%p", "%%%0")), wanted)
    count = count + 1
  end
  assert.is_true(count > 30)
end)

support.each_device(function(kind)
  it("LuaJIT runs a kernel on its own array, and reads a buffer", function()
    assert.equal("kernel\n2.5\t7.5\t7.5\n", luajit([=[
      local state = open [[
        local scale = mw.kernel(function(x, a)
          local i = mw.global_x()
          if i == 0 then print("kernel") end
          x[i] = a * x[i]
        end)
        function step(shared, a)
          local x = shared.device == mw.device() and shared or shared:to(mw.device())
          scale:launch({grid = 1, block = 3}, x, a)
          if x ~= shared then shared:copy(x) end
          return x:to(mw.device())
        end]]
      local x = ffi.new("float[3]", 1, 2, 3)
      local y = state:call("step", x, 2.5):read(ffi.new("float[3]"))
      print(x[0], x[2], y[2])]=], kind))
  end)
end)

describe("LuaJIT", function()
  it("runs the example in docs/embedding.md", function()
    local source = support.read(support.root .. "/docs/embedding.md"):match("```luajit\n(.-)```")
    assert.equal(source:match("%-%-> (%S+)") .. "\n", luajit(source))
  end)

  it("passes values both ways", function()
    luajit [=[
      local state = open()
      local a, b, c, d, e, f = state:call("echo", 1.5, nil, false, "é", -7, 2 ^ 60)
      assert(a == 1.5 and b == nil and c == false and d == "é" and e == -7 and f == 2 ^ 60)
      assert(select("#", state:call("echo")) == 0)
      assert(state:call("echo", 9007199254740993LL) == 9007199254740993LL)
      for value, kind in pairs {[3] = "integer", [3.5] = "float", [1 / 0] = "float",
        [ffi.new("double", 3)] = "float", [3ULL] = "integer"} do
        assert(state:call("run", "return math.type(...)", value) == kind)
      end
      assert(1 / state:call("echo", -1 / math.huge) == -1 / 0)
      assert(state:call("run", "local t = ... return #t .. t[2] .. t.inner.name .. t.x[1]",
        {"a", "b", inner = {name = "c"}, x = ffi.new("int[2]", 4, 5)}) == "2bc5")]=]
  end)

  it("gets a script's error with its line, and its own mistake with its own", function()
    local output = luajit [=[
      local state = open "\nfunction fail() error('no') end"
      print(select(2, pcall(state.call, state, "fail")), state.failure)
      print(select(2, pcall(function() state:call("absent") end)), state.failure)
      print(select(2, pcall(function() moonwarp.open {devise = "cpu"} end)))
      print(state:call("echo", 1), state.failure)]=]
    assert.equal("script:2: no\terror\n" ..
      "host.lua:3: the script has no function 'absent'\tinvalid\n" ..
      "host.lua:4: there is no option 'devise'\n1\tnil\n", (output:gsub("[^\n]*/host", "host")))
  end)

  it("is refused what cannot work, by name", function()
    luajit [=[
      local state, cycle, floats = open(), {}, ffi.new("float[2][3]")
      cycle[1] = cycle
      local function call(part, ...) raises(part, state.call, state, ...) end
      local function share(part, ...) raises(part, state.share, state, ...) end
      call("argument 2 is a function", "echo", 1, print)
      call("argument 1 has a zero byte", "echo", "a\0b")
      call("is it cyclic?", "echo", cycle)
      call("a key outside the list in argument 1 must be a string", "echo", {[2] = 1})
      call("more than 16 results", "run", "return ('x'):rep(17):byte(1, -1)")
      call("another state's buffer", "echo", open():share(floats))
      share("needs 28 bytes, but there are only 24", floats, {shape = {7}})
      share("24 bytes are no whole number of vec4", floats, {type = "vec4"})
      share("a length must be a whole number", floats, {shape = {1.5}})
      share("from 1 to 6 axes", floats, {shape = {}})
      share("f31", floats, {type = "f31"})
      share("a pointer needs a shape", ffi.cast("float *", floats))
      share("needs a type", ffi.cast("void *", floats), {shape = {1}})
      share("must be a whole FFI array", floats[1])
      share("not userdata", io.stdout)
      local buffer = state:share(floats)
      raises("has 24 bytes, but the memory has 4", buffer.read, buffer, ffi.new("float[1]"))
      raises("const", buffer.read, buffer, ffi.new("const float[6]"))
      raises("has gaps", buffer.pointer, state:call("run", "return (...):t()", buffer))
      raises("with a colon", state.call, "echo")
      raises("nowhere", moonwarp.open, {device = "nowhere"})
      buffer:free()
      raises("has been freed", buffer.pointer, buffer)
      call("has been freed", "echo", buffer)
      state:close()
      state:close()
      call("the state is closed", "echo")]=]
  end)

  it("restricts a script, and limits it", function()
    luajit [=[
      local state = open(nil,
        {restricted = true, lua_bytes = 2 ^ 23, buffer_bytes = 2 ^ 20, seconds = 10})
      assert(state:call("run", "return io == nil"))
      for _, text in ipairs {"local s = ('x'):rep(1 << 24)", "mw.zeros('u8', 1 << 26)"} do
        assert(not pcall(state.call, state, "run", text) and state.failure == "no memory")
      end
      state = moonwarp.open {seconds = 0.02}
      raises("time limit", state.load, state, "while true do end")
      assert(state.failure == "timed out")]=]
  end)

  it("runs with no compiler from a pack, by its path or its bytes", function()
    local script, pack = support.temp_file("job.lua", [[
      local mw = require "moonwarp"
      local x = mw.buffer("i32", {20})
      mw.kernel(function(b) b[0] = b[0] + 1 end):launch({grid = 1, block = 1}, x)
      print(x[0])]]), support.temp_dir() .. "/job.pack"
    support.succeeds(support.run {"--device", "cpu", "--pack", pack, script})
    assert.equal("21\n21\n", luajit(("local script, pack = %q, %q"):format(script, pack) .. [[
      local bytes = io.open(pack, "rb"):read("*a")
      moonwarp.open {device = "cpu", pack = pack}:load_file(script)
      moonwarp.open {device = "cpu", pack_bytes = bytes, restricted = true}:load_file(script)
      raises("compiler", function() moonwarp.open():load_file(script) end)
      raises("damaged", moonwarp.open, {pack_bytes = bytes:sub(1, -9)})]],
      "cpu", {MOONWARP_CC = "/nonexistent", MOONWARP_CACHE = support.temp_dir()}))
  end)

  it("follows a file", function()
    luajit(("local path = %q"):format(support.temp_dir() .. "/live.lua") .. [=[
      local function save(text) local file = io.open(path, "w") file:write(text) file:close() end
      local state = moonwarp.open()
      save "return {get = function() return 1 end}"
      state:load_file(path)
      assert(not state:reload())
      save "\nreturn {"
      raises("live.lua:2:", state.reload, state)
      save "return {get = function() return 2 end}"
      assert(state:reload() and state:call("get") == 2)
      state:revert()
      assert(state:call("get") == 1)]=])
  end)

  it("shares arrays, structs and buffers with no copy", function()
    luajit [=[
      local state, grid = open(), ffi.new("int16_t[?][3]", 2)
      local shared = state:share(grid)
      assert(shared.type == "i16" and table.concat(shared.shape, " ") == "2 3")
      grid[1][2] = 7
      state:call("run", "local b = ... b[0][1] = b[1][2] + 1", shared)
      assert(grid[0][1] == 8 and shared:pointer() == ffi.cast("int16_t *", grid))
      for _, fixed in ipairs {state:share(grid, {read_only = true}), ffi.new("const int[1][1]")} do
        raises("read-only", state.call, state, "run", "(...)[0][0] = 1", fixed)
      end

      local made = state:call("run", "kept = mw.zeros('vec2', 2) return kept")
      made:write(ffi.new("float[4]", 1, 2, 3, 4))
      made:pointer()[3] = 9
      assert(state:call("run", "return kept[1].x + kept[1].y") == 12)

      ffi.cdef "typedef struct { float pos[3]; void *owner; int32_t cells[4]; } particle;"
      state:struct("particle", "particle", {pos = "vec3", cells = {"i32", 4}})
      local particles = ffi.new("particle[?]", 2)
      particles[1].pos[2] = 5
      local same = state:call("run", "local b = ... b[0].pos = b[1].pos return b", particles)
      assert(particles[0].pos[2] == 5 and same:pointer()[0].pos[2] == 5)
      raises("no field 'mass'", state.struct, state, "other", "particle", {mass = "f32"})]=]
  end)

  it("keeps lent memory for just as long as the script can reach it", function()
    luajit [=[
      local state, freed = open(), 0
      local function array()
        return ffi.gc(ffi.new("int[1]", 42), function() freed = freed + 1 end)
      end
      local function settle()
        collect()
        state:call("run", "collectgarbage()")
        collect()
        return freed
      end
      state:call("run", "a, b = ...", array(), state:share(array()))
      assert(settle() == 0 and state:call("run", "return a[0] + b[0]") == 84)
      state:call("run", "a = nil")
      assert(settle() == 1)
      state:call("run", "return b"):free()
      collect()
      assert(freed == 2)
      raises("freed", state.call, state, "run", "return b[0]")
      pcall(state.share, state, array(), {type = "i32", shape = {0, 2 ^ 53, 2 ^ 53, -1}})
      assert(settle() == 3)]=]
  end)

  it("may drop or close a state, its buffers and their pointers in any order", function()
    luajit [=[
      for _, order in ipairs {"sbp", "spb", "bsp", "bps", "psb", "pbs", "cbps", "bcsp", "pcsb"} do
        local held, freed = {}, false
        local function make()
          held.s = open(nil, {print = function() return held.s end})
          local array = ffi.gc(ffi.new("int[1]", 42), function() freed = true end)
          held.b = {held.s:call("run", "kept = ... return kept, mw.buffer('i32', {43})", array)}
          held.p = {held.b[1]:pointer(), held.b[2]:pointer()}
        end
        coroutine.wrap(make)()
        for step in order:gmatch(".") do
          assert(not freed or order:find("c"), order)
          if step == "c" then held.s:close() else held[step] = nil end
          collect()
          assert(not held.p or not freed and held.p[1][0] == 42 and held.p[2][0] == 43, order)
        end
        assert(freed, order)
      end]=]
  end)

  it("ends with everything still open, and the module loaded twice", function()
    assert.equal("last\t42\n", luajit [=[
      early = newproxy(true)
      getmetatable(early).__gc = function() buffer:free() state:close() end
      state = open [[
        function keep(b) x = setmetatable({}, {__gc = function() print('last', b[0]) end}) end]]
      buffer = state:share(ffi.new("int[1]", 42))
      pointer = buffer:pointer()
      state:call("keep", buffer)
      package.loaded.moonwarp_ffi, moonwarp = nil, nil
      collect()
      other = require "moonwarp_ffi".open()]=])
  end)

  it("collects the buffers that a loop drops, though they are small in its own heap", function()
    luajit [=[
      local state = open(nil, {buffer_bytes = 2 ^ 25})
      for _ = 1, 40 do state:call("run", "return mw.empty('u8', 1 << 22)") end]=]
  end)

  it("takes output in handlers, which may fail, and may free or close but not call", function()
    luajit [=[
      local state, buffer, act
      local lines = {}
      state = open(nil, {print = function(line) lines[#lines + 1] = line act() end,
        warn = function(line) lines[#lines + 1] = "!" .. line end})
      local function say() state:call("run", "print(1, 'a') warn('b')") end
      act = function() error("handler", 0) end
      raises("handler", say)
      assert(table.concat(lines, "|") == "1\ta|!b")
      act = function() state:call("echo") end
      raises("busy state", say)
      act = coroutine.yield
      raises("yield", coroutine.wrap(say))
      buffer = state:share(ffi.new("int[1]"))
      act = function() buffer:free() state:close() collect() end
      say()
      raises("closed", say)]=]
  end)

  it("has callbacks from a loop that has been hot with none", function()
    assert.equal("loud\n", luajit [=[
      jit.opt.start("hotloop=1", "hotexit=1")
      local state = open "function step(b, i) b[0] = i if i == 900 then print('loud') end end"
      local steady, sum = state:share(ffi.new("int[1]")), 0
      local pointer = steady:pointer()
      for i = 1, 1000 do
        local loan = i > 800 and state:share(ffi.new("int[1]")) or state:call("echo", steady)
        state:call("step", steady, i)
        sum = sum + pointer[0]
        if i > 800 then loan:free() end
      end
      assert(sum == 500500)]=])
  end)
end)
