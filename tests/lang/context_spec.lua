-- Intrinsics on the host, mock threads, and what only the `lua` device does.
local mw = require "moonwarp"
local support = require "support"

local raises = support.raises
local config = {grid = {3, 2, 2}, block = {8, 4, 2}}

describe("an intrinsic", function()
  it("is userdata, listed by name, that describes itself", function()
    local count = 0
    for name, intrinsic in pairs(mw.intrinsics) do
      assert.are.equal("userdata", type(intrinsic))
      assert.are.equal(mw[name], intrinsic)
      assert.are.equal(name, intrinsic.name)
      assert.is_true(#intrinsic.cuda > 0 and #intrinsic.doc > 0 and #intrinsic.group > 0)
      count = count + 1
    end
    assert.is_true(count > 46)
    assert.are.same({"sqrtf", "atomicCAS", "threadIdx.x", "__syncthreads()"},
      {mw.sqrt.cuda, mw.atomic_cas.cuda, mw.thread_idx_x.cuda, mw.sync_threads.cuda})
    assert.are.equal("intrinsic pow(x, y)", tostring(mw.pow))
  end)

  it("is used by the behaviour suite", function()
    local suite = table.concat(support.lines("cat tests/behaviour/*_spec.lua"), "\n")
    for name in pairs(mw.intrinsics) do assert(suite:find("mw%." .. name .. "%f[^%w_]"), name) end
  end)

  it("other than maths and casts is an error outside a kernel", function()
    local thread = mw.thread(0, 0, config)
    for name, intrinsic in pairs(mw.intrinsics) do
      if not (intrinsic.group == "maths" or intrinsic.group == "cast" or name == "unroll") then
        local arguments = {}
        for _ in intrinsic.params:gsub("%[.*", ""):gmatch("%w+") do table.insert(arguments, 1) end
        raises(function() intrinsic(table.unpack(arguments)) end, "context_spec.lua:",
          name .. " has no meaning outside a kernel")
        assert.is_function(thread[name], name)
      end
    end
  end)

  it("checks its arguments", function()
    raises(function() mw.sqrt() end, "sqrt(x) was given 0 arguments")
    raises(function() mw.min(1, 2, 3) end, "min(x, y) was given 3 arguments")
    raises(function() mw.warp_shfl(1) end, "was given 1 argument")
    raises(function() mw.pow(2, "3") end, "argument 2 of pow must be a number, not string")
    raises(function() mw.clz(0.5) end, "argument 1 of clz has no integer representation")
  end)
end)

describe("a mock thread", function()
  local thread = mw.thread({5, 2, 1}, {2, 1, 0}, config)

  it("answers index queries, as methods and inside run", function()
    local expected = {
      thread_idx_x = 5, thread_idx_y = 2, thread_idx_z = 1, block_idx_x = 2, block_idx_y = 1,
      block_idx_z = 0, block_dim_x = 8, block_dim_y = 4, block_dim_z = 2, grid_dim_x = 3,
      grid_dim_y = 2, grid_dim_z = 2, global_x = 21, global_y = 6, global_z = 1, global_id = 373,
      warp_id = 1, lane_id = 21, warp_size = 32, is_block_leader = false, is_warp_leader = false,
    }
    for name, value in pairs(expected) do
      assert.are.equal(value, thread[name](thread), name)
      assert.are.equal(value, thread:run(mw[name]), name)
    end
    assert.are.equal("block 2,1,0 thread 5,2,1", tostring(thread))
  end)

  it("takes a number or a short list as an index, and a config with cover", function()
    assert.are.equal(3 * 256 + 7, mw.thread(7, {3}, mw.config {cover = 1000}):global_x())
  end)

  it("refuses an index outside its launch", function()
    raises(function() mw.thread({8}, {0}, config) end, "context_spec.lua:", "thread index x is 8")
    raises(function() mw.thread({0}, {0, -1}, config) end, "block index y is -1", "0 to 1")
    raises(function() mw.thread({0.5}, {0}, config) end, "thread index x is 0.5")
    raises(function() mw.thread("x", {0}, config) end, "must be a number or {x, y, z}")
    raises(function() mw.thread(0, 0) end, "config")
  end)

  it("is the context only during run, which nests and passes values both ways", function()
    local other = mw.thread(1, 0, config)
    assert.are.same({1, 5, "a"}, {thread:run(function(a)
      assert.are.equal(thread, mw.context())
      return other:run(mw.thread_idx_x), mw.thread_idx_x(), a
    end, "a")})
    raises(function() thread:run(error, "stop") end, "stop")
    raises(mw.context, "outside a kernel")
    local paused = coroutine.wrap(function() thread:run(coroutine.yield) end)
    paused()
    raises(mw.lane_id, "outside a kernel")
  end)

  it("runs a kernel's function as the only thread that has not returned", function()
    local total = mw.zeros("i32", 1)
    assert.are.same({21, 1 << 21, 7}, {thread:run(function()
      local tile = mw.shared("i32", 64)
      tile[3] = mw.lane_id()
      mw.sync_threads()
      mw.atomic_add(total, 0, tile[3])
      return mw.atomic_load(total, 0), mw.warp_ballot(true), mw.block_sum(7)
    end)})
  end)

  it("reports misuse at the script's line", function()
    local function refuses(fn, text)
      raises(function() thread:run(fn) end, "context_spec.lua:", text)
    end
    local x = mw.zeros("f32", 4)
    refuses(function() mw.atomic_add(x, 4, 1) end, "index 4 out of bounds")
    refuses(function() mw.atomic_add(x, 0.5, 1) end, "an index must be an integer")
    refuses(function() mw.atomic_add({}, 0, 1) end, "expected an array with one axis")
    refuses(function() mw.store_vector(x, 0, 1, 2) end, "takes 4 values of f32, not 2")
    refuses(function() mw.warp_any(0) end, "0 is true")
    refuses(function() mw.warp_shfl(1, 0, 3) end, "must be 1, 2, 4, 8, 16 or 32, not 3")
    refuses(function() mw.sync_warp(1) end, "0x00000001 of sync_warp leaves out the calling lane")
    refuses(function() mw.shared("f32", 1, 1, 1, 1, 1, 1, 1) end, "1 to 6 axes")
    refuses(function() mw.array("f32", 1.5) end, "1.5")
  end)
end)

describe("the very function runs", function()
  support.each_device({"lua"}, function()
    it("under the caller's debug hook", function()
      local function fn(x)
        local mine = mw.global_x() * 2
        x[0] = mine
      end
      local kernel, x, seen = mw.kernel(fn), mw.zeros("i32", 1), {}
      debug.sethook(function(_, line)
        if debug.getinfo(2, "f").func == fn and line == debug.getinfo(fn).linedefined + 2 then
          seen[#seen + 1] = select(2, debug.getlocal(2, 2))
        end
      end, "l")
      local ok, message = pcall(kernel.launch, kernel, {grid = 2, block = 2}, x)
      debug.sethook()
      assert(ok, message)
      assert.are.same({0, 2, 4, 6}, seen)
    end)

    it("until a deadlock, which is an error", function()
      local kernel = mw.kernel(function()
        if mw.thread_idx_x() < 5 then mw.sync_threads() else mw.sync_warp() end
      end)
      raises(function() kernel:launch {grid = 1 << 20, block = 8} end, "context_spec.lua:",
        "deadlock: sync_threads waits", "(block 0,0,0 thread 0,0,0)")
    end)

    it("in later blocks while earlier ones poll for them", function()
      local flags = mw.buffer("i32", {0, 0, 0, 1})
      mw.kernel(function()
        local b = mw.block_idx_x()
        while mw.atomic_load(flags, b + 1) == 0 do end
        mw.atomic_store(flags, b, flags[b + 1] + 1)
      end):launch {grid = 3, block = 1}
      assert.are.same({4, 3, 2, 1}, flags:totable())
    end)
  end)
end)
