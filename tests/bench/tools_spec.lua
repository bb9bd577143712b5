-- What the tile benchmarks rest on: finding loops in SASS, and trials that outlive their worker.
local support = require "support"
local sass = require "bench.sass"
local trials = require "bench.trials"

describe("the loops of SASS", function()
  -- Lays out labels and instructions as nvdisasm does.
  local function parse(text)
    return sass.parse((text:gsub(" *([^\n;]+);", "\n  /*0a10*/  %1 ;\n"):gsub("\n *%.L", "\n.L")))
  end

  local function loops_of(text)
    local names = {}
    for i, loop in ipairs(sass.loops(parse(text))) do names[i] = sass.by_name(loop) end
    return names
  end

  it("leave out the retry of a wait, wherever it lies", function()
    assert.are.same({"2 BRA, 1 HGMMA, 1 SYNCS"}, loops_of [[
      MOV R0, RZ;
      .L_head:
      SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR4], R3; @!P0 BRA `(.L_retry);
      .L_work:
      HGMMA.64x128x16.F32.BF16 R24, gdesc[UR8], R24; @P1 BRA `(.L_head); EXIT;
      .L_retry:
      SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR4], R3; @!P0 BRA `(.L_retry); BRA `(.L_work);
      .L_end:
      BRA `(.L_end);]])
  end)

  it("include an inner loop, and a path that was moved to the end", function()
    assert.are.same({"4 BRA, 1 FADD, 1 FMUL, 1 ISETP", "1 BRA, 1 FADD"}, loops_of [[
      @P3 EXIT;
      .L_outer:
      ISETP.NE.AND P0, PT, R0, RZ, PT; @P0 BRA `(.L_rare);
      .L_inner:
      FADD R1, R1, R2; @P1 BRA `(.L_inner); @P2 BRA `(.L_outer); EXIT;
      .L_rare:
      FMUL R1, R1, R2; BRA `(.L_inner);]])
  end)

  it("give each warp its share of the multiplications", function()
    assert.are.equal(16 * 128 * 16 + 16 * 8 * 16, sass.multiplications(parse
      "HGMMA.64x128x16.F32.BF16 R24, gdesc[UR8], R24; HMMA.16816.F32.BF16 R4, R8, R2, R4; NOP;"))
  end)
end)

describe("trials", function()
  local function run(...)
    local worker = support.temp_file("worker.lua", [[
      require "bench.trials".serve(arg, function(name)
        if name == "hangs" then os.execute("sleep 100") end
        if name == "dies" then print("its last words") os.exit(3, true) end
        if name == "lacks" then return nil, "no room" end
        return tonumber(name) or error("wrong values", 0)
      end)]])
    local outcomes = {}
    trials.run({argv = {support.moonwarp, worker}, patience = 2,
      env = {LUA_PATH = support.root .. "/tests/?.lua"}}, {...}, function(name, outcome)
      outcomes[#outcomes + 1] = ("%s: %s %s"):format(name, next(outcome))
    end)
    return outcomes
  end

  it("go on after one that fails, dies or hangs", function()
    assert.are.same({"0.5: seconds 0.5", "lacks: skipped no room", "wrong: failed wrong values",
      "dies: failed its process ended with status 3: its last words",
      "hangs: failed nothing happened for 2 s", "2.5: seconds 2.5",
    }, run("0.5", "lacks", "wrong", "dies", "hangs", "2.5"))
  end)

  it("give up a worker that keeps dying", function()
    assert.are.equal("1: failed not run, after so many processes were lost",
      run("dies", "dies", "dies", "dies", "1")[5])
  end)
end)
