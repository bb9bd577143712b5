-- What PTX instructions compute, and how unknown and malformed ones are refused.
local instructions = require "sim.instructions"
local mw = require "moonwarp"
local support = require "support"

local function check(cases)
  local path = support.temp_file("cases.ptx", instructions.ptx(cases))
  local results, wrong = mw.zeros("i64", #cases), {}
  mw.module_file(path):kernel("run"):launch({grid = 1, block = 1}, results)
  for i, case in ipairs(cases) do
    if results[i - 1] ~= case[2] then
      wrong[#wrong + 1] = ("%s gave 0x%X, not 0x%X"):format(case[1], results[i - 1], case[2])
    end
  end
  assert.are.same({}, wrong)
end

-- Each lane asks about a block's shared memory, and then loops for longer than the lanes before it.
local RANKS = [[
.version 9.0
.target sm_90
.address_size 64
.visible .entry ranks(.param .u64 .ptr .global .align 4 results) .reqntid 4 .maxnreg 64 {
  .shared .u32 cell;
  .reg .u32 lane, n, sum; .reg .u64 out, at, top; .reg .pred p;
  ld.param.u64 out, [results]; mov.u32 lane, %tid.x; mov.u32 n, %ctaid.x;
  mad.lo.u32 n, n, 4, lane; mad.wide.u32 out, n, 12, out;
  cvta.shared.u64 at, cell; and.b32 n, lane, 1; mapa.u64 at, at, n;
  getctarank.u64 n, at; st.u32 [out], n;
  isspacep.shared p, at; selp.u32 n, 1, 0, p; st.u32 [out+4], n;
  mov.u32 sum, 0; mul.lo.u32 n, lane, 100;
AGAIN:
  setp.eq.u32 p, n, 0; @p bra DONE;
  stacksave.u64 top; alloca.u64 at, 256; st.local.u32 [at+252], sum + 1;
  ld.local.u32 sum, [at+252]; stackrestore.u64 top; sub.u32 n, n, 1; bra AGAIN;
DONE:
  st.u32 [out+8], sum;
}]]

describe("PTX instructions", function()
  support.each_device({"cpu", "cuda"}, function()
    it("on integers and predicates", function() check(instructions.cases.integers) end)
    it("on f32 and f64, in every rounding mode", function() check(instructions.cases.reals) end)
    it("on f16 and bf16", function() check(instructions.cases.halves) end)
    it("on tf32 and 8-bit floats", function() check(instructions.cases.small_floats) end)
    it("on expressions, vectors and calls", function() check(instructions.cases.operands) end)
    it("on memory", function() check(instructions.cases.memory) end)
  end)

  support.each_device({"sim", "cpu", "cuda"}, function()
    it("tell the blocks of a cluster apart, and keep each lane's stack", function()
      local kernel = mw.module_file(support.temp_file("ranks.ptx", RANKS)):kernel("ranks")
      local out = mw.zeros("i32", 2, 4, 3)
      kernel:launch({grid = 2, block = 4, cluster = 2}, out)
      for block = 0, 1 do
        for lane = 0, 3 do
          local owner = lane % 2
          assert.are.same({owner, owner == block and 1 or 0, 100 * lane},
            out[block][lane]:totable())
        end
      end
    end)
  end)

  -- The stand-in takes whatever the simulator does, and a GPU's driver is stricter.
  it("here are all ones that NVIDIA's assembler takes", function()
    local ptxas = support.need_ptxas()
    for _, cases in pairs(instructions.cases) do
      local path = support.temp_file("cases.ptx", instructions.ptx(cases))
      support.succeeds(support.exec {ptxas, "-arch=sm_90", path, "-o", path .. ".cubin"})
    end
    local path = support.temp_file("ranks.ptx", RANKS)
    support.succeeds(support.exec {ptxas, "-arch=sm_90", path, "-o", path .. ".cubin"})
  end)

  support.each_device({"cpu"}, function()
    it("are refused by name when any word of theirs is unknown", function()
      for _, text in ipairs {"add.f32x3 d, d, d", "prmt.b32.f5e r, r, r, r", "setp.s32 p, 1, 2",
        "shfl.down.b32 r, r, 1, 31", "cvt.rx.f16.f32 h, r", "mbarrier.init.shared.b32 [s], 1"} do
        support.raises(function() check {{text, 0}} end, "cases.ptx:15: the simulator lacks '"
          .. text:match "%S+" .. "'")
      end
      support.raises(function() check {{"mov.u32 r, %pm0", 0}} end, "the simulator lacks '%pm0'")
    end)

    it("run only in blocks of the size that .reqntid gives", function()
      local kernel = mw.module_file(support.temp_file("ranks.ptx", RANKS)):kernel("ranks")
      support.raises(function() kernel:launch({grid = 1, block = 2}, mw.zeros("i32", 6)) end,
        "'ranks' was compiled for blocks of 4 threads, not 2")
    end)

    it("that are cut short anywhere are an error", function()
      local whole = instructions.ptx {table.unpack(instructions.cases.memory, 1, 2)}
      local path = support.temp_file("cut.ptx", "")
      for length = 1, #whole - 1, 3 do
        support.write(path, whole:sub(1, length))
        support.raises(function()
          mw.module_file(path):kernel("run"):launch({grid = 1, block = 1}, mw.zeros("i64", 2))
        end)
      end
    end)

    it("that are malformed are an error with their line", function()
      for text, message in pairs {
        ["add.u32 r, r"] = "expected ',' before ';'",
        ["add.u32 r, r, missing"] = "'missing' is not declared",
        ["add.u32 5, r, r"] = "expected a name before '5'",
        ["add.u32 s, r, r"] = "'s' is not a register",
        ["mov.u32 r, 1 / (2 - 2)"] = "a constant expression divides by zero",
        ["mov.f32 r, 1.5 * 2"] = "a constant expression has a float where it cannot",
        ["mov.u32 r, (1 ? 2)"] = "expected ':' before ')'",
        ["mov.u32 r, " .. ("("):rep(100)] = "a constant expression nests too deeply",
        [".reg .v2 .b32 v; mov.b32 r, v.z"] = "'v.z' is not declared",
        ["mov.b32 {e, f}, {e, f}"] = "a mov packs or unpacks two or four values",
        ["call (r), factorial, (r, 1)"] = "a number is passed where the simulator cannot tell",
        ["alloca.u64 y, 1 << 40"] = "stack overflow",
        ["stackrestore.u64 1 << 20"] = "stackrestore was given no saved place",
        ["@r ret"] = "expected a predicate",
        ["bra nowhere"] = "there is no label 'nowhere'",
        ["ld.global.v2.u32 r, [out]"] = "expected 2 values",
        [".shared .b8 big[99999999]"] = "'big' is larger than 262144 bytes",
        [("{"):rep(100)] = "scopes nest too deeply",
        ['.pragma "open'] = "unfinished string",
      } do
        support.raises(function() check {{text, 0}} end, "cases.ptx:15: " .. message)
      end
    end)
  end)
end)
