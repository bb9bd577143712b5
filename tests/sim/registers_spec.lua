-- Registers that share a row of the simulator's frame must not disturb each other.
local mw = require "moonwarp"
local support = require "support"

local function run(body)
  local path = support.temp_file("rows.ptx", [[
    .version 7.0
    .target sm_75
    .address_size 64
    .visible .entry run(.param .u64 out) {
      .reg .pred %p<4>;
      .reg .b32 %r<8>;
      .reg .b64 %out;
      ld.param.u64 %out, [out];
    ]] .. body .. "ret; }")
  local out = mw.zeros("i32", 1)
  mw.module_file(path):kernel("run"):launch({grid = 1, block = 1}, out)
  return out[0]
end

describe("a register", function()
  support.each_device({"sim"}, function()
    it("keeps its value past its last mention, for a loop's next turn", function()
      assert.equal(3 * 7, run [[
        mov.u32 %r0, 7; mov.u32 %r1, 0; mov.u32 %r2, 0;
        LOOP: add.u32 %r1, %r1, %r0;
        add.u32 %r3, %r2, 1; mov.u32 %r2, %r3;
        setp.lt.u32 %p0, %r2, 3; @%p0 bra LOOP;
        st.global.u32 [%out], %r1;]])
    end)

    it("keeps it before its first mention, through backward branches that overlap", function()
      assert.equal(7, run [[
        mov.u32 %r0, 0;
        FIRST: add.u32 %r1, %r0, 1; mov.u32 %r0, %r1;
        setp.eq.u32 %p0, %r0, 2; @%p0 bra USE;
        bra SET;
        SECOND: bra FIRST;
        SET: mov.u32 %r2, 7;
        bra SECOND;
        USE: st.global.u32 [%out], %r2;]])
    end)

    it("that only counts does not hide a deadlock, in the row of one that ended a loop", function()
      support.raises(function()
        run [[
          mov.u32 %r0, 0;
          COUNT: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 3; @%p0 bra COUNT;
          mov.u32 %r1, 0;
          WAIT: add.u32 %r1, %r1, 1;
          ld.volatile.global.u32 %r2, [%out]; setp.eq.u32 %p1, %r2, 0; @%p1 bra WAIT;
          st.global.u32 [%out], %r1;]]
      end, "deadlock")
      assert.equal("deadlock", mw.findings(true)[1].kind)
    end)
  end)
end)
