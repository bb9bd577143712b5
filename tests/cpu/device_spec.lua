local support = require "support"

local FILL = [[
local mw = require "moonwarp"
local out = mw.zeros("i32", 4)
local fill = mw.kernel(function(b) b[mw.global_x()] = 7 end)
fill:launch({grid = 1, block = 4}, out)
print(out[3])
]]

local THREAD_COUNT = [[
local function threads()
  local status <close> = io.open("/proc/self/status")
  return tonumber(status:read("a"):match("Threads:%s*(%d+)"))
end
]]

local function run(source, env) return support.run_script(source, {device = "cpu", env = env}) end

local function fails(result, ...)
  assert.are.equal(1, result.status, result.output)
  support.contains(result.stderr, ...)
end

local function script(name, body)
  local path = support.temp_file(name, "#!/bin/sh\n" .. body)
  support.succeeds(support.exec {"chmod", "+x", path})
  return path
end

describe("the cpu device", function()
  describe("and the C compiler", function()
    it("says what to install when there is none", function()
      fails(run(FILL, {PATH = support.temp_dir(), MOONWARP_CC = false, MOONWARP_CACHE_MB = "0"}),
        "script.lua:4:", "needs a C compiler", "no cc, gcc or clang")
    end)

    it("does not swap the one that is named for another", function()
      fails(run(FILL, {MOONWARP_CC = "no-such-cc", MOONWARP_CACHE_MB = "0"}),
        "MOONWARP_CC ('no-such-cc') is not a program")
    end)

    it("shows what a failing one said", function()
      local compiler = script("cc", "echo 'the disk is on fire' >&2; exit 1")
      fails(run(FILL, {MOONWARP_CC = compiler}), "script.lua:4:", compiler, "the disk is on fire")
      fails(run(FILL, {MOONWARP_CC = script("cc", "exit 0")}), "failed")
    end)

    it("runs it once for each source, set of flags and compiler, with no shell", function()
      local log, temporary = support.temp_file("log", ""), support.temp_dir() .. "/a b;$c"
      support.succeeds(support.exec {"mkdir", temporary})
      local body = ('echo run >> %s; exec cc "$@"'):format(support.quote(log))
      local env = {
        MOONWARP_CC = script("c c; $(x)", body), MOONWARP_CACHE = support.temp_dir(),
        TMPDIR = temporary,
      }
      local function runs()
        assert.are.equal("7\n", support.succeeds(run(FILL, env)))
        return #support.read(log) // #"run\n"
      end
      assert.are.same({1, 1}, {runs(), runs()})
      env.MOONWARP_CFLAGS = "-O0  -DUNUSED"
      assert.are.equal(2, runs())
      support.write(env.MOONWARP_CC, "#!/bin/sh\n# a new version\n" .. body)
      assert.are.equal(3, runs())
      assert.are.same({}, support.lines("ls -A " .. support.quote(temporary)))
    end)

    it("works without a cache, but not without a place to build", function()
      local nowhere = support.temp_file("file", "") .. "/folder"
      assert.are.equal("7\n", support.succeeds(run(FILL, {MOONWARP_CACHE = nowhere})))
      fails(run(FILL, {MOONWARP_CACHE = nowhere, TMPDIR = nowhere}),
        "cannot make a folder", nowhere)
    end)

    it("refuses more flags than it has room for", function()
      fails(run(FILL, {MOONWARP_CFLAGS = ("-g "):rep(65)}), "MOONWARP_CFLAGS is too long")
    end)

    it("leaves out GCC's own flags for a compiler that refuses them", function()
      support.need_program("clang")
      local disguised = support.temp_file("cc", '#!/bin/sh\nexec clang "$@"\n')
      support.succeeds(support.exec {"chmod", "+x", disguised})
      assert.are.equal("7\n", support.succeeds(run(FILL, {MOONWARP_CC = disguised})))
    end)

    it("can use clang", function()
      support.need_program("clang")
      local source = 'package.path = "tests/?.lua" for seed = 1, 3 do '
        .. 'require("cpu.programs").check(seed) end'
      support.succeeds(run(source, {MOONWARP_CC = "clang"}))
    end)
  end)

  describe("and its threads", function()
    it("starts none until a launch is large enough", function()
      local output = support.succeeds(run(FILL .. THREAD_COUNT .. [[
        local before = threads()
        local large = mw.zeros("i32", 1 << 18)
        fill:launch({cover = #large, block = 4}, large)
        print(before, threads() - before, large[#large - 1])
      ]], {MOONWARP_THREADS = 3}))
      -- QEMU has one of its own from the start, and a sanitizer may add one.
      assert.matches(("^7\n%d\t[23]\t7\n$"):format(support.emulated and 2 or 1), output)
    end)

    it("has as many as the cores that it may use", function()
      support.need_program("taskset")
      local core = support.read("/proc/self/status"):match("Cpus_allowed_list:%s*(%d+)")
      local result = support.exec({
        "taskset", "-c", core, support.moonwarp, "-e", "print(mw.device('cpu').details)",
      }, {env = {MOONWARP_THREADS = false}})
      support.contains(support.succeeds(result), "1 thread,")
    end)

    it("refuses a count that makes no sense", function()
      for _, count in ipairs {"0", "-1", "two", "3x", "100000"} do
        fails(run(FILL, {MOONWARP_THREADS = count}),
          "MOONWARP_THREADS must be a whole number from 1 to 1024, not '" .. count .. "'")
      end
    end)

    for _, count in ipairs {1, 5} do
      it("runs each block once, and lets blocks wait for each other, on " .. count, function()
        support.succeeds(run([[
          local mw = require "moonwarp"
          local visit = mw.kernel(function(b) mw.atomic_add(b, mw.global_id(), 1) end)
          for _, grid in ipairs {{1}, {7, 5, 3}, {1, 999}, {100003}} do
            local visits = mw.zeros("i32", mw.grid(table.unpack(grid)):count())
            for _ = 1, 20 do visit:launch({grid = grid, block = 1}, visits) end
            assert(visits:bytes() == ("i4"):pack(20):rep(#visits))
          end
          local relay = mw.kernel(function(b, step)
            local own = mw.block_idx_x()
            local other, seen = own + step, 0
            while other >= 0 and other < #b and seen == 0 do seen = mw.atomic_load(b, other) end
            mw.atomic_store(b, own, seen + 1)
          end)
          for step, last in pairs {[-1] = 199, [1] = 0} do
            local chain = mw.zeros("i32", 200)
            relay:launch({grid = #chain, block = 1}, chain, step)
            assert(chain[last] == 200)
          end
          local rotate = mw.kernel(function(b)
            local i = mw.global_x()
            if i >= #b then return end
            for _ = 1, 10 do
              local next = b[(i + 1) % #b]
              mw.sync_grid()
              b[i] = next + i
              mw.sync_grid()
            end
          end)
          local ring = mw.zeros("i32", 1000)
          rotate:launch({grid = 40, block = 33}, ring)
          assert(ring[0] == 45 and ring[999] == 999 + 36)
        ]], {MOONWARP_THREADS = count}))
      end)
    end
  end)

  it("stops endless loops of either form at Ctrl-C", function()
    for _, loop in ipairs {
      "{grid = 4, block = 1}, function(b) while b[0] == 0 do end end",
      "{grid = 4, block = 64}, function(b) for _ = 0, 1 << 60 do b[mw.global_x()] = 0 end end",
      "{grid = 4, block = 64}, function(b) while mw.atomic_load(b, 0) == 0 do end end",
      "{grid = {1 << 30, 65535}, block = 1}, function(b) b[0] = 0 end",
    } do
      local result = run(([[
        local mw = require "moonwarp"
        local config, fn = %s
        local kernel, b = mw.kernel(fn), mw.zeros("i32", 256)
        kernel:info(config, b)
        os.execute("(sleep 0.1; kill -INT $PPID) &")
        kernel:launch(config, b)
      ]]):format(loop))
      support.contains(result.stderr, "interrupted")
    end
  end)

  it("refuses at once a grid that must meet and cannot fit in memory", function()
    local mw = require "moonwarp"
    local kernel = mw.kernel(function() mw.sync_grid() end)
    support.raises(function() kernel:launch {grid = {1 << 30, 2}, block = 1024} end,
      "device_spec.lua:", "sync_grid needs all 2147483648 blocks at once")
    kernel:launch {grid = 3, block = 1024}
  end)

  it("runs CUDA C++ on its own buffers", function()
    support.need_nvrtc()
    local mw = require "moonwarp"
    local twice = mw.module [[__global__ void twice(int *b) { b[threadIdx.x] *= 2; }]]
      :kernel("twice")
    local numbers = mw.buffer("i32", {1, 2, 3})
    twice:launch({grid = 1, block = 3}, numbers)
    assert.are.equal("cpu", numbers.device.kind)
    assert.are.same({2, 4, 6}, numbers:totable())
  end)

  it("fills a large buffer to its end", function()
    local mw = require "moonwarp"
    local numbers = mw.zeros("i16", (3 << 20) + 5)
    numbers:slice(1, #numbers - 2):fill(258)
    assert.is_true(numbers:bytes() == "\0\0" .. ("\2\1"):rep(#numbers - 2) .. "\0\0")
  end)
end)
