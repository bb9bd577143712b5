-- Shared and per-thread arrays, views, 16-byte accesses and barriers.
local mw = require "moonwarp"
local support = require "support"

local function list(count, value)
  local values = {}
  for i = 0, count - 1 do values[i + 1] = value(i) end
  return values
end

local function itself(i) return i end

describe("in a kernel", function()
  support.each_device({cubins = true}, function()
    it("each mw.shared call is an array for a block, and mw.array one for a thread", function()
      local function tile() return mw.shared("i32", 3, 5) end
      local out = mw.zeros("i32", 30)
      mw.kernel(function()
        local x, y, id = mw.thread_idx_x(), mw.thread_idx_y(), mw.global_id()
        local a, b, own = tile(), tile(), mw.array("u8", 2, 4)
        a[y][x], b[y][x] = id, 1000 * id
        for i = 0, 7 do own[i // 4][i % 4] = 256 + id + i end
        mw.sync_threads()
        out[id] = a[2 - y][4 - x] + b[0][0] + 100 * own[1][id % 4] + a:dim(1) - #own
      end):launch({grid = 2, block = {5, 3}})
      assert.are.same(list(30, function(id)
        local first = id - id % 15
        return first + 14 - id % 15 + 1000 * first + 100 * (id + 4 + id % 4) + 3
      end), out:totable())
    end)

    it("a variable swaps arrays between barriers, after some threads have returned", function()
      local out = mw.zeros("i64", 37)
      mw.kernel(function(n)
        local t = mw.thread_idx_x()
        if t >= n then return end
        local from, to = mw.shared("i64", 64), mw.shared("i64", 64)
        from[t] = t
        local step = 1
        while step < n do
          mw.sync_threads()
          to[t] = from[t] + (t >= step and from[t - step] or 0)
          from, to, step = to, from, step * 2
        end
        out[t] = from[t]
      end):launch({grid = 1, block = 64}, 37)
      assert.are.same(list(37, function(t) return t * (t + 1) // 2 end), out:totable())
    end)

    it("dynamic shared memory spans the config's bytes, whatever its type", function()
      local out = mw.zeros("i64", 4)
      local kernel = mw.kernel(function()
        local fixed, words = mw.shared("i32", 4), mw.dynamic_shared("u32")
        local bytes = mw.dynamic_shared("u8")
        if mw.thread_idx_x() == 1 then fixed[0], words[0], words[#words - 1] = 7, 1, 0x04030201 end
        mw.sync_threads()
        if mw.is_block_leader() then
          out[0], out[1], out[2], out[3] = #words, #bytes, bytes[4 * #words - 2], fixed[0]
        end
      end)
      kernel:launch({grid = 1, block = 2, shared = 10})
      assert.are.same({2, 10, 3, 7}, out:totable())
      kernel:launch({grid = 1, block = 2, shared = 48 * 1024})
      assert.are.same({12 * 1024, 48 * 1024, 3, 7}, out:totable())
    end)

    it("rows, slices and reshapes are views, and arguments may alias", function()
      local cube, out = mw.buffer("i16", list(24, itself)):reshape(2, 3, 4), mw.zeros("i64", 8)
      mw.kernel(function(a, same, one)
        local row = a[one][2]
        local part = a[one]:slice(one, 2)
        local flat = part:reshape(8)
        out[0], out[1], out[2], out[3] = #a, a:dim(2), #part, row[one]
        flat[5] = -1
        out[4], out[5] = same[1][2][1], row:slice(one, 3):slice(one, 2)[1]
        out[6], out[7] = a:reshape(4 * one, 6)[3][one], #row:slice(4, 0)
      end):launch({grid = 1, block = 1}, cube, cube, 1)
      assert.are.same({2, 4, 2, 21, -1, 23, 19, 0}, out:totable())
    end)

    it("load_vector and store_vector move 16 bytes, wherever the view starts", function()
      local turn = mw.kernel(function(floats, doubles, bytes)
        local t, tile = mw.thread_idx_x(), mw.shared("f32", 8)
        mw.store_vector(tile, 4 * t, mw.load_vector(floats, 4 * t))
        mw.sync_threads()
        local a, b, c, d = mw.load_vector(tile, 4 - 4 * t)
        mw.store_vector(floats, 4 * t, d, c, b, a)
        local x, y = mw.load_vector(doubles, 2 * t)
        mw.store_vector(doubles, 2 * t, y, x + 1)
        if t == 0 then mw.store_vector(bytes, 0, mw.load_vector(bytes, 16)) end
      end)
      for first = 0, 1 do
        local function view(dtype, count)
          return mw.buffer(dtype, list(count + first, function(i) return i - first end))
            :slice(first, count)
        end
        local floats, doubles, bytes = view("f32", 8), view("f64", 4), view("i8", 32)
        turn:launch({grid = 1, block = 2}, floats, doubles, bytes)
        assert.are.same({7, 6, 5, 4, 3, 2, 1, 0}, floats:totable())
        assert.are.same({1, 1, 3, 3}, doubles:totable())
        assert.are.same(list(32, function(i) return i % 16 + 16 end), bytes:totable())
      end
    end)

    it("an index may pass 2^31, and so may a row's offset", function()
      local length = (1 << 31) + 64
      local big <close> = mw.empty("u8", length)
      mw.kernel(function(rows)
        local t = mw.thread_idx_x()
        big[#big - 1 - t] = t
        rows[#rows - 2][t] = big[(1 << 31) + 63 - t] + 100
      end):launch({grid = 1, block = 32}, big:reshape(length // 32, 32))
      assert.are.same(list(64, function(i) return i < 32 and i + 100 or 63 - i end),
        big:slice(1 << 31):totable())
    end)

    it("sync_grid waits for every block's threads that have not returned", function()
      local cells = mw.buffer("i32", list(100, itself))
      mw.kernel(function(rounds)
        local id = mw.global_x()
        if id >= #cells then return end
        for _ = 1, rounds do
          local v = cells[(id + 41) % #cells]
          mw.sync_grid()
          cells[id] = v
          mw.sync_grid()
        end
      end):launch({grid = 4, block = 40}, 3)
      assert.are.same(list(100, function(i) return (i + 123) % 100 end), cells:totable())
    end)

    it("sync_cluster waits for a cluster's blocks, which cluster_rank numbers", function()
      local ranks, out = mw.zeros("i32", 2, 4), mw.zeros("i32", 2, 4)
      mw.kernel(function()
        local x, y = mw.block_idx_x(), mw.block_idx_y()
        mw.dependency_wait()
        if mw.is_block_leader() then ranks[y][x] = 10 * x + mw.cluster_rank() end
        mw.sync_cluster()
        if mw.thread_idx_x() == 2 then out[y][x] = ranks[y ~ 1][x ~ 1] end
        mw.dependency_trigger()
      end):launch({grid = {4, 2}, block = 3, cluster = {2, 2}})
      assert.are.same({{13, 2, 33, 22}, {11, 0, 31, 20}}, out:totable())
    end)
  end)
end)
